//! What a skill is, how it is read from disk, and the library that holds it.

pub mod bundled;
pub mod choices;
mod contract;
pub mod discover;
mod envelope;
pub mod examples;
mod facts;
pub mod history;
mod library;
pub mod likeness;
pub mod lint;
pub mod manifest;
pub mod scaffold;
mod shorthand;
pub mod toolfile;
mod triggers;

pub use contract::*;
pub use envelope::*;
pub use library::*;
pub use triggers::Triggers;

/// The argument that carries a caller's idempotency key.
pub const REQUEST_ID: &str = "client_request_id";
