//! What a skill's program may touch, as its author or the user grants it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::choices::Choices;
use crate::support::{files, fingerprint, text, variables};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Sandbox {
    Loose,
    Confined(Grants),
}

/// What a program may access beyond the system's folders, its own folder and a temporary one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub network: bool,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub env: Vec<String>,
    /// Whether the program runs without a sandbox on a system that has none.
    pub optional: bool,
    /// The folder of the file that grants them.
    #[serde(skip)]
    pub base: PathBuf,
}

impl TryFrom<Value> for Sandbox {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        match written {
            Value::Bool(false) => Ok(Self::Loose),
            Value::Bool(true) => Ok(Self::Confined(Grants::default())),
            Value::Object(_) => serde_json::from_value(written)
                .map(Self::Confined)
                .map_err(|error| error.to_string()),
            _ => Err("`sandbox` must be true, false, or grants such as {network: true}".into()),
        }
    }
}

impl Sandbox {
    pub fn granted_in(self, folder: &Path) -> Self {
        match self {
            Self::Confined(grants) => Self::Confined(Grants { base: folder.to_owned(), ..grants }),
            loose => loose,
        }
    }

    pub fn describe(&self) -> String {
        let Self::Confined(grants) = self else {
            return "anything that you can: it is not confined".into();
        };
        // A link in the skill's folder must not pass for a harmless place.
        let real = |written: &String| match written.contains('{') {
            true => written.clone(),
            false => {
                let path = grants.base.join(files::with_home(written));
                path.canonicalize().unwrap_or(path).display().to_string()
            }
        };
        let listed = |label: &str, all: Vec<String>| {
            (!all.is_empty()).then(|| format!("{label} {}", all.join(", ")))
        };
        let parts = [
            Some("its own folder and a temporary one".to_owned()),
            Some(if grants.network { "the network" } else { "no network" }.to_owned()),
            listed("reads", grants.read.iter().map(real).collect()),
            listed("writes", grants.write.iter().map(real).collect()),
            listed("gets", grants.env.clone()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

impl Grants {
    /// `{name}` stands for the path in that argument, which starts at the user's folder.
    pub fn paths(
        &self,
        written: &[String],
        arguments: &Value,
        working_dir: &Path,
    ) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for template in written {
            let parameter = template.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
            let (path, base) = match parameter {
                Some(name) => {
                    (arguments[name].as_str().unwrap_or_default().to_owned(), working_dir)
                }
                None => (variables::expand(template)?, self.base.as_path()),
            };
            paths.extend((!path.is_empty()).then(|| base.join(files::with_home(&path))));
        }
        Ok(paths)
    }
}

/// The sandbox settings for one skill, from each of their sources.
#[derive(Clone, Debug, Default)]
pub struct Confinement {
    /// It is a command, or a tool of a local server.
    pub starts_a_program: bool,
    /// The setting in the skill's `SKILL.md`.
    pub own: Option<Sandbox>,
    /// The user's setting under `overrides`.
    pub users: Option<Sandbox>,
    /// Whether `--sandbox` or the `sandbox` setting is on.
    pub by_default: bool,
}

impl Confinement {
    /// Returns the sandbox that applies once the skill is trusted.
    pub fn stated(&self) -> Sandbox {
        match self.users.clone().or(self.own.clone()) {
            Some(Sandbox::Confined(grants)) => Sandbox::Confined(Grants {
                optional: grants.optional && !self.by_default,
                ..grants
            }),
            None if self.by_default => Sandbox::Confined(Grants::default()),
            _ => Sandbox::Loose,
        }
    }

    /// Returns a fingerprint of the skill's own grants, to look up among those that the user has
    /// trusted.
    pub fn seal(&self, file: &Path) -> Option<String> {
        let own = self.own.as_ref().filter(|own| {
            **own
                != Sandbox::Confined(Grants {
                    base: files::folder_of(file).to_owned(),
                    ..Grants::default()
                })
        })?;
        let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        Some(fingerprint(format!("{}\n{}", file.display(), text::squeeze(&own.describe()))))
    }

    /// Returns the sandbox for a skill that was found in the current folder, or `None` until the
    /// user has decided whether to trust it.
    pub fn if_found(&self, folder: &Path, file: &Path, choices: &Choices) -> Option<Sandbox> {
        // Without `by_default`, grants only narrow what a trusted program could do anyway.
        let widens = self.by_default && self.users.is_none();
        let is_seen = || self.seal(file).is_none_or(|seal| choices.trusted_grants.contains(&seal));
        if choices.trusted_folders.contains(folder) && (!widens || is_seen()) {
            return Some(self.stated());
        }
        let users = self.users.clone().filter(|users| *users != Sandbox::Loose);
        choices
            .confined_folders
            .contains(folder)
            .then(|| users.unwrap_or(Sandbox::Confined(Grants::default())))
    }
}
