//! The one way to change a file of the user's.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{files, limits};

/// How often a change starts again because another program wrote to the file meanwhile.
const ATTEMPTS: usize = 20;

/// Reads the file at the last moment, and replaces it with what `edit` makes of its text.
///
/// `edit` must refuse if the part that it changes is no longer as expected, or if its result would
/// not load. A missing file has an empty text, and is created for its owner alone.
pub fn change(path: &Path, mut edit: impl FnMut(&str) -> Result<String>) -> Result<()> {
    let mut attempt = || {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = files::folder_of(&real);
        fs::create_dir_all(folder)?;
        // Other Skilldecks wait their turn. Where a folder cannot be locked, the comparison below remains.
        let _turn = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
        for _ in 0..ATTEMPTS {
            let (old, new) = rewritten(&real, &mut edit)?;
            if new == old {
                return Ok(());
            }
            // An append cannot lose the lines that another program is appending too.
            if let Some(added) = new.strip_prefix(&old[..]) {
                return append(&real, added);
            }
            let draft = files::draft(&real, [&new])?;
            if bytes_of(&real)? == old {
                draft.persist(&real)?;
                return Ok(());
            }
        }
        bail!("another program keeps changing it")
    };
    attempt().with_context(|| format!("cannot change {}", path.display()))
}

/// Says whether [`change`] would refuse, and writes nothing.
pub fn check(path: &Path, mut edit: impl FnMut(&str) -> Result<String>) -> Result<()> {
    rewritten(path, &mut edit).with_context(|| format!("cannot change {}", path.display()))?;
    Ok(())
}

/// Takes away everyone else's right to read a file, if it exists.
pub fn make_private(path: &Path) -> Result<()> {
    #[cfg(unix)]
    if let Ok(file) = fs::metadata(path) {
        use std::os::unix::fs::PermissionsExt;
        let mode = file.permissions().mode();
        if mode & 0o077 != 0 {
            fs::set_permissions(path, fs::Permissions::from_mode(mode & !0o077))
                .with_context(|| format!("cannot make {} private", path.display()))?;
        }
    }
    Ok(())
}

/// Writes a new file that holds a part of a conversation, so only its owner can read it.
pub fn create_private(path: &Path, content: &str) -> Result<()> {
    let create = || -> Result<()> {
        fs::create_dir_all(files::folder_of(path))?;
        files::draft(path, [content])?.persist_noclobber(path).map_err(|failed| failed.error)?;
        Ok(())
    };
    create().with_context(|| format!("cannot create {}", path.display()))
}

fn bytes_of(path: &Path) -> io::Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        read => read,
    }
}

/// The file's bytes as they are, and as they should be.
fn rewritten(
    path: &Path,
    edit: &mut impl FnMut(&str) -> Result<String>,
) -> Result<(Vec<u8>, Vec<u8>)> {
    let is_read_only = fs::metadata(path).is_ok_and(|file| file.permissions().readonly());
    ensure!(!is_read_only, "it is read-only");
    let old = bytes_of(path)?;
    let text = files::read_all(&old[..], limits::INPUT_FILE)?;
    let edited = edit(&text)?;
    let new = if edited == text { old.clone() } else { encoded_like(&old, &edited) };
    Ok((old, new))
}

fn append(path: &Path, added: &[u8]) -> Result<()> {
    let mut file = files::open_private(path)?;
    let length = file.metadata()?.len();
    if let Err(error) = file.write_all(added) {
        // A full disk must not leave half a line.
        file.set_len(length)?;
        return Err(error.into());
    }
    Ok(file.sync_data()?)
}

/// The lines around the change keep their bytes, and the new ones take the file's encoding and line ends.
fn encoded_like(bytes: &[u8], new: &str) -> Vec<u8> {
    let (old, encoding, _) = encoding_rs::UTF_8.decode(bytes);
    let (old, new): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let is_same = |(old, new): &(&&str, &&str)| old.replace("\r\n", "\n") == **new;
    let before = old.iter().zip(&new).take_while(is_same).count();
    let after =
        old[before..].iter().rev().zip(new[before..].iter().rev()).take_while(is_same).count();
    let model = old[..old.len().min(before + 1)].iter().rfind(|line| line.ends_with('\n'));
    let ending = if model.is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
    let changed = new[before..new.len() - after].concat().replace('\n', ending);
    let text = old[..before].concat() + &changed + &old[old.len() - after..].concat();
    let mark = &bytes[..encoding_rs::Encoding::for_bom(bytes).map_or(0, |(_, length)| length)];
    let encoded: Vec<u8> = match encoding.name() {
        "UTF-16LE" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    };
    [mark, &encoded].concat()
}
