//! Why one skill was picked over another: the router's part at once, the model's by experiment.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::pager::Pager;
use super::pages::section;
use super::{Overlay, Place, Reaction, open};
use crate::eval::names_or_none;
use crate::eval::why::{Inquiry, Section};
use crate::session::Command;
use crate::support::text::{squeeze, thousands};
use crate::trace::{Candidate, Routing};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::state::transcript::Response;
use crate::tui::widgets::text::{Row, plain, row, span};
use crate::tui::widgets::theme::Theme;

enum Experiments {
    NoModel,
    Ready(Box<Inquiry>),
    Started,
}

struct Why {
    /// The title names the model that is asked, which may differ from the chat's.
    title: String,
    expected: String,
    picked: Option<String>,
    /// The router's part, which does not change.
    routed: Vec<Row>,
    experiments: Experiments,
    page: Pager,
}

pub fn why(view: &mut ViewState, expected: &str) -> Result<Reaction> {
    let (number, step) = view.step()?;
    let experiments = view
        .session
        .inquiry(number, expected)?
        .map_or(Experiments::NoModel, |inquiry| Experiments::Ready(Box::new(inquiry)));
    let (transcript, library, theme) = (view.shown(), view.session.library(), &view.theme);
    let routing = step.routing.clone().unwrap_or_default();
    let calls = transcript.calls.iter().filter(|call| call.exchange == Some(number - 1));
    let picked = matches!(step.response, Response::Replied(..))
        .then(|| calls.map(|call| call.skill.clone()).collect::<Vec<_>>());
    // Another agent's offer and calls have the names that it gave them.
    let expected = view.session.name_in_request(number, expected)?;
    let winner = picked.iter().flatten().next().cloned();
    let seen = routing.is_recorded.then(|| view.session.seen_descriptions(number)).transpose()?;
    let what_happened = match &picked {
        Some(picked) if expected == "none" => {
            format!("Expected no skill. The model picked {}.", names_or_none(picked))
        }
        _ => routing.fate(&expected, picked.as_deref()),
    };
    let mut routed = Vec::new();
    section(&mut routed, &format!("Request {number}"), [squeeze(&routing.query).into()], theme);
    section(&mut routed, "What happened", [what_happened.into()], theme);
    for (role, name) in winner
        .iter()
        .filter(|winner| **winner != expected)
        .map(|winner| ("Picked", winner))
        .chain([("Expected", &expected)])
    {
        let Some(candidate) = routing.candidate(name) else { continue };
        let described = |text: &str| row(squeeze(text), theme.dim);
        let rows = match (&seen, library.get(name)) {
            (Some(seen), _) => vec![match seen.get(name) {
                Some(description) => described(description),
                None => row("The model saw only its name.", theme.warning),
            }],
            (None, Some(skill)) => {
                vec![standing(&routing, candidate, theme), described(&skill.description)]
            }
            (None, None) => continue,
        };
        section(&mut routed, &format!("{role}: {name}"), rows, theme);
    }
    let title = match &experiments {
        Experiments::Ready(inquiry) => format!("Why · {}", inquiry.explanation.model),
        _ => "Why".to_owned(),
    };
    open(Why {
        title,
        expected,
        picked: winner,
        routed,
        experiments,
        page: Pager::new("", Vec::new()),
    })
}

fn standing(routing: &Routing, candidate: &Candidate, theme: &Theme) -> Row {
    let words =
        if candidate.matched.is_empty() { "none".to_owned() } else { candidate.matched.join(", ") };
    let rank = routing.rank_of(&candidate.name).map_or("–".to_owned(), |rank| rank.to_string());
    let standing = format!("rank {rank}, retrieval score {:.2}, matching words: ", candidate.score);
    vec![plain(standing), span(words, theme.warning)].into()
}

impl Why {
    fn lines(&self, view: &ViewState) -> Vec<Row> {
        let theme = &view.theme;
        let mut lines = self.routed.clone();
        let status = match (&self.experiments, &view.explanation) {
            (Experiments::Ready(inquiry), _) => format!("Enter sends this request again with one change at a time, to {} at {}: about {} requests and {} tokens. No skill runs.", inquiry.explanation.model, inquiry.sampler().answerer.address(), inquiry.usual_requests(), thousands(inquiry.usual_tokens())),
            (Experiments::Started, Some(found)) if view.session.is_busy() => format!("Asking: request {}. Esc stops.", found.made + 1),
            (Experiments::Started, Some(found)) => match found.first_error() {
                Some(error) => format!("{} requests made. {error}", found.made),
                None => format!("{} requests made{}.", found.made, if found.stopped { ", then stopped" } else { "" }),
            },
            _ => "The offline model is a set of rules. Where two skills fit, it takes the one that ranks higher. To run experiments on a real model, choose one with /model.".to_owned(),
        };
        if let Some(found) =
            view.explanation.as_ref().filter(|_| matches!(self.experiments, Experiments::Started))
        {
            // The request and what happened stay; the findings take the place of the rest.
            lines.truncate(5);
            let style = |line: &str| {
                if line.starts_with("FLIPS") { theme.warning } else { Default::default() }
            };
            for Section { heading, lines: body } in
                found.verdict().into_iter().chain(found.details())
            {
                section(
                    &mut lines,
                    &heading,
                    body.iter().map(|line| row(format!("  {line}"), style(line))),
                    theme,
                );
            }
            if !found.notes.is_empty() {
                section(
                    &mut lines,
                    "Notes",
                    found.notes.iter().map(|note| row(format!("  {note}"), theme.dim)),
                    theme,
                );
            }
        }
        // The status goes near the top, where a small screen still shows it.
        lines.insert(5, row(status, theme.accent));
        lines
    }
}

impl Overlay for Why {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Why, Scope::Pager, Scope::Motion]
    }

    fn offers(&self, action: Action, _view: &ViewState) -> bool {
        match action {
            Action::Open => matches!(self.experiments, Experiments::Ready(_)),
            Action::Fix => !matches!(self.experiments, Experiments::NoModel),
            Action::Edit => self.picked.is_some(),
            _ => true,
        }
    }

    fn place(&self) -> Place {
        Place::BesideChat
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        match action {
            Action::Open if matches!(self.experiments, Experiments::Ready(_)) => {
                view.session.require_idle()?;
                if let Experiments::Ready(inquiry) =
                    std::mem::replace(&mut self.experiments, Experiments::Started)
                {
                    view.explanation = Some(inquiry.explanation.clone());
                    view.apply(Command::Explain(inquiry))?;
                }
                Ok(Reaction::Stay)
            }
            Action::Back if matches!(self.experiments, Experiments::Started) && view.stop() => {
                Ok(Reaction::Stay)
            }
            Action::Fix | Action::Pin | Action::Describe => {
                Ok(Reaction::Ask(action, self.expected.clone()))
            }
            Action::Edit => {
                Ok(Reaction::Ask(Action::Describe, self.picked.clone().unwrap_or_default()))
            }
            other => self.page.act(other, view),
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        self.page.replace(Pager::new(&self.title, self.lines(view)));
        self.page.draw(frame, area, view);
    }
}
