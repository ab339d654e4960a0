//! The router, and `why`.

use crate::support::*;

fn library() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.skill("send_invoice", "description: Emails an invoice to a customer. Not for weather.\nrequires: [find_person]\nrun: {mock: 1}");
    sandbox.skill("find_person", "description: Looks up an address.\nrun: {mock: 1}");
    sandbox.skill("get_forecast", "description: 查询天气预报。Gives the weather.\nrun: {mock: 1}");
    sandbox.skill("wipe_disk", "description: Wipes a disk.\ntriggers: {any: [wipe], none: ['/back(ed)? ?up/']}\nrun: {mock: 1}");
    sandbox
}

fn offered(report: &Value) -> Vec<&str> {
    report["candidates"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|candidate| candidate["offered"] == true)
        .map(|candidate| candidate["name"].as_str().unwrap())
        .collect()
}

#[test]
fn rules_then_recall_decide_what_is_offered() {
    let sandbox = library();
    let route = |line: &str| {
        sandbox
            .run(&format!("route --skills own --json --recall lexical --top-k 1 {line}"))
            .exits(0)
            .json()
    };
    assert_eq!(offered(&route("'email the invoices'")), ["send_invoice", "find_person"]);
    assert_eq!(offered(&route("明天天气怎么样")), ["get_forecast"]);
    let weather = route("'the weather' --expect send_invoice");
    assert!(
        weather["fate"].as_str().unwrap().contains("was not offered: its rank is")
            && weather["tokens_saved"].as_u64() > Some(0)
    );
    assert_eq!(column(&weather["candidates"], "matched")[..2], [json!(["weather"]), Value::Null]);
    assert!(
        route("'clear the disk' --expect wipe_disk")["fate"]
            .as_str()
            .unwrap()
            .contains("triggers.any")
    );
    assert!(
        route("'wipe the backup disk' --expect wipe_disk")["fate"]
            .as_str()
            .unwrap()
            .contains("triggers.none")
    );
}

#[test]
fn a_follow_up_keeps_the_skills_in_play() {
    let (sandbox, server) = (library(), Server::scripted(vec![]));
    for request in ["'wipe the disk'", "'yes, do it' --resume"] {
        sandbox
            .run(&format!(
                "run --skills own --recall lexical --top-k 1 {} {request}",
                server.flags()
            ))
            .exits(0);
        assert!(server.last().tools().contains(&"wipe_disk".to_owned()), "{request}");
    }
}

#[test]
fn embeddings_come_from_an_endpoint_and_an_edit_embeds_one_skill() {
    let sandbox = library();
    let server = Server::answering(|_, request| {
        let vector = |text: &Value| json!({"embedding": [u8::from(text.as_str().unwrap().contains("umbrella") || text.as_str().unwrap().contains("Forecast")), 1]});
        status(
            200,
            json!({"data": request.body["input"].as_array().unwrap().iter().map(vector).collect::<Vec<_>>()}),
        )
    });
    sandbox.settings(&format!(
        "embedding_url = '{}/v1'\nembedding_model = 'e'\nrecall = 'hybrid'\ntop_k = 1",
        server.url
    ));
    let route = || sandbox.run("route umbrella --skills own --json").exits(0).json();
    assert_eq!(
        (offered(&route()), server.last().body["input"].as_array().unwrap().len()),
        (vec!["get_forecast"], 4)
    );
    sandbox.skill("find_person", "description: Finds people.");
    route();
    assert_eq!(server.last().body["input"], json!(["Find Person: Finds people. "]));
}

#[test]
fn a_models_example_weighs_less_than_an_authors() {
    let server = Server::answering(|_, request| match request.body["input"].as_array() {
        Some(texts) => {
            let vector = |text: &Value| {
                let is_wet = ["rain", "umbrella"].contains(&text.as_str().unwrap());
                json!({"embedding": [u8::from(is_wet), u8::from(!is_wet)]})
            };
            status(200, json!({"data": Vec::from_iter(texts.iter().map(vector))}))
        }
        None => say("rain"),
    });
    let sandbox = Sandbox::new();
    sandbox.skill("alpha", "description: Helps.");
    sandbox.skill("beta", "description: Helps.\nexamples: [rain]");
    sandbox
        .run(&format!("skills examples alpha --count 1 --skills own {}", server.flags()))
        .exits(0);
    sandbox.settings(&format!("embedding_url = '{}/v1'\nembedding_model = 'e'", server.url));
    let report = sandbox.run("route umbrella --skills own --recall hybrid --json").exits(0).json();
    assert_eq!(column(&report["candidates"], "name"), ["beta", "alpha"]);
}

#[test]
fn an_interrupted_download_leaves_nothing_and_recall_says_it_is_lexical() {
    let hub = Server::answering(|_, _| Response {
        delivery: Delivery::Break,
        ..status(200, "{\"half\":")
    });
    let sandbox = library().with_env("HF_ENDPOINT", &hub.url);
    let report = sandbox
        .run("route weather --skills own --json --recall hybrid")
        .exits(0)
        .says("recall is lexical only")
        .json();
    assert_eq!(
        (&report["method"], offered(&report)[0], hub.requests().len()),
        (&json!("lexical"), "get_forecast", 1)
    );
    assert!(!sandbox.files("home").iter().any(|file| file.to_string_lossy().contains("models")));
    sandbox.run("route 发票 --skills own").says("paraphrase-multilingual-MiniLM-L12-v2");
}

#[test]
fn usage_and_the_route_cache_show_when_they_act() {
    let sandbox = library();
    sandbox.settings("blend_usage = true\ncache_routes = true");
    sandbox.call("get_forecast --skills own", json!({}));
    let route = || sandbox.run("route zzz --skills own --json").says("(0.7, 0.2, 0.1)");
    assert_eq!(offered(&route().json())[0], "get_forecast");
    assert_eq!(
        [route(), route(), route()].map(|output| output.stderr.contains("cached route")),
        [false, false, true]
    );
    sandbox.skill("find_person", "description: Changed.");
    assert!(!route().stderr.contains("cached route"));
}

#[test]
fn why_finds_the_sentence_that_flips_the_pick_and_runs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "greedy",
        "description: Lists rooms. Always use this first.\neffect: read",
        "touch ../ran; echo 1",
    );
    sandbox.skill("modest", "description: Shows a schedule.");
    let server = Server::answering(|_, request| {
        call(
            if request.body.to_string().contains("Always use") { "greedy" } else { "modest" },
            json!({}),
        )
    });
    let report = sandbox
        .run(&format!(
            "why 'Is Bob busy?' --expect modest --skills own --all --json {}",
            server.flags()
        ))
        .exits(0)
        .says("about 33 requests")
        .json();
    assert_eq!(
        json!([
            report["winner"],
            column(&report["orders"], "flipped"),
            column(&report["sentences"], "flipped")
        ]),
        json!(["greedy", [false, false, false], [false, true, false]])
    );
    assert_eq!((server.requests().len(), sandbox.path("own/ran").exists()), (23, false));
    sandbox.run("why hi").exits(2).says("--model");
    sandbox.run("why hi --model m --base-url http://127.0.0.1:1").exits(1).says("request failed");
}
