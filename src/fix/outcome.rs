//! What a search found. This is also the JSON of `fix`.

use std::path::PathBuf;

use serde::Serialize;

use super::proof::{Paired, right};
use super::split::MeasuredCase;
use crate::eval::cases::Case;
use crate::eval::chance::Tally;
use crate::eval::why::Cause;
use crate::eval::{CaseResult, ChangedCase};
use crate::skill::{Edit, Field};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    NothingToFix,
    /// The held-out gain is significant, and the target is now picked rightly.
    Better,
    /// The edits look helpful, but the evidence is not enough.
    Inconclusive,
    NoBetter,
}

#[derive(Clone, Serialize)]
pub struct FixReport {
    /// The reasons why these replies may differ from the real ones.
    pub warnings: Vec<String>,
    pub verdict: Verdict,
    pub written: bool,
    /// The file that `fix --apply` takes.
    pub proposal: Option<PathBuf>,
    pub target: Option<Target>,
    /// What `why` found for the target, as a word and as a sentence.
    pub cause: Option<Cause>,
    pub diagnosis: Option<String>,
    /// What would help, where no description can.
    pub advice: Option<String>,
    /// A loss on the held-out cases that no gain makes up for.
    pub harm: Option<String>,
    /// How many cases in all would decide an inconclusive gain, if the new ones behave like these.
    pub cases_needed: Option<usize>,
    pub edits: Vec<Edit>,
    /// The edits that did best on the training cases, if the held-out cases did not confirm them or
    /// were not run.
    pub unproven: Vec<Edit>,
    pub refused: Vec<Refused>,
    pub train: Score,
    pub held_out: Score,
    pub unmended: Vec<Unmended>,
    pub drafts: Vec<Case>,
    pub model: String,
    /// Counts the requests that were sent, including those for new text. Cached replies are not
    /// counted.
    pub requests: usize,
    pub budget: usize,
    pub tokens_spent: u64,
    /// What the best edits add to each request, as an estimate.
    pub tokens_added: i64,
    /// Counts the replies that were empty or cut off in a call. Such a reply counts as wrong.
    pub unusable_replies: usize,
    pub stopped: bool,
    pub error: Option<String>,
}

/// The wrong pick that the user came with.
#[derive(Clone, Serialize)]
pub struct Target {
    pub query: String,
    pub expect: String,
    /// The shares of samples with the right pick. `None` where it was not asked.
    pub before: Option<f64>,
    pub after: Option<f64>,
    #[serde(skip)]
    pub right_before: Tally,
    #[serde(skip)]
    pub right_after: Tally,
}

/// A proposed text that was not kept.
#[derive(Clone, Serialize)]
pub struct Refused {
    pub skill: String,
    pub field: Field,
    pub text: String,
    pub reason: String,
}

#[derive(Clone, Serialize)]
pub struct Score {
    pub total: usize,
    /// How many are right. `None` where it was stopped before it knew.
    pub before: Option<usize>,
    pub after: Option<usize>,
    pub queries: Vec<String>,
    pub fixed: Vec<String>,
    pub broken: Vec<String>,
    pub changed_arguments: Vec<ChangedCase>,
    /// The p-value of a two-sided exact paired test.
    pub p_value: f64,
}

/// A case that is still wrong with the best edits. Often its label is at fault.
#[derive(Clone, Serialize)]
pub struct Unmended {
    pub query: String,
    pub expect: Vec<String>,
    pub called: Vec<String>,
    pub unreviewed: bool,
}

impl FixReport {
    /// The edits that the user may save.
    pub fn proposed(&self) -> &[Edit] {
        match self.verdict {
            Verdict::Better => &self.edits,
            Verdict::Inconclusive => &self.unproven,
            Verdict::NothingToFix | Verdict::NoBetter => &[],
        }
    }
}

impl Target {
    pub(super) fn of(case: &Case, before: &[CaseResult], after: &[CaseResult]) -> Self {
        let (right_before, right_after) = (right(before), right(after));
        let share = |right: Tally| (right.of > 0).then(|| right.share());
        Self {
            query: case.query.clone(),
            expect: case.expected().first().map_or("none", String::as_str).to_owned(),
            before: share(right_before),
            after: share(right_after),
            right_before,
            right_after,
        }
    }
}

impl Score {
    pub(super) fn of(cases: &[MeasuredCase], pairs: &[Paired], p_value: f64) -> Self {
        let count = |side: fn(&Paired) -> &Vec<CaseResult>| {
            let right_ones = pairs.iter().filter(|pair| right(side(pair)).is_most());
            (pairs.len() == cases.len()).then(|| right_ones.count())
        };
        let queries = |is_it: fn(&Paired) -> bool| {
            pairs.iter().filter(|pair| is_it(pair)).map(|pair| pair.case.query.clone()).collect()
        };
        Self {
            total: cases.len(),
            before: count(|pair| &pair.before),
            after: count(|pair| &pair.after),
            queries: cases.iter().map(|measured| measured.case.query.clone()).collect(),
            fixed: queries(Paired::is_fixed),
            broken: queries(Paired::is_broken),
            changed_arguments: pairs
                .iter()
                .filter_map(|pair| ChangedCase::between(&pair.before[0], &pair.after[0]))
                .collect(),
            p_value,
        }
    }
}

impl Unmended {
    pub(super) fn of(pair: &Paired) -> Option<Self> {
        let wrong = pair.after.iter().find(|result| !result.is_right());
        let result = wrong.filter(|_| !right(&pair.after).is_most())?;
        Some(Self {
            query: pair.case.query.clone(),
            expect: result.expect.clone(),
            called: result.called.clone(),
            unreviewed: pair.case.is_unreviewed(),
        })
    }
}
