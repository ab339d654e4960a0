//! Skills that are instructions for the model, with files that it may read.

use std::path::Path;

use async_trait::async_trait;
use serde_json::json;

use super::{Executor, Invocation};
use crate::skill::{ErrorCode, Failure, Skill, bundled, discover, invocation};
use crate::support::data::Data;
use crate::support::{files, limits};

const MOST_FILES_LISTED: usize = 200;

pub struct Instructions;

#[async_trait]
impl Executor for Instructions {
    async fn execute(&self, call: &Invocation<'_>) -> Result<Data, Failure> {
        let mut files = other_files(call.skill);
        let given = call.arguments[invocation::ARGUMENTS].as_str().unwrap_or_default();
        let mut data = json!({"instructions": invocation::with_arguments(&call.skill.body, given)});
        if files.len() > MOST_FILES_LISTED {
            data["files_not_listed"] = files.split_off(MOST_FILES_LISTED).len().into();
        }
        data["files"] = files.into();
        Ok(data.into())
    }
}

/// Hidden files such as `.env` are no part of what a skill offers the model.
fn is_readable(folder: &Path, file: &Path) -> bool {
    let (Ok(folder), Ok(file)) = (folder.canonicalize(), file.canonicalize()) else { return false };
    file.strip_prefix(folder)
        .is_ok_and(|inside| !inside.iter().any(|part| part.to_string_lossy().starts_with('.')))
}

fn other_files(skill: &Skill) -> Vec<String> {
    let folder = skill.folder();
    let files = discover::walk(folder)
        .flatten()
        .filter(|file| *file != skill.path && is_readable(folder, file));
    files
        .filter_map(|file| {
            Some(file.strip_prefix(folder).ok()?.to_string_lossy().replace('\\', "/"))
        })
        .collect()
}

/// Reads a file of a skill. Neither `..`, an absolute path nor a link leads out of its folder.
pub fn read_file(skill: &Skill, relative: &str) -> Result<String, Failure> {
    bundled::ensure_on_disk(skill)?;
    let file = skill.folder().join(relative);
    if skill.manifest_text().is_none() || !file.is_file() || !is_readable(skill.folder(), &file) {
        let message = format!(
            "{} has no file `{relative}` inside its folder. Use a path from its `files`.",
            skill.name
        );
        return Err(Failure::new(ErrorCode::NotFound, message));
    }
    files::read_text(&file, limits::SKILL_OUTPUT).map_err(|error| {
        Failure::new(ErrorCode::OutputError, format!("Cannot read {relative}: {error:#}."))
    })
}
