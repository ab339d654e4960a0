//! Asks the writer for one skill's new description, and vets what it gives.

use std::collections::HashSet;

use anyhow::Result;
use unicode_segmentation::UnicodeSegmentation;

use super::brief::Brief;
use super::writer::{self, Writer};
use crate::skill::Skill;
use crate::skill::lint::{self, Language, Severity};
use crate::support::{terms, text};
use crate::wire::Stop;

/// What the Agent Skills specification allows.
const LONGEST: usize = 1024;
/// A run of this many words is a copy. Each Han character counts as a word, so it takes more.
const COPIED_RUN: [usize; 2] = [5, 8];
/// Fewer words than this are a topic, though they be a whole query.
const SHORTEST_COPY: [usize; 2] = [3, 5];
/// A word with this many digits is a case's own value, such as an order's number.
const SHORTEST_ID: usize = 4;

impl Brief<'_> {
    /// `None` if what the writer gives cannot be used. `queries` are those that it may not copy.
    pub async fn propose(&self, writer: &Writer, queries: &[&str]) -> Result<Option<String>> {
        let reply = writer.ask(&self.orders().lessons(), self.task()).await?;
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
        let (before, style) = (&self.skill.description, self.orders().on_style(&self.skill.name));
        let authors = format!("{before} {}", self.skill.body);
        let is_copy = queries.iter().any(|query| copies(&text, query, &authors))
            || style.unicode_sentences().any(|order| text.contains(order.trim()));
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

/// Words that the skill had `before` are its author's, though a case drafted from it may share them.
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
