//! Runs an approved call: the key, the rate limit, the time-out, retries and the output check.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::json;

use super::delivery::{CallDelivery, key_conflict, still_unknown};
use super::ledger::{KeyUse, write_of};
use super::{Caller, Runtime};
use crate::executor::{Executor, Invocation};
use crate::skill::{ErrorCode, Failure, REQUEST_ID, Run, Skill, Source, validate};
use crate::support::data::Data;
use crate::support::{millis_since, random_id, text};
use crate::trace::{CallRecord, Fault, Kind, PlanStep, Wrote};

impl Runtime {
    pub(super) async fn execute(
        &self,
        skill: &Skill,
        call: &mut CallRecord,
        planned: &[PlanStep],
        resend: bool,
        caller: &Caller,
    ) -> Result<CallDelivery, Failure> {
        if matches!(skill.source, Source::Skilldeck) {
            return self
                .run_own_tool(skill, &call.arguments)
                .map(|data| CallDelivery::Fresh(data.into()));
        }
        let executor = self.services.executors.of(skill)?;
        let id = call.call;
        let log = |line: &str| drop(self.journal.emit(Kind::logged(Some(id), &skill.name, line)));
        let sandbox = self.services.sandbox_of(skill)?.ok_or_else(stopped)?;
        caller
            .cancel
            .run_until_cancelled(executor.prepare(skill, &sandbox, &log))
            .await
            .ok_or_else(stopped)??;
        let _place = match skill.run {
            Run::Command { .. } | Run::Http(_) => Some(
                caller
                    .cancel
                    .run_until_cancelled(self.services.places.acquire())
                    .await
                    .ok_or_else(stopped)?,
            ),
            _ => None,
        };
        self.respect_rate_limit(skill)?;

        // In a dry run, the only write that gets this far is a workflow, and it must not use up a
        // key.
        call.key = call.key.take().filter(|_| !caller.dry_run);
        if let Some(write) = write_of(call) {
            let claim = self
                .when_settled(caller, || self.services.ledger.claim(&write, skill.timeout, resend))
                .await;
            match claim? {
                KeyUse::Free => {}
                KeyUse::Done(data) => return Ok(CallDelivery::Known(data)),
                KeyUse::OtherArguments(first) => return Err(key_conflict(&first)),
                KeyUse::Unknown | KeyUse::Running => return Ok(still_unknown(call)),
            }
        }

        let fault = self.services.debugger.controls().faults.remove(&skill.name);
        if let Some(injected) = fault {
            let (source, line) = (skill.name.clone(), format!("{}{injected}", Fault::ANNOUNCEMENT));
            self.journal.emit(Kind::SkillLogged { call: Some(id), source, line, fault });
        }
        let key = call.key.clone().unwrap_or_else(|| random_id(20));
        let mut arguments = call.arguments.clone();
        if skill.is_required(REQUEST_ID)
            || matches!(skill.run, Run::Mcp { .. })
                && skill.parameters["properties"].get(REQUEST_ID).is_some()
        {
            arguments[REQUEST_ID] = key.as_str().into();
        }
        let steps = self.steps(caller);
        let invocation = Invocation {
            skill,
            arguments: &arguments,
            key: &key,
            planned,
            sandbox: &sandbox,
            log: &log,
            steps: &steps,
        };
        let started = Instant::now();
        let outcome = self.attempts(executor, &invocation, call, fault, caller).await;
        call.duration_ms = millis_since(started);
        call.result.marks.mocked = matches!(fault, Some(Fault::Empty | Fault::Huge));
        let data = self.settle(call, outcome, resend, log)?;
        Ok(if steps.has_planned() {
            CallDelivery::Rehearsed(data)
        } else {
            CallDelivery::Fresh(data)
        })
    }

    /// Asks the ledger again for as long as another process is running the same key.
    pub(super) async fn when_settled(
        &self,
        caller: &Caller,
        ask: impl Fn() -> anyhow::Result<KeyUse>,
    ) -> Result<KeyUse, Failure> {
        loop {
            match ask().map_err(|error| unrecorded(&format!("{error:#}")))? {
                KeyUse::Running => caller
                    .cancel
                    .run_until_cancelled(tokio::time::sleep(Duration::from_millis(25)))
                    .await
                    .ok_or_else(stopped)?,
                settled => return Ok(settled),
            }
        }
    }

    fn respect_rate_limit(&self, skill: &Skill) -> Result<(), Failure> {
        let Some(limit) = skill.rate_limit else { return Ok(()) };
        let Some(wait) = self.services.stats.admit(&skill.name, limit)? else { return Ok(()) };
        let message = format!(
            "Nothing ran: {} allows {} calls in {} s. Try again in {wait} s.",
            skill.name,
            limit.calls,
            limit.period.as_secs()
        );
        Err(Failure::new(ErrorCode::RateLimited, message).retryable())
    }

    async fn attempts(
        &self,
        executor: &dyn Executor,
        invocation: &Invocation<'_>,
        call: &mut CallRecord,
        fault: Option<Fault>,
        caller: &Caller,
    ) -> Result<Data, Failure> {
        let skill = invocation.skill;
        let backoff = ExponentialBuilder::default()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(5));
        let mut delays = backoff.with_max_times(skill.retries).build();
        let mut retry_after = None;
        loop {
            call.attempts += 1;
            self.journal.emit(Kind::CallAttempted {
                call: call.call,
                attempt: call.attempts,
                key: call.key.clone(),
                retry_after,
            });
            if caller.cancel.is_cancelled() {
                return Err(stopped());
            }
            if let Some(cause) = self.journal.storage_fault().filter(|_| skill.is_write()) {
                return Err(unrecorded(&cause));
            }
            let failure = match self.attempt(executor, invocation, fault, caller).await {
                Err(failure) if failure.retryable => failure,
                outcome => return outcome,
            };
            let Some(delay) = delays.next() else { return Err(failure) };
            caller
                .cancel
                .run_until_cancelled(tokio::time::sleep(delay))
                .await
                .ok_or_else(stopped)?;
            retry_after = Some(failure.error_code.to_string());
        }
    }

    async fn attempt(
        &self,
        executor: &dyn Executor,
        invocation: &Invocation<'_>,
        fault: Option<Fault>,
        caller: &Caller,
    ) -> Result<Data, Failure> {
        let skill = invocation.skill;
        let timed_out = || {
            let message = format!(
                "{} timed out after {}.",
                skill.name,
                text::duration(skill.timeout.as_millis() as u64)
            );
            Failure::new(ErrorCode::TimeoutError, message).retryable().uncertain()
        };
        let is_workflow = matches!(skill.run, Run::Workflow(_));
        let data = match fault {
            Some(Fault::Timeout) => return Err(timed_out()),
            Some(Fault::Error(code)) => {
                return Err(Failure::new(
                    code,
                    format!("{} failed with {code} (an injected fault).", skill.name),
                ));
            }
            // A workflow needs no time-out here: each of its steps has one, and notices a stop.
            None if is_workflow => return executor.execute(invocation).await,
            _ if is_workflow => executor.execute(invocation).await?,
            _ => tokio::select! {
                biased;
                outcome = executor.execute(invocation) => outcome?,
                () = caller.cancel.cancelled() => {
                    let message = "The user stopped this call as it ran.";
                    return Err(Failure::new(ErrorCode::Denied, message).uncertain());
                }
                // A skill that keeps the task busy must not starve its own time-out.
                () = tokio::task::unconstrained(tokio::time::sleep(skill.timeout)) => {
                    let failure = timed_out();
                    let message = format!("{} {}", failure.message, timeout_advice(skill));
                    return Err(Failure { message, ..failure });
                }
            },
        };
        match fault {
            Some(Fault::LostReply) => Err(timed_out()),
            Some(Fault::Empty) => {
                let is_list = data.value().is_array() || data.value().get("items").is_some();
                Ok(if is_list { json!([]) } else { json!({}) }.into())
            }
            Some(Fault::Huge) => {
                let data = data.into_value();
                let sample = super::compress::compress(
                    data.get("items").unwrap_or(&data).get(0).unwrap_or(&data),
                )
                .data;
                Ok(json!(vec![
                    &sample;
                    (2_000_000 / super::compress::json_size(&sample)).min(10_000)
                ])
                .into())
            }
            _ => Self::check_output(skill, data.redacted()),
        }
    }

    fn check_output(skill: &Skill, data: Data) -> Result<Data, Failure> {
        // An MCP tool's schema covers only one part of its result, and its executor checks that.
        let schema = skill.returns.as_ref().filter(|_| !matches!(skill.run, Run::Mcp { .. }));
        let Some(faults) = schema.and_then(|schema| validate::result_faults(schema, data.value()))
        else {
            return Ok(data);
        };
        let message = format!("The result of {} breaks its `returns` ({faults}).", skill.name);
        let failure = Failure::new(ErrorCode::OutputError, message).uncertain();
        Err(failure.with_details(json!({"result": data})))
    }

    /// Tells the ledger what came of a write. Only a success or an unknown outcome keeps its key.
    fn settle(
        &self,
        call: &mut CallRecord,
        outcome: Result<Data, Failure>,
        resend: bool,
        log: impl Fn(&str),
    ) -> Result<Data, Failure> {
        let Some(write) = write_of(call) else {
            return outcome.map_err(|failure| Failure { outcome_unknown: false, ..failure });
        };
        let ledger = &self.services.ledger;
        let (wrote, recorded) = match &outcome {
            Ok(data) => (Wrote::Once, ledger.settle(&write, Some(data.value()))),
            Err(failure) if failure.outcome_unknown => {
                (Wrote::Unknown, ledger.settle(&write, None))
            }
            // This attempt failed, but the first is still in doubt.
            Err(_) if resend => (Wrote::Nothing, ledger.settle(&write, None)),
            Err(_) => (Wrote::Nothing, ledger.release(&write)),
        };
        if let Err(error) = recorded {
            log(&format!("{error:#}"));
        }
        call.wrote = wrote;
        outcome.map_err(|failure| match failure.outcome_unknown {
            true => Failure { retryable: false, ..failure }
                .reworded(|cause| format!("{cause} (This write may have happened: outcome unknown.)"))
                .advising("Do not send it again unless the user says so; check whether it happened, or tell them."),
            false => failure,
        })
    }
}

fn timeout_advice(skill: &Skill) -> String {
    match &skill.run {
        Run::Mcp { server, .. } => format!(
            "To allow longer, set `timeout` (in ms) in the entry of the server `{server}`, or `timeout_seconds` under `overrides` in skilldeck.toml."
        ),
        _ => "To allow longer, set its `timeout_seconds`.".into(),
    }
}

fn stopped() -> Failure {
    Failure::new(ErrorCode::Denied, "The user stopped the turn. Nothing was changed.")
}

fn unrecorded(cause: &str) -> Failure {
    Failure::new(
        ErrorCode::ApiError,
        format!(
            "The write was not run, because it could not be recorded first: {cause}. Check that the data folder is writable and has space."
        ),
    )
}
