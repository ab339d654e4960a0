//! When to ask a server again, and how long to wait first.

use std::time::{Duration, SystemTime};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use reqwest::header::HeaderMap;

use crate::wire::{ErrorCause, ModelError};

const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub struct Retries(ExponentialBackoff);

impl Retries {
    pub fn new(most: usize) -> Self {
        let backoff = ExponentialBuilder::default().with_min_delay(Duration::from_millis(400));
        Self(backoff.with_max_times(most).build())
    }

    /// The wait before the next try, or else the failure, which is then the last.
    pub fn wait_after(&mut self, failure: &ModelError) -> Result<Duration, ModelError> {
        match (&failure.cause, self.0.next()) {
            (ErrorCause::Passing { retry_after: Some(wait) }, _) if *wait > LONGEST_WAIT => {
                let asked = format!("It asks for a wait of {} s.", wait.as_secs());
                Err(ModelError {
                    message: format!("{} {asked}", failure.message),
                    ..failure.clone()
                })
            }
            (ErrorCause::Passing { retry_after }, Some(delay)) => Ok(retry_after.unwrap_or(delay)),
            _ => Err(failure.clone()),
        }
    }
}

/// Reads a refusal, with what its headers say about asking again.
pub fn refusal(status: u16, headers: &HeaderMap, body: &str) -> ModelError {
    let failure = ModelError::from_server(Some(status), body, requested_wait(headers));
    let is_last_word = headers.get("x-should-retry").is_some_and(|should| should == "false");
    match failure.cause {
        ErrorCause::Passing { .. } if is_last_word => {
            ModelError { cause: ErrorCause::Final, ..failure }
        }
        _ => failure,
    }
}

fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name: &str, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    let date = || {
        let then = httpdate::parse_http_date(header("retry-after")?).ok()?;
        Some(then.duration_since(SystemTime::now()).unwrap_or_default())
    };
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(date)
}
