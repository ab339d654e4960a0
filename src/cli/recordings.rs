//! `trace import`, `trace picks`, and the `--from` of `why` and `eval`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::output::{self, complain, say, say_json, table};
use crate::app::{App, Flags, Setup};
use crate::model::Client;
use crate::recording::sight::{self, Sighting};
use crate::recording::{Offered, Pick, Recorded, Recording, import};
use crate::support::text;
use crate::trace::Store;
use crate::wire::describe_written_call;

pub fn open(reference: &str, setup: &Setup) -> Result<Recording> {
    let recording = Recording::open(reference, &Store::new(&setup.data_dir), &setup.clock)?;
    recording.notes.iter().for_each(|note| complain(format!("note: {note}")));
    Ok(recording)
}

/// The request to experiment on, and the models to put it to. The address and the key are never the
/// recording's.
pub fn subject(reference: &str, app: &App, flags: &Flags) -> Result<(Recorded, Vec<Arc<Client>>)> {
    let recording = open(reference, &app.setup)?;
    let step = recording.step()?;
    let mut request = step.recorded();
    if !flags.skills.is_empty() {
        request = request.with_descriptions_of(&app.library());
    }
    let protocol = request.protocol;
    if flags.protocol.is_some_and(|named| named != protocol) {
        bail!(
            "the recording is in {}, and is sent as it is: leave --protocol out",
            protocol.name()
        );
    }
    let was_sent = step.request.is_recorded || step.request.url.is_some();
    let recorded = request.model().filter(|_| was_sent).map(str::to_owned);
    let names = if flags.model.is_empty() { Vec::from_iter(recorded) } else { flags.model.clone() };
    let endpoint = app.setup.endpoint_for(protocol)?;
    let model = |name: &String| app.model_at(Some(name), endpoint.clone()).client();
    let models: Vec<_> = names.iter().filter_map(model).collect();
    models.first().context("the recording names no real model: name one with --model")?;
    Ok((request, models))
}

pub fn import(path: &Path, setup: &Setup, flags: &Flags) -> Result<()> {
    if Store::is_trace(path) {
        bail!("{0} is a Skilldeck trace already: open it with --resume {0}", path.display());
    }
    let imported = import::read(path, Some(&Store::new(&setup.data_dir)), &setup.clock)?;
    imported.notes.iter().for_each(|note| complain(format!("note: {note}")));
    let ids: Vec<_> = imported.conversations.iter().map(|journal| journal.id()).collect();
    let lines: String = ids.iter().map(|id| format!("imported {id}\n")).collect();
    let next = "Next: `skilldeck trace picks`, or `skilldeck --resume` for the workbench.";
    output::done(flags, json!({"conversations": ids, "skipped": imported.skipped}), lines + next);
    Ok(())
}

pub async fn picks(reference: &str, setup: Setup, flags: &Flags) -> Result<()> {
    let (recording, clock) = (open(reference, &setup)?, setup.clock.clone());
    let steps = match recording.chosen {
        Some(_) => std::slice::from_ref(recording.step()?),
        None => &recording.steps,
    };
    let local = match flags.skills.is_empty() {
        true => Arc::default(),
        false => super::start(setup).await?.library(),
    };
    let (mut reports, mut last_offer) = (Vec::new(), Value::Null);
    for step in steps {
        let request = step.recorded();
        let picked = step.reply.as_ref().map(|reply| request.picks(reply, &clock));
        let sightings: Vec<_> =
            local.skills.iter().map(|skill| sight::sighting(skill, &request)).collect();
        let (protocol, model) = (request.protocol.name(), &step.request.model);
        if flags.json {
            reports.push(json!({
                "number": step.number, "protocol": protocol, "model": model, "query": step.query,
                "offered": request.offer, "picked": picked.as_deref().unwrap_or_default(),
                "answered": picked.is_some(), "skills": sightings,
            }));
            continue;
        }
        say(format!("Request {} · {model} · {protocol}", step.number));
        say(format!("> {}", text::clip(&text::squeeze(&step.query), 200)));
        if std::mem::replace(&mut last_offer, json!(request.offer)) != json!(request.offer) {
            print_offer(&request.offer, picked.as_deref().unwrap_or_default(), &sightings);
        }
        match picked.as_deref() {
            None => say("  the recording has no reply"),
            Some([]) => say("  picked nothing"),
            Some(picks) => picks.iter().for_each(print_pick),
        }
        let written = step.reply.as_ref().and_then(|reply| request.written_call(reply));
        written.inspect(|name| say(format!("  ! {}", describe_written_call(name))));
        say("");
    }
    if flags.json {
        say_json(&json!({"requests": reports}));
    }
    Ok(())
}

/// Says which of the user's skills a conversation's last turn did not show whole.
pub async fn report_unseen(id: &str, setup: Setup) -> Result<()> {
    let request = open(id, &setup)?.step()?.recorded();
    let local = super::start(setup).await?.library();
    sight::shortfalls(&local, &request).iter().for_each(complain);
    Ok(())
}

fn print_offer(offer: &[Offered], picks: &[Pick], sightings: &[Sighting]) {
    table(offer.iter().map(|item| {
        let is_picked = picks.iter().any(|pick| pick.name == item.name && pick.kind == item.kind);
        vec![
            format!("  {} {}", if is_picked { "●" } else { "○" }, item.name),
            item.form().to_owned(),
            format!("~{} tokens", item.tokens),
            text::clip(&text::squeeze(item.description.as_deref().unwrap_or_default()), 50),
        ]
    }));
    for Sighting { name, seen, advice } in sightings {
        let seen = seen.words();
        say(format!("  your {name}: {seen}. {}", advice.as_deref().unwrap_or_default()).trim_end());
    }
}

fn print_pick(pick: &Pick) {
    let how = match &pick.through {
        Some(tool) if pick.inferred => format!(" (inferred: a call of {tool} names its file)"),
        Some(tool) => format!(" (through {tool})"),
        None => String::new(),
    };
    let arguments = text::clip(&text::pairs(&pick.arguments), 200);
    say(text::visible_line(format!("  picked {}{how}  {arguments}", pick.name).trim_end()));
    for problem in &pick.problems {
        let fault =
            format!("    ✗ {}: {} (expected {})", problem.field, problem.message, problem.expected);
        say(text::visible_line(&fault));
    }
}
