//! Values that must not be logged, stored or handed to a child process.

use std::borrow::Cow;
use std::sync::Mutex;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::lock;

/// Shorter values are placeholders such as "none" or "ollama"; hiding them would garble text.
const SHORTEST_SECRET: usize = 8;

// Process-wide, like the environment that the secrets come from.
static HIDDEN: Mutex<Vec<String>> = Mutex::new(Vec::new());
static WITHHELD: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn hide(value: &str) {
    let mut hidden = lock(&HIDDEN);
    if value.len() >= SHORTEST_SECRET && !hidden.iter().any(|known| known == value) {
        hidden.push(value.to_owned());
    }
}

/// Reads a credential of Skilldeck's own, which no child process will inherit.
pub fn credential(variable: &str) -> Option<String> {
    lock(&WITHHELD).push(variable.to_owned());
    let value = std::env::var(variable).ok()?.trim().to_owned();
    hide(&value);
    (!value.is_empty()).then_some(value)
}

/// The variables that hold our credentials, under their own names or as copies.
pub fn withheld_variables() -> Vec<std::ffi::OsString> {
    let names = lock(&WITHHELD).clone();
    let values: Vec<_> = names
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .filter(|v| v.trim().len() >= SHORTEST_SECRET)
        .collect();
    std::env::vars_os()
        .filter(|(name, value)| {
            names.iter().any(|withheld| name == withheld.as_str())
                || values.iter().any(|secret| value.to_string_lossy().contains(secret.trim()))
        })
        .map(|(name, _)| name)
        .collect()
}

pub fn redact(text: &str) -> Cow<'_, str> {
    lock(&HIDDEN).iter().fold(Cow::Borrowed(text), |text, secret| {
        if text.contains(secret) { Cow::Owned(text.replace(secret, "[secret]")) } else { text }
    })
}

/// Whether JSON text has a secret, or an escape that a search would miss one behind.
pub fn may_be_in_json(json: &str) -> bool {
    let hidden = lock(&HIDDEN);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let may_have = |secret: &String| {
        secret.split(|c| !is_plain(c)).all(|piece| json.contains(piece))
            || (2..8).any(|high| json.contains(&format!("\\u00{high}")))
    };
    hidden.iter().any(may_have)
}

fn has_secret(value: &Value) -> bool {
    let is_secret = |text: &str| matches!(redact(text), Cow::Owned(_));
    match value {
        Value::String(text) => is_secret(text),
        Value::Number(number) => is_secret(&number.to_string()),
        Value::Array(items) => items.iter().any(has_secret),
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| is_secret(key) || has_secret(field))
        }
        _ => false,
    }
}

/// Redacts every text, key and number.
pub fn redact_value(value: Value) -> Value {
    let none_is_hidden = lock(&HIDDEN).is_empty();
    if none_is_hidden { value } else { redact_but(value, &[]) }
}

fn redact_but(value: Value, kept: &[String]) -> Value {
    let text = |text: String| match redact(&text) {
        Cow::Owned(clean) if !kept.contains(&text) => clean,
        _ => text,
    };
    match value {
        _ if !has_secret(&value) => value,
        Value::String(own) => text(own).into(),
        Value::Array(items) => items.into_iter().map(|item| redact_but(item, kept)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, field)| (text(key), redact_but(field, kept))).collect()
        }
        number => text(number.to_string()).into(),
    }
}

/// Copies the value only if it has a secret in it.
pub fn redact_json(value: &Value) -> Cow<'_, Value> {
    let any_is_hidden = !lock(&HIDDEN).is_empty();
    match any_is_hidden && has_secret(value) {
        true => Cow::Owned(redact_value(value.clone())),
        false => Cow::Borrowed(value),
    }
}

/// The same for one of our own records. `None` if it has a secret that cannot be taken out.
pub fn redact_within<T: Serialize + DeserializeOwned>(record: T) -> Option<T> {
    let hidden = lock(&HIDDEN).clone();
    if hidden.is_empty() {
        return Some(record);
    }
    let written = serde_json::to_string(&record).ok()?;
    let is_in_it = |secret: &String| {
        written.contains(Value::from(secret.as_str()).to_string().trim_matches('"'))
    };
    if !hidden.iter().any(is_in_it) {
        return Some(record);
    }
    drop(written);
    let fields = serde_json::to_value(record).ok()?;
    // A weak key, such as `arguments`, can be a part of the record's own words, which are no secret.
    let mut own_words = Vec::new();
    loop {
        let error = match T::deserialize(redact_but(fields.clone(), &own_words)) {
            Ok(clean) => return Some(clean),
            Err(error) => error.to_string(),
        };
        let is_new =
            |word: &String| matches!(redact(word), Cow::Owned(_)) && !own_words.contains(word);
        let named: Vec<_> =
            error.split('`').skip(1).step_by(2).map(str::to_owned).filter(is_new).collect();
        own_words.push(named.into_iter().next()?);
    }
}

pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["key", "token", "secret", "pass", "auth", "cookie", "credential"]
        .iter()
        .any(|word| name.contains(word))
}

/// Hides the value of a header or variable whose name says that it is a credential.
pub fn hide_if_secret(name: &str, value: &str) {
    if names_a_secret(name) {
        hide(value.strip_prefix("Bearer ").unwrap_or(value));
    }
}
