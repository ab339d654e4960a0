//! The guided tour. Each step presses real keys, so what it shows is what the engine does.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use serde::Deserialize;

use super::Screen;
use crate::support::formats;
use crate::support::text::Language;
use crate::tui::keys::{self, Action, Scope};
use crate::tui::overlays::Typed;
use crate::tui::panes::PaneId;
use crate::tui::state::Handover;
use crate::tui::widgets::text::{self, Row, plain};

/// The pause between the keys that the tour presses, so that the eye can follow.
const BEAT: Duration = Duration::from_millis(90);

#[derive(Deserialize)]
struct Script {
    title: Wording,
    farewell: Wording,
    step: Vec<TourStep>,
}

#[derive(Deserialize)]
struct TourStep {
    #[serde(default)]
    keys: Vec<Keystroke>,
    /// The pane to highlight, because the caption speaks of it.
    pane: Option<PaneId>,
    #[serde(flatten)]
    caption: Wording,
}

#[derive(Clone, Deserialize)]
struct Wording {
    en: String,
    zh: String,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum Keystroke {
    /// A key's name, or text to type.
    Plain(String),
    Typed(Wording),
}

pub struct Tour {
    script: Script,
    language: Language,
    step: usize,
    moves: VecDeque<Keystroke>,
    /// Presses of "next" that came while a step was still playing.
    owed: usize,
    due: Instant,
    /// Nothing that ran can be undone, so going back shows each step as it last looked.
    pictures: BTreeMap<usize, Buffer>,
    steps_back: usize,
}

impl Wording {
    fn in_language(&self, language: Language) -> &str {
        if language == Language::Chinese { &self.zh } else { &self.en }
    }
}

impl Tour {
    pub fn new(language: Language) -> Result<Self> {
        Ok(Self {
            script: formats::toml(include_str!("../../../assets/tour.toml"))?,
            language,
            step: 0,
            moves: VecDeque::new(),
            owed: 0,
            due: Instant::now(),
            pictures: BTreeMap::new(),
            steps_back: 0,
        })
    }

    pub fn farewell(&self) -> String {
        self.script.farewell.in_language(self.language).to_owned()
    }

    pub fn caption(&self, width: usize) -> (String, Vec<Row>) {
        let shown = self.step - self.steps_back;
        let title = format!(
            "{} {}/{}",
            self.script.title.in_language(self.language),
            shown + 1,
            self.script.step.len()
        );
        let mut caption = self.script.step[shown].caption.in_language(self.language).to_owned();
        if shown + 1 == self.script.step.len() {
            caption = format!("{caption}\n{}", self.farewell());
        }
        (title, text::wrap(plain(caption), width, 0))
    }

    pub fn pane(&self) -> Option<PaneId> {
        self.script.step[self.step].pane
    }

    pub fn keep_or_recall(&mut self, screen: &mut Buffer, area: Rect, blank: Style) {
        if self.steps_back == 0 {
            let mut picture = screen.clone();
            picture.resize(Rect { height: area.height, ..screen.area });
            self.pictures.insert(self.step, picture);
        } else if let Some(picture) = self.pictures.get(&(self.step - self.steps_back)) {
            for position in area.positions() {
                screen[position].reset();
                screen[position].set_style(blank);
                picture.cell(position).inspect(|cell| screen[position] = (*cell).clone());
            }
        }
    }

    pub fn alarm(&self) -> Option<Instant> {
        (self.owed > 0 || !self.moves.is_empty()).then_some(self.due)
    }
}

pub fn key(screen: &mut Screen, key: &KeyEvent) {
    match (keys::action(&[Scope::Tour], key), &mut screen.tour) {
        (Some(Action::Continue), Some(tour)) if tour.steps_back > 0 => tour.steps_back -= 1,
        (Some(Action::Continue), Some(tour)) => tour.owed += 1,
        (Some(Action::Left), Some(tour)) => {
            (tour.owed, tour.steps_back) = (0, tour.step.min(tour.steps_back + 1))
        }
        (Some(Action::Back), tour) => *tour = None,
        (Some(Action::Quit), _) => screen.view.handover = Some(Handover::Quit),
        _ => {}
    }
}

/// Makes the next move, once the engine has finished with the last.
pub fn advance(screen: &mut Screen) {
    let is_settled = screen.is_settled();
    let Some(tour) =
        screen.tour.as_mut().filter(|tour| tour.alarm().is_some_and(|due| due <= Instant::now()))
    else {
        return;
    };
    tour.due = Instant::now() + BEAT;
    if !is_settled {
        return;
    }
    let written = match (tour.moves.pop_front(), tour.script.step.get(tour.step + 1)) {
        (Some(Keystroke::Plain(written)), _) => written,
        (Some(Keystroke::Typed(wording)), _) => wording.in_language(tour.language).to_owned(),
        (None, Some(next)) => {
            return (tour.step, tour.owed, tour.moves) =
                (tour.step + 1, tour.owed - 1, next.keys.iter().cloned().collect());
        }
        (None, None) => return screen.view.handover = Some(Handover::Quit),
    };
    match keys::named(&written) {
        Some(key) => screen.key(key),
        None => screen.typed(Typed::Paste(&written)),
    }
}
