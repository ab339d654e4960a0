//! The files that a program needs in order to start, when it is not one of the system's own.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::files::folder_of;

/// Beside `bin`. `~/.local` and `~/.cargo` also hold data and credentials, so not all of it is given.
const PARTS: [&str; 6] = ["bin", "lib", "lib64", "libexec", "ssl", "pyvenv.cfg"];

#[derive(Default)]
pub struct Toolchain {
    pub paths: Vec<PathBuf>,
    /// It is started by pyenv or the like.
    is_managed: bool,
}

pub fn of(command: &Command) -> Toolchain {
    let own_path =
        command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, value)| value);
    let search = own_path.map(Into::into).or(std::env::var_os("PATH"));
    let find = |name: &std::ffi::OsStr| which::which_in(name, search.as_ref(), ".").ok();
    let program = find(command.get_program());
    let interpreter =
        program.as_deref().and_then(interpreter_of).and_then(|name| find(name.as_ref()));
    // A shell script's next step is most often one of these.
    let is_shell = program
        .iter()
        .chain(&interpreter)
        .any(|path| path.ends_with("sh") || path.ends_with("bash"));
    let usual =
        ["python3", "node"].into_iter().filter(|_| is_shell).filter_map(|name| find(name.as_ref()));
    let mut toolchain = Toolchain::default();
    for path in program.iter().chain(&interpreter).cloned().chain(usual) {
        [path.canonicalize().ok(), Some(path)]
            .into_iter()
            .flatten()
            .for_each(|path| toolchain.add(path));
    }
    toolchain
}

impl Toolchain {
    fn add(&mut self, program: PathBuf) {
        let (folder, prefix) = (folder_of(&program), folder_of(folder_of(&program)));
        if folder.ends_with("shims") && prefix.join("libexec").is_dir() {
            self.is_managed = true;
            self.paths.push(prefix.to_owned());
        } else if folder.ends_with("bin") {
            self.paths.extend(PARTS.map(|part| prefix.join(part)));
        } else {
            self.paths.push(program);
        }
    }

    /// Whether it would start another version without this variable.
    pub fn needs(&self, variable: &str) -> bool {
        self.is_managed && ["PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION"].contains(&variable)
    }
}

fn interpreter_of(script: &Path) -> Option<String> {
    let mut start = [0; 256];
    let length = std::fs::File::open(script).ok()?.read(&mut start).ok()?;
    let line = String::from_utf8_lossy(start[..length].strip_prefix(b"#!")?);
    let mut words = line.lines().next()?.split_whitespace();
    words.find(|word| !word.ends_with("/env") && !word.starts_with('-')).map(str::to_owned)
}
