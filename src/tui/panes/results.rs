//! A result as the model got it, and on request the raw one beside it.

use ratatui::layout::Size;
use serde_json::Value;

use super::{Content, Pane, empty};
use crate::support::text::{clip, plain as words, size as bytes};
use crate::tui::state::ViewState;
use crate::tui::state::transcript::CallView;
use crate::tui::widgets::scroll::Window;
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;
use crate::tui::widgets::values;

#[derive(Default)]
pub struct Results {
    pub show_raw: bool,
    window: Window,
    /// The raw rows, for the result at this address and for this width.
    raw: Option<((usize, usize), Vec<Row>)>,
    showing: Option<u64>,
}

impl Pane for Results {
    fn content(&mut self, view: &ViewState, size: Size, _focused: bool) -> Content {
        let (theme, width, height) =
            (&view.theme, usize::from(size.width), usize::from(size.height));
        let Some((call, result)) = view.result_call().and_then(|call| Some((call, call.result()?)))
        else {
            return empty(
                "Results show here as the model gets them: a count, a summary and the top five.",
                size,
                theme,
            );
        };
        if self.showing.replace(call.id) != Some(call.id) {
            self.window.offset = 0;
        }
        let Some(data) = result.data() else {
            return empty(
                &format!("{} gave no data: {}", call.skill, result.verdict()),
                size,
                theme,
            );
        };
        let status = call
            .record()
            .filter(|record| record.raw_bytes > 0)
            .map(|record| [record.raw_bytes, record.sent_bytes].map(bytes))
            .filter(|[raw, sent]| raw != sent)
            .map(|[raw, sent]| format!("{raw} → {sent}"))
            .unwrap_or_default();
        if !self.show_raw {
            let all = compressed(call, data, width, height, theme);
            let rows = self.window.rows(&all, height);
            let has_more = self.window.offset + rows.len() < all.len();
            let status = if has_more { format!("{status} ↓ more") } else { status };
            return Content { rows, status: status.trim_start().to_owned() };
        }
        let half = width.saturating_sub(3) / 2;
        let raw = call.record().and_then(|record| record.raw_data()).unwrap_or(data);
        let key = (std::ptr::from_ref(raw).addr(), half);
        let (_, raw_rows) = match &mut self.raw {
            Some(known) if known.0 == key => known,
            stale => stale.insert((
                key,
                [text::row("raw", theme.dim)]
                    .into_iter()
                    .chain(text::wrap_all(values::json(raw, theme), half))
                    .collect(),
            )),
        };
        let left = compressed(call, data, half, height, theme);
        Content {
            rows: text::beside(
                &left[..left.len().min(height)],
                &self.window.rows(raw_rows, height),
                half,
                theme,
            ),
            status,
        }
    }

    fn scroll(&mut self, rows: isize) {
        self.window.offset = self.window.offset.saturating_add_signed(rows);
    }
}

fn compressed(
    call: &CallView,
    data: &Value,
    width: usize,
    height: usize,
    theme: &Theme,
) -> Vec<Row> {
    if let Some(effect) =
        data["effect"].as_str().filter(|_| call.result().is_some_and(|result| result.is_planned()))
    {
        return text::wrap(
            vec![span(&call.skill, theme.code), span(" is planned: ", theme.dim), plain(effect)],
            width,
            0,
        );
    }
    let items = data["items"].as_array();
    let count = items
        .map(|items| format!("total_count {} · top {}", words(&data["total_count"]), items.len()))
        .unwrap_or_default();
    let marks = call.result().map(|result| result.mark_words().join(", ")).unwrap_or_default();
    let mut rows = vec![text::spread(
        vec![span(&call.skill, theme.code), span(format!(" {marks}"), theme.warning)],
        span(count.split(" ·").next().filter(|_| width < 42).unwrap_or(&count), theme.dim),
        width,
    )];
    let table = items.map(|items| item_table(items, width, theme)).unwrap_or_default();
    if let Some(summary) = data["summary"].as_str() {
        // The summary gives way, so that all the items show.
        let room = height.saturating_sub(rows.len() + table.len()).max(1);
        rows.extend(text::wrap_at_most(plain(summary), width, 0, room));
    }
    rows.extend(table);
    let is_shown = |name: &str| {
        name == "summary" && data[name].is_string()
            || items.is_some() && ["items", "total_count"].contains(&name)
    };
    match data.as_object() {
        Some(fields) => {
            let rest = fields.iter().filter(|(name, _)| !is_shown(name));
            rows.extend(values::outline(rest, width, theme));
        }
        None => rows.extend(text::wrap(plain(values::inline(data)), width, 0)),
    }
    rows
}

fn item_table(items: &[Value], width: usize, theme: &Theme) -> Vec<Row> {
    let mut columns: Vec<String> = Vec::new();
    for name in items.iter().filter_map(Value::as_object).flat_map(|fields| fields.keys()) {
        if !columns.contains(name) {
            columns.push(name.clone());
        }
    }
    if columns.is_empty() || !items.iter().all(Value::is_object) {
        return items.iter().map(|item| text::fit(plain(values::inline(item)), width)).collect();
    }
    // Cutting the end off a timestamp would leave only its least telling part.
    let times = items
        .iter()
        .flat_map(|item| columns.iter().filter_map(|name| item[name].as_str()))
        .filter(|time| time.parse::<jiff::Timestamp>().is_ok());
    let one_day =
        times.map(|time| time.get(..10)).collect::<std::collections::HashSet<_>>().len() == 1;
    let cell = |value: &Value| match value
        .as_str()
        .filter(|time| time.parse::<jiff::Timestamp>().is_ok())
        .and_then(|time| time.get(..16))
    {
        Some(time) if width / columns.len() < 12 && one_day => time[11..].to_owned(),
        Some(time) if width / columns.len() < 20 => time[5..].replace('T', " "),
        Some(time) => time.replace('T', " "),
        None if value.is_null() => String::new(),
        None => clip(&values::inline(value), width),
    };
    text::table(
        &columns,
        &items
            .iter()
            .map(|item| columns.iter().map(|name| cell(&item[name])).collect())
            .collect::<Vec<_>>(),
        width,
        theme,
    )
}
