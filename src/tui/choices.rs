//! What each command can take, for completion and for its list.

use super::bench::Bench;
use super::keys::Action;
use super::theme::Theme;
use crate::meeting::Offline;
use crate::runtime::Fault;
use crate::skill::ErrorCode;
use crate::support::text;

pub const NO_SKILL: &str = "none";
pub const INVALID: &str = "invalid";

/// What a command takes as its argument number `position`, each with a few words about it.
pub fn choices(bench: &Bench, action: Action, position: usize) -> Vec<(String, String)> {
    let entry =
        |value: &str, detail: &str| (value.to_owned(), text::clip(&text::squeeze(detail), 200));
    let library = bench.app.library();
    // The turn's own ranking puts the likely ones first.
    let skills = || {
        let routing = bench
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
    match (action, position) {
        (Action::Call | Action::Describe | Action::Why | Action::Inject | Action::Rollback, 0) => {
            skills()
        }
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
        (Action::Model, 0) => bench
            .models
            .iter()
            .flatten()
            .map(|name| entry(name, ""))
            .chain([entry(Offline::NAME, "Rule-based, not an LLM")])
            .collect(),
        (Action::Theme, 0) => {
            Theme::names(&bench.app.setup.config_dir).iter().map(|name| entry(name, "")).collect()
        }
        (Action::Conversations | Action::Compare, 0) => {
            let others = bench
                .app
                .store
                .list()
                .into_iter()
                .flatten()
                .filter(|listing| listing.id != bench.session.journal().id());
            others
                .map(|listing| {
                    entry(
                        &listing.id,
                        &format!(
                            "{}{}",
                            if listing.parent.is_some() { "(fork) " } else { "" },
                            listing.title
                        ),
                    )
                })
                .collect()
        }
        _ => Vec::new(),
    }
}
