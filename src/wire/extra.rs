//! A field of a request that a server says it does not know.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::support::text;

/// Without one of these, the request would ask another question.
const ESSENTIAL: &str = "model messages input system instructions tools role content text type name \
    description parameters input_schema function arguments tool_calls";
const ANY_ENTRY: &str = "*";

/// The steps to it. It stands for that field in every entry of a list, since a server names only the first.
#[derive(Clone, PartialEq)]
pub struct ExtraField(Vec<String>);

impl ExtraField {
    /// As Anthropic and OpenAI word it.
    pub fn named_in(refusal: &str) -> Vec<Self> {
        static WORDING: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(concat!(
                r"([\w.]+): Extra inputs are not permitted",
                r"|(?:Unknown|Unsupported) parameter: '?([\w.\[\]]*\w)",
                r"|Unrecognized request argument supplied: (\w+)",
            ))
        });
        let field = |found: regex::Captures| {
            let path = found.iter().skip(1).flatten().next()?.as_str();
            let steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
            let step = |step: &str| step.parse::<usize>().map_or(step, |_| ANY_ENTRY).to_owned();
            let steps: Vec<_> = steps.map(step).collect();
            let last = steps.last()?;
            (!ESSENTIAL.split(' ').any(|essential| essential == last)).then_some(Self(steps))
        };
        // Several come on lines of their own, which JSON writes as `\n`.
        WORDING.captures_iter(&refusal.replace("\\n", " ")).filter_map(field).collect()
    }

    pub fn remove_from(&self, body: &mut Value) {
        remove(body, &self.0);
    }

    pub fn describe(&self) -> String {
        self.0.join(".").replace(".*", "[]")
    }
}

fn remove(value: &mut Value, steps: &[String]) {
    match (value, steps) {
        (Value::Object(fields), [last]) => drop(fields.shift_remove(last)),
        (Value::Array(items), [first, rest @ ..]) if first == ANY_ENTRY => {
            items.iter_mut().for_each(|item| remove(item, rest))
        }
        (value @ Value::Object(_), [first, rest @ ..]) if first != ANY_ENTRY => {
            match value.get_mut(first).filter(|inner| inner.is_object() || inner.is_array()) {
                Some(inner) => remove(inner, rest),
                // A path also names the kind of each object, as `custom` in `tools.0.custom.strict`.
                None => {
                    let kind = value.get("type").or(value.get("role"));
                    if kind.map_or(first == "custom", |kind| kind == first) {
                        remove(value, rest)
                    }
                }
            }
        }
        _ => {}
    }
}
