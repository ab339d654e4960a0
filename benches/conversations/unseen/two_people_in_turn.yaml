now: 2027-03-10T09:00:00
timezone: UTC
turns:
  - user: "when is Bob busy tomorrow?"
    expect:
      writes: 0
      calls:
        - {skill: get_attendee_schedule, status: success, arguments: {date: "2027-03-11"}}
  - user: "what about Lena?"
    expect:
      writes: 0
      calls:
        - {skill: get_attendee_schedule, status: success, arguments: {attendee: lena@example.com, date: "2027-03-11"}}
