//! The confirmation modal, and the pauses of step mode.

use anyhow::{Context, Result, bail};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::{Form, Overlay, Place, Reaction, TextPrompt, open};
use crate::support::formats;
use crate::support::text::{clip, pairs, visible_line};
use crate::trace::{Answer, Proposal, Question};
use crate::tui::keys::{Action, Scope};
use crate::tui::state::ViewState;
use crate::tui::widgets::buttons::{arrange, hints_of};
use crate::tui::widgets::frame::{centred, dim, paint, window};
use crate::tui::widgets::scroll::Window;
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;

pub struct QuestionView {
    question: Question,
    window: Window,
}

impl QuestionView {
    pub fn new(question: Question) -> Self {
        Self { question, window: Window::default() }
    }

    fn edit(&self, view: &ViewState) -> Result<Reaction> {
        match &self.question {
            Question::Confirm(proposal) | Question::BeforeCall(proposal) => {
                let skill = view
                    .session
                    .library()
                    .get(&proposal.skill)
                    .cloned()
                    .context("This call cannot be edited.")?;
                open(Form::new(
                    &format!("Edit {}", skill.name),
                    skill,
                    &proposal.arguments,
                    None,
                    |_, arguments| Ok(Reaction::Answer(Answer::Edit { arguments })),
                ))
            }
            Question::AfterResult { result, .. } => {
                let shown = crate::support::text::visible_json(&format!("{:#}", result.to_json()));
                open(TextPrompt::new(
                    "Replace the result: an envelope, or only its data",
                    &shown,
                    |_, json| {
                        Ok(Reaction::Answer(Answer::Replace { result: formats::json(json)? }))
                    },
                ))
            }
            _ => bail!("There is nothing to edit before a request."),
        }
    }

    fn draw_modal(&mut self, frame: &mut Frame, area: Rect, proposal: &Proposal, view: &ViewState) {
        dim(frame, area, &view.theme);
        let (stake, colour) = stake(proposal, view);
        let theme = &Theme { accent: colour, focus: colour.bold(), ..view.theme };
        // Scraps of the panes beside a modal are only noise.
        let width = if area.width < 96 { area.width } else { 76 };
        let inner_width = usize::from(width).saturating_sub(4);
        let rows = proposal_rows(proposal, inner_width, theme);
        let own_scopes = self.scopes().split_last().map_or(&[][..], |(_motion, own)| own);
        let keys = arrange(hints_of(own_scopes), &[], inner_width);
        let around = keys.len() as u16 + 3;
        let modal = centred(area, width, rows.len().min(1000) as u16 + around);
        let shown = self.window.rows(&rows, modal.height.saturating_sub(around).into());
        let status = format!("{stake} {}", self.window.position(rows.len()));
        let inner =
            window(frame, modal, &format!("Confirm {}", proposal.skill), status.trim(), theme);
        let below = Rect { y: inner.y + shown.len() as u16 + 1, ..inner }.intersection(inner);
        paint(frame, inner, shown);
        view.buttons.draw(frame, below, &keys, theme);
    }
}

/// What approving risks, in a word and a colour.
fn stake(proposal: &Proposal, view: &ViewState) -> (&'static str, Style) {
    let only_reads =
        view.session.library().get(&proposal.skill).is_some_and(|skill| !skill.is_write());
    match &proposal.cautions[..] {
        [] if only_reads => ("reads", view.theme.accent),
        [] => ("writes", view.theme.warning),
        _ => ("take care", view.theme.error),
    }
}

/// The warnings come before the details, so that a small window never hides one.
fn proposal_rows(proposal: &Proposal, width: usize, theme: &Theme) -> Vec<Row> {
    let mut rows = Vec::new();
    for said in proposal.said() {
        let line = vec![span("You said: ", theme.dim), span(said, theme.user)];
        rows.extend(text::wrap_at_most(line, width, 2, 2));
    }
    rows.extend(text::wrap(
        span(visible_line(&clip(&proposal.effect, 1000)), theme.focus),
        width,
        0,
    ));
    let cautions = proposal.cautions.iter().map(|caution| (caution.describe(), theme.error));
    let warnings = proposal.warnings.iter().map(|warning| (warning.clone(), theme.warning));
    for (sentence, style) in cautions.chain(warnings) {
        rows.extend(text::wrap(span(format!("! {}", visible_line(&sentence)), style), width, 2));
    }
    if let Some(reach) = proposal.reach() {
        rows.extend(text::wrap(plain(visible_line(&reach)), width, 0));
    }
    rows.push(Row::default());
    rows.extend(text::fields(proposal.fields(), width, theme));
    rows
}

impl Overlay for QuestionView {
    fn scopes(&self) -> &'static [Scope] {
        match &self.question {
            Question::Confirm(proposal) if proposal.can_be_confined() => {
                &[Scope::Confirm, Scope::Trust, Scope::Motion]
            }
            Question::Confirm(_) => &[Scope::Confirm, Scope::Motion],
            _ => &[Scope::Pause],
        }
    }

    fn offers(&self, action: Action, _view: &ViewState) -> bool {
        action != Action::Edit || !matches!(self.question, Question::BeforeModel)
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        match action {
            Action::Approve => Ok(Reaction::Answer(Answer::Approve)),
            Action::Confine => Ok(Reaction::Answer(Answer::Confine)),
            Action::Continue => Ok(Reaction::Answer(Answer::Continue)),
            Action::Deny => Ok(Reaction::Answer(Answer::Deny { reason: None })),
            Action::Reason => {
                open(TextPrompt::new("Deny, and tell the model why", "", |_, reason| {
                    Ok(Reaction::Answer(Answer::Deny {
                        reason: Some(reason.to_owned()).filter(|reason| !reason.is_empty()),
                    }))
                }))
            }
            Action::Edit => self.edit(view),
            Action::Back => {
                view.stop();
                Ok(Reaction::Close)
            }
            motion => {
                self.window.act(motion);
                Ok(Reaction::Stay)
            }
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let (title, detail) = match self.question.clone() {
            Question::Confirm(proposal) => {
                return self.draw_modal(frame, area, &proposal, view);
            }
            Question::HeldCall(_) | Question::HeldReply => return,
            Question::BeforeModel => (
                "before the model request".to_owned(),
                format!("Next: ask {}.", view.session.model().label()),
            ),
            Question::BeforeCall(proposal) => (
                format!("before {}", proposal.skill),
                format!("{}. {}", proposal.effect, pairs(&proposal.arguments)),
            ),
            Question::AfterResult { skill, result, .. } => {
                (format!("after {skill}"), format!("{}: {}", result.verdict(), result.summary()))
            }
        };
        let inner = window(frame, area, &format!("Paused {title}"), "", &view.theme);
        paint(
            frame,
            inner,
            text::wrap_at_most(
                plain(visible_line(&clip(&detail, 1000))),
                inner.width.into(),
                0,
                inner.height.into(),
            ),
        );
    }

    fn place(&self) -> Place {
        if matches!(self.question, Question::Confirm(_)) { Place::Over } else { Place::Dock(4) }
    }
}
