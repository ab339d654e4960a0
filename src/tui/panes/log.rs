//! The skill log: what each call was given, what was made of it, and what came back.

use ratatui::layout::Size;

use super::{Content, Pane, empty, mark_selected, more_below, reveal_in, standing};
use crate::support::text::{clip, duration, pairs};
use crate::tui::state::ViewState;
use crate::tui::state::transcript::{CallView, LogEntry};
use crate::tui::widgets::scroll::Feed;
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;

#[derive(Default)]
pub struct Log(Feed);

impl Pane for Log {
    fn content(&mut self, view: &ViewState, size: Size, _focused: bool) -> Content {
        let (transcript, theme, width) = (view.shown(), &view.theme, usize::from(size.width));
        if transcript.log.is_empty() {
            return empty(
                "Each call shows here as it runs: its arguments, any retries and its result.",
                size,
                theme,
            );
        }
        let rows = self.0.rows(transcript.log.len(), size.height.into(), |item| match &transcript
            .log[item]
        {
            LogEntry::Line { source, line } => {
                vec![text::fit(span(format!("[{source}] {line}"), theme.dim), width)]
            }
            LogEntry::Call(index) => {
                let mut rows = call_rows(&transcript.calls[*index], size, theme);
                mark_selected(&mut rows, view.selected == Some(*index), width, theme);
                rows
            }
        });
        Content { rows, status: more_below(&self.0) }
    }

    fn scroll(&mut self, rows: isize) {
        self.0.scroll(rows);
    }

    fn feed(&mut self) -> Option<&mut Feed> {
        Some(&mut self.0)
    }

    fn reveal(&mut self, view: &ViewState) {
        reveal_in(&mut self.0, view.selected_call().map(|call| call.log_at));
    }

    fn click(&mut self, view: &ViewState, row: usize) -> Option<usize> {
        if let LogEntry::Call(index) = view.shown().log.get(*self.0.shown.get(row)?)? {
            Some(*index)
        } else {
            None
        }
    }
}

/// A call never outgrows the pane, so its heading stays in view.
fn call_rows(call: &CallView, size: Size, theme: &Theme) -> Vec<Row> {
    let (width, height) = (usize::from(size.width), usize::from(size.height));
    let (sign, verdict, style) = standing(call, theme);
    let mut marks: Vec<_> =
        call.result().iter().flat_map(|result| result.mark_words()).map(str::to_owned).collect();
    marks.extend(
        (!call.retries.is_empty()).then(|| format!("↻ attempt {}", call.retries.len() + 1)),
    );
    let time = call
        .record()
        .filter(|record| record.attempts > 0 && record.duration_ms > 0)
        .map(|record| format!("  {}", duration(record.duration_ms)))
        .unwrap_or_default();
    let heading = text::spread(
        vec![span(format!("{sign} "), style), span(&call.skill, theme.code)],
        vec![span(verdict, style), span(time, theme.dim)],
        width,
    );

    let most = (height / 4).clamp(1, 6);
    let detail = |content: String, style, most| {
        text::wrap_at_most(
            vec![plain("  "), span(clip(&content, width * most + 1), style)],
            width,
            2,
            most,
        )
    };
    let brief = |content: String, style| {
        if most == 1 {
            vec![text::fit(vec![plain("  "), span(content, style)], width)]
        } else {
            detail(content, style, most)
        }
    };
    let mut rows = vec![heading];
    rows.extend(
        (!marks.is_empty()).then(|| brief(marks.join(", "), theme.warning)).into_iter().flatten(),
    );
    rows.extend(
        Some(pairs(call.arguments.as_ref().unwrap_or(&call.sent)))
            .filter(|arguments| !arguments.is_empty())
            .into_iter()
            .flat_map(|arguments| brief(arguments, Default::default())),
    );
    let summary = call
        .result()
        .map(|result| brief(format!("→ {}", result.summary()), theme.dim))
        .unwrap_or_default();
    let changes = call.changes.iter().flat_map(|change| brief(change.describe(), theme.accent));
    let retries = call
        .retries
        .iter()
        .flat_map(|cause| brief(format!("↻ retry after {cause}"), theme.warning));
    let output = call.log[call.log.len().saturating_sub(most.max(2))..]
        .iter()
        .flat_map(|line| brief(format!("│ {line}"), theme.dim));
    let between: Vec<_> = changes.chain(retries).chain(output).collect();
    // While it runs, the newest output matters most; afterwards, what was changed.
    let room = height.saturating_sub(rows.len() + summary.len());
    rows.extend(
        between
            .iter()
            .skip(if summary.is_empty() { between.len().saturating_sub(room) } else { 0 })
            .take(room)
            .cloned(),
    );
    rows.extend(summary);
    rows.truncate(height.max(1));
    rows
}
