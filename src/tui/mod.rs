//! The workbench. It sends commands and draws events, and decides nothing.

mod bench;
mod choices;
mod commands;
mod composer;
mod draw;
mod feedback;
mod field;
mod input;
mod keys;
mod markdown;
mod overlays;
mod panes;
mod screen;
mod scroll;
mod session;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod tour;
mod transcript;
mod watchers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::event::EventStream;
use futures::StreamExt;
use tokio::sync::mpsc::UnboundedReceiver;

pub use terminal::require_terminal;

use self::bench::{Bench, Errand};
use self::screen::Screen;
use self::session::{Session, Update, Updates};
use self::terminal::Terminal;
use self::theme::Theme;
use crate::app::{App, Flags, Setup};
use crate::skill::lint::Language;
use crate::support::process;
use crate::trace::{Level, Trace};

/// At most 60 frames a second.
const FRAME: Duration = Duration::from_millis(17);

pub enum Opening {
    Conversation { resume: Option<String>, dry_run: bool },
    Replay { trace: Trace, speed: f64 },
    Tour(tour::Tour),
}

/// Runs the tour in a folder of its own, and returns its parting words.
pub async fn tour(flags: &Flags, language: Language) -> Result<String> {
    let (folder, tour) = (tempfile::tempdir()?, tour::Tour::new(language)?);
    let farewell = tour.farewell();
    open(sandbox(folder.path(), flags.theme.clone())?, Opening::Tour(tour)).await?;
    Ok(farewell)
}

/// The bundled skills and a pinned clock, with none of the user's settings or data.
fn sandbox(folder: &std::path::Path, theme: Option<String>) -> Result<Setup> {
    let settings = folder.join("skilldeck.toml");
    std::fs::write(&settings, "")?;
    let flags = Flags {
        skills: vec!["builtin".into()],
        data_dir: Some(folder.to_owned()),
        config: Some(settings),
        now: Some("2030-06-03T09:00:00".into()),
        timezone: Some("UTC".into()),
        theme,
        ..Flags::default()
    };
    Setup::resolve(&flags, |_| false)
}

async fn prepare(
    mut setup: Setup,
    opening: Opening,
) -> Result<(Screen, UnboundedReceiver<Update>)> {
    let theme = Theme::load(setup.settings.theme.as_deref(), &setup.config_dir)?;
    if matches!(opening, Opening::Replay { .. }) {
        // Loading skills could start MCP servers.
        setup.sources.clear();
        setup.profile = None;
    }
    let (updates, receiver) = Updates::channel();
    let app = Arc::new(App::start(setup, watchers::feedback(&updates)).await?);
    let resume =
        if let Opening::Conversation { resume, .. } = &opening { resume.as_deref() } else { None };
    let mut screen = Screen::new(Bench::new(Session::new(app.clone(), updates, resume)?, theme));
    for skipped in app.library().skipped.iter().take(10) {
        screen.bench.notice(
            Level::Error,
            format!("Skipped {}: {}", skipped.path.display(), skipped.reason),
        );
    }
    match opening {
        Opening::Conversation { dry_run, .. } => screen.bench.session.dry_run = dry_run,
        Opening::Tour(tour) => screen.tour = Some(tour),
        Opening::Replay { trace, speed } => screen
            .overlays
            .push(Box::new(overlays::Timeline::replay(&mut screen.bench, trace.events, speed))),
    }
    Ok((screen, receiver))
}

pub async fn open(setup: Setup, opening: Opening) -> Result<()> {
    let is_replay = matches!(opening, Opening::Replay { .. });
    let (mut screen, mut updates) = prepare(setup, opening).await?;
    let _watchers = (!is_replay).then(|| watchers::start(&screen.bench.session));
    let outcome = run(&mut screen, &mut updates).await;
    // A write that is under way gets the chance to record that its outcome is unknown.
    if screen.bench.session.stop() {
        let finished =
            async { while !matches!(updates.recv().await, Some(Update::JobDone) | None) {} };
        let _ = tokio::time::timeout(Duration::from_secs(2), finished).await;
    }
    outcome
}

async fn run(screen: &mut Screen, updates: &mut UnboundedReceiver<Update>) -> Result<()> {
    let mut termination = std::pin::pin!(process::termination());
    let mut terminal = Terminal::take()?;
    let mut input = EventStream::new();
    let (mut stale, mut drawn) = (true, Instant::now() - FRAME);
    loop {
        // Only the clock of a running job redraws by itself; an idle screen sleeps.
        let is_ticking = screen.bench.session.job.is_some() && screen.bench.live.question.is_none();
        let frame_due = if stale {
            Some(drawn + FRAME)
        } else {
            is_ticking.then(|| drawn + Duration::from_millis(500))
        };
        let alarm = frame_due.into_iter().chain(screen.alarm()).min();
        tokio::select! {
            // Input first: it never waits for a stream, and is read before a question can open.
            biased;
            () = &mut termination => return Ok(()),
            event = input.next() => match event {
                Some(Ok(event)) => stale |= screen.input(event),
                _ => return Ok(()),
            },
            () = tokio::time::sleep_until(alarm.unwrap_or(drawn).into()), if alarm.is_some() => stale = true,
            Some(update) = updates.recv() => {
                std::iter::once(update).chain(std::iter::from_fn(|| updates.try_recv().ok()).take(2000)).for_each(|update| screen.update(update));
                stale = true;
            }
        }
        stale |= screen.wake();
        match screen.bench.errand.take() {
            Some(Errand::Quit) => return Ok(()),
            Some(Errand::OpenEditor(path)) => {
                // The editor must be the only reader of the terminal, and a Ctrl+C there is not for us.
                drop(input);
                let edited = terminal.edit(&path).await;
                termination.set(process::termination());
                screen.react(edited.map(|()| overlays::Reaction::Stay));
                input = EventStream::new();
            }
            None => {}
        }
        if stale && drawn.elapsed() >= FRAME {
            (stale, drawn) = (false, Instant::now());
            terminal.draw(|frame| screen.draw(frame))?;
        }
    }
}
