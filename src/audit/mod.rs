//! Finds the wrong picks in an agent's past sessions. It asks no model, and stores nothing.

mod finding;
mod mentions;
mod report;
mod scope;
mod session;
mod shelf;
mod topics;

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use jiff::Timestamp;
use rayon::prelude::*;

pub use self::finding::Finding;
pub use self::report::AuditReport;
pub use self::scope::{AuditScope, describe_signs};
use self::scope::{SessionFile, UnreadableFile};
use self::session::PastSession;
use self::shelf::Shelves;
pub use self::topics::{Quote, Topic};
use crate::recording::SkippedLines;
use crate::recording::source::{RecordingFile, RecordingFormat, Unknown};
use crate::recording::transcript::AgentTranscript;
use crate::support::clock::Clock;
use crate::support::text;

const NO_TRANSCRIPT: &str = "it is not a Claude Code or Codex transcript";

/// What came of one file.
#[derive(Default)]
struct Read {
    session: Option<PastSession>,
    damage: Option<String>,
    is_elsewhere: bool,
}

/// `progress` hears how many bytes have been read, and of how many.
pub fn run(
    scope: &AuditScope,
    clock: &Clock,
    progress: impl Fn(u64, u64) + Sync,
) -> Result<AuditReport> {
    let shelves = Shelves::new(&scope.skills)?;
    let (candidates, mut skipped) = scope.candidates()?;
    let (total, done) = (candidates.iter().map(|file| file.bytes).sum(), AtomicU64::new(0));
    let read_one = |file: &SessionFile| {
        let failed = |error| Read { damage: Some(format!("{error:#}")), ..Read::default() };
        let outcome = read(file, scope, &shelves, clock).unwrap_or_else(failed);
        progress(done.fetch_add(file.bytes, Ordering::Relaxed) + file.bytes, total);
        outcome
    };
    let outcomes: Vec<_> = candidates.par_iter().with_max_len(1).map(read_one).collect();
    let (mut sessions, mut elsewhere) = (Vec::new(), 0);
    for (file, outcome) in candidates.iter().zip(outcomes) {
        sessions.extend(outcome.session);
        skipped.extend(outcome.damage.map(|reason| UnreadableFile::new(&file.path, reason)));
        elsewhere += usize::from(outcome.is_elsewhere);
    }
    Ok(AuditReport { skipped, elsewhere, warnings: shelves.faults(), ..AuditReport::of(sessions) })
}

fn read(file: &SessionFile, scope: &AuditScope, shelves: &Shelves, clock: &Clock) -> Result<Read> {
    let elsewhere = || Ok(Read { is_elsewhere: true, ..Read::default() });
    let damaged = |damage| Ok(Read { damage, ..Read::default() });
    let saved = Timestamp::try_from(file.path.metadata()?.modified()?)?;
    // A file was saved after all that it holds, unless the clock is pinned to another time.
    if scope.since.is_some_and(|since| saved < since) && !clock.is_pinned() {
        return Ok(Read::default());
    }
    let (lines, writer) = match RecordingFile::open(&file.path)? {
        Ok(RecordingFile { folder: Some(folder), .. }) if !scope.takes(Some(&folder)) => {
            return elsewhere();
        }
        Ok(RecordingFile { format: RecordingFormat::Transcript(writer), lines, .. }) => {
            (lines, writer)
        }
        Ok(_) => return damaged(Some(NO_TRANSCRIPT.into())),
        // Hosts also leave files of sessions in which nothing was said.
        Err(Unknown(skipped)) => {
            return damaged(fault_in(&skipped).or(file.is_named.then(|| NO_TRANSCRIPT.into())));
        }
    };
    let transcript = AgentTranscript::read(lines, writer)?;
    let folder = transcript.outline.folder.as_deref();
    if !scope.takes(folder) {
        return elsewhere();
    }
    let session = PastSession::of(&file.path, &transcript, &shelves.of(writer, folder), clock);
    if scope.since.is_some_and(|since| session.ended.unwrap_or(saved) < since) {
        return Ok(Read::default());
    }
    let damage = fault_in(&transcript.skipped).map(|fault| format!("{fault}; the rest was read"));
    let session = (!transcript.outline.requests.is_empty()).then_some(session);
    Ok(Read { session, damage, is_elsewhere: false })
}

fn fault_in(skipped: &SkippedLines) -> Option<String> {
    let broken = skipped.damaged();
    let fault = skipped.fault.as_ref().filter(|_| broken > 0)?;
    Some(format!("{} of broken JSON ({fault})", text::count(broken, "line")))
}
