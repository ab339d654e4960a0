//! Why a model did not answer, in words that name the cause.

use std::time::Duration;

use serde_json::Value;

use crate::support::{secrets, text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// Asking again may work.
    Passing {
        retry_after: Option<Duration>,
    },
    ContextOverflow,
    BadKey,
    WrongAddress,
    Final,
}

#[derive(Clone, Debug)]
pub struct ModelError {
    pub cause: Cause,
    pub message: String,
    /// What the server sent, if anything.
    pub raw: String,
}

impl ModelError {
    pub fn new(cause: Cause, message: impl AsRef<str>) -> Self {
        Self { cause, message: secrets::redact(message.as_ref()).into_owned(), raw: String::new() }
    }

    pub fn passing(message: impl AsRef<str>) -> Self {
        Self::new(Cause::Passing { retry_after: None }, message)
    }

    /// Reads a server's complaint, whether it came as a status or inside a stream.
    pub fn from_server(status: Option<u16>, body: &str, retry_after: Option<Duration>) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let said = [error, &error["message"], &json["detail"]].into_iter().find(|part| {
            !part.is_null() && part.get("message").or(part.get("detail")).is_none()
                || part.is_string()
        });
        let mut said = said.map_or_else(|| body.to_owned(), text::plain);
        // OpenRouter keeps the real cause here.
        if let Some(upstream) = error["metadata"].get("raw") {
            said = format!("{said}: {}", text::plain(upstream));
        }
        // Redacted before it is cut, so that no part of a key is left.
        let said = text::clip(&text::squeeze(&secrets::redact(&said)), 500);
        let status = status.or_else(|| text::plain(&error["code"]).parse().ok());
        let lower = body.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let overflow = [
            "context size",
            "context length",
            "context_length",
            "context window",
            "prompt is too long",
            "maximum context",
            "input token count",
            "input length",
        ];
        let (cause, lead) = match status {
            Some(429) if mentions(&["insufficient_quota"]) => {
                (Cause::Final, "The account has no quota left")
            }
            Some(429) => (Cause::Passing { retry_after }, "The server is limiting requests"),
            _ if mentions(&overflow) => {
                (Cause::ContextOverflow, "The request does not fit the model's context")
            }
            Some(401) => (Cause::BadKey, "The server refused the API key"),
            Some(400 | 403) if mentions(&["api key", "api_key"]) => {
                (Cause::BadKey, "The server refused the API key")
            }
            Some(404) if mentions(&["model"]) => {
                (Cause::Final, "The server does not have this model")
            }
            Some(301..=308 | 404 | 405) => {
                (Cause::WrongAddress, "There is no chat endpoint at this URL")
            }
            None if mentions(&["endpoint"]) => {
                (Cause::WrongAddress, "There is no chat endpoint at this URL")
            }
            // llama.cpp answers 500 to requests that can never work.
            Some(500) if mentions(&["parse", "template", "jinja"]) => {
                (Cause::Final, "The server cannot read the request")
            }
            Some(408 | 500 | 502..=504 | 529) => {
                (Cause::Passing { retry_after }, "The server failed")
            }
            _ => (Cause::Final, "The server refused the request"),
        };
        let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
        Self { raw: body.to_owned(), ..Self::new(cause, format!("{lead}{status}: {said}")) }
    }
}

impl std::fmt::Display for ModelError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ModelError {}
