//! The findings in an agent's past sessions, with the selected one's evidence.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::{ListItem, Overlay, Picker, Reaction};
use crate::audit::{AuditReport, Finding, Quote, Topic};
use crate::session::{Command, Lookup};
use crate::support::text::{count, squeeze};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::frame::{paint, window};
use crate::tui::widgets::scroll::{Window, moved};
use crate::tui::widgets::text::{self, Row, plain, row, span};

const EVIDENCE_HEIGHT: u16 = 8;

pub struct AuditView {
    report: Lookup<Result<AuditReport, String>>,
    window: Window,
    page: usize,
}

impl AuditView {
    pub fn new(view: &ViewState, argument: &str) -> Result<Self> {
        anyhow::ensure!(
            ["", "all"].contains(&argument),
            "/audit takes nothing, or `all` for every folder's sessions."
        );
        Ok(Self {
            report: view.session.audit(argument == "all"),
            window: Window::default(),
            page: 1,
        })
    }

    fn findings(&self) -> &[Finding] {
        self.report
            .get()
            .and_then(|report| report.as_ref().ok())
            .map_or(&[], |report| &report.findings)
    }

    fn cursor(&self, view: &ViewState) -> usize {
        view.finding.min(self.findings().len().saturating_sub(1))
    }
}

fn evidence(finding: &Finding, view: &ViewState) -> Vec<Row> {
    let Some(topic) = Topic::of(std::slice::from_ref(finding), view.session.clock()) else {
        return Vec::new();
    };
    let width = topic.evidence.iter().map(|quote| quote.label.len()).max().unwrap_or_default();
    let quote = |Quote { label, words }| {
        Row::from(vec![span(format!("{label:width$}  "), view.theme.dim), plain(words)])
    };
    let mut rows = vec![Row::default(), row(topic.title, view.theme.focus)];
    rows.extend(topic.evidence.into_iter().map(quote));
    rows.push(plain(topic.explanation).into());
    rows
}

impl Overlay for AuditView {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Audit, Scope::Motion]
    }

    fn offers(&self, action: Action, view: &ViewState) -> bool {
        match (action, self.findings().get(self.cursor(view))) {
            (Action::Open | Action::Why | Action::Pin, None) => false,
            (Action::Why | Action::Pin, Some(finding)) => finding.is_miss(),
            _ => true,
        }
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        let cursor = self.cursor(view);
        match (action, self.findings().get(cursor).cloned().map(Box::new)) {
            (Action::Back, _) => return Ok(Reaction::Close),
            (Action::Open | Action::Why, Some(finding)) => {
                let asks_why = action == Action::Why && finding.is_miss();
                view.apply(Command::OpenFinding { finding, asks_why })?;
                return Ok(Reaction::CloseAll);
            }
            (Action::Pin, Some(finding)) => view.apply(Command::KeepFinding(finding))?,
            _ => view.finding = moved(cursor, action, self.page),
        }
        Ok(Reaction::Stay)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let (theme, cursor, report) = (&view.theme, self.cursor(view), self.report.clone());
        let status = match report.get() {
            Some(Ok(report)) if report.skipped.is_empty() => report.headline(),
            Some(Ok(report)) => format!(
                "{}; `skilldeck audit` names {}",
                report.headline(),
                count(report.skipped.len(), "damaged file")
            ),
            _ => String::new(),
        };
        let inner = window(frame, area, "Audit", &status, theme);
        let width = usize::from(inner.width);
        let note = match report.get() {
            None => Some("Reading your agent's past sessions…"),
            Some(Err(cause)) => Some(cause.as_str()),
            Some(Ok(_)) => self.findings().is_empty().then_some(
                "Nothing to look at. `skilldeck audit` has the tables of skills and tools.",
            ),
        };
        if let Some(note) = note {
            return paint(frame, inner, text::wrap(span(note, theme.dim), width, 0));
        }
        let item = |finding: &Finding| {
            let query =
                crate::support::text::clip(finding.query.as_deref().unwrap_or_default(), width);
            ListItem::from((format!("{}: {}", finding.name, finding.label()), squeeze(&query)))
        };
        let items: Vec<_> = self.findings().iter().map(item).collect();
        let room = inner.height - EVIDENCE_HEIGHT.min(inner.height / 2);
        let heights =
            [Constraint::Length(items.len().min(room.into()) as u16), Constraint::Fill(1)];
        let [list, below] = Layout::vertical(heights).areas(inner);
        self.page = list.height.max(1).into();
        paint(frame, list, Picker::rows(&items, cursor, &mut self.window, list, theme));
        paint(frame, below, text::wrap_all(evidence(&self.findings()[cursor], view), width));
    }
}
