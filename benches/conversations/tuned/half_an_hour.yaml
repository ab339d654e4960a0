now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "I need C310 for 30 minutes today at 11 with Mia, quick catch-up"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-03T11:00:00+00:00", room_id: C310, duration_minutes: 30}}
  - user: "send her the invite"
    expect:
      writes: 1
      calls:
        - {skill: notify_attendees, status: success, arguments: {meeting_id: M-1001}}
