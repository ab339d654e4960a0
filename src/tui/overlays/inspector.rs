//! The exact request and response of each model call.

use anyhow::{Context, Result};
use ratatui::Frame;
use ratatui::layout::Rect;
use serde_json::json;

use super::pager::Pager;
use super::{Overlay, Reaction};
use crate::support::text::{duration, visible_json};
use crate::tui::bench::Bench;
use crate::tui::keys::{Action, Scope};
use crate::tui::text::{self, Row, row};
use crate::tui::transcript::{Exchange, Response};

#[derive(Clone, Copy)]
enum Part {
    Request,
    Reply,
    RawResponse,
}

pub struct Inspector {
    index: usize,
    part: Part,
    page: Pager,
    /// The page is made again when the response arrives.
    was_awaited: bool,
}

impl Inspector {
    pub fn new(bench: &Bench) -> Result<Self> {
        let last = bench
            .shown()
            .exchanges
            .len()
            .checked_sub(1)
            .context("No request has been made yet.")?;
        Ok(Self::at(
            bench,
            bench.selected_call().and_then(|call| call.exchange).unwrap_or(last),
            Part::Request,
        ))
    }

    fn at(bench: &Bench, index: usize, part: Part) -> Self {
        let (exchanges, theme) = (&bench.shown().exchanges, &bench.theme);
        let exchange = &exchanges[index];
        let target = exchange.url.as_ref().map_or_else(
            || format!("{}: nothing was sent; a server would get this", exchange.model),
            |url| format!("POST {url}"),
        );
        let as_json = |value: &serde_json::Value| (format!("{value:#}"), text::json(value, theme));
        let as_text = |raw: &str| (raw.to_owned(), text::lines(raw, Default::default()));
        let (status, (source, body)) = match (part, &exchange.response) {
            (Part::Request, _) => (target, as_json(&exchange.body)),
            (_, Response::Awaited) => ("No response has come.".to_owned(), as_text("")),
            (_, Response::Failed { message, raw }) => (message.clone(), as_text(raw)),
            (Part::RawResponse, Response::Replied(reply, _)) => {
                ("The response, byte for byte".to_owned(), as_text(&reply.raw))
            }
            (Part::Reply, Response::Replied(reply, millis)) => {
                let assembled = json!({"content": reply.text, "reasoning": reply.reasoning, "tool_calls": reply.calls, "finish_reason": reply.finish_reason, "usage": reply.usage});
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
            ["request", "response", "raw response"][part as usize]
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

    fn act(&mut self, action: Action, bench: &mut Bench) -> Result<Reaction> {
        let Some(exchange) = bench.shown().exchanges.get(self.index) else {
            return Ok(Reaction::Close);
        };
        match action {
            Action::Left => *self = Self::at(bench, self.index.saturating_sub(1), self.part),
            Action::Right => {
                *self = Self::at(
                    bench,
                    (self.index + 1).min(bench.shown().exchanges.len() - 1),
                    self.part,
                )
            }
            Action::Toggle => {
                *self = Self::at(
                    bench,
                    self.index,
                    [Part::Reply, Part::RawResponse, Part::Request][self.part as usize],
                )
            }
            Action::CopyCurl => bench.copy("the curl command", &curl(exchange, bench)?)?,
            other => return self.page.act(other, bench),
        }
        Ok(Reaction::Stay)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, bench: &Bench) {
        if self.was_awaited
            && bench
                .shown()
                .exchanges
                .get(self.index)
                .is_some_and(|exchange| !matches!(exchange.response, Response::Awaited))
        {
            self.page.refresh(Self::at(bench, self.index, self.part).page);
            self.was_awaited = false;
        }
        self.page.draw(frame, area, bench);
    }
}

/// Secrets stay out of it: the key is named by its variable, and so is each header's value.
pub fn curl(exchange: &Exchange, bench: &Bench) -> Result<String> {
    let url = exchange.url.as_deref().context("The offline model makes no request.")?;
    let setup = &bench.app.setup;
    let mut command =
        format!("curl -N {} -H 'Content-Type: application/json'", shlex::try_quote(url)?);
    let variable =
        |name: &str| name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if setup.endpoint.api_key.is_some() {
        command +=
            &format!(" -H \"Authorization: Bearer ${}\"", variable(&setup.endpoint.api_key_env));
    }
    for name in setup.settings.headers.keys() {
        command +=
            &format!(" -H {}\"${}\"", shlex::try_quote(&format!("{name}: "))?, variable(name));
    }
    Ok(format!("{command} -d {}", shlex::try_quote(&visible_json(&exchange.body.to_string()))?))
}
