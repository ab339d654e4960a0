//! The top line: the modes, the model, and what is going on.

use crate::session::Watching;
use crate::support::text::count;
use crate::tui::state::ViewState;
use crate::tui::widgets::text::{self, Row, plain, span};

pub fn row(view: &ViewState, width: usize) -> Row {
    let theme = &view.theme;
    let controls = view.session.controls();
    let badge = |label: String, style: ratatui::style::Style| {
        [span(format!(" {label} "), style.reversed().bold()), plain(" ")]
    };
    let mut left = vec![span(" skilldeck ", theme.focus)];
    let is_committing = view.session.job().is_some_and(|job| job.is_commit);
    let mode = match (&view.past, view.session.is_dry_run()) {
        (Some(_), _) => Some(("PAST", theme.code)),
        _ if view.session.watching().is_some() => Some(("WATCH", theme.code)),
        _ if is_committing => Some(("COMMIT", theme.success)),
        (None, true) => Some(("DRY RUN", theme.warning)),
        (None, false) => None,
    };
    left.extend(mode.into_iter().flat_map(|(label, style)| badge(label.into(), style)));
    let breakpoints = controls.breakpoints.len() + usize::from(controls.break_on_invalid);
    let modes = [
        (controls.step_mode, "STEP".to_owned()),
        (breakpoints > 0, format!("BREAK {breakpoints}")),
        (!controls.faults.is_empty(), "FAULT".into()),
        (view.session.setup().approve_sensitive, "AUTO-APPROVE".into()),
    ];
    left.extend(
        modes.into_iter().filter(|(on, _)| *on).flat_map(|(_, label)| badge(label, theme.warning)),
    );
    let (model, detail) = match view.session.watching() {
        Some(watching) => watched(view, watching),
        None => own(view),
    };
    left.extend([plain(model), span(detail, theme.dim)]);

    let transcript = view.shown();
    let asking = view.session.job().and_then(|job| job.asking.as_ref());
    let right = match (&view.progress, view.session.job()) {
        (progress, _) if let Some(model) = asking => {
            let progress = progress.as_ref().map(|progress| format!(" · {progress}"));
            span(format!("asking {model}{} ", progress.unwrap_or_default()), theme.accent)
        }
        (Some(progress), _) => span(format!("{progress} "), theme.accent),
        (None, job)
            if transcript.question.is_some() && (job.is_some() || view.session.is_holding()) =>
        {
            span("waiting for you ", theme.warning)
        }
        (None, Some(job)) => {
            span(format!("working {} s ", job.started.elapsed().as_secs()), theme.accent)
        }
        (None, None) if transcript.usage.total() == 0 => span("", theme.dim),
        (None, None) => span(format!("{} in all ", transcript.usage.describe()), theme.dim),
    };
    text::spread(left, right, width)
}

fn own(view: &ViewState) -> (String, String) {
    let past = view.past.as_ref().and_then(|past| past.exchanges.last());
    let model =
        past.map_or_else(|| view.session.model().label(), |last| last.request.model.clone());
    let profile = view.session.setup().profile.as_ref().map(|(name, _)| format!(" in {name}"));
    let skills = count(view.session.skill_count(), "skill");
    (model, format!(" · {skills}{}", profile.unwrap_or_default()))
}

fn watched(view: &ViewState, watching: &Watching) -> (String, String) {
    let (all, shown) = (watching.conversations(), &view.session.header().conversation);
    let place = all.clone().position(|id| id == shown);
    let details = [
        view.shown().exchanges.last().map(|last| last.request.model.clone()),
        match (place, all.len()) {
            (None, 0) | (Some(_), 1) => None,
            (None, live) => Some(format!("{live} recording")),
            (Some(at), live) => Some(format!("conversation {} of {live}", at + 1)),
        },
    ];
    let source = watching.proxy().map_or("following", |(address, _)| address);
    (
        source.to_owned(),
        details.into_iter().flatten().map(|detail| format!(" · {detail}")).collect(),
    )
}
