//! What `eval`, `why`, `fix` and the commands that draft have in common: their subject, and their cost.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::output::complain;
use super::{prompt, recordings};
use crate::app::{App, Flags, ModelChoice};
use crate::eval::cases::Case;
use crate::eval::{Sampler, Subject};
use crate::host::Program;
use crate::recording::Recording;
use crate::support::text::{self, quoted};

#[derive(clap::Args)]
pub struct TokenBudget {
    /// Ask before starting if the estimate is above this many tokens
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    token_budget: u64,
}

/// Where an experiment's request comes from, and who answers it.
#[derive(clap::Args)]
pub struct RequestArgs {
    /// Use a recorded request: a conversation's id, `last` or a file. Add `:N` for its Nth request. `claude`, `codex` or `opencode` starts that agent here, with its hooks and MCP servers, and takes the request that it would send now
    #[arg(long, value_name = "RECORDING")]
    pub from: Option<String>,
    // `agents::Wish` reads this before the command begins.
    /// Send each request through your own Claude Code (`--via claude`), with its login. This starts it here, with its hooks and MCP servers
    #[arg(id = "via", long = "via", value_name = "AGENT", value_parser = ["claude"], hide_possible_values = true)]
    _via: Option<String>,
}

/// The wrong pick that `why` and `fix` start from.
#[derive(clap::Args)]
pub struct WrongPickArgs {
    /// The skill that should have been picked, or `none`
    #[arg(long, value_name = "SKILL")]
    pub expect: Option<String>,
    #[command(flatten)]
    pub request: RequestArgs,
}

/// How many requests and tokens a command expects to use.
pub struct Estimate {
    pub requests: usize,
    /// The upper limit, for work whose length depends on the replies.
    pub most_requests: Option<usize>,
    pub tokens: u64,
}

impl TokenBudget {
    /// Says who will be asked, and how much. Above the budget, it goes on only if a person agrees.
    pub fn agree(&self, samplers: &[&Sampler], estimate: Estimate) -> Result<()> {
        let Estimate { requests, most_requests, tokens } = estimate;
        let Some(first) = samplers.first() else { return Ok(()) };
        first.answerer.require_key()?;
        let names: Vec<_> = samplers.iter().map(|sampler| sampler.answerer.name()).collect();
        let count = match most_requests {
            Some(most) => format!("about {requests} requests, and at most {most}"),
            None => text::count(requests, "request"),
        };
        let (names, address, budget) =
            (names.join(" and "), first.answerer.address(), self.token_budget);
        complain(format!(
            "This asks {names} at {address}: {count}; about {tokens} tokens. No skill runs."
        ));
        if tokens <= budget {
            first.stop_at(most_requests.map(|_| budget));
        } else if !prompt::agrees(&format!(
            "That is over the budget of {budget} tokens (--token-budget). Go on?"
        )) {
            bail!(
                "about {tokens} tokens is over the budget of {budget}, so nothing was sent. Raise it with --token-budget N"
            );
        }
        Ok(())
    }
}

/// The recording that `--from` names.
pub struct NamedRecording {
    pub recording: Recording,
    /// A name that finds the same recording in a later command, which `last` might not.
    name: String,
}

impl NamedRecording {
    pub fn open(reference: &str, app: &App, flags: &Flags) -> Result<Self> {
        let recording = recordings::open(reference, &app.setup)?;
        let protocol = recording.step()?.request.protocol;
        ensure!(
            flags.protocol.is_none_or(|named| named == protocol),
            "the recording uses the {} protocol, and is sent unchanged: leave --protocol out",
            protocol.name()
        );
        let unnumbered = reference.rsplit_once(':').filter(|_| recording.chosen.is_some());
        let name = unnumbered.map_or(reference, |(name, _)| name);
        let name = if name == "last" && !Path::new(name).is_file() { &recording.id } else { name }
            .to_owned();
        Ok(Self { recording, name })
    }

    /// Names one of the recording's requests, in the form that `--from` takes.
    pub fn request(&self, number: usize) -> String {
        quoted(&format!("{}:{number}", self.name))
    }
}

/// Makes the subject of an experiment. With no `model`, it uses the recording's model, or else the
/// one in the settings.
pub fn subject(origin: Option<&NamedRecording>, model: Option<&str>, app: &App) -> Result<Subject> {
    if let Some(agent) = app.setup.via() {
        let stored = origin.filter(|origin| Program::named(&origin.name).is_none());
        let step = stored.map(|origin| origin.recording.step()).transpose()?;
        return app.subject_of_agent(agent, step, model);
    }
    let Some(NamedRecording { recording, .. }) = origin else {
        let model = app.model(model.or(app.setup.settings.model.as_deref())).client();
        return Ok(app.subject_of_chat(app.library(), model.as_deref()));
    };
    let choice = ModelChoice { name: model, ..ModelChoice::default() };
    let subject = app.subject_of_step(recording, recording.step()?, choice)?;
    ensure!(subject.sampler.is_some(), "the recording names no real model: name one with --model");
    Ok(subject)
}

/// Opens the recording and the subject, for a command that asks only one model.
pub fn open(
    from: Option<&str>,
    app: &App,
    flags: &Flags,
) -> Result<(Option<NamedRecording>, Subject)> {
    let origin = from.map(|reference| NamedRecording::open(reference, app, flags)).transpose()?;
    let subject = subject(origin.as_ref(), flags.model.last().map(String::as_str), app)?;
    subject.notes.iter().for_each(|note| complain(format!("note: {note}")));
    Ok((origin, subject))
}

/// Returns the case to investigate. It is the recording's own message, unless `query` replaces
/// that.
pub fn question(
    subject: &Subject,
    query: Option<&str>,
    expect: Option<&str>,
    from: Option<&str>,
) -> Result<Case> {
    let expect = expect.map(|name| subject.expectation(name)).transpose()?;
    match (query, subject.own_case()) {
        (Some(query), _) => Ok(Case { expect, ..Case::new(query, Vec::new()) }),
        (None, Some(own)) if own.query.trim().is_empty() => {
            bail!("this request has no user message: give the query")
        }
        (None, Some(own)) if from.is_some_and(|from| Program::named(from).is_none()) => {
            Ok(Case { expect, ..own })
        }
        (None, Some(_)) => {
            bail!("a newly started agent has no message of yours yet: give the query")
        }
        (None, None) => bail!("give a query, or --from RECORDING"),
    }
}
