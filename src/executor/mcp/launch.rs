//! Starts a local server as its host would.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use crate::executor::cell::{self, Cell};
use crate::skill::dialects::{Server, StdioServer, Transport};
use crate::support::files;
use crate::support::process::{self, Pipes, ProcessTree};

pub fn spawn(server: &Server, local: &StdioServer) -> Result<(ProcessTree, Pipes)> {
    let program = files::with_home(&server.expand(&local.command)?);
    let arguments: Vec<_> =
        local.args.iter().map(|argument| server.expand(argument)).collect::<Result<_>>()?;
    let folder = match &local.cwd {
        Some(folder) => server.path(folder)?,
        None => home_of(arguments.iter().map(Path::new).chain([&*program]), &server.workspace),
    };
    ensure!(folder.is_dir(), "its `cwd`, {}, is not a folder", folder.display());
    let environment = server.environment(local)?;
    let search = environment.get("PATH").map(Into::into).or(std::env::var_os("PATH"));
    let found = which::which(&program).ok().filter(|_| !environment.contains_key("PATH"));
    let found = found
        .or_else(|| which::which_in(&program, search, std::path::absolute(&folder).ok()?).ok());
    let mut command =
        process::command(found.or_else(|| which::which(&program).ok()).unwrap_or(program.clone()));
    let mut cell = cell(server)?;
    if let Some(cell) = &mut cell {
        cell.read.extend(own_files(arguments.iter().map(Path::new).chain([&*program]), &folder));
    }
    command.args(arguments).envs(environment).current_dir(folder);
    cell::spawn(command, cell.as_ref())
        .map_err(|error| anyhow!("cannot run `{}`: {error:#}", program.display()))
}

pub fn cell(server: &Server) -> Result<Option<Cell>> {
    match server.transport {
        Transport::Local(_) => Cell::of(&server.sandbox, &Value::Null, &server.workspace),
        _ => Ok(None),
    }
}

/// The folder of the script that it runs, or only the script where that would be the home folder.
fn own_files<'a>(mut words: impl Iterator<Item = &'a Path>, folder: &Path) -> Option<PathBuf> {
    let script = words
        .find_map(|word| folder.join(word).canonicalize().ok().filter(|path| path.is_file()))?;
    let around = files::folder_of(&script);
    let is_wide = std::env::home_dir().is_some_and(|home| home.starts_with(around))
        || around == std::env::temp_dir();
    Some(if is_wide { script } else { around.to_owned() })
}

/// Here, unless the command names a file that only its host's workspace has.
fn home_of<'a>(mut words: impl Iterator<Item = &'a Path>, workspace: &Path) -> PathBuf {
    let is_only_there = |word: &Path| !word.exists() && workspace.join(word).is_file();
    if words.any(is_only_there) { workspace.to_owned() } else { ".".into() }
}
