name: a missing argument
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: create_meeting, arguments: {title: Review, room_id: A201, attendees: [Mia]}}
    expect:
      calls: [{skill: create_meeting, error_code: MISSING_REQUIRED_PARAMETER, attempts: 0}]
      writes: 0
