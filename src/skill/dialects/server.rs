//! An MCP server's entry, whichever host's file it came from. Its texts are templates, with `${…}`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use heck::ToShoutySnakeCase;

use crate::skill::Sandbox;
use crate::support::{files, fingerprint, limits, secrets, variables};

#[derive(Default)]
pub struct ServerList {
    /// The servers in the file's order, without those that are switched off.
    pub servers: Vec<(String, Server)>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub transport: Transport,
    /// The last rule that matches a tool decides. With none, it is offered.
    pub filters: Vec<Filter>,
    pub call_timeout: Option<Duration>,
    pub start_timeout: Option<Duration>,
    /// The values of the host's own variables, such as `workspaceFolder`.
    pub variables: BTreeMap<String, String>,
    /// Where the host starts its servers.
    pub workspace: PathBuf,
    /// From the user's settings.
    pub sandbox: Sandbox,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    Local(StdioServer),
    Remote(Remote),
    /// The entry does not say how to reach the server, as when an editor's extension provides it.
    Unstated,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StdioServer {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub env_file: Option<String>,
    pub cwd: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remote {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub says_sse: bool,
    pub client: OAuthClient,
}

/// What the entry says of OAuth. Without an id, we register ourselves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OAuthClient {
    pub id: Option<String>,
    pub secret: Option<String>,
    pub scopes: Vec<String>,
    pub callback_port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// The key that it was written under.
    pub key: String,
    /// A tool's name, in which `*` stands for anything.
    pub pattern: String,
    pub offers: bool,
}

impl Filter {
    fn matches(&self, name: &str) -> bool {
        let pattern = regex::escape(&self.pattern).replace(r"\*", ".*");
        self.pattern == name
            || self.pattern.contains('*')
                && regex::Regex::new(&format!("^{pattern}$")).is_ok_and(|glob| glob.is_match(name))
    }
}

impl Server {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// The key that shuts a tool out, if any. Some hosts put the server's name before the tool's.
    pub fn shut_out_by(&self, server: &str, tool: &str) -> Option<&str> {
        let names = [tool.to_owned(), format!("{server}_{tool}"), format!("{server}__{tool}")];
        let rule = self.filters.iter().rfind(|rule| names.iter().any(|name| rule.matches(name)))?;
        (!rule.offers).then_some(&rule.key)
    }

    pub fn expand(&self, template: &str) -> Result<String> {
        variables::expand_with(template, &|name| {
            let stated = self.variables.get(name).cloned();
            match name.split_once(':') {
                Some(("input", id)) => {
                    let variable = format!("SKILLDECK_INPUT_{}", id.to_shouty_snake_case());
                    let missing =
                        || format!("it needs the input `{id}`: set {variable} to its value");
                    let given = std::env::var(&variable).inspect(|value| secrets::hide(value));
                    given.ok().or(stated).with_context(missing).map(Some)
                }
                Some(("file", path)) => {
                    let path = self.workspace.join(files::with_home(path));
                    files::load(&path, |text| Ok(Some(text.trim().to_owned())))
                }
                Some(("command" | "config", _)) => {
                    bail!("only its editor can fill in `${{{name}}}`")
                }
                _ if name.starts_with("user_config.") => {
                    bail!("only its host can fill in `${{{name}}}`")
                }
                _ => Ok(stated),
            }
        })
    }

    /// A path as a person means it: with `~`, and from the workspace unless it is found here.
    pub fn path(&self, template: &str) -> Result<PathBuf> {
        let path = files::with_home(&self.expand(template)?);
        Ok(if path.exists() { path } else { self.workspace.join(path) })
    }

    /// What `env_file` and `env` add to the environment.
    pub fn environment(&self, local: &StdioServer) -> Result<BTreeMap<String, String>> {
        let mut environment = match &local.env_file {
            Some(file) => read_env_file(&self.path(file)?)?,
            None => BTreeMap::new(),
        };
        for (name, value) in &local.env {
            environment.insert(name.clone(), self.expand(value)?);
        }
        environment.iter().for_each(|(name, value)| secrets::hide_if_secret(name, value));
        Ok(environment)
    }

    /// Describes everything that decides what runs or where a credential goes, so that a person can
    /// decide whether to trust it.
    pub fn describe(&self) -> String {
        let pairs = |pairs: &BTreeMap<String, String>| -> String {
            let pair = |(name, value): (&String, &String)| match secrets::names_a_secret(name) {
                true if !value.contains("${") => {
                    format!(" {name}=[secret {:.16}]", fingerprint(value))
                }
                _ => format!(" {name}={value}"),
            };
            pairs.iter().map(pair).collect()
        };
        let part = |label: &str, text: String| match text.is_empty() {
            true => text,
            false => format!("; {label}{text}"),
        };
        match &self.transport {
            Transport::Local(local) => {
                let filed = local
                    .env_file
                    .as_ref()
                    .and_then(|file| read_env_file(&self.path(file).ok()?).ok());
                let details = [
                    part("in ", local.cwd.clone().unwrap_or_default()),
                    part("with", pairs(&filed.unwrap_or_default()) + &pairs(&local.env)),
                    part("inputs", pairs(&self.inputs())),
                ];
                format!("{} {}{}", local.command, local.args.join(" "), details.concat())
            }
            Transport::Remote(remote) => {
                let details =
                    [part("with", pairs(&remote.headers)), part("inputs", pairs(&self.inputs()))];
                format!("{} {}", remote.url, details.concat())
            }
            Transport::Unstated => " ".into(),
        }
    }

    fn inputs(&self) -> BTreeMap<String, String> {
        let inputs = self.variables.iter().filter(|(name, _)| name.starts_with("input:"));
        inputs.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

fn read_env_file(path: &Path) -> Result<BTreeMap<String, String>> {
    let read = || {
        let text = files::read_text(path, limits::SKILL_FILE)?;
        // The parser's own message quotes the line, which may hold a secret.
        let refuse = |_| anyhow!("a line is not NAME=VALUE; put quotes around a value with spaces");
        dotenvy::from_read_iter(text.as_bytes())
            .map(|pair| pair.map_err(refuse))
            .collect::<Result<_>>()
    };
    read().with_context(|| format!("its envFile {}", path.display()))
}
