now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "find a room for me and Mia on Wednesday at 3pm and book it, topic is onboarding"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-05T15:00:00+00:00"}}
  - user: "which room did you get?"
    expect: {writes: 0}
