//! Where a model lives, and how to reach it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_openai::config::OpenAIConfig;
use reqwest::Url;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::support::{formats, http, secrets};

#[derive(Clone, Deserialize)]
pub struct Preset {
    pub base_url: String,
    pub api_key_env: String,
    pub stream_usage: Option<bool>,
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
    pub api_key_env: String,
    pub api_key: Option<String>,
    pub headers: HeaderMap,
    /// Laid over every chat request. A null removes the field.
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
            api_key_env: api_key_env.to_owned(),
            api_key,
            headers: HeaderMap::new(),
            body: Map::new(),
            stream_usage: true,
            patience: Duration::from_secs(600),
            retries: 3,
        })
    }

    /// The base URL with `path` added before any query, as Azure's `api-version` needs.
    pub fn url(&self, path: &str) -> String {
        let mut url = self.base_url.clone();
        url.set_path(&format!(
            "{}{path}",
            self.base_url.path().trim_end_matches('/').trim_end_matches("/chat/completions")
        ));
        url.into()
    }

    /// A client for everything but chat.
    pub fn api(&self) -> Result<async_openai::Client<OpenAIConfig>> {
        let mut config = OpenAIConfig::new()
            .with_api_base(self.url("").trim_end_matches('/'))
            .with_api_key(self.api_key.clone().unwrap_or_default());
        for (name, value) in &self.headers {
            config = config.with_header(name, value.to_str()?)?;
        }
        Ok(async_openai::Client::build(http::client_for(self.base_url.as_str())?, config))
    }

    pub async fn model_names(&self) -> Result<Vec<String>> {
        let api = self.api()?;
        let listed: Value = tokio::time::timeout(Duration::from_secs(10), api.models().list_byot())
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
