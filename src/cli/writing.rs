//! The commands that collect requests: `cases` and `skills examples`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use futures::StreamExt;
use serde_json::json;

use super::experiment::{self, Estimate, NamedRecording, TokenBudget};
use super::output::{self, complain};
use super::{Exit, prompt, recordings};
use crate::app::{App, Flags};
use crate::eval::casebook::{self, Casebook};
use crate::eval::{Sampler, Subject};
use crate::fix::drafts::{self, Batch, BatchKind, Known};
use crate::skill::Skill;
use crate::skill::examples::Examples;
use crate::support::millis_since;
use crate::support::text::{self, quoted};

const IN_FLIGHT: usize = 4;

#[derive(clap::Args)]
struct Drafting {
    /// The skills to write for [default: your own skills]
    #[arg(value_name = "SKILL")]
    names: Vec<String>,
    /// The model that writes the text, on the same server [default: --model]
    #[arg(long, value_name = "MODEL")]
    writer: Option<String>,
    #[command(flatten)]
    budget: TokenBudget,
}

#[derive(clap::Subcommand)]
pub enum CasesCommand {
    /// Have a model draft cases: messages for each skill, near misses, and some that need no skill
    Write(WriteCasesArgs),
    /// Save a conversation's turns as cases, labelled with what its model picked
    Take {
        /// A conversation's id, `last` or a file
        #[arg(default_value = "last")]
        recording: String,
        /// The JSON Lines file to add the cases to
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct WriteCasesArgs {
    #[command(flatten)]
    drafting: Drafting,
    /// The JSON Lines file to add the cases to
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How many to write for each skill
    #[arg(long, value_name = "N", default_value = "8")]
    count: NonZeroUsize,
    #[command(flatten)]
    request: experiment::RequestArgs,
}

#[derive(clap::Args)]
pub struct WriteExamplesArgs {
    #[command(flatten)]
    drafting: Drafting,
    /// How many to write for each skill
    #[arg(long, value_name = "N", default_value = "5")]
    count: NonZeroUsize,
}

struct DraftingJob {
    origin: Option<NamedRecording>,
    subject: Subject,
    chosen: Vec<Arc<Skill>>,
    writer: Sampler,
}

impl Drafting {
    fn work(&self, from: Option<&str>, app: &App, flags: &Flags) -> Result<DraftingJob> {
        let origin =
            from.map(|reference| NamedRecording::open(reference, app, flags)).transpose()?;
        let model = self.writer.as_ref().or(flags.model.last());
        let subject = experiment::subject(origin.as_ref(), model.map(String::as_str), app)?;
        let writer = subject.sampler()?.clone();
        let chosen: Vec<_> = match &self.names[..] {
            [] => subject.users_skills().map(|own| own.skill.clone()).collect(),
            names => {
                names.iter().map(|name| Ok(subject.find(name)?.skill)).collect::<Result<_>>()?
            }
        };
        ensure!(
            !chosen.is_empty(),
            "none of your skills is on offer. Name them, or their files with --skills"
        );
        Ok(DraftingJob { origin, subject, chosen, writer })
    }

    fn agree(&self, writer: &Sampler, batches: &[Batch]) -> Result<()> {
        let (requests, tokens) = (batches.len(), batches.iter().map(Batch::tokens).sum());
        self.budget.agree(
            &[writer],
            Estimate { requests, most_requests: Some(requests * drafts::ATTEMPTS), tokens },
        )
    }
}

/// Reports how the drafting ended. Getting fewer than were wanted is not a failure.
fn conclude(written: usize, wanted: usize, ended: Option<Result<()>>) -> Exit {
    match &ended {
        Some(Ok(())) if written < wanted => {
            complain(format!("note: the model wrote only {written} new ones, of {wanted}"))
        }
        Some(Ok(())) => {}
        Some(Err(error)) => complain(format!("error: {error:#}")),
        None => complain("Stopped."),
    }
    Exit::success_if(matches!(ended, Some(Ok(()))))
}

impl CasesCommand {
    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let (recording, out) = match self {
            Self::Write(write) => return write.execute(app, flags).await,
            Self::Take { recording, out } => (recordings::open(recording, &app.setup)?, out),
        };
        let turns = casebook::turns_of(&recording, &app.library(), &app.setup.clock);
        let written = Casebook::open(out)?.take(&turns)?;
        let sentence = format!(
            "Added {} to {}, labelled with the model's own picks. {} Review them with /cases in the workbench.",
            text::count(written, "case"),
            out.display(),
            Casebook::PRIVATE
        );
        output::done(flags, json!({"written": written, "path": out}), sentence);
        Ok(Exit::Success)
    }
}

impl WriteCasesArgs {
    async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let DraftingJob { origin, subject, chosen, writer } =
            self.drafting.work(self.request.from.as_deref(), app, flags)?;
        let book = Casebook::open(&self.out)?;
        let (mut known, mut written) = (Known::of(&book.cases()?), 0);
        let batches = drafts::batches(&subject, &chosen, self.count.get());
        self.drafting.agree(&writer, &batches)?;
        let bar = output::progress_bar("writing", batches.len() as u64);
        let work = async {
            for batch in &batches {
                written += book.add(&batch.cases(&writer, &mut known).await?)?;
                bar.inc(1);
            }
            Ok(())
        };
        let ended = prompt::interruption().run_until_cancelled(work).await;
        bar.finish_and_clear();
        let from = match &origin {
            Some(origin) => format!(" --from {}", origin.request(origin.recording.step()?.number)),
            None => String::new(),
        };
        let (path, name, spent) =
            (self.out.to_string_lossy(), writer.answerer.name(), writer.spending());
        let has_model = origin.is_some() || app.real_model().is_some();
        let model = if has_model { String::new() } else { format!(" --model {}", quoted(name)) };
        let sentence = format!(
            "Added {} to {path}, labelled by {name}, for {} tokens. Review the labels, and then:\n  skilldeck fix --cases {}{from}{model}{}",
            text::count(written, "case"),
            spent.tokens,
            quoted(&path),
            app.setup.repeated_flags()
        );
        let report = json!({"written": written, "path": self.out, "labelled_by": name, "requests": spent.sent, "tokens_spent": spent.tokens});
        output::done(flags, report, sentence);
        Ok(conclude(written, batches.iter().map(|batch| batch.count).sum(), ended))
    }
}

impl WriteExamplesArgs {
    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let DraftingJob { chosen, writer, .. } = self.drafting.work(None, app, flags)?;
        let (data_dir, started) = (&app.setup.data_dir, Instant::now());
        let (mut examples, mut written) = (Examples::read(data_dir)?, 0);
        let batch = |skill: &Arc<Skill>| Batch {
            kind: BatchKind::For(skill.clone()),
            count: self.count.get(),
        };
        let batches: Vec<_> = chosen.iter().map(batch).collect();
        self.drafting.agree(&writer, &batches)?;
        let bar = output::progress_bar("writing", batches.len() as u64);
        let work = async {
            let ask = async |batch: &Batch| batch.cases(&writer, &mut Known::default()).await;
            let answers = futures::stream::iter(&batches).map(ask).buffered(IN_FLIGHT);
            let mut answers = answers.zip(futures::stream::iter(&chosen));
            while let Some((cases, skill)) = answers.next().await {
                let queries: Vec<_> = cases?.into_iter().map(|case| case.query).collect();
                written += queries.len();
                examples.set(skill, writer.answerer.name(), queries);
                examples.save(data_dir)?;
                bar.inc(1);
            }
            Ok(())
        };
        let ended = prompt::interruption().run_until_cancelled(work).await;
        bar.finish_and_clear();
        let (path, spent, millis) =
            (Examples::file(data_dir), writer.spending(), millis_since(started));
        let sentence = format!(
            "Wrote {} for the router to {} ({}, {} tokens, {}). No model is shown them.",
            text::count(written, "example"),
            path.display(),
            text::count(spent.sent, "request"),
            spent.tokens,
            text::duration(millis)
        );
        let report = json!({
            "written": written, "path": path, "requests": spent.sent, "tokens": spent.tokens,
            "tokens_spent": spent.tokens, "duration_ms": millis,
        });
        output::done(flags, report, sentence);
        Ok(conclude(written, chosen.len() * self.count.get(), ended))
    }
}
