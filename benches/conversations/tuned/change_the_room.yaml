now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Book A201 on Thursday at 2pm with Bob for the roadmap"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-06T14:00:00+00:00", room_id: A201}}
  - user: "can we switch to B105?"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, room_id: B105}}
