//! Which protocol, and the way to each one's functions.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::assembly::Assembler;
use super::decoded::Decoded;
use super::prompt::{Encoded, Prompt, SampledToken};
use super::reply::Reply;
use super::{chat, messages, responses};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// Chat completions, which most servers speak
    #[default]
    Chat,
    /// OpenAI's Responses
    Responses,
    /// Anthropic's Messages
    Messages,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Messages];

    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Messages => "messages",
        }
    }

    /// After the base URL.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
            Self::Messages => "/messages",
        }
    }

    /// The header that carries the key, and what stands before the key in it.
    pub fn key_header(self) -> (&'static str, &'static str) {
        match self {
            Self::Chat | Self::Responses => ("Authorization", "Bearer "),
            Self::Messages => ("x-api-key", ""),
        }
    }

    /// The other headers that this body needs.
    pub fn headers(self, body: &Value) -> Vec<(&'static str, &'static str)> {
        match self {
            Self::Chat | Self::Responses => Vec::new(),
            Self::Messages => messages::headers(body),
        }
    }

    /// Whether thinking is void once the system prompt, the tools or an earlier message changes.
    pub fn binds_prefix(self) -> bool {
        self == Self::Messages
    }

    /// Only chat completions give log-probabilities for a call.
    pub fn has_logprobs(self) -> bool {
        self == Self::Chat
    }

    /// A streamed request. `reader` is the [`super::Reply::provider`] of whoever will read it.
    pub fn encode(self, model: &str, reader: &str, prompt: &Prompt) -> Encoded {
        match self {
            Self::Chat => chat::encode(model, reader, prompt),
            Self::Responses => responses::encode(model, reader, prompt),
            Self::Messages => messages::encode(model, reader, prompt),
        }
    }

    /// The protocol that a request's body is in, if it is one.
    pub fn of_request(body: &Value) -> Option<Self> {
        if body["messages"][0]["role"].is_string() {
            return Some(if messages::is_own(body) { Self::Messages } else { Self::Chat });
        }
        let has_input = body["input"].is_array() || body["input"].is_string();
        (has_input && body.get("model").or(body.get("tools")).is_some()).then_some(Self::Responses)
    }

    pub fn decode(self, body: &Value) -> Decoded {
        match self {
            Self::Chat => chat::decode(body),
            Self::Responses => responses::decode(body),
            Self::Messages => messages::decode(body),
        }
    }

    /// The protocol that a request to this path is in, if it asks a model.
    pub fn of_path(path: &str) -> Option<Self> {
        let is_its = |known: &Self| path.trim_end_matches('/').ends_with(known.path());
        Self::ALL.into_iter().find(is_its).or(Self::model_in_path(path).map(|_| Self::Messages))
    }

    /// Vertex AI takes Messages with the model in the path, and not in the body.
    pub fn model_in_path(path: &str) -> Option<&str> {
        let (model, verb) = path.split_once("/publishers/anthropic/models/")?.1.rsplit_once(':')?;
        let asks = ["rawPredict", "streamRawPredict"].contains(&verb) && model != "count-tokens";
        asks.then_some(model)
    }

    pub fn history_field(self) -> &'static str {
        if self == Self::Responses { "input" } else { "messages" }
    }

    /// Takes out the model's first reply and all that follows it.
    pub fn keep_opening(self, body: &mut Value) {
        if let Some(items) = body.get_mut(self.history_field()).and_then(Value::as_array_mut) {
            items.truncate(items.iter().take_while(|item| !responses::is_output(item)).count());
        }
    }

    /// Adds messages and tools to the ends of a request's own.
    pub fn extend(self, body: &mut Value, more: &Prompt) {
        let mut encoded = self.encode("", "", more).body;
        for field in [self.history_field(), "tools"] {
            let (Value::Array(added), Some(fields)) = (encoded[field].take(), body.as_object_mut())
            else {
                continue;
            };
            match fields.entry(field).or_insert(Value::Null) {
                _ if added.is_empty() => {}
                Value::Array(own) => own.extend(added),
                Value::String(said) => {
                    let first = serde_json::json!({"role": "user", "content": said});
                    fields[field] = [first].into_iter().chain(added).collect();
                }
                none => *none = added.into(),
            }
        }
    }

    /// A reply that was not streamed.
    pub fn read_reply(self, body: Value) -> Reply {
        self.assembler().read(body)
    }

    /// For a request that goes to another model than the one that did the thinking in it.
    pub fn leave_out_thinking(self, body: &mut Value) {
        match self {
            Self::Chat => chat::leave_out_reasoning(body),
            Self::Responses => responses::leave_out_reasoning(body),
            Self::Messages => messages::leave_out_thinking(body),
        }
    }

    /// Makes a request acceptable although what its thinking was bound to has changed.
    pub fn release_thinking(self, body: &mut Value) {
        if self.binds_prefix() {
            messages::let_server_drop_thinking(body);
        }
    }

    pub fn ask_for_logprobs(self, body: &mut Value) {
        if self.has_logprobs() {
            chat::ask_for_logprobs(body);
        }
    }

    pub fn logprobs(self, response: &str) -> Vec<SampledToken> {
        if self.has_logprobs() { chat::logprobs(response) } else { Vec::new() }
    }

    pub(super) fn assembler(self) -> Box<dyn Assembler> {
        match self {
            Self::Chat => Box::new(chat::Chunks::default()),
            Self::Responses => Box::new(responses::ResponsesAssembler::default()),
            Self::Messages => Box::new(messages::MessagesAssembler::default()),
        }
    }
}
