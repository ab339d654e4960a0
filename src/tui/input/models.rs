//! `/model`: its list, and what it takes.

use anyhow::{Result, bail};

use super::suggestions::suggestions;
use crate::app::ServedModel;
use crate::model::Preset;
use crate::session::Command;
use crate::support::text;
use crate::tui::keys::Action;
use crate::tui::overlays::{Picker, Reaction, open};
use crate::tui::state::ViewState;
use crate::wire::Protocol;

/// Local servers are looked for only now, and a provider is asked only once it is chosen.
pub fn picker(view: &ViewState) -> Result<Reaction> {
    let local = view.session.served_models(None);
    let list = move |view: &ViewState| {
        let in_use = suggestions(view, Action::Model, 0);
        let is_new = |model: &&ServedModel| in_use.iter().all(|(name, _)| *name != model.name);
        let on_this_machine = local.get().into_iter().flatten().filter(is_new).map(|model| {
            (format!("{}@{}", model.name, model.provider), "On this machine".to_owned())
        });
        let with_keys = view.session.providers_with_keys().into_iter();
        let with_keys = with_keys
            .map(|(name, key)| (format!("@{name}"), format!("{key} is set; lists its models")));
        // What comes late goes last, so that nothing moves under the cursor.
        with_keys.chain(in_use.clone()).chain(on_this_machine).collect()
    };
    let picker = Picker::new("Choose a model, or type its name", Vec::new(), |_, value| {
        Ok(Reaction::Run(Action::Model, value.to_owned()))
    });
    open(picker.listing(view, list).accepting_any_text())
}

fn models_of(view: &ViewState, provider: &str) -> Result<Reaction> {
    let (served, provider) = (view.session.served_models(Some(provider)), provider.to_owned());
    let title = format!("Choose a model of {provider}, or type its name");
    let picker = Picker::new(&title, Vec::new(), move |_, name| {
        Ok(Reaction::Run(Action::Model, format!("{name}@{provider}")))
    });
    let list = move |_: &ViewState| {
        served
            .get()
            .into_iter()
            .flatten()
            .map(|model| (model.name.clone(), String::new()))
            .collect()
    };
    open(picker.listing(view, list).accepting_any_text())
}

/// A name, a protocol, or both. A name may end in `@` and a preset's name.
pub fn switch(view: &mut ViewState, argument: &str) -> Result<Reaction> {
    let (name, last) = argument.rsplit_once(' ').unwrap_or(("", argument));
    let protocol = Protocol::ALL.into_iter().find(|protocol| protocol.name() == last);
    let name = match (protocol, name.trim()) {
        (Some(_), "") => view.session.model().name(),
        (Some(_), name) => name,
        (None, name) => match text::slip_for(last, &Protocol::ALL.map(Protocol::name)) {
            Some(meant) if !name.is_empty() => {
                bail!("There is no protocol {last}; the nearest is {meant}.")
            }
            _ => argument,
        },
    };
    let command =
        match name.rsplit_once('@').filter(|(_, provider)| Preset::named(provider).is_ok()) {
            Some(("", provider)) => return models_of(view, provider),
            Some((name, provider)) => Command::ChooseModel(
                ServedModel { name: name.to_owned(), provider: provider.to_owned() },
                protocol,
            ),
            None => Command::UseModel { name: name.to_owned(), protocol },
        };
    view.apply(command).map(|()| Reaction::Stay)
}
