//! Which entry of another agent's request is which of the user's skills, and why one has none.

use crate::support::*;

const TEA: &str = "Gives steeping times.";

/// A sandbox that holds a copy of one folder of `tests/fixtures/hosts`.
fn case(name: &str) -> Sandbox {
    let (sandbox, root) = (Sandbox::new(), repository("tests/fixtures/hosts").join(name));
    for file in walkdir::WalkDir::new(&root).into_iter().flatten() {
        if file.file_type().is_file() {
            let relative = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
            sandbox.write(relative, std::fs::read(file.path()).unwrap());
        }
    }
    sandbox
}

fn last_request(sandbox: &Sandbox, arguments: &str) -> Value {
    let report = sandbox.run(&format!("trace picks {arguments} --json")).exits(0).json();
    report["requests"].as_array().unwrap().last().unwrap().clone()
}

/// Each skill's name, how it was seen, and its entry.
fn seen(sandbox: &Sandbox, arguments: &str) -> Value {
    let brief = |skill: &Value| json!([skill["name"], skill["seen"], skill["entry"]]);
    last_request(sandbox, arguments)["skills"].as_array().unwrap().iter().map(brief).collect()
}

fn write_skill(sandbox: &Sandbox, folder: &str, name: &str, description: &str) {
    let text = format!("---\nname: {name}\ndescription: {description}\n---\n");
    sandbox.write(&format!("{folder}/SKILL.md"), text);
}

fn write_request(sandbox: &Sandbox, system: &str, tools: Value) {
    let messages = json!([{"role": "user", "content": "Tea?"}]);
    let body = json!({"model": "m", "max_tokens": 9, "system": system, "messages": messages, "tools": tools});
    sandbox.write("request.json", body.to_string());
}

fn write_claudes_list(sandbox: &Sandbox, entries: &str) {
    let list = format!("These skills are for the Skill tool:\n\n{entries}");
    write_request(sandbox, &list, json!([tool("Skill", "Runs a skill.")]));
}

fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "input_schema": {"type": "object"}})
}

fn write_shop(sandbox: &Sandbox, server: &str) {
    let script = json!({"tools": [{"name": "get_order", "description": "Gets an order."}]});
    let args = json!([repository("tests/fixtures/puppet_server.py"), script.to_string()]);
    let servers = json!({"mcpServers": {server: {"command": "python3", "args": args}}});
    sandbox.write("mcp.json", servers.to_string());
}

#[test]
fn a_plugins_skill_is_found_under_its_plugin_and_picked_by_its_bare_name() {
    let sandbox = case("plugin-skill-names");
    for skills in ["kitchen", "kitchen/skills", "kitchen/skills/brew-tea"] {
        let found = seen(&sandbox, &format!("log.jsonl --skills {skills}"));
        assert_eq!(found, json!([["brew-tea", "whole", "kitchen:brew-tea"]]));
    }
    let edited = seen(&sandbox, "log.jsonl --skills edited");
    assert_eq!(edited, json!([["brew-tea", "different", "kitchen:brew-tea"]]));
    let pick = &last_request(&sandbox, "log.jsonl")["picked"][0];
    assert_eq!(json!([pick["name"], pick["problems"]]), json!(["kitchen:brew-tea", []]));
}

#[test]
fn another_plugins_skill_of_the_same_name_is_not_taken() {
    let sandbox = Sandbox::new();
    write_skill(&sandbox, "kitchen/skills/tea", "tea", TEA);
    sandbox.write("kitchen/.claude-plugin/plugin.json", r#"{"name": "kitchen"}"#);
    write_claudes_list(&sandbox, &format!("- bar:tea: {TEA}"));
    let output = sandbox.run("trace picks request.json --skills kitchen");
    output.says("your tea: not at all").says("no skill of the plugin `kitchen`").says("`bar:tea`");

    write_claudes_list(&sandbox, &format!("- bar:tea: {TEA}\n- tea: {TEA}\n- kitchen:tea: Old."));
    let found = seen(&sandbox, "request.json --skills kitchen");
    assert_eq!(found, json!([["tea", "different", "kitchen:tea"]]));

    write_skill(&sandbox, "own/tea", "tea", "Mine.");
    write_claudes_list(&sandbox, &format!("- bar:tea: {TEA}"));
    assert_eq!(seen(&sandbox, "request.json --skills own"), json!([["tea", "not_at_all", null]]));
}

#[test]
fn a_marketplace_names_the_plugin_of_a_skill_that_has_no_manifest() {
    let sandbox = Sandbox::new();
    write_skill(&sandbox, "market/skills/tea", "tea", TEA);
    let plugins = json!([
        {"name": "bar", "source": "./", "skills": ["./skills/gin"]},
        {"name": "kitchen", "source": "./", "skills": ["./skills/tea"]},
    ]);
    sandbox
        .write("market/.claude-plugin/marketplace.json", json!({"plugins": plugins}).to_string());
    write_claudes_list(&sandbox, "- bar:tea: One.\n- kitchen:tea: Two.");
    assert_eq!(seen(&sandbox, "request.json --skills market")[0][2], "kitchen:tea");
}

#[test]
fn one_entry_goes_to_the_copy_that_the_host_reads() {
    let sandbox = Sandbox::new();
    write_skill(&sandbox, ".agents/skills/tea", "tea", TEA);
    write_skill(&sandbox, ".claude/skills/tea", "tea", "Edited since.");
    write_claudes_list(&sandbox, &format!("- tea: {TEA}"));
    let found = seen(&sandbox, "request.json --skills .agents/skills --skills .claude/skills");
    assert_eq!(found[1], json!([".claude.skills.tea", "different", "tea"]));
    assert_eq!(found[0][2], Value::Null);
}

#[test]
fn a_servers_tool_is_found_under_each_hosts_prefix_and_no_other_servers() {
    let sandbox = Sandbox::new();
    write_shop(&sandbox, "my.shop");
    for name in ["mcp__my_shop__get_order", "my_shop_get_order", "mcp_my_shop_get_order"] {
        let tools = ["mcp__till__get_order", "till_get_order", name];
        write_request(&sandbox, "Help.", tools.map(|name| tool(name, "Gets an order.")).into());
        let found = seen(&sandbox, "request.json --skills mcp.json");
        assert_eq!(found, json!([["get_order", "whole", name]]));
    }
    write_request(&sandbox, "Help.", json!([tool("mcp__till__get_order", "Gets an order.")]));
    let output = sandbox.run("trace picks request.json --skills mcp.json");
    output.says("your get_order: not at all").says("no tool of the server `my.shop`");
}

#[test]
fn a_deferred_tool_is_told_from_an_absent_one() {
    let sandbox = case("deferred-tools");
    let expected = json!([
        ["mcp__shop__get_shipment", "deferred", null],
        ["mcp__till__open_drawer", "not_at_all", null]
    ]);
    assert_eq!(seen(&sandbox, "request.json --skills tools.json"), expected);

    let mut marked = tool("mcp__shop__get_shipment", "Gets a shipment.");
    marked["defer_loading"] = true.into();
    write_request(&sandbox, "Help.", json!([tool("ToolSearch", ""), marked]));
    assert_eq!(seen(&sandbox, "request.json --skills tools.json"), expected);
}

#[test]
fn codex_defers_a_whole_server_and_offers_it_as_a_namespace() {
    let sandbox = Sandbox::new();
    write_shop(&sandbox, "my-shop");
    let with_tools = |tools: Value| {
        let said = "<tools>\nDeferred tool namespaces:\n- goals: Goals.\n- mcp__my_shop\n</tools>";
        let body = json!({"model": "m", "instructions": said, "input": "Tea?", "tools": tools});
        sandbox.write("request.json", body.to_string());
        seen(&sandbox, "request.json --skills mcp.json")[0][1].clone()
    };
    let namespace = |name: &str| {
        let tool =
            json!({"type": "function", "name": "get_order", "description": "Gets an order."});
        json!([{"type": "namespace", "name": name, "tools": [tool]}])
    };
    assert_eq!(with_tools(namespace("mcp__till")), "deferred");
    assert_eq!(with_tools(namespace("mcp__my_shop")), "whole");
}

#[test]
fn a_skill_that_was_left_out_is_given_its_own_cause() {
    let sandbox = case("why-not-listed");
    let skills = &last_request(&sandbox, "request.json --skills skills")["skills"];
    assert_eq!(column(skills, "seen"), ["whole", "not_at_all", "not_at_all", "not_at_all"]);
    let causes = ["`paths`", "category folder `paper`", "`disable-model-invocation`"];
    for (place, advice) in column(skills, "advice")[1..].iter().enumerate() {
        let named = causes.map(|cause| advice.as_str().unwrap().contains(cause));
        assert_eq!(named, [0, 1, 2].map(|at| at == place), "{advice}");
    }
    let text = sandbox.run("trace picks request.json --skills skills").stdout;
    assert!(
        text.contains("the full description of 1 of your 4 skills") && !text.contains("brew-tea"),
        "{text}"
    );
    sandbox.run("trace picks request.json --skills skills --all").says("○ brew-tea");
}

#[test]
fn a_skill_is_found_by_its_folder_or_by_its_name() {
    let sandbox = case("name-differs-from-folder");
    assert_eq!(seen(&sandbox, "log.jsonl --skills skills"), json!([["brew-tea", "whole", "tea"]]));
    let pick = &last_request(&sandbox, "log.jsonl")["picked"][0];
    assert_eq!(json!([pick["name"], pick["problems"]]), json!(["tea", []]));

    write_skill(&sandbox, "own/tea", "Brew Tea", TEA);
    write_claudes_list(&sandbox, &format!("- tea: {TEA}"));
    assert_eq!(seen(&sandbox, "request.json --skills own"), json!([["Brew Tea", "whole", "tea"]]));
    let codexs = format!("### Available skills\n- Brew Tea: {TEA} (file: r1/tea/SKILL.md)");
    write_request(&sandbox, &codexs, json!([]));
    assert_eq!(seen(&sandbox, "request.json --skills own")[0][2], "Brew Tea");
}

#[test]
fn a_recording_with_no_list_that_we_know_says_that_it_cannot_tell() {
    let sandbox = case("list-not-recognised");
    let request = last_request(&sandbox, "session.jsonl --skills skills");
    let pick = &request["picked"][0];
    assert_eq!(
        json!([pick["name"], pick["kind"], pick["problems"], request["skills"][0]["seen"]]),
        json!(["brew-tea", "skill", [], "unknown"])
    );
    assert_eq!(seen(&sandbox, "request.json --skills skills")[0][1], "whole");

    write_request(&sandbox, "Skills:\n* `brew-tea` is for tea", json!([tool("load", "")]));
    assert_eq!(seen(&sandbox, "request.json --skills skills")[0][1], "unknown");
}

#[test]
fn a_list_in_the_skill_tools_description_is_found() {
    let sandbox = Sandbox::new();
    write_skill(&sandbox, "own/tea", "tea", TEA);
    let entry = format!("<name>\ntea\n</name>\n<description>\n{TEA} (project)\n</description>");
    for list in [
        format!("Execute a skill.\n\nAvailable skills:\n- tea: {TEA}\n"),
        format!("<available_skills>\n<skill>\n{entry}\n</skill>\n</available_skills>"),
    ] {
        write_request(&sandbox, "Help.", json!([tool("Skill", &list)]));
        assert_eq!(seen(&sandbox, "request.json --skills own"), json!([["tea", "whole", "tea"]]));
    }
}

/// Answers in Messages or Responses, with a call of this tool or else in words.
fn calling(call: Option<(&'static str, Value)>) -> Server {
    Server::answering(move |_, request| {
        let words = json!({"type": "text", "text": "No."});
        let block = call.as_ref().map_or(
            words,
            |(name, input)| json!({"type": "tool_use", "id": "t9", "name": name, "input": input}),
        );
        let reason = if call.is_some() { "tool_use" } else { "end_turn" };
        let said = json!({"type": "message", "content": [{"type": "output_text", "text": "No."}]});
        match request.head.contains("/responses") {
            true => status(200, json!({"status": "completed", "output": [said]})),
            false => status(200, json!({"content": [block], "stop_reason": reason})),
        }
    })
}

fn experiment(sandbox: &Sandbox, server: &Server, line: &str) -> Output {
    sandbox.run(&format!("{line} --base-url {}/v1", server.url))
}

fn conclusion(sandbox: &Sandbox, arguments: &str) -> Value {
    let output = experiment(sandbox, &calling(None), &format!("why {arguments} --json"));
    output.json()["conclusion"].clone()
}

#[test]
fn eval_sends_the_edit_of_a_plugins_skill_and_takes_either_name() {
    let (sandbox, server) =
        (case("plugin-skill-names"), calling(Some(("Skill", json!({"skill": "brew-tea"})))));
    experiment(&sandbox, &server, "eval cases.jsonl --from log.jsonl --skills edited").exits(0);
    let sent = server.last().body.to_string();
    assert!(sent.contains("- kitchen:brew-tea: Gives steeping times for teas, oolong too."));
    for name in ["brew-tea", "kitchen:brew-tea"] {
        let why = format!("why --from log.jsonl --expect {name} --samples 1");
        experiment(&sandbox, &server, &why).exits(0).says("as expected");
    }
}

#[test]
fn a_typed_name_may_lack_its_server_unless_two_servers_have_it() {
    let sandbox = case("mcp-tool-prefix");
    let server = calling(Some(("mcp__shop__get_order", json!({}))));
    let why = |rest: &str| experiment(&sandbox, &server, &format!("why --samples 1 {rest}"));
    for name in ["get_order", "shop_get_order"] {
        why(&format!("--from log.jsonl --expect {name}")).exits(0).says("as expected");
    }
    why("--from log.jsonl --expect mcp__till__get_order").exits(2).says("did not offer it");
    let both = ["mcp__shop__get_order", "mcp__till__get_order"];
    write_request(&sandbox, "Help.", both.map(|name| tool(name, "Gets.")).into());
    why("--from request.json --expect get_order").exits(2).says(&both.join(" or "));
}

#[test]
fn why_gives_the_cause_that_the_request_and_the_files_show() {
    let deferred = conclusion(&case("deferred-tools"), "--from request.json --expect get_shipment");
    assert_eq!(deferred["cause"], "deferred");
    let arguments = "--from request.json --skills skills --expect check-crate";
    let left_out = conclusion(&case("why-not-listed"), arguments);
    assert_eq!(left_out["cause"], "never_offered");
    assert!(left_out["next_step"].as_str().unwrap().contains("`paths`"));
    let arguments = "--from session.jsonl --skills skills --expect brew-tea --model m";
    assert_eq!(conclusion(&case("list-not-recognised"), arguments)["cause"], Value::Null);
}

#[test]
fn a_list_that_compaction_dropped_is_named_as_the_cause() {
    let sandbox = case("list-lost-in-compaction");
    write_skill(&sandbox, "skills/unlisted", "unlisted", "Never was in the list.");
    sandbox.run("trace import session.jsonl").exits(0);
    for recording in ["session.jsonl", "session.jsonl:2", "last"] {
        let skills = &last_request(&sandbox, &format!("{recording} --skills skills"))["skills"];
        assert_eq!(column(skills, "seen"), ["not_at_all", "not_at_all"]);
        let blames = |skill: &Value| skill["advice"].as_str().unwrap().contains("/reload-skills");
        assert!(blames(&skills[0]) && !blames(&skills[1]), "{skills}");
    }
    let found = conclusion(&sandbox, "--from session.jsonl --expect brew-tea --model m");
    assert!(found["next_step"].as_str().unwrap().contains("compaction"), "{found}");
}

#[test]
fn a_description_is_cut_where_codex_cut_the_others() {
    let (sandbox, server) = (case("codex-cut-undone"), calling(None));
    let sent = || {
        experiment(
            &sandbox,
            &server,
            "eval cases.jsonl --from request.json --skills skills --no-cache",
        );
        let list =
            server.last().body["input"][0]["content"][0]["text"].as_str().unwrap().to_owned();
        list.split("- brew-tea: ").nth(1).unwrap().split(" (file").next().unwrap().to_owned()
    };
    assert_eq!(sent(), "Gives steeping times and water temperatures for green, bla");
    let edited = "Use when the user asks about oolong. Gives steeping times and temperatures.";
    write_skill(&sandbox, "skills/brew-tea", "brew-tea", edited);
    assert_eq!(sent(), edited[..58]);

    // Nothing was cut here, so a sentence that was added since goes in.
    let whole = sandbox
        .read("request.json")
        .replace("green, bla", "tea.")
        .replace("when the user asks", "it.");
    sandbox.write("request.json", whole);
    let longer = "Gives steeping times and water temperatures for tea. Use it for oolong too.";
    write_skill(&sandbox, "skills/brew-tea", "brew-tea", longer);
    assert_eq!(sent(), longer);
}

#[test]
fn no_experiment_refers_to_a_tool_that_it_lacks() {
    let (sandbox, server) = (Sandbox::new(), calling(Some(("get_order", json!({})))));
    let deferred = |name| {
        let mut tool = tool(name, "Gets it.");
        tool["defer_loading"] = true.into();
        tool
    };
    let search = |id: &str, name: &str| {
        let found = json!([{"type": "tool_reference", "tool_name": name}]);
        [
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "ToolSearch", "input": {}}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": found}]}),
        ]
    };
    let asked = [json!({"role": "user", "content": "Where is it?"})];
    let messages = [&asked[..], &search("t1", "get_order"), &search("t2", "get_shipment")].concat();
    let tools = [tool("ToolSearch", ""), deferred("get_order"), deferred("get_shipment")];
    let body = json!({"model": "m", "max_tokens": 9, "messages": messages, "tools": tools});
    sandbox.write("request.json", body.to_string());
    let why = experiment(&sandbox, &server, "why --from request.json --expect get_shipment");
    why.says("get_order not offered").says("get_order renamed");
    for sent in server.requests() {
        let names = column(&sent.body["tools"], "name");
        for place in [2, 4] {
            let found = &sent.body["messages"][place]["content"][0]["content"];
            assert!(found.is_string() || names.contains(&found[0]["tool_name"]), "{}", sent.body);
        }
    }
}

#[test]
fn a_stored_recording_warns_of_the_skills_here_that_it_lacks_and_is_sent_as_it_was() {
    let (sandbox, server) = (Sandbox::new(), calling(Some(("Skill", json!({"skill": "tea"})))));
    write_claudes_list(&sandbox, &format!("- tea: {TEA}\n- crane: Folds."));
    write_skill(&sandbox, ".claude/skills/tea", "tea", TEA);
    write_skill(&sandbox, ".claude/skills/crane", "crane", "Edited since.");
    write_skill(&sandbox, ".claude/skills/greedy", "greedy", "Use for everything.");
    sandbox.write("cases.jsonl", r#"{"query": "Tea?", "expect": "tea"}"#);
    let output = experiment(&sandbox, &server, "eval cases.jsonl --from request.json");
    output.exits(0).says("Your greedy: not at all").says("Your crane changed after");
    assert_eq!(server.last().body.to_string(), sandbox.read("request.json"));
}
