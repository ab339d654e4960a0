now: 2027-03-10T09:00:00
timezone: UTC
turns:
  - user: "Schedule a sync with Tomas on Monday at 10am in A201"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2027-03-15T10:00:00+00:00", room_id: A201}}
  - user: "email him about it"
    expect:
      writes: 1
      calls:
        - {skill: notify_attendees, status: success, arguments: {meeting_id: M-1001}}
