//! A search that starts from one wrong pick, and drafts the cases that it lacks.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::drafts::{self, Batch, Known};
use super::outcome::Outcome;
use super::search::{Progress, Search};
use super::writer::Writer;
use crate::eval::Evaluation;
use crate::eval::cases::Case;
use crate::model::{Client, Model};
use crate::support::text;

/// A skill with fewer cases than this gets as many drafted.
const ENOUGH_CASES: usize = 6;

/// A search that waits for the user to agree to its requests.
pub struct FixPlan {
    evaluation: Evaluation,
    models: (Arc<Client>, Arc<Writer>),
    editable: Vec<String>,
    wrong_pick: Case,
    cases: Vec<Case>,
    batches: Vec<Batch>,
    pub budget: usize,
}

pub struct Proposal {
    pub outcome: Outcome,
    /// The wrong pick and the drafts, which are saved with the edits.
    pub new_cases: Vec<Case>,
}

impl FixPlan {
    /// `rival` is what was picked in place of the skill that `wrong_pick` expects.
    pub fn new(
        evaluation: Evaluation,
        models: (Arc<Client>, Arc<Writer>),
        wrong_pick: Case,
        rival: Option<String>,
        mut cases: Vec<Case>,
    ) -> Self {
        let library = &evaluation.library;
        cases.retain(|case| {
            !case.repeats(&wrong_pick) && case.named().all(|name| library.get(name).is_some())
        });
        let mut skills: Vec<_> = wrong_pick
            .expected()
            .iter()
            .chain(&rival)
            .filter_map(|name| library.get(name).cloned())
            .collect();
        skills.dedup_by_key(|skill| skill.name.clone());
        let editable = skills.iter().map(|skill| skill.name.clone()).collect();
        skills.retain(|skill| {
            cases.iter().filter(|case| case.expected().contains(&skill.name)).count() < ENOUGH_CASES
        });
        let batches = if skills.is_empty() {
            Vec::new()
        } else {
            drafts::batches(library, &skills, ENOUGH_CASES)
        };
        let all = cases.len() + 1 + batches.iter().map(Batch::count).sum::<usize>();
        let budget = Search::usual_budget(all) + Batch::most_requests(&batches);
        Self { evaluation, models, editable, wrong_pick, cases, batches, budget }
    }

    pub fn describe(&self) -> String {
        let drafts = match self.batches.iter().map(Batch::count).sum() {
            0 => String::new(),
            count => format!(", and {count} more that it drafts"),
        };
        let (model, names, cases) = (
            self.models.0.name(),
            self.editable.join(" and "),
            text::count(self.cases.len() + 1, "case"),
        );
        format!(
            "{model} rewrites {names}, and is tested on {cases}{drafts}: at most {} requests. No skill runs, and no file changes until you accept.",
            self.budget
        )
    }

    pub async fn run(mut self, cancel: &CancellationToken, progress: Progress) -> Result<Proposal> {
        let (mut known, mut new_cases) = (Known::default(), vec![self.wrong_pick.clone()]);
        self.cases.iter().chain(&new_cases).for_each(|case| _ = known.add(&case.query));
        for batch in &self.batches {
            progress("drafting cases", self.models.1.sent());
            let drafted = cancel.run_until_cancelled(batch.cases(&self.models.1, &mut known)).await;
            new_cases.extend(drafted.context("Stopped.")??);
        }
        self.cases.extend_from_slice(&new_cases[1..]);
        let mut search = Search::new(
            self.evaluation,
            self.models,
            self.editable,
            self.cases,
            0,
            Some(self.budget),
        )?;
        search.train_on(self.wrong_pick);
        Ok(Proposal { outcome: search.run(cancel, progress).await, new_cases })
    }
}
