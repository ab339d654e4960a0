//! Exact tests of whether a difference could be chance.

use std::fmt;

use serde::Serialize;

/// The share of false findings that we accept.
pub const SIGNIFICANCE: f64 = 0.05;

/// How often something happened, among so many replies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Tally {
    pub hits: usize,
    pub of: usize,
}

impl Tally {
    pub fn share(self) -> f64 {
        self.hits as f64 / self.of.max(1) as f64
    }

    pub fn is_most(self) -> bool {
        2 * self.hits > self.of
    }

    pub fn is_mixed(self) -> bool {
        (1..self.of).contains(&self.hits)
    }

    /// Returns the chance of doing this much better than `other` if both were really alike, by
    /// Fisher's one-sided test.
    pub fn chance_of_beating(self, other: Self) -> f64 {
        let choose = |n: usize, k: usize| -> f64 {
            (0..k).map(|taken| n.saturating_sub(taken) as f64 / (taken + 1) as f64).product()
        };
        let (hits, all) = (self.hits + other.hits, self.of + other.of);
        let ways = |own: usize| choose(hits, own) * choose(all - hits, self.of - own);
        (self.hits..=self.of).map(ways).sum::<f64>() / choose(all, self.of)
    }
}

impl FromIterator<bool> for Tally {
    fn from_iter<I: IntoIterator<Item = bool>>(outcomes: I) -> Self {
        let add = |tally: Self, hit| Self { hits: tally.hits + usize::from(hit), of: tally.of + 1 };
        outcomes.into_iter().fold(Self::default(), add)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} of {}", self.hits, self.of)
    }
}

/// The chance of so large a sum, either way, were each case's gain as likely to be a loss.
///
/// Where each case was asked once, this is McNemar's exact test.
pub fn paired_test(gains: &[i64]) -> f64 {
    // The chance of each total that the positive ones could have.
    let mut chances = vec![1.0];
    for size in gains.iter().map(|gain| gain.unsigned_abs() as usize).filter(|size| *size > 0) {
        let mut next = vec![0.0; chances.len() + size];
        for (total, chance) in chances.iter().enumerate() {
            next[total] += chance / 2.0;
            next[total + size] += chance / 2.0;
        }
        chances = next;
    }
    let gained: i64 = gains.iter().filter(|gain| **gain > 0).sum();
    let smaller = (gained as usize).min(chances.len() - 1 - gained as usize);
    (2.0 * chances[..=smaller].iter().sum::<f64>()).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tests_give_the_textbook_values() {
        let mcnemar = |(fixed, broken)| {
            (paired_test(&[vec![1; fixed], vec![-1; broken], vec![0]].concat()) * 1e4).round()
        };
        assert_eq!([(5, 0), (1, 9), (3, 3), (0, 0)].map(mcnemar), [625.0, 215.0, 1e4, 1e4]);
        assert_eq!(paired_test(&[3, 3, 3, -1]), 0.25);
        let fisher = Tally { hits: 8, of: 8 }.chance_of_beating(Tally { hits: 1, of: 8 });
        assert!((fisher - 9.0 / 12870.0).abs() < 1e-12);
    }
}
