//! Messages and Responses. `tests/python/` has whole conversations against a strict mock.

use crate::support::*;

fn fixture(name: &str) -> Value {
    let path = repository("tests/fixtures/wire").join(name);
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn responses_of(fixture: &Value) -> Vec<Response> {
    let response = |written: &Value| {
        status(written["status"].as_u64().unwrap(), written["body"].as_str().unwrap())
    };
    fixture["responses"].as_array().unwrap().iter().map(response).collect()
}

fn done(request: &Request) -> Response {
    let text = json!([{"type": "text", "text": "All done."}]);
    match request.head.split(['/', ' ', '?']).nth(3) {
        Some("messages") => status(200, json!({"content": text, "stop_reason": "end_turn"})),
        Some("responses") => status(
            200,
            json!({"output": [{"type": "message", "role": "assistant", "content": text}]}),
        ),
        _ => say("All done."),
    }
}

/// After the script, it answers in whichever protocol it is asked in.
fn server(script: Vec<Response>) -> Server {
    Server::answering(move |number, request| {
        script.get(number).cloned().unwrap_or_else(|| done(request))
    })
}

fn check_fixtures(protocol: &str, delivery: Delivery) {
    let names: Vec<_> =
        repository("tests/fixtures/wire").join(protocol).read_dir().unwrap().collect();
    assert!(names.len() >= 12);
    for name in names.into_iter().map(|entry| entry.unwrap().file_name().into_string().unwrap()) {
        let (fixture, sandbox) = (fixture(&format!("{protocol}/{name}")), Sandbox::new());
        let expect = &fixture["expect"];
        let script =
            responses_of(&fixture).into_iter().map(|response| Response { delivery, ..response });
        let server = server(script.collect());
        sandbox.settings(&format!("model_retries = {}", u8::from(expect["error"].is_null())));
        let output =
            sandbox.run(&format!("run hello --json --protocol {protocol} {}", server.flags()));

        let made = output.events("call_started").into_iter();
        let made: Vec<_> = made
            .map(|call| json!({"name": call["skill"], "arguments": call["arguments"]}))
            .collect();
        assert_eq!(json!(made), expect["calls"], "{name}");
        if let Some(cause) = expect["error"].as_str() {
            output.exits(1).says(cause);
            continue;
        }
        let reply = output.exits(0).events("model_replied")[0]["reply"].clone();
        let sent = server.last().body;
        let echo = match sent["input"].as_array() {
            Some(items) => items[1..]
                .iter()
                .filter(|item| item["type"] != "function_call_output")
                .cloned()
                .collect(),
            None => sent["messages"][1]["content"].clone(),
        };
        assert!(!echo.to_string().contains("null"), "{name}: {echo}");
        let actual = json!({"echo": echo, "text": reply["text"], "prompt_tokens": reply["usage"]["prompt_tokens"]});
        for (what, actual) in actual.as_object().unwrap() {
            assert_eq!(expect.get(what).unwrap_or(actual), actual, "{name}");
        }
    }
}

#[test]
fn every_fixture_passes() {
    check_fixtures("messages", Delivery::Whole);
    check_fixtures("responses", Delivery::Whole);
}

#[test]
fn every_fixture_passes_one_byte_at_a_time() {
    check_fixtures("messages", Delivery::ByteByByte);
    check_fixtures("responses", Delivery::ByteByByte);
}

#[test]
fn each_protocol_gets_its_makers_key_in_its_own_header() {
    let sandbox = Sandbox::new()
        .with_env("OPENAI_API_KEY", "key-of-gpt")
        .with_env("ANTHROPIC_API_KEY", "key-of-claude");
    for (protocol, line, header, other) in [
        (
            "messages",
            "POST /v1/messages ",
            "x-api-key: key-of-claude\r\nanthropic-version: 2023-06-01",
            "gpt",
        ),
        ("responses", "POST /v1/responses ", "authorization: Bearer key-of-gpt", "claude"),
    ] {
        let server = server(vec![]);
        sandbox.run(&format!("run hello --protocol {protocol} {}", server.flags())).exits(0);
        let head = server.last().head;
        assert!(head.starts_with(line) && head.contains(header) && !head.contains(other), "{head}");
    }
}

#[test]
fn foreign_ids_and_failures_are_sent_as_messages_wants_them() {
    let odd = json!({"tool_calls": [{"id": "functions.nope:0", "function": {"name": "nope", "arguments": "{"}}]});
    let (sandbox, server) =
        (Sandbox::new(), server(vec![status(200, chunk(odd) + "data: [DONE]\n\n")]));
    sandbox.run(&format!("run one {}", server.flags())).exits(0);
    sandbox.run(&format!("run two --resume --protocol messages {}", server.flags())).exits(0);
    let messages = &server.last().body["messages"];
    let (call, result) = (&messages[1]["content"][0], &messages[2]["content"][0]);
    assert!(call["id"].as_str().unwrap().chars().all(|c| c.is_ascii_alphanumeric()));
    assert_eq!(
        json!([call["input"], result["tool_use_id"], result["is_error"]]),
        json!([{}, call["id"], true])
    );
}

#[test]
fn a_server_that_refuses_the_binding_controls_gets_no_stale_thinking() {
    let mut script = responses_of(&fixture("messages/ordered-blocks.json"));
    let refusal = json!({"error": {"message": "thinking.adaptive.block_binding: Extra inputs are not permitted"}});
    script.extend([
        status(200, json!({"content": [{"type": "text", "text": "Hi."}]})),
        status(400, refusal),
    ]);
    let (sandbox, server) = (Sandbox::new(), server(script));
    sandbox.settings("protocol = 'messages'\nheaders = { anthropic-beta = 'mine' }");
    sandbox.run(&format!("run one {}", server.flags())).exits(0);
    let again = sandbox.run(&format!("run two --resume --tag meeting {}", server.flags()));
    again.exits(0).says("without the earlier thinking");
    let [.., refused, accepted] = &server.requests()[..] else { panic!() };
    assert!(refused.head.contains("anthropic-beta: mine,thinking-binding-controls-2026-08-01"));
    assert!(
        refused.body.to_string().contains("c2ln")
            && !accepted.body.to_string().contains("thinking")
    );
}

#[test]
fn the_workbench_folds_thinking_switches_protocol_and_forks() {
    let (sandbox, server) =
        (Sandbox::new(), server(responses_of(&fixture("messages/ordered-blocks.json"))));
    let mut terminal = sandbox.open(&format!("--protocol messages {}", server.flags()));
    terminal.send("Rooms?").then("▸ thinking: 先查房间").then("All done.").settles();
    terminal.send("/thinking").then("▾ thinking: 先查房间");
    terminal
        .press(function_key(8))
        .then("/v1/messages")
        .then("\"max_tokens\": 8192")
        .press(ESC)
        .loses("Inspector");
    terminal.send("/model other respones").then("the nearest is responses").press(CLEAR);
    terminal.send("/model other responses").then("responses.").send("/retry").then("Forked from");
    assert!(eventually(|| server.last().head.starts_with("POST /v1/responses")));
    assert_eq!(server.last().body["model"], "other");
}

#[test]
fn a_concession_that_did_not_help_is_not_kept() {
    let refusal = status(400, json!({"error": {"message": "The schema must include a type."}}));
    let (sandbox, server) = (Sandbox::new(), server(vec![refusal.clone(), refusal]));
    let mut terminal = sandbox.open(&format!("--protocol responses {}", server.flags()));
    terminal.send("One").then("✗ The server refused").settles().send("Two").then("All done.");
    let includes: Vec<_> =
        server.requests().iter().map(|sent| sent.body["include"].is_array()).collect();
    assert_eq!(includes, [true, false, true]);
}
