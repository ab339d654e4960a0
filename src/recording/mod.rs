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
mod thread;
mod variants;

pub use hosts::RULES;
pub use offer::{Offered, Pick};
pub use recorder::{Captured, Recorder};
pub use request::Recorded;
pub use steps::{Recording, Step};
pub use thread::{Belonging, Thread};
