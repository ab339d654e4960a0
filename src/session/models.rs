//! Finds models to choose from, switches to one, and checks that it calls tools.

use anyhow::{Result, bail};

use super::{Lookup, Session};
use crate::app::{Remembered, ServedModel};
use crate::meeting::Offline;
use crate::model::{self, Endpoint, Preset};
use crate::support::secrets;
use crate::trace::Level;
use crate::wire::Protocol;

impl Session {
    /// The server in use, as it is over this protocol.
    pub(super) fn endpoint_for(&self, protocol: Protocol) -> Result<Endpoint> {
        match &self.provider {
            Some(provider) => self.setup().endpoint_of(provider, Some(protocol)),
            None => self.setup().endpoint_for(protocol),
        }
    }

    /// The presets whose key is in the environment, each with its variable.
    pub fn providers_with_keys(&self) -> Vec<(String, String)> {
        let presets = Preset::all().into_iter().flatten();
        let keys = presets.map(|(name, preset)| (name, preset.api_key_env));
        keys.filter(|(_, variable)| secrets::credential(variable).is_some()).collect()
    }

    /// Asks these presets for their models or, with none, those that live on this machine.
    pub fn served_models(&self, provider: Option<&str>) -> Lookup<Vec<ServedModel>> {
        let all = Preset::all().into_iter().flatten().map(|(name, _)| name);
        let servers =
            all.filter_map(|name| Some((self.setup().endpoint_of(&name, None).ok()?, name)));
        let asked = servers
            .filter(|(endpoint, name)| provider.map_or(endpoint.is_local(), |named| named == name));
        let ask = |(endpoint, provider): (Endpoint, String)| async move {
            let names = endpoint.model_names().await.into_iter().flatten();
            Vec::from_iter(names.map(|name| ServedModel { name, provider: provider.clone() }))
        };
        let answers = futures::future::join_all(asked.map(ask));
        self.awaiting(async { Some(answers.await.concat()) })
    }

    /// On the server in use.
    pub(super) fn use_model(&mut self, name: &str, protocol: Option<Protocol>) -> Result<()> {
        self.require_idle()?;
        if name.starts_with('/') && !name[1..].contains(['/', '.']) {
            bail!("{name} looks like a command, not a model. /model lists the models.");
        }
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
                "{name} would be asked at {}, and {} is not set. /model lists what is within reach.",
                endpoint.base_url,
                endpoint.api_key_env
            );
        }
        self.agent.model = self.app.model_at(Some(name), endpoint);
        self.announce_model();
        Ok(())
    }

    /// Once it has shown that it calls tools, the workbench starts with it.
    pub(super) fn choose_model(
        &mut self,
        chosen: ServedModel,
        protocol: Option<Protocol>,
    ) -> Result<()> {
        self.require_idle()?;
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
        let endpoint = self.setup().endpoint_of(&chosen.provider, protocol)?;
        if endpoint.lacks_its_key() {
            bail!("{} is not set.", endpoint.api_key_env);
        }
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
