//! The ways to run a skill. The runtime owns everything around the run itself.

pub mod cell;
mod command;
mod http;
pub mod instructions;
pub mod mcp;
mod output;
mod python;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

pub use output::interpret;

use crate::skill::{ErrorCode, Failure, Library, Problem, Run, Sandbox, Skill};
use crate::support::data::Data;
use crate::support::text::Language;
use crate::trace::{CallRecord, Fact, PlanStep};

/// Takes one line for the skill log.
pub type SkillLog<'a> = &'a (dyn Fn(&str) + Sync);

/// Makes further calls through the whole call path. Only workflows do.
#[async_trait]
pub trait StepCaller: Sync {
    async fn call(&self, step: &str, skill: &str, arguments: Value, key: String)
    -> Arc<CallRecord>;
    /// The first of these keys under which this very write was sent, and did not certainly fail.
    fn sent_under(
        &self,
        skill: &str,
        arguments: &Value,
        keys: Vec<String>,
    ) -> anyhow::Result<Option<String>>;
    fn library(&self) -> Arc<Library>;
    fn is_dry_run(&self) -> bool;
}

pub struct Invocation<'a> {
    pub skill: &'a Skill,
    pub arguments: &'a Value,
    /// The idempotency key.
    pub key: &'a str,
    /// In a dry run, the writes that are planned so far.
    pub planned: &'a [PlanStep],
    pub sandbox: &'a Sandbox,
    pub log: SkillLog<'a>,
    pub steps: &'a dyn StepCaller,
}

/// A call as a person should see it before they approve it.
#[derive(Default)]
pub struct Explanation {
    /// In place of the effect that `check` gave, where that has the warnings in it.
    pub effect: Option<String>,
    /// In place of the arguments, so they must leave none out.
    pub facts: Vec<Fact>,
    pub warnings: Vec<String>,
}

#[async_trait]
pub trait Executor: Send + Sync {
    /// Normalises and validates what a schema cannot. The arguments may still break the schema.
    fn review(&self, _skill: &Skill, _arguments: &mut Value) -> Vec<Problem> {
        Vec::new()
    }

    /// Checks preconditions, changing nothing, and may put the effect in plain words.
    fn check(
        &self,
        _skill: &Skill,
        _arguments: &Value,
        _planned: &[PlanStep],
    ) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    /// `said` is the person's request, if a model made the call from it.
    fn explain(
        &self,
        _skill: &Skill,
        _arguments: &Value,
        _said: Option<&str>,
    ) -> Option<Explanation> {
        None
    }

    /// What a write changed, in the past tense. An empty list says that it changed nothing.
    fn changes(
        &self,
        _skill: &Skill,
        _call: &CallRecord,
        _language: Language,
    ) -> Option<Vec<String>> {
        None
    }

    /// Whether `said` plainly names another day, time or place than the one that a write gave.
    fn differs(&self, _skill: &Skill, _call: &CallRecord, _said: &str) -> bool {
        false
    }

    /// Whether `call` may do over again what `earlier` did in another branch.
    fn are_related(
        &self,
        _skill: &Skill,
        _earlier: &CallRecord,
        _call: &CallRecord,
    ) -> Option<bool> {
        None
    }

    /// Set-up that does not count against the time-out.
    async fn prepare(
        &self,
        _skill: &Skill,
        _sandbox: &Sandbox,
        _log: SkillLog<'_>,
    ) -> Result<(), Failure> {
        Ok(())
    }

    /// Dropping the future must stop the work.
    async fn execute(&self, call: &Invocation<'_>) -> Result<Data, Failure>;
}

pub struct Executors {
    builtins: HashMap<&'static str, Arc<dyn Executor>>,
    command: command::CommandExecutor,
    mcp: Arc<mcp::Servers>,
    workflow: Arc<dyn Executor>,
}

impl Executors {
    pub fn new(
        cache_dir: &Path,
        working_dir: &Path,
        mcp: Arc<mcp::Servers>,
        workflow: Arc<dyn Executor>,
    ) -> Self {
        Self {
            builtins: HashMap::new(),
            command: command::CommandExecutor::new(cache_dir, working_dir),
            mcp,
            workflow,
        }
    }

    pub fn with_builtins(
        mut self,
        names: impl IntoIterator<Item = &'static str>,
        executor: Arc<dyn Executor>,
    ) -> Self {
        self.builtins.extend(names.into_iter().map(|name| (name, executor.clone())));
        self
    }

    pub fn of(&self, skill: &Skill) -> Result<&dyn Executor, Failure> {
        Ok(match &skill.run {
            Run::Instructions => &instructions::Instructions,
            Run::Mock(_) => &Mock,
            Run::Command { .. } => &self.command,
            Run::Http(_) => &http::HttpExecutor,
            Run::Mcp { .. } => &*self.mcp,
            Run::Workflow(_) => &*self.workflow,
            Run::Builtin(name) => {
                let missing = || {
                    Failure::new(
                        ErrorCode::ApiError,
                        format!("{} names the builtin `{name}`, which does not exist.", skill.name),
                    )
                };
                &**self.builtins.get(name.as_str()).ok_or_else(missing)?
            }
        })
    }
}

struct Mock;

#[async_trait]
impl Executor for Mock {
    async fn execute(&self, call: &Invocation<'_>) -> Result<Data, Failure> {
        match &call.skill.run {
            Run::Mock(value) => Ok(value.clone().into()),
            _ => Err(misrouted(call.skill)),
        }
    }
}

pub fn misrouted(skill: &Skill) -> Failure {
    Failure::new(ErrorCode::ApiError, format!("{} reached the wrong executor.", skill.name))
}

/// A builtin's `SKILL.md` can be edited, but may not pass a write off as a read.
pub fn require_write(skill: &Skill) -> Result<(), Failure> {
    let message = format!(
        "{} runs a builtin that writes, so its SKILL.md must say `effect: write`.",
        skill.name
    );
    if skill.is_write() {
        Ok(())
    } else {
        Err(Failure::new(ErrorCode::PreconditionFailed, message))
    }
}

/// Reads validated arguments into a builtin's own type.
pub fn typed<T: serde::de::DeserializeOwned>(arguments: &Value) -> Result<T, Failure> {
    T::deserialize(arguments).map_err(|error| {
        Failure::new(
            ErrorCode::ParamError,
            format!("The arguments do not fit this builtin: {error}."),
        )
    })
}
