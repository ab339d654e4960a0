//! From the findings to a cause, its evidence and the next step.

use super::findings::{Cause, Conclusion, Culprit, NO_SKILL, Trial, WhyReport};
use super::probes::{Experiment, Probe, Scene};
use crate::eval::BoundSkill;
use crate::eval::chance::Tally;
use crate::recording::sight::Seen;
use crate::recording::{Offered, Recorded};
use crate::skill::Field;

const MOST_EVIDENCE: usize = 4;

fn concluded(cause: Cause, summary: String, next: impl Into<String>) -> Conclusion {
    Conclusion {
        cause: Some(cause),
        summary,
        next_step: Some(next.into()),
        ..Conclusion::default()
    }
}

impl Conclusion {
    fn shown_by(self, evidence: impl IntoIterator<Item = String>) -> Self {
        Self { evidence: evidence.into_iter().take(MOST_EVIDENCE).collect(), ..self }
    }

    fn blaming(self, skill: &str, field: Field) -> Self {
        let culprit = Culprit { skill: skill.to_owned(), field, sentence: None };
        Self { culprit: Some(culprit), fixable: true, ..self }
    }
}

pub fn place_in(request: &Recorded, own: &BoundSkill, entry: &Offered) -> String {
    let list = Vec::from_iter(request.offer.iter().filter(|item| item.list() == entry.list()));
    let place = list.iter().position(|item| item.name == entry.name).unwrap_or_default() + 1;
    let alias =
        if entry.name == own.name() { String::new() } else { format!(" as {}", entry.name) };
    format!("{} is offered{alias}, in place {place} of {}", own.name(), list.len())
}

pub fn not_in_the_request(own: &BoundSkill) -> Conclusion {
    let (name, advice) = (own.name(), own.sighting.advice.clone().unwrap_or_default());
    match own.sighting.seen {
        Seen::Deferred => {
            let summary = format!(
                "{name} is deferred: the model had to search for it before it could read its description or call it."
            );
            concluded(Cause::Deferred, summary, advice)
        }
        Seen::Unknown => Conclusion {
            summary: format!("This recording cannot tell whether {name} was offered."),
            next_step: Some(advice),
            ..Conclusion::default()
        },
        _ => never_offered(name, advice),
    }
}

fn never_offered(name: &str, next: impl Into<String>) -> Conclusion {
    concluded(
        Cause::NeverOffered,
        format!("{name} was never offered, so the model could not pick it."),
        next,
    )
}

pub fn lost_by_our_router(own: &BoundSkill, found: &WhyReport) -> Conclusion {
    let next = "Raise --top-k, change the rule, or give it examples for the router.";
    let offered = format!("once it is offered, the model picks {}", found.rates());
    never_offered(own.name(), next).shown_by(found.routing.clone().into_iter().chain([offered]))
}

/// The causes that the request and the plain replies show by themselves.
pub fn without_experiments(found: &WhyReport, scene: &Scene) -> Option<Conclusion> {
    let among = |is_it: fn(&Trial) -> bool| {
        (
            found.answered().find(|sample| is_it(sample)),
            Tally::from_iter(found.answered().map(is_it)),
        )
    };
    let is_written = |sample: &Trial| {
        !sample.is_right
            && sample.written_call.is_some()
            && sample.pick.as_deref() == Some(NO_SKILL)
    };
    if let (Some(sample), written) = among(is_written)
        && written.is_most()
    {
        let name = sample.written_call.as_deref().unwrap_or_default();
        let summary = format!(
            "In {written} replies the model chose {name}, but wrote the call as text, so nothing ran."
        );
        let next = "Check the server's chat template and tool-call parser for this model. No description will help.";
        return Some(concluded(Cause::CallAsText, summary, next).shown_by(sample.reply()));
    }
    let (sample, invalid) = match found.expected {
        Some(_) => among(|sample| sample.is_right && !sample.invalid.is_empty()),
        None => among(|sample| !sample.invalid.is_empty()),
    };
    if let Some(sample) = sample.filter(|_| invalid.is_most() || !found.is_wrong()) {
        let name = sample.pick.as_deref().unwrap_or_default();
        let summary = format!(
            "The model picks {name}, but in {invalid} replies its arguments fail the schema."
        );
        let parameter = sample.faulty_parameter.clone().filter(|parameter| {
            scene
                .subject
                .get(name)
                .is_some_and(|own| own.skill.properties().any(|(known, _)| known == parameter))
        });
        let (next, field) = match parameter {
            Some(parameter) => (
                format!("Say in the description of `{parameter}` what it takes, with an example."),
                Field::Parameter(parameter),
            ),
            None => (
                format!("Say in the description of {name} which arguments it takes."),
                Field::Description,
            ),
        };
        let evidence = sample.invalid.iter().cloned().chain(sample.reply());
        return Some(
            concluded(Cause::InvalidArguments, summary, next)
                .shown_by(evidence)
                .blaming(name, field),
        );
    }
    let is_missed = found.is_wrong() && !found.right().is_most();
    let unseen = scene.expected.filter(|own| own.description.is_none() && is_missed)?;
    let own = scene.name(unseen);
    let summary = format!(
        "The description of {own} is absent from the request, so the model had only its name to go by."
    );
    let evidence = [format!("the right pick in {}", found.right())];
    Some(match unseen.advice() {
        Some(advice) => concluded(Cause::DescriptionUnseen, summary, advice).shown_by(evidence),
        None => concluded(
            Cause::DescriptionUnseen,
            summary,
            "Write one: what it does, when to use it, and when not to.",
        )
        .shown_by(evidence)
        .blaming(&own, Field::Description),
    })
}

/// Returns the cause that this experiment shows if it helps.
pub fn shown_by(probe: Probe, experiment: &Experiment, found: &WhyReport) -> Option<Cause> {
    Some(match probe {
        Probe::Uncut => Cause::DescriptionUnseen,
        Probe::Parameters => Cause::RequiredArgument,
        Probe::Instructions => Cause::SystemPrompt,
        Probe::Places | Probe::Orders => Cause::Position,
        Probe::Sentences if experiment.skill == found.expected => Cause::OwnWording,
        Probe::RivalSilent | Probe::Swapped | Probe::Sentences => Cause::RivalWording,
        Probe::RivalRenamed | Probe::ExpectedRenamed => Cause::Name,
        Probe::NewWording => Cause::MissingWording,
        // The right skill being the second choice does not explain the first choice.
        Probe::RivalGone => return None,
    })
}

/// `shown` are the experiment that showed the cause, and those that narrowed it down.
pub fn of_experiments(
    cause: Cause,
    shown: &[Experiment],
    found: &WhyReport,
    scene: &Scene,
) -> Conclusion {
    let own = scene.expected.map_or("an answer in words".to_owned(), |own| scene.name(own));
    let rival = scene.rival.map_or("no skill".to_owned(), |rival| scene.name(rival));
    let culprit = shown.iter().find_map(|experiment| experiment.culprit.clone());
    let sentence = culprit.as_ref().and_then(|culprit| culprit.sentence.as_ref());
    let sentence = sentence.map_or(".".into(), |sentence| format!(": {sentence:?}"));
    let (summary, next) = match cause {
        Cause::DescriptionUnseen => (
            format!(
                "The description of {own} was cut, and what the model needed is in the part that it never saw."
            ),
            scene.expected.and_then(Offered::advice).unwrap_or("Put what matters first.".into()),
        ),
        Cause::Position => (
            format!("The order of the list decides whether the model picks {rival} or {own}."),
            "Say in each description when to use the other. A new order would only hide the tie."
                .into(),
        ),
        Cause::RivalWording => (
            format!("The description of {rival} attracts this request{sentence}"),
            format!("Narrow the description of {rival}."),
        ),
        Cause::OwnWording => (
            format!("A sentence of {own} stops the model from picking it{sentence}"),
            "Reword that sentence.".into(),
        ),
        Cause::Name => (
            format!(
                "A name misleads the model: with {}, it picks the right skill.",
                shown[0].change
            ),
            "Give that skill a name that says what it does, and no more.".into(),
        ),
        Cause::MissingWording => (
            format!(
                "Something is missing from the description of {own}: it does not say that it is for this kind of request."
            ),
            "Add when to use it, in general words.".into(),
        ),
        Cause::RequiredArgument => (
            format!(
                "{own} has a required argument that the request cannot supply, so the model does not call it."
            ),
            "Make that argument optional, or say in its description how to find it.".into(),
        ),
        _ => (
            format!("The system prompt stops the model from picking {own}."),
            "Find the instruction that does it, and narrow it.".into(),
        ),
    };
    let trials = shown.iter().filter_map(|shown| found.variation(&shown.change, &shown.skill));
    let conclusion =
        concluded(cause, summary, next).shown_by(trials.map(|trial| found.evidence_of(trial)));
    match cause {
        Cause::SystemPrompt => conclusion,
        _ if culprit.is_some() => Conclusion { culprit, fixable: true, ..conclusion },
        _ if cause == Cause::RivalWording || scene.expected.is_none() => {
            conclusion.blaming(&rival, Field::Description)
        }
        _ => conclusion.blaming(&own, Field::Description),
    }
}

pub fn when_no_change_helped(found: &WhyReport, scene: &Scene) -> Conclusion {
    let (winner, right) = (found.winner.as_deref().unwrap_or_default(), found.right());
    let no_cause = |summary: String, next: Option<&str>| {
        let moved = found.variations().filter(|trial| trial.confirmed);
        Conclusion {
            summary,
            next_step: next.map(str::to_owned),
            fixable: found.is_wrong(),
            ..Conclusion::default()
        }
        .shown_by(moved.map(|trial| found.evidence_of(trial)))
    };
    if found.varies() && (found.is_wrong() || found.spread().len() > 1) {
        let tried = if found.variations().next().is_some() {
            " No change did better than chance."
        } else {
            ""
        };
        let summary =
            format!("The picks vary from one request to the next: {}.{tried}", found.rates());
        let next = "Lower the temperature if you can, or try a stronger model. Judge an edit on many cases, never on one reply.";
        let mixed = found.variations().filter(|trial| trial.replies.is_mixed());
        let unstable = concluded(Cause::Unstable, summary, next)
            .shown_by(mixed.map(|trial| found.evidence_of(trial)));
        return Conclusion { fixable: found.is_wrong(), ..unstable };
    }
    let Some(own) = &found.expected else {
        let next = "Name the right skill with --expect, to find why the model does not pick it.";
        return no_cause(format!("The model picks {winner}."), Some(next));
    };
    if !found.is_wrong() {
        let recorded = found.recorded_pick.as_ref().filter(|pick| *pick != own && own != NO_SKILL);
        let recorded =
            recorded.map(|pick| format!(" The recording's pick, {pick}, did not happen again."));
        let summary = format!(
            "The model picks {own}, as expected, in {right} replies.{}",
            recorded.unwrap_or_default()
        );
        return no_cause(summary, None);
    }
    match scene.expected.filter(|own| own.looks_cut() && scene.uncut.is_none()) {
        Some(cut) => {
            let summary = format!(
                "The description of {own} was cut, and no other cause was found. Pass --skills to try the full description."
            );
            no_cause(summary, cut.advice().as_deref())
        }
        None if found.is_partial => no_cause(
            format!("None of the experiments that could be run makes the model pick {own}."),
            Some(
                "With an API key, leave --via out to try the order, the names and the prompt too.",
            ),
        ),
        None => no_cause(
            format!(
                "The experiments found no cause: no single change to a wording, a name, the order or the prompt makes the model pick {own}."
            ),
            Some(
                "Check the expectation, try a stronger model, or have the descriptions rewritten.",
            ),
        ),
    }
}
