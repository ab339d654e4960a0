now: 2027-03-10T09:00:00
timezone: UTC
turns:
  - user: "reserve C310 today at 2pm with Priya for the launch checklist"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2027-03-10T14:00:00+00:00", room_id: C310}}
  - user: "we sorted it out in chat, delete the meeting"
    expect:
      writes: 1
      calls:
        - {skill: cancel_meeting, status: success, arguments: {meeting_id: M-1001}}
