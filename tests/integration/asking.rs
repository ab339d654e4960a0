//! Naming an agent as a recording, where it cannot be run. `tests/python` runs the real ones.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// A sandbox whose `PATH` has one program, `claude`, which is this shell script.
fn with_claude(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("bin/claude", format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(sandbox.path("bin/claude"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = sandbox.path("bin").display().to_string();
    sandbox.with_env("PATH", &path)
}

#[test]
fn a_missing_agent_is_looked_for_on_the_path_and_a_file_needs_its_folder() {
    let sandbox = with_claude("");
    sandbox.write("codex", json!({"model": "m", "input": "From the file"}).to_string());
    sandbox.run("trace picks codex").exits(2).says("`codex` is not on PATH").says("./codex");
    sandbox.run("trace picks ./codex").exits(0).says("From the file");
}

#[test]
fn an_agent_that_gives_up_is_quoted() {
    let output = with_claude("echo 'error: unknown option' >&2; exit 1").run("trace picks claude");
    output.exits(2).says("hooks and MCP servers").says("before it sent a request: error: unknown");
}

#[test]
fn via_is_refused_where_it_would_do_nothing() {
    let sandbox = with_claude("echo > started");
    sandbox.write("cases.jsonl", r#"{"query": "Tea?", "expect": []}"#);
    sandbox.run("eval cases.jsonl --via codex").exits(2).says("claude");
    sandbox.run("eval cases.jsonl --via claude --from codex").exits(2).says("--via claude");
    sandbox.run("eval cases.jsonl --via claude --no-model").exits(2).says("--no-model");
    sandbox.run("eval cases.jsonl --via claude --provider ollama").exits(2).says("--provider");
    sandbox.run("skills list --via claude").exits(2);
    assert!(!sandbox.path("started").exists());
}
