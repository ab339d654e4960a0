now: 2027-03-10T09:00:00
timezone: UTC
turns:
  - user: "book A202 tomorrow at 4pm with Sam Okafor, it's the hand-over"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2027-03-11T16:00:00+00:00", room_id: A202}}
  - user: "half an hour will do"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, duration_minutes: 30}}
