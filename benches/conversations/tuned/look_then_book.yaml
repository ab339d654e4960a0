now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "any rooms free Thursday morning?"
    expect:
      writes: 0
      calls:
        - {skill: get_free_slots, status: success, arguments: {date: "2030-06-06"}}
  - user: "ok take A201 at 11 with Lena, call it design sync"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-06T11:00:00+00:00", room_id: A201}}
