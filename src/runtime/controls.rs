//! Stepping, breakpoints and injected faults.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::support::lock;
use crate::trace::Fault;

#[derive(Clone, Default)]
pub struct Debugger(Arc<Mutex<Controls>>);

#[derive(Clone, Default)]
pub struct Controls {
    /// Whether every turn starts in step mode.
    pub step_mode: bool,
    /// This turn pauses at every step.
    pub stepping: bool,
    pub breakpoints: BTreeSet<String>,
    pub break_on_invalid: bool,
    /// The faults to inject, by skill. The skill's next call uses its fault up.
    pub faults: BTreeMap<String, Fault>,
}

impl Controls {
    pub fn may_pause(&self) -> bool {
        self.step_mode || self.break_on_invalid || !self.breakpoints.is_empty()
    }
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
