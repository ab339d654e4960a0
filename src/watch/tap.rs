//! Decodes the copies of the traffic, in the order that they came, and records them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::copy::{ExchangeKey, Request, Seen, Summary, Verdict};
use super::hold::Hold;
use super::inflate::Inflater;
use crate::recording::{Captured, Recorder};
use crate::runtime::Debugger;
use crate::support::clock::Clock;
use crate::support::{formats, limits, millis_since};
use crate::trace::{Answer, Event, Forwarded, Journal, Kind, Level, Listener, Store};
use crate::wire::{Decoder, Delta, ModelError, Protocol};

/// How many conversations stay in memory, ready to be continued.
const MOST_OPEN: usize = 64;
const MOST_REMARKS: usize = 20;

/// Hears each event, with the id of its conversation if it has one.
pub type Audience = Arc<dyn Fn(Option<&str>, &Arc<Event>) + Send + Sync>;

pub struct Tap {
    recorder: Recorder,
    debugger: Debugger,
    /// For what belongs to no conversation.
    passing: Journal,
    exchanges: HashMap<ExchangeKey, Exchange>,
    /// By conversation.
    holds: HashMap<String, Hold>,
    summary: Summary,
}

enum Exchange {
    /// It is listed once its status is known.
    Other(Forwarded),
    Model(Box<Awaited>),
}

struct Awaited {
    conversation: String,
    started: Instant,
    status: u16,
    inflater: Option<Inflater>,
    decoder: Decoder,
    /// The body of a refusal.
    complaint: Vec<u8>,
    verdict: Option<Verdict>,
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

fn read(request: &Request) -> Result<(Protocol, Value)> {
    let protocol = request.protocol.context("it is in none of the three protocols")?;
    let bytes = Inflater::whole(&request.encoding, &request.body, limits::WATCHED_REQUEST)?;
    let body: Value = serde_json::from_slice(&bytes)
        .map_err(|error| anyhow::anyhow!("it is not JSON ({})", formats::json_cause(&error)))?;
    ensure!(body["messages"].is_array() || body.get("input").is_some(), "it has no messages");
    Ok((protocol, body))
}

impl Tap {
    pub fn new(store: Store, clock: &Clock, debugger: Debugger, audience: Audience) -> Self {
        let lobby = audience.clone();
        let passing = Journal::passing(Arc::new(move |event| {
            if matches!(event.kind, Kind::Forwarded(_)) {
                lobby(None, event)
            }
        }));
        let recorder =
            Recorder::new(move || store.begin_watched(listener(audience.clone())), clock);
        let (exchanges, holds, summary) = Default::default();
        Self { recorder, debugger, passing, exchanges, holds, summary }
    }

    pub fn run(mut self, copies: mpsc::Receiver<Seen>) {
        // Forwarding comes first. Elsewhere this would lower the whole process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(5);
        for seen in copies {
            match seen {
                Seen::Request(key, request) => self.take_request(key, &request),
                Seen::Head { key, status, encoding, verdict } => {
                    self.take_head(key, status, &encoding, verdict)
                }
                Seen::Chunk(key, bytes) => self.take_chunk(key, &bytes),
                Seen::End(key, fault) => self.end(key, fault),
                Seen::Left(key) => self.leave(key),
                Seen::Refused(request) => self.list(request),
                Seen::Answered { conversation, answer } => self.answer(conversation, answer),
                Seen::Finished(done) => return drop(done.send(self.finish())),
            }
        }
    }

    fn take_request(&mut self, key: ExchangeKey, request: &Request) {
        let other = |reason: String, is_aside| {
            let (method, path) = (request.method.clone(), request.path.clone());
            Exchange::Other(Forwarded { method, path, status: None, reason, is_aside })
        };
        let exchange = match read(request) {
            Ok((protocol, body)) => self
                .record(request, protocol, body)
                .unwrap_or_else(|| other("it asks for a title".into(), true)),
            Err(error) => other(format!("not decoded: {error:#}"), false),
        };
        self.exchanges.insert(key, exchange);
        self.recorder.keep_open(MOST_OPEN);
    }

    fn record(&mut self, request: &Request, protocol: Protocol, body: Value) -> Option<Exchange> {
        let belonging = request.belonging.clone();
        let thread = self.recorder.record(Captured {
            protocol,
            body,
            reply: None,
            time: None,
            belonging,
        })?;
        thread.is_busy = true;
        if !thread.is_mid_turn() {
            self.debugger.begin_turn();
        }
        let conversation = thread.journal.id().to_owned();
        self.summary.requests += 1;
        self.summary.conversations += usize::from(thread.exchange() == 1);
        self.summary.last = Some(conversation.clone());
        if let Some(fault) = thread.journal.storage_fault() {
            self.remark(format!("not stored: {fault}"));
        }
        let (status, inflater, complaint, verdict) = Default::default();
        let (started, decoder) = (request.started, Decoder::new(protocol));
        Some(Exchange::Model(Box::new(Awaited {
            conversation,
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
        verdict: Option<Verdict>,
    ) {
        match self.exchanges.get_mut(&key) {
            Some(Exchange::Model(awaited)) => match Inflater::new(encoding, limits::MODEL_REPLY) {
                Ok(inflater) => {
                    (awaited.status, awaited.inflater, awaited.verdict) =
                        (status, Some(inflater), verdict)
                }
                Err(error) => self.end(key, Some(not_decoded(error))),
            },
            Some(Exchange::Other(request)) => {
                request.status = Some(status);
                self.end(key, None);
            }
            None => {}
        }
    }

    fn take_chunk(&mut self, key: ExchangeKey, bytes: &[u8]) {
        let Some(Exchange::Model(awaited)) = self.exchanges.get_mut(&key) else { return };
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
        let mut awaited = match self.exchanges.remove(&key) {
            Some(Exchange::Model(awaited)) => awaited,
            Some(Exchange::Other(mut request)) => {
                request.reason.extend(fault.map(|fault| format!(". {fault}")));
                return self.list(request);
            }
            None => return,
        };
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

    fn remark(&mut self, remark: String) {
        let remarks = &mut self.summary.remarks;
        let has_room = remarks.len() < MOST_REMARKS || remarks.contains_key(&remark);
        *remarks.entry(if has_room { remark } else { "others".into() }).or_default() += 1;
    }

    fn finish(mut self) -> Summary {
        let held = self.holds.values().map(|hold| hold.key);
        let open: Vec<_> = self.exchanges.keys().copied().chain(held).collect();
        open.into_iter().for_each(|key| self.leave(key));
        self.recorder.finish();
        self.summary
    }
}

fn not_decoded(cause: impl std::fmt::Display) -> String {
    format!("The reply was forwarded, but not decoded: {cause}")
}
