//! The agents that Skilldeck can run, and where each keeps its skills.

use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Claude,
    Codex,
    Opencode,
}

impl Program {
    /// The agent that a recording's name stands for. It has one request, so `:1` may follow.
    pub fn named(reference: &str) -> Option<Self> {
        let name = match reference.rsplit_once(':') {
            Some((name, number)) if number.parse::<usize>().is_ok() => name,
            _ => reference,
        };
        [Self::Claude, Self::Codex, Self::Opencode]
            .into_iter()
            .find(|agent| agent.command() == name)
    }

    pub fn command(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Opencode => "opencode",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Opencode => "opencode",
        }
    }

    /// The folder of the user's own settings.
    pub fn home(self) -> PathBuf {
        let named =
            |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        match self {
            Self::Claude => named("CLAUDE_CONFIG_DIR").unwrap_or_else(|| in_home(".claude")),
            Self::Codex => named("CODEX_HOME").unwrap_or_else(|| in_home(".codex")),
            Self::Opencode => {
                named("XDG_CONFIG_HOME").unwrap_or_else(|| in_home(".config")).join("opencode")
            }
        }
    }

    /// The project's folders of skills and then the user's, as far as they exist. Plugins are not among them.
    pub fn skill_folders(self) -> Vec<PathBuf> {
        let (of_project, of_user): (&[&str], &[&str]) = match self {
            Self::Claude => (&[".claude/skills"], &[]),
            Self::Codex => (&[".agents/skills", ".codex/skills"], &[".agents/skills"]),
            Self::Opencode => (
                &[".opencode/skills", ".opencode/skill", ".claude/skills", ".agents/skills"],
                &[".claude/skills", ".agents/skills"],
            ),
        };
        let mut folders = in_project(of_project);
        folders.push(self.home().join("skills"));
        folders.extend(of_user.iter().map(|folder| in_home(folder)));
        let mut known = std::collections::HashSet::new();
        folders.retain(|folder| folder.canonicalize().is_ok_and(|real| known.insert(real)));
        folders
    }
}

pub(super) fn in_home(path: &str) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(path)
}

/// Each of `paths` that exists in the current folder, or above it as far as the repository's root.
pub(super) fn in_project(paths: &[&str]) -> Vec<PathBuf> {
    let here = std::env::current_dir().unwrap_or_default();
    let levels = here.ancestors().position(|folder| folder.join(".git").exists());
    let folders = (0..=levels.unwrap_or(0)).map(|up| PathBuf::from_iter(vec![".."; up]));
    let all = folders.flat_map(|folder| paths.iter().map(move |path| folder.join(path)));
    all.filter(|path| path.exists()).collect()
}
