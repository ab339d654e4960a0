//! Which skills an experiment knows, whose they are, and where each stands in the request.

use std::sync::Arc;

use crate::recording::sight::{self, Seen, Sighting};
use crate::recording::{Offered, Recorded};
use crate::skill::{Effect, Library, Run, Skill};

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    /// It was loaded from the user's files or servers.
    User,
    /// It may be the user's, but we know it only from the request.
    Unknown,
    /// It belongs to the agent, so the user cannot change it.
    Host,
}

#[derive(Clone)]
pub struct BoundSkill {
    /// Its name is the one that cases and reports use.
    pub skill: Arc<Skill>,
    pub owner: Owner,
    pub sighting: Sighting,
}

impl BoundSkill {
    pub fn name(&self) -> &str {
        &self.skill.name
    }

    /// Its name in the request.
    pub fn entry(&self) -> Option<&str> {
        self.sighting.entry.as_deref()
    }

    pub fn is_offered(&self) -> bool {
        !matches!(self.sighting.seen, Seen::NotAtAll | Seen::Deferred | Seen::Unknown)
    }

    /// Why the model cannot read its description, and what would help, if it cannot.
    pub fn hidden(&self) -> Option<String> {
        let state = match self.sighting.seen {
            Seen::Whole | Seen::Cut | Seen::Different => return None,
            // A tool always has a description field, even if that is empty.
            Seen::NameOnly if self.sighting.advice.is_none() => return None,
            Seen::NameOnly => "is listed by name only",
            Seen::Deferred => "is deferred",
            Seen::NotAtAll => "is not offered",
            Seen::Unknown => "cannot be found in this recording",
        };
        let advice = self.sighting.advice.as_deref().unwrap_or_default();
        Some(format!("{} {state}. {advice}", self.name()).trim_end().to_owned())
    }

    /// The skill whose file an edit goes to.
    pub fn file(&self) -> Option<&Skill> {
        Some(&*self.skill).filter(|skill| self.owner == Owner::User && skill.can_be_edited())
    }

    /// Binds a skill from the library, for a request of our own.
    pub(super) fn own(skill: &Arc<Skill>, is_offerable: bool) -> Self {
        let seen = if is_offerable { Seen::Whole } else { Seen::NotAtAll };
        let (name, entry) = (skill.name.clone(), Some(skill.wire_name.clone()));
        let sighting = Sighting { name, seen, advice: None, entry };
        Self { skill: skill.clone(), owner: Owner::User, sighting }
    }

    /// Binds a skill that we know only from the request.
    pub(super) fn without_file(sighting: Sighting, item: Option<&Offered>, owner: Owner) -> Self {
        let description = item.and_then(|item| item.description.as_deref()).unwrap_or_default();
        let mut skill = Skill::new(&sighting.name, description, Effect::Read, Run::Instructions);
        if let Some(schema) = item.and_then(Offered::parameters) {
            skill.parameters.clone_from(schema);
        }
        Self { skill: Arc::new(skill), owner, sighting }
    }
}

/// The user's skills, and then the request's other entries.
pub fn bind(users: &Library, request: &Recorded) -> Vec<BoundSkill> {
    let mut bound = Vec::new();
    for (skill, mut sighting) in users.skills.iter().zip(sight::bind(users, request)) {
        let item = sighting.entry.as_deref().and_then(|entry| request.find(entry));
        // The experiment sends the user's text wherever the entry has a place for one.
        if item.is_some_and(|item| !item.is_bare()) && sighting.seen != Seen::Cut {
            (sighting.seen, sighting.advice) = (Seen::Whole, None);
        }
        bound.push(BoundSkill { skill: skill.clone(), owner: Owner::User, sighting });
    }
    // An agent that lists skills or names MCP tools brings tools of its own, such as Bash.
    let is_added = |item: &Offered| item.is_listed() || item.name.starts_with("mcp__");
    let has_own_tools = request.offer.iter().any(|item| is_added(item) || item.name == "Bash");
    for item in &request.offer {
        if bound.iter().any(|known| known.entry() == Some(&item.name)) {
            continue;
        }
        let may_be_users = users.skills.is_empty() && (is_added(item) || !has_own_tools);
        let seen = Seen::at_a_glance(item);
        let advice = item.advice().filter(|_| seen != Seen::Whole);
        let sighting =
            Sighting { name: item.name.clone(), seen, advice, entry: Some(item.name.clone()) };
        let owner = if may_be_users { Owner::Unknown } else { Owner::Host };
        bound.push(BoundSkill::without_file(sighting, Some(item), owner));
    }
    bound
}
