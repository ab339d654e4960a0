//! Has the writer make up requests: as cases, and as examples for the router.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use regex::Regex;

use super::asks::{Aim, Asks};
use super::glossary::{self, Glossary, spoken};
use super::writer::{self, Writer, portrait};
use super::{lessons, listing};
use crate::eval::cases::Case;
use crate::skill::{Library, Skill, likeness};
use crate::support::text;

/// A writer that gives too few is asked again, this often in all.
const ATTEMPTS: usize = 3;
const MOST_SHOWN: usize = 12;

/// One kind of request to write.
pub struct Batch {
    subject: Subject,
    /// For a terse skill. Its neighbours share it.
    glossary: Option<Arc<Glossary>>,
    count: usize,
    is_chinese: bool,
}

enum Subject {
    Skill(Arc<Skill>),
    /// For the first, with words of the second.
    NearMiss(Arc<Skill>, Arc<Skill>),
    /// With a sample of the library, which tells its language.
    NoSkill(String),
}

/// The queries that there are already, however they are spaced, cased or punctuated.
#[derive(Default)]
pub struct Known(HashSet<String>);

impl Known {
    /// Says whether it is new.
    pub fn add(&mut self, query: &str) -> bool {
        self.0.insert(query.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect())
    }
}

/// `count` for each skill, of which a third are near misses, and half as many that need none.
pub fn batches(library: &Library, chosen: &[Arc<Skill>], count: usize) -> Vec<Batch> {
    let (nearest, is_chinese) = (likeness::nearest(&library.skills), writer::is_chinese(library));
    let mut batches = Vec::new();
    let mut add = |subject, glossary, count| {
        batches.push(Batch { subject, glossary, count, is_chinese });
    };
    let glossaries = library.skills.chunks(glossary::SKILLS_AT_ONCE).map(Glossary::of);
    let glossaries = Vec::from_iter(glossaries.map(Arc::new));
    for skill in chosen {
        let place = library.position(&skill.name);
        let glossary = place.filter(|_| writer::is_terse(&writer::purpose(skill)));
        let glossary = glossary.map(|at| glossaries[at / glossary::SKILLS_AT_ONCE].clone());
        let rival = place.and_then(|at| nearest[at]).map(|rival| &library.skills[rival.index]);
        let near = if rival.is_some() { count / 3 } else { 0 };
        add(Subject::Skill(skill.clone()), glossary.clone(), count - near);
        if let Some(rival) = rival.filter(|_| near > 0) {
            add(Subject::NearMiss(skill.clone(), rival.clone()), glossary, near);
        }
    }
    let sample = chosen.first().map(|skill| text::clip(&text::squeeze(&skill.description), 60));
    add(Subject::NoSkill(sample.unwrap_or_default()), None, count.div_ceil(2));
    batches
}

fn required(skill: &Skill) -> Vec<String> {
    skill
        .properties()
        .map(|(name, _)| name.clone())
        .filter(|name| skill.is_required(name))
        .collect()
}

/// Shown the name, a small writer puts it in every request, and those never fail. A name of one word
/// stays, since it may be the very subject, as `pdf` is.
fn job(skill: &Skill) -> Result<String> {
    let (name, purpose) = (spoken(&skill.name), writer::purpose(skill));
    let wish = "The person wants the assistant to do this job for them";
    Ok(match Vec::from_iter(name.split_whitespace().map(regex::escape)).as_slice() {
        [] | [_] => format!("Tool: {name}\n{wish}: \"{purpose}\""),
        words => {
            let mention = Regex::new(&format!(r"(?i)\b{}s?\b", words.join("[ _.-]")))?;
            format!("{wish}: \"{}\"", mention.replace_all(&purpose, "…"))
        }
    })
}

impl Batch {
    pub fn of_examples(skill: Arc<Skill>, count: usize) -> Self {
        let is_chinese = skill.description.contains(text::is_han);
        Self { subject: Subject::Skill(skill), glossary: None, count, is_chinese }
    }

    pub fn usual_requests(batches: &[Self]) -> usize {
        let glossaries = batches.iter().flat_map(|batch| &batch.glossary).map(Arc::as_ptr);
        batches.len() + HashSet::<_>::from_iter(glossaries).len()
    }

    pub fn most_requests(batches: &[Self]) -> usize {
        Self::usual_requests(batches) + (ATTEMPTS - 1) * batches.len()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    fn skill(&self) -> Option<&Skill> {
        match &self.subject {
            Subject::Skill(skill) | Subject::NearMiss(skill, _) => Some(skill),
            Subject::NoSkill(_) => None,
        }
    }

    fn asks(&self) -> Asks {
        Asks {
            aim: match &self.subject {
                Subject::Skill(_) => Aim::Skill,
                Subject::NearMiss(_, rival) => Aim::NearMiss(spoken(&rival.name)),
                Subject::NoSkill(_) => Aim::SmallTalk,
            },
            details: self.skill().map(required).unwrap_or_default(),
            from_instructions: self.glossary.is_none()
                && self.skill().is_some_and(|skill| !skill.body.trim().is_empty()),
            chinese: self.is_chinese,
        }
    }

    /// Shown another tool, a small writer writes for that one too, under this one's label.
    async fn need(&self, writer: &Writer) -> Result<String> {
        let skill = match &self.subject {
            Subject::Skill(skill) | Subject::NearMiss(skill, _) => skill,
            Subject::NoSkill(sample) => {
                return Ok(format!("No tool, from a manual that begins \"{sample}\""));
            }
        };
        let explained = match &self.glossary {
            Some(glossary) => glossary.explain(skill, writer).await?,
            None => None,
        };
        Ok(match explained {
            Some(wish) => format!("Tool: {}\n{wish}", spoken(&skill.name)),
            None if self.asks().from_instructions => job(skill)?,
            None => format!("Tool: {}", portrait(skill)),
        })
    }

    fn task(&self, need: &str, count: usize, avoided: &[String]) -> String {
        let task = self.asks().task(need, count);
        match &avoided[avoided.len().saturating_sub(MOST_SHOWN)..] {
            [] => task,
            shown => {
                format!("Already written: {}\n\n{task} Each is a new situation.", shown.join(" / "))
            }
        }
    }

    /// As many new ones as were asked for, or as the writer would give.
    pub async fn queries(&self, writer: &Writer, known: &mut Known) -> Result<Vec<String>> {
        // A query that has the tool's own name in it tests nothing.
        let names_the_tool = |query: &str| {
            self.skill().is_some_and(|skill| {
                skill.name.contains(['_', '-'])
                    && query.to_lowercase().contains(&skill.name.to_lowercase())
            })
        };
        let (need, asks) = (self.need(writer).await?, self.asks());
        let lessons = lessons::of_drafting(&asks);
        let (mut queries, mut given) = (Vec::new(), Vec::new());
        for _ in 0..ATTEMPTS {
            let missing = self.count - queries.len();
            if missing == 0 {
                break;
            }
            let reply = writer.ask(&lessons, self.task(&need, missing, &given)).await?;
            let lines = listing::messages_in(&reply, &asks.details)?;
            queries.extend(
                lines
                    .iter()
                    .filter(|query| !names_the_tool(query) && known.add(query))
                    .take(missing)
                    .cloned(),
            );
            given.extend(lines);
        }
        Ok(queries)
    }

    pub async fn cases(&self, writer: &Writer, known: &mut Known) -> Result<Vec<Case>> {
        let (expect, expect_not) = match &self.subject {
            Subject::Skill(skill) => (vec![skill.name.clone()], Vec::new()),
            Subject::NearMiss(skill, rival) => (vec![skill.name.clone()], vec![rival.name.clone()]),
            Subject::NoSkill(_) => Default::default(),
        };
        let labelled_by = Some(writer.name().to_owned());
        let case = |query: &String| Case {
            expect_not: expect_not.clone(),
            labelled_by: labelled_by.clone(),
            ..Case::new(query, expect.clone())
        };
        Ok(self.queries(writer, known).await?.iter().map(case).collect())
    }
}
