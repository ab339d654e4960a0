//! A page of text to read and copy.

use anyhow::{Context, Result};
use ratatui::Frame;
use ratatui::layout::Rect;

use super::{Overlay, Place, Reaction};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::frame::{inside, paint, window};
use crate::tui::widgets::scroll::Window;
use crate::tui::widgets::search;
use crate::tui::widgets::text::{self, Row};

type Layout = Box<dyn Fn(usize) -> Vec<Row>>;

pub struct Pager {
    title: String,
    layout: Layout,
    /// What copying gives, where that is not the text on screen.
    source: Option<String>,
    /// The rows for the last width.
    rows: (usize, Vec<Row>),
    window: Window,
    /// The row of the last match.
    found: Option<usize>,
    place: Place,
}

impl Pager {
    pub fn new(title: impl Into<String>, lines: Vec<Row>) -> Self {
        Self::laid_out(title, move |width| text::wrap_all(lines.clone(), width))
    }

    pub fn laid_out(
        title: impl Into<String>,
        layout: impl Fn(usize) -> Vec<Row> + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            layout: Box::new(layout),
            source: None,
            rows: (usize::MAX, Vec::new()),
            window: Window::default(),
            found: None,
            place: Place::Over,
        }
    }

    pub fn copying(self, source: String) -> Self {
        Self { source: Some(source), ..self }
    }

    pub fn beside_chat(self) -> Self {
        Self { place: Place::BesideChat, ..self }
    }

    /// Takes another page's content, and keeps the place in it.
    pub fn replace(&mut self, newer: Self) {
        *self = Self { window: std::mem::take(&mut self.window), ..newer };
    }
}

impl Overlay for Pager {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Pager, Scope::Motion]
    }

    fn place(&self) -> Place {
        self.place
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        match action {
            Action::Back => return Ok(Reaction::Close),
            Action::Copy => {
                let shown = || {
                    self.rows
                        .1
                        .iter()
                        .map(|row| format!("{}\n", row.to_string().trim_end()))
                        .collect()
                };
                view.copy("it", &self.source.clone().unwrap_or_else(shown))?;
            }
            Action::Search => return Ok(Reaction::Ask(action, String::new())),
            Action::NextMatch => {
                let (sought, rows) =
                    (view.sought.as_ref().context("/ starts a search.")?, &self.rows.1);
                let from = self.found.map_or(0, |row| row + 1).min(rows.len());
                self.found = (from..rows.len())
                    .chain(0..from)
                    .find(|at| search::starts_on(rows, *at, sought));
                self.window.offset = self
                    .found
                    .with_context(|| format!("No match for {sought}."))?
                    .saturating_sub(2);
            }
            motion => self.window.act(motion),
        }
        Ok(Reaction::Stay)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let size = inside(area);
        if self.rows.0 != usize::from(size.width) {
            self.rows = (size.width.into(), (self.layout)(size.width.into()));
        }
        let rows = self.window.rows(&self.rows.1, size.height.into());
        let inner =
            window(frame, area, &self.title, &self.window.position(self.rows.1.len()), &view.theme);
        paint(frame, inner, rows);
    }
}
