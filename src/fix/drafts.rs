//! Has the writer make up requests: as cases, and as examples for the router.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;

use super::writer::{self, Writer, brief, portrait};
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
    count: usize,
    is_chinese: bool,
}

enum Subject {
    Skill(Arc<Skill>),
    /// For the first, in words that suggest the second.
    NearMiss(Arc<Skill>, Arc<Skill>),
    /// The names of some that must not be needed.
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
    let names: Vec<_> =
        library.available().take(MOST_SHOWN).map(|skill| skill.name.as_str()).collect();
    subjects.push((Subject::NoSkill(names.join(", ")), count.div_ceil(2)));
    subjects
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(subject, count)| Batch { subject, count, is_chinese })
        .collect()
}

impl Batch {
    pub fn of_examples(skill: Arc<Skill>, count: usize) -> Self {
        let is_chinese = skill.description.contains(text::is_han);
        Self { subject: Subject::Skill(skill), count, is_chinese }
    }

    pub fn most_requests(batches: &[Self]) -> usize {
        batches.len() * ATTEMPTS
    }

    pub fn count(&self) -> usize {
        self.count
    }

    fn task(&self, count: usize, avoided: &[String]) -> String {
        let (subject, form, avoid) = match self.is_chinese {
            false => (
                match &self.subject {
                    Subject::Skill(skill) => format!(
                        "An assistant has this tool:\n{}\n\nWrite {count} different messages from users who need that tool. Vary the wording, and give the details that it needs.",
                        portrait(skill)
                    ),
                    Subject::NearMiss(skill, rival) => format!(
                        "An assistant has this tool:\n{}\nIt is easily confused with:\n{}\n\nWrite {count} different messages from users who need {}, and not {}, though they sound a little like it.",
                        portrait(skill),
                        brief(rival),
                        skill.name,
                        rival.name
                    ),
                    Subject::NoSkill(names) => format!(
                        "An assistant has these tools: {names}.\n\nWrite {count} different messages from users that need no tool at all, such as thanks, small talk or a question of general knowledge."
                    ),
                },
                "Write as real users talk, briefly, in the language of the description, and never name a tool. Give one message a line, and nothing else.",
                "Do not repeat these:",
            ),
            true => (
                match &self.subject {
                    Subject::Skill(skill) => format!(
                        "助手有这个工具：\n{}\n\n写 {count} 条需要这个工具的用户消息，说法各不相同，并带上所需的细节。",
                        portrait(skill)
                    ),
                    Subject::NearMiss(skill, rival) => format!(
                        "助手有这个工具：\n{}\n它容易与下面的工具混淆：\n{}\n\n写 {count} 条需要 {}、而不需要 {} 的用户消息，但听起来与后者有点像。",
                        portrait(skill),
                        brief(rival),
                        skill.name,
                        rival.name
                    ),
                    Subject::NoSkill(names) => format!(
                        "助手有这些工具：{names}。\n\n写 {count} 条完全不需要工具的用户消息，例如道谢、闲聊或常识问题。"
                    ),
                },
                "用中文，像真实用户那样简短地说，不要提到工具名。每行一条，不要写别的。",
                "不要重复这些：",
            ),
        };
        let avoided = &avoided[avoided.len().saturating_sub(MOST_SHOWN)..];
        let avoid = if avoided.is_empty() {
            String::new()
        } else {
            format!("\n{avoid}\n{}", avoided.join("\n"))
        };
        format!("{subject} {form}{avoid}")
    }

    /// As many new ones as were asked for, or as the writer would give.
    pub async fn queries(&self, writer: &Writer, known: &mut Known) -> Result<Vec<String>> {
        // A query that has the tool's own name in it tests nothing.
        let names_the_tool = |query: &str| match &self.subject {
            Subject::Skill(skill) | Subject::NearMiss(skill, _) => {
                skill.name.contains(['_', '-']) && query.contains(&skill.name)
            }
            Subject::NoSkill(_) => false,
        };
        let (mut queries, mut given) = (Vec::new(), Vec::new());
        for _ in 0..ATTEMPTS {
            let missing = self.count - queries.len();
            if missing == 0 {
                break;
            }
            let lines = lines_of(&writer.ask(self.task(missing, &given)).await?);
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
