//! `--local`: starts the model's server, and points the other flags at it.

use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::output::complain;
use crate::app::{Flags, Setup};
use crate::model::LocalServer;
use crate::recording::Recording;
use crate::support::text;
use crate::trace::Store;

/// Starts the server if `--local` was given. Its context is sized for the requests of `recording`.
pub async fn start(flags: &mut Flags, recording: Option<&str>) -> Result<Option<LocalServer>> {
    let Some(model) = &flags.local else { return Ok(None) };
    ensure!(
        flags.model.is_empty() && flags.base_url.is_none() && flags.provider.is_none(),
        "--local names the model and its server: leave out --model, --base-url and --provider"
    );
    let largest = recording.and_then(|reference| largest_request(reference, flags));
    let context = LocalServer::context_for(largest.unwrap_or_default());
    complain(format!("Starting {model}. A model from Hugging Face is downloaded the first time."));
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?;
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(120));
    let server =
        LocalServer::start(model, context, |line| spinner.set_message(text::visible_line(line)))
            .await;
    spinner.finish_and_clear();
    let server = server?;
    // The preset keeps other servers' keys away from this one.
    flags.provider = Some("llamacpp".into());
    flags.base_url = Some(server.base_url.clone());
    flags.model = vec![server.name.clone()];
    Ok(Some(server))
}

/// Returns the size of the largest request in bytes. If the recording cannot be read, the command
/// reports that later.
fn largest_request(reference: &str, flags: &Flags) -> Option<usize> {
    if let Some(agent) = &flags.agent {
        return Some(agent.request.body.to_string().len());
    }
    let setup = Setup::resolve(flags, |_| false).ok()?;
    let recording = Recording::open(reference, &Store::new(&setup.data_dir), &setup.clock).ok()?;
    // The workbench can turn to any request, and the last one has the longest history.
    let step = recording.chosen.map_or(recording.steps.last(), |_| recording.step().ok())?;
    Some(step.body().to_string().len())
}
