//! What the experiments found, as JSON and as text.

use serde::Serialize;
use serde_json::Value;

use crate::eval::logprobs::Chance;
use crate::support::text;
use crate::wire::describe_written_call;

pub const NO_SKILL: &str = "(no skill)";
pub const BAD_CALL: &str = "(a call that the server refused)";

#[derive(Clone, Default, Serialize)]
pub struct Trial {
    pub change: String,
    /// The skill whose description was shortened, if one was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// `None` when the request failed, which is never counted as an answer.
    pub pick: Option<String>,
    pub arguments: Option<Value>,
    pub text: String,
    /// The tool that the text seems to call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_call: Option<String>,
    pub flipped: bool,
    #[serde(skip)]
    pub gives_expected: bool,
    /// Of the expected skill's name, where the server gave one.
    pub probability: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NeverOffered,
    /// It was cut, or there was none.
    DescriptionUnseen,
    Position,
    RivalWording,
    Name,
    MissingWording,
    /// A sentence of the expected skill's keeps the model from it.
    OwnWording,
    RequiredArgument,
    SystemPrompt,
    CallAsText,
}

#[derive(Clone, Serialize)]
pub struct Conclusion {
    /// `None` where the pick was right, or the experiments found no cause.
    pub cause: Option<Cause>,
    pub summary: String,
    pub evidence: Vec<String>,
    pub next_step: Option<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct Explanation {
    /// There is none until all has run.
    pub conclusion: Option<Conclusion>,
    pub query: String,
    pub model: String,
    pub expected: Option<String>,
    /// What the router did with the expected skill.
    pub routing: Option<String>,
    /// The request is one that went out before, and no router of ours chose its offer.
    pub is_recorded: bool,
    /// At most.
    pub requests: usize,
    pub made: usize,
    pub stopped: bool,
    pub winner: Option<String>,
    pub samples: Vec<Trial>,
    pub experiments: Vec<Trial>,
    pub orders: Vec<Trial>,
    pub sentences: Vec<Trial>,
    /// Of the expected skill's name, in the unchanged request.
    pub probability: Option<f64>,
    pub probabilities: Option<Vec<Chance>>,
    /// Why there are no probabilities, if there are none.
    pub no_probabilities: Option<String>,
}

impl Trial {
    /// The whole reply, as far as one line can hold it.
    pub fn reply(&self) -> Option<String> {
        let said = (!self.text.trim().is_empty())
            .then(|| format!("{:?}", text::clip(&text::squeeze(&self.text), 400)));
        let call = self.pick.as_ref().zip(self.arguments.as_ref());
        let called = call
            .map(|(pick, arguments)| format!("{pick} {}", text::clip(&arguments.to_string(), 400)));
        said.into_iter().chain(called).reduce(|said, called| format!("{said} and {called}"))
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

    pub(super) fn usual_sample(&self) -> Option<&Trial> {
        self.samples.iter().find(|sample| sample.pick.is_some() && sample.pick == self.winner)
    }

    pub(super) fn variations(&self) -> impl Iterator<Item = &Trial> {
        self.experiments.iter().chain(&self.orders).chain(&self.sentences)
    }

    pub fn first_error(&self) -> Option<&str> {
        self.samples.iter().chain(self.variations()).find_map(|trial| trial.error.as_deref())
    }

    /// As in " (get_x: 6% → 71%)".
    pub(super) fn shift(&self, trial: &Trial) -> String {
        let percent = |chance: Option<f64>| {
            chance.map_or("unlisted".into(), |chance| format!("{:.1}%", chance * 100.0))
        };
        match (&self.expected, self.probability.or(trial.probability)) {
            (Some(name), Some(_)) if trial.pick.as_deref() != Some(NO_SKILL) => {
                format!(" ({name}: {} → {})", percent(self.probability), percent(trial.probability))
            }
            _ => String::new(),
        }
    }

    fn line(&self, trial: &Trial) -> String {
        let (change, shift) = (&trial.change, self.shift(trial));
        match (&trial.pick, &trial.error) {
            (Some(pick), _) if trial.flipped => format!("FLIPS to {pick}: {change}{shift}"),
            (Some(_), _) => format!("same pick: {change}{shift}"),
            (None, error) => {
                format!("request failed: {change} ({})", error.as_deref().unwrap_or_default())
            }
        }
    }

    fn sample_lines(&self) -> Vec<String> {
        let spread = self.spread();
        let answered: usize = spread.iter().map(|(_, count)| count).sum();
        let mut lines = Vec::new();
        for (pick, count) in &spread {
            lines.push(format!("{count} of {answered}  {pick}"));
            let sample = self.samples.iter().find(|sample| sample.pick.as_ref() == Some(pick));
            lines.extend(sample.and_then(Trial::reply).map(|reply| format!("  reply: {reply}")));
            let written = sample.and_then(|sample| sample.written_call.as_deref());
            lines.extend(written.map(|name| format!("  {}", describe_written_call(name))));
        }
        lines.extend(
            self.samples.iter().filter(|trial| trial.error.is_some()).map(|trial| self.line(trial)),
        );
        lines.extend(
            (spread.len() > 1)
                .then(|| "The pick varies by itself, so a single flip may be chance.".into()),
        );
        lines
    }

    /// The conclusion, once there is one, as a heading with its lines.
    pub fn verdict(&self) -> Option<(String, Vec<String>)> {
        let Conclusion { cause, summary, evidence, next_step } = self.conclusion.as_ref()?;
        let evidence = evidence.iter().map(|line| format!("Evidence: {line}"));
        let lines = [summary.clone()]
            .into_iter()
            .chain(evidence)
            .chain(next_step.iter().map(|step| format!("Next: {step}")));
        Some((
            if cause.is_some() { "Likeliest cause" } else { "No cause found" }.into(),
            lines.collect(),
        ))
    }

    pub fn offer(&self) -> Option<(String, Vec<String>)> {
        let heading = if self.is_recorded { "The recorded offer" } else { "Router" };
        Some((heading.to_owned(), vec![self.routing.clone()?]))
    }

    /// The experiments so far, as headings with their lines.
    pub fn sections(&self) -> Vec<(String, Vec<String>)> {
        let lines = |trials: &[Trial]| trials.iter().map(|trial| self.line(trial)).collect();
        let chance = |chance: &Chance| {
            format!("{:5.1}%  {}", chance.probability * 100.0, chance.skills.join(" or "))
        };
        let probabilities = match self.probabilities.as_deref() {
            Some([]) => Vec::from_iter(self.no_probabilities.clone()),
            chances => chances.into_iter().flatten().map(chance).collect(),
        };
        let mut sections = vec![
            (format!("Picks of {} over repeated samples", self.model), self.sample_lines()),
            ("Probability of each name, given that a tool is called".to_owned(), probabilities),
            ("With one thing changed".to_owned(), lines(&self.experiments)),
            ("With the tools in another order".to_owned(), lines(&self.orders)),
        ];
        for trials in self.sentences.chunk_by(|a, b| a.skill == b.skill) {
            let skill = trials[0].skill.as_deref().unwrap_or_default();
            sections.push((format!("Without one sentence of {skill}"), lines(trials)));
        }
        sections.retain(|(_, lines)| !lines.is_empty());
        sections
    }
}
