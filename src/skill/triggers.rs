//! Hard rules on the words of a request.

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::support::formats::OneOrMany;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "WrittenTriggers")]
pub struct Triggers {
    any: Vec<Trigger>,
    none: Vec<Trigger>,
}

#[derive(Clone, Debug)]
struct Trigger {
    written: String,
    pattern: Regex,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected triggers such as {any: [word], none: [/regex/]}")]
enum WrittenTriggers {
    /// Other clients' `triggers` are lists of hints. Enforcing them would hide the skill.
    Hints(#[expect(dead_code, reason = "only its shape matters")] OneOrMany),
    Rules(TriggerRules),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TriggerRules {
    any: OneOrMany,
    none: OneOrMany,
}

impl TryFrom<WrittenTriggers> for Triggers {
    type Error = String;

    fn try_from(written: WrittenTriggers) -> Result<Self, String> {
        let WrittenTriggers::Rules(rules) = written else { return Ok(Self::default()) };
        let compile = |list: OneOrMany| {
            list.into_vec().into_iter().map(Trigger::new).collect::<Result<_, _>>()
        };
        Ok(Self { any: compile(rules.any)?, none: compile(rules.none)? })
    }
}

impl Trigger {
    fn new(written: String) -> Result<Self, String> {
        let regex = written.strip_prefix('/').and_then(|rest| rest.strip_suffix('/'));
        let source = regex.map_or_else(|| regex::escape(&written), str::to_owned);
        match RegexBuilder::new(&source).case_insensitive(true).build() {
            Ok(pattern) => Ok(Self { written, pattern }),
            Err(error) => Err(format!(
                "the trigger {written} is not a valid regex: {}",
                error.to_string().lines().last().unwrap_or_default()
            )),
        }
    }
}

impl Triggers {
    pub fn is_empty(&self) -> bool {
        self.any.is_empty() && self.none.is_empty()
    }

    /// Why `triggers.none` shuts this request out, if it does.
    pub fn forbids(&self, request: &str) -> Option<String> {
        let found = self.none.iter().find(|trigger| trigger.pattern.is_match(request))?;
        Some(format!("triggers.none matches \"{}\"", found.written))
    }

    /// Why `triggers.any` is not met, if it is not.
    pub fn unmet(&self, request: &str) -> Option<String> {
        let met =
            self.any.is_empty() || self.any.iter().any(|trigger| trigger.pattern.is_match(request));
        let words = || {
            self.any.iter().map(|trigger| trigger.written.as_str()).collect::<Vec<_>>().join(", ")
        };
        (!met).then(|| format!("triggers.any needs one of: {}", words()))
    }
}
