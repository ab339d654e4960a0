//! Which skills read most alike, by the words of their names and descriptions.

use std::collections::HashMap;
use std::sync::Arc;

use super::Skill;
use crate::support::terms::{self, Term};

/// Words that nearly every description has, whatever it is about.
const BOILERPLATE: &str = "use user asks wants 使用 用户";
/// A skill is compared with this many holders of each of its words, so that the work grows in step
/// with the library.
const NEIGHBOURS: usize = 32;

#[derive(Clone, Copy)]
pub struct Nearest {
    pub index: usize,
    /// The cosine of the two sets of words, from 0 to 1.
    pub likeness: f64,
}

/// For each skill, the one that is most like it, if any shares a word.
pub fn nearest(skills: &[Arc<Skill>]) -> Vec<Option<Nearest>> {
    let set_of = |text: &str| {
        let mut set: Vec<Term> = terms::words(text).into_iter().map(|(term, _)| term).collect();
        set.sort_unstable();
        set.dedup();
        set
    };
    let boilerplate = set_of(BOILERPLATE);
    let own_words = |skill: &Arc<Skill>| {
        // Another skill's name is there to tell the two apart.
        let words = skill
            .description
            .split_whitespace()
            .filter(|word| !word.contains('_') || !word.is_ascii());
        set_of(&words.chain([skill.name.as_str()]).collect::<Vec<_>>().join(" "))
    };
    let mut sets: Vec<_> = skills.iter().map(own_words).collect();
    sets.iter_mut().for_each(|set| set.retain(|term| !boilerplate.contains(term)));
    let (mut holders, mut found) =
        (HashMap::<Term, Vec<usize>>::new(), vec![None::<Nearest>; sets.len()]);
    for (index, set) in sets.iter().enumerate() {
        let mut met: Vec<usize> = Vec::new();
        for term in set {
            let earlier = holders.entry(*term).or_default();
            met.extend(earlier.iter().rev().take(NEIGHBOURS));
            earlier.push(index);
        }
        met.sort_unstable();
        for meetings in met.chunk_by(usize::eq) {
            let other = meetings[0];
            let likeness = meetings.len() as f64 / ((set.len() * sets[other].len()) as f64).sqrt();
            for (own, index) in [(index, other), (other, index)] {
                if found[own].is_none_or(|best| best.likeness < likeness) {
                    found[own] = Some(Nearest { index, likeness });
                }
            }
        }
    }
    found
}
