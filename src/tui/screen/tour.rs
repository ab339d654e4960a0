//! The guided tour. Each step presses real keys, so what it shows is what the engine does.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde::Deserialize;

use super::Screen;
use crate::skill::lint::Language;
use crate::support::formats;
use crate::tui::keys::{self, Action, Scope};
use crate::tui::overlays::Typed;
use crate::tui::state::Handover;
use crate::tui::widgets::text::{self, Row, plain};

/// Between the keys that it presses, so that the eye can follow.
const BEAT: Duration = Duration::from_millis(90);

#[derive(Deserialize)]
struct Script {
    title: Wording,
    farewell: Wording,
    step: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    #[serde(default)]
    keys: Vec<Move>,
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
enum Move {
    /// A key's name, or text to type.
    Plain(String),
    Typed(Wording),
}

pub struct Tour {
    script: Script,
    language: Language,
    step: usize,
    moves: VecDeque<Move>,
    /// Presses of "next" that came while a step was still playing.
    owed: usize,
    due: Instant,
}

impl Wording {
    fn in_language(&self, language: Language) -> &str {
        if language == Language::Zh { &self.zh } else { &self.en }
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
        })
    }

    pub fn farewell(&self) -> String {
        self.script.farewell.in_language(self.language).to_owned()
    }

    pub fn caption(&self, width: usize) -> (String, Vec<Row>) {
        let title = format!(
            "{} {}/{}",
            self.script.title.in_language(self.language),
            self.step + 1,
            self.script.step.len()
        );
        let mut caption = self.script.step[self.step].caption.in_language(self.language).to_owned();
        if self.step + 1 == self.script.step.len() {
            caption = format!("{caption}\n{}", self.farewell());
        }
        (title, text::wrap(plain(caption), width, 0))
    }

    pub fn alarm(&self) -> Option<Instant> {
        (self.owed > 0 || !self.moves.is_empty()).then_some(self.due)
    }
}

pub fn key(screen: &mut Screen, key: &KeyEvent) {
    match (keys::action(&[Scope::Tour], key), &mut screen.tour) {
        (Some(Action::Continue), Some(tour)) => tour.owed += 1,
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
        (Some(Move::Plain(written)), _) => written,
        (Some(Move::Typed(wording)), _) => wording.in_language(tour.language).to_owned(),
        (None, Some(next)) => {
            return (tour.step, tour.owed, tour.moves) =
                (tour.step + 1, tour.owed - 1, next.keys.iter().cloned().collect());
        }
        (None, None) => return screen.view.handover = Some(Handover::Quit),
    };
    match key_named(&written) {
        Some(key) => screen.key(key),
        None => screen.typed(Typed::Paste(&written)),
    }
}

fn key_named(name: &str) -> Option<KeyEvent> {
    let letters = ('a'..='z').flat_map(|c| {
        [KeyModifiers::NONE, KeyModifiers::CONTROL]
            .map(|held| KeyEvent::new(KeyCode::Char(c), held))
    });
    let others = [KeyCode::Enter, KeyCode::Tab, KeyCode::Esc]
        .into_iter()
        .chain((1..=12).map(KeyCode::F))
        .map(KeyEvent::from);
    letters.chain(others).find(|key| keys::name(key) == name)
}
