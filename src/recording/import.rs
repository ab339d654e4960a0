//! Reads a file of another agent's requests, in whichever form it is.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::recorder::{Captured, Recorder};
use super::steps::Recording;
use super::thread::Belonging;
use super::{claude_code, codex, otlp};
use crate::support::clock::Clock;
use crate::support::{files, text};
use crate::trace::{Journal, Store};
use crate::wire::{Decoder, Protocol};

const FORMS: &str = "a request body (chat completions, Responses or Messages), a JSON Lines log of them, a Claude Code or Codex transcript, or OTLP JSON whose GenAI spans have `gen_ai.input.messages`";

pub struct Imported {
    /// The one that was continued last comes last.
    pub conversations: Vec<Journal>,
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
        let Imported { conversations, mut notes, .. } = read(Path::new(name), None, clock)?;
        if conversations.len() > 1 {
            notes.push(format!(
                "This is the last of its {} conversations. `trace import` stores them all.",
                conversations.len()
            ));
        }
        let last = conversations.last().context("the file has no conversation")?;
        Ok(Self { chosen, notes, ..Self::of(name, &last.memory(|memory| memory.events.clone())) })
    }
}

/// With no `store`, the conversations are only read.
pub fn read(path: &Path, store: Option<&Store>, clock: &Clock) -> Result<Imported> {
    files::load(path, |source| {
        let (values, broken) = values_in(source);
        let store = store.cloned();
        let begin = move || {
            let nobody = Arc::new(|_: &_| {});
            match &store {
                Some(store) => store.begin(nobody),
                None => Journal::unstored(nobody),
            }
        };
        let mut recorder = Recorder::new(begin, clock);
        let (unused, unit) = match &values {
            all if otlp::is_export(all) => (otlp::read(all, &mut recorder), "span"),
            all if codex::is_transcript(all) => (codex::read(all, &mut recorder), "line"),
            all if claude_code::is_transcript(all) => {
                (claude_code::read(all, &mut recorder), "line")
            }
            all => {
                let mut unused = all.len();
                for request in all.iter().filter_map(logged) {
                    recorder.record(request);
                    unused -= 1;
                }
                (unused, "line")
            }
        };
        let skipped = [
            (unused, unit, "with nothing to import"),
            (broken, "line", "of broken JSON"),
            (recorder.asides, "request", "for a title"),
        ];
        let skipped = skipped.into_iter().filter(|(count, ..)| *count > 0);
        let mut notes: Vec<_> = skipped
            .map(|(count, unit, why)| format!("Skipped {} {why}.", text::count(count, unit)))
            .collect();
        notes.extend(recorder.caveat.map(str::to_owned));
        let conversations = recorder.finish();
        if conversations.is_empty() {
            if values.is_empty() {
                crate::support::formats::json::<Value>(source)
                    .with_context(|| format!("it is not {FORMS}"))?;
            }
            bail!("it has no model request. Skilldeck reads {FORMS}");
        }
        if let Some(fault) = conversations.iter().find_map(Journal::storage_fault) {
            bail!("it cannot be stored in the data folder: {fault}");
        }
        Ok(Imported { conversations, skipped: unused + broken, notes })
    })
}

/// One value, a list of them, or one on each line; and how many lines are not JSON.
fn values_in(source: &str) -> (Vec<Value>, usize) {
    let mut stream = serde_json::Deserializer::from_str(source).into_iter::<Value>().peekable();
    let mut all: Vec<_> = std::iter::from_fn(|| stream.next_if(Result::is_ok)?.ok()).collect();
    match stream.next() {
        None => {
            let list = all.pop_if(|last| last.is_array());
            all.extend(
                list.and_then(|list| serde_json::from_value::<Vec<_>>(list).ok())
                    .unwrap_or_default(),
            );
            return (all, 0);
        }
        // The last one was cut short.
        Some(Err(error)) if error.is_eof() => return (all, 1),
        Some(_) => {}
    }
    let lines: Vec<_> = source.lines().filter(|line| !line.trim().is_empty()).collect();
    let values: Vec<Value> =
        lines.iter().filter_map(|line| line.parse().ok()).filter(Value::is_object).collect();
    let broken = lines.len() - values.len();
    (values, broken)
}

/// A body, alone or as proxies log it: under `request` or `body`, perhaps beside its `response`.
fn logged(line: &Value) -> Option<Captured> {
    let parsed = |body: &Value| {
        body.as_str().and_then(|text| text.parse().ok()).unwrap_or_else(|| body.clone())
    };
    let places = [line, &line["request"]["body"], &line["request"], &line["body"]];
    let (protocol, body) = places
        .into_iter()
        .map(parsed)
        .find_map(|body| Some((Protocol::of_request(&body)?, body)))?;
    let response = line["response"].get("body").unwrap_or(&line["response"]);
    let mut decoder = Decoder::new(protocol);
    let bytes = response.as_str().map_or_else(|| response.to_string(), str::to_owned);
    let reply = decoder.feed(bytes.as_bytes()).and_then(|()| decoder.finish()).ok();
    let time = line["timestamp"].as_str().and_then(|time| time.parse().ok());
    Some(Captured { protocol, body, reply, time, belonging: Belonging::Unknown })
}
