name: a long result
now: 2030-06-03T09:00:00
timezone: UTC
turns:
  - call: {skill: get_free_slots, arguments: {date: "2030-06-04"}}
    expect:
      calls:
        - skill: get_free_slots
          data:
            total_count: 88
            items:
              - {room_id: A201, start_time: "2030-06-04T09:00:00+00:00"}
              - {room_id: A202, start_time: "2030-06-04T09:00:00+00:00"}
              - {room_id: B105, start_time: "2030-06-04T09:00:00+00:00"}
              - {room_id: B106, start_time: "2030-06-04T09:00:00+00:00"}
              - {room_id: C310, start_time: "2030-06-04T09:00:00+00:00"}
            free_by_room: {A201: "09:00–18:00", B105: "09:00–12:00, 13:00–18:00"}
