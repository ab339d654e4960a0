//! Turns texts into vectors, in-process or at an endpoint, and caches them by content.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use rusqlite::{OptionalExtension, params};
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::bert::Bert;
use super::hub::{self, ProgressReporter};
use super::vector::{Vector, floats, unit};
use crate::model::Endpoint;
use crate::support::db::Database;
use crate::support::{fingerprint, secrets};

const BATCH: usize = 32;
/// Part of each vector's key. Raise it when the same model and text would give another vector.
const RECIPE: u32 = 2;
const SCHEMA: &[&str] = &["CREATE TABLE vectors (key TEXT PRIMARY KEY, vector BLOB NOT NULL);"];

pub enum EmbeddingSource {
    /// A model on Hugging Face, such as `sentence-transformers/all-MiniLM-L6-v2`.
    Hub(String),
    Folder(PathBuf),
    Endpoint {
        endpoint: Box<Endpoint>,
        model: String,
    },
}

pub struct Embedder {
    source: EmbeddingSource,
    models_dir: PathBuf,
    cache: Database,
    /// A failure is kept too, so that each turn does not wait for the network again.
    local: OnceCell<Result<Arc<Bert>, String>>,
    progress: ProgressReporter,
}

impl Embedder {
    pub fn new(source: EmbeddingSource, cache_dir: &Path, progress: ProgressReporter) -> Self {
        let cache = Database::new(cache_dir.join("vectors.db"), SCHEMA);
        Self {
            source,
            models_dir: cache_dir.join("models"),
            cache,
            local: OnceCell::new(),
            progress,
        }
    }

    pub fn id(&self) -> String {
        match &self.source {
            EmbeddingSource::Hub(name) => name.clone(),
            EmbeddingSource::Folder(folder) => format!(
                "{} {:?}",
                folder.display(),
                folder.join("model.safetensors").metadata().and_then(|file| file.modified()).ok()
            ),
            EmbeddingSource::Endpoint { endpoint, model } => {
                format!("{} {model}", endpoint.base_url)
            }
        }
    }

    pub fn is_english_only(&self) -> bool {
        self.id().contains("all-MiniLM")
    }

    pub fn is_loaded(&self) -> bool {
        matches!(self.local.get(), Some(Ok(_)))
    }

    /// `keep` stores the vectors. A user's own requests are not stored.
    pub async fn embed(&self, texts: Vec<String>, keep: bool) -> Result<Vec<Vector>> {
        let id = self.id();
        let keys: Vec<_> =
            texts.iter().map(|text| fingerprint(format!("{RECIPE} {id}\n{text}"))).collect();
        // A cache that cannot be used only costs time.
        let mut known = self.cached(&keys).unwrap_or_default();
        let mut missing: Vec<_> =
            keys.iter().zip(&texts).filter(|(key, _)| !known.contains_key(*key)).collect();
        missing.sort_unstable();
        missing.dedup();
        for (done, batch) in missing.chunks(BATCH).enumerate() {
            let vectors =
                self.compute(batch.iter().map(|(_, text)| (*text).clone()).collect()).await?;
            ensure!(
                vectors.len() == batch.len(),
                "the embedding model gave {} vectors for {} texts",
                vectors.len(),
                batch.len()
            );
            let fresh: Vec<_> = batch
                .iter()
                .map(|(key, _)| (*key).clone())
                .zip(vectors.into_iter().map(unit))
                .collect();
            if keep {
                let _ = self.store(&fresh);
            }
            known.extend(fresh);
            if missing.len() > BATCH {
                (self.progress)(
                    "embedding",
                    (done * BATCH + batch.len()) as u64,
                    missing.len() as u64,
                );
            }
        }
        Ok(keys.iter().filter_map(|key| known.get(key).cloned()).collect())
    }

    fn cached(&self, keys: &[String]) -> Result<HashMap<String, Vector>> {
        self.cache.with(|connection| {
            let snapshot = connection.unchecked_transaction()?;
            let mut query = snapshot.prepare("SELECT vector FROM vectors WHERE key = ?")?;
            let mut known = HashMap::new();
            for key in keys {
                if let Some(bytes) =
                    query.query_row([key], |row| row.get::<_, Vec<u8>>(0)).optional()?
                {
                    known.insert(key.clone(), floats(&bytes));
                }
            }
            Ok(known)
        })
    }

    fn store(&self, vectors: &[(String, Vector)]) -> Result<()> {
        self.cache.transaction(|connection| {
            for (key, vector) in vectors {
                let bytes: Vec<_> = vector.iter().flat_map(|x| x.to_le_bytes()).collect();
                connection
                    .execute("INSERT OR REPLACE INTO vectors VALUES (?, ?)", params![key, bytes])?;
            }
            Ok(())
        })
    }

    async fn compute(&self, texts: Vec<String>) -> Result<Vec<Vector>> {
        if let EmbeddingSource::Endpoint { endpoint, model } = &self.source {
            return remote(endpoint, model, texts).await;
        }
        let bert = self
            .local
            .get_or_init(async || self.load().await.map_err(|error| format!("{error:#}")))
            .await;
        let bert = bert.clone().map_err(|cause| anyhow!(cause))?;
        tokio::task::spawn_blocking(move || bert.embed_all(&texts)).await?
    }

    async fn load(&self) -> Result<Arc<Bert>> {
        let folder = match &self.source {
            EmbeddingSource::Folder(folder) => folder.clone(),
            _ => hub::fetch(&self.id(), &self.models_dir, &self.progress)
                .await
                .with_context(|| format!("cannot download {}", self.id()))?,
        };
        let failed = format!("cannot load the embedding model in {}", folder.display());
        tokio::task::spawn_blocking(move || Bert::load(&folder))
            .await?
            .map(Arc::new)
            .context(failed)
    }
}

async fn remote(endpoint: &Endpoint, model: &str, texts: Vec<String>) -> Result<Vec<Vector>> {
    #[derive(Deserialize)]
    struct EmbeddingResponse {
        data: Vec<EmbeddingEntry>,
    }
    #[derive(Deserialize)]
    struct EmbeddingEntry {
        embedding: Vector,
        #[serde(default)]
        index: usize,
    }
    let api = endpoint.api()?;
    let embeddings = endpoint.with_query(api.embeddings())?;
    let request = embeddings
        .create_byot::<_, EmbeddingResponse>(serde_json::json!({"model": model, "input": texts}));
    let response = tokio::time::timeout(endpoint.patience, request)
        .await
        .context("the embeddings endpoint did not answer")?;
    let mut data = response
        .map_err(|error| {
            anyhow!("the embeddings endpoint failed: {}", secrets::redact(&error.to_string()))
        })?
        .data;
    data.sort_by_key(|entry| entry.index);
    Ok(data.into_iter().map(|entry| entry.embedding).collect())
}
