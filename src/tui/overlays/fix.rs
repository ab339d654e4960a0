//! Looks for a better description, shows it with its evidence, and saves it on a key.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::pager::Pager;
use super::{Overlay, Reaction};
use crate::fix::{FixPlan, Outcome};
use crate::session::Command;
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::text::{self, Row, plain, row, span};
use crate::tui::widgets::theme::Theme;

const LABEL_WIDTH: usize = 11;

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

    fn content(&self, view: &ViewState) -> Pager {
        let theme = view.theme;
        let lines = match (&self.plan, view.session.proposal()) {
            (Some(plan), _) => {
                vec![plan.describe().into(), Row::default(), row("Enter starts.", theme.accent)]
            }
            (None, None) => {
                let doing = view.progress.as_deref().unwrap_or("Starting");
                let said = format!("{doing} of the budget. Esc stops, with the best so far.");
                vec![row(said, theme.accent)]
            }
            (None, Some(Err(error))) => vec![row(format!("{error:#}"), theme.error)],
            (None, Some(Ok(proposal))) => return report(&proposal.outcome, theme),
        };
        Pager::new("Fix", lines)
    }
}

fn report(outcome: &Outcome, theme: Theme) -> Pager {
    let mut head = vec![row(outcome.headline(), theme.focus)];
    head.extend(outcome.error.iter().map(|error| row(error, theme.error)));
    if !outcome.edits.is_empty() {
        head.push(row("y accepts it, and keeps the cases.", theme.accent));
    }
    let fact = |(label, said): (&str, String)| {
        let style = match label {
            "fixed" => theme.success,
            "broken" => theme.error,
            _ => theme.dim,
        };
        Row::from(vec![span(format!("{label:LABEL_WIDTH$}"), style), plain(said)])
    };
    let evidence = outcome.evidence().into_iter().map(fact).collect();
    let parts = [(head, 0), (text::diff(&outcome.diff(), &theme), 2), (evidence, LABEL_WIDTH)];
    Pager::laid_out("Fix", move |width| {
        let wrapped = |(lines, hang): &(Vec<Row>, usize)| {
            Vec::from_iter(lines.iter().flat_map(|line| text::wrap(line.clone(), width, *hang)))
        };
        parts.each_ref().map(wrapped).join(&Row::default())
    })
}

impl Overlay for FixView {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Fix, Scope::Pager, Scope::Motion]
    }

    fn offers(&self, action: Action, view: &ViewState) -> bool {
        let has_edits =
            matches!(view.session.proposal(), Some(Ok(found)) if !found.outcome.edits.is_empty());
        match action {
            Action::Open => self.plan.is_some(),
            Action::Approve => self.plan.is_none() && has_edits,
            _ => true,
        }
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
        self.page.replace(self.content(view));
        self.page.draw(frame, area, view);
    }
}
