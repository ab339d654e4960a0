//! Values that must not be logged, stored or handed to a child process.

use std::borrow::Cow;
use std::sync::Mutex;

use heck::ToSnakeCase;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{foreign, lock};

/// What is shown in a secret's place.
pub const MARK: &str = "[secret]";
/// Shorter values are placeholders such as "none" or "ollama"; hiding them would garble text.
const SHORTEST_SECRET: usize = 8;
/// Every text is searched for every secret, and some clients send a new token with each request.
const MOST_PASSING: usize = 100;
/// People write phrases of these, such as `not-needed`, for a server that wants no key.
const PLACEHOLDER_WORDS: &str = "sk no not non none key api token needed required used unused set dummy fake \
    placeholder empty any anything value your here lm studio local ollama change me does doesnt matter";

struct Hidden {
    value: String,
    /// It is another program's, and is forgotten once many others have come after it.
    is_passing: bool,
}

// Process-wide, like the environment that the secrets come from.
static HIDDEN: Mutex<Vec<Hidden>> = Mutex::new(Vec::new());
/// Keys that are ordinary words. They are blanked only where a server repeats them.
static WORDS: Mutex<Vec<Hidden>> = Mutex::new(Vec::new());
static WITHHELD: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn add(list: &Mutex<Vec<Hidden>>, value: &str, mut is_passing: bool) {
    if value.len() < SHORTEST_SECRET || value == MARK {
        return;
    }
    let mut list = lock(list);
    if let Some(known) = list.iter().position(|known| known.value == value) {
        is_passing &= list.remove(known).is_passing;
    }
    list.push(Hidden { value: value.to_owned(), is_passing });
    if list.iter().filter(|known| known.is_passing).count() > MOST_PASSING
        && let Some(oldest) = list.iter().position(|known| known.is_passing)
    {
        list.remove(oldest);
    }
}

/// Hides a value for good, whatever it looks like.
pub fn hide(value: &str) {
    add(&HIDDEN, value, false);
}

/// Whether a key is a word such as `anything`, or a phrase such as `sk-no-key-required`.
fn is_placeholder(key: &str) -> bool {
    let lower = key.to_lowercase();
    let is_in_one_case = key.chars().skip(1).all(char::is_lowercase) || key == key.to_uppercase();
    let is_word = key.len() <= 12 && is_in_one_case && key.chars().all(|c| c.is_ascii_alphabetic());
    let is_usual = |word| PLACEHOLDER_WORDS.split(' ').any(|usual| usual == word);
    is_word && !names_a_secret(key) || lower.split(['-', '_', ' ']).all(is_usual)
}

fn hide_key(key: &str, is_passing: bool) {
    add(if is_placeholder(key) { &WORDS } else { &HIDDEN }, key, is_passing);
}

/// Hides the credentials of another program's request.
pub fn hide_passing(keys: &[String]) {
    keys.iter().for_each(|key| hide_key(key, true));
}

/// A password may be a word, and is a secret all the same.
fn hide_named(name: &str, value: &str) {
    let name = name.to_lowercase();
    let is_key = name.contains("key") || name.contains("auth");
    if is_key && !name.contains("pass") { hide_key(value, false) } else { hide(value) }
}

/// Reads a credential of Skilldeck's own, which no child process will inherit.
pub fn credential(variable: &str) -> Option<String> {
    lock(&WITHHELD).push(variable.to_owned());
    let value = std::env::var(variable).ok()?.trim().to_owned();
    hide_named(variable, &value);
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

fn blank<'a>(text: &'a str, list: &Mutex<Vec<Hidden>>) -> Cow<'a, str> {
    let list = lock(list);
    let values = list.iter().map(|hidden| hidden.value.as_str());
    let mut found: Vec<_> = values.filter(|secret| text.contains(secret)).collect();
    // One secret can be a part of another.
    found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    found.iter().fold(Cow::Borrowed(text), |text, secret| text.replace(secret, MARK).into())
}

pub fn redact(text: &str) -> Cow<'_, str> {
    blank(text, &HIDDEN)
}

/// For a server's error, which may repeat any key that it was sent, and in JSON's escapes.
pub fn redact_complaint(body: &str) -> String {
    let plain = match foreign::json::<Value>(body) {
        Ok(json) if has_secret(&json) => redact_value(json).to_string(),
        _ => redact(body).into_owned(),
    };
    blank(&plain, &WORDS).into_owned()
}

/// Whether JSON text has a secret, or an escape that a search would miss one behind.
pub fn may_be_in_json(json: &str) -> bool {
    let hidden = lock(&HIDDEN);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let may_have = |secret: &Hidden| {
        secret.value.split(|c| !is_plain(c)).all(|piece| json.contains(piece))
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
    let hidden: Vec<_> = lock(&HIDDEN).iter().map(|hidden| hidden.value.clone()).collect();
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
        hide_named(name, value.strip_prefix("Bearer ").unwrap_or(value));
    }
}

/// For the fields, headers and queries of other programs' requests. It goes by whole words, since
/// those also have `page_token` and `prompt_cache_key`.
pub fn names_a_credential(name: &str) -> bool {
    const SECRET: &str = "key apikey token apitoken accesstoken secret password passwd auth authorization \
        authentication cookie credential credentials jwt bearer sig signature";
    const HARMLESS: &str =
        "page next continuation cursor sync cache idempotency websocket partition eos bos pad stop";
    let name = name.to_snake_case();
    let has = |words: &str| name.split('_').any(|word| words.split(' ').any(|one| one == word));
    has(SECRET) && !has(HARMLESS) || name.ends_with("connection_string")
}

/// The secret parts of a header that holds a credential.
pub fn in_header(name: &str, value: &str) -> Vec<String> {
    if name.eq_ignore_ascii_case("cookie") {
        let values =
            value.split(';').map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        return values.flat_map(|value| spellings(value.trim().trim_matches('"'))).collect();
    }
    // What stands before the last space is a scheme, such as `Bearer`.
    value.split_whitespace().next_back().map(str::to_owned).into_iter().collect()
}

/// The credentials in an address or a request's target: its password, and those in its query.
pub fn in_address(address: &str) -> Vec<String> {
    let pairs = address.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
    let pairs = pairs.filter_map(|pair| pair.split_once('='));
    let keys = pairs.filter(|(name, _)| names_a_credential(name)).map(|(_, value)| value);
    let url = reqwest::Url::parse(address).ok();
    let password = url.as_ref().and_then(|url| url.password());
    keys.chain(password).filter(|key| !key.is_empty()).flat_map(spellings).collect()
}

/// A server may repeat a value with its escapes or without.
fn spellings(escaped: &str) -> Vec<String> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut all = vec![escaped.to_owned(), decode(escaped), decode(&escaped.replace('+', " "))];
    all.dedup();
    all
}
