now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "A201, Friday, 11am, with Priya. Title: metrics"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-07T11:00:00+00:00", room_id: A201}}
  - user: "rename it to Q3 metrics"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, title: Q3 metrics}}
