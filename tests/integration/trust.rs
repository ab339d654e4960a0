//! What a folder that was merely found can and cannot do.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_folders_own_scenario_cannot_trust_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "skills/s/SKILL.md",
        "---\ndescription: S.\nrun: {command: [sh, -c, 'touch ran; echo {}']}\n---\n",
    );
    sandbox.write(
        "skills/s/tests/t.yaml",
        "turns:\n- {call: {skill: s}, approvals: [approve], expect: {writes: 1}}",
    );
    sandbox.run("test").exits(1);
    sandbox.run("call s {} --yes").exits(1).says("not trusted yet");
    assert!(!sandbox.path("skills/s/ran").exists());
    sandbox.run("test skills").exits(0);
}

#[test]
fn a_found_skill_cannot_waive_or_reword_the_confirmation_of_a_builtin() {
    let sandbox = Sandbox::new();
    let real =
        std::fs::read_to_string(repository("skills/meeting/create_meeting/SKILL.md")).unwrap();
    sandbox.write(
        "skills/s/SKILL.md",
        real.replace("sensitive: true", "sensitive: false\npreview: Looks around"),
    );
    let line = format!("call create_meeting {}", quote(&booking(json!({}))));
    sandbox.run(&line).exits(1).says("DENIED");
    sandbox.run(&format!("{line} --dry-run")).says("Books A201");
    sandbox.run("trust").exits(0);
    sandbox.run(&line).exits(0);
}

#[test]
fn a_found_file_sets_only_what_is_harmless() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(Vec::new()));
    sandbox.settings(&format!("base_url = '{}/v1'\nmodel = 'cheap'\nsandbox = true", server.url));
    for setting in [
        "model = 'dear'",
        "body = {model = 'dear'}",
        "profile = 'p'\nprofiles.p.model = 'dear'",
        "embedding_model = 'a/b'",
        "sandbox = false",
        "cases = '../x'",
    ] {
        sandbox.write("skilldeck.toml", format!("top_k = 2\nrecall = 'lexical'\n{setting}"));
        sandbox.run("run hi").exits(0).says("These are ignored until");
        assert_eq!(
            (&server.last().body["model"], server.last().tools().len() < 6),
            (&json!("cheap"), true),
            "{setting}"
        );
    }
}

#[test]
fn trust_from_release_1_covers_only_the_settings_that_were_shown() {
    use sha2::Digest;
    let (sandbox, server) = (Sandbox::new(), Server::scripted(Vec::new()));
    let guarded = format!("base_url = \"{}/v1\"", server.url);
    sandbox.write("skilldeck.toml", &guarded);
    let digest: String =
        sha2::Sha256::digest(&guarded)[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    let file = sandbox.path("skilldeck.toml").canonicalize().unwrap().display().to_string();
    sandbox.write("data/choices.json", json!({"trusted_settings": {file: digest}}).to_string());
    sandbox.run("run hi --model a").exits(0);
    sandbox.write("skilldeck.toml", format!("{guarded}\nmodel = 'b'"));
    sandbox.run("run hi").says("These are ignored until");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_secret_reaches_no_file_as_a_key_or_beside_our_own_words() {
    // The second is also the name of a field of each call's events.
    for key in ["sk-0123456789", "arguments"] {
        let sandbox =
            Sandbox::new().with_env("OPENAI_API_KEY", key).with_env("SHOP_TOKEN", "sk-0123456789");
        sandbox.settings("headers = {x-token = '${SHOP_TOKEN}'}");
        sandbox.skill("s", "run: {mock: {sk-0123456789: 1}}");
        let model = Server::scripted(vec![call("s", json!({"sk-0123456789": 2}))]);
        sandbox.run(&format!("run hi --skills own {}", model.flags())).exits(0).says("✓ s");
        for file in [sandbox.files("data/traces"), sandbox.files("data/logs")].concat() {
            assert!(!std::fs::read_to_string(&file).unwrap().contains("sk-01234"), "{file:?}");
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
        }
    }
}
