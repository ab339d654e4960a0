//! The skill log on disk: a file a day, kept for two weeks, and readable by its owner alone.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use tracing_appender::rolling::{Builder, RollingFileAppender, Rotation};
use tracing_subscriber::prelude::*;

use super::Setup;
use crate::support::files;

/// A log that only its owner can read. The appender creates each day's file readable by everyone,
/// so we restrict the file before writing to it.
struct PrivateLog {
    appender: RollingFileAppender,
    folder: PathBuf,
    day: i64,
}

impl PrivateLog {
    fn make_private(&self) -> io::Result<()> {
        #[cfg(unix)]
        for entry in self.folder.read_dir()?.flatten().filter(|entry| entry.path().is_file()) {
            std::fs::set_permissions(
                entry.path(),
                std::os::unix::fs::PermissionsExt::from_mode(0o600),
            )?;
        }
        Ok(())
    }
}

impl Write for PrivateLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let today = jiff::Timestamp::now().as_second() / 86_400;
        if std::mem::replace(&mut self.day, today) != today {
            // An empty write makes the appender create the new day's file.
            self.appender.write(b"").and_then(|_| self.make_private())?;
        }
        self.appender.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.appender.flush()
    }
}

pub fn start_logging(setup: &Setup) -> Result<()> {
    let folder = setup.data_dir.join("logs");
    files::create_private_dir(&folder)?;
    let appender = Builder::new()
        .rotation(Rotation::DAILY)
        .filename_prefix("skilldeck")
        .filename_suffix("log")
        .max_log_files(14)
        .build(&folder)?;
    let file = PrivateLog { appender, folder, day: 0 };
    file.make_private()?;
    // We log only our own events, because other crates could log request headers.
    let only_ours =
        tracing_subscriber::filter::Targets::new().with_target("skilldeck", tracing::Level::INFO);
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(Mutex::new(file))
        .with_target(false)
        .log_internal_errors(false);
    Ok(tracing_subscriber::registry().with(layer).with(only_ours).try_init()?)
}
