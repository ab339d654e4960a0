//! Evidence about skills: regression sets, experiments on one pick, and scenario tests.

mod answerer;
mod binding;
mod cache;
pub mod capture;
pub mod casebook;
pub mod cases;
pub mod chance;
mod comparison;
mod history;
mod inert;
pub mod junit;
mod logprobs;
pub mod report;
mod run;
pub mod scenario;
mod subject;
mod table;
pub mod why;

pub use answerer::{Answerer, Sampler};
pub use binding::{BoundSkill, Owner};
pub use cache::ReplyCache;
pub use comparison::{ChangedCase, Comparison};
pub use run::{CaseResult, Grade, names_or_none};
pub use subject::{OwnChat, SentRequest, Subject};
