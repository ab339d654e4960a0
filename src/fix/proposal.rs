//! Asks the writer for one skill's new description, and vets what it gives.

use std::collections::HashSet;

use anyhow::Result;
use unicode_segmentation::UnicodeSegmentation;

use super::lessons;
use super::writer::{self, Writer, brief, portrait};
use crate::eval::{CaseResult, Verdict};
use crate::skill::lint::{self, Language, Severity};
use crate::skill::{Library, Run, Skill};
use crate::support::{terms, text};
use crate::wire::Stop;

const CASES_SHOWN: usize = 4;
const RIVALS_SHOWN: usize = 3;
/// What the Agent Skills specification allows.
const LONGEST: usize = 1024;
/// A run of this many words is a copy. Each Han character counts as a word, so it takes more.
const COPIED_RUN: [usize; 2] = [5, 8];
/// Fewer words than this are a topic, though they be a whole query.
const SHORTEST_COPY: [usize; 2] = [3, 5];
/// A word with this many digits is a case's own value, such as an order's number.
const SHORTEST_ID: usize = 4;

/// What to ask for, in English and in Chinese, after each number of refusals. Shown a refused
/// proposal, a small writer repeats it, so it is asked for another kind instead.
const FORMS: [[&str; 2]; 3] = [
    [
        "Say what it does, then \"Use when\" and the kinds of request, in all the words that people use for them",
        "先说它做什么，再用人们常用的各种说法概括何时使用",
    ],
    [
        "Begin with a verb. Then give \"Use when the user\" and three different situations that call for it, in everyday words",
        "以动词开头，再用日常的话列出三种不同的使用情形",
    ],
    [
        "Begin with \"Use this only to\", and say what sets it apart from similar tools",
        "以“专门用于”开头，说明它和相似的工具有什么不同",
    ],
];
pub const ATTEMPTS: usize = FORMS.len();

pub struct Brief<'a> {
    pub skill: &'a Skill,
    pub library: &'a Library,
    /// Of the training cases alone.
    pub results: &'a [CaseResult],
    pub refused: &'a [Refusal],
}

/// A proposal that was not kept. One that was never tried has no text.
#[derive(Default)]
pub struct Refusal {
    pub text: String,
    /// The cases that it took from others.
    pub took: Vec<CaseResult>,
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
        let mut missed: Vec<_> =
            self.results.iter().filter(|result| is_missed(result, name)).collect();
        // A small writer copies a rival's wording, even from a near miss, and the excuses in a reply.
        // So its first try is from the skill's own plain requests alone.
        let is_plain = self.refused.is_empty() && !missed.is_empty();
        let is_near_miss = |result: &&CaseResult| !result.expect_not.is_empty();
        if is_plain && !missed.iter().all(is_near_miss) {
            missed.retain(|result| !is_near_miss(result));
        }
        missed.truncate(CASES_SHOWN);
        let stolen: Vec<_> = (self.refused.last().iter().flat_map(|refusal| &refusal.took))
            .chain(self.results.iter().filter(|result| is_stolen_by(result, name)))
            .filter(|_| !is_plain)
            .take(CASES_SHOWN)
            .collect();
        let mut rivals: Vec<_> = missed
            .iter()
            .flat_map(|result| &result.called)
            .chain(stolen.iter().flat_map(|result| &result.expect))
            .filter(|rival| *rival != name && !is_plain)
            .collect();
        rivals.sort();
        rivals.dedup();
        let query = |result: &CaseResult| text::clip(&text::squeeze(&result.query), 300);
        let failure = |result: &CaseResult| match result.called.first() {
            _ if is_plain => query(result),
            Some(called) if called != name => format!("{} → {called}", query(result)),
            _ => format!("{} → {}", query(result), text::clip(&result.reply(), 120)),
        };
        // Shown only what it took from others, a small writer describes the others.
        let is_own =
            |result: &&CaseResult| result.outcome == Verdict::Pass && result.expect.contains(name);
        let lists: [Vec<String>; 4] = [
            self.results.iter().filter(is_own).take(CASES_SHOWN / 2).map(query).collect(),
            missed.iter().copied().map(failure).collect(),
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
        ];
        // Asked for a limit where nothing was taken, it rules out the very requests that were missed.
        let limit = |words: &'static str| if stolen.is_empty() { "" } else { words };
        let form = FORMS[self.refused.len() % FORMS.len()];
        let spur = self.spur();
        let (opening, headings, closing) = match writer::is_chinese(self.library) {
            false => (
                "Rewrite the description of this tool, so that an assistant picks it at the right times.",
                [
                    "It was rightly picked for these:",
                    "It should have been picked for these, but the assistant did otherwise:",
                    "It was wrongly picked for these, which need another tool or none:",
                    "It is confused with:",
                ],
                format!(
                    "Reply with only the new description of {name}, in its present language: at most 40 words. {}{}. Do not quote the requests.{}",
                    form[0],
                    limit(", then \"Not for\" and what the other tool is for"),
                    spur.map(|[words, _]| format!(" End with the sentence \"{words}\""))
                        .unwrap_or_default()
                ),
            ),
            true => (
                "改写这个工具的描述，让助手在合适的时候选用它。",
                [
                    "这些请求选它是对的：",
                    "这些请求本该选它，但助手没有：",
                    "这些请求不该选它：",
                    "它容易与这些工具混淆：",
                ],
                format!(
                    "只回复 {name} 的新描述，用中文，不超过 60 字。{}{}。不要照抄请求。{}",
                    form[1],
                    limit("，再说不适用于什么"),
                    spur.map(|[_, words]| format!("最后一句必须是“{words}”")).unwrap_or_default()
                ),
            ),
        };
        let parts = headings.iter().zip(lists).filter(|(_, list)| !list.is_empty());
        let parts: String =
            parts.map(|(heading, list)| format!("{heading}\n- {}\n", list.join("\n- "))).collect();
        format!("{opening}\n{}\n{parts}\n{closing}", portrait(self.skill))
    }

    /// For a model that knew the skill and answered in words, a better account of it is no help.
    fn spur(&self) -> Option<[&'static str; 2]> {
        let mut missed = self.results.iter().filter(|result| is_missed(result, &self.skill.name));
        missed.any(|result| result.called.is_empty()).then_some(match self.skill.run {
            Run::Instructions if !self.skill.body.is_empty() => {
                ["Activate it first, even if details are missing.", "即使缺少细节，也先启用它。"]
            }
            _ => [
                "You have real access to this, so output only the call, with no words before it.",
                "你有真实的权限，只输出调用，不要说别的。",
            ],
        })
    }

    /// `None` if what the writer gives cannot be used. `queries` are those that it may not copy.
    pub async fn propose(&self, writer: &Writer, queries: &[&str]) -> Result<Option<String>> {
        let lessons =
            lessons::of_rewriting(writer::is_chinese(self.library), self.spur().is_some());
        let reply = writer.ask(lessons, self.task()).await?;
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
        let before = &self.skill.description;
        let is_copy = queries.iter().any(|query| copies(&text, query, before))
            || lessons::ENDINGS.iter().any(|end| text.contains(end) && !before.contains(end));
        let runs_on =
            reply.stop() == Stop::Length || text.chars().count() > LONGEST || repeats(&text);
        let fails_lint = text.is_empty()
            || text::visible(&text) != text
            || new.iter().any(|rule| !old.contains(rule));
        let is_old =
            text == before.trim() || self.refused.iter().any(|refusal| refusal.text == text);
        let is_a_rivals = (self.library.available())
            .any(|rival| describes_instead(&text, &rival.name, &self.skill.name));
        Ok((!(is_copy || runs_on || fails_lint || is_old || is_a_rivals)).then_some(text))
    }
}

/// Words that the description had before are not copied from anywhere.
fn copies(proposal: &str, query: &str, before: &str) -> bool {
    let words = |text: &str| text.unicode_words().map(str::to_lowercase).collect::<Vec<_>>();
    let (asked, script) = (words(query), usize::from(query.contains(text::is_han)));
    let length = asked.len().clamp(SHORTEST_COPY[script], COPIED_RUN[script]);
    let (proposal, before) = (words(proposal), words(before));
    let has = |text: &[String], run: &[String]| text.windows(length).any(|own| own == run);
    let is_id = |word: &String| word.matches(|c: char| c.is_ascii_digit()).count() >= SHORTEST_ID;
    asked.windows(length).any(|run| has(&proposal, run) && !has(&before, run))
        || asked.iter().any(|word| is_id(word) && proposal.contains(word) && !before.contains(word))
}

/// As "Cancels an order." does for `create_return`, beside `cancel_order`. Such a proposal can win
/// a few cases by chance, and is false.
fn describes_instead(proposal: &str, rival: &str, own: &str) -> bool {
    let stems = |text: &str| Vec::from_iter(terms::words(text).into_iter().map(|(stem, _)| stem));
    let (opening, rival) =
        (stems(proposal.unicode_sentences().next().unwrap_or_default()), stems(rival));
    let mut distinct = stems(own);
    distinct.retain(|stem| !rival.contains(stem));
    rival.len() > 1
        && opening.starts_with(&rival)
        && !distinct.is_empty()
        && !distinct.iter().any(|stem| opening.contains(stem))
}

/// A small writer can fall into a loop, and every request would then pay for it.
fn repeats(written: &str) -> bool {
    let mut said = HashSet::new();
    let sentences = written.unicode_sentences().filter(|said| said.unicode_words().count() > 2);
    !sentences.map(str::trim).all(|sentence| said.insert(sentence))
}

/// Writers repeat the heading that they were shown, as in `get_order(order):`.
fn without_heading(written: &str, name: &str) -> String {
    let heading = format!(r"(?i)^[`*]*{}(\([^)]*\))?[`*]*\s*[:：][`*]*", regex::escape(name));
    text::pattern(&heading).replace(written, "").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proposal_may_not_open_with_a_rivals_job() {
        assert!(describes_instead(
            "Cancels an order. Returns it.",
            "cancel_order",
            "create_return"
        ));
        assert!(!describes_instead("Gets an order's invoice.", "get_order", "get_invoice"));
        assert!(!describes_instead("Gets the bill for an order.", "get_order", "get_invoice"));
        assert!(!describes_instead("Cancels an order.", "cancel_order", "cancel_order"));
    }

    #[test]
    fn a_cases_own_number_is_a_copy() {
        assert!(copies("Use for order 34567.", "Is 34567 here?", "Orders."));
        assert!(!copies("Files form 1040.", "Is my 1040 late?", "Form 1040."));
        assert!(!copies("Converts to mp3.", "I want an mp3", "Audio."));
    }

    #[test]
    fn a_repeated_heading_is_no_part_of_a_description() {
        for heading in
            ["", "get_order: ", "Get_order: ", "get_order(order): ", "**get_order(a, b)**："]
        {
            assert_eq!(
                without_heading(&format!("{heading}Finds it: fast."), "get_order"),
                "Finds it: fast."
            );
        }
    }
}
