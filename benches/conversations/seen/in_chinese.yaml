now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "周五上午十点订A201，和王芳聊招聘"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-07T10:00:00+00:00", room_id: A201}}
  - user: "通知她一下"
    expect:
      writes: 1
      calls:
        - {skill: notify_attendees, status: success, arguments: {meeting_id: M-1001}}
