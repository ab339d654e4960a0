//! How much of each local skill a request let the model see.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::Value;

use super::absence::{self, Absence};
use super::binding::{EntryBinding, LocalSkill, Slots};
use super::offer::Offered;
use super::request::Recorded;
use crate::skill::{Library, Skill};
use crate::support::text;
use crate::trace::{Candidate, Routing, Standing};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    Whole,
    Cut,
    NameOnly,
    /// The request has another description under its name.
    Different,
    /// The model must search for it before it can see or call it.
    Deferred,
    NotAtAll,
    /// This recording cannot tell.
    Unknown,
}

impl Seen {
    /// Judges an entry by itself, where there is no file to compare it with.
    pub fn at_a_glance(item: &Offered) -> Self {
        match item {
            item if item.is_bare() => Self::NameOnly,
            item if item.looks_cut() => Self::Cut,
            _ => Self::Whole,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Cut => "cut",
            Self::NameOnly => "name only",
            Self::Different => "different",
            Self::NotAtAll => "not at all",
            Self::Deferred => "deferred",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Sighting {
    pub name: String,
    pub seen: Seen,
    /// Why it was not seen whole, and what to do about that.
    pub advice: Option<String>,
    /// The [`Offered::name`] of its entry.
    pub entry: Option<String>,
}

impl Sighting {
    fn absent(name: &str, absence: Absence) -> Self {
        let (seen, advice) = match absence {
            Absence::Deferred(advice) => (Seen::Deferred, advice),
            Absence::Unknown(advice) => (Seen::Unknown, advice),
            Absence::LeftOut(advice) => (Seen::NotAtAll, advice),
        };
        Self { name: name.to_owned(), seen, advice: Some(advice), entry: None }
    }

    /// A slot with nothing on offer is a deferred tool's.
    fn in_slot(name: &str, item: Option<&Offered>, judge: impl Fn(&Offered) -> Seen) -> Self {
        let Some(item) = item else {
            return Self::absent(name, Absence::Deferred(absence::DEFERRED.into()));
        };
        let seen = judge(item);
        let advice = match (seen, item.advice()) {
            (Seen::Whole, _) => None,
            (Seen::Cut | Seen::NameOnly, Some(hosts)) => Some(hosts),
            (Seen::Cut, None) => Some(
                "The agent cuts it, or has an older and shorter version. Put what matters first."
                    .into(),
            ),
            _ => Some(
                "The agent has another version of it. `why --from` with --skills tries this one."
                    .into(),
            ),
        };
        Self { name: name.to_owned(), seen, advice, entry: Some(item.name.clone()) }
    }
}

/// One for each of `local.skills`, in order. No entry is bound to two skills.
pub fn bind(local: &Library, request: &Recorded) -> Vec<Sighting> {
    if local.skills.is_empty() {
        return Vec::new();
    }
    let (slots, locals) = (Slots::of(request), LocalSkill::all(local));
    let bindings = slots.assign(&locals);
    let dropped = dropped_list(request);
    let earlier = Slots::of(&dropped);
    let earlier_bindings = earlier.assign(&locals);
    let bound = locals.iter().zip(&bindings);
    let listed: Vec<_> = bound
        .clone()
        .filter_map(|(local, binding)| matches!(binding, EntryBinding::To(_)).then_some(local))
        .collect();
    let sighting = |((local, binding), before): ((&LocalSkill, &EntryBinding), &EntryBinding)| {
        let name = &local.skill.name;
        match binding {
            EntryBinding::To(at) => {
                Sighting::in_slot(name, slots.all[*at].offered, |item| compare(local.skill, item))
            }
            EntryBinding::TakenBy(other) => {
                Sighting::absent(name, absence::of_namesake(local, &locals[*other], &slots))
            }
            EntryBinding::Unbound if matches!(before, EntryBinding::To(_)) => {
                Sighting::absent(name, absence::by_compaction(&earlier))
            }
            // The list that was dropped still tells why the host left a skill out of it.
            EntryBinding::Unbound
                if local.is_listable() && slots.host.is_none() && earlier.host.is_some() =>
            {
                Sighting::absent(name, absence::of_local(local, &listed, &earlier))
            }
            EntryBinding::Unbound => {
                Sighting::absent(name, absence::of_local(local, &listed, &slots))
            }
        }
    };
    bound.zip(&earlier_bindings).map(sighting).collect()
}

/// A request that offers only what a compaction took out of this one.
fn dropped_list(request: &Recorded) -> Recorded {
    Recorded { offer: request.lost.clone(), ..Recorded::new(request.protocol, Value::Null, "") }
}

/// The same for a name that a user typed, with no file to compare. It may lack its plugin or server.
pub fn named(name: &str, request: &Recorded) -> Result<Sighting> {
    let slots = Slots::of(request);
    let dropped = dropped_list(request);
    let earlier = Slots::of(&dropped);
    match &slots.meant_by(name)[..] {
        [] if !earlier.meant_by(name).is_empty() => {
            Ok(Sighting::absent(name, absence::by_compaction(&earlier)))
        }
        [] => Ok(Sighting::absent(name, absence::of_name(name, &slots))),
        [only] => Ok(Sighting::in_slot(name, only.offered, Seen::at_a_glance)),
        several => {
            let names: Vec<_> = several.iter().map(|slot| slot.name.as_str()).collect();
            bail!("several skills in the request are named `{name}`: use {}", names.join(" or "))
        }
    }
}

/// Whether a name that has no entry had one before a compaction, and so is no slip.
pub fn was_dropped(name: &str, request: &Recorded) -> bool {
    !Slots::of(&dropped_list(request)).meant_by(name).is_empty()
}

fn compare(skill: &Skill, item: &Offered) -> Seen {
    let own = skill.own_description();
    let written = text::squeeze(&item.host().map_or(own.to_owned(), |host| host.spelling(own)));
    let shown = text::squeeze(item.description.as_deref().unwrap_or_default());
    // A host may add to it.
    if shown.starts_with(&written) {
        Seen::Whole
    } else if shown.is_empty() {
        Seen::NameOnly
    } else if item.is_cut_of(own) {
        Seen::Cut
    } else {
        Seen::Different
    }
}

/// Skills that were not seen whole, for the same reason.
pub struct Shortfall {
    pub names: Vec<String>,
    pub seen: Seen,
    pub advice: String,
}

impl Shortfall {
    pub fn among(sightings: &[Sighting]) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for Sighting { name, seen, advice, .. } in sightings {
            let Some(advice) = advice else { continue };
            let new = || Self { names: Vec::new(), seen: *seen, advice: advice.clone() };
            groups.entry((seen.words(), advice)).or_insert_with(new).names.push(name.clone());
        }
        groups.into_values().collect()
    }
}

/// One line for each way in which some skills were not seen whole, with what to do about it.
pub fn shortfalls(sightings: &[Sighting]) -> Vec<String> {
    let line = |Shortfall { names, seen, advice }| {
        format!("Your {}: {}. {advice}", text::clip(&names.join(", "), 200), seen.words())
    };
    Shortfall::among(sightings).into_iter().map(line).collect()
}

const USERS_OWN: &str = "yours: ";

/// Whether [`beside`] found it to be one of the user's own skills.
pub fn is_users(candidate: &Candidate) -> bool {
    matches!(&candidate.standing, Standing::Listed(form) if form.starts_with(USERS_OWN))
}

/// The offer, with how much of each local skill is in it.
pub fn beside(local: &Library, request: &Recorded) -> Routing {
    let sightings = bind(local, request);
    let mut routing = Routing { notes: shortfalls(&sightings), ..request.routing() };
    for candidate in &mut routing.candidates {
        let is_its = |sighting: &&Sighting| sighting.entry.as_deref() == Some(&*candidate.name);
        if let (Some(sighting), Standing::Listed(form)) =
            (sightings.iter().find(is_its), &mut candidate.standing)
        {
            *form = format!("{USERS_OWN}{} · {form}", sighting.seen.words());
        }
    }
    routing
}
