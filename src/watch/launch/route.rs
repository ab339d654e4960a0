//! What is known, before an agent starts, of where its requests would go.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::watch::upstream::Upstream;

/// One way in which the agent is told an address.
pub struct Route {
    pub upstream: Upstream,
    pub(super) setting: Setting,
    /// What follows the proxy's address.
    pub(super) path: &'static str,
    /// Where the upstream's address was found.
    source: String,
}

pub(super) enum Setting {
    Variable(&'static str),
    /// A key of Codex's, which ignores the environment.
    Codex(String),
}

#[derive(Default)]
pub struct Routes {
    pub routes: Vec<Route>,
    /// What will go past the proxy, and what to do about it.
    pub warning: Option<String>,
}

impl Routes {
    pub(super) fn one(route: Route) -> Self {
        Self { routes: vec![route], warning: None }
    }

    pub(super) fn none(warning: String) -> Self {
        Self { routes: Vec::new(), warning: Some(warning) }
    }
}

impl Route {
    /// To an address that the agent would have used, so its paths go on as they are.
    pub(super) fn found(setting: Setting, address: &str, source: &str) -> Result<Self> {
        let upstream =
            Upstream::parse(address).with_context(|| format!("the address in {source}"))?;
        let (upstream, path) = upstream.agents_own();
        Ok(Self { upstream, setting, path, source: source.to_owned() })
    }

    /// To the address that the user gave. `path` is what this kind of client needs after ours.
    pub(super) fn named(setting: Setting, upstream: &Upstream, path: &'static str) -> Self {
        Self { upstream: upstream.clone(), setting, path, source: "--upstream".into() }
    }

    /// To where a client goes when nothing names an address.
    pub(super) fn usual(setting: Setting, upstream: Upstream, path: &'static str) -> Self {
        Self { upstream, setting, path, source: "the default".into() }
    }

    /// The upstream as the user knows it, and where it came from.
    pub fn describe(&self) -> String {
        let base = self.upstream.base();
        let path = if base.ends_with(self.path) { "" } else { self.path };
        let address = if self.upstream.is_agents_own() { base + path } else { base };
        format!("{address} ({})", self.source)
    }
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub(super) fn home_of(name: &str, usual: &str) -> PathBuf {
    variable(name)
        .map_or_else(|| std::env::home_dir().unwrap_or_default().join(usual), PathBuf::from)
}
