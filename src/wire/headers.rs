//! The few headers of another agent's request that change what its body may hold. None is a secret.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Its value is a list, with commas.
pub const BETAS: &str = "anthropic-beta";
const KEPT: [&str; 5] = [
    BETAS,
    "anthropic-version",
    "openai-beta",
    "x-codex-beta-features",
    "x-openai-internal-codex-responses-lite",
];

/// It holds no other header, even when it is read from a file that someone else wrote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, String>")]
pub struct KeptHeaders(BTreeMap<String, String>);

impl KeptHeaders {
    pub fn among<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut kept = Self::default();
        for (name, value) in headers {
            let name = name.to_lowercase();
            if KEPT.contains(&name.as_str()) {
                let joined =
                    kept.0.get(&name).map_or(value.into(), |first| format!("{first},{value}"));
                kept.0.insert(name, joined);
            }
        }
        // These go with a subscription's login, which we never use.
        kept.drop_betas(|beta| beta.starts_with("oauth-"));
        kept
    }

    pub fn of(headers: &hyper::HeaderMap) -> Self {
        let texts =
            headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        Self::among(texts)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(super) fn betas(&self) -> impl Iterator<Item = &str> {
        let all = self.0.get(BETAS).into_iter().flat_map(|list| list.split(','));
        all.map(str::trim).filter(|beta| !beta.is_empty())
    }

    pub(super) fn drop_betas(&mut self, is_dropped: impl Fn(&str) -> bool) {
        let rest = Vec::from_iter(self.betas().filter(|beta| !is_dropped(beta))).join(",");
        match rest.is_empty() {
            true => self.0.remove(BETAS),
            false => self.0.insert(BETAS.into(), rest),
        };
    }
}

impl From<BTreeMap<String, String>> for KeptHeaders {
    fn from(headers: BTreeMap<String, String>) -> Self {
        Self::among(headers.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }
}
