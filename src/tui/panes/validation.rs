//! Every fault of a refused call, and what the model was told.

use ratatui::layout::Size;

use super::{Content, Pane, empty, mark_selected, reveal_in};
use crate::support::text::count;
use crate::tui::keys::Action;
use crate::tui::state::ViewState;
use crate::tui::state::transcript::CallView;
use crate::tui::widgets::scroll::{Feed, moved};
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;

#[derive(Default)]
pub struct Validation(Feed);

fn position(view: &ViewState) -> Option<usize> {
    view.shown().faulty.binary_search(&view.selected?).ok()
}

impl Pane for Validation {
    fn content(&mut self, view: &ViewState, size: Size, focused: bool) -> Content {
        let (transcript, theme) = (view.shown(), &view.theme);
        if transcript.faulty.is_empty() {
            let promise = match view.session.watching() {
                Some(_) => "Each call is checked against its request's schema.",
                None => "A refused call's faults show here.",
            };
            return empty(promise, size, theme);
        }
        let rows = self.0.rows(transcript.faulty.len(), size.height.into(), |item| {
            let mut rows = fault_rows(
                &transcript.calls[transcript.faulty[item]],
                transcript.turns.len(),
                size,
                focused || transcript.faulty.len() == 1,
                theme,
            );
            mark_selected(&mut rows, position(view) == Some(item), size.width.into(), theme);
            rows
        });
        Content { rows, status: count(transcript.faulty.len(), "failed call") }
    }

    fn scroll(&mut self, rows: isize) {
        self.0.scroll(rows);
    }

    fn reveal(&mut self, view: &ViewState) {
        reveal_in(&mut self.0, position(view));
    }

    fn click(&mut self, view: &ViewState, row: usize) -> Option<usize> {
        view.shown().faulty.get(*self.0.shown.get(row)?).copied()
    }

    fn step(&mut self, view: &ViewState, action: Action) -> Option<usize> {
        let faulty = &view.shown().faulty;
        faulty.get(moved(position(view).unwrap_or(faulty.len()), action, 1)).copied()
    }
}

/// `is_alone` lets the message take all the room that is left.
fn fault_rows(
    call: &CallView,
    turns: usize,
    size: Size,
    is_alone: bool,
    theme: &Theme,
) -> Vec<Row> {
    let failure = call.result().and_then(|result| result.failure());
    let problems = failure.map_or(&call.problems, |failure| &failure.problems);
    let code = failure
        .map(|failure| failure.error_code)
        .or(problems.iter().map(|problem| problem.code).min());
    let (width, height) = (usize::from(size.width), usize::from(size.height).max(2));
    let earlier_turn = call.turn.map(|index| index + 1).filter(|turn| *turn < turns);
    let age = earlier_turn.map(|turn| format!(" in turn {turn}")).unwrap_or_default();
    let mut rows = vec![text::spread(
        vec![span("✗ ", theme.error), span(&call.skill, theme.code), span(age, theme.dim)],
        span(code.map(|code| code.to_string()).unwrap_or_default(), theme.error),
        width,
    )];
    for problem in problems {
        let sent = problem.sent.as_ref().map_or(" missing".to_owned(), |sent| format!(" {sent}"));
        let line = vec![
            span(format!("  {}", problem.field), theme.warning),
            plain(sent),
            span(if width < 50 { ": " } else { ": expected " }, theme.dim),
            plain(&problem.expected),
        ];
        rows.extend(text::wrap_at_most(line, width, 4, ((height - 1) / problems.len()).max(1)));
    }
    let told = failure.map_or("nothing yet", |failure| &failure.message);
    let told = vec![span("  told: ", theme.dim), span(told, theme.dim)];
    rows.extend(text::wrap_at_most(
        told,
        width,
        4,
        height
            .saturating_sub(rows.len())
            .clamp(1, if is_alone { height } else { (height / 5).max(1) }),
    ));
    if rows.len() > height {
        rows.truncate(height);
        rows[height - 1] = text::spread(rows[height - 1].clone(), span("…", theme.dim), width);
    }
    rows
}
