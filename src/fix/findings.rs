//! What a search has found so far, and the verdict that follows from it.

use std::collections::BTreeMap;

use super::brief::RejectedText;
use super::outcome::{FixReport, Refused, Score, Target, Unmended, Verdict};
use super::proof::{self, Examiner, Paired};
use super::rounds::ScoredEdits;
use super::split::{MeasuredCase, Split};
use crate::eval::CaseResult;
use crate::eval::cases::Case;
use crate::eval::chance::SIGNIFICANCE;
use crate::eval::why::WhyReport;
use crate::skill::Field;
use crate::support::text;

/// With drafts, the gain is tested once, and once more after drafting more.
const LOOKS_WITH_DRAFTS: usize = 2;

pub enum SearchEnding {
    Finished,
    Stopped,
    Failed(anyhow::Error),
}

/// What is known so far. It is kept when the search is stopped.
#[derive(Default)]
pub struct Findings {
    /// What `why` found for the target.
    pub diagnosis: Option<WhyReport>,
    /// The skill that was picked in place of the target's.
    pub rival: Option<String>,
    pub target_before: Vec<CaseResult>,
    pub target_after: Vec<CaseResult>,
    pub drafts: Vec<Case>,
    pub split: Split,
    pub best: ScoredEdits,
    pub held_out: Vec<Paired>,
    pub refused: BTreeMap<(String, Field), Vec<RejectedText>>,
    pub duplicates: Vec<String>,
    /// What would help, where no description can.
    pub advice: Option<String>,
}

impl Findings {
    pub fn looks(&self) -> usize {
        if self.drafts.is_empty() { 1 } else { LOOKS_WITH_DRAFTS }
    }

    /// Returns the p-value, corrected for the number of times that the gain could be tested.
    pub fn p_value(&self) -> f64 {
        (proof::p_value(&self.held_out) * self.looks() as f64).min(1.0)
    }

    fn verdict(&self) -> Verdict {
        let Findings { target_before, target_after, split, best, held_out, advice, .. } = self;
        let has_failure =
            |cases: &[MeasuredCase]| cases.iter().any(|measured| !measured.before.is_right());
        let was_target_right = target_before.iter().all(CaseResult::is_right);
        let is_target_right = target_after.is_empty() || proof::right(target_after).is_most();
        let gain = proof::net_gain(held_out);
        if advice.is_none()
            && was_target_right
            && !has_failure(&split.train)
            && !has_failure(&split.held_out)
        {
            Verdict::NothingToFix
        } else if best.edits.is_empty() || gain < 0 || proof::harm(held_out).is_some() {
            Verdict::NoBetter
        } else if gain > 0 && self.p_value() <= SIGNIFICANCE && is_target_right {
            Verdict::Better
        } else if gain > 0 || !was_target_right && is_target_right || !has_failure(&split.held_out)
        {
            Verdict::Inconclusive
        } else {
            Verdict::NoBetter
        }
    }

    pub fn outcome(
        mut self,
        ending: SearchEnding,
        target: Option<&Case>,
        examiner: &Examiner,
    ) -> FixReport {
        let is_finished = matches!(ending, SearchEnding::Finished);
        if is_finished && self.best.edits.is_empty() {
            let unchanged = |MeasuredCase { case, before }: &MeasuredCase| Paired {
                case: case.clone(),
                before: vec![before.clone()],
                after: vec![before.clone()],
            };
            self.held_out = self.split.held_out.iter().map(unchanged).collect();
            self.target_after = self.target_before.clone();
        }
        let verdict = if is_finished { self.verdict() } else { Verdict::NoBetter };
        let (p_value, level, spending) =
            (self.p_value(), SIGNIFICANCE / self.looks() as f64, examiner.sampler.spending());
        let Findings {
            target_before,
            target_after,
            drafts,
            split,
            best,
            held_out,
            refused,
            advice,
            ..
        } = self;
        let cases = split.train.len() + split.held_out.len();
        let growth = (verdict == Verdict::Inconclusive && p_value > SIGNIFICANCE)
            .then(|| proof::growth_needed(&held_out, level));
        let tokens = |said: &str| text::estimate_tokens(said) as i64;
        let tokens_added =
            best.edits.iter().map(|edit| tokens(&edit.after) - tokens(&edit.before)).sum();
        let (edits, unproven) = best.edits.into_iter().partition(|_| verdict == Verdict::Better);
        let refusals = |((skill, field), all): ((String, Field), Vec<RejectedText>)| {
            all.into_iter().map(move |RejectedText { text, reason }| Refused {
                skill: skill.clone(),
                field: field.clone(),
                text,
                reason,
            })
        };
        let conclusion = self.diagnosis.and_then(|found| found.conclusion);
        FixReport {
            warnings: examiner.sampler.warnings(),
            verdict,
            written: false,
            proposal: None,
            target: target.map(|case| Target::of(case, &target_before, &target_after)),
            cause: conclusion.as_ref().and_then(|found| found.cause),
            diagnosis: conclusion.map(|found| found.summary),
            advice,
            harm: proof::harm(&held_out),
            cases_needed: growth
                .flatten()
                .map(|factor| (cases.max(2) as f64 * factor).ceil() as usize),
            edits,
            unproven,
            refused: refused.into_iter().flat_map(refusals).collect(),
            train: Score::of(&split.train, &best.train, proof::p_value(&best.train)),
            held_out: Score::of(&split.held_out, &held_out, p_value),
            unmended: best.train.iter().chain(&held_out).filter_map(Unmended::of).collect(),
            drafts,
            model: examiner.sampler.answerer.name().to_owned(),
            requests: spending.sent,
            budget: examiner.budget,
            tokens_spent: spending.tokens,
            tokens_added,
            unusable_replies: examiner.unusable,
            stopped: matches!(ending, SearchEnding::Stopped),
            error: if let SearchEnding::Failed(error) = ending {
                Some(format!("{error:#}"))
            } else {
                None
            },
        }
    }
}
