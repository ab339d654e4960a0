//! `why` names a planted fault.

use crate::support::*;

const QUERY: &str = "I want my money back for the kettle";

fn tool<'a>(request: &'a Request, name: &str) -> &'a Value {
    let mut tools = request.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    tools.find(|tool| tool["name"] == name).unwrap_or(&Value::Null)
}

fn says(request: &Request, name: &str, words: &str) -> bool {
    tool(request, name)["description"].as_str().is_some_and(|about| about.contains(words))
}

fn refund_if(is_right: bool) -> Response {
    call(if is_right { "refund" } else { "track" }, json!({"amount": 1}))
}

/// The report on a model that is right only when `answer` says so.
fn why(flags: &str, [refund, track]: [&str; 2], answer: fn(&Request) -> Response) -> Value {
    let (sandbox, server) = (Sandbox::new(), Server::answering(move |_, request| answer(request)));
    let schema = json!({"type": "object", "required": ["amount", "card"], "properties": {"amount": {}, "card": {}}});
    let tools = json!([{"name": "track", "description": track}, {"name": "greet", "description": "Greets."}, {"name": "refund", "description": refund, "parameters": schema}]);
    sandbox.write("tools.json", tools.to_string());
    let line = format!(
        "why '{QUERY}' --expect refund --samples 1 --skills tools.json {} {flags}",
        server.flags()
    );
    let report = sandbox.run(&format!("{line} --json")).exits(0).json();
    assert_eq!(report["made"], server.requests().len());
    assert!(report["made"].as_u64() <= report["requests"].as_u64());
    let text = sandbox.run(&line).stdout;
    assert_eq!(text.lines().nth(1).unwrap().trim(), report["conclusion"]["summary"]);
    report
}

#[test]
fn each_planted_fault_is_named() {
    const TERSE: [&str; 2] = ["Refunds.", "Tracks."];
    type Planted =
        (&'static str, &'static str, [&'static str; 2], fn(&Request) -> Response, &'static str);
    let planted: [Planted; 11] = [
        (
            "never_offered",
            "--recall lexical --top-k 1",
            ["Refunds.", "A kettle."],
            |_| refund_if(true),
            "lost at recall",
        ),
        ("description_unseen", "", ["", "Tracks."], |_| refund_if(false), "absent"),
        ("position", "", TERSE, |sent| call(&sent.tools()[0], json!({})), "refund first"),
        (
            "rival_wording",
            "",
            ["Refunds.", "Tracks. Always use it."],
            |sent| refund_if(!says(sent, "track", "Always")),
            "Always use it.",
        ),
        ("name", "", TERSE, |sent| refund_if(tool(sent, "track").is_null()), "track renamed"),
        (
            "missing_wording",
            "",
            TERSE,
            |sent| refund_if(says(sent, "refund", "money")),
            "says that it is for this",
        ),
        (
            "own_wording",
            "",
            ["Refunds. Not for kettles.", "Tracks."],
            |sent| refund_if(says(sent, "refund", "Refunds") && !says(sent, "refund", "Not for")),
            "Not for kettles.",
        ),
        (
            "required_argument",
            "",
            TERSE,
            |sent| {
                if tool(sent, "refund").to_string().contains("card") {
                    say("Which card?")
                } else {
                    refund_if(true)
                }
            },
            "refund does not need `card`",
        ),
        (
            "system_prompt",
            "",
            TERSE,
            |sent| refund_if(!sent.body["messages"][0].to_string().contains("Do not guess")),
            "a plain system prompt",
        ),
        ("call_as_text", "", TERSE, |_| say("Done: refund(amount=40)"), "refund(amount=40)"),
        ("", "", TERSE, |_| refund_if(false), "found no cause"),
    ];
    for (cause, flags, descriptions, answer, evidence) in planted {
        let conclusion = &why(flags, descriptions, answer)["conclusion"];
        assert_eq!(conclusion["cause"].as_str().unwrap_or_default(), cause, "{conclusion}");
        assert!(
            conclusion.to_string().contains(evidence) && conclusion["next_step"].is_string(),
            "{conclusion}"
        );
    }
}

#[test]
fn it_stops_when_the_answer_is_plain_and_gives_the_change_in_probability() {
    let report = why("", ["Refunds.", "Tracks."], |sent| {
        let is_right = says(sent, "refund", "money");
        let [pick, other] = if is_right { ["refund", "track"] } else { ["track", "refund"] };
        let rivals = json!([{"token": pick, "logprob": 0.75f64.ln()}, {"token": other, "logprob": 0.25f64.ln()}]);
        let tokens =
            json!({"content": [{"token": pick, "logprob": 0.75f64.ln(), "top_logprobs": rivals}]});
        let message = json!({"content": "Hm.", "tool_calls": [{"function": {"name": pick, "arguments": "{\"amount\": 1}"}}]});
        status(200, json!({"choices": [{"message": message, "logprobs": tokens}]}))
    });
    assert_eq!(report["made"], 4);
    assert!(
        report["conclusion"]["evidence"][0].as_str().unwrap().ends_with("(refund: 25.0% → 75.0%)")
    );
    assert_eq!(
        json!([report["samples"][0]["text"], report["samples"][0]["arguments"]]),
        json!(["Hm.", {"amount": 1}])
    );
}

#[test]
fn a_description_that_the_host_cut_is_tried_whole() {
    let list = "Skills for the Skill tool:\n\n- track: Tracks.\n- refund: Handles ord…";
    let body = json!({"model": "m", "messages": [{"role": "system", "content": list}, user(QUERY)], "tools": [{"type": "function", "function": {"name": "Skill"}}]});
    let server = Server::answering(|_, sent| {
        call(
            "Skill",
            json!({"skill": if sent.body.to_string().contains("repays") { "refund" } else { "track" }}),
        )
    });
    let sandbox = Sandbox::new();
    sandbox.write("body.json", body.to_string());
    sandbox.skill("refund", "description: Handles orders, and repays them.");
    let why = |flags: &str| {
        sandbox.run(&format!(
            "why --from body.json --expect refund --base-url {}/v1 {flags}",
            server.url
        ))
    };
    why("--skills own")
        .exits(0)
        .says("what the model needed is in the part that it never saw")
        .says("Put what matters first");
    why("").exits(0).says("was cut, and no other cause showed");
}

#[test]
fn with_resume_the_query_follows_the_conversation() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![find_slots()]));
    sandbox.run(&format!("run Rooms? {}", server.flags())).exits(0);
    sandbox.run(&format!("why 'The first' --resume --samples 1 {}", server.flags())).exits(0);
    server.last().assert_well_formed();
    assert_eq!(
        column(&server.last().body["messages"], "role")[1..],
        ["user", "assistant", "tool", "assistant", "user"]
    );
    sandbox.run("route Hi --resume").exits(0).says("--resume does nothing here");
    sandbox.run("why").exits(2).says("give a query");
}
