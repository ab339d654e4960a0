//! Writes a dry run's plan as a workflow file.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::workflow::VERSION;
use crate::skill::REQUEST_ID;
use crate::support::{files, formats};
use crate::trace::{Draft, StandIn};

const PREFACE: &str = "# Run this with `skilldeck plan FILE`. Each client_request_id makes its step happen once,\n\
                       # however often the file is run; delete them to make the workflow reusable.\n";

/// Returns how many steps were saved.
pub fn save(draft: &Draft, path: &Path) -> Result<usize> {
    let mut steps = Vec::new();
    let mut previous = None;
    for step in draft.pending(None) {
        let (id, mut with, mut mapping) =
            (format!("step{}", step.number), step.arguments.clone(), Map::new());
        extract_stand_ins(&mut with, "", &mut mapping);
        if let Some(fields) = with.as_object_mut() {
            fields.retain(|name, _| !mapping.contains_key(name));
            if let Some(inside) = draft.stand_ins(&json!(fields)).first() {
                bail!(
                    "step {} has `{}` inside a longer text, which a workflow cannot express; edit the step",
                    step.number,
                    StandIn::text(inside.step, &inside.field)
                );
            }
            fields.insert(REQUEST_ID.into(), step.key().into());
        }
        let mut written = json!({"id": id, "skill": step.skill()});
        // The steps were reviewed in this order, so they keep it.
        if let Some(previous) = previous.replace(id) {
            written["depends_on"] = json!([previous]);
        }
        written["with"] = with;
        if !mapping.is_empty() {
            written["input_mapping"] = mapping.into();
        }
        steps.push(written);
    }
    if steps.is_empty() {
        bail!("there is no planned step to save");
    }
    files::create_new(
        path,
        &format!("{PREFACE}{}", formats::to_yaml(&json!({"version": VERSION, "steps": steps}))?),
    )?;
    Ok(steps.len())
}

/// Moves each stand-in into `mapping`: under its parameter's name, or a JSON Pointer if deeper.
fn extract_stand_ins(value: &mut Value, pointer: &str, mapping: &mut Map<String, Value>) {
    if let Some(stand_in) = StandIn::whole(value) {
        let target =
            pointer.strip_prefix('/').filter(|name| !name.contains('/')).unwrap_or(pointer);
        let source = if stand_in.field.contains('-') {
            format!("['{}']", stand_in.field)
        } else {
            format!(".{}", stand_in.field)
        };
        mapping.insert(target.to_owned(), format!("$.step{}{source}", stand_in.step).into());
        *value = Value::Null;
    }
    match value {
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .for_each(|(at, item)| extract_stand_ins(item, &format!("{pointer}/{at}"), mapping)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| {
            extract_stand_ins(field, &format!("{pointer}/{name}"), mapping)
        }),
        _ => {}
    }
}
