//! The route cache: once a request has ranked the same way three times, that ranking is reused.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::scores::{Index, Scores};
use crate::support::{files, fingerprint, text};

const TIMES_BEFORE_CACHING: u32 = 3;

#[derive(Default, Serialize, Deserialize)]
struct MemoEntry {
    times: u32,
    scores: Scores,
}

pub struct Memo(PathBuf);

impl Memo {
    /// Any change to a skill changes the key.
    pub fn new(folder: &Path, index: &Index, request: &str, method: &str) -> Self {
        let skills = index.library.skills.iter().map(|skill| {
            (
                &skill.name,
                &skill.description,
                &skill.parameters,
                (&skill.examples, skill.written_examples),
                skill.manifest_text(),
            )
        });
        let key = serde_json::json!([
            text::squeeze(request).to_lowercase(),
            method,
            skills.collect::<Vec<_>>()
        ]);
        Self(folder.join(format!("{}.json", fingerprint(key.to_string()))))
    }

    pub fn recall(&self) -> Option<Scores> {
        let mut entry = files::read_record::<MemoEntry>(&self.0)
            .ok()
            .filter(|entry| entry.times >= TIMES_BEFORE_CACHING)?;
        entry
            .scores
            .notes
            .push("cached route: this request ranked the same way three times".into());
        Some(entry.scores)
    }

    pub fn count(&self, scores: &Scores) {
        let before = files::read_record::<MemoEntry>(&self.0)
            .ok()
            .filter(|entry| entry.scores.method == scores.method);
        // A cache that cannot be written only costs time.
        let _ = files::write_record(
            &self.0,
            &MemoEntry { times: before.map_or(0, |entry| entry.times) + 1, scores: scores.clone() },
        );
    }
}
