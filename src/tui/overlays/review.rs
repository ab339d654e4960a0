//! Model-labelled cases, one at a time: keep, relabel or drop.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::{ListItem, Overlay, Picker, Reaction, open};
use crate::eval::casebook::Review;
use crate::eval::cases::Case;
use crate::session::{Command, Lookup};
use crate::support::text::{clip, count};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::frame::{paint, popup};
use crate::tui::widgets::text::{self, Row, plain, row, span};

pub struct ReviewView {
    cases: Lookup<Result<Vec<Case>>>,
    /// The case in view. The list of labels shares it, and advances it after a choice.
    at: Rc<Cell<usize>>,
    /// What a case can be labelled with.
    labels: Vec<ListItem>,
    /// The label that stands for no skill.
    none: &'static str,
}

fn settle(view: &mut ViewState, case: &Case, review: Review, at: &Cell<usize>) -> Result<()> {
    view.apply(Command::Review(Box::new(case.clone()), review))?;
    at.set(at.get() + 1);
    Ok(())
}

impl ReviewView {
    pub fn new(view: &ViewState, labels: Vec<ListItem>, none: &'static str) -> Self {
        Self { cases: view.session.unreviewed(), at: Rc::default(), labels, none }
    }

    fn all(&self) -> &[Case] {
        self.cases.get().and_then(|found| found.as_deref().ok()).unwrap_or_default()
    }

    fn lines(&self, view: &ViewState) -> Vec<Row> {
        let theme = &view.theme;
        let Some(case) = self.all().get(self.at.get()) else {
            return vec![match self.cases.get() {
                None => row("reading…", theme.dim),
                Some(Err(error)) => row(format!("{error:#}"), theme.error),
                Some(Ok(_)) => row(
                    "No case is left to review. `skilldeck cases write` drafts more.",
                    theme.dim,
                ),
            }];
        };
        let label = Some(case.expected().join(" or "))
            .filter(|names| !names.is_empty())
            .unwrap_or("no skill".into());
        let not: String = case.expect_not.iter().map(|name| format!(", not {name}")).collect();
        let about = case
            .expected()
            .iter()
            .filter_map(|name| self.labels.iter().find(|label| label.value == *name));
        let mut lines = vec![
            vec![span("you  ", theme.user), plain(clip(&case.query, 500))].into(),
            Row::default(),
            vec![plain("→ "), span(label, theme.code), span(not, theme.dim)].into(),
        ];
        lines.extend(about.map(|label| row(format!("  {}", label.detail), theme.dim)));
        let after = (!case.history.is_empty())
            .then(|| format!(", after {}", count(case.history.len(), "message")));
        let by = case.labelled_by.as_deref().unwrap_or_default();
        lines.extend([
            Row::default(),
            row(format!("Labelled by {by}{}", after.unwrap_or_default()), theme.dim),
        ]);
        lines
    }
}

impl Overlay for ReviewView {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Review]
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        match (action, self.all().get(self.at.get()).cloned()) {
            (Action::Back, _) => return Ok(Reaction::Close),
            (Action::Approve, Some(case)) => settle(view, &case, Review::Keep, &self.at)?,
            (Action::Deny, Some(case)) => settle(view, &case, Review::Drop, &self.at)?,
            (Action::Right, Some(_)) => self.at.set(self.at.get() + 1),
            (Action::Edit, Some(case)) => {
                let (at, none) = (self.at.clone(), self.none);
                return open(Picker::new(
                    "Which skill is it for?",
                    self.labels.clone(),
                    move |view, name| {
                        let label = (name != none).then(|| name.to_owned());
                        settle(view, &case, Review::Relabel(label), &at).map(|()| Reaction::Close)
                    },
                ));
            }
            _ => {}
        }
        Ok(Reaction::Stay)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let (width, total) = (area.width.min(84), self.all().len());
        let rows = text::wrap_all(self.lines(view), usize::from(width).saturating_sub(4));
        let place = format!("{} of {total}", total.min(self.at.get() + 1));
        let inner = popup(
            frame,
            area,
            (width, rows.len().max(8) as u16 + 2),
            "Review cases",
            &place,
            &view.theme,
        );
        paint(frame, inner, rows);
    }
}
