//! A reply that another agent has yet to get.

use anyhow::{Result, bail, ensure};
use ratatui::Frame;
use ratatui::layout::Rect;
use serde_json::Value;

use super::{Overlay, Place, Reaction, TextPrompt, open};
use crate::support::formats;
use crate::support::text::{clip, pairs, visible_json, visible_line};
use crate::trace::{Answer, Proposal};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::frame::{paint, window};
use crate::tui::widgets::text::{self, plain};

/// It holds the reply's call, or `None` if the reply is only text.
pub struct HeldView(pub Option<Proposal>);

fn edit(call: &Proposal) -> Result<Reaction> {
    // A custom tool takes free text.
    let (shown, is_json) = match &call.arguments {
        Value::String(text) if !text.trim_start().starts_with('{') && !text.is_empty() => {
            (text.clone(), false)
        }
        Value::String(broken) => (broken.clone(), true),
        arguments => (visible_json(&format!("{arguments:#}")), true),
    };
    open(TextPrompt::new(
        &format!("The arguments that the agent gets for {}", call.skill),
        &shown,
        move |_, typed| {
            let arguments = if is_json { formats::json(typed)? } else { Value::from(typed) };
            ensure!(!is_json || arguments.is_object(), "The arguments must be a JSON object.");
            Ok(Reaction::Answer(Answer::Edit { arguments }))
        },
    ))
}

impl Overlay for HeldView {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Held]
    }

    fn offers(&self, action: Action, _view: &ViewState) -> bool {
        self.0.is_some() || ![Action::Edit, Action::Deny].contains(&action)
    }

    fn act(&mut self, action: Action, _view: &mut ViewState) -> Result<Reaction> {
        match (action, &self.0) {
            (Action::Approve, _) => Ok(Reaction::Answer(Answer::Approve)),
            (Action::Continue, _) => Ok(Reaction::Answer(Answer::Continue)),
            (Action::Edit, Some(call)) => edit(call),
            (Action::Deny, Some(_)) => open(TextPrompt::new(
                "The message that the agent gets in place of the call",
                "",
                |_, message| {
                    let reason = Some(message.to_owned()).filter(|message| !message.is_empty());
                    Ok(Reaction::Answer(Answer::Deny { reason }))
                },
            )),
            (Action::Edit | Action::Deny, None) => bail!("This reply has no call to change."),
            (Action::Back, _) => {
                bail!("The agent is waiting: s passes the reply on, and x replaces its call.")
            }
            _ => Ok(Reaction::Stay),
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let (title, detail) = match &self.0 {
            Some(call) => (
                format!("Held: {}", call.skill),
                format!("{}. {}", call.effect, pairs(&call.arguments)),
            ),
            None => (
                "Held: the answer".into(),
                "The agent has yet to get this reply, which has no call.".into(),
            ),
        };
        let inner = window(frame, area, &title, "the agent is waiting", &view.theme);
        let detail = plain(visible_line(&clip(&detail, 1000)));
        paint(frame, inner, text::wrap_at_most(detail, inner.width.into(), 0, inner.height.into()));
    }

    fn place(&self) -> Place {
        Place::Dock(4)
    }
}
