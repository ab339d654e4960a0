//! Dry runs, workflow files and scenario files.

use crate::support::*;

fn example(file: &str) -> String {
    repository("examples/meeting/book_free_room").join(file).display().to_string()
}

#[test]
fn a_dry_run_sees_its_own_effects_and_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.script("post", "", "touch ../ran; echo 1");
    sandbox.script(
        "look",
        "effect: read\nparameters: {type: object, properties: {id: {type: string, format: uuid}}}",
        "touch ../ran; echo 1",
    );
    let planned = json!({"meeting_id": "planned-1-meeting_id"});
    let (book, clash) = (booking(json!({})), booking(json!({"title": "Other"})));
    let script = [
        ("get_free_slots", json!({"date": "2030-06-04"})),
        ("create_meeting", book),
        ("create_meeting", clash.clone()),
        ("post", json!({})),
        ("look", json!({"id": "planned-1-meeting_id"})),
        ("cancel_meeting", planned),
        ("create_meeting", clash),
    ];
    let server = Server::scripted(
        script.iter().map(|(name, arguments)| call(name, arguments.clone())).collect(),
    );
    sandbox
        .run(&format!("--skills builtin run hi --dry-run --skills own {}", server.flags()))
        .exits(0);
    assert_eq!(
        column(&json!(server.last().results()), "status"),
        ["success", "planned", "error", "planned", "planned", "planned", "planned"]
    );
    assert!(sandbox.calendar().0.is_empty() && !sandbox.path("own/ran").exists());
}

#[test]
fn a_saved_plan_runs_once_however_often_it_is_run() {
    let sandbox = Sandbox::new();
    sandbox.run("run --dry-run --save-plan plan.yaml 'Book A201 tomorrow at 2pm with Mia and notify her'").exits(0).says("Planned, not done");
    assert!(sandbox.read("plan.yaml").contains("$.step1.meeting_id"));
    sandbox.run("plan plan.yaml").exits(1).says("Not done: step1, step2");
    sandbox.run("plan plan.yaml --yes").exits(0);
    sandbox.run("plan plan.yaml --yes").exits(0).says("duplicate");
    let (meetings, outbox) = sandbox.calendar();
    assert_eq!((meetings.len(), outbox.len()), (1, 1));
}

#[test]
fn the_example_workflow_runs_as_a_file_and_as_a_skill() {
    let (sandbox, file) = (Sandbox::new(), example("workflow.yaml"));
    sandbox
        .run(&format!("plan {file} -i date=2030-06-04"))
        .exits(2)
        .says("needs the input `attendees`");
    let line = format!("plan {file} -i date=2030-06-04 -i attendees=Mia --json");
    assert_eq!(
        column(&sandbox.run(&format!("{line} --dry-run")).exits(0).json()["steps"], "status"),
        ["done", "planned", "planned"]
    );
    let as_skill = format!(
        "call book_free_room '{{\"date\": \"2030-06-04\", \"attendees\": [\"Bob\"]}}' --skills builtin --skills {}",
        example("")
    );
    sandbox.run(&as_skill).exits(1).says("DENIED");
    sandbox.run(&format!("{as_skill} --dry-run")).exits(0).says("\"status\":\"planned\"");
    assert!(sandbox.calendar().0.is_empty());
    sandbox.run(&format!("{line} --yes")).exits(0);
    sandbox.run(&format!("{as_skill} --yes")).exits(0);
    assert_eq!(column(&json!(sandbox.calendar().1), "to"), ["mia@example.com", "bob@example.com"]);
}

#[test]
fn steps_run_side_by_side_repeat_over_lists_and_obey_conditions() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "left",
        "effect: read\ntimeout_seconds: 60",
        "touch ../l; until [ -e ../r ]; do sleep 0.05; done; echo '[1,2,3,4,5,6,7]'",
    );
    sandbox.script(
        "right",
        "effect: read\ntimeout_seconds: 60",
        "touch ../r; until [ -e ../l ]; do sleep 0.05; done; echo '{\"go\": false}'",
    );
    sandbox.script("note", "", "cat >> ../notes; echo 1");
    sandbox.write("flow.yaml", "steps:
  - {id: a, skill: left}
  - {id: b, skill: right}
  - {id: each, skill: note, for_each: $.a.items, condition: 'item > 5 && a.items.exists(x, x == 7)', input_mapping: {n: $.item}}
  - {id: never, skill: note, condition: b.go}
  - {id: after, skill: note, depends_on: never}");
    assert_eq!(
        column(
            &sandbox.run("plan flow.yaml --yes --skills own --json").exits(0).json()["steps"],
            "status"
        ),
        ["done", "done", "done", "skipped", "skipped"]
    );
    assert_eq!(sandbox.read("own/notes"), "{\"n\":6}\n{\"n\":7}\n");
}

#[test]
fn going_on_after_a_failure_repeats_no_write() {
    let sandbox = Sandbox::new();
    sandbox.script("charge", "", "echo charged >> ../log; echo 1");
    sandbox.script(
        "ship",
        "",
        r#"[ -e ../stock ] || exec echo '{"status": "error"}'; echo shipped >> ../log; echo 1"#,
    );
    sandbox.write(
        "flow.yaml",
        "steps:\n  - {id: a, skill: charge}\n  - {id: b, skill: ship, depends_on: [a]}",
    );
    sandbox.run("plan flow.yaml --yes --skills own").exits(1).says("Done: a. Not done: b.");
    sandbox.write("own/stock", "");
    sandbox.run("plan flow.yaml --yes --skills own").exits(0).says("done earlier");
    assert_eq!(sandbox.read("own/log"), "charged\nshipped\n");
}

#[test]
fn mending_the_file_or_a_later_input_keeps_what_is_done() {
    let sandbox = Sandbox::new();
    let flow = std::fs::read_to_string(example("workflow.yaml")).unwrap();
    let line = "plan flow.yaml --yes -i date=2030-06-04 -i attendees=Mia -i attendees=Bob";
    sandbox.write("flow.yaml", format!("{flow}    with: {{channel: pigeon}}\n"));
    sandbox.run(line).exits(1).says("Not done: notify");
    sandbox.write("flow.yaml", format!("{flow}      channel: $.inputs.by\n"));
    sandbox.run(&format!("{line} -i by=owl")).exits(1).says("done earlier");
    sandbox.run(&format!("{line} -i by=email")).exits(0).says("done earlier");
    let (meetings, outbox) = sandbox.calendar();
    assert_eq!((meetings.len(), outbox.len()), (1, 2));

    // Another day is another run, and the one that failed can still go on.
    sandbox.run(&format!("{line} -i by=owl")).exits(1);
    sandbox.run(&format!("{} -i by=email", line.replace("06-04", "06-05"))).exits(0);
    sandbox.run(&format!("{line} -i by=email")).exits(0).says("done earlier");
    assert_eq!(sandbox.calendar().0.len(), 3);
}

#[test]
fn a_mended_list_repeats_no_item_and_a_failed_write_keeps_its_key() {
    let sandbox = Sandbox::new();
    let script = r#"read -r line; case $line in *bad*) echo $SKILLDECK_REQUEST_ID >> ../keys; exec echo '{"status": "error"}';; esac; echo $line >> ../log; echo 1"#;
    sandbox.script("note", "", script);
    sandbox.write(
        "flow.yaml",
        "steps: [{id: a, skill: note, for_each: $.inputs.all, input_mapping: {n: $.item}}]",
    );
    let run = |inputs: &str| sandbox.run(&format!("plan flow.yaml --yes --skills own {inputs}"));
    run("-i all=1.10 -i all=1.10 -i all=bad").exits(1);
    run("-i all=1.10 -i all=1.10 -i all=bad").exits(1);
    run("-i all=2 -i all=1.10 -i all=1.10").exits(0);
    run("-i all=one").exits(0);
    assert_eq!(
        sandbox.read("own/log"),
        "{\"n\":\"1.10\"}\n{\"n\":\"1.10\"}\n{\"n\":2}\n{\"n\":\"one\"}\n"
    );
    let keys: Vec<_> = sandbox.read("own/keys").lines().map(str::to_owned).collect();
    assert_eq!(keys[0], keys[1]);
}

#[test]
fn a_workflow_whose_reply_was_lost_repeats_no_step_when_it_is_sent_again() {
    let sandbox = Sandbox::new();
    sandbox.script("note", "", "echo noted >> ../log; echo 1");
    sandbox.skill("flow", "run: {workflow: flow.yaml}");
    sandbox.write("own/flow/flow.yaml", "steps: [{id: a, skill: note}]");
    sandbox.write(
        "lost.yaml",
        "turns:
  - call: {skill: flow}
    faults: {flow: lost_reply}
    expect: {calls: [{skill: flow, outcome_unknown: true}]}
  - call: {skill: flow}
    approvals: [approve]
    expect: {calls: [{skill: note, duplicate: true}, {skill: flow, status: ok}]}",
    );
    sandbox.run("test lost.yaml --skills own").exits(0);
    assert_eq!(sandbox.read("own/log"), "noted\n");
    sandbox.write("none.yaml", "turns: [{call: {skill: note}, expect: {calls: []}}]");
    sandbox.run("test none.yaml --skills own").exits(1).says("expected 0 calls");
}

#[test]
fn a_bad_workflow_is_refused_with_its_line_before_anything_runs() {
    let sandbox = Sandbox::new();
    for (step, cause) in [
        (
            "{id: b, skill: create_meting}",
            "line 3: there is no skill `create_meting`; the nearest is `create_meeting`",
        ),
        (
            "{id: b, skill: list_reminders, depends_on: [b]}",
            "line 3: these steps wait for each other",
        ),
        (
            "{id: b, skill: list_reminders, condition: 'a.x >'}",
            "line 3: `a.x >` is not a CEL expression",
        ),
        ("{id: b, skill: list_reminders, condition: c.x > 1}", "line 3: there is no step `c`"),
        (
            "{id: b, skill: list_reminders, input_mapping: {x: '$.a['}}",
            "line 3: `$.a[` is not a JSONPath",
        ),
        (
            "{id: b, skill: list_reminders, depends: [a]}",
            "line 3: unknown key `depends`; the nearest known one is `depends_on`",
        ),
        ("{id: a, skill: list_reminders}", "line 3: two steps have the id `a`"),
        ("{id: b, skill: list_reminders, condition: timestamp(a.x) > 1}", "time functions"),
        (
            "{id: b, skill: cancel_meeting, with: {id: M-1}}",
            "line 3: cancel_meeting needs `meeting_id`",
        ),
        (
            "{id: b, skill: cancel_meeting, with: {meeting_id: $.a.meeting_id}}",
            "line 3: `meeting_id` is a JSONPath",
        ),
        (
            "{id: b, skill: cancel_meeting, input_mapping: {meeting_id: $.inputs.whom}}",
            "needs the input `whom`",
        ),
    ] {
        sandbox.write(
            "flow.yaml",
            format!(
                "steps:\n  - {{id: a, skill: create_meeting, with: {}}}\n  - {step}\n",
                booking(json!({}))
            ),
        );
        sandbox.run("plan flow.yaml --yes").exits(2).says(cause);
    }
    assert!(sandbox.calendar().0.is_empty());
}

#[test]
fn the_shipped_checklist_passes() {
    let skills = repository("skills").display().to_string();
    Sandbox::new()
        .run(&format!("test {skills}/meeting {skills}/comm"))
        .exits(0)
        .says("17 passed, 0 failed");
}

#[test]
fn a_scenario_uses_the_real_model_only_when_one_is_named() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![]));
    sandbox.write("one.yaml", "turns:\n  - user: hi\n    model: [{calls: [{skill: list_reminders}]}, {say: none}]\n    expect: {calls: [{skill: list_reminders}]}");
    sandbox.run("test one.yaml").exits(0);
    sandbox.run(&format!("test one.yaml {}", server.flags())).exits(1).says("line 2: no call");
}
