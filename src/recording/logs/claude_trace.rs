//! claude-trace's log. The request is under `request.body`, and a streamed reply is kept as it came.

use serde_json::Value;

pub fn stream(line: &Value) -> Option<String> {
    line["response"]["body_raw"].as_str().map(str::to_owned)
}
