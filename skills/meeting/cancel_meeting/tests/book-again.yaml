name: book, cancel and book again in one turn
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: Book A201 tomorrow at 2pm with Mia, cancel it, and book it again
    model:
      - calls: [{skill: get_free_slots, arguments: {date: "2030-06-04"}}]
      - calls: [{skill: create_meeting, arguments: {title: Review, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Mia]}}]
      - calls: [{skill: cancel_meeting, arguments: {meeting_id: M-1001}}]
      - calls: [{skill: create_meeting, arguments: {title: Review, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Mia]}}]
      - say: Done.
    expect:
      calls:
        - {skill: cancel_meeting, data: {status: CANCELLED}}
        - {skill: create_meeting, duplicate: false, data: {meeting_id: M-1002}}
      writes: 3
