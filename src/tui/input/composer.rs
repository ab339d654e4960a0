//! The input: its history, and completion of slash commands.

use super::suggestions::suggestions;
use crate::tui::keys::{self, Binding, CommandGroup};
use crate::tui::overlays::ListItem;
use crate::tui::state::ViewState;
use crate::tui::widgets::field::TextField;

pub struct Completion {
    /// The whole input, once this is accepted.
    pub text: String,
    pub shown: ListItem,
    /// The user has typed none of its name, so Enter only fills it in, and does not run it.
    pub is_guess: bool,
}

pub struct Composer {
    pub field: TextField,
    history: Vec<String>,
    /// How far back in the history the input is, and what was there before.
    browsing: Option<(usize, String)>,
    pub completions: Vec<Completion>,
    pub choice: usize,
}

impl Composer {
    pub fn new() -> Self {
        Self {
            field: TextField::new(""),
            history: Vec::new(),
            browsing: None,
            completions: Vec::new(),
            choice: 0,
        }
    }

    pub fn set(&mut self, text: &str) {
        self.field = TextField::new(text);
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
            self.field =
                TextField::new(self.history.get(self.history.len() - back).unwrap_or(&draft));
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
            self.completions = commands_for(&text);
            return;
        };
        let words: Vec<_> = before.split_whitespace().collect();
        let Some(binding) =
            keys::commands().find(|binding| Some(&binding.command_name()) == words.first())
        else {
            return;
        };
        let mut choices = suggestions(view, binding.action, words.len() - 1);
        choices.retain(|choice| choice.value.to_lowercase().contains(&typed.to_lowercase()));
        choices.sort_by_key(|ListItem { value, .. }| (value != typed, !value.starts_with(typed)));
        let complete = |shown: ListItem| Completion {
            text: format!("{before} {} ", shown.value),
            shown,
            is_guess: false,
        };
        self.completions = choices.into_iter().take(50).map(complete).collect();
    }
}

/// The commands whose name starts with what is typed or, failing that, a synonym of which does.
fn commands_for(typed: &str) -> Vec<Completion> {
    let is_named = |binding: &&Binding| binding.command.starts_with(typed);
    let is_meant = |binding: &&Binding| {
        binding.synonyms.split(' ').any(|word| format!("/{word}").starts_with(typed))
    };
    let mut found: Vec<_> = keys::commands().filter(is_named).collect();
    let is_guess = found.is_empty();
    if is_guess {
        found.extend(keys::commands().filter(is_meant));
    }
    let lists_all = typed == "/";
    if !lists_all && !is_guess {
        found.sort_by_key(|binding| binding.command_name().len());
    }
    let complete = |binding: &Binding| Completion {
        text: format!("{} ", binding.command_name()),
        shown: ListItem {
            group: binding.group.filter(|_| lists_all).map_or("", CommandGroup::title),
            ..ListItem::from((binding.command.to_owned(), binding.help.to_owned()))
        },
        is_guess: is_guess || lists_all,
    };
    found.into_iter().map(complete).collect()
}
