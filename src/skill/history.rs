//! Every version of every skill that was loaded, and the edits that can be undone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Edit, Field, Home, Skill, bundled, manifest};
use crate::support::db::Database;
use crate::support::{edit, files, limits, text};

const SCHEMA: &[&str] = &[
    "
    CREATE TABLE versions (
        id INTEGER PRIMARY KEY,
        path TEXT NOT NULL,
        saved_at TEXT NOT NULL,
        text TEXT NOT NULL
    );
    CREATE INDEX versions_by_path ON versions (path, id);
",
    "
    ALTER TABLE versions ADD COLUMN by_skilldeck INTEGER NOT NULL DEFAULT 0;
",
];

/// One stored text of a skill.
struct SavedVersion {
    saved_at: String,
    text: String,
    /// Whether a fix, a workbench edit or a rollback wrote it.
    by_skilldeck: bool,
}

pub struct History {
    versions: Database,
    undo_file: PathBuf,
}

/// The edits that Skilldeck made, by the skill's key. Those that were saved together are undone together.
#[derive(Default, Serialize, Deserialize)]
struct Undo {
    edits: BTreeMap<String, Vec<Vec<Edit>>>,
}

/// What a rollback restored.
pub enum Restored {
    /// The whole file, as this revision had it.
    Revision(usize),
    /// Only what Skilldeck's last edit replaced. The result is this revision.
    Descriptions(usize),
}

impl Restored {
    pub fn revision(&self) -> usize {
        let (Self::Revision(number) | Self::Descriptions(number)) = self;
        *number
    }

    pub fn describe(&self, name: &str) -> String {
        match self {
            Self::Revision(number) => {
                format!(
                    "{name} is back at revision {number} of `skills history`. Another rollback undoes this one."
                )
            }
            Self::Descriptions(_) => {
                format!("{name} has its earlier description again. Your other edits stay.")
            }
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Revision {
    /// Counted from 1.
    pub number: usize,
    pub saved_at: String,
    pub version: Option<String>,
    /// Whether the author changed the description, which affects selection, but not the major version.
    pub unversioned_change: bool,
    /// The difference from the revision before.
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
        let versions = Database::new(data_dir.join("history.db"), SCHEMA);
        Self { versions, undo_file: data_dir.join("edits.json") }
    }

    /// Keeps each skill's text if it differs from the last one kept. A bundled skill has a history once it is unpacked.
    pub fn record<'a>(&self, skills: impl IntoIterator<Item = &'a Skill>) -> Result<()> {
        let files: Vec<_> = skills
            .into_iter()
            .filter(|skill| skill.path.exists())
            .filter_map(|skill| Some((skill, key(skill), skill.manifest_text()?)))
            .collect();
        if files.is_empty() {
            return Ok(());
        }
        self.versions.transaction(|connection| {
            for (skill, key, text) in &files {
                // If the file was edited after this skill was loaded, the loaded text is not a
                // newer version.
                if !is_latest(connection, key, text)?
                    && source_of(skill).is_ok_and(|now| now == *text)
                {
                    keep(connection, key, text)?;
                }
            }
            Ok(())
        })
    }

    /// Puts a skill on disk and its first version in the history, ready to be edited.
    pub fn start(&self, skill: &Skill) -> Result<()> {
        bundled::ensure_on_disk(skill)?;
        if self.rows(&key(skill))?.is_empty() { self.record([skill]) } else { Ok(()) }
    }

    /// Oldest first.
    fn rows(&self, key: &str) -> Result<Vec<SavedVersion>> {
        self.versions.with(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT saved_at, text, by_skilldeck FROM versions WHERE path = ? ORDER BY id",
            )?;
            let rows = query.query_map([key], |row| {
                let (saved_at, text, by_skilldeck) = row.try_into()?;
                Ok(SavedVersion { saved_at, text, by_skilldeck })
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// Whether the author has changed the description since this major version began.
    /// Skilldeck's own edits do not count.
    pub fn has_unversioned_change(&self, skill: &Skill) -> Result<bool> {
        let rows = self.rows(&key(skill))?;
        if rows.len() < 2 {
            return Ok(false);
        }
        // These are the first description, and those that only Skilldeck's edits led to from it.
        let (mut accepted, mut follows_accepted) = (Vec::new(), false);
        for row in rows {
            let Ok(old) = manifest::parse(&row.text, &skill.path, Home::Named) else { continue };
            let description = text::squeeze(&old.description);
            if major(&old) != major(skill) {
                continue;
            }
            if accepted.is_empty() || row.by_skilldeck && follows_accepted {
                accepted.push(description.clone());
            }
            follows_accepted = accepted.contains(&description);
        }
        Ok(!accepted.is_empty() && !accepted.contains(&text::squeeze(&skill.description)))
    }

    /// Whether Skilldeck made the latest change to the skill's description.
    pub fn wrote_description(&self, skill: &Skill) -> Result<bool> {
        let (rows, present) = (self.rows(&key(skill))?, text::squeeze(&skill.description));
        let has_it = |row: &&SavedVersion| {
            manifest::parse(&row.text, &skill.path, Home::Named)
                .is_ok_and(|old| text::squeeze(&old.description) == present)
        };
        let first_with_it = rows.iter().rev().take_while(has_it).last();
        Ok(first_with_it.is_some_and(|row| row.by_skilldeck))
    }

    /// Oldest first.
    pub fn revisions(&self, skill: &Skill) -> Result<Vec<Revision>> {
        self.start(skill)?;
        let rows = self.rows(&key(skill))?;
        let mut revisions: Vec<Revision> = Vec::new();
        let mut before: Option<Skill> = None;
        for SavedVersion { saved_at, text, by_skilldeck } in rows {
            let parsed = manifest::parse(&text, &skill.path, Home::Named).ok();
            revisions.push(Revision {
                number: revisions.len() + 1,
                saved_at,
                version: parsed.as_ref().and_then(|skill| skill.version.clone()),
                unversioned_change: before
                    .as_ref()
                    .zip(parsed.as_ref())
                    .is_some_and(|(old, new)| !by_skilldeck && is_unversioned_change(old, new)),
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
            .find_map(|row| manifest::parse(&row.text, path, Home::Named).ok()))
    }

    /// With no `number`, it undoes Skilldeck's last edit if that still stands, and else restores the
    /// last good revision that differs from the file.
    pub fn roll_back(&self, skill: &Skill, number: Option<usize>) -> Result<Restored> {
        let revisions = self.revisions(skill)?;
        if number.is_none()
            && let Some(restored) = self.undo(skill, &revisions)?
        {
            return Ok(restored);
        }
        let on_disk = version_in(skill, &source_of(skill)?)?;
        let loads = |revision: &&Revision| {
            skill.home().is_none() || skill.as_defined_in(&revision.text).is_ok()
        };
        let target = match number {
            Some(number) => {
                revisions.iter().find(|revision| revision.number == number).with_context(|| {
                    let count = text::count(revisions.len(), "revision");
                    format!("{} has no revision {number}; it has {count}", skill.name)
                })?
            }
            None => revisions
                .iter()
                .rev()
                .filter(loads)
                .find(|revision| revision.text != on_disk)
                .with_context(|| format!("{} has no earlier version", skill.name))?,
        };
        self.change(skill, |source| {
            ensure!(version_in(skill, source)? == on_disk, "it was edited meanwhile");
            if skill.home().is_some() {
                return Ok(target.text.clone());
            }
            let edit = Edit::of(skill, Field::Description, &target.text);
            Edit { before: on_disk.clone(), ..edit }.apply(skill, source)
        })?;
        Ok(Restored::Revision(target.number))
    }

    fn undo(&self, skill: &Skill, revisions: &[Revision]) -> Result<Option<Restored>> {
        let mut undo: Undo = files::read_record(&self.undo_file)?;
        let Some(edits) = undo.edits.get_mut(&key(skill)).and_then(Vec::pop) else {
            return Ok(None);
        };
        let present = skill.as_defined_in(&source_of(skill)?);
        let has = |skill: &Skill, edit: &Edit| skill.text_of(&edit.field) == edit.after;
        let Ok(present) = present else { return Ok(None) };
        if !edits.iter().all(|edit| has(&present, edit)) {
            // Restoring the last revision instead would discard the user's edits to the body.
            let last = revisions
                .iter()
                .rev()
                .find(|old| Some(old.text.as_str()) != present.manifest_text());
            let last = last
                .filter(|_| skill.home().is_some())
                .and_then(|old| skill.as_defined_in(&old.text).ok());
            ensure!(
                last.is_none_or(|last| last.body == present.body),
                "the description and the body of {} have both been edited since Skilldeck wrote it. Choose a revision with --to N; `skills history` lists them",
                skill.name
            );
            return Ok(None);
        }
        let reversed: Vec<_> = edits.iter().map(Edit::reversed).collect();
        self.change(skill, |source| {
            // Where nothing else has changed, the author's own line breaks and quotes come back too.
            let was_edited = |old: &&Revision| {
                old.text != source && apply(skill, &edits, &old.text).is_ok_and(|new| new == source)
            };
            match revisions.iter().rev().find(was_edited) {
                Some(old) => Ok(old.text.clone()),
                None => apply(skill, &reversed, source),
            }
        })?;
        files::write_record(&self.undo_file, &undo)?;
        let (now, rows) = (version_in(skill, &source_of(skill)?)?, self.rows(&key(skill))?);
        let first = rows.iter().position(|row| row.text == now).unwrap_or_default();
        Ok(Some(Restored::Descriptions(first + 1)))
    }

    /// Says whether [`Self::save`] would refuse, and changes no skill.
    pub fn check(&self, skill: &Skill, edits: &[Edit]) -> Result<()> {
        bundled::ensure_on_disk(skill)?;
        edit::check(&skill.path, |source| apply(skill, edits, source))
    }

    /// Whether the skill's file has all of these edits already.
    pub fn is_applied(skill: &Skill, edits: &[Edit]) -> Result<bool> {
        let source = source_of(skill)?;
        Ok(apply(skill, edits, &source)? == source)
    }

    /// Edits the skill's file, which may hold newer changes than the loaded skill.
    pub fn save(&self, skill: &Skill, edits: &[Edit]) -> Result<()> {
        self.start(skill)?;
        let mut undo: Undo = files::read_record(&self.undo_file)?;
        let done = undo.edits.entry(key(skill)).or_default();
        if done.last().is_none_or(|last| last != edits) {
            done.push(edits.to_vec());
        }
        // The edit is noted first. If writing it then fails, `undo` sees that the file lacks it.
        self.check(skill, edits)?;
        files::write_record(&self.undo_file, &undo)?;
        self.change(skill, |source| apply(skill, edits, source))
    }

    /// Changes the file. Its present text is stored first, even if that does not load.
    fn change(&self, skill: &Skill, edit: impl Fn(&str) -> Result<String>) -> Result<()> {
        let key = key(skill);
        let (mut old, mut new) = (String::new(), String::new());
        edit::change(&skill.path, |source| {
            (old, new) = (source.to_owned(), edit(source)?);
            let text = version_in(skill, source)?;
            self.versions.transaction(|connection| keep(connection, &key, &text))?;
            Ok(new.clone())
        })?;
        let text = version_in(skill, &new)?;
        if text != version_in(skill, &old)? {
            self.versions.transaction(|connection| keep_as_ours(connection, &key, &text))?;
        }
        // An identical copy changes too, or it would compete with the edited skill.
        for copy in skill.mirrors.iter().filter(|copy| copy.path != skill.path) {
            edit::change(&copy.path, |text| Ok(if text == old { &new } else { text }.to_owned()))
                .with_context(|| format!("{} was written, but not its copy", skill.path.display()))?;
        }
        Ok(())
    }
}

fn apply(skill: &Skill, edits: &[Edit], source: &str) -> Result<String> {
    edits.iter().try_fold(source.to_owned(), |text, edit| edit.apply(skill, &text))
}

fn source_of(skill: &Skill) -> Result<String> {
    files::read_text(&skill.path, limits::INPUT_FILE)
        .with_context(|| skill.path.display().to_string())
}

/// Returns the text that the history keeps: a whole `SKILL.md`, or the description of one tool in a
/// file of many.
fn version_in(skill: &Skill, source: &str) -> Result<String> {
    match skill.home() {
        Some(_) => Ok(source.to_owned()),
        None => Ok(skill.as_defined_in(source)?.description),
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
        // A bundled skill may not be on disk yet, so its path cannot be resolved.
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

fn is_latest(connection: &Connection, path: &str, text: &str) -> Result<bool> {
    let mut last = connection
        .prepare_cached("SELECT text = ? FROM versions WHERE path = ? ORDER BY id DESC LIMIT 1")?;
    Ok(last.query_row([text, path], |row| row.get(0)).optional()? == Some(true))
}

/// A running workbench may have stored this text already, so the mark is set in a second step.
fn keep_as_ours(connection: &Connection, path: &str, text: &str) -> Result<()> {
    keep(connection, path, text)?;
    connection.execute(
        "UPDATE versions SET by_skilldeck = 1 WHERE id = (SELECT max(id) FROM versions WHERE path = ?)",
        [path],
    )?;
    Ok(())
}

fn keep(connection: &Connection, path: &str, text: &str) -> Result<()> {
    if !is_latest(connection, path, text)? {
        let saved_at = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        connection.execute(
            "INSERT INTO versions (path, saved_at, text) VALUES (?, ?, ?)",
            params![path, saved_at, text],
        )?;
    }
    Ok(())
}
