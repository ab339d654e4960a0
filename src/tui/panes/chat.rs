//! The conversation, with each call inline.

use std::collections::HashMap;

use ratatui::layout::Size;

use super::{Content, Pane, mark_selected, more_below, reduction, reveal_in, standing};
use crate::support::text::{clip, duration};
use crate::trace::{Ending, Level, Origin, TurnSummary};
use crate::tui::bench::Bench;
use crate::tui::markdown;
use crate::tui::scroll::Feed;
use crate::tui::text::{self, Row, plain, row, span};
use crate::tui::theme::Theme;
use crate::tui::transcript::{CallView, Entry};

/// Of one message. The inspector has all of a longer one.
const MOST_BYTES_SHOWN: usize = 30_000;

#[derive(Default)]
pub struct Chat {
    feed: Feed,
    /// The Markdown of the last frame, by entry, length and width.
    rendered: HashMap<(usize, usize, usize), Vec<Row>>,
    styled_with: ratatui::style::Style,
}

impl Pane for Chat {
    fn content(&mut self, bench: &Bench, size: Size, _focused: bool) -> Content {
        let (transcript, theme, width) = (bench.shown(), &bench.theme, usize::from(size.width));
        let mut earlier = std::mem::take(&mut self.rendered);
        if std::mem::replace(&mut self.styled_with, theme.code) != theme.code {
            earlier.clear();
        }
        let is_new = transcript.turns.is_empty() && transcript.calls.is_empty();
        let rows = self.feed.rows(transcript.entries.len() + 1, size.height.into(), |item| {
            match item.checked_sub(1).map(|at| (at, &transcript.entries[at])) {
                None if is_new => welcome(bench, width),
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
                Some((at, Entry::Assistant { text, reasoning })) => {
                    let key = (at, text.len() + reasoning.len(), width);
                    self.rendered
                        .entry(key)
                        .or_insert_with(|| {
                            earlier
                                .remove(&key)
                                .unwrap_or_else(|| answer(text, reasoning, width, theme))
                        })
                        .clone()
                }
                Some((_, Entry::Call(index))) => {
                    let mut rows = vec![call_row(&transcript.calls[*index], width, theme)];
                    mark_selected(&mut rows, bench.selected == Some(*index), width, theme);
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

    fn reveal(&mut self, bench: &Bench) {
        reveal_in(&mut self.feed, bench.selected_call().map(|call| call.chat_at + 1));
    }

    fn click(&mut self, bench: &Bench, row: usize) -> Option<usize> {
        if let Entry::Call(index) =
            bench.shown().entries.get(self.feed.shown.get(row)?.checked_sub(1)?)?
        {
            Some(*index)
        } else {
            None
        }
    }
}

fn welcome(bench: &Bench, width: usize) -> Vec<Row> {
    let (library, theme) = (bench.app.library(), &bench.theme);
    let suggestions: Vec<_> = match library.available().any(|skill| skill.name == "create_meeting")
    {
        true => vec![
            "Which rooms are free tomorrow afternoon?",
            "Book A201 tomorrow at 2pm for a design review with Mia and notify her",
            "张三明天有空吗？",
        ],
        false => library
            .available()
            .filter_map(|skill| skill.examples.first())
            .take(3)
            .map(String::as_str)
            .collect(),
    };
    let mut rows = vec![row(
        if suggestions.is_empty() {
            "Ask for something that a skill can do."
        } else {
            "Try asking:"
        },
        theme.dim,
    )];
    rows.extend(
        suggestions.into_iter().flat_map(|request| {
            text::wrap(vec![span("› ", theme.accent), plain(request)], width, 2)
        }),
    );
    let offline =
        bench.session.agent.model.endpoint().is_none().then_some(
            "A rule-based stand-in answers until you name a model with --model or /model.",
        );
    for hint in offline.into_iter().chain(["F2 shows the skills, and / the commands."]) {
        rows.push(Row::default());
        rows.extend(text::wrap(span(hint, theme.dim), width, 0));
    }
    rows.into_iter().chain([Row::default()]).map(|row| text::fit(row, width)).collect()
}

fn answer(said: &str, reasoning: &str, width: usize, theme: &Theme) -> Vec<Row> {
    let tail = |whole: &str, most: usize| {
        whole[whole.ceil_char_boundary(whole.len().saturating_sub(most))..].to_owned()
    };
    let mut rows = Vec::new();
    if !reasoning.trim().is_empty() {
        let thought = crate::support::text::squeeze(&tail(reasoning, width * 2));
        rows.extend(text::wrap_at_most(
            span(
                format!(
                    "thinking: {}{thought}",
                    if reasoning.len() > width * 2 { "…" } else { "" }
                ),
                theme.dim.italic(),
            ),
            width,
            0,
            3,
        ));
    }
    if said.len() > MOST_BYTES_SHOWN {
        rows.extend(text::wrap(
            span("(The start of this long reply is in the inspector.)", theme.dim),
            width,
            0,
        ));
    }
    rows.extend(markdown::render(&tail(said, MOST_BYTES_SHOWN), width, theme));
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
