//! Server-sent events whose data is JSON.
//!
//! SSE crates drop fields that they do not know, and llama.cpp has sent errors in one, so the few
//! lines of framing are ours.

use serde_json::Value;

use super::error::ModelError;
use crate::support::{foreign, formats, text};

pub enum Frame {
    Event(Value),
    /// `[DONE]`
    End,
}

#[derive(Default)]
pub struct Framer {
    /// The `data` of an event that spans several lines.
    data: String,
    /// This event is only there to keep the connection open.
    is_ping: bool,
    pub saw_stream: bool,
}

/// Where the first whole event of a stream ends, if one has come.
pub fn first_event_length(bytes: &[u8]) -> Option<usize> {
    let mut length = 0;
    let mut lines =
        bytes.split_inclusive(|byte| *byte == b'\n').inspect(|line| length += line.len());
    lines.any(|line| matches!(line, b"\n" | b"\r\n")).then_some(length)
}

/// The frames that can be read in some whole events.
pub fn frames(events: &[u8]) -> Vec<Frame> {
    let (mut framer, text) = (Framer::default(), String::from_utf8_lossy(events));
    text.lines().chain([""]).filter_map(|line| framer.take_line(line).ok()?).collect()
}

pub fn write(event: &Value) -> String {
    let name = event["type"].as_str().filter(|name| !name.contains(['\r', '\n']));
    format!("{}data: {event}\n\n", name.map(|name| format!("event: {name}\n")).unwrap_or_default())
}

impl Framer {
    pub fn take_line(&mut self, line: &str) -> Result<Option<Frame>, ModelError> {
        let line = line.trim_end();
        let Some((field, value)) = line.split_once(':') else {
            return if line.is_empty() { self.end_event() } else { Ok(None) };
        };
        self.saw_stream |= ["", "data", "event"].contains(&field);
        match (field, value.trim()) {
            ("error", said) => Err(ModelError::from_server(None, said, None)),
            ("event", name) => {
                self.is_ping = ["ping", "keepalive", "keep-alive"].contains(&name);
                Ok(None)
            }
            ("data", "[DONE]") => Ok(Some(Frame::End)),
            // Gateways wrap their upstream's comments as data.
            ("data", comment) if self.data.is_empty() && comment.starts_with(':') => Ok(None),
            // Not every server leaves a blank line between events.
            ("data", data) => match foreign::json(data) {
                Ok(event) if self.data.is_empty() => Ok(Some(Frame::Event(event))),
                _ => {
                    self.data.push_str(data);
                    Ok(None)
                }
            },
            _ => Ok(None),
        }
    }

    fn end_event(&mut self) -> Result<Option<Frame>, ModelError> {
        let data = std::mem::take(&mut self.data);
        if std::mem::take(&mut self.is_ping) || data.is_empty() {
            return Ok(None);
        }
        foreign::json(&data).map(|event| Some(Frame::Event(event))).map_err(|error| {
            ModelError::passing(format!(
                "The server sent an event that is not JSON ({}): {}",
                formats::json_cause(&error),
                text::clip(&data, 200)
            ))
        })
    }
}
