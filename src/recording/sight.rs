//! How much of each local skill a request let the model see.

use serde::Serialize;

use super::hosts::without_ellipsis;
use super::offer::{Offered, Place};
use super::request::Recorded;
use crate::skill::{Library, Skill};
use crate::support::text;
use crate::trace::{Routing, Standing};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    Whole,
    Cut,
    NameOnly,
    /// The request has another description under its name.
    Different,
    NotAtAll,
}

impl Seen {
    pub fn words(self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Cut => "cut",
            Self::NameOnly => "name only",
            Self::Different => "different",
            Self::NotAtAll => "not at all",
        }
    }
}

#[derive(Serialize)]
pub struct Sighting {
    pub name: String,
    pub seen: Seen,
    pub advice: Option<String>,
}

pub fn sighting(skill: &Skill, request: &Recorded) -> Sighting {
    let offered = request.find(&skill.name).or_else(|| request.find(&skill.wire_name));
    let host = offered.and_then(|item| match &item.place {
        Place::Listed(listed) => Some(listed.host),
        Place::Tool(_) => None,
    });
    let own = skill.own_description();
    let written = host.map_or(own.to_owned(), |host| host.spelling(own));
    let written = text::squeeze(&written);
    let seen = match offered.map(|item| item.description.as_deref().map(text::squeeze)) {
        None => Seen::NotAtAll,
        Some(None) if !written.is_empty() => Seen::NameOnly,
        // A host may add to it.
        Some(shown) if shown.as_deref().unwrap_or_default().starts_with(&written) => Seen::Whole,
        Some(Some(shown)) if written.starts_with(without_ellipsis(&shown).unwrap_or(&shown)) => {
            Seen::Cut
        }
        Some(_) => Seen::Different,
    };
    let advice = match (seen, offered.and_then(Offered::advice)) {
        (Seen::Whole, _) => None,
        (Seen::Cut | Seen::NameOnly, Some(hosts)) => Some(hosts),
        (Seen::NotAtAll, _) if skill.withheld.is_some() => None,
        (Seen::NotAtAll, _) => Some("No edit of its description can help. Check that the agent reads its folder, and that it is not hidden, deferred or over the list's budget.".into()),
        _ => Some("The agent has another version of it. `why --from` with --skills tries this one.".into()),
    };
    Sighting { name: skill.name.clone(), seen, advice }
}

/// One line for each way in which some of `local` were not seen whole, with what to do about it.
pub fn shortfalls(local: &Library, request: &Recorded) -> Vec<String> {
    let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
    for Sighting { name, seen, advice } in local.skills.iter().map(|skill| sighting(skill, request))
    {
        if let Some(advice) = advice {
            groups.entry((seen.words(), advice)).or_default().push(name);
        }
    }
    let line = |((seen, advice), names): ((&str, String), Vec<String>)| {
        format!("Your {}: {seen}. {advice}", text::clip(&names.join(", "), 200))
    };
    groups.into_iter().map(line).collect()
}

/// The offer, with how much of each local skill is in it.
pub fn beside(local: &Library, request: &Recorded) -> Routing {
    let mut routing = Routing { notes: shortfalls(local, request), ..request.routing() };
    for candidate in &mut routing.candidates {
        if let (Some(skill), Standing::Listed(form)) =
            (local.get(&candidate.name), &mut candidate.standing)
        {
            *form = format!("yours: {} · {form}", sighting(skill, request).seen.words());
        }
    }
    routing
}
