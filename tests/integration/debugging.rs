//! The workbench as a debugger: edits, dry runs, stepping and rewinding.

use crate::support::*;

const BOOK_AND_NOTIFY: &str = "Book A201 tomorrow at 2pm with Mia and notify her";

fn counts(sandbox: &Sandbox) -> (usize, usize) {
    let (meetings, outbox) = sandbox.calendar();
    (meetings.len(), outbox.len())
}

#[test]
fn a_plan_is_edited_and_stepped_through_and_a_rewind_repeats_nothing() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("--dry-run");
    terminal.then("DRY RUN").send(BOOK_AND_NOTIFY).then("2 writes planned");
    assert_eq!(counts(&sandbox), (0, 0));
    terminal
        .press(function_key(4))
        .then("planned-1-meeting_id PLANNED")
        .press(function_key(3))
        .then("needs step 1");
    terminal
        .press("e")
        .then("Edit step 1")
        .press(TAB)
        .press(TAB)
        .press(CLEAR)
        .press("A202\r")
        .then("invitation to A202");
    terminal
        .press("s")
        .then("1 of 2 steps done")
        .settles()
        .press("s")
        .then("2 of 2 steps done")
        .settles()
        .press(ESC);
    assert_eq!((counts(&sandbox), &sandbox.calendar().0[0]["room_id"]), ((1, 1), &json!("A202")));

    terminal
        .press(function_key(5))
        .loses("DRY RUN")
        .press(function_key(7))
        .then("step 10 of 10")
        .then("commit notify_attendees  meeting_id=M-1001")
        .press(&LEFT.repeat(6))
        .then("step 4 of 10")
        .loses("notify_attendees  planned");
    terminal
        .press(ENTER)
        .then("Forked from")
        .then("Booked A202")
        .then("replayed")
        .send("/compare")
        .then("this conversation");
    assert_eq!(counts(&sandbox), (1, 1));
}

#[test]
fn a_slot_taken_before_the_commit_stops_it_and_the_model_gets_real_results() {
    let plan = vec![
        find_slots(),
        call("create_meeting", booking(json!({}))),
        call("notify_attendees", json!({"meeting_id": "planned-1-meeting_id"})),
        say("Planned."),
    ];
    let (sandbox, server) = (Sandbox::new(), Server::scripted(plan));
    let mut terminal = sandbox.open(&format!("--dry-run {}", server.flags()));
    terminal.send("Go").then("2 writes planned");
    sandbox.call("create_meeting", booking(json!({"title": "Quicker"})));
    terminal
        .press(function_key(3))
        .then("needs step 1")
        .press("c")
        .then("CONFLICT")
        .settles()
        .press(ESC)
        .then("Done: nothing. Not done: step 1");
    assert_eq!(counts(&sandbox), (1, 0));

    sandbox.call("cancel_meeting", json!({"meeting_id": "M-1001"}));
    terminal
        .press(function_key(3))
        .then("needs step 1")
        .press("c")
        .then("2 of 2 steps done")
        .settles()
        .press(ESC);
    assert_eq!((counts(&sandbox), server.requests().len()), ((2, 1), 4));
    terminal.send("Thanks").then("All done.");
    assert_eq!(server.last().results()[1]["data"]["meeting_id"], "M-1002");
    assert!(!server.last().body.to_string().contains("planned-1"));
}

#[test]
fn a_kill_in_the_middle_of_a_commit_repeats_nothing() {
    let (sandbox, server) = (
        Sandbox::new(),
        Server::scripted(vec![calls(&["first", "second", "third"].map(|name| (name, json!({}))))]),
    );
    sandbox.script("first", "", "echo first >> ../done; echo 1");
    sandbox.script("second", "timeout_seconds: 60", "echo second >> ../done; sleep 60");
    sandbox.script("third", "", "echo third >> ../done; echo 1");
    let mut terminal = sandbox.open(&format!("--dry-run --skills own {}", server.flags()));
    terminal.send("Go").then("3 writes planned").press(function_key(3)).then("0 of 3").press("c");
    assert!(eventually(|| sandbox.read("own/done").contains("second")));
    terminal.then("COMMIT").loses("DRY RUN").signal("KILL").child.wait().unwrap();

    let mut terminal = sandbox.open("--skills own --yes --resume");
    terminal
        .press(function_key(3))
        .then("1 of 3 steps done")
        .press("c")
        .then("outcome is unknown")
        .press("n")
        .then("DENIED")
        .settles();
    terminal.press("x").then("skipped").press("c").then("2 of 3 steps done");
    assert_eq!(sandbox.read("own/done"), "first\nsecond\nthird\n");
}

#[test]
fn another_write_in_a_fork_needs_a_person_even_with_yes() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("--yes");
    terminal
        .send("Book A201 tomorrow at 2pm with Mia")
        .then("Booked A201")
        .settles()
        .press(function_key(7))
        .then("Timeline")
        .press("e");
    terminal
        .then("another message")
        .press(CLEAR)
        .press("Book A202 tomorrow at 3pm with Mia\r")
        .then("already made a change")
        .then("Books A201")
        .press("n")
        .then("You declined");
    assert_eq!(counts(&sandbox), (1, 0));
}

#[test]
fn a_fork_goes_on_asking_after_its_write_was_replayed() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("--yes");
    terminal.send("Book A201 tomorrow at 2pm with Mia").then("Booked A201").settles();
    terminal.send("/retry").then("replayed").settles();
    terminal.send("Book A202 tomorrow at 3pm with Mia").then("already made a change");
    assert_eq!(counts(&sandbox), (1, 0));
}

#[test]
fn an_error_put_in_a_results_place_reaches_the_model_as_an_error() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![find_slots()]));
    let mut terminal = sandbox.open(&server.flags());
    terminal.send("/break get_free_slots").send("Go").then("Paused before get").press("s");
    terminal.then("Paused after").press("e").then("Replace the result").press(CLEAR);
    terminal.press("{\"status\": \"error\", \"message\": \"Down.\"}\r");
    terminal.then("Paused before the model").press("c").then("All done.");
    let result = &server.last().results()[0];
    assert_eq!((&result["status"], &result["message"]), (&json!("error"), &json!("Down.")));
}

#[test]
fn step_mode_pauses_at_each_step_and_a_result_can_be_replaced() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![find_slots()]));
    let mut terminal = sandbox.open(&server.flags());
    terminal.press(function_key(6)).then("STEP").send("Go").then("Paused before the model request");
    assert!(server.requests().is_empty());
    terminal
        .press("s")
        .then("Paused before get_free_slots")
        .press("s")
        .then("Paused after get_free_slots");
    terminal
        .press("e")
        .then("Replace the result")
        .press(CLEAR)
        .press("{\"items\": []}\r")
        .then("Paused before the model")
        .press("c")
        .then("All done.");
    assert_eq!(server.last().results(), [json!({"status": "success", "data": {"items": []}})]);
}

#[test]
fn breakpoints_and_injected_faults_act_on_the_next_call() {
    let (sandbox, server) = (
        Sandbox::new(),
        Server::scripted(vec![
            call("get_meeting_details", json!({})),
            find_slots(),
            call("list_reminders", json!({})),
        ]),
    );
    let mut terminal = sandbox.open(&server.flags());
    terminal
        .send("/break invalid")
        .send("/break list_reminders")
        .send("/inject get_free_slots huge")
        .then("BREAK 2")
        .send("Go");
    terminal
        .then("Paused after get_meeting_details")
        .press("c")
        .then("Paused before list_reminders")
        .press("x")
        .then("Paused after list_reminders")
        .press("c")
        .then("All done.");
    let results = server.last().results();
    assert_eq!(
        (&results[1]["data"]["total_count"], &results[2]["error_code"]),
        (&json!(10_000), &json!("DENIED"))
    );
}

#[test]
fn an_edit_goes_live_is_rescored_and_rolls_back() {
    let sandbox = Sandbox::new();
    sandbox.skill("get_weather", "description: Gives the forecast.\nrun: {mock: sunny}");
    sandbox.skill("get_stock", "description: Checks umbrella stock.\nrun: {mock: plenty}");
    let server = Server::answering(|_, request| {
        match request.body["messages"].as_array().unwrap().last().unwrap()["role"].as_str() {
            Some("tool") => say("Answered."),
            _ => call(
                if request.body.to_string().contains("need an umbrella today, or") {
                    "get_weather"
                } else {
                    "get_stock"
                },
                json!({}),
            ),
        }
    });
    let original = sandbox.read("own/get_weather/SKILL.md");
    let mut terminal = sandbox.open(&format!("--skills own {}", server.flags()));
    terminal
        .send("Do I need an umbrella today?")
        .then("✓ get_stock")
        .then("Answered.")
        .send("/pin get_weather")
        .then("Pinned");
    terminal
        .send("/why get_weather")
        .then("The model was offered")
        .press(ENTER)
        .then("3 of 3  get_stock")
        .then("requests made.")
        .press(ESC);

    sandbox.write(
        "own/get_weather/SKILL.md",
        original.replace("forecast.", "forecast: whether you need an umbrella today, or not."),
    );
    terminal.then("without a major version").then("1 fixed, 0 broken (retrieval only");
    terminal
        .press("\x07")
        .then("1 fixed, 0 broken on test-model")
        .settles()
        .press("\x14")
        .then("✓ get_weather")
        .settles();
    sandbox.write("own/get_weather/SKILL.md", "---\ndescription: x\neffect: maybe\n---\n");
    terminal
        .then("line 3")
        .then("last good version")
        .then("2 skills")
        .send("/rollback")
        .then("loads again");
    terminal.send("/rollback get_weather").then("0 fixed, 1 broken");
    assert_eq!(sandbox.read("own/get_weather/SKILL.md"), original);
    sandbox.run("skills history get_weather --skills own").says("+effect: maybe");
}

#[test]
fn a_tool_definition_is_edited_in_place_and_the_model_sees_what_retrieval_misses() {
    let sandbox = Sandbox::new();
    let tools = "{\"tools\": [\n  {\"function\": {\"name\": \"get.weather\", \"description\": \"Forecast.\"}},\n  {\"name\": \"get_stock\"}\n]}";
    sandbox.write("tools.json", tools);
    sandbox.write("tools.cases.jsonl", r#"{"query": "stock price", "expect": ["get_stock"]}"#);
    let server = Server::answering(|_, request| {
        let is_misled = request.body.to_string().contains("Not for");
        call(if is_misled { "get_weather" } else { "get_stock" }, json!({}))
    });
    let mut terminal = sandbox.open(&format!("--skills tools.json {}", server.flags()));
    terminal.send("/describe get.weather").then("Description of").press(" Not for \"stock\".\r");
    terminal.then("0 fixed, 0 broken (retrieval").press("\x07").then("1 broken on test-model");
    assert_eq!(
        sandbox.read("tools.json"),
        tools.replace("Forecast.", r#"Forecast. Not for \"stock\"."#)
    );
    terminal.settles().send("/rollback").then("earlier description again");
    assert_eq!(sandbox.read("tools.json"), tools);
    terminal
        .send("/describe get_stock")
        .then("Description of")
        .press("Prices.\r")
        .then("Reloaded get_stock");
    assert!(
        sandbox.read("tools.json").contains(r#"{"description": "Prices.", "name": "get_stock"}"#)
    );
}

#[test]
fn reloading_restarts_an_mcp_server_whose_code_was_edited() {
    let sandbox = Sandbox::new();
    let script = std::fs::read_to_string(repository("tests/fixtures/mcp_server.py")).unwrap();
    let servers = json!({"toy": {"command": "python3", "args": ["toy.py", "earlier"]}});
    sandbox.write("mcp.json", json!({"mcpServers": servers}).to_string());
    sandbox.write("toy.py", &script);
    let mut terminal = sandbox.open("--skills mcp.json");
    terminal.then("3 skills");
    sandbox.write("toy.py", script.replace("\"hang\"", "\"wait\""));
    terminal.send("/reload").then("Added wait");
}

#[test]
fn leaving_the_raw_result_goes_back_to_the_input() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("");
    terminal.send("Which rooms are free tomorrow?").then("narrow the list").settles();
    terminal.press("\x12").then("\"total_count\": 88").press("\x12").loses("\"total_count\"");
    terminal.send("Book A201 tomorrow at 2pm with Mia").then("Confirm create_meeting");
}

#[test]
fn the_library_searches_disables_and_opens_an_editor() {
    let sandbox = Sandbox::new().with_env("EDITOR", "sh edit.sh");
    sandbox.write(
        "edit.sh",
        "printf -- '---\\nname: list_reminders\\ndescription: From the editor.\\n---\\n' > \"$1\"",
    );
    let mut terminal = sandbox.open("");
    terminal
        .press(function_key(2))
        .then("Library")
        .press("/list_rem\r")
        .then("Lists the reminders")
        .press(" ")
        .then("· 11 skills")
        .press("o")
        .then("From the editor.");
    terminal.press("h").then("revision 2");
}

#[test]
fn a_conversation_is_saved_as_a_scenario_that_passes() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open("");
    terminal
        .send(BOOK_AND_NOTIFY)
        .then("Confirm create")
        .press("y")
        .then("Confirm notify")
        .press("n")
        .then("You declined")
        .send("/save-scenario saved.yaml")
        .then("Saved 1 turn");
    sandbox.run("test saved.yaml --junit report.xml").exits(0).says("1 passed, 0 failed");
    assert!(sandbox.read("report.xml").contains("tests=\"1\""));
    sandbox.write("saved.yaml", sandbox.read("saved.yaml").replace("writes: 1", "writes: 2"));
    sandbox.run("test saved.yaml").exits(1).says("expected 2 writes, but there were 1");
    assert_eq!(counts(&sandbox), (1, 0));
}
