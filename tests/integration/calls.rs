//! The call path and the meeting skills, through `call`.

use crate::support::*;

#[test]
fn every_fault_is_listed_under_the_earliest_code() {
    let envelope = Sandbox::new().call("create_meeting", json!({"start_time": "2030-06-01 10:00", "room_id": "A201", "attendees": ["Mia", "mia@example.com"], "duration_minutes": 1440, "length": 5}));
    assert_eq!(envelope["error_code"], "MISSING_REQUIRED_PARAMETER");
    let mut fields = column(&envelope["problems"], "field");
    fields.sort_by_key(Value::to_string);
    assert_eq!(fields, ["attendees", "duration_minutes", "length", "start_time", "title"]);
    assert!(column(&envelope["problems"], "expected").contains(&json!("15 to 240")));
}

#[test]
fn each_bad_value_has_its_code() {
    let sandbox = Sandbox::new();
    for (change, code) in [
        (json!({"start_time": "next Tuesday"}), "PARAM_ERROR"),
        (json!({"start_time": "04/06/2030 14:00"}), "PARAM_ERROR"),
        (json!({"start_time": "2030-06-03T08:00"}), "RANGE_ERROR"),
        (json!({"title": "x".repeat(101)}), "RANGE_ERROR"),
        (json!({"attendees": []}), "RANGE_ERROR"),
        (json!({"attendees": ["Sam"]}), "PARAM_ERROR"),
        (json!({"attendees": ["Nobody"]}), "NOT_FOUND"),
        (json!({"room_id": "Z9"}), "NOT_FOUND"),
    ] {
        assert_eq!(
            sandbox.call("create_meeting", booking(change.clone()))["error_code"],
            code,
            "{change}"
        );
    }
    sandbox.run("call get_free_slots '{\"date\": '").exits(1).says("not valid JSON");
    sandbox
        .run("call get_free_slot")
        .exits(1)
        .says("UNKNOWN_SKILL")
        .says("the nearest is `get_free_slots`");
    assert!(sandbox.calendar().0.is_empty());
}

#[test]
fn a_note_may_have_2000_characters() {
    let sandbox = Sandbox::new();
    sandbox.call("create_meeting", booking(json!({})));
    let notify = |length| {
        let arguments = json!({"meeting_id": "M-1001", "message": "会".repeat(length)});
        sandbox.call("notify_attendees", arguments)
    };
    let refused = notify(2001);
    assert_eq!(refused["error_code"], "RANGE_ERROR");
    assert_eq!(column(&refused["problems"], "field"), ["message"]);
    assert_eq!(notify(2000)["status"], "success");
}

#[test]
fn a_sensitive_call_needs_approval_but_a_missing_meeting_does_not() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("call create_meeting {}", quote(&booking(json!({})))))
        .exits(1)
        .says("DENIED");
    sandbox
        .run("call cancel_meeting '{\"meeting_id\": \"meeting_123\"}'")
        .exits(1)
        .says("NOT_FOUND");
    assert!(sandbox.calendar().0.is_empty());
}

#[test]
fn an_id_holds_across_processes_and_only_a_success_uses_it() {
    let sandbox = Sandbox::new();
    let book = |change: Value| sandbox.call("create_meeting", booking(change));
    assert_eq!(
        book(json!({"client_request_id": "k", "room_id": "B106"}))["error_code"],
        "CONFLICT"
    );
    let first = book(json!({"client_request_id": "k"}));
    assert_eq!(
        first,
        json!({"status": "success", "data": {"meeting_id": "M-1001", "status": "CONFIRMED", "cancel_deadline": "2030-06-04T14:00:00+00:00"}})
    );
    let again = book(
        json!({"client_request_id": "k", "start_time": "2030-06-04T16:00:00+02:00", "attendees": "Mia"}),
    );
    assert_eq!((&again["duplicate"], &again["data"]), (&json!(true), &first["data"]));
    assert_eq!(
        book(json!({"client_request_id": "k", "room_id": "A202"}))["error_code"],
        "CONFLICT"
    );
    assert_eq!(book(json!({}))["details"]["alternatives"][0]["room_id"], "A202");
    assert_eq!(sandbox.calendar().0.len(), 1);
}

#[test]
fn daylight_saving_is_respected() {
    let sandbox = Sandbox::new();
    let book = |time: &str| {
        sandbox.call(
            "create_meeting --now 2030-03-01T09:00:00 --timezone America/New_York",
            booking(json!({"start_time": time})),
        )
    };
    assert!(book("2030-03-10 02:30")["message"].as_str().unwrap().contains("does not exist"));
    assert_eq!(book("2030-03-10 01:30")["status"], "success");
    let listing = sandbox
        .run("calendar list --booked --json --now 2030-03-01T09:00:00 --timezone America/New_York")
        .json();
    assert_eq!(listing["meetings"][0]["end_time"], "2030-03-10T03:30:00-04:00");
}

#[test]
fn one_day_of_a_standing_meeting_can_be_cancelled() {
    let sandbox = Sandbox::new();
    let day = |date: &str| {
        column(
            &sandbox.call("get_attendee_schedule", json!({"attendee": "Bob", "date": date}))["data"]
                ["items"],
            "meeting_id",
        )
    };
    assert_eq!(
        sandbox.call("cancel_meeting", json!({"meeting_id": day("2030-06-04")[0]}))["status"],
        "success"
    );
    assert_eq!((day("2030-06-04").len(), day("2030-06-05").len()), (1, 2));
    assert_eq!(
        sandbox.call(
            "create_meeting",
            booking(json!({"room_id": "A203", "start_time": "2030-06-04T09:30"}))
        )["status"],
        "success"
    );
    assert!(
        column(&sandbox.run("calendar list --json").json()["meetings"], "status")
            .contains(&json!("CANCELLED"))
    );
}

#[test]
fn the_office_is_the_users_to_edit() {
    let sandbox = Sandbox::new();
    sandbox.run("calendar office").exits(0).says("office.toml");
    let office = sandbox.read("data/office.toml");
    sandbox.write("data/office.toml", office.replace("A202", "Loft"));
    assert_eq!(
        sandbox.call("get_free_slots", json!({"date": "2030-06-04", "room_id": "loft"}))["data"]["items"]
            [0]["room_id"],
        "Loft"
    );
    sandbox.write("data/office.toml", office.replacen("room = \"A203\"", "room = \"Attic\"", 1));
    sandbox.run("calendar list").exits(2).says("office.toml: line 37: there is no room `Attic`");
    let standing = |start| {
        format!(
            "\n[[standing]]\ntitle = 'Early'\nroom = 'A201'\nstart = {start}\nminutes = 30\nattendees = []\n"
        )
    };
    let bare = office.split("[[standing]]").next().unwrap();
    sandbox
        .write("data/office.toml", format!("{bare}{}{}", standing("07:00"), standing("07:30:00")));
    sandbox.run("calendar list").exits(0).says("07:30–08:00");
    sandbox.write("data/office.toml", format!("{bare}{}{}", standing("07:00"), standing("07:29")));
    sandbox.run("calendar list").exits(2).says("`Early` already has A201");
}

#[test]
fn a_rate_limit_holds_across_processes() {
    let sandbox = Sandbox::new();
    sandbox.skill("ping", "rate_limit: 2/hour\nrun: {mock: {pong: 1}}");
    let results: Vec<_> = (0..3).map(|_| sandbox.call("ping --skills own", json!({}))).collect();
    assert_eq!(
        (&results[1]["mocked"], &results[2]["error_code"]),
        (&json!(true), &json!("RATE_LIMITED"))
    );
}
