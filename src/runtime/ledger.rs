//! The idempotency keys of writes, shared by every process on one data folder.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;

use crate::support::db::Database;
use crate::support::process;
use crate::trace::{CallRecord, Origin};

const SCHEMA: &[&str] = &["
    CREATE TABLE writes (
        skill TEXT NOT NULL,
        key TEXT NOT NULL,
        arguments TEXT NOT NULL,
        proposed TEXT,
        state TEXT NOT NULL CHECK (state IN ('running', 'done', 'unknown')),
        result TEXT,
        process INTEGER NOT NULL,
        deadline INTEGER NOT NULL
    );
    CREATE UNIQUE INDEX one_write_per_key ON writes (skill, key);
"];

pub struct Ledger(Database);

pub struct Write<'a> {
    pub skill: &'a str,
    pub key: &'a str,
    pub arguments: &'a Value,
    pub proposed: Option<&'a Value>,
    /// Whether this is a step. A step with an unknown outcome is still the same write after its
    /// arguments are edited.
    pub is_step: bool,
}

/// What a key has been used for.
pub enum KeyUse {
    Free,
    /// A process is still running a write with this key.
    Running,
    Done(Value),
    Unknown,
    OtherArguments(Value),
}

impl Ledger {
    pub fn new(data_dir: &Path) -> Self {
        Self(Database::new(data_dir.join("writes.db"), SCHEMA))
    }

    /// Checks that the file can be opened.
    pub fn verify(&self) -> Result<()> {
        self.0.with(|_| Ok(()))
    }

    pub fn look_up(&self, write: &Write) -> Result<KeyUse> {
        if !self.0.exists() {
            return Ok(KeyUse::Free);
        }
        self.0.with(|connection| key_use(connection, write))
    }

    /// Takes the key and returns `Free`, or says what it is used for.
    pub fn claim(&self, write: &Write, timeout: Duration, resend: bool) -> Result<KeyUse> {
        self.0.transaction(|connection| {
            match key_use(connection, write)? {
                KeyUse::Free => {}
                KeyUse::Unknown if resend => delete(connection, write)?,
                used => return Ok(used),
            }
            // The margin covers a wait for the database's lock.
            let deadline = Timestamp::now().as_second() + timeout.as_secs() as i64 + 60;
            connection.execute(
                "INSERT INTO writes (skill, key, arguments, proposed, state, process, deadline) VALUES (?, ?, ?, ?, 'running', ?, ?)",
                params![write.skill, write.key, write.arguments.to_string(), write.proposed.map(Value::to_string), std::process::id(), deadline],
            )?;
            Ok(KeyUse::Free)
        })
    }

    /// Records a write's data, or with `None` that its outcome is unknown.
    pub fn settle(&self, write: &Write, data: Option<&Value>) -> Result<()> {
        let state = if data.is_some() { "done" } else { "unknown" };
        let update = "UPDATE writes SET state = ?, result = ? WHERE skill = ? AND key = ?";
        self.0.with(|connection| {
            Ok(connection
                .execute(update, params![state, data.map(Value::to_string), write.skill, write.key])
                .map(drop)?)
        })
    }

    /// Frees the key of a write that certainly failed.
    pub fn release(&self, write: &Write) -> Result<()> {
        self.0.with(|connection| delete(connection, write))
    }
}

fn delete(connection: &Connection, write: &Write) -> Result<()> {
    connection
        .execute("DELETE FROM writes WHERE skill = ? AND key = ?", [write.skill, write.key])?;
    Ok(())
}

fn key_use(connection: &Connection, write: &Write) -> Result<KeyUse> {
    type Row = (String, Option<String>, String, Option<String>, u32, i64);
    let query = "SELECT arguments, proposed, state, result, process, deadline FROM writes WHERE skill = ? AND key = ?";
    let row = connection
        .query_row(query, [write.skill, write.key], |row| Row::try_from(row))
        .optional()?;
    let Some((arguments, proposed, state, result, owner, deadline)) = row else {
        return Ok(KeyUse::Free);
    };
    let arguments: Value = serde_json::from_str(&arguments)?;
    let proposed: Option<Value> = proposed.as_deref().map(serde_json::from_str).transpose()?;
    let is_same = arguments == *write.arguments
        || proposed.as_ref() == Some(write.arguments)
        || write.is_step && result.is_none();
    Ok(match result {
        _ if !is_same => KeyUse::OtherArguments(arguments),
        Some(data) => KeyUse::Done(serde_json::from_str(&data)?),
        None if state == "running"
            && process::is_running(owner)
            && Timestamp::now().as_second() < deadline =>
        {
            KeyUse::Running
        }
        None => KeyUse::Unknown,
    })
}

pub fn write_of(call: &CallRecord) -> Option<Write<'_>> {
    Some(Write {
        skill: &call.skill,
        key: call.key.as_deref()?,
        arguments: &call.arguments,
        proposed: call.proposed.as_ref(),
        is_step: matches!(call.origin, Origin::Workflow { .. } | Origin::Plan { .. }),
    })
}
