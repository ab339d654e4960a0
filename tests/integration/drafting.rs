//! `cases write` and `skills examples`, with a writer whose ways are known.

use crate::fixing::{TOOLS, drafter, is_for_writer, shop};
use crate::support::*;

#[test]
fn drafted_cases_are_marked_appended_never_repeated_and_reviewed() {
    let (sandbox, server) = (Sandbox::new(), shop(drafter));
    sandbox.write("tools.json", TOOLS);
    let own = r#"{"query": "hello",  "expect_not": "refund", "mine": 1}"#;
    sandbox.write("cases.jsonl", own);
    let flags = format!("--skills tools.json {}", server.flags());
    sandbox
        .run(&format!("cases write --out cases.jsonl --count 3 {flags}"))
        .exits(0)
        .says("only 7 new ones, of 8");
    assert!(server.requests().iter().all(is_for_writer));
    let cases = || {
        json!(Vec::from_iter(
            sandbox.read("cases.jsonl").lines().skip(1).map(|line| line.parse::<Value>().unwrap())
        ))
    };
    assert_eq!(
        json!(column(&cases(), "expect")),
        json!([["track"], ["track"], ["track"], ["refund"], ["refund"], ["refund"], []])
    );
    assert_eq!(
        json!([cases()[5]["expect_not"], cases()[5]["labelled_by"], cases()[6]["query"]]),
        json!([["track"], "test-model", "Hello there"])
    );
    assert!(
        cases()[3]["query"].as_str().unwrap().starts_with("My money 1 ")
            && sandbox.read("cases.jsonl").starts_with(own)
    );
    let outcomes = column(
        &sandbox.run(&format!("eval cases.jsonl --json {flags}")).json()["cases"],
        "outcome",
    );
    assert_eq!(outcomes, ["pass", "pass", "pass", "pass", "fail", "fail", "fail", "pass"]);

    let mut terminal = sandbox.open(&flags);
    terminal
        .send("Where is it?")
        .then("Done.")
        .send("/cases")
        .then("1 of 8")
        .then("Labelled by test-model")
        .press("k");
    terminal
        .then("2 of 8")
        .press("d")
        .then("3 of 8")
        .press("r")
        .then("Which skill")
        .press("refund\r");
    terminal.then("4 of 8").press("    ").then("8 of 8").press("k").then("No case is left");
    let reviewed = cases();
    assert_eq!(
        json!([reviewed[0]["label_kept"], reviewed[1]["expect"], reviewed[1]["labelled_by"]]),
        json!([true, ["refund"], null])
    );
    assert_eq!(
        json!([reviewed[6]["query"], reviewed[6]["expect"]]),
        json!(["Where is it?", ["track"]])
    );
    assert_eq!(sandbox.run("cases take --out more.jsonl --json").exits(0).json()["written"], 1);
}

#[test]
fn terse_skills_are_explained_side_by_side_and_drafted_from_that() {
    let server = shop(|task| match task.contains("The person wants cash.") {
        _ if task.starts_with("Functions") => "- refund order: The person wants cash.".into(),
        true => (1..=3).map(|n| format!("{n}. Cash please {n} {}\n", task.len())).collect(),
        false => (1..=3).map(|n| format!("{n}. Hello {n} {}\n", task.len())).collect(),
    });
    let sandbox = Sandbox::new();
    sandbox.write("tools.json", TOOLS.replace("refund", "refund_order"));
    let flags = format!("--count 3 --json --skills tools.json {}", server.flags());
    let run = sandbox.run(&format!("cases write --out cases.jsonl {flags}"));
    let tasks = Vec::from_iter(server.requests().iter().map(|sent| sent.body.to_string()));
    run.exits(0).says(&format!("about {} requests", tasks.len()));
    let asked = |words| tasks.iter().filter(|task| task.contains(words)).count();
    assert_eq!([asked(r"- track: Orders.\n- refund order: "), asked("Orders too.")], [1, 1]);
    assert!(asked("Tool: track: Orders.") > 0, "what the writer left out is drafted as it stands");
    assert_eq!(sandbox.read("cases.jsonl").matches("Cash please").count(), 3);
}

#[test]
fn a_skill_with_instructions_is_drafted_without_its_name_unless_that_is_one_word() {
    let (sandbox, server) = (Sandbox::new(), shop(|task| format!("1. Do {}", task.len())));
    for (name, job) in [("commit-message", "git Commit Messages"), ("pdf", "PDF forms")] {
        let body = format!("Write {job} for the work that was done, briefly and plainly.");
        let manifest = format!("---\nname: {name}\ndescription: Writes.\n---\n{body}");
        sandbox.write(&format!("own/{name}/SKILL.md"), manifest);
    }
    let flags = format!("--count 1 --skills own {}", server.flags());
    sandbox.run(&format!("cases write --out cases.jsonl {flags}")).exits(0);
    let tasks = String::from_iter(server.requests().iter().map(|sent| sent.body.to_string()));
    assert!(tasks.contains("Write git … for") && !tasks.to_lowercase().contains("commit"));
    assert!(tasks.contains("Tool: pdf") && tasks.contains("Write PDF forms for"));
}

/// The case that `cases write` makes of a writer's `line`, for a tool that needs `required`.
fn drafted_from(line: &'static str, required: &str, description: &str) -> Value {
    let (sandbox, server) = (Sandbox::new(), Server::answering(move |_, _| say(line)));
    let parameters = json!({"type": "object", "properties": {required: {"type": "string"}}, "required": [required]});
    let tool = json!({"name": "track", "description": description, "parameters": parameters});
    sandbox.write("tools.json", json!([tool]).to_string());
    let flags = format!("--count 1 --skills tools.json {}", server.flags());
    sandbox.run(&format!("cases write --out cases.jsonl {flags}")).exits(0);
    let case: Value = serde_json::from_str(&sandbox.read("cases.jsonl")).unwrap();
    assert_eq!(case["expect"], json!(["track"]));
    case["query"].clone()
}

#[test]
fn chinese_drafts_are_kept_without_the_writers_brackets() {
    for (line, query) in [
        ("1. [order: 7] [English: Where is order 7?] 7 号订单到哪了？", "7 号订单到哪了？"),
        ("1. [order: 7] [English: Where is order 7?] 我的[订单: 7]到哪了？", "我的订单 7到哪了？"),
    ] {
        assert_eq!(drafted_from(line, "订单", "查物流。"), query);
    }
}

#[test]
fn only_the_brackets_that_were_asked_for_leave_a_draft() {
    for (line, query) in [
        ("1. Where is [order: 7]?", "Where is order 7?"),
        ("1. [Order 7] is late.", "Order 7 is late."),
        ("1. [order: 7] Order 7 says [ERROR: disk full].", "Order 7 says [ERROR: disk full]."),
    ] {
        assert_eq!(drafted_from(line, "order", "Parcels."), query);
    }
}

#[test]
fn examples_reach_the_router_and_neither_the_model_nor_the_file() {
    let (sandbox, server) = (Sandbox::new(), shop(drafter));
    sandbox.write("tools.json", TOOLS);
    let run = |line: &str| {
        sandbox.run(&format!("{line} --skills tools.json {}", server.flags())).exits(0)
    };
    let best = || run("route money --json").json()["candidates"][0]["name"].take();
    assert_eq!(best(), "track");
    assert_eq!(run("skills examples --count 2 --json").json()["written"], 4);
    assert_eq!((best(), sandbox.read("tools.json")), (json!("refund"), TOOLS.into()));
    run("run Hello");
    assert!(!server.last().body.to_string().contains("money"));
}
