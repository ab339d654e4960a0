//! Loads the library from its sources, and loads it again when they change.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use tokio::sync::{Mutex, watch};

use super::setup::{SkillSource, override_keys};
use super::{Reload, Setup};
use crate::executor::mcp::{Servers, ToolList};
use crate::skill::dialects::{self, Server, ToolFile, Transport};
use crate::skill::examples::Examples;
use crate::skill::history::History;
use crate::skill::{
    Confinement, Descriptions, Home, Library, LiveLibrary, Loaded, Run, Skill, Sources, Withheld,
    bundled, discover,
};
use crate::support::lock;

pub struct Catalog {
    setup: Setup,
    servers: Arc<Servers>,
    pub history: Arc<History>,
    library: watch::Sender<Arc<Library>>,
    /// What the sources last gave, before names were qualified and overrides applied.
    loaded: Mutex<Loaded>,
    /// Holds the edited descriptions that have no file to be saved in. They last until the process
    /// ends.
    trials: std::sync::Mutex<Descriptions>,
}

impl Catalog {
    pub async fn load(setup: &Setup, servers: Arc<Servers>) -> Result<Self> {
        let history = Arc::new(History::new(&setup.data_dir));
        let catalog = Self {
            setup: setup.clone(),
            servers,
            history,
            library: watch::Sender::default(),
            loaded: Mutex::default(),
            trials: Default::default(),
        };
        let mut loaded = Loaded::default();
        for source in &setup.sources {
            loaded.extend(catalog.read(source).await?);
        }
        let library = catalog.assemble(loaded.clone())?;
        if let Some(clash) = library.clashes.first().filter(|_| setup.settings.strict) {
            bail!("{}, and `strict` is set", clash.describe());
        }
        // A name may be missing only because its file or server failed to load.
        if library.skipped.is_empty() {
            setup.check_names(&library)?;
        }
        catalog.library.send_replace(Arc::new(library));
        *catalog.loaded.lock().await = loaded;
        Ok(catalog)
    }

    pub fn library(&self) -> Arc<Library> {
        self.library.borrow().clone()
    }

    pub fn live(&self) -> LiveLibrary {
        self.library.subscribe()
    }

    /// Returns the unsaved descriptions. An MCP tool gets its new one at the next reload.
    pub fn trials(&self) -> std::sync::MutexGuard<'_, Descriptions> {
        lock(&self.trials)
    }

    /// Keeps the present version of every skill. A failure here must not stop the work; `skills history` reports it.
    pub fn keep_versions(&self) -> tokio::task::JoinHandle<()> {
        let (history, library) = (self.history.clone(), self.library());
        tokio::task::spawn_blocking(move || {
            drop(history.record(library.skills.iter().map(Arc::as_ref)))
        })
    }

    /// Stops the MCP servers, so that the next reload starts them again and sees edits to their
    /// code.
    pub fn stop_servers(&self) {
        self.servers.stop_all_but(&[]);
    }

    /// Loads the skills again. A file that no longer loads is listed as skipped, and its last good
    /// version stays in use.
    pub async fn reload(&self) -> Result<Reload> {
        let mut last = self.loaded.lock().await;
        self.servers.changes.take();
        self.reload_over(&mut last).await
    }

    async fn reload_over(&self, last: &mut Loaded) -> Result<Reload> {
        let mut loaded = Loaded::default();
        for source in &self.setup.sources {
            match self.read(source).await {
                Ok(part) => loaded.extend(part),
                Err(error) => loaded.add(&source.path, Err(error)),
            }
        }
        let is_broken = |old: &&Skill| {
            loaded.skipped.iter().any(|skipped| skipped.path == old.path)
                && !loaded.skills.iter().any(|new| {
                    new.path == old.path && (new.name == old.name || new.manifest_text().is_some())
                })
        };
        let kept: Vec<_> = last.skills.iter().filter(is_broken).cloned().collect();
        loaded.skills.extend(kept);
        let in_use = loaded.skills.iter().filter_map(|skill| {
            if let Run::Mcp { server, .. } = &skill.run { Some(server.clone()) } else { None }
        });
        self.servers.stop_all_but(&in_use.collect::<Vec<_>>());
        let after = Arc::new(self.assemble(loaded.clone())?);
        *last = loaded;
        let before = self.library.send_replace(after.clone());
        self.keep_versions().await?;
        Ok(Reload::new(before, after, &self.history))
    }

    async fn read(&self, SkillSource { path, home }: &SkillSource) -> Result<Loaded> {
        if let Home::Bundled(root) = home {
            return bundled::load(root);
        }
        if path.is_dir() || discover::is_manifest(path) {
            return Ok(discover::load(path, home));
        }
        let mut loaded = Loaded::default();
        let mut list = match dialects::read(path)? {
            ToolFile::Definitions(definitions) => return Ok(definitions),
            ToolFile::Servers(_) if *home != Home::Named => {
                loaded.skip_server(path, "its MCP servers were not started, because the settings file that names it is not trusted: run `skilldeck trust`".into());
                return Ok(loaded);
            }
            ToolFile::Servers(list) => list,
        };
        list.servers.retain(|(name, _)| self.setup.may_start(path, name));
        list.servers
            .iter_mut()
            .for_each(|(name, server)| server.sandbox = self.setup.sandbox_of_server(name));
        list.warnings.into_iter().for_each(|warning| loaded.warn(path, warning));
        let listings = list.servers.iter().map(|(name, server)| self.servers.tools(name, server));
        for ((name, server), listing) in
            list.servers.iter().zip(futures::future::join_all(listings).await)
        {
            match listing {
                Ok(listing) => loaded.extend(served(listing, name, server, path)),
                Err(error) => loaded.skip_server(path, format!("{error:#}")),
            }
        }
        Ok(loaded)
    }

    fn assemble(&self, mut loaded: Loaded) -> Result<Library> {
        if self.setup.sources.len() > 1 {
            // Overlapping sources can load one file twice, which is not a name clash.
            let mut seen = HashSet::new();
            loaded.skills.retain(|skill| {
                seen.insert((
                    skill.path.canonicalize().unwrap_or_else(|_| skill.path.clone()),
                    skill.domain.clone(),
                    skill.name.clone(),
                ))
            });
        }
        loaded.skills.iter_mut().try_for_each(|skill| self.apply_overrides(skill))?;
        for skill in loaded.skills.iter_mut().filter(|skill| matches!(skill.run, Run::Mcp { .. })) {
            let trials = self.trials();
            let tried = override_keys(skill).iter().find_map(|name| trials.get(name));
            tried.inspect(|description| skill.description.clone_from(description));
        }
        Examples::read(&self.setup.data_dir)?.give_to(&mut loaded.skills);
        let disabled = self.setup.choices.read()?.disabled;
        Ok(Library::new(loaded, |skill| {
            let outside = self.setup.profile.as_ref().filter(|(_, profile)| {
                let takes_all = profile.skills.is_empty() && profile.tags.is_empty();
                !takes_all
                    && !profile.skills.iter().any(|name| skill.is_named(name))
                    && !profile.tags.iter().any(|tag| skill.has_label(tag))
            });
            disabled
                .iter()
                .any(|name| skill.is_named(name))
                .then_some(Withheld::Disabled)
                .or(outside.map(|(name, _)| Withheld::OutsideProfile(name.clone())))
        }))
    }

    fn apply_overrides(&self, skill: &mut Skill) -> Result<()> {
        let overrides = &self.setup.settings.overrides;
        skill.confinement.by_default = self.setup.settings.sandbox;
        if overrides.is_empty() {
            return Ok(());
        }
        for change in override_keys(skill).iter().filter_map(|key| overrides.get(key)) {
            if let Some(effect) = change.effect {
                let defaults = Skill::new("", "", effect, skill.run.clone());
                (skill.effect, skill.sensitive, skill.retries) =
                    (effect, defaults.sensitive, defaults.retries);
            }
            skill.order = change.order.unwrap_or(skill.order);
            skill.sensitive = change.sensitive.unwrap_or(skill.sensitive);
            skill.timeout = change
                .timeout_seconds
                .map_or(skill.timeout, |seconds| Duration::from_secs(seconds.get().into()));
            match (&change.sandbox, &skill.run) {
                (Some(wanted), Run::Mcp { server, .. })
                    if skill.confinement.users.as_ref() != Some(wanted) =>
                {
                    bail!(
                        "`sandbox` confines a whole server: put it under `overrides.{server}`, and not under {}",
                        skill.name
                    )
                }
                (Some(wanted), _) => skill.confinement.users = Some(wanted.clone()),
                (None, _) => {}
            }
        }
        Ok(())
    }

    /// Reloads whenever a source changes, and reports each outcome. It runs until it is dropped.
    pub async fn watch(&self, report: impl Fn(Result<Reload>)) -> Result<()> {
        use notify::{EventKind, RecursiveMode, Watcher};
        let files: Vec<_> = self
            .setup
            .sources
            .iter()
            .filter(|source| source.path.is_file())
            .filter_map(|source| source.path.canonicalize().ok())
            .collect();
        let (changed, mut changes) = tokio::sync::mpsc::channel(1);
        let mut watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                let matters = |path: &PathBuf| {
                    discover::is_manifest(path)
                        || files.contains(path)
                        || path.is_dir()
                        || path.extension().is_none() && !path.exists()
                };
                if event.is_ok_and(|event| {
                    !matches!(event.kind, EventKind::Access(_)) && event.paths.iter().any(matters)
                }) {
                    let _ = changed.try_send(());
                }
            })?;
        let mut watched: Vec<PathBuf> = Vec::new();
        loop {
            // A linked skill lives outside its source's folder. A file is watched through its
            // folder, because editors save by replacing it.
            let library = self.library();
            let linked = library
                .skills
                .iter()
                .filter(|skill| skill.manifest_text().is_some())
                .map(|skill| &skill.path);
            for path in self.setup.sources.iter().map(|source| &source.path).chain(linked) {
                if self
                    .setup
                    .sources
                    .iter()
                    .any(|source| source.home == Home::Bundled(path.clone()))
                {
                    crate::support::files::create_private_dir(path)?;
                }
                let Ok(path) = path.canonicalize() else { continue };
                if !watched.iter().any(|root| path.starts_with(root)) {
                    let (target, mode) = if path.is_dir() {
                        (path.as_path(), RecursiveMode::Recursive)
                    } else {
                        (path.parent().unwrap_or(Path::new("/")), RecursiveMode::NonRecursive)
                    };
                    watcher.watch(target, mode)?;
                    watched.push(path);
                }
            }
            tokio::select! {
                _ = changes.recv() => {}
                // A server that announces a change at each listing must not keep us busy.
                () = self.servers.changes.announced.notified() => tokio::time::sleep(Duration::from_millis(400)).await,
            }
            // One save causes several events, so we wait for the rest of them.
            tokio::time::sleep(Duration::from_millis(80)).await;
            while changes.try_recv().is_ok() {}
            report(self.reload().await);
        }
    }
}

#[async_trait]
impl Sources for Catalog {
    async fn catch_up(&self) -> Result<()> {
        self.servers.changes.settle().await;
        let mut last = self.loaded.lock().await;
        if self.servers.changes.take() {
            self.reload_over(&mut last).await?;
        }
        Ok(())
    }
}

/// Turns a server's tools into skills, with the settings from that server's entry.
fn served(listing: ToolList, name: &str, server: &Server, path: &Path) -> Loaded {
    let mut loaded = Loaded::default();
    let instructions = listing.instructions.map(Arc::from);
    for tool in &listing.tools {
        let skill = dialects::served(tool, name, path).map(|skill| Skill {
            timeout: server.call_timeout.unwrap_or(Server::DEFAULT_TIMEOUT),
            withheld: server
                .shut_out_by(name, &skill.name)
                .map(|key| Withheld::ShutOut(key.into())),
            server_instructions: instructions.clone(),
            confinement: Confinement {
                starts_a_program: matches!(server.transport, Transport::Local(_)),
                users: Some(server.sandbox.clone()),
                ..Confinement::default()
            },
            ..skill
        });
        loaded.add(path, skill);
    }
    listing
        .warning
        .inspect(|warning| loaded.warn(path, format!("the MCP server `{name}` {warning}")));
    loaded
}
