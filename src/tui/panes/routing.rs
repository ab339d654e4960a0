//! The ranked candidates of a turn, the cut-off, and what the model picked.

use std::sync::Arc;

use ratatui::layout::Size;
use unicode_width::UnicodeWidthStr;

use super::{Content, Pane, empty};
use crate::session::Lookup;
use crate::skill::Library;
use crate::support::text::thousands;
use crate::trace::{Candidate, Routing, Standing};
use crate::tui::keys::Action;
use crate::tui::state::ViewState;
use crate::tui::widgets::scroll::{Window, moved};
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;

#[derive(Default)]
pub struct RoutingPane {
    cursor: usize,
    window: Window,
    /// The candidate on each row of the last frame.
    shown: Vec<Option<usize>>,
    /// Another agent's offer beside the user's skills, with the offer and the library that it is of.
    sightings: Option<(Arc<Routing>, Arc<Library>, Lookup<Routing>)>,
}

/// What is being typed, or else the turn in view with its picks.
fn in_view(view: &ViewState) -> Option<(&Routing, Option<&[String]>)> {
    let of_turn = || {
        view.turn().ok().and_then(|turn| Some((turn.routing.as_deref()?, turn.picked.as_deref())))
    };
    view.preview
        .as_ref()
        .filter(|_| view.past.is_none())
        .map(|preview| (preview, None))
        .or_else(of_turn)
}

impl RoutingPane {
    fn sightings(&mut self, view: &ViewState) -> Option<Lookup<Routing>> {
        let offer = view.turn().ok()?.routing.as_ref().filter(|routing| routing.is_recorded)?;
        let library = view.session.setup().names_skills().then(|| view.session.library())?;
        self.sightings
            .take_if(|(of, beside, _)| !Arc::ptr_eq(of, offer) || !Arc::ptr_eq(beside, &library));
        if self.sightings.is_none() {
            let mut exchanges = view.shown().exchanges.iter();
            let asked = exchanges.rfind(|exchange| {
                exchange.routing.as_ref().is_some_and(|of| Arc::ptr_eq(of, offer))
            })?;
            self.sightings =
                Some((offer.clone(), library, view.session.sightings(asked.request.clone())));
        }
        self.sightings.as_ref().map(|(.., found)| found.clone())
    }

    pub fn candidate(&self, view: &ViewState) -> Option<String> {
        Some(in_view(view)?.0.candidates.get(self.cursor)?.name.to_string())
    }
}

impl Pane for RoutingPane {
    fn content(&mut self, view: &ViewState, size: Size, focused: bool) -> Content {
        let (theme, width, height) =
            (&view.theme, usize::from(size.width), usize::from(size.height));
        let Some((routing, picked)) = in_view(view) else {
            let promise = match view.session.watching() {
                Some(_) => {
                    "What the agent offers shows here, tools and skills: ● picked, ○ offered."
                }
                None => "Skills rank here as you type: ● picked, ○ offered, · not offered.",
            };
            return empty(promise, size, theme);
        };
        let sightings = self.sightings(view).filter(|_| routing.is_recorded);
        let routing = sightings.as_ref().and_then(Lookup::get).unwrap_or(routing);
        let candidates = &routing.candidates;
        self.cursor = self.cursor.min(candidates.len().saturating_sub(1));
        let mut footer: Vec<_> = routing
            .notes
            .iter()
            .flat_map(|note| {
                text::wrap_at_most(
                    span(format!("! {note}"), theme.warning),
                    width,
                    2,
                    (height / 4).max(1),
                )
            })
            .collect();
        if let Some(candidate) = candidates.get(self.cursor).filter(|_| focused) {
            footer.extend(text::wrap_at_most(
                span(routing.fate(&candidate.name, picked), theme.accent),
                width,
                0,
                3,
            ));
        }
        if height > if focused { 9 } else { 5 } {
            let (offered, saved) =
                (thousands(routing.tokens_offered), thousands(routing.tokens_saved));
            let source = match routing.is_recorded {
                true => format!("as the agent offered them · ~{offered} tokens"),
                false if routing.tokens_saved == 0 => {
                    format!("{} retrieval scores", routing.method)
                }
                false => format!("{} retrieval scores · {saved} tokens saved", routing.method),
            };
            footer.push(text::fit(span(source, theme.dim), width));
        }
        footer.truncate(height / 2);

        let cut =
            candidates.iter().position(|candidate| candidate.standing == Standing::BelowCutOff);
        let row_of = |index: usize| index + usize::from(cut.is_some_and(|cut| index >= cut));
        let range = self.window.range(
            row_of(candidates.len()),
            height - footer.len(),
            focused.then(|| row_of(self.cursor)),
        );
        self.shown = range
            .map(|row| {
                (Some(row) != cut).then(|| row - usize::from(cut.is_some_and(|cut| row > cut)))
            })
            .collect();
        let is_picked = |candidate: &Candidate| {
            picked.is_some_and(|picked| picked.iter().any(|name| *name == candidate.name))
        };
        // The pick is the point of this pane, so one that ranks low takes the last rows.
        let below: Vec<_> = (0..candidates.len())
            .filter(|index| {
                !focused
                    && self.window.offset == 0
                    && is_picked(&candidates[*index])
                    && !self.shown.contains(&Some(*index))
            })
            .collect();
        let spare = self
            .shown
            .iter_mut()
            .skip(1)
            .rev()
            .filter(|slot| slot.is_none_or(|index| !is_picked(&candidates[index])));
        spare.zip(below.into_iter().rev()).for_each(|(slot, index)| *slot = Some(index));

        let name_width = self
            .shown
            .iter()
            .flatten()
            .map(|index| candidates[*index].name.width())
            .max()
            .unwrap_or_default()
            .min(width / 2 + 2);
        let line = |slot: &Option<usize>| match slot {
            None => text::fit(
                span(
                    format!(
                        "── cut-off: top {}{} ──",
                        routing.top_k.unwrap_or_default(),
                        extras(routing)
                    ),
                    theme.dim,
                ),
                width,
            ),
            Some(index) => {
                let row = candidate_row(
                    routing,
                    &candidates[*index],
                    is_picked(&candidates[*index]),
                    name_width,
                    width,
                    theme,
                );
                if focused && *index == self.cursor {
                    text::highlight(row, width, theme)
                } else {
                    row
                }
            }
        };
        let preview =
            if view.preview.is_some() && view.past.is_none() { "preview · " } else { "" };
        Content {
            rows: self.shown.iter().map(line).chain(footer).collect(),
            status: format!(
                "{preview}{} of {} offered",
                routing.offered().count(),
                candidates.len()
            ),
        }
    }

    fn scroll(&mut self, rows: isize) {
        self.cursor = self.cursor.saturating_add_signed(rows);
        self.window.offset = self.window.offset.saturating_add_signed(rows);
    }

    fn reveal(&mut self, view: &ViewState) {
        let of_call = view.selected_call().zip(in_view(view)).and_then(|(call, (routing, _))| {
            routing.candidates.iter().position(|candidate| candidate.name == call.skill)
        });
        (self.cursor, self.window.offset) = (of_call.unwrap_or_default(), 0);
    }

    fn click(&mut self, view: &ViewState, row: usize) -> Option<usize> {
        self.cursor = (*self.shown.get(row)?)?;
        let name = self.candidate(view)?;
        view.shown()
            .calls
            .iter()
            .rposition(|call| call.skill == name && call.turn == view.turn_index())
    }

    fn step(&mut self, view: &ViewState, action: Action) -> Option<usize> {
        self.cursor = moved(self.cursor, action, 1);
        view.selected
    }
}

/// Skills below the cut-off that are offered all the same.
fn extras(routing: &Routing) -> String {
    match routing.offered().filter(|candidate| candidate.standing != Standing::Recalled).count() {
        0 => String::new(),
        count => format!(", and {count} kept in play or required"),
    }
}

fn candidate_row(
    routing: &Routing,
    candidate: &Candidate,
    is_picked: bool,
    name_width: usize,
    width: usize,
    theme: &Theme,
) -> Row {
    let (sign, style) = match (is_picked, candidate.offered) {
        (true, _) => ("● ", theme.success),
        (false, true) => ("○ ", Default::default()),
        (false, false) => ("· ", theme.dim),
    };
    let bar_width = if width < 50 { 4 } else { 10 };
    let halves = (routing.share(candidate) * bar_width as f32 * 2.0).round() as usize;
    let bar = "━".repeat(halves / 2) + ["", "╸"][halves % 2];
    let score = if width < 50 { String::new() } else { format!("{:5.2} ", candidate.score) };
    let mut spans = vec![span(sign, style)];
    spans.extend(text::pad(span(candidate.name.as_str(), style), name_width).spans);
    if routing.is_recorded {
        spans.push(span(format!(" {}", candidate.remark()), theme.dim));
        return text::fit(spans, width);
    }
    spans.extend([
        plain(" "),
        span(
            format!("{bar:bar_width$} "),
            if candidate.offered { theme.accent } else { theme.dim },
        ),
        span(score, theme.dim),
        span(candidate.remark(), theme.dim),
    ]);
    text::fit(spans, width)
}
