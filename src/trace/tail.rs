//! Reads a trace file as far as it has been written, and can read on from there.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};

use super::event::Event;
use super::format::TraceReader;

pub struct Tail {
    file: BufReader<File>,
    reader: TraceReader,
    /// The start of a line whose end has not been written.
    line: Vec<u8>,
    lines: usize,
    /// Where the last complete line ends.
    pub(super) whole_bytes: u64,
}

impl Tail {
    pub fn open(path: &Path) -> Result<Self> {
        let (reader, line, lines, whole_bytes) = Default::default();
        Ok(Self { file: BufReader::new(File::open(path)?), reader, line, lines, whole_bytes })
    }

    pub fn next_event(&mut self) -> Result<Option<Event>> {
        self.file.read_until(b'\n', &mut self.line)?;
        if !self.line.ends_with(b"\n") {
            return Ok(None);
        }
        let line = std::mem::take(&mut self.line);
        self.lines += 1;
        self.whole_bytes += line.len() as u64;
        let event = self.reader.event(&String::from_utf8_lossy(&line));
        event.map(Some).with_context(|| format!("line {}", self.lines))
    }
}
