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
/// One entry of a list, with the link to the entries before it.
type Link = (Option<LinkId>, PartId);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum StoredField {
    Part(PartId),
    /// The first entry stands apart, because a system prompt there may change with the clock.
    List(PartId, Option<LinkId>),
}

/// Values numbered in the order that they were first seen.
#[derive(Debug)]
struct Numbered<T> {
    /// The number of the first value. Lower numbers belong to an earlier pool that was dropped.
    first: usize,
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
    fields: Vec<(String, StoredField)>,
    /// The parts that this body added to the pool.
    new_parts: Range<PartId>,
    new_links: Range<LinkId>,
}

/// A body in a trace file: what it adds to the pool, and then its fields.
#[derive(Serialize, Deserialize)]
pub struct Stored<Part> {
    parts: Vec<Part>,
    links: Vec<Link>,
    fields: Vec<(String, StoredField)>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { first: 0, values: Vec::new(), numbers: HashMap::new() }
    }
}

impl<T: Clone + Eq + std::hash::Hash> Numbered<T> {
    fn number(&mut self, value: T) -> usize {
        self.numbers.get(&value).copied().unwrap_or_else(|| self.push(value))
    }

    fn push(&mut self, value: T) -> usize {
        self.numbers.insert(value.clone(), self.end());
        self.values.push(value);
        self.end() - 1
    }

    fn end(&self) -> usize {
        self.first + self.values.len()
    }

    fn get(&self, number: usize) -> &T {
        &self.values[number - self.first]
    }

    fn within(&self, numbers: &Range<usize>) -> &[T] {
        &self.values[numbers.start - self.first..numbers.end - self.first]
    }

    fn emptied(&self) -> Self {
        Self { first: self.end(), ..Self::default() }
    }
}

impl Tables {
    fn part(&mut self, value: &Value) -> PartId {
        self.parts.number(value.to_string().into())
    }

    fn field(&mut self, value: &Value) -> StoredField {
        let Some((first, rest)) = value.as_array().and_then(|list| list.split_first()) else {
            return StoredField::Part(self.part(value));
        };
        let first = self.part(first);
        self.lengthened(StoredField::List(first, None), rest)
    }

    fn lengthened(&mut self, list: StoredField, added: &[Value]) -> StoredField {
        let StoredField::List(first, last) = list else { return self.field(&added.into()) };
        let link = |before, entry| {
            let part = self.part(entry);
            Some(self.links.number((before, part)))
        };
        StoredField::List(first, added.iter().fold(last, link))
    }

    /// Returns the parts of a field. Those of a list come in reverse order.
    fn parts_of(&self, field: StoredField) -> Vec<&str> {
        let (first, last) = match field {
            StoredField::Part(id) => (id, None),
            StoredField::List(first, last) => (first, last),
        };
        let links = std::iter::successors(last, |link| self.links.get(*link).0);
        let ids = links.map(|link| self.links.get(link).1).chain([first]);
        ids.map(|id| &**self.parts.get(id)).collect()
    }

    fn value(&self, field: StoredField) -> Value {
        let read = |part| formats::deep_json(part).unwrap_or_default();
        let mut values = self.parts_of(field).into_iter().rev().map(read);
        match field {
            StoredField::Part(_) => values.next().unwrap_or_default(),
            StoredField::List(..) => values.collect(),
        }
    }

    fn has(&self, part: PartId, link: Option<LinkId>) -> bool {
        part < self.parts.end() && link.is_none_or(|link| link < self.links.end())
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

    /// Returns `earlier`, which is in this pool, with more entries in one of its lists.
    pub(super) fn add_longer(&self, earlier: &Body, list: &str, added: &[Value]) -> Body {
        let lengthen = |tables: &mut Tables| {
            let mut fields = earlier.fields.clone();
            for (_, field) in fields.iter_mut().filter(|(name, _)| name == list) {
                *field = tables.lengthened(*field, added);
            }
            Ok(fields)
        };
        self.growing(lengthen).unwrap_or_default()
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
            let is_known = |(_, field): &(String, StoredField)| match *field {
                StoredField::Part(part) => tables.has(part, None),
                StoredField::List(first, last) => tables.has(first, last),
            };
            ensure!(stored.fields.iter().all(is_known), MISSING);
            Ok(stored.fields)
        })
    }

    /// Returns an empty pool that continues this one's numbering. A part that comes again is stored
    /// again.
    pub(super) fn emptied(&self) -> Self {
        let tables = lock(&self.0);
        let (parts, links) = (tables.parts.emptied(), tables.links.emptied());
        Self(Arc::new(Mutex::new(Tables { parts, links })))
    }

    fn growing(
        &self,
        grow: impl FnOnce(&mut Tables) -> Result<Vec<(String, StoredField)>>,
    ) -> Result<Body> {
        let mut tables = lock(&self.0);
        let (parts, links) = (tables.parts.end(), tables.links.end());
        Ok(Body {
            fields: grow(&mut tables)?,
            pool: self.clone(),
            new_parts: parts..tables.parts.end(),
            new_links: links..tables.links.end(),
        })
    }
}

impl Body {
    pub fn to_value(&self) -> Value {
        let tables = lock(&self.pool.0);
        let fields = self.fields.iter().map(|(name, field)| (name.clone(), tables.value(*field)));
        fields.collect::<Map<_, _>>().into()
    }

    /// The entries that one of its lists has gained, if it is otherwise the same as `earlier`.
    pub fn added_since(&self, earlier: &Self, list: &str) -> Option<Vec<Value>> {
        let is_list = |(name, _): &&(String, StoredField)| name == list;
        let (StoredField::List(first, mut link), StoredField::List(same_first, end)) =
            (self.fields.iter().find(is_list)?.1, earlier.fields.iter().find(is_list)?.1)
        else {
            return None;
        };
        let others = self.fields.iter().filter(|field| !is_list(field));
        if !Arc::ptr_eq(&self.pool.0, &earlier.pool.0)
            || first != same_first
            || others.ne(earlier.fields.iter().filter(|field| !is_list(field)))
        {
            return None;
        }
        let (tables, mut added) = (lock(&self.pool.0), Vec::new());
        // A link's number is higher than those of the links before it.
        while link > end {
            let (before, part) = *tables.links.get(link?);
            added.push(part);
            link = before;
        }
        let values = added.into_iter().rev().map(|part| tables.value(StoredField::Part(part)));
        (link == end).then(|| values.collect())
    }

    pub(super) fn stored(&self) -> serde_json::Result<Stored<Box<RawValue>>> {
        let tables = lock(&self.pool.0);
        let parts = tables.parts.within(&self.new_parts).iter();
        Ok(Stored {
            parts: parts
                .map(|part| RawValue::from_string(part.to_string()))
                .collect::<Result<_, _>>()?,
            links: tables.links.within(&self.new_links).to_vec(),
            fields: self.fields.clone(),
        })
    }

    /// Whether most of the pool is parts that requests no longer carry.
    pub(super) fn is_dwarfed_by_its_pool(&self) -> bool {
        const SMALL_POOL: usize = 1 << 20;
        let tables = lock(&self.pool.0);
        let own = self.fields.iter().flat_map(|(_, field)| tables.parts_of(*field));
        let held: usize = tables.parts.values.iter().map(|part| part.len()).sum();
        held > SMALL_POOL + 4 * own.map(str::len).sum::<usize>()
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
            let (mut written, read) = (Pool::default(), Pool::default());
            for list in lists {
                if list.len() == 3 {
                    written = written.emptied();
                }
                let messages: Vec<_> = list.iter().map(|at| &entries[at % entries.len()]).collect();
                // The body goes through text once, as a real one does.
                let body: Value = json!({"z": entries[0], "messages": messages}).to_string().parse().unwrap();
                let line = serde_json::to_string(&written.add(&body).stored().unwrap()).unwrap();
                let restored = read.restore(serde_json::from_str(&line).unwrap()).unwrap();
                prop_assert_eq!(restored.to_value().to_string(), body.to_string());
            }
        }
    }
}
