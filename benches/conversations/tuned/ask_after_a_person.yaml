now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "is Omar free tomorrow afternoon?"
    expect:
      writes: 0
      calls:
        - {skill: get_attendee_schedule, status: success, arguments: {date: "2030-06-04"}}
  - user: "and on Thursday?"
    expect:
      writes: 0
      calls:
        - {skill: get_attendee_schedule, status: success, arguments: {date: "2030-06-06"}}
