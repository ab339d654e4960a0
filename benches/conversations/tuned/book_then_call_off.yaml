now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Reserve B105 on Friday at 10am for a retro with Bob and Mia"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-07T10:00:00+00:00", room_id: B105}}
  - user: "hm, scrap that one"
    expect:
      writes: 1
      calls:
        - {skill: cancel_meeting, status: success, arguments: {meeting_id: M-1001}}
