//! `audit`: the wrong picks in an agent's past sessions.

use std::path::PathBuf;

use anyhow::Result;
use jiff::SignedDuration;

use super::Exit;
use super::output::{self, complain, say, say_json, table};
use crate::app::{Flags, Setup};
use crate::audit::{self, AuditReport, AuditScope, Quote, Topic};
use crate::eval::casebook::Casebook;
use crate::support::clock::Clock;
use crate::support::text;

/// This many topics fit on the first screen.
const MOST_TOPICS: usize = 5;
const MOST_TOOLS: usize = 15;

#[derive(clap::Args)]
pub struct AuditArgs {
    /// Claude Code or Codex transcripts, or folders of them [default: the agents' own folders]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read the sessions of every folder, not only those of the current one
    #[arg(long)]
    all: bool,
    /// Only the sessions of the last DAYS days
    #[arg(long, value_name = "DAYS")]
    since: Option<u32>,
    /// Add the missed requests to this JSON Lines file of cases. They hold your messages
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// Also write the report as Markdown. It holds your messages
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

impl AuditArgs {
    pub fn execute(&self, setup: &Setup, flags: &Flags) -> Result<Exit> {
        let (clock, casebook) =
            (&setup.clock, self.cases.as_deref().map(Casebook::open).transpose()?);
        let back = |days| {
            clock
                .now()
                .timestamp()
                .checked_sub(SignedDuration::from_hours(24 * i64::from(days)))
                .ok()
        };
        let (paths, skills) = (self.paths.clone(), flags.skills.clone());
        let scope = AuditScope { paths, all: self.all, since: self.since.and_then(back), skills };
        let bar = output::progress_bar("Reading sessions", 1);
        let report = audit::run(&scope, clock, |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        });
        bar.finish_and_clear();
        let report = report?;
        output::warn(&report.warnings);
        if flags.json {
            say_json(&report);
        } else {
            for damage in &report.skipped {
                complain(text::visible_line(&format!(
                    "skipped {}: {}",
                    damage.path, damage.reason
                )));
            }
            print(&report, &scope, clock);
        }
        if let Some((casebook, path)) = casebook.zip(self.cases.as_ref()) {
            let cases = report.cases();
            let added = if cases.is_empty() { 0 } else { casebook.take(&cases)? };
            let privacy = if added > 0 {
                " They hold your own messages, so read them before you share the file."
            } else {
                ""
            };
            complain(format!(
                "Added {} to {}.{privacy}",
                text::count(added, "new case"),
                path.display()
            ));
        }
        if let Some(path) = &self.markdown {
            report.markdown(clock).save(path)?;
            complain(format!(
                "Wrote {}. It holds your own messages, so read it before you share it.",
                path.display()
            ));
        }
        Ok(Exit::Success)
    }
}

fn print(report: &AuditReport, scope: &AuditScope, clock: &Clock) {
    if report.sessions == 0 {
        return say(report.explain_emptiness(scope, "skilldeck audit --all"));
    }
    say(format!("{}.", report.headline()));
    let topics = report.topics(clock);
    for (topic, number) in topics.iter().zip(1..).take(MOST_TOPICS) {
        print_topic(topic, number);
    }
    if topics.len() > MOST_TOPICS {
        say("\nAlso (--markdown FILE has the evidence):");
        topics[MOST_TOPICS..]
            .iter()
            .for_each(|topic| say(text::visible_line(&format!("   {}", topic.title))));
    }
    if topics
        .iter()
        .flat_map(|topic| &topic.commands)
        .any(|command| command.starts_with("skilldeck why"))
    {
        say(
            "\n`why` and `fix` ask the model. With a Claude subscription and no API key, add --via claude.",
        );
    }
    let skills = report.skill_table();
    if skills.len() > 1 {
        say(
            "\nSkills, counted in sessions. Name only: listed without its description. By hand: you typed /name.",
        );
        say("Tokens: what its entry costs in every request.");
        table(skills);
    }
    let tools = report.tool_table();
    if tools.len() > 1 {
        say("\nTools, counted in calls. The invalid and the rejected ones are among the errors.");
        table(tools.into_iter().take(1 + MOST_TOOLS));
    }
    if report.tools.len() > MOST_TOOLS {
        say(format!("and {} more, in --json", report.tools.len() - MOST_TOOLS));
    }
}

fn print_topic(topic: &Topic, number: usize) {
    say(format!("\n{number}. {}", text::visible_line(&topic.title)));
    table(
        topic
            .evidence
            .iter()
            .map(|Quote { label, words }| vec![format!("   {label}"), format!("“{words}”")]),
    );
    if !topic.explanation.is_empty() {
        say(format!("   {}", text::visible_line(&topic.explanation)));
    }
    topic.commands.iter().for_each(|command| say(format!("     {}", text::visible_line(command))));
}
