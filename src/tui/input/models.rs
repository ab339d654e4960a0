//! `/model`: its list, and what it takes.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::suggestions::suggestions;
use crate::app::ServedModel;
use crate::model::Preset;
use crate::session::{Access, Command, Provider};
use crate::support::text;
use crate::tui::keys::Action;
use crate::tui::overlays::{ListItem, Picker, Reaction, TextPrompt, open};
use crate::tui::state::ViewState;
use crate::wire::Protocol;

/// A local server cannot be started from inside the workbench, so choosing this entry explains how.
const LOCAL: &str = "--local";
const ADDRESS: &str = "http://…";

/// Local servers are looked for only now, and a provider is asked only once it is chosen.
pub fn picker(view: &ViewState) -> Result<Reaction> {
    let (local, providers) = (view.session.local_models(), view.session.providers()?);
    let list = move |view: &ViewState| {
        let choice = |group, value: &str, detail: String| ListItem {
            group,
            ..ListItem::from((value.to_owned(), detail))
        };
        let of_providers = |group, access: Access| {
            let those = providers.iter().filter(move |provider| provider.access == access);
            those.map(move |Provider { name, address, key_variable, .. }| {
                let detail = match access {
                    Access::HasKey => format!("{key_variable} is set; lists its models"),
                    Access::NeedsKey => format!("Needs {key_variable}"),
                    Access::Local => format!("Lists the models at {address}"),
                };
                choice(group, &format!("@{name}"), detail)
            })
        };
        let mut ready = Vec::from_iter(of_providers("", Access::HasKey));
        ready.extend(suggestions(view, Action::Model, 0));
        for model in local.get().into_iter().flatten() {
            if ready.iter().all(|known| known.value != model.name) {
                let value = format!("{}@{}", model.name, model.provider);
                ready.push(choice("", &value, "On this machine".into()));
            }
        }
        let (hosted, own) = ("Hosted providers", "Your own server");
        let ready = ready.into_iter().map(|choice| ListItem { group: "Ready to use", ..choice });
        ready
            .chain([
                choice(own, ADDRESS, "Type the address of any OpenAI-compatible server".into()),
                choice(own, LOCAL, "`skilldeck --local` downloads and starts a small model".into()),
            ])
            .chain(of_providers(own, Access::Local))
            .chain(of_providers(hosted, Access::NeedsKey))
            .collect()
    };
    let title = "Choose a model, or type a name or an address";
    let picker = Picker::new(title, Vec::new(), |_, value| match value {
        LOCAL => bail!("Quit, and run `skilldeck --local`. It needs llama.cpp's llama-server."),
        ADDRESS => Ok(Reaction::Replace(Box::new(TextPrompt::new(
            &format!("The server's address. Any key goes in {}", ServedModel::KEY_VARIABLE),
            "http://",
            |_, address| Ok(Reaction::Run(Action::Model, address.trim().to_owned())),
        )))),
        _ => Ok(Reaction::Run(Action::Model, value.to_owned())),
    });
    open(picker.listing(view, list).accepting_any_text(|typed| {
        if is_address(typed) { "List the models at this address" } else { "Use this name" }
    }))
}

/// `server` is a preset's name or an address.
fn models_of(view: &ViewState, server: &str) -> Result<Reaction> {
    let (served, server) = (view.session.models_at(server)?, server.to_owned());
    let title = format!("Choose a model of {server}, or type its name");
    let picker = Picker::new(&title, Vec::new(), move |_, name| {
        Ok(Reaction::Run(Action::Model, format!("{name}@{server}")))
    });
    let (names, failure) = (served.clone(), served);
    let list = move |_: &ViewState| {
        let names = names.get().into_iter().flatten().flatten();
        names.map(|name| ListItem::from((name.clone(), String::new()))).collect()
    };
    let picker = picker.listing(view, list).accepting_any_text(|_| "Use this name");
    open(picker.when_empty(move || match failure.get() {
        None => "Asking the server…".to_owned(),
        Some(Ok(_)) => "The server lists no model. Type a name.".to_owned(),
        Some(Err(cause)) => cause.clone(),
    }))
}

/// A name, a protocol, or both. A name may end in `@` and a preset's name or an address.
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
    let command = match split_server(name) {
        Some(("", server)) => return models_of(view, server),
        Some((name, server)) => Command::ChooseModel(
            ServedModel { name: name.to_owned(), provider: server.to_owned() },
            protocol,
        ),
        None => Command::UseModel { name: name.to_owned(), protocol },
    };
    view.apply(command).map(|()| Reaction::Stay)
}

/// People often leave out the `http://`, which is then refused with an example.
fn is_address(typed: &str) -> bool {
    static START: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"^(https?://|(localhost|[\d.]+):\d+(/|$))"));
    START.is_match(typed)
}

/// The model's name, which may be empty, and its server, if one is given.
fn split_server(typed: &str) -> Option<(&str, &str)> {
    let splits = typed.match_indices('@').map(|(at, _)| (&typed[..at], &typed[at + 1..]));
    let whole = is_address(typed).then_some(("", typed));
    whole
        .into_iter()
        .chain(splits)
        .find(|(_, server)| is_address(server) || Preset::named(server).is_ok())
}
