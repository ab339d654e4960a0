//! The model that writes. Its requests carry no tools, and ask for plain text, which a small model can give.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};

use crate::eval::ReplyCache;
use crate::model::{Client, Model};
use crate::skill::{Library, Skill};
use crate::support::text;
use crate::wire::{Message, Prompt, Reply, Sampling};

/// A task and its answer, shown as an earlier turn.
pub(super) struct Lesson {
    pub task: &'static str,
    pub answer: &'static str,
}

pub struct Writer {
    model: Arc<Client>,
    cache: ReplyCache,
    sent: AtomicUsize,
    tokens: AtomicUsize,
}

impl Writer {
    pub fn new(model: Arc<Client>, cache: ReplyCache) -> Self {
        Self { model, cache, sent: AtomicUsize::new(0), tokens: AtomicUsize::new(0) }
    }

    pub fn name(&self) -> &str {
        self.model.name()
    }

    /// How many requests the cache did not answer.
    pub fn sent(&self) -> usize {
        self.sent.load(Ordering::Relaxed)
    }

    pub fn tokens(&self) -> usize {
        self.tokens.load(Ordering::Relaxed)
    }

    pub(super) async fn ask(&self, lessons: &[Lesson], task: String) -> Result<Reply> {
        let turn = |lesson: &Lesson| {
            let answer = Reply { text: lesson.answer.into(), ..Reply::default() };
            [Message::User(lesson.task.into()), Message::Assistant(Arc::new(answer))]
        };
        let messages = lessons.iter().flat_map(turn).chain([Message::User(task)]).collect();
        let prompt = Prompt { messages, ..Prompt::default() };
        let asked = self
            .cache
            .reply(&self.model, &self.model.prepare(&prompt, Sampling::Streamed), 0)
            .await;
        if !matches!(asked, Ok((_, true))) {
            self.sent.fetch_add(1, Ordering::Relaxed);
            self.tokens.fetch_add(
                asked.as_ref().map_or(0, |(reply, _)| reply.usage.total() as usize),
                Ordering::Relaxed,
            );
        }
        let (reply, _) = asked.with_context(|| format!("the writer, {}, failed", self.name()))?;
        // Some servers leave the thinking in the text.
        let text = reply.text.rsplit("</think>").next().unwrap_or_default().trim().to_owned();
        Ok(Reply { text, ..reply })
    }
}

/// A small model must be told so, or it writes English.
pub(super) fn is_chinese(library: &Library) -> bool {
    let chinese = library.skills.iter().filter(|skill| skill.description.contains(text::is_han));
    chinese.count() * 2 > library.skills.len()
}

/// A skill on one line, with whatever its author gave that tells what it does.
pub(super) fn brief(skill: &Skill) -> String {
    let parameters: Vec<_> = skill.properties().map(|(name, _)| name.as_str()).collect();
    let parameters =
        if parameters.is_empty() { String::new() } else { format!("({})", parameters.join(", ")) };
    format!("{}{parameters}: {}", skill.name, text::clip(&text::squeeze(&skill.description), 600))
}

/// The same, with the start of its instructions.
pub(super) fn portrait(skill: &Skill) -> String {
    format!("{} {}", brief(skill), text::clip(&text::squeeze(&skill.body), 400))
        .trim_end()
        .to_owned()
}

pub(super) fn unquoted(text: &str) -> &str {
    let pairs = [("```", "```"), ("\"", "\""), ("“", "”"), ("「", "」"), ("**", "**")];
    let inside = |(open, close): (&str, &str)| {
        text.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(close))
    };
    pairs.into_iter().find_map(inside).unwrap_or(text).trim()
}
