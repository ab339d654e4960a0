name: a reminder needs one time to come
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: schedule_reminder, arguments: {message: Stretch, in_minutes: 20}}
    expect:
      calls: [{skill: schedule_reminder, data: {remind_at: "2030-06-03T09:20:00+00:00"}}]
  - call: {skill: schedule_reminder, arguments: {message: Stretch, remind_at: "2030-06-02T09:00"}}
    expect:
      calls: [{skill: schedule_reminder, error_code: RANGE_ERROR}]
