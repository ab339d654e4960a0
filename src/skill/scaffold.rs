//! Working starting points: `skills new` and `init`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::support::files;

/// Explains why the meeting assistant is gone once a folder has skills of its own.
pub const REPLACES_BUNDLED: &str =
    "Skilldeck loads ./skills instead of the bundled skills, which include the meeting assistant.
To load both, pass `--skills skills --skills builtin`, or put this line in skilldeck.toml:
  skills = [\"skills\", \"builtin\"]";

const SKILL_FILES: [(&str, &str); 3] = [
    ("SKILL.md", include_str!("../../assets/starter/SKILL.template.md")),
    ("scripts/main.py", include_str!("../../assets/starter/main.py")),
    ("tests/calls.yaml", include_str!("../../assets/starter/calls.yaml")),
];

/// Writes a skill named `name` or `domain/name` under `root`, and returns its files.
pub fn new_skill(root: &Path, qualified: &str) -> Result<Vec<PathBuf>> {
    let is_word = |part: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
    };
    let (domain, name) = qualified.split_once('/').unwrap_or(("general", qualified));
    if !is_word(domain) || !is_word(name) {
        bail!(
            "`{qualified}` is not a skill name: use letters, digits, `_` and `-`, as in text/count_words"
        );
    }
    let folder = root.join(domain).join(name);
    write_all(
        SKILL_FILES
            .iter()
            .map(|(file, text)| {
                (
                    folder.join(file),
                    text.replace("SKILL_NAME", name).replace("SKILL_DOMAIN", domain),
                )
            })
            .collect(),
    )
}

/// Writes settings, one skill and its routing cases into `folder`.
pub fn new_project(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut written = write_all(vec![
        (
            folder.join("skilldeck.toml"),
            include_str!("../../assets/starter/skilldeck.toml").to_owned(),
        ),
        (
            folder.join("skills/cases.jsonl"),
            include_str!("../../assets/starter/cases.jsonl").to_owned(),
        ),
    ])?;
    written.extend(new_skill(&folder.join("skills"), "text/count_words")?);
    Ok(written)
}

fn write_all(files: Vec<(PathBuf, String)>) -> Result<Vec<PathBuf>> {
    if let Some((existing, _)) = files.iter().find(|(path, _)| path.exists()) {
        bail!("{} already exists, and is left as it is", existing.display());
    }
    files.into_iter().map(|(path, text)| files::create_new(&path, &text).map(|()| path)).collect()
}
