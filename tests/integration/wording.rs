//! What the bundled skills and their system prompt tell a model.

use crate::support::*;

const MEETING: &str = "meeting assistant";

fn prompt(sandbox: &Sandbox, flags: &str) -> String {
    let server = Server::scripted(vec![]);
    sandbox.run(&format!("run hello {flags} {}", server.flags())).exits(0);
    server.last().body["messages"][0]["content"].as_str().unwrap().to_owned()
}

#[test]
fn the_meeting_prompt_gives_the_time_and_the_coming_days() {
    let prompt = prompt(&Sandbox::new(), "--now 2030-06-06T23:30 --timezone Asia/Shanghai");
    for part in [
        "It is 23:30 on Thursday, 2030-06-06. The time zone is Asia/Shanghai",
        "Thursday 2030-06-06 (today)\nFriday 2030-06-07 (tomorrow)\nSaturday 2030-06-08\n",
        "Thursday 2030-06-13\n\n",
    ] {
        assert!(prompt.contains(part), "{prompt}");
    }
}

#[test]
fn the_prompt_follows_the_settings_and_not_the_number_of_skills() {
    let sandbox = Sandbox::new();
    (0..8).for_each(|number| sandbox.skill(&format!("other_{number}"), ""));
    let plain = prompt(&sandbox, "");
    assert!(plain.contains(MEETING));
    let checkout = format!("--skills {}", repository("skills").display());
    for flags in ["--skills own --skills builtin", "--tag reminders", &checkout] {
        assert_eq!(prompt(&sandbox, flags), plain, "{flags}");
    }
    let neutral = prompt(&sandbox, "--skills own");
    assert!(!neutral.contains(MEETING));

    sandbox.write("own/system-prompt.txt", "\u{feff}It is {weekday}.\r\n");
    assert_eq!(prompt(&sandbox, "--skills own"), "It is Monday.");
    sandbox.settings(
        "system_prompt = 'builtin:neutral'\n[profiles.rooms]\nsystem_prompt = 'builtin:meeting'",
    );
    assert_eq!(prompt(&sandbox, ""), neutral);
    assert_eq!(prompt(&sandbox, "--skills own --profile rooms"), plain);
    sandbox.settings("system_prompt = 'builtin:meetings'");
    sandbox.run("run hello").exits(2).says("`builtin:meeting` and `builtin:neutral`");
}

#[test]
fn a_found_folder_s_prompt_cannot_be_a_link_to_another_file() {
    let sandbox = Sandbox::new();
    sandbox.write("skills/one/SKILL.md", "---\nname: one\ndescription: A test skill.\n---\n");
    sandbox.write("private.txt", "Not for a model.");
    std::os::unix::fs::symlink("../private.txt", sandbox.path("skills/system-prompt.txt")).unwrap();
    sandbox.run("run hello").exits(2).says("is a link");
    assert_eq!(prompt(&sandbox, "--skills skills"), "Not for a model.");
}

#[test]
fn experiments_get_one_prompt_for_the_whole_day() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![]));
    sandbox.write("cases.jsonl", r#"{"query": "hello", "expect": []}"#);
    let mut command = std::process::Command::new(BINARY);
    command.current_dir(sandbox.path("")).env_clear().envs(sandbox.environment.clone());
    command.args(["eval", "cases.jsonl"]).args(server.flags().split(' ')).output().unwrap();
    let prompt = server.last().body["messages"][0]["content"].to_string();
    assert!(prompt.contains("It is 09:00 on"), "{prompt}");
}

#[test]
fn nothing_that_a_model_is_sent_dictates_the_form_of_its_reply() {
    let sandbox = Sandbox::new();
    let planned = json!({"meeting_id": "planned-1-meeting_id"});
    let server = Server::scripted(vec![
        call("create_meeting", booking(json!({}))),
        find_slots(),
        call("get_attendee_schedule", json!({"attendee": "me", "date": "2030-06-04"})),
        call("notify_attendees", json!({"meeting_id": "M-1"})),
        call("create_meeting", booking(json!({}))),
        call("notify_attendees", json!({"meeting_id": "M-1"})),
        call("update_meeting", json!({"meeting_id": "planned-1-meeting_id", "title": "Other"})),
        call("notify_attendees", planned.clone()),
        call("cancel_meeting", planned),
        call("schedule_reminder", json!({"message": "Tea", "in_minutes": 5})),
    ]);
    for offer in ["tools", "catalog"] {
        sandbox.run(&format!("run hi --dry-run --offer {offer} {}", server.flags())).exits(0);
        let sent = server.last().body.to_string().to_lowercase();
        for order in ["output only", "you must", "answer with just", "✓", "forget it"] {
            assert!(!sent.contains(order), "{order} in {sent}");
        }
        assert!(sent.contains("books a room") && sent.contains("comes from a dry run"), "{sent}");
    }
}
