//! A file of JSON values, read a line at a time, so that its size does not matter.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::support::{files, foreign, formats, limits, lock};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

trait Seekable: Read + Seek + Send {}
impl<T: Read + Seek + Send> Seekable for T {}

pub struct Lines {
    source: Mutex<Box<dyn Seekable>>,
    /// Why a file that is not JSON Lines could not be read to its end.
    fault: Option<String>,
}

/// Where a line lies.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    start: u64,
    length: usize,
}

/// What a reader made of a line.
pub enum LineUse {
    Used,
    Unused,
    /// No more lines are wanted.
    Enough,
}

/// The lines that gave nothing.
#[derive(Clone, Default)]
pub struct SkippedLines {
    pub unused: usize,
    pub broken: usize,
    /// The first broken one's number and fault.
    pub fault: Option<String>,
    /// The last of the broken ones has no end yet, so it may still be being written.
    pub ends_open: bool,
}

impl SkippedLines {
    /// Counts the broken lines, apart from a last one that may still be being written.
    pub fn damaged(&self) -> usize {
        self.broken - usize::from(self.ends_open)
    }
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        if file.metadata()?.is_file() {
            if is_by_line(&file)? {
                return Ok(Self { source: Mutex::new(Box::new(file)), fault: None });
            }
            file.rewind()?;
        }
        let (lines, fault) = one_on_each_line(&files::read_all(file, limits::WHOLE_RECORDING)?);
        Ok(Self { source: Mutex::new(Box::new(Cursor::new(lines))), fault })
    }

    /// Gives each line to `take`, from the first. An error of syntax makes the line a broken one.
    pub fn scan(
        &self,
        mut take: impl FnMut(&str, Span) -> serde_json::Result<LineUse>,
    ) -> io::Result<SkippedLines> {
        let mut source = lock(&self.source);
        source.rewind()?;
        let mut reader = BufReader::with_capacity(1 << 16, &mut *source);
        let mut skipped = SkippedLines { fault: self.fault.clone(), ..SkippedLines::default() };
        let (mut bytes, mut start) = (Vec::new(), 0);
        for number in 1usize.. {
            bytes.clear();
            let length = reader.read_until(b'\n', &mut bytes)?;
            if length == 0 {
                break;
            }
            let span = Span { start, length };
            start += length as u64;
            let fault = match str::from_utf8(content(&bytes)) {
                Ok("") => continue,
                Ok(line) => match take(line, span) {
                    Ok(LineUse::Used) => continue,
                    Ok(LineUse::Enough) => break,
                    Err(error) if serde_json::from_str::<IgnoredAny>(line).is_err() => {
                        formats::json_cause(&error)
                    }
                    Ok(LineUse::Unused) | Err(_) => {
                        skipped.unused += 1;
                        continue;
                    }
                },
                Err(_) => "the text is not UTF-8".to_owned(),
            };
            skipped.broken += 1;
            skipped.fault.get_or_insert_with(|| format!("line {number}: {fault}"));
            skipped.ends_open = bytes.starts_with(b"{") && !bytes.ends_with(b"\n");
        }
        Ok(skipped)
    }

    /// A line that [`Self::scan`] has passed. It is null if the file has since been cut short.
    pub fn value(&self, span: Span) -> Value {
        let (mut source, mut bytes) = (lock(&self.source), vec![0; span.length]);
        let read =
            source.seek(SeekFrom::Start(span.start)).and_then(|_| source.read_exact(&mut bytes));
        let line = read.ok().and_then(|()| str::from_utf8(content(&bytes)).ok());
        line.and_then(|line| foreign::json(line).ok()).unwrap_or_default()
    }
}

fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii()
}

/// Whether one of the first lines is a whole object, and not a part of a larger value.
fn is_by_line(file: &File) -> io::Result<bool> {
    let mut tried = 0;
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        let text = content(&line);
        if text.is_empty() {
            continue;
        }
        let is_inner = tried > 0 && !line.starts_with(b"{");
        if !is_inner && text.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(text).is_ok()
        {
            return Ok(true);
        }
        tried += 1;
        if tried == 3 || text == b"[" || text.starts_with(b"[{") {
            break;
        }
    }
    Ok(false)
}

/// Indented values, or lists of them, as JSON Lines. What cannot be read follows as it is.
fn one_on_each_line(source: &str) -> (String, Option<String>) {
    let mut lines = String::with_capacity(source.len());
    let mut values = serde_json::Deserializer::from_str(source).into_iter::<&RawValue>();
    while let Some(value) = values.next() {
        match value {
            Ok(value) => {
                let listed = serde_json::from_str::<Vec<&RawValue>>(value.get());
                for entry in listed.unwrap_or_else(|_| vec![value]) {
                    lines.extend([&entry.get().replace('\n', " "), "\n"]);
                }
            }
            Err(error) => {
                let rest = &source[values.byte_offset()..];
                lines.push_str(&if error.is_eof() { rest.replace('\n', " ") } else { rest.into() });
                let fault =
                    formats::at_line(source, error.line().max(1), &formats::json_cause(&error));
                return (lines, Some(fault.to_string()));
            }
        }
    }
    (lines, None)
}
