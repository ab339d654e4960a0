//! Sorts another agent's requests into conversations.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use super::hosts::RULES;
use super::thread::{Belonging, Sent, Thread};
use crate::support::clock::Clock;
use crate::trace::{Journal, Level};
use crate::wire::{Protocol, Reply};

/// One request, and its reply if that is known.
pub struct Captured {
    pub protocol: Protocol,
    pub body: Value,
    pub reply: Option<Reply>,
    pub time: Option<Timestamp>,
    pub belonging: Belonging,
}

pub struct Recorder {
    begin: Box<dyn Fn() -> Journal + Send>,
    clock: Clock,
    /// The one that was continued last comes last.
    threads: Vec<Thread>,
    /// Texts in the user's role that the source says nobody typed.
    pub injected: HashSet<String>,
    /// What each conversation should say of itself.
    pub caveat: Option<&'static str>,
    /// Requests for a title.
    pub asides: usize,
}

impl Recorder {
    pub fn new(begin: impl Fn() -> Journal + Send + 'static, clock: &Clock) -> Self {
        let (threads, injected, caveat, asides) = Default::default();
        Self { begin: Box::new(begin), clock: clock.clone(), threads, injected, caveat, asides }
    }

    /// Returns the request's conversation, unless it only asks for a title.
    pub fn record(&mut self, captured: Captured) -> Option<&mut Thread> {
        let Captured { protocol, body, reply, time, belonging } = captured;
        let decoded = protocol.decode(&body);
        if decoded.tools.is_empty() && decoded.leading_system().any(|text| RULES.is_aside(text)) {
            self.asides += 1;
            return None;
        }
        let is_typed = |text: &str| !RULES.is_injected(text) && !self.injected.contains(text);
        let sent = Sent::new(protocol, body, decoded, is_typed);
        let mut thread = self.take_thread(&sent, belonging);
        thread.journal.backdate(time);
        thread.take_request(sent);
        if let Some(reply) = reply {
            thread.take_reply(reply, 0);
            thread.pass_on();
        }
        self.threads.push(thread);
        self.threads.last_mut()
    }

    /// The conversation that a request continues, or else a new one.
    fn take_thread(&mut self, sent: &Sent, belonging: Belonging) -> Thread {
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
        self.caveat.inspect(|caveat| journal.notice(Level::Info, *caveat));
        Thread::new(journal, belonging, &self.clock)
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

    pub fn finish(self) -> Vec<Journal> {
        self.threads.into_iter().map(Thread::close).collect()
    }
}
