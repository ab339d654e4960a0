now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "帮我订明天下午三点的A202，和张三开项目评审会"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-04T15:00:00+00:00", room_id: A202}}
  - user: "改到下午两点"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, start_time: "2030-06-04T14:00:00+00:00"}}
