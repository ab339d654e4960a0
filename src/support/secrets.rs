//! Values that must not be logged, stored or handed to a child process.

use std::borrow::Cow;
use std::sync::Mutex;

use serde::Serialize;
use serde::de::DeserializeOwned;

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

/// Redacts every string inside a value.
pub fn redact_within<T: Serialize + DeserializeOwned>(value: T) -> T {
    use serde_json::Value;
    fn walk(value: &mut Value) -> bool {
        match value {
            Value::String(text) => match redact(text) {
                Cow::Owned(clean) => {
                    *text = clean;
                    true
                }
                Cow::Borrowed(_) => false,
            },
            Value::Array(items) => {
                items.iter_mut().map(walk).filter(|changed| *changed).count() > 0
            }
            Value::Object(fields) => {
                fields.values_mut().map(walk).filter(|changed| *changed).count() > 0
            }
            _ => false,
        }
    }
    if lock(&HIDDEN).is_empty() {
        return value;
    }
    let Ok(mut json) = serde_json::to_value(&value) else { return value };
    if walk(&mut json) { serde_json::from_value(json).unwrap_or(value) } else { value }
}

/// Copies the value only if it has a secret in it.
pub fn redact_json(value: &serde_json::Value) -> Cow<'_, serde_json::Value> {
    use serde_json::Value;
    fn has_secret(value: &Value) -> bool {
        match value {
            Value::String(text) => matches!(redact(text), Cow::Owned(_)),
            Value::Array(items) => items.iter().any(has_secret),
            Value::Object(fields) => fields.values().any(has_secret),
            _ => false,
        }
    }
    if has_secret(value) { Cow::Owned(redact_within(value.clone())) } else { Cow::Borrowed(value) }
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
