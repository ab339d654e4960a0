//! Asks the real model why, by experiment: it varies one thing at a time and watches the pick.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use tokio_util::sync::CancellationToken;
use unicode_segmentation::UnicodeSegmentation;

use super::logprobs::{self, Chance};
use crate::model::{Client, Model};
use crate::recording::{Offered, Recorded};
use crate::skill::{Library, Skill};
use crate::support::clock::Clock;
use crate::support::text;
use crate::trace::Routing;
use crate::wire::Sampling;

const NO_SKILL: &str = "(no skill)";
const BAD_CALL: &str = "(a call that the server refused)";
const ORDERS: usize = 3;
/// Of each description, so that a long one cannot run up a bill.
const MOST_SENTENCES: usize = 8;

#[derive(Clone, Serialize)]
pub struct Trial {
    pub change: String,
    /// The skill whose description was shortened, if one was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// `None` when the request failed, which is never counted as an answer.
    pub pick: Option<String>,
    pub flipped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct Explanation {
    pub query: String,
    pub model: String,
    pub expected: Option<String>,
    /// What the router did with the expected skill.
    pub routing: Option<String>,
    /// The request is one that went out before, and no router of ours chose its offer.
    pub is_recorded: bool,
    /// At most; it is exact once the winner is known.
    pub requests: usize,
    pub made: usize,
    pub stopped: bool,
    pub winner: Option<String>,
    pub samples: Vec<Trial>,
    pub orders: Vec<Trial>,
    pub sentences: Vec<Trial>,
    pub probabilities: Option<Vec<Chance>>,
    /// Why there are no probabilities, if there are none.
    pub no_probabilities: Option<String>,
}

pub struct Inquiry {
    model: Arc<Client>,
    request: Recorded,
    /// Our own skills' names, by those that they have on the wire.
    names: HashMap<String, String>,
    clock: Clock,
    samples: usize,
    pub explanation: Explanation,
}

fn sentences(item: &Offered) -> Vec<String> {
    let description = text::squeeze(item.description.as_deref().unwrap_or_default());
    description.split_sentence_bounds().map(str::to_owned).collect()
}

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
        let count = |item: &Offered| sentences(item).len().min(MOST_SENTENCES);
        let others = request.offer.iter().filter(|item| Some(item.name.as_str()) != expected);
        let explanation = Explanation {
            query: request.query.clone(),
            model: model.name().to_owned(),
            expected: expected.map(str::to_owned),
            routing: expected.map(|name| request.routing().fate(name, None)),
            is_recorded: true,
            requests: samples
                + usize::from(request.protocol.has_logprobs())
                + ORDERS
                + others.map(count).max().unwrap_or_default()
                + expected.and_then(|name| request.find(name)).map_or(0, count),
            ..Explanation::default()
        };
        Self { model, request, names: HashMap::new(), clock: clock.clone(), samples, explanation }
    }

    /// Reports after every request. When stopped, it returns what it has.
    pub async fn run(
        mut self,
        cancel: &CancellationToken,
        report: impl Fn(&Explanation) + Sync,
    ) -> Explanation {
        self.explanation.stopped =
            cancel.run_until_cancelled(self.experiment(&report)).await.is_none();
        self.explanation
    }

    async fn experiment(&mut self, report: &(impl Fn(&Explanation) + Sync)) {
        let (request, sampling) = (self.request.clone(), self.request.shortest_sampling());
        for number in 1..=self.samples {
            let (trial, _) = self.trial(format!("sample {number}"), &request, sampling).await;
            let unreachable = number == 1 && trial.error.is_some();
            self.explanation.samples.push(trial);
            if unreachable {
                return;
            }
            report(&self.explanation);
        }
        self.explanation.winner = self.explanation.spread().first().map(|(pick, _)| pick.clone());
        let (orders, removals) = (self.reorderings(), self.removals());
        let weighed = self.weigh_names(&request).await;
        self.explanation.requests = self.explanation.made + orders.len() + removals.len();
        self.explanation.no_probabilities = weighed.as_ref().err().cloned();
        self.explanation.probabilities = Some(weighed.unwrap_or_default());
        for (change, variant) in orders {
            report(&self.explanation);
            let (trial, _) = self.trial(change, &variant, sampling).await;
            self.explanation.orders.push(trial);
        }
        for (skill, sentence, variant) in removals {
            report(&self.explanation);
            let (trial, _) = self.trial(sentence, &variant, sampling).await;
            self.explanation.sentences.push(Trial { skill: Some(skill), ..trial });
        }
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
        let (trial, raw) = self.trial(String::new(), request, Sampling::WithLogprobs).await;
        let offered: Vec<_> = request.offer.iter().map(|item| item.name.as_str()).collect();
        let (picked, tokens) = (self.offered(&trial.pick), protocol.logprobs(&raw));
        picked.and_then(|item| logprobs::chances(&tokens, &item.name, &offered)).ok_or_else(|| {
            let cause = trial.error.map(|error| format!(" {error}")).unwrap_or_default();
            format!("The server gave no log-probabilities for a tool's name.{cause}")
        })
    }

    async fn trial(
        &mut self,
        change: String,
        request: &Recorded,
        sampling: Sampling,
    ) -> (Trial, String) {
        let reply = self.model.sample(&request.outgoing(&self.model, sampling)).await;
        self.explanation.made += 1;
        let pick =
            reply.as_ref().ok().map(|reply| match request.picks(reply, &self.clock).first() {
                Some(pick) => self.name_of(&pick.name),
                None if reply.bad_call.is_some() => BAD_CALL.to_owned(),
                None => NO_SKILL.to_owned(),
            });
        let flipped =
            pick.is_some() && self.explanation.winner.is_some() && pick != self.explanation.winner;
        let error = reply.as_ref().err().map(|error| error.message.clone());
        (
            Trial { change, skill: None, pick, flipped, error },
            reply.map(|reply| reply.raw).unwrap_or_default(),
        )
    }

    fn name_of(&self, on_the_wire: &str) -> String {
        self.names.get(on_the_wire).map_or(on_the_wire, String::as_str).to_owned()
    }

    fn offered(&self, name: &Option<String>) -> Option<&Offered> {
        self.request.offer.iter().find(|item| Some(self.name_of(&item.name)) == *name)
    }

    fn reorderings(&self) -> Vec<(String, Recorded)> {
        let (expected, winner) =
            (self.offered(&self.explanation.expected), self.offered(&self.explanation.winner));
        let list_of = |member: &Offered| -> Vec<_> {
            self.request.offer.iter().filter(|item| item.list() == member.list()).collect()
        };
        let moved = |item: &Offered, to_end: bool| {
            let (before, mut order) = (list_of(item), list_of(item));
            order.sort_by_key(|other| std::ptr::eq(*other, item) == to_end);
            let has_moved = before.iter().zip(&order).any(|(old, new)| !std::ptr::eq(*old, *new));
            let change =
                format!("{} {}", self.name_of(&item.name), if to_end { "last" } else { "first" });
            has_moved.then(|| (change, self.request.with_order(&order)))
        };
        let mut reversed =
            expected.or(winner).or(self.request.offer.first()).map(list_of).unwrap_or_default();
        reversed.reverse();
        let orders: [_; ORDERS] = [
            (reversed.len() > 1)
                .then(|| ("reversed".to_owned(), self.request.with_order(&reversed))),
            expected.and_then(|item| moved(item, false)),
            winner.and_then(|item| moved(item, true)),
        ];
        orders.into_iter().flatten().collect()
    }

    /// The winner and the expected skill, each without one sentence at a time.
    fn removals(&self) -> Vec<(String, String, Recorded)> {
        let names = [&self.explanation.winner, &self.explanation.expected];
        let mut subjects: Vec<_> =
            names.into_iter().filter_map(|name| self.offered(name)).collect();
        subjects.dedup_by_key(|item| item.name.clone());
        let mut removals = Vec::new();
        for subject in subjects {
            let all = sentences(subject);
            for (index, sentence) in all.iter().enumerate().take(MOST_SENTENCES) {
                let rest = [&all[..index], &all[index + 1..]].concat().concat();
                let variant = self
                    .request
                    .with_descriptions(|item| std::ptr::eq(item, subject).then(|| rest.trim()));
                removals.push((self.name_of(&subject.name), sentence.trim().to_owned(), variant));
            }
        }
        removals
    }
}

impl Explanation {
    /// Each pick and how often it came, most often first.
    pub fn spread(&self) -> Vec<(String, usize)> {
        let mut spread: Vec<(String, usize)> = Vec::new();
        for pick in self.samples.iter().filter_map(|trial| trial.pick.as_ref()) {
            match spread.iter_mut().find(|(known, _)| known == pick) {
                Some((_, count)) => *count += 1,
                None => spread.push((pick.clone(), 1)),
            }
        }
        spread.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        spread
    }

    pub fn first_error(&self) -> Option<&str> {
        self.samples
            .iter()
            .chain(&self.orders)
            .chain(&self.sentences)
            .find_map(|trial| trial.error.as_deref())
    }

    /// The findings so far, as headings with their lines.
    pub fn sections(&self) -> Vec<(String, Vec<String>)> {
        let line = |trial: &Trial| match (&trial.pick, &trial.error) {
            (Some(pick), _) if trial.flipped => format!("FLIPS to {pick}: {}", trial.change),
            (Some(_), _) => format!("same pick: {}", trial.change),
            (None, error) => format!(
                "request failed: {} ({})",
                trial.change,
                error.as_deref().unwrap_or_default()
            ),
        };
        let spread = self.spread();
        let answered: usize = spread.iter().map(|(_, count)| count).sum();
        let mut samples: Vec<_> =
            spread.iter().map(|(pick, count)| format!("{count} of {answered}  {pick}")).collect();
        samples.extend(self.samples.iter().filter(|trial| trial.error.is_some()).map(line));
        if spread.len() > 1 {
            samples.push("The pick varies by itself, so a single flip below may be chance.".into());
        }
        let probabilities = match self.probabilities.as_deref() {
            Some([]) => Vec::from_iter(self.no_probabilities.clone()),
            chances => chances
                .into_iter()
                .flatten()
                .map(|chance| {
                    format!("{:5.1}%  {}", chance.probability * 100.0, chance.skills.join(" or "))
                })
                .collect(),
        };
        let mut sections = vec![
            (
                if self.is_recorded { "The recorded offer" } else { "Router" }.to_owned(),
                Vec::from_iter(self.routing.clone()),
            ),
            (format!("Picks of {} over repeated samples", self.model), samples),
            ("Probability of each name, given that a tool is called".to_owned(), probabilities),
            ("With the tools in another order".to_owned(), self.orders.iter().map(line).collect()),
        ];
        for trials in self.sentences.chunk_by(|a, b| a.skill == b.skill) {
            sections.push((
                format!(
                    "Without one sentence of {}",
                    trials[0].skill.as_deref().unwrap_or_default()
                ),
                trials.iter().map(line).collect(),
            ));
        }
        sections.retain(|(_, lines)| !lines.is_empty());
        sections
    }
}
