now: 2027-03-10T09:00:00
timezone: UTC
turns:
  - user: "Set up a design review with Mia tomorrow at 3pm in A201"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2027-03-11T15:00:00+00:00", room_id: A201}}
  - user: "bring it forward to 1pm"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, start_time: "2027-03-11T13:00:00+00:00"}}
  - user: "and notify her"
    expect:
      writes: 1
      calls:
        - {skill: notify_attendees, status: success, arguments: {meeting_id: M-1001}}
