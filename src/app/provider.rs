//! Which server, key and protocol the flags, the environment and the settings come to.

use std::time::Duration;

use anyhow::Result;

use super::flags::Flags;
use super::settings::Settings;
use crate::model::{Endpoint, Preset};
use crate::support::{secrets, variables};
use crate::wire::Protocol;

pub fn endpoint(flags: &Flags, settings: &Settings) -> Result<Endpoint> {
    let provider = flags.provider.as_deref().or(settings.provider.as_deref());
    // If a flag names the provider, the server settings in the file were meant for another server.
    let configured = Some(settings).filter(|_| flags.provider.is_none());
    let chosen = flags.protocol.or(configured.and_then(|settings| settings.protocol));
    let is_anthropics = chosen == Some(Protocol::Messages);
    let preset =
        Preset::named(provider.unwrap_or(if is_anthropics { "anthropic" } else { "openai" }))?;
    let key_variable = configured.and_then(|settings| settings.api_key_env.clone());
    let in_settings = configured.and_then(|settings| settings.base_url.clone());
    let in_environment = address_in_environment(is_anthropics).filter(|_| provider.is_none());
    let base_url = flags.base_url.clone().or(match settings.api_key_env {
        Some(_) => in_settings.or(in_environment),
        None => in_environment.or(in_settings),
    });
    // A custom address or body is taken to be for chat completions, unless a protocol is named.
    let is_plain_preset = provider.is_some() && base_url.is_none() && settings.body.is_empty();
    let base_url = base_url.unwrap_or(preset.base_url);
    let mut defaults =
        Endpoint::new(&base_url, key_variable.as_ref().unwrap_or(&preset.api_key_env))?;
    // As in Claude Code, the gateway's token wins over the API key. It is sent only to the
    // gateway's address.
    if key_variable.is_none()
        && is_anthropics
        && address_in_environment(true).is_some_and(|gateway| defaults.is_at(&gateway))
        && secrets::credential(Endpoint::GATEWAY_TOKEN).is_some()
    {
        defaults = Endpoint::new(&base_url, Endpoint::GATEWAY_TOKEN)?;
    }
    // OpenAI's newest models call tools only over Responses.
    let wants_responses = defaults.is_at(&Preset::named("openai")?.base_url)
        && settings.body.is_empty()
        && Protocol::of_path(defaults.base_url.path()) != Some(Protocol::Chat);
    let usual = match (wants_responses, is_plain_preset) {
        (true, _) => Protocol::Responses,
        (false, true) => preset.protocol,
        (false, false) => Protocol::Chat,
    };
    Ok(Endpoint {
        protocol: chosen.unwrap_or(usual),
        headers: variables::headers(&settings.headers, variables::expand)?,
        body: settings.body.clone(),
        stream_usage: preset.stream_usage.unwrap_or(true),
        patience: settings
            .model_timeout_seconds
            .map_or(defaults.patience, |seconds| Duration::from_secs(seconds.get() as u64)),
        retries: settings.model_retries.map_or(defaults.retries, usize::from),
        ..defaults
    })
}

/// Reads the address from the variable of the provider whose key will be sent, so that no key
/// reaches the other provider's address.
fn address_in_environment(is_anthropics: bool) -> Option<String> {
    let read = |name| std::env::var(name).ok().filter(|url| !url.is_empty());
    if !is_anthropics {
        return read("OPENAI_BASE_URL");
    }
    // Anthropic's own tools append `/v1` to this variable, so we do too.
    let url = read("ANTHROPIC_BASE_URL")?;
    Some(format!("{}/v1", url.trim_end_matches('/').trim_end_matches("/v1")))
}
