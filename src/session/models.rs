//! Finds models to choose from, switches to one, and checks that it calls tools.

use anyhow::{Result, bail};

use super::{Lookup, Session};
use crate::app::{Remembered, ServedModel};
use crate::meeting::Offline;
use crate::model::{self, Endpoint, Preset};
use crate::support::secrets;
use crate::trace::Level;
use crate::wire::Protocol;

/// A preset, as `/model` offers it.
pub struct Provider {
    pub name: String,
    pub address: String,
    pub key_variable: String,
    pub access: Access,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    HasKey,
    NeedsKey,
    /// It is on this machine, and usually needs no key.
    Local,
}

/// A model's name may be a path, but never a single word after a slash.
fn refuse_a_command(name: &str) -> Result<()> {
    if name.strip_prefix('/').is_some_and(|rest| !rest.contains(['/', '.'])) {
        bail!("{name} looks like a command, not a model. /model lists the models.");
    }
    Ok(())
}

impl Session {
    /// The server in use, as it is over this protocol.
    pub(super) fn endpoint_for(&self, protocol: Protocol) -> Result<Endpoint> {
        match &self.provider {
            Some(provider) => self.setup().endpoint_of(provider, Some(protocol)),
            None => self.setup().endpoint_for(protocol),
        }
    }

    pub fn providers(&self) -> Result<Vec<Provider>> {
        let describe = |(name, preset): (String, Preset)| {
            let access = match secrets::credential(&preset.api_key_env) {
                Some(_) => Access::HasKey,
                None if Endpoint::new(&preset.base_url, &preset.api_key_env)?.is_local() => {
                    Access::Local
                }
                None => Access::NeedsKey,
            };
            Ok(Provider {
                name,
                address: preset.base_url,
                key_variable: preset.api_key_env,
                access,
            })
        };
        Preset::all()?.into_iter().map(describe).collect()
    }

    /// The models of the presets that live on this machine.
    pub fn local_models(&self) -> Lookup<Vec<ServedModel>> {
        let all = Preset::all().into_iter().flatten().map(|(name, _)| name);
        let servers =
            all.filter_map(|name| Some((self.setup().endpoint_of(&name, None).ok()?, name)));
        let ask = |(endpoint, provider): (Endpoint, String)| async move {
            let names = endpoint.model_names().await.into_iter().flatten();
            Vec::from_iter(names.map(|name| ServedModel { name, provider: provider.clone() }))
        };
        let asked = servers.filter(|(endpoint, _)| endpoint.is_local()).map(ask);
        let answers = futures::future::join_all(asked);
        self.awaiting(async { Some(answers.await.concat()) })
    }

    /// The models at a preset's server or an address, or why they cannot be listed.
    pub fn models_at(&self, server: &str) -> Result<Lookup<Result<Vec<String>, String>>> {
        let endpoint = self.usable_endpoint(server, None)?;
        Ok(self.awaiting(async move {
            let explain = |error: anyhow::Error| {
                let (address, cause) = (&endpoint.base_url, error.root_cause());
                format!("No list of models came from {address}: {cause}. Check that the server is running.")
            };
            Some(endpoint.model_names().await.map_err(explain))
        }))
    }

    fn usable_endpoint(&self, server: &str, protocol: Option<Protocol>) -> Result<Endpoint> {
        let endpoint = self.setup().endpoint_of(server, protocol)?;
        if endpoint.lacks_its_key() {
            bail!(
                "{} is not set. Set it in your shell, and start Skilldeck again.",
                endpoint.api_key_env
            );
        }
        Ok(endpoint)
    }

    /// Switches to another model on the server in use.
    pub(super) fn use_model(&mut self, name: &str, protocol: Option<Protocol>) -> Result<()> {
        self.require_idle()?;
        refuse_a_command(name)?;
        if let Some(provider) = self.provider.clone().filter(|_| name != Offline::NAME) {
            let protocol = protocol.unwrap_or(self.endpoint().protocol);
            return self
                .choose_model(ServedModel { name: name.to_owned(), provider }, Some(protocol));
        }
        let endpoint = match protocol {
            Some(protocol) => self.endpoint_for(protocol)?,
            None => self.endpoint().clone(),
        };
        if name == Offline::NAME {
            Remembered::change(&self.setup().data_dir, |remembered| remembered.model = None)?;
            self.provider = None;
        } else if endpoint.lacks_its_key() {
            bail!(
                "{name} would be asked at {}, and {} is not set. /model lists what you can use.",
                endpoint.base_url,
                endpoint.api_key_env
            );
        }
        self.agent.model = self.app.model_at(Some(name), endpoint);
        self.announce_model();
        Ok(())
    }

    /// Switches the model and its server. The choice is remembered if the model proves able to call tools.
    pub(super) fn choose_model(
        &mut self,
        chosen: ServedModel,
        protocol: Option<Protocol>,
    ) -> Result<()> {
        self.require_idle()?;
        refuse_a_command(&chosen.name)?;
        self.turn_to(&chosen, protocol)?;
        self.announce_model();
        let (reports, data_dir) = (self.reports.clone(), self.setup().data_dir.clone());
        let check = |agent: crate::agent::Agent, caller: crate::runtime::Caller| async move {
            let Some(client) = agent.model.client() else { return };
            let Some(outcome) = caller.cancel.run_until_cancelled(model::probe(&client)).await
            else {
                return;
            };
            let remember = |verdict| {
                Remembered::change(&data_dir, |remembered| remembered.model = Some(chosen))
                    .map(|()| verdict)
            };
            match outcome.flatten().and_then(remember) {
                Ok(verdict) => reports
                    .notice(Level::Info, format!("{verdict}. The workbench will start with it.")),
                Err(error) => reports.notice(
                    Level::Warning,
                    format!("{error:#}\nThis choice is not remembered. /model picks another."),
                ),
            }
        };
        self.start(check).map(drop)
    }

    /// Turns to the remembered model, unless flags or settings have named a model or a server.
    pub fn recall_model(&mut self, remembered: &Remembered) {
        let Some(chosen) = remembered.model.as_ref().filter(|_| !self.setup().names_a_model())
        else {
            return;
        };
        if let Err(error) = self.turn_to(chosen, None) {
            self.notice(Level::Warning, format!("Not using {}: {error:#}", chosen.name));
        }
    }

    fn turn_to(&mut self, chosen: &ServedModel, protocol: Option<Protocol>) -> Result<()> {
        let endpoint = self.usable_endpoint(&chosen.provider, protocol)?;
        self.agent.model = self.app.model_at(Some(&chosen.name), endpoint);
        self.provider = Some(chosen.provider.clone());
        Ok(())
    }

    fn announce_model(&mut self) {
        self.has_named_model = true;
        let place = self.model().endpoint().map(|endpoint| {
            format!(", at {}, over {}", endpoint.base_url, endpoint.protocol.name())
        });
        let news =
            format!("The model is now {}{}.", self.model().label(), place.unwrap_or_default());
        self.notice(Level::Info, news);
    }
}
