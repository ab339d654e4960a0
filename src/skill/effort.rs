//! How much work it is to list a value's faults, and how to do with less.
//!
//! Whether a value fits is quick to tell. To list its faults, the validator goes into every branch
//! of a union, and in a schema that refers to itself each level of the value multiplies that work.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::schema;

/// Keywords whose schemas apply to the same value as the schema that holds them.
const IN_PLACE: [&str; 6] = ["anyOf", "oneOf", "allOf", "if", "then", "else"];
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
const FOR_ANY_FIELD: [&str; 2] = ["additionalProperties", "unevaluatedProperties"];
const FOR_ANY_ITEM: [&str; 2] = ["additionalItems", "unevaluatedItems"];

/// A field or an entry of a value, with a schema that applies to it.
pub struct Inner<'s, 'v> {
    pub step: String,
    pub schema: &'s Value,
    pub value: &'v Value,
}

pub struct Effort<'s> {
    root: &'s Value,
    /// The counts so far, by the memory addresses of a schema and a value.
    known: HashMap<(usize, usize), usize>,
}

/// How many values there are in a value, with itself.
pub fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.values().map(size).sum(),
        _ => 0,
    }
}

impl<'s> Effort<'s> {
    pub fn new(root: &'s Value) -> Self {
        Self { root, known: HashMap::new() }
    }

    /// Whether the work stays in step with the value's size.
    pub fn is_affordable(&mut self, part: &'s Value, value: &Value) -> bool {
        self.visits(part, value) <= 5_000 + 16 * size(value)
    }

    /// At most how often a schema is tried on a value.
    fn visits(&mut self, part: &'s Value, value: &Value) -> usize {
        let key = (std::ptr::from_ref(part).addr(), std::ptr::from_ref(value).addr());
        if let Some(known) = self.known.get(&key) {
            return *known;
        }
        // A schema that leads back to itself on the same value finds this entry, which ends the
        // loop.
        self.known.insert(key, usize::MAX);
        let mut visits = 1usize;
        for other in self.in_place(part) {
            visits = visits.saturating_add(self.visits(other, value));
        }
        for inner in inside(part, value) {
            visits = visits.saturating_add(self.visits(inner.schema, inner.value));
        }
        self.known.insert(key, visits);
        visits
    }

    fn in_place(&self, part: &'s Value) -> Vec<&'s Value> {
        let held = IN_PLACE.iter().filter_map(|key| part.get(key));
        let held =
            held.flat_map(|held| held.as_array().map_or(std::slice::from_ref(held), |all| all));
        let dependent = ["dependentSchemas", "dependencies"].map(|key| part[key].as_object());
        let dependent = dependent.into_iter().flatten().flat_map(|named| named.values());
        let referred = REFERENCES.iter().filter_map(|key| Some(self.target(part[key].as_str()?)));
        held.chain(dependent).chain(referred).collect()
    }

    /// Resolves a reference. One that we cannot follow is treated as the whole schema.
    fn target(&self, reference: &str) -> &'s Value {
        fn named<'s>(within: &'s Value, name: &str) -> Option<&'s Value> {
            match within {
                Value::Array(items) => items.iter().find_map(|item| named(item, name)),
                Value::Object(fields) => {
                    let is_it = |key: &&str| {
                        within[key].as_str().is_some_and(|own| own.trim_start_matches('#') == name)
                    };
                    match ["$id", "$anchor", "$dynamicAnchor"].iter().any(is_it) {
                        true => Some(within),
                        false => fields.values().find_map(|inner| named(inner, name)),
                    }
                }
                _ => None,
            }
        }
        let name = reference.rsplit('#').next().unwrap_or_default();
        let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
        self.root.pointer(&name).or_else(|| named(self.root, &name)).unwrap_or(self.root)
    }

    /// The schemas that a value may be meant for, through unions and references.
    pub fn forms(&self, part: &'s Value) -> Vec<&'s Value> {
        let (mut seen, mut at) = (vec![part], 0);
        while let Some(next) = seen.get(at) {
            for other in self.in_place(next) {
                if !seen.iter().any(|known| std::ptr::eq(*known, other)) {
                    seen.push(other);
                }
            }
            at += 1;
        }
        seen.retain(|form| self.in_place(form).is_empty() || form.get("properties").is_some());
        seen
    }
}

/// Patterns are not matched, so this may have schemas that do not apply.
fn inside<'s, 'v>(part: &'s Value, value: &'v Value) -> Vec<Inner<'s, 'v>> {
    let mut all = declared(part, value);
    let others: Vec<&Value> = match value {
        Value::Object(_) => {
            let patterns =
                part["patternProperties"].as_object().into_iter().flat_map(|all| all.values());
            FOR_ANY_FIELD[1..].iter().map(|key| &part[key]).chain(patterns).collect()
        }
        _ => FOR_ANY_ITEM.iter().map(|key| &part[key]).collect(),
    };
    for schema in others.into_iter().filter(|schema| schema.is_object()) {
        all.extend(children(value).into_iter().map(|(step, value)| Inner { step, schema, value }));
    }
    all
}

fn children(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect()
        }
        _ => Vec::new(),
    }
}

/// The fields and entries of a value that `part` has a schema for.
pub fn declared<'s, 'v>(part: &'s Value, value: &'v Value) -> Vec<Inner<'s, 'v>> {
    let inner = |(at, (step, child)): (usize, (String, &'v Value))| {
        let schema = match value {
            Value::Array(_) => schema::item(part, at),
            _ => part["properties"].get(&step).unwrap_or(&part[FOR_ANY_FIELD[0]]),
        };
        schema.is_object().then_some(Inner { step, schema, value: child })
    };
    children(value).into_iter().enumerate().filter_map(inner).collect()
}

/// What a schema asks of a value itself, and not of the values in it.
pub fn outline(part: &Value, value: &Value) -> Value {
    let Some(keywords) = part.as_object() else { return part.clone() };
    let mut outline = keywords.clone();
    let others = ["patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
    let lists = ["items", "prefixItems", "contains", "not", "unevaluatedProperties"];
    for key in [&IN_PLACE[..], &REFERENCES, &FOR_ANY_ITEM, &others, &lists].concat() {
        outline.shift_remove(key);
    }
    if keywords.contains_key("patternProperties") || part[FOR_ANY_FIELD[0]].is_object() {
        outline.shift_remove(FOR_ANY_FIELD[0]);
    }
    if let Some(Value::Object(properties)) = outline.get_mut("properties") {
        for (name, property) in properties {
            // A missing field's type is what its fault will ask for.
            let kind = property.get("type").filter(|_| value.get(name).is_none());
            *property = kind.map_or(json!({}), |kind| json!({"type": kind}));
        }
    }
    outline.into()
}
