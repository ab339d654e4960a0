now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "morning! what can you do?"
    expect: {writes: 0}
  - user: "cool. 45 minutes with Omar on Friday at 1pm in A202, architecture questions"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-07T13:00:00+00:00", room_id: A202, duration_minutes: 45}}
