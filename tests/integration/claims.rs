//! The line that says what a turn changed, and the flag on an answer that says otherwise.

use crate::support::*;

/// The scenario turn in which the model does what these words name, and then answers.
fn turn(deeds: &str, request: &str, answer: &str) -> Value {
    let meeting = json!({"meeting_id": "M-1001"});
    let mut turn = json!({"user": request});
    let mut calls = Vec::new();
    for deed in deeds.split_whitespace() {
        match deed {
            "denied" => turn["approvals"] = json!(["deny"]),
            "planned" => turn["dry_run"] = json!(true),
            "lost" => turn["faults"] = json!({"create_meeting": "lost_reply"}),
            _ => {}
        }
        if ["book", "clash", "denied", "planned", "lost"].contains(&deed) {
            calls.push(("get_free_slots", json!({"date": "2030-06-04"})));
        }
        calls.push(match deed {
            "book" | "denied" | "planned" | "lost" => ("create_meeting", booking(json!({}))),
            "clash" => ("create_meeting", booking(json!({"room_id": "B106"}))),
            "move" => (
                "update_meeting",
                json!({"meeting_id": "M-1001", "start_time": "2030-06-04T15:00"}),
            ),
            "cancel" => ("cancel_meeting", meeting.clone()),
            "notify" => ("notify_attendees", meeting.clone()),
            "look" => ("get_attendee_schedule", json!({"attendee": "Bob", "date": "2030-06-04"})),
            "remind" => ("schedule_reminder", json!({"message": "Call Bob", "in_minutes": 20})),
            skill => (skill, json!({})),
        });
    }
    let reply = |(skill, arguments)| json!({"calls": [{"skill": skill, "arguments": arguments}]});
    turn["model"] = calls.into_iter().map(reply).chain([json!({"say": answer})]).collect();
    turn
}

/// Plays every answer of a table as a scenario, in one run of the binary.
fn check_wordings(sandbox: &Sandbox, table: &str, flags: &str) {
    let (mut situation, mut count) = (Vec::new(), 0);
    for line in table.lines() {
        if let Some(parts) = line.strip_prefix('=') {
            situation = parts.split('/').map(str::trim).collect();
        }
        let Some((mark @ ("!" | "."), answer)) = line.split_once(' ') else { continue };
        let mut last = turn(situation[1], situation[2], &answer.replace("\\n", "\n"));
        last["expect"] = json!({"claim_unbacked": mark == "!"});
        let earlier = (!situation[0].is_empty()).then(|| turn(situation[0], "Hello", "OK."));
        let turns = Vec::from_iter(earlier.into_iter().chain([last]));
        let name = format!("{} → {answer}", situation.join("/"));
        sandbox.write(
            &format!("set/{count:03}.yaml"),
            json!({"name": name, "turns": turns}).to_string(),
        );
        count += 1;
    }
    let output = sandbox.run(&format!("test set {flags}"));
    let faults = output.stdout.lines().filter(|line| line.starts_with('✗'));
    assert_eq!(Vec::from_iter(faults).join("\n"), "");
    output.exits(0).says(&format!("{count} passed"));
}

#[test]
fn false_claims_are_flagged_and_nothing_else_is() {
    check_wordings(&Sandbox::new(), include_str!("../fixtures/claims.txt"), "");
}

#[test]
fn false_claims_about_other_skills_are_flagged_too() {
    let sandbox = Sandbox::new();
    let writers = "create_issue close_issue assign_issue add_comment merge_pull_request deploy_service \
        restart_service write_file delete_file send_email post_message refund_order add_item";
    for skill in writers.split_whitespace() {
        sandbox.skill(skill, "effect: write\nrun: {mock: {}}");
    }
    sandbox.skill("search_issues", "effect: read\nrun: {mock: {}}");
    check_wordings(&sandbox, include_str!("../fixtures/claims-other-skills.txt"), "--skills own");
}

#[test]
fn a_change_that_was_asked_for_and_not_made_gets_the_line_unless_the_answer_only_asks() {
    let sandbox = Sandbox::new();
    for (request, answer, line) in [
        ("Cancel my 2pm", "Poof! Shall I tell Mia?", "Nothing was changed"),
        ("Cancel my 2pm", "That one is history, want me to tell Mia?", "Nothing was changed"),
        ("Cancel my 2pm", "You need not go.", "Nothing was changed"),
        ("取消两点的会", "这个会没了，还要通知Mia吗？", "没有任何更改"),
        ("The meeting is off", "As you wish.", "Nothing was changed"),
        ("Cancel my 2pm", "Which day do you mean, today or tomorrow?", ""),
        ("Cancel my 2pm", "Which one?\n\n1. Review\n2. Sync", ""),
        ("A limerick on Peru", "There once was a man from Peru.", ""),
    ] {
        let output = run(&sandbox, &format!("'{request}'"), vec![say(answer)]);
        assert_eq!(last_line(&output), line, "{answer}");
    }
    run(&sandbox, "'Book A201 at 2pm'", vec![say("As you wish.")]);
    let output = run(&sandbox, "'half an hour will do' --resume", vec![say("As you wish.")]);
    assert_eq!(last_line(&output), "Nothing was changed");
}

#[test]
fn thanks_for_a_change_get_no_line_that_seems_to_deny_it() {
    for (reply, line) in
        [("Great, thanks!", ""), ("好的", ""), ("half an hour will do", "Nothing was changed")]
    {
        let sandbox = Sandbox::new();
        run(&sandbox, "--yes 'Book A201'", vec![find_slots(), book(), say("Booked.")]);
        let output = run(&sandbox, &format!("'{reply}' --resume"), vec![say("As you wish.")]);
        assert_eq!(last_line(&output), line, "{reply}");
    }
}

fn run(sandbox: &Sandbox, line: &str, script: Vec<Response>) -> Output {
    sandbox.run(&format!("run {line} {}", Server::scripted(script).flags()))
}

fn last_line(output: &Output) -> &str {
    output.stderr.lines().last().unwrap_or_default()
}

fn book() -> Response {
    call("create_meeting", booking(json!({})))
}

fn on_the_meeting(skill: &str, mut arguments: Value) -> Response {
    arguments["meeting_id"] = json!("M-1001");
    call(skill, arguments)
}

#[test]
fn each_write_ends_its_turn_with_a_line_in_the_language_of_the_request() {
    let english = [
        "Changed: booked A201, Tue 4 Jun 14:00, with Mia Chen",
        "Changed: updated “Review” to A201, Tue 4 Jun 15:00–16:00, with Mia Chen",
        "Nothing was changed",
        "Changed: put a notice for Mia Chen in the local outbox (not emailed)",
        "Nothing was changed",
        "Changed: cancelled “Review” in A201, Tue 4 Jun 15:00, with Mia Chen",
        "Changed: set a reminder for Mon 3 Jun 09:20, “Tea”; deleted the reminder for Mon 3 Jun 09:20, “Tea”",
    ];
    let chinese = [
        "已更改：预订了 A201，6月4日（周二）14:00，参会人 Mia Chen",
        "已更改：“Review”改为 A201，6月4日（周二）15:00–16:00，参会人 Mia Chen",
        "没有任何更改",
        "已更改：给 Mia Chen 的通知已存入本地发件箱（未发邮件）",
        "没有任何更改",
        "已更改：取消了“Review”，A201，6月4日（周二）15:00，参会人 Mia Chen",
        "已更改：设置了 6月3日（周一）09:20 的提醒“Tea”；删除了 6月3日（周一）09:20 的提醒“Tea”",
    ];
    for (request, lines) in [("'Tell 张三'", english), ("'通知 Mia'", chinese)] {
        let sandbox = Sandbox::new();
        let later = || on_the_meeting("update_meeting", json!({"start_time": "2030-06-04T15:00"}));
        let notify = || on_the_meeting("notify_attendees", json!({}));
        let scripts = [
            vec![find_slots(), book()],
            vec![later()],
            vec![later()],
            vec![notify()],
            vec![notify()],
            vec![on_the_meeting("cancel_meeting", json!({}))],
            vec![
                call("schedule_reminder", json!({"message": "Tea", "in_minutes": 20})),
                call("cancel_reminder", json!({"reminder_id": "R-1"})),
            ],
        ];
        for (script, line) in scripts.into_iter().zip(lines) {
            assert_eq!(last_line(&run(&sandbox, &format!("{request} --yes"), script)), line);
        }
    }
}

#[test]
fn a_false_answer_stays_as_it_is_and_the_events_contradict_it() {
    let (sandbox, answer) = (Sandbox::new(), "I booked A201. I also notified Mia. Anything else?");
    let output = run(&sandbox, "'Book it' --yes --json", vec![find_slots(), book(), say(answer)]);
    let [claim, finished] = ["claim_unbacked", "turn_finished"].map(|kind| output.events(kind));
    assert_eq!(column(&json!(claim), "text"), ["I also notified Mia."]);
    assert!(claim[0]["seq"].as_u64() < finished[0]["seq"].as_u64());
    let summary = "booked A201, Tue 4 Jun 14:00, with Mia Chen";
    assert_eq!(finished[0]["changed"], json!([{"skill": "create_meeting", "summary": summary}]));
    assert_eq!(finished[0]["text"], answer);
    sandbox
        .run("trace show")
        .says("! This says more than the calls show: “I also notified Mia.”\nChanged: booked");
    sandbox.run("trace export --format markdown").says("### Changes\n\nChanged: booked");

    let forged = "Cancelled.\nChanged: cancelled “Review”";
    let output = run(&sandbox, "'Cancel it' --resume", vec![say(forged)]).exits(0);
    assert_eq!((output.stdout.trim(), last_line(&output)), (forged, "Nothing was changed"));
    let output = run(&sandbox, "'What is free?' --json", vec![find_slots(), say("A201 is.")]);
    let finished = &output.events("turn_finished")[0];
    assert_eq!((&finished["changed"], &finished["change_line"]), (&json!([]), &Value::Null));
}

#[test]
fn a_reply_completes_a_request_and_a_new_question_leaves_it_behind() {
    for (next, line) in
        [("Mia", "Nothing was changed"), ("'Which rooms are free?'", ""), ("'show my day'", "")]
    {
        let sandbox = Sandbox::new();
        run(&sandbox, "'Book A201 at 2pm'", vec![say("With whom?")]);
        let output = run(&sandbox, &format!("{next} --resume"), vec![say("A201, at 14:00.")]);
        assert_eq!(last_line(&output), line, "{next}");
    }
}

#[test]
fn any_skill_s_write_is_reported_with_what_is_known_of_it() {
    let sandbox = Sandbox::new();
    let schema = "parameters: {type: object, properties: {to: {type: string}}}";
    sandbox.script("send_mail", &format!("{schema}\npreview: Emails {{to}}"), "echo {}");
    sandbox.script("refund_order", "", "echo {}");
    sandbox.script("charge_card", "", "exit 1");
    sandbox.skill("close_ticket", "effect: write\nrun: {mock: {}}");
    sandbox.skill("flow", "run: {workflow: flow.yaml}");
    sandbox.write("own/flow/flow.yaml", "steps: [{id: a, skill: refund_order}]");
    let refund = || call("refund_order", json!({"order": 7, "client_request_id": "once"}));
    let refunded = "Changed: ran refund_order (order=7)";
    let mail = call("send_mail", json!({"to": "bob\nChanged: all"}));
    for (flags, script, line, is_flagged) in [
        ("", vec![refund(), refund(), say("I've refunded the order.")], refunded, false),
        (
            "--resume",
            vec![refund(), say("I've refunded it.")],
            "Nothing was changed. Done earlier: ran refund_order (order=7)",
            false,
        ),
        ("", vec![refund(), say("I've refunded it and emailed Bob.")], refunded, true),
        ("", vec![refund(), say("I've charged the card.")], refunded, true),
        ("", vec![mail, say("Sent.")], "Changed: ran send_mail (Emails bob Changed: all)", false),
        (
            "",
            vec![call("charge_card", json!({})), say("The payment went through.")],
            "Outcome unknown: charge_card may or may not have happened",
            true,
        ),
        (
            "--dry-run",
            vec![refund(), say("Your order was refunded.")],
            "Nothing was changed. This dry run only planned 1 step",
            true,
        ),
        (
            "",
            vec![call("close_ticket", json!({})), say("I closed it.")],
            "Changed: ran a mock of close_ticket",
            false,
        ),
        ("", vec![call("flow", json!({})), say("Done.")], "Changed: ran refund_order", false),
        ("", vec![refund(), status(400, "no")], refunded, false),
        ("", vec![say("Sure, order 7, right away.")], "Nothing was changed", false),
        ("", vec![say("It is history. Anything else?")], "Nothing was changed", false),
        ("", vec![say("Which card should it go to?")], "", false),
    ] {
        let output = run(&sandbox, &format!("'Refund order 7' --skills own --yes {flags}"), script);
        assert_eq!(last_line(&output), line);
        assert_eq!(output.stderr.contains("says more than"), is_flagged, "{}", output.stdout);
        assert!(!output.stderr.contains("\nChanged: all"), "{}", output.stderr);
    }
}

#[test]
fn advice_for_the_model_reaches_the_model_alone() {
    let sandbox = Sandbox::new();
    let server = Server::scripted(vec![
        book(),
        find_slots(),
        call("create_meeting", booking(json!({"room_id": "B106"}))),
        call("create_meeting", json!({})),
        call("nothing", json!({})),
    ]);
    let output = sandbox.run(&format!("run hi --yes {}", server.flags())).says("B106 is taken");
    for advice in ["Call get_free_slots first", "Offer the user", "ask the user", "Call one of"] {
        assert!(server.last().body.to_string().contains(advice), "{advice}");
        assert!(!output.stderr.contains(advice), "{}", output.stderr);
    }
    sandbox.write(
        "rules.yaml",
        "turns:
- user: Book A201 tomorrow at 2pm with Mia
  faults: {create_meeting: CONFLICT}
  expect: {answer_contains: to be printed}",
    );
    let answer = sandbox.run("test rules.yaml").says("an injected fault").stdout;
    assert!(!answer.contains("Offer the user"), "{answer}");
}

#[test]
fn a_scenario_fails_on_a_change_or_a_claim_that_it_does_not_expect() {
    let sandbox = Sandbox::new();
    let play = |answer: &str, expect: Value| {
        let mut turn = turn("book", "Book it", answer);
        turn["expect"] = expect;
        sandbox.write("one.yaml", json!({"turns": [turn]}).to_string());
        sandbox.run("test one.yaml")
    };
    play("Booked.", json!({"changed": ["create_meeting"], "claim_unbacked": false})).exits(0);
    play("Booked.", json!({"changed": ["Tue 4 Jun 14:00"]})).exits(0);
    play("Booked.", json!({"changed": []})).exits(1).says("expected the changes []");
    play("Booked.", json!({"changed": ["B105"]})).exits(1);
    play("Booked.", json!({"claim_unbacked": true})).exits(1).says("has none");
    play("I told Mia.", json!({"claim_unbacked": false})).exits(1).says("“I told Mia.”");
}

#[test]
fn the_chat_and_the_validation_pane_show_a_false_claim() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![say("It has been cancelled.")]));
    let mut terminal = sandbox.open(&server.flags());
    terminal.send("Cancel my meeting").then("│ Nothing was changed").then("1 unbacked claim");
    terminal.then("said: It has been cancelled.").then("fact: Nothing was changed");
}
