//! `why`

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::experiment::{self, Estimate, NamedRecording, TokenBudget};
use super::output::{self, complain, say, say_json};
use super::{Exit, prompt};
use crate::agent::history::{self, Trimmed};
use crate::app::{App, Flags};
use crate::eval::cases::Case;
use crate::eval::why::{Inquiry, OtherStep, WhyReport};
use crate::eval::{Subject, names_or_none};
use crate::support::text::{self, quoted};
use crate::wire::Message;

const OTHER_STEPS_SHOWN: usize = 6;

#[derive(clap::Args)]
pub struct WhyArgs {
    /// The message to test. With --from, it replaces the recorded message. With --resume, it is added to that conversation
    query: Option<String>,
    #[command(flatten)]
    pick: experiment::WrongPickArgs,
    /// Send the unchanged request at least this many times
    #[arg(long, value_name = "N", default_value_t = Inquiry::SAMPLES as u16, value_parser = clap::value_parser!(u16).range(1..))]
    samples: u16,
    /// Try every order and every sentence, even after a cause is found
    #[arg(long)]
    all: bool,
    /// Write the finding as Markdown, for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    #[command(flatten)]
    budget: TokenBudget,
}

impl WhyArgs {
    pub async fn execute(&self, app: &App, flags: &Flags, resume: Option<&str>) -> Result<Exit> {
        let (from, after) = match (self.pick.request.from.as_deref(), resume, &self.query) {
            (Some(_), Some(_), _) => {
                bail!("--from and --resume each name the conversation: give one")
            }
            (None, Some(id), None) => (Some(id), None),
            (from, after, _) => (from, after),
        };
        let (origin, mut subject) = experiment::open(from, app, flags)?;
        let mut case = experiment::question(
            &subject,
            self.query.as_deref(),
            self.pick.expect.as_deref(),
            from,
        )?;
        if let Some(id) = after {
            let earlier = app.store.open(id)?.events;
            let mut said = history::messages(&earlier, &Trimmed::of(&earlier));
            said.push(Message::User(case.query.clone()));
            case = Case { expect: case.expect, ..Case::at_end_of(&said, &case.query, Vec::new()) };
        }
        subject.ask_afresh();
        let other_steps =
            origin.as_ref().map(|origin| self.other_steps(origin, &subject, app)).transpose()?;
        let mut inquiry = Inquiry::new(subject, case, self.samples.into())?;
        inquiry.is_exhaustive = self.all;
        inquiry.explanation.other_steps = other_steps.unwrap_or_default();
        let number = origin
            .as_ref()
            .map(|origin| origin.recording.step())
            .transpose()?
            .map(|step| step.number);
        inquiry.explanation.request = number;

        let (requests, most_requests) =
            (inquiry.usual_requests(), Some(inquiry.explanation.requests));
        if inquiry.needs_the_model().await {
            let estimate = Estimate { requests, most_requests, tokens: inquiry.usual_tokens() };
            self.budget.agree(&[inquiry.sampler()], estimate)?;
        }
        let bar = output::progress_bar("asking", requests as u64);
        let report = |so_far: &WhyReport| bar.set_position(so_far.made as u64);
        let mut explanation = inquiry.run(&prompt::interruption(), report).await;
        bar.finish_and_clear();

        if let Some(conclusion) =
            explanation.conclusion.as_mut().filter(|found| found.fixable && after.is_none())
        {
            let from = origin
                .as_ref()
                .zip(number)
                .map(|(origin, number)| format!(" --from {}", origin.request(number)));
            let query = self.query.as_ref().map(|query| format!(" --query={}", quoted(query)));
            conclusion.command = self.pick.expect.as_ref().map(|expect| {
                let (from, query) = (from.unwrap_or_default(), query.unwrap_or_default());
                format!(
                    "skilldeck fix{from}{query} --expect {}{}",
                    quoted(expect),
                    app.setup.repeated_flags()
                )
            });
        }
        if flags.json {
            say_json(&explanation);
        } else {
            for section in [explanation.verdict(), explanation.setting(), explanation.details()]
                .into_iter()
                .flatten()
            {
                say(format!("{}\n  {}\n", section.heading, section.lines.join("\n  ")));
            }
            let (requests, tokens) =
                (text::count(explanation.made, "request"), explanation.tokens_spent);
            say(format!(
                "{requests} and {tokens} tokens{}.",
                if explanation.stopped { ", then stopped" } else { "" }
            ));
        }
        if let Some(path) = &self.markdown {
            explanation.markdown().save(path)?;
        }
        explanation.first_error().inspect(|error| complain(format!("error: {error}")));
        Ok(Exit::success_if(explanation.first_error().is_none() && !explanation.stopped))
    }

    /// Lists the turn's other requests, unless the user said which one went wrong.
    fn other_steps(
        &self,
        origin: &NamedRecording,
        subject: &Subject,
        app: &App,
    ) -> Result<Vec<OtherStep>> {
        let (recording, examined) = (&origin.recording, origin.recording.step()?);
        if recording.chosen.is_some() || self.query.is_some() {
            return Ok(Vec::new());
        }
        let request = examined.recorded();
        let expect = self
            .pick
            .expect
            .as_ref()
            .map(|name| format!(" --expect {}", quoted(name)))
            .unwrap_or_default();
        let others = recording
            .steps
            .iter()
            .filter(|step| step.turn == examined.turn && step.number != examined.number);
        let offer = others.filter_map(|step| {
            let picks = subject.picks(&request, step.reply.as_deref()?);
            Some(OtherStep {
                number: step.number,
                picked: names_or_none(&Vec::from_iter(picks.into_iter().map(|pick| pick.name))),
                command: format!(
                    "skilldeck why --from {}{expect}{}",
                    origin.request(step.number),
                    app.setup.repeated_flags()
                ),
            })
        });
        Ok(offer.take(OTHER_STEPS_SHOWN).collect())
    }
}
