//! Sums up case results.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::{CaseResult, Verdict};
use crate::support::text;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measured {
    /// The router alone.
    Retrieval,
    Model,
}

#[derive(Clone, Serialize)]
pub struct Summary {
    pub measured: Measured,
    pub model: Option<String>,
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    pub unscored: usize,
    /// Errors count against it.
    pub accuracy: Option<f64>,
    /// Wilson's 95% interval.
    pub interval: Option<[f64; 2]>,
    pub recall_at_1: Option<f64>,
    pub recall_at_5: Option<f64>,
    pub recall_at_10: Option<f64>,
    pub confused: Vec<Confusion>,
    pub tokens: u64,
    pub cached: usize,
    pub duration_ms: u64,
}

#[derive(Clone, Serialize)]
pub struct Confusion {
    pub expected: String,
    pub got: String,
    pub count: usize,
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or("–".to_owned(), |share| format!("{:.1}%", share * 100.0))
}

fn wilson(share: f64, cases: f64) -> [f64; 2] {
    const Z: f64 = 1.96;
    let margin = Z * (share * (1.0 - share) / cases + (Z / cases / 2.0).powi(2)).sqrt();
    [-margin, margin].map(|side| {
        ((share + Z * Z / (2.0 * cases) + side) / (1.0 + Z * Z / cases)).clamp(0.0, 1.0)
    })
}

impl Summary {
    pub fn of(results: &[CaseResult], duration_ms: u64) -> Self {
        let count = |outcome| results.iter().filter(|result| result.outcome == outcome).count();
        let scored = || results.iter().filter(|result| result.outcome != Verdict::Unscored);
        let accuracy = share(count(Verdict::Pass), scored().count());
        // Repeats of one case are not independent, so they do not narrow the interval.
        let distinct =
            scored().map(|result| (result.line, &result.query)).collect::<HashSet<_>>().len();
        let recall = |depth| {
            // A recorded offer has no ranking.
            let is_ranked = results.iter().any(|result| !result.ranked.is_empty());
            let expecting =
                || results.iter().filter(|result| is_ranked && !result.expect.is_empty());
            share(
                expecting()
                    .filter(|result| {
                        result.ranked.iter().take(depth).any(|name| result.expect.contains(name))
                    })
                    .count(),
                expecting().count(),
            )
        };
        let mut pairs = BTreeMap::<(&str, &str), usize>::new();
        for result in results.iter().filter(|result| result.outcome == Verdict::Fail) {
            let got = if result.model.is_some() { &result.called } else { &result.ranked };
            let [expected, got] = [&result.expect, got]
                .map(|names| names.first().map_or("(no skill)", String::as_str));
            *pairs.entry((expected, got)).or_default() +=
                usize::from(!result.expect.iter().any(|name| name == got));
        }
        let mut confused: Vec<_> = pairs
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|((expected, got), count)| Confusion {
                expected: expected.into(),
                got: got.into(),
                count,
            })
            .collect();
        confused.sort_by_key(|pair| std::cmp::Reverse(pair.count));
        confused.truncate(5);
        let model = results.first().and_then(|first| first.model.clone());
        Self {
            measured: if model.is_some() { Measured::Model } else { Measured::Retrieval },
            model: model
                .filter(|name| results.iter().all(|result| result.model.as_ref() == Some(name))),
            passed: count(Verdict::Pass),
            failed: count(Verdict::Fail),
            errors: count(Verdict::Error),
            unscored: count(Verdict::Unscored),
            accuracy,
            interval: accuracy.map(|accuracy| wilson(accuracy, distinct as f64)),
            recall_at_1: recall(1),
            recall_at_5: recall(5),
            recall_at_10: recall(10),
            confused,
            tokens: results
                .iter()
                .filter(|result| !result.cached)
                .map(|result| result.tokens)
                .sum(),
            cached: results.iter().filter(|result| result.cached).count(),
            duration_ms,
        }
    }

    /// Labelled figures, for a column of a table.
    pub fn rows(&self) -> [(&'static str, String); 6] {
        let interval = self.interval.map(|[low, high]| {
            format!(" (95% interval {} to {})", percent(Some(low)), percent(Some(high)))
        });
        [
            (
                "measured",
                self.model.as_ref().map_or(
                    "retrieval only: an expected skill is offered or, where all are, ranks first"
                        .to_owned(),
                    |model| format!("the first reply of {model}"),
                ),
            ),
            ("accuracy", percent(self.accuracy) + &interval.unwrap_or_default()),
            (
                "cases",
                format!(
                    "{} passed, {} failed, {}, {} unscored",
                    self.passed,
                    self.failed,
                    text::count(self.errors, "error"),
                    self.unscored
                ),
            ),
            (
                "recall@1/5/10",
                [self.recall_at_1, self.recall_at_5, self.recall_at_10].map(percent).join(" / "),
            ),
            ("tokens", format!("{}, with {} replies from the cache", self.tokens, self.cached)),
            ("time", text::duration(self.duration_ms)),
        ]
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_is_wilsons() {
        assert_eq!(super::wilson(0.8, 100.0).map(|bound| (bound * 1000.0).round()), [711.0, 867.0]);
    }
}
