now: 2027-03-10T09:00:00
timezone: UTC
turns:
  - user: "明天上午十点订A201，和李四聊一下预算"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2027-03-11T10:00:00+00:00", room_id: A201}}
  - user: "换到A202吧"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, room_id: A202}}
