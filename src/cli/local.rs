//! `--local`: starts the model's server, and points the other flags at it.

use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::output::complain;
use crate::app::Flags;
use crate::model::LocalServer;
use crate::support::text;

pub async fn start(flags: &mut Flags) -> Result<Option<LocalServer>> {
    let Some(model) = &flags.local else { return Ok(None) };
    ensure!(
        flags.model.is_empty() && flags.base_url.is_none() && flags.provider.is_none(),
        "--local names the model and its server: leave out --model, --base-url and --provider"
    );
    complain(format!("Starting {model}. A model from Hugging Face is downloaded the first time."));
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?;
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(120));
    let server =
        LocalServer::start(model, |line| spinner.set_message(text::visible_line(line))).await;
    spinner.finish_and_clear();
    let server = server?;
    // The preset keeps other servers' keys away from this one.
    flags.provider = Some("llamacpp".into());
    flags.base_url = Some(server.base_url.clone());
    flags.model = vec![server.name.clone()];
    Ok(Some(server))
}
