//! Asks the real model why, by experiment: it varies one thing at a time and watches the pick.

mod conclusion;
mod findings;
mod probes;

use std::collections::HashMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use findings::Explanation;

use self::findings::{BAD_CALL, Conclusion, NO_SKILL, Trial};
use self::probes::{Experiment, Probe, Scene, Table};
use super::logprobs::{self, Chance};
use crate::model::{Client, Model};
use crate::recording::sight::{self, Seen};
use crate::recording::{Offered, Recorded};
use crate::skill::{Library, Skill};
use crate::support::clock::Clock;
use crate::trace::Routing;
use crate::wire::Sampling;

pub struct Inquiry {
    model: Arc<Client>,
    request: Recorded,
    /// Our own skills' names, by those that they have on the wire.
    names: HashMap<String, String>,
    /// The expected skill's description, where the request has only the start of it.
    uncut: Option<String>,
    /// Our router did not offer the expected skill.
    was_withheld: bool,
    clock: Clock,
    samples: usize,
    /// Every order and sentence is tried, however soon the cause is plain.
    pub is_exhaustive: bool,
    pub explanation: Explanation,
}

type Reporter<'a> = &'a (dyn Fn(&Explanation) + Sync);

impl Inquiry {
    /// On a request of our own. `build` makes it for the skills that it should offer: an expected
    /// one that the router lost is among them, to see what the model would do.
    pub fn on_own(
        model: Arc<Client>,
        routed: &Routing,
        build: impl FnOnce(&Client, &[Arc<Skill>]) -> Recorded,
        library: &Library,
        expected: Option<&str>,
        (samples, clock): (usize, &Clock),
    ) -> Self {
        let expected = expected.and_then(|name| library.get(name));
        let mut skills = crate::router::offered(library, routed);
        let mut routing = expected.map(|skill| routed.fate(&skill.name, None));
        if let Some(lost) =
            expected.filter(|skill| !skills.iter().any(|tool| tool.name == skill.name))
        {
            skills.push(lost.clone());
            routing = routing
                .map(|fate| format!("{fate}. It is offered in these experiments all the same"));
        }
        let (request, on_the_wire) =
            (build(&model, &skills), expected.map(|skill| skill.wire_name.as_str()));
        let mut inquiry = Self::on_request(model, request, on_the_wire, samples, clock);
        inquiry.names =
            skills.iter().map(|skill| (skill.wire_name.clone(), skill.name.clone())).collect();
        inquiry.was_withheld = expected
            .is_some_and(|skill| routed.offered().all(|offered| offered.name != skill.name));
        inquiry.explanation.expected = expected.map(|skill| skill.name.clone());
        (inquiry.explanation.routing, inquiry.explanation.is_recorded) = (routing, false);
        inquiry
    }

    /// The server that will be asked.
    pub fn address(&self) -> String {
        self.model.endpoint.base_url.origin().ascii_serialization()
    }

    /// On a request as it went out.
    pub fn on_request(
        model: Arc<Client>,
        request: Recorded,
        expected: Option<&str>,
        samples: usize,
        clock: &Clock,
    ) -> Self {
        let explanation = Explanation {
            query: request.query.clone(),
            model: model.name().to_owned(),
            expected: expected.map(str::to_owned),
            routing: expected.map(|name| request.routing().fate(name, None)),
            is_recorded: true,
            requests: samples
                + usize::from(request.protocol.has_logprobs())
                + probes::most_experiments(&request, expected),
            ..Explanation::default()
        };
        let (names, uncut, was_withheld, is_exhaustive) = Default::default();
        Self {
            model,
            request,
            names,
            uncut,
            was_withheld,
            is_exhaustive,
            clock: clock.clone(),
            samples,
            explanation,
        }
    }

    /// The user's own copy of the expected skill tells whether the host cut its description.
    pub fn knowing(mut self, local: Option<&Arc<Skill>>) -> Self {
        let cut = local.filter(|skill| sight::sighting(skill, &self.request).seen == Seen::Cut);
        self.uncut = cut.map(|skill| skill.description.clone());
        self
    }

    /// Reports after every request. When stopped, it returns what it has.
    pub async fn run(
        mut self,
        cancel: &CancellationToken,
        report: impl Fn(&Explanation) + Sync,
    ) -> Explanation {
        let concluded = cancel.run_until_cancelled(self.experiment(&report)).await;
        (self.explanation.stopped, self.explanation.conclusion) =
            (concluded.is_none(), concluded.flatten());
        self.explanation
    }

    async fn experiment(&mut self, report: Reporter<'_>) -> Option<Conclusion> {
        let (request, names, uncut) =
            (self.request.clone(), self.names.clone(), self.uncut.clone());
        for number in 1..=self.samples {
            let (trial, _) =
                self.trial(format!("sample {number}"), &request, Sampling::Streamed, None).await;
            let unreachable = number == 1 && trial.error.is_some();
            self.explanation.samples.push(trial);
            if unreachable {
                return None;
            }
            report(&self.explanation);
        }
        self.explanation.winner = self.explanation.spread().first().map(|(pick, _)| pick.clone());
        let weighed = self.weigh_names(&request).await;
        self.explanation.no_probabilities = weighed.as_ref().err().cloned();
        self.explanation.probabilities = Some(weighed.unwrap_or_default());

        let said =
            self.explanation.usual_sample().map(|sample| sample.text.clone()).unwrap_or_default();
        let [expected, winner] = [&self.explanation.expected, &self.explanation.winner]
            .map(|name| self.offered(&request, name));
        let scene = Scene {
            request: &request,
            expected,
            winner,
            said: &said,
            uncut: uncut.as_deref(),
            names: &names,
        };
        if self.is_exhaustive {
            self.try_all(scene.experiments(Probe::Orders), report).await;
            self.try_all(scene.experiments(Probe::Sentences), report).await;
        }
        if let Some(plain) =
            conclusion::without_experiments(&self.explanation, &scene, self.was_withheld)
        {
            return Some(plain);
        }
        let is_wrong = expected.is_some() && self.explanation.expected != self.explanation.winner;
        for probe in if is_wrong { scene.probes() } else { vec![Probe::Orders, Probe::Sentences] } {
            let mut tried = self.try_all(scene.experiments(probe), report).await;
            let flip = tried.iter().find(|trial| is_wrong && trial.gives_expected);
            if let Some(cause) =
                flip.and_then(|trial| conclusion::shown_by(probe, trial, &self.explanation))
            {
                tried.extend(self.try_all(scene.follow_up(probe), report).await);
                return Some(conclusion::of_experiments(cause, &tried, &self.explanation, &scene));
            }
        }
        conclusion::when_none_flipped(&self.explanation, &scene)
    }

    async fn try_all(&mut self, experiments: Vec<Experiment>, report: Reporter<'_>) -> Vec<Trial> {
        let mut tried = Vec::new();
        for Experiment { change, skill, request, table, stand_in } in experiments {
            let is_same = |trial: &&Trial| trial.change == change && trial.skill == skill;
            if let Some(known) = self.explanation.variations().find(is_same) {
                tried.push(known.clone());
                continue;
            }
            report(&self.explanation);
            let has_chances =
                self.explanation.probabilities.as_ref().is_some_and(|chances| !chances.is_empty());
            let sampling =
                if has_chances { Sampling::WithLogprobs } else { request.shortest_sampling() };
            let trial = Trial {
                skill,
                ..self.trial(change, &request, sampling, stand_in.as_ref()).await.0
            };
            tried.push(trial.clone());
            match table {
                Table::Probes => self.explanation.experiments.push(trial),
                Table::Orders => self.explanation.orders.push(trial),
                Table::Sentences => self.explanation.sentences.push(trial),
            }
        }
        tried
    }

    /// How close the other names came, or why that cannot be told.
    async fn weigh_names(&mut self, request: &Recorded) -> Result<Vec<Chance>, String> {
        let protocol = request.protocol;
        if !protocol.has_logprobs() {
            return Err(format!(
                "The {} protocol gives no log-probabilities for a tool's name.",
                protocol.name()
            ));
        }
        let (trial, chances) =
            self.trial(String::new(), request, Sampling::WithLogprobs, None).await;
        self.explanation.probability = trial.probability;
        chances.ok_or_else(|| {
            let cause = trial.error.map(|error| format!(" {error}")).unwrap_or_default();
            format!("The server gave no log-probabilities for a tool's name.{cause}")
        })
    }

    /// `stand_in` is a name that the request has in place of another.
    async fn trial(
        &mut self,
        change: String,
        request: &Recorded,
        sampling: Sampling,
        stand_in: Option<&[String; 2]>,
    ) -> (Trial, Option<Vec<Chance>>) {
        let reply = self.model.sample(&request.outgoing(&self.model, sampling)).await;
        self.explanation.made += 1;
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => {
                return (Trial { change, error: Some(error.message), ..Trial::default() }, None);
            }
        };
        let name_of = |sent: &str| {
            let own = stand_in.filter(|[other, _]| other == sent).map_or(sent, |[_, own]| own);
            self.names.get(own).map_or(own, String::as_str).to_owned()
        };
        let picked = request.picks(&reply, &self.clock).into_iter().next();
        let offered: Vec<_> = request.offer.iter().map(|item| item.name.as_str()).collect();
        let chances = picked.as_ref().and_then(|pick| {
            logprobs::chances(&request.protocol.logprobs(&reply.raw), &pick.name, &offered)
        });
        let Explanation { expected, winner, .. } = &self.explanation;
        let is_expected = |chance: &&Chance| matches!(&chance.skills[..], [only] if Some(name_of(only)) == *expected);
        let pick = Some(match &picked {
            Some(pick) => name_of(&pick.name),
            None if reply.bad_call.is_some() => BAD_CALL.to_owned(),
            None => NO_SKILL.to_owned(),
        });
        let trial = Trial {
            change,
            flipped: winner.is_some() && pick != *winner,
            gives_expected: pick == *expected,
            probability: chances
                .iter()
                .flatten()
                .find(is_expected)
                .map(|chance| chance.probability),
            arguments: picked
                .map(|pick| pick.arguments)
                .filter(|_| sampling != Sampling::UntilFirstName),
            written_call: request.written_call(&reply).map(name_of),
            text: reply.text,
            pick,
            ..Trial::default()
        };
        (trial, chances)
    }

    fn offered<'a>(&self, request: &'a Recorded, name: &Option<String>) -> Option<&'a Offered> {
        request
            .offer
            .iter()
            .find(|item| Some(self.names.get(&item.name).unwrap_or(&item.name)) == name.as_ref())
    }
}
