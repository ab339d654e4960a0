//! The one path that every call takes, from chat, a plan, a test, the command line or MCP:
//!
//! normalise → defaults → validate → duplicate check → preconditions → gate → claim the key →
//! execute → check the output → record → compress.

pub mod compress;
mod controls;
mod delivery;
mod duplicates;
mod examine;
mod execute;
mod explain;
mod gate;
mod ledger;
mod own_tools;
mod path;
pub mod stats;
mod trust;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use controls::{Controls, Debugger};
pub use gate::{Operator, Unattended};
pub use ledger::Ledger;
pub use own_tools::foreseeable_tools;

use self::ledger::KeyUse;
use crate::executor::{Executors, StepCaller};
use crate::skill::choices::ChoicesFile;
use crate::skill::{Library, LiveLibrary, Sources};
use crate::support::clock::Clock;
use crate::trace::{CallRecord, Journal, Origin};

/// What every conversation of a process shares.
pub struct Services {
    pub library: LiveLibrary,
    pub sources: Arc<dyn Sources>,
    pub executors: Executors,
    pub ledger: Ledger,
    pub stats: stats::Stats,
    pub choices: ChoicesFile,
    pub clock: Clock,
    pub debugger: Debugger,
    /// Limits how many commands and requests run at once, since each holds open files.
    pub places: tokio::sync::Semaphore,
    /// Whether `--yes` was given.
    pub approve_sensitive: bool,
}

/// The call path of one conversation.
pub struct Runtime {
    pub services: Arc<Services>,
    pub journal: Arc<Journal>,
    /// Calls run side by side, but a person is asked one question at a time.
    asking: tokio::sync::Mutex<()>,
}

pub struct CallRequest {
    pub skill: String,
    /// The arguments, as an object or as text that a model sent in place of one.
    pub arguments: Value,
    pub origin: Origin,
    /// The key to use if the arguments carry none.
    pub key: Option<String>,
    /// What the model proposed, if the user has edited that into `arguments`.
    pub proposed: Option<Value>,
    /// A routing rule that keeps this skill from the model in this turn.
    pub barred: Option<String>,
}

impl CallRequest {
    pub fn new(skill: &str, arguments: Value, origin: Origin) -> Self {
        Self { skill: skill.to_owned(), arguments, origin, key: None, proposed: None, barred: None }
    }
}

/// On whose behalf, and under which rules, calls are made.
#[derive(Clone)]
pub struct Caller {
    pub operator: Arc<dyn Operator>,
    pub cancel: CancellationToken,
    pub dry_run: bool,
    /// The user turn, within which equal writes are duplicates.
    pub turn: Option<u64>,
}

impl Runtime {
    pub fn new(services: Arc<Services>, journal: Journal) -> Self {
        Self { services, journal: Arc::new(journal), asking: Default::default() }
    }

    pub fn library(&self) -> Arc<Library> {
        self.services.library.borrow().clone()
    }

    /// The call path as a workflow's steps take it.
    pub fn steps<'a>(&'a self, caller: &'a Caller) -> StepCalls<'a> {
        StepCalls { runtime: self, caller, planned: AtomicBool::new(false) }
    }
}

pub struct StepCalls<'a> {
    runtime: &'a Runtime,
    caller: &'a Caller,
    planned: AtomicBool,
}

impl StepCalls<'_> {
    /// Whether any step so far was only planned.
    fn has_planned(&self) -> bool {
        self.planned.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl StepCaller for StepCalls<'_> {
    async fn call(
        &self,
        step: &str,
        skill: &str,
        arguments: Value,
        key: String,
    ) -> Arc<CallRecord> {
        let request = CallRequest {
            key: Some(key),
            ..CallRequest::new(skill, arguments, Origin::Workflow { step: step.to_owned() })
        };
        let call = self.runtime.call(request, self.caller).await;
        self.planned.fetch_or(call.result.is_planned(), Ordering::Relaxed);
        call
    }

    fn sent_under(
        &self,
        skill: &str,
        arguments: &Value,
        keys: Vec<String>,
    ) -> anyhow::Result<Option<String>> {
        let runtime = self.runtime;
        // A call that cannot be examined is refused when it is made.
        let Ok(skill) = runtime.skill_named(skill, None) else { return Ok(None) };
        let Ok(examined) = runtime.examine(&skill, arguments) else { return Ok(None) };
        for key in keys {
            let write = ledger::Write {
                skill: &skill.name,
                key: &key,
                arguments: &examined.arguments,
                proposed: None,
                is_step: false,
            };
            let used = runtime.services.ledger.look_up(&write)?;
            if !matches!(used, KeyUse::Free | KeyUse::OtherArguments(_)) {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    fn library(&self) -> Arc<Library> {
        self.runtime.library()
    }

    fn is_dry_run(&self) -> bool {
        self.caller.dry_run
    }
}
