//! Which entry of a request is which skill. Hosts put a plugin's or a server's name before a skill's own.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::deferred::Deferred;
use super::hosts::{Host, without_ellipsis};
use super::offer::{OfferPlace, Offered, OfferedAs};
use super::plugins::{Plugins, is_hosts_folder};
use super::request::Recorded;
use crate::skill::{Library, Run, Skill};
use crate::support::text;
use crate::wire::HistoryEntry;

/// Whose a name says that something is.
#[derive(Clone, PartialEq)]
pub enum Namespace {
    Nobody,
    /// `PLUGIN:SKILL`.
    Plugin(String),
    /// `mcp__SERVER__TOOL`, or a tool in the namespace `mcp__SERVER`.
    Server(String),
    /// `WORDS_TOOL`, where the words may name a server or be part of the tool's own name.
    Prefix(String),
}

/// One way to read a name.
pub struct NameReading {
    pub owner: Namespace,
    pub bare: String,
}

/// Something that a request names.
pub struct NamedEntry<'a> {
    pub name: String,
    /// A deferred tool has none.
    pub offered: Option<&'a Offered>,
    pub readings: Vec<NameReading>,
}

/// All that a request names, ready for looking skills up.
pub struct Slots<'a> {
    pub all: Vec<NamedEntry<'a>>,
    /// The host whose list of skills was recognised.
    pub host: Option<&'static Host>,
    pub deferred_namespaces: Vec<String>,
    /// Everything in the request that the person did not just type, and the model did not say.
    pub texts: Vec<String>,
    /// Whether the server keeps an earlier part of the conversation.
    pub is_continuation: bool,
    by_bare_name: HashMap<String, Vec<usize>>,
}

/// A local skill, with what hosts name it by.
pub struct LocalSkill<'a> {
    pub skill: &'a Skill,
    /// Its own, and those of its identical copies. All are absolute.
    pub folders: Vec<PathBuf>,
    pub plugins: Vec<String>,
}

pub enum EntryBinding {
    To(usize),
    /// Its entry fits this other local skill better.
    TakenBy(usize),
    Unbound,
}

/// How well a skill fits an entry. Earlier fields count for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    has_same_owner: bool,
    is_same_kind: bool,
    has_hosts_name: bool,
    lies_where_host_reads: bool,
    is_shown: bool,
    has_same_folder: bool,
    has_same_text: bool,
}

/// Hosts replace what a provider does not take in a tool's name, and Codex replaces `-` too.
pub fn folded(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric(), "_")
}

fn skill_reading(name: &str) -> NameReading {
    match name.rsplit_once(':') {
        Some((plugin, bare)) => {
            NameReading { owner: Namespace::Plugin(plugin.into()), bare: bare.into() }
        }
        None => NameReading { owner: Namespace::Nobody, bare: name.into() },
    }
}

fn tool_readings(name: &str, namespace: Option<&str>) -> Vec<NameReading> {
    let name = folded(name);
    if let Some(server) = namespace.and_then(server_of_namespace) {
        return vec![NameReading { owner: Namespace::Server(server), bare: name }];
    }
    let mut readings = vec![NameReading { owner: Namespace::Nobody, bare: name.clone() }];
    if let Some(rest) = name.strip_prefix("mcp__") {
        for (at, _) in rest.match_indices("__") {
            let owner = Namespace::Server(rest[..at].into());
            readings.push(NameReading { owner, bare: rest[at + 2..].into() });
        }
        return readings;
    }
    for (at, _) in name.match_indices('_') {
        let words = name[..at].trim_start_matches("mcp_").trim_end_matches('_');
        readings.push(NameReading {
            owner: Namespace::Prefix(words.into()),
            bare: name[at + 1..].into(),
        });
    }
    readings
}

pub fn server_of_namespace(namespace: &str) -> Option<String> {
    Some(folded(namespace.strip_prefix("mcp__")?.trim_end_matches("__")))
}

/// The ways to read a name that a user typed, which may be spelt for any host.
pub fn typed_readings(name: &str) -> Vec<NameReading> {
    if name.contains(':') {
        return vec![skill_reading(name)];
    }
    tool_readings(name, None)
}

impl<'a> LocalSkill<'a> {
    pub fn all(library: &'a Library) -> Vec<Self> {
        let mut known = Plugins::default();
        let mut locals = Vec::new();
        for skill in &library.skills {
            let files = std::iter::once(&skill.path).chain(skill.mirrors.iter().map(|m| &m.path));
            let files = files.filter(|file| !file.as_os_str().is_empty());
            let folders: Vec<_> = files.map(|file| known.folder_of(file)).collect();
            let plugins = folders.iter().filter_map(|folder| known.owner_of(folder));
            let plugins = plugins.map(|plugin| plugin.name).collect();
            locals.push(Self { skill, folders, plugins });
        }
        locals
    }

    /// Whether hosts would put it in their list of skills, and not among their tools.
    pub fn is_listable(&self) -> bool {
        self.skill.manifest_text().is_some()
    }

    pub fn server(&self) -> Option<&str> {
        match &self.skill.run {
            Run::Mcp { server, .. } => Some(server),
            _ => None,
        }
    }

    /// Whether `server`, as a tool's name spells it, is this tool's.
    pub fn is_served_by(&self, server: &str) -> bool {
        let own = folded(self.server().unwrap_or(&self.skill.domain));
        let in_plugin = |plugin: &String| server == format!("plugin_{}_{own}", folded(plugin));
        server == own || self.plugins.iter().any(in_plugin)
    }

    fn folder_names(&self) -> impl Iterator<Item = &str> {
        let folders = self.folders.iter().filter(|_| self.is_listable());
        folders.filter_map(|folder| folder.file_name()?.to_str())
    }

    fn declared_name(&self) -> &str {
        let declared = self.skill.declared_name.as_deref();
        declared.or(self.folder_names().next()).unwrap_or(&self.skill.name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let own = [self.declared_name(), &self.skill.name, &self.skill.wire_name];
        own.into_iter().chain(self.folder_names())
    }

    pub fn lies_under(&self, name: &str) -> bool {
        self.folders.iter().any(|folder| folder.ancestors().skip(1).any(|up| up.ends_with(name)))
    }

    /// The hidden folder of a host, such as `.claude`, whose `skills` it lies in.
    pub fn hosts_folder(&self) -> Option<&Path> {
        let skills = self.folders.first()?.ancestors().find(|up| up.ends_with("skills"))?;
        skills.parent().filter(|above| is_hosts_folder(above))
    }

    /// Whether the entry has its description, or the start of it.
    fn is_described_by(&self, item: &Offered) -> bool {
        let own = self.skill.own_description();
        let written = text::squeeze(&item.host().map_or(own.into(), |host| host.spelling(own)));
        let shown = text::squeeze(item.description.as_deref().unwrap_or_default());
        let shown = without_ellipsis(&shown).unwrap_or(&shown);
        !written.is_empty()
            && !shown.is_empty()
            && (shown.starts_with(&written) || written.starts_with(shown))
    }
}

impl<'a> Slots<'a> {
    pub fn of(request: &'a Recorded) -> Self {
        let decoded = request.protocol.decode(&request.body);
        let mut texts: Vec<_> =
            decoded.tools.into_iter().map(|declared| declared.tool.description).collect();
        for entry in decoded.entries {
            match entry {
                HistoryEntry::System(passage) => texts.push(passage.text),
                HistoryEntry::User(passage) if passage.text != request.query => {
                    texts.push(passage.text)
                }
                _ => {}
            }
        }
        let mut all = Vec::new();
        for item in &request.offer {
            let readings = match &item.place {
                OfferPlace::Listed(_) => item.names().map(skill_reading).collect(),
                OfferPlace::Tool(_) => {
                    let group = item.list().strip_suffix("/tools");
                    let group = group.and_then(|at| request.body.pointer(at));
                    tool_readings(&item.name, group.and_then(|group| group["name"].as_str()))
                }
            };
            all.push(NamedEntry { name: item.name.clone(), offered: Some(item), readings });
        }
        let deferred = Deferred::of(&request.body, &texts);
        let mut known: HashSet<_> = all.iter().map(NamedEntry::identity).collect();
        for tool in deferred.tools {
            let readings = tool_readings(&tool.name, tool.namespace.as_deref());
            let slot = NamedEntry { name: tool.name, offered: None, readings };
            if known.insert(slot.identity()) {
                all.push(slot);
            }
        }
        let mut by_bare_name = HashMap::<_, Vec<_>>::new();
        for (at, slot) in all.iter().enumerate() {
            for reading in &slot.readings {
                by_bare_name.entry(folded(&reading.bare)).or_default().push(at);
            }
        }
        Self {
            all,
            host: request.offer.iter().find_map(Offered::host),
            deferred_namespaces: deferred.namespaces,
            texts,
            is_continuation: decoded.builds_on.is_some(),
            by_bare_name,
        }
    }

    /// The slots that have one of these names, whoever owns them.
    pub fn namesakes<'n>(&self, names: impl Iterator<Item = &'n str>) -> Vec<usize> {
        let found = names.filter_map(|name| self.by_bare_name.get(&folded(name)));
        let mut found: Vec<_> = found.flatten().copied().collect();
        found.sort_unstable();
        found.dedup();
        found
    }

    pub fn owners(&self) -> impl Iterator<Item = &Namespace> {
        self.all.iter().flat_map(|slot| &slot.readings).map(|reading| &reading.owner)
    }

    /// Gives each entry to the one skill that fits it best.
    pub fn assign(&self, locals: &[LocalSkill]) -> Vec<EntryBinding> {
        let mut pairs = Vec::new();
        for (skill, local) in locals.iter().enumerate() {
            let namesakes = self.namesakes(local.names());
            for &at in &namesakes {
                let slot = &self.all[at];
                let fit = |reading| self.fit(local, slot, reading, namesakes.len() == 1);
                let best = slot.readings.iter().filter_map(fit).max();
                pairs.extend(best.map(|fit| (Reverse(fit), skill, at)));
            }
        }
        pairs.sort();
        let mut bindings: Vec<_> = locals.iter().map(|_| EntryBinding::Unbound).collect();
        let mut holders = HashMap::new();
        for (_, skill, at) in pairs {
            if matches!(bindings[skill], EntryBinding::To(_)) {
                continue;
            }
            // Entries are known by name, so two of one name count as one.
            let slot = &self.all[at];
            let holder = *holders.entry((&slot.name, slot.offered.map(|_| ()))).or_insert(skill);
            bindings[skill] =
                if holder == skill { EntryBinding::To(at) } else { EntryBinding::TakenBy(holder) };
        }
        bindings
    }

    /// None if this reading of the slot's name cannot mean the skill.
    fn fit(
        &self,
        local: &LocalSkill,
        slot: &NamedEntry,
        reading: &NameReading,
        is_alone: bool,
    ) -> Option<Fit> {
        let is_listed = slot.is_listed();
        let is_its_name = |name: &str| match is_listed {
            true => name == reading.bare,
            false => folded(name) == reading.bare,
        };
        if !local.names().any(is_its_name) {
            return None;
        }
        let host = slot.offered.and_then(Offered::host);
        let has_same_text = slot.offered.is_some_and(|item| local.is_described_by(item));
        // With no list of skills, an agent may offer each skill as a tool, as Skilldeck does.
        let is_same_kind = is_listed == local.is_listable() || self.host.is_none();
        let is_plugins = !local.plugins.is_empty();
        let (has_same_owner, may_be_it) = match &reading.owner {
            Namespace::Nobody if is_plugins && host.is_some_and(|host| host.has_plugins) => {
                let is_own = |owner: &Namespace| matches!(owner, Namespace::Plugin(name) if local.plugins.contains(name));
                // The same files may be installed as plain skills.
                (false, has_same_text || !self.owners().any(is_own))
            }
            Namespace::Nobody => {
                let is_own = |owner: &Namespace| matches!(owner, Namespace::Server(name) if local.is_served_by(name));
                let is_prefixed = local.server().is_some() && self.owners().any(is_own);
                let is_exact = slot.name == local.skill.wire_name;
                (local.server().is_none() || (is_exact && has_same_text), !is_prefixed)
            }
            Namespace::Plugin(plugin) if is_plugins => (local.plugins.contains(plugin), false),
            // A plugin with no manifest is named after its folder.
            Namespace::Plugin(plugin) => {
                (local.lies_under(plugin), has_same_text && local.hosts_folder().is_none())
            }
            Namespace::Server(server) if local.server().is_some() => {
                (local.is_served_by(server), false)
            }
            Namespace::Prefix(words) if local.server().is_some() => {
                (local.is_served_by(words), false)
            }
            // A file of tools does not say which server has them.
            Namespace::Server(server) => {
                (local.is_served_by(server), has_same_text || (is_alone && !local.is_listable()))
            }
            Namespace::Prefix(words) => (local.is_served_by(words), has_same_text),
        };
        if !(has_same_owner || may_be_it) || !(is_same_kind || has_same_text) {
            return None;
        }
        let own_name = slot.name.rsplit(':').next();
        let has_hosts_name = match host {
            Some(host) if host.goes_by_folder => local.folder_names().any(|n| Some(n) == own_name),
            Some(_) => Some(local.declared_name()) == own_name,
            None => slot.name == local.skill.wire_name,
        };
        let folder = slot.offered.and_then(Offered::folder);
        Some(Fit {
            has_same_owner,
            is_same_kind,
            has_hosts_name,
            lies_where_host_reads: host
                .is_some_and(|host| host.folders.iter().any(|name| local.lies_under(name))),
            is_shown: slot.offered.is_some(),
            has_same_folder: local.folder_names().any(|name| Some(name) == folder),
            has_same_text,
        })
    }

    /// The slots that a typed name may mean: the one of that very name, or else those that it is
    /// another spelling of.
    pub fn meant_by(&self, name: &str) -> Vec<&NamedEntry<'a>> {
        if let Some(exact) = self.all.iter().find(|slot| slot.name == name) {
            return vec![exact];
        }
        let typed = typed_readings(name);
        let joins_names = self.host.is_some_and(|host| host.joins_server_names);
        let has_plugins = self.host.is_some_and(|host| host.has_plugins);
        let means = |slot: &NamedEntry, typed: &NameReading, known: &NameReading| {
            folded(&typed.bare) == folded(&known.bare)
                && match (&typed.owner, &known.owner) {
                    // `order` is no name for `get_order`.
                    (Namespace::Nobody, Namespace::Prefix(_)) => {
                        joins_names || typed.bare.contains('_')
                    }
                    (Namespace::Nobody, _) => true,
                    (Namespace::Plugin(_), Namespace::Nobody) => slot.is_listed() && !has_plugins,
                    (Namespace::Plugin(ours), Namespace::Plugin(theirs)) => ours == theirs,
                    (
                        Namespace::Server(ours) | Namespace::Prefix(ours),
                        Namespace::Server(theirs) | Namespace::Prefix(theirs),
                    ) => ours == theirs,
                    (Namespace::Server(_), Namespace::Nobody) => {
                        !slot.is_listed()
                            && !self.owners().any(|o| matches!(o, Namespace::Server(_)))
                    }
                    _ => false,
                }
        };
        let is_meant = |slot: &&NamedEntry| {
            slot.offered.and_then(Offered::folder) == Some(name)
                || typed.iter().any(|typed| slot.readings.iter().any(|r| means(slot, typed, r)))
        };
        self.all.iter().filter(is_meant).collect()
    }
}

impl NamedEntry<'_> {
    fn is_listed(&self) -> bool {
        self.offered.is_some_and(|item| item.kind == OfferedAs::Skill)
    }

    /// The same for a deferred tool and for that tool once a search has found it.
    fn identity(&self) -> (String, Option<String>) {
        let server = self.readings.first().and_then(|reading| match &reading.owner {
            Namespace::Server(server) => Some(server.clone()),
            _ => None,
        });
        (self.name.clone(), server)
    }
}
