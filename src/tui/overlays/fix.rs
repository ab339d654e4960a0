//! Looks for a better description, shows it with its evidence, and saves it on a key.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::pager::Pager;
use super::{Overlay, Reaction};
use crate::fix::FixPlan;
use crate::session::Command;
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::text::{self, Row, row};

pub struct FixView {
    /// Until the user has agreed to it.
    plan: Option<Box<FixPlan>>,
    page: Pager,
}

impl FixView {
    pub fn new(view: &ViewState, expected: &str) -> Result<Self> {
        let plan = view.session.plan_fix(view.step()?.0, expected)?;
        Ok(Self { plan: Some(Box::new(plan)), page: Pager::new("", Vec::new()) })
    }

    fn lines(&self, view: &ViewState) -> Vec<Row> {
        let theme = &view.theme;
        let outcome = match (&self.plan, view.session.proposal()) {
            (Some(plan), _) => {
                return vec![
                    plan.describe().into(),
                    Row::default(),
                    row("Enter starts.", theme.accent),
                ];
            }
            (None, None) => {
                let doing = view.progress.as_deref().unwrap_or("Starting");
                return vec![row(
                    format!("{doing} of the budget. Esc stops, with the best so far."),
                    theme.accent,
                )];
            }
            (None, Some(Err(error))) => return vec![row(format!("{error:#}"), theme.error)],
            (None, Some(Ok(proposal))) => &proposal.outcome,
        };
        let mut lines = vec![row(outcome.headline(), theme.focus)];
        lines.extend(outcome.error.iter().map(|error| row(error, theme.error)));
        lines.extend(
            (!outcome.edits.is_empty())
                .then(|| row("y accepts it, and keeps the cases.", theme.accent)),
        );
        let evidence =
            outcome.evidence().into_iter().map(|line| row(line, Default::default())).collect();
        [lines, text::diff(&outcome.diff(), theme), evidence].join(&Row::default())
    }
}

impl Overlay for FixView {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Fix, Scope::Pager, Scope::Motion]
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        match action {
            Action::Open => {
                view.session.require_idle()?;
                self.plan.take().map(|plan| view.apply(Command::Fix(plan))).transpose()?;
                Ok(Reaction::Stay)
            }
            Action::Approve if self.plan.is_none() => {
                view.apply(Command::AcceptFix).map(|()| Reaction::CloseAll)
            }
            Action::Back if self.plan.is_none() && view.stop() => Ok(Reaction::Stay),
            other => self.page.act(other, view),
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        self.page.replace(Pager::new("Fix", self.lines(view)));
        self.page.draw(frame, area, view);
    }
}
