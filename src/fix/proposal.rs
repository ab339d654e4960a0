//! Some edits with the files that they go to, kept so that exactly these can be saved later.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::eval::{BoundSkill, Subject};
use crate::skill::dialects::{self, ToolFile};
use crate::skill::history::History;
use crate::skill::{Edit, Home, Mirror, Skill, bundled, discover, manifest};
use crate::support::{files, fingerprint};

#[derive(Default, Serialize, Deserialize)]
pub struct FixProposal {
    edits: Vec<Placed>,
}

#[derive(Serialize, Deserialize)]
struct Placed {
    #[serde(flatten)]
    edit: Edit,
    /// `None` where the description is in no file of the user's.
    path: Option<PathBuf>,
    /// The name in that file, where the library knows it by another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    declared_name: Option<String>,
    /// Identical files, which change with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    copies: Vec<PathBuf>,
    /// The loaded skill, if the proposal was made in this run.
    #[serde(skip)]
    loaded: Option<Skill>,
}

/// What came of saving a proposal.
#[derive(Default)]
pub struct Saved {
    pub written: Vec<Skill>,
    /// The skills whose files had the edits already.
    pub unchanged: Vec<Skill>,
    /// The edits that have no file to go to.
    pub homeless: Vec<Edit>,
    /// What stopped it. The skills in `written` were saved before that.
    pub error: Option<anyhow::Error>,
}

impl FixProposal {
    pub fn of(edits: &[Edit], subject: &Subject) -> Result<Self> {
        let mut placed = Vec::new();
        for edit in edits {
            let skill = subject.get(&edit.skill).and_then(BoundSkill::file);
            skill.into_iter().try_for_each(bundled::ensure_on_disk)?;
            let mirrors = skill.iter().flat_map(|skill| &skill.mirrors);
            placed.push(Placed {
                edit: edit.clone(),
                loaded: skill.cloned(),
                path: skill.map(|skill| std::path::absolute(&skill.path)).transpose()?,
                declared_name: skill
                    .and_then(|skill| skill.declared_name.clone())
                    .filter(|name| *name != edit.skill),
                copies: mirrors
                    .map(|copy| std::path::absolute(&copy.path))
                    .collect::<Result<_, _>>()?,
            });
        }
        Ok(Self { edits: placed })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let proposal: Self =
            files::read_record(path).context("this file is not a proposal that `fix` wrote")?;
        ensure!(!proposal.edits.is_empty(), "there is no proposal at {}", path.display());
        Ok(proposal)
    }

    /// Returns the file, which is named by its content.
    pub fn keep(&self, data_dir: &Path) -> Result<PathBuf> {
        let name = format!("{:.12}.json", fingerprint(json!(self).to_string()));
        let path = data_dir.join("proposals").join(name);
        files::write_record(&path, self).map(|()| path)
    }

    pub fn has_a_file(&self) -> bool {
        self.edits.iter().any(|placed| placed.path.is_some())
    }

    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter().map(|placed| &placed.edit)
    }

    /// The edits were tested together, so if one cannot be made, none is.
    pub fn save(&self, history: &History) -> Saved {
        let mut saved = Saved::default();
        saved.error = self.write(history, &mut saved).err();
        saved
    }

    fn write(&self, history: &History, saved: &mut Saved) -> Result<()> {
        let mut by_skill: Vec<(Skill, Vec<Edit>)> = Vec::new();
        for placed in &self.edits {
            let Some(path) = &placed.path else {
                saved.homeless.push(placed.edit.clone());
                continue;
            };
            match by_skill.iter_mut().find(|(_, edits)| edits[0].skill == placed.edit.skill) {
                Some((_, edits)) => edits.push(placed.edit.clone()),
                None => by_skill.push((placed.load(path)?, vec![placed.edit.clone()])),
            }
        }
        by_skill.iter().try_for_each(|(skill, edits)| history.check(skill, edits))?;
        for (skill, edits) in by_skill {
            if History::is_applied(&skill, &edits)? {
                saved.unchanged.push(skill);
                continue;
            }
            history.save(&skill, &edits)?;
            saved.written.push(skill);
        }
        Ok(())
    }
}

impl Placed {
    /// Loads the skill from its file alone, so that no server starts.
    fn load(&self, path: &Path) -> Result<Skill> {
        if let Some(skill) = &self.loaded {
            return Ok(skill.clone());
        }
        let name = self.declared_name.as_ref().unwrap_or(&self.edit.skill);
        let skill = if discover::is_manifest(path) {
            manifest::read(path, Home::Named).with_context(|| path.display().to_string())?
        } else {
            let ToolFile::Definitions(mut loaded) = dialects::read(path)? else {
                anyhow::bail!("{} holds no tools", path.display());
            };
            loaded.skills.retain(|skill| skill.name == *name);
            // If several tools have this name, the proposal names the right one with its namespace.
            loaded
                .skills
                .sort_by_key(|skill| self.edit.skill == format!("{}.{name}", skill.domain));
            loaded
                .skills
                .pop()
                .with_context(|| format!("{} has no tool `{name}`", path.display()))?
        };
        let mirror = |path: &PathBuf| Mirror { name: name.clone(), path: path.clone() };
        Ok(Skill { mirrors: self.copies.iter().map(mirror).collect(), ..skill })
    }
}
