//! What one reload changed.

use std::sync::Arc;

use crate::skill::history::{self, History};
use crate::skill::{Library, Skill, Skipped};
use crate::support::text;

pub struct Reload {
    pub before: Arc<Library>,
    pub after: Arc<Library>,
    /// The skills whose authors changed the description, but not the major version.
    unversioned: Vec<String>,
}

impl Reload {
    pub(super) fn new(before: Arc<Library>, after: Arc<Library>, history: &History) -> Self {
        let reload = Self { before, after, unversioned: Vec::new() };
        let by_author = reload.edits().filter(|(old, new)| {
            new.manifest_text().is_some()
                && history::is_unversioned_change(old, new)
                && !history.wrote_description(new).unwrap_or_default()
        });
        let unversioned = by_author.map(|(_, new)| new.name.clone()).collect();
        Self { unversioned, ..reload }
    }

    /// Each skill that changed, before and after.
    pub fn edits(&self) -> impl Iterator<Item = (&Skill, &Skill)> {
        let differs = |(old, new): &(&Skill, &Skill)| {
            old.manifest_text() != new.manifest_text()
                || old.description != new.description
                || old.parameters != new.parameters
        };
        self.after
            .skills
            .iter()
            .filter_map(|new| Some((&**self.before.get(&new.name)?, &**new)))
            .filter(differs)
    }

    pub fn new_faults(&self) -> impl Iterator<Item = &Skipped> {
        self.after.skipped.iter().filter(|skipped| !self.before.skipped.contains(skipped))
    }

    /// Returns one line for each change. Load errors are in [`Self::new_faults`].
    pub fn news(&self) -> Vec<String> {
        let only_in = |a: &Library, b: &Library, verb: &str| {
            let names: Vec<_> = a
                .skills
                .iter()
                .filter(|skill| b.get(&skill.name).is_none())
                .map(|skill| skill.name.as_str())
                .collect();
            (!names.is_empty()).then(|| format!("{verb} {}.", text::clip(&names.join(", "), 200)))
        };
        let edited = self.edits().map(|(_, new)| {
            let flag = if self.unversioned.contains(&new.name) {
                " Its description changed without a major version bump, which can change when the model picks it."
            } else {
                ""
            };
            format!("Reloaded {}.{flag}", new.name)
        });
        let repaired = self.before.skipped.iter().filter(|old| {
            self.after.skipped.iter().all(|new| new.path != old.path) && old.path.exists()
        });
        let repaired = repaired.map(|old| format!("{} loads again.", old.path.display()));
        edited
            .chain(repaired)
            .chain(only_in(&self.after, &self.before, "Added"))
            .chain(only_in(&self.before, &self.after, "Removed"))
            .collect()
    }
}
