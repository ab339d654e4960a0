//! One thing to look at, with its evidence and the next step.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::support::text;

/// The kinds that matter most come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Corrected,
    CalledByHand,
    RetryLoop,
    NeverListed,
    NeverPicked,
}

/// Why the model did not pick a skill. Each needs another remedy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MissReason {
    PassedOver,
    NameOnly,
    NotListed,
    /// The transcript keeps no list.
    Unknown,
}

/// A request, as `--from` takes it.
#[derive(Clone)]
pub struct RequestRef {
    pub path: PathBuf,
    pub number: usize,
}

#[derive(Clone, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// Of the skill or the tool.
    pub name: String,
    pub query: Option<String>,
    pub at: RequestRef,
    pub time: Option<Timestamp>,
    /// What the person typed next, or the error that came each time.
    pub evidence: Option<String>,
    /// The failed calls of a loop, or the sessions behind a `never_` finding.
    pub count: usize,
    /// The skills that a missed request got instead.
    pub picked: Vec<String>,
    pub cause: Option<MissReason>,
    pub advice: Option<String>,
    /// The person may only have gone on to another task.
    pub is_guess: bool,
    /// What `--skills` must name for it. It is empty if the skill's file was not found.
    #[serde(rename = "skills")]
    pub roots: Vec<PathBuf>,
    /// The host's id of the turn, which a copy of the session keeps.
    #[serde(skip)]
    pub turn_id: Option<String>,
    /// When the person's next message came.
    #[serde(skip)]
    pub until: Option<Timestamp>,
}

impl std::fmt::Display for RequestRef {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.path.display(), self.number)
    }
}

impl Serialize for RequestRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl MissReason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::PassedOver => "The model saw the description, and passed it over.",
            Self::NameOnly => "The model saw only the name, so a new description would not help.",
            Self::NotListed => "It was not listed, so the model could not pick it.",
            Self::Unknown => {
                "The transcript keeps no list of skills, so it cannot tell what the model saw."
            }
        }
    }
}

impl Finding {
    pub(super) fn new(kind: FindingKind, name: &str, at: RequestRef) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            query: None,
            at,
            time: None,
            evidence: None,
            count: 1,
            picked: Vec::new(),
            cause: None,
            advice: None,
            is_guess: false,
            roots: Vec::new(),
            turn_id: None,
            until: None,
        }
    }

    /// Whether it is a request that should have had a skill, and so makes a case.
    pub fn is_miss(&self) -> bool {
        matches!(self.kind, FindingKind::Corrected | FindingKind::CalledByHand)
    }

    /// What happened, in a few words.
    pub fn label(&self) -> String {
        match self.kind {
            FindingKind::Corrected => "corrected".into(),
            FindingKind::CalledByHand if self.is_guess => "called by hand (a guess)".into(),
            FindingKind::CalledByHand => "called by hand".into(),
            FindingKind::RetryLoop => format!("failed {} times", self.count),
            FindingKind::NeverListed => {
                format!("not listed in {}", text::count(self.count, "session"))
            }
            FindingKind::NeverPicked => {
                format!("not picked in {}", text::count(self.count, "session"))
            }
        }
    }

    /// What to run next, ready for a shell.
    pub fn commands(&self) -> Vec<String> {
        let (at, name) = (text::quoted(&self.at.to_string()), text::quoted(&self.name));
        let roots = self
            .roots
            .iter()
            .map(|root| format!(" --skills {}", text::quoted(&root.to_string_lossy())));
        let skills: String = roots.collect();
        let experiment =
            |command| format!("skilldeck {command} --from {at} --expect {name}{skills}");
        match self.cause.filter(|_| self.is_miss()) {
            Some(MissReason::PassedOver) if !skills.is_empty() => {
                vec![experiment("why"), experiment("fix")]
            }
            Some(MissReason::PassedOver | MissReason::NameOnly) => vec![experiment("why")],
            _ => vec![format!("skilldeck trace picks {at}{skills}")],
        }
    }
}
