//! The model that answers when none is named. It is a small grammar, not an LLM. It acts only on a
//! request whose every word it has accounted for, and answers from the skills' results.

mod details;
mod grammar;
mod lexicon;
mod policy;
mod sentence;
mod when;
mod wording;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::civil::{Date, Time};
use serde::Deserialize;
use serde_json::json;

use self::details::Details;
use self::grammar::Dialogue;
use self::policy::{NextMove, Responder};
use self::sentence::Sentence;
use self::wording::Voice;
use super::office::Office;
use super::{BUILTINS, Meetings};
use crate::model::{Activity, Model, Observer, report_unsent};
use crate::router;
use crate::skill::LiveLibrary;
use crate::support::clock::Clock;
use crate::trace::Routing;
use crate::wire::{Delta, ErrorCause, Message, ModelError, Prompt, Reply, ToolCall};

/// The field of each reply that stores the `Dialogue`, so that the next turn can read it back.
const NOTES: &str = "facts";

pub struct Offline {
    pub meetings: Arc<Meetings>,
    pub library: LiveLibrary,
}

impl Offline {
    pub const NAME: &str = "offline";
}

#[async_trait]
impl Model for Offline {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn label(&self) -> String {
        "offline (rule-based, not an LLM)".to_owned()
    }

    async fn reply(
        &self,
        prompt: &Prompt,
        routing: &Routing,
        observer: Observer<'_>,
    ) -> Result<Reply, ModelError> {
        report_unsent(Self::NAME, prompt, observer);
        let unreadable = |error| ModelError::new(ErrorCause::Final, format!("{error:#}"));
        let (office, clock) = (&self.meetings.office().map_err(unreadable)?, &self.meetings.clock);
        let asked_at = prompt.messages.iter().rposition(|one| matches!(one, Message::User(_)));
        let (before, messages) = prompt.messages.split_at(asked_at.unwrap_or_default());
        let said = if let Some(Message::User(text)) = messages.first() { text } else { "" };
        let earlier = match before.last() {
            Some(Message::Assistant(reply)) => reply.echo.get(NOTES),
            _ => None,
        };
        let mut context =
            earlier.and_then(|notes| Dialogue::deserialize(notes).ok()).unwrap_or_default();
        let sentence = Sentence::read(said, office, clock.now().date());
        context.chinese = sentence.is_chinese(context.chinese);
        let absent = BUILTINS.into_iter().filter(|name| self.library.borrow().get(name).is_none());
        let voice =
            Voice { chinese: context.chinese, office, clock, absent: &Vec::from_iter(absent) };
        let offered = router::offered(&self.library.borrow(), routing);
        let mut turn = Responder { context, voice, offered, routing, messages, said: Vec::new() };
        let mut reply = Reply { provider: Self::NAME.into(), ..Reply::default() };
        match turn.next_move(&sentence) {
            NextMove::Call(skill, arguments) => reply.calls.push(ToolCall::new(&skill, &arguments)),
            NextMove::Say(text) => {
                observer(Activity::Received(Delta::Text(text.clone())));
                reply.text = text;
                reply.echo.insert(NOTES.into(), json!(turn.context));
            }
        }
        Ok(reply)
    }
}

/// What a request plainly names. For a move, it is the new day, start and room.
#[derive(Debug, Default, PartialEq)]
pub struct Named {
    pub day: Option<Date>,
    pub start: Option<Time>,
    pub room: Option<String>,
}

impl Named {
    /// Unknown words are ignored. A request with a negation, a choice, a zone or a series names nothing.
    pub fn read(said: &str, office: &Office, clock: &Clock) -> Self {
        let mut words = Sentence::read(said, office, clock.now().date());
        // "Without Bob" and "don't tell her" say nothing of the time, and nor does "now move it".
        words.take_all("Not (Person|Him|Them|Notify|Let|Invite)|Now|Event");
        let is_new = words.take(r"^.*? Move .*? To").is_some() || !words.has("Move");
        let is_day_qualified = words.has("Other (At|In|Article)* DAY|DAY (At|In|Article)* Other");
        let details = Details::take(&mut words, clock.now().datetime(), None);
        words.take_all("To");
        let is_plain =
            |pattern| is_new && !words.has(pattern) && !words.has("Not|If|Zone|Series|SPAN");
        Self {
            day: details.date().filter(|_| !is_day_qualified && is_plain("DAY|UnclearDay")),
            start: details.start().filter(|_| is_plain("HOUR|PART|Later|Earlier")),
            room: details.room.filter(|_| is_plain("Room")),
        }
    }
}
