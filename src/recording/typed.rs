//! What the person typed, among all that hosts write in the user's role.
//!
//! A transcript marks who wrote each line, and its reader goes by those marks first. A request has
//! no such marks, so there the hosts' own wordings are all that tells.

use std::ops::Range;

use serde_json::Value;

use crate::wire::{HistoryEntry, Passage, Protocol};

/// A text that starts like this was written by the host.
const HOST_TEXTS: &[&str] = &[
    // Claude Code
    "<system-reminder",
    SKILL_BODY,
    "<command-",
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    "<teammate-message",
    "<user-prompt-submit-hook>",
    "<ide_",
    "<available-deferred-tools>",
    INTERRUPTION,
    "[Image: ",
    "Caveat: The messages below were generated",
    "Stop hook feedback:",
    "This session is being continued from a previous conversation",
    // Codex
    "<environment_context>",
    "<user_instructions>",
    "<user_shell_command>",
    "# AGENTS.md instructions",
    "<skill>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<recommended_plugins>",
    "<hook_prompt",
    "<image",
    "</image>",
    "Another language model started to solve this problem",
    // opencode
    "Called the Read tool with the following input:",
    "Continue if you have next steps",
];
const SKILL_BODY: &str = "Base directory for this skill:";
const INTERRUPTION: &str = "[Request interrupted";
/// Claude Code puts this before a message that was typed during a turn, and a remark after it.
pub const MID_TURN: &str = "The user sent a new message while you were working:\n";
const AFTER_MID_TURN: [&str; 3] = [
    "\n\nThis is how Claude Code surfaces",
    "\n\nIMPORTANT: After completing",
    "\n</system-reminder>",
];

/// The person's part of one text.
pub struct TypedWords {
    /// As they were typed.
    pub text: String,
    /// What stands for them in the text.
    range: Range<usize>,
    /// The `name` of a `/name`.
    pub command: Option<String>,
}

/// One message of the person's in a request.
pub struct TypedMessage {
    /// Its place among the request's entries.
    pub entry: usize,
    pub words: TypedWords,
    /// The skills that it started by name.
    pub by_hand: Vec<String>,
    /// The entries in which the host gave those skills' instructions.
    bodies: Vec<usize>,
}

pub fn is_injected(text: &str) -> bool {
    let text = text.trim_start();
    text.is_empty() || HOST_TEXTS.iter().any(|start| text.starts_with(start))
}

fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.rsplit_once(&format!("</{tag}>"))?.0.trim())
}

impl TypedWords {
    fn within(text: &str, part: &str) -> Option<Self> {
        let part = part.trim();
        let start = crate::support::formats::offset_in(text, part);
        let range = start..start + part.len();
        (!part.is_empty()).then(|| Self { text: part.to_owned(), range, command: None })
    }

    /// All of a text, for where the source says that the person wrote it.
    pub fn whole(text: &str) -> Self {
        Self { text: text.to_owned(), range: 0..text.len(), command: None }
    }

    /// Claude Code's markup of a `/name`. It may be a skill, or a command of the host's own.
    pub fn of_command(text: &str) -> Option<Self> {
        let markup = Some(text).filter(|text| text.trim_start().starts_with("<command-"))?;
        let name = tagged(markup, "command-name")?.strip_prefix('/')?;
        let arguments = tagged(markup, "command-args").unwrap_or_default();
        let typed = format!("/{name} {arguments}").trim_end().to_owned();
        Some(Self { text: typed, range: 0..text.len(), command: Some(name.to_owned()) })
    }

    fn of_mid_turn(text: &str) -> Option<Self> {
        let (before, rest) = text.split_once(MID_TURN)?;
        let starts_a_part = before.is_empty() || before.trim_end().ends_with("<system-reminder>");
        let end = AFTER_MID_TURN.iter().filter_map(|remark| rest.rfind(remark)).min();
        let said = &rest[..end.unwrap_or(rest.len())];
        Self::within(text, said).filter(|_| starts_a_part && !is_injected(said))
    }

    /// What the person typed of a text in the user's role, if anything.
    pub fn of(text: &str) -> Option<Self> {
        let start = text.trim_start();
        if start.starts_with(MID_TURN) {
            return Self::of_mid_turn(text);
        }
        if start.starts_with("<system-reminder") {
            let after = text.rsplit_once("</system-reminder>").map(|(_, after)| after);
            let after = after.filter(|after| !is_injected(after));
            return Self::of_mid_turn(text).or_else(|| Self::within(text, after?));
        }
        // The host's own commands start with their name instead, and ask no model.
        if start.starts_with("<command-message>") {
            return Self::of_command(text);
        }
        if start.starts_with("<bash-input>") {
            let typed = format!("!{}", tagged(text, "bash-input")?);
            return Some(Self { text: typed, ..Self::whole(text) });
        }
        // Codex's editor extension and app put the open files first.
        if start.starts_with("# ")
            && let Some((_, request)) = text.split_once("\n## My request for Codex:")
        {
            return Self::within(text, request);
        }
        (!is_injected(text)).then(|| Self::whole(text))
    }
}

/// The skill whose instructions Codex adds after a `$name`.
pub fn skill_given_in(text: &str) -> Option<&str> {
    let (_, rest) = text.trim_start().strip_prefix("<skill>")?.split_once("<name>")?;
    Some(rest.split_once("</name>")?.0.trim())
}

pub fn describe_by_hand(skill: &str) -> String {
    format!("You started {skill} by hand, so the model did not have to pick it.")
}

fn in_user_role(entry: Option<&HistoryEntry>) -> Option<&Passage> {
    match entry? {
        HistoryEntry::User(passage) => Some(passage),
        _ => None,
    }
}

/// The person's messages in a request, oldest first.
pub fn messages_in(entries: &[HistoryEntry]) -> Vec<TypedMessage> {
    let mut messages: Vec<TypedMessage> = Vec::new();
    // A skill's instructions follow its result, with nothing to mark them.
    let mut is_loading_skill = false;
    for (at, entry) in entries.iter().enumerate() {
        let words = match entry {
            HistoryEntry::Assistant(_) => {
                is_loading_skill = false;
                continue;
            }
            HistoryEntry::Result { text, .. } => {
                is_loading_skill |= text.starts_with("Launching skill:");
                continue;
            }
            HistoryEntry::System(passage) => TypedWords::of_mid_turn(&passage.text),
            HistoryEntry::User(Passage { text, .. }) => {
                is_loading_skill &= !text.starts_with(INTERRUPTION);
                let next = in_user_role(entries.get(at + 1));
                if let Some(last) = messages.last_mut() {
                    let is_body = last.entry + 1 == at && !text.starts_with("<local-command-");
                    let command = last.words.command.as_deref().filter(|_| is_body);
                    if let Some(name) = command.or(skill_given_in(text)) {
                        last.by_hand.push(name.to_owned());
                        last.bodies.push(at);
                        continue;
                    }
                }
                if is_loading_skill {
                    TypedWords::of_mid_turn(text)
                } else if next.is_some_and(|next| next.text.starts_with(SKILL_BODY)) {
                    TypedWords::of_command(text).or_else(|| TypedWords::of(text))
                } else {
                    TypedWords::of(text)
                }
            }
        };
        if let Some(words) = words {
            messages.push(TypedMessage {
                entry: at,
                words,
                by_hand: Vec::new(),
                bodies: Vec::new(),
            });
        }
    }
    messages
}

/// Puts `new` where the person last typed `old`, and says whether they had. The instructions of a
/// skill that `old` started go with it, or the model would have that skill whatever it was asked.
pub fn replace(protocol: Protocol, body: &mut Value, old: &str, new: &str) -> bool {
    let entries = protocol.decode(body).entries;
    let pointer = |at: usize| match &entries[at] {
        HistoryEntry::User(passage) | HistoryEntry::System(passage) => passage.at.as_str(),
        _ => "",
    };
    let exact = messages_in(&entries).into_iter().rfind(|typed| typed.words.text == old);
    // Our own requests add a note after the message, and a transcript's marks may have known better.
    let by_start = || {
        let starts_so = |at: &usize| {
            in_user_role(entries.get(*at)).is_some_and(|passage| passage.text.starts_with(old))
        };
        let entry = (0..entries.len()).rfind(starts_so).filter(|_| !old.is_empty())?;
        Some(TypedMessage {
            entry,
            words: TypedWords::whole(old),
            by_hand: Vec::new(),
            bodies: Vec::new(),
        })
    };
    let found = [exact, by_start()].into_iter().rev().flatten().max_by_key(|typed| typed.entry);
    let Some(typed) = found else { return false };
    if old == new {
        return true;
    }
    for at in typed.bodies.iter().rev() {
        remove(body, pointer(*at));
    }
    if let Some(Value::String(text)) = body.pointer_mut(pointer(typed.entry)) {
        text.replace_range(typed.words.range, new);
    }
    true
}

/// Takes out the part or message that holds a text, and a message that this leaves empty.
fn remove(body: &mut Value, text_at: &str) {
    let holder = text_at.rsplit_once('/').map(|(holder, _)| holder).unwrap_or_default();
    let Some((list_at, index)) = holder.rsplit_once('/') else { return };
    if let Some(Value::Array(list)) = body.pointer_mut(list_at)
        && let Some(index) = index.parse().ok().filter(|index| *index < list.len())
    {
        list.remove(index);
        if list.is_empty() {
            remove(body, list_at);
        }
    }
}
