//! Reads the messages out of a writer's list.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::writer;
use crate::support::text;
use crate::wire::{Reply, Stop};

/// Now and then the value of one of the `details` keeps its brackets, as in "Where is [order: 7]?".
/// Any other brackets are the message's own.
pub fn messages_in(reply: &Reply, details: &[String]) -> Result<Vec<String>> {
    let mut messages = entries(reply);
    for name in details {
        let note = Regex::new(&format!(r"(?i)\[({})[:： ] ?([^\]]+)\]", regex::escape(name)))?;
        for message in &mut messages {
            *message = note.replace_all(message, "$1 $2").into();
        }
    }
    Ok(messages)
}

/// Models number, quote and introduce their lists, or give JSON, whatever they are told. What is
/// in brackets has done its work once the message is written.
fn entries(reply: &Reply) -> Vec<String> {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"^(?:[-*•]\s+|\d+[.)]\s+|\d+[、．]\s*)?(?:\[[^\]]*[:：][^\]]*\]\s*)*(?:(?i:user|message|用户) ?\d*[:：]\s*)?",
        )
    });
    let mut lines: Vec<_> = reply
        .text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("```"))
        .collect();
    if let Ok(listed) = serde_json::from_str::<Vec<String>>(&lines.concat()) {
        return listed
            .iter()
            .map(|query| text::squeeze(query))
            .filter(|query| !query.is_empty())
            .collect();
    }
    lines.truncate(lines.len().saturating_sub(usize::from(reply.stop() == Stop::Length)));
    let marked = |line: &str| MARKER.find(line).map_or(0, |marker| marker.end());
    let is_list = lines.iter().any(|line| marked(line) > 0);
    let entries = lines.into_iter().filter(|line| !is_list || marked(line) > 0);
    let queries = entries.map(|line| writer::unquoted(&line[marked(line)..]));
    queries
        .filter(|query| query.contains(char::is_alphanumeric) && !query.ends_with([':', '：']))
        .map(str::to_owned)
        .collect()
}
