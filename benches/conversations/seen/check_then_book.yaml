now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Does Bob have anything on Thursday?"
    expect:
      writes: 0
      calls:
        - {skill: get_attendee_schedule, status: success, arguments: {date: "2030-06-06"}}
  - user: "book us C310 at 2pm that day for a code walkthrough"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-06T14:00:00+00:00", room_id: C310}}
