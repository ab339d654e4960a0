//! An immutable set of skills with unique names. A reload makes a new one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;

use super::{Edit, Loaded, Mirror, Skill, Skipped, Withheld, copies};
use crate::support::{fingerprint, text};

/// Whoever holds this always sees the newest library.
pub type LiveLibrary = tokio::sync::watch::Receiver<Arc<Library>>;

/// Where a library comes from.
#[async_trait]
pub trait Sources: Send + Sync {
    /// Loads it again if a server has said that its tools changed.
    async fn catch_up(&self) -> anyhow::Result<()>;
}

/// Skills that asked for the same name.
#[derive(Clone)]
pub struct Clash {
    pub name: String,
    pub skills: Vec<Arc<Skill>>,
}

impl Clash {
    pub fn describe(&self) -> String {
        let places: Vec<_> = self
            .skills
            .iter()
            .take(10)
            .map(|skill| format!("{} (loaded as {})", skill.path.display(), skill.name))
            .collect();
        let more = self.skills.len() - places.len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        format!("the name `{}` is used by {}{more}", self.name, places.join(" and "))
    }
}

/// Descriptions, by the name of their skill.
pub type Descriptions = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub struct Library {
    /// In the order that they are offered.
    pub skills: Vec<Arc<Skill>>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
    pub clashes: Vec<Clash>,
    /// Skills that are switched off, each with the reason.
    withheld: HashMap<String, Withheld>,
    positions: HashMap<String, usize>,
    /// The place in `clashes` of each skill that is in one.
    clashing: HashMap<String, usize>,
}

impl Library {
    /// The names of the tools that Skilldeck adds, which no skill may take on the wire.
    pub const RESERVED: [&str; 2] = ["read_more", "read_skill_file"];

    pub fn new(loaded: Loaded, withhold: impl Fn(&Skill) -> Option<Withheld>) -> Self {
        let Loaded { mut skills, skipped, warnings } = loaded;
        let renamed = settle_names(&mut skills);
        assign_wire_names(&mut skills);
        // Tools keep the order of their file or server, as an agent would send them.
        skills.sort_by_cached_key(|skill| {
            let name = skill.manifest_text().map(|_| skill.name.clone());
            (skill.order, name.is_none(), name)
        });
        let skills: Vec<_> = skills.into_iter().map(Arc::new).collect();
        let mut positions = HashMap::new();
        for (index, skill) in skills.iter().enumerate() {
            positions.extend(skill.mirrors.iter().map(|mirror| (mirror.name.clone(), index)));
        }
        positions.extend(
            skills.iter().enumerate().map(|(index, skill)| (skill.wire_name.clone(), index)),
        );
        positions
            .extend(skills.iter().enumerate().map(|(index, skill)| (skill.name.clone(), index)));
        let withheld = skills
            .iter()
            .filter_map(|skill| {
                Some((skill.name.clone(), withhold(skill).or(skill.withheld.clone())?))
            })
            .collect();
        let mut library =
            Self { skills, skipped, warnings, withheld, positions, ..Self::default() };
        library.clashes = renamed
            .into_iter()
            .map(|(name, qualified)| Clash {
                name,
                skills: qualified.iter().filter_map(|name| library.get(name).cloned()).collect(),
            })
            .collect();
        for (at, clash) in library.clashes.iter().enumerate() {
            library.clashing.extend(clash.skills.iter().map(|skill| (skill.name.clone(), at)));
        }
        library
    }

    /// The same library, as it would be after these edits.
    pub fn with_edits(&self, edits: &[Edit]) -> Self {
        let mut edited = self.clone();
        for Edit { skill, field, after, .. } in edits {
            if let Some(at) = self.position(skill) {
                edited.skills[at] =
                    Arc::new(Skill::clone(&edited.skills[at]).with_text(field, after));
            }
        }
        edited
    }

    /// Finds a skill by its own name or by the one that providers see.
    pub fn get(&self, name: &str) -> Option<&Arc<Skill>> {
        self.position(name).map(|index| &self.skills[index])
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// Like [`Self::get`], with an error that names what may have been meant.
    pub fn find(&self, name: &str) -> anyhow::Result<&Arc<Skill>> {
        self.get(name).ok_or_else(|| anyhow::anyhow!(self.explain_missing(name)))
    }

    pub fn explain_missing(&self, name: &str) -> String {
        if let Some(clash) = self.clashes.iter().find(|clash| clash.name == name) {
            let names: Vec<_> = clash.skills.iter().map(|skill| skill.name.as_str()).collect();
            return format!("several skills are named `{name}`: use {}", names.join(" or "));
        }
        let nearest = text::nearest(name, self.available().map(|skill| skill.name.as_str()));
        let mut hint =
            nearest.map(|nearest| format!("; the nearest is `{nearest}`")).unwrap_or_default();
        let is_its_file =
            |skipped: &&Skipped| nearest.is_none() || skipped.path.iter().any(|part| part == name);
        if let Some(skipped) = self.skipped.iter().find(is_its_file) {
            hint = format!(
                "; {} was skipped: {}",
                skipped.path.display(),
                skipped.reason.trim_end_matches('.')
            );
        }
        format!("there is no skill `{}`{hint}", text::clip(name, 80))
    }

    /// A skill that `skill` names in `requires`. Where names clash, its own domain's is meant.
    pub fn required_by(&self, skill: &Skill, name: &str) -> Option<&Arc<Skill>> {
        self.get(name).or_else(|| self.get(&format!("{}.{name}", skill.domain)))
    }

    pub fn clash_of(&self, skill: &Skill) -> Option<&Clash> {
        self.clashing.get(&skill.name).map(|at| &self.clashes[*at])
    }

    pub fn withheld(&self, skill: &Skill) -> Option<&Withheld> {
        self.withheld.get(&skill.name)
    }

    /// Returns the reason why not even a person can call the skill, if there is one.
    pub fn uncallable(&self, skill: &Skill) -> Option<&Withheld> {
        self.withheld(skill).filter(|reason| !matches!(reason, Withheld::UserOnly(_)))
    }

    pub fn available(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.skills.iter().filter(|skill| self.withheld(skill).is_none())
    }
}

/// Merges identical copies, and returns each name that still clashes with the new names of its
/// skills.
fn settle_names(skills: &mut Vec<Skill>) -> Vec<(String, Vec<String>)> {
    let (names, members): (Vec<_>, Vec<_>) = qualify_clashes(skills).into_iter().unzip();
    let new_names = |members: &Vec<usize>| -> HashSet<_> {
        members.iter().map(|index| skills[*index].name.clone()).collect()
    };
    let qualified: Vec<_> = members.iter().map(new_names).collect();
    copies::merge(skills, &members);
    let positions: HashMap<_, _> =
        skills.iter().enumerate().map(|(index, skill)| (skill.name.clone(), index)).collect();
    let mut clashes = Vec::new();
    for (name, qualified) in names.into_iter().zip(qualified) {
        let left: BTreeSet<_> = qualified.iter().filter_map(|name| positions.get(name)).collect();
        match Vec::from_iter(left)[..] {
            [&only] => {
                let skill = &mut skills[only];
                let name = std::mem::replace(&mut skill.name, name);
                skill.mirrors.push(Mirror { name, path: skill.path.clone() });
            }
            ref rivals => {
                clashes.push((name, rivals.iter().map(|at| skills[**at].name.clone()).collect()))
            }
        }
    }
    clashes
}

/// Gives each of several skills with one name as much of its path as tells it from the others.
fn qualify_clashes(skills: &mut [Skill]) -> BTreeMap<String, Vec<usize>> {
    let mut groups = BTreeMap::<String, Vec<usize>>::new();
    for (index, skill) in skills.iter().enumerate() {
        groups.entry(skill.name.clone()).or_default().push(index);
    }
    let mut taken: HashSet<String> = groups.keys().cloned().collect();
    groups.retain(|_, members| members.len() > 1);
    for (name, members) in &groups {
        let prefixes = |depth: usize| -> Vec<String> {
            members.iter().map(|index| prefix(&skills[*index], depth)).collect()
        };
        let distinct = |prefixes: &Vec<String>| {
            prefixes.iter().collect::<HashSet<_>>().len() == prefixes.len()
        };
        let chosen = (0..6).map(prefixes).find(distinct).unwrap_or_else(|| prefixes(0));
        for (index, prefix) in members.iter().zip(chosen) {
            let mut unique = format!("{prefix}.{name}");
            for number in 2.. {
                if taken.insert(unique.clone()) {
                    break;
                }
                unique = format!("{prefix}.{name}.{number}");
            }
            skills[*index].name = unique;
        }
    }
    groups
}

fn prefix(skill: &Skill, depth: usize) -> String {
    let folder =
        depth.checked_sub(1).and_then(|up| skill.folder().ancestors().nth(up)?.file_name());
    match folder.map(|name| name.to_string_lossy()) {
        Some(folder) if folder != skill.domain => format!("{folder}.{}", skill.domain),
        _ => skill.domain.clone(),
    }
}

/// Providers take 1 to 64 letters, digits, `_` and `-`.
fn assign_wire_names(skills: &mut [Skill]) {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let acceptable = |name: &str| {
        name.len() <= 64 && name.chars().all(allowed) && !Library::RESERVED.contains(&name)
    };
    let simplify = |name: &str| name.replace(|c| !allowed(c), "_").trim_matches('_').to_owned();
    let mut uses = HashMap::<String, usize>::new();
    for skill in skills.iter() {
        *uses
            .entry(if acceptable(&skill.name) { skill.name.clone() } else { simplify(&skill.name) })
            .or_default() += 1;
    }
    for skill in skills {
        let simple = simplify(&skill.name);
        skill.wire_name = if acceptable(&skill.name) {
            skill.name.clone()
        } else if !simple.is_empty() && acceptable(&simple) && uses.get(&simple) == Some(&1) {
            simple
        } else {
            format!(
                "{:.55}_{:.8}",
                if simple.is_empty() { "skill" } else { &simple },
                fingerprint(&skill.name)
            )
        };
    }
}
