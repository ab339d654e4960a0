//! Why a model did not answer, in words that name the cause.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use crate::support::{foreign, secrets, text};

const OVERFLOW_PHRASES: [&str; 8] = [
    "context size",
    "context length",
    "context_length",
    "context window",
    "prompt is too long",
    "maximum context",
    "input token count",
    "input length",
];

const UNKNOWN_ITEM_PHRASES: [&str; 3] = [
    "cannot determine type of 'item'",
    "'type' of tool must be 'function'",
    "output of tool call should be 'input text'",
];

#[derive(Clone, Debug, PartialEq)]
pub enum ErrorCause {
    /// Asking again may work.
    Passing {
        retry_after: Option<Duration>,
    },
    ContextOverflow,
    BadKey,
    WrongAddress,
    /// The server checked the model's call, and refused to pass it on.
    BadCall {
        written: String,
    },
    /// The server did its part, but the model ran into the length limit or wrote nothing.
    Unusable,
    Final,
}

#[derive(Clone, Debug)]
pub struct ModelError {
    pub cause: ErrorCause,
    pub message: String,
    /// What the server sent, if anything.
    pub raw: String,
}

impl ModelError {
    pub fn new(cause: ErrorCause, message: impl AsRef<str>) -> Self {
        Self { cause, message: secrets::redact(message.as_ref()).into_owned(), raw: String::new() }
    }

    pub fn passing(message: impl AsRef<str>) -> Self {
        Self::new(ErrorCause::Passing { retry_after: None }, message)
    }

    /// Finds an error in an event or a body that came with status 200.
    pub(super) fn within(event: &Value) -> Result<(), Self> {
        let error = [event, &event["response"]].map(|part| &part["error"]);
        let complaint = match error.into_iter().find(|error| !error.is_null()) {
            // The rest of a failed response repeats our own request, whose words would mislead.
            Some(error) => serde_json::json!({"error": error}),
            None if event["object"] == "error" || event["type"] == "error" => event.clone(),
            None => return Ok(()),
        };
        Err(Self::from_server(None, &complaint.to_string(), None))
    }

    /// Reads a server's complaint, whether it came as a status or inside a stream.
    pub fn from_server(status: Option<u16>, body: &str, retry_after: Option<Duration>) -> Self {
        // Redacted before it is cut, so that no part of a key is left.
        let shown = secrets::redact_complaint(body);
        let json: Value = foreign::json(&shown).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let said = [error, &error["message"], &json["detail"]].into_iter().find(|part| {
            !part.is_null() && part.get("message").or(part.get("detail")).is_none()
                || part.is_string()
        });
        let mut said = said.map_or_else(|| shown.clone(), text::plain);
        // OpenRouter keeps the real cause here.
        if let Some(upstream) = error["metadata"].get("raw") {
            said = format!("{said}: {}", text::plain(upstream));
        }
        let said = text::clip(&text::squeeze(&said), 500);
        let status = status.or_else(|| text::plain(&error["code"]).parse().ok());
        let retry_after = retry_after.or_else(|| retry_delay(error)).or_else(|| wait_in(&said));
        let passing = ErrorCause::Passing { retry_after };
        let (cause, lead) = match error["code"].as_str() {
            Some("tool_use_failed") => {
                let written = error.get("failed_generation").map(text::plain).unwrap_or_default();
                (ErrorCause::BadCall { written }, "The server refused the model's call")
            }
            _ => classify(status.or_else(|| status_meant_by(error)), body, passing),
        };
        let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
        Self { raw: shown, ..Self::new(cause, format!("{lead}{status}: {said}")) }
    }
}

fn classify(status: Option<u16>, body: &str, passing: ErrorCause) -> (ErrorCause, &'static str) {
    let lower = body.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    match status {
        Some(429) | None if mentions(&["insufficient_quota"]) => {
            (ErrorCause::Final, "The account has no quota left")
        }
        Some(429) => (passing, "The server is limiting requests"),
        _ if status == Some(413) || mentions(&OVERFLOW_PHRASES) => {
            (ErrorCause::ContextOverflow, "The request does not fit the model's context")
        }
        _ if mentions(&UNKNOWN_ITEM_PHRASES) => (
            ErrorCause::Final,
            "This request needs another server. Over Responses, llama-server takes only messages and function tools, and Codex sends other kinds of item and tool",
        ),
        Some(401) => (ErrorCause::BadKey, "The server refused the API key"),
        Some(400 | 403) if mentions(&["api key", "api_key"]) => {
            (ErrorCause::BadKey, "The server refused the API key")
        }
        Some(404) if mentions(&["model"]) => {
            (ErrorCause::Final, "The server does not have this model")
        }
        Some(301..=308 | 404 | 405) => {
            (ErrorCause::WrongAddress, "There is no chat endpoint at this URL")
        }
        None if mentions(&["endpoint"]) => {
            (ErrorCause::WrongAddress, "There is no chat endpoint at this URL")
        }
        // llama.cpp answers 500 to requests that can never work.
        Some(500) if mentions(&["parse", "template", "jinja"]) => {
            (ErrorCause::Final, "The server cannot read the request")
        }
        Some(408 | 409 | 500..=599) => (passing, "The server failed"),
        _ => (ErrorCause::Final, "The server refused the request"),
    }
}

/// Inside a stream, an error has a name where it would have had a status.
fn status_meant_by(error: &Value) -> Option<u16> {
    ["code", "type"].iter().find_map(|key| match error[key].as_str()? {
        "rate_limit_error" | "rate_limit_exceeded" | "too_many_requests" | "slow_down" => Some(429),
        "overloaded_error" | "server_is_overloaded" | "service_unavailable_error" => Some(503),
        "server_error" | "internal_server_error" | "api_error" | "timeout_error" => Some(500),
        _ => None,
    })
}

/// Gemini gives its wait in the body, as in `"retryDelay": "34s"`.
fn retry_delay(error: &Value) -> Option<Duration> {
    let written =
        error["details"].as_array()?.iter().find_map(|detail| detail.get("retryDelay"))?;
    Duration::try_from_secs_f64(written.as_str()?.strip_suffix('s')?.parse().ok()?).ok()
}

/// An error inside a stream has no headers, so its wait is in its words: "Please try again in 1m2.5s".
fn wait_in(message: &str) -> Option<Duration> {
    static WAIT: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"(?i)(?:try again|retry) (?:in|after) ((?:[\d.]+ ?(?:ms|[hms])[a-z]* ?)+)")
    });
    let span: jiff::SignedDuration = WAIT.captures(message)?[1].trim().parse().ok()?;
    span.try_into().ok()
}

impl std::fmt::Display for ModelError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ModelError {}
