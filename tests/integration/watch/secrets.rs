//! Other programs' credentials stay out of what is stored, and their placeholders stay in.

use crate::support::*;

fn stored(sandbox: &Sandbox) -> String {
    let read = |path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    sandbox.files("data").into_iter().map(read).collect()
}

#[test]
fn a_gateways_keys_are_blanked_where_it_repeats_them() {
    let server = Server::answering(|_, request| {
        let said =
            json!({"error": {"message": format!("Refused: LEAK/query+1= {}", request.head)}});
        status(401, said.to_string().replace('/', r"\/"))
    });
    let sandbox = Sandbox::new();
    let proxy = sandbox.watch(&server.url);
    let headers = [
        "x-litellm-api-key: Bearer LEAK-litellm/1",
        "Helicone-Auth: Bearer LEAK-helicone-1",
        "Cookie: a=LEAK-cookie-1; b=\"LEAK-cookie-2\"",
        "Cookie: c=LEAK-cookie-3",
        "X-Portkey-Provider: together-ai",
    ];
    let line = "POST /v1/chat/completions?apiKey=LEAK%2Fquery%2B1%3D&page_token=page-12345";
    send(&proxy.address, line, &headers, kitchen("Help.", &[user("Hi")]).to_string().as_bytes())
        .text();
    let output = proxy.stop().says("Refused: [secret]").says("together-ai").says("page-12345");
    let all = stored(&sandbox) + &output.stdout + &output.stderr;
    assert!(!all.contains("LEAK"), "{all}");
}

#[test]
fn a_placeholder_key_stays_in_what_the_person_typed() {
    for key in ["anything", "not-needed", "sk-no-key-required"] {
        let query = format!("Is there {key} free?");
        let server = Server::scripted(vec![say("No."), status(401, format!("Bad key {key}"))]);
        let sandbox = Sandbox::new().with_env("OPENAI_API_KEY", key);
        let (proxy, header) = (sandbox.watch(&server.url), format!("Authorization: Bearer {key}"));
        for _ in 0..2 {
            ask(&proxy.address, &[&header], &kitchen("Help.", &[user(&query)])).text();
        }
        proxy.stop().says("Bad key [secret]");
        sandbox.run(&format!("why --from last --expect weigh --samples 1 {}", server.flags()));
        assert_eq!(server.requests()[2].body["messages"][1]["content"], query);
    }
}

#[test]
fn a_flood_of_tokens_does_not_push_out_a_key_in_use() {
    let server = Server::answering(|_, _| say("You sent LEAK-in-use-1"));
    let sandbox = Sandbox::new();
    let proxy = sandbox.watch(&server.url);
    let key = ["Authorization: Bearer LEAK-in-use-1"];
    for number in 0..150 {
        send(&proxy.address, &format!("GET /files?token=rotating-{number}"), &key, b"").text();
    }
    ask(&proxy.address, &[], &kitchen("Help.", &[user("rotating-0 rotating-149")])).text();
    let output = proxy.stop().says("You sent [secret]");
    assert_eq!(output.events("user_message")[0]["text"], "rotating-0 [secret]");
}

fn body_with_credentials() -> Value {
    let mut body = kitchen("Help.", &[user("Weigh it")]);
    body["tools"][0]["function"]["parameters"]["properties"]["api_key"] =
        json!({"description": "KEPT-1"});
    let server = json!({"type": "mcp", "server_url": "https://me:LEAK-pw@a.test/KEPT-2?token=LEAK%2Furl", "authorization": "LEAK-1", "headers": {"X-Shop": "LEAK-2"}});
    body["tools"].as_array_mut().unwrap().push(server);
    body["mcp_servers"] = json!([{"name": "KEPT-3", "authorization_token": "LEAK-mcp-token"}]);
    body["api_key"] = "LEAK-4".into();
    body["prompt_cache_key"] = "KEPT-4".into();
    body["data_sources"] =
        json!([{"parameters": {"authentication": {"type": "KEPT-5", "key": "LEAK-5"}}}]);
    body
}

#[test]
fn credentials_in_a_body_are_forwarded_but_not_kept() {
    let (sandbox, server) = (Sandbox::new(), Server::answering(|_, _| say("With LEAK-mcp-token")));
    let (proxy, body) = (sandbox.watch(&server.url), body_with_credentials());
    ask(&proxy.address, &[], &body).text();
    assert_eq!(server.last().body, body);
    let printed = proxy.stop().stdout;
    let exported = sandbox.run("trace export --format otlp").exits(0).stdout;
    let importer = Sandbox::new();
    importer.write("body.json", body.to_string());
    importer.run("trace import body.json").exits(0);
    for text in [printed, exported, stored(&sandbox), stored(&importer)] {
        assert!(!text.contains("LEAK"), "{text}");
        assert!((1..=5).all(|number| text.contains(&format!("KEPT-{number}"))), "{text}");
    }
    sandbox.run(&format!("why --from last --expect weigh --samples 1 {}", server.flags()));
    assert!(server.requests().len() > 1 && server.last().body.get("api_key").is_none());
}

#[test]
fn credentials_in_our_own_body_setting_are_not_kept() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(Vec::new()));
    sandbox.settings("body = { mcp_servers = [{ authorization_token = 'LEAK-1' }] }");
    sandbox.run(&format!("run Hi {}", server.flags())).exits(0);
    assert_eq!(server.last().body["mcp_servers"][0]["authorization_token"], "LEAK-1");
    assert!(stored(&sandbox).contains("mcp_servers") && !stored(&sandbox).contains("LEAK"));
}

#[test]
fn only_headers_that_hold_no_secret_are_kept() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(Vec::new()));
    let (proxy, body) = (sandbox.watch(&server.url), kitchen("Help.", &[user("Hi")]));
    let headers = [
        "Anthropic-Beta: a-1, oauth-2025",
        "anthropic-beta: b-2",
        "X-Codex-Beta-Features: c",
        "X-Team: d",
    ];
    ask(&proxy.address, &headers, &body).text();
    proxy.stop();
    let kept = json!({"anthropic-beta": "a-1,b-2", "x-codex-beta-features": "c"});
    let shown = |sandbox: &Sandbox| {
        sandbox.run("trace show --json").events("model_requested")[0]["headers"].take()
    };
    assert_eq!(shown(&sandbox), kept);

    let mut logged = kept.clone();
    logged["Authorization"] = "Bearer LEAK-12345".into();
    let log = json!({"request": {"headers": logged, "body": body}}).to_string();
    for file in [log, sandbox.run("trace export --format otlp").stdout] {
        let importer = Sandbox::new();
        importer.write("file.json", file);
        importer.run("trace import file.json").exits(0);
        assert_eq!(shown(&importer), kept);
    }
}

#[test]
fn with_no_key_nothing_is_sent_and_a_subscriber_is_told_what_to_do() {
    // Any request would end at this proxy.
    let proxy = Server::answering(|_, _| status(403, ""));
    let sandbox = Sandbox::new().with_env("HTTPS_PROXY", &proxy.url);
    let tools =
        json!([{"name": "weigh", "description": "Scales.", "input_schema": {"type": "object"}}]);
    let body = json!({"model": "claude-1", "max_tokens": 9, "messages": [user("Weigh it")], "tools": tools});
    sandbox.write("body.json", body.to_string());
    sandbox.write("cases.jsonl", json!({"query": "Weigh it", "expect": "weigh"}).to_string());
    for command in ["why --expect weigh", "eval cases.jsonl", "fix --expect weigh"] {
        let output = sandbox.run(&format!("{command} --from body.json")).exits(2);
        output.says("nothing was sent. ANTHROPIC_API_KEY is not set").says("--via claude");
    }
    // That a skill was never offered needs no model.
    sandbox.skill("stir", "");
    let output = sandbox.run("why --expect stir --skills own --from body.json").says("stir");
    assert!(output.code != 2 && !output.stderr.contains("ANTHROPIC_API_KEY"), "{}", output.stderr);
    assert!(proxy.requests().is_empty());
}
