//! Tells the writer what its made-up requests are to ask for.

use anyhow::Result;
use tokio::sync::OnceCell;

use super::writer::{Writer, portrait};
use crate::skill::{Library, Skill};
use crate::support::text;

/// An author who wrote less than this has not said what the skill is for.
const FEWEST_TOKENS: u64 = 12;
const NAMES_SHOWN: usize = 12;

pub enum Need {
    Stated(String),
    /// Given a name and a few words, a small writer echoes them, and such requests rarely fail. So
    /// it is first asked `question`, and then writes from its own answer.
    Unexplained {
        name: String,
        question: String,
        answer: OnceCell<String>,
    },
}

impl Need {
    /// Shown another tool, a small writer writes for that one too, under this one's label.
    pub fn stated(skill: &Skill) -> Self {
        Self::Stated(format!("Tool: {}", portrait(skill)))
    }

    /// The question rests on the name, since the description is what is under test. The other names
    /// tell the library's field, and its first description the language.
    pub fn of(skill: &Skill, library: &Library) -> Self {
        let written =
            text::estimate_tokens(&skill.description) + text::estimate_tokens(&skill.body);
        let (names, name) = (names(library), spoken(skill));
        match library.available().next() {
            Some(first) if written < FEWEST_TOKENS && name.contains(' ') => {
                let sample = text::clip(&text::squeeze(&first.description), 60);
                let question = format!(
                    "An API has the functions {names}. Its manual begins \"{sample}\"\nFirst put \"Language:\" and the manual's language. Then explain \"{name}\" to a child in one sentence: what does a person want when they ask for it, and not for one of the others? Begin that with \"The person wants\"."
                );
                Self::Unexplained { name, question, answer: OnceCell::new() }
            }
            _ => Self::stated(skill),
        }
    }

    pub fn none_of(library: &Library) -> Self {
        let first = library.available().next().map(|skill| skill.description.as_str());
        let sample = text::clip(&text::squeeze(first.unwrap_or_default()), 60);
        Self::Stated(format!("No tool, from a manual that begins \"{sample}\""))
    }

    pub fn requests(&self) -> usize {
        usize::from(matches!(self, Self::Unexplained { .. }))
    }

    pub async fn text(&self, writer: &Writer) -> Result<String> {
        Ok(match self {
            Self::Stated(text) => text.clone(),
            Self::Unexplained { name, question, answer } => {
                let ask = async || anyhow::Ok(writer.ask(&[], question.clone()).await?.text);
                let answer = text::squeeze(answer.get_or_try_init(ask).await?);
                format!("Tool: {name}\n{}", text::clip(&answer, 400))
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
