//! The workbench on another agent's traffic.

use crate::support::*;

fn streamed(response: Response) -> Response {
    response.with_header("content-type", "text/event-stream")
}

#[test]
fn the_panes_show_the_traffic_and_a_second_terminal_follows_it() {
    let script = vec![call("weigh", json!({"grams": "a few"})), say("Five grams."), say("Poured.")];
    let (sandbox, server) = (Sandbox::new(), Server::scripted(script));
    sandbox.skill("pour", "description: Pours. Use for tea.");
    let (mut terminal, address) = sandbox.watch_on_screen(&server, "--skills own");
    ask(&address, &[], &kitchen("Help.", &[user("Weigh it")])).text();
    terminal
        .then("▌ Weigh it")
        .then("○ yours, not picked: pour")
        .then("grams \"a few\": expected")
        .press("\x1b5")
        .then("● weigh tool, ~")
        .then("yours: cut")
        .press(ESC);

    let mut follower = sandbox.open("--resume");
    follower.then("following").then("▌ Weigh it");
    let mut second = kitchen("Help.\nBe brief.", &weighed("Weigh it", "no such amount"));
    second["tools"].as_array_mut().unwrap().pop();
    ask(&address, &[], &second).text();
    follower.then("Five grams.").then("told: no such amount");
    terminal.then("Five grams.").press(function_key(8)).then("model call 2 of 2").press("d");
    terminal.then("No longer offered: pour.").then("+Be brief.").press(ESC);

    ask(&address, &[], &kitchen("Help.", &[user("Pour it")])).text();
    send(&address, "GET /v1/models", &[], b"").text();
    terminal.then("conversation 2 of 2").then("Poured.").loses("Weigh it");
    terminal.press("\x0e").then("conversation 1 of 2").then("Five grams.").loses("Pour it");
    follower.then("Poured.").send("/break weigh").then("Only the workbench that has the proxy");
    terminal.send("Hello").then("only watches").press("\x11").ends_restored();
    follower.sees("The recording has ended");
    assert_eq!(sandbox.all_picks().len(), 2);
}

#[test]
fn a_turn_without_a_skill_and_a_call_that_keeps_failing_are_marked() {
    let bad = || call("weigh", json!({"grams": "a few"}));
    let (sandbox, server) =
        (Sandbox::new(), Server::scripted(vec![bad(), bad(), say("Sorry."), say("Hi.")]));
    let (mut terminal, address) = sandbox.watch_on_screen(&server, "");
    let mut said = vec![user("Weigh it")];
    for _ in 0..3 {
        ask(&address, &[], &kitchen("Help.", &said)).text();
        said.extend(weighed("", "no such amount").split_off(1));
    }
    terminal.then("Sorry.").then("This same call has now failed 2 times.");
    assert!(!terminal.screen().contains("No skill was used"));
    ask(&address, &[], &kitchen("Help.", &[user("Hello")])).text();
    terminal.sees("No skill was used in this turn.");
}

#[test]
fn a_breakpoint_holds_only_its_call_and_the_trace_says_what_changed() {
    let both = calls(&[("pour", json!({})), ("weigh", json!({"grams": 5}))]);
    let preamble = chunk(json!({"content": "Let me see."}));
    let hit = streamed(Response { body: format!("{preamble}{}", both.body), ..both });
    let miss = streamed(call("pour", json!({})));
    let packed = hit.clone().with_header("content-encoding", "gzip");
    let script = vec![
        miss.clone(),
        miss.clone().with_header("content-encoding", "gzip"),
        hit.clone(),
        hit.clone(),
        say("Done."),
        packed,
        hit.clone(),
    ];
    let (sandbox, server) = (Sandbox::new(), Server::scripted(script));
    let (mut terminal, address) = sandbox.watch_on_screen(&server, "");
    let request = |query: &str| ask(&address, &[], &kitchen("Help.", &[user(query)]));
    terminal.send("/break weigh").then("BREAK 1");
    assert_eq!(request("a").text(), miss.body);
    assert_eq!(request("b").bytes(), compressed("gzip", miss.body.as_bytes()));

    let mut passed = request("c");
    assert_eq!(passed.piece().unwrap(), preamble.as_bytes());
    assert_eq!(passed.piece().unwrap(), b": held by skilldeck\n\n");
    terminal
        .then("Held: weigh")
        .then("s pass on")
        .press(ESC)
        .then("The agent is waiting")
        .press("s")
        .then("passed on unchanged");
    assert_eq!(
        format!("{preamble}{}", passed.text().replace(": held by skilldeck\n\n", "")),
        hit.body
    );

    let mut edited = request("d");
    terminal
        .then("Held: weigh")
        .press("e")
        .then("The arguments that")
        .press(CLEAR)
        .press("[7]\r")
        .then("a JSON object");
    terminal.press(CLEAR).press("{\"grams\": 7}\r").then("You changed the reply");
    let got = edited.text();
    assert!(
        got.contains(r#"{\"grams\":7}"#) && got.contains("pour") && !got.contains(":5}"),
        "{got}"
    );
    let mut next = weighed("d", "7 g");
    next[1]["tool_calls"] = json!([{"id": "call_0", "function": {"name": "pour"}}, {"id": "call_1", "function": {"name": "weigh"}}]);
    next[2]["tool_call_id"] = "call_1".into();
    ask(&address, &[], &kitchen("Help.", &next)).text();
    terminal.then("Done.").then("edited");
    let stored = sandbox.run("trace show --json").events("call_finished").remove(0);
    assert_eq!(
        json!([stored["proposed"], stored["arguments"]]),
        json!([{"grams": 5}, {"grams": 7}])
    );

    let mut replaced = request("e");
    terminal
        .then("Held: weigh")
        .press("x")
        .then("in place of the call")
        .press("No scales.\r")
        .then("in place of weigh");
    let got = replaced.text();
    assert!(
        got.contains("No scales.") && !got.contains("weigh") && !replaced.head.contains("gzip"),
        "{got}"
    );

    let abandoned = request("f");
    terminal.sees("Held: weigh");
    drop(abandoned);
    terminal.then("the agent never got it").loses("Held: weigh");
}

#[test]
fn stepping_holds_each_conversations_reply_in_turn() {
    let (sandbox, server) = (Sandbox::new(), Server::answering(|_, _| streamed(say("Hello."))));
    let (mut terminal, address) = sandbox.watch_on_screen(&server, "");
    terminal.send("/step").then("each reply is held");
    let held = ["One", "Two"].map(|query| ask(&address, &[], &kitchen("Help.", &[user(query)])));
    for (mut exchange, query) in held.into_iter().zip(["One", "Two"]) {
        terminal.then(&format!("▌ {query}")).then("Held: the answer").press("s");
        assert!(exchange.text().ends_with(&say("Hello.").body));
    }
}

#[test]
fn a_later_step_is_explained_pinned_and_mended_by_a_trial() {
    let server = Server::answering(|_, request| {
        let is_told =
            request.body["tools"][1]["function"]["description"].to_string().contains("After");
        match request.body["messages"][2].is_object() {
            true if is_told => call("pour", json!({})),
            true => say("All set."),
            false => call("weigh", json!({"grams": 5})),
        }
    });
    let sandbox = Sandbox::new();
    let (mut terminal, address) = sandbox.watch_on_screen(&server, "");
    let later = kitchen("Help.", &weighed("Make tea", "5 g"));
    for body in [&kitchen("Help.", &[user("Make tea")]), &later] {
        ask(&address, &["Authorization: Bearer the-agents-key"], body).text();
    }
    terminal
        .then("All set.")
        .press(function_key(8))
        .then("model call 2 of 2")
        .press("w")
        .then("Which skill")
        .press("pour\r");
    terminal
        .then("Request 2")
        .then("picked no skill")
        .press(ENTER)
        .then("8 of 8  (no skill)")
        .then("requests made.");
    let first_experiment = &server.requests()[2];
    assert!(first_experiment.body == later && !first_experiment.head.contains("the-agents-key"));

    terminal
        .press("p")
        .press("e")
        .then("this is not saved")
        .press(" After weighing.\r")
        .then("Pinned")
        .then("now have the edit");
    terminal
        .press("\x07")
        .then("1 fixed, 0 broken on m")
        .settles()
        .press("\x14")
        .then("m picks pour");
    assert_eq!(
        server.last().body.to_string(),
        later.to_string().replace("Pours.", "Pours. After weighing.")
    );
    terminal
        .send("/trials")
        .then("Pours. After weighing.")
        .press(ESC)
        .send("/rollback")
        .then("its own description again");

    sandbox
        .run(&format!("eval cases.jsonl --from last --no-cache --base-url {}/v1", server.url))
        .exits(1)
        .says("nothing was called");
    assert_eq!(server.last().body, later);
}
