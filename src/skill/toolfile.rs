//! JSON files of tool definitions (OpenAI, Anthropic or MCP) and of MCP servers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Effect, Loaded, Run, Skill, Skipped, SkippedPart, shorthand};
use crate::support::formats::{self, offset_in};
use crate::support::{files, text};

const SCHEMA_KEYS: [&str; 3] = ["parameters", "input_schema", "inputSchema"];

pub enum ToolFile {
    Definitions(Loaded),
    Servers(BTreeMap<String, Server>),
}

/// An entry of `mcpServers`. Other clients' keys are ignored.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Server {
    pub command: Option<String>,
    pub args: Vec<Value>,
    pub env: BTreeMap<String, Value>,
    pub cwd: Option<PathBuf>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub disabled: bool,
}

pub fn read(path: &Path) -> Result<ToolFile> {
    files::load(path, |text| {
        let root: Value = formats::json(text)?;
        if root.get("mcpServers").or(root.get("servers")).is_some() {
            #[derive(Deserialize)]
            struct Servers {
                #[serde(rename = "mcpServers", alias = "servers")]
                servers: BTreeMap<String, Server>,
            }
            return Ok(ToolFile::Servers(formats::json::<Servers>(text)?.servers));
        }
        let listed = [&root, &root["tools"], &root["functions"], &root["result"]["tools"]]
            .into_iter()
            .find_map(Value::as_array);
        let definitions = match listed {
            Some(list) => list.as_slice(),
            None if root.get("name").or(root.get("function")).is_some() => {
                std::slice::from_ref(&root)
            }
            None => {
                bail!("line 1: expected a list of tools, or an object with `tools` or `mcpServers`")
            }
        };
        let mut loaded = Loaded::default();
        for (index, definition) in definitions.iter().enumerate() {
            match mocked(definition, path) {
                Ok(skill) => loaded.skills.push(skill),
                Err(error) => {
                    let reason = format!(
                        "line {}: tool {}: {error:#}",
                        line_of_entry(text, index),
                        index + 1
                    );
                    loaded.skipped.push(Skipped {
                        path: path.to_owned(),
                        reason,
                        part: SkippedPart::File,
                    });
                }
            }
        }
        Ok(ToolFile::Definitions(loaded))
    })
}

/// The same file with another description for one tool, and everything else as it was.
pub fn with_description(source: &str, name: &str, description: &str) -> Result<String> {
    let tool = raw_tools(source)
        .into_iter()
        .map(|entry| raw_field(entry, "function").unwrap_or(entry))
        .find(|tool| {
            let named =
                raw_field(tool, "name").and_then(|raw| serde_json::from_str::<String>(raw).ok());
            named.is_some_and(|named| named == name)
        })
        .with_context(|| format!("there is no tool `{name}`"))?;
    let (old, new) = match raw_field(tool, "description") {
        Some(old) => (old, json!(description).to_string()),
        None => (&tool.trim_start()[..1], format!("{{\"description\": {}, ", json!(description))),
    };
    let start = offset_in(source, old);
    Ok([&source[..start], &new, &source[start + old.len()..]].concat())
}

fn raw_field<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    Some(serde_json::from_str::<BTreeMap<String, &RawValue>>(object).ok()?.get(key)?.get())
}

/// Each definition as it is written.
fn raw_tools(source: &str) -> Vec<&str> {
    let root = raw_field(source, "result").unwrap_or(source);
    let list = raw_field(root, "tools").or(raw_field(root, "functions")).unwrap_or(root);
    serde_json::from_str::<Vec<&RawValue>>(list)
        .map_or(vec![root], |tools| tools.into_iter().map(RawValue::get).collect())
}

fn line_of_entry(text: &str, index: usize) -> usize {
    raw_tools(text).get(index).map_or(1, |entry| formats::line_at(text, offset_in(text, entry)))
}

fn mocked(definition: &Value, path: &Path) -> Result<Skill> {
    let tool = definition.get("function").unwrap_or(definition);
    let result = tool.get("mock").or(definition.get("mock")).cloned();
    let run = Run::Mock(
        result.unwrap_or_else(|| json!({"note": "Mocked result: the tool did not run."})),
    );
    let effect =
        if tool["annotations"]["readOnlyHint"] == false { Effect::Write } else { Effect::Read };
    let domain = path.file_stem().unwrap_or_default().to_string_lossy();
    Ok(Skill { returns: None, ..skill_of(tool, effect, run, &domain, path)? })
}

/// A tool that an MCP server listed. It is a sensitive write unless it says that it only reads.
pub fn served(tool: &Value, server: &str, path: &Path) -> Result<Skill> {
    let effect =
        if tool["annotations"]["readOnlyHint"] == true { Effect::Read } else { Effect::Write };
    let run = Run::Mcp {
        server: server.to_owned(),
        tool: tool["name"].as_str().unwrap_or_default().to_owned(),
    };
    skill_of(tool, effect, run, server, path)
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
        skill.parameters = shorthand::object_schema(schema)?;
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
