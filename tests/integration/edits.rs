//! A user's file is changed carefully, or not at all.

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

const NEW: &str = "Repays an order.";

/// Runs `fix --apply` on a proposal with these edits of `own/NAME/SKILL.md`.
fn apply(sandbox: &Sandbox, edits: &[(&str, &str, &str)]) -> Output {
    let edit = |(skill, field, before): &(&str, &str, &str)| {
        let path = sandbox.path(&format!("own/{skill}/SKILL.md"));
        json!({"skill": skill, "field": field, "before": before, "after": NEW, "path": path})
    };
    sandbox.write(
        "proposal.json",
        json!({"edits": Vec::from_iter(edits.iter().map(edit))}).to_string(),
    );
    sandbox.run("fix --apply proposal.json")
}

fn manifest(front: &str) -> String {
    format!("---\nname: refund\n{front}\nwhen_to_use: Note: for money\n---\nBody\n")
}

fn set_mode(sandbox: &Sandbox, file: &str, mode: u32) {
    std::fs::set_permissions(sandbox.path(file), std::fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn only_the_description_changes_however_it_is_written() {
    for (before, written, edited) in [
        ("Old one", "description: Old one  # why", "description: Repays an order.  # why"),
        ("Old one", "description: &d Old one", "description: &d Repays an order."),
        ("Old one", "description: # why\n  Old\n  one", "description: # why\n  Repays an order."),
        ("Old one", "description:\n# why\n  Old one", "description:\n# why\n  Repays an order."),
        ("Old one", "description: \"Old\n  one\" # why", "description: \"Repays an order.\" # why"),
        (
            "Old one",
            "description: > # why\n  Old\n  one\n# more",
            "description: |- # why\n  Repays an order.\n# more",
        ),
        ("Old: one two", "description: Old: one\n  two", "description: \"Repays an order.\""),
        (
            "Old one",
            "metadata:\n  description: Old one",
            "metadata:\n  description: \"Repays an order.\"",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("own/refund/SKILL.md", manifest(written));
        apply(&sandbox, &[("refund", "description", before)]).exits(0);
        assert_eq!(sandbox.read("own/refund/SKILL.md"), manifest(edited));
        let history = sandbox.run("skills history refund --skills own --json").json();
        assert_eq!(history["revisions"].as_array().unwrap().len(), 2);
        sandbox.run("skills rollback refund --skills own").exits(0);
        assert_eq!(sandbox.read("own/refund/SKILL.md"), manifest(written));
    }
}

#[test]
fn a_parameters_description_changes_in_a_schema_and_in_the_shorthand() {
    for (written, edited) in [
        (
            "parameters:\n  properties:\n    id: {type: string}",
            "{\"description\": \"Repays an order.\", type: string}",
        ),
        (
            "input:\n  id:\n    type: string",
            "    description: \"Repays an order.\"\n    type: string",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("own/refund/SKILL.md", manifest(&format!("description: Old\n{written}")));
        apply(&sandbox, &[("refund", "parameters.id.description", "")]).exits(0);
        assert!(sandbox.read("own/refund/SKILL.md").contains(edited));
    }
}

#[test]
fn if_one_edit_cannot_be_made_none_is() {
    for (front, mode, cause) in [
        ("description: Newer", 0o644, "edited meanwhile"),
        ("description: Old", 0o444, "read-only"),
        ("description: &d Old\nsummary: *d", 0o644, "cannot be changed alone"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.skill("track", "description: Old");
        sandbox.write("own/refund/SKILL.md", manifest(front));
        set_mode(&sandbox, "own/refund/SKILL.md", mode);
        let edits = [("track", "description", "Old"), ("refund", "description", "Old")];
        apply(&sandbox, &edits).exits(2).says(cause).says("Nothing was written");
        assert_eq!(sandbox.read("own/refund/SKILL.md"), manifest(front));
        assert!(sandbox.read("own/track/SKILL.md").contains("description: Old"));
    }
}

#[test]
fn a_rollback_undoes_the_fix_and_keeps_later_edits() {
    let sandbox = Sandbox::new();
    sandbox.write("own/refund/SKILL.md", manifest("description: Old"));
    apply(&sandbox, &[("refund", "description", "Old")]).exits(0);
    sandbox.write("own/refund/SKILL.md", sandbox.read("own/refund/SKILL.md") + "More\n");
    sandbox.run("skills rollback refund --skills own").exits(0).says("other edits stay");
    assert_eq!(sandbox.read("own/refund/SKILL.md"), manifest("description: Old") + "More\n");
}

#[test]
fn a_rollback_does_not_guess_once_the_new_description_was_edited_too() {
    let sandbox = Sandbox::new();
    sandbox.write("own/refund/SKILL.md", manifest("description: Old"));
    apply(&sandbox, &[("refund", "description", "Old")]).exits(0);
    let own = manifest("description: Repays it.") + "More\n";
    sandbox.write("own/refund/SKILL.md", &own);
    sandbox.run("skills rollback refund --skills own").exits(2).says("--to N");
    assert_eq!(sandbox.read("own/refund/SKILL.md"), own);
}

#[test]
fn a_report_never_overwrites_cases() {
    let (sandbox, case) = (Sandbox::new(), r#"{"query": "Hi", "expect": []}"#);
    sandbox.write("cases.jsonl", case);
    sandbox.run("eval cases.jsonl --markdown cases.jsonl").exits(2).says("would overwrite");
    assert_eq!(sandbox.read("cases.jsonl"), case);
}

#[test]
fn cases_that_others_add_meanwhile_stay() {
    let sandbox = Sandbox::new();
    sandbox.write("tools.json", r#"[{"name": "refund"}, {"name": "track"}]"#);
    let (path, appended) = (sandbox.path("cases.jsonl"), AtomicUsize::new(0));
    let server = Server::answering(move |number, _| {
        use std::io::Write;
        let line = json!({"query": format!("Mine {}", appended.fetch_add(1, Ordering::Relaxed)), "expect": []});
        let mut file = std::fs::File::options().create(true).append(true).open(&path).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
        say(&(0..8).map(|n| format!("Request {number} {n}\n")).collect::<String>())
    });
    let start = |skill: &str| {
        let line = format!("cases write {skill} --out cases.jsonl --skills tools.json --json");
        sandbox.command(&format!("{line} {}", server.flags())).spawn().unwrap()
    };
    let reports = [start("refund"), start("track")]
        .map(|run| Output::from(run.wait_with_output().unwrap()).exits(0).json());
    let written: u64 = reports.iter().map(|report| report["written"].as_u64().unwrap()).sum();
    let cases = sandbox.read("cases.jsonl");
    assert!(written >= 20);
    assert_eq!(cases.matches("Request").count() as u64, written);
    assert_eq!(cases.matches("Mine").count(), server.requests().len());
}

#[test]
fn cases_are_added_only_to_a_file_of_json_lines() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(Vec::new()));
    for (file, text, cause) in [
        ("list.jsonl", r#"[{"query": "Hi", "expect": []}]"#, "JSON list"),
        ("SKILL.md", "---\ndescription: Mine\n---\n", "not a JSON Lines file of cases"),
    ] {
        sandbox.write(file, text);
        sandbox.run(&format!("cases write --out {file} {}", server.flags())).exits(2).says(cause);
        assert_eq!(sandbox.read(file), text);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn cases_from_a_conversation_are_private() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![find_slots()]));
    sandbox.run(&format!("run Rooms? {}", server.flags())).exits(0);
    sandbox.write("old.jsonl", "");
    set_mode(&sandbox, "old.jsonl", 0o644);
    for file in ["new.jsonl", "old.jsonl"] {
        sandbox.run(&format!("cases take --out {file}")).exits(0).says("tool results");
        assert_eq!(sandbox.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn applying_a_proposal_again_says_that_nothing_changed() {
    let sandbox = Sandbox::new();
    sandbox.write("own/refund/SKILL.md", manifest("description: Old"));
    apply(&sandbox, &[("refund", "description", "Old")]).exits(0).says("Wrote refund");
    let again = sandbox.run("fix --apply proposal.json --json").exits(0).says("already has");
    assert!(again.json()["written"] == false && !again.stderr.contains("Wrote"));
    sandbox.run("skills rollback refund --skills own").exits(0);
    assert_eq!(sandbox.read("own/refund/SKILL.md"), manifest("description: Old"));
}

#[test]
fn a_rollback_removes_a_description_that_was_added() {
    let (own, parameter) = ("description", "parameters.id.description");
    for (file, field, original) in [
        ("tools.json", own, r#"[{"name": "refund"}]"#),
        ("tools.json", own, "[\n  {\n    \"name\": \"refund\"\n  }\n]\n"),
        ("tools.json", own, r#"[{"name": "refund", "description": ""}]"#),
        (
            "tools.json",
            parameter,
            r#"[{"name": "refund", "parameters": {"properties": {"id": {}}}}]"#,
        ),
        ("tools.yaml", own, "- name: refund # why\n"),
        ("tools.yaml", own, "- {name: refund}\n"),
        (
            "tools.yaml",
            parameter,
            "- name: refund\n  parameters:\n    properties:\n      id:\n        type: string\n",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, original);
        let edit = json!({"skill": "refund", "field": field, "before": "", "after": NEW, "path": sandbox.path(file)});
        sandbox.write("proposal.json", json!({"edits": [edit]}).to_string());
        sandbox.run("fix --apply proposal.json").exits(0).says("Wrote");
        sandbox.run(&format!("skills rollback refund --skills {file}")).exits(0);
        assert_eq!(sandbox.read(file), original);
    }
}

#[test]
fn only_the_authors_own_edit_needs_a_new_version() {
    let sandbox = Sandbox::new();
    let warns = || sandbox.run("skills lint --skills own").stdout.contains("description-changed");
    sandbox.write("own/refund/SKILL.md", manifest("description: Old\nversion: 1.0.0"));
    apply(&sandbox, &[("refund", "description", "Old")]).exits(0);
    assert!(!warns());
    sandbox.write("own/refund/SKILL.md", manifest("description: Mine\nversion: 1.0.0"));
    assert!(warns());
    sandbox.run("skills rollback refund --to 2 --skills own").exits(0);
    assert!(!warns());
    let history = sandbox.run("skills history refund --skills own --json").json();
    assert_eq!(column(&history["revisions"], "unversioned_change"), [false, false, true, false]);
}

#[test]
fn a_reload_asks_for_a_new_version_only_after_the_authors_own_edit() {
    let sandbox = Sandbox::new();
    sandbox.skill("refund", "description: Old\nversion: 1.0.0");
    let mut terminal = sandbox.open("--skills own");
    terminal.send("/describe refund").then("Description of").press(" and new\r");
    terminal.then("Reloaded refund");
    assert!(!terminal.settles().screen().contains("Its description changed"));
    sandbox.skill("refund", "description: Mine\nversion: 1.0.0");
    terminal.then("Its description changed");
}
