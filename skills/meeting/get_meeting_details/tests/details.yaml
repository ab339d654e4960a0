name: the details of a pending booking
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: create_meeting, arguments: {title: All hands, start_time: "2030-06-04T17:00", room_id: D401, attendees: [Mia]}}
  - call: {skill: get_meeting_details, arguments: {meeting_id: M-1001}}
    expect:
      calls: [{skill: get_meeting_details, data: {title: All hands, status: PENDING, room_seats: 24}}]
