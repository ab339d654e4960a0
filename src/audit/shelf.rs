//! The user's own skills, and what each session's list showed of them. Sessions mostly share both,
//! so each is worked out once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::host::Program;
use crate::recording::sight::{self, Sighting};
use crate::recording::transcript::{Outline, SourceAgent};
use crate::recording::{Offered, Recorded};
use crate::skill::{Home, Library, Loaded, Skill, discover};
use crate::support::lock;
use crate::wire::Protocol;

/// The skills that come with Claude Code, and with Codex.
const BUILT_IN: [&str; 25] = [
    "batch",
    "claude-api",
    "claude-in-chrome",
    "code-review",
    "dataviz",
    "debug",
    "fewer-permission-prompts",
    "init",
    "insights",
    "keybindings-help",
    "loop",
    "plugin-authoring",
    "pr-comments",
    "review",
    "run",
    "schedule",
    "security-review",
    "simplify",
    "statusline",
    "update-config",
    "workflow-authoring",
    "imagegen",
    "openai-docs",
    "skill-creator",
    "skill-installer",
];

/// An agent, and the folder that it worked in.
type Workplace = (SourceAgent, Option<PathBuf>);

/// Where the user's skills are found.
pub struct Shelves {
    /// What `--skills` named. With none, each session has the folders that its agent reads.
    named: Vec<PathBuf>,
    by_folder: Mutex<HashMap<Workplace, Arc<Shelf>>>,
    by_roots: Mutex<HashMap<Vec<PathBuf>, Arc<Shelf>>>,
}

pub struct Shelf {
    pub library: Library,
    roots: Vec<PathBuf>,
    is_named: bool,
    listings: Mutex<HashMap<Vec<String>, Arc<ListedSkills>>>,
}

/// The skills that a request listed.
pub struct ListedSkills {
    pub request: Recorded,
    /// One for each skill of the shelf.
    pub sightings: Vec<Sighting>,
}

pub fn program_of(writer: SourceAgent) -> Program {
    match writer {
        SourceAgent::ClaudeCode => Program::Claude,
        SourceAgent::Codex => Program::Codex,
    }
}

impl Shelves {
    pub fn new(named: &[PathBuf]) -> Result<Self> {
        for path in named {
            ensure!(path.exists(), "--skills {}: there is no such file or folder", path.display());
        }
        Ok(Self { named: named.to_vec(), by_folder: Mutex::default(), by_roots: Mutex::default() })
    }

    /// For a session that worked in `folder`.
    pub fn of(&self, writer: SourceAgent, folder: Option<&Path>) -> Arc<Shelf> {
        let open = || {
            let roots =
                if self.named.is_empty() { roots_for(writer, folder) } else { self.named.clone() };
            let mut known = lock(&self.by_roots);
            let load = |roots: &Vec<PathBuf>| Arc::new(Shelf::load(roots, !self.named.is_empty()));
            known.entry(roots).or_insert_with_key(load).clone()
        };
        lock(&self.by_folder)
            .entry((writer, folder.map(Path::to_owned)))
            .or_insert_with(open)
            .clone()
    }

    /// The files of skills that could not be loaded.
    pub fn faults(&self) -> Vec<String> {
        let shelves = lock(&self.by_roots);
        let skipped = shelves.values().flat_map(|shelf| &shelf.library.skipped);
        let mut faults: Vec<_> =
            skipped.map(|it| format!("{}: {}", it.path.display(), it.reason)).collect();
        faults.sort();
        faults.dedup();
        faults
    }
}

fn roots_for(writer: SourceAgent, folder: Option<&Path>) -> Vec<PathBuf> {
    let own = if writer == SourceAgent::Codex { ".agents/skills" } else { ".claude/skills" };
    let mut roots = program_of(writer).skill_folders();
    if let Some(root) = folder.map(|folder| folder.join(own))
        && let Ok(real) = root.canonicalize()
        && !roots.iter().any(|known| known.canonicalize().is_ok_and(|known| known == real))
    {
        roots.insert(0, root);
    }
    roots
}

impl Shelf {
    /// It starts no server, so a file of tools or servers gives nothing.
    fn load(roots: &[PathBuf], is_named: bool) -> Self {
        let mut loaded = Loaded::default();
        for root in roots.iter().filter(|root| root.is_dir() || discover::is_manifest(root)) {
            // On this thread alone, since a worker that waits for others would take up another file.
            let manifests =
                discover::walk(root).flatten().filter(|path| discover::is_manifest(path));
            for path in
                manifests.filter(|path| is_named || !path.iter().any(|part| part == ".system"))
            {
                loaded.add(&path, crate::skill::manifest::read(&path, Home::Named));
            }
        }
        let library = Library::new(loaded, |_| None);
        Self { library, roots: roots.to_vec(), is_named, listings: Mutex::default() }
    }

    /// What the model saw when `latest` was the last of a transcript's lists.
    pub fn listing(&self, outline: &Outline, latest: Option<usize>) -> Arc<ListedSkills> {
        let mut texts: Vec<String> = Vec::new();
        for list in std::iter::successors(latest, |list| outline.lists[*list].earlier) {
            if !texts.contains(&outline.lists[list].text) {
                texts.insert(0, outline.lists[list].text.clone());
            }
        }
        if let Some(known) = lock(&self.listings).get(&texts) {
            return known.clone();
        }
        let messages: Vec<_> =
            texts.iter().map(|text| json!({"role": "system", "content": text})).collect();
        let request = Recorded::new(Protocol::Chat, json!({"messages": messages}), "");
        let listing =
            Arc::new(ListedSkills { sightings: sight::bind(&self.library, &request), request });
        lock(&self.listings).entry(texts).or_insert(listing).clone()
    }

    /// The user's skill that a host knows by this name, and what became of it.
    pub fn find<'a>(
        &'a self,
        name: &str,
        listing: &'a ListedSkills,
    ) -> Option<(&'a Skill, &'a Sighting)> {
        let all = || self.library.skills.iter().map(Arc::as_ref).zip(&listing.sightings);
        if listing.entry(name).is_some() {
            return all().find(|(_, sighting)| sighting.entry.as_deref() == Some(name));
        }
        all().find(|(skill, _)| skill.is_named(name) || skill.folder().ends_with(name))
    }

    /// Whether a skill that is not on the shelf is the host's own.
    pub fn is_built_in(name: &str) -> bool {
        BUILT_IN.contains(&name)
    }

    /// Whether a skill that is not on the shelf may be the user's all the same. Where all their
    /// folders were found, only a plugin's can be. The session's own `folder` may be gone.
    pub fn may_be_own(&self, name: &str, folder: Option<&Path>) -> bool {
        let is_whole =
            !self.is_named && !self.library.skills.is_empty() && folder.is_some_and(Path::is_dir);
        !Self::is_built_in(name) && (!is_whole || name.contains(':'))
    }

    /// Whether it is not known which skills are the user's.
    pub fn is_unknown(&self) -> bool {
        !self.is_named && self.library.skills.is_empty()
    }

    /// What `--skills` must name for experiments on a skill.
    pub fn roots_of(&self, skill: &Skill) -> Vec<PathBuf> {
        let holds_it = |root: &&PathBuf| self.is_named || skill.path.starts_with(root);
        self.roots.iter().filter(holds_it).cloned().collect()
    }
}

impl ListedSkills {
    pub fn entry(&self, name: &str) -> Option<&Offered> {
        self.request.find(name)
    }

    /// The entry's name for one that a person typed, which may lack its plugin.
    pub fn full_name(&self, typed: &str) -> String {
        let mut meant =
            self.request.offer.iter().filter(|item| item.name.rsplit(':').next() == Some(typed));
        match (self.entry(typed), meant.next(), meant.next()) {
            (None, Some(only), None) => only.name.clone(),
            _ => typed.to_owned(),
        }
    }
}
