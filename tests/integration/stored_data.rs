//! What a released version stored opens in this one. `tests/fixtures/data-v*` are never edited.

use crate::support::*;

fn with_released_data() -> Sandbox {
    let (sandbox, fixture) = (Sandbox::new(), repository("tests/fixtures/data-v1"));
    for file in
        walkdir::WalkDir::new(&fixture).into_iter().flatten().filter(|entry| entry.path().is_file())
    {
        sandbox.write(
            file.path().strip_prefix(&fixture).unwrap().to_str().unwrap(),
            std::fs::read(file.path()).unwrap(),
        );
    }
    sandbox
}

/// A history names its skill by an absolute path.
fn move_history_here(sandbox: &Sandbox) {
    let skill = sandbox.path("own/s/SKILL.md").canonicalize().unwrap();
    let history = rusqlite::Connection::open(sandbox.path("data/history.db")).unwrap();
    history.execute("UPDATE versions SET path = ?", [skill.to_str()]).unwrap();
}

#[test]
fn version_1_opens_whole() {
    let sandbox = with_released_data();
    let (meetings, outbox) = sandbox.calendar();
    assert_eq!(
        json!([column(&json!(meetings), "status"), column(&json!(outbox), "to")]),
        json!([["CONFIRMED", "CANCELLED"], ["mia@example.com"]])
    );
    assert_eq!(sandbox.call("list_reminders", json!({}))["data"]["items"][0]["message"], "Stretch");
    assert_eq!(
        sandbox.call(
            "create_meeting",
            booking(json!({"room_id": "A202", "client_request_id": "kept"}))
        )["duplicate"],
        true
    );
    assert_eq!(sandbox.run("skills stats notify_attendees --json").json()["skills"][0]["calls"], 1);
    sandbox.run("call analyze_csv").exits(1).says("disabled");
    sandbox.run("plan plan.yaml --dry-run").exits(0);
    sandbox.run("test scenario.yaml").exits(0);
    sandbox.run("run --yes 'Cancel it' --resume").exits(0).says("Cancelled M-1001");
    move_history_here(&sandbox);
    sandbox.run("skills history s --skills own").says("-description: One.");
}

#[test]
fn a_history_of_version_2_knows_which_edit_was_skilldecks() {
    let sandbox = Sandbox::new();
    for file in ["data/history.db", "data/edits.json", "own/s/SKILL.md"] {
        let stored = repository("tests/fixtures/data-v4").join(file);
        sandbox.write(file, std::fs::read(stored).unwrap());
    }
    move_history_here(&sandbox);
    let history = sandbox.run("skills history s --skills own --json").exits(0).json();
    assert_eq!(column(&history["revisions"], "unversioned_change"), [false, false]);

    let skill = json!(sandbox.path("own/s/SKILL.md").canonicalize().unwrap()).to_string();
    let edits = sandbox.read("data/edits.json").replace("\"own/s/SKILL.md\"", &skill);
    sandbox.write("data/edits.json", edits);
    sandbox.write("own/s/SKILL.md", sandbox.read("own/s/SKILL.md") + "A later line.\n");
    sandbox.run("skills rollback s --skills own").exits(0);
    assert!(sandbox.read("own/s/SKILL.md").contains("One.\nversion: 1.0.0\n---\nDo it.\nA later"));
}

#[test]
fn a_calendar_of_each_version_can_be_changed() {
    let (first, second) = (with_released_data(), Sandbox::new());
    let stored = std::fs::read(repository("tests/fixtures/data-v3/data/calendar.db")).unwrap();
    second.write("data/calendar.db", stored);
    for (sandbox, sequence) in [(first, 1), (second, 2)] {
        sandbox.call("update_meeting", json!({"meeting_id": "M-1001", "title": "Other"}));
        sandbox.call("notify_attendees", json!({"meeting_id": "M-1001"}));
        let notice = sandbox.calendar().1.pop().unwrap();
        assert_eq!(
            json!([notice["subject"], notice["sequence"]]),
            json!(["Updated: Other", sequence])
        );
    }
}

#[test]
fn a_trace_of_each_version_opens_whole_and_can_be_resumed() {
    let shown = [1, 2].map(|version| {
        let sandbox = Sandbox::new();
        let folder = repository(&format!("tests/fixtures/data-v{version}/data/traces"));
        let released =
            std::fs::read_to_string(folder.read_dir().unwrap().next().unwrap().unwrap().path())
                .unwrap();
        sandbox.write("old.jsonl", &released);
        let requests =
            sandbox.run("trace show old.jsonl --json").exits(0).events("model_requested");
        let sent = sandbox.run("run hello --resume old.jsonl --json").exits(0);
        let stored = sandbox.run("trace show old.jsonl --json").exits(0).events("model_requested");
        assert_eq!(stored, [requests.clone(), sent.events("model_requested")].concat());
        let added = sandbox.read("old.jsonl").strip_prefix(&released).unwrap().to_owned();
        assert!(added.contains("body_parts"));
        assert_eq!(column(&json!(requests), "exchange"), Vec::from_iter(1..=requests.len()));
        let whole =
            released.lines().filter_map(|line| line.parse::<Value>().unwrap().get("body").cloned());
        assert!(version == 2 || whole.eq(column(&json!(requests), "body")));
        let last = &requests.last().unwrap()["body"];
        (
            column(&last["messages"], "role"),
            last["messages"][1]["content"].clone(),
            last["tools"][0]["function"]["name"].clone(),
        )
    });
    assert_eq!(shown[0].1, "Book A201 tomorrow at 2pm with Mia and notify her");
    assert_eq!(shown[0], shown[1]);
}

#[test]
fn a_resumed_version_1_trace_finds_its_parts_in_the_whole_bodies() {
    let sandbox = Sandbox::new();
    let released = "tests/fixtures/data-v1/data/traces/20261225-220503-oxly.jsonl";
    let released = std::fs::read_to_string(repository(released)).unwrap();
    let mut events = released.lines().map(|line| line.parse::<Value>().unwrap());
    let header = events.next().unwrap();
    let mut whole = events.find(|event| event["type"] == "model_requested").unwrap();
    let mut resumed = whole.clone();
    whole["body"] = json!({"model": "m", "messages": ["a", "b"]});
    resumed.as_object_mut().unwrap().remove("body");
    resumed["body_parts"] =
        json!({"parts": ["c"], "links": [[0, 3]], "fields": [["model", 0], ["messages", [1, 1]]]});
    sandbox.write("old.jsonl", format!("{header}\n{whole}\n{resumed}\n"));
    let requests = sandbox.run("trace show old.jsonl --json").exits(0).events("model_requested");
    assert_eq!(requests[1]["body"], json!({"model": "m", "messages": ["a", "b", "c"]}));
}

#[test]
fn data_from_a_newer_version_is_refused_untouched() {
    let book = format!("call create_meeting --yes {}", quote(&booking(json!({"room_id": "C310"}))));
    let commands = [
        ("calendar.db", "calendar list"),
        ("writes.db", &book),
        ("usage.db", "skills stats"),
        ("reminders.db", "call list_reminders"),
        ("history.db", "skills history s --skills own"),
        ("choices.json", "skills disable get_free_slots"),
        ("traces", "run hi --resume"),
    ];
    for (name, command) in commands {
        let sandbox = with_released_data();
        let file = sandbox.files(&format!("data/{name}")).remove(0);
        if name.ends_with(".db") {
            rusqlite::Connection::open(&file)
                .unwrap()
                .pragma_update(None, "user_version", 99)
                .unwrap();
        } else {
            std::fs::write(
                &file,
                std::fs::read_to_string(&file)
                    .unwrap()
                    .replacen("\"version\": 1", "\"version\": 99", 1)
                    .replacen("\"version\":1", "\"version\":99", 1),
            )
            .unwrap();
        }
        let before = std::fs::read(&file).unwrap();
        assert_ne!(
            sandbox.run(command).says("format version 99, from a newer Skilldeck").code,
            0,
            "{name}"
        );
        assert!(std::fs::read(&file).unwrap() == before, "{name}");
    }
}
