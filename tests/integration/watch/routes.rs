//! Where `watch -- COMMAND` sends an agent's requests.
//!
//! A company's proxy stands in the way of every address that is not a mock's, and lets nothing by.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// Loads `.env` as dotenv does, and then asks as the SDK that its first argument names.
const AGENT: &str = r#"import os, sys, urllib.request as u
for line in open('.env', encoding='utf-8-sig') if os.path.exists('.env') else []:  # dotenv
    name, _, value = line.strip().removeprefix('export ').partition('=')
    os.environ.setdefault(name, value.split(' #')[0].strip('"'))
get = os.environ.get
url, headers = {
    'openai': (f"{get('OPENAI_BASE_URL')}/chat/completions", {'authorization': f"Bearer {get('OPENAI_API_KEY', get('OTHER_KEY'))}"}),
    'litellm': (f"{get('OPENAI_BASE_URL') or get('OPENAI_API_BASE')}/chat/completions", {}),
    'azure': (f"{get('OPENAI_BASE_URL') or get('AZURE_OPENAI_ENDPOINT', '') + '/openai'}/deployments/d/chat/completions?api-version=1", {'api-key': 'azure-key-123'}),
    'vercel': (f"{get('ANTHROPIC_BASE_URL')}/messages", {}),
}[sys.argv[1]]
try:
    u.urlopen(u.Request(url, b'{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}', headers)).read()
except u.HTTPError as error:
    print(error.code, error.read())
"#;

struct Scene {
    sandbox: Sandbox,
    gateway: Server,
    way_out: Server,
}

fn scene(environment: &[(&str, &str)]) -> Scene {
    let (gateway, way_out) =
        (Server::scripted(Vec::new()), Server::answering(|_, _| status(403, "")));
    let mut sandbox = Sandbox::new().with_env("HTTPS_PROXY", &way_out.url);
    for (name, value) in environment {
        sandbox = sandbox.with_env(name, &value.replace("GATEWAY", &gateway.url));
    }
    sandbox.write("agent.py", AGENT);
    Scene { sandbox, gateway, way_out }
}

fn lines(server: &Server) -> Vec<String> {
    let line = |request: &Request| request.head.split(" HTTP/").next().unwrap().to_owned();
    server.requests().iter().map(line).collect()
}

fn program(sandbox: &Sandbox, name: &str, text: &str) {
    sandbox.write(name, text);
    std::fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn a_gateway_in_an_env_file_gets_the_requests() {
    for key in [&[][..], &[("OPENAI_API_KEY", "gateway-key-123")]] {
        let Scene { sandbox, gateway, way_out } = scene(key);
        let address = format!("export OPENAI_BASE_URL=\"{}/api/v1\" # ours", gateway.url);
        sandbox.write(".env", format!("\u{feff}NOTE=it's ours\r\n{address}\r\n"));
        sandbox.write(".env.example", "OPENAI_BASE_URL=https://example.com");
        let output = sandbox.run("watch -- python3 agent.py openai").says("Recorded 1 request");
        output.says(&format!("Forwarding to {}/api/v1 (OPENAI_BASE_URL in ", gateway.url));
        assert_eq!(lines(&gateway), ["POST /api/v1/chat/completions"]);
        assert!(way_out.requests().is_empty());
    }
}

#[test]
fn an_env_file_that_the_agent_may_not_load_is_not_guessed_at() {
    let Scene { sandbox, gateway, .. } = scene(&[("OPENAI_API_KEY", "sk-proj-123456")]);
    sandbox.write(".env", format!("OPENAI_BASE_URL={}", gateway.url));
    sandbox.run("watch -- touch ran").exits(2).says("nothing shows").says("pass --upstream");
    sandbox.write(".env.production", "OPENAI_BASE_URL=http://127.0.0.1:1");
    sandbox.run("watch -- touch ran").exits(2).says("different values");
    assert!(!sandbox.path("ran").exists());
    let named = sandbox.run("watch -- true --env-file=.env.production").exits(0);
    named.says("Forwarding to http://127.0.0.1:1 ");
}

#[test]
fn no_variable_of_ours_takes_a_client_from_its_own() {
    for (name, client, path) in [
        ("AZURE_OPENAI_ENDPOINT", "azure", "/openai/deployments/d/chat/completions?api-version=1"),
        ("OPENAI_API_BASE", "litellm", "/chat/completions"),
        ("ANTHROPIC_BASE_URL", "vercel", "/messages"),
    ] {
        let Scene { sandbox, gateway, way_out } = scene(&[(name, "GATEWAY")]);
        sandbox.run(&format!("watch -- python3 agent.py {client}")).says("Recorded 1 request");
        assert_eq!(lines(&gateway), [format!("POST {path}")]);
        assert!(way_out.requests().is_empty());
    }
}

#[test]
fn a_request_that_is_not_meant_for_the_default_is_refused() {
    for (environment, command) in [
        (("OTHER_KEY", "gateway-key-123"), "openai"),
        (("OPENAI_API_KEY", "sk-or-v1-123456"), "openai"),
        (("OPENAI_API_KEY", "sk-1234567"), "openai 'get(OPENAI_BASE_URL, https://gateway.test)'"),
        (("OPENAI_API_KEY", "sk-proj-123456"), "azure"),
        (("OPENAI_API_KEY", "sk-proj-123456"), "litellm"),
    ] {
        let Scene { sandbox, way_out, .. } = scene(&[environment]);
        let output = sandbox.run(&format!("watch -- python3 agent.py {command}"));
        assert!(output.stdout.starts_with("403") && output.stdout.contains("--upstream"));
        output.says("Forwarding to https://api.openai.com (the default)");
        assert!(way_out.requests().is_empty(), "{environment:?}");
    }
}

#[test]
fn messages_without_a_version_gets_one() {
    let Scene { sandbox, gateway, .. } = scene(&[]);
    sandbox.run(&format!("watch --upstream {} -- python3 agent.py vercel", gateway.url));
    assert_eq!(lines(&gateway), ["POST /v1/messages"]);
}

/// Takes the last `--settings` over the project's, and both over the environment.
const CLAUDE: &str = r#"#!/usr/bin/env python3
import json, os, sys, urllib.request as u
given = [value for flag, value in zip(sys.argv, sys.argv[1:]) if flag == '--settings'][-1:]
for layer in [*filter(os.path.exists, ['.claude/settings.json']), *given]:
    os.environ |= json.loads(layer if layer[0] == '{' else open(layer).read())['env']
print(os.environ.get('MINE'), sys.argv)
url = os.environ.get('ANTHROPIC_BASE_URL', '') + '/v1/messages'
if 'CLAUDE_CODE_USE_VERTEX' in os.environ:
    url = os.environ['ANTHROPIC_VERTEX_BASE_URL'] + '/projects/p/locations/global/publishers/anthropic/models/opus%401:streamRawPredict'
u.urlopen(url, b'{"anthropic_version": "vertex-2023-10-16", "messages": [{"role": "user", "content": "Hi"}]}').read()
"#;

#[test]
fn claude_code_is_watched_whatever_its_settings_hold() {
    let Scene { sandbox, gateway, way_out } = scene(&[]);
    program(&sandbox, "claude", CLAUDE);
    let own = json!({"env": {"ANTHROPIC_BASE_URL": gateway.url, "MINE": "kept"}});
    sandbox.write("own.json", own.to_string());
    let proxied = json!({"env": {"http_proxy": way_out.url, "no_proxy": "intranet"}});
    sandbox.write(".claude/settings.json", proxied.to_string());
    sandbox
        .run(&format!("watch -- ./claude --settings {}", quote(&own)))
        .says("kept [")
        .says("Recorded 1");
    let output = sandbox.run("watch -- ./claude --settings=own.json").says("Recorded 1");
    assert_eq!(
        output.stdout.matches("kept").count(),
        1,
        "a file's values stay out of the arguments"
    );
    assert_eq!((gateway.requests().len(), way_out.requests().len()), (2, 0));

    // Our own connection goes through the proxy that only its settings name.
    let inner = Server::answering(|_, _| status(403, ""));
    sandbox.write(".claude/settings.json", json!({"env": {"HTTPS_PROXY": inner.url}}).to_string());
    sandbox.run("watch --upstream https://127.0.0.1:1 -- ./claude");
    assert_eq!(lines(&inner), ["CONNECT 127.0.0.1:1"]);
}

#[test]
fn claude_code_on_a_cloud_is_recorded_or_told_at_once() {
    let vertex = [("CLAUDE_CODE_USE_VERTEX", "1"), ("ANTHROPIC_VERTEX_BASE_URL", "GATEWAY/v1")];
    let Scene { sandbox, gateway, .. } = scene(&vertex);
    program(&sandbox, "claude", CLAUDE);
    sandbox.run("watch -- ./claude").says("Recorded 1 request");
    assert!(lines(&gateway)[0].starts_with("POST /v1/projects/p/"));
    assert_eq!(sandbox.all_picks()[0][0]["model"], "opus@1");

    let sandbox = Sandbox::new().with_env("CLAUDE_CODE_USE_BEDROCK", "1");
    for (name, cause) in [("claude", "CLAUDE_CODE_USE_BEDROCK"), ("gemini", "does not read")] {
        program(&sandbox, name, "#!/bin/sh\necho STARTED >&2");
        let said = sandbox.run(&format!("watch -- ./{name}")).exits(0).stderr;
        let (before, after) = said.split_once("STARTED").unwrap();
        assert!(before.contains(cause) && after.contains(cause), "{said}");
    }
}

#[test]
fn codexs_profiles_and_built_in_providers_are_followed() {
    let sandbox = Sandbox::new().with_env("CODEX_OSS_PORT", "1");
    program(&sandbox, "codex", "#!/bin/sh\necho \"$CODEX_OSS_BASE_URL|$OPENAI_BASE_URL|$*\"");
    let settings = "model_provider = 'ollama'\n[profiles.work]\nmodel_provider = 'openai'\nopenai_base_url = 'http://127.0.0.1:2/v1'";
    sandbox.write("home/.codex/config.toml", settings);
    let local = sandbox.run("watch -- ./codex exec").says("to http://localhost:1/v1 ").stdout;
    assert!(local.starts_with("http://127.0.0.1:") && local.ends_with("/v1||exec\n"), "{local}");
    sandbox
        .run("watch -- ./codex -p work")
        .says("to http://127.0.0.1:2/v1 ")
        .says("-c openai_base_url");
    let unknown =
        sandbox.run("watch -- ./codex -c model_provider=amazon-bedrock").says("trace import");
    assert_eq!(unknown.stdout, "||-c model_provider=amazon-bedrock\n");
}

#[test]
fn an_env_file_that_the_script_names_is_found() {
    let Scene { sandbox, gateway, .. } = scene(&[("OPENAI_API_KEY", "gateway-key-123")]);
    sandbox.write("agent.py", AGENT.replace("'.env'", "'config/prod.env'"));
    sandbox.write("config/prod.env", format!("OPENAI_BASE_URL={}", gateway.url));
    sandbox.write(".env", "OPENAI_BASE_URL=http://127.0.0.1:1");
    sandbox.run("watch -- python3 agent.py openai").exits(0);
    assert_eq!(lines(&gateway), ["POST /chat/completions"]);
}
