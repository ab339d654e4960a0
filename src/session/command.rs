//! All that a person can ask of a session.

use std::path::PathBuf;

use serde_json::Value;

use crate::app::ServedModel;
use crate::audit::Finding;
use crate::eval::casebook::Review;
use crate::eval::cases::Case;
use crate::eval::why::Inquiry;
use crate::fix::Fix;
use crate::plan::commit::Extent;
use crate::trace::{Answer, Fault};
use crate::wire::Protocol;

/// The number of a model request within its conversation, counted from 1.
pub type StepNumber = usize;

/// A search for a fix that waits for the user to agree to its requests.
pub struct FixPlan {
    pub search: Fix,
    /// It is kept as a case once the fix is accepted.
    pub(super) wrong_pick: Case,
}

pub enum Command {
    Send(String),
    /// Takes up a turn that was stopped or rewound.
    GoOn,
    /// Sends the last message again, in a fork. In another agent's conversation, it sends this
    /// request again, with the edits.
    Retry(Option<StepNumber>),
    Call {
        skill: String,
        arguments: Value,
    },
    /// Answers the open question, such as a confirmation.
    Answer(Answer),
    Stop,

    Begin,
    Resume(String),
    /// Shows a watched conversation that needs attention. Unlike `Resume`, the view may move on by itself.
    Attend(String),
    Fork {
        before_seq: u64,
    },
    Save(Artefact, PathBuf),

    /// Switches the model on the server in use, and the protocol if one is given.
    UseModel {
        name: String,
        protocol: Option<Protocol>,
    },
    ChooseModel(ServedModel, Option<Protocol>),
    SwitchDryRun,
    SwitchStepMode,
    SwitchBreakpoint(Breakpoint),
    Inject {
        skill: String,
        fault: Fault,
    },

    /// Makes a dry run of a workflow file, so that its writes become the plan.
    OpenPlan {
        file: PathBuf,
        inputs: Vec<String>,
    },
    Commit(Extent),
    SwitchSkip {
        step: usize,
    },
    EditStep {
        step: usize,
        arguments: Value,
    },

    /// Keeps a request as a case. With no `expect`, the case expects no skill.
    Pin {
        step: StepNumber,
        expect: Option<String>,
    },
    /// Brings the turn of an audit's finding into view.
    OpenFinding {
        finding: Box<Finding>,
        asks_why: bool,
    },
    /// Keeps an audit's finding as a case.
    KeepFinding(Box<Finding>),
    Explain(Box<Inquiry>),
    Fix(Box<FixPlan>),
    /// Saves the last search's edits, and the cases that it added.
    AcceptFix,
    Review(Box<Case>, Review),
    Describe {
        skill: String,
        description: String,
    },
    /// Tests the last edit on the model. For another agent's conversation, it uses the given request.
    Verify(Option<StepNumber>),
    /// Undoes the last edit of this skill, or of the skill that was edited last.
    RollBack(Option<String>),
    /// Keeps a skill's present version, since the user's editor is about to change its file.
    BeginEdit(String),
    SwitchSkill(String),
    NewSkill(String),
    /// Reads the skills again, and restarts their MCP servers.
    Reload,
}

#[derive(Clone, Copy)]
pub enum Artefact {
    Scenario,
    Plan,
    /// Markdown or, to a `.json` file, OpenAI messages.
    Export,
}

pub enum Breakpoint {
    Skill(String),
    InvalidCalls,
}
