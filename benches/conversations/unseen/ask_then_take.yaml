now: 2027-03-10T09:00:00
timezone: UTC
turns:
  - user: "is A202 free tomorrow at 9?"
    expect:
      writes: 0
      calls:
        - {skill: get_free_slots, status: success, arguments: {date: "2027-03-11"}}
  - user: "great, book it with Omar for a code review"
    expect:
      writes: 1
      calls:
        - {skill: create_meeting, status: success, arguments: {start_time: "2027-03-11T09:00:00+00:00", room_id: A202}}
