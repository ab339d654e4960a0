name: move, move back and move again in one turn
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: Book A201 tomorrow at 2pm with Mia. No, 3pm. No, 2pm. No, 3pm
    model:
      - calls: [{skill: get_free_slots, arguments: {date: "2030-06-04"}}]
      - calls: [{skill: create_meeting, arguments: {title: Review, start_time: "2030-06-04T14:00", room_id: A201, attendees: [Mia]}}]
      - calls: [{skill: update_meeting, arguments: {meeting_id: M-1001, start_time: "2030-06-04T15:00"}}]
      - calls: [{skill: update_meeting, arguments: {meeting_id: M-1001, start_time: "2030-06-04T14:00"}}]
      - calls: [{skill: update_meeting, arguments: {meeting_id: M-1001, start_time: "2030-06-04T15:00"}}]
      - say: Done.
    expect:
      writes: 4
