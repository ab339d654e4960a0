//! Looks for descriptions that do better on the training cases, and then checks them once.
//!
//! Each round has the writer redo the skills that the failures point to. The proposals are tried
//! together first, since one full description among terse ones draws every request to itself.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use futures::StreamExt;
use tokio_util::sync::CancellationToken;

use super::brief::{Brief, Refusal, is_missed, is_stolen_by};
use super::candidate::{Candidate, passes};
use super::orders::Form;
use super::outcome::{Edit, Outcome, Score, Unmended, Verdict};
use super::split::Split;
use super::writer::{Writer, is_terse};
use crate::eval::cases::Case;
use crate::eval::{self, CaseResult, Evaluation};
use crate::model::Client;
use crate::skill::Descriptions;
use crate::support::text;

const ROUNDS: usize = 4;
const SKILLS_A_ROUND: usize = 8;
/// The default budget pays for this many passes over the training cases.
const PASSES: usize = 6;
const IN_FLIGHT: usize = 4;
/// Besides a fifth of all replies.
const MOST_UNUSABLE: usize = 2;

/// What it is doing, and how many requests it has sent.
pub type Progress = Arc<dyn Fn(&str, usize) + Send + Sync>;

pub struct Search {
    evaluation: Evaluation,
    model: Arc<Client>,
    writer: Arc<Writer>,
    /// The skills whose descriptions may change.
    editable: Vec<String>,
    split: Split,
    pub budget: usize,
    progress: Progress,
    /// To the model, as against the writer.
    sent: usize,
    /// The cache's too.
    replies: usize,
    unusable: usize,
    baseline: Vec<CaseResult>,
    best: Candidate,
    /// By skill: the proposals that were not kept.
    refused: HashMap<String, Vec<Refusal>>,
    /// Whether the model has done so where a call was due, before the edits or with any that were kept.
    answers_in_words: bool,
    held_out: [Vec<CaseResult>; 2],
}

enum Trial {
    Better(Candidate),
    /// With the cases that it broke.
    Worse(Vec<CaseResult>),
    Unaffordable,
}

impl Search {
    /// With no `budget`, it is one that fits the number of cases.
    pub fn new(
        evaluation: Evaluation,
        (model, writer): (Arc<Client>, Arc<Writer>),
        editable: Vec<String>,
        cases: Vec<Case>,
        seed: u64,
        budget: Option<usize>,
    ) -> Result<Self> {
        let split = Split::of(cases, seed);
        let (train, held_out) = (split.train.len(), split.held_out.len());
        ensure!(
            held_out > 0,
            "no case can be held out, since no skill has two: `skilldeck cases write` drafts more"
        );
        let least = 2 * (train + held_out) + 1;
        let budget = budget.unwrap_or(Self::usual_budget(train + held_out));
        ensure!(
            budget >= least,
            "a budget of {budget} cannot try even one proposal on these cases: it needs at least {least}"
        );
        let (sent, replies, unusable, baseline, best, refused, held_out) = Default::default();
        let progress: Progress = Arc::new(|_, _| {});
        Ok(Self {
            evaluation,
            model,
            writer,
            editable,
            split,
            budget,
            progress,
            sent,
            replies,
            unusable,
            baseline,
            best,
            refused,
            answers_in_words: false,
            held_out,
        })
    }

    pub fn usual_budget(cases: usize) -> usize {
        // Three fifths of the cases are for training, and the rest are asked twice.
        (cases * (3 * PASSES + 2 * 2)).div_ceil(5) + SKILLS_A_ROUND * 2
    }

    /// The case that began it all, which the writer must see.
    pub fn train_on(&mut self, case: Case) {
        self.split.held_out.retain(|other| other.query != case.query);
        self.split.train.retain(|other| !other.repeats(&case));
        self.split.train.insert(0, case);
    }

    pub fn describe(&self) -> String {
        let (train, held_out) =
            (text::count(self.split.train.len(), "case"), self.split.held_out.len());
        format!(
            "{train} to learn from, and {held_out} held out. This makes at most {} requests, and runs no skill.",
            self.budget
        )
    }

    pub async fn run(mut self, cancel: &CancellationToken, progress: Progress) -> Outcome {
        self.progress = progress;
        let ended = cancel.run_until_cancelled(self.search()).await;
        let Split { train, held_out } = &self.split;
        let unmended = Unmended::among(train, &self.best.results);
        let train = Score::of(train, &self.baseline, &self.best.results);
        let held_out = Score::of(held_out, &self.held_out[0], &self.held_out[1]);
        let verdict = match ended {
            Some(Ok(())) if train.before == Some(train.total) => Verdict::NothingToFix,
            Some(Ok(())) if held_out.fixed.len() > held_out.broken.len() => Verdict::Better,
            _ => Verdict::NoBetter,
        };
        let edit = |(skill, after): (&String, &String)| {
            let before = self
                .evaluation
                .library
                .get(skill)
                .map(|skill| skill.description.clone())
                .unwrap_or_default();
            Edit { skill: skill.clone(), before, after: after.clone() }
        };
        let found: Vec<_> = self.best.edits.iter().map(edit).collect();
        let tokens = |text: &str| text::estimate_tokens(text) as i64;
        let tokens_added =
            found.iter().map(|edit| tokens(&edit.after) - tokens(&edit.before)).sum();
        let (edits, unproven) = found.into_iter().partition(|_| verdict == Verdict::Better);
        Outcome {
            verdict,
            written: false,
            requests: self.spent(),
            budget: self.budget,
            unusable_replies: self.unusable,
            edits,
            unproven,
            train,
            held_out,
            unmended,
            tokens_added,
            stopped: ended.is_none(),
            error: ended.and_then(Result::err).map(|error| format!("{error:#}")),
        }
    }

    async fn search(&mut self) -> Result<()> {
        let (train, held_out, none) =
            (self.split.train.clone(), self.split.held_out.clone(), Descriptions::new());
        self.baseline = self.measure("measuring the training cases", &none, &train).await?;
        self.best.results = self.baseline.clone();
        for round in 0..ROUNDS {
            let proposals = self.propose(round).await?;
            self.try_out(proposals).await?;
        }
        self.held_out[0] =
            self.measure("checking the held-out cases, before", &none, &held_out).await?;
        self.held_out[1] = match self.best.edits.clone() {
            edits if edits.is_empty() => self.held_out[0].clone(),
            edits => self.measure("checking the held-out cases, after", &edits, &held_out).await?,
        };
        Ok(())
    }

    fn spent(&self) -> usize {
        self.sent + self.writer.sent()
    }

    /// The held-out check is paid for first.
    fn can_afford(&self, requests: usize) -> bool {
        self.spent() + requests + 2 * self.split.held_out.len() <= self.budget
    }

    /// Now and then a small model runs on. If it does so often, the limit is too low. They are
    /// weighed against a whole pass at least, since one skill's cases come together.
    fn are_unusable_replies_rare(&self) -> bool {
        self.unusable <= MOST_UNUSABLE + self.replies.max(self.split.train.len()) / 5
    }

    async fn measure(
        &mut self,
        label: &str,
        edits: &Descriptions,
        cases: &[Case],
    ) -> Result<Vec<CaseResult>> {
        let (evaluation, model, mut results) =
            (self.evaluation.with_descriptions(edits), self.model.clone(), Vec::new());
        let mut scored = std::pin::pin!(evaluation.run(cases, Some(&model), 1, IN_FLIGHT).await);
        (self.progress)(label, self.spent());
        while let Some(result) = scored.next().await {
            self.sent += usize::from(!result.cached);
            self.replies += 1;
            self.unusable += usize::from(result.is_unusable);
            let is_borne = result.is_unusable && self.are_unusable_replies_rare();
            if result.outcome == eval::Verdict::Error && !is_borne {
                let query = text::clip(&text::squeeze(&result.query), 60);
                bail!("on \"{query}\": {}", result.detail.unwrap_or_default());
            }
            (self.progress)(label, self.spent());
            results.push(result);
        }
        Ok(results)
    }

    /// First for the skills that were missed. Those that only took others' cases get their turn in
    /// later rounds, so that no description changes without need.
    fn suspects(&self, round: usize) -> Vec<String> {
        let mut blamed: Vec<_> =
            self.editable.iter().map(|name| (self.best.blame(name), name)).collect();
        let wants_missed = round == 0 && blamed.iter().any(|([missed, _], _)| *missed > 0);
        blamed.retain(|([missed, stolen], _)| *missed > 0 || *stolen > 0 && !wants_missed);
        blamed.retain(|(_, name)| self.refused.get(*name).map_or(0, Vec::len) < Form::ALL.len());
        blamed.sort_by_key(|([missed, stolen], _)| std::cmp::Reverse(missed + stolen));
        blamed.into_iter().take(SKILLS_A_ROUND).map(|(_, name)| name.clone()).collect()
    }

    async fn propose(&mut self, round: usize) -> Result<Vec<(String, String)>> {
        let (library, mut proposals) =
            (self.evaluation.library.with_descriptions(&self.best.edits), Vec::new());
        let is_wordy = |result: &CaseResult| !passes(result) && result.called.is_empty();
        self.answers_in_words |= self.best.results.iter().any(is_wordy);
        for name in self.suspects(round) {
            let Some(skill) =
                library.get(&name).filter(|_| self.can_afford(1 + self.split.train.len()))
            else {
                break;
            };
            (self.progress)(&format!("writing for {name}"), self.spent());
            let queries: Vec<_> = self
                .split
                .train
                .iter()
                .chain(&self.split.held_out)
                .map(|case| case.query.as_str())
                .collect();
            let refused = self.refused.entry(name.clone()).or_default();
            let brief = Brief {
                skill,
                library: &library,
                results: &self.best.results,
                refused,
                is_edited: self.best.edits.contains_key(&name),
                answers_in_words: self.answers_in_words,
            };
            match brief.propose(&self.writer, &queries).await? {
                Some(text) => proposals.push((name, text)),
                None => refused.push(Refusal::default()),
            }
        }
        Ok(proposals)
    }

    /// Also against the start, so that the drafts which a skill spares do not add up.
    fn is_fair(&self, candidate: &Candidate, before: &Candidate) -> bool {
        [&before.results, &self.baseline]
            .iter()
            .all(|old| !candidate.lets_a_skill_down(old, &self.split.train))
    }

    fn is_better(&self, candidate: &Candidate) -> bool {
        candidate.gains_on(&self.best) && self.is_fair(candidate, &self.best)
    }

    /// All together; then without those that took others' cases; then one at a time.
    async fn try_out(&mut self, mut proposals: Vec<(String, String)>) -> Result<()> {
        let took = |broken: &[CaseResult], name: &str| {
            broken.iter().any(|result| is_stolen_by(result, name))
        };
        let mut together = proposals.clone();
        while together.len() > 1 {
            match self.trial(&together).await? {
                Trial::Better(candidate) => return self.keep(candidate, &together).await,
                Trial::Worse(broken) if together.iter().any(|(name, _)| took(&broken, name)) => {
                    for (name, text) in together.extract_if(.., |(name, _)| took(&broken, name)) {
                        proposals.retain(|(other, _)| *other != name);
                        self.refuse(name, text, &broken);
                    }
                }
                _ => break,
            }
        }
        for proposal in proposals {
            match self.trial(std::slice::from_ref(&proposal)).await? {
                Trial::Better(candidate) => self.best = candidate,
                Trial::Worse(broken) => self.refuse(proposal.0, proposal.1, &broken),
                Trial::Unaffordable => break,
            }
        }
        Ok(())
    }

    fn refuse(&mut self, name: String, text: String, broken: &[CaseResult]) {
        let took = broken.iter().filter(|result| is_stolen_by(result, &name)).cloned().collect();
        self.refused.entry(name).or_default().push(Refusal { text, took });
    }

    /// Leaves out the proposals that did nothing for their own skills, if the rest do as well without them.
    /// One that replaces a few words stays: real requests need it more than drafts do.
    async fn keep(&mut self, candidate: Candidate, proposals: &[(String, String)]) -> Result<()> {
        let has_helped = |name: &str| {
            self.best.blame(name).iter().zip(candidate.blame(name)).any(|(old, new)| new < *old)
        };
        let library = self.evaluation.library.with_descriptions(&self.best.edits);
        let was_terse = |name| library.get(name).is_some_and(|skill| is_terse(&skill.description));
        let helpful = proposals.iter().filter(|(name, _)| has_helped(name) || was_terse(name));
        let helpful = Vec::from_iter(helpful.cloned());
        let before = std::mem::replace(&mut self.best, candidate);
        if (1..proposals.len()).contains(&helpful.len()) && self.can_afford(self.split.train.len())
        {
            let edits = before.edits.clone().into_iter().chain(helpful).collect();
            let results =
                self.measure("trying fewer edits", &edits, &self.split.train.clone()).await?;
            let fewer = Candidate { edits, results };
            if fewer.passing() >= self.best.passing() && self.is_fair(&fewer, &before) {
                self.best = fewer;
            }
        }
        Ok(())
    }

    /// Asks as little as it takes to refuse the proposals. First come the failures that they were
    /// written for, since a gain elsewhere is chance, and then one skill's cases at a time.
    async fn trial(&mut self, proposals: &[(String, String)]) -> Result<Trial> {
        if !self.can_afford(self.split.train.len()) {
            return Ok(Trial::Unaffordable);
        }
        let edits = self.best.edits.clone().into_iter().chain(proposals.to_vec()).collect();
        let names: Vec<_> = proposals.iter().map(|(name, _)| name.as_str()).collect();
        let (label, old) = (format!("trying {}", names.join(", ")), self.best.results.clone());
        let mut candidate = Candidate { edits, results: old.clone() };
        let (aimed_at, others): (Vec<_>, Vec<_>) = (0..old.len()).partition(|at| {
            names.iter().any(|name| is_missed(&old[*at], name) || is_stolen_by(&old[*at], name))
        });
        self.ask_again(&label, &mut candidate, &aimed_at).await?;
        if !aimed_at.iter().any(|at| passes(&candidate.results[*at])) {
            return Ok(Trial::Worse(Vec::new()));
        }
        let mut by_skill = BTreeMap::<_, Vec<_>>::new();
        for at in others {
            by_skill.entry(old[at].expect.first()).or_default().push(at);
        }
        for places in by_skill.values() {
            self.ask_again(&label, &mut candidate, places).await?;
            if !self.is_better(&candidate) {
                break;
            }
        }
        Ok(match self.is_better(&candidate) {
            true => Trial::Better(candidate),
            false => Trial::Worse(candidate.broken_since(&self.best)),
        })
    }

    async fn ask_again(
        &mut self,
        label: &str,
        candidate: &mut Candidate,
        places: &[usize],
    ) -> Result<()> {
        let cases: Vec<_> = places.iter().map(|at| self.split.train[*at].clone()).collect();
        let measured = self.measure(label, &candidate.edits, &cases).await?;
        places.iter().zip(measured).for_each(|(at, result)| candidate.results[*at] = result);
        Ok(())
    }
}
