//! Looks for a better description, shows it with its evidence, and saves it on a key.

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::pager::Pager;
use super::{Overlay, Place, Reaction};
use crate::fix::{FixReport, ReportLine, Verdict};
use crate::session::{Command, FixPlan};
use crate::support::text::thousands;
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::text::{self, Row, plain, row, span};
use crate::tui::widgets::theme::Theme;

const LABEL_WIDTH: usize = 14;
const WHAT_IT_DOES: &str = "The model rewrites the description that causes the wrong pick. The result is tested on your request, your cases and some drafted ones. No skill runs, and no file changes until you accept.";

pub struct FixView {
    /// The title names the model that is asked, which may differ from the chat's.
    title: String,
    /// The search waits here until the user starts it.
    plan: Option<Box<FixPlan>>,
    page: Pager,
}

impl FixView {
    pub fn new(view: &ViewState, expected: &str) -> Result<Self> {
        let plan = view.session.plan_fix(view.step()?.0, expected)?;
        let title = format!("Fix · {}", plan.search.sampler().answerer.name());
        Ok(Self { title, plan: Some(Box::new(plan)), page: Pager::new("", Vec::new()) })
    }

    fn content(&self, view: &ViewState) -> Pager {
        let theme = view.theme;
        let lines = match (&self.plan, view.session.last_fix()) {
            (Some(plan), _) => {
                let (search, answerer) = (&plan.search, &plan.search.sampler().answerer);
                let cost = format!(
                    "This asks {} at {}: about {} requests and {} tokens, and at most {} requests.",
                    answerer.name(),
                    answerer.address(),
                    search.usual_requests(),
                    thousands(search.usual_tokens()),
                    search.most_requests()
                );
                vec![
                    WHAT_IT_DOES.to_owned().into(),
                    Row::default(),
                    cost.into(),
                    Row::default(),
                    row("Enter starts.", theme.accent),
                ]
            }
            (None, None) => {
                let doing = view.progress.as_deref().unwrap_or("Starting");
                vec![row(format!("{doing}. Esc stops."), theme.accent)]
            }
            (None, Some(outcome)) => return report(&self.title, outcome, theme),
        };
        Pager::new(&self.title, lines)
    }
}

fn report(title: &str, outcome: &FixReport, theme: Theme) -> Pager {
    let mut head: Vec<_> =
        outcome.warnings.iter().map(|warning| row(warning, theme.warning)).collect();
    head.push(row(outcome.headline(), theme.focus));
    head.extend(outcome.error.iter().map(|error| row(error, theme.error)));
    match outcome.verdict {
        Verdict::Better => head.push(row("y accepts it, and keeps the cases.", theme.accent)),
        Verdict::Inconclusive => {
            head.push(row("The choice is yours: y accepts it, and keeps the cases.", theme.accent))
        }
        Verdict::NothingToFix | Verdict::NoBetter => {}
    }
    let fact = |ReportLine { label, text }| {
        let style = match label {
            "fixed" => theme.success,
            "broken" => theme.error,
            _ => theme.dim,
        };
        Row::from(vec![span(format!("{label:LABEL_WIDTH$}"), style), plain(text)])
    };
    let mut parts = vec![
        (head, 0),
        (outcome.answers().into_iter().map(fact).collect(), LABEL_WIDTH),
        (text::diff(&outcome.diff(), &theme), 2),
        (outcome.details().into_iter().map(fact).collect(), LABEL_WIDTH),
    ];
    parts.retain(|(lines, _)| !lines.is_empty());
    Pager::laid_out(title, move |width| {
        let wrapped = |(lines, hang): &(Vec<Row>, usize)| {
            Vec::from_iter(lines.iter().flat_map(|line| text::wrap(line.clone(), width, *hang)))
        };
        Vec::from_iter(parts.iter().map(wrapped)).join(&Row::default())
    })
}

impl Overlay for FixView {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Fix, Scope::Pager, Scope::Motion]
    }

    fn offers(&self, action: Action, view: &ViewState) -> bool {
        let has_edits = view.session.last_fix().is_some_and(|found| !found.proposed().is_empty());
        match action {
            Action::Open => self.plan.is_some(),
            Action::Approve => self.plan.is_none() && has_edits,
            _ => true,
        }
    }

    fn place(&self) -> Place {
        Place::BesideChat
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
