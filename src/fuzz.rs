//! Feeds our own parsers with damaged real input. None may panic.
//!
//! `SKILLDECK_FUZZ_SECONDS=600 cargo test fuzz` gives each a long run, with fresh seeds.

use std::path::Path;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::Value;

use crate::skill::{Home, dialects, manifest};
use crate::support::clock::Clock;
use crate::wire::{Decoder, Protocol};
use crate::{recording, testing};

const SPLINTERS: [&str; 20] = [
    "\n",
    "\n\n",
    "\r",
    "data: ",
    "event: ",
    "---",
    ":",
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    "é",
    "\u{ffff}",
    "null",
    "-1",
    "99999999999999999999",
    " #",
    "<tool_call>",
];

#[derive(Clone, Debug)]
enum Damage {
    Cut(Index, usize),
    Insert(Index, &'static str),
    Repeat(Index, usize),
    /// Keeps a line's JSON sound, with another value somewhere in it.
    Replace(Index, Index, Value),
}

fn damage() -> impl Strategy<Value = Vec<Damage>> {
    let one = prop_oneof![
        1 => (any::<Index>(), 1..60usize).prop_map(|(at, length)| Damage::Cut(at, length)),
        1 => (any::<Index>(), prop::sample::select(&SPLINTERS[..])).prop_map(|(at, text)| Damage::Insert(at, text)),
        1 => (any::<Index>(), 1..400usize).prop_map(|(at, length)| Damage::Repeat(at, length)),
        4 => (any::<Index>(), any::<Index>(), testing::json()).prop_map(|(line, at, value)| Damage::Replace(line, at, value)),
    ];
    prop::collection::vec(one, 1..5)
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(key, item)| pointers(item, format!("{at}/{key}"), all)),
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| pointers(field, format!("{at}/{key}"), all))
        }
        _ => {}
    }
    all.push(at);
}

fn damaged(mut text: String, damage: Damage) -> String {
    let span = |text: &str, at: Index, length| {
        let start = text.floor_char_boundary(at.index(text.len() + 1));
        start..text.floor_char_boundary(start + length)
    };
    match damage {
        Damage::Cut(at, length) => text.replace_range(span(&text, at, length), ""),
        Damage::Insert(at, splinter) => text.insert_str(span(&text, at, 0).start, splinter),
        Damage::Repeat(at, length) => {
            let span = span(&text, at, length);
            text.insert_str(span.start, &text.clone()[span]);
        }
        Damage::Replace(line, at, new) => {
            let lines: Vec<_> =
                text.lines().filter_map(|line| Some(&line[line.find('{')?..])).collect();
            let Some(old) = (!lines.is_empty()).then(|| *line.get(&lines)) else { return text };
            let (mut json, mut all) = (serde_json::from_str(old).unwrap_or_default(), Vec::new());
            pointers(&json, String::new(), &mut all);
            json.pointer_mut(&all[at.index(all.len())])
                .into_iter()
                .for_each(|part| part.clone_from(&new));
            return text.replacen(old, &json.to_string(), 1);
        }
    }
    text
}

fn fuzz(seeds: Vec<String>, parse: impl Fn(&str)) {
    assert!(!seeds.is_empty());
    let seconds =
        std::env::var("SKILLDECK_FUZZ_SECONDS").ok().map(|seconds| seconds.parse().unwrap());
    let (deadline, mut rounds) = (Instant::now() + Duration::from_secs(seconds.unwrap_or(0)), 0);
    while rounds == 0 || Instant::now() < deadline {
        let mut config = testing::seeded(200);
        config.rng_seed = if seconds.is_some() { RngSeed::Random } else { config.rng_seed };
        let inputs = (prop::sample::select(seeds.clone()), damage())
            .prop_map(|(seed, all)| all.into_iter().fold(seed, damaged));
        let outcome = TestRunner::new(config).run(&inputs, |input| {
            parse(&input);
            Ok(())
        });
        outcome.unwrap();
        rounds += 1;
    }
    #[expect(clippy::print_stdout, reason = "a long run reports its size")]
    {
        println!("{} inputs", rounds * 200);
    }
}

fn files(folder: &str, ending: &str) -> Vec<String> {
    let all = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))
        .sort_by_file_name();
    let wanted =
        all.into_iter().flatten().filter(|entry| entry.path().to_string_lossy().ends_with(ending));
    wanted.filter_map(|entry| std::fs::read_to_string(entry.path()).ok()).collect()
}

/// Every stream that the wire fixtures hold.
fn streams(folder: &str) -> Vec<String> {
    let within = |file: String| {
        let (json, mut all) = (serde_json::from_str(&file).unwrap_or_default(), Vec::new());
        pointers(&json, String::new(), &mut all);
        let texts = all.iter().filter_map(|at| json.pointer(at)).map(|part: &Value| match part {
            Value::Array(events) if events.iter().all(Value::is_object) => {
                events.iter().map(|event| format!("data: {event}\n\n")).collect()
            }
            other => other.as_str().unwrap_or_default().to_owned(),
        });
        texts.filter(|text: &String| text.contains("data:")).collect::<Vec<_>>()
    };
    files(folder, ".json").into_iter().flat_map(within).chain(files(folder, ".sse")).collect()
}

fn decode(protocol: Protocol, input: &str, piece: usize) {
    let mut decoder = Decoder::new(protocol);
    if input.as_bytes().chunks(piece).all(|bytes| decoder.feed(bytes).is_ok()) {
        drop((decoder.deltas(), decoder.finish().map(|reply| reply.written_call(["a"]))));
    }
    for body in
        input.lines().filter_map(|line| line.trim_start_matches("data:").parse::<Value>().ok())
    {
        drop((protocol.decode(&body), protocol.read_reply(body)));
    }
}

#[test]
fn sse() {
    fuzz(files("tests/fixtures/wire", ".sse"), |input| {
        decode(Protocol::Chat, input, 1 + input.len() % 7)
    });
}

#[test]
fn chat() {
    fuzz(streams("tests/fixtures/wire"), |input| decode(Protocol::Chat, input, 4096));
}

#[test]
fn messages() {
    fuzz(streams("tests/fixtures/wire/messages"), |input| decode(Protocol::Messages, input, 4096));
}

#[test]
fn responses() {
    fuzz(streams("tests/fixtures/wire/responses"), |input| {
        decode(Protocol::Responses, input, 4096)
    });
}

#[test]
fn front_matter() {
    fuzz(files("skills", "SKILL.md"), |input| {
        drop((
            manifest::parse(input, Path::new("a/b/SKILL.md"), Home::Named),
            manifest::with_text(input, &crate::skill::Field::Description, "New"),
        ));
    });
}

fn through_a_file(seeds: Vec<String>, read: fn(&Path)) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fuzz(seeds, |input| {
        std::fs::write(&file, input).unwrap();
        read(file.path());
    });
}

#[test]
fn transcripts() {
    let seeds = ["transcripts", "recordings"]
        .map(|name| files(&format!("tests/fixtures/{name}"), ".jsonl"));
    through_a_file(seeds.concat(), |path| {
        let store = crate::trace::Store::new(Path::new(""));
        let opened = recording::Recording::open(&path.to_string_lossy(), &store, &Clock::UTC);
        opened.iter().flat_map(recording::Recording::offers).for_each(drop);
        let scope = crate::audit::AuditScope { paths: vec![path.to_owned()], ..Default::default() };
        let skills = vec![path.to_owned()];
        drop(crate::audit::run(
            &crate::audit::AuditScope { skills, ..scope },
            &Clock::UTC,
            |_, _| {},
        ));
    });
}

#[test]
fn tool_files() {
    through_a_file(files("examples", "tools.json"), |path| drop(dialects::read(path)));
}
