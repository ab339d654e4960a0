//! Other agents' conversations: importing them, what each request offered, and changing one thing in it.

mod absence;
mod asides;
mod binding;
mod deferred;
mod hosts;
pub mod import;
mod lines;
mod logs;
mod offer;
mod offers;
pub mod otlp;
mod plugins;
mod recorder;
mod request;
pub mod sight;
pub mod source;
mod spans;
mod steps;
mod thread;
pub mod transcript;
pub mod typed;
mod variants;

pub use hosts::RULES;
pub use lines::SkippedLines;
pub use offer::{Offered, OfferedAs, Pick};
pub use plugins::Plugin;
pub use recorder::{Captured, Recorder};
pub use request::Recorded;
pub use steps::{RecordedStep, Recording};
pub use thread::{Belonging, Thread};
