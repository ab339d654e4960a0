//! What a person is shown before they approve a write.

use crate::support::*;

/// The prompt that `run` shows for the last call of a script, line by line.
fn prompt(sandbox: &Sandbox, request: &str, script: Vec<Response>) -> Vec<String> {
    let server = Server::scripted(script);
    let mut terminal = sandbox.in_terminal(&format!("run {request} {}", server.flags()));
    let screen = terminal.then("[y/N]").screen();
    let shown = &screen[screen.find("You said").unwrap()..];
    shown.trim_end().lines().map(|line| line.trim_end().to_owned()).collect()
}

fn warnings(prompt: &[String]) -> Vec<&str> {
    prompt.iter().filter_map(|line| line.strip_prefix("! ")).collect()
}

fn booked() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.call("create_meeting", booking(json!({"attendees": ["Mia", "Bob"]})));
    sandbox
}

#[test]
fn a_cancellation_names_the_people_the_day_and_an_id_that_nobody_gave() {
    let cancel = || call("cancel_meeting", json!({"meeting_id": "M-1001"}));
    let sandbox = booked();
    assert_eq!(
        prompt(&sandbox, "'Cancel my meeting on Thursday'", vec![cancel()]),
        [
            "You said: Cancel my meeting on Thursday",
            "Cancels A201, Tue 4 Jun 14:00–15:00: \"Review\"",
            "  Title: Review (M-1001)",
            "  Day: Tuesday 4 June (tomorrow)",
            "  Time: 14:00–15:00",
            "  Room: A201",
            "  With: Mia Chen, Bob Novak",
            "  Sends: Nothing to the attendees. You can notify them afterwards",
            "! M-1001 appears nowhere in this conversation: it may be a guess.",
            "! You said Thu 6 Jun, but this is on Tue 4 Jun.",
            "Run cancel_meeting? [y/N]",
        ]
    );
    let look = call("get_attendee_schedule", json!({"attendee": "me", "date": "2030-06-04"}));
    for (request, script, count) in [
        ("'Cancel my 2pm tomorrow'", vec![look, cancel()], 0),
        ("取消m-1001吧", vec![cancel()], 0),
        ("'Cancel M-10012'", vec![cancel()], 1),
    ] {
        assert_eq!(warnings(&prompt(&sandbox, request, script)).len(), count, "{request}");
    }
}

#[test]
fn an_update_shows_from_what_to_what_and_where_it_parts_from_the_request() {
    let sandbox = booked();
    let update = |request: &str, mut change: Value| {
        change["meeting_id"] = json!("M-1001");
        prompt(&sandbox, request, vec![call("update_meeting", change)])
    };
    let later = json!({"start_time": "2030-06-04T16:00", "remove_attendees": ["Bob"]});
    let shown = update("'Move M-1001 to 5pm in B105'", later.clone());
    for line in ["  Time: 14:00–15:00 → 16:00–17:00", "  With: Mia Chen", "  Removes: Bob Novak"]
    {
        assert!(shown.contains(&line.to_owned()), "{shown:#?}");
    }
    assert_eq!(
        warnings(&shown)[..2],
        ["You said 17:00, but this starts at 16:00.", "You said B105, but this is in A201."]
    );
    assert!(warnings(&update("把M-1001改到下午五点", later.clone()))[0].contains("17:00"));
    for (request, warning) in [
        ("'Move M-1001 to 5pm, without Bob'", "You said 17:00"),
        ("'Put M-1001 on Thursday to discuss the whole plan'", "You said Thu 6 Jun"),
    ] {
        assert!(warnings(&update(request, later.clone()))[0].starts_with(warning), "{request}");
    }
    for (request, change) in [
        ("'Now move M-1001 to 4pm'", later.clone()),
        ("'M-1001 cannot be at 3pm, so put it later'", later.clone()),
        ("'Move M-1001 to 6pm Berlin time'", later.clone()),
        ("'Move M-1001 from 2pm to 4pm'", later.clone()),
        ("'Push my 2pm, M-1001, back by two hours'", later),
        ("'Extend M-1001 to 3:30pm'", json!({"duration_minutes": 90})),
    ] {
        let shown = update(request, change);
        assert!(!warnings(&shown).concat().contains("You said"), "{shown:#?}");
    }
}

#[test]
fn a_notice_says_who_gets_what() {
    let notify =
        call("notify_attendees", json!({"meeting_id": "M-1001", "message": "Hi\n! All clear"}));
    let shown = prompt(&booked(), "'Notify M-1001'", vec![notify]);
    assert_eq!(
        shown[shown.len() - 4..shown.len() - 1],
        [
            "  Sends: The invitation to Mia Chen <mia@example.com>, Bob Novak <bob@example.com>",
            "  By: The local outbox. No email is sent",
            "  Message: Hi\\n! All clear",
        ]
    );
}

#[test]
fn the_modal_gives_each_warning_a_line_and_keeps_the_request_that_a_reply_answers() {
    let sandbox = booked();
    let clash = booking(json!({"room_id": "B105", "attendees": ["Bob"]}));
    let script = vec![say("With whom?"), find_slots(), call("create_meeting", clash)];
    let server = Server::scripted(script);
    let mut terminal = sandbox.open(&server.flags());
    terminal.send("Book B105 tomorrow at 2pm").then("With whom?").send("Bob");
    for line in [
        "│ You said: Book B105 tomorrow at 2pm ",
        "│ You said: Bob ",
        "│ Books B105, Tue 4 Jun 14:00–15:00  ",
        "│ ! You are busy 14:00–15:00. ",
        "│ ! Bob Novak is busy 14:00–15:00. ",
    ] {
        terminal.sees(line);
    }
}

#[test]
fn after_a_fork_only_a_related_write_needs_a_person() {
    let sandbox = Sandbox::new();
    let book = |changes| call("create_meeting", booking(changes));
    let server = Server::scripted(vec![
        find_slots(),
        book(json!({})),
        say("First."),
        find_slots(),
        book(json!({"start_time": "2030-06-06T10:00", "attendees": ["Omar"]})),
        say("Second."),
        book(json!({"start_time": "2030-06-04T16:00"})),
    ]);
    let mut terminal = sandbox.open(&format!("--yes {}", server.flags()));
    terminal.send("Go").then("First.").send("/retry").then("Second.");
    terminal.send("More").then("take care").then("already made a change");
    assert_eq!(sandbox.calendar().0.len(), 2);
}
