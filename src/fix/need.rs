//! Tells the writer what its made-up requests are to ask for.

use anyhow::Result;

use super::writer::{Writer, portrait};
use crate::skill::{Library, Skill};
use crate::support::text;

/// An author who wrote less than this has not said what the skill is for.
const FEWEST_TOKENS: u64 = 12;
const NAMES_SHOWN: usize = 12;

pub enum Need {
    /// In the author's words.
    Stated(String),
    /// Given a name and a few words, a small writer echoes them, and such requests never fail. So
    /// it is first asked this, and then writes from its own answer.
    Unexplained { question: String },
}

impl Need {
    /// Shown another tool, a small writer writes for that one too, under this one's label.
    pub fn stated(skill: &Skill, is_chinese: bool) -> Self {
        let opening =
            if is_chinese { "助手有这个工具：" } else { "An assistant has this tool:" };
        Self::Stated(format!("{opening}\n{}", portrait(skill)))
    }

    /// The question leaves out the skill's own description, which is what is under test. The names
    /// tell the library's field, and one description its language.
    pub fn of(skill: &Skill, library: &Library, is_chinese: bool) -> Self {
        let written =
            text::estimate_tokens(&skill.description) + text::estimate_tokens(&skill.body);
        let (names, words) = (names(library), spoken(skill));
        match library.available().next() {
            Some(first) if written < FEWEST_TOKENS && words.contains(' ') => {
                let sample = text::clip(&text::squeeze(&first.description), 60);
                let question = format!(
                    "An API has the functions {names}. Its manual begins \"{sample}\"\nFirst put \"Language:\" and the manual's language. Then explain \"{words}\" to a child in one sentence: what does a person want when they ask for it? Begin that with \"The person wants\"."
                );
                Self::Unexplained { question }
            }
            _ => Self::stated(skill, is_chinese),
        }
    }

    pub fn none_of(library: &Library, is_chinese: bool) -> Self {
        Self::Stated(match is_chinese {
            false => format!("An assistant has these tools: {}.", names(library)),
            true => format!("助手有这些工具：{}。", names(library)),
        })
    }

    pub fn requests(&self) -> usize {
        usize::from(matches!(self, Self::Unexplained { .. }))
    }

    pub async fn text(&self, writer: &Writer) -> Result<String> {
        Ok(match self {
            Self::Stated(text) => text.clone(),
            Self::Unexplained { question } => {
                text::clip(&writer.ask(question.clone()).await?.text, 400)
            }
        })
    }
}

fn names(library: &Library) -> String {
    let names = library.available().take(NAMES_SHOWN).map(|skill| skill.name.as_str());
    names.collect::<Vec<_>>().join(", ")
}

pub fn spoken(skill: &Skill) -> String {
    skill.name.replace(['_', '-', '.'], " ")
}
