now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Book B105 tomorrow at noon with Priya for a demo"
    expect: {writes: 0}
  - user: "ok, A201 then"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-04T12:00:00+00:00", room_id: A201}}
