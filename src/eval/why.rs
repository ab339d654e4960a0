//! Asks the real model why, by experiment: it varies one thing at a time and watches the pick.

use std::sync::Arc;

use serde::Serialize;
use tokio_util::sync::CancellationToken;
use unicode_segmentation::UnicodeSegmentation;

use super::logprobs::{self, Chance};
use crate::model::{Client, Model};
use crate::skill::{Library, Skill};
use crate::support::text;
use crate::trace::Routing;
use crate::wire::{Prompt, Sampling};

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
    /// Without its tools, which the experiments vary.
    prompt: Prompt,
    skills: Vec<Arc<Skill>>,
    samples: usize,
    pub explanation: Explanation,
}

fn sentences(skill: &Skill) -> Vec<String> {
    text::squeeze(&skill.description).split_sentence_bounds().map(str::to_owned).collect()
}

impl Inquiry {
    /// An expected skill that the router lost is offered all the same, to see what the model would do.
    pub fn new(
        model: Arc<Client>,
        (prompt, routed): (Prompt, &Routing),
        library: &Library,
        expected: Option<&str>,
        samples: usize,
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
        let count = |skill: &Skill| sentences(skill).len().min(MOST_SENTENCES);
        let longest_other = skills
            .iter()
            .filter(|tool| expected.is_none_or(|skill| skill.name != tool.name))
            .map(|tool| count(tool))
            .max();
        let requests = samples
            + usize::from(model.server().protocol.has_logprobs())
            + ORDERS
            + longest_other.unwrap_or_default()
            + expected.map_or(0, |skill| count(skill));
        let (query, expected) = (routed.query.clone(), expected.map(|skill| skill.name.clone()));
        let explanation = Explanation {
            query,
            model: model.name().to_owned(),
            expected,
            routing,
            requests,
            ..Explanation::default()
        };
        Self { model, prompt, skills, samples, explanation }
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
        let skills = self.skills.clone();
        for number in 1..=self.samples {
            let (trial, _) =
                self.trial(format!("sample {number}"), &skills, Sampling::UntilFirstName).await;
            let unreachable = number == 1 && trial.error.is_some();
            self.explanation.samples.push(trial);
            if unreachable {
                return;
            }
            report(&self.explanation);
        }
        self.explanation.winner = self.explanation.spread().first().map(|(pick, _)| pick.clone());
        let (orders, removals) = (self.reorderings(), self.removals());
        let weighed = self.weigh_names().await;
        self.explanation.requests = self.explanation.made + orders.len() + removals.len();
        self.explanation.no_probabilities = weighed.as_ref().err().cloned();
        self.explanation.probabilities = Some(weighed.unwrap_or_default());
        for (change, skills) in orders {
            report(&self.explanation);
            let (trial, _) = self.trial(change, &skills, Sampling::UntilFirstName).await;
            self.explanation.orders.push(trial);
        }
        for (at, sentence, shorter) in removals {
            report(&self.explanation);
            let (mut skills, skill) = (skills.clone(), Some(shorter.name.clone()));
            skills[at] = Arc::new(shorter);
            let (trial, _) = self.trial(sentence, &skills, Sampling::UntilFirstName).await;
            self.explanation.sentences.push(Trial { skill, ..trial });
        }
    }

    /// How close the other names came, or why that cannot be told.
    async fn weigh_names(&mut self) -> Result<Vec<Chance>, String> {
        let (protocol, skills) = (self.model.server().protocol, self.skills.clone());
        if !protocol.has_logprobs() {
            return Err(format!(
                "The {} protocol gives no log-probabilities for a tool's name.",
                protocol.name()
            ));
        }
        let (trial, raw) = self.trial(String::new(), &skills, Sampling::WithLogprobs).await;
        let offered: Vec<_> = skills.iter().map(|tool| tool.wire_name.as_str()).collect();
        let picked = skills.iter().find(|tool| Some(&tool.name) == trial.pick.as_ref());
        let tokens = protocol.logprobs(&raw);
        picked.and_then(|tool| logprobs::chances(&tokens, &tool.wire_name, &offered)).ok_or_else(
            || {
                let cause = trial.error.map(|error| format!(" {error}")).unwrap_or_default();
                format!("The server gave no log-probabilities for a tool's name.{cause}")
            },
        )
    }

    async fn trial(
        &mut self,
        change: String,
        skills: &[Arc<Skill>],
        sampling: Sampling,
    ) -> (Trial, String) {
        self.prompt.tools = skills.iter().map(|skill| skill.tool()).collect();
        let reply = self.model.send(&self.model.prepare(&self.prompt, sampling), &|_| {}).await;
        self.explanation.made += 1;
        let name_of = |wire_name: &String| {
            let skill = skills.iter().find(|tool| tool.wire_name == *wire_name);
            skill.map_or(wire_name, |tool| &tool.name).clone()
        };
        let pick = reply.as_ref().ok().map(|reply| match reply.calls.first() {
            Some(call) => name_of(&call.name),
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

    fn position(&self, name: &Option<String>) -> Option<usize> {
        self.skills.iter().position(|tool| Some(&tool.name) == name.as_ref())
    }

    fn reorderings(&self) -> Vec<(String, Vec<Arc<Skill>>)> {
        let tools = &self.skills;
        let moved = |from: usize, to: usize, place: &str| {
            let mut moved = tools.clone();
            let skill = moved.remove(from);
            moved.insert(to, skill);
            (from != to).then(|| (format!("{} {place}", tools[from].name), moved))
        };
        let orders: [_; ORDERS] = [
            (tools.len() > 1)
                .then(|| ("reversed".to_owned(), tools.iter().rev().cloned().collect())),
            self.position(&self.explanation.expected).and_then(|at| moved(at, 0, "first")),
            self.position(&self.explanation.winner)
                .and_then(|at| moved(at, tools.len() - 1, "last")),
        ];
        orders.into_iter().flatten().collect()
    }

    /// The winner and the expected skill, each without one sentence at a time.
    fn removals(&self) -> Vec<(usize, String, Skill)> {
        let mut subjects: Vec<_> = [&self.explanation.winner, &self.explanation.expected]
            .into_iter()
            .filter_map(|name| self.position(name))
            .collect();
        subjects.dedup();
        let mut removals = Vec::new();
        for at in subjects {
            let skill = &self.skills[at];
            let all = sentences(skill);
            for (index, sentence) in all.iter().enumerate().take(MOST_SENTENCES) {
                let description =
                    [&all[..index], &all[index + 1..]].concat().concat().trim().to_owned();
                removals.push((
                    at,
                    sentence.trim().to_owned(),
                    Skill { description, ..Skill::clone(skill) },
                ));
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
            ("Router".to_owned(), Vec::from_iter(self.routing.clone())),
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
