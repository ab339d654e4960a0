//! Where Codex would send its requests.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::arguments::{flags, last_flag};
use super::route::{Route, Routes, Setting, home_of, variable};
use crate::support::{files, formats};
use crate::watch::upstream::Upstream;

const OVERRIDE: [&str; 2] = ["-c", "--config"];
const SOURCE: &str = "Codex's settings";
/// Codex refuses settings for these providers, and takes their address from the environment.
const LOCAL_PORTS: [(&str, &str); 2] = [("ollama", "11434"), ("lmstudio", "1234")];
const LOCAL_ADDRESS: &str = "CODEX_OSS_BASE_URL";

/// In rising priority.
struct CodexSettings(Vec<Value>);

impl CodexSettings {
    fn read(arguments: &[OsString]) -> Result<Self> {
        let read = |file: PathBuf| {
            file.exists().then(|| files::load(&file, formats::toml::<Value>)).transpose()
        };
        let overrides = flags(arguments, &OVERRIDE).into_iter().filter_map(|flag| {
            let (key, value) = flag.value.split_once('=')?;
            let as_text = |_| formats::toml(&format!("{key}={}", json!(value)));
            formats::toml(flag.value).or_else(as_text).ok()
        });
        let home = home_of("CODEX_HOME", ".codex");
        let stored = [read("/etc/codex/config.toml".into())?, read(home.join("config.toml"))?];
        let mut layers: Vec<Value> = stored.into_iter().flatten().collect();
        let above_files = layers.len();
        layers.extend(overrides);
        let mut settings = Self(layers);
        let flag = last_flag(arguments, &["-p", "--profile"]).map(|flag| flag.value.to_owned());
        if let Some(profile) = flag.or(settings.get("profile")) {
            let tables = settings.0.iter().map(|layer| layer["profiles"][&profile].clone());
            let mut layers: Vec<_> = tables.collect();
            layers.extend(read(home.join(format!("{profile}.config.toml")))?);
            settings.0.splice(above_files..above_files, layers);
        }
        Ok(settings)
    }

    fn get(&self, key: &str) -> Option<String> {
        let pointer = format!("/{}", key.replace('.', "/"));
        self.0.iter().rev().find_map(|layer| Some(layer.pointer(&pointer)?.as_str()?.to_owned()))
    }
}

pub fn routes(arguments: &[OsString], named: Option<&Upstream>) -> Result<Routes> {
    let settings = CodexSettings::read(arguments)?;
    let provider = match arguments.iter().any(|word| word == "--oss") {
        true => last_flag(arguments, &["--local-provider"])
            .map(|flag| flag.value.to_owned())
            .or(settings.get("oss_provider")),
        false => settings.get("model_provider").or(Some("openai".into())),
    };
    let Some(provider) = provider else {
        return Ok(Routes::none(
            "Nothing can be recorded, because Codex has yet to choose its local provider. Add --local-provider ollama or lmstudio.".into(),
        ));
    };
    let (setting, own) = if let Some((_, port)) = LOCAL_PORTS.iter().find(|(id, _)| *id == provider)
    {
        let port = variable("CODEX_OSS_PORT").unwrap_or(port.to_string());
        let address = variable(LOCAL_ADDRESS).unwrap_or(format!("http://localhost:{port}/v1"));
        (Setting::Variable(LOCAL_ADDRESS), Some(address))
    } else if provider == "openai" {
        (Setting::Codex("openai_base_url".into()), settings.get("openai_base_url"))
    } else if settings.0.iter().any(|layer| layer["model_providers"][&provider]["name"].is_string())
        || settings.get(&format!("model_providers.{provider}.base_url")).is_some()
    {
        let key = format!("model_providers.{provider}.base_url");
        let own = settings.get(&key);
        (Setting::Codex(key), own)
    } else {
        return Ok(Routes::none(format!(
            "Nothing can be recorded, because Codex's settings give no address for its provider `{provider}`. Import the session instead: `skilldeck trace import FILE`, with its file in ~/.codex/sessions."
        )));
    };
    Ok(Routes::one(match (named, own) {
        (Some(named), _) => Route::named(setting, named, named.version_path()),
        (None, Some(own)) => Route::found(setting, &own, SOURCE)?,
        (None, None) => Route::usual(setting, Upstream::openai()?, "/v1"),
    }))
}

/// Ours goes after the user's own overrides, since the last one counts.
pub fn set(arguments: &mut Vec<OsString>, key: &str, address: &str) {
    let at = last_flag(arguments, &OVERRIDE).map_or(0, |flag| flag.words.end);
    arguments.splice(at..at, ["-c".into(), format!("{key}={}", json!(address)).into()]);
}
