//! A trace file with its one writer, which others may read meanwhile.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::support::files;

pub struct TraceFile {
    file: File,
    _lock: File,
}

/// A lock on Windows keeps readers out too, so there it is on an empty file beside the trace.
fn lock_of(path: &Path) -> PathBuf {
    if cfg!(windows) { path.with_extension("lock") } else { path.to_owned() }
}

impl TraceFile {
    /// Fails with `WouldBlock` while another process writes it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let lock = files::open_private(&lock_of(path))?;
        lock.try_lock()?;
        Ok(Self { file: files::open_private(path)?, _lock: lock })
    }

    pub fn has_writer(path: &Path) -> bool {
        let lock = File::open(lock_of(path));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Appends a line in one unbuffered write, so that killing the process can cut only the last
    /// line.
    pub fn append(&mut self, line: &[u8]) -> io::Result<()> {
        self.file.write_all(line)
    }
}
