//! The workbench in a terminal, on a scripted model server.

use crate::support::*;

fn converse(script: Vec<Response>) -> (Sandbox, Server, Terminal) {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(script));
    let mut terminal = sandbox.open(&server.flags());
    terminal.send("Go ahead");
    (sandbox, server, terminal)
}

#[test]
fn the_header_adds_up_the_turns_tokens() {
    let (_sandbox, _server, mut terminal) = converse(vec![]);
    terminal.then("120 tokens in all").send("Again").then("240 tokens in all");
}

#[test]
fn a_normal_call_is_confirmed_and_books_a_row() {
    let (sandbox, _server, mut terminal) = converse(vec![
        find_slots(),
        call("create_meeting", booking(json!({}))),
        say("It is **booked**."),
    ]);
    terminal.then("Confirm create_meeting").then("Books A201, Tue 4 Jun 14:00–15:00");
    assert!(sandbox.calendar().0.is_empty());
    terminal.press("y").then("It is booked.").then("│ 360 tokens");
    assert_eq!(sandbox.calendar().0.len(), 1);
    terminal
        .press(function_key(8))
        .then("model call 3 of 3")
        .then("\"model\": \"test-model\"")
        .press(TAB)
        .then("\"content\": \"It is **booked**.\"");
    terminal.press("u").then("curl command");
    assert!(terminal.bytes().contains("\x1b]52;c;Y3VybCAtTiB"));
}

#[test]
fn a_missing_argument_and_a_value_out_of_range_show_in_validation() {
    let (_sandbox, server, mut terminal) = converse(vec![
        call("get_free_slots", json!({})),
        call("create_meeting", booking(json!({"duration_minutes": 1440}))),
    ]);
    terminal
        .then("All done.")
        .then("date missing: expected an exact date")
        .then("duration_minutes 1440: expected 15 to 240")
        .then("told: Nothing ran.");
    assert_eq!(
        column(&json!(server.last().results()), "error_code"),
        ["MISSING_REQUIRED_PARAMETER", "RANGE_ERROR"]
    );
}

#[test]
fn a_date_is_normalised_and_eighty_slots_become_five() {
    let (_sandbox, server, mut terminal) =
        converse(vec![call("get_free_slots", json!({"date": "2030/6/4"}))]);
    terminal
        .then("All done.")
        .then("normalised date: \"2030/6/4\" → \"2030-06-04\"")
        .then("88 → 5")
        .then("total_count 88 · top 5")
        .then("9.1 kB → 896 B");
    assert_eq!(server.last().results()[0]["data"]["items"].as_array().unwrap().len(), 5);
    terminal.press("\x12").then("\"room_id\": \"A201\"");
}

#[test]
fn the_model_recovers_from_a_room_conflict() {
    let book = |room| call("create_meeting", booking(json!({"room_id": room})));
    let (sandbox, server, mut terminal) = converse(vec![find_slots(), book("B106"), book("A201")]);
    terminal.then("Books A201").press("y").then("All done.").then("CONFLICT");
    assert_eq!(server.last().results()[1]["details"]["alternatives"][0]["room_id"], "A201");
    assert_eq!(sandbox.calendar().0.len(), 1);
}

#[test]
fn a_read_that_times_out_is_retried_and_a_write_is_not() {
    let (sandbox, server) = (
        Sandbox::new(),
        Server::scripted(vec![
            call("look", json!({})),
            call("post", json!({})),
            call("post", json!({})),
        ]),
    );
    sandbox.script("look", "effect: read\ntimeout_seconds: 0.2", "sleep 60");
    sandbox.script("post", "timeout_seconds: 2", "echo sent >> ../posts; sleep 60");
    let mut terminal = sandbox.open(&format!("--skills own --yes {}", server.flags()));
    terminal
        .send("Go")
        .then("↻ attempt 3")
        .then("This write was sent before")
        .press("n")
        .then("All done.");
    assert_eq!(
        column(&json!(server.last().results()), "error_code"),
        ["TIMEOUT_ERROR", "TIMEOUT_ERROR", "DENIED"]
    );
    assert_eq!(sandbox.read("own/posts"), "sent\n");
}

#[test]
fn one_id_submitted_twice_books_once() {
    let book = || call("create_meeting", booking(json!({"client_request_id": "abc"})));
    let (sandbox, server, mut terminal) =
        converse(vec![find_slots(), book(), say("First."), book()]);
    terminal
        .then("Confirm")
        .press("y")
        .then("First.")
        .send("Again")
        .then("All done.")
        .then("duplicate");
    assert_eq!(
        (&server.last().results()[2]["duplicate"], sandbox.calendar().0.len()),
        (&json!(true), 1)
    );
}

#[test]
fn an_edit_is_checked_as_it_is_typed_and_the_model_hears_of_it() {
    let book = || call("create_meeting", booking(json!({})));
    let (sandbox, server, mut terminal) = converse(vec![find_slots(), book(), book()]);
    terminal
        .then("Confirm")
        .press("e")
        .then("Edit create_meeting")
        .press(TAB)
        .press(TAB)
        .press("9")
        .then("room_id: is not a room");
    terminal
        .press(CLEAR)
        .press("A202")
        .then("✓ Books A202")
        .press(ENTER)
        .loses("Edit create_meeting")
        .then("Confirm")
        .press("y")
        .then("All done.");
    let results = server.last().results();
    assert_eq!(
        (&results[1]["edited_arguments"]["room_id"], &results[2]["duplicate"]),
        (&json!("A202"), &json!(true))
    );
    assert_eq!(column(&json!(sandbox.calendar().0), "room_id"), ["A202"]);
}

#[test]
fn keys_typed_ahead_do_not_answer_and_a_denial_carries_its_reason() {
    let (sandbox, server) = (
        Sandbox::new(),
        Server::scripted(vec![find_slots(), call("create_meeting", booking(json!({})))]),
    );
    let mut terminal = sandbox.open(&server.flags());
    terminal.press("Go\ryes yyy").then("Confirm create_meeting").then("> yes yyy");
    terminal.press("r").then("tell the model why").press("too late\r").then("All done.");
    assert!(
        server.last().results()[1]["message"]
            .as_str()
            .unwrap()
            .contains("declined this call: too late")
    );
    assert!(sandbox.calendar().0.is_empty());
}

#[test]
fn preconditions_are_checked_again_after_approval() {
    let (sandbox, server, mut terminal) =
        converse(vec![find_slots(), call("create_meeting", booking(json!({})))]);
    terminal.then("Confirm");
    sandbox.call("create_meeting", booking(json!({"title": "Quicker"})));
    terminal.press("y").then("All done.");
    assert_eq!(server.last().results()[1]["error_code"], "CONFLICT");
}

#[test]
fn escape_stops_a_stream_or_a_question_and_the_conversation_goes_on() {
    let stalled = Response {
        delivery: Delivery::Stall,
        ..status(200, chunk(json!({"content": "Half a thou"})))
    };
    let both = calls(&[
        ("create_meeting", booking(json!({}))),
        ("create_meeting", booking(json!({"room_id": "A202"}))),
    ]);
    let (sandbox, server, mut terminal) = converse(vec![stalled, find_slots(), both]);
    terminal
        .then("Half a thou")
        .press(ESC)
        .then("Stopped.")
        .send("Second")
        .then("Confirm")
        .press(ESC)
        .loses("Confirm")
        .send("Third")
        .then("All done.");
    server.last().assert_well_formed();
    assert!(sandbox.calendar().0.is_empty());
}

#[test]
fn the_input_takes_pastes_history_and_commands() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![]));
    let mut terminal = sandbox.open(&server.flags());
    terminal
        .press("\x1b[200~第一行🙂\rsecond\x1b[201~")
        .then("second")
        .press(ENTER)
        .then("All done.");
    assert_eq!(server.last().body["messages"][1]["content"], "第一行🙂\nsecond");
    terminal
        .send("/ne")
        .loses("All done.")
        .press(UP)
        .press(UP)
        .then("> 第一行🙂")
        .press("\x03")
        .loses("第一行");
    terminal
        .press("/cal")
        .then("Tab completes")
        .press(TAB)
        .press("get_att")
        .press(ENTER)
        .then("Call get_attendee_schedule");
    terminal
        .press("Bob\t2030-6-4\r")
        .then("Bob Novak is busy")
        .send("/model offline")
        .then("offline (rule-based, not an LLM) ·");
}

#[test]
fn a_click_selects_a_call_and_enter_opens_it() {
    let (_sandbox, _server, mut terminal) = converse(vec![
        find_slots(),
        call("get_attendee_schedule", json!({"attendee": "Bob", "date": "2030-06-04"})),
    ]);
    terminal
        .then("All done.")
        .then("total_count 2")
        .press("\x1b[<0;10;4M")
        .then("total_count 88")
        .press(ENTER)
        .then("Arguments, as sent");
}

#[test]
fn a_long_run_of_keys_arrives_whole() {
    let sandbox = Sandbox::new();
    sandbox.open("").press(&format!("{}THE END", "word ".repeat(500))).then("END");
}

#[test]
fn resizing_does_no_harm() {
    let (_sandbox, _server, mut terminal) =
        converse(vec![find_slots(), call("create_meeting", booking(json!({})))]);
    terminal
        .then("Confirm")
        .resize(2, 2)
        .resize(30, 5)
        .resize(80, 24)
        .then("y approve  e edit")
        .press("y")
        .then("All done.");
    ["Chat", "Routing", "Skill log", "Validation", "Results"]
        .iter()
        .for_each(|title| terminal.sees(title));
}

#[test]
fn the_terminal_is_restored_on_exit_and_on_signals() {
    let sandbox = Sandbox::new();
    sandbox.open("").press("\x11").ends_restored();
    ["TERM", "INT", "HUP"].iter().for_each(|name| sandbox.open("").signal(name).ends_restored());
    sandbox.run("").exits(2).says("skilldeck run");
}

#[test]
fn themes_switch_live_and_no_color_is_honoured() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", "[palette]\nsea = '#010203'\n[styles]\nborder = { fg = 'sea' }");
    let mut terminal = sandbox.open("");
    terminal.send("/theme mine.toml");
    assert!(eventually(|| terminal.bytes().contains("38;2;1;2;3")));
    let colourless = Sandbox::new().with_env("NO_COLOR", "1");
    assert!(!colourless.open("--theme dark").bytes().contains("38;2;"));
    sandbox.write("bad.toml", "[styles]\ntext = { fg = 'sky' }");
    sandbox.in_terminal("--theme bad.toml").sees("line 2: `sky` is not in the palette");
}

#[test]
fn a_reminder_that_fell_due_shows_once_at_the_next_start() {
    let sandbox = Sandbox::new();
    sandbox.call("schedule_reminder", json!({"message": "Water the plants", "in_minutes": 30}));
    sandbox
        .open("--now 2030-06-03T12:00:00 --timezone UTC")
        .sees("Reminder for Mon 3 Jun 09:30: Water the plants");
    assert_eq!(sandbox.call("list_reminders", json!({}))["data"]["total_count"], 0);
}

#[test]
fn the_tour_shows_what_its_captions_say() {
    for (language, title) in [("en", "Tour"), ("zh", "导览")] {
        let sandbox = Sandbox::new();
        let mut terminal = sandbox.open(&format!("demo --lang {language}"));
        let sights = [
            "preview",
            "88 → 5",
            "duration_minutes 1440",
            "Confirm create_meeting",
            "✓ Books A202",
            "edited",
            "outcome unknown",
            "was sent before",
            "M-1002 CONFIRMED",
            "✓ get_free_slots",
            "The model was offered",
            "Description of",
            "(retrieval only",
            "✓ get_attendee_schedule",
            "0 of 2 steps done",
            "1 of 2 steps done",
            "2 of 2 steps done",
            "one kettle",
            "Gets a shipment.",
            "   skilldeck --skills",
        ];
        for (step, sight) in sights.iter().enumerate() {
            terminal.press(" ").then(&format!("{title} {}/", step + 2)).then(sight);
            assert!(step != 8 || !terminal.screen().contains("M-1003"));
        }
        terminal
            .press(LEFT)
            .press(LEFT)
            .then("one kettle")
            .press("  ")
            .then("   skilldeck --skills");
        terminal.press(" ").ends_restored();
        assert!(!sandbox.path("data").exists());
    }
}

#[test]
fn a_message_during_a_turn_waits_and_a_stop_gives_it_back() {
    let stalled =
        Response { delivery: Delivery::Stall, ..status(200, chunk(json!({"content": "Half"}))) };
    let (_sandbox, server, mut terminal) = converse(vec![
        stalled,
        find_slots(),
        call("create_meeting", booking(json!({}))),
        say("One."),
    ]);
    terminal.then("Half").press("Later\r").then("Later (queued)").press(ESC).then("> Later");
    terminal
        .settles()
        .press("\rNext\r")
        .then("Confirm")
        .click("y approve")
        .then("One.")
        .then("All done.");
    assert_eq!(
        server.last().body["messages"].as_array().unwrap().last().unwrap()["content"],
        "Next"
    );
}

#[test]
fn a_small_terminal_has_tabs_that_show_their_news() {
    let (sandbox, server) =
        (Sandbox::new(), Server::scripted(vec![call("get_free_slots", json!({}))]));
    let mut terminal = sandbox.open(&server.flags());
    terminal
        .resize(80, 24)
        .then("2 Skill log   3 Validation")
        .send("Go")
        .then("Skill log +1")
        .then("Validation ✗1")
        .then("240 tokens ·")
        .settles();
    terminal.click("Validation").then("date missing").press(ESC).loses("date missing").loses("✗1");
    terminal.press("?").then("Debug skill selection").press(ESC).send("Again").then("Again");
    terminal.click("Validation").then("in turn 1");
}

#[test]
fn search_reaches_what_has_scrolled_away() {
    let long = format!("A Needle here.\n\n{}", "Hay.\n\n".repeat(80));
    let (_sandbox, _server, mut terminal) = converse(vec![say(&long)]);
    terminal.then("120 tokens").loses("Needle").send("/find needle HERE").then("A Needle here");
    terminal.press("f").press(CLEAR).press("thimble\r").then("no match").press(ESC);
    terminal.send("/inspect").then("Inspector").loses("get_meeting_details");
    terminal
        .press("/")
        .then("Find")
        .press("\"name\": \"get_meeting_d\r")
        .then("\"get_meeting_details\"");
}

#[test]
fn the_calendar_stays_beside_the_chat_or_under_it() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("--yes");
    terminal.send("/calendar").then("Mia Chen").press("b").then("Try asking");
    terminal
        .send("Book A201 tomorrow at 2pm for 2 hours for a retro with Mia")
        .then("Calendar · Tue 4 Jun")
        .then("▏Retro")
        .then("Changed: booked")
        .settles();
    terminal.resize(80, 30).send("/new").then("Calendar · Mon 3 Jun");
}

#[test]
fn the_theme_is_remembered_and_quitting_says_how_to_resume() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", "[styles]\nborder = { fg = '#010203' }");
    let mut terminal = sandbox.open("");
    terminal.send("/theme mine.toml").send("hello").then("I am a set of rules").press("\x11");
    terminal.then("skilldeck --resume 20").ends_restored();
    assert!(sandbox.open("").bytes().contains("38;2;1;2;3"));
    assert!(!sandbox.open("--theme dark").bytes().contains("38;2;1;2;3"));
}

#[test]
fn a_model_is_never_sent_to_a_provider_by_a_slip_and_scripts_ignore_a_remembered_one() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("");
    terminal.send("/model /cal").then("looks like a command").press(CLEAR);
    terminal.send("/model llama3.2").then("OPENAI_API_KEY is not set").then("offline (rule-based");
    sandbox.write(
        "data/workbench.json",
        r#"{"version": 1, "model": {"name": "tiny", "provider": "ollama"}}"#,
    );
    sandbox.open("").sees("tiny · 12 skills");
    sandbox.run("run hello").says("not an LLM");
}
