name: with no mail server, notices go to the outbox
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: create_meeting, arguments: {title: Review, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Mia]}}
  - call: {skill: notify_attendees, arguments: {meeting_id: M-1001, channel: EMAIL}}
    expect:
      calls: [{skill: notify_attendees, data: {recipients: [{to: mia@example.com, status: stored}]}}]
