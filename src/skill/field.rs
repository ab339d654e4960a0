//! The descriptions that a skill has: its own, and those of its parameters.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Which of a skill's descriptions is meant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Field {
    Description,
    /// The description of the parameter with this name.
    Parameter(String),
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Description => formatter.write_str("description"),
            Self::Parameter(name) => write!(formatter, "parameters.{name}.description"),
        }
    }
}

impl From<Field> for String {
    fn from(field: Field) -> Self {
        field.to_string()
    }
}

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let parameter = written.strip_prefix("parameters.");
        match parameter.and_then(|rest| rest.strip_suffix(".description")) {
            Some(name) => Ok(Self::Parameter(name.to_owned())),
            None if written == "description" => Ok(Self::Description),
            None => Err(format!("`{written}` is no description of a skill's")),
        }
    }
}
