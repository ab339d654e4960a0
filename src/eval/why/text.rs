//! The findings in words, for the terminal, the workbench and a pull request.

use super::findings::{Conclusion, NO_SKILL, OtherStep, Trial, WhyReport};
use crate::eval::logprobs::Chance;
use crate::support::markdown::Markdown;
use crate::support::text;
use crate::wire::describe_written_call;

pub struct Section {
    pub heading: String,
    pub lines: Vec<String>,
}

fn sections<const N: usize>(all: [(&str, Vec<String>); N]) -> Vec<Section> {
    let filled = all.into_iter().filter(|(_, lines)| !lines.is_empty());
    filled.map(|(heading, lines)| Section { heading: heading.to_owned(), lines }).collect()
}

impl Trial {
    /// The whole reply, as far as one line can hold it.
    pub(super) fn reply(&self) -> Option<String> {
        let said = (!self.text.trim().is_empty())
            .then(|| format!("{:?}", text::clip(&text::squeeze(&self.text), 400)));
        let call = self.pick.as_ref().zip(self.arguments.as_ref());
        let called = call
            .map(|(pick, arguments)| format!("{pick} {}", text::clip(&arguments.to_string(), 400)));
        said.into_iter().chain(called).reduce(|said, called| format!("{said} and {called}"))
    }
}

impl WhyReport {
    /// As in " (get_x: 6% → 71%)".
    fn shift(&self, trial: &Trial) -> String {
        let percent = |chance: Option<f64>| {
            chance.map_or("unlisted".into(), |chance| format!("{:.1}%", chance * 100.0))
        };
        match (&self.expected, self.probability.or(trial.probability)) {
            (Some(name), Some(_)) if trial.pick.as_deref() != Some(NO_SKILL) => {
                format!(" ({name}: {} → {})", percent(self.probability), percent(trial.probability))
            }
            _ => String::new(),
        }
    }

    fn hit(&self) -> &'static str {
        if self.is_wrong() { "the right pick" } else { "another pick" }
    }

    /// As in "a plain system prompt: the right pick in 1 of 8, then 8 of 8".
    pub(super) fn evidence_of(&self, trial: &Trial) -> String {
        let change = match &trial.skill {
            Some(skill) => format!("{skill} without {:?}", trial.change),
            None => trial.change.clone(),
        };
        let (hit, before, after) = (self.hit(), self.hits_unchanged(), trial.replies);
        format!("{change}: {hit} in {before}, then {after}{}", self.shift(trial))
    }

    /// As in "track 6 of 8, refund 2 of 8".
    pub(super) fn rates(&self) -> String {
        let all = self.right().of;
        Vec::from_iter(self.spread().iter().map(|(pick, count)| format!("{pick} {count} of {all}")))
            .join(", ")
    }

    fn line(&self, trial: &Trial) -> String {
        let (change, counts, shift) = (&trial.change, trial.replies, self.shift(trial));
        let Some(pick) = &trial.pick else {
            return format!(
                "request failed: {change} ({})",
                trial.error.as_deref().unwrap_or_default()
            );
        };
        let outcome = match counts.hits {
            _ if trial.confirmed => {
                format!("FLIPS to {} in {counts}", if trial.is_hit { pick } else { self.hit() })
            }
            0 if trial.flipped => format!("picks {pick}"),
            0 => "same pick".to_owned(),
            _ => format!("{} in {counts}, which could be chance", self.hit()),
        };
        format!("{outcome}: {change}{shift}")
    }

    fn sample_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (pick, count) in self.spread() {
            lines.push(format!("{count} of {}  {pick}", self.right().of));
            let sample = self.samples.iter().find(|sample| sample.pick.as_ref() == Some(&pick));
            lines.extend(sample.and_then(Trial::reply).map(|reply| format!("  reply: {reply}")));
            let written = sample.and_then(|sample| sample.written_call.as_deref());
            lines.extend(written.map(|name| format!("  {}", describe_written_call(name))));
        }
        lines.extend(
            self.samples.iter().filter(|trial| trial.error.is_some()).map(|trial| self.line(trial)),
        );
        lines
    }

    fn heading(conclusion: &Conclusion) -> &'static str {
        if conclusion.cause.is_some() { "Cause" } else { "No cause found" }
    }

    /// The warnings and the conclusion, once there is one.
    pub fn verdict(&self) -> Vec<Section> {
        let (mut heading, mut lines) = ("", Vec::new());
        if let Some(found) = &self.conclusion {
            heading = Self::heading(found);
            lines.push(found.summary.clone());
            lines.extend(found.evidence.iter().map(|line| format!("Evidence: {line}")));
            lines.extend(found.next_step.iter().map(|step| format!("Next: {step}")));
            lines.extend(found.command.iter().map(|command| format!("  {command}")));
        }
        sections([("Warning", self.warnings.clone()), (heading, lines)])
    }

    /// Which request was examined, and what else there was to examine.
    pub fn setting(&self) -> Vec<Section> {
        let heading = self
            .request
            .map_or("The request".into(), |number| format!("Examined request {number}"));
        let mut lines = vec![format!("> {}", text::clip(&text::squeeze(&self.query), 200))];
        lines.extend(
            self.recorded_pick
                .iter()
                .map(|pick| format!("In the recording, the model picked {pick}.")),
        );
        lines.extend(self.routing.clone());
        let step = |OtherStep { number, picked, command }: &OtherStep| {
            [format!("Request {number} picked {picked}:"), format!("  {command}")]
        };
        let others = self.other_steps.iter().flat_map(step).collect();
        sections([(&heading, lines), ("If another request of this turn went wrong", others)])
    }

    /// The experiments so far.
    pub fn details(&self) -> Vec<Section> {
        let lines = |trials: &[Trial]| trials.iter().map(|trial| self.line(trial)).collect();
        let chance = |chance: &Chance| {
            format!("{:5.1}%  {}", chance.probability * 100.0, chance.skills.join(" or "))
        };
        let probabilities = match self.probabilities.as_deref() {
            Some([]) => Vec::from_iter(self.no_probabilities.clone()),
            chances => chances.into_iter().flatten().map(chance).collect(),
        };
        let mut all = sections([
            (&format!("Picks of {} over repeated samples", self.model), self.sample_lines()),
            ("Probability of each name, given that a tool is called", probabilities),
            ("With one thing changed", lines(&self.experiments)),
            ("With the tools in another order", lines(&self.orders)),
        ]);
        for trials in self.sentences.chunk_by(|a, b| a.skill == b.skill) {
            let skill = trials[0].skill.as_deref().unwrap_or_default();
            all.push(Section {
                heading: format!("Without one sentence of {skill}"),
                lines: lines(trials),
            });
        }
        all
    }

    /// Writes the report. The model's own words are left out, since they may repeat anything in the
    /// recording.
    pub fn markdown(&self) -> Markdown {
        let mut page = Markdown::default();
        page.heading(&format!(
            "Why {} picks {}",
            self.model,
            self.winner.as_deref().unwrap_or("what it does")
        ));
        self.warnings.iter().for_each(|warning| page.paragraph(&format!("Warning: {warning}")));
        page.quote(&text::clip(&self.query, 500));
        let expected = self.expected.iter().map(|name| format!("Expected: {name}"));
        page.list(
            expected.chain(self.winner.is_some().then(|| format!("Picked: {}", self.rates()))),
        );
        let Some(found) = &self.conclusion else {
            page.paragraph("The experiments did not finish, so there is no finding.");
            return page;
        };
        page.heading(Self::heading(found));
        page.paragraph(&found.summary);
        page.list(
            self.variations().filter(|trial| trial.confirmed).map(|trial| self.evidence_of(trial)),
        );
        found.next_step.iter().for_each(|step| page.paragraph(&format!("Next: {step}")));
        page
    }
}
