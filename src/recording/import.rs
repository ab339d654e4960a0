//! Opens a recording by its name, and stores files of other agents' requests as conversations.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::offers::Offers;
use super::source::{self, Contents, Requests};
use super::steps::{BodyChange, Recording};
use super::thread::{Belonging, FinishedConversation, Thread};
use super::transcript::AgentTranscript;
use crate::support::clock::Clock;
use crate::support::text;
use crate::trace::{Arrival, Event, Intake, Journal, Kind, Level, Store};

pub struct Imported {
    /// The one that `last` now names comes last.
    pub conversations: Vec<Arrival>,
    /// Lines, or spans, that had nothing to import.
    pub skipped: usize,
    /// What was left out or rebuilt.
    pub notes: Vec<String>,
}

impl Recording {
    /// A stored trace's id, `last`, or a file that can be imported; any of them with `:N`.
    pub fn open(reference: &str, store: &Store, clock: &Clock) -> Result<Self> {
        let numbered =
            reference.rsplit_once(':').and_then(|(name, n)| Some((name, Some(n.parse().ok()?))));
        let (name, chosen) =
            numbered.filter(|_| !Path::new(reference).is_file()).unwrap_or((reference, None));
        if !Path::new(name).is_file() || Store::is_trace(Path::new(name)) {
            let trace = store.open(name)?;
            return Ok(Self { chosen, ..Self::of(&trace.header.conversation, &trace.events) });
        }
        let Contents { requests, mut notes, .. } = Contents::of(Path::new(name), clock)?;
        let (recording, count) = match requests {
            Requests::Sorted(all) => (Self::among(name, &all, chosen)?, all.len()),
            Requests::InTranscript(transcript) => {
                let (outline, all) = (&transcript.outline, conversations_in(&transcript));
                let named = chosen.and_then(|number| outline.requests.get(number.wrapping_sub(1)));
                let shown =
                    named.map(|request| request.context.conversation).or(all.last().copied());
                (Self::rebuilt(name, &transcript, shown.unwrap_or_default()), all.len())
            }
        };
        if count > 1 && chosen.is_none() {
            notes.push(format!(
                "This is one of its {count} conversations. `:N` takes any of its {}, and `trace import` stores them all.",
                text::count(recording.total, "request")
            ));
        }
        Ok(Self { chosen, notes, ..recording })
    }

    fn among(name: &str, all: &[FinishedConversation], chosen: Option<usize>) -> Result<Self> {
        let named = chosen.and_then(|number| all.iter().find(|it| it.numbers.contains(&number)));
        let shown = named.or(all.last()).with_context(|| format!("{name} has no model request"))?;
        let mut recording = Self::of(name, &shown.events());
        for (step, number) in recording.steps.iter_mut().zip(&shown.numbers) {
            step.number = *number;
        }
        Ok(Self { total: all.iter().map(|it| it.numbers.len()).sum(), ..recording })
    }
}

/// Those that have a request. The person's latest comes last.
fn conversations_in(transcript: &AgentTranscript) -> Vec<usize> {
    let outline = &transcript.outline;
    let mut latest = vec![None; outline.conversations.len()];
    for (place, request) in outline.requests.iter().enumerate() {
        latest[request.context.conversation] = Some(place);
    }
    let mut all: Vec<_> = (0..latest.len()).filter(|at| latest[*at].is_some()).collect();
    all.sort_by_key(|at| (!outline.conversations[*at].is_delegated, latest[*at]));
    all
}

/// A transcript's conversation as events, up to the end of the turn that has the request `until`.
fn replay(
    transcript: &Arc<AgentTranscript>,
    conversation: usize,
    until: Option<usize>,
    clock: &Clock,
) -> FinishedConversation {
    let outline = &transcript.outline;
    let mut steps = Recording::rebuilt("", transcript, conversation).steps;
    if let Some(last) = steps.iter().find(|step| Some(step.number) == until).map(|step| step.turn) {
        steps.truncate(steps.iter().rposition(|step| step.turn == last).unwrap_or_default() + 1);
    }
    let journal = Journal::unstored(Arc::new(|_| {}));
    let first = outline.turns.iter().find(|turn| turn.before.conversation == conversation);
    journal.backdate(first.and_then(|turn| turn.time).or(steps.first().map(|step| step.started)));
    journal.notice(Level::Info, transcript.caveat());
    let mut thread = Thread::new(journal, Belonging::Unknown, clock);
    thread.is_delegated = outline.conversations[conversation].is_delegated;
    thread.is_dated = outline.requests.iter().any(|request| request.time.is_some());
    let mut turns = outline
        .turns
        .iter()
        .zip(1..)
        .filter(|(turn, _)| turn.before.conversation == conversation)
        .peekable();
    let (mut offers, mut earlier) = (Offers::default(), None);
    for step in &steps {
        while let Some((turn, _)) = turns.next_if(|(_, number)| *number <= step.turn) {
            thread.journal.backdate(turn.time);
            thread.take_message(turn.text.clone(), turn.by_hand.clone());
        }
        thread.journal.backdate(Some(step.started));
        let change = step.change_since(earlier.replace(step));
        thread.take_offer(offers.take(step, &change).offer.clone());
        let request = step.request.as_ref().clone();
        let exchange = match change {
            BodyChange::Added(added) => thread.journal.emit_longer_request(request, &added),
            BodyChange::Whole(body) => thread.journal.emit_request(request, &body),
        };
        thread.await_reply(exchange, step.number);
        thread.journal.backdate(Some(step.ended));
        thread.take_reply(step.reply.as_deref().cloned().unwrap_or_default(), 0);
        thread.pass_on();
        for call in outline.requests[step.number - 1].calls.iter().map(|call| &outline.calls[*call])
        {
            if let Some(result) = transcript.result(call) {
                thread.finish_call(&call.id, result, call.outcome.is_error());
            }
        }
    }
    thread.close()
}

/// The events of a transcript up to the end of the turn that has its request `number`.
pub fn events_until(path: &Path, number: usize, clock: &Clock) -> Result<Vec<Arc<Event>>> {
    let Requests::InTranscript(transcript) = Contents::of(path, clock)?.requests else {
        bail!("{} is not a transcript", path.display());
    };
    let request = transcript.outline.requests.get(number.wrapping_sub(1));
    let request = request.with_context(|| format!("{} has no request {number}", path.display()))?;
    let mut events =
        replay(&transcript, request.context.conversation, Some(number), clock).events();
    // It is not stored, so the file is what `--from` knows it by.
    if let Some(Kind::ConversationStarted(header)) =
        events.first_mut().map(|first| &mut Arc::make_mut(first).kind)
    {
        header.conversation = path.display().to_string();
    }
    Ok(events)
}

/// Stores all of the files, or none. In a folder, a file that is no recording is named and passed over.
pub fn store(
    paths: &[PathBuf],
    store: &Store,
    clock: &Clock,
    progress: impl Fn(usize, usize),
) -> Result<Imported> {
    const CANNOT_STORE: &str = "it cannot be stored in the data folder";
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            for file in source::files_in(path, &["jsonl", "json"]) {
                files.push((file?, true));
            }
        } else {
            files.push((path.clone(), false));
        }
    }
    let mut intake = Intake::new(store);
    let (mut skipped, mut notes, mut passed_over) = (0, Vec::new(), Vec::new());
    for (done, (path, was_found)) in files.iter().enumerate() {
        progress(done, files.len());
        if path.is_file() && Store::is_trace(path) && !was_found {
            bail!("{0} is a Skilldeck trace already: open it with --resume {0}", path.display());
        }
        let contents = match Contents::of(path, clock) {
            Err(error)
                if *was_found && !error.chain().any(|cause| cause.is::<std::io::Error>()) =>
            {
                passed_over.push(path.display().to_string());
                continue;
            }
            contents => contents?,
        };
        skipped += contents.skipped;
        for note in contents.notes {
            match note.starts_with("Skipped") && files.len() > 1 {
                true if note.contains("broken") => {
                    notes.push(format!("{}: {note}", path.display()))
                }
                false if !notes.contains(&note) => notes.push(note),
                _ => {}
            }
        }
        let mut add = |finished: FinishedConversation| {
            let added = intake.add(finished.events(), finished.is_minor, finished.is_dated);
            added.with_context(|| format!("{}: {CANNOT_STORE}", path.display()))
        };
        match contents.requests {
            Requests::Sorted(all) => all.into_iter().try_for_each(add)?,
            Requests::InTranscript(transcript) => {
                for conversation in conversations_in(&transcript) {
                    add(replay(&transcript, conversation, None, clock))?;
                }
            }
        }
    }
    if !passed_over.is_empty() {
        let (count, names) = (text::count(passed_over.len(), "file"), passed_over.join(", "));
        notes.push(format!("Skipped {count} with no model request: {}", text::clip(&names, 400)));
    }
    let conversations = intake.finish().context(CANNOT_STORE)?;
    let named: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    ensure!(!conversations.is_empty(), "no file in {} has a model request", named.join(", "));
    Ok(Imported { conversations, skipped, notes })
}
