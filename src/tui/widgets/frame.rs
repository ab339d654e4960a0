//! Borders, titles and the line of keys.

use ratatui::Frame;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::widgets::{Block, BorderType, Clear, Paragraph};

use super::text::{self, Row, span};
use super::theme::Theme;

pub fn centred(area: Rect, width: u16, height: u16) -> Rect {
    area.centered(
        Constraint::Length(width.min(area.width)),
        Constraint::Length(height.min(area.height)),
    )
}

/// Blanks an area, draws a titled border, and returns the inside.
pub fn window(frame: &mut Frame, area: Rect, title: &str, status: &str, theme: &Theme) -> Rect {
    // A wide character that starts just left of the area would be drawn over its border.
    for row in area.rows().filter(|row| row.x > 0) {
        if let Some(cell) = frame
            .buffer_mut()
            .cell_mut((row.x - 1, row.y))
            .filter(|cell| unicode_width::UnicodeWidthStr::width(cell.symbol()) > 1)
        {
            cell.set_symbol(" ");
        }
    }
    frame.render_widget(Clear, area);
    let block = titled(
        Block::bordered().border_type(BorderType::Rounded),
        span(format!(" {title} "), theme.focus),
        status,
        area.width,
        theme,
    );
    frame.render_widget(block.style(theme.text).border_style(theme.accent), area);
    inside(area)
}

/// A window in the middle of an area, whose rest is dimmed.
pub fn popup(
    frame: &mut Frame,
    area: Rect,
    (width, height): (u16, u16),
    title: &str,
    status: &str,
    theme: &Theme,
) -> Rect {
    dim(frame, area, theme);
    window(frame, centred(area, width, height), title, status, theme)
}

pub fn inside(area: Rect) -> Rect {
    area.inner(Margin::new(2, 1))
}

pub fn titled(
    block: Block<'static>,
    title: ratatui::text::Span<'static>,
    status: &str,
    width: u16,
    theme: &Theme,
) -> Block<'static> {
    let title = text::fit(title, usize::from(width).saturating_sub(2));
    let room = usize::from(width).saturating_sub(title.width() + 3);
    let status = if status.is_empty() || room < 6 {
        Row::default()
    } else {
        text::fit(span(format!(" {status} "), theme.dim), room)
    };
    block.title(title).title(status.right_aligned())
}

pub fn paint(frame: &mut Frame, area: Rect, rows: Vec<Row>) {
    frame.render_widget(Paragraph::new(rows), area.intersection(frame.area()));
}

/// Pushes what has been drawn into the background.
pub fn dim(frame: &mut Frame, area: Rect, theme: &Theme) {
    let faded = theme.text.patch(theme.dim).not_bold().not_reversed().dim();
    for position in area.positions() {
        // Borders are fainter already.
        let cell = frame.buffer_mut().cell_mut(position);
        cell.filter(|cell| Some(cell.fg) != theme.border.fg).map(|cell| cell.set_style(faded));
    }
}
