//! Lays the workbench out: header, panes, input, overlays and the hint line.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect, Spacing};
use ratatui::symbols::merge::MergeStrategy;
use ratatui::widgets::Block;

use super::Screen;
use crate::tui::keys::{Action, Scope, key_of};
use crate::tui::overlays::Picker;
use crate::tui::panes::PaneId;
use crate::tui::widgets::frame::{hints, hints_of, inside, paint, titled, window};
use crate::tui::widgets::scroll::Window;
use crate::tui::widgets::text::{self, Row, span};

/// Below this, only one pane is shown at a time.
const NARROWEST_SPLIT: u16 = 64;

impl Screen {
    pub fn draw(&mut self, frame: &mut Frame) {
        let theme = self.view.theme;
        frame.render_widget(Block::new().style(theme.text), frame.area());
        let width = usize::from(frame.area().width);
        let hint_rows = self.hint_rows(width.saturating_sub(2));
        let caption = self.tour.as_ref().map(|tour| tour.caption(width.saturating_sub(4)));
        let caption_height = caption.as_ref().map_or(0, |(_, rows)| rows.len().max(2) as u16 + 2);
        let heights = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(caption_height),
            Constraint::Length(hint_rows.len() as u16),
        ];
        let [header, body, caption_area, footer] = Layout::vertical(heights).areas(frame.area());
        paint(frame, header, vec![super::header::row(&self.view, width)]);
        paint(frame, footer.inner(ratatui::layout::Margin::new(1, 0)), hint_rows);
        if let Some((title, rows)) = caption {
            let inner = window(frame, caption_area, &title, "", &theme);
            paint(frame, inner, rows);
        }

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
        for overlay in &mut self.overlays {
            overlay.draw(
                frame,
                if overlay.dock_height().is_some() { dock } else { body },
                &self.view,
            );
        }
    }

    fn draw_panes(&mut self, frame: &mut Frame, area: Rect, with_input: bool) {
        self.areas.clear();
        let alone = (self.zoomed || area.width < NARROWEST_SPLIT)
            .then(|| self.focus.unwrap_or(PaneId::Chat));
        let [left, right] = match alone {
            Some(PaneId::Chat) => [area, Rect::ZERO],
            Some(pane) => return self.draw_pane(frame, area, pane),
            None => Layout::horizontal([Constraint::Fill(1); 2]).areas(area),
        };
        let input_height = if with_input {
            self.composer.field.height(left.width.saturating_sub(6), (left.height / 3).max(1)) + 2
        } else {
            1
        };
        let [chat, input] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(input_height)])
                .spacing(Spacing::Overlap(1))
                .areas(left);
        self.draw_pane(frame, chat, PaneId::Chat);
        if alone.is_none() {
            let has_faults = !self.view.shown().faulty.is_empty();
            let weight = |pane: PaneId, weight: u16| {
                Constraint::Fill(if self.focus == Some(pane) { weight + 4 } else { weight })
            };
            let validation = if has_faults {
                weight(PaneId::Validation, if area.height < 30 { 7 } else { 5 })
            } else {
                Constraint::Length(3)
            };
            let sides = Layout::vertical([
                weight(PaneId::Routing, 6),
                weight(PaneId::Log, 6),
                validation,
                weight(PaneId::Results, if area.height < 30 { 9 } else { 6 }),
            ]);
            for (pane, area) in
                PaneId::ALL[1..].iter().zip(sides.spacing(Spacing::Overlap(1)).areas::<4>(right))
            {
                self.draw_pane(frame, area, *pane);
            }
        }
        if with_input {
            self.draw_input(frame, input, area);
        }
    }

    fn draw_pane(&mut self, frame: &mut Frame, area: Rect, pane: PaneId) {
        let (theme, focused, inner) = (&self.view.theme, self.focus == Some(pane), inside(area));
        let content = self.panes.get(pane).content(&self.view, inner.as_size(), focused);
        let title = span(
            format!(" {} ", pane.title()),
            if focused { theme.focus.reversed() } else { theme.text.bold() },
        );
        let block = titled(
            Block::bordered().merge_borders(MergeStrategy::Exact),
            title,
            &content.status,
            area.width,
            theme,
        );
        frame.render_widget(
            block.border_style(if focused { theme.accent } else { theme.border }),
            area,
        );
        paint(frame, inner, content.rows);
        self.areas.push((pane, inner));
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

    fn hint_rows(&self, width: usize) -> Vec<Row> {
        let theme = &self.view.theme;
        if let Some((level, message)) = self.view.toast.as_ref().filter(|_| self.tour.is_none()) {
            let (sign, style) = crate::tui::panes::level_look(*level, theme);
            return text::wrap_at_most(span(format!("{sign}{message}"), style), width, 2, 3);
        }
        let is_busy = self.view.session.is_busy();
        let help = [(key_of(Action::Help), "help")];
        let pairs: Vec<_> = match (self.overlays.last(), self.focus) {
            _ if self.tour.is_some() => hints_of(&[Scope::Tour]).collect(),
            (Some(top), _) => {
                let leave = if matches!(top.scopes()[0], Scope::Confirm | Scope::Pause) {
                    "stop"
                } else {
                    "close"
                };
                (top.scopes()[0] != Scope::Held)
                    .then_some(("Esc", leave))
                    .into_iter()
                    .chain(hints_of(top.scopes()))
                    .collect()
            }
            (None, Some(_)) => [("Esc", if is_busy { "stop" } else { "back" }), ("↑↓", "select")]
                .into_iter()
                .chain(hints_of(&[Scope::Pane]))
                .chain(help)
                .collect(),
            (None, None) if self.view.session.watching().is_some() => {
                let keys = [
                    (Action::NextPane, "pane"),
                    (Action::Inspector, "inspect"),
                    (Action::Why, "why"),
                    (Action::Pin, "pin"),
                    (Action::StepMode, "step"),
                    (Action::NextConversation, "next conversation"),
                    (Action::Palette, "commands"),
                ];
                keys.map(|(action, what)| (key_of(action), what)).into_iter().chain(help).collect()
            }
            (None, None) => {
                let views = [
                    (Action::Library, "skills"),
                    (Action::Plan, "plan"),
                    (Action::Calendar, "calendar"),
                    (Action::DryRun, "dry run"),
                    (Action::StepMode, "step"),
                    (Action::Timeline, "rewind"),
                    (Action::Inspector, "inspect"),
                    (Action::Why, "why"),
                ];
                hints_of(&[Scope::Input, Scope::Global])
                    .chain(views.map(|(action, what)| (key_of(action), what)))
                    .collect()
            }
        };
        vec![hints(pairs, width, theme)]
    }
}
