//! Decides whether a reply may be acted on. A cut, filtered or over-long one never runs a call.

use std::collections::HashSet;

use super::error::{ErrorCause, ModelError};
use super::prompt::Tool;
use super::protocol::Protocol;
use super::reply::{Reply, Stop, ToolCall};
use super::text_calls;

/// `runnable` or `decided`.
pub type Guard = fn(Reply, Protocol, &[Tool]) -> Result<Reply, ModelError>;

pub fn runnable(mut reply: Reply, protocol: Protocol, tools: &[Tool]) -> Result<Reply, ModelError> {
    let reason = reply.finish_reason.clone().unwrap_or_else(|| "none".into());
    let stop = match reply.stop() {
        // Messages promises whole calls only with this reason.
        Stop::Finished
            if protocol == Protocol::Messages
                && !reply.calls.is_empty()
                && reason != "tool_use" =>
        {
            Stop::Early
        }
        stop => stop,
    };
    if reply.calls.is_empty() {
        text_calls::recover(&mut reply, tools);
    }
    let has_call = !reply.calls.is_empty() || reply.has_call_as_text();
    let is_empty = reply.calls.is_empty() && reply.text.trim().is_empty();
    let (cause, message) = match stop {
        Stop::ServerError => {
            return Err(ModelError::passing("The server ended the reply with an error. Nothing ran."));
        }
        Stop::Length if before_the_loop(&reply).is_some() => (
            ErrorCause::Unusable,
            "The model repeated a call until the reply hit its length limit, so nothing ran.".to_owned(),
        ),
        Stop::Length if has_call => (
            ErrorCause::Unusable,
            "The reply hit its length limit in the middle of a call, so nothing ran. Raise the server's output limit, or the one in `body`.".to_owned(),
        ),
        Stop::Length if is_empty && reply.has_thinking() => (
            ErrorCause::Unusable,
            "The reply hit its length limit while the model was still thinking. Raise the server's output limit, or the one in `body`.".to_owned(),
        ),
        Stop::Filtered if has_call || is_empty => (
            ErrorCause::Final,
            format!("The provider's content filter stopped the reply ({reason}). Nothing ran."),
        ),
        Stop::ContextFull if has_call || is_empty => (
            ErrorCause::ContextOverflow,
            format!("The reply does not fit the model's context ({reason}). Nothing ran."),
        ),
        Stop::Early if has_call || is_empty => (
            ErrorCause::Final,
            format!("The reply stopped before it was complete ({reason}). Nothing ran."),
        ),
        _ if is_empty => (
            ErrorCause::Unusable,
            format!("The model's reply was empty (finish reason: {reason}). The prompt may not fit its context."),
        ),
        _ => return Ok(reply),
    };
    Err(ModelError::new(cause, message))
}

/// For measuring a pick. A reply that was stopped from outside is no choice to call nothing, though
/// one that ran into the length limit is taken as one: people set a low limit to save tokens.
/// A model that repeats a call until that limit has made its pick too.
pub fn decided(mut reply: Reply, protocol: Protocol, tools: &[Tool]) -> Result<Reply, ModelError> {
    if reply.calls.is_empty() {
        text_calls::recover(&mut reply, tools);
    }
    if let Some(first_round) = before_the_loop(&reply).map(<[_]>::to_vec) {
        return Ok(Reply { calls: first_round, blocks: Vec::new(), ..reply });
    }
    let reply = runnable(reply, protocol, tools)?;
    match reply.cut_short().filter(|_| reply.stop() != Stop::Length) {
        Some(why) => Err(ModelError::new(ErrorCause::Final, why)),
        None => Ok(reply),
    }
}

/// If the reply went round in circles until it was cut off, its calls up to the first repeat.
fn before_the_loop(reply: &Reply) -> Option<&[ToolCall]> {
    let mut made = HashSet::new();
    let repeat = reply.calls.iter().position(|call| !made.insert((&call.name, &call.arguments)))?;
    (reply.stop() == Stop::Length).then(|| &reply.calls[..repeat])
}
