//! An outcome in words, for the terminal, the workbench and a pull request.

use super::outcome::{FixReport, Refused, Score, Target, Unmended, Verdict};
use crate::eval::chance::SIGNIFICANCE;
use crate::eval::{ChangedCase, names_or_none};
use crate::skill::Edit;
use crate::support::markdown::Markdown;
use crate::support::text;

const CASES_LISTED: usize = 6;

/// One line of a report, after its label.
pub struct ReportLine {
    pub label: &'static str,
    pub text: String,
}

impl FixReport {
    fn is_finished(&self) -> bool {
        !self.stopped && self.error.is_none()
    }

    pub fn headline(&self) -> String {
        match (self.verdict, &self.advice, &self.harm) {
            _ if !self.is_finished() => {
                "Stopped before the final check, so nothing is proven. Run it again to continue from the cached replies.".into()
            }
            (Verdict::NothingToFix, ..) if self.target.is_some() => {
                "Nothing to fix: your request gets the right pick every time now.".into()
            }
            (Verdict::NothingToFix, ..) => "Nothing to fix: no case fails.".into(),
            (Verdict::Better, ..) => "Better: the edits help on held-out cases, which were not used to write them.".into(),
            (Verdict::Inconclusive, ..) => "Inconclusive: the edits look helpful, but the gain could be chance.".into(),
            (_, Some(advice), _) => format!("No description can help. {advice}"),
            (_, _, Some(harm)) => format!("No better: with the edits, {harm}."),
            _ if self.unproven.is_empty() => "No better: no new description helped.".into(),
            _ => "No better: the edits do not help on held-out cases, which were not used to write them.".into(),
        }
    }

    /// Is the user's own request fixed, did anything break, and is a general gain shown?
    pub fn answers(&self) -> Vec<ReportLine> {
        let mut facts = Vec::new();
        let mut add = |label, text| facts.push(ReportLine { label, text });
        if let Some(diagnosis) = self.diagnosis.clone().filter(|_| self.advice.is_none()) {
            add("Cause", diagnosis);
        }
        let has_edits = !self.edits.is_empty() || !self.unproven.is_empty();
        if let Some(Target { right_before: before, right_after: after, .. }) =
            self.target.as_ref().filter(|target| target.after.is_some())
        {
            add(
                "Your request",
                match (before.hits == before.of, after.is_most()) {
                    _ if !has_edits => format!("The right pick in {before} replies."),
                    (true, true) => {
                        format!("It was right already: {before} replies, then {after}.")
                    }
                    (_, true) if after.chance_of_beating(*before) > SIGNIFICANCE => format!(
                        "Perhaps fixed: the right pick in {before} replies, then {after}, which could be chance."
                    ),
                    (_, true) => {
                        format!("Fixed: the right pick in {before} replies, then {after}.")
                    }
                    (_, false) => {
                        format!("Not fixed: the right pick in {before} replies, then {after}.")
                    }
                },
            );
        }
        if !has_edits || !self.is_finished() {
            return facts;
        }
        let Self { train, held_out, .. } = self;
        let cases = text::count(train.total + held_out.total, "case");
        add(
            "Regressions",
            match train.broken.len() + held_out.broken.len() {
                0 => format!("Nothing broke, in {cases}."),
                broken => format!("{broken} broke, of {cases}."),
            },
        );
        let (fixed, broken, p) = (held_out.fixed.len(), held_out.broken.len(), held_out.p_value);
        let counts = format!("{fixed} fixed and {broken} broken, of {} held out", held_out.total);
        let needed = self.cases_needed.map(|count| match fixed {
            0 => {
                format!(" Add cases that fail today: about {count} cases in all would be enough to decide.")
            }
            _ => format!(" About {count} cases like these would be enough to decide."),
        });
        add(
            "General gain",
            match p <= SIGNIFICANCE && fixed > broken {
                true if p < 0.001 => format!("Shown: {counts} (p < 0.001)."),
                true => format!("Shown: {counts} (p = {p:.3})."),
                false => format!("Not shown: {counts} (p = {p:.2}).{}", needed.unwrap_or_default()),
            },
        );
        facts
    }

    pub fn diff(&self) -> String {
        let signed = |sign: char, said: &str| {
            said.lines().map(|line| format!("{sign} {line}\n")).collect::<String>()
        };
        let note = if self.edits.is_empty() { " (unproven)" } else { "" };
        let edit = |edit: &Edit| {
            format!(
                "{}{note}\n{}{}",
                edit.title(),
                signed('-', &edit.before),
                signed('+', &edit.after)
            )
        };
        self.edits.iter().chain(&self.unproven).map(edit).collect::<Vec<_>>().join("\n")
    }

    /// The cases behind the answers, and what the search cost.
    pub fn details(&self) -> Vec<ReportLine> {
        let Self { train, held_out, requests, budget, tokens_spent, tokens_added, .. } = self;
        let mut facts = Vec::new();
        let mut add = |label, text| facts.push(ReportLine { label, text });
        for (label, score) in [("training", train), ("held out", held_out)] {
            if let Score { before: Some(before), after: Some(after), total: total @ 1.., .. } =
                score
            {
                add(label, format!("{before} → {after} right, of {total}"));
            }
        }
        let changed = train.changed_arguments.iter().chain(&held_out.changed_arguments);
        let refusal = |refused: &Refused| {
            format!("a new text for {}: {}", refused.skill, text::clip(&refused.reason, 160))
        };
        for (label, list) in [
            ("fixed", held_out.fixed.clone()),
            ("broken", held_out.broken.iter().chain(&train.broken).cloned().collect()),
            ("arguments", changed.map(ChangedCase::describe).collect()),
            ("still wrong", self.unmended.iter().map(Unmended::describe).collect()),
            (
                "refused",
                self.refused.iter().filter(|_| self.proposed().is_empty()).map(refusal).collect(),
            ),
        ] {
            list.iter().take(CASES_LISTED).for_each(|line| add(label, text::squeeze(line)));
            if list.len() > CASES_LISTED {
                add(label, format!("and {} more", list.len() - CASES_LISTED));
            }
        }
        if let Some(note) = self.answers_in_words() {
            add("in words", note);
        }
        if self.unusable_replies > 0 {
            add(
                "unusable",
                format!(
                    "{} of the replies were empty, or cut off in a call",
                    self.unusable_replies
                ),
            );
        }
        if *tokens_added != 0 {
            add("size", format!("{tokens_added:+} tokens in each request"));
        }
        add(
            "requests",
            format!("{requests}, of a budget of {budget}; {tokens_spent} tokens spent"),
        );
        facts
    }

    fn answers_in_words(&self) -> Option<String> {
        let in_words = self.unmended.iter().filter(|case| case.called.is_empty()).count();
        // Where `why` blamed a description and none could be found, that is still the suspect.
        let is_explained = self.cause.is_some() && self.proposed().is_empty();
        (in_words > 0 && !is_explained).then(|| {
            format!(
                "The model answered in words, and picked no skill at all, in {} of the {} still wrong. That points to the model or the system prompt, not to the descriptions.",
                text::count(in_words, "case"), self.unmended.len()
            )
        })
    }

    pub fn markdown(&self) -> Markdown {
        let mut page = Markdown::default();
        page.heading(&format!("New descriptions, tested on {}", self.model));
        self.warnings.iter().for_each(|warning| page.paragraph(&format!("Warning: {warning}")));
        page.paragraph(&self.headline());
        if let Some(target) = &self.target {
            page.quote(&text::clip(&target.query, 500));
            page.paragraph(&format!("Expected: {}", target.expect));
        }
        page.list(
            self.answers().iter().map(|ReportLine { label, text }| format!("{label}. {text}")),
        );
        if !self.diff().is_empty() {
            page.code("diff", &self.diff());
        }
        page.list(
            self.held_out
                .broken
                .iter()
                .chain(&self.train.broken)
                .map(|query| format!("Broken: {}", text::clip(query, 200))),
        );
        self.answers_in_words().iter().for_each(|note| page.paragraph(note));
        page
    }
}

impl Unmended {
    fn describe(&self) -> String {
        let doubt = if self.unreviewed { " (a drafted case: check its label)" } else { "" };
        format!(
            "{} → {}; expects {}{doubt}",
            self.query,
            names_or_none(&self.called),
            names_or_none(&self.expect)
        )
    }
}
