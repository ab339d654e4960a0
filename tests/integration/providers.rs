//! What particular providers do over chat completions, and which protocol their presets choose.

use crate::support::*;

fn ending(delta: Value, reason: &str) -> Response {
    let end = json!({"choices": [{"delta": {}, "finish_reason": reason}]});
    status(200, format!("{}data: {end}\n\n", chunk(delta)))
}

fn run(script: Vec<Response>) -> (Output, Server) {
    let server = Server::scripted(script);
    (Sandbox::new().run(&format!("run hello --json {}", server.flags())), server)
}

#[test]
fn a_preset_uses_its_makers_protocol_unless_the_settings_were_written_for_chat() {
    // Every request ends at this proxy.
    let proxy = Server::answering(|_, _| status(403, ""));
    for (settings, flags, url) in [
        ("", "", "https://api.openai.com/v1/responses"),
        ("", "--base-url https://api.openai.com/v1/", "https://api.openai.com/v1/responses"),
        ("body = { seed = 1 }", "", "https://api.openai.com/v1/chat/completions"),
        ("", "--provider openai", "https://api.openai.com/v1/responses"),
        ("provider = 'anthropic'", "", "https://api.anthropic.com/v1/messages"),
        ("", "--protocol messages", "https://api.anthropic.com/v1/messages"),
        ("", "--provider openai --protocol chat", "https://api.openai.com/v1/chat/completions"),
        (
            "body = { seed = 1 }",
            "--provider anthropic",
            "https://api.anthropic.com/v1/chat/completions",
        ),
        ("body = { seed = 1 }\nprotocol = 'responses'", "", "https://api.openai.com/v1/responses"),
        (
            "provider = 'openai'\nbase_url = 'https://a.test/v1'",
            "",
            "https://a.test/v1/chat/completions",
        ),
        (
            "",
            "--provider anthropic --base-url https://a.test/v1",
            "https://a.test/v1/chat/completions",
        ),
        (
            "protocol = 'messages'",
            "--provider groq",
            "https://api.groq.com/openai/v1/chat/completions",
        ),
    ] {
        let sandbox = Sandbox::new().with_env("HTTPS_PROXY", &proxy.url);
        sandbox.settings(&format!("model_retries = 0\n{settings}"));
        let output = sandbox.run(&format!("run hello --json --model m {flags}")).exits(1);
        assert_eq!(output.events("model_requested")[0]["url"], url, "{settings} {flags}");
    }
    assert_eq!(proxy.requests().len(), 12);
}

#[test]
fn the_reasoning_field_goes_back_unless_it_is_refused() {
    let slots = json!([{"id": "a", "function": {"name": "list_reminders", "arguments": "{}"}}]);
    let refusal =
        json!({"error": {"message": "'messages.2' : property 'reasoning' is unsupported"}});
    let (output, server) = run(vec![
        ending(json!({"reasoning": "Hm.", "tool_calls": slots}), "tool_calls"),
        status(400, refusal),
    ]);
    output.exits(0).says("without the earlier reasoning");
    let sent: Vec<_> = server
        .requests()
        .iter()
        .map(|sent| sent.body["messages"][2]["reasoning"].clone())
        .collect();
    assert_eq!(json!(sent), json!([null, "Hm.", null]));
}

#[test]
fn passing_faults_are_retried_after_the_wait_that_they_ask_for() {
    let in_stream = |error: Value| status(200, format!("data: {}\n\n", json!({"error": error})));
    let with_headers = |headers: &[(&str, &str)]| Response {
        headers: headers.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect(),
        ..status(503, "busy")
    };
    let gemini = json!([{"error": {"code": 429, "message": "Slow down", "details": [{}, {"retryDelay": "0.03s"}]}}]);
    for (response, wait) in [
        (in_stream(json!({"type": "overloaded_error", "message": "Overloaded"})), "400 ms"),
        (in_stream(json!({"type": "server_error", "message": "Oops", "code": null})), "400 ms"),
        (status(409, "conflict"), "400 ms"),
        (status(520, "<html>"), "400 ms"),
        (status(524, "<html>"), "400 ms"),
        (with_headers(&[("retry-after", "500"), ("retry-after-ms", "20")]), "20 ms"),
        (status(429, gemini), "30 ms"),
    ] {
        run(vec![response]).0.exits(0).says(&format!("trying again in {wait}"));
    }
    run(vec![with_headers(&[("x-should-retry", "false")])]).0.exits(1);
}

#[test]
fn a_filtered_reply_runs_nothing_and_names_the_filter() {
    let cut = json!({"tool_calls": [{"id": "a", "function": {"name": "list_reminders", "arguments": ""}}]});
    for (delta, reason, exit) in [
        (cut.clone(), "content_filter", 1),
        (cut, "content_filter: OTHER", 1),
        (json!({}), "content_filter", 1),
        (json!({"content": "Half an ans"}), "content_filter", 0),
    ] {
        let output = run(vec![ending(delta, reason)]).0.exits(exit).says("content filter");
        assert!(output.events("call_started").is_empty() && !output.stderr.contains("context"));
    }
}

#[test]
fn keep_alives_are_passed_over() {
    let waiting = "data: : waiting\n\ndata:\n\nevent: ping\ndata: still here\n\n";
    let (output, server) = run(vec![status(200, format!("{waiting}{}", say("Hi.").body))]);
    output.exits(0).says("Hi.");
    assert_eq!(server.requests().len(), 1);
}

fn groqs_refusal() -> Value {
    let written = "<function=get_free_slots>{\"date\": \"2030-06-04\"}</function>";
    json!({"error": {"message": "Failed to call a function.", "code": "tool_use_failed", "failed_generation": written}})
}

#[test]
fn a_call_that_groq_refuses_is_the_models_fault_and_the_turn_goes_on() {
    for refusal in [
        status(400, groqs_refusal()),
        status(200, format!("event: error\ndata: {}\n\n", groqs_refusal())),
    ] {
        let (output, server) = run(vec![refusal.clone()]);
        let output =
            output.exits(0).says("The model wrote: <function=get_free_slots>").says("All done.");
        assert!(output.events("call_started").is_empty());
        server.last().assert_well_formed();
        assert!(
            server.last().body["messages"][3]["content"]
                .as_str()
                .unwrap()
                .contains("Failed to call")
        );

        let (sandbox, server) = (Sandbox::new(), Server::answering(move |_, _| refusal.clone()));
        sandbox.write("a.jsonl", "{\"query\": \"Rooms?\", \"expect\": \"get_free_slots\"}\n{\"query\": \"Hi\", \"expect\": []}");
        let report =
            sandbox.run(&format!("eval a.jsonl --json {}", server.flags())).exits(1).json();
        assert_eq!(column(&report["cases"], "outcome"), ["fail", "fail"]);
        sandbox.run(&format!("run hello {}", server.flags())).exits(1).says("max_model_calls");
    }
}

#[test]
fn status_413_means_that_the_context_is_full() {
    let refusal = json!({"error": {"message": "Request too large", "code": "rate_limit_exceeded"}});
    run(vec![status(413, refusal)]).0.exits(1).says("does not fit the model's context");
}

#[test]
fn a_call_in_function_tags_is_read_with_a_notice() {
    let qwen = "<function=get_free_slots>\n<parameter=date>\n2030-06-04\n</parameter>\n<parameter=duration_minutes>\n30\n</parameter>\n<parameter=room_id>\n201\n</parameter>\n</function>";
    let arguments = json!({"date": "2030-06-04", "duration_minutes": 30, "room_id": "201"});
    let llama = format!("<function=get_free_slots>{arguments}</function>");
    for written in
        [format!("<tool_call>\n{qwen}\n</tool_call>"), format!("{qwen}\n</tool_call>"), llama]
    {
        let output = run(vec![say(&format!("Looking. {written}"))]).0.exits(0).says("came as text");
        assert_eq!(output.events("call_started")[0]["arguments"], arguments);
        assert_eq!(output.events("model_replied")[0]["reply"]["text"], "Looking. ");
    }
    for written in
        [qwen.replace("get_free", "no_such"), format!("Like this: `{qwen}`"), qwen[..50].to_owned()]
    {
        assert!(
            run(vec![say(&written)])
                .0
                .exits(0)
                .says("It did not run")
                .events("call_started")
                .is_empty()
        );
    }
}

#[test]
fn a_query_in_the_base_url_stays_at_the_end() {
    let (sandbox, server) = (Sandbox::new(), Server::answering(|_, _| status(400, "no")));
    sandbox.settings(&format!("embedding_url = '{}/deployments/e?api-version=7'", server.url));
    sandbox.run("route rooms --recall hybrid").exits(0);
    assert!(server.last().head.starts_with("POST /deployments/e/embeddings?api-version=7 "));
}

#[test]
fn filtered_text_is_not_measured_as_a_choice_to_call_nothing() {
    for (reason, exit, said) in
        [("content_filter", 1, "content filter"), ("length", 0, "counts as calling nothing")]
    {
        let (sandbox, server) =
            (Sandbox::new(), Server::answering(|_, _| ending(json!({"content": "Well"}), reason)));
        sandbox.write("a.jsonl", "{\"query\": \"Hi\", \"expect\": []}");
        sandbox.run(&format!("eval a.jsonl {}", server.flags())).exits(exit).says(said);
        sandbox.run(&format!("why Hi {}", server.flags())).exits(exit);
    }
}

#[test]
fn a_call_repeated_until_the_limit_is_a_pick_and_never_runs() {
    let calling = |arguments: &'static [&'static str]| {
        Server::answering(move |_, _| {
            let call = |(index, arguments)| json!({"index": index, "id": format!("c{index}"), "function": {"name": "get_free_slots", "arguments": arguments}});
            let calls = Vec::from_iter(arguments.iter().enumerate().map(call));
            ending(json!({"tool_calls": calls}), "length")
        })
    };
    let (looping, cut) = (calling(&["{}", "{}", "{\"da"]), calling(&["{}", "{\"da"]));
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", r#"{"query": "Any room?", "expect": ["get_free_slots"]}"#);
    let scored = sandbox.run(&format!("eval a.jsonl --json {}", looping.flags()));
    let scored = scored.exits(0).says("repeating a call").json();
    assert_eq!(scored["cases"][0]["called"], json!(["get_free_slots"]));
    sandbox.run(&format!("eval a.jsonl {}", cut.flags())).exits(1).says("in the middle of a call");
    sandbox.run(&format!("run Rooms? {}", looping.flags())).exits(1).says("repeated a call");
    assert_eq!(looping.requests().len(), 2);
}

#[test]
fn local_starts_a_server_on_a_free_port_and_ends_it() {
    let sandbox = Sandbox::new();
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    sandbox.write("bin/llama-server", include_str!("../fixtures/llama_server.py"));
    let mode = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(sandbox.path("bin/llama-server"), mode).unwrap();
    sandbox.write("tiny.gguf", "weights");
    sandbox.write("broken.gguf", "");
    let sandbox = sandbox.with_env("PATH", &path).with_env("OPENAI_API_KEY", "not-for-this-server");
    let proxy = Server::answering(|_, _| status(403, ""));
    let sandbox = sandbox.with_env("HTTP_PROXY", &proxy.url);
    sandbox.run("run hi --local tiny.gguf").exits(0).says("tiny here, with key None");
    assert!(has_ended(&sandbox.read("pid")) && proxy.requests().is_empty());
    assert_eq!(sandbox.read("context"), "16384 for 1");
    sandbox.write("long.json", kitchen(&"Help. ".repeat(15_000), &[user("Hi")]).to_string());
    sandbox.run("why --local tiny.gguf --from long.json --expect weigh --samples 1");
    assert_eq!(sandbox.read("context"), "36864 for 1");
    sandbox.write("cases.jsonl", r#"{"query": "Hi", "expect": []}"#);
    let eval = || sandbox.run("eval cases.jsonl --local tiny.gguf --json").exits(0).json();
    assert_eq!([eval(), eval()].map(|report| report["summary"]["cached"].clone()), [0, 1]);
    sandbox.run("run hi --local some/Model-GGUF:Q4_0").exits(0).says("Model-GGUF here");
    sandbox.run("run hi --local broken.gguf").exits(2).says("failed to load model");
    sandbox.run("run hi --local gone.gguf").exits(2).says("there is no file");
    sandbox
        .with_env("PATH", "/nowhere")
        .run("run hi --local")
        .exits(2)
        .says("brew install llama.cpp");
}

#[test]
fn a_wait_is_read_from_an_error_inside_a_stream() {
    for (words, said) in [
        ("Please try again in 1.054s. Visit", "trying again in 1.1 s"),
        ("Please try again in 20ms.", "trying again in 20 ms"),
        ("Please retry after 1 second.", "trying again in 1.0 s"),
        ("Please try again in 6m0.5s.", "a wait of 360 s"),
    ] {
        let error = json!({"code": "rate_limit_exceeded", "message": words});
        let failed = json!({"type": "response.failed", "response": {"error": error}});
        let server =
            Server::scripted(vec![status(200, format!("data: {failed}\n\n")), status(400, "")]);
        Sandbox::new()
            .run(&format!("run hello --protocol responses {}", server.flags()))
            .says(said);
    }
}

#[test]
fn llama_servers_refusal_of_codexs_items_is_explained() {
    let refusal = json!({"error": {"code": 400, "message": "Cannot determine type of 'item'"}});
    run(vec![status(400, refusal)]).0.exits(1).says("Codex sends other kinds");
}

#[test]
fn gemini_gets_a_placeholder_signature_on_a_cases_calls() {
    let server = Server::answering(|_, request| {
        match request
            .body
            .to_string()
            .contains(r#""extra_content":{"google":{"thought_signature":"skip_"#)
        {
            true => say("Five grams."),
            false => status(
                400,
                json!([{"error": {"message": "Function call is missing a thought_signature"}}]),
            ),
        }
    });
    let sandbox = Sandbox::new();
    let case = json!({"query": "And?", "expect": [], "history": weighed("Weigh it", "5 g")});
    sandbox.write("cases.jsonl", case.to_string());
    sandbox.run(&format!("eval cases.jsonl {}", server.flags())).exits(0);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_gateways_token_goes_as_a_bearer_and_only_to_the_address_beside_it() {
    let [gateway, other] = [(); 2].map(|()| Server::answering(|_, _| status(401, "")));
    let sandbox = Sandbox::new()
        .with_env("ANTHROPIC_BASE_URL", &gateway.url)
        .with_env("ANTHROPIC_AUTH_TOKEN", "token-0123")
        .with_env("ANTHROPIC_API_KEY", "key-012345");
    sandbox.run("run hello --protocol messages --model m").says("Check ANTHROPIC_AUTH_TOKEN");
    let head = gateway.last().head;
    assert!(head.contains("authorization: Bearer token-0123") && !head.contains("key-012345"));
    sandbox.run(&format!("run hello --protocol messages {}", other.flags()));
    assert!(!other.last().head.contains("token-0123"));
}

#[test]
fn a_paged_list_of_models_is_read_to_its_end() {
    let server = Server::answering(|_, request| match request.head.contains("after_id=first") {
        true => status(
            200,
            json!({"data": [{"id": "second-page"}], "has_more": false, "last_id": "second-page"}),
        ),
        false => {
            status(200, json!({"data": [{"id": "first"}], "has_more": true, "last_id": "first"}))
        }
    });
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.open(&format!("--protocol messages {}", server.flags()));
    terminal.sees("test-model");
    terminal.press("/model sec").sees("second-page");
}

#[test]
fn a_sign_in_asks_only_for_the_scopes_that_the_server_names() {
    for (challenge, supported, asked) in
        [(r#", scope="read""#, json!(["read", "write"]), Some("read")), ("", json!([]), None)]
    {
        let server = Server::answering(move |_, request| {
            let host = request.head.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
            let at = |path: &str| format!("http://{host}{path}");
            match request.head.split(' ').nth(1).unwrap() {
                "/about" => status(
                    200,
                    json!({"resource": at("/mcp"), "authorization_servers": [at("")], "scopes_supported": supported}),
                ),
                "/.well-known/oauth-authorization-server" => status(
                    200,
                    json!({"issuer": at(""), "authorization_endpoint": at("/authorize"), "token_endpoint": at("/token"), "scopes_supported": ["admin"], "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}),
                ),
                _ => status(401, "").with_header(
                    "www-authenticate",
                    &format!(r#"Bearer resource_metadata="{}"{challenge}"#, at("/about")),
                ),
            }
        });
        let sandbox = Sandbox::new();
        let entry = json!({"url": format!("{}/mcp", server.url), "oauth": {"clientId": "ours"}});
        sandbox.write("mcp.json", json!({"mcpServers": {"notes": entry}}).to_string());
        let mut login =
            sandbox.command("login notes --no-browser --skills mcp.json").spawn().unwrap();
        let said = std::io::BufRead::lines(std::io::BufReader::new(login.stdout.take().unwrap()));
        let address = said.map(Result::unwrap).find(|line| line.starts_with("http"));
        let _ = login.kill();
        let output = Output::from(login.wait_with_output().unwrap());
        let address = address.expect(&output.stderr);
        assert_eq!(address.split('&').find_map(|pair| pair.strip_prefix("scope=")), asked);
    }
}
