//! A file of another agent's requests, in whichever form it is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::lines::{LineUse, Lines, SkippedLines};
use super::recorder::Recorder;
use super::thread::FinishedConversation;
use super::transcript::{AgentTranscript, SourceAgent};
use super::{logs, spans};
use crate::support::clock::Clock;
use crate::support::{foreign, text};

const FORMS: &str = "a request body (chat completions, Responses or Messages), a JSON Lines log of them, a Claude Code or Codex transcript, or OTLP JSON whose spans hold the messages";

#[derive(Clone, Copy)]
pub enum RecordingFormat {
    Transcript(SourceAgent),
    Spans,
    Log,
}

/// A file of which only the start has been read.
pub struct RecordingFile {
    pub format: RecordingFormat,
    /// Where the agent worked, if the first line that tells the format says.
    pub folder: Option<PathBuf>,
    pub lines: Lines,
}

pub struct Contents {
    pub requests: Requests,
    /// Lines, or spans, that had nothing to import.
    pub skipped: usize,
    /// What was left out or rebuilt.
    pub notes: Vec<String>,
}

pub enum Requests {
    InTranscript(Arc<AgentTranscript>),
    Sorted(Vec<FinishedConversation>),
}

/// A file that holds no model request, and how its lines looked.
pub struct Unknown(pub SkippedLines);

impl Unknown {
    fn error(self) -> anyhow::Error {
        match self.0.fault {
            Some(fault) => anyhow!("it is not {FORMS}: {fault}"),
            None => anyhow!("it has no model request. Skilldeck reads {FORMS}"),
        }
    }
}

impl RecordingFormat {
    fn of(line: &Value) -> Option<Self> {
        if let Some(writer) = SourceAgent::of(line) {
            Some(Self::Transcript(writer))
        } else if spans::is_export(line) {
            Some(Self::Spans)
        } else {
            logs::captured(line).map(|_| Self::Log)
        }
    }
}

impl RecordingFile {
    pub fn open(path: &Path) -> Result<Result<Self, Unknown>> {
        let (lines, mut found) = (Lines::open(path)?, None);
        let skipped = lines.scan(|line, _| {
            let line: Value = foreign::json(line)?;
            let Some(format) = RecordingFormat::of(&line) else { return Ok(LineUse::Unused) };
            let folder = line["cwd"].as_str().or(line["payload"]["cwd"].as_str());
            found = Some((format, folder.map(PathBuf::from)));
            Ok(LineUse::Enough)
        })?;
        Ok(found.map(|(format, folder)| Self { format, folder, lines }).ok_or(Unknown(skipped)))
    }

    fn read(self, clock: &Clock) -> Result<Contents> {
        let mut recorder = Recorder::unstored(clock);
        let (skipped, unit) = match self.format {
            RecordingFormat::Transcript(writer) => {
                let transcript = AgentTranscript::read(self.lines, writer)?;
                let mut contents = Contents::empty(&transcript.skipped, "line", 0);
                contents.notes.push(transcript.caveat().to_owned());
                if transcript.outline.requests.is_empty() {
                    return Err(Unknown(SkippedLines::default()).error());
                }
                return Ok(Contents {
                    requests: Requests::InTranscript(transcript.into()),
                    ..contents
                });
            }
            RecordingFormat::Spans => (record_spans(&self.lines, &mut recorder)?, "span"),
            RecordingFormat::Log => (record_log(&self.lines, &mut recorder)?, "line"),
        };
        let mut contents = Contents::empty(&skipped, unit, recorder.asides);
        contents.notes.extend(recorder.caveat.map(str::to_owned));
        let (asides, conversations) = (recorder.asides, recorder.finish());
        match conversations.is_empty() {
            false => Ok(Contents { requests: Requests::Sorted(conversations), ..contents }),
            true if asides > 0 => {
                Err(anyhow!("it has only the agent's own side requests, such as for a title"))
            }
            true => Err(Unknown(skipped).error()),
        }
    }
}

impl Contents {
    /// Any error starts with the path.
    pub fn of(path: &Path, clock: &Clock) -> Result<Self> {
        let read = || RecordingFile::open(path)?.map_err(Unknown::error)?.read(clock);
        read().with_context(|| path.display().to_string())
    }

    fn empty(skipped: &SkippedLines, unit: &str, asides: usize) -> Self {
        let fault = skipped.fault.as_deref().unwrap_or_default();
        let counts = [
            (skipped.unused, unit, "with nothing to import".to_owned()),
            (skipped.damaged(), "line", format!("of broken JSON ({fault})")),
            (
                usize::from(skipped.ends_open),
                "unfinished line",
                "at the end. The file may still be being written".to_owned(),
            ),
            (asides, "request", "for a title, a suggestion or the like".to_owned()),
        ];
        let notes = counts.into_iter().filter(|(count, ..)| *count > 0);
        let notes =
            notes.map(|(count, unit, why)| format!("Skipped {} {why}.", text::count(count, unit)));
        let requests = Requests::Sorted(Vec::new());
        Self { requests, skipped: skipped.unused + skipped.broken, notes: notes.collect() }
    }
}

fn record_log(lines: &Lines, recorder: &mut Recorder) -> std::io::Result<SkippedLines> {
    lines.scan(|line, _| {
        let Some(request) = logs::captured(&foreign::json(line)?) else {
            return Ok(LineUse::Unused);
        };
        recorder.record(request);
        Ok(LineUse::Used)
    })
}

/// Spans are written as they end, so they are sorted first.
fn record_spans(lines: &Lines, recorder: &mut Recorder) -> std::io::Result<SkippedLines> {
    let (mut requests, mut unused) = (Vec::new(), 0);
    let skipped = lines.scan(|line, _| {
        for span in spans::spans_in(&foreign::json(line)?) {
            match spans::captured(span) {
                Some(request) => requests.push(request),
                None => unused += 1,
            }
        }
        Ok(LineUse::Used)
    })?;
    requests.sort_by_key(|request| request.time);
    recorder.caveat = requests.iter().find_map(spans::caveat);
    for request in requests {
        recorder.record(request);
    }
    Ok(SkippedLines { unused, ..skipped })
}

/// The files with one of these extensions in a folder and all below it, in order.
pub fn files_in(folder: &Path, extensions: &[&str]) -> Vec<Result<PathBuf, walkdir::Error>> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let extension = entry.path().extension().unwrap_or_default();
        entry.file_type().is_file() && extensions.iter().any(|wanted| extension == *wanted)
    };
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let wanted = entries.filter(|entry| entry.as_ref().map_or(true, is_wanted));
    wanted.map(|entry| entry.map(walkdir::DirEntry::into_path)).collect()
}
