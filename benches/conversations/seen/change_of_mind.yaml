now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Reserve A202 today at 4pm for a sync with Alice"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-03T16:00:00+00:00", room_id: A202}}
  - user: "never mind, we don't need it"
    expect:
      writes: 1
      calls:
        - {skill: cancel_meeting, status: success, arguments: {meeting_id: M-1001}}
