//! `fix`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;

use super::experiment::{self, Estimate, TokenBudget};
use super::output::{self, complain, say, say_json};
use super::{Exit, prompt};
use crate::app::{App, Flags, Setup};
use crate::eval::cases;
use crate::fix::proposal::{FixProposal, Saved};
use crate::fix::{self, FixGoal, FixReport, ReportLine, Verdict};
use crate::skill::Home;
use crate::skill::history::History;
use crate::support::text::{self, quoted};

#[derive(clap::Args)]
pub struct FixArgs {
    /// Change only these skills [default: your own skills]
    #[arg(value_name = "SKILL")]
    names: Vec<String>,
    #[command(flatten)]
    pick: experiment::WrongPickArgs,
    /// The message that gets the wrong pick [default: the recording's]
    #[arg(long, value_name = "TEXT", requires = "expect")]
    query: Option<String>,
    /// The cases to test on, in JSON Lines, YAML or CSV [default: draft cases for the expected and the picked skill]
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// Save the edits if the verdict is `better`
    #[arg(long)]
    write: bool,
    /// Save the edits that an earlier run proposed, without asking a model
    #[arg(long, value_name = "PROPOSAL", conflicts_with_all = ["names", "from", "expect", "cases", "via"])]
    pub apply: Option<PathBuf>,
    /// The model that writes the new descriptions, on the same server [default: --model]
    #[arg(long, value_name = "MODEL")]
    writer: Option<String>,
    /// The most requests to send in all [default: about 8 for each case]
    #[arg(long, value_name = "REQUESTS")]
    budget: Option<usize>,
    /// The seed that chooses which cases are held out
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write the finding as Markdown, for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    #[command(flatten)]
    tokens: TokenBudget,
}

impl FixArgs {
    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        ensure!(
            self.pick.expect.is_some() || self.cases.is_some(),
            "say what to fix: a wrong pick with --expect NAME, or some cases with --cases FILE"
        );
        let (_, subject) = experiment::open(self.pick.request.from.as_deref(), app, flags)?;
        let writer = subject.sampler()?.writer(self.writer.as_deref());
        let mut question = FixGoal {
            names: self.names.clone(),
            seed: self.seed,
            may_draft: true,
            ..FixGoal::default()
        };
        if self.pick.expect.is_some() {
            question.target = Some(experiment::question(
                &subject,
                self.query.as_deref(),
                self.pick.expect.as_deref(),
                self.pick.request.from.as_deref(),
            )?);
        }
        if let Some(path) = &self.cases {
            (question.cases, question.may_draft) = (subject.load_cases(path)?, false);
            output::warn(&cases::warnings(path, &question.cases));
        }
        let search = fix::Fix::new(subject.clone(), writer, question, self.budget)?;
        let (requests, most_requests) = (search.usual_requests(), Some(search.most_requests()));
        self.tokens.agree(
            &[search.sampler()],
            Estimate { requests, most_requests, tokens: search.usual_tokens() },
        )?;

        let bar = output::progress_bar("", requests as u64);
        let shown = bar.clone();
        let progress = move |doing: &str, made: usize| {
            let doing = text::visible_line(&text::clip(doing, 60));
            if shown.is_hidden() && shown.message() != doing {
                complain(format!("{doing} (after {})", text::count(made, "request")));
            }
            shown.set_message(doing);
            shown.set_position(made as u64);
        };
        let mut outcome = search.run(&prompt::interruption(), Arc::new(progress)).await;
        bar.finish_and_clear();

        let mut saved = None;
        if !outcome.proposed().is_empty() {
            let proposal = FixProposal::of(outcome.proposed(), &subject)?;
            outcome.proposal = Some(proposal.keep(&app.setup.data_dir)?);
            if self.write && outcome.verdict == Verdict::Better || !proposal.has_a_file() {
                saved = Some(proposal.save(&app.catalog.history));
            }
        }
        outcome.written = saved.as_ref().is_some_and(|saved| !saved.written.is_empty());
        if flags.json {
            say_json(&outcome)
        } else {
            print(&outcome)
        }
        outcome.error.iter().for_each(|error| complain(format!("error: {error}")));
        match (saved, &outcome.proposal) {
            (Some(saved), _) => tell(saved, &app.setup)?,
            (None, Some(path)) => {
                let (path, data) = (quoted(&path.to_string_lossy()), app.setup.data_flag());
                let choice = if outcome.verdict == Verdict::Better {
                    "This saves"
                } else {
                    "If you want them anyway, this saves"
                };
                complain(format!(
                    "\nNothing was changed. {choice} exactly these edits:\n  skilldeck fix --apply {path}{data}"
                ));
            }
            (None, None) => {}
        }
        if let Some(path) = &self.markdown {
            outcome.markdown().save(path)?;
        }
        Ok(Exit::success_if(matches!(outcome.verdict, Verdict::Better | Verdict::NothingToFix)))
    }
}

/// Runs `fix --apply`, without loading the library.
pub fn apply(path: &Path, setup: &Setup, flags: &Flags) -> Result<Exit> {
    let proposal = FixProposal::read(path)?;
    let saved = proposal.save(&History::new(&setup.data_dir));
    let written = !saved.written.is_empty();
    let is_in_place = written || !saved.unchanged.is_empty();
    if flags.json {
        say_json(&json!({"written": written, "edits": Vec::from_iter(proposal.edits())}));
    }
    tell(saved, setup)?;
    Ok(Exit::success_if(is_in_place))
}

fn print(outcome: &FixReport) {
    let lines = |facts: Vec<ReportLine>| {
        String::from_iter(
            facts.iter().map(|ReportLine { label, text }| format!("{label:13} {text}\n")),
        )
    };
    let warnings = outcome.warnings.iter().map(|warning| format!("Warning: {warning}"));
    let parts = warnings.chain([
        outcome.headline(),
        lines(outcome.answers()),
        outcome.diff(),
        lines(outcome.details()),
    ]);
    let parts: Vec<_> =
        parts.map(|part| part.trim_end().to_owned()).filter(|part| !part.is_empty()).collect();
    say(parts.join("\n\n"));
}

/// Says what was written, before any error about the rest.
fn tell(Saved { written, unchanged, homeless, error }: Saved, setup: &Setup) -> Result<()> {
    for skill in &written {
        let path =
            skill.path.strip_prefix(&setup.working_dir).unwrap_or(&skill.path).to_string_lossy();
        let source = if matches!(skill.home(), Some(Home::Bundled(_))) { "builtin" } else { &path };
        let name = quoted(skill.declared_name.as_ref().unwrap_or(&skill.name));
        complain(format!(
            "Wrote {} in {path}. To undo it:\n  skilldeck skills rollback {name} --skills {}{}",
            skill.name,
            quoted(source),
            setup.data_flag()
        ));
    }
    for skill in unchanged {
        complain(format!("{} already has these edits, so its file was not changed.", skill.name));
    }
    for edit in homeless {
        complain(format!(
            "The {} of {} is not in a file that Skilldeck can edit. Paste this text where it is defined:\n  {}",
            edit.field, edit.skill, edit.after
        ));
    }
    let state =
        if written.is_empty() { "Nothing was written" } else { "The other edits were not written" };
    error.map_or(Ok(()), |error| Err(error.context(state)))
}
