//! A write happens once, whatever goes wrong around it.

use crate::support::*;

const PAY_THEN_MAIL: &str = "steps:
- {id: pay, skill: pay, input_mapping: {sum: $.inputs.sum}}
- {id: mail, skill: mail, depends_on: pay, input_mapping: {to: $.inputs.to}}";

/// `pay` logs its key. `mail` runs `script`.
fn shop(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script("pay", "", "echo $SKILLDECK_REQUEST_ID >> ../../paid; echo {}");
    sandbox.script(
        "mail",
        "timeout_seconds: 40",
        &format!("echo $SKILLDECK_REQUEST_ID >> ../../mailed; {script}"),
    );
    sandbox.write("w.yaml", PAY_THEN_MAIL);
    sandbox
}

fn plan(inputs: &str) -> String {
    format!("plan w.yaml --skills own --yes --input {inputs}")
}

fn counts(sandbox: &Sandbox) -> [usize; 2] {
    ["paid", "mailed"].map(|log| sandbox.read(log).lines().count())
}

#[test]
fn mending_the_input_of_a_step_in_doubt_sends_nothing_again_unasked() {
    let sandbox = shop("grep -q good && echo {} || exit 1");
    sandbox.run(&plan("sum=5 --input to=bad")).exits(1);
    sandbox.run(&plan("sum=5 --input to=good")).exits(1).says("outcome unknown");
    assert_eq!(counts(&sandbox), [1, 1]);
    let mut terminal = sandbox.in_terminal(&plan("sum=5 --input to=good"));
    terminal.then("Run mail?").send("y").sees("Done: pay, mail.");
    let keys = sandbox.read("mailed");
    assert_eq!((counts(&sandbox), keys.lines().next()), ([1, 2], keys.lines().last()));
}

#[test]
fn a_run_that_was_killed_is_taken_up_with_a_mended_input() {
    let sandbox = shop("sleep 600");
    let mut first = sandbox.command(&plan("sum=5 --input to=a")).spawn().unwrap();
    assert!(eventually(|| counts(&sandbox) == [1, 1]));
    first.kill().and(first.wait()).unwrap();
    sandbox.run(&plan("sum=5 --input to=b")).exits(1).says("outcome unknown");
    assert_eq!(counts(&sandbox), [1, 1]);
}

#[test]
fn plans_that_start_at_once_share_one_run() {
    let sandbox = shop("until [ -e ../../go ]; do sleep 0.05; done; echo {}");
    sandbox.script("begin", "effect: read", "echo >> ../../begun; echo {}");
    sandbox.write("w.yaml", format!("{PAY_THEN_MAIL}\n- {{id: begin, skill: begin}}"));
    let all: Vec<_> =
        (0..4).map(|_| sandbox.command(&plan("sum=5 --input to=a")).spawn().unwrap()).collect();
    assert!(eventually(|| sandbox.read("begun").lines().count() == 4));
    sandbox.write("go", "");
    for child in all {
        Output::from(child.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(counts(&sandbox), [1, 1]);
}

#[test]
fn an_http_write_has_certainly_failed_only_when_it_was_refused() {
    for (code, sent) in [(500, 1), (503, 1), (408, 1), (303, 1), (429, 2), (409, 2)] {
        let (sandbox, shop) = (Sandbox::new(), Server::answering(move |_, _| status(code, "no")));
        sandbox.skill("pay", &format!("run: {{http: {{method: POST, url: '{}'}}}}", shop.url));
        let model = Server::scripted(vec![call("pay", json!({})); 2]);
        sandbox.run(&format!("run hi --yes --skills own {}", model.flags())).exits(0);
        let key = |request: &Request| {
            request.head.lines().find(|line| line.starts_with("idempotency-key")).map(str::to_owned)
        };
        let keys: Vec<_> = shop.requests().iter().filter_map(key).collect();
        assert_eq!(keys, vec![keys[0].clone(); sent], "{code}");
        assert_eq!(model.last().results()[0]["outcome_unknown"] == true, sent == 1, "{code}");
    }
}
