//! `eval`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use serde_json::json;

use super::output::{self, complain, say, say_json, table};
use super::{Exit, recordings};
use crate::app::{App, Flags};
use crate::eval::report::Summary;
use crate::eval::{CaseResult, Comparison, Evaluation, Verdict, cases, junit};
use crate::model::{Client, Model};
use crate::support::{files, formats, millis_since, text};

const FAILURES_LISTED: usize = 30;

#[derive(clap::Args)]
pub struct Eval {
    /// JSON Lines, YAML or CSV
    cases: PathBuf,
    /// Put each query into a recorded request: an id, `last` or a file, perhaps with `:N`
    #[arg(long, value_name = "RECORDING", conflicts_with = "no_model")]
    from: Option<String>,
    /// Score the router alone
    #[arg(long)]
    no_model: bool,
    /// Requests in flight at once
    #[arg(long, value_name = "N", default_value = "4")]
    concurrency: NonZeroUsize,
    /// Samples of each case
    #[arg(long, alias = "repeats", value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Ask afresh, where the same request was answered before
    #[arg(long)]
    no_cache: bool,
    /// Run every Nth case, starting with case I (from 1)
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Succeed at this accuracy, such as 0.9 or 90%, if no request failed [default: all must pass]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    threshold: Option<f64>,
    /// An earlier --json report: list what was fixed and what broke since
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// What makes it exit 1, beside a request that failed
    #[arg(
        long,
        value_name = "WHAT",
        default_value = "failure",
        requires_if("regression", "baseline")
    )]
    fail_on: FailOn,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    /// A case that fails, or an accuracy below --threshold
    Failure,
    /// A case that passed in the baseline, and fails now
    Regression,
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let parsed = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    parsed
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or("expected I/N with I from 1 to N, such as 2/4")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let number: Option<f64> = text.trim_end_matches('%').parse().ok();
    let share = number
        .map(|number| if number > 1.0 || text.ends_with('%') { number / 100.0 } else { number });
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a share such as 0.9 or 90%")
}

#[derive(serde::Deserialize)]
struct Baseline {
    cases: Vec<CaseResult>,
}

impl Eval {
    /// What to score on, and the models to ask. With none, it is the router alone.
    fn subject(&self, app: &App, flags: &Flags) -> Result<(Evaluation, Vec<Arc<Client>>)> {
        let Some(reference) = &self.from else {
            let models = match &flags.model[..] {
                _ if self.no_model => Vec::new(),
                [] | [_] => Vec::from_iter(app.real_model()),
                several => {
                    several.iter().filter_map(|name| app.model(Some(name)).client()).collect()
                }
            };
            models
                .first()
                .and(app.advice_on_offer())
                .inspect(|advice| complain(format!("note: {advice}")));
            return Ok((app.evaluation(app.library(), !self.no_cache), models));
        };
        let (request, models) = recordings::subject(reference, app, flags)?;
        request.with_query("")?;
        Ok((app.evaluation_on(request, !self.no_cache), models))
    }

    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let (evaluation, models) = self.subject(app, flags)?;
        let mut cases = cases::load(&self.cases, &evaluation.library)?;
        super::output::warn(&cases::warnings(&self.cases, &cases));
        if let Some(recorded) = &evaluation.recorded {
            for case in cases.iter().filter(|case| !case.context().is_empty()) {
                let place = || format!("{}: line {}", self.cases.display(), case.line);
                recorded.with_conversation(&case.messages()?).with_context(place)?;
            }
        }
        if let Some((index, count)) = self.shard {
            cases = cases.into_iter().skip(index - 1).step_by(count).collect();
        }
        let baseline = self
            .baseline
            .as_ref()
            .map(|path| files::load(path, formats::json::<Baseline>))
            .transpose()?;
        if baseline
            .as_ref()
            .and_then(|baseline| baseline.cases.first())
            .is_some_and(|case| case.model.is_some() == models.is_empty())
        {
            bail!(
                "the baseline and this run do not measure the same thing: one asks a model, the other scores retrieval only"
            );
        }

        let (mut results, mut summaries, started) = (Vec::new(), Vec::new(), Instant::now());
        for model in
            models.iter().map(|model| Some(&**model)).chain(models.is_empty().then_some(None))
        {
            let (started, repeats) =
                (Instant::now(), if model.is_some() { self.repeat.get() } else { 1 });
            let scored = evaluation.run(&cases, model, repeats, self.concurrency.get()).await;
            let bar = output::progress_bar(
                model.map_or("routing", |model| model.name()),
                (cases.len() * repeats) as u64,
            );
            let own: Vec<_> = scored.inspect(|_| bar.inc(1)).collect().await;
            bar.finish_and_clear();
            summaries.push(Summary::of(&own, millis_since(started)));
            results.extend(own);
        }
        let notes: std::collections::BTreeSet<_> =
            results.iter().flat_map(|result| &result.notes).collect();
        notes.iter().for_each(|note| complain(format!("note: {note}")));

        let comparison = baseline.map(|baseline| Comparison::between(&baseline.cases, &results));
        if let Some(path) = &self.junit {
            junit::write(path, &self.cases.display().to_string(), results.iter().map(junit_entry))?;
        }
        if flags.json {
            say_json(
                &json!({"version": 1, "summary": Summary::of(&results, millis_since(started)), "models": summaries, "baseline": comparison, "cases": results}),
            );
        } else {
            print_report(&results, &summaries, comparison.as_ref());
        }
        let is_enough = |summary: &Summary| {
            let reaches = |least| {
                summary.accuracy.map_or(self.threshold.is_none(), |accuracy| accuracy >= least)
            };
            summary.errors == 0
                && match self.fail_on {
                    FailOn::Failure => reaches(self.threshold.unwrap_or(1.0)),
                    FailOn::Regression => {
                        comparison.iter().all(|since| since.broken.is_empty())
                            && self.threshold.is_none_or(reaches)
                    }
                }
        };
        Ok(Exit::success_if(summaries.iter().all(is_enough)))
    }
}

fn junit_entry(result: &CaseResult) -> junit::Entry {
    let model = result
        .model
        .as_ref()
        .map(|model| format!(" [{model} #{}]", result.repeat + 1))
        .unwrap_or_default();
    let name = format!("line {}: {}{model}", result.line, text::clip(&result.query, 200));
    junit::Entry {
        name,
        outcome: result.outcome,
        detail: result.detail.clone().unwrap_or_default(),
        duration_ms: result.duration_ms,
    }
}

fn print_report(results: &[CaseResult], summaries: &[Summary], comparison: Option<&Comparison>) {
    let describe = |result: &CaseResult| {
        let model = result
            .model
            .as_ref()
            .filter(|_| summaries.len() > 1)
            .map(|model| format!(" [{model}]"))
            .unwrap_or_default();
        format!("line {}{model}: {}", result.line, text::clip(&text::squeeze(&result.query), 100))
    };
    let failures: Vec<_> = results
        .iter()
        .filter(|result| [Verdict::Fail, Verdict::Error].contains(&result.outcome))
        .collect();
    for result in failures.iter().take(FAILURES_LISTED) {
        let label = result
            .stage
            .map_or("error".to_owned(), |stage| format!("fail ({})", text::plain(&json!(stage))));
        say(format!(
            "{label} {}\n    {}",
            describe(result),
            result.detail.as_deref().unwrap_or_default()
        ));
        Some(result.reply())
            .filter(|reply| !reply.is_empty())
            .inspect(|reply| say(format!("    reply: {reply}")));
    }
    if failures.len() > FAILURES_LISTED {
        say(format!("… and {} more; --json lists them all", failures.len() - FAILURES_LISTED));
    }
    for summary in summaries.iter().filter(|summary| !summary.confused.is_empty()) {
        say(format!(
            "\nMost confused{}",
            summary.model.as_ref().map(|model| format!(" by {model}")).unwrap_or_default()
        ));
        table(summary.confused.iter().map(|pair| {
            vec![format!("  {}×", pair.count), format!("{} → {}", pair.expected, pair.got)]
        }));
    }
    say("");
    let columns: Vec<_> = summaries.iter().map(Summary::rows).collect();
    table((0..columns[0].len()).map(|row| {
        [columns[0][row].0.to_owned()]
            .into_iter()
            .chain(columns.iter().map(|column| column[row].1.clone()))
            .collect()
    }));
    if let Some(comparison) = comparison {
        say(format!("\nAgainst the baseline: {}", comparison.headline()));
        comparison.fixed.iter().for_each(|result| say(format!("  fixed   {}", describe(result))));
        comparison.broken.iter().for_each(|result| say(format!("  broken  {}", describe(result))));
        comparison.changed.iter().for_each(|change| {
            say(format!("  changed line {}: {}", change.line, change.describe()))
        });
    }
}
