//! One event as a line of a trace file.
//!
//! Files are written in version 2, where a request has `body_parts`: see [`super::body`]. In version 1
//! a request has its whole `body`, which is also how events are printed. A version 1 file that was
//! resumed has lines of both kinds.

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::body::{Pool, Stored};
use super::event::{Event, ExchangeId, Kind, ModelRequest};
use super::fault::Fault;
use crate::support::{files, formats};

pub const WHOLE_BODIES: u32 = 1;
const SHARED_PARTS: u32 = 2;

#[derive(Serialize)]
struct InParts {
    #[serde(flatten)]
    fields: Value,
    body_parts: Stored<Box<RawValue>>,
}

pub fn line(event: &Event) -> serde_json::Result<Vec<u8>> {
    let mut line = match &event.kind {
        Kind::ConversationStarted(_) => {
            let mut fields = json!(event);
            fields["version"] = SHARED_PARTS.into();
            serde_json::to_vec(&fields)?
        }
        Kind::ModelRequested(request) => {
            let ModelRequest { exchange, model, url, protocol, is_recorded, headers, body } =
                &**request;
            let mut fields = json!({
                "seq": event.seq, "time": event.time, "type": "model_requested",
                "exchange": exchange, "model": model, "url": url, "protocol": protocol,
                "is_recorded": is_recorded,
            });
            if !headers.is_empty() {
                fields["headers"] = json!(headers);
            }
            serde_json::to_vec(&InParts { fields, body_parts: body.stored()? })?
        }
        _ => serde_json::to_vec(event)?,
    };
    line.push(b'\n');
    Ok(line)
}

/// Reads the lines of one file, in order.
#[derive(Default)]
pub struct TraceReader {
    /// Known once the first line has been read.
    version: Option<u32>,
    pool: Pool,
    last_seq: u64,
    last_exchange: ExchangeId,
}

impl TraceReader {
    pub fn event(&mut self, line: &str) -> Result<Event> {
        let cause = |error| anyhow!(formats::json_cause(&error));
        let mut fields = formats::deep_json(line).map_err(cause)?;
        if self.version.is_none() {
            let found = fields["version"].as_u64().map(|version| version as u32);
            files::check_version(found, SHARED_PARTS)?;
            self.version = Some(found.unwrap_or(WHOLE_BODIES));
        }
        let mut event = match Event::deserialize(&fields) {
            Ok(event) => event,
            Err(_) if is_of_unknown_type(&fields) => self.unknown(fields.take()),
            Err(error) => return Err(cause(error)),
        };
        if let Kind::ModelRequested(request) = &mut event.kind {
            std::sync::Arc::make_mut(request).body = match fields.get_mut("body_parts") {
                Some(parts) => {
                    self.pool.restore(serde_json::from_value(parts.take()).map_err(cause)?)?
                }
                // Later lines may refer to this body's parts, so the way it is split must never change.
                None => self.pool.add(&fields["body"]),
            };
        }
        self.fill_in(&mut event.kind);
        self.last_seq = event.seq;
        Ok(event)
    }

    fn unknown(&self, fields: Value) -> Event {
        let seq = fields["seq"].as_u64().unwrap_or(self.last_seq);
        let time = Timestamp::deserialize(&fields["time"]).unwrap_or_default();
        let mut fields = fields.as_object().cloned().unwrap_or_default();
        fields.retain(|name, _| name != "seq" && name != "time");
        Event { seq, time, kind: Kind::Unknown(fields) }
    }

    /// Fills in what version 1 did not record. That version had one request open at a time.
    fn fill_in(&mut self, kind: &mut Kind) {
        match kind {
            Kind::ConversationStarted(header) => header.version = WHOLE_BODIES,
            Kind::ModelRequested(request) => {
                if request.exchange == 0 {
                    std::sync::Arc::make_mut(request).exchange = self.last_exchange + 1;
                }
                self.last_exchange = request.exchange;
            }
            Kind::ModelReplied { exchange: id @ 0, .. }
            | Kind::ModelFailed { exchange: id @ 0, .. }
            | Kind::TextDelta { exchange: id @ 0, .. }
            | Kind::ReasoningDelta { exchange: id @ 0, .. }
                if self.version == Some(WHOLE_BODIES) =>
            {
                *id = self.last_exchange
            }
            Kind::SkillLogged { line, fault: fault @ None, .. }
                if self.version == Some(WHOLE_BODIES) =>
            {
                let name = line.strip_prefix(Fault::ANNOUNCEMENT);
                *fault = name.and_then(|name| name.to_owned().try_into().ok());
            }
            _ => {}
        }
    }
}

/// Tells an event of an unknown type from one of a known type whose fields are damaged.
fn is_of_unknown_type(fields: &Value) -> bool {
    fields["type"].is_string()
        && Kind::deserialize(json!({"type": fields["type"]}))
            .is_err_and(|error| error.to_string().starts_with("unknown variant"))
}
