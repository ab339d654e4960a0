//! Input and conditions that must not cost an agent its connection, or a recording its truth.

use std::io::{BufRead, BufReader};
use std::process::Command;

use crate::support::*;

/// Eight operators, each with two operands that are expressions again.
fn expressions() -> Value {
    let inner = json!({"$ref": "#/$defs/expression"});
    let operator = |name: &&str| json!({"type": "object", "required": ["op", "left", "right"], "properties": {"op": {"const": name}, "left": inner, "right": inner}});
    let operators = ["add", "sub", "mul", "div", "and", "or", "lt", "gt"];
    let forms: Vec<_> = operators.iter().map(operator).chain([json!({"type": "number"})]).collect();
    json!({"type": "object", "properties": {"sum": inner, "digits": {"type": "integer"}}, "required": ["digits"], "$defs": {"expression": {"anyOf": forms}}})
}

fn nested(depth: usize, leaf: Value) -> Value {
    (0..depth).fold(leaf, |left, _| json!({"op": "lt", "left": left, "right": 1}))
}

#[test]
fn a_deep_fault_under_a_recursive_union_is_found_and_named() {
    let arguments = json!({"sum": nested(30, json!("x"))});
    let faults = [json!("digits"), json!(format!("sum{}", ".left".repeat(30)))];
    let (sandbox, server) =
        (Sandbox::new(), Server::scripted(vec![call("weigh", arguments.clone())]));
    let (proxy, mut body) = (sandbox.watch(&server.url), kitchen("Help.", &[user("Add")]));
    body["tools"][0]["function"]["parameters"] = expressions();
    ask(&proxy.address, &[], &body).text();
    assert_eq!(column(&proxy.stop().events("call_faulted")[0]["problems"], "field"), faults);

    sandbox.script("add", &format!("effect: read\nparameters: {}", expressions()), "echo 1");
    let refusal = sandbox.call("add --skills own", arguments).to_string();
    assert!(faults.iter().all(|field| refusal.contains(&field.to_string())), "{refusal}");
    let valid = json!({"sum": nested(30, json!(1)), "digits": "2"});
    assert_eq!(sandbox.call("add --skills own", valid)["status"], "success");
}

#[test]
fn half_an_emoji_stops_nothing() {
    let cut = |text: String| text.replace("CUT", r"\ud83d");
    let replies =
        [say("Yes CUT"), call("weigh", json!(cut(r#"{"grams": 5, "note": "CUT"}"#.into())))];
    let replies = replies.map(|reply| Response { body: cut(reply.body.clone()), ..reply });
    let (sandbox, server) = (Sandbox::new(), Server::scripted(replies.into()));
    let proxy = sandbox.watch(&server.url);
    for text in ["One CUT", "Two"] {
        let body = cut(kitchen("Help.", &[user(text)]).to_string());
        send(&proxy.address, "POST /v1/chat/completions", &[], body.as_bytes()).text();
        assert_eq!(server.last().bytes, body.as_bytes());
    }
    let output = proxy.stop().says("Recorded 2 requests");
    assert_eq!(output.events("user_message")[0]["text"], "One \u{fffd}");
    assert_eq!(output.events("model_replied")[0]["reply"]["text"], "Yes \u{fffd}");
    assert_eq!(output.events("call_started")[0]["arguments"]["note"], "\u{fffd}");

    sandbox.script("cut", "effect: read", r#"printf '%s' '{"text": "a\ud83d"}'"#);
    assert_eq!(sandbox.call("cut --skills own", json!({}))["data"], json!({"text": "a\u{fffd}"}));

    let result = json!({"content": [{"type": "text", "text": "aCUT"}]});
    let script = json!({"tools": [{"name": "look"}], "results": {"look": result}}).to_string();
    let arguments = json!([repository("tests/fixtures/puppet_server.py"), cut(script)]);
    let entry = json!({"command": "python3", "args": arguments});
    sandbox.write("mcp.json", json!({"mcpServers": {"toy": entry}}).to_string());
    assert_eq!(sandbox.call("look --skills mcp.json", json!({}))["data"]["text"], "a\u{fffd}");
}

/// A `watch --json` whose output is read no further than its first line, and its address.
fn unread(mut command: Command) -> (std::process::Child, String) {
    let mut child = command.spawn().unwrap();
    let mut first = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut first).unwrap();
    let address = first.parse::<Value>().unwrap()["url"].as_str().unwrap().replace("http://", "");
    (child, address)
}

fn terminate(mut child: std::process::Child) -> String {
    Command::new("kill").arg(child.id().to_string()).status().unwrap();
    let has_ended = eventually(|| child.try_wait().unwrap().is_some());
    let _ = child.kill();
    assert!(has_ended);
    std::io::read_to_string(child.stderr.take().unwrap()).unwrap()
}

#[test]
fn an_unread_pipe_does_not_keep_it_from_ending() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(Vec::new()));
    let (child, address) =
        unread(sandbox.command(&format!("watch --json --upstream {}", server.url)));
    ask(&address, &[], &kitchen(&"Help. ".repeat(50_000), &[user("Hi")])).text();
    let said = terminate(child);
    assert!(said.contains("Recorded 1 request") && said.contains("went unprinted"), "{said}");
}

#[test]
fn a_disk_that_fills_on_the_last_reply_is_mentioned() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![say(&"Long. ".repeat(20_000))]));
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 64; exec "$@""#, "sh", BINARY]);
    limited.args(sandbox.arguments(&format!("watch --json --upstream {}", server.url)));
    limited.current_dir(sandbox.path("")).env_clear().envs(sandbox.environment.clone());
    limited.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
    let (mut child, address) = unread(limited);
    let events = child.stdout.take().unwrap();
    std::thread::spawn(|| std::io::read_to_string(events));
    ask(&address, &[], &kitchen("Help.", &[user("Hi")])).text();
    assert!(terminate(child).contains("1× not stored, or stored only in part"));
}

#[test]
fn after_a_flood_the_summary_accounts_for_every_request() {
    const SENT: usize = 60;
    let all_in = std::sync::Barrier::new(SENT);
    let server = Server::answering(move |_, _| {
        all_in.wait();
        say("Done.")
    });
    let sandbox = Sandbox::new();
    let proxy = sandbox.watch(&server.url);
    let body = kitchen("Help.", &[user("Hi")]).to_string() + &" ".repeat(1 << 20);
    std::thread::scope(|scope| {
        for _ in 0..SENT {
            let post = || send(&proxy.address, "POST /v1/chat/completions", &[], body.as_bytes());
            scope.spawn(move || assert_eq!(post().text(), say("Done.").body));
        }
    });
    let output = proxy.stop();
    let stored = sandbox.files("data/traces").len();
    let output = output.says(&format!("Recorded {stored} requests"));
    let warning = format!("missed {} of the {SENT} model requests", SENT - stored);
    assert_eq!(output.stderr.contains(&warning), stored < SENT, "{}", output.stderr);
}

#[cfg(target_os = "linux")]
#[test]
fn an_export_needs_less_memory_than_it_writes() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(Vec::new()));
    let (proxy, system) = (sandbox.watch(&server.url), "Help. ".repeat(20_000));
    let mut said = Vec::new();
    for turn in 0..60 {
        said.push(user(&format!("Turn {turn}")));
        ask(&proxy.address, &[], &kitchen(&system, &said)).text();
        said.push(json!({"role": "assistant", "content": "All done."}));
    }
    proxy.stop().says("60 requests in 1 conversation");
    // Its peak so far, once the format's first bytes have come and while the pipe holds the rest up.
    let peak_of = |format: &str| {
        let mut export =
            sandbox.command(&format!("trace export --format {format}")).spawn().unwrap();
        let mut output = BufReader::new(export.stdout.take().unwrap());
        output.fill_buf().unwrap();
        let status = std::fs::read_to_string(format!("/proc/{}/status", export.id())).unwrap();
        let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        let written = std::io::read_to_string(output).unwrap();
        assert!(export.wait().unwrap().success() && written.parse::<Value>().is_ok());
        (peak.parse::<usize>().unwrap() * 1024, written.len())
    };
    let ((baseline, _), (peak, written)) = (peak_of("openai"), peak_of("otlp"));
    assert!(peak < baseline + written / 2, "{peak} against {baseline}, for {written}");
}
