# skilldeck plan examples/meeting/book_free_room/workflow.yaml -i date=2030-06-04 -i attendees=Mia
inputs:
  date:               # no default, so it is required
  attendees:
  title: Meeting
steps:
  - id: slots
    skill: get_free_slots
    input_mapping:
      date: $.inputs.date
      attendees: $.inputs.attendees
  - id: book
    skill: create_meeting
    condition: slots.total_count > 0
    input_mapping:
      title: $.inputs.title
      attendees: $.inputs.attendees
      room_id: $.slots.items[0].room_id
      start_time: $.slots.items[0].start_time
  - id: notify
    skill: notify_attendees
    input_mapping:
      meeting_id: $.book.meeting_id
