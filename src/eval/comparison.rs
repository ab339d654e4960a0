//! What changed between two runs of the same cases.

use std::collections::{HashMap, VecDeque};

use serde::Serialize;

use super::run::{Called, CaseResult, Verdict};
use crate::support::text;

#[derive(Clone, Default, Serialize)]
pub struct Comparison {
    pub fixed: Vec<CaseResult>,
    pub broken: Vec<CaseResult>,
    /// The same skills were called, with other arguments.
    pub changed: Vec<Changed>,
}

#[derive(Clone, Serialize)]
pub struct Changed {
    pub query: String,
    pub line: usize,
    pub before: Vec<Called>,
    pub after: Vec<Called>,
}

impl Changed {
    pub fn describe(&self) -> String {
        let (before, after) = (Called::describe(&self.before), Called::describe(&self.after));
        format!("{}: {before} → {after}", text::clip(&text::squeeze(&self.query), 100))
    }
}

impl Comparison {
    /// Cases are matched by what they ask and expect, so lines may move. An error is neither.
    pub fn between(before: &[CaseResult], after: &[CaseResult]) -> Self {
        let several_models = before.iter().any(|result| result.model != before[0].model);
        // An older report has none.
        let has_contexts = before.iter().any(|result| !result.context.is_empty());
        let key = |result: &CaseResult| {
            let context = has_contexts.then(|| result.context.clone());
            let model = result.model.clone().filter(|_| several_models);
            (result.query.clone(), result.expect.clone(), context, result.repeat, model)
        };
        // Those that are alike even so are matched in their order.
        let mut earlier = HashMap::<_, VecDeque<_>>::new();
        before.iter().for_each(|result| earlier.entry(key(result)).or_default().push_back(result));
        let mut comparison = Self::default();
        for new in after {
            let Some(old) = earlier.get_mut(&key(new)).and_then(VecDeque::pop_front) else {
                continue;
            };
            match (old.outcome, new.outcome) {
                (Verdict::Fail, Verdict::Pass) => comparison.fixed.push(new.clone()),
                (Verdict::Pass, Verdict::Fail) => comparison.broken.push(new.clone()),
                _ => {}
            }
            if old.called == new.called && !old.calls.is_empty() && old.calls != new.calls {
                let (query, before, after) =
                    (new.query.clone(), old.calls.clone(), new.calls.clone());
                comparison.changed.push(Changed { query, line: new.line, before, after });
            }
        }
        comparison
    }

    pub fn headline(&self) -> String {
        let counts = format!("{} fixed, {} broken", self.fixed.len(), self.broken.len());
        match self.changed.len() {
            0 => counts,
            changed => format!("{counts}, {changed} with other arguments"),
        }
    }

    /// McNemar's exact test: the chance of so uneven a split, if fixing and breaking were as likely.
    pub fn p_value(&self) -> f64 {
        exact_test(self.fixed.len(), self.broken.len())
    }
}

fn exact_test(fixed: usize, broken: usize) -> f64 {
    // The two tails meet, and their sum would round to just under 1.
    if fixed.abs_diff(broken) <= 1 {
        return 1.0;
    }
    let changed = (fixed + broken) as f64;
    // In logarithms, since 2 to the power of a thousand cases is no f64.
    let (mut log_chance, mut tail) = (-changed * 2f64.ln(), 0.0);
    for count in (0..=fixed.min(broken)).map(|count| count as f64) {
        tail += log_chance.exp();
        log_chance += ((changed - count) / (count + 1.0)).ln();
    }
    (2.0 * tail).min(1.0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_test_is_mcnemars_exact_one() {
        let rounded = |(fixed, broken)| (super::exact_test(fixed, broken) * 1e4).round();
        assert_eq!([(5, 0), (1, 9), (3, 3), (0, 0)].map(rounded), [625.0, 215.0, 1e4, 1e4]);
        assert_eq!(super::exact_test(2, 1), 1.0);
    }
}
