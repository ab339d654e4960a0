//! How a sentence-transformers model makes one vector of its tokens' vectors.

use std::path::Path;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::support::{files, formats, text};

pub const MODULES_FILE: &str = "modules.json";
pub const SETTINGS_FILE: &str = "1_Pooling/config.json";

#[derive(Clone, Copy)]
pub enum Pooling {
    Mean,
    FirstToken,
}

#[derive(Deserialize)]
struct Module {
    #[serde(rename = "type")]
    class: String,
}

impl Pooling {
    /// A model that does not say is a plain BERT, which sentence-transformers also pools by the mean.
    pub fn of(folder: &Path) -> Result<Self> {
        let (modules, settings) = (folder.join(MODULES_FILE), folder.join(SETTINGS_FILE));
        if modules.exists() {
            for Module { class } in files::load(&modules, formats::json::<Vec<Module>>)? {
                let name = class.rsplit('.').next().unwrap_or_default();
                if !["Transformer", "Pooling", "Normalize"].contains(&name) {
                    bail!("it has a {name} layer, which Skilldeck cannot run; use `embedding_url`");
                }
            }
        }
        if !settings.exists() {
            return Ok(Self::Mean);
        }
        let settings: Map<String, Value> = files::load(&settings, formats::json)?;
        // One name in newer files; a switch for each mode in older ones.
        let switched_on = settings.iter().filter(|(_, is_on)| **is_on == true);
        let modes: Vec<_> =
            switched_on.filter_map(|(key, _)| key.strip_prefix("pooling_mode_")).collect();
        match settings.get("pooling_mode").map_or(modes.join(", "), text::plain).as_str() {
            "mean" | "mean_tokens" => Ok(Self::Mean),
            "cls" | "cls_token" => Ok(Self::FirstToken),
            other => bail!(
                "its pooling is `{other}`, and Skilldeck has only mean and CLS; use `embedding_url`"
            ),
        }
    }
}
