//! What each command can take, for completion and for its list.

use crate::meeting::Offline;
use crate::skill::ErrorCode;
use crate::support::text;
use crate::trace::Fault;
use crate::tui::keys::Action;
use crate::tui::overlays::ListItem;
use crate::tui::state::ViewState;
use crate::tui::widgets::theme::Theme;
use crate::wire::Protocol;

pub const NO_SKILL: &str = "none";
pub const INVALID: &str = "invalid";

/// What a command takes as its argument number `position`, each with a few words about it.
pub fn suggestions(view: &ViewState, action: Action, position: usize) -> Vec<ListItem> {
    let entry = |value: &str, detail: &str| {
        ListItem::from((value.to_owned(), text::clip(&text::squeeze(detail), 200)))
    };
    let (session, lists) = (&view.session, &view.lists);
    let library = session.library();
    // The turn's own ranking puts the likely ones first.
    let own = || {
        let routing = view
            .turn()
            .ok()
            .and_then(|turn| turn.routing.clone())
            .filter(|_| action != Action::Call)
            .unwrap_or_default();
        let ranks: std::collections::HashMap<_, _> = routing
            .candidates
            .iter()
            .enumerate()
            .map(|(rank, candidate)| (candidate.name.as_str(), rank))
            .collect();
        let mut skills: Vec<_> = library.skills.iter().collect();
        skills.sort_by_key(|skill| ranks.get(skill.name.as_str()).copied().unwrap_or(usize::MAX));
        skills.into_iter().map(|skill| entry(&skill.name, &skill.description)).collect::<Vec<_>>()
    };
    let recorded = view
        .step()
        .ok()
        .and_then(|(_, step)| step.routing.as_ref())
        .filter(|routing| routing.is_recorded);
    let skills = || match recorded {
        Some(routing) => routing
            .candidates
            .iter()
            .map(|offered| entry(&offered.name, &offered.remark()))
            .collect(),
        None if session.watching().is_some() && !session.setup().names_skills() => Vec::new(),
        None => own(),
    };
    match (action, position) {
        (Action::Call | Action::Inject, 0) => own(),
        (Action::Describe | Action::Why | Action::Fix | Action::Rollback, 0) => skills(),
        (Action::Pin, 0) => [skills(), vec![entry(NO_SKILL, "No skill should be called")]].concat(),
        (Action::Break, 0) => {
            [vec![entry(INVALID, "Any call that fails validation")], skills()].concat()
        }
        (Action::Inject, 1) => {
            let about = [
                "No answer in time",
                "A result with nothing in it",
                "Thousands of entries",
                "It runs, but its reply is lost",
            ];
            let codes = [
                ErrorCode::ApiError,
                ErrorCode::Conflict,
                ErrorCode::NotFound,
                ErrorCode::RateLimited,
            ]
            .map(|code| entry(&code.to_string(), "Fails with this code"));
            Fault::NAMED
                .iter()
                .zip(about)
                .map(|((name, _), about)| entry(name, about))
                .chain(codes)
                .collect()
        }
        (Action::Model, 0) => {
            let served = lists.models.get_or_init(|| session.model_names()).get();
            let served = served.into_iter().flatten().map(|name| entry(name, ""));
            served
                .chain([entry(
                    Offline::NAME,
                    "A few rules for the meeting skills. It is not an LLM",
                )])
                .collect()
        }
        (Action::Model, 1) => {
            Protocol::ALL.map(|protocol| entry(protocol.name(), protocol.path())).into()
        }
        (Action::Theme, 0) => {
            let folder = session.setup().config_dir.clone();
            let names = lists.themes.get_or_init(|| session.look_up(move || Theme::names(&folder)));
            names.get().into_iter().flatten().map(|name| entry(name, "")).collect()
        }
        (Action::Conversations | Action::Compare, 0) => {
            let others = lists.conversations.get_or_init(|| session.conversations()).get();
            let describe = |other: &crate::trace::Listing| {
                let kind = if other.parent.is_some() { "(fork) " } else { "" };
                entry(&other.id, &format!("{kind}{}", other.title))
            };
            others.into_iter().flatten().map(describe).collect()
        }
        _ => Vec::new(),
    }
}
