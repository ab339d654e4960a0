//! Skills that are one HTTP request.

use async_trait::async_trait;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, StatusCode, Url};
use serde_json::{Map, Value, json};

use super::{Executor, Invocation, misrouted, output};
use crate::skill::{ErrorCode, Failure, HttpCall, Run, Skill, fill};
use crate::support::data::Data;
use crate::support::{http, limits, text, variables};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct HttpExecutor;

#[async_trait]
impl Executor for HttpExecutor {
    async fn execute(&self, call: &Invocation<'_>) -> Result<Data, Failure> {
        let Run::Http(spec) = &call.skill.run else { return Err(misrouted(call.skill)) };
        let method = spec.method.as_deref().unwrap_or("GET").to_uppercase();
        let method: Method =
            method.parse().map_err(|_| anyhow::anyhow!("`{method}` is not an HTTP method"))?;
        let (mut url, rest) = address(spec, call.skill, call.arguments)?;
        let has_body = [Method::POST, Method::PUT, Method::PATCH].contains(&method);
        for (name, value) in rest.iter().filter(|_| !has_body) {
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                url.query_pairs_mut().append_pair(name, &text::plain(item));
            }
        }
        let server = url.host_str().unwrap_or_default().to_owned();
        let unreachable = |error: reqwest::Error| {
            // After a redirect, the first request has arrived.
            let is_first = error.url().is_none_or(|failed| *failed == url);
            let outcome_unknown = !(error.is_connect() && is_first || error.is_builder());
            let message =
                format!("The request to {server} failed: {}.", http::cause(&error.without_url()));
            Failure { outcome_unknown, ..Failure::new(ErrorCode::ApiError, message).retryable() }
        };
        let mut request = http::client_for(url.as_str())
            .map_err(unreachable)?
            .request(method, url.clone())
            .headers(variables::headers(&spec.headers, variables::expand)?);
        if call.skill.is_write() {
            request = request
                .header("Idempotency-Key", utf8_percent_encode(call.key, ESCAPED).to_string());
        }
        if has_body {
            request = request.json(&rest);
        }
        let response = request.send().await.map_err(unreachable)?;
        let (status, was_redirected) = (response.status(), *response.url() != url);
        let body = http::read_body(response, limits::SKILL_OUTPUT)
            .await
            .map_err(unreachable)?
            .ok_or_else(output::too_large)?;
        if !status.is_success() {
            let failure = refusal(status, &body);
            return Err(if was_redirected { failure.uncertain() } else { failure });
        }
        Data::parse(&body).map_or_else(|_| Ok(json!({"text": body}).into()), output::interpret_data)
    }
}

/// The URL with its `{placeholders}` filled, and the arguments that it did not use.
fn address(
    spec: &HttpCall,
    skill: &Skill,
    arguments: &Value,
) -> Result<(Url, Map<String, Value>), Failure> {
    let mut rest = arguments.as_object().cloned().unwrap_or_default();
    let mut climbing = None;
    // Secrets first: an argument that reads `${NAME}` stays text.
    let filled = fill(&variables::expand(&spec.url)?, |name| {
        skill.parameters["properties"].get(name).or(arguments.get(name))?;
        rest.shift_remove(name);
        let value = arguments.get(name).map(text::plain).unwrap_or_default();
        // URLs resolve these as path steps, however they are escaped.
        if [".", ".."].contains(&value.as_str()) {
            climbing = Some(name.to_owned());
        }
        Some(utf8_percent_encode(&value, ESCAPED).to_string())
    });
    if let Some(name) = climbing {
        return Err(Failure::new(
            ErrorCode::ParamError,
            format!("`{name}` cannot be `.` or `..`, which would change the URL's path."),
        ));
    }
    let url = Url::parse(&filled)
        .map_err(|error| anyhow::anyhow!("the skill's url `{}` is not valid: {error}", spec.url))?;
    Ok((url, rest))
}

fn refusal(status: StatusCode, body: &str) -> Failure {
    let code = match status.as_u16() {
        400 | 422 => ErrorCode::ParamError,
        404 | 410 => ErrorCode::NotFound,
        409 => ErrorCode::Conflict,
        412 => ErrorCode::PreconditionFailed,
        429 => ErrorCode::RateLimited,
        408 | 504 => ErrorCode::TimeoutError,
        _ => ErrorCode::ApiError,
    };
    Failure {
        retryable: status.is_server_error() || [408, 429].contains(&status.as_u16()),
        // Only a refusal of the request itself says that nothing was done.
        outcome_unknown: !status.is_client_error() || status == StatusCode::REQUEST_TIMEOUT,
        ..Failure::new(
            code,
            format!("The server answered {status}: {}", text::clip(body.trim(), 500)),
        )
    }
}
