//! Tests of the real binary. They are one program, so that it is linked once.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod architecture;
mod asking;
mod audit;
mod binding;
mod calls;
mod chance;
mod claims;
mod confinement;
mod confirmation;
mod conversation;
mod debugging;
mod dialects;
mod drafting;
mod edits;
mod embedding_models;
mod evaluation;
mod executors;
mod fixing;
mod help;
mod library;
mod limits;
mod meetings;
mod once;
mod plans;
mod protocols;
mod providers;
mod readers;
mod recordings;
mod repeats;
mod routing;
mod screen;
mod servers;
mod settings;
mod stored_data;
mod stress;
mod support;
mod traces;
mod trust;
mod watch;
mod watch_screen;
mod wayfinding;
mod why;
mod wire;
mod wording;
