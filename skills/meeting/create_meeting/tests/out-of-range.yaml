name: a value out of range
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call:
      skill: create_meeting
      arguments: {title: Review, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Mia], duration_minutes: 1440}
    expect:
      calls: [{skill: create_meeting, error_code: RANGE_ERROR}]
      writes: 0
