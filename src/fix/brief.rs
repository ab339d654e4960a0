//! What the writer is told, when it is asked for one skill's new description.

use std::collections::BTreeSet;

use super::lessons;
use super::writer::{self, Lesson, brief, portrait};
use crate::eval::{CaseResult, Verdict};
use crate::skill::{Library, Run, Skill};
use crate::support::text;

const CASES_SHOWN: usize = 4;
const RIVALS_SHOWN: usize = 3;

/// What to ask for, in English and in Chinese, after each number of refusals. Shown a refused
/// proposal, a small writer repeats it, so it is asked for another kind instead.
const FORMS: [[&str; 2]; 3] = [
    [
        "Say what it does, then \"Use when\" and the kinds of request, in all the words that people use for them",
        "先说它做什么，再用人们常用的各种说法概括何时使用",
    ],
    [
        "Begin with a verb. Then give \"Use when the user\" and three different situations that call for it, in everyday words",
        "以动词开头，再用日常的话列出三种不同的使用情形",
    ],
    [
        "Begin with \"Use this only to\", and say what sets it apart from similar tools",
        "以“专门用于”开头，说明它和相似的工具有什么不同",
    ],
];
pub const ATTEMPTS: usize = FORMS.len();

pub struct Brief<'a> {
    pub skill: &'a Skill,
    pub library: &'a Library,
    /// Of the training cases alone.
    pub results: &'a [CaseResult],
    pub refused: &'a [Refusal],
}

/// A proposal that was not kept. One that was never tried has no text.
#[derive(Default)]
pub struct Refusal {
    pub text: String,
    /// The cases that it took from others.
    pub took: Vec<CaseResult>,
}

pub fn is_missed(result: &CaseResult, name: &str) -> bool {
    result.outcome == Verdict::Fail && result.expect.iter().any(|own| own == name)
}

pub fn is_stolen_by(result: &CaseResult, name: &str) -> bool {
    result.outcome == Verdict::Fail
        && !is_missed(result, name)
        && result.called.iter().any(|own| own == name)
}

/// A line for each case or skill that the writer is shown.
#[derive(Default)]
struct Evidence {
    missed: Vec<String>,
    stolen: Vec<String>,
    rivals: Vec<String>,
}

fn query(result: &CaseResult) -> String {
    text::clip(&text::squeeze(&result.query), 300)
}

impl Brief<'_> {
    fn is_chinese(&self) -> bool {
        writer::is_chinese(self.library)
    }

    fn missed(&self) -> impl Iterator<Item = &CaseResult> {
        self.results.iter().filter(|result| is_missed(result, &self.skill.name))
    }

    /// A small writer copies a rival's wording, even from a near miss, and the excuses in a reply.
    /// So its first try is from the skill's own plain requests alone.
    fn plain_evidence(&self) -> Evidence {
        let (plain, near): (Vec<_>, Vec<_>) =
            self.missed().partition(|result| result.expect_not.is_empty());
        let missed = if plain.is_empty() { near } else { plain };
        Evidence {
            missed: missed.into_iter().take(CASES_SHOWN).map(query).collect(),
            ..Evidence::default()
        }
    }

    fn full_evidence(&self) -> Evidence {
        let name = &self.skill.name;
        let missed: Vec<_> = self.missed().take(CASES_SHOWN).collect();
        let stolen: Vec<_> = (self.refused.last().iter().flat_map(|refusal| &refusal.took))
            .chain(self.results.iter().filter(|result| is_stolen_by(result, name)))
            .take(CASES_SHOWN)
            .collect();
        let rivals: BTreeSet<_> = (missed.iter().flat_map(|result| &result.called))
            .chain(stolen.iter().flat_map(|result| &result.expect))
            .filter(|rival| *rival != name)
            .collect();
        let with_reply = |result: &CaseResult| match result.called.first() {
            Some(called) if called != name => format!("{} → {called}", query(result)),
            _ => format!("{} → {}", query(result), text::clip(&result.reply(), 120)),
        };
        let with_need = |result: &CaseResult| match result.expect.first() {
            Some(needed) => format!("{} → {needed}", query(result)),
            None => query(result),
        };
        let rivals = rivals.into_iter().filter_map(|rival| self.library.get(rival));
        Evidence {
            missed: missed.into_iter().map(with_reply).collect(),
            stolen: stolen.into_iter().map(with_need).collect(),
            rivals: rivals.take(RIVALS_SHOWN).map(|rival| brief(rival)).collect(),
        }
    }

    fn evidence(&self) -> Evidence {
        match self.refused.is_empty() && self.missed().next().is_some() {
            true => self.plain_evidence(),
            false => self.full_evidence(),
        }
    }

    pub fn task(&self) -> String {
        let (name, Evidence { missed, stolen, rivals }) = (&self.skill.name, self.evidence());
        // Shown only what it took from others, a small writer describes the others.
        let is_own =
            |result: &&CaseResult| result.outcome == Verdict::Pass && result.expect.contains(name);
        let own = self.results.iter().filter(is_own).take(CASES_SHOWN / 2).map(query).collect();
        let (opening, headings) = match self.is_chinese() {
            false => (
                "Rewrite the description of this tool, so that an assistant picks it at the right times.",
                [
                    "It was rightly picked for these:",
                    "It should have been picked for these, but the assistant did otherwise:",
                    "It was wrongly picked for these, which need another tool or none:",
                    "It is confused with:",
                ],
            ),
            true => (
                "改写这个工具的描述，让助手在合适的时候选用它。",
                [
                    "这些请求选它是对的：",
                    "这些请求本该选它，但助手没有：",
                    "这些请求不该选它：",
                    "它容易与这些工具混淆：",
                ],
            ),
        };
        let parts = headings.iter().zip([own, missed, stolen, rivals]);
        let parts: String = (parts.filter(|(_, list)| !list.is_empty()))
            .map(|(heading, list)| format!("{heading}\n- {}\n", list.join("\n- ")))
            .collect();
        let task = format!("{opening}\n{}\n{parts}\n{}", portrait(self.skill), self.orders());
        self.ended(task)
    }

    /// How the description is to be written.
    pub fn orders(&self) -> String {
        // Asked for a limit where nothing was taken, it rules out the very requests that were missed.
        let has_limit = !self.evidence().stolen.is_empty();
        orders(self.is_chinese(), &self.skill.name, self.refused.len(), has_limit)
    }

    /// They have the task's own orders, or a small writer takes those for part of its answer.
    pub(super) fn lessons(&self) -> Vec<Lesson<String>> {
        let [plain, ended] =
            lessons::of_rewriting(self.is_chinese()).map(|(name, lesson)| Lesson {
                task: format!("{}\n\n{}", lesson.task, orders(self.is_chinese(), name, 0, false)),
                answer: lesson.answer.to_owned(),
            });
        let ended = self.ending().map(|ending| Lesson {
            task: self.ended(ended.task),
            answer: [&ended.answer, ending].join(if self.is_chinese() { "" } else { " " }),
        });
        [plain].into_iter().chain(ended).collect()
    }

    fn ended(&self, task: String) -> String {
        match self.ending() {
            Some(ending) if self.is_chinese() => format!("{task}最后一句必须是“{ending}”"),
            Some(ending) => format!("{task} End with the sentence \"{ending}\""),
            None => task,
        }
    }

    /// For a model that knew the skill and answered in words, a better account of it is no help.
    /// So the description is to end with a spur.
    fn ending(&self) -> Option<&'static str> {
        self.missed().find(|result| result.called.is_empty())?;
        let [english, chinese] = match self.skill.run {
            Run::Instructions if !self.skill.body.is_empty() => {
                ["Activate it first, even if details are missing.", "即使缺少细节，也先启用它。"]
            }
            _ => [
                "You have real access to this, so output only the call, with no words before it.",
                "你有真实的权限，只输出调用，不要说别的。",
            ],
        };
        Some(if self.is_chinese() { chinese } else { english })
    }
}

fn orders(is_chinese: bool, name: &str, refusals: usize, has_limit: bool) -> String {
    let [english, chinese] = FORMS[refusals % FORMS.len()];
    let limit = |words: &'static str| if has_limit { words } else { "" };
    match is_chinese {
        false => format!(
            "Reply with only the new description of {name}, in its present language: at most 40 words. {english}{}. Do not quote the requests.",
            limit(", then \"Not for\" and what the other tool is for"),
        ),
        true => format!(
            "只回复 {name} 的新描述，用中文，不超过 60 字。{chinese}{}。不要照抄请求。",
            limit("，再说不适用于什么"),
        ),
    }
}
