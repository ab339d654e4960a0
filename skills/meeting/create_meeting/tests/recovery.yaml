name: recovery from an error
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: create_meeting, arguments: {title: Review, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Mia]}}
  - user: Book A201 tomorrow at 2pm with Bob, or another room if it is taken
    model:
      - calls: [{skill: get_free_slots, arguments: {date: "2030-06-04"}}]
      - calls: [{skill: create_meeting, arguments: {title: Sync, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Bob]}}]
      - calls: [{skill: create_meeting, arguments: {title: Sync, start_time: "2030-06-04T14:00", room_id: A202, attendees: [Bob]}}]
      - say: A201 was taken, so I booked A202.
    expect:
      calls:
        - {skill: create_meeting, error_code: CONFLICT}
        - {skill: create_meeting, status: success, arguments: {room_id: A202}}
      writes: 1
