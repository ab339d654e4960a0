//! Where a model lives, and how to reach it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_openai::config::OpenAIConfig;
use async_openai::traits::RequestOptionsBuilder;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::support::{formats, http, secrets, text};
use crate::wire::Protocol;

/// A list, so the user's and ours are joined.
const BETAS: &str = "anthropic-beta";

#[derive(Clone, Deserialize)]
pub struct Preset {
    pub base_url: String,
    pub api_key_env: String,
    pub stream_usage: Option<bool>,
    #[serde(default)]
    pub protocol: Protocol,
}

impl Preset {
    pub fn all() -> Result<BTreeMap<String, Self>> {
        formats::toml(include_str!("../../assets/providers.toml"))
    }

    pub fn named(name: &str) -> Result<Self> {
        let mut all = Self::all()?;
        all.remove(name).ok_or_else(|| {
            anyhow!(
                "unknown provider `{name}`: use one of {}",
                Vec::from_iter(all.into_keys()).join(", ")
            )
        })
    }
}

#[derive(Clone)]
pub struct Endpoint {
    pub base_url: Url,
    pub protocol: Protocol,
    pub api_key_env: String,
    pub api_key: Option<String>,
    pub headers: HeaderMap,
    /// Laid over every request to the model. A null removes the field.
    pub body: Map<String, Value>,
    pub stream_usage: bool,
    /// How long the server may say nothing.
    pub patience: Duration,
    pub retries: usize,
}

impl Endpoint {
    pub fn new(base_url: &str, api_key_env: &str) -> Result<Self> {
        let url = Url::parse(base_url.trim())
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let base_url = url.with_context(|| {
            format!("`{base_url}` is not a base URL such as http://localhost:11434/v1")
        })?;
        base_url.query_pairs().for_each(|(name, value)| secrets::hide_if_secret(&name, &value));
        base_url.password().inspect(|password| secrets::hide(password));
        let api_key = secrets::credential(api_key_env);
        if api_key
            .as_ref()
            .is_some_and(|key| !key.chars().all(|c| c.is_ascii_graphic() || c == ' '))
        {
            bail!("{api_key_env} holds characters that cannot be part of a key");
        }
        Ok(Self {
            base_url,
            protocol: Protocol::Chat,
            api_key_env: api_key_env.to_owned(),
            api_key,
            headers: HeaderMap::new(),
            body: Map::new(),
            stream_usage: true,
            patience: Duration::from_secs(600),
            retries: 3,
        })
    }

    pub fn is_local(&self) -> bool {
        matches!(self.base_url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    }

    /// Whether it is a provider's own address, which takes no request without a key.
    pub fn lacks_its_key(&self) -> bool {
        let is_here = |(_, preset): (_, Preset)| preset.base_url == self.base_url.as_str();
        let has_none = self.api_key.is_none() && self.headers.is_empty();
        has_none && !self.is_local() && Preset::all().into_iter().flatten().any(is_here)
    }

    /// The base URL with `path` added before any query, as Azure's `api-version` needs.
    pub fn url(&self, path: &str) -> String {
        let base = self.base_url.path().trim_end_matches('/');
        // People paste a whole endpoint's address.
        let pasted = Protocol::ALL.iter().find_map(|protocol| base.strip_suffix(protocol.path()));
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}{path}", pasted.unwrap_or(base)));
        url.into()
    }

    /// The key's, the protocol's and the user's own, which win.
    pub fn headers_for(&self, body: &Value) -> HeaderMap {
        let (key_name, scheme) = self.protocol.key_header();
        let key = self.api_key.as_ref().map(|key| format!("{scheme}{key}"));
        let mut headers = self.headers.clone();
        for (name, value) in
            key.iter().map(|key| (key_name, key.as_str())).chain(self.protocol.headers(body))
        {
            let value = match headers.get(name).map(HeaderValue::to_str) {
                None => value.to_owned(),
                Some(Ok(own)) if name == BETAS && !own.contains(value) => format!("{own},{value}"),
                Some(_) => continue,
            };
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.try_into()) {
                headers.insert(name, value);
            }
        }
        headers
    }

    /// The request as a command. Secrets stay out of it: the key is named by its variable, and so is
    /// the value of each of the user's headers.
    pub fn curl(&self, url: &str, body: &Value) -> Result<String> {
        let protocol = self.protocol;
        let mut command =
            format!("curl -N {} -H 'Content-Type: application/json'", shlex::try_quote(url)?);
        let variable =
            |name: &str| name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if self.api_key.is_some() {
            let (name, scheme) = protocol.key_header();
            command += &format!(" -H \"{name}: {scheme}${}\"", variable(&self.api_key_env));
        }
        for (name, value) in protocol.headers(body) {
            if name == BETAS || !self.headers.contains_key(name) {
                command += &format!(" -H '{name}: {value}'");
            }
        }
        for name in self.headers.keys().map(HeaderName::as_str) {
            let start = format!("{name}: ");
            command += &format!(" -H {}\"${}\"", shlex::try_quote(&start)?, variable(name));
        }
        Ok(format!("{command} -d {}", shlex::try_quote(&text::visible_json(&body.to_string()))?))
    }

    /// A client for embeddings and the list of models. Its requests need [`Self::with_query`].
    pub fn api(&self) -> Result<async_openai::Client<OpenAIConfig>> {
        let address = self.url("");
        let base = address.split('?').next().unwrap_or_default().trim_end_matches('/');
        let mut config = OpenAIConfig::new()
            .with_api_base(base)
            .with_api_key(self.api_key.clone().unwrap_or_default());
        for (name, value) in &self.headers_for(&Value::Null) {
            config = config.with_header(name, value.to_str()?)?;
        }
        Ok(async_openai::Client::build(http::client_for(self.base_url.as_str())?, config))
    }

    pub fn with_query<R: RequestOptionsBuilder>(&self, request: R) -> Result<R> {
        let pairs: Vec<_> = self.base_url.query_pairs().collect();
        Ok(if pairs.is_empty() { request } else { request.query(&pairs)? })
    }

    pub async fn model_names(&self) -> Result<Vec<String>> {
        let api = self.api()?;
        let models = self.with_query(api.models())?;
        let listed: Value = tokio::time::timeout(Duration::from_secs(10), models.list_byot())
            .await
            .context("no answer in 10 s")??;
        Ok(listed["data"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|model| Some(model["id"].as_str()?.to_owned()))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_curl_command_has_the_protocols_headers_and_no_key() {
        let endpoint = Endpoint {
            protocol: Protocol::Messages,
            api_key: Some("the key".into()),
            ..Endpoint::new("http://a.test/v1/messages", "A_KEY").unwrap()
        };
        assert_eq!(
            endpoint.curl(&endpoint.url("/messages"), &Value::Null).unwrap(),
            "curl -N http://a.test/v1/messages -H 'Content-Type: application/json' \
             -H \"x-api-key: $A_KEY\" -H 'anthropic-version: 2023-06-01' -d null"
        );
    }
}
