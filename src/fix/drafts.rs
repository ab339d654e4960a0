//! Has the writer make up requests: as cases, and as examples for the router.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;

use super::need::{Need, spoken};
use super::writer::{self, Writer};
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
    need: Need,
    count: usize,
    is_chinese: bool,
}

enum Subject {
    Skill(Arc<Skill>),
    /// For the first, with words of the second.
    NearMiss(Arc<Skill>, Arc<Skill>),
    NoSkill,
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
    let mut subjects = Vec::new();
    for skill in chosen {
        let rival = library
            .position(&skill.name)
            .and_then(|at| nearest[at])
            .map(|found| library.skills[found.index].clone());
        let near = if rival.is_some() { count / 3 } else { 0 };
        subjects.push((Subject::Skill(skill.clone()), count - near));
        subjects.extend(rival.map(|rival| (Subject::NearMiss(skill.clone(), rival), near)));
    }
    subjects.push((Subject::NoSkill, count.div_ceil(2)));
    let batch = |(subject, count)| {
        let need = match &subject {
            Subject::Skill(skill) | Subject::NearMiss(skill, _) => {
                Need::of(skill, library, is_chinese)
            }
            Subject::NoSkill => Need::none_of(library, is_chinese),
        };
        Batch { subject, need, count, is_chinese }
    };
    subjects.into_iter().filter(|(_, count)| *count > 0).map(batch).collect()
}

/// Without them, a model rightly asks before it calls.
fn required_details(skill: &Skill) -> Option<String> {
    let required =
        skill.properties().map(|(name, _)| name.clone()).filter(|name| skill.is_required(name));
    required.reduce(|names, name| format!("{names} and {name}"))
}

impl Batch {
    pub fn of_examples(skill: Arc<Skill>, count: usize) -> Self {
        let is_chinese = skill.description.contains(text::is_han);
        Self {
            need: Need::stated(&skill, is_chinese),
            subject: Subject::Skill(skill),
            count,
            is_chinese,
        }
    }

    /// The cache explains a skill again for its near misses.
    pub fn usual_requests(batches: &[Self]) -> usize {
        let first = batches.iter().filter(|batch| matches!(batch.subject, Subject::Skill(_)));
        batches.len() + first.map(|batch| batch.need.requests()).sum::<usize>()
    }

    pub fn most_requests(batches: &[Self]) -> usize {
        batches.iter().map(|batch| ATTEMPTS + batch.need.requests()).sum()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    fn skill(&self) -> Option<&Skill> {
        match &self.subject {
            Subject::Skill(skill) | Subject::NearMiss(skill, _) => Some(skill),
            Subject::NoSkill => None,
        }
    }

    fn task(&self, need: &str, count: usize, avoided: &[String]) -> String {
        let say =
            |english: String, chinese: String| if self.is_chinese { chinese } else { english };
        let wanted = match &self.subject {
            Subject::Skill(skill) => {
                // An explanation alone can lose the subject.
                let own = (self.need.requests() > 0).then(|| format!(" ({})", spoken(skill)));
                let own = own.unwrap_or_default();
                say(
                    format!(
                        "Write {count} chat messages in which a user asks for that{own}, each in other words."
                    ),
                    format!(
                        "写 {count} 条用户为此{own}向助手提出的请求或问题，说法和细节各不相同。"
                    ),
                )
            }
            Subject::NearMiss(skill, rival) => {
                let (own, rival) = (spoken(skill), spoken(rival));
                say(
                    format!(
                        "Write {count} chat messages in which a user asks for that ({own}). Each says in passing that they do not want to \"{rival}\"."
                    ),
                    format!(
                        "写 {count} 条用户为此（{own}）向助手提出的请求。每条顺便说明不是要“{rival}”。"
                    ),
                )
            }
            Subject::NoSkill => say(
                format!(
                    "Write {count} different messages from users that need no tool at all, such as thanks or small talk."
                ),
                format!("写 {count} 条完全不需要工具的用户消息，例如道谢或闲聊。"),
            ),
        };
        let form = say(
            " Use under 15 words each, in the language above. Users do not know of tools. Give a numbered list, and nothing else.".into(),
            "用中文，每条不超过 25 字。用户不知道有工具。只给编号列表。".into(),
        );
        // This comes last, where a small writer heeds it.
        let details = self.skill().and_then(required_details).map(|names| {
            say(
                format!(" Every message must state a made-up {names} number or name."),
                format!("每条都要带上虚构的 {names} 的值。"),
            )
        });
        let avoided = avoided[avoided.len().saturating_sub(MOST_SHOWN)..].join("\n");
        let avoid = (!avoided.is_empty()).then(|| {
            say(
                format!("\nDo not repeat these:\n{avoided}"),
                format!("\n不要重复这些：\n{avoided}"),
            )
        });
        format!(
            "{need}\n\n{wanted}{form}{}{}",
            details.unwrap_or_default(),
            avoid.unwrap_or_default()
        )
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
        let need = self.need.text(writer).await?;
        let (mut queries, mut given) = (Vec::new(), Vec::new());
        for _ in 0..ATTEMPTS {
            let missing = self.count - queries.len();
            if missing == 0 {
                break;
            }
            let lines = lines_of(&writer.ask(self.task(&need, missing, &given)).await?);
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
            Subject::NoSkill => Default::default(),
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

/// Models number, quote and introduce their lists, or give JSON, whatever they are told.
fn lines_of(reply: &Reply) -> Vec<String> {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"^(?:[-*•]\s+|\d+[.)]\s+|\d+[、．]\s*)?(?:(?i:user|message|用户) ?\d*[:：]\s*)?",
        )
    });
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
        .map(str::to_owned)
        .collect()
}
