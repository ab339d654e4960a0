//! The system prompt, and the clock in it.

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};

use crate::skill::fill;
use crate::support::clock::Clock;
use crate::trace::{Journal, Kind};

/// The time of day is left out, so that a server's prompt cache lasts the day.
const DEFAULT: &str = "You are an assistant that works through the tools on offer. \
Today is {weekday}, {date}. The time zone is {timezone}.
- If the request is unclear, or lacks something that a tool needs, ask. Do not guess.
- If a tool returns an error, read its message, mend the arguments and call it again.
- If a list is long, show the first few entries and offer to narrow it.";

#[derive(Clone)]
pub struct SystemPrompt {
    template: String,
    clock: Clock,
}

impl SystemPrompt {
    pub fn new(template: Option<&str>, clock: &Clock) -> Self {
        Self { template: template.unwrap_or(DEFAULT).to_owned(), clock: clock.clone() }
    }

    /// A small model can copy a date, but cannot work one out. It finds the right line more often
    /// when that has the request's words, and then the call's.
    fn days_from(today: Date) -> String {
        let line = |(ahead, day): (usize, Date)| {
            let word = match ahead {
                0 => "today, ",
                1 => "tomorrow, ",
                7 => "next ",
                _ => "on ",
            };
            format!(r#""{word}{}" → "date": "{day}""#, day.strftime("%A"))
        };
        Vec::from_iter(today.series(1.day()).take(8).enumerate().map(line)).join("\n")
    }

    pub fn now(&self) -> String {
        self.at(self.clock.now().timestamp())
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
