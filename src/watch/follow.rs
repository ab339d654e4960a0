//! Reads the conversations that another process's `watch` is storing, as they grow.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{RecursiveMode, Watcher};

use super::tap::Audience;
use crate::support::files;
use crate::trace::{Event, Kind, Level, Store, Tail, TraceFile};

/// One that is dropped, and grows after all, is read again from its start.
const MOST_FOLLOWED: usize = 100;
/// A writer that is killed leaves no last event, so its lock is looked at this often.
const WRITER_CHECK: Duration = Duration::from_secs(1);
const ENDED: &str = "The recording has ended: the agent has exited, or `watch` has stopped.";

struct Followed {
    path: PathBuf,
    state: FileState,
    last_seq: u64,
}

enum FileState {
    Unread(Tail),
    Watched(String, Tail),
    /// It is one of our own conversations, cannot be read, or has ended.
    Ignored,
}

/// It follows until it is dropped.
pub struct Follower(
    #[expect(dead_code, reason = "it is kept for its thread")] notify::RecommendedWatcher,
);

impl Follower {
    /// Begins with `first`, or else with all that a `watch` still has open.
    pub fn start(store: &Store, first: Option<PathBuf>, audience: Audience) -> Result<Self> {
        let (changed, changes) = mpsc::channel();
        let open = || {
            let recent = store.files().into_iter().take(MOST_FOLLOWED).rev();
            recent.filter_map(|path| store.being_watched(path.to_str()?)).collect()
        };
        let starting = changed.clone();
        let mut watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                let written = event.ok().filter(|event| event.kind.is_modify());
                written
                    .into_iter()
                    .flat_map(|event| event.paths)
                    .for_each(|path| drop(changed.send(path)));
            })?;
        files::create_private_dir(store.folder())?;
        watcher
            .watch(store.folder(), RecursiveMode::NonRecursive)
            .context("cannot follow the traces")?;
        first
            .map_or_else(open, |path| vec![path])
            .into_iter()
            .try_for_each(|path| starting.send(path))?;
        std::thread::Builder::new().spawn(move || {
            let mut all: Vec<Followed> = Vec::new();
            loop {
                let path = match changes.recv_timeout(WRITER_CHECK) {
                    Ok(path) => path,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        all.iter_mut().for_each(|followed| followed.check_writer(&audience));
                        continue;
                    }
                };
                let known = all.iter().position(|known| known.path.file_name() == path.file_name());
                let mut followed = known.map_or_else(|| Followed::open(path), |at| all.remove(at));
                followed.read_on(&audience);
                all.push(followed);
                all.drain(..all.len().saturating_sub(MOST_FOLLOWED));
            }
        })?;
        Ok(Self(watcher))
    }
}

impl Followed {
    fn open(path: PathBuf) -> Self {
        Self {
            state: Tail::open(&path).map_or(FileState::Ignored, FileState::Unread),
            path,
            last_seq: 0,
        }
    }

    fn check_writer(&mut self, audience: &Audience) {
        if !matches!(self.state, FileState::Watched(..)) || TraceFile::has_writer(&self.path) {
            return;
        }
        self.read_on(audience);
        if let FileState::Watched(id, _) = std::mem::replace(&mut self.state, FileState::Ignored) {
            let kind = Kind::Notice { level: Level::Warning, text: ENDED.into() };
            let event = Event { seq: self.last_seq + 1, time: jiff::Timestamp::now(), kind };
            audience(Some(&id), &Arc::new(event));
        }
    }

    fn read_on(&mut self, audience: &Audience) {
        while let FileState::Unread(tail) | FileState::Watched(_, tail) = &mut self.state
            && let Some(event) = tail.next_event().transpose()
        {
            self.state = match (std::mem::replace(&mut self.state, FileState::Ignored), event) {
                (FileState::Watched(id, tail), Ok(event)) => {
                    self.last_seq = event.seq;
                    audience(Some(&id), &Arc::new(event));
                    FileState::Watched(id, tail)
                }
                (FileState::Unread(tail), Ok(event)) => match &event.kind {
                    Kind::ConversationStarted(header) if header.is_watched => {
                        let id = header.conversation.clone();
                        audience(Some(&id), &Arc::new(event));
                        FileState::Watched(id, tail)
                    }
                    _ => FileState::Ignored,
                },
                _ => FileState::Ignored,
            };
        }
    }
}
