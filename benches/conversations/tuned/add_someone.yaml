now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Set up a 1:1 with Priya tomorrow at 11 in A202"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-04T11:00:00+00:00", room_id: A202}}
  - user: "add Tomas too"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, add_attendees: [tomas@example.com]}}
