//! The contract between a skill's author, the model and the runtime.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Confinement, Triggers};
use crate::support::{files, text};
use crate::wire::{self, Tool};

#[derive(Clone, Debug)]
pub struct Skill {
    /// The name, which is unique in its library. It is qualified if two skills declare the same
    /// one.
    pub name: String,
    /// The name that providers accept.
    pub wire_name: String,
    /// The name that the author gave, if any.
    pub declared_name: Option<String>,
    /// The description as the model gets it, with `when_to_use` at its end.
    pub description: String,
    pub when_to_use: Option<String>,
    pub version: Option<String>,
    pub owner: Option<String>,
    pub domain: String,
    pub tags: Vec<String>,
    pub examples: Vec<String>,
    /// How many of the examples, at the end of the list, a model wrote.
    pub written_examples: usize,
    pub triggers: Triggers,
    pub order: i64,
    pub effect: Effect,
    pub sensitive: bool,
    pub requires: Vec<String>,
    /// Skills whose writes this one takes back, when both name the same id.
    pub undoes: Vec<String>,
    /// The rules whose warnings its author has weighed and accepted.
    pub lint_allow: Vec<String>,
    pub preview: Option<String>,
    pub on_error: BTreeMap<String, String>,
    pub timeout: Duration,
    pub retries: usize,
    pub rate_limit: Option<RateLimit>,
    pub parameters: Value,
    pub returns: Option<Value>,
    pub run: Run,
    pub confinement: Confinement,
    pub body: String,
    /// The `SKILL.md` or JSON file that it came from.
    pub path: PathBuf,
    pub source: Source,
    /// Its identical copies.
    pub mirrors: Vec<Mirror>,
    /// The reason in its own files for not offering it, if there is one.
    pub withheld: Option<Withheld>,
    /// What its MCP server tells the model about all of its tools.
    pub server_instructions: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
pub struct Mirror {
    /// The name that it would have had beside the others, which still finds the skill.
    pub name: String,
    pub path: PathBuf,
}

/// Why a skill that loaded is not on offer.
#[derive(Clone, Debug, PartialEq)]
pub enum Withheld {
    Disabled,
    OutsideProfile(String),
    /// This key of its server's entry excludes it.
    ShutOut(String),
    /// This key in its own file keeps it from the model. A person can still call it.
    UserOnly(&'static str),
}

impl std::fmt::Display for Withheld {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Disabled => formatter.write_str("disabled"),
            Self::OutsideProfile(name) => write!(formatter, "not in the profile {name}"),
            Self::ShutOut(key) => write!(formatter, "shut out by {key}"),
            Self::UserOnly(key) => write!(formatter, "user only: {key}"),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Source {
    /// A `SKILL.md`, with its text and the keys of its front matter.
    Manifest { text: String, keys: Vec<String>, home: Home },
    /// An entry of a tool file, or a tool of an MCP server.
    Definition,
    /// One of the two tools that Skilldeck adds.
    Skilldeck,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Home {
    /// The user named the folder.
    Named,
    /// Skilldeck found this folder by itself, so its programs need the user's trust.
    Found(PathBuf),
    /// The skill is inside the binary, and unpacks into this folder.
    Bundled(PathBuf),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    #[default]
    Read,
    Write,
}

#[derive(Clone, Debug)]
pub enum Run {
    Instructions,
    Builtin(String),
    Command { argv: Vec<String>, passing: Passing },
    Http(HttpCall),
    Mock(Value),
    Mcp { server: String, tool: String },
    Workflow(PathBuf),
}

/// How a command gets its arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Passing {
    Stdin,
    Flags,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpCall {
    pub method: Option<String>,
    pub url: String,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct RateLimit {
    pub calls: u32,
    pub period: Duration,
}

impl TryFrom<String> for RateLimit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let read = || {
            let (calls, unit) = text.split_once('/')?;
            let seconds = match unit.trim() {
                "s" | "sec" | "second" => 1,
                "m" | "min" | "minute" => 60,
                "h" | "hour" => 3600,
                "d" | "day" => 86_400,
                _ => return None,
            };
            Some(Self { calls: calls.trim().parse().ok()?, period: Duration::from_secs(seconds) })
        };
        read().ok_or_else(|| format!("`{text}` is not a rate such as 30/minute"))
    }
}

impl Run {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::Builtin(_) => "builtin",
            Self::Command { .. } => "command",
            Self::Http(_) => "http",
            Self::Mock(_) => "mock",
            Self::Mcp { .. } => "mcp",
            Self::Workflow(_) => "workflow",
        }
    }

    /// Whether it starts a program or sends a request.
    pub fn reaches_outside(&self) -> bool {
        matches!(self, Self::Command { .. } | Self::Http(_) | Self::Mcp { .. })
    }
}

impl Skill {
    pub const DEFAULT_ORDER: i64 = 1000;
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

    /// A skill with every default that follows from its effect.
    pub fn new(name: &str, description: &str, effect: Effect, run: Run) -> Self {
        Self {
            name: name.to_owned(),
            wire_name: name.to_owned(),
            declared_name: Some(name.to_owned()),
            description: description.to_owned(),
            when_to_use: None,
            version: None,
            owner: None,
            domain: String::new(),
            tags: Vec::new(),
            examples: Vec::new(),
            written_examples: 0,
            triggers: Triggers::default(),
            order: Self::DEFAULT_ORDER,
            effect,
            // A workflow's steps are confirmed one by one.
            sensitive: effect == Effect::Write && !matches!(run, Run::Workflow(_)),
            requires: Vec::new(),
            undoes: Vec::new(),
            lint_allow: Vec::new(),
            preview: None,
            on_error: BTreeMap::new(),
            timeout: Self::DEFAULT_TIMEOUT,
            retries: if effect == Effect::Read { 2 } else { 0 },
            rate_limit: None,
            parameters: json!({"type": "object", "properties": {}}),
            returns: None,
            confinement: Confinement {
                starts_a_program: matches!(run, Run::Command { .. }),
                ..Confinement::default()
            },
            run,
            body: String::new(),
            path: PathBuf::new(),
            source: Source::Definition,
            mirrors: Vec::new(),
            withheld: None,
            server_instructions: None,
        }
    }

    /// The same skill with another text under `description`.
    pub fn described(self, description: &str) -> Self {
        let own = self.without_when_to_use(description);
        let whole = self.when_to_use.as_ref().map(|when| format!("{own} - {when}"));
        Self { description: whole.unwrap_or_else(|| own.to_owned()), ..self }
    }

    /// What its file has under `description`.
    pub fn own_description(&self) -> &str {
        self.without_when_to_use(&self.description)
    }

    pub fn without_when_to_use<'a>(&self, description: &'a str) -> &'a str {
        let own = |when: &String| description.strip_suffix(when)?.strip_suffix(" - ");
        self.when_to_use.as_ref().and_then(own).unwrap_or(description)
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.mirrors.iter().any(|mirror| mirror.name == name)
    }

    pub fn is_write(&self) -> bool {
        self.effect == Effect::Write
    }

    /// Whether its description is in a file, and not with a server.
    pub fn can_be_edited(&self) -> bool {
        !matches!(self.run, Run::Mcp { .. })
    }

    pub fn folder(&self) -> &Path {
        files::folder_of(&self.path)
    }

    pub fn home(&self) -> Option<&Home> {
        match &self.source {
            Source::Manifest { home, .. } => Some(home),
            _ => None,
        }
    }

    pub fn manifest_text(&self) -> Option<&str> {
        match &self.source {
            Source::Manifest { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.parameters.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::iter)
    }

    pub fn is_required(&self, parameter: &str) -> bool {
        self.parameters["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|name| name == parameter))
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.domain.eq_ignore_ascii_case(label)
            || self.tags.iter().any(|tag| tag.eq_ignore_ascii_case(label))
    }

    /// About how many tokens offering it adds to every request.
    pub fn token_cost(&self) -> u64 {
        wire::tool_tokens(&self.wire_name, &self.description, &self.parameters)
    }

    /// What a model is shown of it.
    pub fn tool(&self) -> Tool {
        Tool {
            name: self.wire_name.clone(),
            description: self.description.clone(),
            parameters: self.parameters.clone(),
        }
    }

    /// The effect of a call in plain words, from the author's `preview`.
    pub fn preview_of(&self, arguments: &Value) -> String {
        match &self.preview {
            Some(template) => fill(template, |name| {
                self.parameters["properties"]
                    .get(name)
                    .map(|_| arguments.get(name).map(text::plain).unwrap_or_default())
            }),
            None if self.is_write() => format!("Runs {}, which may change things", self.name),
            None => format!("Runs {}", self.name),
        }
    }
}

/// Replaces each `{name}` that `value_of` knows, in one pass, so that values stay text.
pub fn fill(template: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(name, rest)| Some((value_of(name)?, rest))) {
            Some((value, rest)) => filled.extend([value.as_str(), rest]),
            None => filled.extend(["{", piece]),
        }
    }
    filled
}
