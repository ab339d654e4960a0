//! Has the writer make up requests: as cases, and as examples for the router.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{brief, listing};
use crate::eval::cases::Case;
use crate::eval::{Sampler, Subject};
use crate::skill::{Skill, fill, likeness};
use crate::support::text;

const TEMPLATE: &str = include_str!("../../assets/prompts/requests.md");
/// How often in all the model is asked, if it drafts too few cases.
pub const ATTEMPTS: usize = 3;
const MOST_SHOWN: usize = 20;

/// Some requests of one kind.
pub struct Batch {
    pub kind: BatchKind,
    pub count: usize,
}

pub enum BatchKind {
    For(Arc<Skill>),
    /// Messages that need the first skill, but could be mistaken for the second's.
    NearMiss(Arc<Skill>, Arc<Skill>),
    /// Messages like this one, which needs the given skill or none.
    Like(String, Option<Arc<Skill>>),
    /// Messages that need none of these skills.
    NoSkill(Vec<Arc<Skill>>),
}

/// The queries that there are already.
#[derive(Default)]
pub struct Known {
    /// The queries without spacing, case or punctuation.
    letters: HashSet<String>,
    cases: Vec<Case>,
}

impl Known {
    pub fn of<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Self {
        let mut known = Self::default();
        cases.into_iter().for_each(|case| _ = known.add(case));
        known
    }

    /// Says whether it is new.
    fn add(&mut self, case: &Case) -> bool {
        self.cases.push(case.clone());
        self.letters
            .insert(case.query.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect())
    }
}

/// Plans `count` cases for each skill, of which a third are near misses, and half as many that need
/// no skill.
pub fn batches(subject: &Subject, chosen: &[Arc<Skill>], count: usize) -> Vec<Batch> {
    let offered = subject.skills.iter().filter(|bound| bound.is_offered());
    let offered: Vec<_> = offered.map(|bound| bound.skill.clone()).collect();
    let (nearest, mut batches) = (likeness::nearest(&offered), Vec::new());
    for skill in chosen {
        let place = offered.iter().position(|other| other.name == skill.name);
        let rival = place.and_then(|at| nearest[at]).map(|rival| &offered[rival.index]);
        let near = if rival.is_some() { count / 3 } else { 0 };
        batches.push(Batch { kind: BatchKind::For(skill.clone()), count: count - near });
        if let Some(rival) = rival.filter(|_| near > 0) {
            batches.push(Batch {
                kind: BatchKind::NearMiss(skill.clone(), rival.clone()),
                count: near,
            });
        }
    }
    batches.push(Batch { kind: BatchKind::NoSkill(chosen.to_vec()), count: count.div_ceil(2) });
    batches
}

impl Batch {
    fn skill(&self) -> Option<&Arc<Skill>> {
        match &self.kind {
            BatchKind::For(skill) | BatchKind::NearMiss(skill, _) => Some(skill),
            BatchKind::Like(_, skill) => skill.as_ref(),
            BatchKind::NoSkill(_) => None,
        }
    }

    fn task(&self, count: usize, known: &Known) -> String {
        let needing = |skill: &Skill| {
            format!(
                "Think of messages that need the skill `{}`.\n\n{}",
                skill.name,
                brief::portrait(skill)
            )
        };
        let kind = match &self.kind {
            BatchKind::For(skill) => needing(skill),
            BatchKind::NearMiss(skill, rival) => format!(
                "{}\n\nEach must plainly need that skill, and yet share words or a topic with this other one:\n{}",
                needing(skill),
                brief::summary(rival)
            ),
            BatchKind::Like(message, skill) => format!(
                "{}\n\nEach asks for the same kind of thing as this message, in other words:\n{}",
                skill.as_deref().map_or("Think of messages that need no skill.".into(), needing),
                text::clip(&text::squeeze(message), 500)
            ),
            BatchKind::NoSkill(skills) => format!(
                "Think of messages that need no skill at all, such as thanks, small talk or a question of general knowledge. The assistant has skills such as these:\n{}",
                Vec::from_iter(skills.iter().take(5).map(|skill| brief::summary(skill))).join("\n")
            ),
        };
        let is_alike =
            |case: &&Case| case.expected().first() == self.skill().map(|skill| &skill.name);
        let written = known.cases.iter().rev().filter(is_alike).take(MOST_SHOWN);
        let avoid =
            written.map(|case| format!("  {}\n", text::clip(&text::squeeze(&case.query), 200)));
        let avoid = match avoid.collect::<String>() {
            none if none.is_empty() => none,
            lines => format!("- These exist already, so write others:\n{lines}"),
        };
        fill(TEMPLATE, |name| match name {
            "kind" => Some(kind.clone()),
            "count" => Some(count.to_string()),
            "avoid" => Some(avoid.clone()),
            _ => None,
        })
    }

    /// Estimates the tokens of one request for this batch, with its reply.
    pub fn tokens(&self) -> u64 {
        text::estimate_tokens(&self.task(self.count, &Known::default())) + 30 * self.count as u64
    }

    /// Drafts as many new cases as were asked for, or as many as the model gives.
    pub async fn cases(&self, writer: &Sampler, known: &mut Known) -> Result<Vec<Case>> {
        let (name, mut cases) = (writer.answerer.name(), Vec::new());
        let expect = Vec::from_iter(self.skill().map(|skill| skill.name.clone()));
        let expect_not = match &self.kind {
            BatchKind::NearMiss(_, rival) => vec![rival.name.clone()],
            _ => Vec::new(),
        };
        // A query that has the skill's own name in it tests nothing.
        let names_the_skill = |query: &str| {
            let is_in_it = |name: &String| query.to_lowercase().contains(&name.to_lowercase());
            expect.iter().any(|name| name.contains(['_', '-']) && is_in_it(name))
        };
        for _ in 0..ATTEMPTS {
            if cases.len() == self.count {
                break;
            }
            let reply = writer.write(&self.task(self.count - cases.len(), known)).await;
            for query in
                listing::entries(&reply.with_context(|| format!("the writer, {name}, failed"))?)
            {
                let (expect_not, labelled_by) = (expect_not.clone(), Some(name.to_owned()));
                let case = Case { expect_not, labelled_by, ..Case::new(&query, expect.clone()) };
                if cases.len() < self.count && known.add(&case) && !names_the_skill(&query) {
                    cases.push(case);
                }
            }
        }
        Ok(cases)
    }
}
