//! `route` and `why`.

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::output::{self, complain, say, say_json, table};
use super::{Exit, prompt, recordings};
use crate::agent::history::{self, Trimmed};
use crate::app::{App, Flags};
use crate::eval::cases::Case;
use crate::eval::why::Inquiry;
use crate::recording::Recorded;
use crate::router::{Purpose, Query};
use crate::support::text;
use crate::trace::{Candidate, Standing};
use crate::wire::Message;

/// Enough to see what just missed the cut.
const SHOWN_BELOW_CUT_OFF: usize = 5;

#[derive(clap::Args)]
pub struct Route {
    query: String,
    /// Say which stage loses this skill, if any
    #[arg(long, value_name = "SKILL")]
    expect: Option<String>,
    /// List every skill, however low it ranks
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct Why {
    /// With --from, it takes the place of the person's message. With --resume, it follows that conversation
    query: Option<String>,
    /// Experiment on a recorded request: an id, `last` or a file, perhaps with `:N`
    #[arg(long, value_name = "RECORDING")]
    from: Option<String>,
    /// The skill that should have been picked
    #[arg(long, value_name = "SKILL")]
    expect: Option<String>,
    /// How often to repeat the unchanged request
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    samples: u16,
    /// Try every order and every sentence, even once the cause is plain
    #[arg(long)]
    all: bool,
}

impl Route {
    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let library = app.library();
        let expected = self.expect.as_ref().map(|name| library.find(name)).transpose()?;
        let routing = app.router.route(&library, &Query::new(&self.query, Purpose::Request)).await;
        let fate = expected.map(|skill| routing.fate(&skill.name, None));
        routing.notes.iter().for_each(|note| complain(format!("note: {note}")));
        if flags.json {
            let mut report = json!(routing);
            report["fate"] = fate.into();
            say_json(&report);
            return Ok(Exit::Success);
        }
        let mut rows = Vec::new();
        let mut below = 0;
        for candidate in &routing.candidates {
            below += usize::from(candidate.standing == Standing::BelowCutOff);
            if below == 1 && candidate.standing == Standing::BelowCutOff {
                rows.push(vec![format!(
                    "── cut-off: top {} ──",
                    routing.top_k.unwrap_or_default()
                )]);
            }
            let is_shown = |candidate: &Candidate| {
                candidate.standing != Standing::BelowCutOff
                    || below <= SHOWN_BELOW_CUT_OFF
                    || expected.is_some_and(|skill| skill.name == candidate.name)
            };
            if self.all || is_shown(candidate) {
                let bar = "█".repeat((routing.share(candidate) * 10.0).round() as usize);
                rows.push(vec![
                    format!("{} {}", if candidate.offered { "○" } else { "·" }, candidate.name),
                    format!("{:5.2} {bar}", candidate.score),
                    candidate.remark(),
                ]);
            }
        }
        table(rows);
        let (offered, saved) = (routing.offered().count(), text::thousands(routing.tokens_saved));
        say(format!(
            "{offered} of {} offered (○), by {} scores; about {saved} tokens saved against offering all.",
            routing.candidates.len(),
            routing.method
        ));
        fate.into_iter().for_each(say);
        Ok(Exit::Success)
    }
}

impl Why {
    async fn on_prompt(&self, query: &str, app: &App, resume: Option<&str>) -> Result<Inquiry> {
        let (library, expected) = (app.library(), self.expect.as_deref());
        expected.map(|name| library.find(name)).transpose()?;
        let model = app.real_model().context("`why` experiments on a real model: name one with --model. `route` shows the ranking without one")?;
        let earlier = resume
            .map(|id| app.store.open(id))
            .transpose()?
            .map(|trace| trace.events)
            .unwrap_or_default();
        let said = [
            history::messages(&earlier, &Trimmed::of(&earlier)),
            vec![Message::User(query.to_owned())],
        ];
        let case = Case::at_end_of(&said.concat(), query, Vec::new());
        let evaluation = app.evaluation(library.clone(), false);
        let (mut prompt, routing) = evaluation.prompt(&case).await;
        app.advice_on_offer().inspect(|advice| complain(format!("note: {advice}")));
        let build = |model: &_, skills: &_| {
            evaluation.offer.put(skills, &mut prompt);
            Recorded::own(model, &prompt, &case.query)
        };
        let sampling = (self.samples.into(), &app.setup.clock);
        Ok(Inquiry::on_own(model, &routing, build, &library, expected, sampling))
    }

    fn on_recording(&self, reference: &str, app: &App, flags: &Flags) -> Result<Inquiry> {
        let (mut request, mut models) = recordings::subject(reference, app, flags)?;
        if let Some(query) = &self.query {
            request = request.with_query(query)?;
        }
        // That one of the user's own skills was never offered is a finding, and no slip.
        let (library, expected) = (app.library(), self.expect.as_deref());
        let local =
            expected.and_then(|name| library.get(name)).filter(|_| app.setup.names_skills());
        if let Some(name) = expected.filter(|_| local.is_none()) {
            request.library().find(name).context("the recorded request did not offer it")?;
        }
        let model = models.swap_remove(models.len() - 1);
        Ok(Inquiry::on_request(model, request, expected, self.samples.into(), &app.setup.clock)
            .knowing(local))
    }

    pub async fn execute(&self, app: &App, flags: &Flags, resume: Option<&str>) -> Result<Exit> {
        let mut inquiry = match (self.from.as_deref(), resume, &self.query) {
            (Some(_), Some(_), _) => {
                bail!("--from and --resume each name the conversation: give one")
            }
            (Some(reference), None, _) | (None, Some(reference), None) => {
                self.on_recording(reference, app, flags)?
            }
            (None, resume, Some(query)) => self.on_prompt(query, app, resume).await?,
            (None, None, None) => bail!("give a query, or --from RECORDING"),
        };
        inquiry.is_exhaustive = self.all;
        let most = inquiry.explanation.requests;
        complain(format!(
            "This makes at most {most} requests, and runs no skill. Ctrl+C stops it and shows what is known."
        ));
        let bar = output::progress_bar("asking", most as u64);
        let report = |so_far: &crate::eval::why::Explanation| {
            bar.update(|state| {
                (state.set_len(so_far.requests as u64), state.set_pos(so_far.made as u64)).1
            })
        };
        let explanation = inquiry.run(&prompt::interruption(), report).await;
        bar.finish_and_clear();
        if flags.json {
            say_json(&explanation);
        } else {
            let opening = explanation.verdict().into_iter().chain(explanation.offer());
            opening
                .chain(explanation.sections())
                .for_each(|(heading, lines)| say(format!("{heading}\n  {}\n", lines.join("\n  "))));
            say(format!(
                "{}{}.",
                text::count(explanation.made, "request"),
                if explanation.stopped { ", then stopped" } else { "" }
            ));
        }
        explanation.first_error().inspect(|error| complain(format!("error: {error}")));
        Ok(Exit::success_if(explanation.first_error().is_none() && !explanation.stopped))
    }
}
