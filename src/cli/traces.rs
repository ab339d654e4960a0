//! `trace …`

use std::io::IsTerminal;
use std::iter::once;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::output::{self, complain, say, say_json, table, titles};
use super::{Exit, recordings};
use crate::agent::export;
use crate::app::{Flags, Setup};
use crate::recording::{Recording, otlp};
use crate::support::{files, text};
use crate::trace::{self, Event, Kind, Store};
use crate::tui;

#[derive(clap::Subcommand)]
pub enum TraceCommand {
    /// List the stored conversations, most recently used first
    List,
    /// Print one conversation, or its events with --json
    Show(Which),
    /// Import another agent's requests: a request body, a log of them, a Claude Code or Codex transcript, or OTLP JSON
    Import {
        /// Files, or folders of them. A conversation is never imported twice
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Show what the model was offered and what it picked. With --skills, also show which of your descriptions it did not see in full
    Picks {
        /// A conversation's id, `last` or a file. Add `:N` for its Nth request. `claude`, `codex` or `opencode` starts that agent here, with its hooks and MCP servers, and takes the request that it would send now
        #[arg(default_value = "last")]
        recording: String,
        /// List everything that was offered, and not only the problems
        #[arg(long)]
        all: bool,
    },
    /// Export one conversation as Markdown, OpenAI messages or OpenTelemetry spans
    Export {
        #[command(flatten)]
        which: Which,
        /// The format to write
        #[arg(long, default_value = "markdown")]
        format: ExportFormat,
        /// The file to write [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Play a conversation back, with no model and no side effect
    Replay {
        #[command(flatten)]
        which: Which,
        /// The playback speed: 2 is twice as fast; 0 does not wait at all
        #[arg(long, default_value_t = 1.0)]
        speed: f64,
    },
    /// Show the calls of two conversations side by side
    Compare { left: String, right: String },
}

#[derive(clap::Args)]
pub struct Which {
    /// A conversation's id, a unique part of it, or a trace file
    #[arg(default_value = "last")]
    id: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ExportFormat {
    #[value(alias = "md")]
    Markdown,
    Openai,
    Otlp,
}

impl TraceCommand {
    pub async fn execute(&self, setup: Setup, flags: &Flags) -> Result<Exit> {
        let store = Store::new(&setup.data_dir);
        match self {
            Self::List => list(&store, &setup, flags),
            Self::Import { paths } => recordings::import(paths, &setup, flags)?,
            Self::Picks { recording, all } => {
                super::picks::run(recording, *all, setup, flags).await?
            }
            Self::Show(which) => {
                store.open(&which.id)?.events.iter().for_each(|event| print(event, flags))
            }
            Self::Export { which, format, output } => {
                let trace::Trace { header, events, .. } = store.open(&which.id)?;
                let recording = Recording::of(&header.conversation, &events);
                let pieces: Box<dyn Iterator<Item = String>> = match format {
                    ExportFormat::Otlp => {
                        Box::new(otlp::export(&recording).map(|piece| text::visible_json(&piece)))
                    }
                    ExportFormat::Markdown if !flags.json => {
                        Box::new(once(text::visible(&export::markdown(&events)).into_owned()))
                    }
                    _ => Box::new(once(text::visible_json(&format!(
                        "{:#}\n",
                        export::openai(&events)
                    )))),
                };
                match output {
                    Some(path) => files::replace_in_pieces(path, pieces)?,
                    None => pieces.for_each(|piece| output::write_out(&piece)),
                }
            }
            Self::Replay { which, speed } => {
                let trace = store.open(&which.id)?;
                if std::io::stdout().is_terminal() && !flags.json && tui::require_terminal().is_ok()
                {
                    tui::open(setup, tui::Opening::Replay { trace, speed: *speed }).await?;
                    return Ok(Exit::Success);
                }
                for (index, event) in trace.events.iter().enumerate() {
                    tokio::time::sleep(trace::pause_before(&trace.events, index, *speed)).await;
                    print(event, flags);
                }
            }
            Self::Compare { left, right } => {
                let calls = |id| {
                    store.open(id).map(|trace| {
                        trace::finished_calls(&trace.events).cloned().collect::<Vec<_>>()
                    })
                };
                let (left_calls, right_calls) = (calls(left)?, calls(right)?);
                let rows = export::side_by_side(&left_calls, &right_calls);
                if flags.json {
                    say_json(&json!({"rows": rows}));
                } else {
                    let cells = rows.iter().map(|row| {
                        [export::likeness(row).to_owned()]
                            .into_iter()
                            .chain(row.iter().map(|call| {
                                call.map(|call| text::clip(&export::call_line(call), 90))
                                    .unwrap_or_default()
                            }))
                            .collect()
                    });
                    table(
                        [vec![String::new(), left.clone(), right.clone()]].into_iter().chain(cells),
                    );
                }
            }
        }
        Ok(Exit::Success)
    }
}

fn list(store: &Store, setup: &Setup, flags: &Flags) {
    let listings: Vec<_> = store
        .list()
        .into_iter()
        .filter_map(|listing| {
            listing.inspect_err(|error| complain(format!("skipped {error:#}"))).ok()
        })
        .collect();
    if flags.json {
        return say_json(&json!({"traces": listings}));
    }
    let row = |listing: trace::Listing| {
        let started = setup.clock.local(listing.started).strftime("%Y-%m-%d %H:%M").to_string();
        vec![listing.id, started, listing.parent.unwrap_or_default(), listing.title]
    };
    table(
        [titles(&["id", "started", "forked from", "first message"])]
            .into_iter()
            .chain(listings.into_iter().map(row)),
    );
}

fn print(event: &Event, flags: &Flags) {
    match &event.kind {
        _ if flags.json => say_json(event),
        Kind::UserMessage { text } => say(format!("\n> {text}")),
        Kind::ModelReplied { reply, .. } if !reply.text.trim().is_empty() => {
            say(reply.text.trim());
            output::activity(event).into_iter().for_each(say)
        }
        _ => output::activity(event).into_iter().chain(output::changes(event)).for_each(say),
    }
}
