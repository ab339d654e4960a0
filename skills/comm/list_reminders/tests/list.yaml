name: waiting reminders are listed
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: schedule_reminder, arguments: {message: Stretch, in_minutes: 20}}
  - call: {skill: list_reminders}
    expect:
      calls: [{skill: list_reminders, data: {items: [{reminder_id: R-1, message: Stretch}]}}]
