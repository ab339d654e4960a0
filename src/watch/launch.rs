//! Points an agent at the proxy for one run, by its environment and arguments alone.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::upstream::Upstream;
use crate::support::{files, formats};

const ANTHROPIC: &str = "https://api.anthropic.com";
/// LangChain reads the first of each before the second.
const OPENAI_VARIABLES: [&str; 2] = ["OPENAI_API_BASE", "OPENAI_BASE_URL"];
const ANTHROPIC_VARIABLES: [&str; 2] = ["ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"];

/// One way in which the agent is told an address.
pub struct Route {
    pub upstream: Upstream,
    setting: Setting,
    /// What follows the proxy's address.
    path: &'static str,
}

enum Setting {
    Variable(&'static str),
    /// A key of Codex's, which ignores the environment.
    Codex(String),
    /// Claude Code's own settings name an address, and those win over the environment.
    ClaudeCode,
}

pub struct Launch {
    program: OsString,
    arguments: Vec<OsString>,
    environment: Vec<(&'static str, String)>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn home_of(name: &str, usual: &str) -> PathBuf {
    variable(name)
        .map_or_else(|| std::env::home_dir().unwrap_or_default().join(usual), PathBuf::from)
}

impl Launch {
    pub fn new(command: &[OsString]) -> Result<Self> {
        let (program, arguments) = command.split_first().context("there is no command after --")?;
        let mut environment = Vec::new();
        // The agent must not ask a company's proxy for our loopback address.
        let has_proxy = ["http_proxy", "https_proxy", "all_proxy"]
            .iter()
            .any(|name| variable(name).or(variable(&name.to_uppercase())).is_some());
        let direct = variable("no_proxy").or(variable("NO_PROXY"));
        if has_proxy && direct.as_deref() != Some("*") {
            let direct = direct.map_or("127.0.0.1".into(), |hosts| format!("{hosts},127.0.0.1"));
            environment.extend(["no_proxy", "NO_PROXY"].map(|name| (name, direct.clone())));
        }
        Ok(Self { program: program.clone(), arguments: arguments.to_vec(), environment })
    }

    fn is(&self, name: &str) -> bool {
        Path::new(&self.program).file_stem().is_some_and(|stem| stem == name)
    }

    /// Each leads to `named`, or else to where the agent would have gone.
    pub fn routes(&self, named: Option<&Upstream>) -> Result<Vec<Route>> {
        let route = |setting, is_openais: bool, own: Option<String>, source: &str| {
            let upstream = match (named, &own) {
                (Some(named), _) => named.clone(),
                (None, Some(own)) => {
                    Upstream::parse(own).with_context(|| format!("the address in {source}"))?
                }
                (None, None) if is_openais => Upstream::openai()?,
                (None, None) => Upstream::parse(ANTHROPIC)?,
            };
            let path = match named {
                Some(named) if is_openais => named.version_path(),
                None if upstream.base().ends_with("/v1") => "/v1",
                _ => "",
            };
            anyhow::Ok(Route { upstream, setting, path })
        };
        let mut routes = Vec::new();
        for (names, is_openais) in [(OPENAI_VARIABLES, true), (ANTHROPIC_VARIABLES, false)] {
            for name in names {
                let own = variable(name).or(variable(names[1]));
                routes.push(route(Setting::Variable(name), is_openais, own, name)?);
            }
        }
        if self.is("codex") {
            let (key, own) = self.codexs_address()?;
            routes.push(route(Setting::Codex(key), true, own, "Codex's settings")?);
        }
        if let Some(own) = self.is("claude").then(claude_codes_address).flatten() {
            routes.push(route(Setting::ClaudeCode, false, Some(own), "Claude Code's settings")?);
        }
        Ok(routes)
    }

    /// Each `-c KEY=VALUE`, with the place after it.
    fn codexs_overrides(&self) -> impl Iterator<Item = (usize, &str)> {
        let words: Vec<_> =
            self.arguments.iter().map(|word| word.to_str().unwrap_or_default()).collect();
        (0..words.len()).filter_map(move |at| {
            let is_value = at > 0 && ["-c", "--config"].contains(&words[at - 1]);
            Some((at + 1, if is_value { words[at] } else { words[at].strip_prefix("--config=")? }))
        })
    }

    /// The key that holds its provider's address, and that address.
    fn codexs_address(&self) -> Result<(String, Option<String>)> {
        let file = home_of("CODEX_HOME", ".codex").join("config.toml");
        let stored =
            file.exists().then(|| files::load(&file, formats::toml::<Value>)).transpose()?;
        let overrides = self.codexs_overrides().filter_map(|(_, pair)| {
            let (key, value) = pair.split_once('=')?;
            formats::toml(pair).or_else(|_| formats::toml(&format!("{key}={}", json!(value)))).ok()
        });
        let layers: Vec<Value> = stored.into_iter().chain(overrides).collect();
        let setting = |key: &str| {
            let pointer = format!("/{}", key.replace('.', "/"));
            layers
                .iter()
                .rev()
                .find_map(|layer| Some(layer.pointer(&pointer)?.as_str()?.to_owned()))
        };
        let key = match setting("model_provider").filter(|provider| provider != "openai") {
            Some(provider) => format!("model_providers.{provider}.base_url"),
            None => "openai_base_url".to_owned(),
        };
        let address = setting(&key);
        Ok((key, address))
    }

    pub fn point(&mut self, route: Route, proxy: &str) {
        let address = format!("{proxy}{}", route.path);
        let (at, added) = match route.setting {
            Setting::Variable(name) => return self.environment.push((name, address)),
            Setting::Codex(key) => {
                let after_own = self.codexs_overrides().last().map_or(0, |(after, _)| after);
                (after_own, ["-c".to_owned(), format!("{key}={}", json!(address))])
            }
            Setting::ClaudeCode => (
                0,
                [
                    "--settings".to_owned(),
                    json!({"env": {"ANTHROPIC_BASE_URL": address}}).to_string(),
                ],
            ),
        };
        self.arguments.splice(at..at, added.map(OsString::from));
    }

    /// The agent keeps our terminal, and its keys.
    pub fn command(&self) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.arguments).envs(self.environment.clone());
        command
    }
}

fn claude_codes_address() -> Option<String> {
    let users = home_of("CLAUDE_CONFIG_DIR", ".claude").join("settings.json");
    [".claude/settings.local.json".into(), ".claude/settings.json".into(), users].iter().find_map(
        |path: &PathBuf| {
            let settings: Value = files::load(path, formats::json).ok()?;
            settings["env"]["ANTHROPIC_BASE_URL"].as_str().map(str::to_owned)
        },
    )
}
