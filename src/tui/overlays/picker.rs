//! A list that narrows as you type.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::{Overlay, Reaction, Typed};
use crate::tui::keys::{self, Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::field::Field;
use crate::tui::widgets::frame::{paint, popup};
use crate::tui::widgets::scroll::{Window, moved};
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;

type Choose = Box<dyn Fn(&mut ViewState, &str) -> Result<Reaction>>;
type List = Box<dyn Fn(&ViewState) -> Vec<(String, String)>>;

pub struct Picker {
    title: String,
    /// Each value, with a few words about it.
    items: Vec<(String, String)>,
    filter: Field,
    cursor: usize,
    window: Window,
    accepts_any_text: bool,
    choose: Choose,
    /// Where the items come from, if they may come late.
    list: Option<List>,
}

impl Picker {
    pub fn new(
        title: &str,
        items: Vec<(String, String)>,
        choose: impl Fn(&mut ViewState, &str) -> Result<Reaction> + 'static,
    ) -> Self {
        Self {
            title: title.to_owned(),
            items,
            filter: Field::new(""),
            cursor: 0,
            window: Window::default(),
            accepts_any_text: false,
            choose: Box::new(choose),
            list: None,
        }
    }

    pub fn listing(
        self,
        view: &ViewState,
        list: impl Fn(&ViewState) -> Vec<(String, String)> + 'static,
    ) -> Self {
        Self { items: list(view), list: Some(Box::new(list)), ..self }
    }

    pub fn accepting_any_text(self) -> Self {
        Self { accepts_any_text: true, ..self }
    }

    fn matching(&self) -> Vec<(String, String)> {
        let typed = self.filter.text().trim().to_owned();
        let wanted = typed.to_lowercase();
        let has_words = |(value, detail): &&(String, String)| {
            wanted
                .split_whitespace()
                .all(|word| format!("{value} {detail}").to_lowercase().contains(word))
        };
        let mut matching: Vec<_> = self.items.iter().filter(has_words).cloned().collect();
        matching.sort_by_key(|(value, _)| !value.to_lowercase().contains(&wanted));
        if self.accepts_any_text
            && !typed.is_empty()
            && matching.iter().all(|(value, _)| *value != typed)
        {
            matching.push((typed, "Use this name".to_owned()));
        }
        matching
    }

    /// Values and their details in two columns, with the cursor's row set off.
    pub fn rows(
        items: &[(String, String)],
        cursor: usize,
        window: &mut Window,
        area: Rect,
        theme: &Theme,
    ) -> Vec<Row> {
        let width = usize::from(area.width);
        let column = items
            .iter()
            .map(|(value, _)| value.width())
            .max()
            .unwrap_or_default()
            .min(width * 2 / 3);
        let line = |index: usize| {
            let (value, detail) = &items[index];
            let spans: Vec<_> = text::pad(plain(value), column)
                .spans
                .into_iter()
                .chain([span(format!("  {detail}"), theme.dim)])
                .collect();
            if index == cursor {
                text::highlight(spans.into(), width, theme)
            } else {
                text::fit(spans, width)
            }
        };
        window.range(items.len(), area.height.into(), Some(cursor)).map(line).collect()
    }
}

pub fn palette() -> Picker {
    let commands = Scope::Global.bindings().filter(|binding| !binding.command.is_empty());
    let items = commands.map(|binding| {
        (
            format!("{:15} {}", binding.command_name(), binding.keys.join(", ")),
            binding.help.to_owned(),
        )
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
            (Action::Open, Some((value, _))) => return (self.choose)(view, value),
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
            self.items = list(view);
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let (matching, theme) = (self.matching(), &view.theme);
        let height = (self.items.len().clamp(2, 60) + 4) as u16;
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
            vec![text::row("Nothing matches.", theme.dim)]
        } else {
            Self::rows(&matching, self.cursor, &mut self.window, list, theme)
        };
        paint(frame, list, rows);
    }
}
