//! One row for each message to each person, whether it is mailed or only stored.

use anyhow::Result;
use rusqlite::{Connection, Params, params};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NoticeStatus {
    Waiting,
    /// The mail server was given the notice, and has not answered.
    Unknown,
    Sent,
    /// The notice is only in the local outbox.
    Stored,
    Failed,
}

impl std::fmt::Display for NoticeStatus {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Notice {
    #[serde(skip)]
    pub id: i64,
    /// The key of the call that first addressed these people.
    #[serde(skip)]
    pub batch: String,
    pub meeting_id: String,
    pub to: String,
    pub channel: String,
    pub method: String,
    /// The meeting's sequence number when this notice was written.
    pub sequence: u32,
    pub subject: String,
    pub body: String,
    pub status: NoticeStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The key of the call that last tried to send it.
    #[serde(skip)]
    pub key: String,
}

impl Notice {
    /// The caller's message, which follows the subject and the place in the body.
    pub fn note(&self) -> Option<&str> {
        self.body.splitn(3, "\n\n").nth(2).map(str::trim)
    }
}

pub fn select(
    connection: &Connection,
    condition: &str,
    values: impl Params,
) -> Result<Vec<Notice>> {
    type NoticeColumns = (
        i64,
        String,
        String,
        String,
        String,
        String,
        String,
        String,
        String,
        Option<String>,
        String,
        u32,
    );
    let read = |row: rusqlite::Result<NoticeColumns>| {
        let (
            id,
            batch,
            meeting_id,
            to,
            channel,
            method,
            subject,
            body,
            status,
            error,
            key,
            sequence,
        ) = row?;
        Ok(Notice {
            id,
            batch,
            meeting_id,
            to,
            channel,
            method,
            subject,
            body,
            status: serde_json::from_value(status.into())?,
            error,
            key,
            sequence,
        })
    };
    connection
        .prepare(&format!("SELECT * FROM outbox WHERE {condition} ORDER BY id"))?
        .query_map(values, |row| row.try_into())?
        .map(read)
        .collect()
}

/// Stores a notice, giving it an id if it is new.
pub fn save(connection: &Connection, notice: &mut Notice) -> Result<()> {
    let Notice {
        id,
        batch,
        meeting_id,
        to,
        channel,
        method,
        subject,
        body,
        status,
        error,
        key,
        sequence,
    } = &*notice;
    let values = params![
        (*id > 0).then_some(id),
        batch,
        meeting_id,
        to,
        channel,
        method,
        subject,
        body,
        status.to_string(),
        error,
        key,
        sequence
    ];
    connection.execute(
        "INSERT OR REPLACE INTO outbox VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        values,
    )?;
    notice.id = connection.last_insert_rowid();
    Ok(())
}
