now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Mia already has A201 tomorrow at 2pm, just so you know"
    expect: {writes: 0}
  - user: "what does her Wednesday look like?"
    expect:
      writes: 0
      calls:
        - {skill: get_attendee_schedule, status: success, arguments: {date: "2030-06-05"}}
