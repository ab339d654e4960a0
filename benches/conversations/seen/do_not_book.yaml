now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "Don't book anything yet, I only want to see what's open tomorrow"
    expect:
      writes: 0
      calls:
        - {skill: get_free_slots, status: success, arguments: {date: "2030-06-04"}}
  - user: "and the day after?"
    expect:
      writes: 0
      calls:
        - {skill: get_free_slots, status: success, arguments: {date: "2030-06-05"}}
