name: a time-out on a write, whose reply is lost
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: create_meeting, arguments: {title: Review, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Mia]}}
    faults: {create_meeting: lost_reply}
    expect:
      calls: [{skill: create_meeting, error_code: TIMEOUT_ERROR, outcome_unknown: true, attempts: 1}]
  # Nobody approves, so it is not sent again.
  - call: {skill: create_meeting, arguments: {title: Review, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Mia]}}
    expect:
      calls: [{skill: create_meeting, outcome_unknown: true, duplicate: true}]
      writes: 0
  # Approved, it goes under its first key and finds the first meeting.
  - call: {skill: create_meeting, arguments: {title: Review, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Mia]}}
    approvals: [approve]
    expect:
      calls: [{skill: create_meeting, data: {meeting_id: M-1001}}]
