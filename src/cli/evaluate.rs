//! `eval`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use futures::StreamExt;
use serde_json::json;

use super::Exit;
use super::experiment::{self, Estimate, NamedRecording, TokenBudget};
use super::output::{self, complain, say, say_json, table};
use crate::app::{App, Flags};
use crate::eval::report::{self, Summary};
use crate::eval::{CaseResult, Comparison, Grade, Subject, cases, junit};
use crate::support::{files, formats, millis_since, text};

const FAILURES_LISTED: usize = 30;

#[derive(clap::Args)]
pub struct EvalArgs {
    /// The file of cases, in JSON Lines, YAML or CSV
    cases: PathBuf,
    #[command(flatten)]
    request: experiment::RequestArgs,
    /// Score only the router, and ask no model
    #[arg(long, conflicts_with = "from")]
    no_model: bool,
    /// How many requests to send at once
    #[arg(long, value_name = "N", default_value = "4")]
    concurrency: NonZeroUsize,
    /// How many times to run each case
    #[arg(long, alias = "repeats", value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Do not use cached replies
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
    /// Compare with an earlier --json report, and list what was fixed and what broke
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// When to exit 1: `failure` (a case fails, or the accuracy is below --threshold) or `regression` (a case passed in the baseline, and fails now). A failed request always exits 1
    #[arg(
        long,
        value_name = "WHAT",
        default_value = "failure",
        hide_possible_values = true,
        requires_if("regression", "baseline")
    )]
    fail_on: FailOn,
    /// Write the result as Markdown, for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    #[command(flatten)]
    budget: TokenBudget,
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

impl EvalArgs {
    /// Returns one subject for each model. With no model, only the router is scored.
    fn subjects(&self, app: &App, flags: &Flags) -> Result<Vec<Subject>> {
        if self.no_model {
            return Ok(vec![app.subject_of_chat(app.library(), None)]);
        }
        let origin = self
            .request
            .from
            .as_deref()
            .map(|from| NamedRecording::open(from, app, flags))
            .transpose()?;
        let mut models: Vec<_> = flags.model.iter().map(|name| Some(name.as_str())).collect();
        models.extend(models.is_empty().then_some(None));
        let subject = |model| experiment::subject(origin.as_ref(), model, app);
        let mut subjects: Vec<_> = models.into_iter().map(subject).collect::<Result<_>>()?;
        if subjects.iter().any(|subject| subject.sampler.is_some()) {
            subjects.retain(|subject| subject.sampler.is_some());
        }
        if self.no_cache {
            subjects.iter_mut().for_each(Subject::ask_afresh);
        }
        Ok(subjects)
    }

    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let subjects = self.subjects(app, flags)?;
        let samplers: Vec<_> = subjects.iter().flat_map(|subject| &subject.sampler).collect();
        subjects[0].notes.iter().for_each(|note| complain(format!("note: {note}")));
        let mut cases = subjects[0].load_cases(&self.cases)?;
        output::warn(&cases::warnings(&self.cases, &cases));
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
            .is_some_and(|case| case.model.is_some() == samplers.is_empty())
        {
            bail!(
                "the baseline and this run do not measure the same thing: one asks a model, the other scores retrieval only"
            );
        }

        let (asks, each) = (samplers.len() * self.repeat.get(), subjects[0].tokens_per_request());
        let tokens =
            asks as u64 * cases.iter().map(|case| each + case.estimated_tokens()).sum::<u64>();
        self.budget.agree(
            &samplers,
            Estimate { requests: asks * cases.len(), most_requests: None, tokens },
        )?;

        let (mut results, mut summaries, started) = (Vec::new(), Vec::new(), Instant::now());
        for subject in &subjects {
            let model = subject.sampler.as_ref().map(|sampler| sampler.answerer.name());
            let (started, repeats) = (Instant::now(), model.map_or(1, |_| self.repeat.get()));
            let scored = subject.run(&cases, 0..repeats, self.concurrency.get()).await;
            let bar =
                output::progress_bar(model.unwrap_or("routing"), (cases.len() * repeats) as u64);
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
        let warnings: Vec<_> = samplers.iter().flat_map(|sampler| sampler.warnings()).collect();
        let tokens_spent: u64 = samplers.iter().map(|sampler| sampler.spending().tokens).sum();
        if let Some(path) = &self.markdown {
            report::markdown(&warnings, &summaries, &results, comparison.as_ref()).save(path)?;
        }
        if flags.json {
            say_json(
                &json!({"version": 1, "warnings": warnings, "tokens_spent": tokens_spent, "summary": Summary::of(&results, millis_since(started)), "models": summaries, "baseline": comparison, "cases": results}),
            );
        } else {
            warnings.iter().for_each(|warning| say(format!("Warning: {warning}\n")));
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

fn junit_entry(result: &CaseResult) -> junit::JunitEntry {
    let model = result
        .model
        .as_ref()
        .map(|model| format!(" [{model} #{}]", result.repeat + 1))
        .unwrap_or_default();
    let name = format!("line {}: {}{model}", result.line, text::clip(&result.query, 200));
    junit::JunitEntry {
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
        .filter(|result| result.outcome != Grade::Unscored && !result.is_right())
        .collect();
    for result in failures.iter().take(FAILURES_LISTED) {
        let label = match result.stage {
            Some(stage) => format!("fail ({})", text::plain(&json!(stage))),
            None if result.outcome == Grade::Pass => "invalid".to_owned(),
            None => "error".to_owned(),
        };
        let detail = result.detail.clone().unwrap_or_else(|| result.invalid.join("; "));
        say(format!("{label} {}\n    {detail}", describe(result)));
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
