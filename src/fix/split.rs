//! Chooses the few cases that the writer sees. The rest are held out, to check its work.

use std::collections::{BTreeMap, HashSet};

use crate::eval::CaseResult;
use crate::eval::cases::Case;
use crate::support::fingerprint;

/// The most failures of one skill that the writing model sees. Further ones are more useful as
/// held-out cases.
const MOST_FAILURES_SHOWN: usize = 8;

/// A case, and how it fared before any edit.
#[derive(Clone)]
pub struct MeasuredCase {
    pub case: Case,
    pub before: CaseResult,
}

#[derive(Default)]
pub struct Split {
    pub train: Vec<MeasuredCase>,
    pub held_out: Vec<MeasuredCase>,
}

impl Split {
    /// Splits the cases. Training gets a third of each skill's failures, and no larger a share of
    /// its passes. If failures were over-represented among the held-out cases, chance alone would
    /// seem to fix some.
    pub fn of(mut all: Vec<MeasuredCase>, target: Option<&Case>, seed: u64) -> Self {
        all.sort_by_cached_key(|measured| fingerprint(format!("{seed} {}", measured.case.query)));
        let (mut failing, mut passing) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for MeasuredCase { case, before } in &all {
            let groups = if before.is_right() { &mut passing } else { &mut failing };
            groups.entry(case.expected().first()).or_default().push(case.query.clone());
        }
        let failures: usize = failing.values().map(Vec::len).sum();
        // Cases with the same query stay together, since seeing one of them reveals the others.
        let mut shown = Vec::new();
        for group in failing.values() {
            shown
                .extend_from_slice(&group[..((group.len() + 1) / 3).clamp(1, MOST_FAILURES_SHOWN)]);
        }
        let share =
            if failures == 0 { 1.0 / 3.0 } else { (shown.len() as f64 / failures as f64).min(0.4) };
        for group in passing.values() {
            shown.extend_from_slice(&group[..(group.len() as f64 * share) as usize]);
        }
        let shown: HashSet<_> =
            shown.into_iter().chain(target.map(|case| case.query.clone())).collect();
        all.sort_by_key(|measured| measured.case.line);
        let (train, held_out) =
            all.into_iter().partition(|measured| shown.contains(&measured.case.query));
        Self { train, held_out }
    }
}
