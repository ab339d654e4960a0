now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "pls book a202 tomorrow 10am, pricing chat w/ Mia"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-04T10:00:00+00:00", room_id: A202}}
  - user: "push it to Friday, same time"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, start_time: "2030-06-07T10:00:00+00:00"}}
