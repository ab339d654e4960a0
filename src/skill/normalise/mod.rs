//! Mends only what is certain about arguments, from their schema, and fills in defaults.
//! What is already valid stays as it is, but for the spelling of a time.

mod times;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use jsonschema::Validator;
use serde_json::{Map, Value};

use self::times::Zone;
use super::effort;
use super::schema::{self, concrete};
use crate::support::clock::Clock;
use crate::support::numbers;

/// How many branches of unions may be tried, besides a few for each value. In a schema that refers to
/// itself, each level of the value multiplies them.
const READINGS: usize = 1_000;

pub fn normalise(schema: &Value, arguments: &Value, clock: &Clock) -> Value {
    let normaliser = Normaliser::new(schema, clock);
    normaliser.readings_left.set(READINGS + 16 * effort::size(arguments));
    let mended = normaliser.value(schema, arguments.clone(), Nesting::TOP);
    // A correction is certain only if every other reading was tried.
    if normaliser.readings_left.get() == 0 {
        return arguments.clone();
    }
    // A default can break a rule that spans fields, such as `oneOf`.
    let is_worse = mended != *arguments
        && !normaliser.fits(schema, &mended)
        && normaliser.fits(schema, arguments);
    if is_worse { arguments.clone() } else { mended }
}

/// Whether the default of `property`, a part of `root`, is one that would be filled in.
pub fn default_fits(root: &Value, property: &Value) -> bool {
    let clock = Clock::UTC;
    let normaliser = Normaliser::new(root, &clock);
    property["default"].is_null() || normaliser.default_of(property, Nesting::TOP).is_some()
}

struct Normaliser<'a> {
    root: &'a Value,
    clock: &'a Clock,
    /// The validators, by the text of their schemas.
    validators: RefCell<HashMap<String, Option<Validator>>>,
    readings_left: Cell<usize>,
}

#[derive(Clone, Copy)]
struct Nesting<'a> {
    depth: usize,
    /// The zone for times that have no offset.
    zone: &'a Zone,
}

impl Nesting<'_> {
    const TOP: Nesting<'static> = Nesting { depth: 0, zone: &Zone::Users };

    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'a> Normaliser<'a> {
    fn new(root: &'a Value, clock: &'a Clock) -> Self {
        Self { root, clock, validators: RefCell::default(), readings_left: READINGS.into() }
    }

    fn fits(&self, part: &Value, value: &Value) -> bool {
        let mut validators = self.validators.borrow_mut();
        let compile = || schema::validator_within(self.root, part);
        let validator = validators.entry(part.to_string()).or_insert_with(compile);
        validator.as_ref().is_none_or(|validator| validator.is_valid(value))
    }

    fn value(&self, written: &Value, value: Value, place: Nesting) -> Value {
        // A schema that refers to itself could wrap a value, or fill in a default, without end.
        if place.depth > 32 || value.is_null() {
            return value;
        }
        let schema = concrete(self.root, written);
        let value = match (&schema::types(schema)[..], schema::branches(schema)) {
            ([kind], _) => self.typed(schema, kind, value, place),
            ([], []) => value,
            ([], branches) => self.one_of(schema, branches, value, place),
            (kinds, _) => {
                let narrowed = |kind: &&str| {
                    let mut branch = schema.clone();
                    branch["type"] = (*kind).into();
                    branch
                };
                self.one_of(schema, &kinds.iter().map(narrowed).collect::<Vec<_>>(), value, place)
            }
        };
        enum_member(schema, &value).unwrap_or(value)
    }

    /// A correction is certain only if no other branch gives a different one.
    fn one_of(&self, union: &Value, branches: &[Value], value: Value, place: Nesting) -> Value {
        // A union can be its own branch, and each level would multiply the work.
        let place = Nesting { depth: place.depth + 3, ..place };
        let fitting: Vec<_> = branches.iter().filter(|branch| self.fits(branch, &value)).collect();
        match fitting[..] {
            [] => {}
            [only] => return self.value(only, value, place),
            _ => return value,
        }
        self.readings_left.update(|left| left.saturating_sub(branches.len()));
        if self.readings_left.get() == 0 {
            return value;
        }
        let mut readings = branches
            .iter()
            .map(|branch| self.value(branch, value.clone(), place))
            .filter(|mended| self.fits(union, mended));
        match readings.next() {
            Some(first) if readings.all(|other| other == first) => first,
            Some(_) => value,
            // The parsed value lets the error name the field that is wrong.
            None => value.as_str().and_then(structure_in).unwrap_or(value),
        }
    }

    fn typed(&self, schema: &Value, kind: &str, value: Value, place: Nesting) -> Value {
        match (kind, value) {
            ("object", Value::Object(fields)) => self.object(schema, fields, place),
            ("object", Value::String(text)) => match structure_in(&text) {
                Some(Value::Object(fields)) => self.object(schema, fields, place),
                _ => text.into(),
            },
            ("array", value) => match items_of(value) {
                Ok(items) => {
                    let mend = |(index, item)| {
                        self.value(schema::item(schema, index), item, place.deeper())
                    };
                    items.into_iter().enumerate().map(mend).collect()
                }
                Err(unclear) => unclear,
            },
            ("integer" | "number", value) => number(&value, kind == "integer").unwrap_or(value),
            ("boolean", Value::String(text)) => {
                text.trim().to_lowercase().parse::<bool>().map_or(text.into(), Value::from)
            }
            ("string", Value::Number(number)) if !number.is_f64() => number.to_string().into(),
            ("string", Value::String(text)) => self.formatted(schema, text, place.zone).into(),
            (_, value) => value,
        }
    }

    fn object(&self, schema: &Value, mut fields: Map<String, Value>, place: Nesting) -> Value {
        let properties = || schema["properties"].as_object().into_iter().flatten();
        for (name, property) in properties() {
            if fields.get(name).is_some_and(|sent| sent.is_null() && !self.fits(property, sent)) {
                fields.shift_remove(name);
            }
            let is_required = schema["required"]
                .as_array()
                .is_some_and(|names| names.iter().any(|required| required == name));
            if !is_required && !fields.contains_key(name) {
                fields.extend(self.default_of(property, place).map(|value| (name.clone(), value)));
            }
        }
        let named = Zone::named_in(&fields);
        let place = Nesting { zone: named.as_ref().unwrap_or(place.zone), ..place.deeper() };
        for (name, property) in properties() {
            if let Some(field) = fields.get_mut(name) {
                *field = self.value(property, field.take(), place);
            }
        }
        fields.into()
    }

    /// pydantic does not check its defaults, so one may break its own schema.
    fn default_of(&self, property: &Value, place: Nesting) -> Option<Value> {
        let default = property.get("default").or(concrete(self.root, property).get("default"));
        let default = default.filter(|default| !default.is_null())?;
        let mended = self.value(property, default.clone(), place.deeper());
        self.fits(property, &mended).then(|| default.clone())
    }

    /// The first spelling that the schema's own `pattern` takes.
    fn formatted(&self, schema: &Value, text: String, zone: &Zone) -> String {
        let spellings = match schema["format"].as_str().unwrap_or_default() {
            "email" | "uri" | "uuid" => vec![text.trim().to_owned()],
            format => times::spellings(format, &text, zone, self.clock),
        };
        let is_free = ["pattern", "enum", "const"].iter().all(|key| schema.get(key).is_none());
        let fits = |spelling: &String| is_free || self.fits(schema, &spelling.as_str().into());
        spellings.into_iter().find(fits).unwrap_or(text)
    }
}

fn structure_in(text: &str) -> Option<Value> {
    numbers::unrounded_json(text).filter(|value| value.is_object() || value.is_array())
}

/// One value stands for a list of one, unless it may mean "no value". Text that looks like a list
/// must be a JSON one.
fn items_of(value: Value) -> Result<Vec<Value>, Value> {
    const NO_VALUE: [&str; 6] = ["", "null", "none", "nil", "undefined", "n/a"];
    match value {
        Value::Array(items) => Ok(items),
        Value::String(text) if NO_VALUE.contains(&text.trim().to_lowercase().as_str()) => {
            Err(text.into())
        }
        Value::String(text) if text.trim().starts_with('[') && text.trim().ends_with(']') => {
            match structure_in(&text) {
                Some(Value::Array(items)) => Ok(items),
                _ => Err(text.into()),
            }
        }
        one => Ok(vec![one]),
    }
}

fn number(value: &Value, whole: bool) -> Option<Value> {
    let number = match value {
        // "1.000" is a thousand to many people.
        Value::String(text) if whole && text.trim().ends_with(".000") => return None,
        Value::String(text) => numbers::read(text)?,
        Value::Number(number) => number.clone(),
        _ => return None,
    };
    let exact = number
        .as_f64()
        .filter(|float| whole && number.is_f64() && float.fract() == 0.0 && float.abs() < 9e15);
    Some(exact.map_or(number.into(), |float| (float as i64).into()))
}

fn enum_member(schema: &Value, value: &Value) -> Option<Value> {
    let (members, text) = (schema["enum"].as_array()?, value.as_str()?.trim().to_lowercase());
    let alike: Vec<_> = members
        .iter()
        .filter(|member| member.as_str().is_some_and(|member| member.to_lowercase() == text))
        .collect();
    match alike[..] {
        [only] if !members.contains(value) => Some(only.clone()),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
