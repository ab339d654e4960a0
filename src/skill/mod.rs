//! What a skill is, how it is read from disk, and the library that holds it.

pub mod bundled;
pub mod choices;
mod contract;
mod copies;
pub mod dialects;
pub mod discover;
mod edit;
mod effort;
mod envelope;
pub mod examples;
mod facts;
mod field;
pub mod history;
pub mod invocation;
mod library;
pub mod likeness;
pub mod lint;
mod loaded;
pub mod manifest;
pub mod normalise;
mod sandbox;
pub mod scaffold;
pub mod schema;
mod shorthand;
mod triggers;
pub mod validate;

pub use contract::*;
pub use edit::Edit;
pub use envelope::*;
pub use field::Field;
pub use library::*;
pub use loaded::*;
pub use sandbox::*;
pub use triggers::Triggers;

/// The argument that carries a caller's idempotency key.
pub const REQUEST_ID: &str = "client_request_id";
