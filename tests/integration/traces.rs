//! How conversations are stored.

use crate::support::*;

fn only_trace(sandbox: &Sandbox) -> std::path::PathBuf {
    let [file] = &sandbox.files("data/traces")[..] else { panic!("not one trace") };
    file.clone()
}

#[test]
fn a_turn_costs_the_same_however_many_came_before() {
    let (sandbox, server) = (Sandbox::new(), Server::answering(|_, _| say(&"Word. ".repeat(99))));
    sandbox.settings("system_prompt = 'It is {time}.'");
    let mut sizes = vec![0];
    for turn in 10..40 {
        let resume = if sizes.len() > 1 { "--resume" } else { "" };
        sandbox
            .run(&format!(
                "run 'Turn {turn}' {resume} --now 2030-06-03T09:{turn} {}",
                server.flags()
            ))
            .exits(0);
        sizes.push(only_trace(&sandbox).metadata().unwrap().len());
    }
    let (early, late) = (sizes[4] - sizes[3], sizes[30] - sizes[29]);
    assert!(late < early + 100, "{early} and then {late} bytes");
    let stored = std::fs::read_to_string(only_trace(&sandbox)).unwrap();
    assert_eq!(stored.matches("\"name\":\"create_meeting\",\"description\"").count(), 1);

    let shown = sandbox.run("trace show --json").exits(0);
    let requests = json!(shown.events("model_requested"));
    let sent: Vec<_> = server.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(json!(column(&requests, "body")).to_string(), json!(sent).to_string());
    assert_eq!(column(&requests, "exchange"), Vec::from_iter(1..=30));
    assert_eq!(column(&json!(shown.events("model_replied")), "exchange"), Vec::from_iter(1..=30));

    sandbox.write("printed.jsonl", &shown.stdout);
    sandbox.run(&format!("run more --resume printed.jsonl {}", server.flags())).exits(0);
    let resumed = sandbox.run("trace show printed.jsonl --json").exits(0).events("model_requested");
    assert_eq!(resumed[30]["body"], server.last().body);
}

#[test]
fn a_fork_holds_its_own_requests_whole() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![find_slots()]));
    let mut terminal = sandbox.open(&server.flags());
    terminal.send("One").then("240 tokens in all").send("Two").then("360 tokens in all");
    terminal.send("/retry").then("Forked from").then("360 tokens in all").settles();
    terminal.send("Three").then("480 tokens in all");
    let stored = sandbox.run("trace show --json").exits(0).events("model_requested");
    let sent = server.requests();
    assert_eq!(column(&json!(stored), "body"), [0, 1, 3, 4].map(|at| sent[at].body.clone()));
}

#[test]
fn an_event_of_an_unknown_type_is_kept_and_skipped() {
    let sandbox = Sandbox::new();
    sandbox.run("run hello").exits(0);
    let stored = std::fs::read_to_string(only_trace(&sandbox)).unwrap();
    let later =
        json!({"seq": 90, "time": "2031-01-01T00:00:00Z", "type": "from_later", "what": [1]});
    std::fs::write(only_trace(&sandbox), format!("{stored}{later}\n")).unwrap();
    sandbox.run("run again --resume").exits(0);
    let shown = sandbox.run("trace show --json").exits(0);
    assert_eq!(
        (shown.events("from_later"), &shown.events("user_message")[1]["seq"]),
        (vec![later], &json!(91))
    );

    for (damaged, cause) in [
        (json!({"type": "notice", "level": "loud", "text": ""}), "unknown variant `loud`"),
        (
            json!({"type": "model_requested", "model": "m", "body_parts": {"parts": [], "links": [], "fields": [["tools", 999]]}}),
            "names a part",
        ),
    ] {
        let line =
            damaged.to_string().replacen('{', "{\"seq\":90,\"time\":\"2031-01-01T00:00:00Z\",", 1);
        std::fs::write(only_trace(&sandbox), format!("{stored}{line}\n")).unwrap();
        sandbox.run("trace show").exits(2).says(cause);
    }
}
