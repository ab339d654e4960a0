//! Has the writer make up requests: as cases, and as examples for the router.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;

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
    count: usize,
    is_chinese: bool,
}

enum Subject {
    Skill(Arc<Skill>),
    /// For the first, with words of the second.
    NearMiss(Arc<Skill>, Arc<Skill>),
    /// With the names of some that must not be needed.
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
    let batch = |(subject, count)| Batch { subject, count, is_chinese };
    subjects.into_iter().filter(|(_, count)| *count > 0).map(batch).collect()
}

/// Without them, a model rightly asks before it calls.
fn required_details(skill: &Skill) -> Option<String> {
    let required =
        skill.properties().map(|(name, _)| name.clone()).filter(|name| skill.is_required(name));
    required.reduce(|names, name| format!("{names}`, `{name}"))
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
        let say =
            |english: String, chinese: String| if self.is_chinese { chinese } else { english };
        // Shown another tool, a small writer writes for that one too, under this one's label.
        let spoken = |skill: &Skill| skill.name.replace(['_', '-', '.'], " ");
        let subject = match &self.subject {
            Subject::Skill(skill) | Subject::NearMiss(skill, _) => {
                let about = portrait(skill);
                let manner = match &self.subject {
                    Subject::NearMiss(_, rival) => {
                        let (own, rival) = (spoken(skill), spoken(rival));
                        say(
                            format!(
                                ". Each first says that it is not about \"{rival}\", and then asks to {own}."
                            ),
                            format!("。每条先说明不是要“{rival}”，再提出需要这个工具的请求。"),
                        )
                    }
                    _ => say(
                        ", each for another reason and in other words.".into(),
                        "，原因和说法各不相同。".into(),
                    ),
                };
                let details = required_details(skill).map(|names| {
                    say(
                        format!(" Put a made-up value for `{names}` in each."),
                        format!("每条都要带上虚构的 `{names}` 的值。"),
                    )
                });
                let details = details.unwrap_or_default();
                say(
                    format!(
                        "An assistant has this tool:\n{about}\n\nWrite {count} messages from users who need it{manner}{details}"
                    ),
                    format!(
                        "助手有这个工具：\n{about}\n\n写 {count} 条需要它的用户消息{manner}{details}"
                    ),
                )
            }
            Subject::NoSkill(others) => say(
                format!(
                    "An assistant has these tools: {others}.\n\nWrite {count} different messages from users that need no tool at all, such as thanks or small talk."
                ),
                format!(
                    "助手有这些工具：{others}。\n\n写 {count} 条完全不需要工具的用户消息，例如道谢或闲聊。"
                ),
            ),
        };
        let (form, avoid) = match self.is_chinese {
            false => (
                "Use under 15 words each, in the language of the description. Users do not know of tools. Give one message a line, and nothing else.",
                "Do not repeat these:",
            ),
            true => (
                "用中文，每条不超过 25 字。用户不知道有工具。每行一条，不要写别的。",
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
                skill.name.contains(['_', '-'])
                    && query.to_lowercase().contains(&skill.name.to_lowercase())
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
