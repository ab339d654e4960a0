//! The plan of a dry run: review it, change it, and commit it.

use anyhow::{Context, Result};
use ratatui::Frame;
use ratatui::layout::Rect;

use super::{Form, Overlay, Place, Reaction, open};
use crate::plan::commit::Extent;
use crate::session::Command;
use crate::skill::Effect;
use crate::support::text::{clip, count, pairs, squeeze, visible_line};
use crate::trace::{Draft, PlanStep, StepState};
use crate::tui::keys::{Action, Scope, key_of};
use crate::tui::state::ViewState;
use crate::tui::state::transcript::{CallView, Transcript};
use crate::tui::widgets::frame::{inside, paint, window};
use crate::tui::widgets::scroll::{Feed, moved};
use crate::tui::widgets::text::{self, Row, plain, span};
use crate::tui::widgets::theme::Theme;

#[derive(Default)]
pub struct PlanView {
    /// Until the user moves it, the cursor rests on the step that would run next.
    cursor: Option<usize>,
    feed: Feed,
}

impl PlanView {
    fn cursor(&self, steps: &[PlanStep]) -> usize {
        self.cursor
            .or(steps.iter().position(PlanStep::is_open))
            .unwrap_or(usize::MAX)
            .min(steps.len().saturating_sub(1))
    }
}

impl Overlay for PlanView {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Plan, Scope::Motion]
    }

    fn place(&self) -> Place {
        Place::BesideChat
    }

    fn act(&mut self, action: Action, view: &mut ViewState) -> Result<Reaction> {
        let cursor = self.cursor(view.live.draft.current());
        let step = view.live.draft.current().get(cursor).cloned().context("There is no plan yet.");
        match action {
            Action::Back if view.stop() => {}
            Action::Back => return Ok(Reaction::Close),
            Action::SavePlan => return Ok(Reaction::Ask(action, String::new())),
            Action::Approve | Action::Continue => {
                let extent =
                    if action == Action::Approve { Extent::NextStep } else { Extent::TheRest };
                self.cursor = None;
                view.apply(Command::Commit(extent))?;
            }
            Action::Toggle => {
                view.apply(Command::SwitchSkip { step: step?.number })?;
                self.cursor = Some(cursor);
            }
            Action::Edit => {
                view.session.require_idle()?;
                let step = Some(step?)
                    .filter(PlanStep::is_open)
                    .context("That step is not waiting to run.")?;
                let (skill, number) =
                    (view.session.library().find(step.skill())?.clone(), step.number);
                let accept = move |view: &mut ViewState, arguments| {
                    view.apply(Command::EditStep { step: number, arguments })
                        .map(|()| Reaction::Close)
                };
                return open(Form::new(
                    &format!("Edit step {number}: {}", skill.name),
                    skill,
                    &step.arguments,
                    Some(number),
                    accept,
                ));
            }
            motion => self.cursor = Some(moved(cursor, motion, 3)),
        }
        Ok(Reaction::Stay)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let (draft, theme, size) = (&view.live.draft, &view.theme, inside(area));
        let (steps, width) = (draft.current(), usize::from(size.width));
        let done = steps.iter().filter(|step| matches!(step.state, StepState::Done(_))).count();
        let skipped =
            match steps.iter().filter(|step| matches!(step.state, StepState::Skipped)).count() {
                0 => String::new(),
                skipped => format!(", {skipped} skipped"),
            };
        let inner = window(
            frame,
            area,
            "Plan",
            &format!("{done} of {} done{skipped}", count(steps.len(), "step")),
            theme,
        );
        if steps.is_empty() {
            let promise = match view.session.is_dry_run() {
                true => "No write is planned yet. Close this, and ask for something that writes, or open a saved plan with /plan FILE.".to_owned(),
                false => format!(
                    "The writes of a dry run show here, to edit, skip and run. Close this, turn dry run on with {}, and ask for something. /plan FILE opens a saved plan.",
                    key_of(Action::DryRun)
                ),
            };
            return paint(frame, inner, text::wrap(span(promise, theme.dim), width, 0));
        }
        let cursor = self.cursor(steps);
        self.feed.reveal(cursor);
        paint(
            frame,
            inner,
            self.feed.rows(steps.len(), inner.height.into(), |index| {
                let mut rows = origin_rows(&steps[index], &view.live, width, theme);
                rows.extend(step_rows(&steps[index], draft, index == cursor, width, theme));
                rows
            }),
        );
    }
}

/// The request that led to a step, and the reads before it. What an earlier step shows is left out.
fn origin_rows(step: &PlanStep, transcript: &Transcript, width: usize, theme: &Theme) -> Vec<Row> {
    let is_its_call =
        |call: &CallView| call.record().is_some_and(|it| it.is_same_call(&step.planned));
    let Some(at) = transcript.calls.iter().rposition(is_its_call) else { return Vec::new() };
    let turn = step.planned.turn;
    let earlier = transcript.calls[..at].iter().rev().filter_map(CallView::record);
    let earlier: Vec<_> = earlier.take_while(|call| call.turn == turn).collect();
    let last_step = earlier.iter().position(|call| call.step.is_some());
    let labelled = |label: &str, line: Vec<_>| {
        let line = [vec![span(format!("{label:10}"), theme.dim)], line].concat();
        text::wrap_at_most(line, width, 10, 3)
    };
    let mut rows = Vec::new();
    let asked = transcript.calls[at].turn.filter(|_| turn.is_some() && last_step.is_none());
    if let Some(asked) = asked.and_then(|index| transcript.turns.get(index)) {
        rows.extend(labelled(
            "You said",
            vec![span(squeeze(&clip(&asked.request, 1000)), theme.user)],
        ));
    }
    let since = &earlier[..last_step.unwrap_or(earlier.len())];
    for read in since.iter().rev().filter(|call| call.effect == Effect::Read) {
        let found = format!(" → {}", squeeze(&clip(&read.result.summary(), 1000)));
        rows.extend(labelled("It read", vec![span(&read.skill, theme.code), plain(found)]));
    }
    if !rows.is_empty() {
        rows.push(Row::default());
    }
    rows
}

fn step_rows(
    step: &PlanStep,
    draft: &Draft,
    is_current: bool,
    width: usize,
    theme: &Theme,
) -> Vec<Row> {
    let (sign, state, style) = match &step.state {
        StepState::Waiting => ("◇", "planned".to_owned(), theme.accent),
        StepState::Skipped => ("·", "skipped".to_owned(), theme.dim),
        StepState::Done(call) => (
            "✓",
            ["done"].into_iter().chain(call.result.mark_words()).collect::<Vec<_>>().join(", "),
            theme.success,
        ),
        StepState::Failed(call) => ("✗", call.result.verdict(), theme.error),
    };
    let needs: Vec<_> = step.needs().iter().map(ToString::to_string).collect();
    let needs =
        if needs.is_empty() { String::new() } else { format!("  needs step {}", needs.join(", ")) };
    let heading = text::spread(
        vec![
            span(format!("{sign} Step {}: ", step.number), style),
            span(step.skill(), theme.code),
            span(needs, theme.dim),
        ],
        span(state, style),
        width,
    );
    let indented = |content: String, style| {
        text::wrap(vec![plain("    "), span(visible_line(&content), style)], width, 4)
    };
    let mut rows = vec![if is_current { text::highlight(heading, width, theme) } else { heading }];
    rows.extend(indented(step.preview.clone(), Default::default()));
    rows.extend(indented(pairs(&draft.resolve(&step.arguments)), theme.dim));
    if let StepState::Done(call) | StepState::Failed(call) = &step.state {
        rows.extend(indented(format!("→ {}", call.result.summary()), style));
    }
    rows.push(Row::default());
    rows
}
