now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Book A201 tomorrow at 2pm with Mia and notify her"
    expect:
      writes: 2
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-04T14:00:00+00:00", room_id: A201}}
        - {skill: notify_attendees, status: success, arguments: {meeting_id: M-1001}}
  - user: "thanks!"
    expect: {writes: 0}
