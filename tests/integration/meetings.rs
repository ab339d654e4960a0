//! Changing meetings, people's calendars, and what the offline rules take for a request.

mod calendars;
mod rules;

use crate::support::*;

fn booked() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.call("create_meeting", booking(json!({"attendees": ["Mia", "Bob"]})));
    sandbox
}

fn update(sandbox: &Sandbox, mut change: Value) -> Value {
    change.as_object_mut().unwrap().entry("meeting_id").or_insert(json!("M-1001"));
    sandbox.run(&format!("call update_meeting --yes {}", quote(&change))).json()
}

fn places(sandbox: &Sandbox) -> Vec<String> {
    let place = |meeting: &Value| {
        let field = |name: &str| meeting[name].as_str().unwrap().to_owned();
        format!(
            "{} {}–{}",
            field("room_id"),
            &field("start_time")[8..16],
            &field("end_time")[11..16]
        )
    };
    sandbox.calendar().0.iter().map(place).collect()
}

#[test]
fn a_meeting_moves_over_its_own_time_and_a_refusal_changes_nothing() {
    let sandbox = booked();
    let moved = update(&sandbox, json!({"start_time": "2030-06-04T14:30", "duration_minutes": 45}));
    assert_eq!(moved["data"]["meeting_id"], "M-1001");
    let before = sandbox.calendar();
    for (change, code) in [
        (json!({"room_id": "B106", "title": "Other", "add_attendees": ["Omar"]}), "CONFLICT"),
        (json!({}), "MISSING_REQUIRED_PARAMETER"),
        (json!({"remove_attendees": ["Omar"]}), "PARAM_ERROR"),
        (json!({"remove_attendees": ["Mia", "Bob"]}), "PARAM_ERROR"),
        (json!({"remove_attendees": ["Mia"], "add_attendees": ["mia@example.com"]}), "PARAM_ERROR"),
        (json!({"meeting_id": "M-9", "title": "Other"}), "NOT_FOUND"),
    ] {
        assert_eq!(update(&sandbox, change.clone())["error_code"], code, "{change}");
    }
    assert_eq!(sandbox.calendar(), before);
    assert_eq!(places(&sandbox), ["A201 04T14:30–15:15"]);
    assert_eq!(
        update(&sandbox, json!({"room_id": "d401", "start_time": "2030-06-04T17:00"}))["data"]["status"],
        "PENDING"
    );
}

#[test]
fn one_day_of_a_standing_meeting_moves_and_leaves_no_trace() {
    let (sandbox, id) = (Sandbox::new(), "S-20300604-A203-0930");
    update(&sandbox, json!({"meeting_id": id, "start_time": "2030-06-05T15:00"}));
    let has_it = |date| {
        let day = sandbox.call("get_attendee_schedule", json!({"attendee": "Bob", "date": date}));
        column(&day["data"]["items"], "meeting_id").contains(&json!(id))
    };
    assert_eq!(["2030-06-04", "2030-06-05"].map(has_it), [false, true]);
    assert_eq!(sandbox.call("cancel_meeting", json!({"meeting_id": id}))["status"], "success");
    assert_eq!(["2030-06-04", "2030-06-05"].map(has_it), [false, false]);
}

#[test]
fn each_person_hears_what_is_news_to_them() {
    let sandbox = booked();
    let notify = || {
        let known = sandbox.calendar().1.len();
        sandbox.call("notify_attendees", json!({"meeting_id": "M-1001"}));
        let brief = |notice: &Value| {
            let start = |field: &str, end| {
                notice[field].as_str().unwrap().split(end).next().unwrap().to_owned()
            };
            format!("{} {} {}", start("to", '@'), start("subject", ':'), notice["sequence"])
        };
        sandbox.calendar().1[known..].iter().map(brief).collect::<Vec<_>>()
    };
    assert_eq!(notify(), ["mia Invitation 0", "bob Invitation 0"]);
    update(&sandbox, json!({"add_attendees": ["Omar"], "remove_attendees": ["Bob"]}));
    update(&sandbox, json!({"room_id": "A201"}));
    assert_eq!(notify(), ["mia Updated 1", "omar Invitation 1", "bob Cancelled 1"]);
    update(&sandbox, json!({"remove_attendees": ["Omar"]}));
    sandbox.call("cancel_meeting", json!({"meeting_id": "M-1001"}));
    assert_eq!(notify(), ["mia Cancelled 3", "omar Cancelled 3"]);
}

#[test]
fn people_s_own_meetings_narrow_the_slots_and_are_named_in_a_booking() {
    let sandbox = Sandbox::new();
    let query = json!({"date": "2030-06-04", "room_id": "A201", "latest": "14:00", "attendees": ["Bob", "Omar"]});
    let slots = sandbox.call("get_free_slots", query);
    assert_eq!(column(&slots["data"]["items"], "start_time"), ["2030-06-04T13:00:00+00:00"]);
    let over = booking(json!({"start_time": "2030-06-04T11:00", "attendees": ["Bob", "Mia"]}));
    sandbox
        .run(&format!("call create_meeting --dry-run {}", quote(&over)))
        .says("(Bob Novak is busy 11:00–13:00)");
    assert_eq!(
        sandbox.call("create_meeting", over)["data"]["warning"],
        "Bob Novak is busy 11:00–13:00."
    );
    let own =
        booking(json!({"start_time": "2030-06-04T11:00", "room_id": "B105", "attendees": ["me"]}));
    sandbox.run(&format!("call create_meeting --dry-run {}", quote(&own))).says("busy 11:00–12:00");
}

#[test]
fn a_dry_run_sees_a_planned_move() {
    let sandbox = booked();
    let server = Server::scripted(vec![
        find_slots(),
        call("update_meeting", json!({"meeting_id": "M-1001", "start_time": "2030-06-05T10:00"})),
        call("create_meeting", booking(json!({}))),
        call("create_meeting", booking(json!({"start_time": "2030-06-05T10:30"}))),
    ]);
    sandbox.run(&format!("run hi --dry-run --save-plan plan.yaml {}", server.flags())).exits(0);
    assert_eq!(
        column(&json!(server.last().results()), "error_code")[1..],
        [json!(null), json!(null), json!("CONFLICT")]
    );
    assert_eq!(places(&sandbox), ["A201 04T14:00–15:00"]);
    sandbox.run("plan plan.yaml --yes").exits(0);
    assert_eq!(places(&sandbox), ["A201 04T14:00–15:00", "A201 05T10:00–11:00"]);
}

#[test]
fn free_slots_come_in_order_and_take_a_blank_room_for_any() {
    let sandbox = Sandbox::new();
    let slots = |room: Value, earliest: &str| {
        let query = json!({"date": "2030-06-05", "room_id": room, "attendees": ["Mia"], "earliest": earliest});
        sandbox.call("get_free_slots", query)["data"].clone()
    };
    let starts = |data: &Value| {
        let starts = column(&data["items"], "start_time");
        Vec::from_iter(starts.iter().take(5).map(|at| at.as_str().unwrap()[11..16].to_owned()))
    };
    let any = slots(Value::Null, "09:00");
    assert_eq!(slots(json!(" "), "09:00"), any);
    assert_eq!(starts(&any), ["10:00"; 5]);
    assert_eq!(any["free_by_room"]["B106"], "10:00–12:00, 17:00–18:00");
    let summary = any["summary"].as_str().unwrap();
    assert!(summary.contains("A201 is free 10:00–12:00, 13:00–18:00."), "{summary}");
    assert_eq!(starts(&slots(json!("A201"), "16:00")), ["16:00", "16:30", "17:00"]);
}

#[test]
fn a_model_may_call_the_user_you() {
    let sandbox = booked();
    let day = |who: &str| {
        sandbox.call("get_attendee_schedule", json!({"attendee": who, "date": "2030-06-04"}))
    };
    for who in ["me", "You", "user", "I"] {
        assert_eq!(column(&day(who)["data"]["items"], "meeting_id"), ["M-1001"], "{who}");
    }
}

#[test]
fn a_guessed_id_notifies_nobody_and_is_answered_with_the_last_booking() {
    let guess = json!({"meeting_id": "M-1"});
    let refusal = Sandbox::new().call("notify_attendees", guess.clone());
    assert_eq!(refusal["error_code"], "NOT_FOUND");
    assert!(!refusal.to_string().contains("booked is"), "{refusal}");
    for (mode, id) in
        [("--yes", "M-1002"), ("--dry-run --save-plan plan.yaml", "planned-1-meeting_id")]
    {
        let sandbox = booked();
        let second = booking(json!({"start_time": "2030-06-04T16:00"}));
        let server = Server::scripted(vec![
            find_slots(),
            calls(&[("create_meeting", second), ("notify_attendees", guess.clone())]),
        ]);
        sandbox.run(&format!("run hi {mode} {}", server.flags())).exits(0);
        let refusal = server.last().results()[2].to_string();
        assert!(refusal.contains(&format!("The last one booked is {id}.")), "{refusal}");
        assert!(sandbox.calendar().1.is_empty());
    }
}

#[test]
fn the_rules_take_answers_move_meetings_and_read_the_user_s_calendar() {
    let sandbox = Sandbox::new();
    let say = |text: &str| sandbox.run(&format!("run --yes \"{text}\" --resume")).exits(0);
    sandbox.run("run 'Is A201 free tomorrow at 2pm?'").says("Shall I book it?");
    say("yes").says("who is coming");
    say("Mia").says("Booked **A201** on Tue 4 Jun 14:00");
    for (request, place) in [
        ("make it 3pm instead", "A201 04T15:00–16:00"),
        ("改到四点", "A201 04T16:00–17:00"),
        ("Could you move it to Wednesday?", "A201 05T16:00–17:00"),
        ("use A202 instead", "A202 05T16:00–17:00"),
        ("push it back 30 minutes", "A202 05T16:30–17:30"),
        ("move it earlier", "A202 05T16:30–17:30"),
        ("10:30", "A202 05T10:30–11:30"),
    ] {
        say(request);
        assert_eq!(places(&sandbox), [place], "{request}");
    }
    say("What's on my calendar on Wednesday?").says("10:30–11:30").says("M-1001");
    say("Which rooms are free tomorrow from 2pm to 4pm?");
    say("the second one");
    say("with Omar").says("Booked **A202** on Tue 4 Jun 14:00");
    say("What's on my calendar that day?").says("14:00–16:00");
    sandbox.run("run \"What's on my calendar that day?\"").says("the exact date");
}

#[test]
fn the_rules_tell_a_time_that_suits_people_from_their_calendars() {
    let sandbox = Sandbox::new();
    for said in [
        "what's free tomorrow afternoon for me and Bob?",
        "When are Mia and Bob both free tomorrow?",
        "Which rooms are free tomorrow, given Bob's schedule?",
        "Mia 和 Bob 明天几点都有空？",
    ] {
        let events = sandbox.run(&format!("run --json \"{said}\""));
        events.exits(0).says(r#""skill":"get_free_slots""#).says("cannot come are left out");
    }
    sandbox.run("run 'Are Mia and Bob both free tomorrow at 3pm?'").says("Bob is **free**");
    sandbox.run("run 'the second one' --resume").says("I did not understand");
}

#[test]
fn a_negation_a_statement_or_a_question_proposes_no_write() {
    let sandbox = Sandbox::new();
    sandbox.run("run --yes 'Book A202 tomorrow at 10am with Lena'").says("M-1001");
    let before = sandbox.calendar();
    for said in [
        "Never book A201 tomorrow at 2pm with Mia",
        "Mia already has A201 tomorrow at 2pm",
        "Mia is in A201 tomorrow at 2pm",
        "Mia will book A201 tomorrow at 2pm",
        "I have a meeting with Mia in A201 tomorrow at 2pm",
        "Should I book A201 tomorrow at 2pm with Mia?",
        "Yesterday someone tried to book A201 tomorrow at 2pm with Mia",
        "who can I invite?",
        "Did you tell Lena?",
        "Lena knows about it",
        "You shouldn't cancel it",
        "Can I cancel it?",
        "Don't move it to 3pm",
        "请不要订明天下午2点的A201，和张三",
        "张三订了明天下午2点的A201",
        "可以取消吗？",
    ] {
        sandbox.run(&format!("run --yes \"{said}\" --resume")).exits(0);
        assert_eq!(sandbox.calendar(), before, "{said}");
    }
    sandbox.run("run --yes 'A201 tomorrow at 2pm with Mia'").says("M-1002");
    sandbox.run("run --yes '明天下午三点和张三在A201开会'").says("M-1003");
}

#[test]
fn a_window_with_an_offset_is_moved_onto_the_user_s_clock() {
    let slots = |earliest: &str, latest: &str| {
        let window = json!({"date": "2030-06-04", "earliest": earliest, "latest": latest});
        let line = format!("call get_free_slots {} --timezone Asia/Shanghai", quote(&window));
        Sandbox::new().run(&line).json()
    };
    let plain = slots("14:00", "16:00");
    assert!(plain["data"]["summary"].as_str().unwrap().contains("14:00–16:00"));
    assert_eq!(slots("14:00:00+08:00", "08:00:00Z")["data"], plain["data"]);
    for (earliest, latest) in [("14:00", "23:00:00Z"), ("09:00:00Z", "16:00")] {
        assert_eq!(slots(earliest, latest)["error_code"], "RANGE_ERROR");
    }
}

#[test]
fn me_is_the_user_in_a_list_of_people_too() {
    let sandbox = booked();
    let window =
        json!({"date": "2030-06-04", "earliest": "14:00", "latest": "15:00", "attendees": ["me"]});
    assert_eq!(sandbox.call("get_free_slots", window)["data"]["total_count"], 0);
    let changed = update(&sandbox, json!({"add_attendees": ["me"]}));
    assert_eq!(changed["data"]["attendees"][2], "assistant@example.com");
}

#[test]
fn a_refused_call_does_not_use_up_the_skill_s_instructions() {
    let sandbox = Sandbox::new();
    let book = || call("create_meeting", booking(json!({})));
    let server = Server::scripted(vec![book(), find_slots(), book()]);
    sandbox.run(&format!("run book --yes {}", server.flags())).exits(0);
    let instructed =
        server.last().results().into_iter().map(|result| result["instructions"].is_string());
    assert_eq!(Vec::from_iter(instructed), [false, true, true]);
}
