//! What to offer the model: hard rules, then recall of the top K. The pick is the model's.

mod bert;
mod embedding;
mod hub;
mod lexical;
mod memo;
mod offer;
mod pooling;
mod scores;
mod vector;
mod weights;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::Deserialize;

pub use embedding::{Embedder, EmbeddingSource};
pub use hub::{DEFAULT_MODEL, ProgressReporter};
pub use offer::Offer;

use crate::runtime::stats::Stats;
use crate::skill::{Library, Skill};
use crate::support::{lock, millis_since, terms};
use crate::trace::{Candidate, Routing, Standing};

/// Up to this many skills, `auto` offers them all.
const FEW_SKILLS: usize = 20;
const CANDIDATES_WITH_WORDS: usize = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Recall {
    /// All skills up to 20; above that, the hybrid top K
    #[default]
    Auto,
    /// Every skill, as an agent without a router would
    All,
    /// The top K by matching words
    Lexical,
    /// The top K by embeddings and matching words
    Hybrid,
}

pub struct RouterOptions {
    pub recall: Recall,
    pub top_k: usize,
    /// Only skills with one of these tags or domains are offered.
    pub tags: Vec<String>,
    /// Where to read success rates and recency, if they are to count.
    pub usage: Option<Stats>,
    /// Where to keep repeated routes, if they are to be cached.
    pub route_cache: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    /// A real request, which counts towards the route cache.
    #[default]
    Request,
    /// A regression case or an experiment.
    Trial,
    /// Text that is still being typed. It must not start a download.
    Preview,
}

#[derive(Clone, Default)]
pub struct Query {
    pub text: String,
    /// Skills that stay on offer from the turn before.
    pub in_play: Vec<String>,
    pub purpose: Purpose,
}

/// What the last turn leaves behind for the next.
pub struct LastTurn<'a> {
    pub routing: &'a Routing,
    pub called: Vec<String>,
    pub answer: &'a str,
}

impl Query {
    pub fn new(text: &str, purpose: Purpose) -> Self {
        Self { text: text.to_owned(), in_play: Vec::new(), purpose }
    }

    /// Keeps what was called in play. A follow-up, which says little or answers a question, also
    /// keeps what was offered.
    pub fn after(mut self, last: LastTurn) -> Self {
        self.in_play = last.called;
        if terms::content_words(&self.text) <= 3 || last.answer.contains(['?', '？']) {
            let (kept, fresh): (Vec<_>, Vec<_>) =
                last.routing.offered().partition(|candidate| candidate.standing == Standing::Kept);
            let limit = last.routing.top_k.map_or(usize::MAX, |top_k| top_k * 2);
            self.in_play.extend(
                kept.into_iter()
                    .chain(fresh)
                    .take(limit)
                    .map(|candidate| candidate.name.to_string()),
            );
        }
        self
    }
}

pub struct Router {
    options: RouterOptions,
    embedder: Arc<Embedder>,
    index: Mutex<Option<Arc<scores::Index>>>,
}

impl Router {
    pub fn new(options: RouterOptions, embedder: Arc<Embedder>) -> Self {
        Self { options, embedder, index: Mutex::new(None) }
    }

    fn index(&self, library: &Arc<Library>) -> Arc<scores::Index> {
        let mut slot = lock(&self.index);
        let current = slot.take().filter(|index| Arc::ptr_eq(&index.library, library));
        slot.insert(current.unwrap_or_else(|| Arc::new(scores::Index::new(library.clone()))))
            .clone()
    }

    /// Whether embeddings are used, and how many skills are recalled.
    fn mode(&self, library: &Library) -> (bool, Option<usize>) {
        match self.options.recall {
            Recall::All => (false, None),
            Recall::Auto
                if library
                    .available()
                    .filter(|skill| self.has_wanted_tag(skill))
                    .nth(FEW_SKILLS)
                    .is_none() =>
            {
                (false, None)
            }
            Recall::Lexical => (false, Some(self.options.top_k)),
            Recall::Auto | Recall::Hybrid => (true, Some(self.options.top_k)),
        }
    }

    /// How many skills are recalled, unless all are offered.
    pub fn top_k(&self, library: &Library) -> Option<usize> {
        self.mode(library).1
    }

    pub fn has_wanted_tag(&self, skill: &Skill) -> bool {
        self.options.tags.is_empty() || self.options.tags.iter().any(|tag| skill.has_label(tag))
    }

    /// Embeds many requests at once, which is quicker than one at a time.
    pub async fn prepare(&self, library: &Library, requests: Vec<String>) {
        if self.mode(library).0 {
            // A failure shows in each route's notes.
            let _ = self.embedder.embed(requests, true).await;
        }
    }

    pub async fn route(&self, library: &Arc<Library>, query: &Query) -> Routing {
        let started = Instant::now();
        let (hybrid, top_k) = self.mode(library);
        let index = self.index(library);
        let memo = self.options.route_cache.as_ref().filter(|_| query.purpose == Purpose::Request);
        let memo = memo.map(|folder| {
            memo::Memo::new(
                folder,
                &index,
                &query.text,
                &format!("{hybrid} {}", self.embedder.id()),
            )
        });
        let mut scores = match memo.as_ref().and_then(memo::Memo::recall) {
            Some(scores) => scores,
            None => {
                let scores = index.score(query, hybrid.then_some(&self.embedder)).await;
                memo.inspect(|memo| memo.count(&scores));
                scores
            }
        };
        if let Some(stats) = &self.options.usage {
            scores.blend_usage(library, stats);
        }

        let mut ranked: Vec<_> = scores.values.iter().copied().zip(0..).collect();
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let words = terms::words(&query.text);
        let (mut candidates, mut ruled_out) = (Vec::with_capacity(ranked.len()), Vec::new());
        for (score, at) in ranked {
            let (name, rank) = (index.names[at].clone(), candidates.len());
            let may_be_ruled_out = index.has_rules[at] || !self.options.tags.is_empty();
            let standing = match may_be_ruled_out
                .then(|| self.rule_against(library, &library.skills[at], query))
                .flatten()
            {
                Some(reason) => Standing::RuledOut(reason),
                None if top_k.is_none_or(|top_k| rank < top_k) => Standing::Recalled,
                None if query.in_play.iter().any(|kept| *kept == name) => Standing::Kept,
                None => Standing::BelowCutOff,
            };
            let matched =
                if rank < CANDIDATES_WITH_WORDS { index.matched(at, &words) } else { Vec::new() };
            let candidate =
                Candidate { name, score, offered: standing.is_offered(), standing, matched };
            if candidate.is_ruled_out() { &mut ruled_out } else { &mut candidates }.push(candidate);
        }
        candidates.append(&mut ruled_out);
        self.bring_requirements(library, query, &mut candidates);

        let offered: Vec<_> = candidates
            .iter()
            .filter(|candidate| candidate.offered)
            .filter_map(|candidate| library.position(&candidate.name))
            .collect();
        let tokens_offered: u64 = offered.iter().map(|at| index.token_costs[*at]).sum();
        let tokens_saved = index.token_costs.iter().sum::<u64>() - tokens_offered;
        if offered.len() > 128 {
            scores.notes.push(format!(
                "{} tools are offered; OpenAI, Azure and Groq take at most 128",
                offered.len()
            ));
        }
        let (method, notes) = (scores.method, scores.notes);
        Routing {
            query: query.text.clone(),
            method,
            top_k,
            candidates,
            tokens_offered,
            tokens_saved,
            notes,
            duration_ms: millis_since(started),
            ..Routing::default()
        }
    }

    fn rule_against(&self, library: &Library, skill: &Skill, query: &Query) -> Option<String> {
        let untagged = || {
            (!self.has_wanted_tag(skill))
                .then(|| format!("not tagged {}", self.options.tags.join(" or ")))
        };
        let unmet =
            || skill.triggers.unmet(&query.text).filter(|_| !query.in_play.contains(&skill.name));
        library
            .withheld(skill)
            .map(ToString::to_string)
            .or_else(untagged)
            .or_else(|| skill.triggers.forbids(&query.text))
            .or_else(unmet)
    }

    /// An offered skill is no use without what it requires. Only a rule that forbids it stops that.
    fn bring_requirements(&self, library: &Library, query: &Query, candidates: &mut [Candidate]) {
        let mut waiting: Vec<_> = candidates
            .iter()
            .filter(|candidate| candidate.offered)
            .filter_map(|candidate| library.get(&candidate.name))
            .collect();
        while let Some(skill) = waiting.pop() {
            for required in
                skill.requires.iter().filter_map(|name| library.required_by(skill, name))
            {
                let allowed = library.withheld(required).is_none()
                    && required.triggers.forbids(&query.text).is_none();
                if let Some(candidate) = candidates.iter_mut().find(|candidate| {
                    allowed && !candidate.offered && candidate.name == required.name
                }) {
                    (candidate.offered, candidate.standing) =
                        (true, Standing::RequiredBy(skill.name.clone()));
                    waiting.push(required);
                }
            }
        }
    }
}

/// The offered skills in the library's order, which is the order of the work.
pub fn offered(library: &Library, routing: &Routing) -> Vec<Arc<Skill>> {
    let positions: BTreeSet<_> =
        routing.offered().filter_map(|candidate| library.position(&candidate.name)).collect();
    positions
        .into_iter()
        .map(|at| &library.skills[at])
        .filter(|skill| library.withheld(skill).is_none())
        .cloned()
        .collect()
}
