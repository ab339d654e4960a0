//! A command line that names an agent: `trace picks claude`, `--from codex`, `--via claude`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::ArgMatches;

use super::output::complain;
use crate::app::Flags;
use crate::host::{self, AgentQuery, Program, Snapshot};
use crate::recording::Plugin;

/// What the command line asks of the user's agent. A setting cannot name an agent, because naming
/// one starts it.
#[derive(Default)]
pub struct Wish {
    pub recording: Option<String>,
    query: Option<String>,
    via: Option<String>,
    no_model: bool,
}

impl Wish {
    pub fn of(matches: &ArgMatches) -> Self {
        let Some((_, command)) = matches.subcommand() else { return Self::default() };
        let (name, command) = command.subcommand().unwrap_or(("", command));
        let word = |id| Some(command.try_get_raw(id).ok()??.next()?.to_str()?.to_owned());
        let imported = word("paths").filter(|_| name == "import");
        Self {
            recording: word("from").or(word("recording")).or(imported),
            query: word("query"),
            via: word("via"),
            no_model: word("no_model").is_some_and(|given| given == "true"),
        }
    }
}

/// Asks the named agent, if there is one, what it would send. Without --skills, the agent's own
/// skills and servers are then loaded.
pub async fn ask(wish: Wish, flags: &mut Flags) -> Result<()> {
    let [recorded, via] = [&wish.recording, &wish.via].map(|name| Program::named(name.as_ref()?));
    let Some(program) = via.or(recorded) else { return Ok(()) };
    let mut purpose = "to see what it would send. It reaches no model";
    if via.is_some() {
        ensure!(
            recorded.is_none_or(|it| it == program),
            "--via claude cannot send another agent's request"
        );
        ensure!(!wish.no_model, "--via asks a model, and --no-model asks none: give one");
        let servers = [&flags.base_url, &flags.provider, &flags.local];
        ensure!(
            servers.iter().all(|flag| flag.is_none()) && flags.protocol.is_none(),
            "with --via, Claude Code chooses its own server: leave out --base-url, --provider, --protocol and --local"
        );
        purpose = "once for each request. It uses its own login";
    }
    complain(format!(
        "Starting {} here, with its hooks and MCP servers, {purpose}.",
        program.title()
    ));
    let mut question = AgentQuery {
        query: wish.query,
        model: flags.model.last().cloned(),
        ..AgentQuery::default()
    };
    let mut snapshot = host::ask(program, &question).await?;
    if via.is_some() {
        question.plugins = plugins_not_installed(&flags.skills, &snapshot);
    }
    if !question.plugins.is_empty() {
        for root in &question.plugins {
            complain(format!(
                "note: The plugin at {} is not installed, so it is loaded with --plugin-dir.",
                root.display()
            ));
        }
        snapshot = host::ask(program, &question).await?;
    }
    snapshot.notes.iter().for_each(|note| complain(format!("note: {note}")));
    if flags.skills.is_empty() {
        flags.skills.clone_from(&snapshot.skill_folders);
        flags.skills.extend(snapshot.server_files.iter().map(|file| file.path.clone()));
        flags.agents_servers = Some(snapshot.server_files.clone());
    }
    (flags.agent, flags.agent_answers) = (Some(Arc::new(snapshot)), via.is_some());
    Ok(())
}

/// Returns the plugins that --skills points into and the agent does not have. A plugin's author
/// often runs it from its folder without installing it.
fn plugins_not_installed(skills: &[PathBuf], agent: &Snapshot) -> Vec<PathBuf> {
    let mut plugins: Vec<_> = skills.iter().filter_map(|path| Plugin::around(path)).collect();
    plugins.retain(|plugin| agent.plugins.iter().all(|known| known.name != plugin.name));
    plugins.dedup_by(|one, other| one.name == other.name);
    plugins.into_iter().map(|plugin| plugin.root).collect()
}
