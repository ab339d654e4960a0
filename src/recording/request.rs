//! A request as it went out.

use serde_json::Value;

use super::offer::{self, OfferPlace, Offered, Pick};
use crate::model::{Client, Model, Outgoing};
use crate::support::clock::Clock;
use crate::trace::Routing;
use crate::wire::{
    Decoded, Encoded, KeptHeaders, Prompt, Protocol, Reply, Sampling, Signatures, Tool,
};

#[derive(Clone)]
pub struct Recorded {
    pub protocol: Protocol,
    pub(super) body: Value,
    pub(super) headers: KeptHeaders,
    /// What the person last typed.
    pub query: String,
    pub offer: Vec<Offered>,
    /// The skills that were listed earlier in the conversation, until a compaction dropped them.
    pub(super) lost: Vec<Offered>,
    pub(super) origin: Provenance,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Provenance {
    /// We made it just now, and have yet to add what a server of ours gets.
    Own,
    Untouched,
    Patched,
}

impl Recorded {
    pub fn new(protocol: Protocol, body: Value, query: &str) -> Self {
        let offer = offer::offer_in(&protocol.decode(&body));
        Self {
            protocol,
            body,
            headers: KeptHeaders::default(),
            query: query.to_owned(),
            offer,
            lost: Vec::new(),
            origin: Provenance::Untouched,
        }
    }

    /// What we would send for a prompt.
    pub fn own(model: &Client, prompt: &Prompt, query: &str) -> Self {
        let body = model.prepare(prompt, Sampling::Streamed).encoded.body;
        Self { origin: Provenance::Own, ..Self::new(model.endpoint.protocol, body, query) }
    }

    pub fn model(&self) -> Option<&str> {
        self.body["model"].as_str()
    }

    pub fn find(&self, name: &str) -> Option<&Offered> {
        self.offer.iter().find(|item| item.name == name)
    }

    /// The command of the agent whose list of skills it has, if Skilldeck can run that agent.
    pub fn program(&self) -> Option<&'static str> {
        let host = self.offer.iter().chain(&self.lost).find_map(Offered::host)?;
        let is_its_own = host.known_by_tool.as_ref().is_none_or(|tool| self.find(tool).is_some());
        host.program.as_deref().filter(|_| is_its_own)
    }

    /// A tool to load a skill with, for a request that lists skills and has no tools. Some transcripts keep none.
    pub fn missing_loader(&self) -> Option<Tool> {
        let first = self.offer.first().filter(|_| self.offer.iter().all(Offered::is_listed))?;
        let (name, description, parameter) = match first.folder() {
            Some(_) => ("exec_command", "Runs a shell command.", "cmd"),
            None => ("Skill", "Loads one of the listed skills, by its name.", "skill"),
        };
        let parameters = serde_json::json!({"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]});
        Some(Tool { name: name.into(), description: description.into(), parameters })
    }

    pub fn decoded(&self) -> Decoded {
        self.protocol.decode(&self.body)
    }

    pub fn routing(&self) -> Routing {
        offer::routing_of(&self.offer, &self.query)
    }

    /// The same texts and tools, as we would send them to this model.
    pub fn rebuilt_for(&self, model: &Client) -> Self {
        Self::own(model, &self.prompt(), &self.query)
    }

    pub fn estimated_tokens(&self) -> u64 {
        self.prompt().estimated_tokens()
    }

    fn prompt(&self) -> Prompt {
        let decoded = self.protocol.decode(&self.body);
        let system: Vec<_> = decoded.leading_system().map(str::to_owned).collect();
        Prompt {
            messages: decoded.entries.into_iter().skip(system.len()).map(Into::into).collect(),
            system: system.join("\n\n"),
            tools: decoded.tools.into_iter().map(|declared| declared.tool).collect(),
        }
    }

    pub fn picks(&self, reply: &Reply, clock: &Clock) -> Vec<Pick> {
        reply.calls.iter().flat_map(|call| offer::picks_of(call, &self.offer, clock)).collect()
    }

    pub fn outgoing(&self, model: &Client, sampling: Sampling) -> Outgoing {
        let mut body = self.body.clone();
        if self.model() != Some(model.name()) {
            self.protocol.leave_out_thinking(&mut body);
            body["model"] = model.name().into();
        }
        let tools = self.offer.iter().filter_map(|item| match &item.place {
            OfferPlace::Tool(declared) => Some(declared.tool.clone()),
            OfferPlace::Listed(_) => None,
        });
        let signatures = match self.origin {
            Provenance::Untouched => Signatures::Intact,
            Provenance::Own | Provenance::Patched => Signatures::BrokenEarlier,
        };
        Outgoing {
            encoded: Encoded { body, binding: None, signatures },
            tools: tools.collect(),
            sampling,
            headers: self.headers.clone(),
            is_recorded: self.origin != Provenance::Own,
        }
    }

    pub fn written_call(&self, reply: &Reply) -> Option<&str> {
        reply.written_call(self.offer.iter().map(|item| item.name.as_str()))
    }

    pub fn patched(&self, patch: impl FnOnce(&mut Value)) -> Self {
        let mut body = self.body.clone();
        patch(&mut body);
        let origin = match self.origin {
            Provenance::Untouched if body != self.body => Provenance::Patched,
            same => same,
        };
        let (lost, headers) = (self.lost.clone(), self.headers.clone());
        Self { origin, lost, headers, ..Self::new(self.protocol, body, &self.query) }
    }
}
