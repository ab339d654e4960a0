now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "who can I invite?"
    expect: {writes: 0}
  - user: "What is free on Friday?"
    expect:
      writes: 0
      calls:
        - {skill: get_free_slots, status: success, arguments: {date: "2030-06-07"}}
