//! Conversations on disk: one append-only JSON Lines file each.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use serde::Serialize;

use super::file::TraceFile;
use super::journal::Disk;
use super::tail::Tail;
use super::{
    CallRecord, Ending, Event, Header, Journal, Kind, Listener, TurnSummary, Wrote, finished_calls,
};
use crate::skill::{Effect, ErrorCode, Failure};
use crate::support::{random_id, text};

#[derive(Clone)]
pub struct Store(PathBuf);

pub struct Trace {
    pub header: Header,
    pub events: Vec<Arc<Event>>,
    /// Where the last complete line ends.
    whole_bytes: u64,
}

#[derive(Clone, Serialize)]
pub struct Listing {
    pub id: String,
    pub started: Timestamp,
    pub parent: Option<String>,
    pub title: String,
    #[serde(skip)]
    family: String,
}

impl Store {
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("traces"))
    }

    fn path(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.jsonl"))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn begin(&self, listener: Listener) -> Journal {
        self.begin_as(false, listener)
    }

    /// Starts recording another agent's conversation as it happens.
    pub fn begin_watched(&self, listener: Listener) -> Journal {
        self.begin_as(true, listener)
    }

    fn begin_as(&self, is_watched: bool, listener: Listener) -> Journal {
        static THIS_RUN: LazyLock<String> = LazyLock::new(|| random_id(8));
        loop {
            // Hundreds of conversations can begin in one second, so an id may be taken.
            let watch = is_watched.then(|| THIS_RUN.clone());
            let header = Header { is_watched, watch, ..Header::new(None) };
            let path = self.path(&header.conversation);
            if !path.exists() {
                return Journal::begin(header, Disk::Waiting(path), listener);
            }
        }
    }

    /// The file of a conversation that a `watch` is still writing, if this one is.
    pub fn being_watched(&self, name: &str) -> Option<PathBuf> {
        let path = self.locate(name).ok()?;
        let is_watched = read(&path, |_| true).ok()?.header.is_watched;
        (is_watched && TraceFile::has_writer(&path)).then_some(path)
    }

    /// Most recently used first.
    pub fn files(&self) -> Vec<PathBuf> {
        let entries =
            fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut paths: Vec<_> = entries
            .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
            .collect();
        paths.sort_by_cached_key(|path| {
            std::cmp::Reverse((path.metadata().and_then(|file| file.modified()).ok(), path.clone()))
        });
        paths
    }

    /// Most recently used first. A file that cannot be read is an error in its place.
    pub fn list(&self) -> Vec<Result<Listing>> {
        let list = |path: PathBuf| {
            let is_title = |event: &Event| {
                matches!(event.kind, Kind::UserMessage { .. } | Kind::CallStarted { .. })
            };
            let Trace { header, events, .. } = read(&path, is_title)?;
            let title = match events.last().map(|event| &event.kind) {
                Some(Kind::UserMessage { text }) => text::clip(&text::squeeze(text), 80),
                Some(Kind::CallStarted { skill, .. }) => format!("/call {skill}"),
                _ => String::new(),
            };
            Ok(Listing {
                id: header.conversation,
                started: events[0].time,
                parent: header.parent,
                family: header.family,
                title,
            })
        };
        self.files().into_iter().map(list).collect()
    }

    /// Opens `last`, an id, any unique part of one, or a file.
    pub fn open(&self, name: &str) -> Result<Trace> {
        read(&self.locate(name)?, |_| false)
    }

    /// Whether a file starts as our own traces do, in any version.
    pub fn is_trace(path: &Path) -> bool {
        let first =
            File::open(path).ok().and_then(|file| BufReader::new(file).lines().next()?.ok());
        let first = first.and_then(|line| line.parse::<serde_json::Value>().ok());
        first.is_some_and(|event| event["type"] == "conversation_started")
    }

    fn locate(&self, name: &str) -> Result<PathBuf> {
        let all = self.files();
        let named: Vec<_> = all
            .iter()
            .filter(|path| path.file_stem().is_some_and(|id| id.to_string_lossy().contains(name)))
            .collect();
        match named[..] {
            _ if name == "last" => {
                last_of(&all).cloned().context("there is no stored conversation yet")
            }
            _ if Path::new(name).is_file() => Ok(name.into()),
            [only] => Ok(only.clone()),
            [] => bail!(
                "there is no conversation `{name}`, and no such file: see `skilldeck trace list`"
            ),
            _ => bail!("`{name}` fits {} conversations: give more of the id", named.len()),
        }
    }

    /// Goes on with a stored conversation, closing whatever a crash left open.
    pub fn resume(&self, name: &str, listener: Listener) -> Result<Journal> {
        let path = self.locate(name)?;
        let file = TraceFile::open(&path).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => anyhow!("{} is open in another Skilldeck", path.display()),
            _ => anyhow!("cannot open {}: {error}", path.display()),
        })?;
        let Trace { header, events, whole_bytes } = read(&path, |_| false)?;
        if path.metadata()?.len() > whole_bytes {
            File::options().write(true).open(&path)?.set_len(whole_bytes)?;
        }
        let loose_ends = loose_ends(&header, &events);
        let abandoned = self.writes_elsewhere(&header, &events)?;
        let journal = Journal::restore(header, events, abandoned, Disk::Open(file), listener);
        loose_ends.into_iter().for_each(|kind| drop(journal.emit(kind)));
        Ok(journal)
    }

    /// Branches off just before the event `seq`. The parent stays as it is.
    pub fn fork(
        &self,
        parent: &Header,
        events: &[Arc<Event>],
        seq: u64,
        listener: Listener,
    ) -> Result<Journal> {
        let header = Header::new(Some(parent));
        let (kept, left) = events.split_at(events.partition_point(|event| event.seq < seq.max(2)));
        let first = Event {
            seq: 1,
            time: Timestamp::now(),
            kind: Kind::ConversationStarted(header.clone()),
        };
        let kept: Vec<_> =
            [Arc::new(first)].into_iter().chain(kept.iter().skip(1).cloned()).collect();
        let mut abandoned = self.writes_elsewhere(&header, &kept)?;
        abandoned.extend(
            finished_calls(left)
                .filter(|call| call.effect == Effect::Read && call.result.is_success())
                .cloned(),
        );
        let disk = Disk::Waiting(self.path(&header.conversation));
        let journal = Journal::restore(header, kept, Vec::new(), disk, listener);
        journal.memory(|memory| memory.abandoned = abandoned);
        journal.emit(Kind::Forked { from: parent.conversation.clone() });
        Ok(journal)
    }

    /// Returns the writes that other branches of this conversation made and `own` lacks, oldest
    /// first.
    fn writes_elsewhere(
        &self,
        header: &Header,
        own: &[Arc<Event>],
    ) -> Result<Vec<Arc<CallRecord>>> {
        let mut writes: Vec<Arc<CallRecord>> = Vec::new();
        let relatives = self
            .list()
            .into_iter()
            .flatten()
            .filter(|other| other.family == header.family && other.id != header.conversation);
        for relative in relatives.rev() {
            let trace = read(&self.path(&relative.id), |_| false)?;
            let unfinished = loose_ends(&trace.header, &trace.events).into_iter().filter_map(
                |kind| match kind {
                    Kind::CallFinished(record) => Some(record),
                    _ => None,
                },
            );
            for call in finished_calls(&trace.events)
                .cloned()
                .chain(unfinished)
                .filter(|call| call.wrote != Wrote::Nothing)
            {
                let is_own = |mine: &Arc<CallRecord>| {
                    mine.is_same_call(&call)
                        || mine.result.is_success()
                            && mine.key == call.key
                            && mine.skill == call.skill
                };
                if !finished_calls(own).any(is_own) {
                    // A write that was sent again under its key is one write, with its latest outcome.
                    writes.retain(|known| known.key != call.key || known.skill != call.skill);
                    writes.push(call);
                }
            }
        }
        Ok(writes)
    }
}

/// Returns the newest file. If that is only a side conversation, it returns the main one of the
/// same `watch`.
fn last_of(files: &[PathBuf]) -> Option<&PathBuf> {
    let opening = |path: &PathBuf| read(path, |event| matches!(event.kind, Kind::Routed(_))).ok();
    let is_minor = |trace: &Trace| matches!(trace.events.last().map(|last| &last.kind), Some(Kind::Routed(offer)) if offer.is_minor());
    let latest = files.first()?;
    let Some(watch) = opening(latest).filter(is_minor).and_then(|trace| trace.header.watch) else {
        return Some(latest);
    };
    let is_main = |trace: Trace| trace.header.watch.as_ref() == Some(&watch) && !is_minor(&trace);
    files.iter().find(|path| opening(path).is_some_and(is_main)).or(Some(latest))
}

/// Reads up to the first event that is `enough`. A last line that was cut short is left out.
pub(super) fn read(path: &Path, enough: impl Fn(&Event) -> bool) -> Result<Trace> {
    let parse = || -> Result<Trace> {
        let (mut tail, mut events) = (Tail::open(path)?, Vec::new());
        while let Some(event) = tail.next_event()? {
            let stop = enough(&event);
            events.push(Arc::new(event));
            if stop {
                break;
            }
        }
        match events.first().map(|event| &event.kind) {
            Some(Kind::ConversationStarted(header)) => {
                let whole_bytes = tail.whole_bytes;
                Ok(Trace { header: header.clone(), events, whole_bytes })
            }
            _ => bail!("line 1: this is not a Skilldeck trace"),
        }
    };
    parse().with_context(|| path.display().to_string())
}

/// The events that close the calls and the turn that a crash left open.
fn loose_ends(header: &Header, events: &[Arc<Event>]) -> Vec<Kind> {
    let mut open = BTreeMap::new();
    let (mut turn, mut in_turn) = (0, false);
    for event in events {
        match &event.kind {
            Kind::UserMessage { .. } => (turn, in_turn) = (turn + 1, true),
            Kind::TurnFinished(_) => in_turn = false,
            Kind::Forked { .. } => open.clear(),
            Kind::CallStarted { call, skill, arguments, origin } => {
                open.insert(
                    *call,
                    CallRecord::new(
                        &header.conversation,
                        *call,
                        Some(turn),
                        origin.clone(),
                        skill,
                        arguments.clone(),
                    ),
                );
            }
            Kind::CallChecked { call, arguments, .. } => {
                open.entry(*call).and_modify(|record| record.arguments = arguments.clone());
            }
            Kind::CallAttempted { call, key: Some(key), .. } => {
                open.entry(*call).and_modify(|record| {
                    (record.effect, record.wrote, record.key) =
                        (Effect::Write, Wrote::Unknown, Some(key.clone()))
                });
            }
            Kind::CallFinished(record) => drop(open.remove(&record.call)),
            _ => {}
        }
    }
    let close = |record: CallRecord| {
        let failure = match record.wrote {
            Wrote::Unknown => Failure::new(ErrorCode::TimeoutError, "Skilldeck ended during this write: outcome unknown. Check before sending it again.").uncertain(),
            _ => Failure::new(ErrorCode::Denied, "Skilldeck ended before this call finished. It changed nothing."),
        };
        Kind::CallFinished(Arc::new(CallRecord { result: failure.into(), ..record }))
    };
    let interrupted = TurnSummary {
        ending: Ending::Stopped,
        text: "Skilldeck ended during this turn.".into(),
        ..TurnSummary::default()
    };
    open.into_values()
        .map(close)
        .chain(in_turn.then_some(Kind::TurnFinished(interrupted)))
        .collect()
}
