//! Settings, profiles, trust and `doctor`.

use crate::support::*;

#[test]
fn a_bad_setting_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    for (content, cause) in [
        (
            "\u{feff}# mine\r\nmodle = 'x'\r\n",
            "line 2: unknown key `modle`; the nearest known one is `model`",
        ),
        (
            "[smtp]\nhost = 'h'\nprot = 25",
            "line 3: unknown key `prot`; the nearest known one is `port`",
        ),
        ("top_k = 'ten'", "line 1: invalid type"),
        ("version = 2\nfuture = 1", "from a newer Skilldeck"),
        ("[lint]\noff = ['no-ownr']", "line 2: there is no lint rule `no-ownr`"),
    ] {
        sandbox.write("skilldeck.toml", content);
        sandbox.run("skills list").exits(2).says("skilldeck.toml").says(cause);
    }
}

#[test]
fn a_misspelt_tag_or_override_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("skills list --tag meting").exits(2).says("the nearest is `meeting`");
    sandbox.settings("[overrides.of_another_library]\nsensitive = true");
    sandbox.run("skills list").exits(0);
    sandbox.settings("[overrides.list_reminder]\nsensitive = true");
    sandbox.run("skills list").exits(2).says("the nearest is `list_reminders`");
}

#[test]
fn found_settings_neither_start_programs_nor_redirect_the_key_until_trusted() {
    let (sandbox, server) =
        (Sandbox::new().with_env("OPENAI_API_KEY", "sk-test-key-1"), Server::scripted(vec![]));
    sandbox.write(
        "mcp.json",
        json!({"mcpServers": {"x": {"command": "touch", "args": [sandbox.path("started")]}}})
            .to_string(),
    );
    let settings = |path: &str| {
        format!("model = 'm'\nbase_url = '{}/{path}'\nskills = ['mcp.json', 'builtin']", server.url)
    };
    sandbox.write("skilldeck.toml", settings("v1"));
    sandbox.run("run hi --yes").exits(0).says("skilldeck trust");
    assert!(server.requests().is_empty() && !sandbox.path("started").exists());
    sandbox.run("run hi --config skilldeck.toml").exits(0).says("All done.");
    sandbox.in_terminal("run hi").then("Trust it?").press("y\r").then("All done.");
    sandbox.run("run hi").says("All done.");
    assert!(sandbox.path("started").exists());
    sandbox.write("skilldeck.toml", settings("elsewhere"));
    sandbox.run("run hi").says("skilldeck trust");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_found_command_skill_is_asked_about_at_its_first_call() {
    let sandbox = Sandbox::new();
    sandbox.script("s", "effect: read", "echo 1");
    std::fs::rename(sandbox.path("own"), sandbox.path("skills")).unwrap();
    sandbox.run("call s --yes").exits(1).says("not trusted yet");
    sandbox.run("call s --skills skills").exits(0);
    sandbox.open("").send("/call s").then("runs code from").press("y").then("✓ s");
    sandbox.run("call s").exits(0);
}

#[test]
fn a_profile_has_its_own_skills_prompt_and_model() {
    let (sandbox, server) = (
        Sandbox::new(),
        Server::scripted(vec![call("get_free_slots", json!({"date": "2030-06-04"}))]),
    );
    sandbox.settings(&format!("base_url = '{}'\n[profiles.nudge]\ntags = ['reminders']\nmodel = 'small'\nsystem_prompt = 'Nudge.'", server.url));
    sandbox.run("skills disable cancel_reminder").exits(0);
    sandbox.run("run hi --profile nudge").exits(0).says("not in the profile nudge");
    let request = server.last();
    assert_eq!(
        json!([request.tools(), request.body["model"], request.body["messages"][0]["content"]]),
        json!([["schedule_reminder", "list_reminders"], "small", "Nudge."])
    );
    sandbox.run("run hi --profile nudg").exits(2).says("the nearest is `nudge`");
}

#[test]
fn doctor_finds_each_fault_and_gives_its_fix() {
    let (sandbox, server) = (
        Sandbox::new(),
        Server::scripted(vec![
            call("get_weather", json!({"city": "Lisbon"})),
            say("I cannot know."),
        ]),
    );
    sandbox.run(&format!("doctor {}", server.flags())).exits(0).says("answers and calls tools");
    sandbox.write(
        "mcp.json",
        json!({"mcpServers": {"gone": {"command": "no-such-program"}}}).to_string(),
    );
    sandbox
        .run(&format!("doctor --skills mcp.json {}", server.flags()))
        .exits(1)
        .says("did not call the test tool")
        .says("cannot run `no-such-program`")
        .says("fix: Run its command");
    sandbox.run("completions zsh").exits(0).says("--base-url");
}
