//! What the person typed, in transcripts, logs and live traffic; other people's logs; and import at real sizes.

use crate::support::*;

const QUESTION: &str = "How do I brew green tea?";

fn with_fixtures() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in std::fs::read_dir(repository("tests/fixtures/recordings")).unwrap().flatten() {
        sandbox.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    sandbox
}

fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

fn picks(sandbox: &Sandbox, reference: &str) -> Value {
    sandbox.run(&format!("trace picks {reference} --json")).exits(0).json()["requests"].take()
}

/// Each request's message and picks, which must be the same once the file is imported.
fn story(sandbox: &Sandbox, file: &str) -> Value {
    let read = picks(sandbox, file);
    sandbox.run(&format!("trace import {file}")).exits(0);
    for field in ["query", "by_hand", "offered", "picked"] {
        assert_eq!(column(&picks(sandbox, "last"), field), column(&read, field), "{field}");
    }
    let told = |request: &Value| json!([request["query"], column(&request["picked"], "name")]);
    read.as_array().unwrap().iter().map(told).collect()
}

fn bodies(sandbox: &Sandbox, file: &str) -> Vec<String> {
    sandbox.run(&format!("trace import {file}")).exits(0);
    let requests = sandbox.run("trace show --json").events("model_requested");
    requests.iter().map(|request| request["body"].to_string()).collect()
}

fn claude_asks(messages: Value) -> Value {
    let tools = json!([{"name": "Skill", "input_schema": {"type": "object"}}]);
    json!({"model": "m", "system": "Help.", "tools": tools, "messages": messages})
}

fn texts(role: &str, texts: &[&str]) -> Value {
    let blocks: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
    json!({"role": role, "content": blocks})
}

fn codex_asks(said: &[&str], marks: Value) -> Value {
    let input: Vec<_> = said.iter().map(|text| texts("user", &[text])).collect();
    let metadata = json!({"x-codex-turn-metadata": marks.to_string()});
    json!({"model": "m", "input": input, "tools": [{"type": "function", "name": "exec"}], "client_metadata": metadata})
}

#[test]
fn a_typed_skill_is_a_use_by_hand() {
    let sandbox = with_fixtures();
    assert_eq!(story(&sandbox, "typed-skill.jsonl"), json!([["/brew-tea green, two cups", []]]));
    sandbox.run("trace picks typed-skill.jsonl").says("You started brew-tea by hand");

    let markup = "<command-message>tidy</command-message>\n<command-name>/tidy</command-name>";
    sandbox.write(
        "claude.json",
        claude_asks(json!([texts("user", &[markup, "Tidy up."])])).to_string(),
    );
    let skill = "<skill>\n<name>tidy</name>\nTidy up.\n</skill>";
    sandbox.write("codex.json", codex_asks(&["$tidy now", skill], json!({})).to_string());
    for (file, typed) in [("claude.json", "/tidy"), ("codex.json", "$tidy now")] {
        let request = &picks(&sandbox, file)[0];
        assert_eq!(json!([request["query"], request["by_hand"]]), json!([typed, ["tidy"]]));
    }
}

#[test]
fn only_the_persons_words_are_the_message() {
    let sandbox = with_fixtures();
    let asked = "Find our tea notes, then tell me how to brew sencha";
    assert_eq!(
        story(&sandbox, "task-notification.jsonl"),
        json!([[asked, ["Agent"]], [asked, []], [asked, []]])
    );
    let own_command =
        ["<command-name>/model</command-name>", "<local-command-stdout>Set</local-command-stdout>"];
    for said in [
        &["This session is being continued from a previous conversation.", QUESTION][..],
        &[own_command[0], own_command[1], QUESTION, "<ide_selection>x</ide_selection>"],
        &[&format!(
            "# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\n{QUESTION}\n"
        )],
        &[&format!("<system-reminder>It is Monday.</system-reminder>\n{QUESTION}")],
        &[
            "Hello",
            &format!(
                "The user sent a new message while you were working:\n{QUESTION}\n\nThis is how Claude Code surfaces it."
            ),
        ],
    ] {
        sandbox.write("body.json", claude_asks(json!([texts("user", said)])).to_string());
        assert_eq!(picks(&sandbox, "body.json")[0]["query"], QUESTION, "{said:?}");
    }
}

#[test]
fn side_requests_are_no_turn_of_the_persons() {
    let sandbox = with_fixtures();
    let unknown = json!({"model": "m", "messages": [texts("system", &["Name this chat."]), texts("user", &["tea"])]});
    sandbox.write("unknown.jsonl", sandbox.read("warmup.jsonl") + &lines(&[unknown]));
    let turn = codex_asks(&[QUESTION], json!({"thread_source": "user", "request_kind": "turn"}));
    let title = codex_asks(&["Name it."], json!({"thread_source": "thread_title"}));
    let summary = codex_asks(&[QUESTION, "Sum up."], json!({"request_kind": "compaction"}));
    let helper = codex_asks(&["Look."], json!({"thread_source": "subagent"}));
    sandbox.write("codex.jsonl", lines(&[turn, title, summary, helper]));
    for file in ["suggestion.jsonl", "warmup.jsonl", "unknown.jsonl", "codex.jsonl"] {
        assert_eq!(story(&sandbox, file), json!([[QUESTION, []]]), "{file}");
    }
    assert_eq!(picks(&sandbox, "codex.jsonl:2")[0]["query"], "Look.");
}

#[test]
fn last_and_the_follower_stay_with_the_person() {
    let (sandbox, server) = (Sandbox::new(), Server::answering(|_, _| say("Done.")));
    let name_it = |said: &str| json!({"model": "m", "messages": [{"role": "system", "content": "Name it."}, user(said)]});
    let proxy = sandbox.watch(&server.url);
    let mut follower = sandbox.open("watch --follow");
    ask(&proxy.address, &[], &kitchen("Cook.", &[user(QUESTION)])).text();
    follower.then(QUESTION).then("Done.");
    ask(&proxy.address, &[], &name_it("A chat about leaves")).text();
    proxy.stop();
    assert!(!follower.settles().screen().contains("about leaves"));
    assert_eq!(picks(&sandbox, "last")[0]["query"], QUESTION);

    // An agent that has no tools at all is still the last one that was watched.
    let proxy = sandbox.watch(&server.url);
    ask(&proxy.address, &[], &name_it("Hello")).text();
    proxy.stop();
    assert_eq!(picks(&sandbox, "last")[0]["query"], "Hello");
}

#[test]
fn requests_are_counted_over_a_compaction() {
    let sandbox = with_fixtures();
    assert_eq!(story(&sandbox, "compaction.jsonl"), json!([["Hello", []], [QUESTION, []]]));
    let offered = column(&picks(&sandbox, "compaction.jsonl"), "offered");
    assert_eq!((column(&offered[0], "name"), &offered[1]), (vec![json!("brew-tea")], &json!([])));
    assert_eq!(picks(&sandbox, "compaction.jsonl:2")[0]["query"], QUESTION);
}

#[test]
fn printed_output_shows_its_picks_and_another_hosts_transcript_is_refused() {
    let sandbox = with_fixtures();
    let printed = sandbox.read("stream-json.jsonl");
    sandbox.write("list.json", format!("[{}]", Vec::from_iter(printed.lines()).join(",")));
    let wide: Vec<_> =
        format!("\u{feff}{printed}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write("wide.jsonl", wide);
    for file in ["stream-json.jsonl", "list.json", "wide.jsonl"] {
        assert_eq!(story(&sandbox, file), json!([["", ["brew-tea"]], ["", []]]), "{file}");
    }
    sandbox.run("trace picks list.json").says("neither the prompt nor what was on offer");
    let qwen = json!({"uuid": "u", "type": "assistant", "message": {"role": "model", "parts": [{"text": "Hi"}]}});
    sandbox.write("qwen.jsonl", lines(&[qwen]));
    sandbox.run("trace picks qwen.jsonl").exits(2).says("it has no model request");
}

#[test]
fn a_history_is_rebuilt_as_it_was_sent() {
    let sandbox = with_fixtures();
    let (first, later) = ("Read the menu", "And how do I brew sencha?");
    let in_blocks = sandbox
        .read("mid-turn.jsonl")
        .replace(&json!(later).to_string(), &texts("", &[later])["content"].to_string());
    sandbox.write("blocks.jsonl", in_blocks);
    for file in ["mid-turn.jsonl", "blocks.jsonl"] {
        assert_eq!(story(&sandbox, file), json!([[first, ["Read"]], [later, ["brew-tea"]]]));
        assert!(bodies(&sandbox, file)[1].contains(later));
    }
    let sent = bodies(&sandbox, "rolled-back.jsonl");
    assert!(sent[0].contains("Never use skills") && !sent[1].contains("Never use skills"));
    assert!(sent[1].contains("brew-tea") && !sent[1].contains("hot water"));
}

#[test]
fn proxies_logs_are_read_whole() {
    let sandbox = with_fixtures();
    let call =
        json!({"type": "function_call", "call_id": "c", "name": "get_order", "arguments": "{}"});
    let events = json!([{"type": "response.output_item.done", "item": call}, {"type": "response.completed", "response": {}}]);
    let tools = json!([{"type": "function", "name": "get_order"}]);
    let body = json!({"type": "response.create", "model": "m", "input": "Where is my order 7?", "tools": tools});
    sandbox.write(
        "tap.jsonl",
        lines(&[
            json!({"request": {"body": body}, "response": {"body": null, "ws_events": events}}),
        ]),
    );
    for file in ["claude-trace.jsonl", "litellm.jsonl", "tap.jsonl", "open-inference.json"] {
        assert_eq!(
            story(&sandbox, file),
            json!([["Where is my order 7?", ["get_order"]]]),
            "{file}"
        );
        assert_eq!(picks(&sandbox, file)[0]["offered"][0]["name"], "get_order");
    }
}

#[test]
fn openllmetrys_and_vercels_spans_give_the_same_request() {
    let schema = json!({"type": "object"});
    let traceloop = json!({
        "gen_ai.request.model": "m", "gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Order 7?",
        "gen_ai.prompt.2.role": "assistant", "gen_ai.prompt.2.tool_calls.0.id": "c",
        "gen_ai.prompt.2.tool_calls.0.name": "get", "gen_ai.prompt.2.tool_calls.0.arguments": "{}",
        "gen_ai.prompt.10.role": "tool", "gen_ai.prompt.10.tool_call_id": "c", "gen_ai.prompt.10.content": "Sent",
        "llm.request.functions.0.name": "get", "llm.request.functions.0.parameters": schema.to_string(),
        "gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.tool_calls.0.name": "get",
    });
    let messages = json!([
        texts("user", &["Order 7?"]),
        {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "c", "toolName": "get", "input": {}}]},
        {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c", "output": {"type": "text", "value": "Sent"}}]},
    ]);
    let vercel = json!({
        "ai.model.id": "m", "ai.prompt.messages": messages.to_string(),
        "ai.prompt.tools": [json!({"type": "function", "name": "get", "inputSchema": schema}).to_string()],
        "ai.response.toolCalls": json!([{"toolCallId": "d", "toolName": "get", "args": "{}"}]).to_string(),
    });
    let sent = [traceloop, vercel].map(|attributes| {
        let pair = |(key, value): (&String, &Value)| match value.as_array() {
            Some(list) => {
                json!({"key": key, "value": {"arrayValue": {"values": [{"stringValue": list[0]}]}}})
            }
            None => json!({"key": key, "value": {"stringValue": value}}),
        };
        let attributes: Vec<_> = attributes.as_object().unwrap().iter().map(pair).collect();
        let sandbox = Sandbox::new();
        sandbox.write(
            "s.json",
            json!({"resourceSpans": [{"scopeSpans": [{"spans": [{"attributes": attributes}]}]}]})
                .to_string(),
        );
        assert_eq!(story(&sandbox, "s.json"), json!([["Order 7?", ["get"]]]));
        bodies(&sandbox, "s.json")
    });
    assert_eq!(sent[0], sent[1]);
    assert!(sent[0][0].contains(r#"{"role":"tool","tool_call_id":"c","content":"Sent"}"#));
}

#[test]
fn a_folder_is_imported_once_with_its_own_times() {
    let sandbox = with_fixtures();
    let whole = sandbox.read("task-notification.jsonl");
    let start: String = whole.split_inclusive('\n').take(3).collect();
    sandbox.write("all/a/1.jsonl", [start.as_bytes(), b"{\"cut\": \"\xe8\x8c"].concat());
    sandbox.write("all/2.jsonl", sandbox.read("rolled-back.jsonl"));
    sandbox.write("all/meta.json", "{}");
    let import = || {
        sandbox.run("trace import all litellm.jsonl --json").exits(0).says("meta.json").json()["conversations"].take()
    };
    let ids = import();
    assert_eq!((import(), sandbox.files("data/traces").len()), (ids.clone(), 3));
    let listed = sandbox.run("trace list --json").json();
    assert_eq!(listed["traces"][0]["started"], "2030-06-03T09:00:04Z");

    sandbox.write("all/a/1.jsonl", whole);
    sandbox.run("trace import all/a").exits(0);
    assert_eq!(
        (picks(&sandbox, "last").as_array().unwrap().len(), sandbox.files("data/traces").len()),
        (3, 3)
    );
}

#[test]
fn a_conversation_that_went_on_here_is_not_replaced() {
    let sandbox = with_fixtures();
    let whole = sandbox.read("task-notification.jsonl");
    sandbox.write("s.jsonl", whole.split_inclusive('\n').take(5).collect::<String>());
    sandbox.run("trace import s.jsonl").exits(0);
    sandbox.run("run 'Which rooms are free tomorrow?' --resume").exits(0);
    sandbox.write("s.jsonl", whole);
    sandbox.run("trace import s.jsonl").exits(0);
    let traces: Vec<_> = sandbox
        .files("data/traces")
        .iter()
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    assert_eq!(
        (traces.len(), traces.iter().filter(|text| text.contains("Which rooms")).count()),
        (2, 1)
    );
}

#[test]
fn a_failed_import_leaves_nothing_and_a_long_log_needs_few_files_open() {
    let sandbox = with_fixtures();
    sandbox.run("trace import litellm.jsonl missing.jsonl").exits(2).says("missing.jsonl");
    assert!(sandbox.files("data/traces").is_empty());
    let many: Vec<_> =
        (0..200).map(|n| json!({"model": "m", "messages": [user(&format!("Q{n}"))]})).collect();
    sandbox.write("many.jsonl", lines(&many));
    let script = format!("ulimit -n 40; exec {BINARY} --data-dir data trace import many.jsonl");
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", &script])
        .current_dir(sandbox.path(""))
        .env_clear()
        .envs(sandbox.environment.clone());
    Output::from(shell.output().unwrap()).exits(0);
    assert_eq!(sandbox.files("data/traces").len(), 200);
}
