//! The result envelope: what `call` prints and the model receives.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::text;

/// In order of precedence: a call with several faults reports the earliest code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorCode {
    MissingRequiredParameter,
    ParamError,
    RangeError,
    PreconditionFailed,
    NotFound,
    Conflict,
    UnknownSkill,
    Denied,
    RateLimited,
    TimeoutError,
    ApiError,
    OutputError,
}

impl ErrorCode {
    pub fn parse(name: &str) -> Option<Self> {
        serde_json::from_value(name.to_uppercase().into()).ok()
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// One fault in a call's arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub field: String,
    pub code: ErrorCode,
    pub message: String,
    pub expected: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent: Option<Value>,
}

impl Problem {
    pub fn new(
        code: ErrorCode,
        field: &str,
        sent: Option<&Value>,
        message: impl AsRef<str>,
        expected: impl AsRef<str>,
    ) -> Self {
        let brief = |value: &Value| match value.to_string() {
            long if long.len() > 200 => text::clip(&text::plain(value), 60).into(),
            _ => value.clone(),
        };
        Self {
            field: text::clip(field, 80),
            code,
            message: text::clip(message.as_ref(), 240),
            expected: text::clip(expected.as_ref(), 400),
            sent: sent.map(brief),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub error_code: ErrorCode,
    pub message: String,
    /// The end of the message, where that is meant for the model alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    pub retryable: bool,
    /// The write was sent, and may or may not have happened.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outcome_unknown: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
    /// More for the model to act on, such as `alternatives`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<Value>>,
}

impl Failure {
    pub fn new(error_code: ErrorCode, message: impl AsRef<str>) -> Self {
        let message = text::clip(message.as_ref(), 1500);
        Self {
            error_code,
            message,
            advice: None,
            retryable: false,
            outcome_unknown: false,
            problems: Vec::new(),
            details: None,
        }
    }

    /// Every fault of a call, or `None` if there is none.
    pub fn of_problems(mut problems: Vec<Problem>) -> Option<Self> {
        const MOST_LISTED: usize = 50;
        let code = problems.iter().map(|problem| problem.code).min()?;
        let mut faults: Vec<_> = problems
            .iter()
            .take(4)
            .map(|p| format!("{}: {} (expected {})", p.field, p.message, p.expected))
            .collect();
        if problems.len() > faults.len() {
            faults.push(format!("and {} more", problems.len() - faults.len()));
        }
        let advice = "Fix the arguments and call again, or ask the user for what you do not know.";
        problems.truncate(MOST_LISTED);
        Some(Self {
            problems,
            ..Self::new(code, format!("Nothing ran. {}.", faults.join("; "))).advising(advice)
        })
    }

    /// Adds what the model should do about it.
    pub fn advising(mut self, advice: &str) -> Self {
        self.message.extend([" ", advice]);
        self.advice = Some(match self.advice {
            Some(earlier) => format!("{earlier} {advice}"),
            None => advice.to_owned(),
        });
        self
    }

    /// What the message says went wrong, without the advice.
    fn cause(&self) -> &str {
        let cause = self.advice.as_ref().and_then(|advice| self.message.strip_suffix(advice));
        cause.map_or(&self.message, str::trim_end)
    }

    /// Changes what the message says went wrong, and keeps any advice after that.
    pub fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        let (cause, advice) = self.message.split_at(self.cause().len());
        Self { message: reword(cause) + advice, ..self }
    }

    /// The message as the person should read it.
    pub fn for_person(&self) -> String {
        ["declined", "stopped", "skipped"].iter().fold(self.cause().to_owned(), |cause, verb| {
            cause.replacen(&format!("The user {verb} "), &format!("You {verb} "), 1)
        })
    }

    pub fn retryable(self) -> Self {
        Self { retryable: true, ..self }
    }

    /// Marks a failure after which a write may have happened all the same.
    pub fn uncertain(self) -> Self {
        Self { outcome_unknown: true, ..self }
    }

    pub fn with_details(self, details: Value) -> Self {
        Self { details: Some(Box::new(details)), ..self }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::new(ErrorCode::ApiError, format!("{error:#}"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Outcome {
    Success { data: Value },
    Planned { data: Value },
    Error(Failure),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(flatten)]
    pub marks: Marks,
}

/// What the runtime has to say about a result, beside the result itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub duplicate: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub mocked: bool,
    /// What really ran, when the user edited the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edited_arguments: Option<Value>,
    /// The handle for `read_more`, when the data was cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
}

impl From<Outcome> for Envelope {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, marks: Marks::default() }
    }
}

impl From<Failure> for Envelope {
    fn from(failure: Failure) -> Self {
        Outcome::Error(failure).into()
    }
}

impl Envelope {
    pub fn data(&self) -> Option<&Value> {
        match &self.outcome {
            Outcome::Success { data } | Outcome::Planned { data } => Some(data),
            Outcome::Error(_) => None,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.outcome {
            Outcome::Error(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn is_success(&self) -> bool {
        matches!(self.outcome, Outcome::Success { .. })
    }

    pub fn is_planned(&self) -> bool {
        matches!(self.outcome, Outcome::Planned { .. })
    }

    pub fn is_unknown(&self) -> bool {
        self.failure().is_some_and(|failure| failure.outcome_unknown)
    }

    /// Returns the JSON that a model gets. The advice is already in the message.
    pub fn to_json(&self) -> Value {
        let mut json = serde_json::json!(self);
        if let Some(fields) = json.as_object_mut() {
            fields.shift_remove("advice");
        }
        json
    }

    /// `ok`, `planned` or the error's code.
    pub fn verdict(&self) -> String {
        match &self.outcome {
            Outcome::Success { .. } => "ok".into(),
            Outcome::Planned { .. } => "planned".into(),
            Outcome::Error(failure) => failure.error_code.to_string(),
        }
    }

    /// One line for logs.
    pub fn summary(&self) -> String {
        let summary = match &self.outcome {
            Outcome::Error(failure) => failure.for_person(),
            Outcome::Planned { data } => text::plain(&data["effect"]),
            Outcome::Success { data } => {
                data["summary"].as_str().map_or_else(|| text::pairs(data), str::to_owned)
            }
        };
        text::squeeze(&text::clip(&summary, 300))
    }

    pub fn mark_words(&self) -> Vec<&'static str> {
        let marks = &self.marks;
        [
            (marks.duplicate, "duplicate"),
            (marks.replayed, "replayed"),
            (marks.mocked, "mocked"),
            (marks.edited_arguments.is_some(), "edited"),
            (self.is_unknown(), "outcome unknown"),
        ]
        .into_iter()
        .filter_map(|(set, word)| set.then_some(word))
        .collect()
    }
}
