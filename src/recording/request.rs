//! A request as it went out.

use serde_json::Value;

use super::offer::{self, Form, Offered, Pick, Place};
use crate::model::{Client, Model, Outgoing};
use crate::skill::{Effect, Library, Loaded, Run, Skill};
use crate::support::clock::Clock;
use crate::trace::Routing;
use crate::wire::{Encoded, Prompt, Protocol, Reply, Sampling, Signatures};

#[derive(Clone)]
pub struct Recorded {
    pub protocol: Protocol,
    pub(super) body: Value,
    /// What the person last typed.
    pub query: String,
    pub offer: Vec<Offered>,
    pub(super) origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// We made it just now, and have yet to add what a server of ours gets.
    Own,
    Untouched,
    Patched,
}

impl Recorded {
    pub fn new(protocol: Protocol, body: Value, query: &str) -> Self {
        let offer = offer::offer_in(&protocol.decode(&body));
        Self { protocol, body, query: query.to_owned(), offer, origin: Origin::Untouched }
    }

    /// What we would send for a prompt.
    pub fn own(model: &Client, prompt: &Prompt, query: &str) -> Self {
        let body = model.prepare(prompt, Sampling::Streamed).encoded.body;
        Self { origin: Origin::Own, ..Self::new(model.endpoint.protocol, body, query) }
    }

    pub fn model(&self) -> Option<&str> {
        self.body["model"].as_str()
    }

    pub fn find(&self, name: &str) -> Option<&Offered> {
        self.offer.iter().find(|item| item.name == name)
    }

    pub fn routing(&self) -> Routing {
        offer::routing_of(&self.offer, &self.query)
    }

    /// What is on offer, for looking names and schemas up. None of it can run.
    pub fn library(&self) -> Library {
        let is_first =
            |item: &&Offered| self.find(&item.name).is_some_and(|first| std::ptr::eq(first, *item));
        let skill = |item: &Offered| {
            let description = item.description.as_deref().unwrap_or_default();
            let mut skill = Skill::new(&item.name, description, Effect::Read, Run::Instructions);
            item.parameters().inspect(|schema| skill.parameters.clone_from(schema));
            skill
        };
        let skills = self.offer.iter().filter(is_first).map(skill).collect();
        Library::new(Loaded { skills, ..Loaded::default() }, |_| None)
    }

    pub fn picks(&self, reply: &Reply, clock: &Clock) -> Vec<Pick> {
        reply.calls.iter().flat_map(|call| offer::picks_of(call, &self.offer, clock)).collect()
    }

    /// A skill is named in a call's arguments, so only among tools does the name settle the pick.
    pub fn shortest_sampling(&self) -> Sampling {
        match self.offer.iter().any(|item| item.kind == Form::Skill) {
            true => Sampling::Streamed,
            false => Sampling::UntilFirstName,
        }
    }

    pub fn outgoing(&self, model: &Client, sampling: Sampling) -> Outgoing {
        let mut body = self.body.clone();
        if self.model() != Some(model.name()) {
            self.protocol.leave_out_thinking(&mut body);
            body["model"] = model.name().into();
        }
        let tools = self.offer.iter().filter_map(|item| match &item.place {
            Place::Tool(declared) => Some(declared.tool.clone()),
            Place::Listed(_) => None,
        });
        let signatures = match self.origin {
            Origin::Untouched => Signatures::Intact,
            Origin::Own | Origin::Patched => Signatures::BrokenEarlier,
        };
        Outgoing {
            encoded: Encoded { body, binding: None, signatures },
            tools: tools.collect(),
            sampling,
            is_recorded: self.origin != Origin::Own,
        }
    }

    pub fn written_call(&self, reply: &Reply) -> Option<&str> {
        reply.written_call(self.offer.iter().map(|item| item.name.as_str()))
    }

    pub(super) fn patched(&self, patch: impl FnOnce(&mut Value)) -> Self {
        let mut body = self.body.clone();
        patch(&mut body);
        let origin = match self.origin {
            Origin::Untouched if body != self.body => Origin::Patched,
            same => same,
        };
        Self { origin, ..Self::new(self.protocol, body, &self.query) }
    }
}
