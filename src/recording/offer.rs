//! What a request offered, tools and skills, and what a reply picked of it.

use std::ops::Range;

use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

use super::hosts::{DescriptionLimit, Host, RULES, without_ellipsis};
use crate::skill::{ErrorCode, Problem};
use crate::skill::{Skill, validate};
use crate::support::clock::Clock;
use crate::support::text;
use crate::trace::{Candidate, Routing, Standing};
use crate::wire::{Declared, Decoded, HistoryEntry, Passage, ToolCall};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OfferedAs {
    Tool,
    /// An entry in a list in the prompt.
    Skill,
}

#[derive(Clone, Serialize)]
pub struct Offered {
    pub name: String,
    pub kind: OfferedAs,
    /// As the model saw it.
    pub description: Option<String>,
    /// An estimate.
    pub tokens: u64,
    #[serde(skip)]
    pub(super) place: OfferPlace,
}

#[derive(Clone)]
pub(super) enum OfferPlace {
    Tool(Declared),
    Listed(Listed),
}

#[derive(Clone)]
pub(super) struct Listed {
    pub host: &'static Host,
    /// A JSON Pointer to the text that has the list. The ranges are within that text.
    pub at: String,
    pub entry: Range<usize>,
    pub description: Option<Range<usize>>,
    /// The skill's own `name`, where the host lists it under its folder's.
    pub alias: Option<String>,
    path: Option<String>,
    pub room: DescriptionLimit,
}

#[derive(Clone, Serialize)]
pub struct Pick {
    pub name: String,
    pub kind: OfferedAs,
    pub arguments: Value,
    pub problems: Vec<Problem>,
    /// The call only mentions the skill's file, as an edit of it would too.
    pub inferred: bool,
    /// The tool that was called to get the skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub through: Option<String>,
}

impl Offered {
    /// A local skill's description, with its `when_to_use` where this request would have that.
    pub fn wording_of<'a>(&self, skill: &'a Skill) -> &'a str {
        let was_shown = self.description.as_ref().zip(skill.when_to_use.as_ref());
        match &self.place {
            OfferPlace::Listed(listed)
                if !listed.host.adds_when_to_use
                    && !was_shown.is_some_and(|(shown, when)| shown.contains(when)) =>
            {
                skill.own_description()
            }
            _ => &skill.description,
        }
    }

    /// Whether it is just what its host would make of this skill's description.
    pub fn shows(&self, skill: &Skill) -> bool {
        match (&self.place, &self.description) {
            (OfferPlace::Listed(listed), Some(seen)) => {
                listed.host.listing(self.wording_of(skill), seen, listed.room) == *seen
            }
            (OfferPlace::Listed(_), None) => true,
            (OfferPlace::Tool(_), seen) => seen.as_deref().unwrap_or_default() == skill.description,
        }
    }

    pub fn parameters(&self) -> Option<&Value> {
        match &self.place {
            OfferPlace::Tool(declared) => {
                Some(&declared.tool.parameters).filter(|schema| schema.is_object())
            }
            OfferPlace::Listed(_) => None,
        }
    }

    /// Whether it is an entry of a list in the prompt, and not a tool.
    pub fn is_listed(&self) -> bool {
        self.kind == OfferedAs::Skill
    }

    pub(super) fn host(&self) -> Option<&'static Host> {
        match &self.place {
            OfferPlace::Listed(listed) => Some(listed.host),
            OfferPlace::Tool(_) => None,
        }
    }

    /// The names that its entry gives it, its own first.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let alias = match &self.place {
            OfferPlace::Listed(listed) => listed.alias.as_deref(),
            OfferPlace::Tool(_) => None,
        };
        std::iter::once(self.name.as_str()).chain(alias)
    }

    /// The name of the skill's folder, where its entry gives the file.
    pub(super) fn folder(&self) -> Option<&str> {
        let OfferPlace::Listed(Listed { path: Some(path), .. }) = &self.place else { return None };
        path.rsplit(['/', '\\']).nth(1)
    }

    /// Names the list that it is in. Only those in one list can change places.
    pub fn list(&self) -> &str {
        match &self.place {
            OfferPlace::Tool(declared) => declared.at.rsplit_once('/').map_or("", |(list, _)| list),
            OfferPlace::Listed(listed) => &listed.at,
        }
    }

    /// Whether it is listed by name only, with no place for a description.
    pub fn is_bare(&self) -> bool {
        self.kind == OfferedAs::Skill && self.description.is_none()
    }

    /// Whether its description ends as one does that the host has cut.
    pub fn looks_cut(&self) -> bool {
        let (OfferPlace::Listed(listed), Some(seen)) = (&self.place, &self.description) else {
            return false;
        };
        without_ellipsis(seen).is_some() || listed.room.was_filled_by(seen)
    }

    /// Whether it shows only the start of `description`.
    pub(super) fn is_cut_of(&self, description: &str) -> bool {
        let seen = text::squeeze(self.description.as_deref().unwrap_or_default());
        match &self.place {
            OfferPlace::Listed(Listed { host, room, .. }) => {
                host.is_cut_of(&text::squeeze(&host.spelling(description)), &seen, *room)
            }
            OfferPlace::Tool(_) => {
                text::squeeze(description).starts_with(without_ellipsis(&seen).unwrap_or(&seen))
            }
        }
    }

    /// What to do in its host about a description that was cut or left out.
    pub fn advice(&self) -> Option<String> {
        let OfferPlace::Listed(Listed { host, .. }) = &self.place else { return None };
        Some(format!("{}: {}", host.name, if self.is_bare() { &host.bare } else { &host.cut }))
    }

    pub fn form(&self) -> &'static str {
        match (self.kind, &self.description) {
            (OfferedAs::Tool, _) => "tool",
            (OfferedAs::Skill, Some(_)) => "skill",
            (OfferedAs::Skill, None) => "skill, by name only",
        }
    }

    fn is_read_by(&self, call: &ToolCall) -> bool {
        // The model may use another root than the list's.
        let Some(folder) = self.folder() else { return false };
        let arguments = call.arguments.replace("\\\\", "/");
        let continues_a_name = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        let file = format!("{folder}/SKILL.md");
        arguments.match_indices(&file).any(|(at, _)| !arguments[..at].ends_with(continues_a_name))
    }
}

/// The skills first, since they are what a pick is about.
pub fn offer_in(decoded: &Decoded) -> Vec<Offered> {
    let from_host = decoded.entries.iter().filter_map(|entry| match entry {
        HistoryEntry::System(passage) => Some(passage),
        HistoryEntry::User(passage) if super::typed::is_injected(&passage.text) => Some(passage),
        _ => None,
    });
    let mut skills = Vec::new();
    for Declared { tool, description_at, .. } in &decoded.tools {
        if RULES.skill_tools.contains_key(&tool.name) {
            let passage = Passage { text: tool.description.clone(), at: description_at.clone() };
            for host in &RULES.hosts {
                skills
                    .extend(host.list_in_tool.iter().flat_map(|list| listed(host, list, &passage)));
            }
        }
    }
    for passage in from_host {
        skills.extend(RULES.hosts.iter().flat_map(|host| listed(host, &host.list, passage)));
    }
    let mut offer: Vec<Offered> = Vec::new();
    for skill in skills {
        // A later list brings a skill up to date.
        offer.retain(|earlier| earlier.name != skill.name);
        offer.push(skill);
    }
    offer.extend(decoded.tools.iter().map(|declared| Offered {
        name: declared.tool.name.clone(),
        kind: OfferedAs::Tool,
        description: Some(declared.tool.description.clone()).filter(|text| !text.is_empty()),
        tokens: declared.tool.estimated_tokens(),
        place: OfferPlace::Tool(declared.clone()),
    }));
    offer
}

fn listed(host: &'static Host, list: &Regex, passage: &Passage) -> Vec<Offered> {
    let mut skills = Vec::new();
    for list in list.captures_iter(&passage.text).filter_map(|found| found.name("entries")) {
        let in_passage =
            |part: regex::Match| list.start() + part.start()..list.start() + part.end();
        let entries: Vec<_> = host.entry.captures_iter(list.as_str()).collect();
        let descriptions = entries.iter().filter_map(|found| found.name("description"));
        let room = host.room_in(&Vec::from_iter(descriptions.map(|text| text.as_str())));
        for found in entries {
            // In such a list, several words with no alias are a bullet inside a description.
            if host.goes_by_folder && found["name"].contains(' ') && found.name("alias").is_none() {
                continue;
            }
            let description = found.name("description").filter(|text| !text.is_empty());
            skills.push(Offered {
                name: found["name"].to_owned(),
                kind: OfferedAs::Skill,
                description: description.map(|text| text.as_str().to_owned()),
                tokens: text::estimate_tokens(&found[0]),
                place: OfferPlace::Listed(Listed {
                    host,
                    at: passage.at.clone(),
                    entry: in_passage(found.get_match()),
                    description: description.map(in_passage),
                    room,
                    alias: found.name("alias").map(|alias| alias.as_str().to_owned()),
                    path: found.name("path").map(|path| path.as_str().to_owned()),
                }),
            });
        }
    }
    skills
}

/// The entry that a host runs when the model asks for this skill. Its plugin may be left out.
fn skill_called<'a>(name: &str, offer: &'a [Offered]) -> Option<&'a Offered> {
    let skills = || offer.iter().filter(|item| item.kind == OfferedAs::Skill);
    let is_meant = |known: &str| known == name || known.rsplit(':').next() == Some(name);
    let meant: Vec<_> = skills().filter(|item| item.names().any(is_meant)).collect();
    match meant[..] {
        [only] => Some(only),
        _ => skills().find(|item| item.name == name),
    }
}

/// One call is one pick, unless it reads several skills' files.
pub fn picks_of(call: &ToolCall, offer: &[Offered], clock: &Clock) -> Vec<Pick> {
    let find = |kind, name: &str| offer.iter().find(|item| item.kind == kind && item.name == name);
    let not_offered = |field: &str, name: &str| {
        let (sent, code) = (json!(name), ErrorCode::UnknownSkill);
        Problem::new(code, field, Some(&sent), "was not offered", "one of those on offer")
    };
    let has = |kind| offer.iter().any(|item| item.kind == kind);
    let mut arguments =
        if call.arguments.trim().is_empty() { json!({}) } else { call.arguments_value() };
    let mut problems = match find(OfferedAs::Tool, &call.name) {
        // A transcript may lack the tools altogether.
        None => Vec::from_iter(has(OfferedAs::Tool).then(|| not_offered("name", &call.name))),
        Some(tool) => tool
            .parameters()
            .and_then(|schema| validate::problems(schema, &arguments, clock, |_| false).ok())
            .unwrap_or_default(),
    };
    let skill = |name: &str, arguments, problems, inferred| {
        let through = Some(call.name.clone());
        Pick {
            name: name.to_owned(),
            kind: OfferedAs::Skill,
            arguments,
            problems,
            inferred,
            through,
        }
    };
    let can_load = find(OfferedAs::Tool, &call.name).is_some()
        || !has(OfferedAs::Tool)
        || has(OfferedAs::Skill);
    let field =
        RULES.skill_tools.get(&call.name).filter(|field| can_load && arguments[field].is_string());
    if let Some((field, named)) =
        field.and_then(|field| arguments.as_object_mut()?.shift_remove_entry(field))
    {
        let name = named.as_str().unwrap_or_default().trim_start_matches('/');
        let entry = skill_called(name, offer);
        // A transcript may lack the list too.
        if entry.is_none() && has(OfferedAs::Skill) {
            problems.push(not_offered(&field, name));
        }
        return vec![skill(entry.map_or(name, |entry| &entry.name), arguments, problems, false)];
    }
    let read: Vec<_> = offer.iter().filter(|item| item.is_read_by(call)).collect();
    if read.is_empty() {
        let name = call.name.clone();
        return vec![Pick {
            name,
            kind: OfferedAs::Tool,
            arguments,
            problems,
            inferred: false,
            through: None,
        }];
    }
    read.iter().map(|item| skill(&item.name, json!({}), problems.clone(), true)).collect()
}

/// The offer as the Routing pane shows one.
pub fn routing_of(offer: &[Offered], query: &str) -> Routing {
    let candidate = |item: &Offered| Candidate {
        name: item.name.as_str().into(),
        score: 0.0,
        offered: true,
        standing: Standing::Listed(format!("{}, ~{} tokens", item.form(), item.tokens)),
        matched: Vec::new(),
    };
    Routing {
        query: query.to_owned(),
        method: "recorded".into(),
        is_recorded: true,
        candidates: offer.iter().map(candidate).collect(),
        tokens_offered: offer.iter().map(|item| item.tokens).sum(),
        ..Routing::default()
    }
}
