now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Schedule an interview debrief in A201 on Wednesday at 4pm with Alice and email her"
    expect:
      writes: 2
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-05T16:00:00+00:00", room_id: A201}}
        - {skill: notify_attendees, status: success, arguments: {meeting_id: M-1001}}
  - user: "she's sick, cancel it"
    expect:
      writes: 1
      calls:
        - {skill: cancel_meeting, status: success, arguments: {meeting_id: M-1001}}
  - user: "yes, tell her"
    expect:
      writes: 1
      calls:
        - {skill: notify_attendees, status: success, arguments: {meeting_id: M-1001}}
