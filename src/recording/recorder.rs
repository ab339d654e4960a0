//! Sorts another agent's requests into conversations.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::asides;
use super::thread::{Belonging, FinishedConversation, Sent, Thread};
use crate::support::clock::Clock;
use crate::trace::{Journal, Level};
use crate::wire::{KeptHeaders, Protocol, Reply, without_credentials};

/// One request, and its reply if that is known.
pub struct Captured {
    pub protocol: Protocol,
    pub body: Value,
    pub headers: KeptHeaders,
    pub reply: Option<Reply>,
    pub time: Option<Timestamp>,
    pub belonging: Belonging,
}

pub struct Recorder {
    begin: Box<dyn Fn() -> Journal + Send>,
    clock: Clock,
    /// The one that was continued last comes last.
    threads: Vec<Thread>,
    /// What each conversation should say of itself.
    pub caveat: Option<&'static str>,
    /// How many requests the agent made for its own ends.
    pub asides: usize,
    /// How many others there were.
    recorded: usize,
}

impl Captured {
    pub fn new(
        protocol: Protocol,
        body: Value,
        reply: Option<Reply>,
        time: Option<Timestamp>,
        belonging: Belonging,
    ) -> Self {
        Self { protocol, body, headers: KeptHeaders::default(), reply, time, belonging }
    }
}

impl Recorder {
    pub fn new(begin: impl Fn() -> Journal + Send + 'static, clock: &Clock) -> Self {
        let (threads, caveat, asides, recorded) = Default::default();
        Self { begin: Box::new(begin), clock: clock.clone(), threads, caveat, asides, recorded }
    }

    pub(super) fn unstored(clock: &Clock) -> Self {
        Self::new(|| Journal::unstored(Arc::new(|_| {})), clock)
    }

    /// Returns the request's conversation, unless the agent made it for its own ends.
    pub fn record(&mut self, captured: Captured) -> Option<&mut Thread> {
        let Captured { protocol, body, headers, reply, time, belonging } = captured;
        let body = without_credentials(&body).unwrap_or(body);
        let decoded = protocol.decode(&body);
        if asides::is_aside(&body, &decoded) {
            self.asides += 1;
            return None;
        }
        self.recorded += 1;
        let sent = Sent::new(protocol, body, decoded);
        let mut thread = self.take_thread(&sent, belonging, time);
        thread.journal.backdate(time);
        thread.take_request(sent, headers, self.recorded);
        if let Some(reply) = reply {
            thread.take_reply(reply, 0);
            thread.pass_on();
        }
        self.threads.push(thread);
        self.threads.last_mut()
    }

    /// The conversation that a request continues, or else a new one.
    fn take_thread(
        &mut self,
        sent: &Sent,
        belonging: Belonging,
        time: Option<Timestamp>,
    ) -> Thread {
        let peers = || {
            let all = self.threads.iter().enumerate();
            all.filter(|(_, thread)| thread.belonging == belonging && !thread.is_busy)
        };
        let by_name = || {
            peers().rfind(|(_, thread)| match belonging {
                Belonging::Unknown => false,
                Belonging::Conversation(_) => true,
                Belonging::Session(_) => thread.could_be_rewritten_as(sent),
            })
        };
        let continued = peers().filter(|(_, thread)| thread.is_continued_by(sent));
        let longest = continued.max_by_key(|(_, thread)| thread.length());
        if let Some((at, _)) = longest.or_else(by_name) {
            return self.threads.remove(at);
        }
        let journal = (self.begin)();
        journal.backdate(time);
        self.caveat.inspect(|caveat| journal.notice(Level::Info, *caveat));
        let mut thread = Thread::new(journal, belonging, &self.clock);
        (thread.is_delegated, thread.is_dated) = (sent.is_delegated(), time.is_some());
        thread
    }

    pub fn thread(&mut self, id: &str) -> Option<&mut Thread> {
        self.threads.iter_mut().rfind(|thread| thread.journal.id() == id)
    }

    /// Closes the conversations that have been quiet longest, down to `most`. One that goes on after
    /// all begins again from its history.
    pub fn keep_open(&mut self, most: usize) {
        while self.threads.len() > most {
            let idle = self.threads.iter().enumerate().filter(|(_, thread)| !thread.is_busy);
            let Some((at, _)) = idle.min_by_key(|(_, thread)| thread.awaits_results()) else {
                return;
            };
            self.threads.remove(at).close();
        }
    }

    /// The person's latest conversation comes last.
    pub fn finish(self) -> Vec<FinishedConversation> {
        let mut all: Vec<_> = self.threads.into_iter().map(Thread::close).collect();
        all.sort_by_key(|conversation| !conversation.is_minor);
        all
    }
}
