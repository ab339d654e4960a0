//! What the router decided for one request, and why.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Routing {
    pub query: String,
    /// How the scores were made: `lexical`, `hybrid` or, where there are none, `recorded`.
    pub method: String,
    /// It is another agent's offer, in that agent's order, with no scores.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_recorded: bool,
    /// The skills that the person started by name with this message, in another agent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_hand: Vec<String>,
    /// Another agent wrote the query, for a sub-agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_delegated: bool,
    /// How many of the best-ranked skills are offered, or `None` if all are.
    pub top_k: Option<usize>,
    /// Best first, with those that a rule excluded last.
    pub candidates: Vec<Candidate>,
    pub tokens_offered: u64,
    pub tokens_saved: u64,
    pub notes: Vec<String>,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// The name is stored inline, since every request copies every skill's name.
    pub name: CompactString,
    pub score: f32,
    pub offered: bool,
    #[serde(flatten)]
    pub standing: Standing,
    /// The request's words that the skill's text also has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matched: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "standing", content = "reason", rename_all = "snake_case")]
pub enum Standing {
    Recalled,
    /// Another agent offered it. The text gives its cost and its form.
    Listed(String),
    /// It stays on offer from the turn before.
    Kept,
    RequiredBy(String),
    BelowCutOff,
    RuledOut(String),
}

impl Standing {
    pub fn is_offered(&self) -> bool {
        matches!(self, Self::Recalled | Self::Listed(_) | Self::Kept | Self::RequiredBy(_))
    }
}

/// Where a skill dropped out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Rule,
    Recall,
    Model,
}

impl Candidate {
    pub fn is_ruled_out(&self) -> bool {
        matches!(self.standing, Standing::RuledOut(_))
    }

    /// Whether another agent listed it as a skill, and not as a plain tool.
    pub fn is_listed_skill(&self) -> bool {
        matches!(&self.standing, Standing::Listed(form) if form.starts_with("skill"))
    }

    /// Whether another agent listed it without its description.
    pub fn is_name_only(&self) -> bool {
        matches!(&self.standing, Standing::Listed(form) if form.contains("by name only"))
    }

    /// Returns the stage at which it dropped out, given that the model did not call it.
    pub fn stage(&self) -> Stage {
        match self.standing {
            Standing::RuledOut(_) => Stage::Rule,
            Standing::BelowCutOff => Stage::Recall,
            _ => Stage::Model,
        }
    }

    /// Why it is where it is, in a few words.
    pub fn remark(&self) -> String {
        match &self.standing {
            Standing::RuledOut(reason) => format!("rule: {reason}"),
            Standing::Listed(form) => form.clone(),
            Standing::Kept => "kept from the last turn".into(),
            Standing::RequiredBy(skill) => format!("required by {skill}"),
            Standing::Recalled | Standing::BelowCutOff => self.matched.join(", "),
        }
    }
}

impl Routing {
    /// Whether it is another agent's, and probably not what the person came to see.
    pub fn is_minor(&self) -> bool {
        self.is_recorded && (self.is_delegated || self.candidates.is_empty())
    }

    pub fn offered(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(|candidate| candidate.offered)
    }

    pub fn ranked(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(|candidate| !candidate.is_ruled_out())
    }

    pub fn candidate(&self, name: &str) -> Option<&Candidate> {
        self.candidates.iter().find(|candidate| candidate.name == name)
    }

    /// Counted from 1.
    pub fn rank_of(&self, name: &str) -> Option<usize> {
        self.ranked().position(|candidate| candidate.name == name).map(|index| index + 1)
    }

    /// A score as a share of the best one, for a bar.
    pub fn share(&self, candidate: &Candidate) -> f32 {
        let best = self.candidates.first().map_or(0.0, |best| best.score);
        if best > 0.0 && !candidate.is_ruled_out() {
            (candidate.score / best).clamp(0.0, 1.0)
        } else {
            0.0
        }
    }

    /// Says what became of a skill, without a full stop. `picked` is what the model called, if it was asked.
    pub fn fate(&self, name: &str, picked: Option<&[String]>) -> String {
        let Some(candidate) = self.candidate(name) else {
            let place = if self.is_recorded { "offered" } else { "in the library" };
            return format!("{name} was not {place}");
        };
        let mut rank = self.rank_of(name).unwrap_or_default().to_string();
        if matches!(candidate.standing, Standing::Kept | Standing::RequiredBy(_)) {
            rank = format!("{rank}, {}", candidate.remark());
        }
        // Another agent's list is in no order of merit.
        let standing = match candidate.standing {
            Standing::Listed(_) if candidate.is_name_only() => " by name only".to_owned(),
            Standing::Listed(_) => String::new(),
            _ => format!(" (rank {rank})"),
        };
        let offered = format!("The model was offered {name}{standing}");
        match (&candidate.standing, picked) {
            (Standing::RuledOut(reason), _) => {
                format!("{name} was not offered, because of a rule: {reason}")
            }
            (Standing::BelowCutOff, _) => format!(
                "{name} was not offered: its rank is {rank}, and only the top {} are offered",
                self.top_k.unwrap_or_default()
            ),
            (_, None) => format!("{name} is offered{standing}, so the model can pick it"),
            (_, Some(picked)) if picked.iter().any(|pick| pick == name) => {
                format!("{offered}, and picked it")
            }
            (_, Some([])) => format!("{offered}, but picked no skill"),
            (_, Some(picked)) => format!("{offered}, but picked {}", picked.join(", ")),
        }
    }
}
