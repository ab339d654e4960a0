//! Starts a program, confined if its sandbox says so. What the system cannot enforce is refused.

#[cfg(target_os = "linux")]
mod linux;
mod toolchain;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;
use serde_json::Value;
use tokio::process::Command;

#[cfg(target_os = "linux")]
use self::linux::prepare;
use crate::skill::Sandbox;
use crate::support::process::{Pipes, ProcessTree};
use crate::support::{secrets, text};

#[cfg(not(target_os = "linux"))]
fn prepare(_: &Cell, _: &[PathBuf]) -> Result<fn() -> std::io::Result<()>> {
    bail!("only Linux can do that")
}

/// Why this system cannot confine a program, if it cannot.
pub fn check() -> Result<()> {
    prepare(&Cell::default(), &[]).map(drop)
}

/// What one run of a program may touch.
#[derive(Clone, Default)]
pub struct Cell {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
    pub env: Vec<String>,
}

impl Cell {
    /// `None` where the program runs loose.
    pub fn of(sandbox: &Sandbox, arguments: &Value, working_dir: &Path) -> Result<Option<Self>> {
        let Sandbox::Confined(grants) = sandbox else { return Ok(None) };
        if grants.optional && check().is_err() {
            return Ok(None);
        }
        Ok(Some(Self {
            read: grants.paths(&grants.read, arguments, working_dir)?,
            write: grants.paths(&grants.write, arguments, working_dir)?,
            network: grants.network,
            env: grants.env.clone(),
        }))
    }

    fn passes(&self, name: &str) -> bool {
        ["PATH", "LANG", "LANGUAGE"].contains(&name)
            || name.starts_with("LC_")
            || name.starts_with("SKILLDECK_")
                && !name.starts_with("SKILLDECK_INPUT_")
                && !secrets::names_a_secret(name)
            || self.env.iter().any(|granted| granted == name)
    }

    fn spawn(&self, mut command: Command) -> Result<(ProcessTree, Pipes)> {
        let scratch = tempfile::Builder::new().prefix("skilldeck-").tempdir()?;
        #[cfg(unix)]
        std::fs::set_permissions(&scratch, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        for missing in self.write.iter().filter(|path| !path.exists()) {
            let made = match missing.extension() {
                Some(_) => crate::support::files::open_private(missing).map(drop),
                None => std::fs::create_dir_all(missing),
            };
            made.with_context(|| format!("cannot make {}, which it may write", missing.display()))?;
        }
        let toolchain = toolchain::of(command.as_std());
        let set: Vec<(OsString, Option<OsString>)> = command
            .as_std()
            .get_envs()
            .map(|(name, value)| (name.into(), value.map(Into::into)))
            .collect();
        let inherited = std::env::vars_os().filter(|(name, _)| {
            name.to_str().is_some_and(|name| self.passes(name) || toolchain.needs(name))
        });
        command.env_clear().envs(inherited).env("TMPDIR", scratch.path());
        for (name, value) in set {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let cell = Self {
            write: [self.write.clone(), vec![scratch.path().into()]].concat(),
            ..self.clone()
        };
        let confine = match prepare(&cell, &toolchain.paths) {
            Ok(confine) => confine,
            Err(error) => {
                bail!("it is to run confined, and this system cannot enforce that ({error:#})")
            }
        };
        Ok(ProcessTree::spawn_confined(command, confine, scratch)?)
    }

    /// A sentence to add to a failure's message, which names the grant that it probably lacked.
    pub fn advice(&self, message: &str) -> Option<String> {
        static NETWORK: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(
                r"(?i)network is unreachable|ENETUNREACH|EAI_AGAIN|name resolution|resolve host|name or service not known|ENOTFOUND|(couldn't|could not|failed to) connect",
            )
        });
        static DENIAL: LazyLock<Regex> =
            LazyLock::new(|| text::pattern(r"(?i)permission denied|EACCES|not permitted"));
        let grant = if !self.network && NETWORK.is_match(message) {
            "`network: true`".to_owned()
        } else if let Some(denial) = DENIAL.find_iter(message).last() {
            self.missing_path(message, denial.start())
        } else {
            let words = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let is_held_back = |word: &&str| {
                word.len() > 2
                    && !self.passes(word)
                    && *word != "TMPDIR"
                    && std::env::var_os(word).is_some()
            };
            format!("`env: [{}]`", words.rev().find(is_held_back)?)
        };
        Some(format!(" It runs confined, and its `sandbox` probably lacks {grant}."))
    }

    /// The path that stands nearest to the denial.
    fn missing_path(&self, message: &str, denial: usize) -> String {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(r#"['"‘]([^'"’]+)['"’]|([^\s:'"]+): (?:Permission|Operation)"#)
        });
        let nearest = PATH.captures_iter(message).filter_map(|found| found.get(1).or(found.get(2)));
        let Some(path) = nearest
            .min_by_key(|found| found.start().abs_diff(denial).min(found.end().abs_diff(denial)))
        else {
            return "a path under `read` or `write`".into();
        };
        let (name, path) = (path.as_str(), Path::new(path.as_str()));
        let is_write = !path.exists()
            || message.contains("cannot create")
            || self.read.iter().any(|root| path.starts_with(root));
        if is_write {
            format!("`write: [{name}]`")
        } else {
            format!("`read: [{name}]`, or `write` to change it")
        }
    }
}

pub fn spawn(command: Command, cell: Option<&Cell>) -> Result<(ProcessTree, Pipes)> {
    match cell {
        Some(cell) => cell.spawn(command),
        None => Ok(ProcessTree::spawn(command)?),
    }
}
