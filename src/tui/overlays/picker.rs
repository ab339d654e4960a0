//! A list that narrows as you type.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::{Overlay, Reaction, Typed};
use crate::tui::keys::{self, Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::field::TextField;
use crate::tui::widgets::frame::{paint, popup};
use crate::tui::widgets::scroll::{Window, moved};
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;

type Choose = Box<dyn Fn(&mut ViewState, &str) -> Result<Reaction>>;
type List = Box<dyn Fn(&ViewState) -> Vec<ListItem>>;

#[derive(Clone, Default)]
pub struct ListItem {
    pub value: String,
    /// A few words about it.
    pub detail: String,
    /// The heading that it stands under until the user types.
    pub group: &'static str,
    /// Words that find it, but are not shown.
    pub synonyms: &'static str,
}

impl From<(String, String)> for ListItem {
    fn from((value, detail): (String, String)) -> Self {
        Self { value, detail, ..Self::default() }
    }
}

pub struct Picker {
    title: String,
    items: Vec<ListItem>,
    filter: TextField,
    cursor: usize,
    window: Window,
    /// What choosing the typed text itself does, where that is allowed.
    free_text: Option<fn(&str) -> &'static str>,
    choose: Choose,
    /// Where the items come from, if they may come late.
    list: Option<List>,
    when_empty: Box<dyn Fn() -> String>,
}

impl Picker {
    pub fn new(
        title: &str,
        items: Vec<ListItem>,
        choose: impl Fn(&mut ViewState, &str) -> Result<Reaction> + 'static,
    ) -> Self {
        Self {
            title: title.to_owned(),
            items,
            filter: TextField::new(""),
            cursor: 0,
            window: Window::default(),
            free_text: None,
            choose: Box::new(choose),
            list: None,
            when_empty: Box::new(|| "Nothing matches.".into()),
        }
    }

    pub fn listing(
        self,
        view: &ViewState,
        list: impl Fn(&ViewState) -> Vec<ListItem> + 'static,
    ) -> Self {
        Self { items: list(view), list: Some(Box::new(list)), ..self }
    }

    pub fn when_empty(self, explain: impl Fn() -> String + 'static) -> Self {
        Self { when_empty: Box::new(explain), ..self }
    }

    /// `describe` says what choosing the typed text would do.
    pub fn accepting_any_text(self, describe: fn(&str) -> &'static str) -> Self {
        Self { free_text: Some(describe), ..self }
    }

    fn matching(&self) -> Vec<ListItem> {
        let typed = self.filter.text().trim().to_owned();
        if typed.is_empty() {
            return self.items.clone();
        }
        let wanted = typed.to_lowercase();
        let has_words =
            |text: &str| wanted.split_whitespace().all(|word| text.to_lowercase().contains(word));
        let matching = self.items.iter().filter(|ListItem { value, detail, synonyms, .. }| {
            has_words(&format!("{value} {detail} {synonyms}"))
        });
        let mut matching: Vec<_> =
            matching.map(|choice| ListItem { group: "", ..choice.clone() }).collect();
        matching.sort_by_key(|ListItem { value, synonyms, .. }| {
            (!value.to_lowercase().contains(&wanted), !has_words(value), !has_words(synonyms))
        });
        if let Some(describe) = self.free_text
            && matching.iter().all(|choice| choice.value != typed)
        {
            let detail = describe(&typed).to_owned();
            matching.push((typed, detail).into());
        }
        matching
    }

    /// Values and their details in two columns, with the cursor's row set off.
    pub fn rows(
        items: &[ListItem],
        cursor: usize,
        window: &mut Window,
        area: Rect,
        theme: &Theme,
    ) -> Vec<Row> {
        let width = usize::from(area.width);
        let widest = items.iter().map(|choice| choice.value.width()).max();
        let column = widest.unwrap_or_default().min(width * 2 / 3);
        let draw = |line: &ListRow| {
            let index = match *line {
                ListRow::Heading(group) => return text::fit(span(group, theme.focus), width),
                ListRow::Item(index) => index,
            };
            let ListItem { value, detail, group, .. } = &items[index];
            let mut row = text::pad(plain(value), column);
            row.spans.insert(0, plain(if group.is_empty() { "" } else { "  " }));
            row.spans.push(span(format!("  {detail}"), theme.dim));
            if index == cursor { text::highlight(row, width, theme) } else { text::fit(row, width) }
        };
        let lines = lines_of(items);
        let at =
            lines.iter().position(|line| *line == ListRow::Item(cursor)).unwrap_or(lines.len());
        // The line above the cursor may be its heading.
        window.offset = window.offset.min(at.saturating_sub(1));
        lines[window.range(lines.len(), area.height.into(), Some(at))].iter().map(draw).collect()
    }
}

#[derive(PartialEq)]
enum ListRow {
    Heading(&'static str),
    Item(usize),
}

fn lines_of(items: &[ListItem]) -> Vec<ListRow> {
    let (mut lines, mut group) = (Vec::new(), "");
    for (index, choice) in items.iter().enumerate() {
        if std::mem::replace(&mut group, choice.group) != choice.group {
            lines.push(ListRow::Heading(choice.group));
        }
        lines.push(ListRow::Item(index));
    }
    lines
}

pub fn palette() -> Picker {
    let items = keys::commands().map(|binding| ListItem {
        value: format!("{:14} {}", binding.command_name(), binding.key_names()),
        detail: binding.help.to_owned(),
        group: binding.group.map_or("", keys::CommandGroup::title),
        synonyms: binding.synonyms,
    });
    Picker::new("Commands", items.collect(), |_, label| {
        Ok(Reaction::Run(keys::parse_command(label)?.0, String::new()))
    })
}

impl Overlay for Picker {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Picker]
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        let matching = self.matching();
        match (action, matching.get(self.cursor)) {
            (Action::Back, _) => return Ok(Reaction::Close),
            (Action::Open, Some(choice)) => return (self.choose)(view, &choice.value),
            _ => self.cursor = moved(self.cursor, action, 1).min(matching.len().saturating_sub(1)),
        }
        Ok(Reaction::Stay)
    }

    fn typed(&mut self, typed: Typed, _view: &ViewState) {
        typed.into_field(&mut self.filter);
        self.cursor = 0;
    }

    fn refresh(&mut self, view: &ViewState) {
        if let Some(list) = &self.list {
            // The cursor stays on its item, wherever the new ones go.
            let chosen = self.matching().into_iter().nth(self.cursor);
            self.items = list(view);
            let is_chosen =
                |item: &ListItem| chosen.as_ref().is_some_and(|it| it.value == item.value);
            self.cursor = self.matching().iter().position(is_chosen).unwrap_or_default();
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let (matching, theme) = (self.matching(), &view.theme);
        let height = (lines_of(&self.items).len().clamp(3, 60) + 4) as u16;
        let inner = popup(
            frame,
            area,
            (96, height),
            &self.title,
            &format!("{} of {}", matching.len(), self.items.len()),
            theme,
        );
        self.filter.draw(
            frame,
            Rect { height: inner.height.min(1), ..inner },
            "Type to narrow the list",
            true,
            theme,
        );
        let list = Rect { y: inner.y + 2, height: inner.height.saturating_sub(2), ..inner };
        let rows = if matching.is_empty() {
            text::wrap(span((self.when_empty)(), theme.dim), list.width.into(), 0)
        } else {
            Self::rows(&matching, self.cursor, &mut self.window, list, theme)
        };
        paint(frame, list, rows);
    }
}
