//! Rules on how a skill sits among the others.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Severity::{Error, Warning};
use super::{Linted, Rule};
use crate::skill::likeness::{self, Nearest};
use crate::skill::{Library, Skill};
use crate::support::order::Order;
use crate::support::text;

const CONFUSABLE: f64 = 0.5;
/// A skill is compared with this many holders of a word, so that the work grows in step with the library.
const NEIGHBOURS: usize = 8;

#[derive(Default)]
pub struct Twins {
    /// For each skill, another whose description says nearly the same.
    same: HashMap<String, String>,
    /// For each skill, another that is much like it, where neither names the other.
    alike: HashMap<String, String>,
    /// The skills whose requirements may go in a circle. Unknown where only one skill is linted.
    tangled: Option<HashSet<String>>,
}

impl Twins {
    pub fn find(library: &Library) -> Self {
        let mut numbers = HashMap::<String, usize>::new();
        let mut terms = |skill: &Skill| -> Vec<usize> {
            let description = skill.description.to_lowercase();
            let words =
                unicode_segmentation::UnicodeSegmentation::unicode_words(description.as_str());
            let mut terms: Vec<_> = words
                .map(|word| {
                    let next = numbers.len();
                    *numbers.entry(word.to_owned()).or_insert(next)
                })
                .collect();
            terms.sort_unstable();
            terms.dedup();
            terms
        };
        let sets: Vec<_> = library.skills.iter().map(|skill| terms(skill)).collect();
        let mut counts = vec![0usize; numbers.len()];
        sets.iter().flatten().for_each(|term| counts[*term] += 1);
        let (mut holders, mut twins) = (vec![Vec::new(); numbers.len()], HashMap::new());
        for (index, set) in sets.iter().enumerate() {
            // Near-duplicates share three quarters of their words, so they share at least one word
            // from each one's rarest quarter.
            let mut rarest = set.clone();
            rarest.sort_unstable_by_key(|term| (counts[*term], *term));
            let mut met = Vec::new();
            for term in rarest.into_iter().take(set.len() / 4 + 1) {
                met.extend(holders[term].iter().rev().take(NEIGHBOURS).copied());
                holders[term].push(index);
            }
            met.sort_unstable();
            met.dedup();
            let is_twin = |other: &usize| {
                let mut missing =
                    set.iter().filter(|term| sets[*other].binary_search(term).is_err());
                let least = (3 * (set.len() + sets[*other].len())).div_ceil(7);
                set.len().checked_sub(least).is_some_and(|spare| missing.nth(spare).is_none())
            };
            for other in met.into_iter().filter(is_twin) {
                let (a, b) = (&library.skills[index].name, &library.skills[other].name);
                twins.extend([(a.clone(), b.clone()), (b.clone(), a.clone())]);
            }
        }
        let pair = |(skill, nearest): (&Arc<Skill>, Option<Nearest>)| {
            let other =
                &library.skills[nearest.filter(|found| found.likeness >= CONFUSABLE)?.index];
            let is_told_apart =
                skill.description.contains(&other.name) || other.description.contains(&skill.name);
            (!is_told_apart && !twins.contains_key(&skill.name))
                .then(|| (skill.name.clone(), other.name.clone()))
        };
        let alike = library
            .skills
            .iter()
            .zip(likeness::nearest(&library.skills))
            .filter_map(pair)
            .collect();
        let required = |skill: &Arc<Skill>| {
            skill
                .requires
                .iter()
                .filter_map(|name| library.position(&library.required_by(skill, name)?.name))
                .collect()
        };
        let tangled = Order::tangled(&library.skills.iter().map(required).collect::<Vec<_>>());
        let tangled = Some(tangled.into_iter().map(|at| library.skills[at].name.clone()).collect());
        Self { same: twins, alike, tangled }
    }
}

fn cycle(Linted { skill, library, twins }: &Linted) -> Vec<String> {
    if twins.tangled.as_ref().is_some_and(|tangled| !tangled.contains(&skill.name)) {
        return Vec::new();
    }
    let mut seen = HashSet::new();
    let mut paths = vec![vec![*skill]];
    while let Some(path) = paths.pop() {
        let last = path[path.len() - 1];
        for next in last.requires.iter().filter_map(|name| library.required_by(last, name)) {
            let longer: Vec<&Skill> = path.iter().copied().chain([&**next]).collect();
            if next.name == skill.name {
                return vec![
                    longer.iter().map(|skill| skill.name.as_str()).collect::<Vec<_>>().join(" → "),
                ];
            }
            if seen.insert(&next.name) {
                paths.push(longer);
            }
        }
    }
    Vec::new()
}

pub const RULES: &[Rule] = &[
    Rule {
        id: "duplicate-name",
        severity: Error,
        message: ["{}", "名称重复：{}"],
        fix: ["Rename one of them.", "为其中一个改名。"],
        check: |Linted { skill, library, .. }| {
            library.clash_of(skill).map(|clash| clash.describe()).into_iter().collect()
        },
    },
    Rule {
        id: "description-duplicate",
        severity: Warning,
        message: ["the description is nearly that of `{}`", "描述与“{}”几乎相同"],
        fix: ["Say what sets the two apart, or merge them.", "写明两者的区别，或将其合并。"],
        check: |subject| subject.twins.same.get(&subject.skill.name).cloned().into_iter().collect(),
    },
    Rule {
        id: "description-confusable",
        severity: Warning,
        message: ["it is easily confused with `{}`", "容易与“{}”混淆"],
        fix: [
            "Say when to use the other instead, or let `skilldeck fix` propose that.",
            "写明何时应改用另一个，或用 `skilldeck fix` 生成建议。",
        ],
        check: |subject| {
            subject.twins.alike.get(&subject.skill.name).cloned().into_iter().collect()
        },
    },
    Rule {
        id: "requires-unknown",
        severity: Error,
        message: ["it requires `{}`, which is not in the library", "依赖的“{}”不在技能库中"],
        fix: ["Fix the name, or load that skill too.", "修正名称，或同时加载该技能。"],
        check: |Linted { skill, library, .. }| {
            skill
                .requires
                .iter()
                .filter(|name| library.required_by(skill, name).is_none())
                .map(|name| text::clip(name, 80))
                .collect()
        },
    },
    Rule {
        id: "requires-cycle",
        severity: Error,
        message: ["its requirements go in a circle: {}", "依赖形成了循环：{}"],
        fix: [
            "Remove one of these `requires`: none of them can ever run.",
            "去掉其中一个 requires，否则都无法运行。",
        ],
        check: cycle,
    },
    Rule {
        id: "requires-cross-domain",
        severity: Warning,
        message: ["it requires `{}` from another domain", "依赖了其他领域的“{}”"],
        fix: ["Join the two in a workflow instead.", "改用工作流来组合两者。"],
        check: |Linted { skill, library, .. }| {
            let required =
                skill.requires.iter().filter_map(|name| library.required_by(skill, name));
            required
                .filter(|other| other.domain != skill.domain)
                .map(|other| other.name.clone())
                .collect()
        },
    },
];
