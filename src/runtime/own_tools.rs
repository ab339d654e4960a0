//! The two tools that Skilldeck adds.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Runtime, compress};
use crate::executor::instructions;
use crate::skill::{Effect, ErrorCode, Failure, Library, Run, Skill, Source};
use crate::support::text;
use crate::trace::Kind;

const READ_MORE: &str = Library::RESERVED[0];
const READ_SKILL_FILE: &str = Library::RESERVED[1];

pub fn named(name: &str) -> Option<Arc<Skill>> {
    let offset = json!({"type": "integer", "minimum": 0, "default": 0, "description": "Entries or characters to skip"});
    let (description, parameters) = match name {
        READ_MORE => (
            "(Added by Skilldeck.) Reads more of a result that was cut. Use only when the part that was shown is not enough.",
            json!({"type": "object", "required": ["result_id"], "properties": {
                "result_id": {"type": "string", "description": "The result_id of the result that was cut"},
                "offset": offset,
                "limit": {"type": "integer", "minimum": 1, "default": 20, "description": "Entries to return"},
                "path": {"type": "string", "description": "A JSON Pointer such as /rows/3. Default: the result's items, or all of it"},
            }}),
        ),
        READ_SKILL_FILE => (
            "(Added by Skilldeck.) Reads one of the files that a skill listed.",
            json!({"type": "object", "required": ["skill", "path"], "properties": {
                "skill": {"type": "string", "description": "The skill's name"},
                "path": {"type": "string", "description": "A path from the skill's files"},
                "offset": offset,
            }}),
        ),
        _ => return None,
    };
    Some(Arc::new(Skill {
        parameters,
        source: Source::Skilldeck,
        ..Skill::new(name, description, Effect::Read, Run::Builtin(name.to_owned()))
    }))
}

fn those(wanted: [bool; 2]) -> Vec<Arc<Skill>> {
    let names = [READ_MORE, READ_SKILL_FILE].into_iter().zip(wanted);
    names.filter(|(_, is_wanted)| *is_wanted).filter_map(|(name, _)| named(name)).collect()
}

/// Returns those of our own tools that could become usable, for a list that must not change later.
pub fn foreseeable_tools(library: &Library) -> Vec<Arc<Skill>> {
    let may_list_files = library.available().any(|skill| matches!(skill.run, Run::Instructions));
    those([library.available().next().is_some(), may_list_files])
}

impl Runtime {
    /// Returns those of our own tools that have something to read by now.
    pub fn own_tools(&self) -> Vec<Arc<Skill>> {
        let (was_cut, has_files) = self.journal.memory(|memory| {
            let lists_files = |data: &Value| data.get("instructions").is_some() && data["files"].get(0).is_some();
            let trimmed = || memory.events.iter().any(|event| matches!(&event.kind, Kind::ContextTrimmed { results, .. } if !results.is_empty()));
            (
                memory.calls.iter().any(|call| call.result.marks.result_id.is_some()) || trimmed(),
                memory.calls.iter().any(|call| call.result.data().is_some_and(lists_files)),
            )
        });
        those([was_cut, has_files])
    }

    pub(super) fn run_own_tool(&self, tool: &Skill, arguments: &Value) -> Result<Value, Failure> {
        let number = |name: &str| arguments[name].as_u64().unwrap_or_default() as usize;
        let not_found = |message: String| Failure::new(ErrorCode::NotFound, message);
        if tool.name == READ_SKILL_FILE {
            let (library, name) = (self.library(), text::plain(&arguments["skill"]));
            let skill = library
                .get(&name)
                .filter(|skill| library.uncallable(skill).is_none())
                .ok_or_else(|| not_found(library.explain_missing(&name)))?;
            return Ok(compress::page(
                &instructions::read_file(skill, &text::plain(&arguments["path"]))?.into(),
                number("offset"),
                0,
            ));
        }
        let call = self.journal.memory(|memory| {
            memory.calls.iter().find(|call| arguments["result_id"] == call.result_id()).cloned()
        });
        let data = call.as_ref().and_then(|call| call.raw_data()).ok_or_else(|| {
            not_found("There is no such result. Use a result_id from an earlier result.".into())
        })?;
        let part = match arguments["path"].as_str().map(|path| path.trim_matches('/')) {
            None => data.get("items").filter(|items| items.is_array()).unwrap_or(data),
            Some("") => data,
            // A list that is the whole result was shown under `items`.
            Some(path) => [format!("/{path}"), path.replacen("items", "", 1)]
                .iter()
                .find_map(|pointer| data.pointer(pointer))
                .ok_or_else(|| not_found(format!("The result has nothing at /{path}.")))?,
        };
        Ok(compress::page(part, number("offset"), number("limit")))
    }
}
