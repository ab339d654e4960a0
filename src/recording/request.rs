//! A request as it went out, and the same with one thing changed.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::hosts::RULES;
use super::offer::{self, Form, Offered, Pick, Place};
use crate::model::{Client, Model, Outgoing};
use crate::skill::{Effect, Library, Loaded, Run, Skill};
use crate::support::clock::Clock;
use crate::trace::Routing;
use crate::wire::{
    Encoded, Entry, Message, Passage, Prompt, Protocol, Reply, Sampling, Signatures, Tool,
};

const NO_MESSAGE: &str = "the recorded request has no message of the person's to replace";

#[derive(Clone)]
pub struct Recorded {
    pub protocol: Protocol,
    body: Value,
    /// What the person last typed.
    pub query: String,
    pub offer: Vec<Offered>,
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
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

    fn patched(&self, patch: impl FnOnce(&mut Value)) -> Self {
        let mut body = self.body.clone();
        patch(&mut body);
        let origin = match self.origin {
            Origin::Untouched if body != self.body => Origin::Patched,
            same => same,
        };
        Self { origin, ..Self::new(self.protocol, body, &self.query) }
    }

    pub fn with_query(&self, query: &str) -> Result<Self> {
        let typed =
            self.protocol.decode(&self.body).entries.into_iter().rev().find_map(
                |entry| match entry {
                    Entry::User(passage)
                        if !self.query.is_empty() && passage.text.starts_with(&self.query) =>
                    {
                        Some(passage.at)
                    }
                    _ => None,
                },
            );
        let at = typed.context(NO_MESSAGE)?;
        let patched = self.patched(|body| splice(body, &at, 0..self.query.len(), query));
        Ok(Self { query: query.to_owned(), ..patched })
    }

    /// What was said after the host's own opening: the person's first message, and all since.
    pub fn conversation(&self) -> Vec<Message> {
        let entries = self.protocol.decode(&self.body).entries;
        let opening =
            entries.iter().take_while(|entry| !matches!(entry, Entry::Assistant(_))).count();
        let said = entries
            .into_iter()
            .enumerate()
            .filter(|(at, entry)| *at >= opening || typed(entry).is_some());
        said.map(|(_, entry)| entry.into()).collect()
    }

    /// A lone message takes the place of the person's last. More take the place of the whole
    /// conversation, after the host's own opening.
    pub fn with_conversation(&self, messages: &[Message]) -> Result<Self> {
        let [Message::User(first), rest @ ..] = messages else {
            bail!(
                "in a recording, the history must start with the user's message; the system prompt is the recording's"
            );
        };
        if rest.is_empty() {
            return self.with_query(first);
        }
        let opening = self.patched(|body| self.protocol.keep_opening(body));
        let entries = self.protocol.decode(&opening.body).entries;
        let said = entries.iter().rev().find_map(typed).context(NO_MESSAGE)?;
        Ok(opening.patched(|body| {
            splice(body, &said.at, 0..said.text.len(), first);
            self.protocol.extend(body, &Prompt { messages: rest.to_vec(), ..Prompt::default() });
        }))
    }

    pub fn with_tool(&self, tool: Tool) -> Self {
        self.patched(|body| {
            self.protocol.extend(body, &Prompt { tools: vec![tool], ..Prompt::default() })
        })
    }

    /// The description goes in as the host would have written it. A skill that the host listed by
    /// name only stays so.
    pub fn with_descriptions<'a>(
        &self,
        description_of: impl Fn(&Offered) -> Option<&'a str>,
    ) -> Self {
        // From the end of each text, so that the earlier ranges hold.
        let mut items: Vec<_> = self.offer.iter().collect();
        items.sort_by_key(|item| match &item.place {
            Place::Listed(listed) => usize::MAX - listed.entry.start,
            Place::Tool(_) => 0,
        });
        self.patched(|body| {
            for (item, new) in
                items.into_iter().filter_map(|item| Some((item, description_of(item)?)))
            {
                match (&item.place, &item.description) {
                    (Place::Tool(declared), _) => declared.describe(body, new),
                    (Place::Listed(listed), Some(seen)) => {
                        let range = listed.description.clone().unwrap_or_default();
                        splice(body, &listed.at, range, &listed.host.listing(new, seen));
                    }
                    (Place::Listed(_), None) => {}
                }
            }
        })
    }

    /// Each skill of `library` replaces the description of the one with its name.
    pub fn with_descriptions_of(&self, library: &Library) -> Self {
        self.with_descriptions(|item| Some(&library.get(&item.name)?.description))
    }

    /// `order` is all of one list.
    pub fn with_order(&self, order: &[&Offered]) -> Self {
        let slots =
            self.offer.iter().filter(|item| order.iter().any(|moved| moved.list() == item.list()));
        let moves: Vec<_> = slots.zip(order).collect();
        self.patched(|body| {
            for (slot, item) in moves.into_iter().rev() {
                match (&slot.place, &item.place) {
                    (Place::Tool(slot), Place::Tool(item)) => {
                        if let Some((slot, item)) =
                            body.pointer_mut(&slot.at).zip(self.body.pointer(&item.at))
                        {
                            slot.clone_from(item);
                        }
                    }
                    (Place::Listed(slot), Place::Listed(item)) => {
                        let text =
                            self.body.pointer(&item.at).and_then(Value::as_str).unwrap_or_default();
                        splice(body, &slot.at, slot.entry.clone(), &text[item.entry.clone()]);
                    }
                    _ => {}
                }
            }
        })
    }
}

fn typed(entry: &Entry) -> Option<&Passage> {
    match entry {
        Entry::User(passage) if !RULES.is_injected(&passage.text) => Some(passage),
        _ => None,
    }
}

fn splice(body: &mut Value, at: &str, range: Range<usize>, new: &str) {
    if let Some(Value::String(text)) = body.pointer_mut(at)
        && text.get(range.clone()).is_some()
    {
        text.replace_range(range, new);
    }
}
