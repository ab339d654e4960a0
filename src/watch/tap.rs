//! Decodes the copies of the traffic, in the order that they came, and records them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::copy::{CopiedRequest, ExchangeKey, HeldReply, Traffic, Waiting};
use super::hold::Hold;
use super::inflate::Inflater;
use crate::recording::{Captured, Recorder};
use crate::runtime::Debugger;
use crate::support::clock::Clock;
use crate::support::{foreign, formats, limits, lock, millis_since, panics, secrets, text};
use crate::trace::{Answer, Event, Forwarded, Journal, Kind, Level, Listener, Store};
use crate::wire::{Decoder, Delta, ModelError, Protocol};

/// How many conversations stay in memory, ready to be continued.
const MOST_OPEN: usize = 64;
const MOST_REMARKS: usize = 20;

/// Hears each event, with the id of its conversation if it has one.
pub type Audience = Arc<dyn Fn(Option<&str>, &Arc<Event>) + Send + Sync>;

/// What went through, in all.
#[derive(Clone, Default)]
pub struct WatchSummary {
    /// The model requests that are stored.
    pub requests: usize,
    pub conversations: usize,
    /// The conversation that was continued last.
    pub last: Option<String>,
    /// The model requests that were forwarded.
    pub forwarded: usize,
    /// Those of them that the recorder got through.
    pub examined: usize,
    /// How often each request that is in no conversation came, and each fault.
    pub remarks: BTreeMap<String, usize>,
}

pub struct Tap {
    recorder: Recorder,
    debugger: Debugger,
    /// For what belongs to no conversation.
    passing: Journal,
    exchanges: HashMap<ExchangeKey, OpenExchange>,
    /// By conversation.
    holds: HashMap<String, Hold>,
    /// It can be read even if this thread has stalled.
    summary: Arc<Mutex<WatchSummary>>,
}

enum OpenExchange {
    /// It is listed once its status is known.
    Other(Forwarded),
    Model(Box<Awaited>),
}

struct Awaited {
    conversation: String,
    credentials: Vec<String>,
    started: Instant,
    status: u16,
    inflater: Option<Inflater>,
    decoder: Decoder,
    /// The body of a refusal.
    complaint: Vec<u8>,
    verdict: Option<HeldReply>,
}

fn listener(audience: Audience) -> Listener {
    let id = OnceLock::new();
    Arc::new(move |event| {
        if let Kind::ConversationStarted(header) = &event.kind {
            id.get_or_init(|| header.conversation.clone());
        }
        audience(id.get().map(String::as_str), event)
    })
}

fn read(request: &CopiedRequest) -> Result<(Protocol, Value)> {
    let is_geminis = request.path.to_lowercase().ends_with("generatecontent");
    ensure!(!is_geminis, "it is in Gemini's own protocol, which Skilldeck does not read");
    let protocol = request.protocol.context("it is in none of the three protocols")?;
    let bytes = Inflater::whole(&request.encoding, &request.body, limits::WATCHED_REQUEST)?;
    let mut body: Value = foreign::json(&String::from_utf8_lossy(&bytes))
        .map_err(|error| anyhow::anyhow!("it is not JSON ({})", formats::json_cause(&error)))?;
    ensure!(body["messages"].is_array() || body.get("input").is_some(), "it has no messages");
    if let Some((model, fields)) = Protocol::model_in_path(&request.path).zip(body.as_object_mut())
    {
        fields.shift_remove("anthropic_version");
        fields.insert("model".into(), percent_decode_str(model).decode_utf8_lossy().into());
    }
    Ok((protocol, body))
}

impl Tap {
    pub fn new(store: Store, clock: &Clock, debugger: Debugger, audience: Audience) -> Self {
        let lobby = audience.clone();
        let passing = Journal::passing(Arc::new(move |event| {
            if matches!(event.kind, Kind::Forwarded(_) | Kind::Notice { .. }) {
                lobby(None, event)
            }
        }));
        let recorder =
            Recorder::new(move || store.begin_watched(listener(audience.clone())), clock);
        let (exchanges, holds, summary) = Default::default();
        Self { recorder, debugger, passing, exchanges, holds, summary }
    }

    pub fn summary(&self) -> Arc<Mutex<WatchSummary>> {
        self.summary.clone()
    }

    pub fn run(mut self, copies: mpsc::Receiver<Waiting>) {
        // Forwarding comes first. Elsewhere this would lower the whole process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(5);
        for Waiting { seen, weight } in copies {
            if let skipped @ 1.. = weight.take_skipped() {
                let requests = text::count(skipped, "model request");
                let news = format!("Recording fell behind, and missed {requests}.");
                self.passing.notice(Level::Warning, news);
            }
            if let Traffic::Finished(done) = seen {
                let summary = self.summary();
                if let Err(panic) = panics::contain(|| self.finish()) {
                    lock(&summary).remark(describe_panic(&panic));
                }
                let _ = done.send(());
                return;
            }
            if let Err(panic) = panics::contain(|| self.take(seen)) {
                self.remark(describe_panic(&panic));
                let _ =
                    panics::contain(|| self.passing.notice(Level::Error, describe_panic(&panic)));
            }
        }
    }

    fn take(&mut self, seen: Traffic) {
        match seen {
            Traffic::Request(key, request) => self.take_request(key, &request),
            Traffic::Head { key, status, encoding, verdict } => {
                self.take_head(key, status, &encoding, verdict)
            }
            Traffic::Chunk(key, bytes) => self.take_chunk(key, &bytes),
            Traffic::End(key, fault) => self.end(key, fault),
            Traffic::Left(key) => self.leave(key),
            Traffic::Refused(request) => self.list(request),
            Traffic::Answered { conversation, answer } => self.answer(conversation, answer),
            Traffic::Finished(_) => {}
        }
    }

    fn take_request(&mut self, key: ExchangeKey, request: &CopiedRequest) {
        secrets::hide_passing(&request.credentials);
        let other = |reason: String, is_aside| {
            let (method, path) = (request.method.clone(), request.path.clone());
            OpenExchange::Other(Forwarded { method, path, status: None, reason, is_aside })
        };
        let exchange = match read(request) {
            Ok((protocol, body)) => self.record(request, protocol, body).unwrap_or_else(|| {
                other("the agent sent it for its own use, such as to get a title".into(), true)
            }),
            // With a HEAD, a client only opens its connection early.
            Err(error) => other(format!("not decoded: {error:#}"), request.method == "HEAD"),
        };
        self.exchanges.insert(key, exchange);
        lock(&self.summary).examined += usize::from(request.protocol.is_some());
        self.recorder.keep_open(MOST_OPEN);
    }

    fn record(
        &mut self,
        request: &CopiedRequest,
        protocol: Protocol,
        body: Value,
    ) -> Option<OpenExchange> {
        let belonging = request.belonging.clone();
        let thread = self.recorder.record(Captured {
            protocol,
            body,
            headers: request.headers.clone(),
            reply: None,
            time: None,
            belonging,
        })?;
        thread.is_busy = true;
        if !thread.is_mid_turn() {
            self.debugger.begin_turn();
        }
        let conversation = thread.journal.id().to_owned();
        if thread.journal.storage_fault().is_none() {
            let mut summary = lock(&self.summary);
            summary.requests += 1;
            summary.conversations += usize::from(thread.exchange() == 1);
            if !thread.is_minor || summary.last.is_none() {
                summary.last = Some(conversation.clone());
            }
        }
        let (status, inflater, complaint, verdict) = Default::default();
        let (started, decoder) = (request.started, Decoder::new(protocol));
        Some(OpenExchange::Model(Box::new(Awaited {
            conversation,
            credentials: request.credentials.clone(),
            started,
            status,
            inflater,
            decoder,
            complaint,
            verdict,
        })))
    }

    fn take_head(
        &mut self,
        key: ExchangeKey,
        status: u16,
        encoding: &str,
        verdict: Option<HeldReply>,
    ) {
        match self.exchanges.get_mut(&key) {
            Some(OpenExchange::Model(awaited)) => {
                match Inflater::new(encoding, limits::MODEL_REPLY) {
                    Ok(inflater) => {
                        (awaited.status, awaited.inflater, awaited.verdict) =
                            (status, Some(inflater), verdict)
                    }
                    Err(error) => self.end(key, Some(not_decoded(error))),
                }
            }
            Some(OpenExchange::Other(request)) => {
                request.status = Some(status);
                self.end(key, None);
            }
            None => {}
        }
    }

    fn take_chunk(&mut self, key: ExchangeKey, bytes: &[u8]) {
        let Some(OpenExchange::Model(awaited)) = self.exchanges.get_mut(&key) else { return };
        let fault = match awaited.inflater.as_mut().map(|inflater| inflater.take(bytes)) {
            Some(Ok(plain)) if awaited.status >= 300 => return awaited.complaint.extend(plain),
            Some(Ok(plain)) => awaited.decoder.feed(&plain).err().map(|error| error.message),
            Some(Err(error)) => Some(not_decoded(error)),
            None => None,
        };
        if let Some(thread) = self.recorder.thread(&awaited.conversation) {
            let exchange = thread.exchange();
            for delta in awaited.decoder.deltas() {
                thread.journal.emit(match delta {
                    Delta::Text(text) => Kind::TextDelta { exchange, text },
                    Delta::Reasoning(text) => Kind::ReasoningDelta { exchange, text },
                });
            }
        }
        // An agent need not wait for the connection's end before it asks again.
        if fault.is_some() || awaited.decoder.has_ended() {
            self.end(key, fault);
        }
    }

    fn end(&mut self, key: ExchangeKey, fault: Option<String>) {
        match self.exchanges.remove(&key) {
            Some(OpenExchange::Model(awaited)) => {
                let conversation = awaited.conversation.clone();
                self.take_reply(key, *awaited, fault);
                let thread = self.recorder.thread(&conversation);
                if let Some(fault) = thread.and_then(|thread| thread.journal.storage_fault()) {
                    self.remark(not_stored(&fault));
                }
            }
            Some(OpenExchange::Other(mut request)) => {
                request.reason.extend(fault.map(|fault| format!(". {fault}")));
                self.list(request);
            }
            None => {}
        }
    }

    fn take_reply(&mut self, key: ExchangeKey, mut awaited: Awaited, fault: Option<String>) {
        // Many other requests' may have come since.
        secrets::hide_passing(&awaited.credentials);
        let Some(thread) = self.recorder.thread(&awaited.conversation) else { return };
        let mut raw = String::from_utf8_lossy(&awaited.complaint).into_owned();
        let reply = match fault {
            _ if awaited.status >= 300 => {
                Err(ModelError::from_server(Some(awaited.status), &raw, None).message)
            }
            Some(fault) if !awaited.decoder.is_complete() => Err(fault),
            fault => awaited
                .decoder
                .finish()
                .map_err(|error| fault.unwrap_or_else(|| not_decoded(error))),
        };
        match reply {
            Ok(reply) => {
                let reply = thread.take_reply(reply, millis_since(awaited.started));
                let controls = self.debugger.controls().clone();
                if let Some(hold) = awaited
                    .verdict
                    .and_then(|verdict| Hold::of(key, &reply, thread, &controls, verdict))
                {
                    self.holds.insert(awaited.conversation, hold);
                    return;
                }
                thread.pass_on();
                thread.is_busy = false;
            }
            Err(message) => {
                raw.push_str(&awaited.decoder.raw());
                let raw = secrets::redact_complaint(&raw);
                let exchange = thread.exchange();
                thread.journal.emit(Kind::ModelFailed { exchange, message: message.clone(), raw });
                thread.journal.notice(Level::Error, &message);
                thread.is_busy = false;
                self.remark(message);
            }
        }
    }

    fn leave(&mut self, key: ExchangeKey) {
        self.end(key, Some("The connection ended before the reply was complete.".into()));
        for (conversation, hold) in self.holds.extract_if(|_, hold| hold.key == key) {
            if let Some(thread) = self.recorder.thread(&conversation) {
                hold.abandon(thread);
            }
        }
    }

    fn answer(&mut self, conversation: String, answer: Answer) {
        let held = self.holds.remove(&conversation).zip(self.recorder.thread(&conversation));
        let Some((hold, thread)) = held else { return };
        self.debugger.controls().stepping &= answer != Answer::Continue;
        self.holds.extend(hold.answer(answer, thread).map(|hold| (conversation, hold)));
    }

    fn list(&mut self, request: Forwarded) {
        if !request.is_aside {
            self.remark(request.describe());
        }
        self.passing.emit(Kind::Forwarded(request));
    }

    fn remark(&self, remark: String) {
        lock(&self.summary).remark(remark);
    }

    fn finish(mut self) {
        let held = self.holds.values().map(|hold| hold.key);
        let open: Vec<_> = self.exchanges.keys().copied().chain(held).collect();
        open.into_iter().for_each(|key| self.leave(key));
        for fault in self.recorder.finish().iter().filter_map(|it| it.journal.storage_fault()) {
            lock(&self.summary).remarks.entry(not_stored(&fault)).or_insert(1);
        }
    }
}

impl WatchSummary {
    fn remark(&mut self, remark: String) {
        let has_room = self.remarks.len() < MOST_REMARKS || self.remarks.contains_key(&remark);
        *self.remarks.entry(if has_room { remark } else { "others".into() }).or_default() += 1;
    }
}

fn describe_panic(message: &str) -> String {
    format!("forwarded, but not recorded, because of a bug in Skilldeck: {message}")
}

fn not_stored(fault: &str) -> String {
    format!("not stored, or stored only in part: {fault}")
}

fn not_decoded(cause: impl std::fmt::Display) -> String {
    format!("The reply was forwarded, but not decoded: {cause}")
}

#[cfg(test)]
mod tests {
    use hyper::body::Bytes;
    use serde_json::json;

    use super::*;
    use crate::watch::copy::Copier;

    #[tokio::test]
    async fn a_panic_costs_one_request() {
        let folder = tempfile::tempdir().unwrap();
        let audience: Audience = Arc::new(|_, event| {
            assert!(
                !matches!(&event.kind, Kind::UserMessage { text } if text == "Bad"),
                "on purpose"
            )
        });
        let tap = Tap::new(Store::new(folder.path()), &Clock::UTC, Debugger::default(), audience);
        let ((copier, copies), summary) = (Copier::channel(), tap.summary());
        let (head, ()) = hyper::Request::new(()).into_parts();
        for text in ["Bad", "Good"] {
            let body = json!({"messages": [{"role": "user", "content": text}]});
            copier.open(&head, Some(Protocol::Chat), &Bytes::from(body.to_string()), false).await;
        }
        drop(copier);
        std::thread::spawn(|| tap.run(copies)).join().unwrap();
        let summary = lock(&summary);
        assert_eq!((summary.requests, summary.remarks[&describe_panic("on purpose")]), (1, 1));
    }

    #[tokio::test]
    async fn the_backlog_is_bounded_and_what_it_missed_is_told() {
        const SENT: usize = 40;
        let (folder, notices) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let heard = notices.clone();
        let audience: Audience = Arc::new(move |_, event| {
            if let Kind::Notice { text, .. } = &event.kind {
                lock(&heard).push(text.clone());
            }
        });
        let tap = Tap::new(Store::new(folder.path()), &Clock::UTC, Debugger::default(), audience);
        let ((copier, copies), summary) = (Copier::channel(), tap.summary());
        let (head, ()) = hyper::Request::new(()).into_parts();
        let body = Bytes::from(vec![b'x'; 1 << 20]);
        let open = |_| copier.open(&head, Some(Protocol::Chat), &body, false);
        futures::future::join_all((0..SENT).map(open)).await;
        assert!(copier.backlog() < limits::WATCH_BACKLOG + 2 * body.len());
        assert_eq!(copier.model_requests(), SENT);
        drop(copier);
        std::thread::spawn(|| tap.run(copies)).join().unwrap();
        assert_eq!(lock(&summary).examined, 32);
        assert_eq!(*lock(&notices), ["Recording fell behind, and missed 8 model requests."]);
    }
}
