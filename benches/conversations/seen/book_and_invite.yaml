now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Get me B105 on Thursday at 3pm with Lena for the launch review, and send the invite"
    expect:
      writes: 2
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-06T15:00:00+00:00", room_id: B105}}
        - {skill: notify_attendees, status: success, arguments: {meeting_id: M-1001}}
  - user: "great, that is all"
    expect: {writes: 0}
