//! What the chat shows before anything has happened.

use crate::session::Watching;
use crate::tui::state::ViewState;
use crate::tui::widgets::text::{self, Row, plain, row, span};
use crate::tui::widgets::theme::Theme;

pub fn rows(view: &ViewState, width: usize) -> Vec<Row> {
    let rows = match view.session.watching() {
        Some(watching) => text::wrap_all(watched(watching, &view.theme), width),
        None => own(view, width),
    };
    rows.into_iter().chain([Row::default()]).map(|row| text::fit(row, width)).collect()
}

fn watched(watching: &Watching, theme: &Theme) -> Vec<Row> {
    let Some((address, upstream)) = watching.proxy() else {
        return vec![row(
            "Waiting for a request through `skilldeck watch`, in another terminal.",
            theme.dim,
        )];
    };
    let versioned = format!("{address}{}", upstream.version_path());
    let settings = [
        ("Claude Code, Anthropic's SDKs", format!("ANTHROPIC_BASE_URL={address}")),
        ("OpenAI's SDKs, LangChain", format!("OPENAI_BASE_URL={versioned}")),
        ("Codex", format!("codex -c openai_base_url={versioned}")),
        ("opencode, as the provider's baseURL", versioned),
    ];
    let settings = settings
        .into_iter()
        .flat_map(|(agent, setting)| [row(agent, theme.dim), row(setting, theme.code)]);
    let opening = [
        plain(format!("Point your agent here. Its requests go on to {}.", upstream.base())).into(),
        Row::default(),
    ];
    let closing =
        [Row::default(), row("/break NAME holds a call before the agent gets it.", theme.dim)];
    opening.into_iter().chain(settings).chain(closing).collect()
}

fn own(view: &ViewState, width: usize) -> Vec<Row> {
    let (library, theme) = (view.session.library(), &view.theme);
    let has_meetings = library.available().any(|skill| skill.name == "create_meeting");
    let is_offline = view.session.model().endpoint().is_none();
    let mut suggestions: Vec<_> = match has_meetings {
        true => view.session.meeting_examples().iter().collect(),
        false => library.available().filter_map(|skill| skill.examples.first()).take(3).collect(),
    };
    suggestions.dedup();
    let mut rows = Vec::new();
    if let Some(signs) = view.session.signs_of_agent() {
        rows.extend(text::wrap(plain(signs), width, 0));
        let offer = vec![
            span("/audit  ", theme.focus),
            span("finds the skills that it missed in past sessions", theme.dim),
        ];
        rows.extend(text::wrap(offer, width, 8).into_iter().chain([Row::default()]));
    }
    let invitation = match (is_offline && !has_meetings, suggestions.is_empty()) {
        (true, true) => "Choose a model, and ask for something that a skill can do.",
        (true, false) => "Choose a model, and try asking:",
        (false, true) => "Ask for something that a skill can do.",
        (false, false) => "Try asking:",
    };
    rows.extend(text::wrap(span(invitation, theme.dim), width, 0));
    rows.extend(
        suggestions.into_iter().flat_map(|request| {
            text::wrap(vec![span("› ", theme.accent), plain(request)], width, 2)
        }),
    );
    let ways = [
        ("/tour", "shows you round, on a throw-away calendar", true),
        ("/model", "chooses a model. Until then, a few rules answer", is_offline),
        ("/call", "runs a skill without a model", is_offline && !has_meetings),
        ("Ctrl+P", "searches the commands, and ? lists the keys", true),
    ];
    rows.push(Row::default());
    for (typed, does, _) in ways.into_iter().filter(|(.., applies)| *applies) {
        let way = vec![span(format!("{typed:8}"), theme.focus), span(does, theme.dim)];
        rows.extend(text::wrap(way, width, 8));
    }
    if !has_meetings && view.session.setup().has_replaced_bundled_skills() {
        let loaded = "The skills in ./skills are loaded instead of the meeting assistant. For both, run: skilldeck --skills skills --skills builtin";
        rows.push(Row::default());
        rows.extend(text::wrap(span(loaded, theme.dim), width, 0));
    }
    if let Some(advice) = view.session.advice_on_offer() {
        rows.push(Row::default());
        rows.extend(text::wrap(span(advice, theme.dim), width, 0));
    }
    rows
}
