//! A model of the promise that no write is sent twice without a person's approval: random plans,
//! faults, edits, resumes and forks, against a world that counts what reaches it.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use proptest::prelude::*;
use serde_json::{Map, json};

use super::commit::{self, Extent};
use super::{Runs, Workflow, WorkflowExecutor, run};
use crate::executor::mcp::{Logins, Servers};
use crate::executor::{Executor, Executors, Invocation};
use crate::runtime::stats::Stats;
use crate::runtime::{CallRequest, Caller, Ledger, Operator, Runtime, Services};
use crate::skill::choices::ChoicesFile;
use crate::skill::{Effect, ErrorCode, Failure, Library, Loaded, Run, Skill, Sources};
use crate::support::clock::Clock;
use crate::support::data::Data;
use crate::support::{lock, random_id};
use crate::testing;
use crate::trace::{Answer, Journal, Kind, Origin, Question, Store};

#[derive(Clone, Copy, Debug)]
enum Fate {
    Done,
    Refused,
    ReplyLost,
}

#[derive(Default)]
struct World {
    fates: Mutex<VecDeque<Fate>>,
    /// The key of each time that a write took effect, by the write's `id`.
    effects: Mutex<BTreeMap<String, Vec<String>>>,
    /// How often a person has approved sending each again.
    approvals: Mutex<BTreeMap<String, usize>>,
    is_attended: Mutex<bool>,
}

#[async_trait]
impl Executor for World {
    async fn execute(&self, call: &Invocation<'_>) -> Result<Data, Failure> {
        let fate = lock(&self.fates).pop_front().unwrap_or(Fate::Done);
        if !matches!(fate, Fate::Refused) {
            lock(&self.effects)
                .entry(call.arguments["id"].to_string())
                .or_default()
                .push(call.key.into());
        }
        match fate {
            Fate::Done => Ok(json!({"done": true}).into()),
            Fate::Refused => Err(Failure::new(ErrorCode::Conflict, "No.")),
            Fate::ReplyLost => Err(Failure::new(ErrorCode::TimeoutError, "Lost.").uncertain()),
        }
    }
}

#[async_trait]
impl Operator for World {
    async fn answer(&self, question: &Question) -> Answer {
        match question {
            Question::Confirm(proposal) if *lock(&self.is_attended) => {
                *lock(&self.approvals).entry(proposal.arguments["id"].to_string()).or_default() +=
                    1;
                Answer::Approve
            }
            _ => Answer::Unattended,
        }
    }
}

#[async_trait]
impl Sources for World {
    async fn catch_up(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

impl World {
    fn services(self: &Arc<Self>, data: &Path) -> Arc<Services> {
        let skill = Skill::new("send", "", Effect::Write, Run::Builtin("send".into()));
        let library = Library::new(Loaded { skills: vec![skill], ..Loaded::default() }, |_| None);
        let servers = Servers::new(Arc::new(|_, _| {}), Logins::new(data), Default::default());
        let workflows = Arc::new(WorkflowExecutor(Runs::new(data)));
        Arc::new(Services {
            library: tokio::sync::watch::channel(Arc::new(library)).1,
            sources: self.clone(),
            executors: Executors::new(data, data, Arc::new(servers), workflows)
                .with_builtins(["send"], self.clone()),
            ledger: Ledger::new(data),
            stats: Stats::new(data),
            choices: ChoicesFile::new(data),
            clock: Clock::UTC,
            debugger: Default::default(),
            places: tokio::sync::Semaphore::new(1),
            approve_sensitive: true,
        })
    }

    fn caller(self: &Arc<Self>, is_attended: bool, dry_run: bool) -> Caller {
        *lock(&self.is_attended) = is_attended;
        Caller { operator: self.clone(), cancel: Default::default(), dry_run, turn: Some(1) }
    }

    fn check(&self) -> Result<(), TestCaseError> {
        for (id, keys) in lock(&self.effects).iter() {
            let approved = lock(&self.approvals).get(id).copied().unwrap_or_default();
            prop_assert!(keys.len() <= 1 + approved, "{id} took effect under {keys:?}");
        }
        Ok(())
    }
}

fn fates() -> impl Strategy<Value = VecDeque<Fate>> {
    let fate =
        prop_oneof![2 => Just(Fate::Done), 1 => Just(Fate::Refused), 2 => Just(Fate::ReplyLost)];
    prop::collection::vec_deque(fate, 1..10)
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap()
        .block_on(work)
}

#[derive(Clone, Debug)]
enum Move {
    Call { id: u8, own_key: bool },
    Plan { id: u8 },
    Edit,
    Commit,
    Resume,
    Fork(prop::sample::Index),
}

fn moves() -> impl Strategy<Value = Vec<(Move, bool)>> {
    let one = prop_oneof![
        4 => (0..3u8, any::<bool>()).prop_map(|(id, own_key)| Move::Call { id, own_key }),
        2 => (3..5u8).prop_map(|id| Move::Plan { id }),
        1 => Just(Move::Edit),
        2 => Just(Move::Commit),
        1 => Just(Move::Resume),
        2 => any::<prop::sample::Index>().prop_map(Move::Fork),
    ];
    prop::collection::vec((one, prop::bool::weighted(0.25)), 1..14)
}

proptest! {
    #![proptest_config(testing::seeded(96))]

    /// Each step reads an input of its own. Between runs the user edits that of a step that has not finished.
    #[test]
    fn a_workflow_that_is_mended_and_run_again_repeats_no_write(
        needs in prop::collection::vec(prop::collection::btree_set(0..5usize, 0..3), 1..6),
        fates in fates(),
        reruns in prop::collection::vec((any::<prop::sample::Index>(), prop::bool::weighted(0.4)), 1..7),
    ) {
        let (folder, world) = (tempfile::tempdir().unwrap(), Arc::new(World { fates: fates.into(), ..World::default() }));
        let step = |(at, needs): (usize, &std::collections::BTreeSet<usize>)| {
            let earlier: Vec<_> = needs.range(..at).map(|need| format!("s{need}")).collect();
            json!({"id": format!("s{at}"), "skill": "send", "depends_on": earlier, "with": {"id": at}, "input_mapping": {"text": format!("$.inputs.s{at}")}})
        };
        let file = folder.path().join("w.yaml");
        std::fs::write(&file, json!({"steps": needs.iter().enumerate().map(step).collect::<Vec<_>>()}).to_string()).unwrap();
        let mut inputs: Map<_, _> = (0..needs.len()).map(|at| (format!("s{at}"), json!("first"))).collect();
        for (edited, is_attended) in reruns {
            let runtime = Runtime::new(world.services(folder.path()), Journal::unstored(Arc::new(|_| {})));
            let (workflow, caller) = (Workflow::load(&file, &runtime.library()).unwrap(), Caller { turn: None, ..world.caller(is_attended, false) });
            let report = block_on(run(&workflow, inputs.clone(), &runtime.steps(&caller), &Runs::new(folder.path()), &random_id(8), false)).unwrap();
            world.check()?;
            prop_assert!(lock(&world.effects).values().all(|keys| keys.iter().all(|key| *key == keys[0])));
            if report.failure().is_none() {
                break;
            }
            let (done, open): (Vec<_>, Vec<_>) = report.steps.iter().partition(|step| step.data.is_some());
            // With nothing finished, other arguments for a write that was sent are a new run.
            let is_unsent = |id: &String| !lock(&world.effects).contains_key(&id[1..]);
            let editable: Vec<_> = open.iter().map(|step| &step.id).filter(|id| !done.is_empty() || is_unsent(id)).collect();
            if !editable.is_empty() {
                inputs[*edited.get(&editable)] = random_id(4).into();
            }
        }
    }

    #[test]
    fn a_turn_that_is_resumed_and_forked_repeats_no_write(fates in fates(), moves in moves()) {
        let (folder, world) = (tempfile::tempdir().unwrap(), Arc::new(World { fates: fates.into(), ..World::default() }));
        let (store, quiet) = (Store::new(folder.path()), Arc::new(|_: &_| {}));
        let open = |journal| Runtime::new(world.services(folder.path()), journal);
        let mut runtime = open(store.begin(quiet.clone()));
        runtime.journal.emit(Kind::UserMessage { text: "Go".into() });
        for (next, is_attended) in moves {
            let call = |arguments, dry_run| {
                let request = CallRequest::new("send", arguments, Origin::Model { tool_call_id: random_id(6) });
                block_on(runtime.call(request, &world.caller(is_attended, dry_run)));
            };
            match next {
                Move::Call { id, own_key: false } => call(json!({"id": id}), false),
                Move::Call { id, own_key: true } => call(json!({"id": id, "client_request_id": random_id(6)}), false),
                Move::Plan { id } => call(json!({"id": id}), true),
                Move::Edit => {
                    let step = runtime.journal.memory(|memory| memory.draft.open().next().cloned());
                    step.map(|step| block_on(async { commit::edit(&runtime, step.number, &json!({"id": step.arguments["id"], "text": "edited"})) }));
                }
                Move::Commit => block_on(commit::commit(&runtime, world.caller(is_attended, false), Extent::TheRest)),
                Move::Resume => {
                    let id = runtime.journal.id().to_owned();
                    drop(runtime);
                    runtime = open(store.resume(&id, quiet.clone()).unwrap());
                }
                Move::Fork(at) => {
                    let events = runtime.journal.memory(|memory| memory.events.clone());
                    let starts = events.iter().filter(|event| matches!(event.kind, Kind::CallStarted { .. })).map(|event| event.seq);
                    let starts: Vec<_> = starts.chain([u64::MAX]).collect();
                    runtime = open(store.fork(&runtime.journal.header, &events, *at.get(&starts), quiet.clone()).unwrap());
                }
            }
            world.check()?;
        }
    }
}
