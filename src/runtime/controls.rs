//! Stepping, breakpoints and injected faults.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Mutex, MutexGuard};

use serde::Deserialize;

use crate::skill::ErrorCode;
use crate::support::lock;

/// Starts the log line that says a fault was injected.
pub const FAULT_LOG_PREFIX: &str = "injected fault: ";

#[derive(Default)]
pub struct Debugger(Mutex<Controls>);

#[derive(Clone, Default)]
pub struct Controls {
    /// Every turn starts out stepping.
    pub step_mode: bool,
    /// This turn pauses at every step.
    pub stepping: bool,
    pub breakpoints: BTreeSet<String>,
    pub break_on_invalid: bool,
    /// Each is used up by its skill's next call.
    pub faults: BTreeMap<String, Fault>,
}

impl Debugger {
    pub fn controls(&self) -> MutexGuard<'_, Controls> {
        lock(&self.0)
    }

    pub fn begin_turn(&self) {
        let mut controls = self.controls();
        controls.stepping = controls.step_mode;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Fault {
    Timeout,
    Error(ErrorCode),
    Empty,
    Huge,
    /// The skill runs, but its reply never arrives.
    LostReply,
}

impl Fault {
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
