//! JUnit XML, for CI systems.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Grade;
use crate::support::{files, text};

pub struct JunitEntry {
    pub name: String,
    pub outcome: Grade,
    pub detail: String,
    pub duration_ms: u64,
}

pub fn write(path: &Path, suite: &str, entries: impl Iterator<Item = JunitEntry>) -> Result<()> {
    let case = |entry: JunitEntry| {
        let mut status = match entry.outcome {
            Grade::Pass => TestCaseStatus::success(),
            Grade::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Grade::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
            Grade::Unscored => TestCaseStatus::skipped(),
        };
        status.set_message(text::visible(&entry.detail).into_owned());
        let mut case = TestCase::new(text::visible_line(&entry.name), status);
        case.set_classname(suite).set_time(Duration::from_millis(entry.duration_ms));
        case
    };
    let mut cases = TestSuite::new(suite);
    cases.add_test_cases(entries.map(case));
    files::replace(path, Report::new("skilldeck").add_test_suite(cases).to_string()?)
}
