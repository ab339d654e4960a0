//! The one table of keys and slash commands. Key handling, hints, help and the palette all read it.

use anyhow::{Result, anyhow};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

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
}

const fn bind(
    scope: Scope,
    action: Action,
    keys: &'static [&'static str],
    command: &'static str,
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { scope, action, keys, command, hint, help }
}

use Action as A;
use Scope as S;

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind(S::Input, A::Send, &["Enter"], "", "send", "Send the message or command"),
    bind(S::Input, A::Newline, &["Alt+Enter", "Ctrl+J", "Shift+Enter"], "", "", "Start a new line"),
    bind(S::Input, A::Up, &["↑"], "", "", "Recall an earlier message"),
    bind(S::Input, A::Down, &["↓"], "", "", "Recall a later message"),
    bind(S::Input, A::PageUp, &["PgUp"], "", "", "Scroll the chat up"),
    bind(S::Input, A::PageDown, &["PgDn"], "", "", "Scroll the chat down"),

    bind(S::Pane, A::Open, &["Enter"], "", "open", "Open the selected call or candidate in full"),
    bind(S::Pane, A::Zoom, &["z"], "", "zoom", "Zoom the pane"),
    bind(S::Pane, A::Raw, &["r"], "", "raw", "Show the raw result beside the compressed one"),
    bind(S::Pane, A::Thinking, &["t"], "", "", "Unfold or fold the model's thinking"),
    bind(S::Pane, A::Why, &["w"], "", "why", "Ask why the selected candidate was not picked"),
    bind(S::Pane, A::Pin, &["p"], "", "pin", "Pin this turn as a case"),
    bind(S::Pane, A::Describe, &["e"], "", "describe", "Edit the selected skill's description"),
    bind(S::Pane, A::Inspector, &["i"], "", "", "Inspect the model's request and response"),
    bind(S::Pane, A::Copy, &["c"], "", "", "Copy the selected result"),
    bind(S::Pane, A::Search, &["f"], "", "find", "Search the chat, or the log"),
    bind(S::Pane, A::NextMatch, &["n"], "", "", "The match before"),
    bind(S::Pane, A::Help, &["?"], "", "", "Help"),

    bind(S::Global, A::NextPane, &["Tab"], "", "", "Focus the next pane, or complete a command"),
    bind(S::Global, A::PreviousPane, &["Shift+Tab"], "", "", "Focus the pane before"),
    bind(S::Global, A::Back, &["Esc"], "", "", "Stop the turn, or go back"),
    bind(S::Global, A::Palette, &["Ctrl+P"], "", "", "Open the command palette"),
    bind(S::Global, A::Help, &["F1"], "/help", "", "Show every key and command; so does ? in an empty input"),
    bind(S::Global, A::Call, &[], "/call SKILL [JSON]", "", "Call a skill yourself, through a form"),
    bind(S::Global, A::Model, &[], "/model NAME", "", "Choose the model; a second word switches the protocol"),
    bind(S::Global, A::Library, &["F2"], "/skills", "", "Browse and edit the skill library"),
    bind(S::Global, A::Search, &[], "/find TEXT", "", "Search the chat"),
    bind(S::Global, A::New, &[], "/new", "", "Start a new conversation"),
    bind(S::Global, A::Plan, &["F3"], "/plan", "", "Review and commit the dry run's plan"),
    bind(S::Global, A::Calendar, &["F4"], "/calendar", "", "See the day's rooms, people and outbox"),
    bind(S::Global, A::DryRun, &["F5"], "/dry-run", "", "Switch dry run: writes are only planned"),
    bind(S::Global, A::StepMode, &["F6"], "/step", "", "Switch step mode: pause at every step"),
    bind(S::Global, A::Timeline, &["F7"], "/rewind", "", "Scrub through the conversation, replay it or fork it"),
    bind(S::Global, A::Inspector, &["F8"], "/inspect", "", "Inspect each model call's exact request and response"),
    bind(S::Global, A::Audit, &[], "/audit", "", "Find missed skills in your agent's past sessions; `all` for every folder"),
    bind(S::Global, A::Why, &["F9"], "/why SKILL", "", "Find out why this turn's skill was picked"),
    bind(S::Global, A::Fix, &[], "/fix SKILL", "", "Have the model propose a description, and prove it"),
    bind(S::Global, A::Cases, &[], "/cases", "", "Review drafted cases, and take this conversation's turns"),
    bind(S::Global, A::Pin, &["F10"], "/pin SKILL", "", "Pin this turn as a regression case, with the right skill"),
    bind(S::Global, A::Describe, &[], "/describe SKILL", "", "Edit a description, and see what that fixes and breaks"),
    bind(S::Global, A::Verify, &["Ctrl+G"], "/verify", "", "Confirm the last edit's effect on the real model"),
    bind(S::Global, A::Retry, &["Ctrl+T"], "/retry", "", "Try the last turn again, in a fork"),
    bind(S::Global, A::Rollback, &[], "/rollback SKILL", "", "Roll the last edit back"),
    bind(S::Global, A::Trials, &[], "/trials", "", "Copy out the edits that could not be saved"),
    bind(S::Global, A::Reload, &[], "/reload", "", "Restart the MCP servers, and read the skills again"),
    bind(S::Global, A::GoOn, &[], "/continue", "", "Go on with a turn that was stopped or rewound"),
    bind(S::Global, A::Break, &[], "/break SKILL", "", "Switch a breakpoint on a skill, or on `invalid` calls"),
    bind(S::Global, A::Inject, &[], "/inject SKILL FAULT", "", "Inject a fault into a skill's next call"),
    bind(S::Global, A::Conversations, &[], "/resume ID", "", "Open a stored conversation"),
    bind(S::Global, A::NextConversation, &["Ctrl+N"], "/next", "", "Turn to the next watched conversation"),
    bind(S::Global, A::Compare, &[], "/compare ID", "", "Compare this branch's calls with its parent's"),
    bind(S::Global, A::SaveScenario, &["Ctrl+S"], "/save-scenario FILE", "", "Save this conversation as a scenario test"),
    bind(S::Global, A::SavePlan, &[], "/save-plan FILE", "", "Save the plan as a workflow"),
    bind(S::Global, A::Export, &[], "/export FILE", "", "Export as Markdown, or to .json as OpenAI messages"),
    bind(S::Global, A::Raw, &["Ctrl+R"], "/raw", "", "Show the raw result beside the compressed one"),
    bind(S::Global, A::Thinking, &[], "/thinking", "", "Unfold or fold the model's thinking"),
    bind(S::Global, A::Copy, &[], "/copy", "", "Copy the selected result"),
    bind(S::Global, A::CopyCurl, &[], "/curl", "", "Copy the last request as a curl command"),
    bind(S::Global, A::Zoom, &["Ctrl+O"], "/zoom", "", "Zoom the focused pane"),
    bind(S::Global, A::Theme, &[], "/theme NAME", "", "Switch the colours"),
    bind(S::Global, A::Interrupt, &["Ctrl+C"], "", "", "Stop the turn, clear the input, or quit"),
    bind(S::Global, A::Quit, &["Ctrl+Q"], "/quit", "", "Quit"),

    bind(S::Motion, A::Up, &["↑", "k"], "", "", "Select or scroll up"),
    bind(S::Motion, A::Down, &["↓", "j"], "", "", "Select or scroll down"),
    bind(S::Motion, A::PageUp, &["PgUp"], "", "", "A page up"),
    bind(S::Motion, A::PageDown, &["PgDn"], "", "", "A page down"),
    bind(S::Motion, A::Home, &["Home", "g"], "", "", "To the start"),
    bind(S::Motion, A::End, &["End", "G"], "", "", "To the end"),
    bind(S::Motion, A::Back, &["q"], "", "", "Go back"),

    bind(S::Confirm, A::Approve, &["y"], "", "approve", "Run the call"),
    bind(S::Confirm, A::Edit, &["e"], "", "edit", "Edit the arguments first"),
    bind(S::Confirm, A::Deny, &["n"], "", "deny", "Deny it"),
    bind(S::Confirm, A::Reason, &["r"], "", "reason", "Deny it, with a reason that the model hears"),
    bind(S::Trust, A::Confine, &["c"], "", "run it confined", "Run this folder's commands with no network, and none of your files"),

    bind(S::Pause, A::Approve, &["s", "Space"], "", "step", "Take one step"),
    bind(S::Pause, A::Continue, &["c"], "", "continue", "Go on without pausing"),
    bind(S::Pause, A::Edit, &["e"], "", "edit", "Edit the arguments, or replace the result"),
    bind(S::Pause, A::Deny, &["x"], "", "skip", "Skip the call or the request"),

    bind(S::Held, A::Approve, &["s", "Space"], "", "pass on", "Pass it on as it is"),
    bind(S::Held, A::Edit, &["e"], "", "edit", "Edit the call's arguments"),
    bind(S::Held, A::Deny, &["x"], "", "replace", "Replace the call with a message"),
    bind(S::Held, A::Continue, &["c"], "", "continue", "Pass all of it on, and stop stepping for this turn"),

    bind(S::Form, A::Send, &["Enter"], "", "accept", "Accept"),
    bind(S::Form, A::Down, &["Tab", "↓"], "", "next field", "The next field"),
    bind(S::Form, A::Up, &["Shift+Tab", "↑"], "", "", "The field before"),
    bind(S::Form, A::Toggle, &["Ctrl+U"], "", "clear", "Clear the field"),

    bind(S::Prompt, A::Send, &["Enter"], "", "accept", "Accept"),
    bind(S::Prompt, A::Toggle, &["Ctrl+U"], "", "clear", "Clear the text"),
    bind(S::Prompt, A::Newline, &["Alt+Enter", "Ctrl+J"], "", "new line", "Start a new line"),

    bind(S::Picker, A::Open, &["Enter"], "", "choose", "Choose"),
    bind(S::Picker, A::Down, &["↓", "Tab"], "", "next", "The next entry"),
    bind(S::Picker, A::Up, &["↑", "Shift+Tab"], "", "", "The entry before"),

    bind(S::Pager, A::Copy, &["c"], "", "copy", "Copy what is shown"),
    bind(S::Pager, A::Search, &["/"], "", "find", "Search it"),
    bind(S::Pager, A::NextMatch, &["n"], "", "", "The next match"),

    bind(S::Inspector, A::Toggle, &["Tab"], "", "request/response", "Switch between the request, the reply and its raw bytes"),
    bind(S::Inspector, A::Compare, &["d"], "", "changes", "What changed since the request before"),
    bind(S::Inspector, A::Left, &["←"], "", "earlier", "The model call before"),
    bind(S::Inspector, A::Right, &["→"], "", "later", "The model call after"),
    bind(S::Inspector, A::Copy, &["c"], "", "copy", "Copy what is shown"),
    bind(S::Inspector, A::Search, &["/"], "", "find", "Search it"),
    bind(S::Inspector, A::NextMatch, &["n"], "", "", "The next match"),
    bind(S::Inspector, A::CopyCurl, &["u"], "", "curl", "Copy the request as a curl command"),
    bind(S::Inspector, A::Why, &["w"], "", "why", "Ask why, about this request"),
    bind(S::Inspector, A::Pin, &["p"], "", "pin", "Pin this request as a case"),

    bind(S::Why, A::Open, &["Enter"], "", "run", "Run the experiments"),
    bind(S::Why, A::Fix, &["f"], "", "fix", "Have the model propose a description, and prove it"),
    bind(S::Why, A::Pin, &["p"], "", "pin", "Pin the turn as a case for the expected skill"),
    bind(S::Why, A::Describe, &["e"], "", "describe", "Edit the expected skill's description"),
    bind(S::Why, A::Edit, &["w"], "", "describe the winner", "Edit the picked skill's description"),

    bind(S::Fix, A::Open, &["Enter"], "", "start", "Start the search"),
    bind(S::Fix, A::Approve, &["y"], "", "accept", "Save the edits, and the cases"),

    bind(S::Review, A::Approve, &["k"], "", "keep", "Keep the case as it is labelled"),
    bind(S::Review, A::Edit, &["r"], "", "relabel", "Give it another skill"),
    bind(S::Review, A::Deny, &["d"], "", "drop", "Drop it"),
    bind(S::Review, A::Right, &["→", "Space"], "", "skip", "Leave it for later"),

    bind(S::Audit, A::Open, &["Enter"], "", "open", "Open that turn in the panes"),
    bind(S::Audit, A::Why, &["F9", "w"], "/why SKILL", "why", "Open it, and ask why the skill was not picked"),
    bind(S::Audit, A::Pin, &["p", "F10"], "/pin SKILL", "keep as a case", "Keep the request as a case for that skill"),

    bind(S::Library, A::Call, &["Enter"], "", "call", "Call the skill through a form"),
    bind(S::Library, A::Search, &["/"], "", "search", "Search names and descriptions"),
    bind(S::Library, A::Filter, &["t"], "", "tag", "Filter by tag or domain"),
    bind(S::Library, A::Toggle, &["Space"], "", "on/off", "Enable or disable it"),
    bind(S::Library, A::Describe, &["e"], "", "describe", "Edit its description"),
    bind(S::Library, A::Edit, &["o"], "", "editor", "Open its file in $EDITOR"),
    bind(S::Library, A::History, &["h"], "", "history", "Its versions and their differences"),
    bind(S::Library, A::Rollback, &["u"], "", "", "Roll it back one version"),
    bind(S::Library, A::Break, &["b"], "", "", "Switch a breakpoint on it"),

    bind(S::Plan, A::Approve, &["s"], "", "step", "Run the next step"),
    bind(S::Plan, A::Continue, &["c"], "", "commit the rest", "Run all the steps that are left"),
    bind(S::Plan, A::Edit, &["e"], "", "edit", "Edit the selected step"),
    bind(S::Plan, A::Toggle, &["x"], "", "skip", "Skip it, or take a skip back"),
    bind(S::Plan, A::SavePlan, &["w"], "", "save", "Save the plan as a workflow"),

    bind(S::Calendar, A::Left, &["←"], "", "day before", "The day before"),
    bind(S::Calendar, A::Right, &["→"], "", "day after", "The day after"),
    bind(S::Calendar, A::Down, &["↓"], "", "next meeting", "The next meeting"),
    bind(S::Calendar, A::Toggle, &["b"], "", "beside the chat", "Keep it beside the chat, or put it away"),

    bind(S::Replay, A::Up, &["←"], "", "back", "One step back"),
    bind(S::Replay, A::Down, &["→"], "", "on", "One step on"),
    bind(S::Replay, A::Toggle, &["Space"], "", "play", "Play from here, or pause"),

    bind(S::Timeline, A::Open, &["Enter"], "", "rerun", "Fork before this step, and go on"),
    bind(S::Timeline, A::Edit, &["e"], "", "other message", "Fork before this turn, with another message"),
    bind(S::Timeline, A::Fork, &["f"], "", "fork", "Fork and wait, to change the model or a description"),

    bind(S::Tour, A::Continue, &["Space", "Enter", "→"], "", "next", "The next step of the tour"),
    bind(S::Tour, A::Left, &["←", "Backspace"], "", "back", "Look at the step before"),
    bind(S::Tour, A::Back, &["Esc"], "", "explore by yourself", "Leave the tour, and keep its sandbox"),
    bind(S::Tour, A::Quit, &["q", "Ctrl+Q", "Ctrl+C"], "", "quit", "Quit"),
];

impl Scope {
    pub fn title(self) -> &'static str {
        match self {
            Self::Global => "Everywhere",
            Self::Input => "In the input",
            Self::Pane => "In a pane",
            Self::Motion => "Moving about (the mouse works too)",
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
}

/// A slash command, and what follows its name.
pub fn parse_command(line: &str) -> Result<(Action, &str)> {
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let commands = || Scope::Global.bindings().filter(|binding| !binding.command.is_empty());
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
        let manual = include_str!("../../docs/workbench.md");
        BINDINGS.iter().for_each(|binding| {
            assert!(manual.contains(binding.command_name()), "{}", binding.command)
        });
    }
}
