//! What a model writes for a library: cases, example requests, and better descriptions with their proof.

mod brief;
pub mod drafts;
mod findings;
mod listing;
mod outcome;
mod proof;
pub mod proposal;
mod rounds;
mod search;
mod split;
mod text;
mod vetting;

pub use outcome::{FixReport, Verdict};
pub use search::{Fix, FixGoal};
pub use text::ReportLine;
