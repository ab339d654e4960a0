//! Lays the workbench out: header, panes, input, overlays and footer.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect, Spacing};
use ratatui::symbols::merge::MergeStrategy;
use ratatui::widgets::Block;

use super::Screen;
use super::footer::Footer;
use super::tour::Tour;
use crate::tui::overlays::{Overlay, Picker};
use crate::tui::panes::PaneId;
use crate::tui::widgets::frame::{inside, paint, titled, window};
use crate::tui::widgets::scroll::Window;
use crate::tui::widgets::search;
use crate::tui::widgets::text::{self, span};

/// Below this, the chat has the whole width, and the other panes are tabs.
const NARROWEST_SPLIT: u16 = 100;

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
        // On a tall screen, a dock gets twice the rows that it asks for.
        let dock_height = self
            .overlays
            .iter()
            .rev()
            .find_map(|overlay| overlay.dock_height())
            .map(|rows| if body.height > 36 { rows * 2 - 2 } else { rows });
        let [main, dock] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(dock_height.unwrap_or_default()),
        ])
        .areas(body);
        self.draw_panes(frame, main, dock_height.is_none());
        self.view.buttons.clear();
        for overlay in &mut self.overlays {
            // Only the top one takes clicks.
            self.view.buttons.clear();
            overlay.draw(
                frame,
                if overlay.dock_height().is_some() { dock } else { body },
                &self.view,
            );
        }
    }

    /// The pane that has the keys, or that the tour speaks of.
    fn in_spotlight(&self) -> Option<PaneId> {
        self.focus.or(self.tour.as_ref().and_then(Tour::pane))
    }

    fn draw_panes(&mut self, frame: &mut Frame, area: Rect, with_input: bool) {
        self.areas.clear();
        self.tabs.areas.clear();
        let side = self.in_spotlight().filter(|pane| *pane != PaneId::Chat);
        let is_narrow = area.width < NARROWEST_SPLIT;
        let [chat, rest] = match side {
            Some(pane) if self.zoomed => return self.draw_pane(frame, area, pane),
            None if self.zoomed => [area, Rect::ZERO],
            None if is_narrow && !self.view.shows_calendar_beside => {
                Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area)
            }
            _ if is_narrow => {
                Layout::vertical([Constraint::Fill(4), Constraint::Fill(5)]).areas(area)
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

    /// The open tab's pane or, with none, the calendar if it has room.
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

    fn draw_column(&mut self, frame: &mut Frame, area: Rect) {
        let weight = |pane: PaneId, weight: u16| {
            Constraint::Fill(if self.in_spotlight() == Some(pane) { weight + 4 } else { weight })
        };
        let validation = match self.view.shown().fault_count() == 0 {
            true => Constraint::Length(3),
            false => weight(PaneId::Validation, if area.height < 30 { 7 } else { 5 }),
        };
        let sides = Layout::vertical([
            weight(PaneId::Routing, 6),
            weight(PaneId::Log, 6),
            validation,
            weight(PaneId::Results, if area.height < 30 { 9 } else { 6 }),
        ]);
        let areas = sides.spacing(Spacing::Overlap(1)).areas::<4>(area);
        for (pane, area) in PaneId::ALL[1..].iter().zip(areas) {
            self.draw_pane(frame, area, *pane);
        }
    }

    fn draw_pane(&mut self, frame: &mut Frame, area: Rect, pane: PaneId) {
        let (theme, focused, inner) = (&self.view.theme, self.focus == Some(pane), inside(area));
        let content = self.panes.get(pane).content(&self.view, inner.as_size(), focused);
        let is_lit = self.in_spotlight() == Some(pane);
        let title = span(
            format!(" {} ", pane.title()),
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
                .map(|completion| (completion.label.clone(), completion.detail.clone()))
                .collect();
            let height = (items.len().min(10) as u16 + 2).min(area.y.saturating_sub(body.y));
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
