//! A throw-away home for the binary, a scripted server, and a terminal.

mod agent;
mod server;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use agent::*;
pub use serde_json::{Value, json};
pub use server::*;
pub use terminal::*;

pub const BINARY: &str = env!("CARGO_BIN_EXE_skilldeck");

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    pub environment: Vec<(String, String)>,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert!(
            self.stdout.contains(part) || self.stderr.contains(part),
            "no {part:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}\n{}", self.stdout, self.stderr))
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|event| event["type"] == kind)
            .collect()
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().join("home").display().to_string();
        // A download could only go to a closed port.
        let pairs = [
            ("HOME", home),
            ("PATH", std::env::var("PATH").unwrap()),
            ("TERM", "xterm-256color".into()),
            ("HF_ENDPOINT", "http://127.0.0.1:1".into()),
        ];
        let mut environment: Vec<_> = pairs.map(|(name, value)| (name.to_owned(), value)).into();
        // pyenv and its kin find their programs through these.
        environment.extend(
            std::env::vars()
                .filter(|(name, _)| name.starts_with("PYENV") || name.starts_with("ASDF")),
        );
        Self { folder, environment }
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), content).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    /// Writes `own/NAME/SKILL.md`.
    pub fn skill(&self, name: &str, front_matter: &str) {
        let description =
            if front_matter.contains("description: ") && front_matter.starts_with("description") {
                ""
            } else {
                "description: A test skill.\n"
            };
        self.write(
            &format!("own/{name}/SKILL.md"),
            format!("---\nname: {name}\n{description}{front_matter}\n---\n"),
        );
    }

    /// A skill that runs a shell script.
    pub fn script(&self, name: &str, front_matter: &str, script: &str) {
        self.skill(name, &format!("{front_matter}\nrun: {{command: [sh, main.sh]}}"));
        self.write(&format!("own/{name}/main.sh"), script);
    }

    /// Settings of the user's own, which need no trust.
    pub fn settings(&self, toml: &str) {
        let folder = if cfg!(target_os = "macos") {
            "home/Library/Application Support"
        } else {
            "home/.config"
        };
        self.write(&format!("{folder}/skilldeck/skilldeck.toml"), toml);
    }

    /// `line` is split as a shell would. The clock is pinned unless it says otherwise.
    pub fn arguments(&self, line: &str) -> Vec<String> {
        let clock =
            if line.contains("--now") { "" } else { "--now 2030-06-03T09:00:00 --timezone UTC" };
        shlex::split(&format!("--data-dir data {clock} {line}")).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(self.arguments(line))
            .current_dir(self.path(""))
            .env_clear()
            .envs(self.environment.clone());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap().into()
    }

    /// Runs the first command that `output` printed with this start, with no flag added.
    #[track_caller]
    pub fn run_printed(&self, output: &Output, start: &str) -> Output {
        let printed = format!("{}{}", output.stdout, output.stderr);
        let lines = printed.lines().filter_map(|line| line.trim().strip_prefix("skilldeck "));
        let line = lines.into_iter().find(|line| line.starts_with(start));
        let words =
            shlex::split(line.unwrap_or_else(|| panic!("no {start:?} in:\n{printed}"))).unwrap();
        let mut command = Command::new(BINARY);
        command.args(words).current_dir(self.path("")).env_clear().envs(self.environment.clone());
        command.stdin(Stdio::null()).output().unwrap().into()
    }

    /// The envelope of one approved call. `skill` may be followed by flags.
    pub fn call(&self, skill: &str, arguments: Value) -> Value {
        let output = self.run(&format!("--yes call {skill} {}", quote(&arguments)));
        let envelope = output.json();
        output.exits(i32::from(envelope["status"] == "error"));
        envelope
    }

    /// The meetings that were booked, and the outbox.
    pub fn calendar(&self) -> (Vec<Value>, Vec<Value>) {
        let listing = self.run("calendar list --booked --json").exits(0).json();
        (
            listing["meetings"].as_array().unwrap().clone(),
            listing["outbox"].as_array().unwrap().clone(),
        )
    }

    pub fn files(&self, relative: &str) -> Vec<PathBuf> {
        walkdir::WalkDir::new(self.path(relative))
            .into_iter()
            .flatten()
            .map(|entry| entry.into_path())
            .filter(|path| path.is_file())
            .collect()
    }
}

pub fn quote(value: &Value) -> String {
    shlex::try_quote(&value.to_string()).unwrap().into_owned()
}

pub fn booking(changes: Value) -> Value {
    let mut booking = json!({"title": "Review", "start_time": "2030-06-04T14:00", "room_id": "A201", "attendees": ["mia@example.com"]});
    changes.as_object().unwrap().iter().for_each(|(name, value)| booking[name] = value.clone());
    booking
}

pub fn column(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

/// The deadline only keeps a broken test from hanging.
pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(45);
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}

/// Whether the process whose id is in `pid` is gone, or only waits to be reaped.
pub fn has_ended(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_none_or(|state| *state == b'Z')
}
