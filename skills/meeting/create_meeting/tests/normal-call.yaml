name: a normal call
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: Book A201 tomorrow at 2pm for a review with Mia
    model:
      - calls: [{skill: get_free_slots, arguments: {date: "2030-06-04"}}]
      - calls: [{skill: create_meeting, arguments: {title: Review, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Mia]}}]
      - say: Booked A201.
    approvals: [approve]
    expect:
      calls:
        - {skill: get_free_slots, status: success}
        - {skill: create_meeting, arguments: {attendees: [mia@example.com]}, data: {status: CONFIRMED}}
      writes: 1
      answer_contains: A201
