//! Turns, through `run`: the offline model, the guards and the stored conversation.

use crate::support::*;

#[test]
fn the_offline_model_books_and_notifies_in_both_languages() {
    for (request, who) in [
        (
            "Book A201 tomorrow at 2pm for a design review with Mia and notify her",
            "mia@example.com",
        ),
        ("明天下午2点用A201订个60分钟的会，通知张三", "zhangsan@example.com"),
        ("pls reserve a201 June 4th 14:00-15:00 w/ Omar and let him know", "omar@example.com"),
        ("周二下午两点到三点帮我约李四，A201，记得告诉他", "lisi@example.com"),
        (
            "Get me A201 for an hour from 2pm tomorrow with Mia, and make sure she is notified",
            "mia@example.com",
        ),
        ("6月4日下午2点，A201，和张三开个会，发邮件给他", "zhangsan@example.com"),
        ("need A201 tue 4 jun 2pm-3pm with Mia, drop her a message", "mia@example.com"),
        ("Book A201 tomorrow at 2pm with Omar and drop him a line", "omar@example.com"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("run --yes '{request}'")).exits(0).says("M-1001").says("not an LLM");
        let (meetings, outbox) = sandbox.calendar();
        let booked: Vec<_> = meetings
            .iter()
            .map(|meeting| json!([meeting["room_id"], meeting["start_time"], meeting["end_time"]]))
            .collect();
        assert_eq!(
            booked,
            [json!(["A201", "2030-06-04T14:00:00+00:00", "2030-06-04T15:00:00+00:00"])],
            "{request}"
        );
        assert_eq!(column(&json!(outbox), "to"), [who], "{request}");
    }
}

#[test]
fn the_offline_model_asks_offers_alternatives_and_cancels() {
    let sandbox = Sandbox::new();
    sandbox.call("create_meeting", booking(json!({})));
    sandbox.run("run 'Which rooms are free tomorrow afternoon?'").exits(0).says("12:00–18:00");
    sandbox.run("run 'Is Bob free tomorrow at 11:30?'").says("Bob is **busy** at 11:30");
    sandbox.run("run 'Sing me a song'").says("did not understand");
    sandbox.run("run 'Book A201 next Tuesday at 2pm with Bob'").says("exact date");
    sandbox
        .run("run --yes 'Book me a meeting'")
        .exits(0)
        .says("the day, the time and who is coming?");
    sandbox.run("run --yes 'Tomorrow at 2pm in A201' --resume").says("who is coming?");
    sandbox.run("run --yes 'Bob' --resume").says("That room is taken");
    sandbox.run("run --yes 'The first one' --resume").says("Booked **A202**");
    sandbox.run("run --yes 'Cancel it and tell him' --resume").says("Cancelled M-1002");
    let (meetings, outbox) = sandbox.calendar();
    assert_eq!(
        (column(&json!(meetings), "status"), &outbox[0]["method"]),
        (vec![json!("CONFIRMED"), json!("CANCELLED")], &json!("CANCEL"))
    );
}

#[test]
fn faulty_calls_go_back_to_the_model_and_nothing_runs() {
    let server = Server::scripted(vec![calls(&[
        ("get_free_slots", json!("{\"date\": \"20")),
        ("book room!", json!({})),
        ("create_meeting", booking(json!({}))),
    ])]);
    let sandbox = Sandbox::new();
    sandbox.run(&format!("run hi --yes {}", server.flags())).exits(0).says("All done.");
    server.last().assert_well_formed();
    assert_eq!(
        column(&json!(server.last().results()), "error_code"),
        ["PARAM_ERROR", "UNKNOWN_SKILL", "PRECONDITION_FAILED"]
    );
    assert_eq!(
        server.last().tools()[..3],
        ["get_free_slots", "get_attendee_schedule", "create_meeting"]
    );
    assert!(
        server.last().body["messages"][0]["content"]
            .as_str()
            .unwrap()
            .contains("Monday, 2030-06-03. The time zone is UTC")
    );
    assert!(sandbox.calendar().0.is_empty());
}

#[test]
fn read_more_appears_once_a_result_is_cut_and_gives_the_rest() {
    let server = Server::scripted(vec![
        find_slots(),
        call("read_more", json!({"result_id": "result-1", "offset": 5, "limit": 100})),
        find_slots(),
    ]);
    Sandbox::new().run(&format!("run hi {}", server.flags())).exits(0);
    let offered: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.tools().contains(&"read_more".to_owned()))
        .collect();
    assert_eq!(offered, [false, true, true, true]);
    let results = server.last().results();
    assert_eq!(results[1]["data"]["items"].as_array().unwrap().len(), 83);
    assert!(results[0]["instructions"].is_string() && results[2].get("instructions").is_none());
}

#[test]
fn guards_stop_a_turn_that_goes_nowhere() {
    let repeating = Server::answering(|_, _| find_slots());
    Sandbox::new()
        .run(&format!("run hi {}", repeating.flags()))
        .exits(1)
        .says("same call to get_free_slots 3 times");
    assert_eq!(repeating.requests().len(), 3);
    let wandering = Server::answering(|number, _| {
        call("get_free_slots", json!({"date": format!("2030-07-{}", number + 1)}))
    });
    Sandbox::new()
        .run(&format!("run hi {}", wandering.flags()))
        .exits(1)
        .says("after 12 model calls");
    assert_eq!(wandering.requests().len(), 12);
}

#[test]
fn reads_run_side_by_side_and_writes_in_order() {
    let sandbox = Sandbox::new();
    // Each read ends only once the other has begun.
    sandbox.script(
        "left",
        "effect: read\nretries: 0\ntimeout_seconds: 60",
        "touch ../l; until [ -e ../r ]; do sleep 0.05; done; echo 1",
    );
    sandbox.script(
        "right",
        "effect: read\nretries: 0\ntimeout_seconds: 60",
        "touch ../r; until [ -e ../l ]; do sleep 0.05; done; echo 2",
    );
    sandbox.script("slow", "", "sleep 0.3; echo slow >> ../order; echo 3");
    sandbox.script("quick", "", "echo quick >> ../order; echo 4");
    let server = Server::scripted(vec![calls(
        &["left", "right", "slow", "quick"].map(|name| (name, json!({}))),
    )]);
    sandbox.run(&format!("run hi --yes --skills own {}", server.flags())).exits(0);
    assert_eq!(column(&json!(server.last().results()), "data"), [1, 2, 3, 4]);
    assert_eq!(sandbox.read("own/order"), "slow\nquick\n");
}

#[test]
fn a_models_id_holds_only_in_its_conversation() {
    let sandbox = Sandbox::new();
    for room in ["A201", "A202"] {
        let server = Server::scripted(vec![
            find_slots(),
            call("create_meeting", booking(json!({"room_id": room, "client_request_id": "1"}))),
        ]);
        sandbox.run(&format!("run hi --yes {}", server.flags())).exits(0);
    }
    assert_eq!(sandbox.calendar().0.len(), 2);
}

#[test]
fn a_full_context_drops_the_oldest_results_first() {
    let overflow = || {
        status(
            400,
            json!({"error": {"message": "This model's maximum context length is 8192 tokens"}}),
        )
    };
    let day = |date| call("get_free_slots", json!({"date": date}));
    let server = Server::scripted(vec![day("2030-06-04"), day("2030-06-05"), overflow()]);
    Sandbox::new()
        .run(&format!("run hi {}", server.flags()))
        .exits(0)
        .says("dropped the oldest 1 result");
    server.last().assert_well_formed();
    let results = server.last().results();
    assert!(
        results[0]["dropped"].is_string() && results[1]["data"]["items"].is_array(),
        "{results:?}"
    );

    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![say("One."), overflow()]));
    sandbox.run(&format!("run first {}", server.flags())).exits(0);
    sandbox
        .run(&format!("run second --resume {}", server.flags()))
        .exits(0)
        .says("turns before turn 2 were dropped");
    assert_eq!(column(&server.last().body["messages"], "content")[1..], ["second"]);
}

#[test]
fn a_conversation_is_listed_exported_and_replayed_without_effect() {
    let sandbox = Sandbox::new();
    let events = sandbox.run("run --yes --json 'Book A201 tomorrow at 2pm with Mia'").exits(0);
    assert_eq!(events.events("conversation_started")[0]["version"], 1);
    assert_eq!(
        column(&sandbox.run("trace list --json").json()["traces"], "title"),
        ["Book A201 tomorrow at 2pm with Mia"]
    );
    sandbox.run("trace export").exits(0).says("### create_meeting: ok");
    assert_eq!(
        column(&sandbox.run("trace export --format openai").json()["messages"], "role"),
        ["system", "user", "assistant", "tool", "assistant", "tool", "assistant"]
    );
    sandbox.run("trace replay --speed 0").exits(0).says("Booked **A201**");
    sandbox
        .open("trace replay --speed 20")
        .then("nothing runs")
        .then("Booked A201")
        .press("q")
        .ends_restored();
    assert_eq!(sandbox.calendar().0.len(), 1);
    let log = std::fs::read_to_string(&sandbox.files("data/logs")[0]).unwrap();
    assert!(
        log.contains("defaulted duration_minutes: 60")
            && log.contains("skill=create_meeting result=ok attempts=1"),
        "{log}"
    );
}

#[test]
fn run_says_which_calls_came_together_and_which_were_only_written() {
    let together =
        calls(&[("list_reminders", json!({})), ("get_free_slots", json!({"date": "2030-06-04"}))]);
    let (sandbox, server) = (
        Sandbox::new(),
        Server::scripted(vec![together, say("Booked!\n```\ncreate_meeting(room_id='A201')\n```")]),
    );
    let output = sandbox.run(&format!("run Book {}", server.flags())).exits(0);
    output.says("2 calls in one reply").says("looks like a call to create_meeting");
}
