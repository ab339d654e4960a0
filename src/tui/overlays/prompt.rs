//! Asks for one piece of text.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::{Overlay, Reaction, Typed, centred, window};
use crate::tui::bench::Bench;
use crate::tui::field::Field;
use crate::tui::keys::{Action, Scope};

type Accept = Box<dyn Fn(&mut Bench, &str) -> Result<Reaction>>;

pub struct Prompt {
    title: String,
    field: Field,
    accept: Accept,
}

impl Prompt {
    pub fn new(
        title: &str,
        initial: &str,
        accept: impl Fn(&mut Bench, &str) -> Result<Reaction> + 'static,
    ) -> Self {
        Self { title: title.to_owned(), field: Field::new(initial), accept: Box::new(accept) }
    }
}

impl Overlay for Prompt {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Prompt]
    }

    fn act(&mut self, action: Action, bench: &mut Bench) -> Result<Reaction> {
        match action {
            Action::Back => return Ok(Reaction::Close),
            Action::Send => return (self.accept)(bench, self.field.text().trim()),
            Action::Newline => self.field.insert("\n"),
            Action::Toggle => self.field = Field::new(""),
            _ => {}
        }
        Ok(Reaction::Stay)
    }

    fn typed(&mut self, typed: Typed, _bench: &Bench) {
        typed.into_field(&mut self.field);
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, bench: &Bench) {
        let width = area.width.min(84);
        let inner = window(
            frame,
            centred(area, width, self.field.height(width.saturating_sub(4), 30) + 3),
            &self.title,
            "",
            &bench.theme,
        );
        self.field.draw(frame, inner, "", true, &bench.theme);
    }
}
