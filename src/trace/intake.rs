//! Stores whole conversations that happened elsewhere: all of them or none, and none twice.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use tempfile::TempDir;

use super::event::{Event, Kind, finished_calls, requests};
use super::file::TraceFile;
use super::format;
use super::store::{self, Store};
use crate::support::{files, fingerprint};

pub struct Intake {
    folder: PathBuf,
    /// Holds the new files until all are written. Dropping it leaves nothing.
    staging: Option<TempDir>,
    /// The stored and the staged conversations' files, by the last part of their ids.
    known: HashMap<String, PathBuf>,
    arrivals: Vec<Arrival>,
}

pub struct Arrival {
    pub id: String,
    /// All of it was stored already.
    pub was_known: bool,
    is_minor: bool,
    ended: Option<Timestamp>,
}

/// Lists what happened in a conversation, without times and ids, so that a longer copy starts with
/// the same list.
fn course_of(events: &[Arc<Event>]) -> impl Iterator<Item = String> {
    events.iter().filter_map(|event| match &event.kind {
        Kind::UserMessage { text } => Some(text.clone()),
        Kind::ModelRequested(request) => Some(request.model.clone()),
        Kind::ModelReplied { reply, .. } if !reply.text.is_empty() => Some(reply.text.clone()),
        Kind::CallStarted { skill, arguments, .. } => Some(format!("{skill} {arguments}")),
        _ => None,
    })
}

fn results_in(events: &[Arc<Event>]) -> usize {
    let failures = finished_calls(events).map(|call| call.result.failure());
    failures.filter(|failure| failure.is_none_or(|failure| !failure.outcome_unknown)).count()
}

fn id_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl Intake {
    pub fn new(store: &Store) -> Self {
        let keyed = |path: PathBuf| Some((id_of(&path).rsplit_once('-')?.1.to_owned(), path));
        let known = store.files().into_iter().filter_map(keyed).collect();
        Self { folder: store.folder().to_owned(), staging: None, known, arrivals: Vec::new() }
    }

    /// Adds a conversation. If it has grown since it was stored, it replaces the shorter copy,
    /// unless that copy was continued here. `is_dated` says that its times came from the recording.
    pub fn add(&mut self, events: Vec<Arc<Event>>, is_minor: bool, is_dated: bool) -> Result<()> {
        let started = events.get(1).map_or_else(Timestamp::now, |event| event.time);
        let ended = events.last().map(|event| event.time).filter(|_| is_dated);
        let body = requests(&events).next().map(|request| request.body.to_value());
        let opening: Vec<_> = course_of(&events).take(3).collect();
        let mut key =
            fingerprint(serde_json::to_vec(&(is_dated.then_some(started), body, opening))?);
        let id = loop {
            let Some(path) = self.known.get(&key[..8]) else {
                break format!("{}-{}", started.strftime("%Y%m%d-%H%M%S"), &key[..8]);
            };
            let stored = store::read(path, |_| false).map(|trace| trace.events).unwrap_or_default();
            let (old, new) =
                (Vec::from_iter(course_of(&stored)), Vec::from_iter(course_of(&events)));
            if old.starts_with(&new) && (old != new || results_in(&stored) >= results_in(&events)) {
                self.arrive(Arrival { id: id_of(path), was_known: true, is_minor, ended });
                return Ok(());
            }
            if !old.is_empty() && new.starts_with(&old) {
                ensure!(
                    !TraceFile::has_writer(path),
                    "{} is open in another Skilldeck",
                    path.display()
                );
                break id_of(path);
            }
            key = fingerprint(key);
        };
        let path = self.staging()?.join(format!("{id}.jsonl"));
        write(&path, &id, started, events)?;
        self.known.insert(key[..8].to_owned(), path);
        self.arrivals.retain(|earlier| earlier.id != id);
        self.arrive(Arrival { id, was_known: false, is_minor, ended });
        Ok(())
    }

    fn arrive(&mut self, arrival: Arrival) {
        if self.arrivals.iter().all(|earlier| earlier.id != arrival.id) {
            self.arrivals.push(arrival);
        }
    }

    fn staging(&mut self) -> Result<&Path> {
        files::create_private_dir(&self.folder)?;
        let staging = match self.staging.take() {
            Some(staging) => staging,
            None => TempDir::with_prefix_in(".import-", &self.folder)?,
        };
        Ok(self.staging.insert(staging).path())
    }

    /// Returns the conversations, with the one that `last` now names at the end.
    pub fn finish(mut self) -> Result<Vec<Arrival>> {
        self.arrivals.sort_by_key(|arrival| (!arrival.is_minor, arrival.ended));
        let mut used = SystemTime::now();
        for Arrival { id, was_known, .. } in &self.arrivals {
            let name = format!("{id}.jsonl");
            let path = self.folder.join(&name);
            if let Some(staging) = self.staging.as_ref().filter(|_| !was_known) {
                fs::rename(staging.path().join(name), &path)?;
            }
            used += Duration::from_micros(1);
            File::options().write(true).open(path)?.set_modified(used)?;
        }
        Ok(self.arrivals)
    }
}

fn write(path: &Path, id: &str, started: Timestamp, events: Vec<Arc<Event>>) -> Result<()> {
    let file = files::open_private(path)?;
    file.set_len(0)?;
    let mut file = BufWriter::new(file);
    for event in events {
        let mut event = Arc::unwrap_or_clone(event);
        match &mut event.kind {
            Kind::ConversationStarted(header) => {
                (header.conversation, header.family) = (id.to_owned(), id.to_owned());
                event.time = started;
            }
            Kind::CallFinished(record) => id.clone_into(&mut Arc::make_mut(record).conversation),
            _ => {}
        }
        file.write_all(&format::line(&event)?)?;
    }
    Ok(file.flush()?)
}
