//! `watch`

use std::ffi::OsString;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use super::output::{self, complain, say_json};
use super::{Exit, recordings};
use crate::app::{Flags, Setup};
use crate::runtime::Debugger;
use crate::support::{process, text};
use crate::trace::{Event, Store};
use crate::tui;
use crate::watch::launch::{Launch, Routes};
use crate::watch::{self, Audience, Upstream, WatchSummary};

/// How long to wait for a program that may have stopped reading the events.
const WAIT_FOR_READER: Duration = Duration::from_secs(3);
/// Once this many events are waiting to be printed, further ones are dropped.
const MOST_UNPRINTED: usize = 20_000;

#[derive(clap::Args)]
pub struct WatchArgs {
    /// The provider's address to forward to [default with a command: the one that the agent uses]
    #[arg(long, value_name = "URL", required_unless_present_any = ["command", "follow"])]
    upstream: Option<String>,
    /// The proxy's port on 127.0.0.1; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,
    /// Show what a `watch` in another terminal records, live
    #[arg(long, conflicts_with_all = ["upstream", "command", "port"])]
    follow: bool,
    /// The agent to run, with its base URLs set to the proxy
    #[arg(last = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct PrintedEvent {
    #[serde(flatten)]
    event: Arc<Event>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conversation: Option<String>,
}

impl WatchArgs {
    pub async fn execute(&self, mut setup: Setup, flags: &Flags) -> Result<Exit> {
        let upstream =
            self.upstream.as_deref().map(Upstream::parse).transpose().context("--upstream")?;
        match upstream {
            _ if !self.command.is_empty() => self.launch(upstream, setup, flags).await,
            Some(upstream) if flags.json => {
                let (termination, (mut watch, printer)) =
                    (process::termination(), start(&setup, flags)?);
                announce(&watch.listen(self.port, upstream).await?, flags);
                termination.await;
                conclude(watch, printer, None, setup, flags).await;
                Ok(Exit::Success)
            }
            Some(upstream) => {
                tui::require_terminal().context("without a terminal, add --json")?;
                setup.default_to_server(&upstream.api_base())?;
                tui::open(setup, tui::Opening::Watch { upstream, port: self.port })
                    .await
                    .map(|_| Exit::Success)
            }
            None => {
                tui::require_terminal()?;
                tui::open(setup, tui::Opening::Follow).await.map(|_| Exit::Success)
            }
        }
    }

    async fn launch(&self, named: Option<Upstream>, setup: Setup, flags: &Flags) -> Result<Exit> {
        let mut launch = Launch::new(&self.command)?;
        let Routes { routes, warning } = launch.routes(named.as_ref())?;
        let (mut watch, printer) = start(&setup, flags)?;
        let mut described: Vec<_> = routes.iter().map(|route| route.describe()).collect();
        described.dedup();
        // Each upstream has a port of its own, so that no key can reach another's.
        let mut addresses: Vec<(Upstream, String)> = Vec::new();
        for route in routes {
            let address = match addresses.iter().find(|(upstream, _)| *upstream == route.upstream) {
                Some((_, address)) => address.clone(),
                None => {
                    let port = if addresses.is_empty() { self.port } else { 0 };
                    let address = watch.listen(port, route.upstream.clone()).await?;
                    addresses.push((route.upstream.clone(), address.clone()));
                    address
                }
            };
            launch.point(route, &address);
        }
        addresses.first().inspect(|(_, address)| announce(address, flags));
        let mut command = launch.command()?;
        for upstream in described {
            complain(format!("Forwarding to {upstream}"));
        }
        output::warn(warning.as_slice());
        if flags.json {
            command.stdout(std::io::stderr());
        } else if !addresses.is_empty() {
            let follow = format!("skilldeck watch --follow{}", setup.data_flag());
            complain(format!("Recording. To see it live, in another terminal: {follow}"));
        }
        let status = attend(command)
            .await
            .with_context(|| format!("cannot run {}", self.command[0].display()))?;
        conclude(watch, printer, warning, setup, flags).await;
        Ok(Exit::Status(code_of(status)))
    }
}

/// Events are printed on a thread of their own, so that a slow reader does not hold the trace up.
struct Printer {
    thread: tokio::task::JoinHandle<()>,
    unprinted: Arc<AtomicUsize>,
}

fn start(setup: &Setup, flags: &Flags) -> Result<(watch::Watch, Printer)> {
    let ((events, waiting), prints) = (mpsc::sync_channel(MOST_UNPRINTED), flags.json);
    let unprinted = Arc::new(AtomicUsize::new(0));
    let (heard, printed) = (unprinted.clone(), unprinted.clone());
    let audience: Audience = Arc::new(move |conversation, event| {
        if prints {
            // The first event names its conversation itself.
            let conversation = conversation.filter(|_| event.seq > 1).map(str::to_owned);
            heard.fetch_add(1, Ordering::Relaxed);
            let _ = events.try_send(PrintedEvent { event: event.clone(), conversation });
        }
    });
    let thread = tokio::task::spawn_blocking(move || {
        for line in waiting {
            say_json(&line);
            printed.fetch_sub(1, Ordering::Relaxed);
        }
    });
    let store = Store::new(&setup.data_dir);
    let watch = watch::Watch::start(store, &setup.clock, Debugger::default(), audience)?;
    Ok((watch, Printer { thread, unprinted }))
}

impl Printer {
    /// Returns how many events were not printed.
    async fn finish(self) -> usize {
        let unprinted = || self.unprinted.load(Ordering::Relaxed);
        if !process::wait_while_moving(self.thread, unprinted, WAIT_FOR_READER).await {
            output::abandon();
        }
        unprinted()
    }
}

fn announce(url: &str, flags: &Flags) {
    if flags.json {
        say_json(&json!({"type": "listening", "url": url}));
    }
}

/// Waits for the agent, and hands it the signals that were sent to us alone.
#[cfg(unix)]
async fn attend(mut command: tokio::process::Command) -> std::io::Result<ExitStatus> {
    use std::io::IsTerminal;

    use rustix::process::{Pid, Signal, kill_process};
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut quit) = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);
    let (mut terminate, mut hangup) =
        (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let mut agent = command.spawn()?;
    // A terminal sends Ctrl+C to the agent too, and a second one would make it quit.
    let has_terminal = std::io::stdin().is_terminal() || std::io::stderr().is_terminal();
    loop {
        let passed = tokio::select! {
            status = agent.wait() => return status,
            _ = interrupt.recv() => (!has_terminal).then_some(Signal::INT),
            _ = quit.recv() => (!has_terminal).then_some(Signal::QUIT),
            _ = terminate.recv() => Some(Signal::TERM),
            _ = hangup.recv() => Some(Signal::HUP),
        };
        let pid = agent.id().and_then(|id| Pid::from_raw(id as i32));
        pid.zip(passed).map(|(pid, signal)| kill_process(pid, signal));
    }
}

#[cfg(not(unix))]
async fn attend(mut command: tokio::process::Command) -> std::io::Result<ExitStatus> {
    let _ignored = tokio::spawn(tokio::signal::ctrl_c());
    command.status().await
}

/// Returns the exit status as a shell would report it.
fn code_of(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}

/// Ends the watch and prints its summary. `warning` is repeated, because the agent's screen may
/// have covered it.
async fn conclude(
    watch: watch::Watch,
    printer: Printer,
    warning: Option<String>,
    setup: Setup,
    flags: &Flags,
) {
    let summary = watch.finish().await;
    let mut lines = report(&summary, warning, &setup);
    let unprinted = printer.finish().await;
    if unprinted > 0 {
        let events = text::count(unprinted, "event");
        lines.push(format!(
            "warning: {events} went unprinted, because the output was not read in time."
        ));
    }
    // Standard error may be the same unread pipe, so this write needs a time-out too.
    let telling = tokio::task::spawn_blocking(move || lines.iter().for_each(complain));
    if tokio::time::timeout(WAIT_FOR_READER, telling).await.is_ok()
        && let Some(last) = summary.last.filter(|_| !flags.skills.is_empty())
        && let Err(error) = recordings::report_unseen(&last, setup).await
    {
        complain(format!("warning: your skills were not compared with the recording: {error:#}"));
    }
}

fn report(summary: &WatchSummary, warning: Option<String>, setup: &Setup) -> Vec<String> {
    let remark = |(remark, times)| text::visible_line(&format!("{times}× {remark}"));
    let mut lines: Vec<_> = summary.remarks.iter().map(remark).collect();
    let missed = summary.forwarded.saturating_sub(summary.examined);
    if missed > 0 {
        lines.push(format!(
            "warning: recording missed {missed} of the {} forwarded.",
            text::count(summary.forwarded, "model request")
        ));
    }
    lines.push(match (&summary.last, warning) {
        (Some(last), _) => {
            let common = setup.data_flag() + &setup.skills_flags();
            format!(
                "Recorded {} in {}. Next: `skilldeck trace picks {last}{common}`, or `skilldeck --resume {last}{common}`.",
                text::count(summary.requests, "request"),
                text::count(summary.conversations, "conversation")
            )
        }
        (None, _) if summary.forwarded > 0 => format!(
            "{} came through, but none was recorded.",
            text::count(summary.forwarded, "model request")
        ),
        (None, Some(warning)) => format!("No model request came through. {warning}"),
        (None, None) => "No model request came through. An agent that sets its own base URL must be pointed at `watch --upstream URL --port N`.".into(),
    });
    lines
}
