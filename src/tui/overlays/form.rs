//! A skill's arguments as a form, made from its schema and checked as you type.

use std::sync::Arc;

use anyhow::{Result, bail};
use ratatui::Frame;
use ratatui::layout::Rect;
use serde_json::{Map, Value};

use super::{Overlay, Reaction, Typed};
use crate::session::{Lookup, Rehearsal};
use crate::skill::validate::expectation;
use crate::skill::{Failure, REQUEST_ID, Skill};
use crate::support::text::{plain as words, visible_line};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::field::TextField;
use crate::tui::widgets::frame::{paint, popup};
use crate::tui::widgets::scroll::Window;
use crate::tui::widgets::text::{self, Row, span};

type OnSubmit = Box<dyn Fn(&mut ViewState, Value) -> Result<Reaction>>;

struct FormField {
    name: String,
    schema: Value,
    /// The value that it opened with, and how that was shown.
    original: Option<(Value, String)>,
    field: TextField,
}

pub struct Form {
    title: String,
    skill: Arc<Skill>,
    /// The plan step that is being edited, if one is.
    step: Option<usize>,
    entries: Vec<FormField>,
    cursor: usize,
    window: Window,
    /// The effect, or the refusal, of the text that was last checked.
    verdict: Option<Lookup<Result<String, Failure>>>,
    /// The check of the present text. `None` until it is asked for.
    checking: Option<Lookup<Result<String, Failure>>>,
    accept: OnSubmit,
}

impl FormField {
    /// An untouched field keeps its exact value. Typed numbers stay text, since the runtime converts them.
    fn value(&self) -> Option<Value> {
        let typed = self.field.text();
        let is_structured =
            typed.trim_start().starts_with(['[', '{']) || self.schema.get("type").is_none();
        match &self.original {
            Some((value, shown)) if *shown == typed => Some(value.clone()),
            _ if typed.trim().is_empty() => None,
            _ if self.schema["type"] == "string" => Some(typed.into()),
            _ if is_structured => Some(serde_json::from_str(&typed).unwrap_or(typed.into())),
            _ if self.schema["type"] == "array" => Some(
                typed
                    .split([',', '，', '、'])
                    .map(str::trim)
                    .filter(|item| !item.is_empty())
                    .collect(),
            ),
            _ => Some(typed.into()),
        }
    }
}

impl Form {
    pub fn new(
        title: &str,
        skill: Arc<Skill>,
        arguments: &Value,
        step: Option<usize>,
        accept: impl Fn(&mut ViewState, Value) -> Result<Reaction> + 'static,
    ) -> Self {
        let undeclared = arguments
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name)
            .filter(|name| skill.parameters["properties"].get(name).is_none());
        let names = skill
            .properties()
            .map(|(name, _)| name)
            .filter(|name| *name != REQUEST_ID || skill.is_required(name))
            .chain(undeclared);
        let entry = |name: &String| {
            let show = |value: &Value| {
                visible_line(&if value
                    .as_array()
                    .is_some_and(|items| items.iter().any(|item| words(item).contains(',')))
                {
                    value.to_string()
                } else {
                    words(value)
                })
            };
            let original = arguments.get(name).map(|value| (value.clone(), show(value)));
            FormField {
                name: name.clone(),
                schema: skill.parameters["properties"][name].clone(),
                field: TextField::new(original.as_ref().map_or("", |(_, shown)| shown)),
                original,
            }
        };
        Self {
            title: title.to_owned(),
            entries: names.map(entry).collect(),
            skill,
            step,
            cursor: 0,
            window: Window::default(),
            verdict: None,
            checking: None,
            accept: Box::new(accept),
        }
    }

    fn arguments(&self) -> Value {
        self.entries
            .iter()
            .filter_map(|entry| Some((entry.name.clone(), entry.value()?)))
            .collect::<Map<_, _>>()
            .into()
    }

    fn rehearsal(&self) -> Rehearsal {
        Rehearsal { skill: self.skill.name.clone(), arguments: self.arguments(), step: self.step }
    }

    fn notes(&self, width: usize, view: &ViewState) -> Vec<Row> {
        let theme = &view.theme;
        let about = self
            .entries
            .get(self.cursor)
            .and_then(|entry| entry.schema["description"].as_str())
            .unwrap_or_default();
        let mut rows = text::wrap_at_most(span(about, theme.dim), width, 0, 2);
        let lines = match self.verdict.as_ref().and_then(Lookup::get) {
            Some(Ok(effect)) => vec![span(format!("✓ {effect}"), theme.success)],
            Some(Err(failure)) if failure.problems.is_empty() => {
                vec![span(format!("✗ {}", failure.message), theme.error)]
            }
            Some(Err(failure)) => failure
                .problems
                .iter()
                .map(|problem| {
                    span(
                        format!(
                            "✗ {}: {} (expected {})",
                            problem.field, problem.message, problem.expected
                        ),
                        theme.error,
                    )
                })
                .collect(),
            None => Vec::new(),
        };
        rows.extend(
            lines.into_iter().flat_map(|line| text::wrap_at_most(line, width, 2, 3)).take(6),
        );
        rows
    }
}

impl Overlay for Form {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Form]
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        let count = self.entries.len().max(1);
        match action {
            Action::Back => return Ok(Reaction::Close),
            Action::Send if !view.session.would_run(self.rehearsal()) => {
                bail!("Correct the marked fields first.")
            }
            Action::Send => return (self.accept)(view, self.arguments()),
            Action::Down => self.cursor = (self.cursor + 1) % count,
            Action::Up => self.cursor = (self.cursor + count - 1) % count,
            Action::Toggle => self
                .entries
                .get_mut(self.cursor)
                .into_iter()
                .for_each(|entry| entry.field = TextField::new("")),
            _ => {}
        }
        self.checking = None;
        Ok(Reaction::Stay)
    }

    fn typed(&mut self, typed: Typed, _view: &ViewState) {
        if let Some(entry) = self.entries.get_mut(self.cursor) {
            typed.into_field(&mut entry.field);
            self.checking = None;
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        match &self.checking {
            None => self.checking = Some(view.session.rehearse(self.rehearsal())),
            Some(check) if check.get().is_some() => self.verdict = Some(check.clone()),
            Some(_) => {}
        }
        let (theme, width) = (&view.theme, area.width.min(84));
        let inner = popup(
            frame,
            area,
            (width, self.entries.len().min(30) as u16 + 10),
            &self.title,
            "* required",
            theme,
        );
        let notes = self.notes(inner.width.into(), view);
        let room = usize::from(inner.height).saturating_sub(notes.len() + 1).max(1);
        let label_width = self
            .entries
            .iter()
            .map(|entry| entry.name.len() + 4)
            .max()
            .unwrap_or_default()
            .min(usize::from(inner.width) / 2) as u16;
        let visible = self.window.range(self.entries.len(), room, Some(self.cursor));
        let notes_area =
            Rect { y: inner.y + visible.len() as u16 + 1, ..inner }.intersection(inner);
        for (index, line) in visible.zip(inner.rows()) {
            let (entry, is_current) = (&mut self.entries[index], index == self.cursor);
            let label = format!(
                "{} {}{}",
                if is_current { "›" } else { " " },
                entry.name,
                if self.skill.is_required(&entry.name) { "*" } else { "" }
            );
            paint(
                frame,
                line,
                vec![text::fit(
                    span(label, if is_current { theme.focus } else { theme.dim }),
                    label_width.into(),
                )],
            );
            let placeholder = entry.schema.get("default").map_or_else(
                || expectation(&entry.schema),
                |default| format!("default {}", words(default)),
            );
            entry.field.draw(
                frame,
                Rect { x: line.x + label_width, width: line.width - label_width, ..line },
                &visible_line(&placeholder),
                is_current,
                theme,
            );
        }
        paint(frame, notes_area, notes);
    }
}
