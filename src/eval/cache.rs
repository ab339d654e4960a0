//! Model replies, kept by the exact request that got them.

use std::path::Path;

use serde_json::json;

use crate::support::db::Database;
use crate::support::secrets;
use crate::wire::Reply;

const SCHEMA: &[&str] = &["CREATE TABLE replies (request TEXT PRIMARY KEY, reply TEXT NOT NULL);"];

/// The stored replies. Errors are ignored, because a cache that does not work only costs time.
pub struct ReplyCache(Database);

impl ReplyCache {
    pub fn new(cache_dir: &Path) -> Self {
        Self(Database::new(cache_dir.join("replies.db"), SCHEMA))
    }

    pub fn get(&self, key: &str) -> Option<Reply> {
        let query = "SELECT reply FROM replies WHERE request = ?";
        let json: String = self
            .0
            .with(|connection| Ok(connection.query_row(query, [key], |row| row.get(0))?))
            .ok()?;
        serde_json::from_str(&json).ok()
    }

    /// Stores the reply, and returns the one that a later run will find. If a request has two, the
    /// first wins.
    pub fn keep(&self, key: &str, reply: Reply) -> Reply {
        let reply =
            secrets::redact_within(Reply { raw: String::new(), ..reply }).unwrap_or_default();
        let row = [key, &json!(reply).to_string()];
        let insert = "INSERT OR IGNORE INTO replies VALUES (?, ?)";
        match self.0.with(|connection| Ok(connection.execute(insert, row)?)) {
            Ok(0) => self.get(key).unwrap_or(reply),
            _ => reply,
        }
    }
}
