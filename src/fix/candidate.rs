//! Some edits, how each training case fares with them, and whether that is an improvement.

use std::collections::BTreeMap;

use super::brief::{is_missed, is_stolen_by};
use crate::eval::cases::Case;
use crate::eval::{CaseResult, Verdict};
use crate::skill::Descriptions;

#[derive(Clone, Default)]
pub struct Candidate {
    pub edits: Descriptions,
    /// In the order of the training cases.
    pub results: Vec<CaseResult>,
}

pub fn passes(result: &CaseResult) -> bool {
    result.outcome == Verdict::Pass
}

impl Candidate {
    pub fn passing(&self) -> usize {
        self.results.iter().filter(|result| passes(result)).count()
    }

    /// How many cases the skill missed, and how many it took from others.
    pub fn blame(&self, name: &str) -> [usize; 2] {
        [is_missed, is_stolen_by]
            .map(|fault| self.results.iter().filter(|result| fault(result, name)).count())
    }

    /// For each skill that is expected, and for none: how many fewer of the counted cases pass than in `old`.
    fn losses(&self, old: &[CaseResult], counts: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut passing = BTreeMap::<_, [usize; 2]>::new();
        for (at, (old, new)) in old.iter().zip(&self.results).enumerate() {
            let [before, after] = passing.entry(old.expect.first()).or_default();
            *before += usize::from(counts(at) && passes(old));
            *after += usize::from(counts(at) && passes(new));
        }
        passing.into_values().map(|[before, after]| before.saturating_sub(after)).collect()
    }

    /// A draft that nobody has reviewed may be mislabelled, so a skill can spare one of those.
    pub fn lets_a_skill_down(&self, old: &[CaseResult], cases: &[Case]) -> bool {
        self.losses(old, |at| !cases[at].is_unreviewed()).iter().any(|lost| *lost > 0)
            || self.losses(old, |_| true).iter().any(|lost| *lost > 1)
    }

    /// A spared draft counts twice against it.
    pub fn gains_on(&self, other: &Self) -> bool {
        let spared: usize = self.losses(&other.results, |_| true).iter().sum();
        self.passing() > other.passing() + spared
    }

    /// The cases that passed in `other`, as they fail here.
    pub fn broken_since(&self, other: &Self) -> Vec<CaseResult> {
        let pairs = other.results.iter().zip(&self.results);
        pairs.filter(|(old, new)| passes(old) && !passes(new)).map(|(_, new)| new.clone()).collect()
    }
}
