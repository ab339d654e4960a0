//! Reads a workflow file, and refuses one that could not run to its end.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::expression::{Condition, INPUTS, ITEM, Selector};
use crate::skill::{Library, REQUEST_ID, Run, Skill};
use crate::support::formats::{self, OneOrMany};
use crate::support::order::Order;
use crate::support::{files, text};

pub const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenWorkflow {
    #[serde(default, rename = "version")]
    _version: Option<u32>,
    #[serde(default, rename = "name")]
    _name: Option<String>,
    #[serde(default, rename = "description")]
    _description: Option<String>,
    /// Each input with its default; null makes it required.
    #[serde(default)]
    inputs: Map<String, Value>,
    steps: Vec<WrittenStep>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenStep {
    id: Spanned<String>,
    skill: Spanned<String>,
    with: Option<Map<String, Value>>,
    depends_on: Option<Spanned<OneOrMany>>,
    condition: Option<Spanned<String>>,
    #[serde(default)]
    input_mapping: BTreeMap<String, Spanned<String>>,
    for_each: Option<Spanned<String>>,
}

pub struct Workflow {
    pub(super) path: PathBuf,
    source: String,
    inputs: Map<String, Value>,
    /// Those that fill a required parameter, declared or not.
    required_inputs: Vec<String>,
    pub(super) steps: Vec<Step>,
    /// For each step, the places of those that it needs.
    pub(super) needs: Vec<Vec<usize>>,
}

pub struct Step {
    pub id: String,
    pub skill: String,
    pub with: Map<String, Value>,
    /// Those it names, and those whose data it reads.
    pub needs: BTreeSet<String>,
    pub condition: Option<Condition>,
    pub mapping: Vec<(String, Selector)>,
    pub for_each: Option<Selector>,
    line: u64,
}

fn at<T, U>(written: &Spanned<T>, read: impl FnOnce(&T) -> Result<U>) -> Result<U> {
    read(&written.value).with_context(|| format!("line {}", written.referenced.line()))
}

impl Workflow {
    pub fn load(path: &Path, library: &Library) -> Result<Self> {
        Self::load_within(path, library, &[])
    }

    /// `callers` are the workflows that lead to this one.
    fn load_within(path: &Path, library: &Library, callers: &[&Path]) -> Result<Self> {
        files::load(path, |source| {
            let written: WrittenWorkflow = formats::versioned_yaml(source, VERSION)?;
            let ids: Places = written
                .steps
                .iter()
                .enumerate()
                .rev()
                .map(|(at, step)| (step.id.value.as_str(), at))
                .collect();
            let callers = [callers, &[path]].concat();
            let (mut steps, mut required_inputs) = (Vec::new(), Vec::new());
            for (index, step) in written.steps.iter().enumerate() {
                at(&step.id, |id| match id.as_str() {
                    INPUTS | ITEM => bail!("`{id}` is a reserved name"),
                    _ if ids[id.as_str()] != index => {
                        bail!("two steps have the id `{id}`")
                    }
                    _ => Ok(()),
                })?;
                at(&step.skill, |name| {
                    let skill = library.find(name)?;
                    match (&skill.run, library.uncallable(skill)) {
                        (_, Some(reason)) => bail!("`{name}` cannot be called: {reason}"),
                        (Run::Workflow(inner), _) if callers.contains(&inner.as_path()) => {
                            bail!("`{name}` would run itself")
                        }
                        (Run::Workflow(inner), _) => {
                            Self::load_within(inner, library, &callers).map(drop)
                        }
                        _ => Ok(()),
                    }
                })?;
                let read = Step::read(step, &ids)?;
                let skill = library.find(&read.skill)?;
                at(&step.id, |_| read.check_arguments(skill, &ids))?;
                let required = read.mapping.iter().filter(|(target, _)| is_needed(skill, target));
                required_inputs
                    .extend(required.filter_map(|(_, from)| from.input().map(str::to_owned)));
                steps.push(read);
            }
            let needs: Vec<Vec<_>> = steps
                .iter()
                .map(|step| step.needs.iter().map(|id| ids[id.as_str()]).collect())
                .collect();
            if let tangled @ [first, ..] = &Order::tangled(&needs)[..] {
                let names: Vec<_> = tangled.iter().map(|at| steps[*at].id.as_str()).collect();
                bail!(
                    "line {}: these steps wait for each other in a cycle: {}",
                    steps[*first].line,
                    names.join(", ")
                );
            }
            Ok(Self {
                path: path.canonicalize()?,
                source: source.to_owned(),
                inputs: written.inputs,
                required_inputs,
                steps,
                needs,
            })
        })
    }

    /// The given inputs over the file's defaults.
    pub fn inputs_with(&self, given: Map<String, Value>) -> Result<Map<String, Value>> {
        let mut inputs = self.inputs.clone();
        inputs.extend(given);
        let mut needed = self
            .inputs
            .keys()
            .map(String::as_str)
            .chain(self.required_inputs.iter().map(String::as_str));
        match needed.find(|name| inputs.get(*name).is_none_or(Value::is_null)) {
            Some(name) => {
                bail!("the workflow needs the input `{name}`: pass --input {name}=VALUE")
            }
            None => Ok(inputs),
        }
    }

    /// Reads `NAME=VALUE`s. A name that comes again makes a list.
    pub fn parse_inputs(&self, assignments: &[String]) -> Result<Map<String, Value>> {
        let mut given = BTreeMap::<_, Vec<_>>::new();
        for assignment in assignments {
            let (name, value) = self.parse_input(assignment)?;
            given.entry(name.to_owned()).or_default().push(value);
        }
        let one_or_list = |values: Vec<Value>| match <[Value; 1]>::try_from(values) {
            Ok([only]) => only,
            Err(values) => values.into(),
        };
        Ok(given.into_iter().map(|(name, values)| (name, one_or_list(values))).collect())
    }

    /// The value is JSON, unless that would lose digits, as of `1.10`. Anything else is text.
    fn parse_input<'a>(&self, assignment: &'a str) -> Result<(&'a str, Value)> {
        let (name, written) = assignment
            .split_once('=')
            .with_context(|| format!("`{assignment}` is not NAME=VALUE"))?;
        if !self.inputs.contains_key(name) && !self.source.contains(&format!("{INPUTS}.{name}")) {
            let hint = text::nearest(name, self.inputs.keys().map(String::as_str))
                .map(|known| format!("; the nearest is `{known}`"));
            bail!("the workflow has no input `{name}`{}", hint.unwrap_or_default());
        }
        let default = self.inputs.get(name).unwrap_or_default();
        let is_meant = |value: &Value| {
            value.as_number().is_none_or(|number| {
                default.is_number() || !default.is_string() && number.to_string() == written
            })
        };
        let json = serde_json::from_str(written).ok().filter(is_meant);
        Ok((name, json.unwrap_or_else(|| written.into())))
    }

    /// The ids of the chosen steps, and of every step that they need, however indirectly.
    pub(super) fn with_ancestors(&self, is_chosen: impl Fn(&Step) -> bool) -> BTreeSet<String> {
        let mut waiting: Vec<_> =
            (0..self.steps.len()).filter(|at| is_chosen(&self.steps[*at])).collect();
        let mut all = BTreeSet::new();
        while let Some(at) = waiting.pop() {
            if all.insert(self.steps[at].id.clone()) {
                waiting.extend(&self.needs[at]);
            }
        }
        all
    }
}

/// Each step's place in the file, by its id.
type Places<'a> = BTreeMap<&'a str, usize>;

impl Step {
    fn read(written: &WrittenStep, ids: &Places) -> Result<Self> {
        let mut needs = BTreeSet::new();
        let mut need = |name: &str| match name {
            INPUTS => Ok(()),
            ITEM if written.for_each.is_some() => Ok(()),
            _ if ids.contains_key(name) => {
                needs.insert(name.to_owned());
                Ok(())
            }
            _ => bail!(
                "there is no step `{name}`; the nearest is `{}`",
                text::nearest(name, ids.keys().copied()).unwrap_or_default()
            ),
        };
        if let Some(named) = &written.depends_on {
            at(named, |names| names.clone().into_vec().iter().try_for_each(|name| need(name)))?;
        }
        let read_condition = |source: &String| {
            Condition::parse(source).and_then(|condition| {
                condition.roots().iter().try_for_each(|name| need(name)).map(|()| condition)
            })
        };
        let condition =
            written.condition.as_ref().map(|source| at(source, read_condition)).transpose()?;
        let mut selector = |path: &Spanned<String>| {
            at(path, |path| {
                Selector::parse(path).and_then(|selector| need(selector.root()).map(|()| selector))
            })
        };
        let mapping = written
            .input_mapping
            .iter()
            .map(|(target, path)| Ok((target.clone(), selector(path)?)))
            .collect::<Result<_>>()?;
        let for_each = written.for_each.as_ref().map(selector).transpose()?;
        let (id, skill, with) = (
            written.id.value.clone(),
            written.skill.value.clone(),
            written.with.clone().unwrap_or_default(),
        );
        Ok(Self {
            id,
            skill,
            with,
            needs,
            condition,
            mapping,
            for_each,
            line: written.id.referenced.line(),
        })
    }

    /// Faults that would otherwise show only after earlier steps had written.
    fn check_arguments(&self, skill: &Skill, ids: &Places) -> Result<()> {
        let is_path = |text: &str| {
            Selector::parse(text).is_ok_and(|path| {
                ids.contains_key(path.root()) || [INPUTS, ITEM].contains(&path.root())
            })
        };
        if let Some((name, _)) =
            self.with.iter().find(|(_, value)| value.as_str().is_some_and(is_path))
        {
            bail!(
                "`{name}` is a JSONPath, which `with` would send as text: move it to `input_mapping`"
            );
        }
        let is_given = |name: &String| {
            self.with.contains_key(name) || self.mapping.iter().any(|(target, _)| target == name)
        };
        match skill.properties().find(|(name, _)| is_needed(skill, name) && !is_given(name)) {
            Some((name, _)) => bail!("{} needs `{name}`, in `with` or `input_mapping`", skill.name),
            None => Ok(()),
        }
    }

    pub(super) fn inputs_read<'a>(&'a self, inputs: &'a Map<String, Value>) -> Vec<&'a str> {
        let selectors = self.mapping.iter().map(|(_, from)| from).chain(&self.for_each);
        let selectors: Vec<_> = selectors.filter(|from| from.root() == INPUTS).collect();
        let reads_all = selectors.iter().any(|from| from.input().is_none());
        let in_condition = |name: &&str| {
            reads_all
                || self.condition.as_ref().is_some_and(|condition| condition.source.contains(name))
        };
        let named = selectors.iter().filter_map(|from| from.input());
        named.chain(inputs.keys().map(String::as_str).filter(in_condition)).collect()
    }
}

fn is_needed(skill: &Skill, parameter: &str) -> bool {
    skill.is_required(parameter)
        && parameter != REQUEST_ID
        && skill.parameters["properties"][parameter].get("default").is_none()
}
