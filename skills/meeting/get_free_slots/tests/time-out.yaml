name: a time-out on a read
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: get_free_slots, arguments: {date: "2030-06-04"}}
    faults: {get_free_slots: timeout}
    expect:
      calls: [{skill: get_free_slots, error_code: TIMEOUT_ERROR, attempts: 3, outcome_unknown: false}]
