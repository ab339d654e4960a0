name: a cancelled reminder is gone
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: schedule_reminder, arguments: {message: Stretch, in_minutes: 20}}
  - call: {skill: cancel_reminder, arguments: {reminder_id: R-1}}
  - call: {skill: list_reminders}
    expect:
      calls: [{skill: list_reminders, data: {total_count: 0}}]
