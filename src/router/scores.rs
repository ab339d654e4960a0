//! Scores every skill of one library against a request.

use std::sync::Arc;

use anyhow::Result;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use unicode_segmentation::UnicodeSegmentation;

use super::embedding::Embedder;
use super::hub::MULTILINGUAL_MODEL;
use super::lexical::Lexical;
use super::vector::{Vector, standardise, unit};
use super::{Purpose, Query};
use crate::runtime::stats::Stats;
use crate::skill::{Library, Skill};
use crate::support::terms::Term;
use crate::support::text;

const EMBEDDING_SHARE: f32 = 0.7;
/// An English-only model still knows some Chinese characters, but words are the better guide.
const EMBEDDING_SHARE_OFF_SCRIPT: f32 = 0.2;
/// In a skill's vector, where an example of its author's has 1.
const OWN_TEXT_WEIGHT: f32 = 2.0;
/// A model's examples are much alike, and would drown the description.
const WRITTEN_EXAMPLE_WEIGHT: f32 = 0.5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scores {
    /// In the library's order.
    pub values: Vec<f32>,
    pub method: String,
    pub notes: Vec<String>,
}

pub struct Index {
    pub library: Arc<Library>,
    /// What every request reads of each skill, packed together: a large library does not fit the CPU's cache.
    pub names: Vec<CompactString>,
    pub has_rules: Vec<bool>,
    /// Zero for a skill that is switched off.
    pub token_costs: Vec<u64>,
    /// With examples first. Examples draw requests away from skills that have none, so a library
    /// with both kinds is also scored without them, and each skill gets its better score.
    views: Vec<View>,
    is_chinese: bool,
}

struct View {
    with_examples: bool,
    lexical: Lexical,
    vectors: OnceCell<Vec<Vector>>,
}

impl Index {
    pub fn new(library: Arc<Library>) -> Self {
        let skills = &library.skills;
        let view = |with_examples: bool| {
            let document = |skill: &Arc<Skill>| {
                let examples = skill
                    .examples
                    .iter()
                    .filter(|_| with_examples)
                    .map(|example| (example.clone(), 1.0));
                [(skill.name.clone(), 2.0), (purpose(skill), 2.0), (parameter_text(skill), 1.0)]
                    .into_iter()
                    .chain(examples)
                    .collect()
            };
            View {
                with_examples,
                lexical: Lexical::new(skills.iter().map(document)),
                vectors: OnceCell::new(),
            }
        };
        let is_mixed = skills.iter().any(|skill| skill.examples.is_empty())
            && skills.iter().any(|skill| !skill.examples.is_empty());
        let chinese = skills.iter().filter(|skill| {
            skill
                .examples
                .iter()
                .chain([&skill.description])
                .any(|text| text.contains(text::is_han))
        });
        Self {
            views: [view(true)].into_iter().chain(is_mixed.then(|| view(false))).collect(),
            names: skills.iter().map(|skill| skill.name.as_str().into()).collect(),
            has_rules: skills
                .iter()
                .map(|skill| library.withheld(skill).is_some() || !skill.triggers.is_empty())
                .collect(),
            token_costs: skills
                .iter()
                .map(|skill| library.withheld(skill).map_or_else(|| skill.token_cost(), |_| 0))
                .collect(),
            is_chinese: chinese.count() * 2 > skills.len(),
            library,
        }
    }

    /// The words of a request that a skill's text has. A Han character inside a matched pair is left out.
    pub fn matched(&self, skill: usize, words: &[(Term, String)]) -> Vec<String> {
        let mut matched: Vec<String> = Vec::new();
        for (_, word) in
            words.iter().filter(|(term, _)| self.views[0].lexical.has_word(skill, *term))
        {
            if matched.len() < 8
                && !matched.iter().any(|known| {
                    known == word || word.starts_with(text::is_han) && known.contains(word)
                })
            {
                matched.push(word.clone());
            }
        }
        matched
    }

    pub async fn score(&self, query: &Query, embedder: Option<&Arc<Embedder>>) -> Scores {
        let mut scores = Scores { method: "lexical".into(), ..Scores::default() };
        let asks_in_chinese = query.text.contains(text::is_han);
        let is_multilingual = embedder.is_some_and(|embedder| !embedder.is_english_only());
        let mut per_view: Vec<_> =
            self.views.iter().map(|view| view.lexical.scores(&query.text)).collect();
        if let Some(embedder) = embedder {
            let share = if asks_in_chinese && !is_multilingual {
                EMBEDDING_SHARE_OFF_SCRIPT
            } else {
                EMBEDDING_SHARE
            };
            match self.similarities(query, embedder).await {
                Ok(similarities) => {
                    scores.method = "hybrid".into();
                    let pairs =
                        per_view.iter_mut().flatten().zip(similarities.into_iter().flatten());
                    pairs.for_each(|(lexical, similarity)| {
                        *lexical = share * similarity + (1.0 - share) * *lexical
                    });
                }
                Err(error) => scores.notes.push(format!("recall is lexical only: {error:#}")),
            }
        }
        let writes_english = |skill: &Arc<Skill>| !skill.description.contains(text::is_han);
        let other_script = if asks_in_chinese {
            !self.is_chinese
        } else {
            !self.library.skills.iter().any(writes_english)
        };
        if other_script && !is_multilingual && !self.library.skills.is_empty() {
            scores.notes.push(format!("the request and the skills are in different scripts: try --recall hybrid --embedding-model {MULTILINGUAL_MODEL}"));
        }
        scores.values = (0..self.library.skills.len())
            .map(|at| per_view.iter().map(|view| view[at]).fold(f32::MIN, f32::max))
            .collect();
        scores
    }

    async fn similarities(&self, query: &Query, embedder: &Arc<Embedder>) -> Result<Vec<Vec<f32>>> {
        if query.purpose == Purpose::Preview && !embedder.is_loaded() {
            anyhow::bail!("embeddings load with the first request");
        }
        let request = embedder
            .embed(vec![query.text.clone()], query.purpose == Purpose::Trial)
            .await?
            .concat();
        let mut similarities = Vec::new();
        for view in &self.views {
            let vectors = view
                .vectors
                .get_or_try_init(|| self.embed_skills(embedder, view.with_examples))
                .await?;
            similarities.push(standardise(
                vectors
                    .iter()
                    .map(|vector| vector.iter().zip(&request).map(|(a, b)| a * b).sum())
                    .collect(),
            ));
        }
        Ok(similarities)
    }

    async fn embed_skills(
        &self,
        embedder: &Arc<Embedder>,
        with_examples: bool,
    ) -> Result<Vec<Vector>> {
        let examples =
            |skill: &Skill| if with_examples { skill.examples.clone() } else { Vec::new() };
        let own_text = |skill: &Skill| {
            format!(
                "{}: {} {}",
                heck::ToTitleCase::to_title_case(skill.name.as_str()),
                purpose(skill),
                parameter_text(skill)
            )
        };
        let texts = self
            .library
            .skills
            .iter()
            .flat_map(|skill| [own_text(skill)].into_iter().chain(examples(skill)));
        let mut vectors = embedder.embed(texts.collect(), true).await?.into_iter();
        let combine = |skill: &Arc<Skill>| {
            let mut sum: Vector =
                vectors.next().unwrap_or_default().iter().map(|x| x * OWN_TEXT_WEIGHT).collect();
            let authored = skill.examples.len() - skill.written_examples;
            for (at, example) in vectors.by_ref().take(examples(skill).len()).enumerate() {
                let weight = if at < authored { 1.0 } else { WRITTEN_EXAMPLE_WEIGHT };
                sum.iter_mut().zip(example).for_each(|(total, x)| *total += weight * x);
            }
            unit(sum)
        };
        Ok(self.library.skills.iter().map(combine).collect())
    }
}

impl Scores {
    /// 0.7 similarity, 0.2 success rate, 0.1 recency.
    pub fn blend_usage(&mut self, library: &Library, stats: &Stats) {
        const HALF_LIFE_SECONDS: f64 = 7.0 * 86_400.0;
        let usage = match stats.by_skill() {
            Ok(usage) => usage,
            Err(error) => return self.notes.push(format!("usage is not blended in: {error:#}")),
        };
        let (low, high) = self
            .values
            .iter()
            .fold((f32::MAX, f32::MIN), |(low, high), value| (low.min(*value), high.max(*value)));
        for (value, skill) in self.values.iter_mut().zip(&library.skills) {
            let used = usage.get(&skill.name);
            let success = used.and_then(|used| used.success_rate).unwrap_or(0.5);
            let age = used
                .and_then(|used| used.last_used)
                .map(|then| jiff::Timestamp::now().duration_since(then).as_secs_f64());
            let recency = age.map_or(0.0, |age| 0.5f64.powf(age / HALF_LIFE_SECONDS));
            *value = 0.7 * (*value - low) / (high - low).max(f32::EPSILON)
                + (0.2 * success + 0.1 * recency) as f32;
        }
        self.notes.push("scores blend similarity, success rate and recency (0.7, 0.2, 0.1)".into());
    }
}

/// The description without its "Not for …" sentences, whose words would draw the very requests
/// that they warn against.
fn purpose(skill: &Skill) -> String {
    const WARNINGS: [&str; 9] = [
        "not for ",
        "do not use",
        "don't use",
        "never use",
        "不要用",
        "不适用",
        "不用于",
        "不可用于",
        "请勿",
    ];
    let description = text::squeeze(&skill.description);
    let lower = description.to_lowercase();
    if !WARNINGS.iter().any(|warning| lower.contains(warning)) {
        return description;
    }
    description
        .split_sentence_bounds()
        .filter(|sentence| {
            !WARNINGS.iter().any(|warning| sentence.to_lowercase().starts_with(warning))
        })
        .collect()
}

/// The names, descriptions and enum values of the parameters, at every depth.
fn parameter_text(skill: &Skill) -> String {
    fn collect(schema: &serde_json::Value, parts: &mut Vec<String>) {
        parts.extend(schema.get("enum").map(text::plain));
        for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
            parts.push(format!(
                "{} {}",
                name.replace('_', " "),
                inner["description"].as_str().unwrap_or_default()
            ));
            collect(inner, parts);
        }
        schema.get("items").into_iter().for_each(|items| collect(items, parts));
    }
    let mut parts = Vec::new();
    collect(&skill.parameters, &mut parts);
    parts.join(" ")
}
