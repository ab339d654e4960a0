//! The streaming client for OpenAI-compatible servers.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::stream::Assembler;
use super::{Cause, Endpoint, Model, ModelError, Observer, Progress, Prompt, Sampling, request};
use crate::support::{http, limits, lock, text};
use crate::trace::{Reply, ToolCall};

const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub struct Client {
    model: String,
    endpoint: Endpoint,
    http: OnceLock<reqwest::Result<reqwest::Client>>,
    /// Fields that this server turned out to need or, as null, to refuse.
    learnt: Mutex<Map<String, Value>>,
}

impl Client {
    pub fn new(model: &str, endpoint: Endpoint) -> Self {
        Self { model: model.to_owned(), endpoint, http: OnceLock::new(), learnt: Mutex::default() }
    }

    fn provider(&self) -> String {
        format!("{} {}", self.endpoint.base_url.origin().ascii_serialization(), self.model)
    }

    fn body(&self, prompt: &Prompt) -> Value {
        let mut body = request::body(&self.model, &self.provider(), prompt);
        if let Value::Object(fields) = &mut body {
            if self.endpoint.stream_usage && prompt.sampling != Sampling::WithLogprobs {
                fields.insert("stream_options".into(), json!({"include_usage": true}));
            }
            fields.extend(self.endpoint.body.clone());
            fields.extend(lock(&self.learnt).clone());
            fields.retain(|_, value| !value.is_null());
        }
        body
    }

    /// Mends a request that was refused over one field, and says how.
    fn learn(&self, failure: &ModelError, sent: &Value) -> Option<&'static str> {
        let (field, value, plan) = match failure.cause {
            Cause::Final if failure.raw.contains("stream_options") => {
                ("stream_options", Value::Null, "trying again without stream_options")
            }
            Cause::Final if failure.raw.contains("reasoning_effort") => (
                "reasoning_effort",
                "none".into(),
                "trying again with reasoning_effort set to none",
            ),
            _ => return None,
        };
        (sent[field] != value).then(|| {
            lock(&self.learnt).insert(field.into(), value);
            plan
        })
    }

    async fn ask(
        &self,
        url: &str,
        body: &Value,
        prompt: &Prompt,
        observer: Observer<'_>,
    ) -> Result<Reply, ModelError> {
        let client = self.http.get_or_init(|| http::client_for(url)).as_ref();
        let client = client.map_err(|error| {
            ModelError::new(Cause::Final, format!("Cannot set up HTTP: {}.", http::cause(error)))
        })?;
        let mut request = client.post(url).json(body);
        if let Some(key) = &self.endpoint.api_key {
            request = request.bearer_auth(key);
        }
        let patience = self.endpoint.patience;
        let stalled = |_| {
            ModelError::new(
                Cause::Final,
                format!(
                    "The server stalled: it sent nothing for {} s (model_timeout_seconds).",
                    patience.as_secs()
                ),
            )
        };
        let broken = |error: reqwest::Error| match error.is_connect() {
            true => ModelError::new(
                Cause::WrongAddress,
                format!("Cannot reach the model server: {}", http::cause(&error)),
            ),
            false => ModelError::passing(format!(
                "The connection ended before the reply was complete: {}. Nothing ran.",
                http::cause(&error)
            )),
        };
        let mut response = timeout(patience, request.headers(self.endpoint.headers.clone()).send())
            .await
            .map_err(stalled)?
            .map_err(broken)?;
        if !response.status().is_success() {
            let (status, wait) = (response.status().as_u16(), retry_after(&response));
            let said = timeout(patience, http::read_body(response, limits::MODEL_REPLY))
                .await
                .map_err(stalled)?;
            return Err(ModelError::from_server(
                Some(status),
                &said.ok().flatten().unwrap_or_default(),
                wait,
            ));
        }

        let mut assembler = Assembler::default();
        let read = async {
            while !assembler.is_done() {
                if let Some(name) =
                    assembler.first_name().filter(|_| prompt.sampling == Sampling::UntilFirstName)
                {
                    return Ok(Reply {
                        calls: vec![ToolCall { name: name.to_owned(), ..ToolCall::default() }],
                        ..Reply::default()
                    });
                }
                // After the finish reason only the token counts are still to come.
                let finished = assembler.has_finish_reason();
                let wait = if finished { patience.min(Duration::from_secs(2)) } else { patience };
                match timeout(wait, response.chunk())
                    .await
                    .map_err(stalled)
                    .and_then(|chunk| chunk.map_err(broken))
                {
                    Ok(Some(bytes)) => assembler.feed(&bytes, observer)?,
                    Err(error) if !finished => return Err(error),
                    _ => break,
                }
            }
            assembler.finish(
                &Vec::from_iter(prompt.tools.iter().map(|tool| tool.wire_name.as_str())),
                observer,
            )
        };
        read.await.map_err(|error| ModelError { raw: assembler.raw(), ..error })
    }

    fn with_advice(&self, failure: ModelError, url: &str, prompt: &Prompt) -> ModelError {
        let key = &self.endpoint.api_key_env;
        let advice = match failure.cause {
            Cause::BadKey if self.endpoint.api_key.is_none() => format!("{key} is not set."),
            Cause::BadKey => format!("Check {key}."),
            Cause::WrongAddress => format!(
                "Check that {url} is right and that the server is running; --base-url usually ends in /v1."
            ),
            Cause::ContextOverflow => {
                "Offer fewer skills with --top-k, or give the model a larger context.".to_owned()
            }
            Cause::Final if prompt.tools.len() > 128 => format!(
                "It was offered {} tools; many providers take at most 128.",
                prompt.tools.len()
            ),
            _ => return failure,
        };
        ModelError {
            raw: failure.raw,
            ..ModelError::new(
                failure.cause,
                format!("{}. {advice}", failure.message.trim_end_matches('.')),
            )
        }
    }
}

#[async_trait]
impl Model for Client {
    fn name(&self) -> &str {
        &self.model
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(&self.endpoint)
    }

    async fn reply(&self, prompt: &Prompt, observer: Observer<'_>) -> Result<Reply, ModelError> {
        let url = self.endpoint.url("/chat/completions");
        let mut delays = ExponentialBuilder::default()
            .with_min_delay(Duration::from_millis(400))
            .with_max_times(self.endpoint.retries)
            .build();
        loop {
            let body = self.body(prompt);
            observer(Progress::Sent { url: Some(&url), body: body.clone() });
            let failure = match self.ask(&url, &body, prompt, observer).await {
                Ok(reply) => return Ok(Reply { provider: self.provider(), ..reply }),
                Err(failure) => failure,
            };
            if let Some(plan) = self.learn(&failure, &body) {
                observer(Progress::Retrying { failure: &failure, plan });
                continue;
            }
            let wait = match (failure.cause, delays.next()) {
                (Cause::Passing { retry_after: Some(wait) }, _) if wait > LONGEST_WAIT => {
                    return Err(ModelError {
                        message: format!(
                            "{} It asks for a wait of {} s.",
                            failure.message,
                            wait.as_secs()
                        ),
                        ..failure
                    });
                }
                (Cause::Passing { retry_after }, Some(delay)) => retry_after.unwrap_or(delay),
                _ => return Err(self.with_advice(failure, &url, prompt)),
            };
            observer(Progress::Retrying {
                failure: &failure,
                plan: &format!("trying again in {}", text::duration(wait.as_millis() as u64)),
            });
            tokio::time::sleep(wait).await;
        }
    }
}

fn retry_after(response: &reqwest::Response) -> Option<Duration> {
    let value = response.headers().get("retry-after")?.to_str().ok()?.trim();
    let seconds = value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| {
        Some(
            httpdate::parse_http_date(value)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    })
}
