//! Other programs' tool definitions, skills and cases.

use crate::support::*;

#[test]
fn every_shape_of_a_tool_gives_the_same_skill() {
    let sandbox = Sandbox::new();
    let schema = json!({"type": "object", "properties": {"town": {"type": "string", "minLength": 2}}, "required": ["town"]});
    let googles = json!({"type": "OBJECT", "properties": {"town": {"type": "STRING", "min_length": "2", "enum": null}}, "required": ["town"]});
    let tool =
        |key: &str, schema: &Value| json!({"name": "rain", "description": "Old", key: schema});
    let plain = tool("parameters", &schema);
    for (file, content) in [
        ("a.json", json!([tool("parametersJsonSchema", &schema)]).to_string()),
        ("b.json", json!({"tools": [{"function_declarations": [tool("parameters", &googles)]}]}).to_string()),
        ("c.json", json!({"toolConfig": {"tools": [{"toolSpec": tool("inputSchema", &json!({"json": schema}))}, {"cachePoint": {}}]}}).to_string()),
        ("d.json", json!([{"type": "namespace", "name": "sky", "tools": [plain]}]).to_string()),
        ("e.jsonl", format!("{}\n\n{}\n", json!({"name": "sun"}), plain.to_string().replace("\"object\"", "\"dict\""))),
        ("f.json", format!("[ // Ours\n{plain},\n]")),
        ("g.yaml", format!("- function:\n    name: rain\n    description: >- # why\n      Old\n\n    parameters: {schema}\n")),
        ("h.yml", format!("tools:\n  - name: sun\n  - {{name: rain, description: Old, parameters: {schema}}}")),
    ] {
        sandbox.write(file, &content);
        let output = sandbox.run(&format!("skills show rain --json --skills {file}")).exits(0);
        assert_eq!((&output.json()["parameters"], output.stderr.as_str()), (&schema, ""), "{file}");
    }
    sandbox.write("api.json", r#"{"openapi": "3.1.0", "servers": [{"url": "/"}]}"#);
    sandbox.run("skills list --skills api.json").exits(2).says("an OpenAPI description");
}

#[test]
fn a_key_that_is_not_honoured_gets_one_warning() {
    let sandbox = Sandbox::new();
    let tool = |name| json!({"type": "function", "function": {"name": name, "strict": true, "title": "T"}});
    let tools =
        json!({"tools": [tool("a"), tool("b"), {"type": "web_search"}], "tool_choice": "required"});
    sandbox.write("t.json", tools.to_string());
    sandbox.write(
        "c.jsonl",
        "{\"id\": 1, \"query\": \"a\", \"expect\": \"a\", \"skip\": true}\n".repeat(2),
    );
    let output = sandbox
        .run("eval c.jsonl --no-model --recall lexical --skills t.json")
        .says("`web_search` is a provider's own tool");
    assert_eq!(
        output.stderr.lines().filter_map(|line| line.strip_prefix("warning: ")).collect::<Vec<_>>(),
        [
            "t.json: `strict` is not honoured (a, b)",
            "t.json: `tool_choice` is not honoured (at the top)",
            "c.jsonl: `skip` is not honoured (line 1, line 2)"
        ]
    );
}

#[test]
fn a_skill_for_the_user_alone_is_listed_and_callable_but_not_offered() {
    let sandbox = Sandbox::new();
    sandbox.skill("free", "when_to_use: For tea: green or black");
    sandbox.skill("claudes", "disable-model-invocation: true");
    sandbox.skill("codexs", "");
    sandbox.write("own/codexs/agents/openai.yaml", "policy: {allow_implicit_invocation: false}");
    let model = Server::scripted(vec![call("claudes", json!({}))]);
    sandbox.run(&format!("run hi --skills own {}", model.flags())).says("UNKNOWN_SKILL");
    let tools = &model.requests()[0].body["tools"];
    assert_eq!(
        column(tools, "function")[..],
        [
            json!({"name": "free", "description": "A test skill. - For tea: green or black", "parameters": {"type": "object", "properties": {}}})
        ]
    );
    sandbox.run("skills list --skills own").says("user only: allow_implicit_invocation");
    assert_eq!(sandbox.call("claudes --skills own", json!({}))["status"], "success");
}

#[test]
fn arguments_take_their_placeholders_place() {
    let sandbox = Sandbox::new();
    sandbox.write("own/s/SKILL.md", "---\ndescription: S.\nargument-hint: [from] [to]\n---\n$ARGUMENTS; to $ARGUMENTS[1], at $0.50");
    let model = Server::scripted(vec![call(
        "activate_skill",
        json!({"name": "s", "arguments": "$1 'New York'"}),
    )]);
    sandbox.run(&format!("run hi --offer catalog --skills own {}", model.flags())).exits(0);
    assert_eq!(
        model.last().results()[0]["data"]["instructions"],
        "$1 'New York'; to New York, at $0.50"
    );
    sandbox.run("skills show s --skills own").says("[from] [to]");
}

#[test]
fn identical_copies_are_one_skill_under_all_their_names() {
    let sandbox = Sandbox::new();
    let names = || column(&sandbox.run("skills list --json --skills r").json()["skills"], "name");
    for host in ["a", "b"] {
        sandbox.write(&format!("r/{host}/s/SKILL.md"), "---\ndescription: S.\n---\n");
        sandbox.write(&format!("r/{host}/s/notes.md"), "Same");
    }
    assert_eq!(names(), ["s"]);
    for name in ["s", "a.s", "b.s"] {
        assert_eq!(sandbox.call(&format!("{name} --skills r"), json!({}))["status"], "success");
    }
    sandbox.write("r/b/s/notes.md", "Other");
    assert_eq!(names(), ["a.s", "b.s"]);
}

#[test]
fn skill_creators_and_pandas_cases_are_read() {
    let sandbox = Sandbox::new();
    sandbox.skill("tea", "");
    sandbox.skill("tax", "");
    let scored = |file: &str, content: &str| {
        sandbox.write(file, content);
        sandbox.run(&format!("eval {file} --json --no-model --recall lexical --skills own"))
    };
    let triggers =
        r#"[{"query": "tea", "should_trigger": true}, {"query": "tax", "should_trigger": false}]"#;
    let cases = &scored("own/tea/evals/t.json", triggers).json()["cases"];
    assert_eq!((&cases[0]["expect"], &cases[1]["expect_not"]), (&json!(["tea"]), &json!(["tea"])));
    scored("t.json", triggers).exits(2).says("`should_trigger` is about one skill");

    let pandas = ",query,expect,arguments\n0,\"tea,\nplease\",\"['tea', 'tax']\",\"{'hot': True, 'milk': None}\"\n1,hi,[],\n";
    let output = scored("p.csv", pandas);
    assert_eq!(
        (column(&output.json()["cases"], "expect"), output.stderr.as_str()),
        (vec![json!(["tea", "tax"]), json!([])], "")
    );
    scored("n.csv", "query,expect\na,['tea' tax]").exits(2).says("line 2: column `expect`");
    for rest in ["c,tea\n", "\"c, d\",tea\n", ""] {
        scored("q.csv", &format!("expect,query\ntea,a\ntax,\"b\n{rest}"))
            .exits(2)
            .says("line 3: a quote is never closed");
    }
}

#[test]
fn digits_are_kept_or_the_call_is_refused() {
    let sandbox = Sandbox::new();
    let parameters = "parameters: {type: object, properties: {to: {type: string}, n: {type: integer, minimum: +1}}}";
    sandbox.script("s", &format!("effect: read\n{parameters}"), "tee seen");
    for sent in ["30000000000000000007", "\"30000000000000000007\""] {
        sandbox
            .run(&format!("call s '{{\"n\": {sent}}}' --skills own"))
            .exits(1)
            .says("past 64 bits");
    }
    sandbox.write("w.yaml", "steps:\n- {id: a, skill: s, with: {to: +4915112345678, n: +5}}");
    sandbox.run("plan w.yaml --skills own").exits(0);
    assert_eq!(sandbox.read("own/s/seen").trim(), r#"{"to":"+4915112345678","n":5}"#);
    sandbox.script("s", "effect: read", "echo '{\"n\": 30000000000000000007}'");
    assert_eq!(sandbox.call("s --skills own", json!({}))["data"]["n"], "30000000000000000007");
}

#[test]
fn lint_names_what_a_provider_or_the_check_cannot_take() {
    let sandbox = Sandbox::new();
    let properties = json!({
        "mail": {"anyOf": [{"$ref": "#/$defs/Mail"}, {"type": "null"}]},
        "slug": {"type": "string", "pattern": "^[\\w-.]+$"},
        "kind": {"enum": ["a"], "default": ""},
    });
    let schema = json!({"type": "object", "properties": properties, "$defs": {"Mail": {"pattern": "^(?!\\.).+@"}}});
    sandbox.skill(
        "s",
        &format!("compatibility: {}\nparameters: {schema}\nrun: {{mock: 1}}", "x".repeat(501)),
    );
    let output = sandbox.run("skills lint --portable --skills own").exits(0);
    let output = output
        .says("[schema-lookaround] the pattern of `Mail`")
        .says("[pattern-unchecked] the pattern of `slug`");
    output.says("[default-invalid] the default of `kind`").says("at most 500 characters");
    assert_eq!(sandbox.call("s --skills own", json!({"slug": "a.b"}))["status"], "success");
}
