//! Rules on one skill's parameters, safety and upkeep.

use serde_json::Value;

use super::Severity::{Error, Warning};
use super::{Linted, PORTABILITY, Rule, when};
use crate::skill::{Home, REQUEST_ID, Run, Skill, Source, manifest, normalise, schema};

fn parameters_where(skill: &Skill, faulty: impl Fn(&str, &Value) -> bool) -> Vec<String> {
    skill
        .properties()
        .filter(|(name, schema)| faulty(name, schema))
        .map(|(name, _)| name.clone())
        .collect()
}

fn states_default(schema: &Value) -> bool {
    let description = schema["description"].as_str().unwrap_or_default().to_lowercase();
    schema.get("default").is_some()
        || ["default", "omit", "if not", "默认", "不填", "省略"]
            .iter()
            .any(|word| description.contains(word))
}

fn refused_by_openai(Linted { skill, .. }: &Linted) -> Vec<String> {
    let top = &skill.parameters;
    let mut faults: Vec<_> = ["oneOf", "anyOf", "allOf", "enum", "not"]
        .iter()
        .filter(|key| top.get(key).is_some())
        .map(|key| format!("`{key}` at the top"))
        .collect();
    if top["type"] != "object" {
        faults.push("the top is not `type: object`".into());
    }
    schema::each(top, "parameters", &mut |path, schema| {
        if schema["type"] == "array" && schema.get("items").is_none() {
            faults.push(format!("{path} is an array without `items`"));
        }
    });
    faults
}

fn refused_by_gemini(Linted { skill, .. }: &Linted) -> Vec<String> {
    let mut found = std::collections::BTreeSet::new();
    schema::each(&skill.parameters, "", &mut |_, schema| {
        let keywords =
            ["$schema", "additionalProperties", "$ref", "exclusiveMinimum", "exclusiveMaximum"];
        found.extend(keywords.into_iter().filter(|key| schema.get(key).is_some()));
        found.extend(schema["type"].is_array().then_some("type: [...]"));
    });
    (!found.is_empty())
        .then(|| found.into_iter().collect::<Vec<_>>().join(", "))
        .into_iter()
        .collect()
}

/// llama.cpp, and so LM Studio, turns each bound into that many rules of a grammar.
fn refused_by_llama_cpp(Linted { skill, .. }: &Linted) -> Vec<String> {
    const REFUSED_FROM: u64 = 2000;
    let mut faults = Vec::new();
    schema::each(&skill.parameters, "parameters", &mut |path, schema| {
        for key in ["maxLength", "maxItems"] {
            if schema[key].as_u64().is_some_and(|bound| bound >= REFUSED_FROM) {
                faults.push(format!("{path}.{key}"));
            }
        }
    });
    faults
}

/// The places whose schemas are `faulty`.
fn places_where(skill: &Skill, faulty: impl Fn(&Value) -> bool) -> Vec<String> {
    let mut places = Vec::new();
    schema::each(&skill.parameters, "", &mut |path, schema| {
        let place = path.trim_start_matches('.').trim_end_matches("[]");
        places.extend(
            faulty(schema).then(|| if place.is_empty() { "parameters" } else { place }.to_owned()),
        );
    });
    places
}

fn patterns_where(skill: &Skill, faulty: fn(&str) -> bool) -> Vec<String> {
    places_where(skill, |part| part.as_object().into_iter().flat_map(schema::patterns).any(faulty))
}

fn looks_around(pattern: &str) -> bool {
    let unescaped = pattern.replace(r"\\", "").replace(r"\(", "");
    ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|opening| unescaped.contains(opening))
}

fn invalid_schemas(Linted { skill, .. }: &Linted) -> Vec<String> {
    let schemas = [("parameters", Some(&skill.parameters)), ("returns", skill.returns.as_ref())];
    let invalid = schemas
        .into_iter()
        .filter_map(|(key, schema)| Some(format!("{key}: {}", schema::validator(schema?).err()?)));
    let required =
        skill.parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let undefined = required.filter(|name| skill.parameters["properties"].get(name).is_none());
    invalid.chain(undefined.map(|name| format!("`{name}` is required but not defined"))).collect()
}

fn unportable(Linted { skill, .. }: &Linted) -> Vec<String> {
    const SPECIFIED: [&str; 6] =
        ["name", "description", "license", "compatibility", "allowed-tools", "metadata"];
    let Source::Manifest { keys, text, .. } = &skill.source else { return Vec::new() };
    let compatibility =
        manifest::fields(text).ok().and_then(|mut fields| fields.remove("compatibility"));
    let fits = |written: &Value| written.as_str().is_some_and(|text| text.chars().count() <= 500);
    let name = skill.declared_name.as_deref().unwrap_or_default();
    let well_formed = name.chars().count() <= 64
        && name.split('-').all(|part| {
            !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase())
        });
    let extra: Vec<_> =
        keys.iter().map(String::as_str).filter(|key| !SPECIFIED.contains(key)).collect();
    [
        (
            !well_formed,
            "`name` must be 1 to 64 lower-case letters, digits and single hyphens".to_owned(),
        ),
        (
            skill.own_description().chars().count() > 1024,
            "`description` is over 1024 characters".to_owned(),
        ),
        (
            compatibility.is_some_and(|written| !fits(&written)),
            "`compatibility` must be text of at most 500 characters".to_owned(),
        ),
        (!skill.path.ends_with("SKILL.md"), "the file must be named SKILL.md".to_owned()),
        (!extra.is_empty(), format!("extra fields: {}", extra.join(", "))),
    ]
    .into_iter()
    .filter_map(|(broken, what)| broken.then_some(what))
    .collect()
}

fn is_manifest(skill: &Skill) -> bool {
    skill.manifest_text().is_some()
}

fn is_in_our_format(skill: &Skill) -> bool {
    is_manifest(skill) && !super::is_plain_agent_skill(skill)
}

pub const RULES: &[Rule] = &[
    Rule {
        id: "name-folder",
        severity: Warning,
        message: [
            "`name` is missing, or is not the folder's name",
            "缺少 name，或与文件夹名不一致",
        ],
        fix: ["Give the skill and its folder the same name.", "让技能与其文件夹同名。"],
        check: |Linted { skill, .. }| {
            let folder = std::path::absolute(skill.folder()).unwrap_or_default();
            when(
                is_manifest(skill)
                    && !skill.declared_name.as_ref().is_some_and(|name| folder.ends_with(name)),
            )
        },
    },
    Rule {
        id: "key-misspelt",
        severity: Warning,
        message: [
            "a key is ignored, but is close to a known one: {}",
            "有键被忽略，但它与已知的键很接近：{}",
        ],
        fix: [
            "Rename it. `command` and `http` go under `run`.",
            "改正键名。command 和 http 应写在 run 之下。",
        ],
        check: |Linted { skill, .. }| match &skill.source {
            Source::Manifest { keys, .. } => {
                manifest::slips(keys).map(|(slip, meant)| format!("{slip} → {meant}")).collect()
            }
            _ => Vec::new(),
        },
    },
    Rule {
        id: "too-many-parameters",
        severity: Warning,
        message: [
            "it has {} parameters; models fill more than five badly",
            "共有 {} 个参数；超过五个时模型容易填错",
        ],
        fix: [
            "Split the skill, or fix rare choices in its code.",
            "拆分技能，或把少用的选项固定在代码里。",
        ],
        check: |Linted { skill, .. }| {
            let count = skill.properties().filter(|(name, _)| *name != REQUEST_ID).count();
            (count > 5).then(|| count.to_string()).into_iter().collect()
        },
    },
    Rule {
        id: "boolean-parameter",
        severity: Warning,
        message: ["`{}` is a boolean", "参数“{}”是布尔值"],
        fix: ["Use an enum whose values name the choices.", "改用枚举，让取值说明各选项。"],
        check: |subject| parameters_where(subject.skill, |_, schema| schema["type"] == "boolean"),
    },
    Rule {
        id: "parameter-undescribed",
        severity: Warning,
        message: ["`{}` has no description", "参数“{}”没有描述"],
        fix: ["Say what it is, and in which format.", "说明它的含义和格式。"],
        check: |subject| {
            parameters_where(subject.skill, |_, schema| {
                schema["description"].as_str().is_none_or(str::is_empty)
            })
        },
    },
    Rule {
        id: "optional-without-default",
        severity: Warning,
        message: ["`{}` is optional, with no stated default", "可选参数“{}”没有说明默认值"],
        fix: [
            "Add `default`, or say in its description what omitting it means.",
            "添加 default，或在描述中说明省略时的行为。",
        ],
        check: |Linted { skill, .. }| {
            parameters_where(skill, |name, schema| {
                !skill.is_required(name) && !states_default(schema)
            })
        },
    },
    Rule {
        id: "write-not-sensitive",
        severity: Warning,
        message: ["it writes, but runs without confirmation", "它会写入，却无需确认即可运行"],
        fix: [
            "Remove `sensitive: false`, or mark it `effect: read`.",
            "去掉 sensitive: false，或标为 effect: read。",
        ],
        check: |Linted { skill, .. }| {
            when(skill.is_write() && !skill.sensitive && !matches!(skill.run, Run::Workflow(_)))
        },
    },
    Rule {
        id: "schema-invalid",
        severity: Error,
        message: ["not valid JSON Schema: {}", "不是有效的 JSON Schema：{}"],
        fix: [
            "Fix the schema: no call can be checked against it.",
            "修正 schema，否则无法校验调用。",
        ],
        check: invalid_schemas,
    },
    Rule {
        id: "schema-refused",
        severity: Error,
        message: [
            "OpenAI refuses the whole request over this schema: {}",
            "OpenAI 会因该 schema 拒绝整个请求：{}",
        ],
        fix: [
            "Use a plain object at the top, and give arrays `items`.",
            "顶层使用普通对象，并为数组写明 items。",
        ],
        check: refused_by_openai,
    },
    Rule {
        id: "schema-unportable",
        severity: Warning,
        message: ["Gemini has refused schemas with {}", "Gemini 曾拒绝含有 {} 的 schema"],
        fix: [
            "Leave these out if the skill must work there.",
            "若需在 Gemini 上使用，请去掉这些关键字。",
        ],
        check: refused_by_gemini,
    },
    Rule {
        id: "schema-large-bound",
        severity: Warning,
        message: [
            "{} is 2000 or more; some llama.cpp builds then fail to parse their grammar",
            "{} 不小于 2000，部分 llama.cpp 版本会因此无法解析语法",
        ],
        fix: [
            "State the bound in the description, and check it in the skill.",
            "把上限写在描述里，并在技能内部检查。",
        ],
        check: refused_by_llama_cpp,
    },
    Rule {
        id: "schema-lookaround",
        severity: Warning,
        message: [
            "the pattern of `{}` has a lookahead or lookbehind, over which OpenAI, Groq and llama.cpp have refused whole requests",
            "“{}”的 pattern 含有环视断言，OpenAI、Groq 和 llama.cpp 曾因此拒绝整个请求",
        ],
        fix: [
            "Use a `format` or a simpler pattern, and check the rest in the skill.",
            "改用 format 或更简单的 pattern，其余在技能内部检查。",
        ],
        check: |subject| patterns_where(subject.skill, looks_around),
    },
    Rule {
        id: "pattern-unchecked",
        severity: Warning,
        message: [
            "the pattern of `{}` does not compile in Unicode mode, so calls are not checked against it",
            "“{}”的 pattern 无法按 Unicode 模式编译，因此不会用它校验调用",
        ],
        fix: ["Escape a `-` inside brackets, and a lone `{`.", "转义方括号内的 - 和单独的 {。"],
        check: |subject| patterns_where(subject.skill, |pattern| !schema::is_checkable(pattern)),
    },
    Rule {
        id: "default-invalid",
        severity: Warning,
        message: [
            "the default of `{}` breaks its own schema, so it is not filled in",
            "“{}”的默认值不符合其自身的 schema，因此不会填入",
        ],
        fix: ["Give a default that fits, or none.", "改为符合要求的默认值，或去掉默认值。"],
        check: |Linted { skill, .. }| {
            places_where(skill, |part| !normalise::default_fits(&skill.parameters, part))
        },
    },
    Rule {
        id: "no-owner",
        severity: Warning,
        message: ["it has no owner", "没有负责人"],
        fix: ["Add `owner`.", "添加 owner。"],
        check: |Linted { skill, .. }| when(is_in_our_format(skill) && skill.owner.is_none()),
    },
    Rule {
        id: "no-version",
        severity: Warning,
        message: ["it has no version", "没有版本号"],
        fix: ["Add `version: 1.0.0`.", "添加 version: 1.0.0。"],
        check: |Linted { skill, .. }| when(is_in_our_format(skill) && skill.version.is_none()),
    },
    Rule {
        id: "no-tests",
        severity: Warning,
        message: ["it has no tests", "没有测试"],
        fix: ["Add a scenario in its tests/ folder.", "在它的 tests/ 文件夹中添加场景。"],
        check: |Linted { skill, .. }| {
            let tested = match skill.home() {
                Some(Home::Bundled(root)) => {
                    crate::skill::bundled::contains(root, &skill.folder().join("tests"))
                }
                _ => skill
                    .folder()
                    .join("tests")
                    .read_dir()
                    .is_ok_and(|mut entries| entries.next().is_some()),
            };
            when(is_manifest(skill) && !matches!(skill.run, Run::Instructions) && !tested)
        },
    },
    Rule {
        id: PORTABILITY,
        severity: Warning,
        message: [
            "the Agent Skills validator would refuse it: {}",
            "Agent Skills 校验器会拒绝它：{}",
        ],
        fix: [
            "Keep to the specification if other clients must load it.",
            "若需其他客户端加载，请遵循该规范。",
        ],
        check: unportable,
    },
];
