//! What the user has let a merely found skill do.

use anyhow::Result;

use super::{Runtime, Services};
use crate::skill::{Home, Run, Sandbox, Skill};

/// How many skills' environments are prepared ahead of their first call.
const PREPARED_AHEAD: usize = 5;

impl Services {
    /// How a skill may run. `None` until the user has decided on its folder.
    pub fn sandbox_of(&self, skill: &Skill) -> Result<Option<Sandbox>> {
        let Some(Home::Found(folder)) = skill.home().filter(|_| skill.run.reaches_outside()) else {
            return Ok(Some(skill.confinement.stated()));
        };
        let choices = self.choices.read()?;
        Ok(match skill.run {
            Run::Command { .. } => skill.confinement.if_found(folder, &skill.path, &choices),
            _ => choices.trusted_folders.contains(folder).then_some(Sandbox::Loose),
        })
    }

    /// Prepares the most used skills that may run. A failure will show at the skill's own call.
    pub async fn prepare_favourites(&self) -> Result<()> {
        let (library, stats) = (self.library.borrow().clone(), self.stats.by_skill()?);
        let commands = library.available().filter(|skill| matches!(skill.run, Run::Command { .. }));
        let mut used: Vec<_> =
            commands.filter_map(|skill| Some((stats.get(&skill.name)?.calls, skill))).collect();
        used.sort_by_key(|(calls, _)| std::cmp::Reverse(*calls));
        for (_, skill) in used.into_iter().take(PREPARED_AHEAD) {
            if let (Some(sandbox), Ok(executor)) =
                (self.sandbox_of(skill)?, self.executors.of(skill))
            {
                let _ = executor.prepare(skill, &sandbox, &|_| {}).await;
            }
        }
        Ok(())
    }
}

impl Runtime {
    pub(super) fn is_untrusted(&self, skill: &Skill) -> Result<bool> {
        let Some(Home::Found(folder)) = skill.home() else { return Ok(false) };
        Ok(!self.services.choices.read()?.trusted_folders.contains(folder))
    }
}
