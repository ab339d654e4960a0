//! Rules for skills that models pick and call well. Faults are errors; taste is a warning.

mod contract;
mod library;
mod wording;

use serde::Serialize;

use super::{Library, Skill, Source};
use crate::support::text::Language;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Serialize)]
pub struct LintFinding {
    pub skill: String,
    pub rule: &'static str,
    pub severity: Severity,
    pub message: String,
    pub fix: &'static str,
    pub path: String,
}

/// What a rule looks at.
pub struct Linted<'a> {
    skill: &'a Skill,
    library: &'a Library,
    twins: &'a library::Twins,
}

pub struct Rule {
    pub id: &'static str,
    severity: Severity,
    /// English and Chinese. `{}` stands for what the check found.
    message: [&'static str; 2],
    fix: [&'static str; 2],
    check: fn(&Linted) -> Vec<String>,
}

/// The rule that runs only on request.
pub const PORTABILITY: &str = "portability";
pub const UNREADABLE: &str = "unreadable";
pub const UNVERSIONED_CHANGE: &str = "description-changed";

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    wording::RULES.iter().chain(contract::RULES).chain(library::RULES)
}

pub fn rule_ids() -> impl Iterator<Item = &'static str> {
    rules().map(|rule| rule.id).chain([UNREADABLE, UNVERSIONED_CHANGE])
}

/// `changed` says whether a skill's description changed without a major version bump.
pub fn lint(
    library: &Library,
    language: Language,
    is_on: impl Fn(&str) -> bool,
    changed: impl Fn(&Skill) -> bool,
) -> Vec<LintFinding> {
    let say = |texts: [&'static str; 2]| texts[language as usize];
    let twins = library::Twins::find(library);
    let mut findings = Vec::new();
    for skill in &library.skills {
        findings.extend(Linted { skill, library, twins: &twins }.findings(language, &is_on));
        if is_on(UNVERSIONED_CHANGE) && changed(skill) {
            let message = say([
                "the description changed, but the major version did not",
                "描述已修改，但主版本号未变",
            ]);
            let fix = say([
                "Raise the major version: a new description changes selection.",
                "提升主版本号：描述的改动会影响技能选择。",
            ]);
            findings.push(LintFinding::of(
                skill,
                UNVERSIONED_CHANGE,
                Severity::Warning,
                message.to_owned(),
                fix,
            ));
        }
    }
    for skipped in library.skipped.iter().filter(|_| is_on(UNREADABLE)) {
        let path = skipped.path.display().to_string();
        let fix = say(["Fix the file so that it loads.", "修正该文件，使其能够加载。"]);
        findings.push(LintFinding {
            skill: path.clone(),
            rule: UNREADABLE,
            severity: Severity::Error,
            message: skipped.reason.clone(),
            fix,
            path,
        });
    }
    findings
}

/// The rules that need no comparison with every other skill.
pub fn lint_one(
    skill: &Skill,
    library: &Library,
    language: Language,
    is_on: impl Fn(&str) -> bool,
) -> Vec<LintFinding> {
    Linted { skill, library, twins: &library::Twins::default() }.findings(language, is_on)
}

impl Linted<'_> {
    fn findings(&self, language: Language, is_on: impl Fn(&str) -> bool) -> Vec<LintFinding> {
        let finding = |rule: &Rule, found: String| {
            LintFinding::of(
                self.skill,
                rule.id,
                rule.severity,
                rule.message[language as usize].replace("{}", &found),
                rule.fix[language as usize],
            )
        };
        let is_allowed = |rule: &Rule| {
            rule.severity != Severity::Error && self.skill.lint_allow.iter().any(|id| id == rule.id)
        };
        rules()
            .filter(|rule| is_on(rule.id) && !is_allowed(rule))
            .flat_map(|rule| (rule.check)(self).into_iter().map(move |found| finding(rule, found)))
            .collect()
    }
}

impl LintFinding {
    fn of(
        skill: &Skill,
        rule: &'static str,
        severity: Severity,
        message: String,
        fix: &'static str,
    ) -> Self {
        Self {
            skill: skill.name.clone(),
            rule,
            severity,
            message,
            fix,
            path: skill.path.display().to_string(),
        }
    }
}

/// Returns 100, minus 25 for each rule that found an error and 7 for each that warned.
pub fn score(own: &[LintFinding]) -> u32 {
    let mut broken: Vec<_> = own.iter().collect();
    broken.dedup_by_key(|finding| finding.rule);
    100u32.saturating_sub(
        broken.iter().map(|finding| if finding.severity == Severity::Error { 25 } else { 7 }).sum(),
    )
}

/// Whether it is an ordinary Agent Skill with none of our keys. Our conventions do not apply to
/// such a skill.
fn is_plain_agent_skill(skill: &Skill) -> bool {
    const OUR_KEYS: [&str; 6] = ["run", "parameters", "returns", "effect", "requires", "undoes"];
    matches!(&skill.source, Source::Manifest { keys, .. } if !keys.iter().any(|key| OUR_KEYS.contains(&key.as_str())))
}

fn when(found: bool) -> Vec<String> {
    if found { vec![String::new()] } else { Vec::new() }
}
