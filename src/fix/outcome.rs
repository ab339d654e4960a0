//! What a search found, as JSON and as text.

use serde::Serialize;

use super::candidate::passes;
use crate::eval::cases::Case;
use crate::eval::{self, CaseResult, Changed, Comparison};
use crate::support::text;

const CASES_LISTED: usize = 8;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    NothingToFix,
    /// The edits fix more held-out cases than they break.
    Better,
    NoBetter,
}

#[derive(Clone, Serialize)]
pub struct Edit {
    pub skill: String,
    pub before: String,
    pub after: String,
}

#[derive(Clone, Serialize)]
pub struct Score {
    pub total: usize,
    /// How many pass. `None` where it was stopped before it knew.
    pub before: Option<usize>,
    pub after: Option<usize>,
    pub queries: Vec<String>,
    pub fixed: Vec<String>,
    pub broken: Vec<String>,
    pub changed_arguments: Vec<Changed>,
    /// Of McNemar's exact test, two-sided.
    pub p_value: f64,
}

/// A training case that the best edits leave wrong. Often it is its label that is.
#[derive(Clone, Serialize)]
pub struct Unmended {
    query: String,
    expect: Vec<String>,
    called: Vec<String>,
    unreviewed: bool,
}

impl Unmended {
    pub(super) fn among(cases: &[Case], results: &[CaseResult]) -> Vec<Self> {
        let failed = cases.iter().zip(results).filter(|(_, result)| !passes(result));
        let unmended = |(case, result): (&Case, &CaseResult)| Self {
            query: case.query.clone(),
            expect: result.expect.clone(),
            called: result.called.clone(),
            unreviewed: case.is_unreviewed(),
        };
        failed.map(unmended).collect()
    }

    fn describe(&self) -> String {
        let names = |names: &[String]| match names {
            [] => "no call".to_owned(),
            names => names.join(", "),
        };
        let doubt = if self.unreviewed { " (a draft: is its label right?)" } else { "" };
        format!("{} → {}; expects {}{doubt}", self.query, names(&self.called), names(&self.expect))
    }
}

#[derive(Clone, Serialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub written: bool,
    /// Those that were sent, the writer's too. The cache's replies are not counted.
    pub requests: usize,
    pub budget: usize,
    /// Cut off in a call, or empty. Such a case does not pass, and is not counted as fixed later.
    pub unusable_replies: usize,
    pub edits: Vec<Edit>,
    /// The best on the training cases, where the held-out ones did not bear it out or were not reached.
    pub unproven: Vec<Edit>,
    pub train: Score,
    pub held_out: Score,
    pub unmended: Vec<Unmended>,
    /// What the best edits add to each request, as an estimate.
    pub tokens_added: i64,
    pub stopped: bool,
    pub error: Option<String>,
}

impl Score {
    pub(super) fn of(cases: &[Case], before: &[CaseResult], after: &[CaseResult]) -> Self {
        let passing = |results: &[CaseResult]| {
            let passed = results.iter().filter(|result| passes(result));
            (results.len() == cases.len()).then(|| passed.count())
        };
        let queries =
            |results: &[CaseResult]| results.iter().map(|result| result.query.clone()).collect();
        // An unusable reply counts against the edits, and never for them.
        let mut judged = after.to_vec();
        let unusable = judged.iter_mut().filter(|result| result.is_unusable);
        unusable.for_each(|result| result.outcome = eval::Verdict::Fail);
        let comparison = Comparison::between(before, &judged);
        Self {
            total: cases.len(),
            before: passing(before),
            after: passing(after),
            queries: cases.iter().map(|case| case.query.clone()).collect(),
            fixed: queries(&comparison.fixed),
            broken: queries(&comparison.broken),
            p_value: comparison.p_value(),
            changed_arguments: comparison.changed,
        }
    }

    fn counts(&self) -> String {
        match self.before.zip(self.after) {
            Some((before, after)) => format!("{before} → {after} of {}", self.total),
            None => "not measured".to_owned(),
        }
    }
}

impl Outcome {
    pub fn headline(&self) -> String {
        let (fixed, broken) = (self.held_out.fixed.len(), self.held_out.broken.len());
        match self.verdict {
            _ if self.stopped || self.error.is_some() => {
                "Stopped before the held-out check, so nothing is proven. Run it again to go on from the cache.".into()
            }
            Verdict::NothingToFix => "Nothing to fix: no training case fails.".into(),
            Verdict::Better => format!("Better: on cases that the writer never saw, {fixed} fixed and {broken} broken."),
            Verdict::NoBetter if self.unproven.is_empty() => {
                "No better: no proposal did better on the training cases without breaking a rival's.".into()
            }
            Verdict::NoBetter => format!("No better: on cases that the writer never saw, {fixed} fixed and {broken} broken."),
        }
    }

    pub fn diff(&self) -> String {
        let signed = |sign: char, text: &str| {
            text.lines().map(|line| format!("{sign} {line}\n")).collect::<String>()
        };
        let note = if self.edits.is_empty() { " (unproven)" } else { "" };
        let edit = |edit: &Edit| {
            format!(
                "{}{note}\n{}{}",
                edit.skill,
                signed('-', &edit.before),
                signed('+', &edit.after)
            )
        };
        self.edits.iter().chain(&self.unproven).map(edit).collect::<Vec<_>>().join("\n")
    }

    /// Each fact after its label.
    pub fn evidence(&self) -> Vec<(&'static str, String)> {
        let Self { train, held_out, requests, budget, tokens_added, .. } = self;
        let mut lines = vec![("training", train.counts()), ("held out", held_out.counts())];
        if held_out.fixed.len() + held_out.broken.len() > 0 {
            let doubt = if held_out.p_value > 0.05 {
                ", which could be chance: more cases would tell"
            } else {
                ""
            };
            lines[1].1 += &format!("; exact paired test p = {:.3}{doubt}", held_out.p_value);
        }
        let changed = train.changed_arguments.iter().chain(&held_out.changed_arguments);
        let broken = held_out.broken.iter().chain(&train.broken).cloned().collect();
        for (label, list) in [
            ("fixed", held_out.fixed.clone()),
            ("broken", broken),
            ("arguments", changed.map(Changed::describe).collect()),
            ("unmended", self.unmended.iter().map(Unmended::describe).collect()),
        ] {
            lines.extend(list.iter().take(CASES_LISTED).map(|line| (label, text::squeeze(line))));
            lines.extend(
                list.get(CASES_LISTED..)
                    .filter(|rest| !rest.is_empty())
                    .map(|rest| (label, format!("and {} more", rest.len()))),
            );
        }
        if self.unusable_replies > 0 {
            let count = self.unusable_replies;
            lines
                .push(("unusable", format!("{count} of the replies: cut off in a call, or empty")));
        }
        lines.push(("tokens", format!("{tokens_added:+} in each request")));
        lines.push(("requests", format!("{requests}, of a budget of {budget}")));
        lines
    }
}
