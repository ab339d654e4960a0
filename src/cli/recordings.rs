//! Opens a recording, and imports one.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::output::{self, complain};
use crate::app::{Flags, Setup};
use crate::host::{Program, Snapshot};
use crate::recording::sight;
use crate::recording::{Recording, import};
use crate::trace::{Arrival, Store};

const AFTER_IMPORT: &str =
    "Next: `skilldeck trace picks`, or `skilldeck --resume` for the workbench.";

/// The agent that `reference` names, which was asked before the command began.
pub fn agent<'a>(reference: &str, setup: &'a Setup) -> Option<&'a Arc<Snapshot>> {
    setup.agent().filter(|agent| Program::named(reference) == Some(agent.program))
}

pub fn open(reference: &str, setup: &Setup) -> Result<Recording> {
    if let Some(agent) = agent(reference, setup) {
        let events = agent.conversation(None, &setup.clock)?.memory(|memory| memory.events.clone());
        let chosen = reference.rsplit_once(':').and_then(|(_, number)| number.parse().ok());
        return Ok(Recording { chosen, ..Recording::of(agent.program.command(), &events) });
    }
    let recording = Recording::open(reference, &Store::new(&setup.data_dir), &setup.clock)?;
    recording.notes.iter().for_each(|note| complain(format!("note: {note}")));
    Ok(recording)
}

pub fn import(paths: &[PathBuf], setup: &Setup, flags: &Flags) -> Result<()> {
    let store = Store::new(&setup.data_dir);
    if let [only] = paths
        && let Some(agent) = agent(&only.to_string_lossy(), setup)
    {
        let id = agent.conversation(Some(store), &setup.clock)?.id().to_owned();
        output::done(
            flags,
            json!({"conversations": [id], "skipped": 0}),
            format!("imported {id}\n{AFTER_IMPORT}"),
        );
        return Ok(());
    }
    let bar = output::progress_bar("Importing", 1);
    let imported = import::store(paths, &store, &setup.clock, |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    let import::Imported { conversations, skipped, notes } = imported?;
    notes.iter().for_each(|note| complain(format!("note: {note}")));
    let line = |Arrival { id, was_known, .. }: &Arrival| {
        format!("{} {id}\n", if *was_known { "already stored" } else { "imported" })
    };
    let lines: String = conversations.iter().map(line).collect();
    let ids: Vec<_> = conversations.iter().map(|arrival| &arrival.id).collect();
    output::done(flags, json!({"conversations": ids, "skipped": skipped}), lines + AFTER_IMPORT);
    Ok(())
}

/// Says which of the user's descriptions the model did not see in full in a conversation's last
/// turn.
pub async fn report_unseen(id: &str, setup: Setup) -> Result<()> {
    let request = open(id, &setup)?.step()?.recorded();
    let local = super::start(setup).await?.library();
    sight::shortfalls(&sight::bind(&local, &request)).iter().for_each(complain);
    Ok(())
}
