//! The hosts' ways with skills, which are data: `assets/hosts.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Deserializer};

use crate::support::{formats, text};

#[derive(Deserialize)]
pub struct HostRules {
    pub conversation_headers: Vec<String>,
    pub skill_tools: BTreeMap<String, String>,
    pub deferral: Deferral,
    #[serde(rename = "host")]
    pub hosts: Vec<Host>,
}

#[derive(Deserialize)]
pub struct Deferral {
    #[serde(deserialize_with = "pattern")]
    pub tools: Regex,
    #[serde(deserialize_with = "pattern")]
    pub withdrawn: Regex,
    #[serde(deserialize_with = "pattern")]
    pub namespaces: Regex,
    pub search_tools: Vec<String>,
}

#[derive(Deserialize)]
pub struct Host {
    pub name: String,
    #[serde(deserialize_with = "pattern")]
    pub list: Regex,
    #[serde(default, deserialize_with = "some_pattern")]
    pub list_in_tool: Option<Regex>,
    #[serde(deserialize_with = "pattern")]
    pub entry: Regex,
    longest: Option<usize>,
    #[serde(default)]
    one_line: bool,
    #[serde(default)]
    escapes_markup: bool,
    #[serde(default)]
    pub adds_when_to_use: bool,
    /// It cuts a description without an ellipsis.
    #[serde(default)]
    pub cuts_unmarked: bool,
    /// The hidden folders whose `skills` it reads. None are listed where that is not known.
    #[serde(default)]
    pub folders: Vec<String>,
    /// It names a skill after its folder, and looks only one level below `skills`.
    #[serde(default)]
    pub goes_by_folder: bool,
    /// It lists a plugin's skill as `PLUGIN:SKILL`.
    #[serde(default)]
    pub has_plugins: bool,
    /// It skips a skill that has no `name`.
    #[serde(default)]
    pub needs_name: bool,
    /// It lists each of several skills that have one name.
    #[serde(default)]
    pub lists_namesakes: bool,
    /// It offers an MCP tool as `SERVER_TOOL`.
    #[serde(default)]
    pub joins_server_names: bool,
    /// The key with which a skill keeps itself out of this host's list.
    pub hides_by: Option<String>,
    /// It lists a skill that has `paths` only once a matching file is in use.
    #[serde(default)]
    pub waits_for_paths: bool,
    /// The command that starts it.
    pub program: Option<String>,
    /// Where other hosts have the same list, a tool that tells this one from them.
    pub known_by_tool: Option<String>,
    /// What to do about a skill that it listed before a compaction, and not after.
    pub lost: Option<String>,
    /// What to do about a description that it cut.
    pub cut: String,
    /// What to do about a skill that it listed by name only.
    pub bare: String,
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    String::deserialize(deserializer).map(|source| text::pattern(&source))
}

fn some_pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    pattern(deserializer).map(Some)
}

#[expect(clippy::expect_used, reason = "the file is ours, and tests read it")]
pub static RULES: LazyLock<HostRules> =
    LazyLock::new(|| formats::toml(include_str!("../../assets/hosts.toml")).expect("valid rules"));

impl Host {
    /// A description as this host would write it, before any cut.
    pub fn spelling(&self, description: &str) -> String {
        let text =
            if self.one_line { text::squeeze(description) } else { description.trim().into() };
        if self.escapes_markup { text.replace('<', "&lt;").replace('>', "&gt;") } else { text }
    }

    /// The same, cut as this host would cut it. `seen` is what it made of the last description.
    pub fn listing(&self, description: &str, seen: &str, room: DescriptionLimit) -> String {
        let written = self.spelling(description);
        if self.is_cut_of(&written, seen, room) {
            return seen.to_owned();
        }
        match (room, without_ellipsis(seen)) {
            (DescriptionLimit::Levelled(most), _) => written.chars().take(most).collect(),
            (_, Some(kept)) => text::clip(&written, kept.chars().count()),
            (_, None) => text::clip(&written, self.longest.unwrap_or(usize::MAX)),
        }
    }

    /// Whether this host would show `written` as `seen`, which is only its start.
    pub fn is_cut_of(&self, written: &str, seen: &str, room: DescriptionLimit) -> bool {
        let marked = without_ellipsis(seen);
        let Some(rest) = written.strip_prefix(marked.unwrap_or(seen)) else { return false };
        let is_mid_word = rest.starts_with(char::is_alphanumeric) && is_unfinished(seen);
        // Otherwise the user has added to the description since.
        let could_cut_there = match room {
            DescriptionLimit::Levelled(_) => room.was_filled_by(seen),
            DescriptionLimit::Longest(most) => {
                seen.chars().count() + LEVEL >= most && is_unfinished(seen)
            }
        };
        !rest.is_empty()
            && (marked.is_some() || (self.cuts_unmarked && (is_mid_word || could_cut_there)))
    }

    /// Codex shares its budget out evenly, so it cuts all the long descriptions to about one length.
    pub fn room_in(&self, descriptions: &[&str]) -> DescriptionLimit {
        let length = |text: &&str| text.chars().count();
        let most = descriptions.iter().map(length).max().unwrap_or_default();
        let longest: Vec<_> =
            descriptions.iter().filter(|text| length(text) + LEVEL >= most).collect();
        let cut: Vec<_> =
            longest.iter().filter(|text| is_unfinished(text)).map(|text| length(text)).collect();
        // A few short phrases may be alike by chance.
        let is_past_chance = match cut[..] {
            [] | [_] => false,
            [first, second] => first == second && most >= 40,
            _ => most >= 40 || cut.len() >= 20,
        };
        match self.cuts_unmarked && is_past_chance && cut.len() * 2 > longest.len() {
            true => DescriptionLimit::Levelled(most),
            false => DescriptionLimit::Longest(most),
        }
    }
}

/// By how many characters the descriptions that were cut to one length may differ.
const LEVEL: usize = 8;

/// What a list shows of how long a description may be, in characters.
#[derive(Clone, Copy)]
pub enum DescriptionLimit {
    /// The host cut all longer ones to this.
    Levelled(usize),
    /// The longest has this many, and nothing shows a limit.
    Longest(usize),
}

impl DescriptionLimit {
    pub fn was_filled_by(self, description: &str) -> bool {
        matches!(self, Self::Levelled(most) if description.chars().count() + LEVEL >= most)
    }
}

fn is_unfinished(description: &str) -> bool {
    !description.ends_with(['.', '!', '?', '。', '！', '？', '…'])
}

pub fn without_ellipsis(text: &str) -> Option<&str> {
    ["… [truncated]", "…", "..."].into_iter().find_map(|mark| text.strip_suffix(mark))
}
