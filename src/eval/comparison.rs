//! What changed between two runs of the same cases.

use std::collections::{HashMap, VecDeque};

use serde::Serialize;

use super::run::{Called, CaseResult, Grade};
use crate::support::text;

#[derive(Clone, Default, Serialize)]
pub struct Comparison {
    pub fixed: Vec<CaseResult>,
    pub broken: Vec<CaseResult>,
    /// The same skills were called, with other arguments.
    pub changed: Vec<ChangedCase>,
}

#[derive(Clone, Serialize)]
pub struct ChangedCase {
    pub query: String,
    pub line: usize,
    pub before: Vec<Called>,
    pub after: Vec<Called>,
}

impl ChangedCase {
    pub fn between(old: &CaseResult, new: &CaseResult) -> Option<Self> {
        (old.called == new.called && !old.calls.is_empty() && old.calls != new.calls).then(|| {
            Self {
                query: new.query.clone(),
                line: new.line,
                before: old.calls.clone(),
                after: new.calls.clone(),
            }
        })
    }

    pub fn describe(&self) -> String {
        let (before, after) = (Called::describe(&self.before), Called::describe(&self.after));
        format!("{}: {before} → {after}", text::clip(&text::squeeze(&self.query), 100))
    }
}

impl Comparison {
    /// Compares two runs. Cases are matched by what they ask and expect, so lines may move. A
    /// failed request counts as neither fixed nor broken.
    pub fn between(before: &[CaseResult], after: &[CaseResult]) -> Self {
        let several_models = before.iter().any(|result| result.model != before[0].model);
        // An older report has no contexts.
        let has_contexts = before.iter().any(|result| !result.context.is_empty());
        let key = |result: &CaseResult| {
            let context = has_contexts.then(|| result.context.clone());
            let model = result.model.clone().filter(|_| several_models);
            (result.query.clone(), result.expect.clone(), context, result.repeat, model)
        };
        // Cases that are still identical are matched in their order.
        let mut earlier = HashMap::<_, VecDeque<_>>::new();
        before.iter().for_each(|result| earlier.entry(key(result)).or_default().push_back(result));
        let mut comparison = Self::default();
        for new in after {
            let Some(old) = earlier.get_mut(&key(new)).and_then(VecDeque::pop_front) else {
                continue;
            };
            // A report of an earlier release does not say which calls were invalid.
            let has_become_invalid =
                old.invalid.is_empty() && !new.invalid.is_empty() && old.calls != new.calls;
            match (old.outcome, new.outcome) {
                (Grade::Pass, Grade::Fail) => comparison.broken.push(new.clone()),
                (Grade::Pass, Grade::Pass) if has_become_invalid => {
                    comparison.broken.push(new.clone())
                }
                (Grade::Fail | Grade::Pass, _) if new.is_right() && !old.is_right() => {
                    comparison.fixed.push(new.clone())
                }
                _ => {}
            }
            comparison.changed.extend(ChangedCase::between(old, new));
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
}
