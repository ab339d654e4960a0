//! What the writer is told, when it is asked for one new description.

use std::collections::BTreeSet;

use crate::eval::why::Culprit;
use crate::eval::{BoundSkill, CaseResult, Subject};
use crate::skill::{Field, Run, Skill, fill};
use crate::support::text;

const DESCRIPTION: &str = include_str!("../../assets/prompts/description.md");
const PARAMETER: &str = include_str!("../../assets/prompts/parameter.md");
/// What the writing model answers if another skill does the same job.
pub const SAME_JOB: &str = "SAME";
const CASES_SHOWN: usize = 8;
const RIVALS_SHOWN: usize = 4;
const RESULTS_SHOWN: usize = 2;

pub struct Brief<'a> {
    pub subject: &'a Subject,
    pub skill: &'a BoundSkill,
    pub culprit: &'a Culprit,
    /// The results of the target and the training cases. The held-out cases are never shown.
    pub results: &'a [CaseResult],
    pub refused: &'a [RejectedText],
    /// Whether only the order of the list decides between this skill and the other.
    pub is_tied: bool,
}

/// A proposed text, and why it was not kept.
pub struct RejectedText {
    pub text: String,
    pub reason: String,
}

/// A skill on one line.
pub fn summary(skill: &Skill) -> String {
    format!("{}: {}", skill.name, text::clip(&text::squeeze(&skill.description), 600))
}

/// Lists what the skill does according to its author, apart from the description.
fn facts(skill: &Skill) -> Vec<String> {
    let mut facts = Vec::new();
    if skill.properties().next().is_some() {
        facts.push(format!("Its parameters:\n{}", text::clip(&skill.parameters.to_string(), 4000)));
    }
    if let Some(schema) = &skill.returns {
        facts.push(format!("What it returns:\n{}", text::clip(&schema.to_string(), 1500)));
    }
    if !skill.body.is_empty() {
        facts.push(format!(
            "Its instructions:\n<instructions>\n{}\n</instructions>",
            text::clip(&skill.body, 8000)
        ));
    }
    if let Some(when) = &skill.when_to_use {
        facts.push(format!("Its `when_to_use`, which the model also reads:\n{when}"));
    }
    facts
}

pub fn portrait(skill: &Skill) -> String {
    let description = format!("Its description:\n{}", skill.own_description());
    [description].into_iter().chain(facts(skill)).collect::<Vec<_>>().join("\n\n")
}

fn listed(heading: &str, lines: impl Iterator<Item = String>) -> Option<String> {
    let lines: String = lines.take(CASES_SHOWN).map(|line| format!("\n- {line}")).collect();
    (!lines.is_empty()).then(|| format!("{heading}{lines}"))
}

fn query(result: &CaseResult) -> String {
    format!("\"{}\"", text::clip(&text::squeeze(&result.query), 400))
}

impl Brief<'_> {
    pub fn task(&self) -> String {
        let (skill, field) = (&self.skill.skill, &self.culprit.field);
        let (template, parameter) = match field {
            Field::Description => (DESCRIPTION, ""),
            Field::Parameter(name) => (PARAMETER, name.as_str()),
        };
        let task = fill(template, |name| match name {
            "name" => Some(skill.name.clone()),
            "parameter" => Some(parameter.to_owned()),
            "present" => Some(
                Some(skill.text_of(field)).filter(|own| !own.is_empty()).unwrap_or("(none)").into(),
            ),
            "evidence" => Some(self.evidence().join("\n\n")),
            "problem" => Some(self.problem().join("\n\n")),
            _ => None,
        });
        task.replace("\n\n\n\n", "\n\n")
    }

    /// The task's own words, with none of the skill's or the cases'.
    pub fn instructions(&self) -> String {
        let ours =
            self.problem().into_iter().filter_map(|part| Some(part.lines().next()?.to_owned()));
        [DESCRIPTION.to_owned(), PARAMETER.to_owned()]
            .into_iter()
            .chain(ours)
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn evidence(&self) -> Vec<String> {
        let skill = &self.skill.skill;
        let mut evidence = facts(skill);
        if self.culprit.field != Field::Description {
            evidence.insert(0, format!("The skill's description:\n{}", skill.description));
        }
        if skill.is_write() {
            evidence.push("A call of it may change things.".into());
        }
        let mut results = self.subject.results_of(self.skill);
        if let (Run::Mock(result), Some(_)) = (&skill.run, skill.home()) {
            results.push(result.to_string());
        }
        let results = results
            .iter()
            .take(RESULTS_SHOWN)
            .map(|result| text::clip(&text::squeeze(result), 600));
        evidence.extend(listed("It has returned:", results));
        evidence
    }

    fn problem(&self) -> Vec<String> {
        let name = self.skill.name();
        let own = || self.results.iter().filter(|result| result.expects(name));
        let mut parts = Vec::new();
        if let Field::Parameter(_) = self.culprit.field {
            let fault = |result: &CaseResult| {
                let faults =
                    Vec::from_iter(result.invalid.iter().chain(&result.detail).map(String::as_str));
                format!(
                    "{} got {}. The fault: {}",
                    query(result),
                    result.reply(),
                    faults.join("; ")
                )
            };
            parts.extend(listed(
                "These requests went wrong:",
                own().filter(|result| !result.is_right()).map(fault),
            ));
        } else {
            let missed = || own().filter(|result| !result.is_right());
            let taken = || self.results.iter().filter(|result| result.was_taken_by(name));
            let with_pick = |result: &CaseResult| match &result.called[..] {
                [] => format!("{} (the model called nothing)", query(result)),
                _ => format!("{} (the model called {})", query(result), result.picked()),
            };
            let with_need = |result: &CaseResult| match result.expect.first() {
                Some(needed) => format!("{} (it needs {needed})", query(result)),
                None => format!("{} (it needs no skill)", query(result)),
            };
            let rivals: BTreeSet<_> = missed()
                .flat_map(|result| &result.called)
                .chain(taken().flat_map(|result| &result.expect))
                .collect();
            let rivals = rivals
                .into_iter()
                .filter(|rival| *rival != name)
                .filter_map(|rival| self.subject.get(rival));
            parts.extend(listed(
                "The model should have picked it for these requests, but did not:",
                missed().map(with_pick),
            ));
            parts.extend(listed("The model wrongly picked it for these:", taken().map(with_need)));
            parts.extend(listed(
                "The model rightly picked it for these:",
                own().filter(|result| result.is_right()).take(CASES_SHOWN / 2).map(query),
            ));
            parts.extend(listed(
                "It is confused with these other skills:",
                rivals.take(RIVALS_SHOWN).map(|rival| summary(&rival.skill)),
            ));
        }
        parts.extend(self.culprit.sentence.iter().map(|sentence| {
            format!("Experiments show that this one sentence causes the wrong pick. Change it, and keep the others as they are:\n{sentence}")
        }));
        parts.extend(self.subject.cut_description(self.skill).map(|shown| {
            let length = shown.chars().count();
            format!("The agent cuts the description after {length} characters, so what matters must come before that. The model saw only:\n{shown}")
        }));
        if self.is_tied {
            parts.push(format!("If the evidence shows that the two skills do the very same job, reply with the word {SAME_JOB} and nothing else."));
        }
        let refusal = |RejectedText { text, reason }: &RejectedText| {
            format!("\"{}\" was refused: {reason}", text::clip(text, 1100))
        };
        parts.extend(listed("Earlier attempts:", self.refused.iter().map(refusal)));
        parts
    }
}
