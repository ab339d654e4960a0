//! The input line: what is typed there, what it could become, and what it does.

pub mod commands;
pub mod composer;
mod models;
mod suggestions;
