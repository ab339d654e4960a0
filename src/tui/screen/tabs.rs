//! The side panes as tabs, where there is no room for all of them.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};

use crate::tui::panes::PaneId;
use crate::tui::state::ViewState;
use crate::tui::widgets::frame::paint;
use crate::tui::widgets::text::{Row, plain, span};

#[derive(Default)]
pub struct Tabs {
    /// How much each pane had when it was last on screen.
    seen: [usize; PaneId::ALL.len()],
    pub areas: Vec<(PaneId, Rect)>,
}

fn amount(pane: PaneId, view: &ViewState) -> usize {
    let transcript = view.shown();
    match pane {
        PaneId::Chat => 0,
        PaneId::Routing => transcript.turns.len(),
        PaneId::Log => transcript.log.len(),
        PaneId::Validation => transcript.fault_count(),
        PaneId::Results => transcript.last_with_data.map_or(0, |call| call + 1),
    }
}

impl Tabs {
    pub fn saw(&mut self, pane: PaneId, view: &ViewState) {
        self.seen[pane as usize] = amount(pane, view);
    }

    pub fn at(&self, position: Position) -> Option<PaneId> {
        self.areas.iter().find(|(_, area)| area.contains(position)).map(|(pane, _)| *pane)
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, open: Option<PaneId>, view: &ViewState) {
        let (theme, mut row) = (&view.theme, Row::default());
        for pane in PaneId::ALL.into_iter().skip(1) {
            let (start, is_open) = (row.width() as u16, open == Some(pane));
            let badge = match (pane, amount(pane, view).saturating_sub(self.seen[pane as usize])) {
                _ if is_open => None,
                (_, 0) => None,
                (PaneId::Validation, news) => Some(span(format!("✗{news} "), theme.error.bold())),
                (PaneId::Log, news) => Some(span(format!("+{news} "), theme.accent)),
                _ => Some(span("• ", theme.accent)),
            };
            let style = match &badge {
                _ if is_open => theme.focus.reversed(),
                Some(_) => theme.text,
                None => theme.dim,
            };
            row.spans.extend(
                [span(format!(" {} {} ", pane.digit(), pane.title()), style)]
                    .into_iter()
                    .chain(badge),
            );
            let tab = Rect { x: area.x + start, width: row.width() as u16 - start, ..area };
            self.areas.push((pane, tab));
            row.spans.push(plain(" "));
        }
        let hint = span(" Alt+2…5 to open", theme.dim);
        if row.width() + hint.width() <= area.width.into() {
            row.spans.push(hint);
        }
        paint(frame, area, vec![row]);
    }
}
