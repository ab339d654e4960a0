//! The system prompt, and the clock in it.

use anyhow::{Result, bail};
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};

use crate::skill::{bundled, fill};
use crate::support::clock::Clock;
use crate::trace::{Journal, Kind};

/// The time of day is left out, so that a server's prompt cache lasts the day.
const NEUTRAL: &str = "You are an assistant that works through the tools on offer. \
Today is {weekday}, {date}. The time zone is {timezone}.
- If the request is unclear, or lacks something that a tool needs, ask. Do not guess.
- If a tool returns an error, read its message, correct the arguments and call it again.
- If a list is long, show the first few entries and offer to narrow it.";

#[derive(Clone)]
pub struct SystemPrompt {
    template: String,
    clock: Clock,
}

impl SystemPrompt {
    pub fn new(template: Option<&str>, clock: &Clock) -> Self {
        Self { template: template.unwrap_or(NEUTRAL).to_owned(), clock: clock.clone() }
    }

    /// The template that a setting stands for: one of ours by name, or else its own text.
    pub fn template(setting: &str) -> Result<&str> {
        match setting.strip_prefix("builtin:") {
            None => Ok(setting),
            Some("meeting") => Ok(bundled::SYSTEM_PROMPT.trim_end()),
            Some("neutral") => Ok(NEUTRAL),
            Some(_) => bail!(
                "`system_prompt` names `{setting}`, but the built-in prompts are `builtin:meeting` and `builtin:neutral`"
            ),
        }
    }

    /// Today and the seven days after it, one on each line.
    fn days_from(today: Date) -> String {
        let line = |(ahead, day): (usize, Date)| match ahead {
            0 => day.strftime("%A %F (today)").to_string(),
            1 => day.strftime("%A %F (tomorrow)").to_string(),
            _ => day.strftime("%A %F").to_string(),
        };
        Vec::from_iter(today.series(1.day()).take(8).enumerate().map(line)).join("\n")
    }

    pub fn now(&self) -> String {
        self.at(self.clock.now().timestamp())
    }

    /// The prompt as at nine this morning, unless the clock is pinned. Experiments use it, so that
    /// their cached replies last the day.
    pub fn for_today(&self) -> String {
        let morning = self.clock.zone().to_timestamp(self.clock.now().date().at(9, 0, 0, 0));
        match morning {
            Ok(morning) if !self.clock.is_pinned() => self.at(morning),
            _ => self.now(),
        }
    }

    fn at(&self, time: Timestamp) -> String {
        fill(&self.template, |name| match name {
            "date" => Some(self.clock.local(time).date().to_string()),
            "weekday" => Some(self.clock.local(time).strftime("%A").to_string()),
            "time" => Some(self.clock.local(time).strftime("%H:%M").to_string()),
            "days" => Some(Self::days_from(self.clock.local(time).date())),
            "offset" => Some(self.clock.local(time).strftime("%:z").to_string()),
            "timezone" => Some(self.clock.zone_name()),
            _ => None,
        })
    }

    /// The prompt as this conversation first had it. If the clock has moved on since, a message
    /// that is still unsent gets a note of the time.
    pub fn fixed(&self, journal: &Journal) -> String {
        let now = self.clock.now();
        let (readings, is_unsent) = journal.memory(|memory| {
            let reading = |kind: &Kind| match kind {
                Kind::ClockRead { at, .. } => Some(*at),
                _ => None,
            };
            let kinds = || memory.events.iter().map(|event| &event.kind);
            let mut this_turn =
                kinds().rev().take_while(|kind| !matches!(kind, Kind::UserMessage { .. }));
            (
                kinds().filter_map(reading).collect::<Vec<_>>(),
                !this_turn.any(|kind| matches!(kind, Kind::ModelReplied { .. })),
            )
        });
        match readings.last() {
            None => drop(journal.emit(Kind::ClockRead { at: now.timestamp(), note: None })),
            Some(last) if is_unsent && self.at(*last) != self.at(now.timestamp()) => {
                let note = Some(now.strftime("(It is now %A, %Y-%m-%d, %H:%M.)").to_string());
                journal.emit(Kind::ClockRead { at: now.timestamp(), note });
            }
            Some(_) => {}
        }
        self.at(readings.first().copied().unwrap_or(now.timestamp()))
    }
}
