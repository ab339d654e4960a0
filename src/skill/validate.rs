//! Checks values against JSON Schema, and words each fault for a model.

use std::collections::HashMap;

use jsonschema::error::ValidationErrorKind as Fault;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::effort::{self, Effort};
use super::schema::{self, concrete};
use super::{ErrorCode, Problem};
use crate::support::clock::Clock;
use crate::support::{numbers, text};

const WHOLE: &str = "(the whole value)";

/// Returns every fault of `value`, apart from those in values that are `exempt`. `Err` means that
/// the schema itself is invalid.
pub fn problems(
    schema: &Value,
    value: &Value,
    clock: &Clock,
    exempt: impl Fn(&Value) -> bool,
) -> Result<Vec<Problem>, String> {
    let validator = schema::validator(schema)?;
    if validator.is_valid(value) {
        return Ok(Vec::new());
    }
    let mut effort = Effort::new(schema);
    if effort.is_affordable(schema, value) {
        return Ok(all_faults(schema, &validator, value, clock, &exempt));
    }
    let (validators, found) = Default::default();
    let mut descent = Descent { root: schema, effort, clock, exempt: &exempt, validators, found };
    descent.check(schema, value, "");
    Ok(descent.found)
}

fn all_faults(
    schema: &Value,
    validator: &Validator,
    value: &Value,
    clock: &Clock,
    exempt: &dyn Fn(&Value) -> bool,
) -> Vec<Problem> {
    let errors = validator.iter_errors(value).filter(|error| !exempt(error.instance())).take(1000);
    errors.flat_map(|error| explain(schema, &error, clock)).collect()
}

/// Finds the faults of a value where the validator would take too long over them. It follows only
/// the nearest branch of each union, down to parts that are small enough.
struct Descent<'a> {
    root: &'a Value,
    effort: Effort<'a>,
    clock: &'a Clock,
    exempt: &'a dyn Fn(&Value) -> bool,
    /// The validators, by the memory addresses of their schemas.
    validators: HashMap<usize, Option<Validator>>,
    found: Vec<Problem>,
}

impl<'a> Descent<'a> {
    const MOST_FOUND: usize = 20;

    fn fits(&mut self, part: &Value, value: &Value) -> bool {
        let compile = || schema::validator_within(self.root, part);
        let known = self.validators.entry(std::ptr::from_ref(part).addr()).or_insert_with(compile);
        known.as_ref().is_none_or(|validator| validator.is_valid(value))
    }

    /// Records at least one fault of `value`, which is known not to fit, unless all its faults are
    /// exempt.
    fn check(&mut self, part: &'a Value, value: &Value, path: &str) {
        if (self.exempt)(value) || self.found.len() >= Self::MOST_FOUND {
            return;
        }
        if self.effort.is_affordable(part, value) {
            return self.add_faults(&schema::within(self.root, part), value, path);
        }
        let (forms, before) = (self.effort.forms(part), self.found.len());
        let nearest = forms.into_iter().min_by_key(|form| self.distance(form, value));
        let mut has_misfit = false;
        if let Some(form) = nearest {
            self.add_faults(&effort::outline(form, value), value, path);
            for inner in effort::declared(form, value) {
                if !self.fits(inner.schema, inner.value) {
                    has_misfit = true;
                    self.check(inner.schema, inner.value, &field_in(path, &inner.step));
                }
            }
        }
        if !has_misfit && self.found.len() == before {
            let (field, message) = (field_in(path, WHOLE), "fits none of the allowed forms");
            let expected = expectation(part);
            self.found.push(Problem::new(
                ErrorCode::ParamError,
                &field,
                Some(value),
                message,
                expected,
            ));
        }
    }

    /// Measures how far a value is from a form: first by its type and its tag, and then by how much
    /// else is wrong.
    fn distance(&mut self, form: &Value, value: &Value) -> (bool, bool, usize) {
        let outline = effort::outline(form, value);
        let Ok(validator) = schema::validator(&outline) else { return (true, true, usize::MAX) };
        let errors: Vec<_> = validator.iter_errors(value).collect();
        let is_other_type = errors.iter().any(|error| matches!(error.kind(), Fault::Type { .. }));
        let mut misfits = effort::declared(form, value);
        misfits.retain(|inner| !self.fits(inner.schema, inner.value));
        let is_tag = |schema: &Value| schema.get("const").or(schema.get("enum")).is_some();
        let has_other_tag = misfits.iter().any(|inner| is_tag(concrete(self.root, inner.schema)));
        (is_other_type, has_other_tag, errors.len() + misfits.len())
    }

    fn add_faults(&mut self, schema: &Value, value: &Value, path: &str) {
        let faults = match schema::validator(schema) {
            Ok(validator) => all_faults(schema, &validator, value, self.clock, self.exempt),
            Err(_) => Vec::new(),
        };
        let placed = |fault: Problem| Problem { field: field_in(path, &fault.field), ..fault };
        self.found.extend(faults.into_iter().map(placed));
    }
}

fn field_in(path: &str, field: &str) -> String {
    match (path, field) {
        ("", _) => field.to_owned(),
        (_, WHOLE) => path.to_owned(),
        _ => format!("{path}.{field}"),
    }
}

/// How a result breaks its schema, in a few words.
pub fn result_faults(schema: &Value, data: &Value) -> Option<String> {
    let is_long = |value: &Value| value.as_str().is_some_and(numbers::is_long_integer);
    let fault = |problem: &Problem| format!("{}: {}", problem.field, problem.message);
    match problems(schema, data, &Clock::UTC, is_long) {
        Ok(problems) if problems.is_empty() => None,
        Ok(problems) => Some(problems.iter().take(5).map(fault).collect::<Vec<_>>().join("; ")),
        Err(fault) => Some(format!("that schema is not valid: {fault}")),
    }
}

pub fn too_long_an_integer(field: &str, sent: &Value) -> Problem {
    let message = "is a whole number past 64 bits, which would be rounded on its way";
    let expected = "a smaller number, or the digits in quotes where the skill takes text";
    Problem::new(ErrorCode::RangeError, field, Some(sent), message, expected)
}

/// Integers that were rounded before they reached us, as in a protocol's own JSON.
pub fn rounded_integers(schema: &Value, arguments: &Value) -> Vec<Problem> {
    let problem = |pointer: String| {
        let path: Vec<_> = pointer.split('/').skip(1).map(str::to_owned).collect();
        (schema::types(schema_at(schema, &path)) == ["integer"])
            .then(|| Some(too_long_an_integer(&path.join("."), arguments.pointer(&pointer)?)))?
    };
    let suspects = numbers::pointers_where(arguments, numbers::may_be_rounded);
    suspects.into_iter().filter_map(problem).collect()
}

fn schema_at<'a>(root: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(concrete(root, root), |schema, step| {
        let entry = || schema::item(schema, step.parse().unwrap_or_default());
        concrete(root, schema["properties"].get(step).unwrap_or_else(entry))
    })
}

/// The schema whose keyword failed, through whatever branches and references led to it.
fn schema_of<'a>(root: &'a Value, error: &ValidationError) -> Option<&'a Value> {
    let (holder, _) = error.schema_path().as_str().rsplit_once('/')?;
    Some(concrete(root, root.pointer(holder)?))
}

/// The branches of a failed union that came closest: first those of the value's own type, then
/// those whose tag it carries, then those with the fewest faults.
fn nearest_branches<'a, 'e>(
    union: &ValidationError,
    branches: &'a [Vec<ValidationError<'e>>],
) -> Vec<&'a Vec<ValidationError<'e>>> {
    let depth = |error: &ValidationError| error.instance_path().as_str().matches('/').count();
    let distance = |causes: &&Vec<ValidationError>| {
        let has = |below: usize, is: fn(&Fault) -> bool| {
            causes.iter().any(|cause| depth(cause) == depth(union) + below && is(cause.kind()))
        };
        (
            has(0, |fault| matches!(fault, Fault::Type { .. })),
            has(1, |fault| matches!(fault, Fault::Constant { .. })),
            has(1, |fault| matches!(fault, Fault::Enum { .. })),
            causes.len(),
        )
    };
    let Some(least) = branches.iter().map(|causes| distance(&causes)).min() else {
        return Vec::new();
    };
    // With no tag matched, each branch's tag is worth naming.
    let is_near = |causes: &&Vec<_>| match least {
        (false, true, ..) => !distance(causes).0,
        _ => distance(causes) == least,
    };
    branches.iter().filter(is_near).collect()
}

/// The faults of the nearest branch. Where several are as near, those that they share, or else each one's.
fn explain_union(root: &Value, nearest: &[&Vec<ValidationError>], clock: &Clock) -> Vec<Problem> {
    let explained = |causes: &&Vec<ValidationError>| -> Vec<_> {
        causes.iter().flat_map(|cause| explain(root, cause, clock)).collect()
    };
    let all: Vec<_> = nearest.iter().map(explained).collect();
    let Some((first, others)) = all.split_first() else { return Vec::new() };
    let shared = first.iter().filter_map(|problem| {
        let is_alike =
            |other: &&Problem| (&other.field, other.code) == (&problem.field, problem.code);
        let mut expected = vec![problem.expected.as_str()];
        for branch in others {
            let theirs = branch.iter().find(is_alike)?.expected.as_str();
            expected.extend((!expected.contains(&theirs) && theirs != "null").then_some(theirs));
        }
        let message = match problem.message.contains(" is not of type ") && expected.len() > 1 {
            true => "fits none of the allowed forms".to_owned(),
            false => problem.message.clone(),
        };
        let expected = text::clip(&expected.join(", or "), 400);
        Some(Problem { message, expected, ..problem.clone() })
    });
    let shared: Vec<_> = shared.collect();
    if !shared.is_empty() {
        return shared;
    }
    let fields = others.iter().flatten().map(|problem| problem.field.as_str());
    let instead = fields.collect::<Vec<_>>().join(" or ");
    let or_else = |problem: &Problem| Problem {
        message: text::clip(
            &format!("{}, or else another form needs {instead}", problem.message),
            240,
        ),
        ..problem.clone()
    };
    first.iter().map(or_else).collect()
}

fn explain(root: &Value, error: &ValidationError, clock: &Clock) -> Vec<Problem> {
    let path: Vec<_> = error
        .instance_path()
        .as_str()
        .split('/')
        .skip(1)
        .map(|step| step.replace("~1", "/").replace("~0", "~"))
        .collect();
    let schema = schema_of(root, error).unwrap_or_else(|| schema_at(root, &path));
    let inner =
        |name: &str| path.iter().map(String::as_str).chain([name]).collect::<Vec<_>>().join(".");
    let sent = error.instance().as_ref();
    let field = if path.is_empty() { WHOLE.to_owned() } else { path.join(".") };
    let (code, message) = match error.kind() {
        Fault::Required { property } => {
            let name = text::plain(property);
            let property = schema["properties"].get(&name);
            let property = property.unwrap_or(&schema_at(root, &path)["properties"][&name]);
            let expected = expectation(concrete(root, property));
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
        Fault::AnyOf { context } | Fault::OneOfNotValid { context } => {
            return explain_union(root, &nearest_branches(error, context), clock);
        }
        Fault::OneOfMultipleValid { .. } => {
            (ErrorCode::ParamError, "fits several forms, and may fit only one".into())
        }
        Fault::Type { .. }
            if sent.as_str().is_some_and(numbers::is_long_integer)
                && matches!(schema::types(schema)[..], ["integer" | "number"]) =>
        {
            return vec![too_long_an_integer(&field, sent)];
        }
        Fault::Type { .. } if sent.is_string() && schema::types(schema) == ["array"] => {
            (ErrorCode::ParamError, format!("{sent} is not a list; for no value, leave it out"))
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
        Fault::Enum { .. } | Fault::Constant { .. } => {
            (ErrorCode::ParamError, "is not one of the allowed values".into())
        }
        Fault::Format { format } if format == "date" => {
            (ErrorCode::ParamError, "is not an exact date; work it out, or ask the user".into())
        }
        Fault::Format { format } if format == "date-time" => {
            let no_offset = |_| format!("{sent} has no offset, such as Z or +02:00");
            (
                ErrorCode::ParamError,
                clock.read(&text::plain(sent)).map_or_else(|why| why, no_offset),
            )
        }
        _ => (ErrorCode::ParamError, error.masked_with("the value").to_string()),
    };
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
        schema.get("const").map(text::plain),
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
