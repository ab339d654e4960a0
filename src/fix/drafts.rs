//! Has the writer make up requests: as cases, and as examples for the router.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;

use super::glossary::{self, Glossary, spoken};
use super::lessons::Asks;
use super::writer::{self, Writer, portrait};
use crate::eval::cases::Case;
use crate::skill::{Library, Skill, likeness};
use crate::support::text;
use crate::wire::{Reply, Stop};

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
        let glossary = place.filter(|_| glossary::is_terse(skill));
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

/// Without them, a model rightly asks before it calls. A small writer states them only if it has
/// made them up first.
fn required_details(skill: &Skill) -> Option<String> {
    let required =
        skill.properties().map(|(name, _)| name.clone()).filter(|name| skill.is_required(name));
    required.reduce(|names, name| format!("{names} and {name}"))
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
            details: self.skill().and_then(required_details).is_some(),
            near_misses: matches!(self.subject, Subject::NearMiss(..)),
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
        let language = if self.is_chinese { "Chinese" } else { "the language of the text above" };
        let mut task = format!("{need}\nWrite {count} user messages, in {language}.");
        match &self.subject {
            // Shown instructions, a small writer follows them, unless it has an occasion to ask on.
            Subject::Skill(_) if self.asks().from_instructions => {
                task += " Each asks the assistant to do that job, in few words and with another verb each time. Before each, make up its occasion in brackets.";
            }
            Subject::Skill(_) => {}
            // Asked for requests that resemble the rival's, a small writer writes the rival's.
            Subject::NearMiss(_, rival) => {
                let rival = spoken(&rival.name);
                task += &format!(
                    " Each asks for that, and says in passing that it is not about \"{rival}\"."
                );
            }
            Subject::NoSkill(_) => task += " Each is only thanks, a greeting or small talk.",
        }
        if let Some(names) = self.skill().and_then(required_details) {
            task += &format!(
                " Before each, make up its {names} in brackets, as a user would give it: a number, a name or a date. The message must state that."
            );
        }
        // Straight into Chinese, a small writer gives one sentence over and over.
        if self.is_chinese {
            task += " Before each, put it in English in brackets.";
        }
        if !avoided.is_empty() {
            let avoided = avoided[avoided.len().saturating_sub(MOST_SHOWN)..].join(" / ");
            task = format!("Already written: {avoided}\n\n{task} Each is a new situation.");
        }
        task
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
        let (need, lessons) = (self.need(writer).await?, self.asks().lessons());
        let (mut queries, mut given) = (Vec::new(), Vec::new());
        for _ in 0..ATTEMPTS {
            let missing = self.count - queries.len();
            if missing == 0 {
                break;
            }
            let lines = lines_of(&writer.ask(&lessons, self.task(&need, missing, &given)).await?);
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

/// Models number, quote and introduce their lists, or give JSON, whatever they are told. What is
/// in brackets has done its work once the message is written.
fn lines_of(reply: &Reply) -> Vec<String> {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"^(?:[-*•]\s+|\d+[.)]\s+|\d+[、．]\s*)?(?:\[[^\]]*[:：][^\]]*\]\s*)*(?:(?i:user|message|用户) ?\d*[:：]\s*)?",
        )
    });
    // Now and then the brackets land in the message, as in "Where is [order: 7]?".
    static NOTE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\[(\w+): ([^\]]+)\]"));
    let mut lines: Vec<_> = reply
        .text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("```"))
        .collect();
    if let Ok(listed) = serde_json::from_str::<Vec<String>>(&lines.concat()) {
        return listed
            .iter()
            .map(|query| text::squeeze(query))
            .filter(|query| !query.is_empty())
            .collect();
    }
    lines.truncate(lines.len().saturating_sub(usize::from(reply.stop() == Stop::Length)));
    let marked = |line: &str| MARKER.find(line).map_or(0, |marker| marker.end());
    let is_list = lines.iter().any(|line| marked(line) > 0);
    let entries = lines.into_iter().filter(|line| !is_list || marked(line) > 0);
    let queries = entries.map(|line| writer::unquoted(&line[marked(line)..]));
    queries
        .filter(|query| query.contains(char::is_alphanumeric) && !query.ends_with([':', '：']))
        .map(|query| NOTE.replace_all(query, "$1 $2").into())
        .collect()
}
