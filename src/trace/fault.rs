//! The faults that can be injected into a call.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::skill::ErrorCode;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Fault {
    Timeout,
    Error(ErrorCode),
    Empty,
    Huge,
    /// The skill runs, but its reply never arrives.
    LostReply,
}

impl Fault {
    /// Starts the log line that says a fault was injected.
    pub const ANNOUNCEMENT: &str = "injected fault: ";
    pub const NAMED: [(&str, Self); 4] = [
        ("timeout", Self::Timeout),
        ("empty", Self::Empty),
        ("huge", Self::Huge),
        ("lost_reply", Self::LostReply),
    ];
}

impl TryFrom<String> for Fault {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let named = Self::NAMED
            .into_iter()
            .find(|(known, _)| *known == name.replace('-', "_"))
            .map(|(_, fault)| fault);
        named
            .or_else(|| ErrorCode::parse(&name).map(Self::Error))
            .ok_or_else(|| format!("`{name}` is not a fault: use timeout, empty, huge, lost_reply or an error code such as CONFLICT"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Error(code) => code.fmt(formatter),
            _ => formatter.write_str(
                Self::NAMED.iter().find(|(_, fault)| fault == self).map_or("", |(name, _)| name),
            ),
        }
    }
}

impl From<Fault> for String {
    fn from(fault: Fault) -> Self {
        fault.to_string()
    }
}
