//! The input: its history, and completion of slash commands.

use super::suggestions::suggestions;
use crate::tui::keys::Scope;
use crate::tui::state::ViewState;
use crate::tui::widgets::field::Field;

pub struct Completion {
    /// The whole input, once this is accepted.
    pub text: String,
    pub label: String,
    pub detail: String,
}

pub struct Composer {
    pub field: Field,
    history: Vec<String>,
    /// How far back in the history the input is, and what was there before.
    browsing: Option<(usize, String)>,
    pub completions: Vec<Completion>,
    pub choice: usize,
}

impl Composer {
    pub fn new() -> Self {
        Self {
            field: Field::new(""),
            history: Vec::new(),
            browsing: None,
            completions: Vec::new(),
            choice: 0,
        }
    }

    pub fn set(&mut self, text: &str) {
        self.field = Field::new(text);
        self.completions.clear();
    }

    pub fn remember(&mut self, text: &str) {
        if self.history.last().is_none_or(|last| last != text) {
            self.history.push(text.to_owned());
        }
        self.browsing = None;
    }

    /// Up and down go through the completions, else the rows of the input, else the history.
    pub fn step(&mut self, up: bool) {
        if let count @ 1.. = self.completions.len() {
            self.choice = (self.choice + if up { count - 1 } else { 1 }) % count;
        } else if !self.field.move_row(up) {
            let (back, draft) = self.browsing.take().unwrap_or_else(|| (0, self.field.text()));
            let back = if up { self.history.len().min(back + 1) } else { back.saturating_sub(1) };
            self.field = Field::new(self.history.get(self.history.len() - back).unwrap_or(&draft));
            self.browsing = (back > 0).then_some((back, draft));
        }
    }

    pub fn complete(&mut self, view: &ViewState) {
        let text = self.field.text();
        (self.completions, self.choice) = (Vec::new(), 0);
        if !text.starts_with('/') || text.contains('\n') {
            return;
        }
        let Some((before, typed)) = text.rsplit_once(' ') else {
            let commands =
                Scope::Global.bindings().filter(|binding| binding.command.starts_with(&text));
            let complete = |binding: &crate::tui::keys::Binding| Completion {
                text: format!("{} ", binding.command_name()),
                label: binding.command.into(),
                detail: binding.help.into(),
            };
            self.completions = commands.map(complete).collect();
            self.completions.sort_by_key(|completion| completion.text.trim() != text);
            return;
        };
        let words: Vec<_> = before.split_whitespace().collect();
        let Some(binding) =
            Scope::Global.bindings().find(|binding| Some(&binding.command_name()) == words.first())
        else {
            return;
        };
        let mut choices = suggestions(view, binding.action, words.len() - 1);
        choices.retain(|(value, _)| value.to_lowercase().contains(&typed.to_lowercase()));
        choices.sort_by_key(|(value, _)| (value != typed, !value.starts_with(typed)));
        self.completions = choices
            .into_iter()
            .take(50)
            .map(|(value, detail)| Completion {
                text: format!("{before} {value} "),
                label: value,
                detail,
            })
            .collect();
    }
}
