//! The hosts' ways with skills, which are data: `assets/hosts.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Deserializer};

use crate::support::{formats, text};

#[derive(Deserialize)]
pub struct Rules {
    injected: Vec<String>,
    asides: Vec<String>,
    pub conversation_headers: Vec<String>,
    pub skill_tools: BTreeMap<String, String>,
    #[serde(rename = "host")]
    pub hosts: Vec<Host>,
}

#[derive(Deserialize)]
pub struct Host {
    pub name: String,
    #[serde(deserialize_with = "pattern")]
    pub list: Regex,
    #[serde(deserialize_with = "pattern")]
    pub entry: Regex,
    longest: Option<usize>,
    #[serde(default)]
    one_line: bool,
    #[serde(default)]
    escapes_markup: bool,
    #[serde(default)]
    pub adds_when_to_use: bool,
    /// What to do about a description that it cut.
    pub cut: String,
    /// What to do about a skill that it listed by name only.
    pub bare: String,
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    String::deserialize(deserializer).map(|source| text::pattern(&source))
}

#[expect(clippy::expect_used, reason = "the file is ours, and tests read it")]
pub static RULES: LazyLock<Rules> =
    LazyLock::new(|| formats::toml(include_str!("../../assets/hosts.toml")).expect("valid rules"));

impl Rules {
    pub fn is_injected(&self, text: &str) -> bool {
        text.trim().is_empty()
            || self.injected.iter().any(|start| text.trim_start().starts_with(start))
    }

    pub fn is_aside(&self, system: &str) -> bool {
        self.asides.iter().any(|phrase| system.contains(phrase))
    }
}

impl Host {
    /// A description as this host would write it, before any cut.
    pub fn spelling(&self, description: &str) -> String {
        let text =
            if self.one_line { text::squeeze(description) } else { description.trim().into() };
        if self.escapes_markup { text.replace('<', "&lt;").replace('>', "&gt;") } else { text }
    }

    /// The same, cut as this host would cut it. `seen` is what it made of the last description,
    /// whose ellipsis tells of a tighter budget.
    pub fn listing(&self, description: &str, seen: &str) -> String {
        let budget = without_ellipsis(seen).map(|kept| kept.chars().count());
        text::clip(&self.spelling(description), budget.or(self.longest).unwrap_or(usize::MAX))
    }
}

pub fn without_ellipsis(text: &str) -> Option<&str> {
    text.strip_suffix('…').or(text.strip_suffix("..."))
}
