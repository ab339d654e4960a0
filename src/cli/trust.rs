//! `trust`: the settings and the skills that were found in this folder.

use anyhow::Result;

use super::{Exit, output};
use crate::app::{Flags, Setup};
use crate::skill::{Home, discover};

pub fn here(flags: &Flags) -> Result<Exit> {
    let (mut trusted, mut grants) = (Vec::new(), String::new());
    let setup = Setup::resolve(flags, |file| {
        trusted.push(format!("{}, with:\n  {}", file.path.display(), file.guarded().join("\n  ")));
        true
    })?;
    for source in &setup.sources {
        if let Home::Found(folder) = &source.home {
            let mut skills = discover::load(&source.path, &source.home).skills;
            skills.retain(|skill| skill.confinement.own.is_some());
            setup.choices.change(|choices| {
                choices
                    .trusted_grants
                    .extend(skills.iter().filter_map(|skill| skill.confinement.seal(&skill.path)));
                choices.trusted_folders.insert(folder.clone())
            })?;
            trusted.push(folder.display().to_string());
            grants.extend(skills.iter().map(|skill| {
                format!("\n  {} may touch {}", skill.name, skill.confinement.stated().describe())
            }));
        }
    }
    let sentence = match trusted.is_empty() {
        true => "Nothing here needs trusting.".to_owned(),
        false => format!("Trusted {}{grants}", trusted.join("\nTrusted ")),
    };
    output::done(flags, serde_json::json!({"trusted": trusted}), sentence);
    Ok(Exit::Success)
}
