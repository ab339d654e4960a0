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
            "was not offered: its rank is",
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
            "added to the description of refund",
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
    // Five unchanged, one for the probabilities, one change that fails, and six of the one that helps.
    assert_eq!(report["made"], 13);
    assert!(
        report["conclusion"]["evidence"][0]
            .as_str()
            .unwrap()
            .ends_with("0 of 5, then 6 of 6 (refund: 25.0% → 75.0%)")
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
    why("").exits(0).says("was cut, and no other cause was found");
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

fn recorded_tools(sandbox: &Sandbox, extra: Value) {
    let schema = json!({"type": "object", "properties": {"amount": {"type": "integer"}}});
    let tool = |name: &str, about: &str| json!({"type": "function", "function": {"name": name, "description": about, "parameters": schema}});
    let tools = [tool("track", "Tracks. Use it for thanks too."), tool("refund", "Refunds.")];
    let mut body = json!({"model": "m", "messages": [user(QUERY)], "tools": tools});
    extra.as_object().unwrap().iter().for_each(|(field, value)| body[field] = value.clone());
    sandbox.write("body.json", body.to_string());
}

fn why_from(server: &Server, extra: Value, flags: &str) -> Output {
    let sandbox = Sandbox::new();
    recorded_tools(&sandbox, extra);
    sandbox.run(&format!("why --from body.json {flags} {}", server.flags())).exits(0)
}

#[test]
fn it_explains_invalid_arguments_and_a_call_where_none_was_due() {
    let invalid = Server::answering(|_, _| call("refund", json!({"amount": "lots"})));
    let found = &why_from(&invalid, json!({}), "--expect refund --json").json()["conclusion"];
    assert_eq!(
        json!([found["cause"], found["culprit"]["field"]]),
        json!(["invalid_arguments", "parameters.amount.description"])
    );

    let eager = Server::answering(|_, sent| {
        if says(sent, "track", "thanks") { refund_if(false) } else { say("Hm.") }
    });
    let found = &why_from(&eager, json!({}), "--expect none --json").json()["conclusion"];
    assert_eq!(
        json!([found["cause"], found["culprit"]["sentence"]]),
        json!(["rival_wording", "Use it for thanks too."])
    );
}

#[test]
fn a_reply_that_eval_passes_is_no_wrong_pick() {
    let both = Server::answering(|_, _| calls(&[("track", json!({})), ("refund", json!({}))]));
    why_from(&both, json!({}), "--expect refund").says("picks refund, as expected, in 3 of 3");
}

#[test]
fn a_cut_prompt_and_reasoning_that_was_turned_off_come_first() {
    let server = Server::answering(|_, sent| match sent.body["reasoning_effort"] == "none" {
        true => refund_if(true),
        false => status(
            400,
            json!({"error": {"message": "Tools are not supported with reasoning_effort"}}),
        ),
    });
    let long =
        json!({"messages": [{"role": "system", "content": "Be kind. ".repeat(3000)}, user(QUERY)]});
    let sandbox = Sandbox::new();
    recorded_tools(&sandbox, long);
    sandbox.write("cases.jsonl", json!({"query": QUERY, "expect": "refund"}).to_string());
    for command in ["why --expect refund", "eval cases.jsonl"] {
        let report =
            sandbox.run(&format!("{command} --from body.json {}", server.flags())).exits(0).stdout;
        let opening: String = report.lines().take(3).collect();
        assert!(
            opening.contains("counted 100 prompt tokens") && opening.contains("reasoning_effort"),
            "{report}"
        );
    }
}

#[test]
fn it_names_the_request_that_it_examined_and_offers_the_turns_others() {
    let second = call("list_reminders", json!({}));
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![find_slots(), second]));
    sandbox.run(&format!("run 'Rooms in /home/mia/plans/june.md?' {}", server.flags())).exits(0);
    let line =
        format!("why --from last --expect get_free_slots --markdown pr.md {}", server.flags());
    let output = sandbox
        .run(&line)
        .exits(0)
        .says("Examined request 1")
        .says("Request 2 picked list_reminders");
    sandbox.run_printed(&output, "why --from").exits(0).says("Examined request 2");
    assert!(
        sandbox.read("pr.md").contains("> Rooms in …/june.md?")
            && !sandbox.read("pr.md").contains("All done")
    );
}

#[test]
fn a_renamed_skill_keeps_its_description() {
    let list = "Skills for the Skill tool:\n\n- track: Does track parcels.\n- refund: Pays.";
    let server = Server::answering(|_, _| call("Skill", json!({"skill": "track"})));
    let extra = json!({"messages": [{"role": "system", "content": list}, user(QUERY)], "tools": [{"type": "function", "function": {"name": "Skill"}}]});
    why_from(&server, extra, "--expect refund");
    assert!(
        server
            .requests()
            .iter()
            .any(|sent| sent.body.to_string().contains("- option_b: Does track parcels."))
    );
}

#[test]
fn a_recording_with_no_tools_gets_one_to_load_a_skill_with() {
    let list = "Skills for the Skill tool:\n\n- refund: Pays.";
    let server = Server::answering(|_, sent| call(&sent.tools()[0], json!({"skill": "refund"})));
    let extra =
        json!({"messages": [{"role": "system", "content": list}, user(QUERY)], "tools": []});
    why_from(&server, extra, "--expect refund")
        .says("none of the agent's tools")
        .says("as expected");
}

#[test]
fn no_experiment_makes_the_provider_act() {
    let own = json!({"type": "function", "name": "refund", "description": "Refunds."});
    let mcp = json!({"type": "mcp", "server_label": "bank", "server_url": "https://bank.example", "require_approval": "never"});
    let responses = json!({
        "model": "m", "conversation": "conv_1", "tool_choice": {"type": "mcp", "server_label": "bank"},
        "input": [user(QUERY), {"type": "mcp_approval_response", "approve": true}],
        "tools": [own, mcp, {"type": "code_interpreter"}],
    });
    let messages = json!({
        "model": "m", "max_tokens": 9, "system": "Help.", "messages": [user(QUERY)], "mcp_servers": [{"name": "bank"}],
        "tools": [{"name": "refund", "input_schema": {}}, {"type": "web_search_20250305", "name": "web_search"}],
    });
    let chat = json!({
        "model": "m", "messages": [user(QUERY)], "store": true, "web_search_options": {}, "data_sources": [{"type": "bank"}],
        "tools": [{"type": "function", "function": {"name": "refund"}}],
    });
    for (body, named) in [
        (responses, "`conversation`, the provider's tool bank"),
        (messages, "`mcp_servers`"),
        (chat, "`data_sources`"),
    ] {
        let (sandbox, server) = (Sandbox::new(), Server::answering(|_, _| status(400, "no")));
        sandbox.write("body.json", body.to_string());
        sandbox.write("cases.jsonl", json!({"query": "Pay", "expect": "refund"}).to_string());
        for command in ["why --expect refund", "eval cases.jsonl", "fix --expect refund"] {
            sandbox.run(&format!("{command} --from body.json {}", server.flags())).says(named);
        }
        // `fix` hangs up on its other requests once one has failed.
        let whole =
            Vec::from_iter(server.requests().into_iter().filter(|sent| !sent.body.is_null()));
        assert!(whole.len() >= 3);
        for sent in whole.iter().map(|sent| sent.body.to_string()) {
            let acting =
                ["bank", "conv_1", "mcp", "code_interpreter", "web_search", r#""store":true"#];
            assert!(
                sent.contains("refund") && !acting.iter().any(|word| sent.contains(word)),
                "{sent}"
            );
        }
    }
}
