//! The form in which the chosen skills reach the model.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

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
        prompt.tools.push(Tool {
            name: Self::ACTIVATE.into(),
            description: "Loads the instructions of one of the available skills.".into(),
            parameters: json!({"type": "object", "required": ["name"], "properties": {"name": {"type": "string", "enum": names}}}),
        });
    }

    /// The call of the skill that a call picks.
    pub fn resolve(self, call: &ToolCall) -> ToolCall {
        let is_activation = self == Self::Catalog && call.name == Self::ACTIVATE;
        match is_activation
            .then(|| call.arguments_value())
            .as_ref()
            .and_then(|sent| sent["name"].as_str())
        {
            Some(name) => {
                ToolCall { name: name.to_owned(), arguments: "{}".into(), ..call.clone() }
            }
            None => call.clone(),
        }
    }
}
