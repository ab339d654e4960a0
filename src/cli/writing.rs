//! The commands that have a model write: `cases`, `fix` and `skills examples`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use serde_json::json;

use super::output::{self, complain, say, say_json};
use super::{Exit, prompt, recordings};
use crate::app::{App, Flags};
use crate::eval::casebook::{self, Casebook};
use crate::eval::{Evaluation, cases};
use crate::fix::drafts::{self, Batch, Known};
use crate::fix::{Outcome, Search, Verdict, Writer};
use crate::model::Client;
use crate::skill::Skill;
use crate::skill::examples::Examples;
use crate::support::{millis_since, text};

const IN_FLIGHT: usize = 4;

#[derive(clap::Args)]
struct Subject {
    /// Only these [default: all]
    #[arg(value_name = "SKILL")]
    names: Vec<String>,
    /// The model that writes, on the same endpoint [default: --model]
    #[arg(long, value_name = "MODEL")]
    writer: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Cases {
    /// Draft requests for each skill, near misses, and requests that need none
    Write(Write),
    /// Take a conversation's turns as cases, labelled with what its model picked
    Take {
        #[arg(default_value = "last")]
        recording: String,
        /// The JSON Lines file to add them to
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Write {
    #[command(flatten)]
    subject: Subject,
    /// The JSON Lines file to add them to
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// For each skill
    #[arg(long, value_name = "N", default_value = "8")]
    count: NonZeroUsize,
    /// For what a recorded request offered
    #[arg(long, value_name = "RECORDING")]
    from: Option<String>,
}

#[derive(clap::Args)]
pub struct Fix {
    #[command(flatten)]
    subject: Subject,
    /// JSON Lines, YAML or CSV
    #[arg(long, value_name = "FILE")]
    cases: PathBuf,
    /// Save the edits, if they prove better
    #[arg(long)]
    write: bool,
    /// The most requests to send, the writer's too [default: about 4.4 for each case]
    #[arg(long, value_name = "REQUESTS")]
    budget: Option<usize>,
    /// Chooses which cases are held out
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Work within a recorded request
    #[arg(long, value_name = "RECORDING")]
    from: Option<String>,
}

#[derive(clap::Args)]
pub struct WriteExamples {
    #[command(flatten)]
    subject: Subject,
    /// For each skill
    #[arg(long, value_name = "N", default_value = "5")]
    count: NonZeroUsize,
}

struct Work {
    evaluation: Evaluation,
    chosen: Vec<Arc<Skill>>,
    model: Arc<Client>,
    writer: Arc<Writer>,
}

impl Subject {
    fn work(&self, from: Option<&str>, app: &App, flags: &Flags) -> Result<Work> {
        let (evaluation, model) = match from {
            Some(reference) => {
                let (request, mut models) = recordings::subject(reference, app, flags)?;
                request.with_query("")?;
                (app.evaluation_on(request, true), models.pop())
            }
            None => (
                app.evaluation(app.library(), true),
                app.real_model().or(app.model(self.writer.as_deref()).client()),
            ),
        };
        let (model, library) =
            (model.context("this needs a real model: name one with --model")?, &evaluation.library);
        // With --skills, a host's own tools and skills are rivals, and not the user's to change.
        let is_theirs = |skill: &&Arc<Skill>| match from {
            Some(_) => !app.setup.names_skills() || app.library().get(&skill.name).is_some(),
            None => app.router.has_wanted_tag(skill),
        };
        let chosen: Vec<_> = match &self.names[..] {
            [] => library.available().filter(is_theirs).cloned().collect(),
            names => names.iter().map(|name| library.find(name).cloned()).collect::<Result<_>>()?,
        };
        ensure!(!chosen.is_empty(), "none of your skills is on offer");
        let writer = Arc::new(app.writer(self.writer.as_deref(), &model));
        Ok(Work { evaluation, chosen, model, writer })
    }
}

fn announce(batches: &[Batch]) {
    let (usual, most) = (Batch::usual_requests(batches), Batch::most_requests(batches));
    complain(format!(
        "This makes about {usual} requests, and at most {most}. Ctrl+C stops it, and keeps what is written."
    ));
}

/// Says how far the writer got. Too few is no failure, unless there are none.
fn conclude(written: usize, wanted: usize, ended: Option<Result<()>>) -> Exit {
    match &ended {
        Some(Ok(())) if written < wanted => {
            complain(format!("note: the writer gave only {written} new ones, of {wanted}"))
        }
        Some(Ok(())) => {}
        Some(Err(error)) => complain(format!("error: {error:#}")),
        None => complain("Stopped."),
    }
    Exit::success_if(matches!(ended, Some(Ok(()))))
}

impl Cases {
    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let (recording, out) = match self {
            Self::Write(write) => return write.execute(app, flags).await,
            Self::Take { recording, out } => (recordings::open(recording, &app.setup)?, out),
        };
        let (mut book, mut written) = (Casebook::open(out)?, 0);
        for case in casebook::turns_of(&recording, &app.library(), &app.setup.clock) {
            if !book.has(&case) {
                book.add(&case);
                written += 1;
            }
        }
        book.save()?;
        let sentence = format!(
            "Added {} to {}, labelled with the model's own picks. Review them with /cases in the workbench.",
            text::count(written, "case"),
            out.display()
        );
        output::done(flags, json!({"written": written, "path": out}), sentence);
        Ok(Exit::Success)
    }
}

impl Write {
    async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let Work { evaluation, chosen, writer, .. } =
            self.subject.work(self.from.as_deref(), app, flags)?;
        let (mut book, mut known, mut written) = (Casebook::open(&self.out)?, Known::default(), 0);
        book.cases().for_each(|case| _ = known.add(&case.query));
        let batches = drafts::batches(&evaluation.library, &chosen, self.count.get());
        announce(&batches);
        let bar = output::progress_bar("writing", batches.len() as u64);
        let work = async {
            for batch in &batches {
                let cases = batch.cases(&writer, &mut known).await?;
                cases.iter().for_each(|case| book.add(case));
                book.save()?;
                written += cases.len();
                bar.inc(1);
            }
            Ok(())
        };
        let ended = prompt::interruption().run_until_cancelled(work).await;
        bar.finish_and_clear();
        let (path, name) = (self.out.display(), writer.name());
        let sentence = format!(
            "Added {} to {path}, labelled by {name}. Review them with /cases in the workbench, then: skilldeck fix --cases {path}",
            text::count(written, "case")
        );
        output::done(
            flags,
            json!({"written": written, "path": self.out, "labelled_by": name, "requests": writer.sent()}),
            sentence,
        );
        Ok(conclude(written, batches.iter().map(Batch::count).sum(), ended))
    }
}

impl WriteExamples {
    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let Work { chosen, writer, .. } = self.subject.work(None, app, flags)?;
        let (data_dir, started) = (&app.setup.data_dir, Instant::now());
        let (mut examples, mut written) = (Examples::read(data_dir)?, 0);
        let batches: Vec<_> = chosen
            .iter()
            .map(|skill| Batch::of_examples(skill.clone(), self.count.get()))
            .collect();
        announce(&batches);
        let bar = output::progress_bar("writing", batches.len() as u64);
        let work = async {
            let ask = async |batch: &Batch| batch.queries(&writer, &mut Known::default()).await;
            let mut answers = futures::stream::iter(&batches)
                .map(ask)
                .buffered(IN_FLIGHT)
                .zip(futures::stream::iter(&chosen));
            while let Some((queries, skill)) = answers.next().await {
                let queries = queries?;
                written += queries.len();
                examples.set(skill, writer.name(), queries);
                examples.save(data_dir)?;
                bar.inc(1);
            }
            Ok(())
        };
        let ended = prompt::interruption().run_until_cancelled(work).await;
        bar.finish_and_clear();
        let (path, requests, tokens, millis) =
            (Examples::file(data_dir), writer.sent(), writer.tokens(), millis_since(started));
        let cost = format!(
            "{}, {tokens} tokens, {}",
            text::count(requests, "request"),
            text::duration(millis)
        );
        let sentence = format!(
            "Wrote {} for the router to {} ({cost}). No model is shown them.",
            text::count(written, "example"),
            path.display()
        );
        output::done(
            flags,
            json!({"written": written, "path": path, "requests": requests, "tokens": tokens, "duration_ms": millis}),
            sentence,
        );
        Ok(conclude(written, chosen.len() * self.count.get(), ended))
    }
}

impl Fix {
    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        ensure!(
            self.from.is_some() || app.real_model().is_some(),
            "`fix` measures a real model: name one with --model"
        );
        let Work { evaluation, chosen, model, writer } =
            self.subject.work(self.from.as_deref(), app, flags)?;
        let cases = cases::load(&self.cases, &evaluation.library)?;
        super::output::warn(&cases::warnings(&self.cases, &cases));
        self.from
            .is_none()
            .then(|| app.advice_on_offer())
            .flatten()
            .inspect(|advice| complain(format!("note: {advice}")));
        let is_bare = |name: &String| {
            evaluation
                .recorded
                .as_ref()
                .and_then(|request| request.find(name))
                .is_some_and(|item| item.is_bare())
        };
        let (bare, editable): (Vec<_>, Vec<_>) =
            chosen.iter().map(|skill| skill.name.clone()).partition(is_bare);
        if !bare.is_empty() {
            complain(format!(
                "note: no description can help those that the agent lists by name only: {}",
                text::clip(&bare.join(", "), 200)
            ));
        }
        let search =
            Search::new(evaluation, (model, writer), editable, cases, self.seed, self.budget)?;
        complain(format!("{} Ctrl+C stops it, and shows the best so far.", search.describe()));
        let bar = output::progress_bar("", search.budget as u64);
        let shown = bar.clone();
        let progress = move |doing: &str, sent: usize| {
            let doing = text::visible_line(&text::clip(doing, 60));
            if shown.is_hidden() && shown.message() != doing {
                complain(format!("{doing} ({sent} sent)"));
            }
            shown.set_message(doing);
            shown.set_position(sent as u64);
        };
        let mut outcome = search.run(&prompt::interruption(), Arc::new(progress)).await;
        bar.finish_and_clear();
        let next = self.save(&mut outcome, app);
        if flags.json {
            say_json(&outcome);
        } else {
            let fact = |(label, said)| format!("{label:10} {said}\n");
            let evidence = outcome.evidence().into_iter().map(fact).collect();
            let parts = [outcome.headline(), outcome.diff(), evidence];
            say(parts
                .iter()
                .map(|part| part.trim_end())
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("\n\n"));
        }
        outcome.error.iter().for_each(|error| complain(format!("error: {error}")));
        next?.iter().for_each(complain);
        Ok(Exit::success_if(outcome.verdict != Verdict::NoBetter))
    }

    /// Saves the edits if that was asked for, and says what is left to do.
    fn save(&self, outcome: &mut Outcome, app: &App) -> Result<Vec<String>> {
        let (library, mut next) = (app.library(), Vec::new());
        let is_local = self.from.is_none() || app.setup.names_skills();
        for edit in &outcome.edits {
            let name = &edit.skill;
            next.push(match library.get(name).filter(|skill| is_local && skill.can_be_edited()) {
                None => format!("The description of {name} is in no file of yours: paste it where it lives."),
                Some(_) if !self.write => "Nothing was changed. Run it again with --write to save the edits; the replies are cached.".into(),
                Some(skill) => {
                    app.catalog.history.describe(skill, &edit.after)?;
                    outcome.written = true;
                    format!("Wrote {name} in {}. `skilldeck skills rollback {name}` undoes it.", skill.path.display())
                }
            });
        }
        next.dedup();
        Ok(next)
    }
}
