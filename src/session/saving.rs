//! Writes the conversation or its plan to a file of the user's.

use std::path::Path;

use anyhow::Result;

use super::Session;
use super::command::Artefact;
use crate::agent::export;
use crate::eval::capture;
use crate::plan;
use crate::support::{edit, text};
use crate::trace::Level;

impl Session {
    pub(super) fn save(&self, artefact: Artefact, path: &Path) -> Result<String> {
        let (events, shown, skills) =
            (self.events(), path.display(), self.app.setup.skills_flags());
        let done = match artefact {
            Artefact::Scenario => {
                let turns = text::count(capture::save(&events, self.clock(), path)?, "turn");
                format!("Saved {turns}. Run it with: skilldeck test {shown}{skills}")
            }
            Artefact::Plan => {
                let draft = self.journal().memory(|memory| memory.draft.clone());
                let steps = text::count(plan::save::save(&draft, path)?, "step");
                format!(
                    "Saved {steps}. Open it with /plan {shown}, or run it with: skilldeck plan {shown}{skills}"
                )
            }
            Artefact::Export => {
                let content = match path.extension().is_some_and(|extension| extension == "json") {
                    true => format!("{:#}\n", export::openai(&events)),
                    false => text::visible(&export::markdown(&events)).into_owned(),
                };
                edit::create_private(path, &content)?;
                format!("Exported to {shown}.")
            }
        };
        self.notice(Level::Info, &done);
        Ok(done)
    }
}
