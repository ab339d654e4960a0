//! Finds an embedding model from Hugging Face on this machine, or fetches one commit of it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::StatusCode;

use super::pooling::{MODULES_FILE, SETTINGS_FILE};
use super::weights::Weights;
use crate::support::{files, http, secrets};

pub const DEFAULT_MODEL: &str = "all-MiniLM-L6-v2";
pub const MULTILINGUAL_MODEL: &str = "paraphrase-multilingual-MiniLM-L12-v2";
/// The commits that the published figures were measured on. Both pool by the mean.
const PINNED: [(&str, &str); 2] = [
    (DEFAULT_MODEL, "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
    (MULTILINGUAL_MODEL, "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"),
];
const WEIGHTS_FILE: &str = "model.safetensors";
/// The weights come last, so a folder that has them is whole.
const REQUIRED: [&str; 3] = ["config.json", "tokenizer.json", WEIGHTS_FILE];

/// Takes what is being done, how much is done, and the total. It ends when the two are equal.
pub type ProgressReporter = Arc<dyn Fn(&str, u64, u64) + Send + Sync>;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Where Hugging Face's own tools keep models, if the user has chosen a place.
fn shared_cache() -> Option<PathBuf> {
    let under_home = || variable("HF_HOME").map(|home| Path::new(&home).join("hub"));
    variable("HF_HUB_CACHE").map(PathBuf::from).or_else(under_home)
}

/// The folder of `OWNER/NAME` or `OWNER/NAME@REVISION`.
pub async fn fetch(name: &str, models_dir: &Path, progress: &ProgressReporter) -> Result<PathBuf> {
    let pin = PINNED.iter().find(|(model, _)| name == format!("sentence-transformers/{model}"));
    let (repository, revision) =
        name.split_once('@').unwrap_or((name, pin.map_or("main", |(_, commit)| commit)));
    let own = models_dir.join(name.replace(['/', '\\'], "--"));
    let shared = shared_cache()
        .map(|cache| cache.join(format!("models--{}", repository.replace(['/', '\\'], "--"))));
    let snapshot = |commit: &str| Some(shared.as_ref()?.join("snapshots").join(commit.trim()));
    let known_commit = shared
        .as_ref()
        .and_then(|shared| std::fs::read_to_string(shared.join("refs").join(revision)).ok());
    let is_whole = |folder: &PathBuf| {
        let says_how_to_pool = pin.is_some() || folder.join(MODULES_FILE).exists();
        says_how_to_pool && REQUIRED.iter().all(|file| looks_right(&folder.join(file), file))
    };
    let at_hand = [snapshot(known_commit.as_deref().unwrap_or(revision)), Some(own.clone())];
    if let Some(folder) = at_hand.into_iter().flatten().find(is_whole) {
        return Ok(folder);
    }
    let is_on = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
    ensure!(
        !variable("HF_HUB_OFFLINE").is_some_and(is_on),
        "its files are not all on this machine, and HF_HUB_OFFLINE is set"
    );

    let hub = Hub::new(repository, progress)?;
    let commit = if pin.is_some() { revision.to_owned() } else { hub.commit_of(revision).await? };
    let folder = snapshot(&commit).unwrap_or(own);
    hub.download(&commit, SETTINGS_FILE, &folder).await?;
    if !hub.download(&commit, MODULES_FILE, &folder).await? {
        files::replace(&folder.join(MODULES_FILE), "[]")?;
    }
    for file in REQUIRED {
        ensure!(hub.download(&commit, file, &folder).await?, "the hub has no {file} for it");
    }
    if let Some(shared) = shared.filter(|_| commit != revision) {
        files::replace(&shared.join("refs").join(revision), &commit)?;
    }
    Ok(folder)
}

/// Cheap enough for every start, and enough to tell a model's file from a proxy's login page.
fn looks_right(path: &Path, file: &str) -> bool {
    use std::io::Read;
    let mut start = Vec::new();
    match file {
        WEIGHTS_FILE => Weights::open(path).is_ok(),
        _ => {
            std::fs::File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
                && matches!(start.trim_ascii_start().first(), Some(b'{' | b'['))
        }
    }
}

struct Hub<'a> {
    /// Follows redirects to the CDN, to which reqwest does not pass the token on.
    client: reqwest::Client,
    address: String,
    token: Option<String>,
    progress: &'a ProgressReporter,
}

impl<'a> Hub<'a> {
    fn new(repository: &str, progress: &'a ProgressReporter) -> Result<Self> {
        let host = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        Ok(Self {
            client: http::builder().read_timeout(Duration::from_secs(60)).build()?,
            address: format!("{}/{repository}/resolve", host.trim_end_matches('/')),
            token: variable("HF_TOKEN").inspect(|token| secrets::hide(token)),
            progress,
        })
    }

    /// `None` for a file that the model does not have.
    async fn get(&self, revision: &str, file: &str) -> Result<Option<reqwest::Response>> {
        let mut request = self.client.get(format!("{}/{revision}/{file}", self.address));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.trim());
        }
        let response = request.send().await.map_err(|error| anyhow!(http::cause(&error)))?;
        match response.status() {
            StatusCode::NOT_FOUND => Ok(None),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                bail!("the hub answered {status}: check the name, and HF_TOKEN if it is private")
            }
            status if status.is_success() => Ok(Some(response)),
            status => bail!("the hub answered {status} for {file}"),
        }
    }

    /// So that all the files come from one commit, though a branch moves.
    async fn commit_of(&self, revision: &str) -> Result<String> {
        let response = self.get(revision, REQUIRED[0]).await?;
        let response = response.context("the hub has no such model or revision")?;
        let named = response.headers().get("x-repo-commit").and_then(|name| name.to_str().ok());
        let commit = named.filter(|name| name.chars().all(|c| c.is_ascii_hexdigit()));
        Ok(commit.unwrap_or(revision).to_owned())
    }

    /// Says whether the model has the file. It gets its name only once it is whole and right.
    async fn download(&self, commit: &str, file: &str, folder: &Path) -> Result<bool> {
        let path = folder.join(file);
        if looks_right(&path, file) {
            return Ok(true);
        }
        let Some(mut response) = self.get(commit, file).await? else { return Ok(false) };
        files::create_private_dir(files::folder_of(&path))?;
        let mut partial = tempfile::NamedTempFile::new_in(folder)?;
        let (label, total, mut done) =
            (format!("downloading {file}"), response.content_length().unwrap_or_default(), 0);
        let fetched = async {
            while let Some(chunk) =
                response.chunk().await.map_err(|error| anyhow!(http::cause(&error)))?
            {
                partial.write_all(&chunk)?;
                done += chunk.len() as u64;
                (self.progress)(&label, done, total.max(done + 1));
            }
            Ok(partial.as_file().sync_all()?)
        };
        let fetched: Result<()> = fetched.await;
        (self.progress)(&label, done, done);
        fetched?;
        ensure!(
            looks_right(partial.path(), file),
            "what came for {file} is not that file; a proxy may have answered with a web page"
        );
        partial.persist(path)?;
        Ok(true)
    }
}
