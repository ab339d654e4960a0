//! Hints of keys, which also take clicks.

use std::cell::RefCell;

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use unicode_width::UnicodeWidthStr;

use super::frame::paint;
use super::text::{Row, span};
use super::theme::Theme;
use crate::tui::keys::{Action, Scope};

/// A key's name, and what it does.
pub type Hint = (&'static str, &'static str);

const GAP: usize = 2;

pub fn hints_of(scopes: &[Scope]) -> impl Iterator<Item = Hint> {
    hints_where(scopes, |_| true)
}

pub fn hints_where(
    scopes: &[Scope],
    applies: impl Fn(Action) -> bool,
) -> impl Iterator<Item = Hint> {
    scopes
        .iter()
        .flat_map(|scope| scope.bindings())
        .filter(move |binding| !binding.hint.is_empty() && applies(binding.action))
        .filter_map(|binding| Some((*binding.keys.first()?, binding.hint)))
}

fn width_of((key, what): &Hint) -> usize {
    key.width() + 1 + what.width() + GAP
}

/// Every needed hint, on as many rows as that takes, and the extra ones that fit after them.
pub fn arrange(
    needed: impl IntoIterator<Item = Hint>,
    extra: &[Hint],
    width: usize,
) -> Vec<Vec<Hint>> {
    let fits = |row: &[Hint], hint: &Hint| {
        row.iter().chain([hint]).map(width_of).sum::<usize>() <= width + GAP
    };
    let (mut rows, mut row) = (Vec::new(), Vec::new());
    for hint in needed {
        if !row.is_empty() && !fits(&row, &hint) {
            rows.push(std::mem::take(&mut row));
        }
        row.push(hint);
    }
    for hint in extra {
        if fits(&row, hint) {
            row.push(*hint);
        }
    }
    rows.push(row);
    rows
}

/// Where the hints of the last frame are, each with its key.
#[derive(Default)]
pub struct Buttons(RefCell<Vec<(Rect, &'static str)>>);

impl Buttons {
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    pub fn at(&self, position: Position) -> Option<&'static str> {
        self.0.borrow().iter().rfind(|(area, _)| area.contains(position)).map(|(_, key)| *key)
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect, rows: &[Vec<Hint>], theme: &Theme) {
        for (hints, line) in rows.iter().zip(area.rows()) {
            let mut row = Row::default();
            for hint @ (key, what) in hints {
                let (x, width) = (line.x + row.width() as u16, (width_of(hint) - GAP) as u16);
                self.0.borrow_mut().push((Rect { x, width, ..line }.intersection(line), key));
                row.spans.extend([
                    span(*key, theme.accent.bold()),
                    span(format!(" {what}  "), theme.dim),
                ]);
            }
            paint(frame, line, vec![row]);
        }
    }
}
