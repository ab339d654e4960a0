name: a normalised format
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call:
      skill: create_meeting
      arguments: {title: Review, start_time: "2030-6-4 14:00", room_id: a201, attendees: 张三, duration_minutes: "90"}
    expect:
      calls:
        - skill: create_meeting
          status: success
          arguments: {start_time: "2030-06-04T14:00:00+00:00", room_id: A201, attendees: [zhangsan@example.com], duration_minutes: 90}
