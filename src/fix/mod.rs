//! What a model writes for a library: cases, example requests, and better descriptions with their proof.

mod asks;
mod brief;
mod candidate;
pub mod drafts;
mod glossary;
mod lessons;
mod listing;
mod orders;
mod outcome;
mod plan;
mod proposal;
mod search;
mod split;
mod writer;

pub use outcome::{Outcome, Verdict};
pub use plan::{FixPlan, Proposal};
pub use search::Search;
pub use writer::Writer;
