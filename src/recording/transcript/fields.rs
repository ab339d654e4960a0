//! Reads a few fields of a line, and passes over the rest without building it.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use jiff::Timestamp;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::support::{foreign, text};

/// A field of any type, which is parsed only if it is asked for. Hosts change their fields' types
/// between versions, and that must not cost the whole line.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Lazy<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Lazy<'a> {
    pub fn json(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub fn is_there(self) -> bool {
        self.0.is_some()
    }

    pub fn is_true(self) -> bool {
        self.json() == "true"
    }

    /// A string as it is written, for ids and names, which have no escapes. Otherwise it is empty.
    pub fn word(self) -> &'a str {
        self.json().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.word() {
            _ if !self.json().starts_with('"') => None,
            plain if !plain.contains('\\') => Some(plain.into()),
            _ => foreign::json::<String>(self.json()).ok().map(Cow::Owned),
        }
    }

    pub fn time(self) -> Option<Timestamp> {
        self.word().parse().ok()
    }

    pub fn parse<T: Deserialize<'a> + Default>(self) -> T {
        self.0.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }

    /// The texts of a string, or of a list of parts.
    pub fn texts(self) -> Vec<Cow<'a, str>> {
        #[derive(Deserialize)]
        struct Part<'a> {
            #[serde(borrow, default)]
            text: Lazy<'a>,
        }
        match self.text() {
            Some(whole) => vec![whole],
            None => self.parse::<Vec<Part>>().iter().filter_map(|part| part.text.text()).collect(),
        }
    }

    /// The start of an error's text, on one line.
    pub fn complaint(self) -> String {
        const LONGEST: usize = 300;
        text::squeeze(&text::clip(&self.texts().join(" "), LONGEST))
    }
}

/// A message's content. An untagged enum would copy all of it before it chose.
pub enum MessageContent<Block> {
    Text(String),
    Blocks(Vec<Block>),
}

impl<Block> Default for MessageContent<Block> {
    fn default() -> Self {
        Self::Blocks(Vec::new())
    }
}

impl<'de, Block: Deserialize<'de>> Deserialize<'de> for MessageContent<Block> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor(PhantomData))
    }
}

struct ContentVisitor<Block>(PhantomData<Block>);

impl<'de, Block: Deserialize<'de>> Visitor<'de> for ContentVisitor<Block> {
    type Value = MessageContent<Block>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text, or a list of blocks")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(MessageContent::Text(text.to_owned()))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(MessageContent::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let blocks = std::iter::from_fn(|| list.next_element().transpose());
        blocks.collect::<Result<_, _>>().map(MessageContent::Blocks)
    }
}
