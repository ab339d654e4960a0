//! A text box.

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use super::text::{plain, wrap};
use super::theme::Theme;
use crate::support::text;

pub struct TextField(TextArea<'static>);

impl TextField {
    pub fn new(content: &str) -> Self {
        let mut area =
            TextArea::new(text::visible(content).split('\n').map(str::to_owned).collect());
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(Style::new());
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
        Self(area)
    }

    pub fn text(&self) -> String {
        self.0.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn key(&mut self, key: KeyEvent) {
        use crossterm::event::{KeyCode, KeyModifiers};
        match key.code {
            // This key works as it does in a shell. The crate's own meaning is undo.
            KeyCode::Char('u') if key.modifiers == KeyModifiers::CONTROL => {
                _ = self.0.delete_line_by_head()
            }
            KeyCode::Char('z') if key.modifiers == KeyModifiers::CONTROL => _ = self.0.undo(),
            KeyCode::Char(c)
                if !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) =>
            {
                self.insert(&c.to_string())
            }
            _ => _ = self.0.input(key),
        }
    }

    /// Terminals paste line breaks as carriage returns.
    pub fn insert(&mut self, content: &str) {
        self.0.insert_str(text::visible(&content.replace("\r\n", "\n").replace('\r', "\n")));
    }

    /// Moves the cursor a row, and says whether there was one to move to.
    pub fn move_row(&mut self, up: bool) -> bool {
        let before = self.0.cursor();
        self.0.move_cursor(if up { CursorMove::Up } else { CursorMove::Down });
        self.0.cursor() != before
    }

    pub fn height(&self, width: u16, most: u16) -> u16 {
        let rows = |line: &String| wrap(plain(text::clip(line, 4000) + "_"), width.into(), 0).len();
        self.0.lines().iter().take(most.into()).map(rows).sum::<usize>().min(most.into()) as u16
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        placeholder: &str,
        focused: bool,
        theme: &Theme,
    ) {
        self.0.set_placeholder_text(placeholder);
        self.0.set_placeholder_style(theme.dim);
        self.0.set_cursor_style(if focused { Style::new().reversed() } else { Style::new() });
        let area = area.intersection(frame.area());
        if area.width > 2 && area.height > 0 {
            frame.render_widget(&self.0, area);
        }
    }
}
