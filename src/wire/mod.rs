//! The three protocols, as pure functions between JSON or bytes and neutral types. Nothing here
//! knows of skills, sockets or retries.

mod amend;
mod assembly;
mod chat;
mod concession;
mod credentials;
mod decoded;
mod decoder;
mod error;
mod extra;
mod guard;
mod headers;
mod messages;
mod prompt;
mod protocol;
mod reply;
mod responses;
mod sse;
mod text_calls;

pub use amend::{Amended, Amendment};
pub use chat::{history as chat_history, tool as chat_tool, wire_call as chat_call};
pub use concession::{Attempt, Concession};
pub use credentials::without_credentials;
pub use decoded::{Declared, Decoded, HistoryEntry, Passage};
pub use decoder::{Decoder, Delta};
pub use error::{ErrorCause, ModelError};
pub use guard::{Guard, decided, runnable};
pub use headers::{BETAS, KeptHeaders};
pub use prompt::*;
pub use protocol::Protocol;
pub use reply::*;
pub use sse::first_event_length;
pub use text_calls::describe_written_call;
