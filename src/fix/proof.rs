//! Asks cases before and after some edits, and says how far chance could explain the difference.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::StreamExt;

use super::split::MeasuredCase;
use crate::eval::cases::Case;
use crate::eval::chance::{self, SIGNIFICANCE, Tally};
use crate::eval::{CaseResult, Grade, Sampler, Subject};
use crate::support::text;

const IN_FLIGHT: usize = 4;
/// How often each case is asked, before and after, where the model's picks vary.
const MOST_SAMPLES: usize = 3;

/// Is called with the current activity and the number of requests so far.
pub type OnProgress = Arc<dyn Fn(&str, usize) + Send + Sync>;

/// Asks cases within a budget. Cached replies count too, so the cache never changes what a search does.
pub struct Examiner {
    pub sampler: Sampler,
    pub budget: usize,
    pub progress: OnProgress,
    pub unusable: usize,
}

/// One case's replies.
#[derive(Clone)]
pub struct Paired {
    pub case: Case,
    pub before: Vec<CaseResult>,
    pub after: Vec<CaseResult>,
}

pub fn right(results: &[CaseResult]) -> Tally {
    results.iter().map(CaseResult::is_right).collect()
}

impl Paired {
    fn gain(&self) -> i64 {
        right(&self.after).hits as i64 - right(&self.before).hits as i64
    }

    pub fn is_fixed(&self) -> bool {
        right(&self.after).is_most() && !right(&self.before).is_most()
    }

    pub fn is_broken(&self) -> bool {
        right(&self.before).is_most() && !right(&self.after).is_most()
    }

    fn has_become_invalid(&self) -> bool {
        self.is_broken()
            && Tally::from_iter(self.after.iter().map(|after| !after.invalid.is_empty())).is_most()
    }
}

/// Gains are squared, so that a case that changed in every sample outweighs several stray replies.
pub fn p_value(pairs: &[Paired]) -> f64 {
    chance::paired_test(&Vec::from_iter(pairs.iter().map(|pair| pair.gain() * pair.gain().abs())))
}

/// How many more cases are fixed than broken.
pub fn net_gain(pairs: &[Paired]) -> i64 {
    pairs.iter().map(|pair| i64::from(pair.is_fixed()) - i64::from(pair.is_broken())).sum()
}

/// Describes a regression that no gain elsewhere can make up for, if there is one.
pub fn harm(pairs: &[Paired]) -> Option<String> {
    if let Some(pair) = pairs.iter().find(|pair| pair.has_become_invalid()) {
        return Some(format!(
            "the call for \"{}\" became invalid",
            text::clip(&text::squeeze(&pair.case.query), 60)
        ));
    }
    let mut by_skill = BTreeMap::<_, Vec<_>>::new();
    pairs.iter().for_each(|pair| {
        by_skill.entry(pair.case.expected().first()).or_default().push(pair.clone())
    });
    by_skill.into_iter().find_map(|(skill, own)| {
        let (had, lost) = (
            own.iter().filter(|pair| right(&pair.before).is_most()).count() as i64,
            -net_gain(&own),
        );
        let cases = skill
            .map_or("the cases that need no skill".into(), |name| format!("the cases of {name}"));
        (lost >= 2 && 2 * lost >= had)
            .then(|| format!("{lost} of {cases} went wrong, of {had} that were right"))
    })
}

/// By what factor the cases would have to grow, for a gain like this one to be significant at `level`.
pub fn growth_needed(pairs: &[Paired], level: f64) -> Option<f64> {
    let broken = pairs.iter().filter(|pair| pair.is_broken()).count();
    // If there is no gain so far, we assume the smallest one that could have been missed.
    let fixed = pairs.iter().filter(|pair| pair.is_fixed()).count().max(broken + 1);
    (5..400).map(|quarters| f64::from(quarters) / 4.0).find(|factor| {
        let grown = |count: usize| count as f64 * factor;
        let gains = [vec![1; grown(fixed) as usize], vec![-1; grown(broken).ceil() as usize]];
        chance::paired_test(&gains.concat()) <= level.min(SIGNIFICANCE)
    })
}

impl Examiner {
    pub fn can_afford(&self, requests: usize) -> bool {
        self.sampler.spending().asked + requests <= self.budget
    }

    pub fn report(&self, doing: &str) {
        (self.progress)(doing, self.sampler.spending().asked);
    }

    /// A failed request ends the search. A reply that is empty or cut off in a call counts as wrong, if those are rare.
    pub async fn ask(
        &mut self,
        doing: &str,
        subject: &Subject,
        cases: &[Case],
        samples: std::ops::Range<usize>,
    ) -> Result<Vec<CaseResult>> {
        let (mut results, planned) =
            (Vec::new(), self.sampler.spending().asked + cases.len() * samples.len());
        let mut scored = std::pin::pin!(subject.run(cases, samples, IN_FLIGHT).await);
        if !cases.is_empty() {
            self.report(doing);
        }
        while let Some(result) = scored.next().await {
            self.unusable += usize::from(result.is_unusable);
            if result.outcome == Grade::Error
                && !(result.is_unusable && self.unusable <= 2 + planned / 5)
            {
                let query = text::clip(&text::squeeze(&result.query), 60);
                bail!("on \"{query}\": {}", result.detail.unwrap_or_default());
            }
            self.report(doing);
            results.push(result);
        }
        Ok(results)
    }

    /// Asks each case once with the edits.
    pub async fn pair(
        &mut self,
        doing: &str,
        edited: &Subject,
        cases: &[MeasuredCase],
    ) -> Result<Vec<Paired>> {
        let asked: Vec<_> = cases.iter().map(|measured| measured.case.clone()).collect();
        let after = self.ask(doing, edited, &asked, 0..1).await?;
        let pair = |(MeasuredCase { case, before }, after): (&MeasuredCase, _)| Paired {
            case: case.clone(),
            before: vec![before.clone()],
            after: vec![after],
        };
        Ok(cases.iter().zip(after).map(pair).collect())
    }

    /// Asks the cases that changed once more. If the replies differ, the model's picks vary, and
    /// every case is asked three times, so that noise neither hides a gain nor passes for one.
    pub async fn confirm(
        &mut self,
        original: &Subject,
        edited: &Subject,
        pairs: &mut [Paired],
    ) -> Result<()> {
        let changed: Vec<_> = pairs.iter_mut().filter(|pair| pair.gain() != 0).collect();
        self.ask_once_more(original, edited, changed, 1).await?;
        let twice = || {
            pairs.iter().flat_map(|pair| [&pair.before, &pair.after]).filter(|own| own.len() > 1)
        };
        let differing = Tally::from_iter(twice().map(|own| right(own).is_mixed()));
        let has_gain = pairs.iter().map(Paired::gain).sum::<i64>() > 0;
        if has_gain
            && differing.hits > 0
            && (differing.share() > 0.1 || p_value(pairs) > SIGNIFICANCE / 5.0)
        {
            for sample in 1..MOST_SAMPLES {
                let due = pairs.iter_mut().filter(|pair| pair.after.len() == sample).collect();
                self.ask_once_more(original, edited, due, sample).await?;
            }
        }
        Ok(())
    }

    /// Asks all of these cases again, or none if the budget does not cover them all.
    async fn ask_once_more(
        &mut self,
        original: &Subject,
        edited: &Subject,
        mut pairs: Vec<&mut Paired>,
        sample: usize,
    ) -> Result<()> {
        pairs.retain(|pair| pair.after.len() == sample);
        if !self.can_afford(2 * pairs.len()) {
            return Ok(());
        }
        let cases: Vec<_> = pairs.iter().map(|pair| pair.case.clone()).collect();
        let before = self
            .ask("asking again, without the edits", original, &cases, sample..sample + 1)
            .await?;
        let after =
            self.ask("asking again, with the edits", edited, &cases, sample..sample + 1).await?;
        for ((pair, before), after) in pairs.into_iter().zip(before).zip(after) {
            pair.before.push(before);
            pair.after.push(after);
        }
        Ok(())
    }
}
