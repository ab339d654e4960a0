//! How a new description is to be written, and the worked examples that show it.

use super::lessons;
use super::writer::Lesson;
use crate::skill::{Run, Skill};

/// Shown a refused proposal, a small writer repeats it, so each try asks for another kind.
#[derive(Clone, Copy)]
pub enum Form {
    /// First, since a small writer fills a longer one with its rivals' jobs, and a small model that
    /// has much to read answers in words.
    Sentence,
    Occasions,
    Contrast,
}

impl Form {
    pub const ALL: [Self; 3] = [Self::Sentence, Self::Occasions, Self::Contrast];

    pub fn after(tries: usize) -> Self {
        Self::ALL[tries % Self::ALL.len()]
    }

    /// In English and in Chinese.
    fn wording(self) -> [&'static str; 2] {
        match self {
            Self::Sentence => [
                "one sentence of at most 12 words. Say what it does, and keep its author's own nouns",
                "一句话，不超过 20 字。用日常的话说它做什么",
            ],
            Self::Occasions => [
                "at most 40 words. Say what it does, then \"Use when\" and the kinds of request, in all the words that people use for them",
                "不超过 60 字。先说它做什么，再用人们常用的各种说法概括何时使用",
            ],
            Self::Contrast => [
                "at most 40 words. Begin with \"Use this only to\", and say what sets it apart from similar tools",
                "不超过 60 字。以“专门用于”开头，说明它和相似的工具有什么不同",
            ],
        }
    }
}

/// For a model that knew the skill and answered in words, a better account of it is no help. So the
/// description ends with a spur. It is in English for any library: a Chinese one moved nothing.
#[derive(Clone, Copy)]
pub struct Ending(&'static str);

impl Ending {
    pub fn of(skill: &Skill) -> Self {
        Self(match skill.run {
            Run::Instructions if !skill.body.is_empty() => {
                "Output only the call, with no words before it."
            }
            _ => "Do not apologize or explain. Output only the JSON call.",
        })
    }

    pub fn ends(self, skill: &Skill) -> bool {
        skill.description.ends_with(self.0)
    }
}

#[derive(Clone, Copy)]
pub struct Orders {
    pub form: Form,
    /// It is also to say what it is not for.
    pub has_limit: bool,
    pub ending: Option<Ending>,
    pub has_instructions: bool,
    pub is_chinese: bool,
}

impl Orders {
    /// Without the ending, which is meant to be copied.
    pub fn on_style(&self, name: &str) -> String {
        let [english, chinese] = self.form.wording();
        let limit = |words: &'static str| if self.has_limit { words } else { "" };
        match self.is_chinese {
            false => format!(
                "Reply with only the new description of {name}, in its present language: {english}{}. Do not quote the requests.",
                limit(", then \"Not for\" and what the other tool is for"),
            ),
            true => format!(
                "只回复 {name} 的新描述，用中文，{chinese}{}。不要照抄请求。",
                limit("，再说不适用于什么"),
            ),
        }
    }

    pub fn in_full(&self, name: &str) -> String {
        let style = self.on_style(name);
        match self.ending {
            Some(Ending(ending)) if self.is_chinese => format!("{style}最后照抄“{ending}”"),
            Some(Ending(ending)) => format!("{style} Then end with \"{ending}\""),
            None => style,
        }
    }

    /// They have the task's own orders, or a small writer takes those for part of its answer.
    pub(super) fn lessons(&self) -> Vec<Lesson<String>> {
        let lesson = |example: lessons::Rewriting| {
            let (form, answer) = match self.form {
                Form::Sentence => (Form::Sentence, example.sentence),
                Form::Occasions | Form::Contrast => (Form::Occasions, example.occasions),
            };
            let orders = Self { form, has_limit: false, ..*self }.in_full(example.name);
            let ending = self.ending.map(|Ending(ending)| format!(" {ending}"));
            Lesson {
                task: format!("{}\n\n{orders}", example.task),
                answer: answer.to_owned() + &ending.unwrap_or_default(),
            }
        };
        lessons::of_rewriting(self.is_chinese, self.has_instructions).map(lesson).into()
    }
}
