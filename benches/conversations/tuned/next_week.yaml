now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Book A202 next Monday at 11am with Omar, sprint review"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-10T11:00:00+00:00", room_id: A202}}
  - user: "let him know please"
    expect:
      writes: 1
      calls:
        - {skill: notify_attendees, status: success, arguments: {meeting_id: M-1001}}
