//! Loading skills, linting them, and their history.

use crate::support::*;

#[test]
fn skill_files_load_as_people_write_them() {
    let (sandbox, cases) = (
        Sandbox::new(),
        repository("tests/fixtures/skill-files").read_dir().unwrap().collect::<Vec<_>>(),
    );
    assert_eq!(cases.len(), 12);
    for case in cases.into_iter().map(|entry| entry.unwrap().path()) {
        let expect: Value =
            serde_json::from_str(&std::fs::read_to_string(case.join("expect.json")).unwrap())
                .unwrap();
        let listing = sandbox
            .run(&format!("skills list --json --skills '{}'", case.display()))
            .exits(0)
            .json();
        if expect["loads"] == true {
            assert_eq!(listing["skills"][0]["name"], expect["name"]);
            assert!(
                listing["skills"][0]["description"]
                    .as_str()
                    .unwrap()
                    .contains(expect["description_contains"].as_str().unwrap()),
                "{listing}"
            );
        } else {
            assert!(
                listing["skills"] == json!([])
                    && listing["skipped"][0]["reason"].as_str().unwrap().starts_with("line 1: "),
                "{listing}"
            );
        }
    }
}

#[test]
fn links_are_followed_without_looping_and_windows_files_load() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "elsewhere/linked/SKILL.md",
        "\u{feff}---\r\ndescription: >\r\n  One --- two\r\n---\r\nBody\r\n",
    );
    sandbox.write("own/node_modules/x/SKILL.md", "---\ndescription: Not ours.\n---\n");
    for (target, link) in
        [("elsewhere/linked", "own/linked"), ("elsewhere/linked", "own/twice"), ("own", "own/loop")]
    {
        std::os::unix::fs::symlink(sandbox.path(target), sandbox.path(link)).unwrap();
    }
    let listing = sandbox.run("skills list --json --skills own").json();
    assert_eq!(
        (column(&listing["skills"], "description"), &listing["skipped"]),
        (vec![json!("One --- two")], &json!([]))
    );
}

#[test]
fn tool_definitions_load_in_three_shapes_and_their_names_are_mapped() {
    let (sandbox, schema) = (
        Sandbox::new(),
        json!({"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]}),
    );
    let tools = json!([{"type": "function", "function": {"name": "math.add", "parameters": schema}}, {"name": "查天气", "description": "天气", "input_schema": schema, "mock": {"sky": "blue"}}, {"name": "math_add", "inputSchema": schema}]);
    sandbox.write("tools.json", tools.to_string());
    let server = Server::answering(|number, request| {
        if number == 0 {
            calls(
                &request
                    .tools()
                    .iter()
                    .map(|name| (name.as_str(), json!({"q": "x"})))
                    .collect::<Vec<_>>(),
            )
        } else {
            say("Done")
        }
    });
    let output =
        sandbox.run(&format!("run hi --json --skills tools.json {}", server.flags())).exits(0);
    assert_eq!(
        column(&json!(output.events("call_started")), "skill"),
        ["math.add", "查天气", "math_add"]
    );
    assert!(server.last().tools().concat().chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    assert_eq!(
        (&server.last().results()[1], &server.last().body["tools"][0]["function"]["parameters"]),
        (&json!({"status": "success", "data": {"sky": "blue"}, "mocked": true}), &schema)
    );
    sandbox.write("tools.json", "[\n{\"name\": \"a\"},\n{\"description\": \"b\"}\n]");
    sandbox
        .run("skills list --skills tools.json")
        .exits(0)
        .says("line 3: tool 2: it has no `name`");
    sandbox.write("tools.json", "[\n{\"name\": \"a\"}\n{}]");
    sandbox
        .run("skills list --skills tools.json")
        .exits(2)
        .says("tools.json: line 3: expected `,` or `]`");
}

#[test]
fn two_skills_with_one_name_both_load() {
    let sandbox = Sandbox::new();
    ["crm", "wiki"].iter().for_each(|domain| {
        sandbox.write(
            &format!("own/{domain}/search/SKILL.md"),
            format!("---\ndescription: Searches the {domain}.\n---\n"),
        )
    });
    assert_eq!(
        column(&sandbox.run("skills list --json --skills own").json()["skills"], "name"),
        ["crm.search", "wiki.search"]
    );
    sandbox.run("call search --skills own").exits(1).says("use crm.search or wiki.search");
    sandbox
        .run("skills lint --skills own")
        .exits(1)
        .says("own/crm/search/SKILL.md (loaded as crm.search) and own/wiki/search/SKILL.md");
    sandbox.settings("strict = true");
    sandbox.run("skills list --skills own").exits(2).says("`strict` is set");
}

#[test]
fn lint_finds_each_fault_and_passes_the_bundled_skills() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("skills lint --json").exits(0).json()["findings"], json!([]));
    let boast = format!(
        "description: A powerful tool for various jobs. {}",
        "More words here. ".repeat(50)
    );
    let parameters = "parameters: {type: object, additionalProperties: false, properties: {a: {type: boolean}, b: {type: array}, c: {maxLength: 2000}, d: {}, e: {}, f: {type: text}}}";
    sandbox.script(
        "handle_data",
        &format!("{boast}\nsensitive: false\nrequires: [twin, ghost, far]\n{parameters}"),
        "",
    );
    sandbox.skill("twin", &format!("{boast}\nrequires: [handle_data]"));
    sandbox.write(
        "own/other/folder/SKILL.md",
        "---\nname: far\ndescription: 查询天气。当用户问天气时使用。不适用于查空气质量。\n---\n",
    );
    let findings =
        sandbox.run("skills lint --json --portable --skills own").exits(1).json()["findings"]
            .clone();
    let rules_of = |name: &str| {
        findings
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["skill"] == name)
            .map(|finding| finding["rule"].as_str().unwrap())
            .collect::<std::collections::BTreeSet<_>>()
    };
    let expected = "name-empty-verb description-when description-when-not description-side-effects description-vague description-boastful description-long \
        description-duplicate too-many-parameters boolean-parameter parameter-undescribed optional-without-default write-not-sensitive schema-invalid \
        schema-refused schema-unportable schema-large-bound no-owner no-version no-tests portability requires-unknown requires-cycle requires-cross-domain";
    assert_eq!(rules_of("handle_data"), expected.split_whitespace().collect());
    assert_eq!(rules_of("far"), ["name-folder"].into());
    let ours =
        sandbox.read("own/other/folder/SKILL.md").replace("name: far", "name: far\neffect: read");
    sandbox.write("own/other/folder/SKILL.md", ours);
    let output = sandbox
        .run("skills lint far --skills own --lang zh --off no-version")
        .exits(0)
        .says("没有负责人")
        .says("79/100");
    assert!(!output.stdout.contains("no-version"));
}

#[test]
fn a_slip_in_a_key_or_a_type_is_named() {
    let sandbox = Sandbox::new();
    sandbox.skill("lost", "command: [ls]");
    sandbox.skill("shell", "run: {command: ls -l}");
    sandbox.skill("typed", "parameters: {type: object, properties: {a: {type: str}}}");
    sandbox.write("tools.json", r#"[{"name": "tool", "inputschema": {}}]"#);
    let output = sandbox.run("skills lint --skills own --skills tools.json").exits(1);
    let output = output.says("command → run").says("line 4: `command` must be a list");
    output.says("at /properties/a/type, \"str\" is not").says("unknown key `inputschema`");
}

#[test]
fn history_keeps_every_version_and_a_rollback_loses_nothing() {
    let sandbox = Sandbox::new();
    for (version, description) in [("1.0.0", "One."), ("2.0.0", "Two."), ("2.1.0", "Three.")] {
        sandbox.skill("s", &format!("description: {description}\nversion: {version}"));
        sandbox.run("skills list --skills own").exits(0);
    }
    let history =
        || sandbox.run("skills history s --json --skills own").json()["revisions"].clone();
    assert_eq!(column(&history(), "unversioned_change"), [false, false, true]);
    sandbox.run("skills lint --skills own").says("description-changed");
    sandbox.run("skills rollback s --skills own").exits(0);
    assert_eq!(column(&history(), "version"), ["1.0.0", "2.0.0", "2.1.0", "2.0.0"]);
    sandbox.write("own/s/SKILL.md", "broken");
    sandbox.run("skills rollback s --to 1 --skills own").exits(0);
    assert!(sandbox.read("own/s/SKILL.md").contains("One."));
}

#[test]
fn statistics_count_calls_and_what_came_next() {
    let sandbox = Sandbox::new();
    sandbox.run("run --yes 'Book A201 tomorrow at 2pm with Mia'").exits(0);
    sandbox.call("get_free_slots", json!({}));
    let stats = &sandbox.run("skills stats get_free_slots --json").json()["skills"][0];
    assert_eq!(
        json!([stats["calls"], stats["success_rate"], stats["next"], stats["owner"]]),
        json!([2, 0.5, [["create_meeting", 1]], "skilldeck"])
    );
}

#[test]
fn the_starter_project_works_as_it_is() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("init --json").exits(0).json()["written"].is_array());
    sandbox.run("skills new text/measure_text").exits(0).says("wrote ");
    sandbox.run("test skills").exits(0).says("2 passed");
    sandbox
        .run("skills lint count_words --off description-duplicate")
        .exits(0)
        .says("0 errors, 0 warnings");
    sandbox.run("init").exits(2).says("already exists");
    sandbox.run("skills new ../up").exits(2);
}

#[test]
fn a_first_skill_says_that_it_replaces_the_bundled_ones_and_how_to_have_both() {
    let (sandbox, setting) = (Sandbox::new(), r#"skills = ["skills", "builtin"]"#);
    let loads = |flags: &str| {
        let names =
            column(&sandbox.run(&format!("skills list --json {flags}")).json()["skills"], "name");
        ["mine", "create_meeting"].map(|name| names.contains(&json!(name)))
    };
    sandbox.run("skills new mine").says("--skills skills --skills builtin").says(setting);
    sandbox.run("doctor").says("1 on offer, from skills").says(setting);
    sandbox.run("init other").says(setting);
    assert_eq!(loads(""), [true, false]);
    assert_eq!(loads("--skills skills --skills builtin"), [true, true]);
    sandbox.run("skills new second --skills builtin").says("this one is not loaded");
    sandbox.write("skilldeck.toml", setting);
    assert_eq!(loads(""), [true, true]);
    assert!(!sandbox.run("skills new third").exits(0).stdout.contains("instead of"));
}

#[test]
fn lint_names_confusable_pairs_and_knows_more_verbs() {
    let sandbox = Sandbox::new();
    let tool = |name: &str, about: &str| json!({"name": name, "description": about});
    let tools = [
        tool("escalate_ticket", "Raises a support ticket."),
        tool("snarf_ticket", "Snarfs a support ticket."),
        tool("weather_report", "Weather, by city."),
    ];
    sandbox.write("tools.json", json!(tools).to_string());
    let findings = sandbox.run("skills lint --skills tools.json --json").json()["findings"].take();
    let of = |rule: &str| {
        findings
            .as_array()
            .unwrap()
            .iter()
            .filter(|found| found["rule"] == rule)
            .map(|found| found["skill"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (of("name-verb-object"), of("description-confusable")),
        (vec![json!("weather_report")], vec![json!("escalate_ticket"), json!("snarf_ticket")])
    );
}
