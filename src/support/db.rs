//! Versioned SQLite files that many processes may open at once.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, TransactionBehavior};

use super::{files, lock};

/// A database that is opened, and brought up to date, when it is first used.
pub struct Database {
    path: PathBuf,
    /// Entry `n` takes the schema from version `n` to `n + 1`. Released entries never change.
    migrations: &'static [&'static str],
    is_synced: bool,
    connection: Mutex<Option<Connection>>,
}

impl Database {
    pub fn new(path: PathBuf, migrations: &'static [&'static str]) -> Self {
        Self { path, migrations, is_synced: true, connection: Mutex::new(None) }
    }

    /// For data that a power cut may lose.
    pub fn unsynced(self) -> Self {
        Self { is_synced: false, ..self }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.connected(|connection| work(connection))
    }

    /// Takes the write lock first, so that what `work` reads still holds when it writes.
    pub fn transaction<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.connected(|connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }

    fn connected<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        // Another process may hold the lock for long, so the worker's other tasks move on first.
        let result = tokio::task::block_in_place(|| match &mut *lock(&self.connection) {
            Some(connection) => work(connection),
            slot => open(&self.path, self.migrations, self.is_synced)
                .and_then(|connection| work(slot.insert(connection))),
        });
        result.with_context(|| format!("cannot use {}", self.path.display()))
    }
}

// The rollback journal is kept on purpose: switching a new file to WAL can fail with "locked"
// whatever the busy time-out, when several processes start at once.
fn open(path: &Path, migrations: &[&str], is_synced: bool) -> Result<Connection> {
    if !path.exists() {
        files::open_private(path)?;
    }
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    if !is_synced {
        connection.pragma_update(None, "synchronous", "OFF")?;
    }
    if version(&connection, migrations)? < migrations.len() {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in &migrations[version(&transaction, migrations)?..] {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
        transaction.commit()?;
    }
    Ok(connection)
}

fn version(connection: &Connection, migrations: &[&str]) -> Result<usize> {
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if found as usize > migrations.len() {
        bail!(files::too_new(found, migrations.len() as u32));
    }
    Ok(found as usize)
}
