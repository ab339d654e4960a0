//! Has the writer redo the texts that the failures point to, and keeps what helps on the training cases.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::brief::{Brief, RejectedText, SAME_JOB};
use super::listing;
use super::proof::{self, Examiner, Paired};
use super::split::MeasuredCase;
use crate::eval::cases::Case;
use crate::eval::why::Culprit;
use crate::eval::{CaseResult, Sampler, Subject};
use crate::skill::{Edit, Field};
use crate::support::text;
use crate::wire::Stop;

pub const ROUNDS: usize = 3;
pub const TEXTS_A_ROUND: usize = 8;
/// How often the target is asked for each set of edits.
pub const TARGET_SAMPLES: usize = 3;

/// Some edits, and how the target and the training cases fare with them.
#[derive(Clone, Default)]
pub struct ScoredEdits {
    pub edits: Vec<Edit>,
    pub target: Vec<CaseResult>,
    pub train: Vec<Paired>,
}

pub struct Rounds<'a> {
    pub subject: &'a Subject,
    pub writer: &'a Sampler,
    pub examiner: &'a mut Examiner,
    pub editable: &'a [String],
    pub target: Option<&'a Case>,
    /// What `why` blames for the target.
    pub culprit: Option<Culprit>,
    /// Whether `why` found that the order alone decides the target's pick.
    pub is_tied: bool,
    /// The requests that the final check needs.
    pub reserved: usize,
    pub best: &'a mut ScoredEdits,
    pub refused: &'a mut BTreeMap<(String, Field), Vec<RejectedText>>,
    /// The skills that the writing model called duplicates of another.
    pub duplicates: &'a mut Vec<String>,
}

impl ScoredEdits {
    /// The last reply to each case, with a wrong one for the target if there is any.
    fn results(&self) -> Vec<CaseResult> {
        let target = self.target.iter().find(|result| !result.is_right()).or(self.target.first());
        let is_other =
            |result: &&CaseResult| target.is_none_or(|target| target.query != result.query);
        target
            .into_iter()
            .chain(self.train.iter().filter_map(|pair| pair.after.last()).filter(is_other))
            .cloned()
            .collect()
    }

    fn misses_target(&self) -> bool {
        self.target.iter().any(|result| !result.is_right()) && !proof::right(&self.target).is_most()
    }
}

impl Rounds<'_> {
    pub async fn run(&mut self) -> Result<()> {
        for round in 0..ROUNDS {
            let mut proposals = Vec::new();
            for culprit in self.suspects(round) {
                if self.can_afford_a_trial(1) {
                    let proposal = self.propose(&culprit, &proposals).await?;
                    proposals.extend(proposal);
                }
            }
            // We try the edits together first, since one full description among short ones attracts
            // every request.
            if proposals.len() > 1 && self.try_out(&proposals).await?.is_none() {
                continue;
            }
            for proposal in proposals {
                if let Some(reason) = self.try_out(std::slice::from_ref(&proposal)).await? {
                    let refusal = RejectedText { text: proposal.after, reason };
                    self.refused.entry((proposal.skill, proposal.field)).or_default().push(refusal);
                }
            }
        }
        Ok(())
    }

    fn can_afford_a_trial(&self, more: usize) -> bool {
        self.examiner
            .can_afford(more + self.best.target.len() + self.best.train.len() + self.reserved)
    }

    /// Returns the texts to rewrite. The one that `why` blames comes first, and alone. Next come
    /// the skills that were missed, and only then those that were picked wrongly, so that no
    /// description changes without need.
    fn suspects(&self, round: usize) -> Vec<Culprit> {
        let is_open =
            |name: &String| self.editable.contains(name) && !self.duplicates.contains(name);
        if let Some(culprit) = self.culprit.as_ref().filter(|culprit| is_open(&culprit.skill))
            && self.best.misses_target()
            && (round + 1 < ROUNDS || culprit.sentence.is_some())
        {
            return vec![culprit.clone()];
        }
        let (mut missed, mut greedy) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
        let skip = usize::from(!self.best.target.is_empty() && !self.best.misses_target());
        for result in self.best.results().iter().skip(skip).filter(|result| !result.is_right()) {
            for name in result.expect.iter().filter(|name| is_open(name)) {
                let has = |parameter: &&String| {
                    self.subject.get(name).is_some_and(|own| {
                        own.skill.properties().any(|(known, _)| known == *parameter)
                    })
                };
                let parameter = result.faulty_parameters.iter().find(has).cloned();
                *missed
                    .entry((name.clone(), parameter.map_or(Field::Description, Field::Parameter)))
                    .or_default() += 1;
            }
            for name in
                result.called.iter().filter(|name| is_open(name) && result.was_taken_by(name))
            {
                *greedy.entry((name.clone(), Field::Description)).or_default() += 1;
            }
        }
        if round > 0 || missed.is_empty() {
            greedy.into_iter().for_each(|(text, count)| *missed.entry(text).or_default() += count);
        }
        let mut blamed = Vec::from_iter(missed);
        blamed.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let culprit = |((skill, field), _)| Culprit { skill, field, sentence: None };
        blamed.into_iter().take(TEXTS_A_ROUND).map(culprit).collect()
    }

    /// Asks for a new text, and returns `None` if the reply cannot be used.
    async fn propose(&mut self, culprit: &Culprit, others: &[Edit]) -> Result<Option<Edit>> {
        let Culprit { skill: name, field, .. } = culprit;
        self.examiner.report(&format!("writing for {name}"));
        let edits: Vec<_> = self.best.edits.iter().chain(others).cloned().collect();
        let (subject, results) = (self.subject.with_edits(&self.best.edits)?, self.best.results());
        let (skill, original) =
            subject.get(name).zip(self.subject.get(name)).context("the skill is gone")?;
        let refused = self.refused.entry((name.clone(), field.clone())).or_default();
        let brief = Brief {
            subject: &subject,
            skill,
            culprit,
            results: &results,
            refused,
            is_tied: self.is_tied,
        };
        let reply = self.writer.write(&brief.task()).await;
        let reply = reply
            .with_context(|| format!("the writer, {}, failed", self.writer.answerer.name()))?;
        let new = listing::description(&reply, name);
        if new.trim_end_matches('.') == SAME_JOB {
            self.duplicates.push(name.clone());
            return Ok(None);
        }
        // The new text is checked against the author's own, and not against an earlier rewrite.
        let reason = match (Brief { skill: original, ..brief }).vet(&new) {
            Err(reason) => reason.to_string(),
            Ok(()) if reply.stop() == Stop::Length => "it was cut off at the length limit".into(),
            Ok(()) if edits.iter().any(|edit| edit.after == new) => "it is in use already".into(),
            Ok(()) => return Ok(Some(Edit::of(&original.skill, field.clone(), &new))),
        };
        refused.push(RejectedText { text: new, reason });
        Ok(None)
    }

    /// Keeps the proposals if they help, and else says why not.
    async fn try_out(&mut self, proposals: &[Edit]) -> Result<Option<String>> {
        if !self.can_afford_a_trial(0) {
            return Ok(Some("the budget ran out before it could be tested".into()));
        }
        let is_replaced = |old: &Edit| {
            proposals.iter().any(|new| (&new.skill, &new.field) == (&old.skill, &old.field))
        };
        let edits: Vec<_> = self
            .best
            .edits
            .iter()
            .filter(|old| !is_replaced(old))
            .chain(proposals)
            .cloned()
            .collect();
        let edited = self.subject.with_edits(&edits)?;
        let doing =
            format!("trying {}", Vec::from_iter(proposals.iter().map(Edit::title)).join(", "));
        let targets = Vec::from_iter(self.target.cloned());
        let target = self.examiner.ask(&doing, &edited, &targets, 0..TARGET_SAMPLES).await?;
        let measured = |pair: &Paired| MeasuredCase {
            case: pair.case.clone(),
            before: pair.before[0].clone(),
        };
        let cases: Vec<_> = self.best.train.iter().map(measured).collect();
        let mut train = self.examiner.pair(&doing, &edited, &cases).await?;
        // A case that seems to break gets a second chance, since a sampled model errs now and then.
        for pair in train.iter_mut().filter(|pair| pair.is_broken()) {
            if self.examiner.can_afford(1 + self.reserved) {
                pair.after = self
                    .examiner
                    .ask(&doing, &edited, std::slice::from_ref(&pair.case), 1..2)
                    .await?;
            }
        }

        let candidate = ScoredEdits { edits, target, train };
        let gain = proof::net_gain(&candidate.train) - proof::net_gain(&self.best.train);
        let helps = match (self.best.misses_target(), candidate.misses_target()) {
            (true, false) => proof::net_gain(&candidate.train) >= -1,
            (false, true) => false,
            _ => gain > 0,
        };
        let reason = match proof::harm(&candidate.train) {
            None if helps => {
                *self.best = candidate;
                return Ok(None);
            }
            None => "it fixed no more cases than it broke".to_owned(),
            Some(harm) => harm,
        };
        let broken = candidate.train.iter().filter(|pair| pair.is_broken()).take(3).map(|pair| {
            let query = text::clip(&text::squeeze(&pair.case.query), 100);
            format!("; \"{query}\" went to {}", pair.after[0].picked())
        });
        Ok(Some(reason + &broken.collect::<String>()))
    }
}
