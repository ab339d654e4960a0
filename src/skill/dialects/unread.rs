//! The keys of someone's file that we do not honour, so that each gets one warning.

use serde_json::Value;

use crate::support::text;

/// Each key with the places that have it, in the file's order.
#[derive(Default)]
pub struct Unread(Vec<(String, Vec<String>)>);

impl Unread {
    /// Whether ignoring this key changes anything. It does not if the key is off, empty or only a
    /// comment.
    pub fn matters(key: &str, value: &Value) -> bool {
        const REMARKS: [&str; 14] = [
            "id",
            "name",
            "title",
            "description",
            "comment",
            "note",
            "notes",
            "tags",
            "category",
            "author",
            "version",
            "source",
            "icon",
            "icons",
        ];
        let is_empty = match value {
            Value::Null => true,
            Value::Bool(set) => !set && !["enabled", "active", "oauth"].contains(&key),
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) => fields.is_empty(),
            Value::Number(_) => false,
        };
        !is_empty
            && !REMARKS.contains(&key.to_lowercase().as_str())
            && !["_", "$", "x-", "//"].iter().any(|mark| key.starts_with(mark))
    }

    pub fn add(&mut self, key: &str, place: &str) {
        match self.0.iter_mut().find(|(known, _)| known == key) {
            Some((_, places)) => places.push(place.to_owned()),
            None => self.0.push((key.to_owned(), vec![place.to_owned()])),
        }
    }

    /// Adds each key of `object` that matters and is not among the `known`.
    pub fn add_others(&mut self, object: &Value, known: &[&str], place: &str) {
        for (key, value) in object.as_object().into_iter().flatten() {
            if !known.contains(&key.as_str()) && Self::matters(key, value) {
                self.add(key, place);
            }
        }
    }

    /// Adds each of `keys` that a file has at its top.
    pub fn add_at_top(&mut self, root: &Value, keys: &[&str]) {
        for key in keys {
            let found = key.split('.').try_fold(root, |value, step| value.get(step));
            if found.is_some_and(|value| Self::matters(key, value) && value != "auto") {
                self.add(key, "at the top");
            }
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(key, places)| {
            let more = places.len().checked_sub(3).filter(|more| *more > 0);
            let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
            let named = text::clip(&places[..places.len().min(3)].join(", "), 200);
            format!("`{}` is not honoured ({named}{more})", text::clip(key, 60))
        })
    }
}
