//! `audit`: the misses that it finds in past sessions, and those that it must not claim.

use crate::support::*;

const ASKED: &str = "Add an email column to the users table";
const LIST: &str = "- db-migrate: Changes a database table.\n- deploy: Ships it.\n- bare-one\n- simplify: Tidies code.";
const PROJECTS: &str = "home/.claude/projects/shop";

/// A Claude Code transcript, a line at a time.
#[derive(Clone)]
struct Chat {
    lines: Vec<Value>,
    folder: String,
}

impl Chat {
    fn new(sandbox: &Sandbox) -> Self {
        Self { lines: Vec::new(), folder: sandbox.path("").display().to_string() }.list(LIST)
    }

    fn line(mut self, kind: &str, mut line: Value) -> Self {
        let number = self.lines.len();
        (line["type"], line["uuid"], line["cwd"]) =
            (kind.into(), format!("u{number}").into(), self.folder.clone().into());
        line["parentUuid"] = number.checked_sub(1).map(|before| format!("u{before}")).into();
        line["timestamp"] = format!("2030-06-01T09:{:02}:{:02}Z", number / 60, number % 60).into();
        self.lines.push(line);
        self
    }

    fn list(self, list: &str) -> Self {
        self.line("attachment", json!({"attachment": {"type": "skill_listing", "content": list}}))
    }

    fn user(self, content: Value, mut marks: Value) -> Self {
        marks["message"] = json!({"role": "user", "content": content});
        self.line("user", marks)
    }

    fn reply(self, block: Value) -> Self {
        let id = format!("m{}", self.lines.len());
        self.line(
            "assistant",
            json!({"message": {"id": id, "role": "assistant", "model": "m", "content": [block]}}),
        )
    }

    fn answer(self) -> Self {
        self.reply(json!({"type": "text", "text": "Done."}))
    }

    fn asks(self, text: &str) -> Self {
        self.user(text.into(), json!({}))
    }

    fn turn(self, text: &str) -> Self {
        self.asks(text).answer()
    }

    fn types(self, skill: &str) -> Self {
        self.asks(&format!(
            "<command-message>{skill}</command-message>\n<command-name>/{skill}</command-name>"
        ))
        .user("Follow the checklist.".into(), json!({"isMeta": true}))
        .answer()
    }

    fn call(self, name: &str, input: Value, error: Option<Value>) -> Self {
        let id = format!("t{}", self.lines.len());
        let result = json!([{"type": "tool_result", "tool_use_id": id, "content": "No such file", "is_error": error.is_some()}]);
        self.reply(json!({"type": "tool_use", "id": id, "name": name, "input": input}))
            .user(result, error.unwrap_or(json!({})))
    }

    fn picks(self, skill: &str) -> Self {
        self.call("Skill", json!({"skill": skill}), None).answer()
    }

    fn fails(self) -> Self {
        self.call("Bash", json!({"command": "make"}), Some(json!({})))
    }

    fn save(self, sandbox: &Sandbox, name: &str) {
        let text: String = self.lines.iter().map(|line| format!("{line}\n")).collect();
        sandbox.write(&format!("{PROJECTS}/{name}.jsonl"), text);
    }
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, rest) in [
        ("db-migrate", "Changes a database table."),
        ("deploy", "Ships it."),
        ("bare-one", "Is rare."),
        ("publish", "Publishes.\ndisable-model-invocation: true"),
    ] {
        sandbox.write(
            &format!(".claude/skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {rest}\n---\nDo it.\n"),
        );
    }
    sandbox
}

fn audit(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.run(&format!("audit --json {flags}")).exits(0).json()
}

/// The findings in single sessions.
fn found(report: &Value, fields: &[&str]) -> Value {
    let own = report["findings"].as_array().unwrap().iter().filter(|it| it["query"].is_string());
    own.map(|it| fields.iter().map(|field| it[field].clone()).collect::<Value>()).collect()
}

fn row<'a>(report: &'a Value, table: &str, name: &str) -> &'a Value {
    report[table].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()
}

#[test]
fn a_miss_has_its_cause_and_commands_that_run() {
    let sandbox = project();
    let chat = Chat::new(&sandbox);
    chat.clone()
        .turn("Hi there, what is this?")
        .turn(ASKED)
        .types("db-migrate")
        .save(&sandbox, "it's 1");
    chat.clone()
        .turn("Do the rare thing")
        .turn("You should have used bare-one")
        .save(&sandbox, "2");
    let compacted = chat.turn("Hello").line("system", json!({"subtype": "compact_boundary"}));
    compacted.turn("Ship it").turn("Why didn't you use the deploy skill?").save(&sandbox, "3");
    let report = audit(&sandbox, "");
    assert_eq!(
        found(&report, &["kind", "name", "query", "cause", "is_guess"]),
        json!([
            ["corrected", "bare-one", "Do the rare thing", "name_only", false],
            ["called_by_hand", "db-migrate", ASKED, "passed_over", false],
            ["corrected", "deploy", "Ship it", "not_listed", false],
        ])
    );
    let printed = sandbox
        .run("audit")
        .exits(0)
        .says("db-migrate was missed once")
        .says("A compaction dropped it")
        .stdout;
    let command =
        printed.lines().find(|line| line.contains("why") && line.contains("db-migrate")).unwrap();
    let server = Server::answering(|_, _| {
        status(
            200,
            json!({"content": [{"type": "text", "text": "Hm."}], "stop_reason": "end_turn"}),
        )
    });
    let line = format!(
        "{} --samples 1 --base-url {}/v1",
        command.trim().strip_prefix("skilldeck ").unwrap(),
        server.url
    );
    assert_ne!(sandbox.run(&line).code, 2);
    let sent = server.requests()[0].body.to_string();
    assert!(sent.contains(ASKED) && !sent.contains("checklist"), "{sent}");
}

#[test]
fn a_correction_is_told_from_a_mention() {
    let corrections = [
        "No, use the db-migrate skill",
        "use db-migrate",
        "Please use the `db-migrate` skill for this.",
        "That's wrong. We have a db-migrate skill for that",
        "why don’t you use /db-migrate?",
        "The db-migrate skill should have triggered",
        "Use db-migrate to add the email column",
        "不对，应该用db-migrate技能",
    ];
    let mentions = [
        "Open .claude/skills/db-migrate/SKILL.md",
        "No, run scripts/db-migrate.sh",
        "No, use db-migrate-old instead",
        "Don't use the db-migrate skill",
        "What does the db-migrate skill do?",
        "Edit the db-migrate skill's description",
        "Thanks! Now use db-migrate to drop the orders",
        "Use db-migrate to rename orders",
        "It failed:\n```\nyou should have used db-migrate\n```",
        "No, run deploy instead",
        "You should have used the simplify skill",
        "<system-reminder>You should have used db-migrate</system-reminder>",
    ];
    let sandbox = project();
    for (at, next) in corrections.iter().chain(&mentions).enumerate() {
        Chat::new(&sandbox).turn(ASKED).turn(next).save(&sandbox, &format!("{at:02}"));
    }
    assert_eq!(found(&audit(&sandbox, ""), &["evidence"]), json!(corrections.map(|text| [text])));
}

#[test]
fn a_use_by_hand_is_not_always_a_miss() {
    let sandbox = project();
    let chat = Chat::new(&sandbox);
    chat.clone().types("db-migrate").types("deploy").save(&sandbox, "first");
    chat.clone().asks(ASKED).picks("db-migrate").types("db-migrate").save(&sandbox, "picked");
    chat.clone().turn("ok, thanks!").types("deploy").save(&sandbox, "thanks");
    chat.clone()
        .turn("Publish it")
        .types("publish")
        .turn("Tidy code")
        .types("simplify")
        .save(&sandbox, "not-the-models");
    chat.clone()
        .turn(ASKED)
        .asks("<command-name>/compact</command-name>")
        .save(&sandbox, "command");
    chat.clone().turn(ASKED).types("db-migrate").save(&sandbox, "delegated");
    let mut helper = chat.clone().asks("Look").picks("db-migrate").turn("No, use the deploy skill");
    for line in &mut helper.lines {
        (line["isSidechain"], line["timestamp"]) = (true.into(), "2030-06-01T09:00:02Z".into());
    }
    helper.save(&sandbox, "delegated/subagents/agent-1");
    chat.turn("Fix the typo").types("deploy").save(&sandbox, "unrelated");
    let report = audit(&sandbox, "");
    assert_eq!(found(&report, &["query", "is_guess"]), json!([["Fix the typo", true]]));
    let figures = row(&report, "skills", "db-migrate");
    assert_eq!(
        json!([report["sessions"], figures["listed"], figures["picked"], figures["by_hand"]]),
        json!([7, 7, 2, 3])
    );
}

#[test]
fn a_retry_loop_is_the_same_failure_with_nothing_changed() {
    let sandbox = project();
    let (chat, edit) = (Chat::new(&sandbox), |chat: Chat| chat.call("Edit", json!({}), None));
    chat.clone().asks("Build it").fails().fails().fails().answer().save(&sandbox, "loop");
    edit(edit(chat.clone().asks("Make it pass").fails()).fails()).fails().save(&sandbox, "work");
    let rejected =
        |chat: Chat| chat.call("Bash", json!({}), Some(json!({"toolDenialKind": "user-rejected"})));
    let refused = rejected(rejected(rejected(chat.asks("Delete it"))));
    refused
        .call("Bash", json!({}), Some(json!({"toolInputInvalid": true})))
        .save(&sandbox, "refused");
    let report = audit(&sandbox, "");
    assert_eq!(
        found(&report, &["kind", "name", "query", "count"]),
        json!([["retry_loop", "Bash", "Build it", 3]])
    );
    assert_eq!(
        row(&report, "tools", "Bash"),
        &json!({"name": "Bash", "calls": 10, "errors": 10, "invalid": 1, "rejected": 3})
    );
}

#[test]
fn unused_skills_need_five_sessions_and_are_the_users_own() {
    let sandbox = project();
    sandbox.write(
        ".claude/skills/group/nested/SKILL.md",
        "---\nname: nested\ndescription: Hides.\n---\n",
    );
    let unused = |flags: &str| -> Value {
        let findings = audit(&sandbox, flags)["findings"].take();
        findings
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["kind"], it["name"], it["cause"]]))
            .collect()
    };
    for number in 0..4 {
        Chat::new(&sandbox).turn("Hello").save(&sandbox, &number.to_string());
    }
    assert_eq!(unused(""), json!([]));
    Chat::new(&sandbox).asks("Ship it").picks("deploy").save(&sandbox, "4");
    assert_eq!(
        unused(""),
        json!([
            ["never_listed", "nested", "not_listed"],
            ["never_picked", "db-migrate", "passed_over"],
            ["never_picked", "bare-one", "name_only"]
        ])
    );
    assert_eq!(
        unused("--skills .claude/skills/bare-one"),
        json!([["never_picked", "bare-one", "name_only"]])
    );
    sandbox.run("audit").says("category folder `group`");
}

#[test]
fn a_skill_with_no_file_counts_only_where_its_folder_is_gone() {
    let sandbox = project();
    let here = Chat::new(&sandbox);
    let gone = Chat { lines: Vec::new(), folder: "/gone".into() };
    for (chat, name) in [(here, "here"), (gone, "gone")] {
        chat.list("- sum-up: Sums up.")
            .turn(&format!("Sum up {name}"))
            .types("sum-up")
            .save(&sandbox, name);
    }
    assert_eq!(found(&audit(&sandbox, "--all"), &["query"]), json!([["Sum up gone"]]));
}

#[test]
fn codexs_sessions_count_too() {
    let sandbox = Sandbox::new();
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let said = |role: &str, text: &str| {
        item(json!({"type": "message", "role": role, "content": [{"text": text}]}))
    };
    let mut lines = vec![
        json!({"type": "session_meta", "payload": {"id": "s", "cwd": sandbox.path("src")}}),
        said(
            "developer",
            "<skills_instructions>\n- db-migrate: (file: r1/db-migrate/SKILL.md)\n</skills_instructions>",
        ),
        said("user", ASKED),
    ];
    for id in ["a", "b", "c"] {
        lines.extend([
            item(json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": "make"})),
            json!({"type": "event_msg", "payload": {"type": "item_completed", "item": {"type": "CommandExecution", "status": "failed"}}}),
            item(json!({"type": "custom_tool_call_output", "call_id": id, "output": [{"text": "Script completed"}]})),
        ]);
    }
    lines.extend([
        said("assistant", "No."),
        said("user", "$db-migrate"),
        said("user", "<skill>\n<name>db-migrate</name>\n</skill>"),
    ]);
    sandbox.write(
        "codex/sessions/2030/r.jsonl",
        lines.iter().map(|line| format!("{line}\n")).collect::<String>(),
    );
    let report = audit(&sandbox.with_env("CODEX_HOME", "codex"), "");
    assert_eq!(
        found(&report, &["kind", "name", "cause", "at"]),
        json!([
            ["retry_loop", "exec", null, "codex/sessions/2030/r.jsonl:1"],
            ["called_by_hand", "db-migrate", "name_only", "codex/sessions/2030/r.jsonl:1"]
        ])
    );
}

#[test]
fn it_reads_the_sessions_that_were_asked_for_and_names_damage() {
    let sandbox = project();
    sandbox.run("audit").exits(0).says("There is no session");
    Chat { lines: Vec::new(), folder: "/elsewhere".into() }.turn("Hello").save(&sandbox, "other");
    sandbox.run("audit").exits(0).says("audit --all");
    for (name, tail) in [("open", &b"{\"cut\": \"\xe8\x8c"[..]), ("damaged", b"not json\n{}\n")] {
        Chat::new(&sandbox).turn("Hello").save(&sandbox, name);
        let path = format!("{PROJECTS}/{name}.jsonl");
        sandbox.write(&path, [sandbox.read(&path).as_bytes(), tail].concat());
    }
    let sessions = ["", "--all", PROJECTS, "--since 3", "--since 1"]
        .map(|flags| audit(&sandbox, flags)["sessions"].take());
    assert_eq!(json!(sessions), json!([2, 3, 3, 2, 0]));
    let skipped = audit(&sandbox, "")["skipped"].take();
    assert_eq!(skipped.as_array().unwrap().len(), 1);
    sandbox.run("audit").says("damaged.jsonl: 1 line of broken JSON (line 4");
    sandbox.run("audit nowhere").exits(2).says("nowhere");
    assert!(sandbox.files("data").is_empty());
}

#[test]
fn the_workbench_goes_from_a_finding_to_its_turn() {
    let sandbox = project();
    let chat = Chat::new(&sandbox).turn("What is this project?").turn(ASKED).types("db-migrate");
    chat.turn("Something later").save(&sandbox, "1");
    let mut terminal = sandbox.open("");
    terminal
        .then("This folder has .claude/skills")
        .send("/audit")
        .then("db-migrate: called by hand");
    terminal.press("p").then("Kept in .claude/skills/cases.jsonl");
    assert!(sandbox.read(".claude/skills/cases.jsonl").contains(ASKED));
    terminal.press("\r").then("now has your skills in .claude/skills").then(&format!("▌ {ASKED}"));
    assert!(!terminal.screen().contains("Something later"));
    terminal.send("/audit").then("called by hand").press(function_key(9)).then("Request 2");
    assert!(sandbox.files("data/traces").is_empty());
}

#[test]
fn misses_are_kept_as_cases_once_and_written_without_paths() {
    let sandbox = project();
    Chat::new(&sandbox).turn(ASKED).types("db-migrate").save(&sandbox, "1");
    sandbox.write("cases.jsonl", r#"{"query": "Mine", "expect": "deploy"}"#);
    sandbox
        .run("audit --cases cases.jsonl --markdown a.md")
        .exits(0)
        .says("Added 1 new case")
        .says("your own messages");
    sandbox.run("audit --cases cases.jsonl").exits(0).says("Added 0 new cases");
    let cases: Vec<Value> =
        sandbox.read("cases.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(
        json!(cases),
        json!([{"query": "Mine", "expect": "deploy"}, {"query": ASKED, "expect": ["db-migrate"]}])
    );
    let page = sandbox.read("a.md");
    assert!(page.contains(ASKED) && !page.contains(".jsonl"), "{page}");
    sandbox.run("doctor").says("This folder has .claude/skills").says("skilldeck audit");
}
