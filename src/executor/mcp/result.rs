//! A tool's result as data. `isError` alone says whether it failed, and no part of it is lost.

use serde_json::{Map, Value, json};

use crate::executor::{Invocation, output};
use crate::skill::{Envelope, ErrorCode, Failure, Outcome, validate};
use crate::support::data::Data;
use crate::support::{numbers, text};

/// The result of `skilldeck serve`.
pub fn of_envelope(mut result: Value) -> Result<Value, Failure> {
    let envelope = result["structuredContent"].take();
    match serde_json::from_value(envelope.clone()) {
        Ok(Envelope { outcome: Outcome::Error(failure), .. }) => Err(failure),
        Ok(Envelope { outcome: Outcome::Success { data }, marks }) => {
            let marks = json!(marks).as_object().cloned().unwrap_or_default();
            Ok(beside(data, marks))
        }
        _ => Ok(envelope),
    }
}

pub fn read(mut result: Value, call: &Invocation) -> Result<Data, Failure> {
    let is_own = |key: &String| !key.starts_with("io.modelcontextprotocol/") && key != "fastmcp";
    if result["_meta"].as_object().is_some_and(|meta| meta.keys().any(is_own)) {
        // It is meant for the client, and not for the model.
        (call.log)(&format!("_meta: {}", text::clip(&result["_meta"].to_string(), 2000)));
    }
    let parts = result["content"].as_array_mut().map(std::mem::take).unwrap_or_default();
    let texts: Vec<_> = parts.iter().map(text_of).collect();
    let structured = Some(result["structuredContent"].take()).filter(|data| !data.is_null());
    let attachments: Vec<_> = parts.into_iter().filter_map(attachment).collect();
    let mut more = Map::new();
    more.extend((!attachments.is_empty()).then(|| ("attachments".into(), attachments.into())));
    if result["isError"] == true {
        return Err(failure(&texts.join("\n"), structured, more));
    }
    if structured.is_none() && more.is_empty() && call.skill.returns.is_none() {
        return Ok(data_in(&texts));
    }
    let breach = call.skill.returns.as_ref().and_then(|schema| match &structured {
        Some(data) => validate::result_faults(schema, data),
        None => {
            let faults = || validate::result_faults(schema, data_in(&texts).value());
            faults().map(|_| "the server sent no `structuredContent`".into())
        }
    });
    let data = match structured {
        Some(structured) => with_texts(structured, &texts, more),
        None => beside(data_in(&texts).into_value(), more),
    };
    let Some(breach) = breach else { return Ok(data.into()) };
    let message =
        format!("The result of {} breaks its `outputSchema` ({breach}).", call.skill.name);
    Err(Failure::new(ErrorCode::OutputError, message)
        .uncertain()
        .with_details(json!({"result": data})))
}

fn failure(said: &str, structured: Option<Value>, mut more: Map<String, Value>) -> Failure {
    let reported = structured.clone().and_then(|report| output::interpret(report).err());
    let said = match (said, &structured) {
        ("", Some(report)) => report.to_string(),
        _ => said.to_owned(),
    };
    let own = Failure::new(ErrorCode::ApiError, format!("The tool reported an error: {said}"));
    if !own.message.ends_with(&said) {
        more.insert("text".into(), said.into());
    }
    let details =
        Some(beside(structured.unwrap_or(json!({})), more)).filter(|all| *all != json!({}));
    Failure {
        message: own.message.clone(),
        details: details.map(Box::new),
        ..reported.unwrap_or(own)
    }
}

fn text_of(part: &Value) -> String {
    let about = [&part["type"], &part["mimeType"], &part["uri"], &part["resource"]["uri"]];
    let label = || {
        format!("[{}]", about.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
    };
    part["text"].as_str().or(part["resource"]["text"].as_str()).map_or_else(label, str::to_owned)
}

/// What a part says besides its text. Of an image or another file, only the size is kept.
fn attachment(mut part: Value) -> Option<Value> {
    let fields = part.as_object_mut().filter(|fields| fields["type"] != "text")?;
    if let Some(Value::Object(resource)) = fields.shift_remove("resource") {
        fields.extend(resource.into_iter().filter(|(key, _)| key != "text"));
    }
    for key in ["data", "blob"] {
        if let Some(Value::String(encoded)) = fields.get_mut(key) {
            *encoded = format!("[{} left out]", text::size(encoded.len() / 4 * 3));
        }
    }
    Some(part)
}

fn data_in(texts: &[String]) -> Data {
    let text = texts.join("\n");
    let data = text.trim_start().starts_with(['[', '{']).then(|| Data::parse(&text).ok());
    data.flatten().unwrap_or_else(|| json!({"text": text}).into())
}

/// Text that only repeats the data is left out. It may spell a long integer that the data has rounded.
fn with_texts(mut data: Value, texts: &[String], mut more: Map<String, Value>) -> Value {
    let mut further = Vec::new();
    let mut exact = data.clone();
    for text in texts {
        match repeated(&data, text).and_then(|pointer| exact.pointer_mut(&pointer)) {
            Some(Value::String(_)) => {}
            Some(part) => *part = numbers::exact_json(text).unwrap_or(part.take()),
            None => further.push(text.as_str()),
        }
    }
    data = exact;
    let rounded = numbers::pointers_where(&data, numbers::may_be_rounded);
    if !rounded.is_empty() && further.len() == texts.len() {
        let note = format!("Past 64 bits, a whole number is rounded: {}", rounded.join(", "));
        more.insert("warning".into(), text::clip(&note, 300).into());
    }
    more.extend(
        further
            .iter()
            .any(|text| !text.is_empty())
            .then(|| ("text".into(), further.join("\n").into())),
    );
    beside(data, more)
}

/// The part of `data` that `text` repeats. Python's SDK puts a plain result or a list under one key,
/// and gives each entry as a text of its own.
fn repeated(data: &Value, text: &str) -> Option<String> {
    let parsed = serde_json::from_str::<Value>(text).ok();
    let is_same = |part: &Value| part.as_str() == Some(text) || Some(part) == parsed.as_ref();
    if is_same(data) {
        return Some(String::new());
    }
    let (key, only) = data.as_object().filter(|fields| fields.len() == 1)?.iter().next()?;
    if is_same(only) {
        return Some(format!("/{key}"));
    }
    Some(format!("/{key}/{}", only.as_array()?.iter().position(is_same)?))
}

/// Adds fields to data, and replaces none of its own.
fn beside(data: Value, more: Map<String, Value>) -> Value {
    let mut fields = match data {
        data if more.is_empty() => return data,
        Value::Object(fields) => fields,
        Value::Array(items) => Map::from_iter([("items".into(), items.into())]),
        other => Map::from_iter([("result".into(), other)]),
    };
    for (mut key, value) in more {
        while fields.contains_key(&key) {
            key.insert(0, '_');
        }
        fields.insert(key, value);
    }
    fields.into()
}
