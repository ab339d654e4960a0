//! Whether a call could run, and what it would do. Nothing here changes anything.

use serde_json::{Value, json};

use super::Runtime;
use crate::skill::{ErrorCode, Failure, Passing, Problem, REQUEST_ID, Run, Skill, Source};
use crate::skill::{normalise, validate};
use crate::support::{formats, numbers, text};
use crate::trace::{Change, PlanStep, StandIn};

/// Arguments after normalising and validating.
pub struct Examined {
    pub arguments: Value,
    pub changes: Vec<Change>,
    pub problems: Vec<Problem>,
    pub request_id: Option<String>,
}

impl Runtime {
    /// Normalises, fills in defaults and validates.
    pub(super) fn examine(&self, skill: &Skill, sent: &Value) -> Result<Examined, Failure> {
        let sent = object_of(sent)?;
        let mut sent = self.journal.memory(|memory| memory.draft.resolve(&sent));
        let declares_id = skill.parameters["properties"].get(REQUEST_ID).is_some();
        let request_id = sent
            .get(REQUEST_ID)
            .filter(|id| !id.is_null())
            .map(text::plain)
            .filter(|id| !id.trim().is_empty());
        let without_id = |arguments: &mut Value| {
            arguments.as_object_mut().map(|fields| fields.shift_remove(REQUEST_ID))
        };
        if !declares_id || !skill.is_required(REQUEST_ID) {
            without_id(&mut sent);
        }
        let clock = &self.services.clock;
        let mut arguments = normalise::normalise(&skill.parameters, &sent, clock);
        let is_stand_in = |value: &Value| {
            let is_planned = |step| self.journal.memory(|memory| memory.draft.step(step).is_some());
            StandIn::whole(value).is_some_and(|stand_in| is_planned(stand_in.step))
        };
        let mut problems = validate::problems(&skill.parameters, &arguments, clock, is_stand_in)
            .map_err(|fault| {
                Failure::new(
                    ErrorCode::ApiError,
                    format!("The schema of {} is not valid, so it cannot run: {fault}", skill.name),
                )
            })?;
        problems.extend(validate::rounded_integers(&skill.parameters, &arguments));
        if !matches!(skill.source, Source::Skilldeck) {
            let flagged: Vec<_> = problems.iter().map(|problem| problem.field.clone()).collect();
            let further = self.services.executors.of(skill)?.review(skill, &mut arguments);
            problems.extend(further.into_iter().filter(|problem| {
                !flagged.contains(&problem.field) && !problem.sent.as_ref().is_some_and(is_stand_in)
            }));
        }
        if matches!(skill.run, Run::Builtin(_) | Run::Command { passing: Passing::Flags, .. }) {
            // A builtin would ignore a misspelt parameter, and a script would take it as a flag.
            let extra = arguments
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| skill.parameters["properties"].get(name).is_none());
            problems.extend(extra.map(|(name, value)| {
                validate::unknown_parameter(&skill.parameters, name, Some(value))
            }));
        }
        let changes = changes(&sent, &arguments);
        without_id(&mut arguments);
        Ok(Examined { arguments, changes, problems, request_id })
    }

    /// Returns what a call would do, or why it would be refused, without running anything.
    pub fn rehearse(
        &self,
        name: &str,
        sent: &Value,
        planned: &[PlanStep],
    ) -> Result<(Value, String), Failure> {
        let skill = self.skill_named(name, None)?;
        let examined = self.examine(&skill, sent)?;
        Failure::of_problems(examined.problems).map_or(Ok(()), Err)?;
        let preview = self.check(&skill, &examined.arguments, planned)?;
        Ok((examined.arguments, preview))
    }

    pub(super) fn check(
        &self,
        skill: &Skill,
        arguments: &Value,
        planned: &[PlanStep],
    ) -> Result<String, Failure> {
        let described = match skill.source {
            Source::Skilldeck => None,
            _ => self.services.executors.of(skill)?.check(skill, arguments, planned)?,
        };
        // An untrusted file must not be able to reword what one of our builtins does.
        let is_own = skill.preview.is_none() || described.is_some() && self.is_untrusted(skill)?;
        Ok(described.filter(|_| is_own).unwrap_or_else(|| skill.preview_of(arguments)))
    }
}

/// How `after` differs from `before`, field by field.
fn changes(before: &Value, after: &Value) -> Vec<Change> {
    let (Some(before), Some(after)) = (before.as_object(), after.as_object()) else {
        return Vec::new();
    };
    let fields = after.keys().chain(before.keys().filter(|field| !after.contains_key(*field)));
    let changed = fields.filter(|field| before.get(*field) != after.get(*field));
    changed
        .map(|field| Change {
            field: field.clone(),
            from: before.get(field).cloned(),
            to: after.get(field).cloned(),
        })
        .collect()
}

/// Reads the arguments as an object. Models also send nothing, broken JSON, or JSON inside a
/// string.
fn object_of(sent: &Value) -> Result<Value, Failure> {
    let fault = match sent {
        Value::Object(_) => return Ok(sent.clone()),
        Value::Null => return Ok(json!({})),
        Value::String(text) if text.trim().is_empty() => return Ok(json!({})),
        Value::String(text) => match serde_json::from_str::<Value>(text) {
            Ok(object @ Value::Object(_)) => {
                let long = numbers::long_integers(text).into_iter();
                let problems =
                    long.map(|(field, sent)| validate::too_long_an_integer(&field, &sent));
                return Failure::of_problems(problems.collect()).map_or(Ok(object), Err);
            }
            Ok(_) => "is not an object".to_owned(),
            Err(error) => format!(
                "is not valid JSON: {} at column {}",
                formats::json_cause(&error),
                error.column()
            ),
        },
        _ => "is not an object".to_owned(),
    };
    let problem = Problem::new(
        ErrorCode::ParamError,
        "arguments",
        Some(sent),
        fault,
        "one JSON object, such as {\"name\": \"value\"}",
    );
    Failure::of_problems(vec![problem]).map_or(Ok(Value::Null), Err)
}
