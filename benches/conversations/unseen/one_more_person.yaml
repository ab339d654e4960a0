now: 2027-03-10T09:00:00
timezone: UTC
turns:
  - user: "Could I have A201 on Friday at 1pm? Me and Alice, pricing"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2027-03-12T13:00:00+00:00", room_id: A201}}
  - user: "Lena should come as well"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, add_attendees: [lena@example.com]}}
