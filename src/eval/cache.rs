//! Model replies, kept by the exact request that got them.

use std::path::Path;

use rusqlite::OptionalExtension;
use serde_json::json;

use crate::model::{Client, Outgoing};
use crate::support::db::Database;
use crate::support::{fingerprint, secrets};
use crate::wire::{ModelError, Reply};

const SCHEMA: &[&str] = &["CREATE TABLE replies (request TEXT PRIMARY KEY, reply TEXT NOT NULL);"];

pub struct ReplyCache(Database);

impl ReplyCache {
    pub fn new(cache_dir: &Path) -> Self {
        Self(Database::new(cache_dir.join("replies.db"), SCHEMA))
    }

    /// The reply, and whether it was cached. Each `repeat` is a sample of its own. Failures are not kept.
    pub async fn reply(
        &self,
        model: &Client,
        request: &Outgoing,
        repeat: usize,
    ) -> Result<(Reply, bool), ModelError> {
        let server = &model.endpoint;
        let asked = json!([server.base_url.as_str(), server.body, request.encoded.body, repeat]);
        let key = fingerprint(asked.to_string());
        // A cache that cannot be used only costs time.
        let known = self.0.with(|connection| {
            Ok(connection
                .query_row("SELECT reply FROM replies WHERE request = ?", [&key], |row| {
                    row.get::<_, String>(0)
                })
                .optional()?)
        });
        if let Some(reply) = known.ok().flatten().and_then(|json| serde_json::from_str(&json).ok())
        {
            return Ok((reply, true));
        }
        let reply =
            secrets::redact_within(Reply { raw: String::new(), ..model.sample(request).await? })
                .unwrap_or_default();
        let _ = self.0.with(|connection| {
            Ok(connection.execute(
                "INSERT OR REPLACE INTO replies VALUES (?, ?)",
                [key, json!(reply).to_string()],
            )?)
        });
        Ok((reply, false))
    }
}
