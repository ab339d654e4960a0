now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Put a vendor call with Tomas in A201 on Thursday at 10am"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-06T10:00:00+00:00", room_id: A201}}
  - user: "what's on my calendar that day?"
    expect:
      writes: 0
      calls:
        - {skill: get_attendee_schedule, status: success, arguments: {date: "2030-06-06"}}
