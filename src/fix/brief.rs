//! What the writer is told, when it is asked for one skill's new description.

use std::collections::BTreeSet;

use super::orders::{Ending, Form, Orders};
use super::writer::{self, brief, is_terse, portrait};
use crate::eval::{CaseResult, Verdict};
use crate::skill::{Library, Skill};
use crate::support::text;

const CASES_SHOWN: usize = 4;
const RIVALS_SHOWN: usize = 3;

pub struct Brief<'a> {
    pub skill: &'a Skill,
    pub library: &'a Library,
    /// Of the training cases alone.
    pub results: &'a [CaseResult],
    pub refused: &'a [Refusal],
    /// Whether a proposal for this skill has been kept already.
    pub is_edited: bool,
    pub answers_in_words: bool,
}

/// A proposal that was not kept. One that was never tried has no text.
#[derive(Default)]
pub struct Refusal {
    pub text: String,
    /// The cases that it took from others.
    pub took: Vec<CaseResult>,
}

/// Also by a reply that ran on or was empty, which a clearer description can cure too.
pub fn is_missed(result: &CaseResult, name: &str) -> bool {
    result.outcome != Verdict::Pass && result.expect.iter().any(|own| own == name)
}

pub fn is_stolen_by(result: &CaseResult, name: &str) -> bool {
    result.outcome == Verdict::Fail
        && !is_missed(result, name)
        && result.called.iter().any(|own| own == name)
}

/// A line for each case or skill that the writer is shown.
#[derive(Default)]
struct Evidence {
    missed: Vec<String>,
    stolen: Vec<String>,
    rivals: Vec<String>,
}

fn query(result: &CaseResult) -> String {
    text::clip(&text::squeeze(&result.query), 300)
}

impl Brief<'_> {
    fn is_chinese(&self) -> bool {
        writer::is_chinese(self.library)
    }

    fn missed(&self) -> impl Iterator<Item = &CaseResult> {
        self.results.iter().filter(|result| is_missed(result, &self.skill.name))
    }

    /// A small writer copies a rival's wording, even from a near miss, and the excuses in a reply.
    /// So its first try is from the skill's own plain requests alone.
    fn plain_evidence(&self) -> Evidence {
        let (plain, near): (Vec<_>, Vec<_>) =
            self.missed().partition(|result| result.expect_not.is_empty());
        let missed = if plain.is_empty() { near } else { plain };
        Evidence {
            missed: missed.into_iter().take(CASES_SHOWN).map(query).collect(),
            ..Evidence::default()
        }
    }

    fn full_evidence(&self) -> Evidence {
        let name = &self.skill.name;
        let missed: Vec<_> = self.missed().take(CASES_SHOWN).collect();
        let stolen: Vec<_> = (self.refused.last().iter().flat_map(|refusal| &refusal.took))
            .chain(self.results.iter().filter(|result| is_stolen_by(result, name)))
            .take(CASES_SHOWN)
            .collect();
        let rivals: BTreeSet<_> = (missed.iter().flat_map(|result| &result.called))
            .chain(stolen.iter().flat_map(|result| &result.expect))
            .filter(|rival| *rival != name)
            .collect();
        let with_reply = |result: &CaseResult| match result.called.first() {
            Some(called) if called != name => format!("{} → {called}", query(result)),
            _ if result.is_unusable => query(result),
            _ => format!("{} → {}", query(result), text::clip(&result.reply(), 120)),
        };
        let with_need = |result: &CaseResult| match result.expect.first() {
            Some(needed) => format!("{} → {needed}", query(result)),
            None => query(result),
        };
        let rivals = rivals.into_iter().filter_map(|rival| self.library.get(rival));
        Evidence {
            missed: missed.into_iter().map(with_reply).collect(),
            stolen: stolen.into_iter().map(with_need).collect(),
            rivals: rivals.take(RIVALS_SHOWN).map(|rival| brief(rival)).collect(),
        }
    }

    fn evidence(&self) -> Evidence {
        let says_too_little = self.missed().next().is_some() || is_terse(&self.skill.description);
        match self.refused.is_empty() && says_too_little {
            true => self.plain_evidence(),
            false => self.full_evidence(),
        }
    }

    pub fn task(&self) -> String {
        let (name, Evidence { missed, stolen, rivals }) = (&self.skill.name, self.evidence());
        // Shown only what it took from others, a small writer describes the others.
        let is_own =
            |result: &&CaseResult| result.outcome == Verdict::Pass && result.expect.contains(name);
        let own = self.results.iter().filter(is_own).take(CASES_SHOWN / 2).map(query).collect();
        let (opening, headings) = match self.is_chinese() {
            false => (
                "Rewrite the description of this tool, so that an assistant picks it at the right times.",
                [
                    "It was rightly picked for these:",
                    "It should have been picked for these, but the assistant did otherwise:",
                    "It was wrongly picked for these, which need another tool or none:",
                    "It is confused with:",
                ],
            ),
            true => (
                "改写这个工具的描述，让助手在合适的时候选用它。",
                [
                    "这些请求选它是对的：",
                    "这些请求本该选它，但助手没有：",
                    "这些请求不该选它：",
                    "它容易与这些工具混淆：",
                ],
            ),
        };
        let parts = headings.iter().zip([own, missed, stolen, rivals]);
        let parts: String = (parts.filter(|(_, list)| !list.is_empty()))
            .map(|(heading, list)| format!("{heading}\n- {}\n", list.join("\n- ")))
            .collect();
        format!("{opening}\n{}\n{parts}\n{}", portrait(self.skill), self.orders().in_full(name))
    }

    pub fn orders(&self) -> Orders {
        // Asked for a limit where nothing was taken, it rules out the very requests that were missed.
        let has_limit = !self.evidence().stolen.is_empty();
        let ending = self.answers_in_words.then(|| Ending::of(self.skill));
        // What was kept may lack nothing but the ending, so its form gets another try.
        let is_spent = self.is_edited && ending.is_none_or(|ending| ending.ends(self.skill));
        Orders {
            form: Form::after(self.refused.len() + usize::from(is_spent)),
            has_limit,
            ending,
            has_instructions: !self.skill.body.trim().is_empty(),
            is_chinese: self.is_chinese(),
        }
    }
}
