//! The exact request and response of each model call.

use anyhow::{Context, Result};
use ratatui::Frame;
use ratatui::layout::Rect;
use serde_json::json;

use super::pager::Pager;
use super::{Overlay, Reaction, changes};
use crate::support::text::duration;
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::state::transcript::Response;
use crate::tui::widgets::text::{self, Row, row};
use crate::tui::widgets::values;

#[derive(Clone, Copy)]
enum InspectorPage {
    Request,
    Reply,
    RawResponse,
    Changes,
}

pub struct Inspector {
    index: usize,
    part: InspectorPage,
    page: Pager,
    /// The page is made again when the response arrives.
    was_awaited: bool,
}

impl Inspector {
    pub fn new(view: &ViewState) -> Result<Self> {
        let last =
            view.shown().exchanges.len().checked_sub(1).context("No request has been made yet.")?;
        Ok(Self::at(
            view,
            view.selected_call().and_then(|call| call.exchange).unwrap_or(last),
            InspectorPage::Request,
        ))
    }

    fn at(view: &ViewState, index: usize, part: InspectorPage) -> Self {
        let (exchanges, theme) = (&view.shown().exchanges, &view.theme);
        let exchange = &exchanges[index];
        let target = exchange.request.url.as_ref().map_or_else(
            || match exchange.request.is_recorded {
                true => format!(
                    "Recorded from another agent, over {}",
                    exchange.request.protocol.name()
                ),
                false => {
                    format!("{}: nothing was sent; a server would get this", exchange.request.model)
                }
            },
            |url| format!("POST {url}"),
        );
        let as_json =
            |value: &serde_json::Value| (format!("{value:#}"), values::json(value, theme));
        let as_text = |raw: &str| (raw.to_owned(), text::lines(raw, Default::default()));
        let (status, (source, body)) = match (part, &exchange.response) {
            (InspectorPage::Request, _) => (target, as_json(&exchange.request.body.to_value())),
            (InspectorPage::Changes, _) => match index.checked_sub(1) {
                Some(before) => {
                    let (offer, diff) =
                        changes::between(&exchanges[before].request, &exchange.request);
                    let rows = text::diff(&diff, theme);
                    (offer, (diff, rows))
                }
                None => ("This is the first request.".to_owned(), as_text("")),
            },
            (_, Response::Awaited) => ("No response has come.".to_owned(), as_text("")),
            (_, Response::Failed { message, raw }) => (message.clone(), as_text(raw)),
            (InspectorPage::RawResponse, Response::Replied(reply, _)) => {
                ("The response, byte for byte".to_owned(), as_text(&reply.raw))
            }
            (InspectorPage::Reply, Response::Replied(reply, millis)) => {
                let mut assembled = json!({"content": reply.text, "reasoning": reply.reasoning, "tool_calls": reply.calls, "finish_reason": reply.finish_reason, "usage": reply.usage});
                if !reply.blocks.is_empty() {
                    assembled["blocks"] = json!(reply.blocks);
                }
                (
                    format!("{} in {}", reply.usage.describe(), duration(*millis)),
                    as_json(&assembled),
                )
            }
        };
        let title = format!(
            "Inspector · model call {} of {} · {}",
            index + 1,
            exchanges.len(),
            ["request", "response", "raw response", "changes"][part as usize]
        );
        let page = Pager::new(
            title,
            [row(status, theme.dim), Row::default()].into_iter().chain(body).collect(),
        )
        .copying(source);
        Self { index, part, page, was_awaited: matches!(exchange.response, Response::Awaited) }
    }
}

impl Overlay for Inspector {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Inspector, Scope::Motion]
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        let Some(exchange) = view.shown().exchanges.get(self.index) else {
            return Ok(Reaction::Close);
        };
        match action {
            Action::Left => *self = Self::at(view, self.index.saturating_sub(1), self.part),
            Action::Right => {
                *self = Self::at(
                    view,
                    (self.index + 1).min(view.shown().exchanges.len() - 1),
                    self.part,
                )
            }
            Action::Toggle => {
                *self = Self::at(
                    view,
                    self.index,
                    [
                        InspectorPage::Reply,
                        InspectorPage::RawResponse,
                        InspectorPage::Changes,
                        InspectorPage::Request,
                    ][self.part as usize],
                )
            }
            Action::Compare => *self = Self::at(view, self.index, InspectorPage::Changes),
            Action::Why | Action::Pin => {
                view.chosen_step = Some(self.index);
                return Ok(Reaction::Run(action, String::new()));
            }
            Action::CopyCurl => {
                view.copy("the curl command", &view.session.curl(&exchange.request)?)?
            }
            other => return self.page.act(other, view),
        }
        Ok(Reaction::Stay)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        if self.was_awaited
            && view
                .shown()
                .exchanges
                .get(self.index)
                .is_some_and(|exchange| !matches!(exchange.response, Response::Awaited))
        {
            self.page.replace(Self::at(view, self.index, self.part).page);
            self.was_awaited = false;
        }
        self.page.draw(frame, area, view);
    }
}
