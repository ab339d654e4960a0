//! claude-tap's log. It keeps a streamed reply as a list of events, from a WebSocket or from SSE.

use serde_json::Value;

use crate::wire::result_text;

/// The events, as the stream that they would have been over HTTP.
pub fn stream(line: &Value) -> Option<String> {
    let lists = ["ws_events", "sse_events"].map(|field| line["response"][field].as_array());
    let events = lists.into_iter().flatten().find(|events| !events.is_empty())?;
    let frame =
        |event: &Value| format!("data: {}\n\n", result_text(event.get("data").unwrap_or(event)));
    Some(events.iter().map(frame).collect())
}

/// Makes a WebSocket's message the body that HTTP takes.
pub fn unwrap(body: &mut Value) {
    if body["type"] == "response.create"
        && let Some(fields) = body.as_object_mut()
    {
        fields.shift_remove("type");
        fields.insert("stream".into(), true.into());
    }
}
