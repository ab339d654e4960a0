//! What the experiments found. This is also the JSON of `why`.

use serde::Serialize;
use serde_json::Value;

use crate::eval::chance::Tally;
use crate::eval::logprobs::Chance;
use crate::skill::Field;

pub const NO_SKILL: &str = "(no skill)";
pub const BAD_CALL: &str = "(a call that the server refused)";

/// The result of one experiment: its first reply, and a count over all of its replies.
#[derive(Clone, Default, Serialize)]
pub struct Trial {
    pub change: String,
    /// The skill whose description was shortened, if one was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// `None` when the request failed, which is never counted as an answer.
    pub pick: Option<String>,
    pub arguments: Option<Value>,
    /// How the arguments fail the schema.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invalid: Vec<String>,
    #[serde(skip)]
    pub faulty_parameter: Option<String>,
    pub text: String,
    /// The tool that the text seems to call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_call: Option<String>,
    pub flipped: bool,
    #[serde(skip)]
    pub is_right: bool,
    /// Whether the pick is a hit. That is the right pick or, if the usual pick is not wrong, any
    /// other pick.
    #[serde(skip)]
    pub is_hit: bool,
    pub replies: Tally,
    /// Its hits beat the unchanged request's by more than chance would.
    pub confirmed: bool,
    /// The probability of the expected skill's name, if the server gave one.
    pub probability: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// Where a trial is listed.
pub enum Table {
    Probes,
    Orders,
    Sentences,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NeverOffered,
    /// The model must search for it first.
    Deferred,
    /// It was cut, or there was none.
    DescriptionUnseen,
    Position,
    RivalWording,
    Name,
    MissingWording,
    /// A sentence in the expected skill's description stops the model from picking it.
    OwnWording,
    RequiredArgument,
    InvalidArguments,
    SystemPrompt,
    CallAsText,
    /// The same request gives different picks, and no change does better than chance.
    Unstable,
}

/// The text that is at fault.
#[derive(Clone, Serialize)]
pub struct Culprit {
    pub skill: String,
    pub field: Field,
    /// The sentence at fault, if the experiments narrowed it down to one.
    pub sentence: Option<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct Conclusion {
    /// `None` where the pick was right, or the experiments found no cause.
    pub cause: Option<Cause>,
    pub summary: String,
    pub evidence: Vec<String>,
    pub next_step: Option<String>,
    pub culprit: Option<Culprit>,
    /// Whether a new description could cure it.
    pub fixable: bool,
    /// What to run next, which the command line fills in.
    pub command: Option<String>,
}

/// Another request of the same turn.
#[derive(Clone, Serialize)]
pub struct OtherStep {
    pub number: usize,
    pub picked: String,
    /// The command that examines that request instead.
    pub command: String,
}

#[derive(Clone, Default, Serialize)]
pub struct WhyReport {
    /// The reasons why these replies may differ from the real ones.
    pub warnings: Vec<String>,
    /// It is `None` until all the experiments have run.
    pub conclusion: Option<Conclusion>,
    pub query: String,
    pub model: String,
    pub expected: Option<String>,
    /// The number of the recording's request that was examined.
    pub request: Option<usize>,
    pub recorded_pick: Option<String>,
    pub other_steps: Vec<OtherStep>,
    pub notes: Vec<String>,
    /// Some experiments could not be run. The warnings name them.
    #[serde(skip)]
    pub is_partial: bool,
    /// Where the expected skill stands in the offer.
    pub routing: Option<String>,
    /// No router of ours chose the request's offer.
    pub is_recorded: bool,
    /// The most requests that the experiments can take.
    pub requests: usize,
    pub made: usize,
    pub tokens_spent: u64,
    pub stopped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub winner: Option<String>,
    pub samples: Vec<Trial>,
    pub experiments: Vec<Trial>,
    pub orders: Vec<Trial>,
    pub sentences: Vec<Trial>,
    /// The probability of the expected skill's name in the unchanged request.
    pub probability: Option<f64>,
    pub probabilities: Option<Vec<Chance>>,
    /// Why there are no probabilities, if there are none.
    pub no_probabilities: Option<String>,
}

impl WhyReport {
    pub(super) fn answered(&self) -> impl Iterator<Item = &Trial> {
        self.samples.iter().filter(|sample| sample.pick.is_some())
    }

    /// Each pick of the unchanged request and how often it came, most often first.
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

    /// How often the unchanged request got the right pick.
    pub fn right(&self) -> Tally {
        self.answered().map(|sample| sample.is_right).collect()
    }

    /// Whether the unchanged request has missed what was expected.
    pub fn is_wrong(&self) -> bool {
        self.expected.is_some() && self.answered().any(|sample| !sample.is_right)
    }

    pub(super) fn hits_unchanged(&self) -> Tally {
        match self.is_wrong() {
            true => self.right(),
            false => self.answered().map(|sample| sample.pick != self.winner).collect(),
        }
    }

    /// Whether any one request has given different picks.
    pub fn varies(&self) -> bool {
        self.spread().len() > 1 || self.variations().any(|trial| trial.replies.is_mixed())
    }

    /// A sample with the commonest of the wrong picks.
    pub fn usual_miss(&self) -> Option<&Trial> {
        let has = |pick: &String| {
            self.answered().find(|sample| !sample.is_right && sample.pick.as_ref() == Some(pick))
        };
        self.spread().iter().find_map(|(pick, _)| has(pick)).filter(|_| self.is_wrong())
    }

    pub(super) fn variations(&self) -> impl Iterator<Item = &Trial> {
        self.experiments.iter().chain(&self.orders).chain(&self.sentences)
    }

    pub(super) fn variation(&self, change: &str, skill: &Option<String>) -> Option<&Trial> {
        self.variations().find(|trial| trial.change == change && trial.skill == *skill)
    }

    pub(super) fn variation_mut(
        &mut self,
        change: &str,
        skill: &Option<String>,
    ) -> Option<&mut Trial> {
        let mut all =
            self.experiments.iter_mut().chain(&mut self.orders).chain(&mut self.sentences);
        all.find(|trial| trial.change == change && trial.skill == *skill)
    }

    pub fn first_error(&self) -> Option<&str> {
        let failed =
            self.samples.iter().chain(self.variations()).find_map(|trial| trial.error.as_deref());
        failed.or(self.error.as_deref())
    }
}
