now: 2027-03-10T09:00:00
timezone: UTC
turns:
  - user: "I might need a room later this week, not sure yet"
    expect: {writes: 0}
  - user: "which rooms are open tomorrow afternoon?"
    expect:
      writes: 0
      calls:
        - {skill: get_free_slots, status: success, arguments: {date: "2027-03-11"}}
