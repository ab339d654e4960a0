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
fn in_a_recording_only_the_users_own_skills_get_cases() {
    let list =
        "Skills for the Skill tool:\n\n- shop:refund: Orders too.\n- init: Starts a project.";
    let tool = |name: &str| json!({"type": "function", "function": {"name": name}});
    let body = json!({"model": "m", "messages": [{"role": "system", "content": list}, user("Hi")], "tools": [tool("Skill"), tool("Bash")]});
    let (sandbox, server) = (Sandbox::new(), shop(drafter));
    sandbox.write("body.json", body.to_string());
    sandbox.write(
        "shop/skills/refund/SKILL.md",
        "---\ndescription: Orders too.\n---\nPay it back to the card.",
    );
    let line = format!("cases write --from body.json --count 2 {}", server.flags());
    sandbox.run(&format!("{line} --out all.jsonl")).exits(0);
    assert!(!sandbox.read("all.jsonl").contains("Bash"));
    let output = sandbox.run(&format!("{line} --out own.jsonl --skills shop")).exits(0);
    assert!(
        sandbox.read("own.jsonl").contains(r#"["refund"]"#)
            && !sandbox.read("own.jsonl").contains("init")
    );
    assert!(server.requests().iter().any(|sent| sent.body.to_string().contains("Pay it back")));
    assert_ne!(sandbox.run_printed(&output, "fix --cases").code, 2);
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
