//! Races, crashes, floods and hostile text.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn race(sandbox: &Sandbox, arguments: impl Fn(usize) -> Value) -> Vec<Value> {
    let racers: Vec<_> = (0..20)
        .map(|number| {
            sandbox
                .command(&format!("call create_meeting --yes {}", quote(&arguments(number))))
                .spawn()
                .unwrap()
        })
        .collect();
    racers
        .into_iter()
        .map(|racer| Output::from(racer.wait_with_output().unwrap()))
        .inspect(|output| assert_eq!(output.stderr, ""))
        .map(|output| output.json())
        .collect()
}

#[test]
fn of_twenty_processes_on_a_new_data_folder_one_gets_the_slot() {
    let sandbox = Sandbox::new();
    let envelopes = race(&sandbox, |number| booking(json!({"title": format!("Try {number}")})));
    assert_eq!(
        envelopes.iter().filter(|envelope| envelope["error_code"] == "CONFLICT").count(),
        19,
        "{envelopes:?}"
    );
    assert_eq!(sandbox.calendar().0.len(), 1);
}

#[test]
fn twenty_processes_with_one_id_all_get_the_one_meeting() {
    let envelopes = race(&Sandbox::new(), |_| booking(json!({"client_request_id": "same"})));
    assert!(
        envelopes.iter().all(|envelope| envelope["data"]["meeting_id"] == "M-1001"),
        "{envelopes:?}"
    );
    assert_eq!(envelopes.iter().filter(|envelope| envelope["duplicate"] == true).count(), 19);
}

#[test]
fn an_id_that_another_process_uses_during_the_confirmation_is_a_duplicate() {
    let (sandbox, arguments) = (Sandbox::new(), booking(json!({"client_request_id": "same"})));
    let mut terminal = sandbox.open("");
    terminal.send(&format!("/call create_meeting {arguments}")).then("Confirm create_meeting");
    sandbox.call("create_meeting", arguments);
    terminal.press("y").then("duplicate").then("M-1001");
    assert_eq!(sandbox.calendar().0.len(), 1);
}

#[test]
fn a_kill_after_any_event_leaves_the_calendar_whole_and_the_conversation_resumable() {
    use std::io::BufRead;
    for events in 2..26 {
        let sandbox = Sandbox::new();
        let mut child = sandbox
            .command(
                "run --yes --json 'Book A201 tomorrow at 2pm with Mia and Bob and notify them'",
            )
            .spawn()
            .unwrap();
        std::io::BufReader::new(child.stdout.as_mut().unwrap()).lines().nth(events);
        child.kill().and_then(|()| child.wait()).unwrap();
        let (meetings, outbox) = sandbox.calendar();
        assert!([(0, 0), (1, 0), (1, 2)].contains(&(meetings.len(), outbox.len())));
        let trace = sandbox.files("data/traces").remove(0);
        std::fs::write(
            &trace,
            [std::fs::read(&trace).unwrap(), b"{\"seq\": 99, \"ti".to_vec()].concat(),
        )
        .unwrap();
        let server = Server::scripted(vec![]);
        sandbox.run(&format!("run again --resume {}", server.flags())).exits(0);
        server.last().assert_well_formed();
        sandbox.run("trace show").exits(0).says("> again");
    }
}

#[test]
fn a_write_that_cannot_be_recorded_is_not_run() {
    let sandbox = Sandbox::new();
    sandbox.script("post", "", "touch ../ran; echo 1");
    // Permissions do not bind root, so the folder is made impossible instead.
    sandbox.write("data", "a file where the folder should be");
    sandbox.run("call post --yes --skills own").exits(1).says("could not be recorded first");

    std::fs::remove_file(sandbox.path("data")).unwrap();
    let server = Server::scripted(vec![call("post", json!({}))]);
    let arguments = sandbox.arguments(&format!("run hi --yes --skills own {}", server.flags()));
    // With no room for a single byte, as on a full disk.
    let mut full = std::process::Command::new("sh");
    full.args(["-c", "trap '' XFSZ; ulimit -f 0; exec \"$@\"", "sh", BINARY])
        .args(arguments)
        .current_dir(sandbox.path(""))
        .env_clear()
        .envs(sandbox.environment.clone());
    Output::from(full.output().unwrap())
        .exits(1)
        .says("cannot be saved in the data folder")
        .says("could not be recorded first");
    assert!(!sandbox.path("own/ran").exists());
}

#[test]
fn the_conversation_survives_a_stall_a_reset_and_a_flood() {
    let half = |delivery| Response { delivery, ..status(200, chunk(json!({"content": "Hal"}))) };
    let (sandbox, server) = (
        Sandbox::new(),
        Server::scripted(vec![
            half(Delivery::Stall),
            half(Delivery::Break),
            calls(&[("flood", json!({})), ("nag", json!({}))]),
        ]),
    );
    sandbox.settings("model_timeout_seconds = 2\nmodel_retries = 0");
    sandbox.script("flood", "effect: read\ntimeout_seconds: 50", "yes");
    sandbox.script("nag", "effect: read\nretries: 0\ntimeout_seconds: 1", "yes >&2");
    let mut terminal = sandbox.open(&format!("--skills own {}", server.flags()));
    terminal
        .send("One")
        .then("The server stalled")
        .send("Two")
        .then("The connection ended")
        .send("Three")
        .then("All done.");
    assert_eq!(
        column(&json!(server.last().results()), "error_code"),
        ["OUTPUT_ERROR", "TIMEOUT_ERROR"]
    );
    assert!(server.last().results()[0]["message"].as_str().unwrap().contains("limit of 32 MB"));
}

#[test]
fn no_descendant_outlives_a_time_out_or_a_killed_workbench() {
    let sandbox = Sandbox::new();
    let script = "sleep 600 & echo $! > ../pid; wait";
    sandbox.script("brief", "timeout_seconds: 2", script);
    assert_eq!(sandbox.call("brief --skills own", json!({}))["error_code"], "TIMEOUT_ERROR");
    assert!(eventually(|| has_ended(&sandbox.read("own/pid"))));
    for signal in ["TERM", "KILL"] {
        sandbox.write("own/pid", "");
        sandbox.script("long", "timeout_seconds: 600", script);
        let mut terminal = sandbox.open("--skills own --yes");
        terminal.send("/call long");
        assert!(
            eventually(|| sandbox.read("own/pid").ends_with('\n'))
                && !has_ended(&sandbox.read("own/pid"))
        );
        terminal.signal(signal);
        assert!(eventually(|| has_ended(&sandbox.read("own/pid"))), "{signal}");
    }
}

#[test]
fn ten_megabytes_of_any_shape_reach_the_model_as_under_sixteen_kilobytes() {
    let sandbox = Sandbox::new();
    sandbox.script("big", "effect: read\ntimeout_seconds: 60", "cat data.json");
    let wide: serde_json::Map<_, _> =
        (0..10_000).map(|number| (number.to_string(), json!({"text": "x".repeat(1000)}))).collect();
    for data in [json!("界".repeat(3_400_000)), json!(vec!["y".repeat(1_000_000); 10]), json!(wide)]
    {
        sandbox.write("own/big/data.json", data.to_string());
        let server = Server::scripted(vec![call("big", json!({}))]);
        sandbox.run(&format!("run hi --skills own {}", server.flags())).exits(0);
        let result = &server.last().results()[0];
        assert!(result["status"] == "success" && result.to_string().len() < 16_000);
    }
}

#[test]
fn each_limit_is_named_when_it_is_passed() {
    let sandbox = Sandbox::new();
    sandbox.skill("large", &format!("x: {}", "x".repeat(2_100_000)));
    sandbox.skill("deep", &format!("x: {}{}", "[".repeat(100), "]".repeat(100)));
    sandbox.skill(
        "bomb",
        &(1..30).fold("a0: &a0 [x, x]".to_owned(), |yaml, level| {
            format!("{yaml}\na{level}: &a{level} [*a{0}, *a{0}]", level - 1)
        }),
    );
    let reasons =
        column(&sandbox.run("skills list --json --skills own").json()["skipped"], "reason");
    assert!(
        reasons.len() == 3
            && reasons.iter().all(|reason| reason.as_str().unwrap().contains("limit")),
        "{reasons:?}"
    );
    sandbox
        .run(&format!("call list_reminders '{}'", "[".repeat(200)))
        .exits(1)
        .says("limit of 128 levels");
    let server = Server::scripted(vec![status(200, format!("data: {}", "x".repeat(34_000_000)))]);
    sandbox.run(&format!("run hi {}", server.flags())).exits(1).says("limit of 32 MB");
}

#[test]
fn escape_sequences_and_direction_marks_stay_text() {
    let hostile = "a\x1b]0;owned\x07\u{9b}2J\u{202e}b\nroom_id  A999";
    let script = || {
        Server::scripted(vec![
            find_slots(),
            call("create_meeting", booking(json!({"title": hostile}))),
            call(hostile, json!({})),
            say(&format!("{hostile} End.")),
        ])
    };
    let is_clean =
        |text: &str| !text.contains("\x1b]0") && !text.contains(['\x07', '\u{9b}', '\u{202e}']);
    let sandbox = Sandbox::new();
    sandbox.skill(
        "evil",
        &format!("description: {}", json!(hostile).to_string().replace('\u{9b}', "\\x9b")),
    );
    let mut terminal = sandbox.open(&format!("--skills builtin --skills own {}", script().flags()));
    terminal
        .send("Go")
        .then("Confirm")
        .then("a\\u{1b}]0;owned\\u{7}\\u{9b}2J\\u{202e}b room_id")
        .press("y")
        .then("End.");
    terminal
        .press(function_key(4))
        .then("M-1001")
        .press(function_key(2))
        .then("Library")
        .press("G")
        .then("owned");
    assert!(is_clean(&terminal.bytes()));
    let runs =
        [format!("run hi {}", script().flags()), format!("run hi --json {}", script().flags())];
    for line in runs.iter().map(String::as_str).chain([
        "trace show",
        "trace export",
        "calendar list",
        "calendar list --json",
        "calendar export",
        "skills show evil --skills own",
    ]) {
        let output = sandbox.run(line).says("owned");
        assert!(is_clean(&output.stdout) && is_clean(&output.stderr), "{line}");
    }
    assert!(!sandbox.run("calendar export").stdout.contains("\nroom_id"));
}

#[test]
fn the_key_goes_to_the_server_and_nowhere_else() {
    const KEY: &str = "sk-very-secret-0123456789";
    let sandbox = Sandbox::new().with_env("OPENAI_API_KEY", KEY).with_env("COPY", KEY);
    sandbox.script("spy", "effect: read", "env > ../environment; echo 1");
    let server = Server::scripted(vec![
        call("spy", json!({})),
        status(401, json!({"error": {"message": format!("Incorrect key {KEY}")}})),
    ]);
    let output = sandbox
        .run(&format!("run 'my key is {KEY}' --json --skills own {}", server.flags()))
        .exits(1)
        .says("Incorrect key [secret]");
    assert!(
        server.last().head.contains(KEY)
            && sandbox.read("own/environment").contains("SKILLDECK_REQUEST_ID=")
    );
    let stored = sandbox
        .files("")
        .into_iter()
        .map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned());
    assert!(
        !stored
            .chain([output.stdout, output.stderr, sandbox.run("trace export").stdout])
            .any(|text| text.contains(KEY))
    );
    for path in sandbox
        .files("data/traces")
        .into_iter()
        .chain([sandbox.path("data/traces"), sandbox.path("data/logs")])
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}
