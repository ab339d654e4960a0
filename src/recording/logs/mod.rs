//! Logs of requests: each line is a body, alone or as a proxy wraps it.

mod claude_tap;
mod claude_trace;
mod litellm;

use jiff::Timestamp;
use serde_json::Value;

use super::hosts::RULES;
use super::recorder::Captured;
use super::thread::Belonging;
use crate::support::foreign;
use crate::wire::{Decoder, KeptHeaders, Protocol, Reply};

/// Some proxies keep a body as text.
fn parsed(body: &Value) -> Value {
    body.as_str().and_then(|text| foreign::json(text).ok()).unwrap_or_else(|| body.clone())
}

pub fn captured(line: &Value) -> Option<Captured> {
    let (protocol, mut body) = litellm::request(line).or_else(|| request(line))?;
    claude_tap::unwrap(&mut body);
    let response = &line["response"];
    let plain = response.get("body").unwrap_or(response);
    let plain = plain.as_str().map_or_else(|| plain.to_string(), str::to_owned);
    let answers = [Some(plain), claude_trace::stream(line), claude_tap::stream(line)];
    let reply = answers.iter().flatten().find_map(|answer| {
        // LiteLLM gives a chat completion, whichever protocol it was asked in.
        reply(protocol, answer).or_else(|| reply(Protocol::Chat, answer))
    });
    let times = [&line["timestamp"], &line["request"]["timestamp"], &line["startTime"]];
    let time = times.into_iter().find_map(time);
    let headers = line["request"]["headers"].as_object().into_iter().flatten();
    let headers = KeptHeaders::among(
        headers.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))),
    );
    Some(Captured { headers, ..Captured::new(protocol, body, reply, time, belonging(line)) })
}

fn belonging(line: &Value) -> Belonging {
    let headers = line["request"]["headers"].as_object();
    let header = |wanted: &String| {
        headers?.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1.as_str()
    };
    match RULES.conversation_headers.iter().filter_map(header).collect::<Vec<_>>() {
        none if none.is_empty() => Belonging::Unknown,
        names => Belonging::Session(names.join(" ")),
    }
}

fn request(line: &Value) -> Option<(Protocol, Value)> {
    // Claude Code counts tokens with a body that looks like a request.
    let mut address =
        ["url", "path"].into_iter().filter_map(|field| line["request"][field].as_str());
    if address.any(|address| address.contains("/count_tokens")) {
        return None;
    }
    let places = [&line["request"]["body"], &line["request"], &line["body"]];
    let own = Protocol::of_request(line).map(|protocol| (protocol, line.clone()));
    own.or_else(|| {
        places.into_iter().map(parsed).find_map(|body| Some((Protocol::of_request(&body)?, body)))
    })
}

fn reply(protocol: Protocol, answer: &str) -> Option<Reply> {
    let mut decoder = Decoder::new(protocol);
    decoder.feed(answer.as_bytes()).and_then(|()| decoder.finish()).ok()
}

/// RFC 3339, or seconds or milliseconds since 1970.
fn time(written: &Value) -> Option<Timestamp> {
    const SECONDS_BELOW: f64 = 1e11;
    let Some(number) = written.as_f64() else { return written.as_str()?.parse().ok() };
    let milliseconds = if number < SECONDS_BELOW { number * 1000.0 } else { number };
    Timestamp::from_millisecond(milliseconds as i64).ok()
}
