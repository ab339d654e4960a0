//! The conversation, with each call inline.

use std::collections::HashMap;

use ratatui::layout::Size;

use super::{Content, Pane, mark_selected, more_below, reduction, reveal_in, standing};
use crate::support::text::{clip, duration, squeeze};
use crate::trace::{Ending, Level, Origin, TurnSummary};
use crate::tui::keys::{Action, key_of};
use crate::tui::state::ViewState;
use crate::tui::state::transcript::{CallView, Entry, Speech};
use crate::tui::widgets::markdown;
use crate::tui::widgets::scroll::Feed;
use crate::tui::widgets::text::{self, Row, plain, row, span};
use crate::tui::widgets::theme::Theme;

/// Of one message. The inspector has all of a longer one.
const MOST_BYTES_SHOWN: usize = 30_000;

#[derive(Default)]
pub struct Chat {
    feed: Feed,
    /// The Markdown of the last frame, by entry, length and width.
    rendered: HashMap<(usize, usize, usize), Vec<Row>>,
    /// The style of code, and whether thinking was unfolded, in those rows.
    rendered_with: (ratatui::style::Style, bool),
}

impl Pane for Chat {
    fn content(&mut self, view: &ViewState, size: Size, _focused: bool) -> Content {
        let (transcript, theme, width) = (view.shown(), &view.theme, usize::from(size.width));
        let mut earlier = std::mem::take(&mut self.rendered);
        let look = (theme.code, view.shows_thinking);
        if std::mem::replace(&mut self.rendered_with, look) != look {
            earlier.clear();
        }
        let is_new = transcript.turns.is_empty() && transcript.calls.is_empty();
        let rows = self.feed.rows(transcript.entries.len() + 1, size.height.into(), |item| {
            match item.checked_sub(1).map(|at| (at, &transcript.entries[at])) {
                None if is_new => super::welcome::rows(view, width),
                None => Vec::new(),
                Some((at, Entry::User(said))) => {
                    let gap = (at > 0).then(Row::default);
                    gap.into_iter()
                        .chain(text::wrap(
                            vec![span("you  ", theme.user), plain(clip(said, MOST_BYTES_SHOWN))],
                            width,
                            5,
                        ))
                        .collect()
                }
                Some((at, Entry::Assistant(speech))) => {
                    let thought = speech.thinking.as_ref().map_or(0, |thinking| thinking.len() + 1);
                    let key =
                        (at, speech.text.len() + thought + usize::from(speech.is_finished), width);
                    self.rendered
                        .entry(key)
                        .or_insert_with(|| {
                            earlier.remove(&key).unwrap_or_else(|| answer(speech, width, view))
                        })
                        .clone()
                }
                Some((_, Entry::Call(index))) => {
                    let mut rows = vec![call_row(&transcript.calls[*index], width, theme)];
                    mark_selected(&mut rows, view.selected == Some(*index), width, theme);
                    rows
                }
                Some((_, Entry::Notice(level, notice))) => {
                    let (sign, style) = super::level_look(*level, theme);
                    text::wrap(
                        vec![
                            span(sign, style),
                            if *level == Level::Info { plain(notice) } else { span(notice, style) },
                        ],
                        width,
                        2,
                    )
                }
                Some((_, Entry::Summary(summary))) => footer(summary, width, theme),
            }
        });
        Content { rows, status: more_below(&self.feed) }
    }

    fn scroll(&mut self, rows: isize) {
        self.feed.scroll(rows);
    }

    fn reveal(&mut self, view: &ViewState) {
        reveal_in(&mut self.feed, view.selected_call().map(|call| call.chat_at + 1));
    }

    fn click(&mut self, view: &ViewState, row: usize) -> Option<usize> {
        if let Entry::Call(index) =
            view.shown().entries.get(self.feed.shown.get(row)?.checked_sub(1)?)?
        {
            Some(*index)
        } else {
            None
        }
    }
}

fn tail(whole: &str, most_bytes: usize) -> &str {
    &whole[whole.ceil_char_boundary(whole.len().saturating_sub(most_bytes))..]
}

/// One row, unless it is unfolded or still all that there is to see.
fn thinking_rows(thought: &str, speech: &Speech, width: usize, view: &ViewState) -> Vec<Row> {
    let style = view.theme.dim.italic();
    match thought.trim() {
        "" => vec![text::fit(span("▸ thinking, which the provider does not show", style), width)],
        _ if view.shows_thinking => text::wrap(
            span(format!("▾ thinking: {}", tail(thought.trim(), MOST_BYTES_SHOWN)), style),
            width,
            2,
        ),
        _ if speech.text.is_empty() && !speech.is_finished => {
            let gap = if thought.len() > width * 2 { "…" } else { "" };
            let newest = squeeze(tail(thought, width * 2));
            text::wrap_at_most(span(format!("▸ thinking: {gap}{newest}"), style), width, 2, 3)
        }
        _ => {
            let start = span(format!("▸ thinking: {}", squeeze(&clip(thought, width * 2))), style);
            vec![text::spread(start, span(key_of(Action::Thinking), view.theme.dim), width)]
        }
    }
}

fn answer(speech: &Speech, width: usize, view: &ViewState) -> Vec<Row> {
    let (said, theme) = (&speech.text, &view.theme);
    let thinking =
        speech.thinking.as_ref().map(|thought| thinking_rows(thought, speech, width, view));
    let mut rows = thinking.unwrap_or_default();
    if said.len() > MOST_BYTES_SHOWN {
        rows.extend(text::wrap(
            span("(The start of this long reply is in the inspector.)", theme.dim),
            width,
            0,
        ));
    }
    rows.extend(markdown::render(tail(said, MOST_BYTES_SHOWN), width, theme));
    rows
}

fn call_row(call: &CallView, width: usize, theme: &Theme) -> Row {
    let (sign, verdict, style) = standing(call, theme);
    let by = match &call.origin {
        Origin::Plan { step } => format!(" step {step}"),
        Origin::Workflow { step } => format!(" {step}"),
        Origin::User => " by you".to_owned(),
        _ => String::new(),
    };
    let succeeded = call.result().is_some_and(|result| result.is_success());
    let marks = call
        .result()
        .map(|result| result.mark_words().join(", "))
        .filter(|marks| !marks.is_empty());
    let right = match (succeeded, marks) {
        (true, Some(marks)) => vec![span(marks, theme.warning)],
        (true, None) => vec![
            plain(reduction(call).unwrap_or_default()),
            span(
                call.record()
                    .map(|record| format!("  {}", duration(record.duration_ms)))
                    .unwrap_or_default(),
                theme.dim,
            ),
        ],
        (false, _) if call.result().is_some_and(|result| result.is_unknown()) => {
            vec![span("outcome unknown", style)]
        }
        (false, _) => vec![span(verdict, style)],
    };
    text::spread(
        vec![span(format!(" {sign} "), style), span(&call.skill, theme.code), span(by, theme.dim)],
        right,
        width,
    )
}

fn footer(summary: &TurnSummary, width: usize, theme: &Theme) -> Vec<Row> {
    let mut rows = match summary.ending {
        Ending::Answered => Vec::new(),
        Ending::Stopped => text::wrap(span(format!("■ {}", summary.text), theme.warning), width, 2),
        Ending::Guarded | Ending::Failed => {
            text::wrap(span(format!("✗ {}", summary.text), theme.error), width, 2)
        }
    };
    // An imported turn has no figures.
    if summary.is_recorded {
        return rows;
    }
    let tokens = (summary.usage.total() > 0).then(|| summary.usage.describe());
    let times = [
        ("routing", summary.routing_ms),
        ("model", summary.model_ms),
        ("skills", summary.skills_ms),
    ]
    .map(|(part, millis)| format!("{part} {}", duration(millis)));
    // Each figure stays on one row with its name.
    let parts: Vec<_> =
        tokens.into_iter().chain(times).map(|part| part.replace(' ', "\u{a0}")).collect();
    rows.extend(text::wrap(span(parts.join(" · "), theme.dim), width, 0).iter().map(|wrapped| {
        row(wrapped.to_string().replace('\u{a0}', " ").trim_end_matches([' ', '·']), theme.dim)
    }));
    rows
}
