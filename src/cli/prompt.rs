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

/// Asks on the terminal, and returns the answer in lower case.
fn ask(question: &str) -> String {
    // What was typed before the question does not answer it.
    #[cfg(unix)]
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
    complain(question);
    let mut answer = String::new();
    let _ = std::io::stdin().read_line(&mut answer);
    answer.trim().to_lowercase()
}

/// Asks a yes-or-no question. Without a terminal, the answer is no.
pub fn agrees(question: &str) -> bool {
    can_ask() && matches!(ask(&format!("{question} [y/N]")).as_str(), "y" | "yes")
}

pub fn trust_settings(file: &SettingsFile) -> bool {
    let settings: String =
        file.guarded().iter().map(|line| format!("\n  {}", text::visible_line(line))).collect();
    let found = format!(
        "{} can start programs, spend on a model or send your API key elsewhere:{settings}",
        file.path.display()
    );
    let trusted = agrees(&format!("{found}\nTrust it?"));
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
        let choices =
            if proposal.can_be_confined() { "[y/N, or c to run it confined]" } else { "[y/N]" };
        let question = format!(
            "{}\nRun {}? {choices}",
            proposal.describe(),
            text::visible_line(&proposal.skill)
        );
        match tokio::task::spawn_blocking(move || ask(&question)).await.as_deref() {
            Ok("y" | "yes") => Answer::Approve,
            Ok("c") if proposal.can_be_confined() => Answer::Confine,
            _ => Answer::Deny { reason: None },
        }
    }
}

/// Returns a token that Ctrl+C or another signal cancels, so that the work can end cleanly.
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
