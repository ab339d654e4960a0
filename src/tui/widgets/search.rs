//! Finds text in rows that are laid out, and marks it on the screen. Case does not count.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_width::UnicodeWidthStr;

use super::text::Row;

/// Whether the text starts on this row. It may run on into the next.
pub fn starts_on(rows: &[Row], at: usize, sought: &str) -> bool {
    let lower = |at: usize| rows.get(at).map(|row| row.to_string().trim().to_lowercase());
    let (Some(own), sought) = (lower(at), sought.to_lowercase()) else { return false };
    let next = lower(at + 1).unwrap_or_default();
    let starts_within = |gap: &str| {
        format!("{own}{gap}{next}").find(&sought).is_some_and(|start| start < own.len())
    };
    starts_within(" ") || starts_within("")
}

pub fn mark(buffer: &mut Buffer, area: Rect, sought: &str, style: Style) {
    let sought = sought.to_lowercase();
    for row in area.intersection(buffer.area).rows() {
        // The column of each byte.
        let (mut shown, mut columns, mut x) = (String::new(), Vec::new(), row.x);
        while x < row.right() {
            let symbol = buffer[(x, row.y)].symbol();
            shown.push_str(&symbol.to_lowercase());
            columns.resize(shown.len(), x);
            x += symbol.width().max(1) as u16;
        }
        for (start, found) in shown.match_indices(&sought) {
            for x in &columns[start..start + found.len()] {
                buffer[(*x, row.y)].set_style(style);
            }
        }
    }
}
