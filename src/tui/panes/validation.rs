//! Every fault of a refused call with what the model was told, and every claim that no call backs.

use ratatui::layout::Size;

use super::{Content, Pane, empty, mark_selected, reveal_in};
use crate::support::text::count;
use crate::tui::keys::Action;
use crate::tui::state::ViewState;
use crate::tui::state::transcript::{CallView, Transcript, UnbackedClaim};
use crate::tui::widgets::scroll::{Feed, moved};
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;

#[derive(Default)]
pub struct Validation(Feed);

#[derive(PartialEq)]
enum ValidationItem {
    /// An index into the transcript's calls.
    Call(usize),
    /// An index into the transcript's unbacked claims.
    Claim(usize),
}

/// Lists the failed calls and unbacked claims in the order in which they happened.
fn items(transcript: &Transcript) -> Vec<ValidationItem> {
    let claims = (0..transcript.unbacked.len()).map(ValidationItem::Claim);
    let mut items =
        Vec::from_iter(claims.chain(transcript.faulty.iter().copied().map(ValidationItem::Call)));
    items.sort_by_key(|item| match item {
        ValidationItem::Call(call) => *call,
        ValidationItem::Claim(claim) => transcript.unbacked[*claim].calls_before,
    });
    items
}

impl Pane for Validation {
    fn content(&mut self, view: &ViewState, size: Size, focused: bool) -> Content {
        let (transcript, theme) = (view.shown(), &view.theme);
        let (items, turns) = (items(transcript), transcript.turns.len());
        if items.is_empty() {
            let promise = match view.session.watching() {
                Some(_) => "Each call is checked against its request's schema.",
                None => "Invalid arguments and failed calls show here.",
            };
            return empty(promise, size, theme);
        }
        let rows = self.0.rows(items.len(), size.height.into(), |item| match items[item] {
            ValidationItem::Claim(claim) => {
                claim_rows(&transcript.unbacked[claim], turns, size, theme)
            }
            ValidationItem::Call(call) => {
                let is_alone = focused || items.len() == 1;
                let mut rows = fault_rows(&transcript.calls[call], turns, size, is_alone, theme);
                mark_selected(&mut rows, view.selected == Some(call), size.width.into(), theme);
                rows
            }
        });
        let counts = [
            (transcript.faulty.len(), "failed call"),
            (transcript.unbacked.len(), "unbacked claim"),
        ];
        let counts = counts.iter().filter(|(number, _)| *number > 0);
        let status = Vec::from_iter(counts.map(|(number, noun)| count(*number, noun))).join(", ");
        Content { rows, status }
    }

    fn scroll(&mut self, rows: isize) {
        self.0.scroll(rows);
    }

    fn reveal(&mut self, view: &ViewState) {
        let selected = view.selected.map(ValidationItem::Call);
        let position = items(view.shown()).into_iter().position(|item| Some(item) == selected);
        reveal_in(&mut self.0, position);
    }

    fn click(&mut self, view: &ViewState, row: usize) -> Option<usize> {
        match items(view.shown()).get(*self.0.shown.get(row)?)? {
            ValidationItem::Call(call) => Some(*call),
            ValidationItem::Claim(_) => None,
        }
    }

    fn step(&mut self, view: &ViewState, action: Action) -> Option<usize> {
        let faulty = &view.shown().faulty;
        let position = view.selected.and_then(|call| faulty.binary_search(&call).ok());
        faulty.get(moved(position.unwrap_or(faulty.len()), action, 1)).copied()
    }
}

fn claim_rows(claim: &UnbackedClaim, turns: usize, size: Size, theme: &Theme) -> Vec<Row> {
    let width = usize::from(size.width);
    let most = (usize::from(size.height).saturating_sub(1) / 2).max(1);
    let age = if claim.turn < turns { format!(" in turn {}", claim.turn) } else { String::new() };
    let mut rows =
        vec![text::fit(vec![span("! unbacked claim", theme.warning), span(age, theme.dim)], width)];
    for (label, words) in
        [("  said: ", Some(&claim.text)), ("  fact: ", claim.change_line.as_ref())]
    {
        let line = words.map(|words| vec![span(label, theme.dim), plain(words)]);
        rows.extend(line.into_iter().flat_map(|line| text::wrap_at_most(line, width, 4, most)));
    }
    rows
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
    if call.same_failures > 1 {
        let repeated = format!("  This same call has now failed {} times.", call.same_failures);
        rows.push(text::fit(span(repeated, theme.warning), width));
    }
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
