//! The bodies of a conversation's requests, with each part held once.
//!
//! Each request repeats nearly all of the one before. So a body is only numbers: a part for each
//! field, and for a list a chain of links, which it shares with every list that starts the same way.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::support::{formats, lock};

type PartId = usize;
type LinkId = usize;
/// The entries before, and one more.
type Link = (Option<LinkId>, PartId);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Field {
    Part(PartId),
    /// The first entry stands apart, because a system prompt there may change with the clock.
    List(PartId, Option<LinkId>),
}

/// Values numbered in the order that they were first seen.
#[derive(Debug)]
struct Numbered<T> {
    values: Vec<T>,
    numbers: HashMap<T, usize>,
}

#[derive(Debug, Default)]
struct Tables {
    /// JSON text.
    parts: Numbered<Arc<str>>,
    links: Numbered<Link>,
}

#[derive(Clone, Debug, Default)]
pub struct Pool(Arc<Mutex<Tables>>);

#[derive(Clone, Debug, Default)]
pub struct Body {
    pool: Pool,
    fields: Vec<(String, Field)>,
    /// What this body was the first to need.
    new_parts: Range<PartId>,
    new_links: Range<LinkId>,
}

/// A body in a trace file: what it adds to the pool, and then its fields.
#[derive(Serialize, Deserialize)]
pub struct Stored<Part> {
    parts: Vec<Part>,
    links: Vec<Link>,
    fields: Vec<(String, Field)>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: HashMap::new() }
    }
}

impl<T: Clone + Eq + std::hash::Hash> Numbered<T> {
    fn number(&mut self, value: T) -> usize {
        self.numbers.get(&value).copied().unwrap_or_else(|| self.push(value))
    }

    fn push(&mut self, value: T) -> usize {
        self.numbers.insert(value.clone(), self.values.len());
        self.values.push(value);
        self.values.len() - 1
    }
}

impl Tables {
    fn part(&mut self, value: &Value) -> PartId {
        self.parts.number(value.to_string().into())
    }

    fn field(&mut self, value: &Value) -> Field {
        let Some((first, rest)) = value.as_array().and_then(|list| list.split_first()) else {
            return Field::Part(self.part(value));
        };
        let first = self.part(first);
        let link = |before, entry| {
            let part = self.part(entry);
            Some(self.links.number((before, part)))
        };
        Field::List(first, rest.iter().fold(None, link))
    }

    fn value(&self, field: Field) -> Value {
        let part = |id: PartId| formats::deep_json(&self.parts.values[id]).unwrap_or_default();
        match field {
            Field::Part(id) => part(id),
            Field::List(first, last) => {
                let links = std::iter::successors(last, |link| self.links.values[*link].0);
                let ids: Vec<_> =
                    links.map(|link| self.links.values[link].1).chain([first]).collect();
                ids.into_iter().rev().map(part).collect()
            }
        }
    }

    fn has(&self, part: PartId, link: Option<LinkId>) -> bool {
        part < self.parts.values.len() && link.is_none_or(|link| link < self.links.values.len())
    }
}

impl Pool {
    pub fn add(&self, body: &Value) -> Body {
        let fields = body.as_object().into_iter().flatten();
        let split = |tables: &mut Tables| {
            Ok(fields.map(|(name, value)| (name.clone(), tables.field(value))).collect())
        };
        self.growing(split).unwrap_or_default()
    }

    pub fn restore(&self, stored: Stored<Value>) -> Result<Body> {
        const MISSING: &str = "the request names a part that no line before it holds";
        self.growing(|tables| {
            for part in &stored.parts {
                tables.parts.push(part.to_string().into());
            }
            for (before, part) in stored.links {
                ensure!(tables.has(part, before), MISSING);
                tables.links.push((before, part));
            }
            let is_known = |(_, field): &(String, Field)| match *field {
                Field::Part(part) => tables.has(part, None),
                Field::List(first, last) => tables.has(first, last),
            };
            ensure!(stored.fields.iter().all(is_known), MISSING);
            Ok(stored.fields)
        })
    }

    fn growing(
        &self,
        grow: impl FnOnce(&mut Tables) -> Result<Vec<(String, Field)>>,
    ) -> Result<Body> {
        let mut tables = lock(&self.0);
        let (parts, links) = (tables.parts.values.len(), tables.links.values.len());
        Ok(Body {
            fields: grow(&mut tables)?,
            pool: self.clone(),
            new_parts: parts..tables.parts.values.len(),
            new_links: links..tables.links.values.len(),
        })
    }
}

impl Body {
    pub fn to_value(&self) -> Value {
        let tables = lock(&self.pool.0);
        let fields = self.fields.iter().map(|(name, field)| (name.clone(), tables.value(*field)));
        fields.collect::<Map<_, _>>().into()
    }

    pub(super) fn stored(&self) -> serde_json::Result<Stored<Box<RawValue>>> {
        let tables = lock(&self.pool.0);
        let parts = tables.parts.values[self.new_parts.clone()].iter();
        Ok(Stored {
            parts: parts
                .map(|part| RawValue::from_string(part.to_string()))
                .collect::<Result<_, _>>()?,
            links: tables.links.values[self.new_links.clone()].to_vec(),
            fields: self.fields.clone(),
        })
    }

    /// The pool as it was just after this body, for a conversation that goes on from here.
    pub(super) fn pool_so_far(&self) -> Pool {
        let (tables, mut copy) = (lock(&self.pool.0), Tables::default());
        for part in &tables.parts.values[..self.new_parts.end] {
            copy.parts.push(part.clone());
        }
        for link in &tables.links.values[..self.new_links.end] {
            copy.links.push(*link);
        }
        Pool(Arc::new(Mutex::new(copy)))
    }
}

impl Serialize for Body {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing;

    proptest! {
        #![proptest_config(testing::seeded(128))]
        #[test]
        fn every_body_comes_back_from_its_stored_form(
            entries in prop::collection::vec(testing::json(), 1..6),
            lists in prop::collection::vec(prop::collection::vec(0..6usize, 0..8), 1..8),
        ) {
            let (written, read) = (Pool::default(), Pool::default());
            for list in lists {
                let messages: Vec<_> = list.iter().map(|at| &entries[at % entries.len()]).collect();
                // Through text once, as a body that was sent has been.
                let body: Value = json!({"z": entries[0], "messages": messages}).to_string().parse().unwrap();
                let line = serde_json::to_string(&written.add(&body).stored().unwrap()).unwrap();
                let restored = read.restore(serde_json::from_str(&line).unwrap()).unwrap();
                prop_assert_eq!(restored.to_value().to_string(), body.to_string());
            }
        }
    }
}
