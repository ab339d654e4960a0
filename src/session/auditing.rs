//! An agent's past sessions: their findings, and one finding's turn in the panes.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::queries::Lookup;
use super::update::{OpenedFinding, Report, Update};
use super::{Session, background};
use crate::app::App;
use crate::audit::{self, AuditScope, Finding};
use crate::eval::casebook::Casebook;
use crate::recording::import;
use crate::trace::{Journal, Kind, Level};

impl Session {
    /// What shows that an agent works in the current folder.
    pub fn signs_of_agent(&self) -> Option<&str> {
        self.signs_of_agent.as_deref()
    }

    /// Audits the sessions that worked in the current folder, or `all` of them.
    pub fn audit(&self, all: bool) -> Lookup<Result<audit::AuditReport, String>> {
        let scope =
            AuditScope { all, skills: self.setup().skills_of_flags(), ..AuditScope::default() };
        let (clock, progress) =
            (self.clock().clone(), background::reporters(&self.reports).progress);
        self.look_up(move || {
            let report =
                audit::run(&scope, &clock, |done, total| progress("Reading sessions", done, total));
            match report.map_err(|error| format!("{error:#}"))? {
                report if report.sessions == 0 => {
                    Err(report.explain_emptiness(&scope, "/audit all"))
                }
                report => Ok(report),
            }
        })
    }

    /// The skill's folder is loaded with it, unless `--skills` chose others, so that an edit can be saved.
    pub(super) fn open_finding(&mut self, finding: Finding, asks_why: bool) -> Result<()> {
        self.require_own_loop()?;
        let (setup, reports) = (self.setup().clone(), self.reports.clone());
        let reporters = background::reporters(&reports);
        let open = async move {
            let app = match setup.borrowing_skills(&finding.roots)? {
                Some(setup) => Some(Arc::new(App::start(setup, reporters).await?)),
                None => None,
            };
            let at = finding.at.clone();
            let read = move || import::events_until(&at.path, at.number, &setup.clock);
            let events = tokio::task::spawn_blocking(read).await??;
            anyhow::Ok(OpenedFinding { events, app, why: asks_why.then_some(finding.name) })
        };
        self.start(|_, caller| async move {
            match caller.cancel.run_until_cancelled(open).await {
                Some(Ok(opened)) => reports.send(Report::Opened(Box::new(opened))),
                Some(Err(error)) => reports.notice(Level::Error, format!("{error:#}")),
                None => {}
            }
        })?;
        Ok(())
    }

    pub(super) fn show_finding(&mut self, OpenedFinding { events, app, why }: OpenedFinding) {
        let Some(Kind::ConversationStarted(header)) =
            events.first().map(|first| first.kind.clone())
        else {
            return;
        };
        let loaded = app.is_some();
        if let Some(app) = app {
            *app.catalog.trials() = self.trials();
            (self.app, self.scorecard, self.last_edited) = (app, None, None);
            self.background.abort_all();
            self.start_background_work();
        }
        self.show(Journal::mirror(header, events, self.reports.listener()));
        self.shows_past_session = true;
        if loaded {
            let folders: Vec<_> = self
                .setup()
                .sources
                .iter()
                .map(|source| source.path.display().to_string())
                .collect();
            self.notice(
                Level::Info,
                format!("The workbench now has your skills in {}.", folders.join(" and ")),
            );
        }
        // It follows the conversation's events, so that the screen has them by then.
        self.reports.update(Update::Opened { why });
    }

    pub(super) fn keep_finding(&self, finding: &Finding) -> Result<String> {
        let case = finding.case().context("Only a missed request can be a case.")?;
        // It goes where the workbench looks for cases once the finding is open.
        let setup = self.setup().borrowing_skills(&finding.roots)?;
        let setup = setup.as_ref().unwrap_or(self.setup());
        let path = match setup.names_skills() {
            true => setup.cases_file(),
            false => setup.agents_cases_file(),
        };
        Ok(match Casebook::open(&path)?.take(&[case])? {
            0 => format!("{} has that request already.", path.display()),
            _ => format!("Kept in {}, which now holds your message.", path.display()),
        })
    }
}
