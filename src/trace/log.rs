//! The skill log, for the rolling file.

use tracing::info;

use super::Kind;
use crate::support::text;

pub fn record(conversation: &str, event: &Kind) {
    let brief = |text: &str| text::visible_line(&text::clip(text, 2000));
    match event {
        Kind::CallStarted { call, skill, arguments, .. } => {
            info!(conversation, call, skill = %brief(skill), arguments = %brief(&arguments.to_string()), "called");
        }
        Kind::CallChecked { call, changes, .. } => {
            changes
                .iter()
                .for_each(|change| info!(conversation, call, "{}", brief(&change.describe())));
        }
        Kind::CallAttempted { call, attempt, retry_after: Some(cause), .. } => {
            info!(conversation, call, attempt, cause = %brief(cause), "retry");
        }
        Kind::SkillLogged { call, source, line, .. } => {
            info!(conversation, call, source = %brief(source), "{}", brief(line))
        }
        Kind::CallFinished(record) => info!(
            conversation,
            call = record.call,
            skill = %brief(&record.skill),
            result = %record.result.verdict(),
            attempts = record.attempts,
            duplicate = record.result.marks.duplicate,
            duration_ms = record.duration_ms,
            summary = %brief(&record.result.summary()),
            "finished"
        ),
        Kind::Forwarded(request) => info!("{}", brief(&request.describe())),
        _ => {}
    }
}
