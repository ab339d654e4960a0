//! Scenario tests: turns with scripted replies, approvals and faults, and what must come of them.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::agent::{Agent, export};
use crate::model::Scripted;
use crate::plan::commit;
use crate::runtime::{Caller, Operator};
use crate::skill::ErrorCode;
use crate::support::formats::{self, OneOrMany};
use crate::support::{files, lock, text};
use crate::trace::{Answer, CallRecord, Ending, Event, Fault, Kind, Question, TurnSummary, Wrote};
use crate::wire::{Reply, ToolCall};

pub const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(default, rename = "version")]
    _version: Option<u32>,
    pub name: Option<String>,
    pub now: Option<String>,
    pub timezone: Option<String>,
    turns: Vec<serde_saphyr::Spanned<ScenarioTurn>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ScenarioTurn {
    user: Option<String>,
    call: Option<ScenarioCall>,
    /// Commits the plan that earlier turns made.
    commit: bool,
    dry_run: bool,
    model: Vec<ScriptedReply>,
    approvals: Vec<Approval>,
    faults: BTreeMap<String, Fault>,
    expect: Expectation,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioCall {
    skill: String,
    #[serde(default)]
    arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ScriptedReply {
    say: String,
    calls: Vec<ScenarioCall>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected approve, deny, {deny: REASON} or {edit: ARGUMENTS}")]
enum Approval {
    Plain(Decision),
    Deny { deny: String },
    Edit { edit: Map<String, Value> },
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    Approve,
    Deny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expectation {
    /// The calls must come in this order. Others may come between them, unless the list is empty.
    calls: Option<Vec<ExpectedCall>>,
    call_count: Option<usize>,
    not_called: OneOrMany,
    answer_contains: OneOrMany,
    /// Writes that were sent and did not certainly fail.
    writes: Option<usize>,
    ending: Ending,
    /// One for each change that the turn made, in order: its skill, or a part of its summary.
    changed: Option<Vec<String>>,
    /// Whether the answer claims a change that no call made.
    claim_unbacked: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectedCall {
    skill: String,
    arguments: Option<Value>,
    status: Option<ExpectedStatus>,
    error_code: Option<ErrorCode>,
    data: Option<Value>,
    duplicate: Option<bool>,
    outcome_unknown: Option<bool>,
    attempts: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ExpectedStatus {
    #[serde(alias = "ok")]
    Success,
    Planned,
    Error,
}

/// Gives the listed answers. After those it approves what `--yes` would.
struct Approvals(Mutex<VecDeque<Approval>>);

#[async_trait]
impl Operator for Approvals {
    async fn answer(&self, question: &Question) -> Answer {
        let Question::Confirm(proposal) = question else { return Answer::Unattended };
        // A scenario cannot grant trust, because it comes from the untrusted folder itself.
        if proposal.is_untrusted() {
            return Answer::Unattended;
        }
        match lock(&self.0).pop_front() {
            None if !proposal.cautions.is_empty() => Answer::Unattended,
            None | Some(Approval::Plain(Decision::Approve)) => Answer::Approve,
            Some(Approval::Plain(Decision::Deny)) => Answer::Deny { reason: None },
            Some(Approval::Deny { deny }) => Answer::Deny { reason: Some(deny) },
            Some(Approval::Edit { edit }) => Answer::Edit {
                arguments: proposal
                    .arguments
                    .as_object()
                    .cloned()
                    .into_iter()
                    .flatten()
                    .chain(edit)
                    .collect(),
            },
        }
    }
}

impl Scenario {
    pub fn load(path: &Path) -> Result<Self> {
        files::load(path, |source| {
            let scenario: Self = formats::versioned_yaml(source, VERSION)?;
            if scenario.turns.is_empty() {
                bail!("the scenario has no turns");
            }
            for turn in &scenario.turns {
                if [turn.value.user.is_some(), turn.value.call.is_some(), turn.value.commit]
                    .into_iter()
                    .filter(|given| *given)
                    .count()
                    != 1
                {
                    bail!(
                        "line {}: a turn needs exactly one of `user`, `call` and `commit`",
                        turn.referenced.line()
                    );
                }
                let Expectation { changed, claim_unbacked, .. } = &turn.value.expect;
                if turn.value.user.is_none() && (changed.is_some() || claim_unbacked.is_some()) {
                    bail!(
                        "line {}: `changed` and `claim_unbacked` need a turn with `user`",
                        turn.referenced.line()
                    );
                }
            }
            Ok(scenario)
        })
    }

    /// Plays the turns, and returns the faults of the first one that fails.
    pub async fn play(&self, agent: &Agent, scripted: bool) -> Vec<String> {
        for spanned in &self.turns {
            let faults = spanned.value.play(agent.clone(), scripted).await;
            if !faults.is_empty() {
                return faults
                    .into_iter()
                    .map(|fault| format!("line {}: {fault}", spanned.referenced.line()))
                    .collect();
            }
        }
        Vec::new()
    }
}

impl ScenarioTurn {
    async fn play(&self, mut agent: Agent, scripted: bool) -> Vec<String> {
        if scripted && !self.model.is_empty() {
            let reply = |reply: &ScriptedReply| Reply {
                text: reply.say.clone(),
                calls: reply
                    .calls
                    .iter()
                    .map(|call| ToolCall::new(&call.skill, &call.arguments))
                    .collect(),
                ..Reply::default()
            };
            agent.model = Arc::new(Scripted::new(self.model.iter().map(reply)));
        }
        let (runtime, not_called) = (&agent.runtime, self.expect.not_called.clone().into_vec());
        // A misspelt name here would make a check that cannot fail.
        if let Some(unknown) = self
            .faults
            .keys()
            .chain(&not_called)
            .find_map(|name| runtime.library().find(name).err())
        {
            return vec![unknown.to_string()];
        }
        runtime.services.debugger.controls().faults.extend(self.faults.clone());
        let approvals = Arc::new(Approvals(Mutex::new(self.approvals.iter().cloned().collect())));
        let caller = Caller {
            operator: approvals.clone(),
            cancel: Default::default(),
            dry_run: self.dry_run,
            turn: None,
        };
        let (before, events_before) =
            runtime.journal.memory(|memory| (memory.calls.len(), memory.events.len()));
        let mut summary = TurnSummary::default();
        match (&self.user, &self.call) {
            (Some(text), _) => summary = agent.turn(text, caller).await,
            (_, Some(call)) => drop(agent.call(&call.skill, call.arguments.clone(), &caller).await),
            _ => commit::commit(runtime, caller, commit::Extent::TheRest).await,
        }

        let calls = runtime.journal.memory(|memory| memory.calls[before..].to_vec());
        let mut faults = self.expect.faults_in(&calls);
        faults.extend(
            not_called
                .iter()
                .filter(|name| calls.iter().any(|call| call.skill == **name))
                .map(|name| format!("{name} was called")),
        );
        let events = runtime.journal.memory(|memory| memory.events[events_before..].to_vec());
        faults.extend(self.expect.fault_in_changes(&summary));
        faults.extend(self.expect.fault_in_claims(&events));
        if summary.ending != self.expect.ending {
            faults.push(format!("the turn ended as {}: {}", json!(summary.ending), summary.text));
        }
        if !faults.is_empty() && summary.ending == Ending::Answered && !summary.text.is_empty() {
            let answer = text::clip(&text::squeeze(&summary.text), 300);
            faults.push(format!("the answer was: {answer}"));
        }
        let missing = self
            .expect
            .answer_contains
            .clone()
            .into_vec()
            .into_iter()
            .filter(|part| !summary.text.to_lowercase().contains(&part.to_lowercase()));
        faults.extend(missing.map(|part| {
            format!("the answer lacks \"{part}\": {}", text::clip(&summary.text, 300))
        }));
        if let unused @ 1.. = lock(&approvals.0).len() {
            faults.push(format!("{} went unused: nothing asked", text::count(unused, "approval")));
        }
        faults
    }
}

impl Expectation {
    fn fault_in_changes(&self, summary: &TurnSummary) -> Option<String> {
        let (expected, changed) =
            (self.changed.as_ref()?, summary.changed.as_deref().unwrap_or_default());
        let fits = expected.len() == changed.len()
            && expected.iter().zip(changed).all(|(expected, change)| {
                *expected == change.skill || change.summary.contains(expected)
            });
        (!fits).then(|| {
            format!("expected the changes {}, but there were {}", json!(expected), json!(changed))
        })
    }

    fn fault_in_claims(&self, events: &[Arc<Event>]) -> Option<String> {
        let claim = events.iter().find_map(|event| match &event.kind {
            Kind::ClaimUnbacked { text } => Some(text),
            _ => None,
        });
        match (self.claim_unbacked?, claim) {
            (false, Some(claim)) => Some(crate::trace::describe_claim(claim)),
            (true, None) => Some("expected an unbacked claim, but the answer has none".to_owned()),
            _ => None,
        }
    }

    fn faults_in(&self, calls: &[Arc<CallRecord>]) -> Vec<String> {
        let mut faults = Vec::new();
        let mut rest = calls.iter();
        if let Some(missing) =
            self.calls.iter().flatten().find(|expected| !rest.any(|call| expected.fits(call)))
        {
            let made: String = calls
                .iter()
                .map(|call| {
                    format!("\n      {} → {}", export::call_line(call), call.result.summary())
                })
                .collect();
            faults.push(format!(
                "no call at that point in the order fits {}; the calls were:{}",
                missing.pattern(),
                if made.is_empty() { " none" } else { &made }
            ));
        }
        let writes = calls
            .iter()
            .filter(|call| call.wrote != Wrote::Nothing)
            .map(|call| &call.key)
            .collect::<HashSet<_>>()
            .len();
        let no_call = self.calls.as_ref().filter(|calls| calls.is_empty()).map(Vec::len);
        for (what, expected, actual) in
            [("call", self.call_count.or(no_call), calls.len()), ("write", self.writes, writes)]
        {
            faults.extend(expected.filter(|expected| *expected != actual).map(|expected| {
                format!("expected {}, but there were {actual}", text::count(expected, what))
            }));
        }
        faults
    }
}

impl ExpectedCall {
    fn pattern(&self) -> Value {
        json!(self)
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    fn fits(&self, call: &CallRecord) -> bool {
        let mut actual = call.result.to_json();
        (actual["skill"], actual["arguments"], actual["attempts"]) =
            (call.skill.as_str().into(), call.arguments.clone(), call.attempts.into());
        (actual["duplicate"], actual["outcome_unknown"]) =
            (call.result.marks.duplicate.into(), call.result.is_unknown().into());
        formats::contains_json(&actual, &self.pattern())
    }
}
