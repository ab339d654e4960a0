//! What was chosen in the workbench, for its next start. No command reads it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::support::files;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    pub theme: Option<String>,
    pub model: Option<ServedModel>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ServedModel {
    pub name: String,
    /// A preset's name, or an address.
    pub provider: String,
}

impl ServedModel {
    /// An address that was typed gets only this key, and never a provider's.
    pub const KEY_VARIABLE: &str = "SKILLDECK_API_KEY";
}

fn file(data_dir: &Path) -> PathBuf {
    data_dir.join("workbench.json")
}

impl Remembered {
    pub fn read(data_dir: &Path) -> Result<Self> {
        files::read_record(&file(data_dir))
    }

    pub fn change(data_dir: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut remembered = Self::read(data_dir)?;
        change(&mut remembered);
        files::write_record(&file(data_dir), &remembered)
    }
}
