//! What to offer the model: hard rules, then recall of the top K. The pick is the model's.

mod bert;
mod download;
mod embedding;
mod lexical;
mod memo;
mod scores;
mod terms;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::Deserialize;

pub use embedding::{DEFAULT_MODEL, Embedder, EmbeddingSource, Progress};

use crate::runtime::stats::Stats;
use crate::skill::{Library, Skill};
use crate::support::{lock, millis_since};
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

pub struct Options {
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
                kept.into_iter().chain(fresh).take(limit).map(|candidate| candidate.name.clone()),
            );
        }
        self
    }
}

pub struct Router {
    options: Options,
    embedder: Arc<Embedder>,
    index: Mutex<Option<Arc<scores::Index>>>,
}

impl Router {
    pub fn new(options: Options, embedder: Arc<Embedder>) -> Self {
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
                if library.available().filter(|skill| self.has_wanted_tag(skill)).count()
                    <= FEW_SKILLS =>
            {
                (false, None)
            }
            Recall::Lexical => (false, Some(self.options.top_k)),
            Recall::Auto | Recall::Hybrid => (true, Some(self.options.top_k)),
        }
    }

    fn has_wanted_tag(&self, skill: &Skill) -> bool {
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

        let mut ranked: Vec<_> = library
            .skills
            .iter()
            .zip(&scores.values)
            .enumerate()
            .map(|(at, (skill, score))| {
                (at, skill, *score, self.rule_against(library, skill, query))
            })
            .collect();
        ranked.sort_by(|a, b| a.3.is_some().cmp(&b.3.is_some()).then(b.2.total_cmp(&a.2)));
        let words = terms::words(&query.text);
        let mut candidates = Vec::with_capacity(ranked.len());
        for (rank, (at, skill, score, rule)) in ranked.into_iter().enumerate() {
            let standing = match rule {
                Some(reason) => Standing::RuledOut(reason),
                None if top_k.is_none_or(|top_k| rank < top_k) => Standing::Recalled,
                None if query.in_play.contains(&skill.name) => Standing::Kept,
                None => Standing::BelowCutOff,
            };
            let matched =
                if rank < CANDIDATES_WITH_WORDS { index.matched(at, &words) } else { Vec::new() };
            candidates.push(Candidate {
                name: skill.name.clone(),
                score,
                offered: standing.is_offered(),
                standing,
                matched,
            });
        }
        self.bring_requirements(library, query, &mut candidates);

        let offered: HashSet<_> = candidates
            .iter()
            .filter(|candidate| candidate.offered)
            .map(|candidate| &candidate.name)
            .collect();
        let costs = library
            .skills
            .iter()
            .zip(&index.token_costs)
            .filter(|(skill, _)| library.withheld(skill).is_none());
        let (tokens_offered, tokens_saved) = costs.fold((0, 0), |(on, off), (skill, cost)| {
            if offered.contains(&skill.name) { (on + cost, off) } else { (on, off + cost) }
        });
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
            .map(str::to_owned)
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
    let names: HashSet<_> = routing.offered().map(|candidate| candidate.name.as_str()).collect();
    library.available().filter(|skill| names.contains(skill.name.as_str())).cloned().collect()
}
