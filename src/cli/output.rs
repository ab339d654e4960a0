//! Everything that the commands print goes through here, so that it stays text.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crossterm::style::Stylize;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::agent::export;
use crate::app::{Flags, Reporters};
use crate::support::{lock, secrets, text};
use crate::trace::{Ending, Event, Kind};

/// The first error in writing the output. The work continues after one, so that no write is left
/// half done.
static FIRST_FAULT: Mutex<Option<io::Error>> = Mutex::new(None);
static IS_ABANDONED: AtomicBool = AtomicBool::new(false);

pub fn write_out(text: &str) {
    if let Err(error) = io::stdout().write_all(text.as_bytes()) {
        lock(&FIRST_FAULT).get_or_insert(error);
    }
}

/// Gives up on the output when a thread is stuck in a write that nobody reads. Otherwise [`finish`]
/// would wait for ever.
pub fn abandon() {
    IS_ABANDONED.store(true, Ordering::Relaxed);
}

/// Returns an error if some of the output was lost. A closed pipe, as after `| head`, is not an
/// error.
pub fn finish() -> io::Result<()> {
    if IS_ABANDONED.load(Ordering::Relaxed) {
        return Ok(());
    }
    let fault = lock(&FIRST_FAULT).take().or(io::stdout().flush().err());
    fault.filter(|error| error.kind() != io::ErrorKind::BrokenPipe).map_or(Ok(()), Err)
}

pub fn say(line: impl AsRef<str>) {
    write_out(&format!("{}\n", text::visible(line.as_ref())));
}

pub fn say_json(value: &impl serde::Serialize) {
    write_out(&format!(
        "{}\n",
        text::visible_json(&serde_json::to_string(value).unwrap_or_default())
    ));
}

pub fn complain(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", text::visible(&secrets::redact(line.as_ref())));
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| complain(format!("warning: {warning}")));
}

/// Prints rows with their columns lined up.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) {
    let rows: Vec<Vec<_>> = rows
        .into_iter()
        .map(|row| row.iter().map(|cell| text::visible_line(cell)).collect())
        .collect();
    let columns = rows.iter().map(Vec::len).max().unwrap_or_default();
    let width = |column: usize| {
        rows.iter()
            .filter(|row| column + 1 < row.len())
            .map(|row| row[column].width())
            .max()
            .unwrap_or_default()
    };
    let widths: Vec<_> = (0..columns).map(width).collect();
    for row in &rows {
        let cells = row.iter().zip(&widths).map(|(cell, width)| {
            format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width()) + 2))
        });
        say(cells.collect::<String>().trim_end());
    }
}

pub fn titles(titles: &[&str]) -> Vec<String> {
    titles.iter().map(|title| title.to_uppercase()).collect()
}

/// Makes a progress bar, which is drawn only if standard error is a terminal.
pub fn progress_bar(label: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:30} {percent}% {eta}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total).with_style(style).with_message(text::visible_line(label))
}

pub fn reporters() -> Reporters {
    let current = Mutex::new(None::<ProgressBar>);
    let progress = move |label: &str, done: u64, total: u64| {
        let mut current = lock(&current);
        let bar = current.get_or_insert_with(|| {
            let bar = progress_bar(label, total);
            if bar.is_hidden() {
                complain(format!("{label}…"));
            }
            bar
        });
        bar.set_length(total);
        bar.set_position(done);
        if let Some(bar) = current.take_if(|_| done >= total) {
            bar.finish_and_clear();
        }
    };
    let server_log = |server: &str, line: &str| tracing::info!(source = %text::visible_line(server), "{}", text::visible_line(&secrets::redact(line)));
    Reporters { progress: Arc::new(progress), server_log: Arc::new(server_log) }
}

/// Keeps what a model wrote from starting a line, where it could pass for one of ours.
fn indented(text: &str) -> String {
    text.replace('\n', "\n  ")
}

/// Describes what a turn really changed, or a false claim in its answer.
pub fn changes(event: &Event) -> Option<String> {
    let line = match &event.kind {
        Kind::ClaimUnbacked { text } => format!("! {}", crate::trace::describe_claim(text)),
        Kind::TurnFinished(summary) => summary.change_line.clone()?,
        _ => return None,
    };
    Some(text::visible_line(&line))
}

/// Prints a line on standard error, in reverse video on a terminal. A model's text cannot imitate
/// that.
pub fn announce(line: &str) {
    let (mut stderr, line) = (io::stderr(), text::visible_line(line));
    let _ = match stderr.is_terminal() {
        true => writeln!(stderr, "{}", line.reverse()),
        false => writeln!(stderr, "{line}"),
    };
}

/// Describes a call, a notice or a failure in one line. The caller prints the messages themselves.
pub fn activity(event: &Event) -> Option<String> {
    match &event.kind {
        Kind::CallFinished(call) => Some(match call.result.failure() {
            Some(failure) => {
                let cause = indented(&failure.for_person());
                format!("✗ {}\n  {cause}", indented(&export::call_line(call)))
            }
            None => format!(
                "{} {}",
                if call.result.is_planned() { "◇" } else { "✓" },
                indented(&export::call_line(call))
            ),
        }),
        Kind::ModelReplied { reply, .. } => {
            reply.describe_batch().map(|batch| format!("· {batch}"))
        }
        Kind::SkillLogged { source, line, .. } => Some(format!("  [{source}] {line}")),
        Kind::Notice { text, .. } => Some(format!("! {}", indented(text))),
        Kind::Routed(routing) if !routing.notes.is_empty() => {
            Some(format!("! {}", routing.notes.join("\n! ")))
        }
        Kind::ContextTrimmed { results, before_turn } => {
            Some(format!("! {}", crate::trace::describe_trim(results, *before_turn)))
        }
        Kind::TurnFinished(summary) if summary.ending != Ending::Answered => {
            Some(format!("✗ {}", summary.text))
        }
        Kind::Forwarded(request) => Some(format!("! {}", request.describe())),
        Kind::Forked { from } => Some(format!("! forked from {from}")),
        _ => None,
    }
}

/// Prints the outcome of a small command, as JSON or as a sentence.
pub fn done(flags: &Flags, json: Value, sentence: String) {
    if flags.json { say_json(&json) } else { say(sentence) }
}

/// Prints the files that a command wrote, and what to do next.
pub fn written(flags: &Flags, paths: &[PathBuf], next: &str) {
    let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    let lines: String = paths.iter().map(|path| format!("wrote {path}\n")).collect();
    done(flags, json!({"written": paths}), (lines + next).trim_end().to_owned());
}
