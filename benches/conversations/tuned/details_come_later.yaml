now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "I want to set up a meeting"
    expect: {writes: 0}
  - user: "with Lena, Friday 2pm, room A202, about hiring"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-07T14:00:00+00:00", room_id: A202}}
