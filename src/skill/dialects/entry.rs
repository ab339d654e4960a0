//! Reads one server's entry, under every host's names for its keys.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use regex::Regex;
use serde_json::{Map, Value};

use super::server::{Filter, OAuthClient, Remote, StdioServer, Transport};
use crate::support::text;

pub const URL_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];

/// The hosts that differ from the rest in more than their keys' names.
#[derive(Clone, Copy, PartialEq)]
pub enum HostDialect {
    /// Expands nothing.
    Codex,
    /// Expands `$NAME` too.
    Gemini,
    /// Expands `{env:NAME}` and `{file:PATH}`.
    Opencode,
    Other,
}

/// One server's entry. Each key is removed as it is read, so the keys that remain are those that we
/// do not use.
pub struct ServerEntry {
    pub left: Map<String, Value>,
    pub host: HostDialect,
    /// Notes on the values that could be read in two ways.
    pub doubts: Vec<String>,
}

impl ServerEntry {
    fn take(&mut self, keys: &[&str]) -> Option<(String, Value)> {
        let key =
            keys.iter().find(|key| self.left.get(**key).is_some_and(|value| !value.is_null()))?;
        self.left.shift_remove_entry(*key)
    }

    fn text(&mut self, keys: &[&str]) -> Result<Option<String>> {
        match self.take(keys) {
            Some((_, Value::String(text))) => Ok(Some(self.template(&text))),
            Some((key, _)) => bail!("`{key}` must be text"),
            None => Ok(None),
        }
    }

    fn list(&mut self, keys: &[&str]) -> Result<Option<(String, Vec<String>)>> {
        match self.take(keys) {
            Some((key, Value::Array(items))) => {
                Ok(Some((key, items.iter().map(text::plain).collect())))
            }
            Some((key, _)) => bail!("`{key}` must be a list"),
            None => Ok(None),
        }
    }

    fn pairs(&mut self, keys: &[&str]) -> Result<BTreeMap<String, String>> {
        let pair = |(name, value): (String, Value)| (name, text::plain(&value));
        match self.take(keys) {
            Some((_, Value::Object(pairs))) => {
                Ok(pairs.into_iter().filter(|(_, value)| !value.is_null()).map(pair).collect())
            }
            Some((key, _)) => bail!("`{key}` must be an object of names and values"),
            None => Ok(BTreeMap::new()),
        }
    }

    fn templates(&mut self, keys: &[&str]) -> Result<BTreeMap<String, String>> {
        static ONLY_A_NAME: LazyLock<Regex> =
            LazyLock::new(|| text::pattern(r"^(Bearer )?\$[A-Z_][A-Z0-9_]*$"));
        let mut pairs = self.pairs(keys)?;
        for value in pairs.values_mut() {
            // Such a value is never meant as it stands, whichever host the file is for.
            let is_variable = self.host == HostDialect::Other
                && value.contains('$')
                && ONLY_A_NAME.is_match(value);
            *value = if is_variable { with_braces(value) } else { self.template(value) };
        }
        Ok(pairs)
    }

    /// Converts a value to our own template syntax, where `${$}` is a dollar sign.
    fn template(&self, written: &str) -> String {
        static OPENCODES: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\$?\{env:(\w+)\}"));
        match self.host {
            HostDialect::Codex => written.replace("${", "${$}{"),
            HostDialect::Gemini => with_braces(written),
            HostDialect::Opencode => {
                OPENCODES.replace_all(written, "$${${1}:-}").replace("{file:", "${file:")
            }
            HostDialect::Other => written.to_owned(),
        }
    }

    pub fn is_off(&mut self) -> Result<bool> {
        let mut switch = |key, off: bool| match self.take(&[key]) {
            Some((_, Value::Bool(set))) => Ok(set == off),
            Some(_) => bail!("`{key}` must be true or false"),
            None => Ok(false),
        };
        Ok(switch("disabled", true)? | switch("enabled", false)?)
    }

    pub fn transport(&mut self) -> Result<Transport> {
        let kind = self.take(&["type", "transport", "transportType"]).map(|(_, kind)| kind);
        if let Some(url) = self.text(&URL_KEYS)? {
            let mut headers = self.templates(&["headers", "http_headers"])?;
            for (header, variable) in self.pairs(&["env_http_headers"])? {
                headers.extend(
                    std::env::var_os(&variable).map(|_| (header, format!("${{{variable}}}"))),
                );
            }
            if let Some(variable) = self.text(&["bearer_token_env_var"])? {
                headers.insert("Authorization".into(), format!("Bearer ${{{variable}}}"));
            }
            let says_sse = kind.is_some_and(|kind| kind == "sse");
            return Ok(Transport::Remote(Remote {
                url,
                headers,
                says_sse,
                client: self.client()?,
            }));
        }
        let mut words = match self.take(&["command"]) {
            Some((_, Value::String(command))) => vec![command],
            Some((_, Value::Array(words))) if !words.is_empty() => {
                words.iter().map(text::plain).collect()
            }
            // This is Zed's earlier format.
            Some((_, Value::Object(mut inner))) if inner.contains_key("path") => {
                let path = inner.shift_remove("path").unwrap_or_default();
                self.left.extend(inner);
                vec![text::plain(&path)]
            }
            Some(_) => bail!("`command` must be a program, or a list of one and its arguments"),
            None => return Ok(Transport::Unstated),
        };
        words.extend(self.list(&["args"])?.unwrap_or_default().1);
        let mut words: Vec<_> = words.iter().map(|word| self.template(word)).collect();
        let mut env = self.templates(&["env", "environment"])?;
        // The rest of our environment is passed on anyway, but not our own credentials.
        for name in self.list(&["env_vars"])?.unwrap_or_default().1 {
            if std::env::var_os(&name).is_some() {
                env.entry(name.clone()).or_insert(format!("${{{name}}}"));
            }
        }
        Ok(Transport::Local(StdioServer {
            command: words.remove(0),
            args: words,
            env,
            env_file: self.text(&["envFile"])?,
            cwd: self.text(&["cwd"])?,
        }))
    }

    fn client(&mut self) -> Result<OAuthClient> {
        if let Some((key, Value::Object(inner))) = self.take(&["oauth"]) {
            let named = inner.into_iter().filter(|(name, _)| name != "enabled");
            self.left.extend(named.map(|(name, value)| (format!("{key}.{name}"), value)));
        }
        let scopes = self.take(&["oauth.scopes", "oauth.scope", "scopes"]);
        let scopes = scopes.map(|(_, scopes)| text::plain(&scopes).replace(", ", " "));
        let port = self.take(&["oauth.callbackPort", "oauth.callback_port"]);
        let port =
            port.map(|(key, port)| text::plain(&port).parse().with_context(|| format!("`{key}`")));
        Ok(OAuthClient {
            id: self.text(&["oauth.clientId", "oauth.client_id"])?,
            secret: self.text(&["oauth.clientSecret", "oauth.client_secret"])?,
            scopes: scopes.unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
            callback_port: port.transpose()?,
        })
    }

    /// Reads the tool filters. An exclusion wins over an inclusion.
    pub fn filters(&mut self) -> Result<Vec<Filter>> {
        let mut filters = Vec::new();
        let mut add = |key: &str, patterns: Vec<String>, offers| {
            // Gemini CLI lets a name be followed by its arguments, in brackets.
            let name = |pattern: &String| pattern.split('(').next().unwrap_or_default().to_owned();
            filters.extend(patterns.iter().map(|pattern| Filter {
                key: key.into(),
                pattern: name(pattern),
                offers,
            }));
        };
        if let Some((key, only)) = self.list(&["includeTools", "enabled_tools", "enabledTools"])? {
            add(&key, vec!["*".into()], false);
            add(&key, only, true);
        }
        while let Some((key, shut_out)) =
            self.list(&["excludeTools", "disabled_tools", "disabledTools"])?
        {
            add(&key, shut_out, false);
        }
        Ok(filters)
    }

    /// Returns the time-outs for a call and for starting the server.
    pub fn timeouts(&mut self) -> Result<(Option<Duration>, Option<Duration>)> {
        if let Some(Value::Object(parts)) = self.left.get("timeout").cloned() {
            self.left.shift_remove("timeout");
            self.left
                .extend(parts.into_iter().map(|(name, value)| (format!("timeout.{name}"), value)));
        }
        // Cline, Roo Code and Zed count seconds, and the others milliseconds.
        let is_clines =
            ["autoApprove", "alwaysAllow"].iter().any(|key| self.left.contains_key(*key));
        let small = self.left.get("timeout").and_then(Value::as_f64).filter(|number| {
            self.host == HostDialect::Other && (*number < 1000.0 || is_clines && *number <= 3600.0)
        });
        self.doubts.extend(small.filter(|_| !is_clines).map(|number| {
            format!("`timeout` is under 1000, so it is taken as {number} s and not as milliseconds")
        }));
        let in_seconds = |key: &str| key.ends_with("_sec") || key == "timeout" && small.is_some();
        let mut read = |keys: &[&str]| {
            let Some((key, number)) = self.take(keys) else { return Ok(None) };
            let seconds = text::plain(&number).parse::<f64>().ok();
            let seconds =
                seconds.map(|number| if in_seconds(&key) { number } else { number / 1000.0 });
            match seconds
                .and_then(|seconds| Duration::try_from_secs_f64(seconds.min(86_400.0)).ok())
            {
                Some(timeout) => Ok(Some(timeout).filter(|timeout| !timeout.is_zero())),
                None => bail!("`{key}` must be a number above 0"),
            }
        };
        Ok((
            read(&["timeout", "tool_timeout_sec", "timeout.request", "timeout.execution"])?,
            read(&["startup_timeout_sec", "startup_timeout_ms", "timeout.startup"])?,
        ))
    }
}

/// `$NAME` stays as it is where it is not set.
fn with_braces(written: &str) -> String {
    static BARE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\$([A-Za-z_]\w*)"));
    BARE.replace_all(written, "$${${1}:-$$${1}}").into_owned()
}
