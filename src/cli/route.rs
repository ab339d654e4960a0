//! `route`

use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::output::{complain, say, say_json, table};
use crate::app::{App, Flags};
use crate::router::{Purpose, Query};
use crate::support::text;
use crate::trace::{Candidate, Standing};

/// This many are enough to show what just missed the cut.
const SHOWN_BELOW_CUT_OFF: usize = 5;

#[derive(clap::Args)]
pub struct RouteArgs {
    /// The message to rank the skills for
    query: String,
    /// Say whether this skill is offered, and if not, why
    #[arg(long, value_name = "SKILL")]
    expect: Option<String>,
    /// List every skill, however low it ranks
    #[arg(long)]
    all: bool,
}

impl RouteArgs {
    pub async fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let library = app.library();
        let expected = self.expect.as_ref().map(|name| library.find(name)).transpose()?;
        let routing = app.router.route(&library, &Query::new(&self.query, Purpose::Request)).await;
        let fate = expected.map(|skill| routing.fate(&skill.name, None));
        routing.notes.iter().for_each(|note| complain(format!("note: {note}")));
        if flags.json {
            let mut report = json!(routing);
            report["fate"] = fate.into();
            say_json(&report);
            return Ok(Exit::Success);
        }
        let mut rows = Vec::new();
        let mut below = 0;
        for candidate in &routing.candidates {
            below += usize::from(candidate.standing == Standing::BelowCutOff);
            if below == 1 && candidate.standing == Standing::BelowCutOff {
                rows.push(vec![format!(
                    "── cut-off: top {} ──",
                    routing.top_k.unwrap_or_default()
                )]);
            }
            let is_shown = |candidate: &Candidate| {
                candidate.standing != Standing::BelowCutOff
                    || below <= SHOWN_BELOW_CUT_OFF
                    || expected.is_some_and(|skill| skill.name == candidate.name)
            };
            if self.all || is_shown(candidate) {
                let bar = "█".repeat((routing.share(candidate) * 10.0).round() as usize);
                rows.push(vec![
                    format!("{} {}", if candidate.offered { "○" } else { "·" }, candidate.name),
                    format!("{:5.2} {bar}", candidate.score),
                    candidate.remark(),
                ]);
            }
        }
        table(rows);
        let (offered, saved) = (routing.offered().count(), text::thousands(routing.tokens_saved));
        say(format!(
            "{offered} of {} offered (○), ranked by {} scores. That saves about {saved} tokens compared with offering all.",
            routing.candidates.len(),
            routing.method
        ));
        fate.into_iter().for_each(say);
        Ok(Exit::Success)
    }
}
