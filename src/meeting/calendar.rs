//! The calendar's rows.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Params, params};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::clock::Clock;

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
"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Confirmed,
    Pending,
    Cancelled,
    /// Only in a dry run; never stored.
    Planned,
}

impl std::fmt::Display for Status {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug)]
pub struct Meeting {
    pub id: String,
    /// Unique beyond this calendar, for invitations.
    pub uid: String,
    pub title: String,
    pub room: String,
    pub start: Timestamp,
    pub end: Timestamp,
    pub attendees: Vec<String>,
    pub status: Status,
}

pub const STANDING_PREFIX: &str = "S-";

impl Meeting {
    pub fn is_live(&self) -> bool {
        self.status != Status::Cancelled
    }

    pub fn is_standing(&self) -> bool {
        self.id.starts_with(STANDING_PREFIX)
    }

    pub fn overlaps(&self, start: Timestamp, end: Timestamp) -> bool {
        self.start < end && start < self.end
    }

    /// "14:00–15:00"
    pub fn hours(&self, clock: &Clock) -> String {
        format!(
            "{}–{}",
            clock.local(self.start).strftime("%H:%M"),
            clock.local(self.end).strftime("%H:%M")
        )
    }

    /// "A201, Tue 4 Jun 14:00–15:00"
    pub fn place_and_time(&self, clock: &Clock) -> String {
        let start = clock.local(self.start);
        let day = start.strftime(if start.year() == clock.now().year() {
            "%a %-d %b"
        } else {
            "%a %-d %b %Y"
        });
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
    type Row = (String, String, String, String, i64, i64, String, String);
    let mut query = connection.prepare_cached(&format!("SELECT id, uid, title, room, starts, ends, attendees, status FROM meetings WHERE {condition}"))?;
    let read = |row: rusqlite::Result<Row>| {
        let (id, uid, title, room, start, end, attendees, status) = row?;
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
        })
    };
    query.query_map(values, |row| row.try_into())?.map(read).collect()
}

pub fn next_id(connection: &Connection) -> Result<String> {
    let booked: u32 =
        connection.query_row("SELECT count(booking_key) FROM meetings", [], |row| row.get(0))?;
    Ok(format!("M-{}", 1001 + booked))
}

pub fn insert(connection: &Connection, meeting: &Meeting, booking_key: Option<&str>) -> Result<()> {
    let Meeting { id, uid, title, room, start, end, attendees, status } = meeting;
    let values = params![
        id,
        uid,
        title,
        room,
        start.as_second(),
        end.as_second(),
        json!(attendees).to_string(),
        status.to_string(),
        booking_key
    ];
    connection.execute("INSERT INTO meetings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", values)?;
    Ok(())
}

pub fn mark_cancelled(connection: &Connection, meeting: &Meeting, key: &str) -> Result<()> {
    // One day of a standing meeting has no row until it is cancelled.
    if meeting.is_standing() {
        insert(connection, &Meeting { status: Status::Cancelled, ..meeting.clone() }, None)?;
    }
    connection.execute(
        "UPDATE meetings SET status = 'CANCELLED', cancellation_key = ? WHERE id = ?",
        [key, &meeting.id],
    )?;
    Ok(())
}
