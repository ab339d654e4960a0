//! A workflow's two languages: JSONPath picks values, and CEL decides conditions.

use anyhow::{Result, anyhow, bail};
use jsonpath_rust::JsonPath;
use serde_json::Value;

use crate::support::text;

/// The two roots of a path that are not steps.
pub const INPUTS: &str = "inputs";
pub const ITEM: &str = "item";

pub struct Selector(pub String);

impl Selector {
    pub fn parse(path: &str) -> Result<Self> {
        jsonpath_rust::parser::parse_json_path(path)
            .map_err(|_| anyhow!("`{path}` is not a JSONPath such as $.slots.items[0].room_id"))?;
        Ok(Self(path.to_owned()))
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.split(['$', '.', '[', ']', '\'', '"']).filter(|name| !name.is_empty())
    }

    /// The step, `inputs` or `item` that it reads.
    pub fn root(&self) -> &str {
        self.names().next().unwrap_or_default()
    }

    pub fn first_field(&self) -> Option<&str> {
        self.names().nth(1)
    }

    /// The one input that it reads.
    pub fn input(&self) -> Option<&str> {
        self.first_field().filter(|name| self.root() == INPUTS && *name != "*")
    }

    /// A path with a wildcard, slice or filter gives a list; any other gives one value or none.
    pub fn select(&self, scope: &Value) -> Option<Value> {
        let found = scope.query(&self.0).ok()?;
        if self.0.contains(['*', '?', ':', ',']) || self.0.contains("..") {
            Some(found.into_iter().cloned().collect())
        } else {
            found.first().copied().cloned()
        }
    }
}

pub struct Condition {
    pub source: String,
    program: cel::Program,
}

impl Condition {
    pub fn parse(source: &str) -> Result<Self> {
        let program = cel::Program::compile(source).map_err(|errors| {
            anyhow!(
                "`{source}` is not a CEL expression: {}",
                text::clip(errors.to_string().lines().next().unwrap_or_default(), 160)
            )
        })?;
        if ["timestamp", "duration"].iter().any(|name| program.references().has_function(name)) {
            bail!(
                "`{source}` uses CEL's time functions, which are left out: compare times as text"
            );
        }
        Ok(Self { source: source.to_owned(), program })
    }

    /// The names that it reads, apart from those that its own `all(x, …)` and the like bind.
    pub fn roots(&self) -> Vec<String> {
        let compact = self.source.replace(' ', "");
        let is_bound = |name: &str| {
            name.starts_with(['@', '_'])
                || ["all", "exists", "exists_one", "map", "filter"]
                    .iter()
                    .any(|each| compact.contains(&format!(".{each}({name},")))
        };
        self.program
            .references()
            .variables()
            .into_iter()
            .filter(|name| !is_bound(name))
            .map(str::to_owned)
            .collect()
    }

    pub fn holds(&self, scope: &Value) -> Result<bool> {
        let mut context = cel::Context::default();
        for name in self.roots() {
            context.add_variable(name.clone(), scope.get(&name))?;
        }
        match self.program.execute(&context) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => bail!("the condition `{}` is neither true nor false", self.source),
            Err(error) => bail!("the condition `{}` failed: {error}", self.source),
        }
    }
}
