//! Where a program that is built on OpenAI's or Anthropic's SDK would send its requests.
//!
//! A variable that we set can take a client away from the address that it would have used. So where
//! one of a maker's variables has a value, only those with a value are pointed at the proxy.

use std::ffi::OsString;

use anyhow::{Result, bail};

use super::dotenv::{EnvFile, Project};
use super::route::{Route, Routes, Setting, variable};
use crate::support::text;
use crate::watch::maker::{ANTHROPIC, Assumption, Maker, OPENAI};
use crate::watch::upstream::Upstream;

/// With `OPENAI_BASE_URL` set, Node's `AzureOpenAI` leaves its endpoint, or refuses to start.
const AZURE: &str = "AZURE_OPENAI_ENDPOINT";
const VERTEX: &str = "ANTHROPIC_VERTEX_BASE_URL";

pub struct Sdks(Project);

struct Address {
    url: String,
    source: String,
}

impl Sdks {
    pub fn read(command: &[OsString]) -> Self {
        Self(Project::of(command))
    }

    /// A variable as the agent is sure to see it.
    pub fn variable(&self, name: &str) -> Option<String> {
        let mut loaded = self.0.files.iter().filter(|file| file.is_surely_loaded);
        variable(name).or_else(|| loaded.find_map(|file| file.expanded(name).ok()?))
    }

    pub fn routes(&self, named: Option<&Upstream>) -> Result<Routes> {
        let mut all = Routes::default();
        for (maker, cloud, other) in [(&OPENAI, AZURE, &ANTHROPIC), (&ANTHROPIC, VERTEX, &OPENAI)] {
            // One maker's own API is never meant for the other's key.
            match named.filter(|named| !named.is_at(other.address)) {
                Some(named) => all.routes.extend(self.named_routes(maker, cloud, named)?),
                None => self.add_own_routes(maker, cloud, &mut all)?,
            }
        }
        Ok(all)
    }

    fn named_routes(
        &self,
        maker: &Maker,
        cloud: &'static str,
        named: &Upstream,
    ) -> Result<Vec<Route>> {
        let is_its_cloud = |address: &Address| cloud == AZURE && named.is_at(&address.url);
        if let Some(Address { url, source }) =
            self.address(cloud, maker).ok().flatten().filter(is_its_cloud)
            && self.variable(maker.addresses[0]).is_none()
        {
            return Ok(vec![Route::found(Setting::Variable(cloud), &url, &source)?]);
        }
        let path = if maker.path.is_empty() { "" } else { named.version_path() };
        let route = |name: &&'static str| Route::named(Setting::Variable(name), named, path);
        Ok(maker.addresses.iter().map(route).collect())
    }

    fn add_own_routes(
        &self,
        maker: &'static Maker,
        cloud: &'static str,
        all: &mut Routes,
    ) -> Result<()> {
        let mut found = Vec::new();
        for name in maker.addresses.iter().copied().chain([cloud]) {
            if let Some(Address { url, source }) = self.address(name, maker)? {
                all.routes.push(Route::found(Setting::Variable(name), &url, &source)?);
                found.push(name);
            }
        }
        let main = maker.addresses[0];
        if found.iter().all(|name| *name == VERTEX) {
            let upstream = Upstream::assumed(self.assumption(maker))?;
            let route = |name: &&'static str| {
                Route::usual(Setting::Variable(name), upstream.clone(), maker.path)
            };
            all.routes.extend(maker.addresses.iter().map(route));
        } else if !found.contains(&main) {
            all.warning = Some(format!(
                "A client that reads {main}, and not {}, is not recorded. If yours does, set {main} to the address that it uses.",
                found.join(" or ")
            ));
        }
        Ok(())
    }

    /// Fails where a file names one, and it is not known whether the agent would use that.
    fn address(&self, name: &str, maker: &Maker) -> Result<Option<Address>> {
        if let Some(url) = variable(name) {
            return Ok(Some(Address { url, source: name.to_owned() }));
        }
        let mut files: Vec<_> = self.0.files.iter().filter(|f| f.get(name).is_some()).collect();
        if files.iter().any(|file| file.is_surely_loaded) {
            files.retain(|file| file.is_surely_loaded);
        }
        let Some(first) = files.first() else { return Ok(None) };
        let advice = format!("Set {name} to the address that it uses, or pass --upstream URL");
        if let Some(second) = files.iter().find(|file| file.get(name) != first.get(name)) {
            bail!(
                "cannot tell where the agent sends its requests: {} and {} give {name} different values. {advice}",
                first.path.display(),
                second.path.display()
            );
        }
        let key_name = if name == AZURE { "AZURE_OPENAI_API_KEY" } else { maker.keys[0] };
        let is_files_own = |key: &String| files.iter().any(|file| file.get(key_name) == Some(key));
        if !first.is_surely_loaded && !self.values_of(key_name).iter().all(is_files_own) {
            bail!(
                "cannot tell where the agent sends its requests: {} sets {name}, but nothing shows that the agent loads that file, and {key_name} is set elsewhere. {advice}",
                first.path.display()
            );
        }
        let source = format!("{name} in {}", first.path.display());
        Ok(first.expanded(name)?.map(|url| Address { url, source }))
    }

    /// Each value that the agent could have for a variable.
    fn values_of(&self, name: &str) -> Vec<String> {
        let in_file = |file: &EnvFile| file.get(name).map(str::to_owned);
        variable(name).into_iter().chain(self.0.files.iter().filter_map(in_file)).collect()
    }

    /// A key in the maker's own variable is taken for the maker's, unless the code has an address of
    /// its own for when ours is not set.
    fn assumption(&self, maker: &'static Maker) -> Assumption {
        let fallback = text::pattern(&format!(
            r#"(?:{})[^;]{{0,40}}?(https?://[^\s"'`]+)"#,
            maker.addresses.join("|")
        ));
        let has_fallback =
            fallback.captures_iter(&self.0.code).any(|found| !found[1].starts_with(maker.address));
        let keys = maker.keys.iter().flat_map(|name| self.values_of(name));
        Assumption { maker, keys: keys.filter(|_| !has_fallback).collect() }
    }
}
