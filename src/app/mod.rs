//! Wires the engine, the meeting assistant and the user's settings together, for the front ends.

mod catalog;
mod experiments;
mod flags;
mod log_file;
mod provider;
mod reload;
mod remembered;
pub mod settings;
mod setup;
mod tour;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

pub use catalog::Catalog;
pub use experiments::ModelChoice;
pub use flags::Flags;
pub use log_file::start_logging;
pub use reload::Reload;
pub use remembered::{Remembered, ServedModel};
pub use setup::{Setup, SkillSource};

use crate::agent::{self, Agent, SystemPrompt};
use crate::executor::Executors;
use crate::executor::mcp::{ServerLog, Servers};
use crate::meeting::reminders::{self, Reminders};
use crate::meeting::{self, Meetings, Offline};
use crate::model::{Client, Endpoint, Model};
use crate::plan::{Runs, WorkflowExecutor};
use crate::router::{self, Embedder, ProgressReporter, Router};
use crate::runtime::stats::Stats;
use crate::runtime::{Debugger, Ledger, Runtime, Services};
use crate::skill::Library;
use crate::support::limits;
use crate::trace::{Journal, Store};

/// The callbacks that tell a front end about work outside any conversation.
#[derive(Clone)]
pub struct Reporters {
    pub progress: ProgressReporter,
    pub server_log: ServerLog,
}

pub struct App {
    pub setup: Setup,
    pub catalog: Arc<Catalog>,
    pub services: Arc<Services>,
    pub router: Arc<Router>,
    pub meetings: Arc<Meetings>,
    pub reminders: Arc<Reminders>,
    pub store: Store,
    pub runs: Runs,
}

fn or_default(setting: Option<NonZeroUsize>, default: usize) -> usize {
    setting.map_or(default, NonZeroUsize::get)
}

impl App {
    /// Loads the skills. Databases, HTTP clients and embeddings wait until they are needed.
    pub async fn start(setup: Setup, reporters: Reporters) -> Result<Self> {
        let Setup { settings, data_dir, cache_dir, clock, .. } = &setup;
        let servers = Arc::new(Servers::new(
            reporters.server_log,
            setup.logins.clone(),
            Duration::from_secs(or_default(settings.mcp_start_seconds, 30) as u64),
        ));
        let embedder =
            Arc::new(Embedder::new(setup.embedding_source()?, cache_dir, reporters.progress));
        let catalog = Arc::new(Catalog::load(&setup, servers.clone()).await?);
        let meetings = Arc::new(Meetings::new(
            data_dir,
            setup.office_file(),
            settings.smtp.clone(),
            clock.clone(),
        ));
        let reminders = Arc::new(Reminders::new(data_dir, clock.clone()));
        let runs = Runs::new(data_dir);
        let executors = Executors::new(
            cache_dir,
            &setup.working_dir,
            servers,
            Arc::new(WorkflowExecutor(runs.clone())),
        )
        .with_builtins(meeting::BUILTINS, meetings.clone())
        .with_builtins(reminders::BUILTINS, reminders.clone());
        let services = Arc::new(Services {
            library: catalog.live(),
            sources: catalog.clone(),
            executors,
            ledger: Ledger::new(data_dir),
            stats: Stats::new(data_dir),
            choices: setup.choices.clone(),
            clock: clock.clone(),
            debugger: Debugger::default(),
            places: tokio::sync::Semaphore::new(limits::CALLS_AT_ONCE),
            approve_sensitive: setup.approve_sensitive,
        });
        let routing = router::RouterOptions {
            recall: settings.recall,
            top_k: or_default(settings.top_k, 10),
            tags: settings.tags.clone(),
            usage: settings.blend_usage.then(|| Stats::new(data_dir)),
            route_cache: settings.cache_routes.then(|| data_dir.join("routes")),
        };
        let (router, store) = (Arc::new(Router::new(routing, embedder)), Store::new(data_dir));
        Ok(Self { setup, catalog, services, router, meetings, reminders, store, runs })
    }

    pub fn library(&self) -> Arc<Library> {
        self.catalog.library()
    }

    /// How many skills the router may offer.
    pub fn skill_count(&self) -> usize {
        self.library().available().filter(|skill| self.router.has_wanted_tag(skill)).count()
    }

    pub fn model(&self, name: Option<&str>) -> Arc<dyn Model> {
        self.model_at(name, self.setup.endpoint.clone())
    }

    pub fn model_at(&self, name: Option<&str>, endpoint: Endpoint) -> Arc<dyn Model> {
        match name.filter(|name| *name != Offline::NAME) {
            Some(name) => Arc::new(Client::new(name, endpoint)),
            None => {
                Arc::new(Offline { meetings: self.meetings.clone(), library: self.catalog.live() })
            }
        }
    }

    /// The model that the flags or settings name, unless that is the offline one.
    pub fn real_model(&self) -> Option<Arc<Client>> {
        self.model(self.setup.settings.model.as_deref()).client()
    }

    fn agent_options(&self) -> agent::TurnOptions {
        let settings = &self.setup.settings;
        let template = settings.system_prompt.as_deref().or(self.setup.skills_prompt.as_deref());
        agent::TurnOptions {
            system_prompt: SystemPrompt::new(template, &self.setup.clock),
            offer: settings.offer.unwrap_or_default(),
            max_model_calls: or_default(settings.max_model_calls, 12),
            max_same_calls: or_default(settings.max_same_calls, 3),
            context_tokens: settings.context_tokens.map(|tokens| tokens.get() as u64),
        }
    }

    pub fn agent(&self, journal: Journal) -> Agent {
        let runtime = Arc::new(Runtime::new(self.services.clone(), journal));
        Agent {
            runtime,
            model: self.model(self.setup.settings.model.as_deref()),
            router: self.router.clone(),
            options: self.agent_options(),
        }
    }

    pub fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        let skill = self.library().find(name)?.clone();
        self.setup.choices.change(|choices| {
            choices.disabled.retain(|name| !skill.is_named(name));
            choices.disabled.extend((!enabled).then(|| skill.name.clone()))
        })
    }
}
