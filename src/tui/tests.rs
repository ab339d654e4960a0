//! Draws the whole screen, with every view, on a terminal in memory.

use crossterm::event::{KeyCode, KeyEvent};
use proptest::prelude::*;
use ratatui::backend::TestBackend;

use super::keys::Action;
use super::*;
use crate::session::Command;
use crate::testing;

/// The workbench after a dry run, a refused call and a long result.
fn busy_screen(folder: &std::path::Path, runtime: &tokio::runtime::Runtime) -> (Screen, Inbox) {
    runtime.block_on(async {
        let (mut screen, mut inbox) = prepare(
            Setup::for_tour(folder, None).unwrap(),
            Opening::Conversation { resume: None, dry_run: true },
        )
        .await
        .unwrap();
        for request in [
            "明天下午2点用A201订个会“周报🙂”，通知张三",
            "Book A202 tomorrow at 2pm for 1440 minutes with Mia",
            "Which rooms are free tomorrow for 60 minutes?",
        ] {
            screen.view.apply(Command::Send(request.to_owned())).unwrap();
            settle(&mut screen, &mut inbox).await;
        }
        screen.view.toast = None;
        (screen, inbox)
    })
}

fn render(screen: &mut Screen, width: u16, height: u16) -> String {
    let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| screen.draw(frame)).unwrap();
    if width > 0 { terminal.backend().to_string() } else { String::new() }
}

#[test]
fn the_views_look_right_at_80_by_24() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
    let (mut screen, mut inbox) = busy_screen(folder.path(), &runtime);
    let _context = runtime.enter();
    for (name, action) in
        [("plan", Action::Plan), ("calendar", Action::Calendar), ("palette", Action::Palette)]
    {
        screen.overlays.clear();
        screen.command(action, "");
        while render(&mut screen, 80, 24).contains("reading…") {
            screen.receive(runtime.block_on(inbox.recv()).unwrap());
        }
        // The header has a time in it.
        insta::assert_snapshot!(
            name,
            render(&mut screen, 80, 24)
                .split_once('\n')
                .unwrap()
                .1
                .lines()
                .filter(|line| !line.contains(" ms") && !line.contains(" s ·"))
                .collect::<Vec<_>>()
                .join("\n")
        );
    }
}

/// Times differ from run to run, and so does the room that they take.
fn without_times(screen: &mut Screen) {
    use state::transcript::{CallState, Entry};
    for entry in &mut screen.view.live.entries {
        if let Entry::Summary(summary) = entry {
            (summary.routing_ms, summary.model_ms, summary.skills_ms) = (1, 2, 3);
        }
    }
    for call in &mut screen.view.live.calls {
        if let CallState::Finished(record) = &mut call.state {
            std::sync::Arc::make_mut(record).duration_ms = 3;
        }
    }
}

#[test]
fn the_main_screen_and_the_modal_look_right() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
    let (mut screen, mut inbox) = busy_screen(folder.path(), &runtime);
    let _context = runtime.enter();
    without_times(&mut screen);
    insta::assert_snapshot!("main_80", render(&mut screen, 80, 24));
    insta::assert_snapshot!("main_160", render(&mut screen, 160, 45));

    for command in [
        Command::Begin,
        Command::SwitchDryRun,
        Command::Send("Book A201 tomorrow at 2pm with Mia".into()),
    ] {
        screen.view.apply(command).unwrap();
    }
    while screen.view.live.question.is_none() {
        screen.receive(runtime.block_on(inbox.recv()).unwrap());
    }
    while screen.overlays.is_empty() {
        std::thread::sleep(Duration::from_millis(10));
        screen.wake();
    }
    screen.view.toast = None;
    without_times(&mut screen);
    insta::assert_snapshot!("modal", render(&mut screen, 80, 24));
}

#[test]
fn no_view_panics_at_any_size() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
    let screen = std::cell::RefCell::new(busy_screen(folder.path(), &runtime).0);
    let _context = runtime.enter();
    let views = [
        (Action::Zoom, ""),
        (Action::Raw, ""),
        (Action::Help, ""),
        (Action::Palette, ""),
        (Action::Library, ""),
        (Action::Plan, ""),
        (Action::Calendar, ""),
        (Action::Inspector, ""),
        (Action::Timeline, ""),
        (Action::Call, "create_meeting"),
        (Action::Describe, "create_meeting"),
        (Action::Why, "create_meeting"),
        (Action::Compare, "last"),
        (Action::Approve, ""),
    ];
    let motions = [
        KeyCode::Down,
        KeyCode::Up,
        KeyCode::PageDown,
        KeyCode::PageUp,
        KeyCode::End,
        KeyCode::Tab,
        KeyCode::Left,
    ];
    let side = || prop_oneof![0..12u16, 0..200u16];
    let cases = (
        prop::sample::select(views.to_vec()),
        prop::collection::vec((prop::sample::select(motions.to_vec()), side(), side()), 1..4),
    );
    let outcome = proptest::test_runner::TestRunner::new(testing::seeded(400)).run(
        &cases,
        |((action, argument), steps)| {
            let screen = &mut *screen.borrow_mut();
            screen.react(Ok(overlays::Reaction::CloseAll));
            screen.unzoom();
            screen.command(action, argument);
            if action == Action::Approve {
                let proposal = crate::trace::Proposal {
                    call: 1,
                    skill: "会议".into(),
                    effect: "Books".into(),
                    arguments: serde_json::json!({"标题": "会".repeat(99)}),
                    request: vec!["会".repeat(300)],
                    warnings: vec!["会".repeat(99)],
                    ..Default::default()
                };
                screen.overlays.push(Box::new(overlays::QuestionView::new(
                    crate::trace::Question::Confirm(proposal),
                )));
            }
            let has_opened = match action {
                Action::Zoom | Action::Raw => screen.zoomed,
                _ => screen.overlays.len() == 1,
            };
            prop_assert!(has_opened, "{action:?}: {:?}", screen.view.toast);
            for (motion, width, height) in steps {
                render(screen, width, height / 2);
                screen.key(KeyEvent::from(motion));
            }
            Ok(())
        },
    );
    outcome.unwrap();
}
