//! Asks the real model why, by experiment: it varies one thing at a time and watches the pick.

mod conclusion;
mod findings;
mod probes;
mod text;
mod trials;

use std::collections::HashMap;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

pub use findings::{Cause, Conclusion, Culprit, OtherStep, WhyReport};
pub use text::Section;

use self::findings::NO_SKILL;
use self::probes::{Experiment, Probe, Scene};
use super::answerer::Sampler;
use super::binding::BoundSkill;
use super::cases::Case;
use super::run::{self, names_or_none};
use super::subject::Subject;
use crate::recording::Recorded;
use crate::recording::sight::Seen;

/// A change that gains a smaller share of the replies is given up.
const LEAST_GAIN: f64 = 0.3;
/// How often the unchanged request is asked before we say that it varies, or that it does not.
const SAMPLES_TO_SETTLE: usize = 8;
/// How many requests the experiments usually take after the first samples.
const USUAL_REQUESTS: usize = 30;
const MOST_REQUESTS: usize = 150;

pub struct Inquiry {
    subject: Subject,
    sampler: Sampler,
    /// With no `expect`, the experiments look for whatever moves the pick.
    case: Case,
    expected: Option<BoundSkill>,
    samples: usize,
    /// Whether every order and sentence is tried, even after a cause is found.
    pub is_exhaustive: bool,
    pub explanation: WhyReport,
    /// How often each request was asked, by its change.
    asked: HashMap<String, usize>,
    tests: Tests,
    failures: usize,
}

/// Counts the changes that were tested. Each must pass a stricter significance level than the one
/// before.
#[derive(Default)]
struct Tests {
    for_a_cause: usize,
    /// These tests run only once a cause is shown, so they are counted separately.
    to_narrow_it: usize,
}

/// The experiments cannot go on, so nothing more is concluded.
struct Halted;

type Reporter<'a> = &'a (dyn Fn(&WhyReport) + Sync);

impl Inquiry {
    pub const SAMPLES: usize = 3;

    pub fn new(subject: Subject, case: Case, samples: usize) -> Result<Self> {
        let sampler = subject.sampler()?.clone();
        subject.check(&case)?;
        let expected = case.expected().first().map(|name| subject.find(name)).transpose()?;
        let explanation = WhyReport {
            query: case.query.clone(),
            model: sampler.answerer.name().to_owned(),
            expected: case
                .expect
                .as_ref()
                .map(|names| names.first().cloned().unwrap_or(NO_SKILL.into())),
            requests: samples + MOST_REQUESTS,
            notes: subject.notes.clone(),
            ..WhyReport::default()
        };
        let (asked, tests, failures, is_exhaustive) = Default::default();
        Ok(Self {
            subject,
            sampler,
            case,
            expected,
            samples,
            is_exhaustive,
            explanation,
            asked,
            tests,
            failures,
        })
    }

    pub fn sampler(&self) -> &Sampler {
        &self.sampler
    }

    /// Whether the model must be asked. If a recorded request lacks the expected skill, that alone
    /// is the answer.
    pub async fn needs_the_model(&self) -> bool {
        let (Some(own), Ok(prepared)) = (&self.expected, self.subject.prepare(&self.case).await)
        else {
            return true;
        };
        let entry = own.entry().and_then(|entry| prepared.request.as_ref()?.find(entry));
        entry.is_some() || self.subject.our_routing(&prepared).is_some()
    }

    /// Estimates the number of requests. A model whose picks do not vary needs fewer.
    pub fn usual_requests(&self) -> usize {
        self.samples + USUAL_REQUESTS
    }

    pub fn usual_tokens(&self) -> u64 {
        self.usual_requests() as u64 * self.subject.tokens_per_request()
    }

    /// Reports after every request. When stopped, it returns what it has.
    pub async fn run(
        mut self,
        cancel: &CancellationToken,
        report: impl Fn(&WhyReport) + Sync,
    ) -> WhyReport {
        let concluded = cancel.run_until_cancelled(self.experiment(&report)).await;
        self.explanation.stopped = concluded.is_none();
        self.explanation.conclusion = concluded.and_then(Result::ok);
        self.explanation.warnings = self.sampler.warnings();
        self.explanation.tokens_spent = self.sampler.spending().tokens;
        self.explanation
    }

    async fn experiment(&mut self, report: Reporter<'_>) -> Result<Conclusion, Halted> {
        let (subject, expected) = (self.subject.clone(), self.expected.clone());
        let prepared =
            subject.prepare(&self.case).await.map_err(|error| self.halt(format!("{error:#}")))?;
        let mut request = prepared.request.clone().ok_or(Halted)?;
        let our_routing = subject.our_routing(&prepared);
        self.explanation.is_recorded = our_routing.is_none();
        if let Some(own) = &expected {
            let fate = our_routing.map(|routing| routing.fate(own.name(), None));
            let entry = own.entry().and_then(|entry| request.find(entry));
            self.explanation.routing =
                fate.or_else(|| Some(conclusion::place_in(&request, own, entry?)));
            match (entry, our_routing) {
                (Some(_), _) => {}
                (None, None) => return Ok(conclusion::not_in_the_request(own)),
                // Offering the skill shows whether the router alone is at fault.
                (None, Some(_)) => {
                    request = request.with_tool(own.skill.tool());
                    self.sample_unchanged(&request, self.samples, report).await?;
                    return Ok(conclusion::lost_by_our_router(own, &self.explanation));
                }
            }
        }

        self.sample_unchanged(&request, self.samples, report).await?;
        let recorded = subject.recorded_picks(&self.case).map(|picks| {
            let names = Vec::from_iter(picks.iter().map(|pick| pick.name.clone()));
            let is_valid = picks.iter().flat_map(run::schema_problems).next().is_none();
            (self.case.accepts(&names) && is_valid, names_or_none(&names))
        });
        let was_wrong = recorded.as_ref().is_some_and(|(was_right, _)| !was_right);
        self.explanation.recorded_pick = recorded.map(|(_, pick)| pick);
        if self.explanation.varies() || was_wrong && self.explanation.right().is_most() {
            self.sample_unchanged(&request, SAMPLES_TO_SETTLE, report).await?;
        }
        self.weigh_names(&request, report).await;

        let usual_miss = self.explanation.usual_miss().cloned();
        let rival = usual_miss.as_ref().map_or(&self.explanation.winner, |miss| &miss.pick);
        let entry_of = |name: &str| request.find(subject.get(name)?.entry()?);
        let scene = Scene {
            subject: &subject,
            request: &request,
            expected: expected.as_ref().and_then(|own| request.find(own.entry()?)),
            rival: rival.as_deref().and_then(entry_of),
            said: usual_miss.as_ref().map_or("", |miss| &miss.text),
            uncut: expected
                .as_ref()
                .filter(|own| own.sighting.seen == Seen::Cut && own.file().is_some())
                .map(|own| own.skill.description.as_str()),
        };
        if self.is_exhaustive {
            for experiment in self.possible(orders_and_sentences(&scene)).await {
                self.try_once(&experiment, report).await?;
            }
        }
        if let Some(plain) = conclusion::without_experiments(&self.explanation, &scene) {
            return Ok(plain);
        }
        if self.explanation.is_wrong() {
            if let Some(found) = self.find_cause(&scene, report).await? {
                return Ok(found);
            }
        } else if !self.explanation.varies() {
            for experiment in self.possible(orders_and_sentences(&scene)).await {
                self.test(&experiment, &request, |tests| &mut tests.for_a_cause, report).await?;
            }
        }
        // A failed request might have been the one that showed the cause.
        if self.explanation.first_error().is_some() {
            return Err(Halted);
        }
        Ok(conclusion::when_no_change_helped(&self.explanation, &scene))
    }

    async fn find_cause(
        &mut self,
        scene: &Scene<'_>,
        report: Reporter<'_>,
    ) -> Result<Option<Conclusion>, Halted> {
        // No change could gain enough on a request that is mostly answered rightly.
        if self.explanation.right().share() > 1.0 - LEAST_GAIN {
            return Ok(None);
        }
        // Where the picks vary, one try can miss a change that helps, so each gets a second.
        for _ in 0..2 {
            for probe in scene.probes() {
                for experiment in self.possible(scene.experiments(probe)).await {
                    let Some(cause) = conclusion::shown_by(probe, &experiment, &self.explanation)
                    else {
                        self.try_once(&experiment, report).await?;
                        continue;
                    };
                    if self
                        .test(&experiment, scene.request, |tests| &mut tests.for_a_cause, report)
                        .await?
                    {
                        let narrower =
                            self.narrow(scene.follow_up(probe), scene.request, report).await?;
                        let shown = [experiment].into_iter().chain(narrower).collect::<Vec<_>>();
                        return Ok(Some(conclusion::of_experiments(
                            cause,
                            &shown,
                            &self.explanation,
                            scene,
                        )));
                    }
                }
            }
            self.sample_unchanged(scene.request, SAMPLES_TO_SETTLE, report).await?;
            if !self.explanation.varies() {
                break;
            }
        }
        Ok(None)
    }

    /// Keeps the experiments that this model or agent can run.
    async fn possible(&mut self, experiments: Vec<Experiment>) -> Vec<Experiment> {
        let mut possible = Vec::new();
        for experiment in experiments {
            let what = match &experiment.skill {
                Some(skill) => format!("{skill} without one sentence"),
                None => experiment.change.clone(),
            };
            match self.sampler.admits(&experiment.request, &what).await {
                true => possible.push(experiment),
                false => self.explanation.is_partial = true,
            }
        }
        possible
    }

    /// Returns the narrower changes that help too. A sentence or a parameter is blamed only if its
    /// own test passes.
    async fn narrow(
        &mut self,
        experiments: Vec<Experiment>,
        unchanged: &Recorded,
        report: Reporter<'_>,
    ) -> Result<Vec<Experiment>, Halted> {
        let mut helpful = Vec::new();
        for experiment in self.possible(experiments).await {
            if experiment.culprit.is_none() {
                let helps =
                    self.try_once(&experiment, report).await?.is_hit && !self.explanation.varies();
                helpful.extend(helps.then_some(experiment));
            } else if self
                .test(&experiment, unchanged, |tests| &mut tests.to_narrow_it, report)
                .await?
            {
                return Ok(vec![experiment]);
            }
        }
        Ok(helpful)
    }
}

fn orders_and_sentences(scene: &Scene) -> Vec<Experiment> {
    [Probe::Orders, Probe::Sentences]
        .into_iter()
        .flat_map(|probe| scene.experiments(probe))
        .collect()
}
