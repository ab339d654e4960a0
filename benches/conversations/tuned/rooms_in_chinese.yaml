now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "周三上午有哪些空会议室？"
    expect:
      writes: 0
      calls:
        - {skill: get_free_slots, status: success, arguments: {date: "2030-06-05"}}
  - user: "那周四呢？"
    expect:
      writes: 0
      calls:
        - {skill: get_free_slots, status: success, arguments: {date: "2030-06-06"}}
