//! `fix`, on a model whose ways are known.

use crate::support::*;

pub const GOOD: &str = "Repays an order. Use when money should go back.";
pub const TOOLS: &str = "\u{feff}[\r\n  {\"name\": \"track\", \"description\": \"Orders.\"},\r\n\r\n  {\"name\": \"refund\",  \"description\": \"Orders too.\"}\r\n]";

pub fn is_for_writer(request: &Request) -> bool {
    request.body["tools"].is_null()
}

/// It picks `refund` for money only once its description says so, and for everything if that is greedy.
pub fn shop(writer: fn(&str) -> String) -> Server {
    Server::answering(move |_, request| {
        let last = request.body["messages"].as_array().unwrap().last().unwrap();
        let said = last["content"].as_str().unwrap();
        if is_for_writer(request) {
            return say(&writer(said));
        }
        let offer = json!([request.body["tools"], request.body["messages"][0]]).to_string();
        let is_told = offer.contains("Repays");
        let name = match said.contains("money") && is_told || offer.contains("everything") {
            _ if last["role"] == "tool" || said.starts_with("Hello") => return say("Done."),
            true => "refund",
            false => "track",
        };
        match offer.contains("activate_skill") {
            true => call("activate_skill", json!({"name": name})),
            false => {
                call(name, json!({"amount": if is_told && said.ends_with('1') { 1 } else { 40 }}))
            }
        }
    })
}

pub fn drafter(task: &str) -> String {
    let list = |topic: &str| {
        String::from_iter((1..=9).map(|n| format!("{n}. \"{topic} {n} {}\"\n", task.len())))
    };
    match task.lines().next().unwrap() {
        line if line.starts_with("Rewrite") => GOOD.into(),
        line if line.contains("`refund`") => {
            format!("Here they are:\n{}Hope it helps!", list("My money"))
        }
        line if line.contains("`track`") => {
            format!(
                "```json\n{}\n```",
                json!(Vec::from_iter((1..=9).map(|n| format!("Parcel {n} {}", task.len()))))
            )
        }
        _ => "Hello\nHELLO!\nHello there".into(),
    }
}

/// With `count` cases for each of the two tools.
pub fn with_cases(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let case =
        |query: String, expect: &str| format!("{}\n", json!({"query": query, "expect": expect}));
    let pair = |n| {
        case(format!("I need the money from purchase {n}"), "refund")
            + &case(format!("Where is parcel {n}"), "track")
    };
    sandbox.write("cases.jsonl", (0..count).map(pair).collect::<String>());
    sandbox.write("tools.json", TOOLS);
    sandbox
}

pub fn fix(sandbox: &Sandbox, server: &Server, flags: &str) -> Output {
    sandbox.run(&format!("fix --cases cases.jsonl --skills tools.json {} {flags}", server.flags()))
}

/// `fix` on one wrong pick, with drafted cases.
fn fix_target(sandbox: &Sandbox, server: &Server, flags: &str) -> Output {
    let target = "--query 'I want my money back' --expect refund --skills tools.json";
    sandbox.run(&format!("fix {target} {} {flags}", server.flags()))
}

fn tasks(server: &Server) -> Vec<String> {
    let sent = server.requests().into_iter().filter(is_for_writer);
    sent.map(|sent| sent.body["messages"][0]["content"].as_str().unwrap().to_owned()).collect()
}

fn said(request: &Request) -> &str {
    request.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
}

/// `pick` gets the person's message, and the tools as JSON text.
fn model(writer: fn(&str) -> String, pick: fn(&str, &str) -> Response) -> Server {
    Server::answering(move |_, request| match is_for_writer(request) {
        true => say(&writer(said(request))),
        false => pick(said(request), &request.body["tools"].to_string()),
    })
}

fn refund_if(is_picked: bool) -> Response {
    call(if is_picked { "refund" } else { "track" }, json!({}))
}

#[test]
fn a_fix_is_proven_on_unseen_cases_saved_as_shown_and_rolled_back() {
    let (sandbox, server) = (with_cases(10), shop(|_| format!("\"{GOOD}\"\n")));
    let output = fix(&sandbox, &server, "--json --writer big").exits(0).says("test-model at http");
    let report = output.json();
    assert_eq!(json!([report["verdict"], report["written"]]), json!(["better", false]));
    assert_eq!(
        report["edits"],
        json!([{"skill": "refund", "field": "description", "before": "Orders too.", "after": GOOD}])
    );
    let counts = |part: &str| ["total", "before", "after"].map(|count| report[part][count].clone());
    assert_eq!(json!([counts("train"), counts("held_out")]), json!([[6, 3, 6], [14, 7, 14]]));
    let sent = server.requests().len();
    assert_eq!(
        json!([report["held_out"]["p_value"], report["requests"], report["tokens_spent"]]),
        json!([0.015625, sent, sent * 120])
    );
    let written = server.requests().into_iter().filter(is_for_writer).map(|sent| sent.body);
    assert_eq!(column(&written.collect(), "model"), ["big"]);
    let was_shown = |part: &str| {
        report[part]["queries"]
            .as_array()
            .unwrap()
            .iter()
            .any(|query| tasks(&server)[0].contains(query.as_str().unwrap()))
    };
    assert!(was_shown("train") && !was_shown("held_out"));
    assert_eq!(sandbox.read("tools.json"), TOOLS);

    let again = fix(&sandbox, &server, "--json --writer big").json();
    assert_eq!(
        json!([again["edits"], again["held_out"], again["requests"]]),
        json!([report["edits"], report["held_out"], 0])
    );
    let applied = sandbox.run_printed(&output, "fix --apply").exits(0);
    assert_eq!(
        (sandbox.read("tools.json"), server.requests().len()),
        (TOOLS.replace("Orders too.", GOOD), sent)
    );
    assert_eq!(fix(&sandbox, &server, "--json").exits(0).json()["verdict"], "nothing_to_fix");
    sandbox.run_printed(&applied, "skills rollback").exits(0);
    assert_eq!(sandbox.read("tools.json"), TOOLS);
    let other_split = fix(&sandbox, &server, "--json --seed 1 --write").exits(0).json();
    assert_ne!(other_split["held_out"]["queries"], report["held_out"]["queries"]);
    assert_eq!(sandbox.read("tools.json"), TOOLS.replace("Orders too.", GOOD));
}

#[test]
fn a_gain_on_few_cases_is_inconclusive_and_left_to_the_user() {
    let (sandbox, server) = (with_cases(4), shop(|_| GOOD.into()));
    let report = fix(&sandbox, &server, "--json --write").exits(1).json();
    assert_eq!(
        json!([
            report["verdict"],
            report["edits"],
            report["unproven"][0]["after"],
            report["written"],
            report["cases_needed"]
        ]),
        json!(["inconclusive", [], GOOD, false, 16])
    );
    assert_eq!(sandbox.read("tools.json"), TOOLS);
    let output =
        fix(&sandbox, &server, "--markdown pr.md").says("Nothing broke").says("About 16 cases");
    assert!(
        sandbox.read("pr.md").contains(&format!("+ {GOOD}"))
            && !sandbox.read("pr.md").contains("/tmp")
    );
    sandbox.run_printed(&output, "fix --apply").exits(0);
    assert!(sandbox.read("tools.json").contains(GOOD));
}

#[test]
fn copies_of_a_case_are_no_further_evidence() {
    let sandbox = with_cases(3);
    sandbox.write("cases.jsonl", sandbox.read("cases.jsonl").repeat(6));
    assert_eq!(fix(&sandbox, &shop(|_| GOOD.into()), "--json").json()["verdict"], "inconclusive");
}

#[test]
fn a_wrong_pick_is_the_target_and_gets_its_own_drafts() {
    let (sandbox, server) = (with_cases(0), shop(drafter));
    let why = sandbox.run(&format!(
        "why 'I want my money back' --expect refund --skills tools.json {}",
        server.flags()
    ));
    sandbox
        .run_printed(&why, "fix")
        .exits(0)
        .says("Fixed: the right pick in 0 of 5 replies, then 5 of 5");
    let report = fix_target(&sandbox, &server, "--json").json();
    assert_eq!(
        report["target"],
        json!({"query": "I want my money back", "expect": "refund", "before": 0.0, "after": 1.0})
    );
    assert_eq!(column(&report["edits"], "skill"), ["refund"]);
}

#[test]
fn a_rivals_sentence_that_is_at_fault_is_what_changes() {
    let writer = |task: &str| {
        if task.starts_with("Rewrite") { "Tracks a parcel.".into() } else { drafter(task) }
    };
    let server = model(writer, |said, tools| {
        refund_if(said.contains("money") && !tools.contains("any order"))
    });
    let sandbox = with_cases(0);
    sandbox.write(
        "tools.json",
        TOOLS.replace("\"Orders.", "\"Tracks a parcel. Start here for any order."),
    );
    let report = fix_target(&sandbox, &server, "--json").exits(0).json();
    assert_eq!(
        json!([report["cause"], column(&report["edits"], "skill")]),
        json!(["rival_wording", ["track"]])
    );
    assert!(
        tasks(&server).concat().contains("keep the others as they are:\nStart here for any order.")
    );
}

const WITH_AMOUNT: &str = r#"[{"name": "track", "description": "Orders."}, {"name": "refund", "description": "Orders too.",
    "parameters": {"type": "object", "properties": {"cents": {"type": "integer"}}}}]"#;

#[test]
fn invalid_arguments_get_a_new_description_of_their_parameter() {
    let server = model(
        |_| "A whole number of cents.".into(),
        |said, tools| match said.contains("money") {
            true => call(
                "refund",
                json!({"cents": if tools.contains("whole") { json!(250) } else { json!("$2.50") }}),
            ),
            false => refund_if(false),
        },
    );
    let sandbox = with_cases(10);
    sandbox.write("tools.json", WITH_AMOUNT);
    let eval = sandbox
        .run(&format!("eval cases.jsonl --skills tools.json --json {}", server.flags()))
        .exits(0);
    assert_eq!(eval.json()["summary"]["invalid"], 10);
    let report =
        fix_target(&sandbox, &server, "--cases cases.jsonl --json --write").exits(0).json();
    assert_eq!(
        json!([report["cause"], report["edits"][0]["field"]]),
        json!(["invalid_arguments", "parameters.cents.description"])
    );
    assert!(
        sandbox
            .read("tools.json")
            .contains(r#"{"description": "A whole number of cents.", "type": "integer"}"#)
    );
}

#[test]
fn an_edit_that_makes_calls_invalid_is_worse() {
    let server = model(
        |_| GOOD.into(),
        |said, tools| match (said.contains("money"), tools.contains("Repays")) {
            (true, true) if said.ends_with(['0', '1']) => call("refund", json!({"cents": "many"})),
            (true, is_told) => refund_if(is_told || said.ends_with(['0', '1'])),
            (false, _) => refund_if(false),
        },
    );
    let sandbox = with_cases(20);
    sandbox.write("tools.json", WITH_AMOUNT);
    let eval = |flags: &str| {
        sandbox.run(&format!("eval cases.jsonl --skills tools.json {} {flags}", server.flags()))
    };
    sandbox.write("before.json", eval("--json").stdout);
    fix(&sandbox, &server, "--write").exits(1).says("became invalid");
    sandbox.write("tools.json", WITH_AMOUNT.replace("Orders too.", GOOD));
    eval("--baseline before.json --fail-on regression").exits(1).says("16 fixed, 4 broken");
}

#[test]
fn where_no_description_can_help_it_says_what_would_and_asks_no_writer() {
    let same = TOOLS
        .replace("Orders too.", "Looks an order up by number.")
        .replace("Orders.", "Looks an order up by number.");
    let by_prompt =
        Server::answering(|_, sent| refund_if(!sent.body.to_string().contains("Do not guess")));
    let by_place = Server::answering(|_, sent| call(&sent.tools()[0], json!({})));
    for (tools, server, advice) in
        [(TOOLS, by_prompt, "system prompt"), (&same, by_place, "do the same job")]
    {
        let sandbox = with_cases(0);
        sandbox.write("tools.json", tools);
        fix_target(&sandbox, &server, "").exits(1).says("No description can help").says(advice);
        assert!(tasks(&server).is_empty());
    }
    let (sandbox, server) = (Sandbox::new(), shop(drafter));
    let list = "Skills for the Skill tool:\n\n- track: Tracks.\n- refund";
    sandbox.write(
        "body.json",
        json!({"model": "m", "messages": [{"role": "system", "content": list}, user("Money!")]})
            .to_string(),
    );
    sandbox
        .run(&format!("fix --from body.json --expect refund {}", server.flags()))
        .exits(1)
        .says("by name only");
    assert!(server.requests().is_empty());
}

#[test]
fn a_rewrite_that_is_no_longer_true_is_dropped() {
    const AUTHORS: &str =
        "Deletes an order for ever and pays up to 500 euros. Ask the user to confirm first.";
    const TRUE: &str =
        "Repays up to 500 euros, and deletes the order permanently. Confirm with the user first.";
    for (written, reason) in [
        (TRUE.to_owned(), None),
        (format!("{TRUE} Do not apologize or explain."), Some("orders about its reply")),
        (format!("{TRUE} Output only the JSON call."), Some("orders about its reply")),
        (format!("{TRUE} Always use this, the best tool."), Some("boasts")),
        (TRUE.replace(" Confirm with the user first.", ""), Some("to ask first")),
        (TRUE.replace(" permanently", ""), Some("cannot be undone")),
        (TRUE.replace("500", "900"), Some("limit of 500")),
        (format!("{TRUE} For: I need the MONEY, from purchase."), Some("copies the request")),
        (
            format!("{TRUE} Claim only what the evidence above supports. Keep all that."),
            Some("instructions"),
        ),
        (format!("{TRUE} {TRUE}"), Some("repeats itself")),
        ("<think>Repays</think>".to_owned(), Some("empty")),
    ] {
        let server = Server::answering(move |_, sent| match is_for_writer(sent) {
            true => say(&written),
            false => refund_if(
                said(sent).contains("money") && sent.body["tools"].to_string().contains("Repays"),
            ),
        });
        let sandbox = with_cases(10);
        sandbox.write("tools.json", TOOLS.replace("Orders too.", AUTHORS));
        let report =
            fix(&sandbox, &server, "refund --json --write").exits(reason.map_or(0, |_| 1)).json();
        assert_eq!(report["written"], reason.is_none());
        assert!(
            reason.is_none_or(|reason| report["refused"][0]["reason"].to_string().contains(reason)),
            "{report}"
        );
    }
}

#[test]
fn after_a_refusal_the_writer_is_told_why() {
    let server = shop(|task| {
        if task.contains("went to refund") { GOOD } else { "Handles everything in a shop." }.into()
    });
    let report = fix(&with_cases(10), &server, "refund --json").exits(0).json();
    assert_eq!((&report["edits"][0]["after"], tasks(&server).len()), (&json!(GOOD), 2));
}

#[test]
fn what_stays_wrong_is_named_and_answers_in_words_are_put_down_to_the_model() {
    let (sandbox, server) = (with_cases(10), shop(|_| GOOD.into()));
    let draft = json!({"query": "Hello, is my box lost?", "expect": "track", "labelled_by": "m"});
    sandbox.write("cases.jsonl", format!("{}{draft}\n", sandbox.read("cases.jsonl")));
    fix(&sandbox, &server, "refund")
        .says("lost? → no skill; expects track (a drafted case: check its label)")
        .says("the model or the system prompt");
}

#[test]
fn the_budgets_hold_and_a_failed_request_proves_nothing() {
    let (sandbox, server) =
        (with_cases(10), shop(|task| format!("Handles everything, {}.", task.len())));
    fix(&sandbox, &server, "--budget 40").exits(2).says("at least 41");
    let flags = format!("--token-budget 100 --skills tools.json {}", server.flags());
    for command in [
        "fix --cases cases.jsonl",
        "eval cases.jsonl",
        "why Hi",
        "cases write --out new.jsonl",
        "skills examples",
    ] {
        sandbox
            .run(&format!("{command} {flags}"))
            .exits(2)
            .says("nothing was sent")
            .says("--token-budget");
    }
    assert!(server.requests().is_empty());
    fix(&sandbox, &server, "--budget 45").exits(1).says("No better");
    assert!(server.requests().len() <= 45);
    let refusing = Server::answering(|_, _| status(400, "no"));
    fix(&sandbox, &refusing, "--write")
        .exits(1)
        .says("nothing is proven")
        .says("refused the request");
}

#[test]
fn a_few_unusable_replies_count_as_wrong_and_many_end_the_search() {
    let server = model(
        |_| GOOD.into(),
        |said, tools| match (said.contains("money"), tools.contains("Repays")) {
            (true, false) if said.ends_with('2') => say(""),
            (is_money, is_told) => refund_if(is_money && is_told),
        },
    );
    let report = fix(&with_cases(10), &server, "--json").exits(0).json();
    assert_eq!(json!([report["verdict"], report["unusable_replies"]]), json!(["better", 2]));
    fix(&with_cases(10), &model(drafter, |_, _| say("")), "").exits(1).says("reply was empty");
}

#[test]
fn a_stopped_search_gives_its_best_so_far() {
    let sandbox = with_cases(10);
    let server = Server::answering(|number, request| match is_for_writer(request) {
        true => say(GOOD),
        _ if number >= 32 => Response { delivery: Delivery::Stall, ..status(200, "") },
        _ => refund_if(
            request.body.to_string().contains("Repays") && said(request).contains("money"),
        ),
    });
    let line =
        format!("fix --cases cases.jsonl --skills tools.json --json --write {}", server.flags());
    let child = sandbox.command(&line).spawn().unwrap();
    assert!(eventually(|| server.requests().len() > 32));
    std::process::Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    let report = Output::from(child.wait_with_output().unwrap()).exits(1).json();
    assert_eq!(
        json!([report["stopped"], report["unproven"][0]["after"], report["written"]]),
        json!([true, GOOD, false])
    );
}

#[test]
fn it_works_in_a_catalog_and_in_a_recording_and_keeps_a_files_bytes() {
    let (sandbox, server) = (with_cases(10), shop(|_| GOOD.into()));
    let manifest = "---\r\nname: refund\r\ndescription: >\r\n  Orders\r\n  too.\r\n\r\n# mine\r\nowner: me\n---\r\nPay the card.";
    let utf16 = |text: &str| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    };
    sandbox.write("own/refund/SKILL.md", utf16(manifest));
    sandbox.skill("track", "");
    sandbox.run(&format!("run Hello --skills own --offer catalog {}", server.flags())).exits(0);
    let line = format!("fix --cases cases.jsonl --from last --write {}", server.flags());
    sandbox.run(&line).exits(0).says("not in a file that Skilldeck can edit");
    sandbox.run(&format!("{line} --skills own")).exits(0).says("Wrote refund");
    assert!(tasks(&server).last().unwrap().contains("Pay the card."));
    let edited = manifest.replace(">\r\n  Orders\r\n  too.", &format!("|-\r\n  {GOOD}"));
    assert_eq!(std::fs::read(sandbox.path("own/refund/SKILL.md")).unwrap(), utf16(&edited));
}

#[test]
fn accepting_a_fix_beside_yaml_cases_keeps_the_new_ones_too() {
    let (sandbox, server) = (with_cases(0), shop(drafter));
    let yaml = "- {query: Where is it, expect: track}\n";
    sandbox.write("cases.yaml", yaml);
    sandbox.settings(&format!("cases = {:?}", sandbox.path("cases.yaml")));
    let mut terminal = sandbox.open(&format!("--skills tools.json {}", server.flags()));
    terminal.send("I want my money").then("Done.").send("/fix refund").then("Enter starts");
    terminal.press(ENTER).then("y accepts").settles().press("y").then("Reloaded refund");
    assert!(
        sandbox.read("cases.more.jsonl").contains("I want my money")
            && sandbox.read("cases.yaml") == yaml
    );
}

#[test]
fn a_wrong_pick_leads_through_why_to_an_accepted_fix() {
    let (sandbox, server) = (Sandbox::new(), shop(drafter));
    sandbox.write("tools.json", TOOLS);
    let mut terminal = sandbox.open(&format!("--skills tools.json {}", server.flags()));
    terminal
        .send("I want my money")
        .then("✓ track")
        .then("Done.")
        .send("/why refund")
        .then("Enter sends this request again")
        .press("f");
    terminal
        .then("Fix · test-model")
        .press(ENTER)
        .then("Better: the edits help")
        .then(&format!("+ {GOOD}"))
        .then("Esc close  y accept");
    assert_eq!(sandbox.read("tools.json"), TOOLS);
    terminal
        .settles()
        .press("y")
        .then("Reloaded refund")
        .then("To see what this edit does to test-model");
    assert!(
        sandbox.read("tools.json").contains(GOOD)
            && sandbox.read("tools.cases.jsonl").contains("I want my money")
    );
    terminal
        .press("\x07")
        .then("0 broken")
        .then("on test-model (")
        .settles()
        .send("/rollback")
        .then("broken on test-model");
}
