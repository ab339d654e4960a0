//! Installers copy a skill into each agent's folder. Identical copies are one skill.

use std::path::PathBuf;

use super::contract::{Mirror, Run, Skill};
use super::discover;

/// Merges identical skills, and keeps the first of each.
pub fn merge(skills: &mut Vec<Skill>, namesakes: &[Vec<usize>]) {
    let mut merged = vec![false; skills.len()];
    for members in namesakes {
        let mut originals: Vec<usize> = Vec::new();
        for &index in members {
            let Some(&original) =
                originals.iter().find(|at| is_copy(&skills[**at], &skills[index]))
            else {
                originals.push(index);
                continue;
            };
            let Skill { name, path, withheld, .. } = skills[index].clone();
            let original = &mut skills[original];
            original.mirrors.push(Mirror { name, path });
            original.withheld = original.withheld.take().or(withheld);
            merged[index] = true;
        }
    }
    let mut merged = merged.into_iter();
    skills.retain(|_| merged.next() == Some(false));
}

/// A file that only one of them has, such as one host's own settings, makes no difference.
fn is_copy(first: &Skill, second: &Skill) -> bool {
    let differs = |file: PathBuf| {
        let twin = second.folder().join(file.strip_prefix(first.folder()).unwrap_or(&file));
        std::fs::read(twin).is_ok_and(|theirs| std::fs::read(file).is_ok_and(|ours| ours != theirs))
    };
    first.manifest_text().is_some()
        && first.manifest_text() == second.manifest_text()
        // A program may read any file beside it, so all of those must match too.
        && (matches!(first.run, Run::Instructions) || files_of(first) == files_of(second))
        && !discover::walk(first.folder()).flatten().filter(|file| *file != first.path).any(differs)
}

fn files_of(skill: &Skill) -> Vec<PathBuf> {
    let relative = |file: PathBuf| Some(file.strip_prefix(skill.folder()).ok()?.to_owned());
    discover::walk(skill.folder()).flatten().filter_map(relative).collect()
}
