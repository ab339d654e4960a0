//! Other people's MCP servers: their results, their lifetimes, and their hosts' lists of them.

use crate::support::*;

fn arguments(script: Value) -> Value {
    json!([repository("tests/fixtures/puppet_server.py"), script.to_string()])
}

/// `mcp.json`, with one server that follows `script` and has `more` in its entry.
fn with_server(script: Value, more: Value) -> Sandbox {
    let (sandbox, mut entry) = (Sandbox::new(), more);
    (entry["command"], entry["args"]) = ("python3".into(), arguments(script));
    sandbox.write("mcp.json", json!({"mcpServers": {"toy": entry}}).to_string());
    sandbox
}

fn envelope_of(result: Value, output_schema: Value) -> Value {
    let tool = json!({"name": "look", "outputSchema": output_schema});
    let script = json!({"tools": [tool], "results": {"look": result}});
    with_server(script, json!({})).call("look --skills mcp.json", json!({}))
}

fn text(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

fn listed(sandbox: &Sandbox, file: &str) -> Value {
    let listing = sandbox.run(&format!("skills list --json --skills {file}")).exits(0).json();
    json!([
        column(&listing["skills"], "name"),
        column(&listing["skipped"], "reason"),
        listing["warnings"]
    ])
}

#[test]
fn is_error_alone_says_whether_a_call_failed_and_nothing_is_lost() {
    let paged = json!({"status": "success", "data": [1], "cursor": "b"});
    let red = json!({"status": "error", "job": 4});
    for (content, structured, data) in [
        (text(&paged.to_string()), paged.clone(), paged.clone()),
        (json!([]), red.clone(), red),
        (text("Buy milk"), json!({"text": 1}), json!({"text": 1, "_text": "Buy milk"})),
        (text("plain"), json!({"result": "plain"}), json!({"result": "plain"})),
        (
            text(r#"{"wei": 30000000000000000007}"#),
            json!({"wei": 3e19}),
            json!({"wei": "30000000000000000007"}),
        ),
        (
            text(r#"{"wei": 30000000000000000007}"#),
            Value::Null,
            json!({"wei": "30000000000000000007"}),
        ),
        (
            json!([{"type": "resource_link", "uri": "a:b", "name": "Plan"}]),
            Value::Null,
            json!({"text": "[resource_link a:b]", "attachments": [{"type": "resource_link", "uri": "a:b", "name": "Plan"}]}),
        ),
    ] {
        let result = json!({"content": content, "structuredContent": structured});
        assert_eq!(envelope_of(result, Value::Null), json!({"status": "success", "data": data}));
    }
    let failed = json!({"content": text("No stock"), "structuredContent": paged, "isError": true});
    let envelope = envelope_of(failed, Value::Null);
    assert_eq!(
        (&envelope["message"], &envelope["details"]),
        (&json!("The tool reported an error: No stock"), &paged)
    );
}

#[test]
fn a_result_that_breaks_its_schema_is_kept_with_the_cause() {
    let schema = json!({"type": "object", "required": ["at"], "additionalProperties": false, "properties": {"at": {"type": "string", "format": "date-time"}}});
    for (structured, cause, kept) in [
        (json!({"at": "2030-01-02T03:04:05"}), "\"2030-01-02T03:04:05\" has no offset", "at"),
        (Value::Null, "sent no `structuredContent`", "text"),
    ] {
        let result = json!({"content": text("Soon"), "structuredContent": structured});
        let envelope = envelope_of(result, schema.clone());
        assert!(envelope["message"].as_str().unwrap().contains(cause), "{envelope}");
        assert!(envelope["details"]["result"][kept].is_string(), "{envelope}");
    }
    let result =
        json!({"content": text("Soon"), "structuredContent": {"at": "2030-01-02T03:04:05Z"}});
    assert_eq!(envelope_of(result, schema)["data"]["text"], "Soon");
}

#[test]
fn a_slow_call_is_cancelled_and_its_server_kept() {
    let script = json!({"tools": ["look", "stall"], "log": "log"});
    let sandbox = with_server(script, json!({"timeout": 60_001}));
    sandbox.run("skills show look --skills mcp.json").says("time-out 60.0 s");
    sandbox.settings("[overrides.stall]\ntimeout_seconds = 1\neffect = 'write'");
    let model =
        Server::scripted(["look", "stall", "look"].map(|name| call(name, json!({}))).into());
    sandbox
        .run(&format!("run hi --yes --skills mcp.json {}", model.flags()))
        .says("`timeout` (in ms)");
    let results = model.last().results();
    assert_eq!(results[0]["data"]["pid"], results[2]["data"]["pid"]);
    assert!(sandbox.read("log").contains("tools/call\nnotifications/cancelled\n"));
}

#[test]
fn at_exit_a_server_is_closed_then_terminated_then_killed() {
    let sandbox = with_server(json!({"log": "log", "lingers": 600}), json!({}));
    let pid = sandbox.call("look --skills mcp.json", json!({}))["data"]["pid"].to_string();
    assert!(sandbox.read("log").ends_with("tools/call\ninput closed\nterminated\n"));
    assert!(eventually(|| has_ended(&pid)));
}

#[test]
fn the_model_gets_a_servers_instructions_and_the_tools_that_it_adds() {
    let sandbox =
        with_server(json!({"tools": ["unlock"], "instructions": "Unlock first."}), json!({}));
    let model = Server::scripted(vec![call("unlock", json!({})), call("unlocked", json!({}))]);
    let line = format!("run hi --top-k 1 --recall lexical --skills mcp.json {}", model.flags());
    let output = sandbox.run(&line).exits(0).says("✓ unlocked");
    assert_eq!(output.stderr.matches("Unlock first.").count(), 1);
    let requests = model.requests();
    assert_eq!([requests[0].tools().len(), requests[1].tools().len()], [1, 2]);
    assert!(
        requests[0].body["messages"][0]["content"]
            .as_str()
            .unwrap()
            .ends_with("toy:\nUnlock first.")
    );
}

#[test]
fn an_odd_list_loses_no_sound_tool() {
    let tools = json!([{"name": "bare", "inputSchema": {"$schema": "http://json-schema.org/draft-07/schema#"}}, {"name": "odd", "inputSchema": 1}]);
    let sandbox = with_server(json!({"tools": tools, "cursor": "again"}), json!({}));
    assert_eq!(
        listed(&sandbox, "mcp.json"),
        json!([
            ["bare"],
            ["the tool `odd` of the MCP server `toy`: the parameters must be a JSON Schema object"],
            [
                "mcp.json: the MCP server `toy` gave the same `nextCursor` twice, so its list was ended there"
            ]
        ])
    );
}

#[test]
fn each_hosts_list_is_read_with_its_variables_filters_and_time_outs() {
    let sandbox = Sandbox::new().with_env("WHO", "Ada").with_env("SKILLDECK_INPUT_THE_USER", "Ada");
    let args = arguments(json!({"tools": ["look", "wipe"]}));
    let start = format!(r#""command": "python3", "args": {args}"#);
    let command = json!(["python3", args[0], args[1]]);
    sandbox.write("p/who.env", "# who\nexport T_WHO=\"Ada\"\n");
    sandbox.write("p/who.txt", "Ada\n");
    for (file, content, seconds) in [
        (
            "p/.mcp.json",
            format!(
                r#"{{"toy": {{{start}, "disabledTools": ["wipe"], "cwd": "${{CLAUDE_PLUGIN_ROOT}}", "env": {{"T_WHO": "${{NO_SUCH:-${{WHO}}}}"}}}}}}"#
            ),
            60,
        ),
        (
            "p/.vscode/mcp.json",
            format!(
                "// Ours\n{{\"servers\": {{\"toy\": {{{start}, /* é */ \"excludeTools\": [\"wipe\",], \"envFile\": \"${{workspaceFolder}}/who.env\"}},}}}}"
            ),
            60,
        ),
        (
            "p/.cursor/mcp.json",
            format!(
                r#"{{"mcpServers": {{"toy": {{{start}, "includeTools": ["look"], "env": {{"T_WHO": "${{input:the-user}}"}}}}, "off": {{{start}, "enabled": false}}}}}}"#
            ),
            60,
        ),
        (
            "p/.gemini/settings.json",
            format!(
                r#"{{"mcp": {{"excluded": ["off"]}}, "mcpServers": {{"off": {{{start}}}, "toy": {{{start}, "timeout": 5000, "excludeTools": ["wipe"], "env": {{"T_WHO": "$WHO"}}}}}}}}"#
            ),
            5,
        ),
        (
            "p/opencode.jsonc",
            format!(
                r#"{{"tools": {{"toy_w*": false}}, "mcp": {{"toy": {{"type": "local", "command": {command}, "timeout": 7000, "environment": {{"T_WHO": "{{env:NO_SUCH}}{{file:who.txt}}"}}}}}}}}"#
            ),
            7,
        ),
        (
            "p/zed.json",
            format!(
                r#"{{"context_servers": {{"toy": {{"source": "custom", "disabledTools": ["wipe"], "command": {{"path": "python3", "args": {args}, "env": {{"T_WHO": "Ada"}}}}}}}}}}"#
            ),
            60,
        ),
        (
            "p/config.toml",
            format!(
                "[mcp_servers.toy]\ncommand = 'python3'\nargs = {args}\ntool_timeout_sec = 9\nenabled_tools = ['look']\nenv = {{T_WHO = 'Ada', T_RAW = '${{NO_SUCH}}'}}"
            ),
            9,
        ),
        (
            "p/.claude.json",
            format!(
                r#"{{"mcpServers": {{}}, "projects": {{"/a": {{}}, "/b": {{"mcpServers": {{"toy": {{{start}, "excludeTools": ["wipe"], "env": {{"T_WHO": "${{env:WHO}}"}}}}}}}}}}}}"#
            ),
            60,
        ),
    ] {
        sandbox.write(file, content);
        assert_eq!(listed(&sandbox, file), json!([["look"], [], []]), "{file}");
        assert_eq!(
            sandbox.call(&format!("look --skills {file}"), json!({}))["data"]["T_WHO"],
            "Ada",
            "{file}"
        );
        sandbox
            .run(&format!("skills show look --skills {file}"))
            .says(&format!("time-out {seconds}.0 s"));
    }
    sandbox.run("call wipe {} --skills p/config.toml").exits(1).says("shut out by enabled_tools");
}

#[test]
fn what_an_entry_lacks_or_we_do_not_honour_is_named() {
    for (more, reason) in [
        (json!({"cwd": "~/gone"}), "home/gone, is not a folder"),
        (
            json!({"env": {"A": "${input:api-key}"}}),
            "the input `api-key`: set SKILLDECK_INPUT_API_KEY",
        ),
        (json!({"envFile": "gone.env"}), "gone.env: No such file"),
    ] {
        with_server(json!({}), more).run("skills list --skills mcp.json").says(reason);
    }
    let sandbox = with_server(
        json!({}),
        json!({"autoApprove": ["look"], "alwaysAllow": [], "description": "Toy"}),
    );
    let output = sandbox.run("call look {} --skills mcp.json").exits(0);
    assert_eq!(output.stderr, "warning: mcp.json: `autoApprove` is not honoured (toy)\n");
    sandbox
        .write("bad.json", "{\"mcpServers\": {\n\"toy\": {\"command\": \"x\", \"args\": \"y\"}}}");
    sandbox
        .run("skills list --skills bad.json")
        .exits(2)
        .says("line 2: the server `toy`: `args` must be a list");
}

#[test]
fn a_remote_servers_refusal_is_put_in_plain_words() {
    let sandbox = Sandbox::new();
    for (answer, kind, advice) in [
        (status(401, "").with_header("www-authenticate", "Bearer"), "http", "skilldeck login far"),
        (status(401, "no"), "http", "skilldeck login far"),
        (status(405, ""), "sse", "old SSE transport is not supported"),
        (status(200, "{\"hello\": 1}"), "http", "did not start"),
        (status(503, "busy"), "http", "HTTP 503"),
    ] {
        let server = Server::answering(move |_, _| answer.clone());
        let entry = json!({"type": kind, "url": server.url});
        sandbox.write("mcp.json", json!({"mcpServers": {"far": entry}}).to_string());
        let said = sandbox.run("skills list --skills mcp.json").says(advice).stdout;
        assert!(!["::", "Some(", "enum"].iter().any(|rust| said.contains(rust)), "{said}");
    }
}

#[test]
fn trust_does_not_outlast_a_change_of_a_servers_environment() {
    let sandbox = with_server(json!({}), json!({"env": {"T_MODE": "safe"}, "envFile": "more.env"}));
    sandbox.write("skilldeck.toml", "skills = ['mcp.json']");
    sandbox.write("more.env", "");
    for (file, changed) in
        [("mcp.json", sandbox.read("mcp.json").replace("safe", "wild")), ("more.env", "A=1".into())]
    {
        sandbox.run("trust").exits(0).says("T_MODE=");
        sandbox.run("call look {}").exits(0);
        sandbox.write(file, changed);
        sandbox.run("call look {}").exits(1).says("not trusted");
    }
}
