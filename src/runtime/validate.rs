//! Checks values against JSON Schema, and words each fault for a model.

use jsonschema::error::ValidationErrorKind as Fault;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::normalise::concrete;
use crate::skill::{ErrorCode, Problem, schema_fault};
use crate::support::clock::{self, Clock, is_rfc3339};
use crate::support::text;

fn validator(schema: &Value) -> Result<Validator, String> {
    jsonschema::options()
        .should_validate_formats(true)
        // JSON Schema's own `time` demands an offset, which a time of day seldom has.
        .with_format("time", |text: &str| {
            clock::read_time(text).is_some() || is_rfc3339(&format!("2000-01-01T{text}"))
        })
        .with_format("date-time", is_rfc3339)
        .build(schema)
        .map_err(|error| schema_fault(&error))
}

/// Every fault of `value`, apart from those in values that are `exempt`. `Err` blames the schema.
pub fn problems(
    schema: &Value,
    value: &Value,
    clock: &Clock,
    exempt: impl Fn(&Value) -> bool,
) -> Result<Vec<Problem>, String> {
    let validator = validator(schema)?;
    let errors = validator.iter_errors(value).filter(|error| !exempt(error.instance())).take(1000);
    Ok(errors.flat_map(|error| explain(schema, &error, clock)).collect())
}

fn explain(root: &Value, error: &ValidationError, clock: &Clock) -> Vec<Problem> {
    let path: Vec<_> = error
        .instance_path()
        .as_str()
        .split('/')
        .skip(1)
        .map(|step| step.replace("~1", "/").replace("~0", "~"))
        .collect();
    let schema = path.iter().fold(concrete(root, root), |schema, step| {
        concrete(root, schema["properties"].get(step).unwrap_or(&schema["items"]))
    });
    let inner =
        |name: &str| path.iter().map(String::as_str).chain([name]).collect::<Vec<_>>().join(".");
    let sent = error.instance().as_ref();
    let (code, message) = match error.kind() {
        Fault::Required { property } => {
            let name = text::plain(property);
            let expected = expectation(concrete(root, &schema["properties"][&name]));
            return vec![Problem::new(
                ErrorCode::MissingRequiredParameter,
                &inner(&name),
                None,
                "is required",
                expected,
            )];
        }
        Fault::AdditionalProperties { unexpected }
        | Fault::UnevaluatedProperties { unexpected } => {
            return unexpected
                .iter()
                .map(|name| unknown_parameter(schema, &inner(name), sent.get(name)))
                .collect();
        }
        // "This or null" fails for the reason that "this" does.
        Fault::AnyOf { context } | Fault::OneOfNotValid { context }
            if schema.get("anyOf").or(schema.get("oneOf")).is_none() =>
        {
            let is_about_null = |error: &ValidationError| {
                matches!(error.kind(), Fault::Type { .. })
                    && error.to_string().ends_with("\"null\"")
            };
            let causes: Vec<_> = context
                .iter()
                .flatten()
                .filter(|cause| !is_about_null(cause))
                .flat_map(|cause| explain(root, cause, clock))
                .collect();
            if !causes.is_empty() {
                return causes;
            }
            (ErrorCode::ParamError, "fits none of the allowed forms".into())
        }
        Fault::Minimum { .. } | Fault::ExclusiveMinimum { .. } => {
            (ErrorCode::RangeError, format!("{sent} is too small"))
        }
        Fault::Maximum { .. } | Fault::ExclusiveMaximum { .. } => {
            (ErrorCode::RangeError, format!("{sent} is too large"))
        }
        Fault::MinLength { .. } => (ErrorCode::RangeError, "is too short".into()),
        Fault::MaxLength { .. } => (
            ErrorCode::RangeError,
            format!("is too long, at {} characters", text::plain(sent).chars().count()),
        ),
        Fault::MinItems { .. } | Fault::MinProperties { .. } => {
            (ErrorCode::RangeError, "has too few entries".into())
        }
        Fault::MaxItems { .. } | Fault::MaxProperties { .. } => {
            (ErrorCode::RangeError, "has too many entries".into())
        }
        Fault::UniqueItems => (ErrorCode::ParamError, "has an entry twice".into()),
        Fault::Enum { .. } => (ErrorCode::ParamError, "is not one of the allowed values".into()),
        Fault::Format { format } if format == "date" => {
            (ErrorCode::ParamError, "is not an exact date; work it out, or ask the user".into())
        }
        Fault::Format { format } if format == "date-time" => (
            ErrorCode::ParamError,
            clock
                .read(&text::plain(sent))
                .err()
                .unwrap_or_else(|| "is not an exact date and time".into()),
        ),
        _ => (ErrorCode::ParamError, error.masked_with("the value").to_string()),
    };
    let field = if path.is_empty() { "(the whole value)".to_owned() } else { path.join(".") };
    vec![Problem::new(code, &field, Some(sent), message, expectation(schema))]
}

pub fn unknown_parameter(schema: &Value, field: &str, sent: Option<&Value>) -> Problem {
    let known: Vec<_> = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.as_str())
        .collect();
    let expected = if known.is_empty() {
        "no parameters".to_owned()
    } else {
        format!("one of {}", known.join(", "))
    };
    Problem::new(ErrorCode::ParamError, field, sent, "is not a parameter of this skill", expected)
}

/// What a schema wants, in a few words.
pub fn expectation(schema: &Value) -> String {
    let bounds = |low: &str, high: &str, unit: &str| match (schema.get(low), schema.get(high)) {
        (Some(low), Some(high)) => Some(format!("{low} to {high}{unit}")),
        (Some(low), None) => Some(format!("{low} or more{unit}")),
        (None, Some(high)) => Some(format!("at most {high}{unit}")),
        (None, None) => None,
    };
    let format = schema["format"].as_str().map(|format| match format {
        "date" => "an exact date, YYYY-MM-DD".to_owned(),
        "date-time" => "an exact date and time, YYYY-MM-DDTHH:MM".to_owned(),
        "time" => "a time of day, HH:MM".to_owned(),
        other => format!("text in the {other} format"),
    });
    let stated = [
        schema.get("enum").map(|members| format!("one of {}", text::plain(members))),
        format,
        bounds("minimum", "maximum", ""),
        schema.get("exclusiveMinimum").map(|low| format!("above {low}")),
        schema.get("exclusiveMaximum").map(|high| format!("below {high}")),
        bounds("minLength", "maxLength", " characters"),
        bounds("minItems", "maxItems", " entries").map(|bounds| format!("a list of {bounds}")),
        (schema["uniqueItems"] == true).then(|| "none twice".to_owned()),
        schema["pattern"].as_str().map(|pattern| format!("text matching {pattern}")),
    ];
    let stated: Vec<_> = stated.into_iter().flatten().collect();
    match schema.get("type") {
        _ if !stated.is_empty() => stated.join(", "),
        Some(kind) => text::plain(kind),
        None => "a value that fits the schema".to_owned(),
    }
}
