//! The reminder skills.

use std::path::Path;

use anyhow::Result;
use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, Params, params};
use serde_json::{Value, json};

use crate::executor::{Executor, Explanation, Invocation, misrouted, require_write};
use crate::skill::{ErrorCode, Failure, Problem, Run, Skill};
use crate::support::clock::{self, Clock};
use crate::support::data::Data;
use crate::support::db::Database;
use crate::support::text::{self, Language};
use crate::trace::{CallRecord, Fact, PlanStep, StandIn};

pub const BUILTINS: [&str; 3] = ["schedule_reminder", "list_reminders", "cancel_reminder"];

const SCHEMA: &[&str] = &["
    CREATE TABLE reminders (
        number INTEGER PRIMARY KEY,
        message TEXT NOT NULL,
        due INTEGER NOT NULL,
        state TEXT NOT NULL CHECK (state IN ('waiting', 'fired', 'cancelled')),
        request_key TEXT NOT NULL UNIQUE
    );
"];

pub struct Reminders {
    database: Database,
    clock: Clock,
}

pub struct Reminder {
    id: String,
    pub message: String,
    pub due: Timestamp,
}

fn select(connection: &Connection, statement: &str, values: impl Params) -> Result<Vec<Reminder>> {
    let read = |row: rusqlite::Result<(i64, String, i64)>| {
        let (number, message, due) = row?;
        Ok(Reminder { id: format!("R-{number}"), message, due: Timestamp::from_second(due)? })
    };
    connection.prepare(statement)?.query_map(values, |row| row.try_into())?.map(read).collect()
}

impl Reminders {
    pub fn new(data_dir: &Path, clock: Clock) -> Self {
        Self { database: Database::new(data_dir.join("reminders.db"), SCHEMA), clock }
    }

    /// The reminders that have not fired yet, soonest first.
    pub fn waiting(&self) -> Result<Vec<Reminder>> {
        if !self.database.exists() {
            return Ok(Vec::new());
        }
        self.database.with(|connection| {
            select(
                connection,
                "SELECT number, message, due FROM reminders WHERE state = 'waiting' ORDER BY due",
                [],
            )
        })
    }

    /// Returns the reminders that are due. Each is returned once, even if several workbenches are open.
    pub fn fire(&self) -> Result<Vec<Reminder>> {
        let now = self.clock.now().timestamp();
        if self.waiting()?.iter().all(|reminder| reminder.due > now) {
            return Ok(Vec::new());
        }
        let update = "UPDATE reminders SET state = 'fired' WHERE state = 'waiting' AND due <= ? RETURNING number, message, due";
        self.database.with(|connection| select(connection, update, [now.as_second()]))
    }

    fn due(&self, arguments: &Value) -> Option<Timestamp> {
        let delayed = || {
            self.clock
                .now()
                .timestamp()
                .checked_add(SignedDuration::try_from_mins(arguments["in_minutes"].as_i64()?)?)
                .ok()
        };
        arguments["remind_at"].as_str().map_or_else(delayed, |time| time.parse().ok())
    }

    fn find(&self, arguments: &Value) -> Result<Reminder, Failure> {
        let id = text::plain(&arguments["reminder_id"]);
        let found = self
            .waiting()?
            .into_iter()
            .find(|reminder| reminder.id.eq_ignore_ascii_case(id.trim()));
        found.ok_or_else(|| {
            Failure::new(
                ErrorCode::NotFound,
                format!("No reminder `{}` is waiting.", text::clip(&id, 80)),
            )
        })
    }

    fn describe(&self, due: Timestamp, message: &str) -> String {
        format!("{}: {}", self.clock.local(due).strftime("%a %-d %b %H:%M"), text::squeeze(message))
    }

    fn to_json(&self, reminder: &Reminder) -> Value {
        json!({"reminder_id": reminder.id, "remind_at": self.clock.iso(reminder.due), "message": reminder.message})
    }
}

fn runs(skill: &Skill, builtin: &str) -> bool {
    matches!(&skill.run, Run::Builtin(name) if name == builtin)
}

#[async_trait]
impl Executor for Reminders {
    fn review(&self, skill: &Skill, arguments: &mut Value) -> Vec<Problem> {
        let (code, message) = match (arguments.get("remind_at"), arguments.get("in_minutes")) {
            _ if !runs(skill, "schedule_reminder") => return Vec::new(),
            (None, None) => {
                (ErrorCode::MissingRequiredParameter, "is required, unless `in_minutes` is given")
            }
            (Some(_), Some(_)) => {
                (ErrorCode::ParamError, "cannot be given together with `in_minutes`")
            }
            (Some(_), None)
                if self.due(arguments).is_some_and(|due| due < self.clock.now().timestamp()) =>
            {
                (ErrorCode::RangeError, "is in the past")
            }
            _ => return Vec::new(),
        };
        vec![Problem::new(
            code,
            "remind_at",
            arguments.get("remind_at"),
            message,
            "a time to come, or `in_minutes`",
        )]
    }

    fn check(
        &self,
        skill: &Skill,
        arguments: &Value,
        _planned: &[PlanStep],
    ) -> Result<Option<String>, Failure> {
        if runs(skill, "list_reminders") {
            return Ok(None);
        }
        require_write(skill)?;
        if runs(skill, "schedule_reminder") {
            return Ok(self.due(arguments).map(|due| {
                format!(
                    "Reminds you on {}",
                    self.describe(due, &text::plain(&arguments["message"]))
                )
            }));
        }
        match StandIn::whole(&arguments["reminder_id"]) {
            Some(stand_in) => Ok(Some(format!("Deletes the reminder of step {}", stand_in.step))),
            None => self.find(arguments).map(|reminder| {
                Some(format!(
                    "Deletes the reminder for {}",
                    self.describe(reminder.due, &reminder.message)
                ))
            }),
        }
    }

    fn explain(
        &self,
        skill: &Skill,
        arguments: &Value,
        _said: Option<&str>,
    ) -> Option<Explanation> {
        let (due, message) = match runs(skill, "schedule_reminder") {
            true => (self.due(arguments)?, text::plain(&arguments["message"])),
            false => self.find(arguments).ok().map(|reminder| (reminder.due, reminder.message))?,
        };
        let due = self.clock.local(due);
        let facts = vec![
            Fact::new("Reminder", message),
            Fact::new("Day", clock::spell_day(due.date(), self.clock.now().date())),
            Fact::new("Time", due.strftime("%H:%M").to_string()),
        ];
        Some(Explanation { facts, ..Explanation::default() })
    }

    fn changes(&self, skill: &Skill, call: &CallRecord, language: Language) -> Option<Vec<String>> {
        let id = call.raw_data().filter(|_| call.is_in_effect())?["reminder_id"].as_str()?;
        let query = "SELECT number, message, due FROM reminders WHERE 'R-' || number = ?";
        let reminder =
            self.database.with(|connection| select(connection, query, [id])).ok()?.pop()?;
        let due = clock::name_time(reminder.due, &self.clock, language);
        let message = text::clip(&text::squeeze(&reminder.message), 80);
        let verb = match runs(skill, "schedule_reminder") {
            true => language.pick("set a", "设置了"),
            false => language.pick("deleted the", "删除了"),
        };
        Some(vec![language.pick(
            format!("{verb} reminder for {due}, “{message}”"),
            format!("{verb} {due} 的提醒“{message}”"),
        )])
    }

    async fn execute(&self, call: &Invocation<'_>) -> Result<Data, Failure> {
        if runs(call.skill, "list_reminders") {
            return Ok(
                json!({"items": self.waiting()?.iter().map(|reminder| self.to_json(reminder)).collect::<Vec<_>>()}).into(),
            );
        }
        if runs(call.skill, "cancel_reminder") {
            let id = self.find(call.arguments)?.id;
            self.database.with(|connection| {
                Ok(connection.execute(
                    "UPDATE reminders SET state = 'cancelled' WHERE 'R-' || number = ?",
                    [&id],
                )?)
            })?;
            return Ok(json!({"reminder_id": id, "status": "CANCELLED"}).into());
        }
        let due = self.due(call.arguments).ok_or_else(|| misrouted(call.skill))?;
        // A retry with the same idempotency key returns the first reminder.
        let insert = "INSERT INTO reminders VALUES (NULL, ?, ?, 'waiting', ?) ON CONFLICT DO UPDATE SET state = state RETURNING number, message, due";
        let stored = self.database.with(|connection| {
            select(
                connection,
                insert,
                params![text::plain(&call.arguments["message"]), due.as_second(), call.key],
            )
        })?;
        Ok(stored.first().map(|reminder| self.to_json(reminder)).unwrap_or_default().into())
    }
}
