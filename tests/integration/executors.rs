//! Command, HTTP, MCP and instruction skills.

use crate::support::*;

#[test]
fn a_commands_failure_is_never_data() {
    let sandbox = Sandbox::new();
    for (script, expected) in [
        ("cat", json!({"status": "success", "data": {"n": 1}})),
        ("echo '{\"status\": \"ok\", \"n\": 2}'", json!({"status": "success", "data": {"n": 2}})),
        (
            "echo '{\"status\": \"success\", \"data\": {\"n\": 3}}'",
            json!({"status": "success", "data": {"n": 3}}),
        ),
        (
            "echo '{\"status\": \"failed\", \"error\": \"No disk\"}'",
            json!(["API_ERROR", "No disk Try later."]),
        ),
        (
            "echo '{\"n\": 1}'; echo 'Traceback: KeyError' >&2; exit 1",
            json!(["API_ERROR", "KeyError"]),
        ),
        ("true", json!(["OUTPUT_ERROR", "printed nothing"])),
        ("echo debug; echo '{\"n\": 1}'", json!(["OUTPUT_ERROR", "It printed: debug"])),
        ("echo '{\"m\": 1}'", json!(["OUTPUT_ERROR", "n: is required"])),
    ] {
        sandbox.script(
            "s",
            "effect: read\nreturns: {required: [n]}\non_error: {API_ERROR: Try later.}",
            script,
        );
        let envelope = sandbox.call("s --skills own", json!({"n": 1}));
        match expected[1].as_str() {
            Some(part) => assert!(
                envelope["error_code"] == expected[0]
                    && envelope["message"].as_str().unwrap().contains(part),
                "{envelope}"
            ),
            None => assert_eq!(envelope, expected),
        }
    }
}

#[test]
fn the_shorthand_runs_a_script_with_flags() {
    let sandbox = Sandbox::new();
    sandbox.skill("s", "input:\n  city: {type: string, required: true}\n  days: {type: int, default: 3}\noutput:\n  fields: [argv]");
    sandbox.write(
        "own/s/scripts/main.py",
        "import json, sys\nprint(json.dumps({'argv': sys.argv[1:]}))",
    );
    assert_eq!(
        sandbox.call("s --skills own", json!({"city": "a; rm b"}))["data"]["argv"],
        json!(["--city", "a; rm b", "--days", "3"])
    );
    assert_eq!(
        sandbox.call("s --skills own", json!({}))["error_code"],
        "MISSING_REQUIRED_PARAMETER"
    );
}

#[test]
fn an_http_skill_escapes_arguments_and_takes_secrets_from_the_environment() {
    let (sandbox, server) = (
        Sandbox::new().with_env("SHOP_TOKEN", "token-12345"),
        Server::scripted(vec![
            status(503, "busy"),
            status(200, json!({"echo": "token-12345"})),
            status(404, "gone"),
        ]),
    );
    let run = format!(
        "run: {{http: {{method: GET, url: '{}/items/{{id}}', headers: {{Authorization: 'Bearer ${{SHOP_TOKEN}}'}}}}}}",
        server.url
    );
    sandbox.skill("s", &format!("effect: read\nparameters: {{type: object, properties: {{id: {{type: string}}}}}}\n{run}"));
    assert_eq!(
        sandbox.call("s --skills own", json!({"id": "a/b?${SHOP_TOKEN}", "q": "x&y"}))["data"],
        json!({"echo": "[secret]"})
    );
    let head = server.last().head;
    assert!(
        head.starts_with("GET /items/a%2Fb%3F%24%7BSHOP_TOKEN%7D?q=x%26y ")
            && head.contains("Bearer token-12345"),
        "{head}"
    );
    assert_eq!(sandbox.call("s --skills own", json!({"id": "x"}))["error_code"], "NOT_FOUND");
    assert_eq!(sandbox.call("s --skills own", json!({"id": ".."}))["error_code"], "PARAM_ERROR");
}

#[test]
fn an_instruction_skill_is_whole_and_its_files_stay_inside_its_folder() {
    let (sandbox, body) = (Sandbox::new(), "Step. ".repeat(5000));
    sandbox.write("own/guide/SKILL.md", format!("---\ndescription: A guide.\n---\n{body}"));
    sandbox.write("own/guide/notes/a.md", "Inside");
    sandbox.write("outside.txt", "Outside");
    std::os::unix::fs::symlink(sandbox.path("outside.txt"), sandbox.path("own/guide/link"))
        .unwrap();
    let paths = [
        "notes/a.md",
        "../../outside.txt",
        "link",
        &sandbox.path("outside.txt").display().to_string(),
    ]
    .map(|path| ("read_skill_file", json!({"skill": "guide", "path": path})));
    let server = Server::scripted(vec![call("guide", json!({})), calls(&paths)]);
    sandbox.run(&format!("run hi --skills own {}", server.flags())).exits(0);
    let results = server.last().results();
    assert_eq!(
        (&results[0]["data"], &results[1]["data"]["text"]),
        (&json!({"instructions": body.trim(), "files": ["notes/a.md"]}), &json!("Inside"))
    );
    assert_eq!(column(&json!(results[2..]), "error_code"), ["NOT_FOUND"; 3]);
    assert_eq!((server.requests()[0].tools().len(), server.last().tools().len()), (1, 2));
}

fn with_mcp_server(protocol: &str) -> Sandbox {
    let (sandbox, script) = (Sandbox::new(), repository("tests/fixtures/mcp_server.py"));
    sandbox.write(
        "mcp.json",
        json!({"mcpServers": {"toy": {"command": "python3", "args": [script, protocol]}}})
            .to_string(),
    );
    sandbox
}

#[test]
fn mcp_tools_are_listed_page_by_page_under_both_protocols() {
    for protocol in ["earlier", "current"] {
        let sandbox = with_mcp_server(protocol);
        let skills = &sandbox.run("skills list --json --skills mcp.json").json()["skills"];
        assert_eq!(
            (column(skills, "name"), column(skills, "sensitive")),
            (
                ["read.pid", "crash", "hang"].map(Value::from).into(),
                [false, true, true].map(Value::from).into()
            ),
            "{protocol}"
        );
        assert!(sandbox.call("read.pid --skills mcp.json", json!({}))["data"]["pid"].is_number());
        sandbox.run("skills lint --skills mcp.json").exits(1).says("description-missing");
    }
}

#[test]
fn an_mcp_server_that_dies_or_hangs_is_restarted() {
    let sandbox = with_mcp_server("earlier");
    sandbox.settings("[overrides.hang]\ntimeout_seconds = 1");
    let server = Server::scripted(
        ["read_pid", "crash", "read_pid", "hang", "read_pid"]
            .map(|name| call(name, json!({})))
            .into(),
    );
    sandbox
        .run(&format!("run hi --yes --skills mcp.json {}", server.flags()))
        .exits(0)
        .says("stopped during the call")
        .says("out of cheese");
    let results = server.last().results();
    assert_eq!(
        (&results[1]["outcome_unknown"], &results[3]["error_code"]),
        (&json!(true), &json!("TIMEOUT_ERROR"))
    );
    let pids: std::collections::HashSet<_> =
        results.iter().filter_map(|result| result["data"]["pid"].as_u64()).collect();
    assert_eq!(pids.len(), 3);
    assert!(eventually(|| pids.iter().all(|pid| has_ended(&pid.to_string()))));
}
