//! Other agents' conversations: importing them, what each request offered, and changing one thing in it.

mod claude_code;
mod codex;
mod hosts;
pub mod import;
mod offer;
pub mod otlp;
mod recorder;
mod request;
pub mod sight;
mod steps;

pub use offer::{Offered, Pick};
pub use request::Recorded;
pub use steps::Recording;
