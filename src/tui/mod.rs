//! The workbench's screen. It turns keys into a session's commands, and draws the session's events.

mod input;
mod keys;
mod overlays;
mod panes;
mod screen;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod widgets;

use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::event::EventStream;
use futures::StreamExt;

pub use terminal::require_terminal;

use self::screen::{Screen, tour};
use self::state::{Handover, ViewState};
use self::terminal::Terminal;
use self::widgets::theme::Theme;
use crate::app::{Remembered, Setup};
use crate::session::{Inbox, Session};
use crate::support::text::Language;
use crate::support::{process, secrets};
use crate::trace::{Level, Trace};
use crate::watch::Upstream;

/// At most 60 frames a second.
const FRAME: Duration = Duration::from_millis(17);

pub enum Opening {
    Conversation {
        resume: Option<String>,
        dry_run: bool,
    },
    Replay {
        trace: Trace,
        speed: f64,
    },
    Tour(tour::Tour),
    Watch {
        upstream: Upstream,
        port: u16,
    },
    /// What a `watch` in another process records.
    Follow,
}

/// Runs the tour in a folder of its own, and returns its parting words.
pub async fn tour(theme: Option<String>, language: Option<Language>) -> Result<String> {
    let language = language.unwrap_or_else(Language::of_locale);
    let (folder, tour) = (tempfile::tempdir()?, tour::Tour::new(language)?);
    let farewell = tour.farewell();
    open(Setup::for_tour(folder.path(), theme)?, Opening::Tour(tour)).await?;
    Ok(farewell)
}

async fn prepare(mut setup: Setup, opening: Opening) -> Result<(Screen, Inbox)> {
    let remembered = Remembered::read(&setup.data_dir)?;
    let load = |name: Option<&str>| Theme::load(name, &setup.config_dir);
    let theme = load(setup.settings.theme.as_deref())?;
    let chosen_theme = remembered.theme.as_deref().filter(|_| setup.settings.theme.is_none());
    let chosen_theme = chosen_theme.map(|name| load(Some(name)));
    if matches!(opening, Opening::Replay { .. }) {
        // Loading skills could start MCP servers.
        setup.sources.clear();
        setup.profile = None;
    }
    let (resume, dry_run) = match &opening {
        Opening::Conversation { resume, dry_run } => (resume.as_deref(), *dry_run),
        _ => (None, false),
    };
    let (session, inbox) = Session::open(setup, resume, dry_run).await?;
    let mut screen = Screen::new(ViewState::new(session, theme));
    match chosen_theme {
        Some(Ok(theme)) => screen.view.theme = theme,
        Some(Err(error)) => {
            screen.view.toast =
                Some((Level::Warning, format!("The theme that you chose is gone: {error:#}")))
        }
        None => {}
    }
    match opening {
        Opening::Conversation { .. } => screen.view.session.recall_model(&remembered),
        Opening::Watch { upstream, port } => screen.view.session.watch(upstream, port).await?,
        Opening::Follow => screen.view.session.follow(None)?,
        Opening::Tour(tour) => screen.tour = Some(tour),
        Opening::Replay { trace, speed } => screen
            .overlays
            .push(Box::new(overlays::Timeline::replay(&mut screen.view, trace.events, speed))),
    }
    screen.view.session.introduce();
    Ok((screen, inbox))
}

/// Returns how to go on with the conversation, if there was one.
pub async fn open(setup: Setup, opening: Opening) -> Result<Option<String>> {
    let is_replay = matches!(opening, Opening::Replay { .. });
    let (mut screen, mut inbox) = prepare(setup, opening).await?;
    if !is_replay {
        screen.view.session.start_background_work();
    }
    let outcome = run(&mut screen, &mut inbox).await;
    // A write that is under way gets the chance to record that its outcome is unknown.
    screen.view.stop();
    let _ = tokio::time::timeout(Duration::from_secs(2), settle(&mut screen, &mut inbox)).await;
    screen.view.session.stop_watching().await;
    let ViewState { session, live, .. } = &screen.view;
    let (id, setup) = (&session.header().conversation, session.setup());
    let dry_run = if session.is_dry_run() { " --dry-run" } else { "" };
    let command = format!("skilldeck --resume {id}{}{dry_run}", setup.repeated_flags());
    let command = secrets::redact(&command);
    let has_begun = !live.turns.is_empty() || !live.calls.is_empty();
    outcome.map(|()| has_begun.then(|| format!("To go on with this conversation: {command}")))
}

async fn settle(screen: &mut Screen, inbox: &mut Inbox) {
    while screen.view.session.is_busy()
        && let Some(report) = inbox.recv().await
    {
        screen.receive(report);
    }
}

async fn run(screen: &mut Screen, inbox: &mut Inbox) -> Result<()> {
    let mut termination = std::pin::pin!(process::termination());
    let mut terminal = Terminal::take()?;
    let mut input = EventStream::new();
    let (mut stale, mut drawn) = (true, Instant::now() - FRAME);
    loop {
        // Only a running job's spinner redraws by itself; an idle screen sleeps.
        let is_ticking = screen.view.session.is_busy() && screen.view.live.question.is_none();
        let frame_due = if stale {
            Some(drawn + FRAME)
        } else {
            is_ticking.then(|| drawn + Duration::from_millis(panes::SPINNER_STEP_MILLIS))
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
            Some(report) = inbox.recv() => {
                screen.receive(report);
                let waiting = std::iter::from_fn(|| inbox.try_recv().ok());
                waiting.take(2000).for_each(|report| screen.receive(report));
                stale = true;
            }
        }
        stale |= screen.wake();
        match screen.view.handover.take() {
            Some(Handover::Quit) => return Ok(()),
            Some(Handover::Editor(path)) => {
                // The editor must be the only reader of the terminal, and a Ctrl+C there is not for us.
                drop(input);
                let edited = terminal.edit(&path).await;
                termination.set(process::termination());
                screen.react(edited.map(|()| overlays::Reaction::Stay));
                input = EventStream::new();
            }
            Some(Handover::Tour) => {
                drop((input, terminal));
                let setup = screen.view.session.setup();
                let theme =
                    setup.settings.theme.clone().or(Remembered::read(&setup.data_dir)?.theme);
                let toured = Box::pin(tour(theme, None)).await;
                screen.react(toured.map(|_farewell| overlays::Reaction::Stay));
                (terminal, input) = (Terminal::take()?, EventStream::new());
            }
            None => {}
        }
        if stale && drawn.elapsed() >= FRAME {
            (stale, drawn) = (false, Instant::now());
            terminal.draw(|frame| screen.draw(frame))?;
        }
    }
}
