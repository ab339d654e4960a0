//! What goes on beside the conversation: hot reload, reminders, and slow work's progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::task::JoinSet;

use super::session::{Session, Update, Updates};
use crate::app::{App, Feedback};
use crate::trace::Level;

/// Another process may add a reminder at any time, so the file is looked at this often.
const REMINDER_CHECK: Duration = Duration::from_secs(2);

pub fn feedback(updates: &Updates) -> Feedback {
    let (for_progress, for_log, last_percent) =
        (updates.clone(), updates.clone(), AtomicU64::new(u64::MAX));
    let progress = move |label: &str, done: u64, total: u64| {
        let percent = if done >= total { 100 } else { done * 100 / total };
        if last_percent.swap(percent, Ordering::Relaxed) != percent {
            let bar = "█".repeat(percent as usize / 10);
            for_progress.send(Update::Progress(
                (percent < 100).then(|| format!("{label} {bar:░<10} {percent}%")),
            ));
        }
    };
    let server_log = move |source: &str, line: &str| {
        for_log.send(Update::ServerLog { source: source.to_owned(), line: line.to_owned() })
    };
    Feedback { progress: Arc::new(progress), server_log: Arc::new(server_log) }
}

/// They run until the set is dropped.
pub fn start(session: &Session) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    let context = || (session.app.clone(), session.updates.clone());
    session.app.catalog.keep_versions();
    let (app, updates) = context();
    tasks.spawn(async move {
        if let Err(error) = app.catalog.watch(|reload| updates.send(Update::Reloaded(reload))).await
        {
            updates.send(Update::Notice(
                Level::Warning,
                format!("Edits to skills will not be picked up: {error:#}"),
            ));
        }
    });
    let (app, updates) = context();
    tasks.spawn(fire_reminders(app, updates));
    tasks
}

async fn fire_reminders(app: Arc<App>, updates: Updates) {
    loop {
        match app.reminders.fire() {
            Ok(due) => due.into_iter().for_each(|reminder| {
                let when = app.setup.clock.local(reminder.due).strftime("%a %-d %b %H:%M");
                updates.send(Update::Notice(
                    Level::Warning,
                    format!("Reminder for {when}: {}", reminder.message),
                ));
            }),
            Err(error) => {
                return updates.send(Update::Notice(
                    Level::Error,
                    format!("Reminders will not fire: {error:#}"),
                ));
            }
        }
        tokio::time::sleep(REMINDER_CHECK).await;
    }
}

/// Asks the model's server for its models, for `/model` to offer. A server need not list them.
pub fn list_models(session: &Session) {
    let (endpoint, updates) = (session.agent.model.endpoint().cloned(), session.updates.clone());
    tokio::spawn(async move {
        if let Some(endpoint) = endpoint {
            updates.send(Update::Models(endpoint.model_names().await.unwrap_or_default()));
        }
    });
}
