//! A result's data. Parsed, JSON takes up to forty times its size, so a large result stays text
//! until something needs all of it.

use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{foreign, formats, numbers, secrets};

const LARGE: usize = 1024 * 1024;
const JSON_DEPTH: usize = 128;

#[derive(Clone, Debug)]
pub enum Data {
    Parsed(Value),
    /// On one line, and with no secret in it.
    Text(Box<RawValue>, OnceLock<Value>),
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        Self::Parsed(value)
    }
}

impl Data {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let may_stay_text = json.len() >= LARGE
            && formats::depth(json) < JSON_DEPTH
            && !secrets::may_be_in_json(json)
            && serde_json::from_str::<&RawValue>(json).is_ok();
        if !may_stay_text {
            return numbers::exact_json(json).map(Self::Parsed);
        }
        let json = &foreign::without_lone_surrogates(json);
        let one_line = numbers::quote_long_integers(json).replace(['\n', '\r'], "");
        Ok(Self::Text(RawValue::from_string(one_line)?, OnceLock::new()))
    }

    pub fn value(&self) -> &Value {
        match self {
            Self::Parsed(value) => value,
            Self::Text(text, parsed) => parsed.get_or_init(|| {
                serde_json::from_str(text.get()).unwrap_or_else(|_| text.get().into())
            }),
        }
    }

    pub fn into_value(self) -> Value {
        self.value();
        match self {
            Self::Parsed(value) => value,
            Self::Text(_, parsed) => parsed.into_inner().unwrap_or_default(),
        }
    }

    pub fn redacted(self) -> Self {
        match self {
            Self::Parsed(value) => secrets::redact_value(value).into(),
            clean => clean,
        }
    }
}

/// The text of each entry of a list, or of each key and value of an object in turn.
pub fn parts(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = json.get(1..).filter(|_| json.starts_with(['[', '{'])).unwrap_or_default();
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches([',', ':', ' ', '\t']);
        let part =
            <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()?.get();
        rest = &rest[part.len()..];
        Some(part)
    })
}

/// The text of an object's keys and values.
pub fn fields(json: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut parts = parts(if json.starts_with('{') { json } else { "" });
    std::iter::from_fn(move || parts.next().zip(parts.next()))
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Parsed(value) => value.serialize(serializer),
            Self::Text(text, _) => text.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::Parsed)
    }
}
