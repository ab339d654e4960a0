//! Fetches an embedding model from Hugging Face. A file gets its name only once it is whole.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::Progress;
use crate::support::{files, http};

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

pub async fn model(name: &str, folder: &Path, progress: &Progress) -> Result<()> {
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let failed = |error: reqwest::Error| anyhow!(http::cause(&error));
    for file in FILES.into_iter().filter(|file| !folder.join(file).exists()) {
        // Unlike our other clients, this one carries no secret, and must follow redirects to a CDN.
        let client = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(60))
            .build()?;
        let request =
            client.get(format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/')));
        let mut response =
            request.send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
        files::create_private_dir(folder)?;
        let mut partial = tempfile::NamedTempFile::new_in(folder)?;
        let (label, total, mut done) =
            (format!("downloading {file}"), response.content_length().unwrap_or_default(), 0);
        let fetched = async {
            while let Some(chunk) = response.chunk().await.map_err(failed)? {
                partial.write_all(&chunk)?;
                done += chunk.len() as u64;
                progress(&label, done, total.max(done + 1));
            }
            Ok(partial.as_file().sync_all()?)
        };
        let fetched: Result<()> = fetched.await;
        progress(&label, done, done);
        fetched?;
        partial.persist(folder.join(file))?;
    }
    Ok(())
}
