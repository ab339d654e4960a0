name: a long result
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: get_free_slots, arguments: {date: "2030-06-04"}}
    expect:
      calls:
        - skill: get_free_slots
          data:
            total_count: 88
            items:
              - {start_time: "2030-06-04T09:00:00+00:00"}
              - {start_time: "2030-06-04T11:00:00+00:00"}
              - {start_time: "2030-06-04T13:00:00+00:00"}
              - {start_time: "2030-06-04T15:00:00+00:00"}
              - {start_time: "2030-06-04T17:00:00+00:00"}
