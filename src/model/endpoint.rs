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
use crate::wire::{BETAS, KeptHeaders, Protocol, entries};

const MOST_PAGES: usize = 100;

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
    /// The variable in which Anthropic's tools take a gateway's bearer token.
    pub const GATEWAY_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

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
        http::is_local(&self.base_url)
    }

    /// Whether `address` is on the same server.
    pub fn is_at(&self, address: &str) -> bool {
        Url::parse(address.trim()).is_ok_and(|other| other.origin() == self.base_url.origin())
    }

    /// The header that carries the key, and what stands before the key in it.
    fn key_header(&self) -> (&'static str, &'static str) {
        let is_token = self.api_key_env == Self::GATEWAY_TOKEN;
        if is_token { Protocol::Chat.key_header() } else { self.protocol.key_header() }
    }

    /// Whether it is a provider's own address, which takes no request without a key.
    pub fn lacks_its_key(&self) -> bool {
        let is_here = |(_, preset): (_, Preset)| self.is_at(&preset.base_url);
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

    /// The user's own, and then the key's, a recording's and the protocol's. The first of a name wins,
    /// but lists of betas are joined.
    pub fn headers_for(&self, body: &Value, recorded: &KeptHeaders) -> HeaderMap {
        let (key_name, scheme) = self.key_header();
        let key = self.api_key.as_ref().map(|key| format!("{scheme}{key}"));
        let mut headers = self.headers.clone();
        let added = key.iter().map(|key| (key_name, key.as_str())).chain(recorded.iter());
        for (name, value) in added.chain(self.protocol.headers(body)) {
            let value = match headers.get(name).map(HeaderValue::to_str) {
                None => value.to_owned(),
                Some(Ok(first)) if name == BETAS => {
                    let is_new = |beta: &&str| first.split(',').all(|known| known.trim() != *beta);
                    Vec::from_iter([first].into_iter().chain(value.split(',').filter(is_new)))
                        .join(",")
                }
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
    pub fn curl(&self, url: &str, body: &Value, recorded: &KeptHeaders) -> Result<String> {
        let protocol = self.protocol;
        let mut command =
            format!("curl -N {} -H 'Content-Type: application/json'", shlex::try_quote(url)?);
        let variable =
            |name: &str| name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if self.api_key.is_some() {
            let (name, scheme) = self.key_header();
            command += &format!(" -H \"{name}: {scheme}${}\"", variable(&self.api_key_env));
        }
        let is_unrecorded =
            |name: &str| name == BETAS || recorded.iter().all(|(own, _)| own != name);
        let mut headers: Vec<_> = recorded.iter().collect();
        for (name, value) in protocol.headers(body) {
            headers.extend(is_unrecorded(name).then_some((name, value)));
        }
        for (name, value) in headers {
            if name == BETAS || !self.headers.contains_key(name) {
                let header = text::visible_line(&format!("{name}: {value}"));
                command += &format!(" -H {}", shlex::try_quote(&header)?);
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
        for (name, value) in &self.headers_for(&Value::Null, &KeptHeaders::default()) {
            config = config.with_header(name, value.to_str()?)?;
        }
        Ok(async_openai::Client::build(http::client_for(self.base_url.as_str())?, config))
    }

    pub fn with_query<R: RequestOptionsBuilder>(&self, request: R) -> Result<R> {
        let pairs: Vec<_> = self.base_url.query_pairs().collect();
        Ok(if pairs.is_empty() { request } else { request.query(&pairs)? })
    }

    pub async fn model_names(&self) -> Result<Vec<String>> {
        let all = tokio::time::timeout(Duration::from_secs(10), self.pages_of_models());
        all.await.context("no answer in 10 s")?
    }

    /// Anthropic lists twenty at a time.
    async fn pages_of_models(&self) -> Result<Vec<String>> {
        let (api, mut names, mut after) = (self.api()?, Vec::new(), None::<String>);
        for _ in 0..MOST_PAGES {
            let mut request = self.with_query(api.models())?;
            if let Some(last) = &after {
                request = request.query(&[("after_id", last)])?;
            }
            let page: Value = request.list_byot().await?;
            let ids = entries(&page["data"]).iter().filter_map(|model| model["id"].as_str());
            names.extend(ids.map(str::to_owned));
            match page["last_id"].as_str() {
                Some(last) if page["has_more"] == true && after.as_deref() != Some(last) => {
                    after = Some(last.to_owned())
                }
                _ => break,
            }
        }
        Ok(names)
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
        let recorded = KeptHeaders::among([(BETAS, "a-1")]);
        assert_eq!(
            endpoint.curl(&endpoint.url("/messages"), &Value::Null, &recorded).unwrap(),
            "curl -N http://a.test/v1/messages -H 'Content-Type: application/json' \
             -H \"x-api-key: $A_KEY\" -H 'anthropic-beta: a-1' -H 'anthropic-version: 2023-06-01' -d null"
        );
    }
}
