//! Reading users' files, and writing ours privately and whole.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::limits;

/// Reads text with `\n` line ends. The error gives the cause and leaves the path to the caller.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    read_all(File::open(path)?, limit)
}

pub fn read_all(file: impl Read, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        bail!("the file is over {}", limits::describe(limit));
    }
    let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
    if damaged {
        let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        bail!("line {line}: the text is not UTF-8; save the file as UTF-8");
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Reads and parses a user's file. Any error starts with its path.
pub fn load<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    read_text(path, limits::INPUT_FILE)
        .and_then(|text| parse(&text))
        .with_context(|| path.display().to_string())
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Opens a file for appending, creating it and its folder for the owner alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    create_private_dir(folder_of(path))?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).read(true).append(true).open(path)
}

/// Replaces a file in one step, so that a crash leaves the old content or the new.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace_in_pieces(path, [content])
}

pub fn replace_in_pieces(path: &Path, pieces: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()> {
    let write = || -> Result<()> {
        // Write through a symlink, not over it.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        create_private_dir(folder_of(&path))?;
        draft(&path, pieces)?.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A file beside `path`, with its permissions, that is ready to take its place.
pub(super) fn draft(
    path: &Path,
    pieces: impl IntoIterator<Item: AsRef<[u8]>>,
) -> Result<tempfile::NamedTempFile> {
    let mut draft = tempfile::NamedTempFile::new_in(folder_of(path))?;
    pieces.into_iter().try_for_each(|piece| draft.write_all(piece.as_ref()))?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_data()?;
    Ok(draft)
}

/// Writes a file that the user named, refusing to overwrite one.
pub fn create_new(path: &Path, content: &str) -> Result<()> {
    fs::create_dir_all(folder_of(path))
        .and_then(|()| File::create_new(path)?.write_all(content.as_bytes()))
        .with_context(|| format!("cannot create {}", path.display()))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// With the home folder in place of a leading `~`.
pub fn with_home(path: &str) -> PathBuf {
    let inside = Path::new(path).strip_prefix("~").ok();
    inside.and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or_else(|| path.into())
}

pub fn too_new(found: u32, known: u32) -> String {
    format!(
        "it has format version {found}, from a newer Skilldeck (this one reads version {known}); upgrade to open it"
    )
}

pub fn check_version(found: Option<u32>, known: u32) -> Result<()> {
    found.filter(|found| *found > known).map_or(Ok(()), |found| Err(anyhow!(too_new(found, known))))
}

const RECORD_VERSION: u32 = 1;

/// Reads one of our small JSON records. One that is missing is empty.
pub fn read_record<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    if !path.exists() {
        return Ok(T::default());
    }
    load(path, |text| {
        let value: serde_json::Value = serde_json::from_str(text)?;
        check_version(value["version"].as_u64().map(|version| version as u32), RECORD_VERSION)?;
        Ok(serde_json::from_value(value)?)
    })
}

pub fn write_record(path: &Path, record: &impl Serialize) -> Result<()> {
    let mut value = serde_json::to_value(record)?;
    value["version"] = RECORD_VERSION.into();
    replace(path, format!("{value:#}\n"))
}
