//! The calendar's rows.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Params, params};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::office::Office;
use crate::support::clock::{self, Clock};

pub const SCHEMA: &[&str] = &["
    CREATE TABLE meetings (
        id TEXT PRIMARY KEY,
        uid TEXT NOT NULL,
        title TEXT NOT NULL,
        room TEXT NOT NULL,
        starts INTEGER NOT NULL,
        ends INTEGER NOT NULL,
        attendees TEXT NOT NULL,
        status TEXT NOT NULL CHECK (status IN ('CONFIRMED', 'PENDING', 'CANCELLED')),
        booking_key TEXT UNIQUE,
        cancellation_key TEXT
    );
    CREATE INDEX meetings_by_end ON meetings (ends);
    CREATE TRIGGER no_double_booking BEFORE INSERT ON meetings
    WHEN NEW.status != 'CANCELLED' AND EXISTS (
        SELECT 1 FROM meetings
        WHERE room = NEW.room AND status != 'CANCELLED' AND ends > NEW.starts AND starts < NEW.ends
    )
    BEGIN SELECT RAISE(ABORT, 'the room is taken'); END;
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY,
        batch TEXT NOT NULL,
        meeting_id TEXT NOT NULL,
        recipient TEXT NOT NULL,
        channel TEXT NOT NULL,
        method TEXT NOT NULL,
        subject TEXT NOT NULL,
        body TEXT NOT NULL,
        status TEXT NOT NULL,
        error TEXT,
        request_key TEXT NOT NULL
    );
", "
    ALTER TABLE meetings ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE meetings ADD COLUMN removed TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE outbox ADD COLUMN sequence INTEGER NOT NULL DEFAULT 0;
    UPDATE outbox SET sequence = 1 WHERE method = 'CANCEL';
    CREATE TABLE updates (request_key TEXT PRIMARY KEY);
    CREATE TRIGGER no_move_onto_another BEFORE UPDATE OF room, starts, ends ON meetings
    WHEN NEW.status != 'CANCELLED' AND EXISTS (
        SELECT 1 FROM meetings
        WHERE id != NEW.id AND room = NEW.room AND status != 'CANCELLED' AND ends > NEW.starts AND starts < NEW.ends
    )
    BEGIN SELECT RAISE(ABORT, 'the room is taken'); END;
"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum MeetingStatus {
    Confirmed,
    Pending,
    Cancelled,
    /// The meeting exists only in a dry run, and is never stored.
    Planned,
}

impl MeetingStatus {
    pub fn on_booking(office: &Office, room: &str) -> Self {
        match office.room(room).is_some_and(|room| room.needs_approval) {
            true => Self::Pending,
            false => Self::Confirmed,
        }
    }
}

impl std::fmt::Display for MeetingStatus {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Meeting {
    pub id: String,
    /// A globally unique id, which invitations carry.
    pub uid: String,
    pub title: String,
    pub room: String,
    pub start: Timestamp,
    pub end: Timestamp,
    pub attendees: Vec<String>,
    pub status: MeetingStatus,
    /// How many times it has been changed.
    pub revision: u32,
    /// Former attendees, each with the revision that took them out.
    pub removed: BTreeMap<String, u32>,
}

pub const STANDING_PREFIX: &str = "S-";

impl Meeting {
    pub fn is_live(&self) -> bool {
        self.status != MeetingStatus::Cancelled
    }

    pub fn is_standing(&self) -> bool {
        self.id.starts_with(STANDING_PREFIX)
    }

    /// The iCalendar `SEQUENCE`, which counts each change and the cancellation.
    pub fn sequence(&self) -> u32 {
        self.revision + u32::from(!self.is_live())
    }

    pub fn involves(&self, address: &str) -> bool {
        self.attendees.iter().any(|attendee| attendee == address)
    }

    pub fn has_place_of(&self, other: &Self) -> bool {
        (&self.room, self.start, self.end) == (&other.room, other.start, other.end)
    }

    pub fn overlaps(&self, start: Timestamp, end: Timestamp) -> bool {
        self.start < end && start < self.end
    }

    /// "14:00–15:00"
    pub fn hours(&self, clock: &Clock) -> String {
        clock.hours(self.start, self.end)
    }

    /// "A201, Tue 4 Jun 14:00–15:00"
    pub fn place_and_time(&self, clock: &Clock) -> String {
        let day = clock::name_day(clock.local(self.start).date(), clock.now().date());
        format!("{}, {day} {}", self.room, self.hours(clock))
    }

    pub fn to_json(&self, clock: &Clock) -> Value {
        json!({
            "meeting_id": self.id, "title": self.title, "room_id": self.room,
            "start_time": clock.iso(self.start), "end_time": clock.iso(self.end),
            "status": self.status, "attendees": self.attendees, "standing": self.is_standing(),
        })
    }
}

pub fn select(
    connection: &Connection,
    condition: &str,
    values: impl Params,
) -> Result<Vec<Meeting>> {
    type MeetingColumns = (String, String, String, String, i64, i64, String, String, u32, String);
    let mut query = connection.prepare_cached(&format!("SELECT id, uid, title, room, starts, ends, attendees, status, revision, removed FROM meetings WHERE {condition}"))?;
    let read = |row: rusqlite::Result<MeetingColumns>| {
        let (id, uid, title, room, start, end, attendees, status, revision, removed) = row?;
        let (start, end) = (Timestamp::from_second(start)?, Timestamp::from_second(end)?);
        Ok(Meeting {
            id,
            uid,
            title,
            room,
            start,
            end,
            attendees: serde_json::from_str(&attendees)?,
            status: serde_json::from_value(status.into())?,
            revision,
            removed: serde_json::from_str(&removed)?,
        })
    };
    query.query_map(values, |row| row.try_into())?.map(read).collect()
}

pub fn next_id(connection: &Connection) -> Result<String> {
    let booked: u32 =
        connection.query_row("SELECT count(booking_key) FROM meetings", [], |row| row.get(0))?;
    Ok(format!("M-{}", 1001 + booked))
}

/// Updates the meeting's row, or inserts one. A day of a standing meeting has no row until it is changed.
pub fn save(connection: &Connection, meeting: &Meeting) -> Result<()> {
    let Meeting { id, uid, title, room, start, end, attendees, status, revision, removed } =
        meeting;
    let values = params![
        id,
        uid,
        title,
        room,
        start.as_second(),
        end.as_second(),
        json!(attendees).to_string(),
        status.to_string(),
        revision,
        json!(removed).to_string()
    ];
    let update = "UPDATE meetings SET (uid, title, room, starts, ends, attendees, status, revision, removed) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) WHERE id = ?1";
    if connection.execute(update, values)? == 0 {
        connection.execute(
            "INSERT INTO meetings VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, ?, ?)",
            values,
        )?;
    }
    Ok(())
}

pub fn add(connection: &Connection, meeting: &Meeting, key: &str) -> Result<()> {
    save(connection, meeting)?;
    connection.execute("UPDATE meetings SET booking_key = ? WHERE id = ?", [key, &meeting.id])?;
    Ok(())
}

pub fn mark_cancelled(connection: &Connection, meeting: &Meeting, key: &str) -> Result<()> {
    save(connection, &Meeting { status: MeetingStatus::Cancelled, ..meeting.clone() })?;
    connection
        .execute("UPDATE meetings SET cancellation_key = ? WHERE id = ?", [key, &meeting.id])?;
    Ok(())
}

/// Stores a change's idempotency key, and returns whether the key is new.
pub fn is_first_use(connection: &Connection, key: &str) -> Result<bool> {
    Ok(connection.execute("INSERT OR IGNORE INTO updates VALUES (?)", [key])? == 1)
}
