now: 2027-03-10T09:00:00
timezone: UTC
turns:
  - user: "ping me in an hour about the expense report"
    expect:
      writes: 1
      calls:
        - {skill: schedule_reminder, data: {remind_at: "2027-03-10T10:00:00+00:00"}}
  - user: "already did it, remove that reminder"
    expect:
      writes: 1
      calls:
        - {skill: cancel_reminder, status: success}
