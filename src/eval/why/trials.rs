//! Asks the model, counts its replies, and tells a real change from chance.
//!
//! Each change is tried once. One that seems to help is then asked again, and counts only if those
//! fresh replies beat the unchanged request's by more than chance would.

use super::findings::{BAD_CALL, NO_SKILL, Table, Trial};
use super::probes::{self, Experiment};
use super::{Halted, Inquiry, LEAST_GAIN, Reporter, Tests};
use crate::eval::chance::{SIGNIFICANCE, Tally};
use crate::eval::logprobs::{self, Chance};
use crate::eval::run;
use crate::recording::Recorded;
use crate::wire::Sampling;

/// A change is tested after each of these numbers of new replies, until the result is clear.
const LOOKS: [usize; 3] = [5, 10, 20];
const MOST_FAILURES: usize = 3;

impl Inquiry {
    /// Whether a change helps by more than chance would. The first reply, which made it look
    /// promising, is not counted.
    pub(super) async fn test(
        &mut self,
        experiment: &Experiment,
        unchanged: &Recorded,
        family: fn(&mut Tests) -> &mut usize,
        report: Reporter<'_>,
    ) -> Result<bool, Halted> {
        let was_tried = self.explanation.variation(&experiment.change, &experiment.skill).is_some();
        let mut known = self.try_once(experiment, report).await?;
        if was_tried && known.replies == (Tally { hits: 0, of: 1 }) && self.explanation.varies() {
            self.ask_again(experiment, report).await?;
            known = self.try_once(experiment, report).await?;
        }
        if known.replies.hits == 0 || known.replies.of > 2 {
            return Ok(known.confirmed);
        }
        let tested = family(&mut self.tests);
        *tested += 1;
        // These levels add up to at most `SIGNIFICANCE`, however many changes are tested.
        let level = SIGNIFICANCE / (*tested * (*tested + 1) * LOOKS.len()) as f64;
        let mut fresh = Vec::new();
        for look in LOOKS {
            while fresh.len() < look {
                fresh.extend(self.ask_again(experiment, report).await?);
                if fresh == [false, false] {
                    return Ok(false);
                }
            }
            self.sample_unchanged(unchanged, look, report).await?;
            let (before, after) =
                (self.explanation.hits_unchanged(), Tally::from_iter(fresh.clone()));
            if after.chance_of_beating(before) <= level {
                self.explanation
                    .variation_mut(&experiment.change, &experiment.skill)
                    .into_iter()
                    .for_each(|trial| trial.confirmed = true);
                return Ok(true);
            }
            if after.share() - before.share() < LEAST_GAIN {
                break;
            }
        }
        Ok(false)
    }

    /// Returns the result of a change, and sends its request if there is no result yet.
    pub(super) async fn try_once(
        &mut self,
        experiment: &Experiment,
        report: Reporter<'_>,
    ) -> Result<Trial, Halted> {
        if let Some(known) = self.explanation.variation(&experiment.change, &experiment.skill) {
            return Ok(known.clone());
        }
        let has_chances = self.explanation.probability.is_some();
        let sampling = if has_chances { Sampling::WithLogprobs } else { Sampling::Streamed };
        let (trial, _) = self.ask(experiment, sampling).await;
        let table = match experiment.table {
            Table::Probes => &mut self.explanation.experiments,
            Table::Orders => &mut self.explanation.orders,
            Table::Sentences => &mut self.explanation.sentences,
        };
        table.push(trial.clone());
        self.go_on(&trial, report).map(|()| trial)
    }

    /// Sends the request again, and returns whether the pick was a hit, unless the request failed.
    async fn ask_again(
        &mut self,
        experiment: &Experiment,
        report: Reporter<'_>,
    ) -> Result<Option<bool>, Halted> {
        let (trial, _) = self.ask(experiment, Sampling::Streamed).await;
        if let Some(known) = self.explanation.variation_mut(&experiment.change, &experiment.skill) {
            known.replies.hits += trial.replies.hits;
            known.replies.of += trial.replies.of;
            known.error = known.error.take().or(trial.error.clone());
        }
        self.go_on(&trial, report).map(|()| trial.pick.is_some().then_some(trial.is_hit))
    }

    pub(super) async fn sample_unchanged(
        &mut self,
        request: &Recorded,
        count: usize,
        report: Reporter<'_>,
    ) -> Result<(), Halted> {
        let unchanged = Experiment::of(String::new(), request.clone());
        while self.explanation.right().of < count {
            let change = format!("sample {}", self.explanation.samples.len() + 1);
            let trial = Trial { change, ..self.ask(&unchanged, Sampling::Streamed).await.0 };
            self.explanation.samples.push(trial.clone());
            self.explanation.winner =
                self.explanation.spread().first().map(|(pick, _)| pick.clone());
            if self.explanation.winner.is_none() {
                return Err(Halted);
            }
            self.go_on(&trial, report)?;
        }
        Ok(())
    }

    fn go_on(&mut self, last: &Trial, report: Reporter<'_>) -> Result<(), Halted> {
        report(&self.explanation);
        self.failures += usize::from(last.error.is_some());
        if self.explanation.made >= self.explanation.requests {
            return Err(self.halt(format!(
                "The result is still unclear after {} requests.",
                self.explanation.made
            )));
        }
        if self.failures >= MOST_FAILURES { Err(Halted) } else { Ok(()) }
    }

    pub(super) fn halt(&mut self, reason: String) -> Halted {
        self.explanation.error = Some(reason);
        Halted
    }

    /// How close the other names came, or why that cannot be told.
    pub(super) async fn weigh_names(&mut self, request: &Recorded, report: Reporter<'_>) {
        let protocol = request.protocol;
        let mut missing = format!(
            "The {} protocol gives no log-probabilities for a tool's name.",
            protocol.name()
        );
        let mut chances = None;
        if protocol.has_logprobs() {
            let experiment = Experiment::of("probabilities".into(), request.clone());
            let trial;
            (trial, chances) = self.ask(&experiment, Sampling::WithLogprobs).await;
            self.explanation.probability = trial.probability;
            let cause = trial.error.map(|error| format!(" {error}")).unwrap_or_default();
            missing = format!("The server gave no log-probabilities for a tool's name.{cause}");
        }
        self.explanation.no_probabilities = chances.is_none().then_some(missing);
        self.explanation.probabilities = Some(chances.unwrap_or_default());
        report(&self.explanation);
    }

    async fn ask(
        &mut self,
        experiment: &Experiment,
        sampling: Sampling,
    ) -> (Trial, Option<Vec<Chance>>) {
        let Experiment { change, skill, request, renamed, .. } = experiment;
        let asked = self.asked.entry(format!("{skill:?} {change}")).or_default();
        let number = std::mem::replace(asked, *asked + 1);
        let blank = Trial { change: change.clone(), skill: skill.clone(), ..Trial::default() };
        let sample = self.sampler.sample(request, sampling, number).await;
        self.explanation.made += 1;
        let reply = match sample {
            Ok(sample) => sample.reply,
            Err(error) => return (Trial { error: Some(error.message), ..blank }, None),
        };
        let name_of = |sent: &str| {
            let entry = renamed.as_deref().filter(|_| sent == probes::NEUTRAL_NAME).unwrap_or(sent);
            self.subject.name_of(entry).to_owned()
        };
        let picks = request.picks(&reply, &self.subject.clock);
        let names: Vec<_> = picks.iter().map(|pick| name_of(&pick.name)).collect();
        let is_right =
            reply.bad_call.is_none() && self.case.expect.is_some() && self.case.accepts(&names);
        let is_expected = |name: &String| self.case.expected().contains(name);
        let at = names.iter().position(is_expected).unwrap_or_default();
        let picked = picks.get(at);
        let pick = Some(match names.get(at) {
            Some(name) => name.clone(),
            None if reply.bad_call.is_some() => BAD_CALL.to_owned(),
            None => NO_SKILL.to_owned(),
        });
        let offered: Vec<_> = request.offer.iter().map(|item| item.name.as_str()).collect();
        let chances = picked.filter(|_| sampling == Sampling::WithLogprobs).and_then(|pick| {
            logprobs::chances(&request.protocol.logprobs(&reply.raw), &pick.name, &offered)
        });
        let is_its =
            |chance: &&Chance| matches!(&chance.skills[..], [only] if is_expected(&name_of(only)));
        let flipped = self.explanation.winner.is_some() && pick != self.explanation.winner;
        let is_hit = if self.explanation.is_wrong() { is_right } else { flipped };
        let problems = Vec::from_iter(picked.into_iter().flat_map(run::schema_problems));
        let trial = Trial {
            pick,
            is_right,
            flipped,
            is_hit,
            replies: Tally::from_iter([is_hit]),
            probability: chances.iter().flatten().find(is_its).map(|chance| chance.probability),
            arguments: picked.map(|pick| pick.arguments.clone()),
            invalid: problems.iter().copied().map(run::describe_problem).collect(),
            faulty_parameter: problems.first().copied().map(run::parameter_of),
            written_call: request.written_call(&reply).map(name_of),
            text: reply.text.clone(),
            ..blank
        };
        (trial, chances)
    }
}
