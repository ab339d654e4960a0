//! A cached Python environment for each `requirements.txt`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::process::Command;

use super::SkillLog;
use super::cell::{self, Cell};
use super::output::{self, ErrorTail};
use crate::skill::{Home, Skill};
use crate::support::process::{self, Pipes};
use crate::support::{files, fingerprint};

pub struct Environment {
    folder: PathBuf,
    requirements: PathBuf,
}

impl Environment {
    pub fn of(skill: &Skill, cache: &Path) -> Result<Option<Self>> {
        let requirements = std::path::absolute(skill.folder().join("requirements.txt"))?;
        if !requirements.is_file() {
            return Ok(None);
        }
        // What a stranger's install has written must never be another folder's environment.
        let owner = match skill.home() {
            Some(Home::Found(folder)) => format!("{}\n", folder.display()),
            _ => String::new(),
        };
        let content =
            files::load(&requirements, |text| Ok(format!("{owner}{}\n{text}", skill.name)))?;
        Ok(Some(Self { folder: cache.join(fingerprint(content)), requirements }))
    }

    pub fn folder(&self) -> PathBuf {
        self.folder.clone()
    }

    /// An installer gets the network, and the settings that say where packages come from.
    fn installers_cell(&self) -> Cell {
        let is_its = |name: &str| {
            let name = name.to_uppercase();
            ["PIP_", "UV_", "SSL_CERT_", "XDG_"].iter().any(|start| name.starts_with(start))
                || name.ends_with("_PROXY")
                || name.ends_with("_CA_BUNDLE")
                || name == "HOME"
        };
        let env: Vec<_> = std::env::vars_os()
            .filter_map(|(name, _)| name.into_string().ok())
            .filter(|name| is_its(name))
            .collect();
        let names_a_path = |name: &&String| *name != "HOME" && !name.starts_with("XDG_");
        let named = env
            .iter()
            .filter(names_a_path)
            .filter_map(std::env::var_os)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        let usual =
            ["~/.config/pip", "~/.pip", "~/.config/uv", "~/.local/share/uv/python", "~/.pyenv"]
                .map(files::with_home);
        let read =
            named.chain(usual).chain([files::folder_of(&self.requirements).to_owned()]).collect();
        Cell { read, write: vec![self.folder()], network: true, env }
    }

    fn programs(&self) -> PathBuf {
        self.folder.join(if cfg!(windows) { "Scripts" } else { "bin" })
    }

    pub fn python(&self) -> PathBuf {
        self.programs().join(format!("python{}", std::env::consts::EXE_SUFFIX))
    }

    pub fn activate(&self, command: &mut Command) {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        if let Ok(path) = std::env::join_paths(
            [self.programs()].into_iter().chain(std::env::split_paths(&inherited)),
        ) {
            command.env("PATH", path);
        }
        command.env("VIRTUAL_ENV", &self.folder);
    }

    /// Builds the environment unless it is whole. One that was interrupted is built afresh.
    pub async fn ensure(&self, is_confined: bool, log: SkillLog<'_>) -> Result<()> {
        let ready = self.folder.join("ready");
        let is_ready = || ready.exists() && self.python().exists();
        if is_ready() {
            return Ok(());
        }
        let turn = files::open_private(&self.folder.with_extension("lock"))
            .context("cannot write to the cache folder")?;
        while turn.try_lock().is_err() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        if is_ready() {
            return Ok(());
        }
        let _ = std::fs::remove_dir_all(&self.folder);
        let (mut create, mut install);
        if let Ok(uv) = which::which("uv") {
            log("first use: making a Python environment with uv");
            (create, install) = (process::command(&uv), process::command(&uv));
            create.arg("venv");
            install.args(["pip", "install", "--python"]).arg(self.python());
        } else {
            log("first use: making a Python environment with venv");
            (create, install) = (
                process::command(if cfg!(windows) { "python" } else { "python3" }),
                process::command(self.python()),
            );
            create.args(["-m", "venv"]);
            install.args([
                "-m",
                "pip",
                "install",
                "--no-input",
                "--disable-pip-version-check",
                "--progress-bar",
                "off",
            ]);
        }
        create.arg(&self.folder);
        install.arg("-r").arg(&self.requirements).current_dir(files::folder_of(&self.requirements));
        let cell = is_confined.then(|| self.installers_cell());
        // `python -m venv` would run a `venv.py` in the present folder.
        create.current_dir(files::folder_of(&self.folder));
        if is_confined {
            install.env("UV_NO_CACHE", "1").env("PIP_NO_CACHE_DIR", "1");
        }
        run(create, None, log).await.context("cannot make the skill's Python environment")?;
        run(install, cell.as_ref(), log)
            .await
            .with_context(|| format!("cannot install {}", self.requirements.display()))?;
        log("the environment is ready");
        files::replace(&ready, "")
    }
}

async fn run(command: Command, cell: Option<&Cell>, log: SkillLog<'_>) -> Result<()> {
    let program = command.as_std().get_program().display().to_string();
    let (mut tree, Pipes { stdout, stderr, .. }) =
        cell::spawn(command, cell).with_context(|| format!("cannot run {program}"))?;
    let mut errors = ErrorTail::default();
    let (status, (), ()) = tokio::join!(
        tree.finish(),
        output::each_line(stdout, log),
        output::each_line(stderr, |line| errors.push(line, log))
    );
    if !status?.success() {
        bail!("{program} failed.{}", errors.quote());
    }
    Ok(())
}
