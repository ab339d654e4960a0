//! The form in which the chosen skills reach the model.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use crate::skill::invocation::ARGUMENTS;
use crate::skill::{Run, Skill};
use crate::wire::{Prompt, Tool, ToolCall};

const INTRODUCTION: &str = "The skills below hold instructions for particular tasks. When a request matches a skill's description, call activate_skill with its name before you answer.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Offer {
    /// Each skill is a tool
    #[default]
    Tools,
    /// Instruction skills are listed in the system prompt, behind one tool, as Agent Skills hosts do
    Catalog,
}

impl Offer {
    pub const ACTIVATE: &str = "activate_skill";

    pub fn put(self, skills: &[Arc<Skill>], prompt: &mut Prompt) {
        let is_listed =
            |skill: &&Arc<Skill>| self == Self::Catalog && matches!(skill.run, Run::Instructions);
        let (listed, tools): (Vec<_>, Vec<_>) = skills.iter().partition(is_listed);
        prompt.tools.extend(tools.iter().map(|skill| skill.tool()));
        for (server, instructions) in Self::server_instructions(skills) {
            let added = format!(
                "{}\n\nInstructions from the MCP server {server}:\n{instructions}",
                prompt.system
            );
            prompt.system = added.trim_start().to_owned();
        }
        if listed.is_empty() {
            return;
        }
        let entry = |skill: &&Arc<Skill>| {
            // So that no description can close its entry, or add another.
            let (name, description) =
                (&skill.wire_name, skill.description.trim().replace('<', "&lt;"));
            format!(
                "<skill>\n<name>{name}</name>\n<description>{description}</description>\n</skill>\n"
            )
        };
        let entries: String = listed.iter().map(entry).collect();
        let list = format!(
            "{}\n\n{INTRODUCTION}\n<available_skills>\n{entries}</available_skills>",
            prompt.system
        );
        prompt.system = list.trim_start().to_owned();
        let names: Vec<_> = listed.iter().map(|skill| &skill.wire_name).collect();
        let mut parameters = json!({"type": "object", "required": ["name"], "properties": {"name": {"type": "string", "enum": names}}});
        let hint = |skill: &&Arc<Skill>| {
            let hint = skill.parameters["properties"][ARGUMENTS]["description"].as_str()?;
            Some(format!("For {}: {hint}", skill.wire_name))
        };
        let hints: Vec<_> = listed.iter().filter_map(hint).collect();
        if !hints.is_empty() {
            parameters["properties"][ARGUMENTS] =
                json!({"type": "string", "description": hints.join(". ")});
        }
        prompt.tools.push(Tool {
            name: Self::ACTIVATE.into(),
            description: "Loads the instructions of one of the available skills.".into(),
            parameters,
        });
    }

    /// What the servers of these skills tell the model, by server.
    pub fn server_instructions(skills: &[Arc<Skill>]) -> BTreeMap<&str, &str> {
        let said = skills.iter().map(|skill| (skill.domain.as_str(), &skill.server_instructions));
        said.filter_map(|(server, text)| Some((server, text.as_deref()?))).collect()
    }

    /// The call of the skill that a call picks.
    pub fn resolve(self, call: &ToolCall) -> ToolCall {
        let is_activation = self == Self::Catalog && call.name == Self::ACTIVATE;
        let sent = if is_activation { call.arguments_value() } else { json!({}) };
        let Some(name) = sent["name"].as_str() else { return call.clone() };
        let arguments = sent.get(ARGUMENTS).map_or(json!({}), |given| json!({ARGUMENTS: given}));
        ToolCall { name: name.to_owned(), arguments: arguments.to_string(), ..call.clone() }
    }
}
