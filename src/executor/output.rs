//! Reads what an outside program says, so that a failure is never taken for data.

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::skill::{ErrorCode, Failure};
use crate::support::data::{self, Data};
use crate::support::{limits, text};

/// Unwraps `{"status": "success", "data": …}` and its kin.
pub fn interpret(value: Value) -> Result<Value, Failure> {
    let status = value["status"].as_str().unwrap_or_default().to_owned();
    match (status.as_str(), value) {
        ("success" | "ok", Value::Object(mut fields)) => {
            fields.shift_remove("status");
            Ok(fields.shift_remove("data").unwrap_or(fields.into()))
        }
        ("error" | "failed", report) => Err(reported_failure(&report)),
        (_, data) => Ok(data),
    }
}

/// The same, with large data left as text where that is plain.
pub fn interpret_data(data: Data) -> Result<Data, Failure> {
    let Data::Text(text, _) = &data else { return interpret(data.into_value()).map(Data::from) };
    let field =
        |name| data::fields(text.get()).find(|(key, _)| *key == name).map(|(_, value)| value);
    match (field("\"status\"").map(|status| status.trim_matches('"')), field("\"data\"")) {
        (Some("success" | "ok"), Some(inner)) => {
            Ok(Data::parse(inner).map_err(anyhow::Error::from)?)
        }
        (Some("success" | "ok" | "error" | "failed"), _) => {
            interpret(data.into_value()).map(Data::from)
        }
        _ => Ok(data),
    }
}

fn reported_failure(report: &Value) -> Failure {
    let code =
        report["error_code"].as_str().and_then(ErrorCode::parse).unwrap_or(ErrorCode::ApiError);
    let said = [
        "message",
        "error",
        "error_message",
        "reason",
        "detail",
        "suggestion",
        "advice",
        "hint",
        "fix",
    ];
    let said: Vec<_> = said
        .iter()
        .map(|key| &report[key])
        .filter(|part| !part.is_null())
        .map(text::plain)
        .collect();
    let message = if said.is_empty() {
        format!("The skill reported a failure: {report}")
    } else {
        said.join(" ")
    };
    // A skill whose own request timed out cannot know what the other side did.
    Failure {
        retryable: report["retryable"] == true,
        outcome_unknown: code == ErrorCode::TimeoutError || report["outcome_unknown"] == true,
        ..Failure::new(code, message)
    }
}

pub fn too_large() -> Failure {
    Failure::new(
        ErrorCode::OutputError,
        format!("The skill's output is over {}.", limits::describe(limits::SKILL_OUTPUT)),
    )
    .uncertain()
}

/// Hands over a stream's lines until it ends, in bounded memory.
pub async fn each_line(stream: impl AsyncRead + Unpin, mut take: impl FnMut(&str)) {
    let mut reader = BufReader::new(stream);
    let mut line = Vec::new();
    while (&mut reader).take(2000).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
        let text = String::from_utf8_lossy(&line);
        if !text.trim().is_empty() {
            take(text.trim_end());
        }
        line.clear();
        // A flood must leave room for the calls beside it.
        tokio::task::yield_now().await;
    }
}

/// The last lines of standard error, which say why a program failed.
#[derive(Default)]
pub struct ErrorTail {
    lines: std::collections::VecDeque<String>,
    seen: usize,
}

impl ErrorTail {
    const MOST_LOGGED: usize = 200;

    /// Keeps a line, and logs it unless the program is flooding.
    pub fn push(&mut self, line: &str, log: impl FnOnce(&str)) {
        self.seen += 1;
        match self.seen.cmp(&Self::MOST_LOGGED) {
            std::cmp::Ordering::Less => log(line),
            std::cmp::Ordering::Equal => log("(further lines are not logged)"),
            std::cmp::Ordering::Greater => {}
        }
        if self.lines.len() == 3 {
            self.lines.pop_front();
        }
        self.lines.push_back(text::clip(line.trim(), 300));
    }

    /// Lets a long-lived program log again.
    pub fn renew(&mut self) {
        self.seen = 0;
    }

    /// A sentence to append to a message, or nothing.
    pub fn quote(&self) -> String {
        if self.lines.is_empty() {
            String::new()
        } else {
            format!(" It last said: {}", Vec::from(self.lines.clone()).join(" | "))
        }
    }
}
