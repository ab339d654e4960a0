//! Lays out `--help`: the commands by job, and under each command only the options that it uses.
//!
//! Every shared option is still accepted everywhere, so that one alias or wrapper fits all commands.

use clap::{Arg, Command};

/// The top-level commands, under the job that they serve.
const JOBS: [(&str, &[&str]); 5] = [
    ("Debug skill selection", &["audit", "watch", "trace", "route", "why", "fix", "eval", "cases"]),
    ("Step through plans", &["run", "plan", "call", "test"]),
    ("Demo the meeting assistant", &["demo", "calendar"]),
    ("Manage skills", &["skills", "init", "serve"]),
    ("Set up", &["doctor", "trust", "login", "completions"]),
];

/// The ids of the shared options, under their headings and in the order that they are shown.
const HEADINGS: [(&str, &[&str]); 5] = [
    ("Skills", &["skills", "profile", "tags", "sandbox"]),
    ("Model", MODEL),
    ("Routing", &["recall", "top_k", "embedding_model", "offer"]),
    ("Running", &["yes", "dry_run", "resume"]),
    ("General", &["json", "data_dir", "config", "now", "timezone", "theme"]),
];

/// What any command that loads the skills uses. Loading them can start MCP servers.
const LIBRARY: &[&str] = &["skills", "sandbox", "data_dir", "config"];
const FILTERS: &[&str] = &["profile", "tags"];
const MODEL: &[&str] = &["model", "provider", "base_url", "local", "protocol"];
const RANKING: &[&str] = &["recall", "top_k", "embedding_model"];
const WRITES: &[&str] = &["yes", "dry_run"];
const CLOCK: &[&str] = &["now", "timezone"];
const JSON: &[&str] = &["json"];

/// The shared options that a command uses. `path` is its name, as in `trace picks`.
fn options_of(path: &str) -> Vec<&'static str> {
    let groups: &[&[&str]] = match path {
        "run" => &[LIBRARY, FILTERS, MODEL, RANKING, WRITES, CLOCK, JSON, &["offer", "resume"]],
        "why" => &[LIBRARY, FILTERS, MODEL, RANKING, CLOCK, JSON, &["offer", "resume"]],
        "eval" | "fix" | "test" => &[LIBRARY, FILTERS, MODEL, RANKING, CLOCK, JSON, &["offer"]],
        "route" => &[LIBRARY, FILTERS, RANKING, JSON],
        "cases write" | "skills examples" | "doctor" => &[LIBRARY, FILTERS, MODEL, JSON],
        "call" => &[LIBRARY, WRITES, CLOCK, &["profile"]],
        "plan" => &[LIBRARY, WRITES, CLOCK, JSON, &["profile"]],
        "serve" => &[LIBRARY, FILTERS, WRITES, CLOCK],
        "watch" => &[LIBRARY, MODEL, JSON, &["theme"]],
        "audit" => &[CLOCK, JSON, &["skills", "config"]],
        "skills list" => &[LIBRARY, FILTERS, JSON],
        "skills show" | "skills lint" => &[LIBRARY, JSON, &["profile"]],
        "skills stats" | "skills history" | "skills rollback" | "skills enable"
        | "skills disable" | "trace picks" | "cases take" => &[LIBRARY, JSON],
        "skills new" => &[JSON, &["skills", "config"]],
        "login" => &[JSON, &["skills", "data_dir", "config"]],
        "trace list" => &[JSON, &["data_dir", "config", "timezone"]],
        "trace replay" => &[JSON, &["data_dir", "config", "theme"]],
        "trace show" | "trace import" | "trace export" | "trace compare" | "trust" => {
            &[JSON, &["data_dir"]]
        }
        "calendar list" | "calendar export" => &[CLOCK, JSON, &["data_dir", "config"]],
        "calendar office" => &[JSON, &["data_dir", "config"]],
        "init" => &[JSON],
        "demo" => &[&["theme"]],
        _ => &[],
    };
    groups.concat()
}

/// The workbench's main options. The top-level help points to `run` for the rest.
const WORKBENCH: &[&str] = &["skills", "model", "provider", "local", "dry_run", "resume", "theme"];

/// Gives every command its own copy of the shared options, which are those of `root`.
pub fn arrange(root: Command) -> Command {
    let shared: Vec<Arg> = root.get_arguments().cloned().collect();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}Workbench options:\n{{options}}{{after-help}}",
        commands_by_job(&root)
    );
    root.help_template(template)
        .mut_args(|option| {
            let is_shown = WORKBENCH.contains(&option.get_id().as_str());
            option.hide(!is_shown)
        })
        .mut_subcommands(|command| with_shared_options(command, "", &shared))
}

fn commands_by_job(root: &Command) -> String {
    let header = root.get_styles().get_header();
    let mut text = String::new();
    for (job, names) in JOBS {
        text += &format!("{header}{job}:{header:#}\n");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            text += &format!("  {:13}{about}\n", command.get_name());
        }
        text.push('\n');
    }
    text
}

fn with_shared_options(mut command: Command, parent: &str, shared: &[Arg]) -> Command {
    let path = format!("{parent} {}", command.get_name());
    let used = options_of(path.trim_start());
    let placed = HEADINGS.iter().flat_map(|(heading, ids)| ids.iter().map(move |id| (heading, id)));
    for (order, (heading, id)) in placed.enumerate() {
        if let Some(option) = shared.iter().find(|option| option.get_id() == id) {
            let option = option.clone().help_heading(*heading).display_order(order);
            command = command.arg(option.hide(!used.contains(id)));
        }
    }
    command.mut_subcommands(|inner| with_shared_options(inner, &path, shared))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_command_has_one_job_and_every_shared_option_one_heading() {
        let sorted = |mut names: Vec<String>| {
            names.sort();
            names
        };
        let listed = |table: &[(&str, &[&str])]| {
            sorted(table.iter().flat_map(|(_, names)| *names).map(ToString::to_string).collect())
        };
        let root = Cli::command();
        let commands = root.get_subcommands().map(|command| command.get_name().to_owned());
        assert_eq!(listed(&JOBS), sorted(commands.collect()));
        let options = root.get_arguments().map(|option| option.get_id().to_string());
        assert_eq!(listed(&HEADINGS), sorted(options.collect()));
    }

    #[test]
    fn every_command_that_runs_lists_its_options() {
        for command in Cli::command().get_subcommands() {
            let name = command.get_name();
            let inner = command.get_subcommands().map(|it| format!("{name} {}", it.get_name()));
            for path in inner.chain((!command.has_subcommands()).then(|| name.to_owned())) {
                assert_eq!(options_of(&path).is_empty(), path == "completions", "{path}");
            }
        }
    }
}
