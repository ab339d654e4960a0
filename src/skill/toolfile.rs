//! JSON files of tool definitions (OpenAI, Anthropic or MCP) and of MCP servers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Loaded, Run, Skill, Skipped, shorthand};
use crate::support::{files, formats};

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
                    loaded.skipped.push(Skipped { path: path.to_owned(), reason });
                }
            }
        }
        Ok(ToolFile::Definitions(loaded))
    })
}

fn line_of_entry(text: &str, index: usize) -> usize {
    use serde_json::value::RawValue;
    let inner = serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok();
    let list = inner
        .and_then(|fields| fields.get("tools").or(fields.get("functions")).map(|raw| raw.get()))
        .unwrap_or(text);
    let entry = serde_json::from_str::<Vec<&RawValue>>(list)
        .ok()
        .and_then(|entries| Some(entries.get(index)?.get()));
    entry.map_or(1, |entry| formats::line_at(text, entry.as_ptr().addr() - text.as_ptr().addr()))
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
    if let Some(schema) = ["parameters", "input_schema", "inputSchema"]
        .iter()
        .map(|key| &tool[key])
        .find(|schema| !schema.is_null())
    {
        skill.parameters = shorthand::object_schema(schema)?;
    }
    let examples = tool["examples"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Ok(Skill {
        examples: examples.map(str::to_owned).collect(),
        returns: tool.get("outputSchema").filter(|schema| schema.is_object()).cloned(),
        domain: domain.to_owned(),
        path: path.to_owned(),
        ..skill
    })
}
