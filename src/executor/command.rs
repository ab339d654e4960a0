//! Skills that are programs, in any language.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use async_trait::async_trait;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::cell::{self, Cell};
use super::output::{self, ErrorTail};
use super::python::Environment;
use super::{Executor, Invocation, SkillLog, misrouted};
use crate::skill::{ErrorCode, Failure, Home, Passing, Run, Sandbox, Skill, bundled};
use crate::support::data::Data;
use crate::support::process::{self, Pipes};
use crate::support::{formats, limits, text};

pub struct CommandExecutor {
    environments: PathBuf,
    working_dir: PathBuf,
}

impl CommandExecutor {
    pub fn new(cache_dir: &Path, working_dir: &Path) -> Self {
        Self { environments: cache_dir.join("environments"), working_dir: working_dir.to_owned() }
    }

    fn command(&self, call: &Invocation) -> Result<(Command, Option<Cell>), Failure> {
        let Run::Command { argv, passing } = &call.skill.run else {
            return Err(misrouted(call.skill));
        };
        let (program, arguments) = argv.split_first().ok_or_else(|| misrouted(call.skill))?;
        let folder = std::path::absolute(call.skill.folder()).map_err(anyhow::Error::from)?;
        let environment = Environment::of(call.skill, &self.environments)?;
        let mut command = match &environment {
            Some(environment) if ["python", "python3"].contains(&program.as_str()) => {
                process::command(environment.python())
            }
            _ if program.contains(['/', '\\']) => process::command(folder.join(program)),
            _ => process::command(program),
        };
        let mut cell = Cell::of(call.sandbox, call.arguments, &self.working_dir)?;
        if let Some(cell) = &mut cell {
            cell.read.extend(
                [folder.clone()].into_iter().chain(environment.as_ref().map(Environment::folder)),
            );
        } else {
            // Stale bytecode would hide an edit made within the same second.
            command.env("PYTHONDONTWRITEBYTECODE", "1").env("PYTHONUTF8", "1");
        }
        if let Some(environment) = environment {
            environment.activate(&mut command);
        }
        command.args(arguments).current_dir(folder);
        if *passing == Passing::Flags {
            command.args(flags(call.arguments));
        }
        command.env("SKILLDECK_REQUEST_ID", call.key).env("SKILLDECK_CWD", &self.working_dir);
        Ok((command, cell))
    }
}

#[async_trait]
impl Executor for CommandExecutor {
    async fn prepare(
        &self,
        skill: &Skill,
        sandbox: &Sandbox,
        log: SkillLog<'_>,
    ) -> Result<(), Failure> {
        bundled::ensure_on_disk(skill)?;
        match Environment::of(skill, &self.environments)? {
            Some(environment) => {
                // Installing runs the packages' code. Those of the bundled skills are ours to choose.
                let cell = Cell::of(sandbox, &Value::Null, &self.working_dir)?;
                let is_confined = cell.is_some() && !matches!(skill.home(), Some(Home::Bundled(_)));
                Ok(environment.ensure(is_confined, log).await?)
            }
            None => Ok(()),
        }
    }

    async fn execute(&self, call: &Invocation<'_>) -> Result<Data, Failure> {
        let (command, cell) = self.command(call)?;
        let program = command.as_std().get_program().display().to_string();
        let broken = |error: anyhow::Error| {
            Failure::new(ErrorCode::ApiError, format!("Cannot run `{program}`: {error:#}."))
        };
        let (mut tree, Pipes { mut stdin, stdout, stderr }) =
            cell::spawn(command, cell.as_ref()).map_err(broken)?;
        let mut errors = ErrorTail::default();
        let feed = async move {
            // A program need not read its input.
            let _ = stdin.write_all(format!("{}\n", call.arguments).as_bytes()).await;
            Ok(())
        };
        let print = async {
            let mut printed = Vec::new();
            stdout
                .take(limits::SKILL_OUTPUT as u64 + 1)
                .read_to_end(&mut printed)
                .await
                .map_err(|error| broken(error.into()).uncertain())?;
            if printed.len() > limits::SKILL_OUTPUT {
                Err(output::too_large())
            } else {
                Ok(printed)
            }
        };
        let complain = async {
            output::each_line(stderr, |line| errors.push(line, call.log)).await;
            Ok(())
        };
        let exit = async { tree.finish().await.map_err(|error| broken(error.into()).uncertain()) };
        let ((), printed, (), status) = tokio::try_join!(feed, print, complain, exit)?;
        result_of(&encoding_rs::UTF_8.decode(&printed).0, status, &errors).map_err(|mut failure| {
            let advice = cell.and_then(|cell| cell.advice(&failure.message));
            failure.message += &advice.unwrap_or_default();
            failure
        })
    }
}

fn result_of(printed: &str, status: ExitStatus, errors: &ErrorTail) -> Result<Data, Failure> {
    let parsed = Data::parse(printed).map(output::interpret_data);
    match parsed {
        Ok(Err(reported)) => Err(reported),
        _ if !status.success() => {
            let said = if printed.trim().is_empty() {
                String::new()
            } else {
                format!(" It printed: {}", text::clip(printed.trim(), 300))
            };
            let failure = Failure::new(
                ErrorCode::ApiError,
                format!("The skill failed ({status}).{}{said}", errors.quote()),
            );
            // It did not say so itself, and may have crashed after its write.
            Err(failure.uncertain())
        }
        Ok(data) => data,
        Err(_) if printed.trim().is_empty() => Err(Failure::new(
            ErrorCode::OutputError,
            format!("The skill printed nothing; it must print one JSON value.{}", errors.quote()),
        )
        .uncertain()),
        Err(error) => {
            let message = format!(
                "The skill must print one JSON value, and anything else to standard error (line {}: {}). It printed: {}",
                error.line(),
                formats::json_cause(&error),
                text::clip(printed.trim(), 300)
            );
            Err(Failure::new(ErrorCode::OutputError, message).uncertain())
        }
    }
}

/// `--name value` for each argument. A true boolean is a bare flag; a list is one flag and its items.
fn flags(arguments: &Value) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut flags = Vec::new();
    for (name, value) in arguments.as_object().into_iter().flatten() {
        let words: Vec<_> = match value {
            Value::Null | Value::Bool(false) => continue,
            Value::Array(items) if items.is_empty() => continue,
            Value::Bool(true) => Vec::new(),
            Value::Array(items) => items.iter().map(word).collect(),
            other => vec![word(other)],
        };
        if words.iter().any(|word| word.starts_with('-') && word.parse::<f64>().is_err()) {
            // On its own, such a value would be read as another flag.
            flags.extend(words.iter().map(|word| format!("--{name}={word}")));
        } else {
            flags.push(format!("--{name}"));
            flags.extend(words);
        }
    }
    flags
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_never_become_flags() {
        let arguments = serde_json::json!({"q": "--help", "n": -3, "tags": ["a", "b"], "deep": true, "dry": false});
        assert_eq!(
            super::flags(&arguments),
            ["--q=--help", "--n", "-3", "--tags", "a", "b", "--deep"]
        );
    }
}
