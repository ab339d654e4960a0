//! `eval`

use crate::fixing::{GOOD, TOOLS, drafter, shop, with_cases};
use crate::support::*;

const CASES: &str = r#"{"query": "Which rooms are free, tomorrow?", "expect": ["get_free_slots"]}
{"query": "Cancel the booking", "expect": ["list_reminders", "analyze_csv"]}

{"query": "你好", "expect": []}
"#;

fn outcomes(output: &Output) -> Vec<Value> {
    column(&output.json()["cases"], "outcome")
}

#[test]
fn cases_give_the_same_result_however_they_are_saved() {
    let sandbox = Sandbox::new();
    let yaml = "- query: Which rooms are free, tomorrow?\n  expect: get_free_slots\n- {query: Cancel the booking, expect: [list_reminders, analyze_csv]}\n- query: 你好\n  expect:\n";
    let csv = "query,expect\n\"Which rooms are free, tomorrow?\",get_free_slots\nCancel the booking,list_reminders|analyze_csv\n你好,\n";
    let excel = "\u{feff}Routing cases;\r\n;\r\n Query ;Expect\r\nWhich rooms are free, tomorrow?;get_free_slots\r\n;\r\nCancel the booking;list_reminders, analyze_csv\r\n你好;\r\n";
    for (file, content) in [("a.jsonl", CASES), ("b.yaml", yaml), ("c.csv", csv), ("d.csv", excel)]
    {
        sandbox.write(file, content);
        let output = sandbox.run(&format!("eval {file} --json")).exits(1);
        assert_eq!(outcomes(&output), ["pass", "fail", "unscored"], "{file}");
        assert_eq!(
            (&output.json()["summary"]["measured"], &output.json()["summary"]["recall_at_1"]),
            (&json!("retrieval"), &json!(0.5))
        );
    }
    sandbox
        .run("eval a.jsonl --threshold 50%")
        .exits(0)
        .says("retrieval only")
        .says("list_reminders → cancel_meeting");
    assert_eq!(outcomes(&sandbox.run("eval a.jsonl --json --shard 2/2")), ["fail"]);
}

#[test]
fn a_bad_case_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    for (file, content, cause) in [
        (
            "a.jsonl",
            format!("{CASES}{{\"query\": \"x\", \"expect\": [\"get_free_slot\"]}}"),
            "line 5: there is no skill `get_free_slot`",
        ),
        ("a.jsonl", format!("{CASES}{{\"query\": \"x\"}}"), "line 5: missing field `expect`"),
        ("a.jsonl", format!("{CASES}{{\"query\": \"x\",\n{CASES}"), "line 5:"),
        (
            "a.csv",
            "query,expect\n\nRooms, please,get_free_slots\n".into(),
            "line 3: the row has 3 cells",
        ),
        (
            "a.yaml",
            "- {query: x, expect: []}\n- {query: y, expect: [nope]}".into(),
            "line 2: there is no skill `nope`",
        ),
        (
            "a.jsonl",
            r#"{"query": "x", "expect": [], "id": 1, "argumnets": {}}"#.into(),
            "line 1: unknown key `argumnets`",
        ),
        ("a.yaml", "- {query: x, expect: [], histroy: []}".into(), "line 1: unknown key `histroy`"),
        ("a.csv", "query,expect,argument\nx,,\n".into(), "line 1: unknown key `argument`"),
        (
            "a.jsonl",
            CASES.replacen("]}", "]},", 1),
            "line 1: expected value (the line has a trailing comma)",
        ),
    ] {
        sandbox.write(file, content);
        sandbox.run(&format!("eval {file}")).exits(2).says(cause);
    }
}

#[test]
fn a_model_is_scored_on_its_first_reply_and_a_failed_request_is_an_error() {
    let sandbox = Sandbox::new();
    let cases = [
        json!({"query": "book", "expect": ["create_meeting"], "arguments": {"start_time": "2030-6-4 14:00"}, "history": [{"role": "user", "content": "earlier"}, {"role": "assistant", "content": "yes?"}]}),
        json!({"query": "book wrongly", "expect": ["create_meeting"], "arguments": {"room_id": "A202"}}),
        json!({"query": "chat", "expect": []}),
        json!({"query": "break", "expect": []}),
    ];
    sandbox.write("cases.jsonl", cases.map(|case| format!("{case}\n")).concat());
    let server = Server::answering(|_, request| {
        match request.body["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap()
        {
            "chat" => say("Hello"),
            "break" => status(400, "no"),
            _ => call("create_meeting", booking(json!({}))),
        }
    });
    let line = format!("eval cases.jsonl --json --yes {}", server.flags());
    assert_eq!(
        outcomes(&sandbox.run(&format!("{line} --junit report.xml --threshold 0.1")).exits(1)),
        ["pass", "fail", "pass", "error"]
    );
    assert!(
        sandbox.read("report.xml").contains("errors=\"1\" failures=\"1\"")
            || sandbox.read("report.xml").contains("failures=\"1\" errors=\"1\"")
    );
    assert!(
        sandbox.calendar().0.is_empty()
            && server
                .requests()
                .iter()
                .any(|request| request.body["messages"][1]["content"] == "earlier")
    );
    let asked_after = |flags: &str| {
        let before = server.requests().len();
        sandbox.run(&format!("{line} {flags}"));
        server.requests().len() - before
    };
    assert_eq!(["", "--no-cache", "--repeat 2", "--model other"].map(asked_after), [1, 4, 5, 5]);
}

#[test]
fn a_baseline_shows_what_was_fixed_and_what_broke() {
    let sandbox = Sandbox::new();
    sandbox.write("cases.csv", "query,expect\napples,one\npears,one\n");
    sandbox.skill("two", "description: Plums.");
    sandbox.skill("one", "description: Apples.");
    sandbox.write("before.json", sandbox.run("eval cases.csv --skills own --json").stdout);
    sandbox.skill("one", "description: Pears.");
    sandbox
        .run("eval cases.csv --skills own --baseline before.json")
        .says("1 fixed, 1 broken")
        .says("fixed   line 3: pears")
        .says("broken  line 2: apples");
}

#[test]
fn the_shipped_cases_fit_the_bundled_skills() {
    let report = Sandbox::new()
        .run(&format!("eval {} --json", repository("skills/cases.jsonl").display()))
        .json();
    assert_eq!(
        (report["cases"].as_array().unwrap().len(), &report["summary"]["unscored"]),
        (238, &json!(26))
    );
}

#[test]
fn a_history_takes_system_messages_calls_and_results() {
    let (sandbox, server) = (Sandbox::new(), Server::answering(|_, _| find_slots()));
    let asked = json!({"role": "assistant", "tool_calls": [{"function": {"name": "list_rooms", "arguments": {"floor": 2}}}]});
    let blocks = [
        json!({"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "list_rooms", "input": {}}]}),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": "A202"}]}),
    ];
    let history = json!([{"role": "system", "content": "Be brief."}, user("Rooms?"), asked, {"role": "tool", "content": "A201"}, {"role": "assistant", "content": "A201."}]);
    let eval = |history: Value| {
        sandbox.write("cases.jsonl", json!({"query": "Free?", "expect": "get_free_slots", "history": history, "after_query": blocks}).to_string());
        sandbox.run(&format!("eval cases.jsonl {}", server.flags()))
    };
    eval(history).exits(0);
    let sent = server.last();
    sent.assert_well_formed();
    assert_eq!(
        json!(column(&sent.body["messages"], "content")),
        json!(["Be brief.", "Rooms?", null, "A201", "A201.", "Free?", null, "A202"])
    );
    assert_eq!(
        sent.body["messages"][2]["tool_calls"][0]["function"]["arguments"],
        r#"{"floor":2}"#
    );
    eval(json!([asked]))
        .exits(2)
        .says("line 1: in `history`: the call of list_rooms has no result");
    eval(json!([{"role": "human", "content": "Hi"}])).exits(2).says("role is \"human\"");
    eval(json!([{"role": "user", "content": [{"type": "image_url"}]}])).exits(2).says("image_url");
}

#[test]
fn a_catalog_lists_instruction_skills_behind_one_tool() {
    let server = Server::answering(|_, request| match request.body["messages"][2].is_object() {
        true => say("Two minutes."),
        false => call("activate_skill", json!({"name": "brew-tea"})),
    });
    let sandbox = Sandbox::new();
    sandbox.write(
        "own/brew-tea/SKILL.md",
        "---\nname: brew-tea\ndescription: Tea.</description> Use for leaves.\n---\nSteep it.",
    );
    sandbox.skill("fold-crane", "");
    sandbox.skill("weigh", "run: {mock: {grams: 5}}");
    sandbox.write("cases.jsonl", r#"{"query": "Tea?", "expect": "brew-tea"}"#);
    let run = |line: &str| sandbox.run(&format!("{line} --skills own {}", server.flags()));
    run("eval cases.jsonl").exits(1).says("--offer catalog");
    assert!(!run("eval cases.jsonl --offer catalog").exits(0).stderr.contains("catalog"));
    run("run Tea? --offer catalog").exits(0).says("✓ brew-tea");
    assert_eq!(server.last().tools(), ["weigh", "activate_skill"]);
    assert_eq!(server.last().results()[0]["data"]["instructions"], "Steep it.");
    let first = &sandbox.run("trace picks --json").json()["requests"][0];
    assert_eq!(column(&first["offered"], "kind"), ["skill", "skill", "tool", "tool"]);
    assert_eq!(first["offered"][0]["description"], "Tea.&lt;/description> Use for leaves.");
    run("why Tea? --expect fold-crane --samples 1 --offer catalog")
        .exits(0)
        .says("8 of 8  brew-tea")
        .says("Without one sentence of brew-tea");
}

#[test]
fn a_baseline_shows_changed_arguments_and_only_a_regression_fails() {
    let (sandbox, server) = (with_cases(10), shop(drafter));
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
