now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "remind me in 20 minutes to call the caterer"
    expect:
      writes: 1
      calls:
        - {skill: schedule_reminder, data: {remind_at: "2030-06-03T09:20:00+00:00"}}
  - user: "what reminders do I have?"
    expect:
      writes: 0
      calls:
        - {skill: list_reminders, status: success}
