//! From a wrong pick or failing cases to new descriptions, and a verdict on them.
//!
//! It asks `why` for the target's cause, measures every case, shows the writer a few of the failures,
//! and checks the result on the cases that the writer never saw.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::drafts::{Batch, BatchKind, Known};
use super::findings::{Findings, SearchEnding};
use super::outcome::FixReport;
use super::proof::{self, Examiner, OnProgress, Paired};
use super::rounds::{self, Rounds, ScoredEdits};
use super::split::{MeasuredCase, Split};
use crate::eval::cases::Case;
use crate::eval::chance::SIGNIFICANCE;
use crate::eval::why::{Cause, Culprit, Inquiry, WhyReport};
use crate::eval::{BoundSkill, Sampler, Subject};
use crate::skill::Skill;
use crate::support::{terms, text};

/// How many cases are drafted for the expected skill, for the one that was picked, and for none.
const DRAFTS_FOR_EXPECTED: usize = 12;
const DRAFTS_FOR_RIVAL: usize = 8;
const DRAFTS_FOR_NONE: usize = 3;
const ALL_DRAFTS: usize = DRAFTS_FOR_EXPECTED + DRAFTS_FOR_RIVAL + DRAFTS_FOR_NONE;
/// How often the target is asked, before the edits and after.
const TARGET_SAMPLES: usize = 5;
/// A case usually takes this many requests, and at most twice as many.
const REQUESTS_A_CASE: usize = 4;

/// What is to be fixed.
#[derive(Default)]
pub struct FixGoal {
    /// The wrong pick that the user came with.
    pub target: Option<Case>,
    pub cases: Vec<Case>,
    /// Whether cases may be drafted for the target's skills.
    pub may_draft: bool,
    /// The skills that may change. With none, they are the user's.
    pub names: Vec<String>,
    pub seed: u64,
}

pub struct Fix {
    subject: Subject,
    writer: Sampler,
    question: FixGoal,
    examiner: Examiner,
    editable: Vec<String>,
    found: Findings,
}

impl Fix {
    /// Prepares the search. `budget` counts requests, and by default fits the number of cases.
    pub fn new(
        subject: Subject,
        writer: Sampler,
        mut question: FixGoal,
        budget: Option<usize>,
    ) -> Result<Self> {
        // A repeated case adds no evidence, so it is dropped.
        let mut seen = HashSet::new();
        question.cases.retain(|case| {
            seen.insert((text::squeeze(&case.query), case.context(), case.expect.clone()))
        });
        let editable = match &question.names[..] {
            [] => subject.users_skills().cloned().collect(),
            names => names.iter().map(|name| subject.find(name)).collect::<Result<Vec<_>>>()?,
        };
        question.target.iter().try_for_each(|target| subject.check(target))?;
        let editable =
            editable.iter().filter(|own| own.hidden().is_none()).map(|own| own.name().to_owned());
        let progress: OnProgress = Arc::new(|_, _| {});
        let examiner =
            Examiner { sampler: subject.sampler()?.clone(), budget: 0, progress, unusable: 0 };
        let mut fix = Self {
            editable: editable.collect(),
            subject,
            writer,
            question,
            examiner,
            found: Findings::default(),
        };
        let least = fix.least_requests();
        fix.examiner.budget = budget.unwrap_or(2 * fix.usual_requests());
        ensure!(
            fix.examiner.budget >= least,
            "a budget of {} cannot try even one proposal on these cases: it needs at least {least}",
            fix.examiner.budget
        );
        Ok(fix)
    }

    fn cases_at_first(&self) -> usize {
        self.question.cases.len() + if self.question.may_draft { ALL_DRAFTS } else { 0 }
    }

    fn least_requests(&self) -> usize {
        let for_target =
            self.question.target.iter().map(|_| 2 * TARGET_SAMPLES + rounds::TARGET_SAMPLES);
        2 * self.cases_at_first() + 1 + for_target.sum::<usize>()
    }

    pub fn usual_requests(&self) -> usize {
        let for_target = if self.question.target.is_some() { 40 } else { 0 };
        let usual = REQUESTS_A_CASE * self.cases_at_first() + rounds::TEXTS_A_ROUND + for_target;
        if self.examiner.budget == 0 { usual } else { usual.min(self.examiner.budget) }
    }

    pub fn most_requests(&self) -> usize {
        self.examiner.budget
    }

    pub fn usual_tokens(&self) -> u64 {
        self.usual_requests() as u64 * self.subject.tokens_per_request()
    }

    pub fn sampler(&self) -> &Sampler {
        &self.examiner.sampler
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub async fn run(mut self, cancel: &CancellationToken, progress: OnProgress) -> FixReport {
        self.examiner.progress = progress;
        if let Some(limit) = self.sampler().token_limit() {
            let affordable = (limit / self.subject.tokens_per_request()) as usize;
            self.examiner.budget = self.examiner.budget.min(affordable.max(self.least_requests()));
        }
        let ended = cancel.run_until_cancelled(self.search(cancel)).await;
        let ending = match ended {
            Some(Err(error)) if !cancel.is_cancelled() => SearchEnding::Failed(error),
            Some(Ok(())) if !cancel.is_cancelled() => SearchEnding::Finished,
            _ => SearchEnding::Stopped,
        };
        self.found.outcome(ending, self.question.target.as_ref(), &self.examiner)
    }

    async fn search(&mut self, cancel: &CancellationToken) -> Result<()> {
        let culprit = match self.question.target.clone() {
            Some(target) => self.diagnose(&target, cancel).await?,
            None => None,
        };
        if self.found.advice.is_some() {
            return Ok(());
        }
        if self.editable.is_empty() {
            let hidden = self.subject.skills.iter().find_map(BoundSkill::hidden);
            self.found.advice = Some(hidden.unwrap_or("None of your skills is on offer.".into()));
            return Ok(());
        }
        let misses_target = self.found.target_before.iter().any(|result| !result.is_right());
        let mut cases = self.question.cases.clone();
        if self.question.may_draft && misses_target {
            cases.extend(self.draft(&cases).await?);
        }
        let measured = self.measure(cases).await?;
        self.found.split = Split::of(measured, self.question.target.as_ref(), self.question.seed);
        self.begin_training().await?;

        let conclusion = self.found.diagnosis.as_ref().and_then(|found| found.conclusion.as_ref());
        let is_tied = conclusion.is_some_and(|found| found.cause == Some(Cause::Position));
        let Findings { best, refused, duplicates, split, .. } = &mut self.found;
        let target = self.question.target.as_ref();
        let reserved = split.held_out.len() + target.map_or(0, |_| TARGET_SAMPLES);
        let (subject, writer, examiner, editable) =
            (&self.subject, &self.writer, &mut self.examiner, &self.editable);
        Rounds {
            subject,
            writer,
            examiner,
            editable,
            target,
            culprit,
            is_tied,
            reserved,
            best,
            refused,
            duplicates,
        }
        .run()
        .await?;
        if self.found.best.edits.is_empty() {
            self.found.advice = self.found.duplicates.first().map(|name| {
                format!("The model that writes descriptions says that {name} does the same job as another skill. Merge them, or remove one.")
            });
            return Ok(());
        }
        self.check().await
    }

    /// Says which text to change first. Where none can help, it leaves advice instead.
    async fn diagnose(
        &mut self,
        target: &Case,
        cancel: &CancellationToken,
    ) -> Result<Option<Culprit>> {
        let expected = target.expected().first().map(|name| self.subject.find(name)).transpose()?;
        self.found.advice = expected.as_ref().and_then(BoundSkill::hidden);
        if self.found.advice.is_some() {
            return Ok(None);
        }
        let targets = std::slice::from_ref(target);
        let before =
            self.examiner.ask("sending your request", &self.subject, targets, 0..TARGET_SAMPLES);
        self.found.target_before = before.await?;
        let Some(miss) = self.found.target_before.iter().find(|result| !result.is_right()) else {
            return Ok(None);
        };
        self.found.rival = miss.called.iter().find(|name| !miss.expects(name)).cloned();
        let spare = self.examiner.budget.saturating_sub(self.least_requests());
        if spare >= 2 * Inquiry::SAMPLES {
            let mut inquiry = Inquiry::new(self.subject.clone(), target.clone(), Inquiry::SAMPLES)?;
            inquiry.explanation.requests = inquiry.explanation.requests.min(spare);
            let report = |_: &WhyReport| self.examiner.report("looking for the cause");
            self.found.diagnosis = Some(inquiry.run(cancel, report).await);
        }
        let diagnosis = self.found.diagnosis.as_ref();
        // Running out of requests leaves the cause unknown, but a failed request would fail again.
        if let Some(error) =
            diagnosis.filter(|found| found.error.is_none()).and_then(WhyReport::first_error)
        {
            bail!("{error}");
        }
        let concerned: Vec<_> = target.expected().iter().chain(&self.found.rival).collect();
        self.editable.retain(|name| concerned.contains(&name));
        let Some(conclusion) = diagnosis.and_then(|found| found.conclusion.as_ref()) else {
            return Ok(None);
        };
        let rival = self.found.rival.as_ref().and_then(|name| self.subject.get(name));
        if conclusion.cause.is_some() && !conclusion.fixable {
            let next = conclusion.next_step.as_deref().unwrap_or_default();
            self.found.advice = Some(format!("{} {next}", conclusion.summary));
        } else if let Some((own, rival)) = expected.as_ref().zip(rival)
            && conclusion.cause == Some(Cause::Position)
            && do_the_same_job(&own.skill, &rival.skill)
        {
            let (own, rival) = (own.name(), rival.name());
            self.found.advice = Some(format!(
                "{own} and {rival} do the same job, judging by their descriptions and instructions. Merge them, or remove one."
            ));
        } else if self.editable.is_empty() {
            self.found.advice =
                Some("Neither the expected skill nor the picked one is yours to change.".into());
        }
        Ok(conclusion.culprit.clone())
    }

    /// Tops up the cases of the target's two skills, and those that need none.
    async fn draft(&mut self, have: &[Case]) -> Result<Vec<Case>> {
        let Some(target) = &self.question.target else { return Ok(Vec::new()) };
        let skill = |name: &String| self.subject.get(name).map(|bound| bound.skill.clone());
        let (expected, rival) =
            (target.expected().first().and_then(skill), self.found.rival.as_ref().and_then(skill));
        let lacking = |skill: Option<&Arc<Skill>>, wanted: usize| {
            let is_its = |case: &&Case| case.expected().first() == skill.map(|skill| &skill.name);
            wanted.saturating_sub(have.iter().filter(is_its).count())
        };
        let own = lacking(expected.as_ref(), DRAFTS_FOR_EXPECTED);
        let like = if expected.is_some() { own * 2 / 3 } else { own };
        let mut batches = vec![Batch {
            kind: BatchKind::Like(target.query.clone(), expected.clone()),
            count: like,
        }];
        if let Some(skill) = &expected {
            batches.push(Batch { kind: BatchKind::For(skill.clone()), count: own - like });
            batches.push(Batch {
                kind: BatchKind::NoSkill(vec![skill.clone()]),
                count: lacking(None, DRAFTS_FOR_NONE),
            });
        }
        batches.extend(rival.map(|rival| Batch {
            count: lacking(Some(&rival), DRAFTS_FOR_RIVAL),
            kind: BatchKind::For(rival),
        }));
        let mut known =
            Known::of(self.question.cases.iter().chain(&self.found.drafts).chain([target]));
        let mut drafts = Vec::new();
        for batch in batches {
            self.examiner.report("drafting cases");
            if self
                .examiner
                .can_afford(super::drafts::ATTEMPTS + 2 * (have.len() + drafts.len() + batch.count))
            {
                drafts.extend(batch.cases(&self.writer, &mut known).await?);
            }
        }
        self.found.drafts.extend(drafts.clone());
        Ok(drafts)
    }

    async fn measure(&mut self, cases: Vec<Case>) -> Result<Vec<MeasuredCase>> {
        let before = self.examiner.ask("measuring the cases", &self.subject, &cases, 0..1).await?;
        Ok(cases
            .into_iter()
            .zip(before)
            .map(|(case, before)| MeasuredCase { case, before })
            .collect())
    }

    /// A training case is held against a skill only if it fails twice.
    async fn begin_training(&mut self) -> Result<()> {
        let Split { train, held_out } = &self.found.split;
        let failed = train.iter().filter(|measured| !measured.before.is_right());
        let mut failed: Vec<_> = failed.map(|measured| measured.case.clone()).collect();
        if !self
            .examiner
            .can_afford(failed.len() + 1 + train.len() + held_out.len() + 2 * TARGET_SAMPLES)
        {
            failed.clear();
        }
        let mut again = self
            .examiner
            .ask("running the failed cases again", &self.subject, &failed, 1..2)
            .await?
            .into_iter();
        let pair = |MeasuredCase { case, before }: &MeasuredCase| {
            let steady = if before.is_right() { None } else { again.next() };
            let steady = vec![steady.unwrap_or_else(|| before.clone())];
            Paired { case: case.clone(), before: steady.clone(), after: steady }
        };
        let target =
            self.found.target_before.iter().take(rounds::TARGET_SAMPLES).cloned().collect();
        self.found.best =
            ScoredEdits { edits: Vec::new(), target, train: train.iter().map(pair).collect() };
        Ok(())
    }

    /// Checks the edits on the held-out cases. The edits are final by now, so this check cannot
    /// influence them.
    async fn check(&mut self) -> Result<()> {
        let (original, edited) =
            (self.subject.clone(), self.subject.with_edits(&self.found.best.edits)?);
        let (targets, fresh) =
            (Vec::from_iter(self.question.target.clone()), rounds::TARGET_SAMPLES);
        let after = self.examiner.ask(
            "sending your request again",
            &edited,
            &targets,
            fresh..fresh + TARGET_SAMPLES,
        );
        self.found.target_after = after.await?;
        let mut pairs = self
            .examiner
            .pair("checking the held-out cases", &edited, &self.found.split.held_out)
            .await?;
        self.examiner.confirm(&original, &edited, &mut pairs).await?;
        self.found.held_out = pairs;

        let is_promising = proof::net_gain(&self.found.held_out) > 0
            && proof::harm(&self.found.held_out).is_none();
        if self.found.looks() > 1
            && is_promising
            && self.found.p_value() > SIGNIFICANCE
            && self.examiner.can_afford(3 * ALL_DRAFTS)
        {
            let drafts = self.draft(&[]).await?;
            let more = self.measure(drafts).await?;
            let mut pairs = self.examiner.pair("checking more cases", &edited, &more).await?;
            self.examiner.confirm(&original, &edited, &mut pairs).await?;
            self.found.split.held_out.extend(more);
            self.found.held_out.extend(pairs);
        }
        Ok(())
    }
}

/// Whether only their names tell two skills apart. A new description would then have to make
/// something up.
fn do_the_same_job(one: &Skill, other: &Skill) -> bool {
    terms::content_words(&one.description) >= 3
        && terms::tokens(&one.description) == terms::tokens(&other.description)
        && one.parameters == other.parameters
        && one.body == other.body
}
