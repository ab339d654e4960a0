//! Other agents' requests: importing them, reading their picks, and experimenting on them.

use crate::support::*;

const QUESTION: &str = "How do I brew green tea?";
const CLAUDES_LIST: &str = "- brew-tea: Gives steeping times. Use for tea.\n- fold-crane: Folds a crane &lt;fast&gt; and…\n- kit:bare";

fn skill_tool() -> Value {
    json!({"name": "Skill", "input_schema": {"type": "object", "required": ["skill"], "properties": {"skill": {"type": "string"}, "args": {"type": "string"}}}})
}

fn skill_call(input: Value) -> Value {
    json!({"type": "tool_use", "id": "toolu_1", "name": "Skill", "input": input})
}

/// As Claude Code lays a request out.
fn claudes_request(later: &[Value]) -> Value {
    let texts = json!([{"type": "text", "text": "<system-reminder>\nIt is Monday.\n</system-reminder>"}, {"type": "text", "text": QUESTION}]);
    let list = format!(
        "Agents:\n- Plan: Plans.\n\nSkills for the Skill tool:\n\n{CLAUDES_LIST}\n\nNever run:\n- rm"
    );
    let first =
        [json!({"role": "user", "content": texts}), json!({"role": "system", "content": list})];
    let hidden = json!({"name": "Cron", "input_schema": {"type": "object"}, "defer_loading": true});
    json!({"model": "claude-x", "system": "Help.", "messages": ([&first, later].concat()), "tools": [skill_tool(), hidden], "novel": [1]})
}

fn after_the_pick(input: Value) -> [Value; 2] {
    let result = json!({"type": "tool_result", "tool_use_id": "toolu_1", "content": "Launching"});
    let body = json!({"type": "text", "text": "Base directory for this skill: /s"});
    let thinking = json!({"type": "thinking", "thinking": "", "signature": "c2ln"});
    [
        json!({"role": "assistant", "content": [thinking, skill_call(input)]}),
        json!({"role": "user", "content": [result, body]}),
    ]
}

fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

fn picks(sandbox: &Sandbox, reference: &str) -> Value {
    sandbox.run(&format!("trace picks {reference} --json")).exits(0).json()["requests"].clone()
}

fn brief(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| json!([item["name"], item["kind"], item[field]]))
        .collect()
}

#[test]
fn a_log_imports_to_its_offers_and_picks_and_survives_otlp() {
    let sandbox = Sandbox::new();
    let title = json!({"model": "m", "messages": [{"role": "system", "content": "You are a title generator."}, {"role": "user", "content": "x"}]});
    let other = json!({"request": {"body": {"model": "m", "input": "Hello"}}, "response": {"body": {"output": [{"type": "message", "content": [{"text": "Hi"}]}]}}});
    let second = claudes_request(&after_the_pick(json!({"skill": "brew-tea", "args": 5})));
    sandbox.write(
        "log.jsonl",
        lines(&[title, claudes_request(&[]), other, json!({"event": "x"}), second]) + "{\"cut",
    );
    let imported =
        sandbox.run("trace import log.jsonl --json").exits(0).says("1 request for a title").json();
    assert_eq!(
        (imported["conversations"].as_array().unwrap().len(), &imported["skipped"]),
        (2, &json!(2))
    );

    let id = imported["conversations"][1].as_str().unwrap();
    let requests = picks(&sandbox, id);
    assert_eq!(
        json!([column(&requests, "query"), column(&requests, "protocol")]),
        json!([[QUESTION, QUESTION], ["messages", "messages"]])
    );
    assert_eq!(
        brief(&requests[0]["offered"], "description"),
        json!([
            ["brew-tea", "skill", "Gives steeping times. Use for tea."],
            ["fold-crane", "skill", "Folds a crane &lt;fast&gt; and…"],
            ["kit:bare", "skill", null],
            ["Skill", "tool", null]
        ])
    );
    assert_eq!(
        brief(&requests[0]["picked"], "arguments"),
        json!([["brew-tea", "skill", {"args": 5}]])
    );
    assert_eq!(column(&requests[0]["picked"][0]["problems"], "field"), ["args"]);
    assert_eq!(picks(&sandbox, "log.jsonl:2")[0]["query"], "Hello");
    assert_eq!(picks(&sandbox, "log.jsonl:3")[0]["offered"], requests[1]["offered"]);
    sandbox.run("trace picks log.jsonl:4").exits(2).says("has 3 requests");

    sandbox.run(&format!("trace export {id} --format otlp -o spans.json")).exits(0);
    assert_eq!(picks(&sandbox, "spans.json"), requests);
    // As another library would have written it, with the conventions' attributes alone.
    sandbox.write("plain.json", sandbox.read("spans.json").replace("skilldeck.request", "other"));
    for field in ["query", "offered", "picked"] {
        assert_eq!(column(&picks(&sandbox, "plain.json"), field), column(&requests, field));
    }

    let mut terminal = sandbox.open(&format!("--resume {id}"));
    terminal
        .then(QUESTION)
        .then("● brew-tea")
        .then("listed by name only: kit:bare")
        .then("told: Launching");
    terminal.press(function_key(8)).then("Recorded from another agent, over messages");
}

#[test]
fn claude_codes_transcript_gives_the_same_picks() {
    let line = |id: &str, parent: &str, kind: &str, content: Value| json!({"uuid": id, "parentUuid": parent, "type": kind, "message": {"id": id[..1], "role": kind, "model": "claude-x", "content": content}});
    let read = json!({"type": "tool_use", "id": "toolu_2", "name": "Read", "input": {}});
    let result = |id: &str| json!([{"type": "tool_result", "tool_use_id": id, "content": "ok"}]);
    let mut body = line("m", "r1", "user", json!("Steep it."));
    body["isMeta"] = true.into();
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", lines(&[
        json!({"type": "from-a-later-version"}),
        line("u", "", "user", json!(QUESTION)),
        json!({"uuid": "l", "parentUuid": "u", "type": "attachment", "attachment": {"type": "skill_listing", "content": CLAUDES_LIST}}),
        json!({"type": "api-request-shape", "shape": {"system": "Help.", "tools": [skill_tool()]}}),
        line("a1", "l", "assistant", json!([skill_call(json!({"skill": "brew-tea"}))])),
        line("a2", "a1", "assistant", json!([read])),
        line("r2", "a2", "user", result("toolu_2")),
        line("r1", "a1", "user", result("toolu_1")),
        body,
        line("b", "m", "assistant", json!([{"type": "text", "text": "Two minutes."}])),
    ]));
    sandbox.write("body.json", format!("{:#}", claudes_request(&[])));
    sandbox.run("trace import t.jsonl").exits(0).says("Skipped 1 line").says("rebuilt");
    let requests = picks(&sandbox, "");
    assert_eq!(column(&requests, "query"), [QUESTION, QUESTION]);
    assert_eq!(requests[0]["offered"], picks(&sandbox, "body.json")[0]["offered"]);
    assert_eq!(
        brief(&requests[0]["picked"], "arguments"),
        json!([["brew-tea", "skill", {}], ["Read", "tool", {}]])
    );
    assert_eq!(requests[0]["picked"][1]["problems"][0]["code"], "UNKNOWN_SKILL");
    let sent = &sandbox.run("trace show --json").events("model_requested")[1]["body"]["messages"];
    assert_eq!(column(&sent[2]["content"], "type"), ["tool_result", "tool_result", "text"]);
}

#[test]
fn codexs_pick_is_inferred_from_the_file_that_it_reads() {
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let said = |role: &str, text: &str| {
        item(json!({"type": "message", "role": role, "content": [{"text": text}]}))
    };
    let list = "<skills_instructions>\n- `r1` = `/p`\n- tea: (file: r1/tea/SKILL.md)\n- brew-tea: Steeps (briefly). (file: r1/brew-tea/SKILL.md)\n</skills_instructions>";
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", lines(&[
        item(json!({"type": "additional_tools", "tools": [{"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]}]})),
        said("developer", list),
        json!({"type": "turn_context", "payload": {"model": "gpt-x"}}),
        said("user", QUESTION),
        said("user", "<environment_context>/p</environment_context>"),
        item(json!({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": "sh('cat .agents/brew-tea/SKILL.md')"})),
        item(json!({"type": "custom_tool_call_output", "call_id": "c", "output": [{"text": "Steep."}]})),
        said("assistant", "Two minutes."),
    ]));
    let requests = picks(&sandbox, "t.jsonl");
    assert_eq!(
        json!([requests[1]["model"], requests[1]["query"], requests[1]["picked"]]),
        json!(["gpt-x", QUESTION, []])
    );
    assert_eq!(
        brief(&requests[0]["offered"], "description"),
        json!([
            ["tea", "skill", null],
            ["brew-tea", "skill", "Steeps (briefly)."],
            ["exec", "tool", null]
        ])
    );
    assert_eq!(brief(&requests[0]["picked"], "inferred"), json!([["brew-tea", "skill", true]]));
    sandbox.skill("tea", "");
    sandbox
        .run("trace picks t.jsonl --skills own")
        .says("your tea: name only. Codex:")
        .says("omit_skill_descriptions");
}

#[test]
fn picks_names_the_skills_with_a_problem_and_counts_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.write("body.json", claudes_request(&[]).to_string());
    let report = sandbox.run("trace picks body.json").says("listed by name only: kit:bare");
    let report = report.says("looks cut: fold-crane").says("3 skills and 1 tool");
    assert!(!report.stdout.contains("brew-tea"));
    sandbox.run("trace picks body.json --all").says("brew-tea");
}

#[test]
fn each_local_skill_is_told_how_much_of_it_was_seen() {
    let sandbox = Sandbox::new();
    sandbox.write("body.json", claudes_request(&[]).to_string());
    sandbox.skill("brew-tea", "description: Gives steeping times.");
    sandbox.skill("fold-crane", "description: Folds a crane <fast> and well.");
    sandbox.skill("missing", "");
    assert_eq!(
        column(&picks(&sandbox, "body.json --skills own")[0]["skills"], "seen"),
        ["whole", "cut", "not_at_all"]
    );
}

#[test]
fn a_file_of_another_kind_is_told_what_is_read() {
    let sandbox = Sandbox::new();
    for content in [
        "",
        "name,age\n",
        "{\"a\": 1}",
        "{\"resourceSpans\": []}",
        "{\n\"model\": \"m\",\n\"messages\": [,]}",
    ] {
        sandbox.write("x.json", content);
        sandbox.run("trace import x.json").exits(2).says("a Claude Code or Codex transcript");
    }
    assert!(sandbox.files("data/traces").is_empty());
}

/// Picks the first skill in the list whose entry says "tea".
fn tea_drinker() -> Server {
    Server::answering(|_, request| {
        let list = request.body["messages"][1]["content"].as_str().unwrap();
        let entry = list
            .lines()
            .find(|line| line.split_once(": ").is_some_and(|(_, about)| about.contains("tea")));
        let name = entry.map_or("kit:bare", |entry| entry[2..].split(": ").next().unwrap());
        status(
            200,
            json!({"content": [skill_call(json!({"skill": name}))], "stop_reason": "tool_use"}),
        )
    })
}

#[test]
fn why_varies_the_recorded_request_and_leaves_the_rest_alone() {
    let (sandbox, server) = (Sandbox::new(), tea_drinker());
    let recorded = claudes_request(&[]);
    sandbox.write("body.json", recorded.to_string());
    let why = |more: &str| {
        sandbox
            .run(&format!("why --from body.json --samples 1 --base-url {}/v1 {more}", server.url))
    };
    why("--expect fold-crane")
        .exits(0)
        .says("8 of 8  brew-tea")
        .says("picks kit:bare: Use for tea.");
    let requests = server.requests();
    assert!(requests[0].head.starts_with("POST /v1/messages"));
    assert_eq!(requests[0].body.to_string(), recorded.to_string());
    let reversed = CLAUDES_LIST.lines().rev().collect::<Vec<_>>().join("\\n");
    let reversed = recorded.to_string().replace(&CLAUDES_LIST.replace('\n', "\\n"), &reversed);
    assert!(requests.iter().any(|sent| sent.bytes == reversed.as_bytes()));

    sandbox.skill("brew-tea", "description: \"Steeps\\n<leaves>.\"");
    sandbox.skill("fold-crane", "description: Folds tea towels into cranes, and napkins too.");
    why("Origami? --expect fold-crane --skills own --model other")
        .exits(0)
        .says("5 of 5  fold-crane");
    let sent = &server.requests()[requests.len()].body;
    assert_eq!(
        json!([sent["model"], sent["messages"][0]["content"][1]["text"]]),
        json!(["other", "Origami?"])
    );
    let list = "- brew-tea: Steeps &lt;leaves&gt;.\n- fold-crane: Folds tea towels into cranes, …\n- kit:bare\n";
    assert!(sent["messages"][1]["content"].as_str().unwrap().contains(list), "{sent}");
    why("--expect fold-crain").exits(2).says("the nearest is `fold-crane`");
}

#[test]
fn a_later_step_keeps_its_thinking_until_something_before_it_changes() {
    let (sandbox, server) = (Sandbox::new(), tea_drinker());
    sandbox.write(
        "log.jsonl",
        lines(&[
            claudes_request(&[]),
            claudes_request(&after_the_pick(json!({"skill": "brew-tea"}))),
        ]),
    );
    sandbox
        .run(&format!("why --from log.jsonl:2 --samples 1 --base-url {}/v1", server.url))
        .exits(0);
    let drops: Vec<_> = server
        .requests()
        .iter()
        .map(|sent| sent.body["thinking"]["block_binding"].is_object())
        .collect();
    assert_eq!(drops[..2], [false, true]);
}

#[test]
fn eval_puts_each_query_into_the_recorded_request() {
    let tool = |name: &str| json!({"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}});
    let list = "<available_skills>\n <skill>\n  <name>brew-tea</name>\n  <description>Tea.</description>\n </skill>\n</available_skills>";
    let recorded = json!({"model": "m", "messages": [{"role": "system", "content": list}, {"role": "user", "content": "Hi"}], "tools": [tool("zed"), tool("skill")]});
    let server =
        Server::answering(|_, request| match request.body["messages"][1]["content"] == "Tea?" {
            true => call("skill", json!({"name": "brew-tea"})),
            false => call("zed", json!({"n": "2"})),
        });
    let sandbox = Sandbox::new();
    sandbox.write("body.json", recorded.to_string());
    sandbox.write(
        "cases.jsonl",
        lines(&[
            json!({"query": "Tea?", "expect": "brew-tea"}),
            json!({"query": "Two", "expect": "zed", "arguments": {"n": 2}}),
            json!({"query": "Sencha?", "expect": "brew-tea"}),
        ]),
    );
    let report = sandbox
        .run(&format!(
            "eval cases.jsonl --from body.json --concurrency 1 --json --base-url {}/v1",
            server.url
        ))
        .exits(1)
        .json();
    assert_eq!(column(&report["cases"], "outcome"), ["pass", "pass", "fail"]);
    assert_eq!(
        server.last().body.to_string(),
        recorded.to_string().replace("\"Hi\"", "\"Sencha?\"")
    );
}

#[test]
fn our_own_spans_stay_one_conversation_though_its_model_changed() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted(vec![find_slots()]));
    sandbox.run(&format!("run One {}", server.flags())).exits(0);
    sandbox.run("run 'Which rooms are free tomorrow?' --resume").exits(0);
    sandbox.run("trace export --format otlp -o spans.json").exits(0);
    let (stored, spans) = (picks(&sandbox, "last"), picks(&sandbox, "spans.json"));
    for field in ["query", "offered", "picked"] {
        assert_eq!(column(&spans, field), column(&stored, field));
    }
}

#[test]
fn indented_bodies_import_up_to_one_that_is_cut_short() {
    let (sandbox, body) = (Sandbox::new(), format!("{:#}\n", claudes_request(&[])));
    sandbox.write("log.json", format!("{body}{}", &body[..200]));
    sandbox
        .run("trace picks log.json")
        .exits(0)
        .says("Request 1")
        .says("Skipped 1 unfinished line");
    let whole = claudes_request(&[]);
    sandbox.write("log.jsonl", format!("{whole}\n{{\"cut\n{whole}\n{{\"open"));
    sandbox
        .run("trace picks log.jsonl")
        .says("Skipped 1 line of broken JSON (line 2")
        .says("Skipped 1 unfinished line");
}
