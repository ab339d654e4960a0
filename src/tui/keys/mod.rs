//! Keys and slash commands: what they can do, and how one is looked up.

mod table;

use anyhow::{Result, anyhow};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use self::table::BINDINGS;
use crate::support::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Global,
    Input,
    Pane,
    /// Moving about, in a pane or a view.
    Motion,
    Confirm,
    Trust,
    Pause,
    Held,
    Form,
    Prompt,
    Picker,
    Pager,
    Inspector,
    Why,
    Fix,
    Review,
    Audit,
    Library,
    Plan,
    Calendar,
    Timeline,
    Replay,
    Tour,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Help,
    Palette,
    Quit,
    Interrupt,
    Back,
    NextPane,
    PreviousPane,
    /// The key's digit says which.
    GoToPane,
    Zoom,
    Raw,
    Thinking,
    New,
    GoOn,
    Retry,
    Call,
    Model,
    Theme,
    Library,
    Plan,
    Calendar,
    Timeline,
    Inspector,
    Conversations,
    NextConversation,
    Trials,
    Compare,
    Export,
    DryRun,
    StepMode,
    Break,
    Inject,
    Why,
    Fix,
    Cases,
    Audit,
    Pin,
    Describe,
    Verify,
    Rollback,
    Reload,
    NewSkill,
    Tour,
    SaveScenario,
    SavePlan,
    Send,
    Newline,
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Home,
    End,
    Open,
    Copy,
    CopyCurl,
    Approve,
    Confine,
    Deny,
    Reason,
    Edit,
    Continue,
    Toggle,
    Search,
    NextMatch,
    Filter,
    History,
    Fork,
}

pub struct Binding {
    pub scope: Scope,
    pub action: Action,
    pub keys: &'static [&'static str],
    /// The slash command, with what it takes.
    pub command: &'static str,
    /// For the hint line. Empty leaves it to the help.
    pub hint: &'static str,
    pub help: &'static str,
    /// Only a slash command has one.
    pub group: Option<CommandGroup>,
    /// Other words that someone might search for it by.
    pub synonyms: &'static str,
}

/// What a command is for. The palette and the help are grouped by it.
#[derive(Clone, Copy, PartialEq)]
pub enum CommandGroup {
    Selection,
    Plans,
    Demo,
    Skills,
    Conversation,
}

impl CommandGroup {
    pub fn title(self) -> &'static str {
        match self {
            Self::Selection => "Debug skill selection",
            Self::Plans => "Step through a plan",
            Self::Demo => "Demo the assistant",
            Self::Skills => "Work on skills",
            Self::Conversation => "The conversation and the screen",
        }
    }
}

impl Scope {
    pub fn title(self) -> &'static str {
        match self {
            Self::Global => "Everywhere",
            Self::Input => "In the input",
            Self::Pane => "In a pane",
            Self::Motion => "Moving about",
            Self::Confirm => "Confirming a call",
            Self::Trust => "A command that you have not trusted",
            Self::Pause => "Paused in step mode",
            Self::Held => "While an agent's reply is held",
            Self::Form => "In a form",
            Self::Prompt => "Editing a text",
            Self::Why => "Why",
            Self::Fix => "Fix",
            Self::Review => "Reviewing cases",
            Self::Audit => "Audit",
            Self::Picker => "In a list",
            Self::Pager => "Reading",
            Self::Inspector => "Inspector",
            Self::Library => "Library",
            Self::Plan => "Plan",
            Self::Calendar => "Calendar",
            Self::Timeline => "Timeline",
            Self::Replay => "Replay",
            Self::Tour => "Tour",
        }
    }

    pub fn bindings(self) -> impl Iterator<Item = &'static Binding> {
        BINDINGS.iter().filter(move |binding| binding.scope == self)
    }
}

impl Binding {
    pub fn command_name(&self) -> &'static str {
        self.command.split(' ').next().unwrap_or_default()
    }

    /// Its keys, as the help writes them.
    pub fn key_names(&self) -> String {
        match self.keys {
            [first, .., last] if self.action == Action::GoToPane => format!("{first} to {last}"),
            keys => keys[..keys.len().min(2)].join(", "),
        }
    }
}

/// Every slash command, in the order of their groups.
pub fn commands() -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().filter(|binding| binding.group.is_some())
}

/// A slash command, and what follows its name.
pub fn parse_command(line: &str) -> Result<(Action, &str)> {
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let unknown = || {
        anyhow!(
            "There is no command {name}; the nearest is {}. Start with a space to send it as text.",
            text::nearest(name, commands().map(|binding| binding.command_name()))
                .unwrap_or_default()
        )
    };
    Ok((
        commands().find(|binding| binding.command_name() == name).ok_or_else(unknown)?.action,
        argument.trim(),
    ))
}

/// The first scope that binds the key decides.
pub fn action(scopes: &[Scope], key: &KeyEvent) -> Option<Action> {
    let name = name(key);
    scopes
        .iter()
        .flat_map(|scope| scope.bindings())
        .find(|binding| binding.keys.contains(&name.as_str()))
        .map(|binding| binding.action)
}

/// The global key for an action, for sentences that mention it.
pub fn key_of(action: Action) -> &'static str {
    Scope::Global
        .bindings()
        .find(|binding| binding.action == action)
        .map_or("", |binding| binding.keys.first().copied().unwrap_or(binding.command_name()))
}

/// The key that has this name, for what presses keys on the user's behalf.
pub fn named(wanted: &str) -> Option<KeyEvent> {
    use KeyCode as K;
    let letters = ('a'..='z').flat_map(|c| {
        [KeyModifiers::NONE, KeyModifiers::CONTROL].map(|held| KeyEvent::new(K::Char(c), held))
    });
    let others = [K::Enter, K::Tab, K::Esc, K::Up, K::Down, K::Left, K::Right];
    let others = others.into_iter().chain([' ', '/', '?'].map(K::Char)).chain((1..=12).map(K::F));
    let combined = [KeyEvent::new(K::Enter, KeyModifiers::ALT)];
    letters.chain(others.map(KeyEvent::from)).chain(combined).find(|key| name(key) == wanted)
}

pub fn name(key: &KeyEvent) -> String {
    let held = |modifier| key.modifiers.contains(modifier);
    let base = match key.code {
        KeyCode::Char(' ') => "Space".to_owned(),
        KeyCode::Char(c) if held(KeyModifiers::CONTROL) => c.to_uppercase().to_string(),
        KeyCode::Char(c) => c.to_string(),
        KeyCode::Enter if held(KeyModifiers::SHIFT) => "Shift+Enter".to_owned(),
        KeyCode::BackTab => "Shift+Tab".to_owned(),
        KeyCode::Up => "↑".to_owned(),
        KeyCode::Down => "↓".to_owned(),
        KeyCode::Left => "←".to_owned(),
        KeyCode::Right => "→".to_owned(),
        KeyCode::PageUp => "PgUp".to_owned(),
        KeyCode::PageDown => "PgDn".to_owned(),
        KeyCode::F(number) => format!("F{number}"),
        other => format!("{other:?}"),
    };
    format!(
        "{}{}{base}",
        if held(KeyModifiers::CONTROL) { "Ctrl+" } else { "" },
        if held(KeyModifiers::ALT) { "Alt+" } else { "" }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_bound_twice_in_a_scope() {
        let mut seen = std::collections::HashSet::new();
        for binding in BINDINGS {
            binding.keys.iter().for_each(|key| {
                assert!(seen.insert((binding.scope as u8, key)), "{key} in {:?}", binding.scope)
            });
        }
    }

    #[test]
    fn every_hint_takes_a_click_and_every_function_key_has_a_command() {
        for binding in BINDINGS {
            assert!(
                binding.hint.is_empty() || named(binding.keys[0]).is_some(),
                "{}",
                binding.help
            );
            let has_function_key =
                binding.keys.iter().any(|key| key.len() > 1 && key.starts_with('F'));
            assert!(!has_function_key || !binding.command.is_empty(), "{}", binding.help);
        }
    }

    #[test]
    fn the_manual_lists_every_command() {
        let manual = include_str!("../../../docs/workbench.md");
        BINDINGS.iter().for_each(|binding| {
            assert!(manual.contains(binding.command_name()), "{}", binding.command)
        });
    }
}
