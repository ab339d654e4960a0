//! The one table of keys and slash commands. Key handling, hints, help and the palette all read it.

use super::{Action as A, Binding, CommandGroup as G, Scope as S};

const fn bind(
    scope: S,
    action: A,
    keys: &'static [&'static str],
    command: &'static str,
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { scope, action, keys, command, hint, help, group: None, synonyms: "" }
}

const fn command(
    group: G,
    action: A,
    keys: &'static [&'static str],
    command: &'static str,
    help: &'static str,
    synonyms: &'static str,
) -> Binding {
    Binding { group: Some(group), synonyms, ..bind(S::Global, action, keys, command, "", help) }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind(S::Input, A::Send, &["Enter"], "", "send", "Send the message or command"),
    bind(S::Input, A::Newline, &["Alt+Enter", "Ctrl+J", "Shift+Enter"], "", "", "Start a new line"),
    bind(S::Input, A::Up, &["↑"], "", "", "Recall an earlier message"),
    bind(S::Input, A::Down, &["↓"], "", "", "Recall a later message"),
    bind(S::Input, A::PageUp, &["PgUp"], "", "", "Scroll the chat up"),
    bind(S::Input, A::PageDown, &["PgDn"], "", "", "Scroll the chat down"),

    bind(S::Pane, A::GoToPane, &["1", "2", "3", "4", "5"], "", "", "Go to the pane with that number"),
    bind(S::Pane, A::Open, &["Enter"], "", "open", "Open the selected call or skill in full"),
    bind(S::Pane, A::Zoom, &["z"], "", "zoom", "Zoom the pane"),
    bind(S::Pane, A::Raw, &["r"], "", "raw", "Show the raw result beside the compressed one"),
    bind(S::Pane, A::Thinking, &["t"], "", "", "Unfold or fold the model's thinking"),
    bind(S::Pane, A::Why, &["w"], "", "why", "Find out why the selected skill was not picked"),
    bind(S::Pane, A::Pin, &["p"], "", "pin", "Keep this turn as a test case"),
    bind(S::Pane, A::Describe, &["e"], "", "edit", "Edit the selected skill's description"),
    bind(S::Pane, A::Inspector, &["i"], "", "", "Inspect the model's request and response"),
    bind(S::Pane, A::Copy, &["c"], "", "", "Copy the selected result"),
    bind(S::Pane, A::Search, &["f"], "", "find", "Search the chat, or the log"),
    bind(S::Pane, A::NextMatch, &["n"], "", "", "Go to the match before"),
    bind(S::Pane, A::Help, &["?"], "", "", "Help"),

    bind(S::Global, A::NextPane, &["Tab"], "", "", "Go to the next pane, or complete a command"),
    bind(S::Global, A::PreviousPane, &["Shift+Tab"], "", "", "Go to the pane before"),
    bind(S::Global, A::GoToPane, &["Alt+1", "Alt+2", "Alt+3", "Alt+4", "Alt+5"], "", "", "Go to the pane with that number"),
    bind(S::Global, A::Back, &["Esc"], "", "", "Stop the turn, or go back"),
    bind(S::Global, A::Palette, &["Ctrl+P"], "", "", "Search the commands"),
    bind(S::Global, A::Interrupt, &["Ctrl+C"], "", "", "Stop the turn, clear the input, or quit"),

    command(G::Selection, A::Audit, &[], "/audit", "Find missed skills in your agent's past sessions", "history transcripts claude codex never fires"),
    command(G::Selection, A::Why, &["F9"], "/why SKILL", "Find out why the model did not pick a skill", "explain diagnose cause wrong pick"),
    command(G::Selection, A::Fix, &[], "/fix SKILL", "Have the model rewrite and test a description", "improve repair wrong pick"),
    command(G::Selection, A::Describe, &[], "/describe SKILL", "Edit a description, and see what that changes", "change reword"),
    command(G::Selection, A::Pin, &["F10"], "/pin SKILL", "Keep this turn as a test case for a skill", "regression save"),
    command(G::Selection, A::Cases, &[], "/cases", "Review the test cases that a model drafted", "label regression"),
    command(G::Selection, A::Verify, &["Ctrl+G"], "/verify", "Test the last edit on the model", "check eval"),
    command(G::Selection, A::Retry, &["Ctrl+T"], "/retry", "Send the last message again, in a fork", "redo repeat"),
    command(G::Selection, A::Rollback, &[], "/rollback SKILL", "Take back the last edit of a description", "undo revert restore"),
    command(G::Selection, A::Trials, &[], "/trials", "Copy the edits that have no file to be saved in", "unsaved"),
    command(G::Selection, A::Inspector, &["F8"], "/inspect", "See each model call's exact request and reply", "system prompt json debug"),
    command(G::Selection, A::NextConversation, &["Ctrl+N"], "/next", "Show the next conversation of a watched agent", "switch"),

    command(G::Plans, A::DryRun, &["F5"], "/dry-run", "Turn dry run on or off: writes are only planned", "simulate preview safe"),
    command(G::Plans, A::Plan, &["F3"], "/plan [FILE]", "Review and run a dry run's plan, or a saved one", "commit open load workflow"),
    command(G::Plans, A::SavePlan, &[], "/save-plan FILE", "Save the plan as a workflow", "write"),
    command(G::Plans, A::StepMode, &["F6"], "/step", "Turn pausing at every step on or off", "debug"),
    command(G::Plans, A::Break, &[], "/break SKILL", "Pause before a skill, or before invalid calls", "breakpoint stop hold"),
    command(G::Plans, A::Inject, &[], "/inject SKILL FAULT", "Make a skill's next call fail", "error timeout simulate"),
    command(G::Plans, A::Timeline, &["F7"], "/rewind", "Go back to an earlier step, and fork from there", "undo replay timeline history branch"),
    command(G::Plans, A::GoOn, &[], "/continue", "Go on with a turn that was stopped or rewound", "proceed"),
    command(G::Plans, A::Compare, &[], "/compare [ID]", "Compare this fork's calls with the original's", "diff branch"),
    command(G::Plans, A::SaveScenario, &["Ctrl+S"], "/save-scenario FILE", "Save this conversation as a scenario test", "record"),

    command(G::Demo, A::Tour, &[], "/tour", "Take the guided tour, on a throw-away calendar", "demo tutorial start learn"),
    command(G::Demo, A::Calendar, &["F4"], "/calendar", "See the day's rooms, people and outbox", "meetings schedule mail"),
    command(G::Demo, A::Model, &[], "/model NAME", "Choose the model and its server", "provider llm key address local protocol"),

    command(G::Skills, A::Library, &["F2"], "/skills", "Browse, edit, enable and disable the skills", "list tools library"),
    command(G::Skills, A::Call, &[], "/call SKILL [JSON]", "Call a skill yourself, through a form", "run try tool"),
    command(G::Skills, A::NewSkill, &[], "/new-skill NAME", "Write a working skill to start from", "create add tool"),
    command(G::Skills, A::Reload, &[], "/reload", "Read the skills again, and restart MCP servers", "refresh"),

    command(G::Conversation, A::New, &[], "/new", "Start a new conversation", "clear reset"),
    command(G::Conversation, A::Conversations, &[], "/resume ID", "Open a stored conversation", "history load session"),
    command(G::Conversation, A::Search, &[], "/find TEXT", "Search the chat", "grep"),
    command(G::Conversation, A::Export, &[], "/export FILE", "Save it as Markdown, or as JSON messages", "share"),
    command(G::Conversation, A::Raw, &["Ctrl+R"], "/raw", "Show the raw result beside the compressed one", "full"),
    command(G::Conversation, A::Copy, &[], "/copy", "Copy the selected result", "clipboard"),
    command(G::Conversation, A::CopyCurl, &[], "/curl", "Copy the last request as a curl command", "clipboard"),
    command(G::Conversation, A::Thinking, &[], "/thinking", "Unfold or fold the model's thinking", "reasoning"),
    command(G::Conversation, A::Zoom, &["Ctrl+O"], "/zoom", "Give a pane or view the whole screen", "maximise maximize fullscreen"),
    command(G::Conversation, A::Theme, &[], "/theme NAME", "Change the colours", "colors dark light"),
    command(G::Conversation, A::Help, &["F1"], "/help", "List the commands and keys", "shortcuts"),
    command(G::Conversation, A::Quit, &["Ctrl+Q"], "/quit", "Quit", "exit close"),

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
    bind(S::Why, A::Fix, &["f"], "", "fix", "Have the model rewrite a description, and test it"),
    bind(S::Why, A::Pin, &["p"], "", "pin", "Pin the turn as a case for the expected skill"),
    bind(S::Why, A::Describe, &["e"], "", "edit expected", "Edit the expected skill's description"),
    bind(S::Why, A::Edit, &["w"], "", "edit picked", "Edit the picked skill's description"),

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
    bind(S::Library, A::Describe, &["e"], "", "edit", "Edit its description"),
    bind(S::Library, A::Edit, &["o"], "", "open file", "Open its file in $EDITOR"),
    bind(S::Library, A::History, &["h"], "", "history", "Its versions and their differences"),
    bind(S::Library, A::Rollback, &["u"], "", "", "Roll it back one version"),
    bind(S::Library, A::Break, &["b"], "", "", "Switch a breakpoint on it"),

    bind(S::Plan, A::Approve, &["s"], "", "run next step", "Run the next step"),
    bind(S::Plan, A::Continue, &["c"], "", "run the rest", "Run all the steps that are left"),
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
