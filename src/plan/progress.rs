//! What an unfinished run of a workflow has done, so that running it again repeats no write.
//!
//! A run has a record, and a log of what has happened since that was written.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::support::{files, fingerprint, formats};

#[derive(Clone)]
pub struct Runs(PathBuf);

/// The data of one step's finished calls, by the fingerprint of each call.
pub type FinishedCalls = Map<String, Value>;
/// Some of a run's inputs.
pub type Basis = Map<String, Value>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// Part of each step's idempotency key.
    pub id: String,
    /// By step. Reads are kept too: read again, they could change a write's arguments.
    pub done: BTreeMap<String, FinishedCalls>,
    /// The inputs that its finished writes rest on. A run that agrees on these is the same run,
    /// with its other inputs mended.
    rests_on: Option<Basis>,
    /// The same for each step that may have written, and has not finished.
    pub in_doubt: BTreeMap<String, Basis>,
    /// The keys of other runs under which this one found its writes already sent.
    borrowed: BTreeSet<String>,
    /// The keys of its writes that a finished run has counted as its own. No further run may.
    spent: BTreeSet<String>,
    /// A later run was started with `--fresh`, so none of its writes counts for another run.
    is_dropped: bool,
}

/// The idempotency keys of one step.
#[derive(Default)]
pub struct StepKeys {
    pub own: String,
    /// The step's keys in runs that have stopped, and under any id that it may have had before.
    earlier: Vec<String>,
    spent: BTreeSet<String>,
}

impl StepKeys {
    /// Where the call for one item may have been sent already. `place` ends that item's key.
    pub fn earlier(&self, place: &str) -> Vec<String> {
        let keys = self.earlier.iter().map(|key| format!("{key}{place}"));
        keys.filter(|key| !self.spent.contains(key)).collect()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Sending { step: String, basis: Basis },
    Called { step: String, calls: FinishedCalls },
    Wrote { step: String, basis: Basis },
    WroteNothing { step: String },
    Borrowed { keys: Vec<String> },
    Spent { keys: Vec<String> },
    Dropped,
}

impl Progress {
    fn read(path: &Path) -> Result<Self> {
        let mut progress: Self = files::read_record(path)?;
        let log = std::fs::read(log_of(path)).unwrap_or_default();
        // A crash can cut a line short, and then its write was not sent.
        let read = |line: &str| Note::deserialize(formats::deep_json(line).ok()?).ok();
        String::from_utf8_lossy(&log)
            .lines()
            .filter_map(read)
            .for_each(|note| progress.apply(note));
        Ok(progress)
    }

    fn apply(&mut self, note: Note) {
        match note {
            Note::Sending { step, basis } => drop(self.in_doubt.insert(step, basis)),
            Note::Called { step, calls } => self.done.entry(step).or_default().extend(calls),
            Note::Wrote { step, basis } => {
                self.in_doubt.remove(&step);
                self.rests_on.get_or_insert_default().extend(basis);
            }
            Note::WroteNothing { step } => drop(self.in_doubt.remove(&step)),
            Note::Borrowed { keys } => self.borrowed.extend(keys),
            Note::Spent { keys } => self.spent.extend(keys),
            Note::Dropped => self.is_dropped = true,
        }
    }

    fn is_continued_by(&self, inputs: &Map<String, Value>) -> bool {
        let agrees = |basis: &Basis| {
            basis.iter().all(|(name, value)| inputs.get(name).unwrap_or_default() == value)
        };
        self.rests_on.as_ref().map_or_else(|| self.in_doubt.values().any(agrees), agrees)
    }
}

fn log_of(record: &Path) -> PathBuf {
    record.with_extension("log")
}

/// A run that is under way.
pub struct Underway {
    pub progress: Progress,
    /// Its record, and its log, whose lock tells others that it is alive. A rehearsal has neither.
    files: Option<(PathBuf, File)>,
    unwritten: Vec<u8>,
    /// The workflow's other runs that failed or were killed.
    stopped: Vec<StoppedRun>,
}

struct StoppedRun {
    record: PathBuf,
    progress: Progress,
}

impl StoppedRun {
    fn note(&self, note: &Note) -> Result<()> {
        let line = format!("\n{}", json!(note));
        Ok(files::open_private(&log_of(&self.record))?.write_all(line.as_bytes())?)
    }
}

impl Runs {
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("unfinished-runs"))
    }

    /// Goes on with an unfinished run unless `fresh`. One with the same inputs that is still under
    /// way is joined, so that both use the same keys.
    pub(super) fn begin(
        &self,
        file: &Path,
        inputs: &Map<String, Value>,
        id: &str,
        fresh: bool,
    ) -> Result<Underway> {
        // A run belongs to the file's path, not its text, so that mending the file keeps the run.
        let folder = self.0.join(fingerprint(file.as_os_str().as_encoded_bytes()));
        let sorted: BTreeMap<_, _> = inputs.iter().collect();
        let path = folder.join(format!("{}.json", fingerprint(json!(sorted).to_string())));
        let one_at_a_time = files::open_private(&folder.with_extension("lock"))?;
        one_at_a_time.lock()?;
        let mut stopped = stopped_runs(&folder);
        let earlier = match fresh {
            true => None,
            false if path.exists() => Some(path.clone()),
            false => {
                let mended = stopped.iter().find(|run| run.progress.is_continued_by(inputs));
                mended.map(|run| run.record.clone())
            }
        };
        stopped.retain(|run| Some(&run.record) != earlier.as_ref() && !run.progress.is_dropped);
        if fresh {
            stopped.drain(..).try_for_each(|run| run.note(&Note::Dropped))?;
        }
        let progress = match &earlier {
            Some(earlier) => Progress::read(earlier)?,
            None => Progress { id: id.to_owned(), ..Progress::default() },
        };
        let log = files::open_private(&log_of(&path))?;
        log.lock_shared()?;
        if earlier.as_ref() != Some(&path) {
            log.set_len(0)?;
            files::write_record(&path, &progress)?;
            earlier.inspect(|earlier| remove(earlier));
        }
        Ok(Underway { progress, files: Some((path, log)), unwritten: Vec::new(), stopped })
    }
}

/// The latest comes first.
fn stopped_runs(folder: &Path) -> Vec<StoppedRun> {
    let has_stopped = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension == "json")
            && File::open(log_of(path)).ok().is_none_or(|log| log.try_lock().is_ok())
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut records = Vec::from_iter(entries.map(|entry| entry.path()).filter(has_stopped));
    records.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    let read =
        |record: PathBuf| Some(StoppedRun { progress: Progress::read(&record).ok()?, record });
    records.into_iter().rev().filter_map(read).collect()
}

fn remove(record: &Path) {
    let _ = std::fs::remove_file(record).and(std::fs::remove_file(log_of(record)));
}

impl Underway {
    /// For a run that will write nothing.
    pub fn unrecorded(id: &str) -> Self {
        let progress = Progress { id: id.to_owned(), ..Progress::default() };
        Self { progress, files: None, unwritten: Vec::new(), stopped: Vec::new() }
    }

    /// `is_gone` says whether the file no longer has a step of some id. `step` may be that one, renamed.
    pub fn keys_of(&self, step: &str, is_gone: impl Fn(&str) -> bool) -> StepKeys {
        let own = format!("{}-{step}", self.progress.id);
        let mut keys = StepKeys { own, ..StepKeys::default() };
        for run in self.stopped.iter().map(|run| &run.progress).chain([&self.progress]) {
            let ids = run.done.keys().chain(run.in_doubt.keys());
            let fitting = ids.filter(|id| *id == step || is_gone(id));
            keys.earlier.extend(fitting.map(|id| format!("{}-{id}", run.id)));
            keys.spent.extend(run.spent.iter().cloned());
        }
        keys.earlier.retain(|key| *key != keys.own);
        keys
    }

    pub fn note(&mut self, note: Note) {
        if self.files.is_some() {
            self.unwritten.push(b'\n');
            let _ = serde_json::to_writer(&mut self.unwritten, &note);
            self.progress.apply(note);
        }
    }

    /// Comes before each write.
    pub fn flush(&mut self) -> Result<()> {
        let Some((_, log)) = &mut self.files else { return Ok(()) };
        log.write_all(&std::mem::take(&mut self.unwritten))?;
        Ok(log.sync_data()?)
    }

    /// Keeps what going on after a failure needs: the data of these steps.
    pub fn suspend(mut self, steps: &BTreeSet<String>) -> Result<()> {
        let Some((path, log)) = &self.files else { return Ok(()) };
        self.progress.done.retain(|id, _| steps.contains(id));
        files::write_record(path, &self.progress)?;
        Ok(log.set_len(0)?)
    }

    /// Ends a run that has finished. The writes that it took over from stopped runs are used up.
    pub fn forget(self) {
        for run in &self.stopped {
            let is_its = |key: &&String| key.starts_with(&run.progress.id);
            let keys = Vec::from_iter(self.progress.borrowed.iter().filter(is_its).cloned());
            if !keys.is_empty() && run.record.exists() {
                let _ = run.note(&Note::Spent { keys });
            }
        }
        self.files.inspect(|(path, _)| remove(path));
    }
}
