//! What real servers send, and what they demand.

use crate::support::*;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository("tests/fixtures/wire").join(name)).unwrap()
}

fn holds(actual: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => fields.iter().all(|(name, value)| holds(&actual[name], value)),
        Value::Array(items) => items.iter().enumerate().all(|(at, item)| holds(&actual[at], item)),
        _ => actual == expected,
    }
}

fn check_fixtures(delivery: Delivery) {
    let files = repository("tests/fixtures/wire")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = files.filter(|name| name.ends_with(".json")).collect();
    assert_eq!(names.len(), 23);
    for name in names {
        let fixture: Value = serde_json::from_str(&fixture(&name)).unwrap();
        let response = |written: &Value| Response {
            headers: written["headers"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| (name.clone(), value.as_str().unwrap().to_owned()))
                .collect(),
            delivery,
            ..status(written["status"].as_u64().unwrap(), written["body"].as_str().unwrap())
        };
        let (expect, script): (_, Vec<_>) = (
            &fixture["expect"],
            fixture["responses"].as_array().unwrap().iter().map(response).collect(),
        );
        let server = if expect["error"].is_string() {
            Server::answering(move |_, _| script[0].clone())
        } else {
            Server::scripted(script)
        };
        let sandbox = Sandbox::new();
        sandbox.settings("model_retries = 1");
        let output = sandbox.run(&format!("run hello --json {}", server.flags()));

        let made: Vec<_> = output.events("call_started").iter().map(|call| json!({"name": call["skill"], "arguments": if call["arguments"] == "" { json!({}) } else { call["arguments"].clone() }})).collect();
        assert_eq!(json!(made), expect["calls"], "{name}");
        if let Some(text) = expect.get("text") {
            assert_eq!(&output.events("model_replied")[0]["reply"]["text"], text, "{name}");
        }
        assert!(
            !output
                .events("text_delta")
                .iter()
                .any(|delta| delta["text"].as_str().unwrap().contains('<')),
            "{name}"
        );
        server.last().assert_well_formed();
        assert!(
            expect.get("echo").is_none_or(|echo| holds(&server.last().body["messages"][2], echo)),
            "{name}"
        );
        match expect["error"].as_str() {
            Some(cause) => output.exits(1).says(cause),
            None => output.exits(0),
        };
    }
}

#[test]
fn every_fixture_passes() {
    check_fixtures(Delivery::Whole);
}

#[test]
fn every_fixture_passes_one_byte_at_a_time() {
    check_fixtures(Delivery::ByteByByte);
}

#[test]
fn llama_servers_replies_are_read() {
    for (file, calls, exit) in [
        ("text.sse", 0, 0),
        ("text-usage.sse", 0, 0),
        ("length-text.sse", 0, 0),
        ("tool-call.sse", 1, 0),
        ("tool-calls-parallel.sse", 2, 0),
        ("length-in-tool-call.sse", 0, 1),
        ("tool-call-nonstream-logprobs.json", 1, 0),
    ] {
        let server = Server::scripted(vec![status(200, fixture(&format!("llama-server/{file}")))]);
        assert_eq!(
            Sandbox::new()
                .run(&format!("run hello --json {}", server.flags()))
                .exits(exit)
                .events("call_started")
                .len(),
            calls,
            "{file}"
        );
    }
}

#[test]
fn a_final_refusal_names_its_cause_and_is_not_retried() {
    let llama = |file: &str| fixture(&format!("llama-server/{file}.json"));
    for (response, cause) in [
        (status(401, llama("error-401-bad-key")), "OPENAI_API_KEY is not set"),
        (status(400, llama("error-context-overflow")), "does not fit the model's context"),
        (status(500, llama("error-bad-tool")), "Failed to parse tools"),
        (status(500, llama("error-truncated-arguments-in-history")), "cannot read the request"),
        (status(404, "<html>nope</html>"), "usually ends in /v1"),
        (status(200, "<html>a router's login page</html>"), "not a chat completion"),
        (
            status(429, json!({"error": {"code": "insufficient_quota", "message": "Top up"}})),
            "no quota left",
        ),
        (status(422, json!({"detail": [{"msg": "Extra inputs"}]})), "Extra inputs"),
    ] {
        let server = Server::scripted(vec![response]);
        Sandbox::new().run(&format!("run hello {}", server.flags())).exits(1).says(cause);
        assert_eq!(server.requests().len(), 1, "{cause}");
    }
    Sandbox::new()
        .run("run hello --model m --base-url http://127.0.0.1:1/v1")
        .exits(1)
        .says("Cannot reach the model server");
}

#[test]
fn passing_faults_are_retried_and_refused_fields_mended() {
    let server = Server::scripted(vec![
        Response {
            headers: vec![("retry-after".into(), "1".into())],
            ..status(503, fixture("llama-server/error-503-loading.json"))
        },
        status(422, json!({"message": {"detail": "Extra input: stream_options"}})),
        status(
            400,
            json!({"error": {"message": "Function tools with reasoning_effort are not supported"}}),
        ),
    ]);
    Sandbox::new()
        .run(&format!("run hello {}", server.flags()))
        .exits(0)
        .says("trying again in 1.0 s")
        .says("reasoning_effort set to none");
    let body = server.last().body;
    assert_eq!((body.get("stream_options"), &body["reasoning_effort"]), (None, &json!("none")));
}

#[test]
fn a_request_holds_only_what_was_set() {
    let (sandbox, server) = (
        Sandbox::new().with_env("OPENAI_API_KEY", "sk-test-key-1").with_env("TEAM", "blue"),
        Server::scripted(vec![]),
    );
    sandbox.write("none.json", "[]");
    sandbox.settings(
        "headers = { X-Team = '${TEAM}' }\nbody = { seed = 7 }\nsystem_prompt = 'It is {weekday}.'",
    );
    sandbox.run(&format!("run hello --skills none.json {}", server.flags())).exits(0);
    let request = server.last();
    assert!(
        request.head.contains("authorization: Bearer sk-test-key-1")
            && request.head.contains("x-team: blue")
    );
    let messages = json!([{"role": "system", "content": "It is Monday."}, {"role": "user", "content": "hello"}]);
    assert_eq!(
        request.body,
        json!({"model": "test-model", "messages": messages, "stream": true, "stream_options": {"include_usage": true}, "seed": 7})
    );
}

#[test]
fn another_provider_gets_neutral_ids_and_no_private_fields() {
    let body = |name| {
        serde_json::from_str::<Value>(&fixture(name)).unwrap()["responses"][0]["body"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (sandbox, first, second) = (
        Sandbox::new(),
        Server::scripted(vec![status(200, body("reasoning-content-echo.json"))]),
        Server::scripted(vec![]),
    );
    sandbox.run(&format!("run one {}", first.flags())).exits(0);
    sandbox.run(&format!("run two --resume {}", second.flags())).exits(0);
    second.last().assert_well_formed();
    let assistant = &second.last().body["messages"][2];
    assert_eq!(
        (
            assistant.get("reasoning_content"),
            assistant["tool_calls"][0]["id"].as_str().unwrap().len()
        ),
        (None, 9)
    );
}
