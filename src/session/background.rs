//! What goes on beside the conversation: hot reload, reminders, and slow work's progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::Session;
use super::update::{Report, Reports, Update};
use crate::app::{App, Reporters};
use crate::trace::Level;

/// Another process may add a reminder at any time, so the file is looked at this often.
const REMINDER_CHECK: Duration = Duration::from_secs(2);

pub fn reporters(reports: &Reports) -> Reporters {
    let (for_progress, for_log, last_percent) =
        (reports.clone(), reports.clone(), AtomicU64::new(u64::MAX));
    let progress = move |label: &str, done: u64, total: u64| {
        let percent = if done >= total { 100 } else { done * 100 / total };
        if last_percent.swap(percent, Ordering::Relaxed) != percent {
            for_progress
                .update(Update::Progress((percent < 100).then(|| (label.to_owned(), percent))));
        }
    };
    let server_log = move |source: &str, line: &str| {
        for_log.send(Report::ServerLog { source: source.to_owned(), line: line.to_owned() })
    };
    Reporters { progress: Arc::new(progress), server_log: Arc::new(server_log) }
}

impl Session {
    /// It runs until the session is dropped.
    pub fn start_background_work(&mut self) {
        self.app.catalog.keep_versions();
        self.background.spawn(reload_on_edits(self.app.clone(), self.reports.clone()));
        let services = self.app.services.clone();
        self.background.spawn(async move { drop(services.prepare_favourites().await) });
        self.background.spawn(fire_reminders(self.app.clone(), self.reports.clone()));
    }
}

async fn reload_on_edits(app: Arc<App>, reports: Reports) {
    if let Err(error) = app.catalog.watch(|reload| reports.send(Report::Reloaded(reload))).await {
        reports.notice(Level::Warning, format!("Edits to skills will not be picked up: {error:#}"));
    }
}

async fn fire_reminders(app: Arc<App>, reports: Reports) {
    loop {
        match app.reminders.fire() {
            Ok(due) => due.into_iter().for_each(|reminder| {
                let when = app.setup.clock.local(reminder.due).strftime("%a %-d %b %H:%M");
                reports
                    .notice(Level::Warning, format!("Reminder for {when}: {}", reminder.message));
            }),
            Err(error) => {
                return reports.notice(Level::Error, format!("Reminders will not fire: {error:#}"));
            }
        }
        tokio::time::sleep(REMINDER_CHECK).await;
    }
}
