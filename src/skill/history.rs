//! Every version of every `SKILL.md` that was loaded.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use super::{Home, Mirror, Skill, bundled, dialects, manifest};
use crate::support::db::Database;
use crate::support::{files, limits, text};

const SCHEMA: &[&str] = &["
    CREATE TABLE versions (
        id INTEGER PRIMARY KEY,
        path TEXT NOT NULL,
        saved_at TEXT NOT NULL,
        text TEXT NOT NULL
    );
    CREATE INDEX versions_by_path ON versions (path, id);
"];

pub struct History(Database);

#[derive(Clone, Serialize)]
pub struct Revision {
    /// Counted from 1.
    pub number: usize,
    pub saved_at: String,
    pub version: Option<String>,
    /// The description changed, and with it selection, but the major version did not.
    pub unversioned_change: bool,
    /// Against the revision before.
    pub diff: String,
    #[serde(skip)]
    text: String,
}

impl Revision {
    pub fn headline(&self) -> String {
        let version =
            self.version.as_ref().map(|version| format!("  version {version}")).unwrap_or_default();
        let flag = if self.unversioned_change {
            "  ! description changed without a major version bump"
        } else {
            ""
        };
        format!("revision {}  {}{version}{flag}", self.number, self.saved_at)
    }
}

impl History {
    pub fn new(data_dir: &Path) -> Self {
        Self(Database::new(data_dir.join("history.db"), SCHEMA))
    }

    /// Keeps each skill's text if it differs from the last one kept. A bundled skill has a history once it is unpacked.
    pub fn record<'a>(&self, skills: impl IntoIterator<Item = &'a Skill>) -> Result<()> {
        let files: Vec<_> = skills
            .into_iter()
            .filter(|skill| skill.path.exists())
            .filter_map(|skill| Some((key(skill), skill.manifest_text()?)))
            .collect();
        if files.is_empty() {
            return Ok(());
        }
        self.0.transaction(|connection| {
            files.iter().try_for_each(|(path, text)| keep(connection, path, text))
        })
    }

    /// Puts a skill on disk and its first version in the history, ready to be edited.
    pub fn start(&self, skill: &Skill) -> Result<()> {
        bundled::ensure_on_disk(skill)?;
        if self.rows(&key(skill))?.is_empty() { self.record([skill]) } else { Ok(()) }
    }

    /// The time and text of each version, oldest first.
    fn rows(&self, key: &str) -> Result<Vec<(String, String)>> {
        self.0.with(|connection| {
            let mut query = connection
                .prepare_cached("SELECT saved_at, text FROM versions WHERE path = ? ORDER BY id")?;
            Ok(query.query_map([key], |row| row.try_into())?.collect::<Result<_, _>>()?)
        })
    }

    /// Whether the description differs from the one that this major version began with.
    pub fn has_unversioned_change(&self, skill: &Skill) -> Result<bool> {
        let rows = self.rows(&key(skill))?;
        let mut earlier = rows
            .iter()
            .filter(|_| rows.len() > 1)
            .filter_map(|(_, text)| manifest::parse(text, &skill.path, Home::Named).ok());
        Ok(earlier
            .find(|old| major(old) == major(skill))
            .is_some_and(|first| is_unversioned_change(&first, skill)))
    }

    /// Oldest first.
    pub fn revisions(&self, skill: &Skill) -> Result<Vec<Revision>> {
        self.start(skill)?;
        let rows = self.rows(&key(skill))?;
        let mut revisions: Vec<Revision> = Vec::new();
        let mut before: Option<Skill> = None;
        for (saved_at, text) in rows {
            let parsed = manifest::parse(&text, &skill.path, Home::Named).ok();
            revisions.push(Revision {
                number: revisions.len() + 1,
                saved_at,
                version: parsed.as_ref().and_then(|skill| skill.version.clone()),
                unversioned_change: before
                    .as_ref()
                    .zip(parsed.as_ref())
                    .is_some_and(|(old, new)| is_unversioned_change(old, new)),
                diff: revisions.last().map(|last| diff(&last.text, &text)).unwrap_or_default(),
                text,
            });
            before = parsed.or(before);
        }
        Ok(revisions)
    }

    /// The text last kept for a file, which may no longer load.
    pub fn last_good(&self, path: &Path) -> Result<Option<Skill>> {
        Ok(self
            .rows(&path_key(path))?
            .iter()
            .rev()
            .find_map(|(_, text)| manifest::parse(text, path, Home::Named).ok()))
    }

    /// Restores a revision, by default the last good one that differs from the file.
    pub fn roll_back(&self, skill: &Skill, number: Option<usize>) -> Result<usize> {
        let revisions = self.revisions(skill)?;
        let on_disk = present_text(skill).unwrap_or_default();
        let loads = |revision: &&Revision| {
            skill.manifest_text().is_none()
                || manifest::parse(&revision.text, &skill.path, Home::Named).is_ok()
        };
        let target = match number {
            Some(number) => {
                revisions.iter().find(|revision| revision.number == number).with_context(|| {
                    format!(
                        "{} has no revision {number}; it has {}",
                        skill.name,
                        text::count(revisions.len(), "revision")
                    )
                })?
            }
            None => revisions
                .iter()
                .rev()
                .filter(loads)
                .find(|revision| revision.text != on_disk)
                .with_context(|| format!("{} has no earlier version", skill.name))?,
        };
        self.save(skill, &target.text)?;
        Ok(target.number)
    }

    /// Writes a skill's file. What it held is kept first, even if that does not load.
    fn save(&self, skill: &Skill, new_text: &str) -> Result<()> {
        let old_text = present_text(skill)?;
        self.0.transaction(|connection| keep(connection, &key(skill), &old_text))?;
        let whole = match skill.manifest_text() {
            Some(_) => new_text.to_owned(),
            None => files::load(&skill.path, |source| {
                dialects::with_description(source, skill, new_text)
            })?,
        };
        files::rewrite(&skill.path, &whole)?;
        // Left behind, a copy would be its rival.
        for Mirror { path, .. } in &skill.mirrors {
            if files::read_text(path, limits::SKILL_FILE).is_ok_and(|text| text == old_text) {
                files::rewrite(path, &whole)?;
            }
        }
        self.0.transaction(|connection| keep(connection, &key(skill), new_text))
    }

    /// Edits the file, which may hold newer changes than the loaded skill.
    pub fn describe(&self, skill: &Skill, description: &str) -> Result<()> {
        self.start(skill)?;
        match skill.manifest_text() {
            Some(_) => self.save(
                skill,
                &files::load(&skill.path, |source| {
                    manifest::with_description(source, skill.without_when_to_use(description))
                })?,
            ),
            None => self.save(skill, description),
        }
    }
}

/// What a version is of: a whole `SKILL.md`, or the description of one tool in a file of many.
fn present_text(skill: &Skill) -> Result<String> {
    match skill.manifest_text() {
        Some(_) => files::read_text(&skill.path, limits::SKILL_FILE)
            .with_context(|| skill.path.display().to_string()),
        None => Ok(skill.description.clone()),
    }
}

fn major(skill: &Skill) -> Option<u64> {
    skill.version.as_ref()?.trim_start_matches('v').split('.').next()?.parse().ok()
}

pub fn is_unversioned_change(old: &Skill, new: &Skill) -> bool {
    text::squeeze(&old.description) != text::squeeze(&new.description) && major(new) <= major(old)
}

fn diff(old: &str, new: &str) -> String {
    similar::TextDiff::from_lines(old, new).unified_diff().context_radius(1).to_string()
}

fn key(skill: &Skill) -> String {
    match skill.home() {
        // Not on disk yet, so there is nothing to resolve.
        Some(Home::Bundled(_)) => skill.path.display().to_string(),
        Some(_) => path_key(&skill.path),
        None => format!(
            "{}#{}",
            path_key(&skill.path),
            skill.declared_name.as_ref().unwrap_or(&skill.name)
        ),
    }
}

fn path_key(path: &Path) -> String {
    path.canonicalize().unwrap_or_else(|_| path.to_owned()).display().to_string()
}

fn keep(connection: &Connection, path: &str, text: &str) -> Result<()> {
    let mut last = connection
        .prepare_cached("SELECT text = ? FROM versions WHERE path = ? ORDER BY id DESC LIMIT 1")?;
    if last.query_row([text, path], |row| row.get(0)).optional()? != Some(true) {
        let saved_at = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        connection.execute(
            "INSERT INTO versions (path, saved_at, text) VALUES (?, ?, ?)",
            params![path, saved_at, text],
        )?;
    }
    Ok(())
}
