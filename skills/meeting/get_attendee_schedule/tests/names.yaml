name: a name must fit exactly one person
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: get_attendee_schedule, arguments: {attendee: Bob, date: "2030-06-04"}}
    expect:
      calls: [{skill: get_attendee_schedule, data: {summary: "Bob Novak is busy on Tue 4 Jun at 09:30–10:00, 11:00–13:00."}}]
  - call: {skill: get_attendee_schedule, arguments: {attendee: Sam, date: "2030-06-04"}}
    expect:
      calls: [{skill: get_attendee_schedule, error_code: PARAM_ERROR}]
