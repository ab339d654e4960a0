//! Sums up case results.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::{CaseResult, Comparison, Grade, names_or_none};
use crate::support::markdown::Markdown;
use crate::support::text;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measured {
    /// Only the router was scored.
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
    /// The cases whose call fails its schema. Such a case may still pass.
    pub invalid: usize,
    /// The share of cases that passed. A failed request counts against it.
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
        let scored = || results.iter().filter(|result| result.outcome != Grade::Unscored);
        let accuracy = share(count(Grade::Pass), scored().count());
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
        for result in results.iter().filter(|result| result.outcome == Grade::Fail) {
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
            passed: count(Grade::Pass),
            failed: count(Grade::Fail),
            errors: count(Grade::Error),
            unscored: count(Grade::Unscored),
            invalid: results.iter().filter(|result| !result.invalid.is_empty()).count(),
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
        let invalid = match self.invalid {
            0 => String::new(),
            count => format!("; {count} with an invalid call"),
        };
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
                    "{} passed, {} failed, {}, {} unscored{invalid}",
                    self.passed,
                    self.failed,
                    text::count(self.errors, "error"),
                    self.unscored
                ),
            ),
            (
                "recall@1/5/10",
                match self.recall_at_1 {
                    Some(_) => [self.recall_at_1, self.recall_at_5, self.recall_at_10]
                        .map(percent)
                        .join(" / "),
                    None => "not measured, since the router ranked nothing".to_owned(),
                },
            ),
            (
                "tokens",
                format!(
                    "{} as the server counted, with {} replies from the cache",
                    self.tokens, self.cached
                ),
            ),
            ("time", text::duration(self.duration_ms)),
        ]
    }
}

/// Writes the report. The model's own words are left out, since they may repeat anything in a
/// recording.
pub fn markdown(
    warnings: &[String],
    summaries: &[Summary],
    results: &[CaseResult],
    since: Option<&Comparison>,
) -> Markdown {
    const CASES_LISTED: usize = 30;
    let mut page = Markdown::default();
    page.heading("Skill selection");
    warnings.iter().for_each(|warning| page.paragraph(&format!("Warning: {warning}")));
    for summary in summaries {
        page.list(
            summary.rows().into_iter().take(3).map(|(label, figure)| format!("{label}: {figure}")),
        );
    }
    let wrong =
        results.iter().filter(|result| result.outcome != Grade::Unscored && !result.is_right());
    let mut lists = vec![("Wrong picks", wrong.collect::<Vec<_>>())];
    if let Some(since) = since {
        page.paragraph(&format!("Against the baseline: {}", since.headline()));
        lists.splice(
            0..0,
            [("Broken", since.broken.iter().collect()), ("Fixed", since.fixed.iter().collect())],
        );
    }
    for (heading, cases) in lists.into_iter().filter(|(_, cases)| !cases.is_empty()) {
        let row = |result: &&CaseResult| {
            let picked = match result.outcome {
                Grade::Error => "(the request failed)".to_owned(),
                _ if result.model.is_none() => result.ranked.first().cloned().unwrap_or_default(),
                _ if result.invalid.is_empty() => result.picked(),
                _ => format!("{}, with invalid arguments", result.picked()),
            };
            vec![text::clip(&result.query, 200), names_or_none(&result.expect), picked]
        };
        let titles = ["Request", "Expected", "Picked"].map(str::to_owned).to_vec();
        page.heading(heading);
        page.table([titles].into_iter().chain(cases.iter().take(CASES_LISTED).map(row)));
        if cases.len() > CASES_LISTED {
            page.paragraph(&format!("And {} more.", cases.len() - CASES_LISTED));
        }
    }
    page
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_is_wilsons() {
        assert_eq!(super::wilson(0.8, 100.0).map(|bound| (bound * 1000.0).round()), [711.0, 867.0]);
    }
}
