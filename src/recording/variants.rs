//! A recorded request with one thing changed, and every other field as it was.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::hosts::RULES;
use super::offer::{OfferPlace, Offered};
use super::request::Recorded;
use super::typed;
use crate::wire::{HistoryEntry, Message, Passage, Prompt, Tool};

const NO_MESSAGE: &str = "the recorded request has no user message to replace";

impl Recorded {
    pub fn with_query(&self, query: &str) -> Result<Self> {
        if query == self.query {
            return Ok(self.clone());
        }
        let mut was_typed = false;
        let patched = self
            .patched(|body| was_typed = typed::replace(self.protocol, body, &self.query, query));
        ensure!(was_typed, NO_MESSAGE);
        Ok(Self { query: query.to_owned(), ..patched })
    }

    /// What was said after the host's own opening: the person's first message, and all since.
    pub fn conversation(&self) -> Vec<Message> {
        let entries = self.protocol.decode(&self.body).entries;
        let opening =
            entries.iter().take_while(|entry| !matches!(entry, HistoryEntry::Assistant(_))).count();
        let typed = typed::messages_in(&entries);
        let said = entries.into_iter().enumerate().filter_map(|(at, entry)| {
            match typed.iter().find(|message| message.entry == at) {
                Some(message) => Some(Message::User(message.words.text.clone())),
                None => (at >= opening).then(|| entry.into()),
            }
        });
        said.collect()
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
        let said = typed::messages_in(&entries).pop().context(NO_MESSAGE)?;
        Ok(opening.patched(|body| {
            typed::replace(self.protocol, body, &said.words.text, first);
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
            OfferPlace::Listed(listed) => usize::MAX - listed.entry.start,
            OfferPlace::Tool(_) => 0,
        });
        self.patched(|body| {
            for (item, new) in
                items.into_iter().filter_map(|item| Some((item, description_of(item)?)))
            {
                match (&item.place, &item.description) {
                    (OfferPlace::Tool(declared), _) => declared.describe(body, new),
                    (OfferPlace::Listed(listed), Some(seen)) => {
                        let range = listed.description.clone().unwrap_or_default();
                        splice(
                            body,
                            &listed.at,
                            range,
                            &listed.host.listing(new, seen, listed.room),
                        );
                    }
                    (OfferPlace::Listed(_), None) => {}
                }
            }
        })
    }

    pub fn with_parameter_descriptions<'a>(
        &self,
        description_of: impl Fn(&Offered, &str) -> Option<&'a str>,
    ) -> Self {
        self.patched(|body| {
            for item in &self.offer {
                let OfferPlace::Tool(declared) = &item.place else { continue };
                for (name, schema) in declared.parameters(body).into_iter().flatten() {
                    if let Some((keywords, new)) =
                        schema.as_object_mut().zip(description_of(item, name))
                    {
                        keywords.insert("description".into(), new.into());
                    }
                }
            }
        })
    }

    /// `order` is all of one list.
    pub fn with_order(&self, order: &[&Offered]) -> Self {
        let slots =
            self.offer.iter().filter(|item| order.iter().any(|moved| moved.list() == item.list()));
        let moves: Vec<_> = slots.zip(order).collect();
        self.patched(|body| {
            for (slot, item) in moves.into_iter().rev() {
                match (&slot.place, &item.place) {
                    (OfferPlace::Tool(slot), OfferPlace::Tool(item)) => {
                        if let Some((slot, item)) =
                            body.pointer_mut(&slot.at).zip(self.body.pointer(&item.at))
                        {
                            slot.clone_from(item);
                        }
                    }
                    (OfferPlace::Listed(slot), OfferPlace::Listed(item)) => {
                        let text =
                            self.body.pointer(&item.at).and_then(Value::as_str).unwrap_or_default();
                        splice(body, &slot.at, slot.entry.clone(), &text[item.entry.clone()]);
                    }
                    _ => {}
                }
            }
        })
    }

    /// The description goes in whole, whatever the host's budget.
    pub fn with_uncut_description(&self, item: &Offered, description: &str) -> Self {
        self.patched(|body| match &item.place {
            OfferPlace::Tool(declared) => declared.describe(body, description),
            OfferPlace::Listed(listed) => {
                let range = listed.description.clone().unwrap_or_default();
                splice(body, &listed.at, range, &listed.host.spelling(description))
            }
        })
    }

    pub fn without(&self, item: &Offered) -> Self {
        self.patched(|body| match &item.place {
            OfferPlace::Tool(declared) => {
                self.in_deferred_lists(body, &item.name, None);
                declared.remove(body);
            }
            OfferPlace::Listed(listed) => {
                // An empty line would end the list.
                let Range { start, end } = listed.entry;
                let text =
                    self.body.pointer(&listed.at).and_then(Value::as_str).unwrap_or_default();
                let end = end + usize::from(text[end..].starts_with('\n'));
                splice(body, &listed.at, start..end, "");
                self.in_skill_tools(body, |names| names.retain(|name| *name != item.name));
            }
        })
    }

    pub fn with_name(&self, item: &Offered, name: &str) -> Self {
        self.patched(|body| match &item.place {
            OfferPlace::Tool(declared) => {
                self.in_deferred_lists(body, &item.name, Some(name));
                declared.rename(body, name);
            }
            OfferPlace::Listed(listed) => {
                let text =
                    self.body.pointer(&listed.at).and_then(Value::as_str).unwrap_or_default();
                // The description stays as it is, though it may have the name in it.
                let about =
                    listed.description.clone().unwrap_or(listed.entry.end..listed.entry.end);
                let renamed = |part: Range<usize>| text[part].replace(&item.name, name);
                let (before, after) =
                    (listed.entry.start..about.start, about.end..listed.entry.end);
                let entry = renamed(before) + &text[about] + &renamed(after);
                splice(body, &listed.at, listed.entry.clone(), &entry);
                self.in_skill_tools(body, |names| {
                    names
                        .iter_mut()
                        .filter(|old| **old == item.name)
                        .for_each(|old| *old = name.into())
                });
            }
        })
    }

    /// A tool that a search has found is still named among the deferred ones.
    fn in_deferred_lists(&self, body: &mut Value, old: &str, new: Option<&str>) {
        for entry in self.decoded().entries {
            let (HistoryEntry::System(passage) | HistoryEntry::User(passage)) = entry else {
                continue;
            };
            let lists = RULES.deferral.tools.captures_iter(&passage.text);
            for names in Vec::from_iter(lists.filter_map(|found| found.name("names"))).iter().rev()
            {
                let lines = names.as_str().split('\n');
                let kept = lines.filter_map(|name| if name == old { new } else { Some(name) });
                splice(body, &passage.at, names.range(), &Vec::from_iter(kept).join("\n"));
            }
        }
    }

    /// A host's tool for loading a skill may list the names again.
    fn in_skill_tools(&self, body: &mut Value, change: impl Fn(&mut Vec<Value>)) {
        for item in &self.offer {
            let (OfferPlace::Tool(declared), Some(field)) =
                (&item.place, RULES.skill_tools.get(&item.name))
            else {
                continue;
            };
            for schema in ["function/parameters", "parameters", "input_schema"] {
                let names =
                    body.pointer_mut(&format!("{}/{schema}/properties/{field}/enum", declared.at));
                names.and_then(Value::as_array_mut).map(&change);
            }
        }
    }

    pub fn without_parameters(&self, item: &Offered, names: &[String]) -> Self {
        self.patched(|body| {
            if let OfferPlace::Tool(declared) = &item.place {
                declared.drop_parameters(body, names);
            }
        })
    }

    /// The texts of the system prompt, each with the part of it that comes before any list of skills.
    pub fn instructions(&self) -> Vec<(String, String)> {
        let own_part = |Passage { mut text, at }| {
            let list = RULES
                .hosts
                .iter()
                .filter_map(|host| host.list.find(&text))
                .map(|list| list.start())
                .min();
            // The list's own introduction is the paragraph that it ends.
            text.truncate(
                list.map_or(text.len(), |start| text[..start].rfind("\n\n").unwrap_or_default()),
            );
            (!text.trim().is_empty()).then_some((at, text))
        };
        let entries = self.protocol.decode(&self.body).entries.into_iter();
        entries
            .filter_map(|entry| {
                if let HistoryEntry::System(passage) = entry { own_part(passage) } else { None }
            })
            .collect()
    }

    /// Servers refuse an empty text.
    pub fn with_plain_instructions(&self) -> Self {
        self.patched(|body| {
            for (at, text) in self.instructions() {
                splice(body, &at, 0..text.len(), "You are a helpful assistant.");
            }
        })
    }
}

fn splice(body: &mut Value, at: &str, range: Range<usize>, new: &str) {
    if let Some(Value::String(text)) = body.pointer_mut(at)
        && text.get(range.clone()).is_some()
    {
        text.replace_range(range, new);
    }
}
