//! The ranked candidates of a turn, the cut-off, and what the model picked.

use std::sync::Arc;

use ratatui::layout::Size;
use unicode_width::UnicodeWidthStr;

use super::{Content, Pane, empty};
use crate::recording::sight;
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
struct Shown<'a> {
    routing: &'a Routing,
    /// It is absent until the model has replied.
    picked: Option<&'a [String]>,
    /// By rank. Another agent's have no rank, so the picked ones and the user's own come first.
    candidates: Vec<&'a Candidate>,
    is_preview: bool,
}

impl<'a> Shown<'a> {
    fn of(view: &'a ViewState, sightings: Option<&'a Lookup<Routing>>) -> Option<Self> {
        let preview = view.preview.as_ref().filter(|_| view.past.is_none());
        let (routing, picked) = match preview {
            Some(preview) => (preview, None),
            None => {
                let turn = view.turn().ok()?;
                let routing = turn.routing.as_deref()?;
                let with_sightings =
                    sightings.and_then(Lookup::get).filter(|_| routing.is_recorded);
                (with_sightings.unwrap_or(routing), turn.picked.as_deref())
            }
        };
        let mut shown =
            Self { routing, picked, candidates: Vec::new(), is_preview: preview.is_some() };
        let mut candidates = Vec::from_iter(&routing.candidates);
        if routing.is_recorded {
            candidates.sort_by_key(|it| (!shown.is_picked(it), !sight::is_users(it)));
        }
        shown.candidates = candidates;
        Some(shown)
    }

    fn is_picked(&self, candidate: &Candidate) -> bool {
        let by_model = self.picked.into_iter().flatten();
        by_model.chain(&self.routing.by_hand).any(|name| *name == candidate.name)
    }

    fn status(&self) -> String {
        let preview = if self.is_preview { "preview · " } else { "" };
        format!("{preview}{} of {} offered", self.routing.offered().count(), self.candidates.len())
    }

    fn notes(&self, width: usize, most_rows: usize, theme: &Theme) -> Vec<Row> {
        let rows = |note| {
            text::wrap_at_most(span(format!("! {note}"), theme.warning), width, 2, most_rows)
        };
        self.routing.notes.iter().flat_map(rows).collect()
    }

    fn picks_row(&self, width: usize, theme: &Theme) -> Row {
        let mut picks = Vec::new();
        for name in self.routing.by_hand.iter().chain(self.picked.into_iter().flatten()) {
            if !picks.contains(&name.as_str()) {
                picks.push(name);
            }
        }
        let best = self.candidates.first().filter(|best| best.score > 0.0);
        let line = match (self.picked, best) {
            _ if !picks.is_empty() => span(format!("● {}", picks.join(", ")), theme.success),
            (Some(_), _) => span("The model picked no skill.", theme.dim),
            (None, Some(best)) => {
                span(format!("Every skill is offered. {} ranks first.", best.name), theme.dim)
            }
            (None, None) => span("Every skill is offered.", theme.dim),
        };
        text::fit(line, width)
    }
}

fn promise(view: &ViewState) -> &'static str {
    match view.session.watching() {
        Some(_) => "The agent's offer and picks show here.",
        None => "The skills on offer and the picks show here.",
    }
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

    pub fn candidate(&mut self, view: &ViewState) -> Option<String> {
        let sightings = self.sightings(view);
        Some(Shown::of(view, sightings.as_ref())?.candidates.get(self.cursor)?.name.to_string())
    }

    /// Shows only the picks, since a ranking that cut no skill decided nothing. Returns `None` if one was cut.
    pub fn folded(&mut self, view: &ViewState, size: Size) -> Option<Content> {
        let (theme, width, sightings) =
            (&view.theme, usize::from(size.width), self.sightings(view));
        self.shown.clear();
        let Some(shown) = Shown::of(view, sightings.as_ref()) else {
            return Some(empty(promise(view), size, theme));
        };
        if shown.candidates.iter().any(|candidate| !candidate.offered) {
            return None;
        }
        let mut rows = vec![shown.picks_row(width, theme)];
        let list = |label, style, is_listed: &dyn Fn(&Candidate) -> bool| {
            let listed = shown.candidates.iter().filter(|candidate| is_listed(candidate));
            let names = Vec::from_iter(listed.map(|candidate| candidate.name.as_str())).join(", ");
            (!names.is_empty()).then(|| text::fit(vec![span(label, style), plain(names)], width))
        };
        let is_passed_over = |it: &Candidate| sight::is_users(it) && !shown.is_picked(it);
        rows.extend(list("○ yours, not picked: ", theme.dim, &is_passed_over));
        rows.extend(list("! listed by name only: ", theme.warning, &Candidate::is_name_only));
        rows.extend(shown.notes(width, 2, theme));
        rows.truncate((usize::from(size.height) / 6).max(2));
        Some(Content { rows, status: shown.status() })
    }
}

impl Pane for RoutingPane {
    fn content(&mut self, view: &ViewState, size: Size, focused: bool) -> Content {
        let (theme, width, height) =
            (&view.theme, usize::from(size.width), usize::from(size.height));
        let sightings = self.sightings(view);
        let Some(shown) = Shown::of(view, sightings.as_ref()) else {
            return empty(promise(view), size, theme);
        };
        let Shown { routing, picked, candidates, .. } = &shown;
        self.cursor = self.cursor.min(candidates.len().saturating_sub(1));
        let mut footer = shown.notes(width, (height / 4).max(1), theme);
        if let Some(candidate) = candidates.get(self.cursor).filter(|_| focused) {
            footer.extend(text::wrap_at_most(
                span(routing.fate(&candidate.name, *picked), theme.accent),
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
                false if routing.tokens_saved == 0 => format!("{} ranking", routing.method),
                false => format!("{} ranking · {saved} tokens saved", routing.method),
            };
            let legend = match routing.top_k {
                Some(_) => "● picked  ○ offered  · cut",
                None => "● picked  ○ offered",
            };
            footer.push(text::spread(span(legend, theme.dim), span(source, theme.dim), width));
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
        let is_picked = |candidate: &Candidate| shown.is_picked(candidate);
        // The pick is the point of this pane, so one that ranks low takes the last rows.
        let below: Vec<_> = (0..candidates.len())
            .filter(|index| {
                !focused
                    && self.window.offset == 0
                    && is_picked(candidates[*index])
                    && !self.shown.contains(&Some(*index))
            })
            .collect();
        let spare = self
            .shown
            .iter_mut()
            .skip(1)
            .rev()
            .filter(|slot| slot.is_none_or(|index| !is_picked(candidates[index])));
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
                    candidates[*index],
                    is_picked(candidates[*index]),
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
        Content {
            rows: self.shown.iter().map(line).chain(footer).collect(),
            status: shown.status(),
        }
    }

    fn scroll(&mut self, rows: isize) {
        self.cursor = self.cursor.saturating_add_signed(rows);
        self.window.offset = self.window.offset.saturating_add_signed(rows);
    }

    fn reveal(&mut self, view: &ViewState) {
        let sightings = self.sightings(view);
        let of_call = view.selected_call().and_then(|call| {
            let shown = Shown::of(view, sightings.as_ref())?;
            shown.candidates.iter().position(|candidate| candidate.name == call.skill)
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
        count => format!(", and {count} recently used or required"),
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
