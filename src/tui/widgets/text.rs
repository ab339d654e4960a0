//! Fits text to a width. All that is drawn passes through here, which is where it is made harmless.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme::Theme;
use crate::support::text;

pub type Row = Line<'static>;

/// More than this of one value is no use on a screen. Copying gives all of it.
const MOST_SHOWN: usize = 200_000;

pub fn span(content: impl Into<String>, style: Style) -> Span<'static> {
    Span::styled(content.into(), style)
}

pub fn plain(content: impl Into<String>) -> Span<'static> {
    Span::raw(content.into())
}

pub fn row(content: impl Into<String>, style: Style) -> Row {
    span(content, style).into()
}

fn push(row: &mut Row, piece: &str, style: Style) {
    match row.spans.last_mut() {
        Some(last) if last.style == style => last.content.to_mut().push_str(piece),
        _ => row.spans.push(span(piece, style)),
    }
}

/// Breaks where Unicode allows. Rows after the first are indented by `hang`.
pub fn wrap(line: impl Into<Row>, width: usize, hang: usize) -> Vec<Row> {
    let (line, width) = (line.into(), width.max(2));
    let hang = hang.min(width / 2);
    let fresh = || Row::from(" ".repeat(hang));
    let (mut rows, mut row, mut used) = (Vec::new(), Row::default(), 0);
    // A change of style is no place to break, so the words are found in the whole line.
    let (mut shown, mut style_ends) = (String::new(), Vec::new());
    for part in &line.spans {
        shown.push_str(&text::visible(&part.content));
        style_ends.push(shown.len());
    }
    let style_at = |at| line.spans[style_ends.partition_point(|end| *end <= at)].style;
    // Unicode would also break inside `/model`, `--flag` and `M-1001`.
    let inside_a_token = |end: usize| end < shown.len() && shown[..end].ends_with(['/', '-', '–']);
    let mut start = 0;
    for (end, _) in unicode_linebreak::linebreaks(&shown).filter(|(end, _)| !inside_a_token(*end)) {
        let word = &shown[start..end];
        let length = word.trim_end().width();
        if used > hang && used + length > width && length <= width - hang {
            rows.push(std::mem::replace(&mut row, fresh()));
            used = hang;
        }
        for (at, grapheme) in word.grapheme_indices(true) {
            let overflows = used + grapheme.width() > width;
            if grapheme == "\n" || overflows && grapheme != " " {
                rows.push(std::mem::replace(&mut row, fresh()));
                used = hang;
            }
            if grapheme != "\n" && !(overflows && grapheme == " ") {
                push(&mut row, grapheme, style_at(start + at));
                used += grapheme.width();
            }
        }
        start = end;
    }
    rows.push(row);
    rows
}

/// Like [`wrap`], but ends in an ellipsis after `most` rows.
pub fn wrap_at_most(line: impl Into<Row>, width: usize, hang: usize, most: usize) -> Vec<Row> {
    let mut rows = wrap(line, width, hang);
    if rows.len() > most {
        rows.truncate(most);
        if let Some(mut last) = rows.pop() {
            last.spans.push(plain("…"));
            rows.push(fit(last, width));
        }
    }
    rows
}

/// Parts with dots between them, in at most `most` rows. No part is split over two rows.
pub fn flow(parts: &[String], width: usize, most: usize, style: Style) -> Vec<Row> {
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        let is_full = lines.len() >= most;
        match lines.last_mut() {
            Some(last) if is_full || last.width() + 3 + part.width() <= width => {
                last.extend([" · ", part])
            }
            _ => lines.push(part.clone()),
        }
    }
    lines.into_iter().map(|line| fit(span(line, style), width)).collect()
}

/// One row, cut with an ellipsis if it is too long.
pub fn fit(line: impl Into<Row>, width: usize) -> Row {
    let parts: Vec<_> = line
        .into()
        .spans
        .into_iter()
        .map(|part| (text::visible_line(&text::clip(&part.content, width * 4 + 4)), part.style))
        .collect();
    if parts.iter().map(|(content, _)| content.width()).sum::<usize>() <= width {
        return parts.into_iter().map(|(content, style)| span(content, style)).collect();
    }
    let (mut row, mut used) = (Row::default(), 0);
    for (grapheme, style) in parts.iter().flat_map(|(content, style)| {
        content.graphemes(true).map(move |grapheme| (grapheme, *style))
    }) {
        used += grapheme.width();
        push(&mut row, if used < width { grapheme } else { &"…"[..width.min(1) * 3] }, style);
        if used >= width {
            break;
        }
    }
    row
}

/// Exactly `width` wide.
pub fn pad(line: impl Into<Row>, width: usize) -> Row {
    let mut row = fit(line, width);
    row.spans.push(plain(" ".repeat(width.saturating_sub(row.width()))));
    row
}

/// One part at the left edge and one at the right. The left gives way.
pub fn spread(left: impl Into<Row>, right: impl Into<Row>, width: usize) -> Row {
    let right = fit(right, width * 2 / 3);
    let left = pad(
        fit(left, width.saturating_sub(right.width() + 1)),
        width.saturating_sub(right.width()),
    );
    left.spans.into_iter().chain(right.spans).collect()
}

/// Names and their values, with the values lined up.
pub fn fields(fields: Vec<(String, String)>, width: usize, theme: &Theme) -> Vec<Row> {
    let widest = fields.iter().map(|(name, _)| name.width() + 2).max();
    let column = widest.unwrap_or_default().min(width / 2);
    let rows = |(name, value): (String, String)| {
        let gap = " ".repeat(column.saturating_sub(name.width()).max(1));
        wrap(vec![span(name + &gap, theme.dim), plain(value)], width, column)
    };
    fields.into_iter().flat_map(rows).collect()
}

/// Two columns with a rule between them.
pub fn beside(left: &[Row], right: &[Row], left_width: usize, theme: &Theme) -> Vec<Row> {
    let cell = |column: &[Row], at: usize| column.get(at).cloned().unwrap_or_default();
    let join = |at| {
        pad(cell(left, at), left_width)
            .spans
            .into_iter()
            .chain([span(" │ ", theme.border)])
            .chain(cell(right, at).spans)
            .collect()
    };
    (0..left.len().max(right.len())).map(join).collect()
}

pub fn highlight(row: Row, width: usize, theme: &Theme) -> Row {
    let plain = theme.selected.bg.is_none();
    pad(row, width)
        .spans
        .into_iter()
        .map(
            |part| {
                if plain { part.style(theme.selected) } else { part.patch_style(theme.selected) }
            },
        )
        .collect()
}

/// A table whose widest columns give way until it fits.
pub fn table(header: &[String], body: &[Vec<String>], width: usize, theme: &Theme) -> Vec<Row> {
    let natural = |column: usize| {
        body.iter()
            .filter_map(|cells| cells.get(column))
            .chain([&header[column]])
            .map(|cell| cell.width().min(width))
            .max()
    };
    let mut widths: Vec<_> = (0..header.len().min(width / 8 + 1)).filter_map(natural).collect();
    while widths.iter().map(|column| column + 2).sum::<usize>() > width + 2 {
        let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > 1) else { break };
        *widest -= 1;
    }
    let line = |cells: &[String], style| {
        fit(
            cells
                .iter()
                .zip(&widths)
                .enumerate()
                .flat_map(|(at, (cell, width))| {
                    [plain(if at == 0 { "" } else { "  " })]
                        .into_iter()
                        .chain(pad(span(cell, style), *width).spans)
                })
                .collect::<Row>(),
            width,
        )
    };
    [line(header, theme.dim)]
        .into_iter()
        .chain(body.iter().map(|cells| line(cells, Style::new())))
        .collect()
}

/// Text as it is, one entry for each line.
pub fn lines(content: &str, style: Style) -> Vec<Row> {
    let shown = text::clip(content, MOST_SHOWN);
    let note = (shown.len() < content.len()).then(|| {
        row(format!("({} in all; copy it to get the rest)", text::size(content.len())), style)
    });
    shown.lines().map(|line| row(line, style)).chain(note).collect()
}

/// A unified diff, coloured by each line's sign.
pub fn diff(diff: &str, theme: &Theme) -> Vec<Row> {
    let colour = |line: Row| {
        let line = line.to_string();
        let style = match line.chars().next() {
            Some('+') => theme.success,
            Some('-') => theme.error,
            _ => theme.dim,
        };
        row(line, style)
    };
    lines(diff, Style::new()).into_iter().map(colour).collect()
}

/// Wraps many lines, each under its own indent.
pub fn wrap_all(lines: impl IntoIterator<Item = Row>, width: usize) -> Vec<Row> {
    let wrap_one = |line: Row| {
        let indent = line
            .spans
            .first()
            .map_or(0, |first| first.content.len() - first.content.trim_start_matches(' ').len());
        wrap(line, width, if indent > 0 { indent + 2 } else { 0 })
    };
    lines.into_iter().flat_map(wrap_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_take_their_true_width() {
        let rows: Vec<_> =
            wrap(plain("book 会议室预订🙂 now"), 9, 0).iter().map(|row| row.to_string()).collect();
        assert_eq!(rows, ["book 会议", "室预订🙂 ", "now"]);
        assert_eq!(fit(plain("会议室预订"), 6).to_string(), "会议…");
    }

    #[test]
    fn a_change_of_style_does_not_break_a_word() {
        let id = span("M-1001", Style::new().bold());
        let rows = wrap(vec![plain("with Mia ("), id.clone(), plain(").")], 12, 0);
        assert_eq!(rows, ["with Mia ".into(), Row::from(vec![plain("("), id, plain(").")])]);
    }
}
