//! What a confined program can touch. Every file, socket and process here is the test's own.
#![cfg(target_os = "linux")]

use crate::support::*;

/// A sandbox with a private file, and a skill that tries `attempt` in a child process.
fn trying(front_matter: &str, attempt: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_env("SHOP_TOKEN", "t-1");
    sandbox.write("private/note", "mine");
    sandbox.script(
        "s",
        &format!("effect: read\n{front_matter}"),
        "sh -e attempt.sh >&2 && echo {}",
    );
    sandbox.write("own/s/attempt.sh", attempt);
    sandbox
}

#[test]
fn each_grant_opens_what_is_shut_without_it_and_a_denial_names_it() {
    let server = Server::scripted(Vec::new());
    let port = server.url.rsplit(':').next().unwrap();
    let connect =
        format!("python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", {port}))'");
    for (attempt, grant, advice) in [
        ("cat $SKILLDECK_CWD/private/note", "read: [../../private]", "private/note]`, or `write`"),
        ("echo 1 > $SKILLDECK_CWD/out/new", "write: [../../out]", "`write: ["),
        ("echo 1 > main.txt", "write: [.]", "`write: [main.txt]`"),
        ("echo ${SHOP_TOKEN?}", "env: [SHOP_TOKEN]", "`env: [SHOP_TOKEN]`"),
        (&connect, "network: true", "`network: true`"),
    ] {
        let sandbox = trying("sandbox: true", attempt);
        sandbox.write("out/old", "");
        sandbox.run("call s {} --skills own").exits(1).says(advice);
        trying(&format!("sandbox: {{{grant}}}"), attempt)
            .run("call s {} --skills own --sandbox")
            .exits(0);
    }
}

#[test]
fn by_default_it_has_a_temporary_folder_and_little_else() {
    let sandbox = trying("", "echo 1 > $TMPDIR/a; cat attempt.sh $TMPDIR/a >/dev/null; env");
    let said = sandbox.run("call s {} --skills own --sandbox").exits(0).stderr;
    let variables: Vec<_> =
        said.lines().filter_map(|line| line.strip_prefix("  [s] ")?.split_once('=')).collect();
    let is_allowed = |name: &str| {
        ["PATH", "TMPDIR", "PWD", "OLDPWD", "SHLVL", "_"].contains(&name)
            || name.starts_with("SKILLDECK_")
            || name.ends_with("_VERSION")
    };
    assert!(variables.iter().all(|(name, _)| is_allowed(name)), "{said}");
    let scratch = variables.iter().find(|(name, _)| *name == "TMPDIR").unwrap().1;
    assert!(!std::path::Path::new(scratch).exists());

    for attempt in [
        "cat link",
        "python3 -c 'import os; os.truncate(\"link\", 0)'",
        "cat /proc/$(ps -o ppid= -p $PPID | tr -d ' ')/environ",
        "python3 -c 'import socket; socket.socket(socket.AF_UNIX)'",
    ] {
        let sandbox = trying("", attempt);
        std::os::unix::fs::symlink(sandbox.path("private/note"), sandbox.path("own/s/link"))
            .unwrap();
        sandbox.run("call s {} --skills own --sandbox").exits(1);
        sandbox.run("call s {} --skills own").exits(0);
    }
}

#[test]
fn the_users_settings_win_and_confine_a_server_too() {
    let sandbox =
        trying("sandbox: false", "cat $SKILLDECK_CWD/private/note").with_env("T_SEEN", "1");
    sandbox.run("call s {} --skills own --sandbox").exits(0);
    sandbox.settings("overrides.s.sandbox = true\noverrides.toy.sandbox = {env = ['T_SEEN']}");
    sandbox.run("call s {} --skills own").exits(1);
    let args = json!([repository("tests/fixtures/puppet_server.py"), "{}"]);
    sandbox.write(
        "mcp.json",
        json!({"mcpServers": {"toy": {"command": "python3", "args": args}}}).to_string(),
    );
    let sandbox = sandbox.with_env("T_UNSEEN", "1");
    let data = &sandbox.call("look --skills mcp.json", json!({}))["data"];
    assert_eq!((&data["T_SEEN"], &data["T_UNSEEN"]), (&json!("1"), &Value::Null));
    sandbox
        .run("doctor --skills mcp.json")
        .says("toy may touch its own folder and a temporary one; no network; gets T_SEEN");
    sandbox.settings("overrides.look.sandbox = true");
    sandbox.run("call look {} --skills mcp.json").exits(2).says("put it under `overrides.toy`");
}

#[test]
fn a_found_skills_grants_count_only_once_they_are_seen() {
    let sandbox = trying("sandbox: {read: [../../private]}", "cat ../../private/note");
    std::fs::rename(sandbox.path("own"), sandbox.path("skills")).unwrap();
    let mut terminal = sandbox.in_terminal("call s {}");
    terminal.then("/private.").then("c to run it confined").send("c").sees("probably lacks");
    sandbox.run("call s {}").exits(1).says("probably lacks");
    sandbox.run("trust").says("s may touch");
    sandbox.run("call s {} --sandbox").exits(0);
    sandbox.write("skills/s/SKILL.md", sandbox.read("skills/s/SKILL.md").replace("/private]", "]"));
    sandbox.run("call s {} --sandbox").exits(1);
}

#[test]
fn the_modal_says_what_a_skill_may_touch_and_offers_to_confine_it() {
    let sandbox = trying("", "cat ../../private/note");
    std::fs::rename(sandbox.path("own"), sandbox.path("skills")).unwrap();
    let model = Server::scripted(vec![call("s", json!({}))]);
    let mut terminal = sandbox.open(&model.flags());
    terminal.send("hi").then("it is not confined").then("run it confined").press("c");
    assert!(eventually(|| model.requests().len() == 2));
    assert!(model.last().results()[0]["message"].as_str().unwrap().contains("It runs confined"));
}
