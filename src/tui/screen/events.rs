//! Where keys, pastes and the mouse go.

use std::time::Instant;

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::{Margin, Position};

use super::Screen;
use crate::session::Command;
use crate::tui::keys::{self, Action, Scope};
use crate::tui::overlays::{Place, Reaction, Typed, open, pages};
use crate::tui::panes::PaneId;
use crate::tui::state::Handover;

/// The global keys that still work while a view is open, since none of them changes the conversation.
const ABOVE_OVERLAYS: [Action; 3] = [Action::Quit, Action::Interrupt, Action::Help];
const VIEWS: [Action; 6] = [
    Action::Palette,
    Action::Library,
    Action::Plan,
    Action::Calendar,
    Action::Inspector,
    Action::Timeline,
];

impl Screen {
    /// Says whether anything may have changed.
    pub fn input(&mut self, event: Event) -> bool {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Paste(content) => {
                self.last_key = Instant::now();
                self.typed(Typed::Paste(&content));
            }
            Event::Mouse(mouse) => return self.mouse(mouse),
            Event::Resize(..) => {}
            _ => return false,
        }
        true
    }

    /// The user's own key, or a click that stands for one.
    fn press(&mut self, key: KeyEvent) {
        (self.last_key, self.view.toast) = (Instant::now(), None);
        if self.tour.is_some() {
            super::tour::key(self, &key)
        } else {
            self.key(key)
        }
        if !self.view.unsent.is_empty() {
            let typed = Some(self.composer.field.text()).filter(|typed| !typed.is_empty());
            self.composer.set(&Vec::from_iter(self.view.unsent.drain(..).chain(typed)).join("\n"));
        }
    }

    pub fn key(&mut self, key: KeyEvent) {
        if key.code == KeyCode::Esc {
            self.view.sought = None;
        }
        let global = keys::action(&[Scope::Global], &key);
        let Some(top) = self.overlays.last_mut() else {
            let scopes: &[Scope] = if self.focus.is_some() {
                &[Scope::Pane, Scope::Motion, Scope::Global]
            } else {
                &[Scope::Input, Scope::Global]
            };
            return match keys::action(scopes, &key) {
                Some(Action::GoToPane) => self.go_to_pane(key),
                Some(action) => self.act(action),
                None if key.code == KeyCode::Char('?') && self.composer.field.is_empty() => {
                    self.act(Action::Help)
                }
                None => self.typed(Typed::Key(key)),
            };
        };
        let (scopes, place) = (top.scopes(), top.place());
        let is_docked = place.is_dock();
        let in_panes = keys::action(&[Scope::Pane, Scope::Motion], &key)
            .filter(|_| is_docked && self.focus.is_some());
        match (
            keys::action(scopes, &key).or(global.filter(|action| *action == Action::Back)),
            global,
        ) {
            (Some(action), _) => {
                let reaction = top.act(action, &mut self.view);
                self.react(reaction);
            }
            // The help is itself a page, and must not pile up.
            (None, Some(Action::Help)) if scopes[0] == Scope::Pager => {
                self.react(Ok(Reaction::Run(Action::Help, String::new())))
            }
            (None, Some(Action::Zoom)) if place == Place::BesideChat => self.act(Action::Zoom),
            (None, Some(Action::GoToPane)) if is_docked => self.go_to_pane(key),
            (None, Some(action)) if ABOVE_OVERLAYS.contains(&action) => self.act(action),
            (
                None,
                Some(
                    action @ (Action::NextPane
                    | Action::PreviousPane
                    | Action::Zoom
                    | Action::Raw
                    | Action::Inspector),
                ),
            ) if is_docked => self.act(action),
            // One view's key switches to it from another.
            (None, Some(action))
                if VIEWS.contains(&action) && !is_docked && scopes.contains(&Scope::Motion) =>
            {
                let reaction =
                    if scopes.contains(&Scope::Confirm) { Reaction::Ask } else { Reaction::Run };
                self.react(Ok(reaction(action, String::new())));
            }
            _ => match in_panes.filter(|action| {
                ![Action::Why, Action::Pin, Action::Describe, Action::Back].contains(action)
            }) {
                Some(Action::GoToPane) => self.go_to_pane(key),
                Some(action) => self.act(action),
                None => self.typed(Typed::Key(key)),
            },
        }
    }

    pub fn typed(&mut self, typed: Typed) {
        if let Some(top) = self.overlays.last_mut() {
            return top.typed(typed, &self.view);
        }
        let starts_a_command = matches!(
            typed,
            Typed::Key(KeyEvent { code: KeyCode::Char('/'), modifiers: KeyModifiers::NONE, .. })
                | Typed::Paste(_)
        );
        if self.focus.is_none() || starts_a_command {
            self.focus_on(None);
            if self.composer.field.is_empty() {
                // Other processes may have added conversations or themes, so the lists are read again.
                self.view.lists = Default::default();
            }
            typed.into_field(&mut self.composer.field);
            self.composer.complete(&self.view);
            self.preview();
        }
    }

    fn focus_on(&mut self, focus: Option<PaneId>) {
        if focus.is_none() && self.focus.is_some() {
            (self.zoomed, self.panes.results.show_raw) = (false, false);
        }
        self.focus = focus;
    }

    fn go_to_pane(&mut self, key: KeyEvent) {
        let is_its_key = |pane: &PaneId| key.code == KeyCode::Char(pane.digit());
        self.panes.results.show_raw = false;
        self.focus_on(PaneId::ALL.into_iter().find(is_its_key));
    }

    fn act(&mut self, action: Action) {
        let pane = self.focus.unwrap_or(PaneId::Chat);
        let page = self
            .areas
            .iter()
            .find(|(id, _)| *id == pane)
            .map_or(1, |(_, area)| area.height.max(2) as isize - 1);
        match action {
            Action::Send => self.submit(),
            Action::Newline => self.typed(Typed::Paste("\n")),
            Action::NextPane if self.focus.is_none() && !self.composer.completions.is_empty() => {
                self.accept_completion()
            }
            Action::NextPane | Action::PreviousPane => {
                let order: Vec<_> = [None].into_iter().chain(PaneId::ALL.map(Some)).collect();
                let at = order.iter().position(|focus| *focus == self.focus).unwrap_or_default();
                self.focus_on(
                    order[(at + if action == Action::NextPane { 1 } else { order.len() - 1 })
                        % order.len()],
                );
            }
            Action::Back | Action::Interrupt if self.view.stop() => {}
            Action::Back if !self.composer.completions.is_empty() => {
                self.composer.completions.clear()
            }
            Action::Back if self.zoomed => self.unzoom(),
            Action::Back => {
                self.focus_on(None);
                self.panes.select(&mut self.view, None);
            }
            Action::Interrupt if self.composer.field.is_empty() => {
                self.view.handover = Some(Handover::Quit)
            }
            Action::Interrupt => self.clear_input(),
            Action::Up | Action::Down if self.focus.is_none() => {
                self.composer.step(action == Action::Up);
                self.preview();
            }
            Action::PageUp => self.panes.get(pane).scroll(-page),
            Action::PageDown => self.panes.get(pane).scroll(page),
            Action::Up | Action::Down if self.panes.results.show_raw && pane == PaneId::Results => {
                self.panes.get(pane).scroll(if action == Action::Up { -1 } else { 1 })
            }
            Action::Up | Action::Down | Action::Home | Action::End => {
                let call = self.panes.get(pane).step(&self.view, action);
                if pane != PaneId::Routing {
                    self.panes.select(&mut self.view, call);
                }
            }
            Action::Open => self.open_selection(),
            Action::Why | Action::Pin | Action::Describe => {
                let of_call = self
                    .view
                    .selected_call()
                    .filter(|_| action == Action::Describe)
                    .map(|call| call.skill.clone());
                let skill = if pane == PaneId::Routing {
                    self.panes.routing.candidate(&self.view)
                } else {
                    of_call
                };
                self.command(action, &skill.unwrap_or_default());
            }
            other => self.command(other, ""),
        }
    }

    fn clear_input(&mut self) {
        self.composer.set("");
        self.preview();
    }

    fn accept_completion(&mut self) {
        if let Some(text) = self
            .composer
            .completions
            .get(self.composer.choice)
            .map(|completion| completion.text.clone())
        {
            self.composer.set(&text);
            self.composer.complete(&self.view);
        }
    }

    /// What cannot be sent stays in the input.
    fn submit(&mut self) {
        let typed = self.composer.field.text();
        if self.composer.choice == 0 && self.composer.completions.iter().any(|it| it.is_guess) {
            return self.accept_completion();
        }
        // A model's name is free text, so only an arrow key chooses a completion for it.
        if self.composer.choice > 0 || !typed.ends_with(' ') && !typed.starts_with("/model ") {
            self.accept_completion();
        }
        let text = self.composer.field.text();
        let outcome = match text.trim() {
            "" => return,
            line if text.starts_with('/') => {
                keys::parse_command(line).map(|(action, argument)| self.command(action, argument))
            }
            message if self.view.session.is_busy() && self.view.session.watching().is_none() => {
                self.view.queued.push_back(message.to_owned());
                Ok(())
            }
            message => self.view.apply(Command::Send(message.to_owned())),
        };
        if outcome.is_ok() && !matches!(self.view.toast, Some((crate::trace::Level::Error, _))) {
            self.composer.remember(text.trim());
            self.clear_input();
        }
        self.react(outcome.map(|()| Reaction::Stay));
    }

    fn open_selection(&mut self) {
        let transcript = self.view.shown();
        let newest = match self.focus {
            Some(PaneId::Routing) => {
                let skill = self.panes.routing.candidate(&self.view).unwrap_or_default();
                return self.command(Action::Library, &skill);
            }
            Some(PaneId::Validation) => transcript.faulty.last().copied(),
            Some(PaneId::Results) => transcript.last_with_data,
            _ => transcript.calls.len().checked_sub(1),
        };
        if let Some(call) =
            self.view.selected.or(newest).and_then(|index| transcript.calls.get(index))
        {
            self.react(open(pages::call(call, &self.view.theme)));
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) -> bool {
        let rows = match mouse.kind {
            MouseEventKind::ScrollUp => -3,
            MouseEventKind::ScrollDown => 3,
            MouseEventKind::Down(MouseButton::Left) => 0,
            _ => return false,
        };
        let position = Position::new(mouse.column, mouse.row);
        if rows == 0 {
            // A click, like a key, must not land on a modal that has just opened.
            self.last_key = Instant::now();
            if let Some(key) = self.view.buttons.at(position).and_then(keys::named) {
                self.press(key);
                return true;
            }
        }
        let under = self.areas.iter().copied().find(|(_, area)| {
            area.outer(Margin::new(1, 1)).contains(position) && position.y < area.bottom()
        });
        match (self.overlays.last_mut().filter(|top| !top.place().is_dock()), under) {
            (Some(top), Some((PaneId::Chat, _))) if top.place() == Place::BesideChat => {
                if rows != 0 {
                    self.panes.get(PaneId::Chat).scroll(rows);
                }
            }
            (Some(top), _) => {
                for _ in 0..isize::abs(rows) {
                    let _ =
                        top.act(if rows < 0 { Action::Up } else { Action::Down }, &mut self.view);
                }
            }
            (None, Some((pane, _))) if rows != 0 => self.panes.get(pane).scroll(rows),
            (None, Some((pane, area))) => {
                self.focus_on(Some(pane));
                match position
                    .y
                    .checked_sub(area.y)
                    .and_then(|row| self.panes.get(pane).click(&self.view, row.into()))
                {
                    Some(call) if self.view.selected == Some(call) => self.open_selection(),
                    Some(call) => self.panes.select(&mut self.view, Some(call)),
                    None => {}
                }
            }
            (None, None) if rows == 0 => {
                self.focus_on(self.tabs.at(position).filter(|tab| Some(*tab) != self.focus))
            }
            (None, None) => {}
        }
        true
    }
}
