//! Sets some of each skill's cases aside, for a check that no writer has seen.

use std::collections::{BTreeMap, HashMap};

use crate::eval::cases::Case;
use crate::support::fingerprint;

pub struct Split {
    pub train: Vec<Case>,
    pub held_out: Vec<Case>,
}

impl Split {
    /// Cases with one query stay together, since a writer that saw one has seen the others.
    pub fn of(mut cases: Vec<Case>, seed: u64) -> Self {
        cases.sort_by_cached_key(|case| fingerprint(format!("{seed} {}", case.query)));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        cases.iter().for_each(|case| groups.entry(case.expected().first()).or_default().push(case));
        let mut is_held_out = HashMap::new();
        for group in groups.values() {
            let trained = (group.len() * 6 + 5) / 10;
            for (at, case) in group.iter().enumerate() {
                is_held_out.entry(case.query.clone()).or_insert(at >= trained);
            }
        }
        cases.sort_by_key(|case| case.line);
        let (held_out, train) = cases.into_iter().partition(|case| is_held_out[&case.query]);
        Self { train, held_out }
    }
}
