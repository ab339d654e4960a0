//! People's and rooms' own calendars, which are only read: an `.ics` file, or a published address.

mod events;
mod series;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::Url;
use serde::Deserialize;

pub use self::series::{EventSet, Occurrence};
use crate::support::{files, http, limits, lock, secrets};

const TIMEOUT: Duration = Duration::from_secs(10);
const KEPT: Duration = Duration::from_secs(5 * 60);
/// Long enough that one turn does not wait twice for a server that is down.
const FAILURE_KEPT: Duration = Duration::from_secs(5);

/// It has no `Debug` or `Display`, since whoever knows an address can read the calendar. A path is
/// never shown either: it may be a mistyped address.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub enum CalendarSource {
    File(PathBuf),
    Address(Url),
}

impl TryFrom<String> for CalendarSource {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        let refusal =
            "a `calendar` is a file, or an address that starts with https, http or webcal";
        let written = written.trim();
        let Some((scheme, rest)) = written.split_once("://") else {
            return if written.is_empty() {
                Err(refusal)
            } else {
                Ok(Self::File(files::with_home(written)))
            };
        };
        secrets::hide(written);
        let with = |scheme: &str| Url::parse(&format!("{scheme}://{rest}")).map_err(|_| refusal);
        let url = match scheme.to_lowercase().as_str() {
            "http" | "https" => with(scheme)?,
            // Only on this machine does `webcal` go unencrypted.
            "webcal" if http::is_local(&with("http")?) => with("http")?,
            "webcal" | "webcals" => with("https")?,
            _ => return Err(refusal),
        };
        secrets::hide(url.as_str());
        Ok(Self::Address(url))
    }
}

struct Kept {
    at: Instant,
    /// A file's modification time and size. If either changes, the file is read again.
    version: Option<(SystemTime, u64)>,
    events: Result<Arc<EventSet>, String>,
}

impl CalendarSource {
    pub fn anchor(&mut self, folder: &Path) {
        if let Self::File(path) = self {
            *path = folder.join(&*path);
        }
    }

    pub fn events(&self) -> Result<Arc<EventSet>> {
        static KEPT_CALENDARS: Mutex<BTreeMap<CalendarSource, Arc<Mutex<Option<Kept>>>>> =
            Mutex::new(BTreeMap::new());
        // Each has a lock of its own, so that several are fetched at once, and none twice.
        let slot = lock(&KEPT_CALENDARS).entry(self.clone()).or_default().clone();
        let mut slot = lock(&slot);
        let version = match self {
            Self::File(path) => {
                path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok()
            }
            Self::Address(_) => None,
        };
        slot.take_if(|kept| {
            kept.version != version
                || kept.at.elapsed() > if kept.events.is_ok() { KEPT } else { FAILURE_KEPT }
        });
        let kept = slot.get_or_insert_with(|| {
            let events = self.text().and_then(|text| events::parse(&text)).map(EventSet::new);
            Kept {
                events: events.map(Arc::new).map_err(|error| format!("{error:#}")),
                at: Instant::now(),
                version,
            }
        });
        kept.events.clone().map_err(|cause| anyhow!(cause))
    }

    fn text(&self) -> Result<String> {
        let text = match self {
            Self::File(path) => {
                let file = path.metadata().context("its file cannot be opened")?;
                if !file.is_file() {
                    bail!("its path is not that of a file");
                }
                // Some programs fold a line inside a character, so invalid UTF-8 is not an error.
                let bytes = (file.len() <= limits::INPUT_FILE as u64).then(|| std::fs::read(path));
                bytes.transpose()?.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned())
            }
            // The calendar is read from code that cannot await, on whichever thread.
            Self::Address(url) => std::thread::scope(|scope| scope.spawn(|| fetch(url)).join())
                .map_err(|_| anyhow!("fetching it failed"))??,
        };
        text.with_context(|| format!("it is over {}", limits::describe(limits::INPUT_FILE)))
    }
}

/// Reads several calendars concurrently into the cache, which keeps failures too.
pub fn preload<'a>(sources: impl Iterator<Item = &'a CalendarSource>) {
    std::thread::scope(|scope| sources.for_each(|source| drop(scope.spawn(|| source.events()))));
}

/// Returns `None` if the calendar is too large.
#[tokio::main(flavor = "current_thread")]
async fn fetch(url: &Url) -> Result<Option<String>> {
    let without_address = |error: reqwest::Error| match error.is_timeout() {
        true => anyhow!("its server did not answer in {} seconds", TIMEOUT.as_secs()),
        false => anyhow!("fetching it failed: {}", http::cause(&error.without_url())),
    };
    // Providers redirect to other servers, which must not be told where we came from.
    let builder = http::builder().timeout(TIMEOUT).referer(false);
    let client = if http::is_local(url) { builder.no_proxy() } else { builder }.build()?;
    let response = client.get(url.clone()).send().await.map_err(without_address)?;
    if !response.status().is_success() {
        bail!("its server answered {}", response.status());
    }
    http::read_body(response, limits::INPUT_FILE).await.map_err(without_address)
}
