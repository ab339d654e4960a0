//! The pages that are only read: a call in full, a skill's history, two conversations.

use anyhow::{Context, Result};

use super::pager::Pager;
use crate::agent::export;
use crate::skill::Skill;
use crate::support::text::{duration, size};
use crate::trace::finished_calls;
use crate::tui::panes::standing;
use crate::tui::state::ViewState;
use crate::tui::state::transcript::CallView;
use crate::tui::widgets::text::{self, Row, plain, row, span};
use crate::tui::widgets::theme::Theme;
use crate::tui::widgets::values;

pub fn section(
    lines: &mut Vec<Row>,
    heading: &str,
    body: impl IntoIterator<Item = Row>,
    theme: &Theme,
) {
    let body: Vec<_> = body.into_iter().collect();
    if !body.is_empty() {
        lines.extend((!lines.is_empty()).then(Row::default));
        lines.push(row(heading, theme.focus));
        lines.extend(body);
    }
}

pub fn call(call: &CallView, theme: &Theme) -> Pager {
    let (sign, verdict, style) = standing(call, theme);
    let figures = call.record().map(|record| {
        format!(
            "  {}, {}",
            duration(record.duration_ms),
            crate::support::text::count(record.attempts, "attempt")
        )
    });
    let marks = call.result().map(|result| format!("  {}", result.mark_words().join(", ")));
    let mut lines = vec![
        vec![
            span(format!("{sign} {verdict}"), style),
            span(figures.unwrap_or_default(), theme.dim),
            span(marks.unwrap_or_default(), theme.warning),
        ]
        .into(),
    ];
    let problems = call
        .result()
        .and_then(|result| result.failure())
        .into_iter()
        .flat_map(|failure| &failure.problems);
    let fault = |problem: &crate::skill::Problem| {
        let sent = problem.sent.as_ref().map_or("nothing".to_owned(), ToString::to_string);
        [
            vec![span(&problem.field, theme.warning), plain(format!(" {}", problem.message))]
                .into(),
            row(format!("  sent {sent}; expected {}", problem.expected), theme.dim),
        ]
    };
    section(&mut lines, "Faults", problems.flat_map(fault), theme);
    section(&mut lines, "Arguments, as sent", values::json(&call.sent, theme), theme);
    section(
        &mut lines,
        "Normalised and defaulted",
        call.changes.iter().map(|change| change.describe().into()),
        theme,
    );
    section(
        &mut lines,
        "Retries",
        call.retries.iter().map(|cause| format!("after {cause}").into()),
        theme,
    );
    section(&mut lines, "Log", call.log.iter().map(|line| line.clone().into()), theme);
    section(
        &mut lines,
        "What the model is told",
        call.result().map(|result| values::json(&result.to_json(), theme)).unwrap_or_default(),
        theme,
    );
    if let Some((record, raw)) =
        call.record().and_then(|record| Some((record, record.raw.as_ref()?.value())))
    {
        section(
            &mut lines,
            &format!("Raw result, {}", size(record.raw_bytes)),
            values::json(raw, theme),
            theme,
        );
    }
    Pager::new(&call.skill, lines).copying(format!("{:#}", serde_json::json!(call.record())))
}

pub fn history(view: &ViewState, skill: &Skill) -> Result<Pager> {
    let theme = &view.theme;
    let mut lines = Vec::new();
    for revision in view.session.revisions(skill)?.iter().rev() {
        let diff = if revision.diff.is_empty() {
            " The first version that was loaded."
        } else {
            &revision.diff
        };
        section(&mut lines, &revision.headline(), text::diff(diff, theme), theme);
    }
    if lines.is_empty() {
        lines.push(row("A tool has a history once it has been edited here.", theme.dim));
    }
    Ok(Pager::new(format!("History of {}", skill.name), lines))
}

pub fn comparison(view: &ViewState, other: &str) -> Result<Pager> {
    let other = Some(other)
        .filter(|id| !id.is_empty())
        .or(view.session.header().parent.as_deref())
        .context("This conversation is not a fork. Name one to compare it with: /compare ID")?;
    let trace = view.session.stored_conversation(other)?;
    let (theirs, ours): (Vec<_>, Vec<_>) = (
        finished_calls(&trace.events).cloned().collect(),
        finished_calls(&view.session.events()).cloned().collect(),
    );
    let theme = view.theme;
    let page = Pager::laid_out("Compare calls: = is the same, ≠ differs", move |width| {
        let half = width.saturating_sub(3) / 2;
        let mut rows = text::beside(
            &[row(format!("  {}", trace.header.conversation), theme.focus)],
            &[row("  this conversation", theme.focus)],
            half,
            &theme,
        );
        for pair in export::side_by_side(&theirs, &ours) {
            let sign = export::likeness(&pair);
            // What is the same gets one row, so that the differences stay in view.
            let most = if sign == "=" { 1 } else { usize::MAX };
            let lines = pair.map(|call| call.map_or("–".to_owned(), export::call_line));
            let cell = |own: &str, other: &str| {
                let word = |word: &str| match other
                    .split([' ', ','])
                    .any(|same| same == word.trim_end_matches([' ', ',']))
                {
                    true => plain(word),
                    false if sign == "=" => plain(word),
                    false => span(word, theme.warning.bold()),
                };
                let lead =
                    span(format!("{sign} "), if sign == "=" { theme.dim } else { theme.warning });
                let words = own.split_inclusive([' ', ',']).map(word);
                text::wrap_at_most(Row::from_iter([lead].into_iter().chain(words)), half, 2, most)
            };
            let (left, right) = (cell(&lines[0], &lines[1]), cell(&lines[1], &lines[0]));
            rows.extend(text::beside(&left, &right, half, &theme));
        }
        rows
    });
    Ok(page.beside_chat())
}

pub fn trials(view: &ViewState) -> Result<Pager> {
    let (trials, mut rows) = (view.session.trials(), Vec::new());
    let copied = match trials.values().collect::<Vec<_>>()[..] {
        [] => {
            anyhow::bail!("Every edit so far was saved in its skill's file.")
        }
        [only] => only.clone(),
        _ => format!("{:#}", serde_json::json!(trials)),
    };
    for (name, description) in trials {
        section(&mut rows, &name, text::lines(&description, Default::default()), &view.theme);
    }
    Ok(Pager::new("Unsaved edits: paste each where its description is kept", rows).copying(copied))
}
