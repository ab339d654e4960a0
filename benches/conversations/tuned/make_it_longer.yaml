now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "book C310 tomorrow 2pm, planning with Bob"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-04T14:00:00+00:00", room_id: C310}}
  - user: "we'll need 90 minutes"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, duration_minutes: 90}}
