now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "can you grab A202 for me and Bob on Wednesday at 2? budget review"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-05T14:00:00+00:00", room_id: A202}}
  - user: "actually make it 3pm instead"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, start_time: "2030-06-05T15:00:00+00:00"}}
