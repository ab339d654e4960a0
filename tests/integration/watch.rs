//! The proxy, without a screen.

mod faults;
mod routes;
mod secrets;

use crate::support::*;

const KEY: &str = "sk-made-up-0123456789";

fn weigh() -> Response {
    call("weigh", json!({"grams": 5}))
}

fn picked(requests: &Value) -> Vec<Value> {
    column(requests, "picked").iter().map(|picks| json!(column(picks, "name"))).collect()
}

#[test]
fn every_path_header_and_byte_goes_through_and_no_key_is_kept() {
    let refusal = status(401, json!({"error": {"message": format!("Bad key {KEY}")}}));
    let script = vec![weigh().with_header("X-Odd-Case", "1"), refusal.clone(), status(418, "tea")];
    let (sandbox, server) =
        (Sandbox::new().with_env("OPENAI_API_KEY", "our-own-key"), Server::scripted(script));
    let proxy = sandbox.watch(&format!("{}/v1", server.url));
    let (body, key) = (
        format!(" {:#}\n", kitchen("Help.", &[user("Weigh it")])),
        format!("Authorization: Bearer {KEY}"),
    );
    let post = || {
        send(
            &proxy.address,
            "POST /v1/chat/completions?a=%2f'",
            &[&key, "X-Twice: 1", "X-Twice: 2"],
            body.as_bytes(),
        )
    };
    let mut first = post();
    assert!(
        first.head.contains("X-Odd-Case: 1") && !first.head.contains("date:"),
        "{}",
        first.head
    );
    assert_eq!(first.text(), weigh().body);
    let sent = server.last();
    let mut head: Vec<_> =
        sent.head.trim().lines().filter(|line| !line.to_lowercase().starts_with("host")).collect();
    head.sort();
    let length = format!("Content-Length: {}", body.len());
    assert_eq!(
        head,
        [&key, &length, "POST /v1/chat/completions?a=%2f' HTTP/1.1", "X-Twice: 1", "X-Twice: 2"]
    );
    assert_eq!(sent.bytes, body.as_bytes());
    let mut refused = post();
    assert_eq!((refused.status(), refused.text()), (401, refusal.body));
    assert_eq!(
        send(&proxy.address, "PUT /v1beta/other?key=query-secret", &[], b"\xff").text(),
        "tea"
    );
    assert!(server.last().head.starts_with("PUT /v1/v1beta/other?key=query-secret "));

    let output = proxy.stop().says("PUT /v1beta/other → 418: not decoded").says("Bad key [secret]");
    assert_eq!(column(&json!(output.events("forwarded")), "status"), [418]);
    let stored: String = sandbox
        .files("data")
        .iter()
        .map(|path| std::fs::read_to_string(path).unwrap_or_default())
        .collect();
    let all = stored + &output.stdout + &output.stderr;
    assert!(all.contains("Weigh it") && !all.contains(KEY) && !all.contains("query-secret"));
}

#[test]
fn a_stream_is_not_buffered_and_a_broken_one_breaks() {
    let start = status(200, chunk(json!({"content": "Hel"})));
    let script =
        [Delivery::Stall, Delivery::Break].map(|delivery| Response { delivery, ..start.clone() });
    let (sandbox, server) = (Sandbox::new(), Server::scripted(script.into()));
    let (proxy, body) = (sandbox.watch(&server.url), kitchen("Help.", &[user("Hi")]));
    assert_eq!(ask(&proxy.address, &[], &body).piece().unwrap(), start.body.as_bytes());
    let mut broken = ask(&proxy.address, &[], &body);
    assert_eq!((broken.piece(), broken.piece()), (Some(start.body.into()), None));
    let output = proxy.stop().says("broke off").says("ended before the reply was complete");
    assert_eq!(column(&json!(output.events("text_delta")), "text"), ["Hel", "Hel"]);
}

#[test]
fn compressed_bodies_go_through_as_they_are_and_are_read() {
    for encoding in ["gzip", "deflate", "br", "zstd"] {
        let reply = Response {
            delivery: Delivery::ByteByByte,
            ..weigh().with_header("content-encoding", encoding)
        };
        let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![reply]));
        let proxy = sandbox.watch(&server.url);
        let body =
            compressed(encoding, kitchen("Help.", &[user("Weigh it")]).to_string().as_bytes());
        let header = format!("Content-Encoding: {encoding}");
        let got = send(&proxy.address, "POST /v1/chat/completions", &[&header], &body).bytes();
        assert_eq!(
            (got, server.last().bytes),
            (compressed(encoding, weigh().body.as_bytes()), body)
        );
        proxy.stop();
        assert_eq!(picked(&sandbox.all_picks()[0]), [json!(["weigh"])], "{encoding}");
    }
}

#[test]
fn what_cannot_be_decoded_or_stored_still_reaches_the_agent() {
    let (sandbox, server) = (Sandbox::new(), Server::answering(|_, _| status(200, "<html>")));
    sandbox.write("data/traces", "a file, where the folder should be");
    let proxy = sandbox.watch(&server.url);
    let post = |headers: &[&str], body: &[u8]| {
        send(&proxy.address, "POST /v1/messages", headers, body).text()
    };
    assert_eq!(post(&[], b"{\"cut"), "<html>");
    assert_eq!(post(&["Content-Encoding: lzma"], b"x"), "<html>");
    assert_eq!(
        post(&["Content-Encoding: zstd"], &compressed("zstd", &vec![b' '; 65 << 20])),
        "<html>"
    );
    assert_eq!(ask(&proxy.address, &[], &kitchen("Help.", &[user("Hi")])).text(), "<html>");
    let output = proxy
        .stop()
        .says("it is not JSON")
        .says("lzma, is unknown")
        .says("over the limit of 64 MB");
    output.says("not stored").says("forwarded, but not decoded");
}

#[test]
fn strangers_websockets_and_huge_requests_are_turned_away() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(Vec::new()));
    let proxy = sandbox.watch(&server.url);
    for (line, header, status) in [
        ("GET /v1/models", "Host: evil.example", 403),
        ("GET /v1/models", "Host: 127.0.0.1.evil.example:80", 403),
        ("GET http://evil.example/", "A: b", 403),
        ("POST /v1/messages", "Origin: https://evil.example", 403),
        ("POST /v1/messages", "Origin: null", 403),
        ("GET /v1/responses", "Upgrade: WebSocket", 426),
    ] {
        assert_eq!(send(&proxy.address, line, &[header], b"").status(), status, "{header}");
    }
    assert_eq!(send(&proxy.address, "POST /v1/files", &[], &vec![0; (64 << 20) + 1]).status(), 413);
    assert!(server.requests().is_empty());
    assert_eq!(
        send(&proxy.address, "GET /", &["Host: localhost:9", "Origin: http://localhost:3000"], b"")
            .status(),
        200
    );

    let unreachable = sandbox.watch("http://127.0.0.1:1");
    let mut answer = ask(&unreachable.address, &[], &kitchen("Help.", &[user("Hi")]));
    assert!(answer.status() == 502 && answer.text().contains("cannot reach http://127.0.0.1:1"));
    sandbox.run("watch --json --upstream localhost:80").exits(2).says("not a URL");
    sandbox.run("watch --json --upstream http://me:pw@localhost").exits(2).says("no credential");
    let port = proxy.address.rsplit(':').next().unwrap();
    sandbox
        .run(&format!("watch --json --upstream {} --port {port}", server.url))
        .exits(2)
        .says("cannot listen");
}

fn cook() -> Server {
    Server::answering(|_, request| match request.body["messages"].as_array().unwrap().last() {
        Some(last) if last["role"] == "user" && request.body["tools"].is_array() => weigh(),
        _ => say("Done."),
    })
}

#[test]
fn conversations_and_sub_agents_stay_apart_and_titles_stay_out() {
    let (sandbox, server) = (Sandbox::new(), cook());
    let proxy = sandbox.watch(&server.url);
    let [one, two] = [["X-Claude-Code-Session-Id: 1"], ["X-Claude-Code-Session-Id: 2"]];
    let title = json!({"model": "m", "messages": [{"role": "system", "content": "You are a title generator."}, user("a")]});
    let agents = [
        (&one[..], "Lead.", "a"),
        (&one, "Assist.", "b"),
        (&one, "Assist.", "c"),
        (&two, "Lead.", "a"),
        (&[], "Lead.", "d"),
        (&[], "Lead.", "e"),
    ];
    ask(&proxy.address, &one, &title).text();
    for (headers, system, query) in agents {
        ask(&proxy.address, headers, &kitchen(system, &[user(query)])).text();
    }
    for (headers, system, query) in agents.into_iter().rev() {
        ask(&proxy.address, headers, &kitchen(system, &weighed(query, "5 g"))).text();
    }
    // The host has compacted its history.
    ask(&proxy.address, &one, &kitchen("Lead.", &[user("So far: weighed. Again!")])).text();
    proxy.stop().says("13 requests in 6 conversations");
    let mut queries: Vec<_> =
        sandbox.all_picks().iter().map(|requests| json!(column(requests, "query"))).collect();
    queries.sort_by_key(Value::to_string);
    let compacted = json!(["a", "a", "So far: weighed. Again!"]);
    assert_eq!(
        json!(queries),
        json!([compacted, ["a", "a"], ["b", "b"], ["c", "c"], ["d", "d"], ["e", "e"]])
    );
}

#[test]
fn fifty_streams_at_once_lose_nothing() {
    let all_in = std::sync::Barrier::new(50);
    let server = Server::answering(move |_, request| {
        all_in.wait();
        Response {
            delivery: Delivery::ByteByByte,
            ..say(&request.body["messages"][1]["content"].to_string())
        }
    });
    let sandbox = Sandbox::new();
    let proxy = sandbox.watch(&server.url);
    std::thread::scope(|scope| {
        for query in (0..50).map(|number| format!("Q{}", number % 25)) {
            let (body, address) = (kitchen("Help.", &[user(&query)]), &proxy.address);
            scope.spawn(move || {
                assert_eq!(ask(address, &[], &body).text(), say(&format!("{query:?}")).body)
            });
        }
    });
    let output = proxy.stop().says("50 requests in 50 conversations");
    let replies = output.events("model_replied");
    for asked in output.events("user_message") {
        let reply =
            replies.iter().find(|reply| reply["conversation"] == asked["conversation"]).unwrap();
        assert_eq!(reply["reply"]["text"], asked["text"].to_string());
    }
    assert_eq!((replies.len(), sandbox.files("data/traces").len()), (50, 50));
}

#[test]
fn requests_that_name_the_reply_before_are_chained() {
    let call = json!({"type": "function_call", "call_id": "c", "name": "weigh", "arguments": "{}"});
    let server = Server::answering(move |number, _| {
        let output = if number == 0 {
            call.clone()
        } else {
            json!({"type": "message", "content": [{"text": "Done."}]})
        };
        status(200, json!({"id": format!("resp_{number}"), "output": [output]}))
    });
    let sandbox = Sandbox::new();
    let proxy = sandbox.watch(&server.url);
    let result = json!([{"type": "function_call_output", "call_id": "c", "output": "5 g"}]);
    for (input, before) in
        [(json!("One"), None), (result, Some("resp_0")), (json!("Two"), Some("resp_1"))]
    {
        let body = json!({"model": "m", "input": input, "previous_response_id": before, "tools": [{"type": "function", "name": "weigh"}]});
        send(&proxy.address, "POST /v1/responses", &[], body.to_string().as_bytes()).text();
    }
    assert_eq!(proxy.stop().events("call_finished")[0]["result"]["data"], "5 g");
    assert_eq!(
        sandbox.all_picks().iter().map(|requests| column(requests, "query")).collect::<Vec<_>>(),
        [["One", "One", "Two"]]
    );
}

const AGENT: &str = "import os, sys, urllib.request as u
for variable, path in (('OPENAI_BASE_URL', '/chat/completions'), ('ANTHROPIC_BASE_URL', '/v1/messages')):
    u.urlopen(u.Request(os.environ[variable] + path, open('body.json', 'rb').read(), {'x-api-key': os.environ['OPENAI_API_KEY']})).read()
print('the agent speaks')
sys.exit(7)";

#[test]
fn a_command_goes_where_it_would_have_gone_and_its_status_is_ours() {
    let (openai, anthropic) = (cook(), cook());
    let sandbox = Sandbox::new()
        .with_env("OPENAI_BASE_URL", &format!("{}/paas/v4", openai.url))
        .with_env("ANTHROPIC_BASE_URL", &anthropic.url)
        .with_env("OPENAI_API_KEY", KEY);
    sandbox.write("agent.py", AGENT);
    sandbox.write("body.json", kitchen("Help.", &[user("Weigh it")]).to_string());
    sandbox.skill("stir", "");
    let output =
        sandbox.run("watch --skills own -- python3 agent.py").exits(7).says("Recorded 2 requests");
    assert_eq!(output.says("Your stir: not at all").stdout, "the agent speaks\n");
    assert!(
        openai.last().head.starts_with("POST /paas/v4/chat/completions ")
            && openai.last().head.contains(KEY)
    );
    assert!(anthropic.last().head.starts_with("POST /v1/messages "));

    let named = cook();
    let output =
        sandbox.run(&format!("watch --json --upstream {} -- python3 agent.py", named.url)).exits(7);
    assert_eq!((output.events("model_requested").len(), named.requests().len()), (2, 2));
    sandbox.run("watch -- sh -c 'kill $$'").exits(143).says("No model request came through");
    sandbox.run("watch -- sh -c 'kill $PPID; exec sleep 40'").exits(143);
    sandbox.run("watch -- no-such-agent").exits(2).says("cannot run no-such-agent");
}

#[test]
fn an_agent_whose_own_settings_name_an_address_is_pointed_by_an_argument() {
    let sandbox = Sandbox::new();
    let codex =
        "model_provider = 'mine'\n[model_providers.mine]\nbase_url = 'http://127.0.0.1:1/v1'\n";
    sandbox.write("home/.codex/config.toml", codex);
    sandbox
        .write(".claude/settings.json", r#"{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}}"#);
    for name in ["codex", "claude"] {
        std::os::unix::fs::symlink("/bin/echo", sandbox.path(name)).unwrap();
    }
    let arguments = |line: &str| {
        let said = sandbox.run(&format!("watch -- ./{line}")).exits(0).stdout;
        regex::Regex::new(r":\d{4,}").unwrap().replace(said.trim(), ":N").into_owned()
    };
    assert_eq!(
        arguments("codex exec Hi"),
        r#"-c model_providers.mine.base_url="http://127.0.0.1:N/v1" exec Hi"#
    );
    assert_eq!(
        arguments("codex exec -c model_provider=openai Hi"),
        r#"exec -c model_provider=openai -c openai_base_url="http://127.0.0.1:N/v1" Hi"#
    );
    assert_eq!(
        arguments("claude -p Hi"),
        r#"--settings {"env":{"ANTHROPIC_BASE_URL":"http://127.0.0.1:N"}} -p Hi"#
    );
    assert_eq!(sandbox.read("home/.codex/config.toml"), codex);
}
