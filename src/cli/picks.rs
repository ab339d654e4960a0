//! `trace picks`: what the model picked, and what became of the user's skills.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::output::{say, table, write_out};
use super::recordings;
use crate::app::{Flags, Setup};
use crate::recording::sight::{self, Seen, Shortfall, Sighting};
use crate::recording::{Offered, OfferedAs, Pick, typed};
use crate::support::text;
use crate::wire::describe_written_call;

/// Prints the report. Healthy skills are only counted, unless `lists_all`.
pub async fn run(reference: &str, lists_all: bool, setup: Setup, flags: &Flags) -> Result<()> {
    let (recording, clock) = (recordings::open(reference, &setup)?, setup.clock.clone());
    let chosen = recording.chosen.map(|_| recording.step()).transpose()?;
    let every = chosen.is_none().then(|| recording.offers()).into_iter().flatten();
    let steps =
        chosen.map(|step| (step, Arc::new(recording.request_of(step)))).into_iter().chain(every);
    let agent = recordings::agent(reference, &setup).map(|agent| agent.program.title());
    let local = match flags.skills.is_empty() {
        true => Arc::default(),
        false => super::start(setup).await?.library(),
    };
    let (mut last_request, mut last_shown, mut sightings) = (None, Value::Null, Vec::new());
    // The report can be far larger than the recording, so it is written a request at a time.
    if flags.json {
        write_out(r#"{"requests":["#);
    }
    for (at, (step, request)) in steps.enumerate() {
        let picked = step.reply.as_ref().map(|reply| request.picks(reply, &clock));
        let is_same_offer =
            last_request.replace(request.clone()).is_some_and(|last| Arc::ptr_eq(&last, &request));
        if !is_same_offer {
            sightings = sight::bind(&local, &request);
        }
        let (protocol, model) = (request.protocol.name(), &step.request.model);
        if flags.json {
            let report = json!({
                "number": step.number, "protocol": protocol, "model": model, "query": step.query,
                "offered": request.offer, "picked": picked.as_deref().unwrap_or_default(),
                "answered": picked.is_some(), "skills": sightings, "by_hand": step.by_hand,
            });
            write_out(&text::visible_json(&format!("{}{report}", if at == 0 { "" } else { "," })));
            continue;
        }
        if let Some(agent) = agent {
            say(format!("What {agent} would send now · {model} · {protocol}"));
        } else {
            say(format!("Request {} · {model} · {protocol}", step.number));
            say(format!("> {}", text::clip(&text::squeeze(&step.query), 200)));
        }
        for skill in &step.by_hand {
            say(text::visible_line(&format!("  {}", typed::describe_by_hand(skill))));
        }
        match picked.as_deref() {
            None if agent.is_some() => {}
            None => say("  the recording has no reply"),
            Some([]) if !step.by_hand.is_empty() => {}
            Some([]) => say("  picked nothing"),
            Some(picks) => picks.iter().for_each(print_pick),
        }
        let written = step.reply.as_ref().and_then(|reply| request.written_call(reply));
        written.inspect(|name| say(format!("  ! {}", describe_written_call(name))));
        let shown = (!is_same_offer).then(|| json!([request.offer, sightings]));
        if let Some(shown) = shown.filter(|shown| *shown != last_shown) {
            print_sightings(&sightings);
            if sightings.is_empty() {
                print_shortened(&request.offer);
            }
            match lists_all {
                true => print_offer(&request.offer, picked.as_deref().unwrap_or_default()),
                false => print_totals(&request.offer),
            }
            last_shown = shown;
        }
        say("");
    }
    if flags.json {
        say("]}");
    }
    Ok(())
}

fn print_sightings(sightings: &[Sighting]) {
    for Shortfall { names, seen, advice } in Shortfall::among(sightings) {
        let line = format!("  your {}: {}. {advice}", names.join(", "), seen.words());
        say(text::visible_line(&line));
    }
    let whole = sightings.iter().filter(|sighting| sighting.seen == Seen::Whole).count();
    if whole > 0 {
        say(format!(
            "  The model sees the full description of {whole} of your {}.",
            text::count(sightings.len(), "skill")
        ));
    }
}

/// Without the user's files to compare with, these are the problems that the request itself shows.
fn print_shortened(offer: &[Offered]) {
    let report = |problem: &str, has_it: fn(&Offered) -> bool| {
        let names =
            Vec::from_iter(offer.iter().filter(|item| has_it(item)).map(|item| &*item.name));
        if !names.is_empty() {
            say(text::visible_line(&format!("  ! {problem}: {}", names.join(", "))));
        }
    };
    report("listed by name only", Offered::is_bare);
    report("the description looks cut", Offered::looks_cut);
}

fn print_totals(offer: &[Offered]) {
    if offer.is_empty() {
        return;
    }
    let skills = offer.iter().filter(|item| item.kind == OfferedAs::Skill).count();
    say(format!(
        "  on offer: {} and {}, ~{} tokens (--all lists them)",
        text::count(skills, "skill"),
        text::count(offer.len() - skills, "tool"),
        text::thousands(offer.iter().map(|item| item.tokens).sum()),
    ));
}

fn print_offer(offer: &[Offered], picks: &[Pick]) {
    table(offer.iter().map(|item| {
        let is_picked = picks.iter().any(|pick| pick.name == item.name && pick.kind == item.kind);
        vec![
            format!("  {} {}", if is_picked { "●" } else { "○" }, item.name),
            item.form().to_owned(),
            format!("~{} tokens", item.tokens),
            text::clip(&text::squeeze(item.description.as_deref().unwrap_or_default()), 50),
        ]
    }));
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
