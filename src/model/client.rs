//! Carries requests to a model's server and its replies back, in any protocol.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::endpoint::Endpoint;
use super::retry::{self, Retries};
use super::{Activity, Model, Observer};
use crate::support::{http, limits, lock, secrets, text};
use crate::trace::Routing;
use crate::wire::{
    self, Attempt, Concession, Decoder, Encoded, ErrorCause, Guard, KeptHeaders, ModelError,
    Prompt, Protocol, Reply, Sampling, Signatures, Tool,
};

/// For the token counts, which are all that can come after the finish reason.
const WAIT_AFTER_FINISH: Duration = Duration::from_secs(2);

pub struct Client {
    model: String,
    pub endpoint: Endpoint,
    http: OnceLock<reqwest::Result<reqwest::Client>>,
    /// What this server turned out to need.
    concessions: Mutex<Vec<Concession>>,
}

/// A request, before the user's `body` is laid over it.
pub struct Outgoing {
    pub encoded: Encoded,
    /// What it offers, which is all that a call left in the text may name.
    pub tools: Vec<Tool>,
    pub sampling: Sampling,
    pub headers: KeptHeaders,
    /// It is someone else's, so nothing of ours is added to it.
    pub is_recorded: bool,
}

impl Client {
    pub fn new(model: &str, endpoint: Endpoint) -> Self {
        let (http, concessions) = Default::default();
        Self { model: model.to_owned(), endpoint, http, concessions }
    }

    /// Whatever is private to a provider goes back only where this is the same.
    fn provider(&self) -> String {
        let place =
            format!("{} {}", self.endpoint.base_url.origin().ascii_serialization(), self.model);
        match self.endpoint.protocol {
            Protocol::Chat => place,
            other => format!("{place} {}", other.name()),
        }
    }

    pub fn prepare(&self, prompt: &Prompt, sampling: Sampling) -> Outgoing {
        let encoded = self.endpoint.protocol.encode(&self.model, &self.provider(), prompt);
        let (tools, headers) = (prompt.tools.clone(), KeptHeaders::default());
        Outgoing { encoded, tools, sampling, headers, is_recorded: false }
    }

    fn body(&self, Outgoing { encoded, sampling, is_recorded, .. }: &Outgoing) -> Value {
        let (mut body, protocol) = (encoded.body.clone(), self.endpoint.protocol);
        if let Value::Object(fields) = &mut body {
            if self.endpoint.stream_usage && protocol == Protocol::Chat && !is_recorded {
                fields.insert("stream_options".into(), json!({"include_usage": true}));
            }
            // A recording keeps only a mark in a credential's place.
            fields.retain(|_, value| *value != secrets::MARK);
            fields.extend(self.endpoint.body.clone());
        }
        if *sampling == Sampling::WithLogprobs {
            protocol.ask_for_logprobs(&mut body);
        }
        if let Value::Object(fields) = &mut body {
            fields.retain(|field, _| self.endpoint.body.get(field) != Some(&Value::Null));
        }
        if encoded.signatures != Signatures::Intact {
            protocol.release_thinking(&mut body);
        }
        body
    }

    /// Asks until there is a reply that `guard` lets through, or no hope of one.
    async fn send(
        &self,
        request: &Outgoing,
        guard: Guard,
        observer: Observer<'_>,
    ) -> Result<Reply, ModelError> {
        let (url, protocol) =
            (self.endpoint.url(self.endpoint.protocol.path()), self.endpoint.protocol);
        let mut retries = Retries::new(self.endpoint.retries);
        // A refusal can have our words by chance, so a concession is kept only once it has worked.
        let (mut concessions, mut refused) = (lock(&self.concessions).clone(), Vec::new());
        if request.encoded.signatures == Signatures::JustBroken {
            observer(Activity::ThinkingDropped);
        }
        loop {
            let mut attempt =
                Attempt { body: self.body(request), headers: request.headers.clone() };
            concessions.iter().for_each(|concession| concession.apply(&mut attempt));
            let shown = wire::without_credentials(&attempt.body);
            let body = shown.as_ref().unwrap_or(&attempt.body);
            observer(Activity::Sent { url: Some(&url), protocol, body });
            let failure = match self.exchange(&url, &attempt, request, guard, observer).await {
                Ok(reply) => {
                    self.keep(concessions);
                    let binding = request.encoded.binding.clone();
                    return Ok(Reply { provider: self.provider(), binding, ..reply });
                }
                Err(ModelError { cause: ErrorCause::BadCall { written }, message, raw }) => {
                    return Ok(Reply {
                        text: written,
                        bad_call: Some(message),
                        raw,
                        ..Reply::default()
                    });
                }
                Err(failure) => failure,
            };
            // Two concessions may undo each other, and lead back to a body that was refused.
            let recorded = request.is_recorded.then_some(&request.encoded.body);
            if let Some(concession) = Concession::answering(&failure, protocol, &attempt, recorded)
                && !refused.contains(&attempt)
            {
                let plan = format!("trying again {}", concession.manner());
                refused.push(attempt);
                concessions.push(concession);
                observer(Activity::Retrying { failure: &failure, plan: &plan });
                continue;
            }
            let wait = retries
                .wait_after(&failure)
                .map_err(|last| self.with_advice(last, &url, request.tools.len()))?;
            let plan = format!("trying again in {}", text::duration(wait.as_millis() as u64));
            observer(Activity::Retrying { failure: &failure, plan: &plan });
            tokio::time::sleep(wait).await;
        }
    }

    /// Requests that are under way together may each have found their own.
    fn keep(&self, concessions: Vec<Concession>) {
        let mut kept = lock(&self.concessions);
        kept.retain(|known| concessions.iter().all(|new| new.manner() != known.manner()));
        kept.extend(concessions);
    }

    /// How the requests had to be changed before this server accepted them.
    pub fn concessions_made(&self) -> Vec<String> {
        lock(&self.concessions).iter().map(Concession::manner).collect()
    }

    /// Fails where the server is sure to refuse a request, so that none need be sent.
    pub fn require_key(&self) -> Result<(), ModelError> {
        if !self.endpoint.lacks_its_key() {
            return Ok(());
        }
        let address = self.endpoint.base_url.origin().ascii_serialization();
        let message = format!(
            "There is no key for {address}, so nothing was sent. {}",
            self.advice_on_no_key()
        );
        Err(ModelError::new(ErrorCause::BadKey, message))
    }

    fn advice_on_no_key(&self) -> String {
        let unset = format!("{} is not set.", self.endpoint.api_key_env);
        match self.endpoint.protocol {
            Protocol::Messages => format!(
                "{unset} With a Claude subscription, `why`, `eval` and `fix` need none: add --via claude."
            ),
            Protocol::Chat | Protocol::Responses => unset,
        }
    }

    /// One reply, to see what the model picks.
    pub async fn sample(&self, request: &Outgoing) -> Result<Reply, ModelError> {
        self.require_key()?;
        self.send(request, wire::decided, &|_| {}).await
    }

    async fn exchange(
        &self,
        url: &str,
        attempt: &Attempt,
        request: &Outgoing,
        guard: Guard,
        observer: Observer<'_>,
    ) -> Result<Reply, ModelError> {
        let (protocol, patience) = (self.endpoint.protocol, self.endpoint.patience);
        let mut response = self.post(url, attempt).await?;
        let mut decoder = Decoder::new(protocol);
        let show = |decoder: &mut Decoder| {
            decoder.deltas().into_iter().for_each(|delta| observer(Activity::Received(delta)))
        };
        let read = async {
            while !decoder.has_ended() {
                let is_complete = decoder.is_complete();
                let wait = if is_complete { patience.min(WAIT_AFTER_FINISH) } else { patience };
                let chunk = timeout(wait, response.chunk()).await;
                let fed =
                    match chunk.map_err(|_| self.stalled()).and_then(|read| read.map_err(broken)) {
                        Ok(Some(bytes)) => decoder.feed(&bytes),
                        Err(error) if !is_complete => return Err(error),
                        _ => break,
                    };
                show(&mut decoder);
                fed?;
            }
            let reply = decoder.finish()?;
            show(&mut decoder);
            guard(reply, protocol, &request.tools)
        };
        read.await.map_err(|error| ModelError { raw: decoder.raw(), ..error })
    }

    /// The response, if its status is a success.
    async fn post(&self, url: &str, attempt: &Attempt) -> Result<reqwest::Response, ModelError> {
        let client = self.http.get_or_init(|| http::client_for(url)).as_ref().map_err(|error| {
            ModelError::new(
                ErrorCause::Final,
                format!("Cannot set up HTTP: {}.", http::cause(error)),
            )
        })?;
        let headers = self.endpoint.headers_for(&attempt.body, &attempt.headers);
        let request = client.post(url).json(&attempt.body).headers(headers);
        let patience = self.endpoint.patience;
        let response =
            timeout(patience, request.send()).await.map_err(|_| self.stalled())?.map_err(broken)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let said = timeout(patience, http::read_body(response, limits::MODEL_REPLY)).await;
        let said = said.map_err(|_| self.stalled())?.ok().flatten().unwrap_or_default();
        Err(retry::refusal(status, &headers, &said))
    }

    fn stalled(&self) -> ModelError {
        let seconds = self.endpoint.patience.as_secs();
        ModelError::new(
            ErrorCause::Final,
            format!("The server stalled: it sent nothing for {seconds} s (model_timeout_seconds)."),
        )
    }

    fn with_advice(&self, failure: ModelError, url: &str, tools: usize) -> ModelError {
        let key = &self.endpoint.api_key_env;
        let advice = match failure.cause {
            ErrorCause::BadKey if self.endpoint.api_key.is_none() => self.advice_on_no_key(),
            ErrorCause::BadKey => format!("Check {key}."),
            ErrorCause::WrongAddress => format!(
                "Check that {url} is right and that the server is running; --base-url usually ends in /v1, and --protocol is {}.",
                self.endpoint.protocol.name()
            ),
            ErrorCause::ContextOverflow => {
                "Offer fewer skills with --top-k, or give the model a larger context.".to_owned()
            }
            ErrorCause::Final if tools > 128 => {
                format!("It was offered {tools} tools; many providers take at most 128.")
            }
            _ => return failure,
        };
        let message = format!("{}. {advice}", failure.message.trim_end_matches('.'));
        ModelError { raw: failure.raw, ..ModelError::new(failure.cause, message) }
    }
}

fn broken(error: reqwest::Error) -> ModelError {
    let cause = http::cause(&error);
    match error.is_connect() {
        true => ModelError::new(
            ErrorCause::WrongAddress,
            format!("Cannot reach the model server: {cause}"),
        ),
        false => ModelError::passing(format!(
            "The connection ended before the reply was complete: {cause}. Nothing ran."
        )),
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

    fn client(self: Arc<Self>) -> Option<Arc<Client>> {
        Some(self)
    }

    async fn reply(
        &self,
        prompt: &Prompt,
        _routing: &Routing,
        observer: Observer<'_>,
    ) -> Result<Reply, ModelError> {
        self.send(&self.prepare(prompt, Sampling::Streamed), wire::runnable, observer).await
    }
}
