//! Decides whether a reply may be acted on. A cut, filtered or over-long one never runs a call.

use super::error::{Cause, ModelError};
use super::prompt::Tool;
use super::protocol::Protocol;
use super::reply::{Reply, Stop};
use super::text_calls;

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
        Stop::Length if has_call => (
            Cause::Unusable,
            "The reply hit its length limit in the middle of a call, so nothing ran. Raise the server's output limit, or the one in `body`.".to_owned(),
        ),
        Stop::Length if is_empty && reply.has_thinking() => (
            Cause::Unusable,
            "The reply hit its length limit while the model was still thinking. Raise the server's output limit, or the one in `body`.".to_owned(),
        ),
        Stop::Filtered if has_call || is_empty => (
            Cause::Final,
            format!("The provider's content filter stopped the reply ({reason}). Nothing ran."),
        ),
        Stop::ContextFull if has_call || is_empty => (
            Cause::ContextOverflow,
            format!("The reply does not fit the model's context ({reason}). Nothing ran."),
        ),
        Stop::Early if has_call || is_empty => (
            Cause::Final,
            format!("The reply stopped before it was complete ({reason}). Nothing ran."),
        ),
        _ if is_empty => (
            Cause::Unusable,
            format!("The model's reply was empty (finish reason: {reason}). The prompt may not fit its context."),
        ),
        _ => return Ok(reply),
    };
    Err(ModelError::new(cause, message))
}

/// For measuring a pick. A reply that was stopped from outside is no choice to call nothing, though
/// one that ran into the length limit is taken as one: people set a low limit to save tokens.
pub fn decided(reply: Reply) -> Result<Reply, ModelError> {
    match reply.cut_short().filter(|_| reply.stop() != Stop::Length) {
        Some(why) => Err(ModelError::new(Cause::Final, why)),
        None => Ok(reply),
    }
}
