now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - user: "I need a kickoff with Mia and Bob on Wednesday at 2pm in B105"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2030-06-05T14:00:00+00:00", room_id: B105}}
  - user: "Bob can't make it, take him off"
    expect:
      writes: 1
      calls:
        - {skill: update_meeting, status: success, arguments: {meeting_id: M-1001, remove_attendees: [bob@example.com]}}
