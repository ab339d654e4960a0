//! Plans: committing what a dry run planned, and workflow files.

pub mod commit;
mod executor;
mod expression;
mod progress;
mod report;
mod run;
pub mod save;
mod step;
#[cfg(test)]
mod tests;
mod workflow;

pub use executor::WorkflowExecutor;
pub use progress::Runs;
pub use run::run;
pub use workflow::Workflow;
