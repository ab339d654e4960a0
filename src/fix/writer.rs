//! The model that writes. Its requests carry no tools, and ask for plain text, which a small model can give.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};

use crate::eval::ReplyCache;
use crate::model::{Client, Model};
use crate::skill::{Library, Skill};
use crate::support::text;
use crate::wire::{Message, Prompt, Reply, Sampling};

/// An author who wrote less than this has not said what the skill is for.
const FEWEST_TOKENS: u64 = 12;

/// A task and its answer, shown as an earlier turn.
pub(super) struct Lesson<Text = &'static str> {
    pub task: Text,
    pub answer: Text,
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

    pub(super) async fn ask<Text: AsRef<str>>(
        &self,
        lessons: &[Lesson<Text>],
        task: String,
    ) -> Result<Reply> {
        let turn = |lesson: &Lesson<Text>| {
            let answer = Reply { text: lesson.answer.as_ref().into(), ..Reply::default() };
            [Message::User(lesson.task.as_ref().into()), Message::Assistant(Arc::new(answer))]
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

pub(super) fn is_terse(written: &str) -> bool {
    text::estimate_tokens(written) < FEWEST_TOKENS
}

fn signature(skill: &Skill) -> String {
    let parameters: Vec<_> = skill.properties().map(|(name, _)| name.as_str()).collect();
    match parameters.is_empty() {
        true => skill.name.clone(),
        false => format!("{}({})", skill.name, parameters.join(", ")),
    }
}

fn description(skill: &Skill) -> String {
    text::clip(&text::squeeze(&skill.description), 600)
}

/// Its description, and the start of its instructions.
pub(super) fn purpose(skill: &Skill) -> String {
    let instructions = text::clip(&text::squeeze(&skill.body), 400);
    format!("{} {instructions}", description(skill)).trim().to_owned()
}

/// A skill on one line, as a model is offered it.
pub(super) fn brief(skill: &Skill) -> String {
    format!("{}: {}", signature(skill), description(skill))
}

/// The same, with whatever else its author gave that tells what it does.
pub(super) fn portrait(skill: &Skill) -> String {
    format!("{}: {}", signature(skill), purpose(skill))
}

pub(super) fn unquoted(text: &str) -> &str {
    let pairs = [("```", "```"), ("\"", "\""), ("“", "”"), ("「", "」"), ("**", "**")];
    let inside = |(open, close): (&str, &str)| {
        text.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(close))
    };
    pairs.into_iter().find_map(inside).unwrap_or(text).trim()
}
