//! Lays the workbench out: header, panes, input, overlays and footer.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect, Spacing};
use ratatui::symbols::merge::MergeStrategy;
use ratatui::widgets::Block;

use super::footer::Footer;
use super::tour::Tour;
use super::{NARROWEST_SPLIT, Screen};
use crate::tui::overlays::{Overlay, Picker, Place};
use crate::tui::panes::{Content, PaneId};
use crate::tui::widgets::frame::{inside, paint, titled, window};
use crate::tui::widgets::scroll::Window;
use crate::tui::widgets::search;
use crate::tui::widgets::text::{self, span};

const NARROWEST_VIEW: u16 = 60;
const TALL: u16 = 36;
/// A result's heading, summary, column names and five items, and the borders.
const ROWS_FOR_TOP_FIVE: u16 = 10;

impl Screen {
    pub fn draw(&mut self, frame: &mut Frame) {
        let theme = self.view.theme;
        frame.render_widget(Block::new().style(theme.text), frame.area());
        let width = usize::from(frame.area().width);
        let footer = Footer::of(self, width.saturating_sub(2));
        let caption = self.tour.as_ref().map(|tour| tour.caption(width.saturating_sub(4)));
        let caption_height = caption.as_ref().map_or(0, |(_, rows)| rows.len().max(2) as u16 + 2);
        let heights = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(caption_height),
            Constraint::Length(footer.height()),
        ];
        let [header, body, caption_area, bottom] = Layout::vertical(heights).areas(frame.area());
        paint(frame, header, vec![super::header::row(&self.view, width)]);
        self.draw_body(frame, body);
        if let Some(sought) = &self.view.sought {
            search::mark(frame.buffer_mut(), body, sought, theme.warning.reversed());
        }
        if let (Some(tour), Some((title, rows))) = (&mut self.tour, caption) {
            tour.keep_or_recall(frame.buffer_mut(), header.union(body), theme.text);
            let inner = window(frame, caption_area, &title, "", &theme);
            paint(frame, inner, rows);
            self.view.buttons.clear();
        }
        footer.draw(frame, bottom.inner(Margin::new(1, 0)), &self.view);
    }

    fn draw_body(&mut self, frame: &mut Frame, body: Rect) {
        self.areas.clear();
        self.tabs.areas.clear();
        let places: Vec<_> = self.overlays.iter().map(|overlay| overlay.place()).collect();
        let beside_chat = places.iter().rposition(|place| *place == Place::BesideChat);
        let dock_height = places.iter().rev().find_map(|place| match *place {
            // On a tall screen, a dock gets twice the rows that it asks for.
            Place::Dock(rows) if body.height > TALL => Some(rows * 2 - 2),
            Place::Dock(rows) => Some(rows),
            Place::Over | Place::BesideChat => None,
        });
        let [main, dock] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(dock_height.unwrap_or_default()),
        ])
        .areas(body);
        let [chat, beside] = self.split_for_view(main);
        match beside_chat {
            Some(_) if chat.is_empty() => {}
            Some(_) => self.draw_pane(frame, chat, PaneId::Chat),
            None => self.draw_panes(frame, main, dock_height.is_none()),
        }
        self.view.buttons.clear();
        for (at, (overlay, place)) in self.overlays.iter_mut().zip(places).enumerate() {
            let area = match place {
                Place::Dock(_) => dock,
                // What lies beneath the view would cover the chat.
                _ if Some(at) < beside_chat => continue,
                Place::BesideChat => beside,
                Place::Over => body,
            };
            // Only the top one takes clicks.
            self.view.buttons.clear();
            overlay.draw(frame, area, &self.view);
        }
    }

    /// The areas of the chat and of a view that goes with it. The chat's is empty if there is no room.
    fn split_for_view(&self, area: Rect) -> [Rect; 2] {
        if self.zoomed || area.width < NARROWEST_SPLIT && area.height <= TALL {
            return [Rect::ZERO, area];
        }
        if area.width < NARROWEST_SPLIT {
            return Layout::vertical([Constraint::Fill(2), Constraint::Fill(3)]).areas(area);
        }
        let view = Constraint::Length((area.width / 2).max(NARROWEST_VIEW));
        Layout::horizontal([Constraint::Fill(1), view]).areas(area)
    }

    /// The pane that has the focus, or that the tour speaks of.
    fn in_spotlight(&self) -> Option<PaneId> {
        self.focus.or(self.tour.as_ref().and_then(Tour::pane))
    }

    fn draw_panes(&mut self, frame: &mut Frame, area: Rect, with_input: bool) {
        let side = self.in_spotlight().filter(|pane| *pane != PaneId::Chat);
        let is_narrow = area.width < NARROWEST_SPLIT;
        // A small screen has better uses for the rows of an empty input that lacks the focus.
        let is_crowded = is_narrow && side.is_some() && self.composer.field.is_empty();
        let with_input = with_input && !is_crowded;
        let [chat, rest] = match side {
            Some(pane) if self.zoomed => return self.draw_pane(frame, area, pane),
            None if self.zoomed => [area, Rect::ZERO],
            None if is_narrow && !self.view.shows_calendar_beside => {
                Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area)
            }
            _ if is_narrow => {
                let least = if side == Some(PaneId::Results) { ROWS_FOR_TOP_FIVE + 1 } else { 0 };
                let tabbed = (area.height / 2).max(least);
                Layout::vertical([Constraint::Fill(1), Constraint::Length(tabbed)]).areas(area)
            }
            _ => Layout::horizontal([Constraint::Fill(1); 2]).areas(area),
        };
        let input_height = if with_input {
            self.composer.field.height(chat.width.saturating_sub(6), (chat.height / 3).max(1)) + 2
        } else {
            1
        };
        let [chat, input] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(input_height)])
                .spacing(Spacing::Overlap(1))
                .areas(chat);
        self.draw_pane(frame, chat, PaneId::Chat);
        match (is_narrow, self.view.shows_calendar_beside) {
            _ if self.zoomed => {}
            (false, false) => self.draw_column(frame, rest),
            _ => self.draw_tabbed(frame, rest, side),
        }
        if with_input {
            self.draw_input(frame, input, area);
        }
    }

    /// Draws the tabs, and under them the open pane or else the calendar.
    fn draw_tabbed(&mut self, frame: &mut Frame, area: Rect, open: Option<PaneId>) {
        let [strip, below] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        self.tabs.draw(frame, strip, open, &self.view);
        match open {
            Some(pane) => self.draw_pane(frame, below, pane),
            None if below.is_empty() => {}
            None => self.calendar.draw(frame, below, &self.view),
        }
    }

    /// The three panes share what Routing leaves, which is nearly all while it is folded.
    fn draw_column(&mut self, frame: &mut Frame, area: Rect) {
        let folded = match self.in_spotlight() {
            Some(PaneId::Routing) => None,
            _ => self.panes.routing.folded(&self.view, inside(area).as_size()),
        };
        let share =
            |pane: PaneId| Constraint::Fill(if self.in_spotlight() == Some(pane) { 5 } else { 3 });
        let is_short = area.height < 30;
        let has_result = self.view.result_call().is_some();
        let heights = [
            share(PaneId::Log),
            match self.view.shown().fault_count() {
                0 => Constraint::Length(3),
                _ => share(PaneId::Validation),
            },
            match self.in_spotlight() {
                None | Some(PaneId::Chat) if is_short && has_result => {
                    Constraint::Length(ROWS_FOR_TOP_FIVE)
                }
                _ => share(PaneId::Results),
            },
            match &folded {
                Some(content) => Constraint::Length(content.rows.len() as u16 + 2),
                None => share(PaneId::Routing),
            },
        ];
        let [log, validation, results, routing] =
            Layout::vertical(heights).spacing(Spacing::Overlap(1)).areas(area);
        self.draw_pane(frame, log, PaneId::Log);
        self.draw_pane(frame, validation, PaneId::Validation);
        self.draw_pane(frame, results, PaneId::Results);
        match folded {
            Some(content) => self.draw_content(frame, routing, PaneId::Routing, content),
            None => self.draw_pane(frame, routing, PaneId::Routing),
        }
    }

    fn draw_pane(&mut self, frame: &mut Frame, area: Rect, pane: PaneId) {
        let focused = self.focus == Some(pane);
        let content = self.panes.get(pane).content(&self.view, inside(area).as_size(), focused);
        self.draw_content(frame, area, pane, content);
    }

    fn draw_content(&mut self, frame: &mut Frame, area: Rect, pane: PaneId, content: Content) {
        let (theme, inner) = (&self.view.theme, inside(area));
        let is_lit = self.in_spotlight() == Some(pane);
        let title = span(
            format!(" {} {} ", pane.digit(), pane.title()),
            if is_lit { theme.focus.reversed() } else { theme.text.bold() },
        );
        let block = titled(
            Block::bordered().merge_borders(MergeStrategy::Exact),
            title,
            &content.status,
            area.width,
            theme,
        );
        frame.render_widget(
            block.border_style(if is_lit { theme.accent } else { theme.border }),
            area,
        );
        paint(frame, inner, content.rows);
        self.areas.push((pane, inner));
        self.tabs.saw(pane, &self.view);
    }

    fn draw_input(&mut self, frame: &mut Frame, area: Rect, body: Rect) {
        let (theme, inner) = (&self.view.theme, inside(area));
        let focused = self.focus.is_none() && self.overlays.is_empty();
        frame.render_widget(
            Block::bordered().merge_borders(MergeStrategy::Exact).border_style(if focused {
                theme.accent
            } else {
                theme.border
            }),
            area,
        );
        paint(frame, inner, vec![text::row(">", if focused { theme.focus } else { theme.dim })]);
        self.composer.field.draw(
            frame,
            Rect { x: inner.x + 2, width: inner.width.saturating_sub(2), ..inner },
            if self.view.session.watching().is_some() {
                "Type / for commands"
            } else {
                "Ask, or type / for commands"
            },
            focused,
            theme,
        );
        if focused && !self.composer.completions.is_empty() {
            let items: Vec<_> = self
                .composer
                .completions
                .iter()
                .map(|completion| completion.shown.clone())
                .collect();
            let height = (items.len().min(14) as u16 + 2).min(area.y.saturating_sub(body.y));
            let popup = Rect { x: body.x, y: area.y - height, width: body.width.min(90), height };
            let inner = window(frame, popup, "Tab completes", "", theme);
            paint(
                frame,
                inner,
                Picker::rows(&items, self.composer.choice, &mut Window::default(), inner, theme),
            );
        }
    }
}
