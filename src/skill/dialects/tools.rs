//! Tool definitions, in the shapes of OpenAI, Anthropic, Gemini, Bedrock and MCP.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use heck::ToLowerCamelCase;
use serde_json::{Map, Value, json};

use super::syntax::{Document, KeyPath, Spelling, below};
use super::unread::Unread;
use crate::skill::{Effect, Field, Loaded, Run, Skill, schema, shorthand};
use crate::support::text;

const SCHEMA_KEYS: [&str; 5] =
    ["parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema"];
/// Keys that hold one definition.
const WRAPPERS: [&str; 4] = ["function", "toolSpec", "tool_spec", "custom"];
/// Keys that hold definitions, or further such keys.
const GROUPS: [&str; 9] = [
    "tools",
    "functions",
    "function",
    "functionDeclarations",
    "function_declarations",
    "toolConfig",
    "tool_config",
    "config",
    "result",
];
/// The keys that we read, or that affect neither a pick nor a mocked call.
const KNOWN: [&str; 12] = [
    "type",
    "mock",
    "examples",
    "order",
    "annotations",
    "outputSchema",
    "output_schema",
    "response",
    "responseJsonSchema",
    "response_json_schema",
    "cache_control",
    "execution",
];
/// What a request says beside its tools, which `--from` honours.
const OF_A_REQUEST: [&str; 10] = [
    "tool_choice",
    "function_call",
    "toolChoice",
    "toolConfig.toolChoice",
    "toolConfig.functionCallingConfig",
    "tool_config.function_calling_config",
    "system",
    "instructions",
    "systemInstruction",
    "system_instruction",
];

struct Definition<'a> {
    /// The entry of the list, which may wrap `tool`.
    entry: &'a Value,
    tool: &'a Value,
    steps: KeyPath,
    namespace: Option<&'a str>,
}

fn collect<'a>(
    entry: &'a Value,
    steps: KeyPath,
    namespace: Option<&'a str>,
    found: &mut Vec<Definition<'a>>,
) {
    if let Value::Array(entries) = entry {
        let each = |(index, inner)| collect(inner, below(&steps, index), namespace, found);
        return entries.iter().enumerate().for_each(each);
    }
    if let Some(key) = group_in(entry) {
        let own = entry["name"].as_str().filter(|_| entry["type"] == "namespace");
        collect(&entry[key], below(&steps, key), own.or(namespace), found);
    } else if let Some(key) = WRAPPERS.iter().find(|key| entry[key].is_object()) {
        found.push(Definition { entry, tool: &entry[key], steps: below(&steps, key), namespace });
    } else if entry.get("cachePoint").is_none() {
        found.push(Definition { entry, tool: entry, steps, namespace });
    }
}

fn group_in(entry: &Value) -> Option<&'static str> {
    GROUPS.into_iter().find(|key| {
        entry[key].is_array() || entry[key].is_object() && group_in(&entry[key]).is_some()
    })
}

fn definitions<'a>(document: &'a Document) -> Vec<Definition<'a>> {
    let mut found = Vec::new();
    collect(&document.root, Vec::new(), None, &mut found);
    found
}

pub(super) fn read(document: &Document, path: &Path) -> Result<Loaded> {
    let definitions = definitions(document);
    if let [only] = &definitions[..] {
        ensure!(
            !only.steps.is_empty() || only.tool.get("name").is_some(),
            "line 1: expected a list of tools, or an object with `tools` or `mcpServers`"
        );
    }
    let (mut loaded, mut unread) = (Loaded::default(), Unread::default());
    for (index, definition) in definitions.iter().enumerate() {
        let skill = mocked(definition, path).inspect(|skill| {
            let known = [&KNOWN[..], &SCHEMA_KEYS, &WRAPPERS].concat();
            unread.add_others(definition.tool, &known, &skill.name);
            if definition.entry != definition.tool {
                unread.add_others(definition.entry, &known, &skill.name);
            }
            if let Some(kind) = built_in_type(definition.entry) {
                unread.add(&format!("type: {kind}"), &skill.name);
            }
        });
        let place = || format!("line {}: tool {}", document.line(&definition.steps), index + 1);
        loaded.add(path, skill.with_context(place));
    }
    unread.add_at_top(&document.root, &OF_A_REQUEST);
    unread.warnings().for_each(|warning| loaded.warn(path, warning));
    Ok(loaded)
}

fn definition_of<'a>(document: &'a Document, skill: &Skill) -> Result<Definition<'a>> {
    let name = skill.declared_name.as_ref().unwrap_or(&skill.name);
    let is_it = |definition: &Definition| {
        definition.tool["name"] == *name
            && definition.namespace.is_none_or(|namespace| namespace == skill.domain)
    };
    definitions(document)
        .into_iter()
        .find(is_it)
        .with_context(|| format!("there is no tool `{name}`"))
}

/// One tool as `source`, a text of its file, defines it.
pub fn find(source: &str, skill: &Skill) -> Result<Skill> {
    mocked(&definition_of(&Document::parse(source, &skill.path)?, skill)?, &skill.path)
}

/// The same file with another text in one field of one tool, and everything else as it was.
pub fn with_text(source: &str, skill: &Skill, field: &Field, text: &str) -> Result<String> {
    let document = Document::parse(source, &skill.path)?;
    let tool = definition_of(&document, skill)?.steps;
    let steps = match field {
        Field::Description => tool,
        Field::Parameter(name) => SCHEMA_KEYS
            .iter()
            .find_map(|key| document.parameter(&below(&tool, key), name))
            .with_context(|| format!("the parameter `{name}` is not written there"))?,
    };
    document.with_description(&steps, text, Spelling::Quoted)
}

/// A tool that its provider defines and runs, such as `web_search`.
fn built_in_type(entry: &Value) -> Option<&str> {
    entry["type"].as_str().filter(|kind| !["function", "custom", "tool"].contains(kind))
}

fn mocked(Definition { entry, tool, namespace, .. }: &Definition, path: &Path) -> Result<Skill> {
    let is_switch = |(_, value): &(&String, &Value)| value.is_object();
    let geminis = entry.as_object().filter(|keys| keys.len() == 1 && entry == tool);
    let geminis = geminis.and_then(|keys| keys.iter().find(is_switch)).map(|(key, _)| key.as_str());
    if let Some(kind) = built_in_type(entry).or(geminis).filter(|_| tool.get("name").is_none()) {
        bail!("it has no `name`: `{kind}` is a provider's own tool, which cannot be offered here");
    }
    let result = tool.get("mock").or(entry.get("mock")).cloned();
    let run = Run::Mock(
        result.unwrap_or_else(|| json!({"note": "Mocked result: the tool did not run."})),
    );
    let effect =
        if tool["annotations"]["readOnlyHint"] == false { Effect::Write } else { Effect::Read };
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    Ok(Skill { returns: None, ..skill_of(tool, effect, run, namespace.unwrap_or(&stem), path)? })
}

/// A tool that an MCP server listed. It is a sensitive write unless it says that it only reads.
pub fn served(tool: &Value, server: &str, path: &Path) -> Result<Skill> {
    let effect =
        if tool["annotations"]["readOnlyHint"] == true { Effect::Read } else { Effect::Write };
    let name = tool["name"].as_str().unwrap_or_default();
    let run = Run::Mcp { server: server.to_owned(), tool: name.to_owned() };
    skill_of(tool, effect, run, server, path)
        .with_context(|| format!("the tool `{name}` of the MCP server `{server}`"))
}

fn skill_of(tool: &Value, effect: Effect, run: Run, domain: &str, path: &Path) -> Result<Skill> {
    let name =
        tool["name"].as_str().filter(|name| !name.trim().is_empty()).context("it has no `name`")?;
    let mut skill = Skill::new(name, tool["description"].as_str().unwrap_or_default(), effect, run);
    let is_slip = |key: &&String| {
        ["schema", "params", "args_schema"].contains(&key.as_str())
            || text::slip_for(key, &SCHEMA_KEYS).is_some()
    };
    if let Some(schema) = SCHEMA_KEYS.iter().map(|key| &tool[key]).find(|schema| !schema.is_null())
    {
        skill.parameters = match skill.run {
            Run::Mcp { .. } => shorthand::completed(schema)?,
            _ => shorthand::object_schema(&json_schema(schema))?,
        };
    } else if let Some(slip) =
        tool.as_object().into_iter().flat_map(|tool| tool.keys()).find(is_slip)
    {
        bail!("unknown key `{slip}`; a schema goes in one of {}", SCHEMA_KEYS.join(", "));
    }
    let examples = tool["examples"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Ok(Skill {
        examples: examples.map(str::to_owned).collect(),
        returns: tool.get("outputSchema").filter(|schema| schema.is_object()).cloned(),
        domain: domain.to_owned(),
        order: tool["order"].as_i64().unwrap_or(Skill::DEFAULT_ORDER),
        path: path.to_owned(),
        ..skill
    })
}

/// Converts a schema from Bedrock, Google's SDKs or the Berkeley data set to plain JSON Schema.
fn json_schema(written: &Value) -> Value {
    let is_wrapped = written.as_object().is_some_and(|keys| keys.len() == 1);
    let mut schema = match &written["json"] {
        Value::String(text) if is_wrapped => serde_json::from_str(text).unwrap_or(written.clone()),
        inner @ Value::Object(_) if is_wrapped && schema::types(inner) == ["object"] => {
            inner.clone()
        }
        _ => written.clone(),
    };
    if shorthand::is_schema(&schema) {
        schema::edit_each(&mut schema, &respell);
    }
    schema
}

fn respell(keywords: &mut Map<String, Value>) {
    let respelt = |(key, value): (String, Value)| {
        let is_snake =
            ["any_", "min_", "max_", "additional_"].iter().any(|start| key.starts_with(start));
        let value = match (key.as_str(), value.as_str().map(str::to_lowercase).as_deref()) {
            ("default" | "const", _) => value,
            ("type", Some("any" | "type_unspecified")) => return None,
            ("type", Some("dict")) => "object".into(),
            ("type", Some("float")) => "number".into(),
            ("type", Some("tuple")) => "array".into(),
            ("type", Some(kind)) => kind.into(),
            _ if value.is_null() => return None,
            _ => value,
        };
        Some((if is_snake { key.to_lower_camel_case() } else { key }, value))
    };
    *keywords = std::mem::take(keywords).into_iter().filter_map(respelt).collect();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_description_changes_in_any_syntax() {
        for (file, before, after) in [
            (
                "t.json",
                "[ // é\n{\"name\": \"b\", \"description\": \"x\",},]",
                "[ // é\n{\"name\": \"b\", \"description\": \"N: 1\",},]",
            ),
            (
                "t.jsonl",
                "{\"name\": \"a\"}\n{\"toolSpec\": {\"name\": \"b\"}}",
                "{\"name\": \"a\"}\n{\"toolSpec\": {\"description\": \"N: 1\", \"name\": \"b\"}}",
            ),
            (
                "t.yaml",
                "- name: é\n- name: b\n  description: >\n    x\n    y\n\n  order: 1 # z\n",
                "- name: é\n- name: b\n  description: \"N: 1\"\n\n  order: 1 # z\n",
            ),
            (
                "t.yaml",
                "tools:\n  - description: 'x' # y\n    name: b\n",
                "tools:\n  - description: \"N: 1\" # y\n    name: b\n",
            ),
            (
                "t.yaml",
                "- name: b\n  order: 1\n",
                "- description: \"N: 1\"\n  name: b\n  order: 1\n",
            ),
        ] {
            let skill =
                Skill { path: file.into(), ..Skill::new("b", "", Effect::Read, Run::Instructions) };
            assert_eq!(with_text(before, &skill, &Field::Description, "N: 1").unwrap(), after);
        }
    }
}
