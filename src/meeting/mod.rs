//! The meeting assistant: its office, calendar, reminders, skills, invitations and offline model.
//! The engine never names any of it; it plugs in through the executor and model traits.

pub mod agenda;
mod arguments;
mod booking;
mod calendar;
mod changes;
mod confirmation;
mod feeds;
pub mod invitation;
mod lookup;
mod mail;
mod notify;
pub mod office;
mod offline;
mod outbox;
pub mod reminders;
mod review;
mod update;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use async_trait::async_trait;
use serde_json::Value;

pub use agenda::Day;
pub use calendar::{Meeting, MeetingStatus};
pub use mail::Smtp;
pub use offline::Offline;
pub use outbox::Notice;

use self::agenda::Agenda;
use self::office::Office;
use crate::executor::{Executor, Explanation, Invocation, misrouted, require_write, typed};
use crate::skill::{Failure, Problem, Run, Skill};
use crate::support::clock::Clock;
use crate::support::data::Data;
use crate::support::db::Database;
use crate::support::text::Language;
use crate::trace::{CallRecord, PlanStep};

pub const BUILTINS: [&str; 7] = [
    "get_free_slots",
    "get_attendee_schedule",
    "create_meeting",
    "update_meeting",
    "cancel_meeting",
    "notify_attendees",
    "get_meeting_details",
];

pub struct Meetings {
    database: Database,
    office_file: PathBuf,
    smtp: Option<Smtp>,
    mail_locks: PathBuf,
    examples: OnceLock<Vec<String>>,
    pub clock: Clock,
}

impl Meetings {
    pub fn new(data_dir: &Path, office_file: PathBuf, smtp: Option<Smtp>, clock: Clock) -> Self {
        Self {
            database: Database::new(data_dir.join("calendar.db"), calendar::SCHEMA),
            office_file,
            smtp,
            mail_locks: data_dir.join("mail-locks"),
            examples: OnceLock::new(),
            clock,
        }
    }

    /// Read afresh each time, so that an edit needs no restart.
    pub fn office(&self) -> anyhow::Result<Office> {
        Office::load(&self.office_file)
    }

    /// Example requests that use the office's own rooms and people. They are worked out once.
    pub fn examples(&self) -> &[String] {
        self.examples
            .get_or_init(|| self.office().map(|office| office.examples()).unwrap_or_default())
    }

    /// All that a view of one day shows, after the `planned` steps.
    pub fn day(&self, planned: &[PlanStep], date: jiff::civil::Date) -> anyhow::Result<Day> {
        // Fetch the calendars before taking the database, so that a slow server blocks no call.
        let office = self.office()?;
        feeds::preload(office.calendars().map(|calendar| calendar.source));
        self.read(planned, |agenda| agenda.day(date))?
    }

    /// Looks at the calendar as it would be after the `planned` steps.
    pub fn read<T>(
        &self,
        planned: &[PlanStep],
        look: impl FnOnce(&Agenda) -> T,
    ) -> anyhow::Result<T> {
        let office = self.office()?;
        self.database
            .with(|connection| Ok(look(&Agenda::new(connection, &office, &self.clock, planned))))
    }

    /// Changes the calendar under its write lock. A failure leaves nothing half done.
    fn write<T>(&self, change: impl FnOnce(&Agenda) -> Result<T, Failure>) -> Result<T, Failure> {
        let (office, mut refusal) = (self.office()?, None);
        let outcome = self.database.transaction(|connection| {
            change(&Agenda::new(connection, &office, &self.clock, &[]))
                .map_err(|failure| anyhow::anyhow!(refusal.insert(failure).message.clone()))
        });
        outcome.map_err(|error| refusal.unwrap_or_else(|| error.into()))
    }
}

fn builtin(skill: &Skill) -> &str {
    if let Run::Builtin(name) = &skill.run { name } else { "" }
}

#[async_trait]
impl Executor for Meetings {
    fn review(&self, skill: &Skill, arguments: &mut Value) -> Vec<Problem> {
        // A broken office file is reported by the next stage.
        self.office()
            .map(|office| review::review(builtin(skill), arguments, &office, &self.clock))
            .unwrap_or_default()
    }

    fn check(
        &self,
        skill: &Skill,
        arguments: &Value,
        planned: &[PlanStep],
    ) -> Result<Option<String>, Failure> {
        let effect = self.read(planned, |agenda| match builtin(skill) {
            "create_meeting" => booking::check_booking(agenda, &typed(arguments)?).map(Some),
            "update_meeting" => update::check(agenda, &typed(arguments)?).map(Some),
            "cancel_meeting" => booking::check_cancellation(agenda, &typed(arguments)?).map(Some),
            "notify_attendees" => {
                notify::describe(agenda, &typed(arguments)?, self.smtp.as_ref()).map(Some)
            }
            _ => Ok(None),
        })??;
        effect.map(|effect| require_write(skill).map(|()| effect)).transpose()
    }

    fn explain(&self, skill: &Skill, arguments: &Value, said: Option<&str>) -> Option<Explanation> {
        let smtp = self.smtp.as_ref();
        self.read(&[], |agenda| {
            confirmation::explain(agenda, builtin(skill), arguments, said, smtp)
        })
        .ok()?
        .ok()
    }

    fn changes(&self, skill: &Skill, call: &CallRecord, language: Language) -> Option<Vec<String>> {
        self.read(&[], |agenda| changes::of(agenda, builtin(skill), call, language)).ok()?
    }

    fn differs(&self, skill: &Skill, call: &CallRecord, said: &str) -> bool {
        let differs = self.read(&[], |agenda| {
            changes::meeting_of(agenda, builtin(skill), call).is_some_and(|meeting| {
                !confirmation::differences(agenda, &meeting, said, builtin(skill)).is_empty()
            })
        });
        differs.unwrap_or_default()
    }

    fn are_related(&self, skill: &Skill, earlier: &CallRecord, call: &CallRecord) -> Option<bool> {
        if builtin(skill) != "create_meeting" {
            return None;
        }
        let (first, second) = (typed(&earlier.arguments).ok()?, typed(&call.arguments).ok()?);
        let is_same_turn = earlier.turn == call.turn;
        self.read(&[], |agenda| confirmation::are_related(agenda, &first, &second, is_same_turn))
            .ok()
    }

    async fn execute(&self, call: &Invocation<'_>) -> Result<Data, Failure> {
        let arguments = call.arguments;
        let data = match builtin(call.skill) {
            "get_free_slots" => {
                self.read(call.planned, |agenda| lookup::free_slots(agenda, &typed(arguments)?))?
            }
            "get_attendee_schedule" => {
                self.read(call.planned, |agenda| lookup::schedule(agenda, &typed(arguments)?))?
            }
            "get_meeting_details" => {
                self.read(call.planned, |agenda| lookup::details(agenda, &typed(arguments)?))?
            }
            "create_meeting" => {
                self.write(|agenda| booking::book(agenda, &typed(arguments)?, call.key))
            }
            "update_meeting" => {
                self.write(|agenda| update::change(agenda, &typed(arguments)?, call.key))
            }
            "cancel_meeting" => {
                self.write(|agenda| booking::cancel(agenda, &typed(arguments)?, call.key))
            }
            "notify_attendees" => {
                notify::notify(self, &typed(arguments)?, call.key, call.log).await
            }
            _ => Err(misrouted(call.skill)),
        };
        data.map(Data::from)
    }
}
