//! Makes room in a conversation that has outgrown the model's context.

use super::history::Trimmed;
use crate::support::text;
use crate::trace::{Kind, Memory};

/// A result smaller than the note that would replace it is not worth dropping.
const SMALLEST_DROPPED: u64 = 50;

/// The event that frees about `tokens`: the oldest results first, and only then the oldest turn.
/// Returns `None` when there is nothing left to drop.
pub fn trim(memory: &Memory, tokens: u64) -> Option<Kind> {
    let trimmed = Trimmed::of(&memory.events);
    // The model has yet to read what came after its last reply.
    let last_reply = memory
        .events
        .iter()
        .rposition(|event| matches!(event.kind, Kind::ModelReplied { .. }))
        .unwrap_or_default();
    let still_sent = crate::trace::finished_calls(&memory.events[..last_reply]).filter(|call| {
        !trimmed.results.contains(&call.call)
            && call.turn.is_none_or(|turn| turn >= trimmed.before_turn)
    });
    let (mut results, mut freed) = (Vec::new(), 0);
    for call in still_sent {
        let size = text::estimate_tokens(&call.result.to_json().to_string());
        if freed < tokens && size >= SMALLEST_DROPPED {
            freed += size;
            results.push(call.call);
        }
    }
    let first_kept = trimmed.before_turn.max(1);
    match results.is_empty() {
        false => Some(Kind::ContextTrimmed { results, before_turn: trimmed.before_turn }),
        true if first_kept < memory.turn => Some(Kind::ContextTrimmed {
            results,
            before_turn: first_kept + (memory.turn - first_kept).div_ceil(4),
        }),
        true => None,
    }
}
