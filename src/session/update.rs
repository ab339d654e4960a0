//! What a session's work sends back.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc;

use super::scoring::Scorecard;
use crate::app::{App, Reload};
use crate::eval::Subject;
use crate::eval::cases::Case;
use crate::eval::why::WhyReport;
use crate::fix::FixReport;
use crate::trace::{Event, Level, Listener, Routing};

/// What a front end shows.
pub enum Update {
    Event(Arc<Event>),
    JobDone,
    /// Slow work's label, and how many percent of it are done, until it ends.
    Progress(Option<(String, u64)>),
    LibraryChanged,
    Preview(Routing),
    Explained(Box<WhyReport>),
    /// An edit's effect on the cases, which can now be verified or rolled back.
    Scored(String),
    /// A finding's turn is in view. The user may have asked why it did not get this skill.
    Opened {
        why: Option<String>,
    },
    /// A saved plan is ready to be stepped through, and the chat has no warning about it.
    PlanOpened,
    /// A [`super::Lookup`] has its answer.
    Found,
}

/// What background work reports. [`super::Session::receive`] acts on it.
pub enum Report {
    Update(Update),
    ServerLog {
        source: String,
        line: String,
    },
    Reloaded(Result<Reload>),
    Scored(Box<Scorecard>),
    Proposed(Box<FixResult>),
    Opened(Box<OpenedFinding>),
    Notice(Level, String),
    /// An event of another agent's, with its conversation if it has one.
    Watched(Option<String>, Arc<Event>),
}

/// What a search for a fix found, with what it takes to accept that.
#[derive(Clone)]
pub struct FixResult {
    pub(super) outcome: FixReport,
    pub(super) subject: Subject,
    pub(super) wrong_pick: Case,
}

/// A finding's conversation, ready to be shown.
pub struct OpenedFinding {
    pub(super) events: Vec<Arc<Event>>,
    /// An app with the finding's skills, if the session has other skills loaded.
    pub(super) app: Option<Arc<App>>,
    pub(super) why: Option<String>,
}

pub type Inbox = mpsc::UnboundedReceiver<Report>;

#[derive(Clone)]
pub struct Reports(mpsc::UnboundedSender<Report>);

impl Reports {
    pub fn channel() -> (Self, Inbox) {
        let (sender, inbox) = mpsc::unbounded_channel();
        (Self(sender), inbox)
    }

    /// Once the session has closed, nobody is listening, and that is fine.
    pub fn send(&self, report: Report) {
        let _ = self.0.send(report);
    }

    pub fn update(&self, update: Update) {
        self.send(Report::Update(update));
    }

    pub fn notice(&self, level: Level, text: impl Into<String>) {
        self.send(Report::Notice(level, text.into()));
    }

    pub fn listener(&self) -> Listener {
        let reports = self.clone();
        Arc::new(move |event| reports.update(Update::Event(event.clone())))
    }
}
