//! Asks for one piece of text.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::{Overlay, Reaction, Typed};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::field::TextField;
use crate::tui::widgets::frame::popup;

type Accept = Box<dyn Fn(&mut ViewState, &str) -> Result<Reaction>>;

pub struct TextPrompt {
    title: String,
    field: TextField,
    accept: Accept,
}

impl TextPrompt {
    pub fn new(
        title: &str,
        initial: &str,
        accept: impl Fn(&mut ViewState, &str) -> Result<Reaction> + 'static,
    ) -> Self {
        Self { title: title.to_owned(), field: TextField::new(initial), accept: Box::new(accept) }
    }
}

impl Overlay for TextPrompt {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Prompt]
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        match action {
            Action::Back => return Ok(Reaction::Close),
            Action::Send => return (self.accept)(view, self.field.text().trim()),
            Action::Newline => self.field.insert("\n"),
            Action::Toggle => self.field = TextField::new(""),
            _ => {}
        }
        Ok(Reaction::Stay)
    }

    fn typed(&mut self, typed: Typed, _view: &ViewState) {
        typed.into_field(&mut self.field);
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let width = area.width.min(84);
        let inner = popup(
            frame,
            area,
            (width, self.field.height(width.saturating_sub(4), 30) + 3),
            &self.title,
            "",
            &view.theme,
        );
        self.field.draw(frame, inner, "", true, &view.theme);
    }
}
