//! An experiment as edits of an agent's skills, which is all that can be changed in the agent itself.

use std::collections::BTreeMap;

use crate::recording::{Offered, OfferedAs, Recorded};

/// What a trial asks for that a real agent cannot be made to do.
#[derive(Clone, Debug)]
pub struct Unable(pub String);

impl Unable {
    pub fn to_send(message: &str, has_history: bool) -> Option<Self> {
        if has_history {
            return Some(unable("give the agent a history"));
        }
        let is_command = message.trim_start().starts_with('/');
        is_command
            .then(|| unable("send a message that starts with a slash, since that runs a command"))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ListingEdit {
    /// As the list would show it.
    Describe(String),
    NameOnly,
    Remove,
}

/// By the name of each skill's entry.
pub type Edits = BTreeMap<String, ListingEdit>;

fn of_kind(request: &Recorded, kind: OfferedAs) -> Vec<&Offered> {
    request.offer.iter().filter(|item| item.kind == kind).collect()
}

fn unable(what: &str) -> Unable {
    Unable(format!("--via cannot {what}"))
}

/// What turns the agent's own request into `wanted`, apart from the person's message.
pub fn between(own: &Recorded, wanted: &Recorded) -> Result<Edits, Unable> {
    let has_history = wanted.conversation().len() > own.conversation().len();
    if let Some(unable) = Unable::to_send(&wanted.query, has_history) {
        return Err(unable);
    }
    if wanted.instructions() != own.instructions() {
        return Err(unable("change the system prompt"));
    }
    let tools = |request| {
        let brief = |tool: &Offered| {
            (tool.name.clone(), tool.description.clone(), tool.parameters().cloned())
        };
        Vec::from_iter(of_kind(request, OfferedAs::Tool).into_iter().map(brief))
    };
    if tools(wanted) != tools(own) {
        return Err(unable("change a tool, only a skill"));
    }
    skills_between(own, wanted)
}

fn skills_between(own: &Recorded, wanted: &Recorded) -> Result<Edits, Unable> {
    let (before, after) = (of_kind(own, OfferedAs::Skill), of_kind(wanted, OfferedAs::Skill));
    let place = |item: &&Offered| before.iter().position(|old| old.name == item.name);
    let Some(places) = after.iter().map(place).collect::<Option<Vec<_>>>() else {
        return Err(unable("add or rename a skill, which would move it in the list too"));
    };
    if !places.is_sorted() {
        return Err(unable("change a skill's position"));
    }
    let mut edits = Edits::new();
    for old in before {
        let edit = match after.iter().find(|new| new.name == old.name) {
            Some(new) if new.description == old.description => continue,
            Some(new) => {
                new.description.clone().map_or(ListingEdit::NameOnly, ListingEdit::Describe)
            }
            None => ListingEdit::Remove,
        };
        edits.insert(old.name.clone(), edit);
    }
    Ok(edits)
}

/// Checks that `shown`, which the agent sent with the edits in place, has them all.
pub fn confirm(edits: &Edits, own: &Recorded, shown: &Recorded) -> Result<(), Unable> {
    let listed = of_kind(shown, OfferedAs::Skill);
    for old in of_kind(own, OfferedAs::Skill) {
        let now = listed.iter().find(|item| item.name == old.name);
        let holds = match (edits.get(&old.name), now) {
            (Some(ListingEdit::Remove), now) => now.is_none(),
            (_, None) => false,
            (Some(ListingEdit::NameOnly), Some(now)) => {
                now.description.as_ref().is_none_or(|text| text.trim().is_empty())
            }
            // Our cut of a long text may be a character off the agent's own.
            (Some(ListingEdit::Describe(text)), Some(now)) if text.ends_with('…') => now
                .description
                .as_ref()
                .is_some_and(|now| text.starts_with(now.trim_end_matches('…'))),
            (Some(ListingEdit::Describe(text)), Some(now)) => {
                now.description.as_ref() == Some(text)
            }
            // A longer text may push others over the list's budget, as it would once it is saved.
            (None, Some(_)) => true,
        };
        if !holds {
            return Err(unable(&format!("get Claude Code to show `{}` that way", old.name)));
        }
    }
    match listed.iter().find(|item| own.find(&item.name).is_none()) {
        Some(new) => {
            Err(unable(&format!("make that edit without adding `{}` to the list", new.name)))
        }
        None => Ok(()),
    }
}
