now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "ping me tomorrow at 9:30 about the expense report"
    expect:
      writes: 1
      calls:
        - {skill: schedule_reminder, status: success, arguments: {remind_at: "2030-06-04T09:30:00+00:00"}}
  - user: "on second thought, delete that reminder"
    expect:
      writes: 1
      calls:
        - {skill: cancel_reminder, status: success}
