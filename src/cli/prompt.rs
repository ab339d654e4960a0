//! Questions on the terminal, outside the workbench.

use std::io::IsTerminal;
use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::output::complain;
use crate::app::Flags;
use crate::app::settings::SettingsFile;
use crate::runtime::{Caller, Operator};
use crate::support::{process, text};
use crate::trace::{Answer, Question};

fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

fn agrees(question: &str) -> bool {
    // What was typed before the question does not answer it.
    #[cfg(unix)]
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
    complain(format!("{question} [y/N]"));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).is_ok()
        && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

pub fn trust_settings(file: &SettingsFile) -> bool {
    let settings: String =
        file.guarded().iter().map(|line| format!("\n  {}", text::visible_line(line))).collect();
    let found = format!(
        "{} can start programs or send your API key elsewhere:{settings}",
        file.path.display()
    );
    let trusted = can_ask() && agrees(&format!("{found}\nTrust it?"));
    if !trusted {
        complain(format!(
            "warning: {found}\nThese are ignored until you run `skilldeck trust`, or name the file with --config."
        ));
    }
    trusted
}

struct TerminalOperator;

#[async_trait]
impl Operator for TerminalOperator {
    async fn answer(&self, question: &Question) -> Answer {
        let Question::Confirm(proposal) = question else { return Answer::Unattended };
        if !can_ask() {
            return Answer::Unattended;
        }
        let question =
            format!("{}\nRun {}?", proposal.describe(), text::visible_line(&proposal.skill));
        match tokio::task::spawn_blocking(move || agrees(&question)).await {
            Ok(true) => Answer::Approve,
            _ => Answer::Deny { reason: None },
        }
    }
}

/// Is cancelled by Ctrl+C or another signal, so that the work can end in good order.
pub fn interruption() -> CancellationToken {
    let (cancel, signal) = (CancellationToken::new(), process::termination());
    let guard = cancel.clone().drop_guard();
    tokio::spawn(async move {
        signal.await;
        drop(guard);
    });
    cancel
}

pub fn caller(flags: &Flags) -> Caller {
    Caller {
        operator: Arc::new(TerminalOperator),
        cancel: interruption(),
        dry_run: flags.dry_run,
        turn: None,
    }
}
