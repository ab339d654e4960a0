//! The report in words: its findings as a few things to look at, and its tables.

use std::collections::HashSet;

use super::finding::{Finding, FindingKind, MissReason};
use super::report::AuditReport;
use super::scope::AuditScope;
use crate::support::clock::Clock;
use crate::support::markdown::Markdown;
use crate::support::text;

const LONGEST_QUOTE: usize = 140;
const ERROR: &str = "The error";

/// Findings that have one remedy.
pub struct Topic {
    pub title: String,
    /// Each is a label, and the words of the person or of a tool.
    pub evidence: Vec<Quote>,
    pub explanation: String,
    pub commands: Vec<String>,
}

pub struct Quote {
    pub label: String,
    pub words: String,
}

fn times(count: usize) -> String {
    match count {
        1 => "once".into(),
        2 => "twice".into(),
        count => format!("{count} times"),
    }
}

fn belong_together(one: &Finding, other: &Finding) -> bool {
    match one.kind {
        _ if one.is_miss() => other.is_miss() && one.name == other.name,
        FindingKind::RetryLoop => one.kind == other.kind && one.name == other.name,
        _ => one.kind == other.kind && one.cause == other.cause && one.advice == other.advice,
    }
}

/// Misses of one skill can have several causes, and the first's remedy helps only its own.
fn other_causes(findings: &[Finding]) -> Option<String> {
    let first = findings.first().filter(|first| first.is_miss())?;
    let others = [
        (MissReason::PassedOver, "passed over"),
        (MissReason::NameOnly, "listed by name only"),
        (MissReason::NotListed, "not listed"),
    ];
    let describe = |(cause, words): (MissReason, &str)| {
        let count = findings.iter().filter(|finding| finding.cause == Some(cause)).count();
        (count > 0 && first.cause != Some(cause)).then(|| format!("{words} {}", times(count)))
    };
    let others: Vec<_> = others.into_iter().filter_map(describe).collect();
    (!others.is_empty()).then(|| format!("In other misses it was {}.", others.join(", and ")))
}

impl Topic {
    /// The first finding gives the evidence and the commands.
    pub fn of(findings: &[Finding], clock: &Clock) -> Option<Self> {
        let (first, count) = (findings.first()?, findings.len());
        let (name, guesses) = (&first.name, findings.iter().filter(|it| it.is_guess).count());
        let names: Vec<_> = findings.iter().map(|finding| finding.name.as_str()).collect();
        let names = text::clip(&names.join(", "), 200);
        let title = match first.kind {
            FindingKind::RetryLoop if count == 1 => {
                format!("{name}: the same call failed {}", times(first.count))
            }
            FindingKind::RetryLoop => {
                format!("{name}: a failed call was repeated in {count} turns")
            }
            FindingKind::NeverListed => format!("Never listed: {names}"),
            FindingKind::NeverPicked => format!("Listed, but never picked: {names}"),
            _ if guesses == count => {
                format!("{name} may have been missed {} (a guess)", times(count))
            }
            _ if guesses > 0 => format!(
                "{name} was missed {}, and perhaps {} more",
                times(count - guesses),
                times(guesses)
            ),
            _ => format!("{name} was missed {}", times(count)),
        };
        let day =
            first.time.map(|time| format!(" on {}", clock.local(time).date())).unwrap_or_default();
        let then = if first.is_miss() { "And then" } else { ERROR };
        let quotes =
            [(format!("You asked{day}"), &first.query), (then.to_owned(), &first.evidence)];
        let quote = |(label, words): (String, &Option<String>)| {
            let words = words.as_ref().filter(|words| !words.is_empty())?;
            Some(Quote { label, words: text::clip(&text::squeeze(words), LONGEST_QUOTE) })
        };
        let remark = match first.kind {
            FindingKind::NeverPicked if first.cause == Some(MissReason::PassedOver) => Some(
                "The model saw each description. Either no request called for the skill, or its description does not say when to use it.",
            ),
            _ => first.cause.map(MissReason::describe),
        };
        let instead = first.picked.first().map(|other| format!("It picked {other}."));
        let others = other_causes(findings);
        let doubt = first.is_guess.then_some("You may only have gone on to another task.");
        let lacks_file = first.is_miss()
            && first.cause == Some(MissReason::PassedOver)
            && first.roots.is_empty();
        let no_file = lacks_file.then_some("To have it fixed, name its folder with --skills.");
        let explanation: Vec<_> = [
            doubt,
            remark,
            instead.as_deref(),
            first.advice.as_deref(),
            others.as_deref(),
            no_file,
        ]
        .into_iter()
        .flatten()
        .collect();
        Some(Self {
            title,
            evidence: quotes.into_iter().filter_map(quote).collect(),
            explanation: explanation.join(" "),
            commands: first.commands(),
        })
    }
}

impl AuditReport {
    pub fn headline(&self) -> String {
        format!(
            "{}, {}",
            text::count(self.sessions, "session"),
            text::count(self.findings.len(), "finding")
        )
    }

    /// Why no session was read, and what to try.
    pub fn explain_emptiness(&self, scope: &AuditScope, for_all: &str) -> String {
        let roots: Vec<_> = scope.roots().iter().map(|root| root.display().to_string()).collect();
        let when = if scope.since.is_some() { " from those days" } else { "" };
        match self.elsewhere {
            0 => format!(
                "There is no session of Claude Code or Codex{when} in {}.",
                roots.join(" or ")
            ),
            count => format!(
                "No session{when} worked in this folder. `{for_all}` reads the {} of other folders.",
                text::count(count, "transcript")
            ),
        }
    }

    pub fn topics(&self, clock: &Clock) -> Vec<Topic> {
        let missed = self.findings.iter().filter(|finding| finding.is_miss());
        let missed: HashSet<_> = missed.map(|finding| &finding.name).collect();
        // A miss says more about a skill than that it was never picked.
        let is_news =
            |it: &&Finding| it.kind != FindingKind::NeverPicked || !missed.contains(&it.name);
        let findings: Vec<_> = self.findings.iter().filter(is_news).cloned().collect();
        findings.chunk_by(belong_together).filter_map(|group| Topic::of(group, clock)).collect()
    }

    /// With its titles. A host's own skill is there only if it was used.
    pub fn skill_table(&self) -> Vec<Vec<String>> {
        let titles = ["Skill", "Listed", "Name only", "Picked", "By hand", "Tokens"];
        let shown =
            self.skills.iter().filter(|skill| !skill.built_in || skill.picked + skill.by_hand > 0);
        let rows = shown.map(|skill| {
            let name = format!("{}{}", skill.name, if skill.built_in { " (built in)" } else { "" });
            let figures =
                [skill.listed, skill.name_only, skill.picked, skill.by_hand].map(|n| n.to_string());
            let tokens =
                if skill.listed > 0 { format!("~{}", skill.tokens) } else { String::new() };
            [name].into_iter().chain(figures).chain([tokens]).collect()
        });
        [titles.map(String::from).into()].into_iter().chain(rows).collect()
    }

    /// With its titles.
    pub fn tool_table(&self) -> Vec<Vec<String>> {
        let titles = ["Tool", "Calls", "Errors", "Invalid", "Rejected"];
        let rows = self.tools.iter().map(|tool| {
            let figures =
                [tool.used.calls, tool.used.errors, tool.used.invalid, tool.used.rejected];
            [tool.name.clone()].into_iter().chain(figures.map(|n| n.to_string())).collect()
        });
        [titles.map(String::from).into()].into_iter().chain(rows).collect()
    }

    /// For others to read, so it has no commands, which hold paths, and no tool's output.
    pub fn markdown(&self, clock: &Clock) -> Markdown {
        let mut page = Markdown::default();
        page.heading(&format!("Skilldeck audit: {}", self.headline()));
        page.paragraph("This report quotes messages from private sessions.");
        for topic in self.topics(clock) {
            page.heading(&topic.title);
            for Quote { label, words } in topic.evidence.iter().filter(|quote| quote.label != ERROR)
            {
                page.quote(&format!("{label}: {words}"));
            }
            if !topic.explanation.is_empty() {
                page.paragraph(&topic.explanation);
            }
        }
        for (title, table) in
            [("Skills, in sessions", self.skill_table()), ("Tools", self.tool_table())]
        {
            if table.len() > 1 {
                page.heading(title);
                page.table(table);
            }
        }
        page
    }
}
