//! Who answers an experiment's requests, and what that has cost.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::cache::ReplyCache;
use super::inert::make_inert;
use crate::host::{ClaudeRunner, Snapshot, Unable};
use crate::model::{Client, Model};
use crate::recording::Recorded;
use crate::support::{fingerprint, lock, text};
use crate::wire::{ErrorCause, Message, ModelError, Prompt, Protocol, Reply, Sampling};

#[derive(Clone)]
pub enum Answerer {
    Model(Arc<Client>),
    /// The user's own agent, with its own login.
    Agent(ClaudeRunner),
}

impl Answerer {
    /// Wraps a model. Anything in the user's `body` setting that would make the provider act is
    /// left out.
    pub fn of(model: &Client) -> Self {
        let mut endpoint = model.endpoint.clone();
        make_inert(endpoint.protocol, &mut endpoint.body);
        Self::Model(Arc::new(Client::new(model.name(), endpoint)))
    }

    pub fn of_agent(snapshot: &Arc<Snapshot>, model: Option<&str>) -> Self {
        // A subject removes the provider's tools from its request. We do the same here, so that the
        // removal does not count as an edit.
        let own = snapshot.recorded().patched(|body| {
            body.as_object_mut().map(|fields| make_inert(snapshot.request.protocol, fields));
        });
        let agent = ClaudeRunner::new(snapshot.clone(), own);
        Self::Agent(agent.with_model(model.unwrap_or(agent.model())))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Model(model) => model.name(),
            Self::Agent(agent) => agent.model(),
        }
    }

    pub fn address(&self) -> String {
        match self {
            Self::Model(model) => model.endpoint.base_url.origin().ascii_serialization(),
            Self::Agent(_) => "its provider, through your Claude Code".into(),
        }
    }

    pub fn protocol(&self) -> Protocol {
        match self {
            Self::Model(model) => model.endpoint.protocol,
            Self::Agent(_) => Protocol::Messages,
        }
    }

    pub fn require_key(&self) -> Result<(), ModelError> {
        match self {
            Self::Model(model) => model.require_key(),
            Self::Agent(_) => Ok(()),
        }
    }

    /// Another model at the same address.
    fn named(&self, name: &str) -> Self {
        match self {
            Self::Model(model) => Self::Model(Arc::new(Client::new(name, model.endpoint.clone()))),
            Self::Agent(agent) => Self::Agent(agent.with_model(name)),
        }
    }

    /// Encodes a request of our own in the form that this answerer takes.
    pub(super) fn encode(&self, prompt: &Prompt, query: &str) -> Recorded {
        match self {
            Self::Model(model) => Recorded::own(model, prompt, query),
            Self::Agent(agent) => {
                let body = self.protocol().encode(agent.model(), agent.model(), prompt).body;
                Recorded::new(self.protocol(), body, query)
            }
        }
    }

    /// Returns a key for everything that the reply depends on. `server` replaces an address that
    /// changes from run to run.
    fn cache_key(&self, request: &Recorded, server: Option<&str>, sample: usize) -> String {
        match self {
            Self::Model(model) => {
                let server = server.unwrap_or(model.endpoint.base_url.as_str());
                let sent = request.outgoing(model, Sampling::Streamed);
                let mut all = vec![
                    json!(server),
                    json!(model.endpoint.body),
                    sent.encoded.body,
                    json!(sample),
                ];
                all.extend((!sent.headers.is_empty()).then(|| json!(sent.headers)));
                fingerprint(json!(all).to_string())
            }
            Self::Agent(agent) => format!("{} {sample}", agent.cache_key(request)),
        }
    }

    async fn reply(&self, request: &Recorded, sampling: Sampling) -> Result<Reply, ModelError> {
        match self {
            Self::Model(model) => model.sample(&request.outgoing(model, sampling)).await,
            Self::Agent(agent) if request.offer.is_empty() => agent.write(&request.query).await,
            Self::Agent(agent) => agent.pick(request).await,
        }
    }

    /// How the requests had to be changed before they were accepted.
    fn concessions(&self) -> Vec<String> {
        match self {
            Self::Model(model) => model.concessions_made(),
            Self::Agent(_) => Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Spending {
    /// Counts every request, including those that the cache answered.
    pub asked: usize,
    pub sent: usize,
    /// Counts the tokens of the requests that were sent. If a server gave no count, we estimate it.
    pub tokens: u64,
}

#[derive(Default)]
struct Meter {
    spending: Spending,
    token_limit: Option<u64>,
    /// The first sign that the server cut a prompt.
    cut: Option<String>,
    /// The cases and experiments that were not run, by the reason.
    left_out: BTreeMap<String, Vec<String>>,
}

/// Sends requests through the cache, and counts them. Its clones share the count.
#[derive(Clone)]
pub struct Sampler {
    pub answerer: Answerer,
    pub(super) cache: Option<Arc<ReplyCache>>,
    /// The model that `--local` started. Its port is new each time, so the cache uses this name
    /// instead.
    local_model: Option<String>,
    meter: Arc<Mutex<Meter>>,
}

pub struct Sample {
    pub reply: Reply,
    pub is_cached: bool,
}

impl Sampler {
    pub fn new(answerer: Answerer, cache: ReplyCache, local_model: Option<String>) -> Self {
        Self { answerer, cache: Some(Arc::new(cache)), local_model, meter: Arc::default() }
    }

    /// Returns the model that drafts cases and descriptions. It is this one, unless another is
    /// named.
    pub fn writer(&self, name: Option<&str>) -> Self {
        let answerer = self.answerer.named(name.unwrap_or(self.answerer.name()));
        Self { answerer, ..self.clone() }
    }

    pub fn spending(&self) -> Spending {
        lock(&self.meter).spending
    }

    /// Sets a limit on tokens, for work whose length depends on the replies.
    pub fn stop_at(&self, tokens: Option<u64>) {
        lock(&self.meter).token_limit = tokens;
    }

    pub fn token_limit(&self) -> Option<u64> {
        lock(&self.meter).token_limit
    }

    /// Returns the reasons why these replies may differ from the real ones. A report starts with
    /// them.
    pub fn warnings(&self) -> Vec<String> {
        let conceded = self.answerer.concessions().into_iter().map(|manner| {
            format!("The server accepted the request only {manner}, so the picks may differ from the real ones.")
        });
        let meter = lock(&self.meter);
        let left_out = meter.left_out.iter().map(|(reason, all)| {
            format!("{reason}, so this was left out: {}.", text::clip(&all.join("; "), 1000))
        });
        meter.cut.clone().into_iter().chain(conceded).chain(left_out).collect()
    }

    /// Whether `request` can be sent. If not, a warning refers to it as `what`.
    pub async fn admits(&self, request: &Recorded, what: &str) -> bool {
        let Answerer::Agent(agent) = &self.answerer else { return true };
        agent.check(request).await.map_err(|unable| self.leave_out(what, unable)).is_ok()
    }

    pub(super) fn leave_out(&self, what: &str, Unable(reason): Unable) {
        let mut meter = lock(&self.meter);
        let all = meter.left_out.entry(reason).or_default();
        if all.iter().all(|known| known != what) {
            all.push(what.to_owned());
        }
    }

    /// Each `number` is a sample of its own. Failures are not cached, and nor are probabilities.
    pub async fn sample(
        &self,
        request: &Recorded,
        sampling: Sampling,
        number: usize,
    ) -> Result<Sample, ModelError> {
        let cache = self.cache.as_ref().filter(|_| sampling == Sampling::Streamed);
        let key = || self.answerer.cache_key(request, self.local_model.as_deref(), number);
        let cache = cache.map(|cache| (cache, key()));
        let size = request.estimated_tokens();
        lock(&self.meter).spending.asked += 1;
        if let Some(reply) = cache.as_ref().and_then(|(cache, key)| cache.get(key)) {
            lock(&self.meter).look_for_a_cut(size, &reply);
            return Ok(Sample { reply, is_cached: true });
        }
        lock(&self.meter).reserve(size)?;
        let reply = self.answerer.reply(request, sampling).await?;
        lock(&self.meter).settle(size, &reply);
        let reply = match cache {
            Some((cache, key)) => cache.keep(&key, reply),
            None => reply,
        };
        Ok(Sample { reply, is_cached: false })
    }

    /// A request for text, with no tools.
    pub async fn write(&self, task: &str) -> Result<Reply, ModelError> {
        let prompt = Prompt { messages: vec![Message::User(task.to_owned())], ..Prompt::default() };
        let request = self.answerer.encode(&prompt, task);
        let reply = self.sample(&request, Sampling::Streamed, 0).await?.reply;
        // Some servers leave the thinking in the text.
        let text = reply.text.rsplit("</think>").next().unwrap_or_default().trim().to_owned();
        Ok(Reply { text, ..reply })
    }
}

impl Meter {
    fn reserve(&mut self, size: u64) -> Result<(), ModelError> {
        if let Some(limit) = self.token_limit.filter(|limit| self.spending.tokens + size > *limit) {
            let message =
                format!("The budget of {limit} tokens is spent. --token-budget raises it.");
            return Err(ModelError::new(ErrorCause::Final, message));
        }
        self.spending.sent += 1;
        self.spending.tokens += size;
        Ok(())
    }

    fn settle(&mut self, reserved: u64, reply: &Reply) {
        let used = match reply.usage.total() {
            0 => reserved + reply.estimated_tokens(),
            counted => counted,
        };
        self.spending.tokens = (self.spending.tokens - reserved).saturating_add(used);
        self.look_for_a_cut(reserved, reply);
    }

    /// Checks whether the server cut the prompt. Our estimate is rough, so only a large gap counts,
    /// or a count that stops at a usual context size.
    fn look_for_a_cut(&mut self, sent: u64, reply: &Reply) {
        let read = reply.usage.prompt_tokens;
        let at_a_limit = (2000..sent).contains(&read) && read.next_power_of_two() - read < 8;
        let is_far_fewer = read > 0 && read < sent / 5 * 3 && sent - read > 1000;
        if self.cut.is_none() && (at_a_limit || is_far_fewer) {
            self.cut = Some(format!(
                "The server counted {read} prompt tokens where about {sent} were sent. It probably cut the prompt, so the model may not have seen the skills. Raise its context size (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            ));
        }
    }
}
