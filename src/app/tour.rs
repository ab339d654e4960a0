//! The throw-away world that the tour plays in.

use std::path::Path;

use anyhow::Result;

use super::flags::Flags;
use super::setup::Setup;
use crate::recording::import;
use crate::trace::Store;

impl Setup {
    /// The bundled skills, a pinned clock and a sample recording, with none of the user's settings or data.
    pub fn for_tour(folder: &Path, theme: Option<String>) -> Result<Self> {
        let (settings, sample) = (folder.join("skilldeck.toml"), folder.join("shop.jsonl"));
        // The skills come from a setting, because those named by a flag would be compared with the
        // recording.
        std::fs::write(&settings, r#"skills = ["builtin"]"#)?;
        std::fs::write(&sample, include_str!("../../assets/tour-recording.jsonl"))?;
        let flags = Flags {
            data_dir: Some(folder.to_owned()),
            config: Some(settings),
            now: Some("2030-06-03T09:00:00".into()),
            timezone: Some("UTC".into()),
            theme,
            ..Flags::default()
        };
        let setup = Self::resolve(&flags, |_| false)?;
        import::store(&[sample], &Store::new(folder), &setup.clock, |_, _| {})?;
        Ok(setup)
    }
}
