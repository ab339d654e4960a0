//! The conversation, with each call inline.

use std::collections::HashMap;
use std::sync::LazyLock;

use jiff::civil::Date;
use ratatui::layout::Size;
use ratatui::style::Style;
use serde_json::Value;

use super::{Content, Pane, mark_selected, more_below, reduction, reveal_in, standing};
use crate::support::clock;
use crate::support::text::{clip, count, duration, pattern, squeeze, visible_line};
use crate::trace::{Draft, Ending, Level, Origin, TurnSummary};
use crate::tui::keys::{Action, key_of};
use crate::tui::state::ViewState;
use crate::tui::state::transcript::{CallView, Entry, Speech};
use crate::tui::widgets::scroll::Feed;
use crate::tui::widgets::text::{self, Row, plain, row, span};
use crate::tui::widgets::theme::Theme;
use crate::tui::widgets::{markdown, values};

/// Of one message. The inspector has all of a longer one.
const MOST_BYTES_SHOWN: usize = 30_000;
/// Fixed, so that a call does not change its height when its outcome comes.
const ROOM_FOR_OUTCOME: usize = 22;
static FIXED_OR_BROKEN: LazyLock<regex::Regex> =
    LazyLock::new(|| pattern(r"(?m)[1-9][0-9]* (fixed|broken)|^(fixed|broken):"));
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠹", "⠼", "⠴", "⠦", "⠧", "⠏"];
pub const SPINNER_STEP_MILLIS: u64 = 125;

#[derive(Default)]
pub struct Chat {
    feed: Feed,
    /// The Markdown of the last frame, by entry, length and width.
    rendered: HashMap<(usize, usize, usize), Vec<Row>>,
    /// The style of code, and whether thinking was unfolded, in those rows.
    rendered_with: (Style, bool),
}

impl Pane for Chat {
    fn content(&mut self, view: &ViewState, size: Size, _focused: bool) -> Content {
        let (transcript, theme, width) = (view.shown(), &view.theme, usize::from(size.width));
        let mut earlier = std::mem::take(&mut self.rendered);
        let look = (theme.code, view.shows_thinking);
        if std::mem::replace(&mut self.rendered_with, look) != look {
            earlier.clear();
        }
        let today = view.session.clock().now().date();
        let is_new = transcript.turns.is_empty() && transcript.calls.is_empty();
        let rows = self.feed.rows(transcript.entries.len() + 2, size.height.into(), |item| {
            if item > transcript.entries.len() {
                return to_come(view, width);
            }
            match item.checked_sub(1).map(|at| (at, &transcript.entries[at])) {
                None if is_new => super::welcome::rows(view, width),
                None => Vec::new(),
                Some((at, Entry::User(said))) => {
                    let gap = (at > 0).then(Row::default);
                    gap.into_iter().chain(request(said, theme.user, width)).collect()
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
                    let mut rows = call_rows(
                        &transcript.calls[*index],
                        &transcript.draft,
                        today,
                        width,
                        theme,
                    );
                    mark_selected(&mut rows, view.selected == Some(*index), width, theme);
                    rows
                }
                Some((_, Entry::Notice(level, said))) => notice(*level, said, width, theme),
                Some((_, Entry::NoSkill { used_tools })) => {
                    let said = match used_tools {
                        true => "○ No skill was used in this turn, only tools.",
                        false => "○ No skill was used in this turn.",
                    };
                    text::wrap(span(said, theme.warning), width, 2)
                }
                Some((_, Entry::Summary(summary))) => footer(summary, width, theme),
            }
        });
        Content { rows, status: more_below(&self.feed) }
    }

    fn scroll(&mut self, rows: isize) {
        self.feed.scroll(rows);
    }

    fn feed(&mut self) -> Option<&mut Feed> {
        Some(&mut self.feed)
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

/// Rows behind a margin: one sign for the first, and one for the rest.
fn behind(signs: [&'static str; 2], style: Style, rows: Vec<Row>) -> Vec<Row> {
    let indent = |(at, mut row): (usize, Row)| {
        row.spans.insert(0, span(signs[at.min(1)], style));
        row
    };
    rows.into_iter().enumerate().map(indent).collect()
}

fn request(said: &str, style: Style, width: usize) -> Vec<Row> {
    behind(
        ["▌ "; 2],
        style,
        text::wrap(span(clip(said, MOST_BYTES_SHOWN), style), width.saturating_sub(2), 0),
    )
}

/// A spinner where the answer will be, and the messages that wait behind it.
fn to_come(view: &ViewState, width: usize) -> Vec<Row> {
    let (theme, job) = (&view.theme, view.session.job().filter(|_| view.past.is_none()));
    let spinner = job.filter(|_| view.live.question.is_none()).map(|job| {
        let step = job.started.elapsed().as_millis() as u64 / SPINNER_STEP_MILLIS;
        row(SPINNER[step as usize % SPINNER.len()], theme.accent)
    });
    let queued =
        view.queued.iter().flat_map(|said| request(&format!("{said} (queued)"), theme.dim, width));
    spinner.into_iter().chain(queued).collect()
}

fn notice(level: Level, said: &str, width: usize, theme: &Theme) -> Vec<Row> {
    let (sign, style) = super::level_look(level, theme);
    let usual = if level == Level::Info { Style::new() } else { style };
    let (mut parts, mut done) = (vec![span(sign, style)], 0);
    for verdict in FIXED_OR_BROKEN.find_iter(said) {
        let colour = if verdict.as_str().contains("fixed") { theme.success } else { theme.error };
        parts.extend([
            span(&said[done..verdict.start()], usual),
            span(verdict.as_str(), colour.bold()),
        ]);
        done = verdict.end();
    }
    parts.push(span(&said[done..], usual));
    text::wrap(parts, width, 2)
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
    let rendered = markdown::render(tail(said, MOST_BYTES_SHOWN), width.saturating_sub(2), theme);
    rows.extend(behind(["● ", "  "], theme.accent, rendered));
    rows
}

/// The arguments that were sent, the short ones first, so that a long text hides none of the others.
fn named_arguments(call: &CallView, draft: &Draft, today: Date) -> Vec<String> {
    let brief = |value: &Value| match value {
        Value::Array(items) if items.len() > 3 => count(items.len(), "item"),
        _ => value
            .as_str()
            .and_then(|text| clock::name_moment(text, today))
            .unwrap_or_else(|| squeeze(&clip(&values::inline(value), 80))),
    };
    let sent = call
        .sent
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| *name != "client_request_id");
    // An edit in the modal overrules what was sent.
    let edited =
        call.record().filter(|record| record.proposed.is_some()).map(|record| &record.arguments);
    let mut arguments: Vec<_> = sent
        .map(|(name, value)| (name, edited.and_then(|all| all.get(name)).unwrap_or(value)))
        .map(|(name, value)| (name, brief(&draft.resolve(value))))
        .collect();
    arguments.sort_by_key(|(_, value)| value.len() > 20);
    arguments.into_iter().map(|(name, value)| format!("{name}: {value}")).collect()
}

/// The arguments go under the skill's name if they do not fit beside it.
fn call_rows(call: &CallView, draft: &Draft, today: Date, width: usize, theme: &Theme) -> Vec<Row> {
    let (sign, verdict, style) = standing(call, theme);
    let by = match &call.origin {
        Origin::Plan { step } => format!(" (step {step})"),
        Origin::Workflow { step } => format!(" ({step})"),
        Origin::User => " (called by you)".to_owned(),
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
                    .filter(|record| record.duration_ms > 0)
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
    let mut heading = Row::from(vec![
        span(format!("{sign} "), style),
        span(&call.skill, theme.code),
        span(by, theme.dim),
    ]);
    let arguments = named_arguments(call, draft, today);
    let beside = span(format!("  {}", arguments.join(" · ")), theme.dim);
    let mut below = Vec::new();
    if heading.width() + beside.width() + ROOM_FOR_OUTCOME <= width {
        heading.spans.push(beside);
    } else {
        below = text::flow(&arguments, width.saturating_sub(2), 2, theme.dim);
    }
    [text::spread(heading, right, width)]
        .into_iter()
        .chain(behind(["  "; 2], style, below))
        .collect()
}

/// It starts in the margin and in reverse, and a model's Markdown can do neither.
fn change_rows(line: &str, summary: &TurnSummary, width: usize, theme: &Theme) -> Vec<Row> {
    let has_changed = summary.changed.as_ref().is_some_and(|changed| !changed.is_empty());
    let style = if has_changed { theme.success } else { theme.warning };
    let line = visible_line(line);
    let head = line.split_inclusive([':', '：', '.', '。']).next().unwrap_or_default();
    text::wrap(
        vec![span(head, style.reversed().bold()), span(&line[head.len()..], style)],
        width,
        2,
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
    if let Some(line) = &summary.change_line {
        rows.extend(change_rows(line, summary, width, theme));
    }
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
    .into_iter()
    .filter(|(_, millis)| *millis > 0)
    .map(|(part, millis)| format!("{part} {}", duration(millis)));
    let figures: Vec<_> = tokens.into_iter().chain(times).collect();
    rows.extend(text::flow(&figures, width, figures.len(), theme.dim));
    rows
}
