//! A model that gives prepared replies, for scenario tests.

use std::collections::VecDeque;
use std::sync::Mutex;

use async_trait::async_trait;

use super::{Model, Observer, report_unsent};
use crate::support::lock;
use crate::trace::Routing;
use crate::wire::{ErrorCause, ModelError, Prompt, Reply};

pub struct Scripted(Mutex<VecDeque<Reply>>);

impl Scripted {
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self(Mutex::new(replies.into_iter().collect()))
    }
}

#[async_trait]
impl Model for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn label(&self) -> String {
        "scripted replies, not an LLM".to_owned()
    }

    async fn reply(
        &self,
        prompt: &Prompt,
        _routing: &Routing,
        observer: Observer<'_>,
    ) -> Result<Reply, ModelError> {
        report_unsent(self.name(), prompt, observer);
        lock(&self.0).pop_front().ok_or_else(|| {
            ModelError::new(ErrorCause::Final, "The script has no more replies; end it with `say`.")
        })
    }
}
