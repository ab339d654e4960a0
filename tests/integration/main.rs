//! Tests of the real binary. They are one program, so that it is linked once.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod architecture;
mod calls;
mod confinement;
mod conversation;
mod debugging;
mod dialects;
mod drafting;
mod embedding_models;
mod evaluation;
mod executors;
mod fixing;
mod library;
mod limits;
mod meetings;
mod once;
mod plans;
mod protocols;
mod providers;
mod recordings;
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
mod why;
mod wire;
