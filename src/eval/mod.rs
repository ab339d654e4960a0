//! Evidence about skills: regression sets, experiments on one pick, and scenario tests.

mod cache;
pub mod capture;
pub mod casebook;
pub mod cases;
mod comparison;
mod history;
pub mod junit;
mod logprobs;
pub mod report;
mod run;
pub mod scenario;
mod table;
pub mod why;

pub use cache::ReplyCache;
pub use comparison::{Changed, Comparison};
pub use run::{CaseResult, Evaluation, Verdict};
