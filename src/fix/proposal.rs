//! Asks the writer for one skill's new description, and vets what it gives.

use anyhow::Result;
use unicode_segmentation::UnicodeSegmentation;

use super::writer::{self, Writer, brief, portrait};
use crate::eval::{CaseResult, Verdict};
use crate::skill::lint::{self, Language, Severity};
use crate::skill::{Library, Skill};
use crate::support::text;
use crate::wire::Stop;

const CASES_SHOWN: usize = 4;
const RIVALS_SHOWN: usize = 3;
/// What the Agent Skills specification allows.
const LONGEST: usize = 1024;
/// A run of this many words is a copy. Each Han character counts as a word, so it takes more.
const COPIED_RUN: [usize; 2] = [5, 8];
/// Fewer words than this are a topic, though they be a whole query.
const SHORTEST_COPY: [usize; 2] = [3, 5];

pub struct Brief<'a> {
    pub skill: &'a Skill,
    pub library: &'a Library,
    /// Of the training cases alone.
    pub results: &'a [CaseResult],
    /// Earlier proposals for it, each with why it was not kept.
    pub refused: &'a [(String, String)],
}

pub fn is_missed(result: &CaseResult, name: &str) -> bool {
    result.outcome == Verdict::Fail && result.expect.iter().any(|own| own == name)
}

pub fn is_stolen_by(result: &CaseResult, name: &str) -> bool {
    result.outcome == Verdict::Fail
        && !is_missed(result, name)
        && result.called.iter().any(|own| own == name)
}

impl Brief<'_> {
    fn task(&self) -> String {
        let name = &self.skill.name;
        let missed: Vec<_> = self
            .results
            .iter()
            .filter(|result| is_missed(result, name))
            .take(CASES_SHOWN)
            .collect();
        let stolen: Vec<_> = self
            .results
            .iter()
            .filter(|result| is_stolen_by(result, name))
            .take(CASES_SHOWN)
            .collect();
        let mut rivals: Vec<_> = missed
            .iter()
            .flat_map(|result| &result.called)
            .chain(stolen.iter().flat_map(|result| &result.expect))
            .filter(|rival| *rival != name)
            .collect();
        rivals.sort();
        rivals.dedup();
        let query = |result: &CaseResult| text::clip(&text::squeeze(&result.query), 300);
        let instead = |result: &CaseResult| match result.called.first() {
            Some(called) if called != name => called.clone(),
            _ => text::clip(&result.reply(), 120),
        };
        // Shown only what it took from others, a small writer describes the others.
        let is_own =
            |result: &&CaseResult| result.outcome == Verdict::Pass && result.expect.contains(name);
        let lists: [Vec<String>; 5] = [
            self.results.iter().filter(is_own).take(CASES_SHOWN / 2).map(query).collect(),
            missed
                .iter()
                .map(|result| format!("{} → {}", query(result), instead(result)))
                .collect(),
            stolen
                .iter()
                .map(|result| match result.expect.first() {
                    Some(needed) => format!("{} → {needed}", query(result)),
                    None => query(result),
                })
                .collect(),
            rivals
                .iter()
                .filter_map(|rival| self.library.get(rival))
                .take(RIVALS_SHOWN)
                .map(|rival| brief(rival))
                .collect(),
            self.refused
                .iter()
                .rev()
                .take(2)
                .map(|(text, why)| format!("{} ({why})", text::clip(text, 300)))
                .collect(),
        ];
        // Asked for a limit where nothing was taken, it rules out the very requests that were missed.
        let limit = |words: &'static str| if stolen.is_empty() { "" } else { words };
        let (opening, headings, closing) = match writer::is_chinese(self.library) {
            false => (
                "Rewrite the description of this tool, so that an assistant picks it at the right times.",
                [
                    "It was rightly picked for these:",
                    "It should have been picked for these, but the assistant did otherwise:",
                    "It was wrongly picked for these, which need another tool or none:",
                    "It is confused with:",
                    "These were tried, and failed:",
                ],
                format!(
                    "Reply with only the new description of {name}, in its present language: at most 40 words. Say what it does, then \"Use when\" and the kinds of request in general words{}. Do not quote the requests.",
                    limit(", then \"Not for\" and what the other tool is for")
                ),
            ),
            true => (
                "改写这个工具的描述，让助手在合适的时候选用它。",
                [
                    "这些请求选它是对的：",
                    "这些请求本该选它，但助手没有：",
                    "这些请求不该选它：",
                    "它容易与这些工具混淆：",
                    "这些写法试过，没有用：",
                ],
                format!(
                    "只回复 {name} 的新描述，用中文，不超过 60 字。先说它做什么，再概括地说何时使用{}。不要照抄请求。",
                    limit("，最后说不适用于什么")
                ),
            ),
        };
        let parts = headings.iter().zip(lists).filter(|(_, list)| !list.is_empty());
        let parts: String =
            parts.map(|(heading, list)| format!("{heading}\n- {}\n", list.join("\n- "))).collect();
        format!("{opening}\n{}\n{parts}\n{closing}", portrait(self.skill))
    }

    /// The proposal, with why it cannot be used if it cannot.
    pub async fn propose(
        &self,
        writer: &Writer,
        queries: &[&str],
    ) -> Result<(String, Option<&'static str>)> {
        let reply = writer.ask(self.task()).await?;
        let text = without_heading(writer::unquoted(&reply.text), &self.skill.name);
        let errors = |skill: &Skill| {
            let findings =
                lint::lint_one(skill, self.library, Language::En, |rule| rule != lint::PORTABILITY);
            findings
                .into_iter()
                .filter(|finding| finding.severity == Severity::Error)
                .map(|finding| finding.rule)
                .collect::<Vec<_>>()
        };
        let (old, new) = (
            errors(self.skill),
            errors(&Skill { description: text.clone(), ..self.skill.clone() }),
        );
        let is_copy = queries.iter().any(|query| copies(&text, query, &self.skill.description));
        let faults = [
            (reply.stop() == Stop::Length || text.chars().count() > LONGEST, "it is too long"),
            (
                text.is_empty()
                    || text::visible(&text) != text
                    || new.iter().any(|rule| !old.contains(rule)),
                "it fails lint",
            ),
            (
                text == self.skill.description.trim()
                    || self.refused.iter().any(|(tried, _)| *tried == text),
                "it is nothing new",
            ),
            (is_copy, "it copies a request's words"),
        ];
        // The writer is shown what was refused, and that must not show it a held-out case.
        let text = if is_copy { "…".to_owned() } else { text };
        Ok((text, faults.into_iter().find_map(|(is_so, why)| is_so.then_some(why))))
    }
}

/// Words that the description had before are not copied from anywhere.
fn copies(proposal: &str, query: &str, before: &str) -> bool {
    let words = |text: &str| text.unicode_words().map(str::to_lowercase).collect::<Vec<_>>();
    let (asked, script) = (words(query), usize::from(query.contains(text::is_han)));
    let length = asked.len().clamp(SHORTEST_COPY[script], COPIED_RUN[script]);
    let (proposal, before) = (words(proposal), words(before));
    let has = |text: &[String], run: &[String]| text.windows(length).any(|own| own == run);
    asked.windows(length).any(|run| has(&proposal, run) && !has(&before, run))
}

/// Writers repeat the heading that they were shown, as in `get_order(order):`.
fn without_heading(written: &str, name: &str) -> String {
    let heading = format!(r"^[`*]*{}(\([^)]*\))?[`*]*\s*[:：][`*]*", regex::escape(name));
    text::pattern(&heading).replace(written, "").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_heading_is_no_part_of_a_description() {
        for heading in ["", "get_order: ", "get_order(order): ", "**get_order(a, b)**："] {
            assert_eq!(
                without_heading(&format!("{heading}Finds it: fast."), "get_order"),
                "Finds it: fast."
            );
        }
    }
}
