//! `fix`, on a model whose ways are known.

use crate::support::*;

const GOOD: &str = "Repays an order. Use when money should go back.";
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

fn with_cases() -> Sandbox {
    let sandbox = Sandbox::new();
    let case = |(query, expect): (String, &str)| {
        format!("{}\n", json!({"query": query, "expect": expect}))
    };
    let pairs = (0..10).flat_map(|n| {
        [
            (format!("I need the money from purchase {n}"), "refund"),
            (format!("Where is parcel {n}"), "track"),
        ]
    });
    sandbox.write("cases.jsonl", pairs.map(case).collect::<String>());
    sandbox.write("tools.json", TOOLS);
    sandbox
}

fn fix(sandbox: &Sandbox, server: &Server, flags: &str) -> Output {
    sandbox.run(&format!("fix --cases cases.jsonl --skills tools.json {} {flags}", server.flags()))
}

#[test]
fn a_fix_is_proven_on_unseen_cases_saved_on_request_and_rolled_back() {
    let (sandbox, server) = (with_cases(), shop(|_| format!("\"{GOOD}\"\n")));
    let report =
        fix(&sandbox, &server, "--json --writer big").exits(0).says("at most 104 requests").json();
    assert_eq!(json!([report["verdict"], report["written"]]), json!(["better", false]));
    assert_eq!(
        report["edits"],
        json!([{"skill": "refund", "before": "Orders too.", "after": GOOD}])
    );
    let counts = |part: &str| ["total", "before", "after"].map(|count| report[part][count].clone());
    assert_eq!(json!([counts("train"), counts("held_out")]), json!([[12, 6, 12], [8, 4, 8]]));
    assert_eq!(
        (&report["held_out"]["p_value"].to_string()[..5], &report["requests"]),
        ("0.125", &json!(server.requests().len()))
    );
    let written: Vec<_> =
        server.requests().into_iter().filter(is_for_writer).map(|sent| sent.body).collect();
    assert_eq!(column(&json!(written), "model"), ["big"]);
    let shown = json!(written).to_string();
    let was_shown = |part: &str| {
        report[part]["queries"]
            .as_array()
            .unwrap()
            .iter()
            .any(|query| shown.contains(query.as_str().unwrap()))
    };
    assert!(was_shown("train") && !was_shown("held_out"));
    assert_eq!(
        (server.last().tools(), sandbox.read("tools.json")),
        (vec!["track".into(), "refund".into()], TOOLS.into())
    );

    fix(&sandbox, &server, "--write --writer big")
        .exits(0)
        .says("requests   0,")
        .says(r#"parcel 1: track {"amount":40} → track {"amount":1}"#);
    assert_eq!(sandbox.read("tools.json"), TOOLS.replace("Orders too.", GOOD));
    assert_eq!(fix(&sandbox, &server, "--json").exits(0).json()["verdict"], "nothing_to_fix");
    sandbox.run("skills rollback refund --skills tools.json").exits(0);
    assert_eq!(sandbox.read("tools.json"), TOOLS);
    assert_ne!(
        fix(&sandbox, &server, "--json --seed 1").json()["held_out"]["queries"],
        report["held_out"]["queries"]
    );
}

#[test]
fn a_looping_greedy_copied_or_empty_proposal_is_not_kept() {
    let writers: [fn(&str) -> String; 5] = [
        |_| format!("{GOOD} {GOOD}"),
        |task| format!("{GOOD} {}", task.lines().last().unwrap()),
        |_| "Use it for everything.".into(),
        |_| "Repays. Use for: I need the MONEY, from purchase.".into(),
        |_| "<think>Repays</think>".into(),
    ];
    for writer in writers {
        let (sandbox, server) = (with_cases(), shop(writer));
        let report = fix(&sandbox, &server, "--json --write").exits(1).json();
        assert_eq!(
            json!([report["verdict"], report["edits"], report["written"], report["error"]]),
            json!(["no_better", [], false, null])
        );
        assert_eq!(sandbox.read("tools.json"), TOOLS);
    }
}

#[test]
fn the_writer_sees_the_rival_once_its_first_try_is_refused() {
    let server = shop(|task| if task.contains("track: Orders.") { GOOD } else { "Pays." }.into());
    let report = fix(&with_cases(), &server, "refund --json").exits(0).json();
    assert_eq!(report["edits"][0]["after"], GOOD);
    assert_eq!(server.requests().into_iter().filter(is_for_writer).count(), 2);
}

#[test]
fn training_cases_that_stay_wrong_are_named_and_a_drafts_label_is_doubted() {
    let (sandbox, server) = (with_cases(), shop(|_| GOOD.into()));
    let mislabelled = |n| {
        let case = json!({"query": format!("Is box {n} lost?"), "expect": [], "labelled_by": "m"});
        format!("{case}\n")
    };
    sandbox.write("cases.jsonl", sandbox.read("cases.jsonl") + &mislabelled(1) + &mislabelled(2));
    let report = fix(&sandbox, &server, "--json").exits(0).json();
    let trained_on = report["train"]["queries"].as_array().unwrap();
    let query = trained_on.iter().find(|query| query.to_string().contains("box")).unwrap();
    assert_eq!(
        report["unmended"],
        json!([{"query": query, "expect": [], "called": ["track"], "unreviewed": true}])
    );
    fix(&sandbox, &server, "")
        .says("lost? → track; expects no call (a draft: is its label right?)");
    fix(&with_cases(), &shop(|_| "Pays.".into()), "").exits(1).says("→ track; expects refund\n");
}

#[test]
fn the_budget_holds_and_a_failed_request_proves_nothing() {
    let (sandbox, server) =
        (with_cases(), shop(|task| format!("Use it for everything, {}.", task.len())));
    fix(&sandbox, &server, "--budget 40").exits(2).says("at least 41");
    assert!(server.requests().is_empty());
    fix(&sandbox, &server, "--budget 45").exits(1).says("No better");
    assert!(server.requests().len() <= 45);
    let refusing = Server::answering(|_, _| status(400, "no"));
    fix(&sandbox, &refusing, "--write")
        .exits(1)
        .says("nothing is proven")
        .says("error: on \"")
        .says("refused the request");
}

#[test]
fn an_edit_that_helps_only_another_skill_is_refused_without_asking_its_cases() {
    let is_edited = |request: &Request| request.body["tools"].to_string().contains("Repays");
    let server = Server::answering(move |_, request| match is_for_writer(request) {
        true => say(GOOD),
        false if is_edited(request) => call("track", json!({})),
        false => say("No."),
    });
    let report = fix(&with_cases(), &server, "refund --json").exits(1).json();
    assert_eq!(json!([report["verdict"], report["unproven"]]), json!(["no_better", []]));
    assert_eq!(server.requests().iter().filter(|request| is_edited(request)).count(), 6);
}

#[test]
fn an_edit_may_cost_a_skill_one_unreviewed_draft_but_none_of_a_persons_cases() {
    let verdict = |taken: usize, marks: &str| {
        let (sandbox, server) = (with_cases(), shop(|_| GOOD.into()));
        let queries = fix(&sandbox, &server, "--json").json()["train"]["queries"].take();
        let trained = queries.as_array().unwrap().iter().map(|query| query.as_str().unwrap());
        let taken: Vec<_> = trained
            .filter(|query| query.contains("parcel"))
            .take(taken)
            .map(str::to_owned)
            .collect();
        let server = Server::answering(move |_, request| {
            let said = request.body["messages"][1]["content"].as_str().unwrap_or_default();
            let is_drawn = said.contains("money") || taken.iter().any(|query| query == said);
            match is_drawn && request.body["tools"].to_string().contains("Repays") {
                _ if is_for_writer(request) => say(GOOD),
                true => call("refund", json!({})),
                false => call("track", json!({})),
            }
        });
        let cases = sandbox.read("cases.jsonl").replace('}', &format!("{marks}}}"));
        sandbox.write("cases.jsonl", cases);
        fix(&sandbox, &server, "refund --json").json()["verdict"].take()
    };
    let (draft, kept) = (r#","labelled_by":"m""#, r#","labelled_by":"m","label_kept":true"#);
    assert_eq!(
        [verdict(1, draft), verdict(2, draft), verdict(1, kept), verdict(1, "")],
        ["better", "no_better", "no_better", "no_better"]
    );
}

#[test]
fn after_a_refusal_the_writer_sees_what_it_took_and_not_its_own_words() {
    let server = shop(|task| match task.contains("wrongly picked for these") {
        true => GOOD.into(),
        false => "Use it for everything.".into(),
    });
    let report = fix(&with_cases(), &server, "refund --json").exits(0).json();
    assert_eq!(report["edits"][0]["after"], GOOD);
    let tasks = server.requests().into_iter().filter(is_for_writer);
    let tasks = Vec::from_iter(tasks.map(|sent| sent.body.to_string()));
    assert_eq!(tasks.len(), 2);
    assert!(tasks[1].contains("→ track") && !tasks[1].contains("everything"));
}

#[test]
fn only_a_model_that_answers_in_words_is_told_to_call() {
    let is_told = |wrong: fn() -> Response| {
        let server = Server::answering(move |_, request| match is_for_writer(request) {
            true => say(GOOD),
            false => wrong(),
        });
        fix(&with_cases(), &server, "refund").exits(1);
        server.requests().iter().any(|sent| sent.body.to_string().contains("Output only"))
    };
    assert_eq!([is_told(|| say("I cannot.")), is_told(|| call("track", json!({})))], [true, false]);
}

#[test]
fn a_kept_sentence_that_leaves_the_model_talking_is_asked_for_again_with_the_ending() {
    const ENDING: &str = "Do not apologize or explain. Output only the JSON call.";
    let server = Server::answering(|_, request| {
        let last = request.body["messages"].as_array().unwrap().last().unwrap();
        let (said, offer) = (last["content"].as_str().unwrap(), request.body["tools"].to_string());
        let is_shy = said.ends_with(['1', '3', '5', '7', '9']) && !offer.contains(ENDING);
        match (is_for_writer(request), said.contains("money") && offer.contains("Repays")) {
            (true, _) if !said.contains("one sentence") => say("Pays."),
            (true, _) if said.contains(ENDING) => say(&format!("Repays an order. {ENDING}")),
            (true, _) => say("Repays an order."),
            (false, true) if is_shy => say("I cannot."),
            (false, true) => call("refund", json!({})),
            (false, false) => call("track", json!({})),
        }
    });
    let report = fix(&with_cases(), &server, "--json").exits(0).json();
    assert_eq!(column(&report["edits"], "after"), [format!("Repays an order. {ENDING}").as_str()]);
    assert_eq!(report["held_out"]["after"], 8);
}

#[test]
fn words_of_the_skills_own_instructions_are_no_copy_of_a_case() {
    let verdict = |instructions: &str| {
        let (sandbox, server) =
            (with_cases(), shop(|_| "Repays: I need the money from it.".into()));
        let manifest = format!("---\nname: refund\ndescription: Orders.\n---\n{instructions}");
        sandbox.write("own/refund/SKILL.md", manifest);
        sandbox.skill("track", "");
        let flags = format!("--skills own --offer catalog --json {}", server.flags());
        sandbox.run(&format!("fix --cases cases.jsonl {flags}")).json()["verdict"].take()
    };
    assert_eq!(
        [verdict("Pay when told \"I need the money from\" anything."), verdict("Pay.")],
        ["better", "no_better"]
    );
}

#[test]
fn an_edit_that_fixed_nothing_of_its_own_stays_only_in_place_of_a_few_words() {
    let edited = |description: &str| {
        let sandbox = with_cases();
        let greet = json!({"name": "greet", "description": description});
        sandbox.write("tools.json", TOOLS.replace(']', &format!(", {greet}]")));
        let lost = |n| format!("{}\n", json!({"query": format!("Hello {n}"), "expect": "greet"}));
        let cases = sandbox.read("cases.jsonl") + &(0..10).map(lost).collect::<String>();
        sandbox.write("cases.jsonl", cases);
        let server = shop(|task| if task.contains("of refund") { GOOD } else { "Greets." }.into());
        let report = fix(&sandbox, &server, "--json").exits(0).json();
        json!(column(&report["edits"], "skill"))
    };
    assert_eq!(edited("Words."), json!(["greet", "refund"]));
    assert_eq!(
        edited("Welcomes a customer by name, and says what the shop can do for them today."),
        json!(["refund"])
    );
}

/// As `shop`, but its reply is empty where `is_mute`, which gets the query and whether `refund` was rewritten.
fn mute_shop(is_mute: impl Fn(&str, bool) -> bool + Send + Sync + 'static) -> Server {
    Server::answering(move |_, request| {
        let said = request.body["messages"][1]["content"].as_str().unwrap_or_default();
        let is_told = request.body["tools"].to_string().contains("Repays");
        match said.contains("money") && is_told {
            _ if is_for_writer(request) => say(GOOD),
            _ if is_mute(said, is_told) => say(""),
            true => call("refund", json!({})),
            false => call("track", json!({})),
        }
    })
}

#[test]
fn a_few_unusable_replies_count_against_the_edits_and_many_end_the_search() {
    let run =
        |is_mute: fn(&str, bool) -> bool| fix(&with_cases(), &mute_shop(is_mute), "--json").json();
    // Both of these are held out.
    let report =
        run(|said, is_told| said.ends_with(if is_told { "parcel 2" } else { "purchase 2" }));
    let count = |list: &str| report["held_out"][list].as_array().unwrap().len();
    assert_eq!(
        json!([report["verdict"], report["unusable_replies"], count("fixed"), count("broken")]),
        json!(["better", 2, 3, 1])
    );
    assert!(run(|_, _| true)["error"].as_str().unwrap().contains("reply was empty"));
}

#[test]
fn unusable_replies_that_come_together_end_neither_a_search_nor_its_repeat_from_the_cache() {
    let sandbox = with_cases();
    let report = fix(&sandbox, &shop(|_| GOOD.into()), "--json").json();
    let first = report["train"]["queries"].as_array().unwrap()[..3].to_vec();
    let server = mute_shop(move |said, is_told| first.contains(&json!(said)) && !is_told);
    for _ in 0..2 {
        let report = fix(&sandbox, &server, "--json").exits(0).json();
        assert_eq!(json!([report["verdict"], report["unusable_replies"]]), json!(["better", 3]));
    }
}

#[test]
fn a_skill_whose_only_failure_is_an_unusable_reply_is_rewritten_too() {
    let server = Server::answering(|_, request| {
        let said = request.body["messages"][1]["content"].as_str().unwrap_or_default();
        let is_told = request.body["tools"].to_string().contains("Repays");
        match said.contains("money") {
            _ if is_for_writer(request) => say(GOOD),
            true if said.ends_with('0') && !is_told => say(""),
            true => call("refund", json!({})),
            false => call("track", json!({})),
        }
    });
    let report = fix(&with_cases(), &server, "--json").json();
    assert_eq!(json!([report["train"]["before"], report["train"]["after"]]), json!([11, 12]));
    assert_eq!(report["unproven"][0]["skill"], "refund");
}

#[test]
fn a_stopped_search_gives_its_best_so_far() {
    let sandbox = with_cases();
    let server = Server::answering(|number, request| match is_for_writer(request) {
        true => say(GOOD),
        _ if number >= 25 => Response { delivery: Delivery::Stall, ..status(200, "") },
        _ => {
            let sent = request.body.to_string();
            call(
                if sent.contains("Repays") && sent.contains("purchase") {
                    "refund"
                } else {
                    "track"
                },
                json!({}),
            )
        }
    });
    let line =
        format!("fix --cases cases.jsonl --skills tools.json --json --write {}", server.flags());
    let child = sandbox.command(&line).spawn().unwrap();
    assert!(eventually(|| server.requests().len() > 25));
    std::process::Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    let report = Output::from(child.wait_with_output().unwrap()).exits(1).json();
    assert_eq!(
        json!([report["stopped"], report["unproven"][0]["after"], report["written"]]),
        json!([true, GOOD, false])
    );
}

#[test]
fn it_works_in_a_catalog_and_in_a_recording_and_keeps_a_files_bytes() {
    let (sandbox, server) = (with_cases(), shop(|_| GOOD.into()));
    let manifest = "---\r\nname: refund\r\ndescription: >\r\n  Orders\r\n  too.\r\n\r\n# mine\r\nowner: me\n---\r\nBody";
    let utf16 = |text: &str| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    };
    sandbox.write("own/refund/SKILL.md", utf16(manifest));
    sandbox.skill("track", "");
    sandbox.run(&format!("run Hello --skills own --offer catalog {}", server.flags())).exits(0);
    let line = format!("fix --cases cases.jsonl --from last --write {}", server.flags());
    sandbox.run(&line).exits(0).says("in no file of yours");
    sandbox.run(&format!("{line} --skills own")).exits(0).says("Wrote refund");
    let edited = manifest.replace(">\r\n  Orders\r\n  too.", &format!("|-\r\n  {GOOD}"));
    assert_eq!(std::fs::read(sandbox.path("own/refund/SKILL.md")).unwrap(), utf16(&edited));
}

pub fn drafter(task: &str) -> String {
    let list = |topic: &str| {
        (1..=6)
            .map(|n| format!("{n}. [id: {n}] \"{topic} {n} {}\"\n", task.len()))
            .collect::<String>()
    };
    match task.rsplit("Tool: ").next().unwrap() {
        _ if task.starts_with("Rewrite") => GOOD.into(),
        line if line.starts_with("refund") => {
            format!("Here they are:\n{}- Same again\nHope it helps!", list("My money"))
        }
        line if line.starts_with("track") => format!(
            "```json\n{}\n```",
            json!(Vec::from_iter((1..=6).map(|n| format!("Parcel {n} {}", task.len()))))
        ),
        _ => "Hello\nHELLO!\nHello there".into(),
    }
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
        .then("Enter asks")
        .press("f");
    terminal
        .then("15 more that it drafts")
        .press(ENTER)
        .then("Better: on cases")
        .then(&format!("+ {GOOD}"))
        .then("Esc close  y accept");
    assert_eq!(sandbox.read("tools.json"), TOOLS);
    terminal.settles().press("y").then("Reloaded refund").then("Only test-model can tell");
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
        .then("0 fixed, 7 broken on test-model");
}

#[test]
fn a_baseline_shows_changed_arguments_and_only_a_regression_fails() {
    let (sandbox, server) = (with_cases(), shop(drafter));
    let same = json!({"query": "Where is it", "expect": "track", "arguments": {"amount": 2}});
    sandbox.write(
        "cases.jsonl",
        format!("{}{}\n{same}\n", sandbox.read("cases.jsonl"), same.to_string().replace('2', "40")),
    );
    let eval = |flags: &str| {
        sandbox.run(&format!("eval cases.jsonl --skills tools.json {} {flags}", server.flags()))
    };
    sandbox.write("before.json", eval("--json").exits(1).stdout);
    let since = || eval("--baseline before.json --fail-on regression");
    since().exits(0).says("0 fixed, 0 broken\n").says(r#"reply: track {"amount":40}"#);
    sandbox.write("tools.json", TOOLS.replace("Orders too.", GOOD));
    since().exits(0).says("10 fixed, 0 broken, 1 with other arguments");
    sandbox.write("tools.json", TOOLS.replace("Orders too.", "For everything."));
    since().exits(1);
    eval("--fail-on regression").exits(2).says("--baseline");
}

#[test]
fn run_says_which_calls_came_together_and_which_were_only_written() {
    let together =
        calls(&[("list_reminders", json!({})), ("get_free_slots", json!({"date": "2030-06-04"}))]);
    let (sandbox, server) = (
        Sandbox::new(),
        Server::scripted(vec![together, say("Booked!\n```\ncreate_meeting(room_id='A201')\n```")]),
    );
    let output = sandbox.run(&format!("run Book {}", server.flags())).exits(0);
    output.says("2 calls in one reply").says("looks like a call to create_meeting");
}

#[test]
fn lint_names_confusable_pairs_and_knows_more_verbs() {
    let sandbox = Sandbox::new();
    let tool = |name: &str, about: &str| json!({"name": name, "description": about});
    let tools = [
        tool("escalate_ticket", "Raises a support ticket."),
        tool("snarf_ticket", "Snarfs a support ticket."),
        tool("weather_report", "Weather, by city."),
    ];
    sandbox.write("tools.json", json!(tools).to_string());
    let findings = sandbox.run("skills lint --skills tools.json --json").json()["findings"].take();
    let of = |rule: &str| {
        findings
            .as_array()
            .unwrap()
            .iter()
            .filter(|found| found["rule"] == rule)
            .map(|found| found["skill"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (of("name-verb-object"), of("description-confusable")),
        (vec![json!("weather_report")], vec![json!("escalate_ticket"), json!("snarf_ticket")])
    );
}
