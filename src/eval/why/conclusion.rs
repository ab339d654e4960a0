//! From the findings to a cause, its evidence and the next step.

use super::findings::{Cause, Conclusion, Explanation, NO_SKILL, Trial};
use super::probes::{Probe, Scene};
use crate::recording::Offered;

const TRY_FIX: &str =
    "`skilldeck fix` proposes a wording, and tests it on cases that its writer never saw.";

fn concluded(
    cause: Cause,
    summary: String,
    evidence: Vec<String>,
    next: impl Into<String>,
) -> Conclusion {
    Conclusion { cause: Some(cause), summary, evidence, next_step: Some(next.into()) }
}

/// The causes that the request and the plain replies show by themselves.
pub fn without_experiments(
    found: &Explanation,
    scene: &Scene,
    was_withheld: bool,
) -> Option<Conclusion> {
    let (own, sample) = (found.expected.as_ref(), found.usual_sample()?);
    if let Some(own) = own.filter(|_| was_withheld || scene.expected.is_none()) {
        let mut evidence = Vec::from_iter(found.routing.clone());
        evidence.extend(was_withheld.then(|| {
            format!(
                "once it is offered, the model picks {}",
                found.winner.as_deref().unwrap_or_default()
            )
        }));
        let next = match was_withheld {
            true => {
                "See `skilldeck route`. Raise --top-k, mend the rule, or give it examples with `skilldeck skills examples`."
            }
            false => {
                "Check that the agent reads its folder, and that it is not hidden, deferred or over the list's budget."
            }
        };
        return Some(concluded(
            Cause::NeverOffered,
            format!("{own} was never offered, so the model could not pick it."),
            evidence,
            next,
        ));
    }
    if let Some(written) =
        sample.written_call.as_ref().filter(|_| sample.pick.as_deref() == Some(NO_SKILL))
    {
        let summary =
            format!("The model chose {written}, but wrote the call as text, so nothing ran.");
        let next = "Check the server's chat template and tool-call parser for this model. No description will help.";
        return Some(concluded(Cause::CallAsText, summary, Vec::from_iter(sample.reply()), next));
    }
    let unseen =
        scene.expected.filter(|own| own.description.is_none() && !sample.gives_expected)?;
    let summary = format!(
        "The description of {} is absent from the request, so the model had only its name to go by.",
        own?
    );
    let next = unseen
        .advice()
        .unwrap_or("Write one: what it does, when to use it, and when not to.".into());
    Some(concluded(Cause::DescriptionUnseen, summary, Vec::from_iter(found.routing.clone()), next))
}

/// What it means that this trial of a probe gave the expected skill.
pub fn shown_by(probe: Probe, trial: &Trial, found: &Explanation) -> Option<Cause> {
    Some(match probe {
        Probe::Uncut => Cause::DescriptionUnseen,
        Probe::Parameters => Cause::RequiredArgument,
        Probe::Instructions => Cause::SystemPrompt,
        Probe::Places | Probe::Orders => Cause::Position,
        Probe::Sentences if trial.skill == found.expected => Cause::OwnWording,
        Probe::RivalSilent | Probe::Swapped | Probe::Sentences => Cause::RivalWording,
        Probe::RivalRenamed | Probe::ExpectedRenamed => Cause::Name,
        Probe::NewWording => Cause::MissingWording,
        // That the second choice is right does not say what made the first.
        Probe::RivalGone => return None,
    })
}

fn evidence_of<'a>(
    trials: impl IntoIterator<Item = &'a Trial>,
    found: &Explanation,
) -> Vec<String> {
    let line = |trial: &Trial| {
        let change = match &trial.skill {
            Some(skill) => format!("{skill} without {:?}", trial.change),
            None => trial.change.clone(),
        };
        format!(
            "{change} → it picks {}{}",
            trial.pick.as_deref().unwrap_or_default(),
            found.shift(trial)
        )
    };
    trials.into_iter().take(3).map(line).collect()
}

pub fn of_experiments(
    cause: Cause,
    tried: &[Trial],
    found: &Explanation,
    scene: &Scene,
) -> Conclusion {
    let [own, rival] =
        [&found.expected, &found.winner].map(|name| name.as_deref().unwrap_or_default());
    let flips: Vec<_> = tried.iter().filter(|trial| trial.gives_expected).collect();
    let sentence = flips
        .iter()
        .find(|trial| trial.skill.is_some())
        .map(|trial| format!(": {:?}", trial.change))
        .unwrap_or(".".into());
    let (summary, next) = match cause {
        Cause::DescriptionUnseen => (
            format!(
                "The description of {own} was cut, and what the model needed is in the part that it never saw."
            ),
            scene.expected.and_then(Offered::advice).unwrap_or_default(),
        ),
        Cause::Position => (
            format!(
                "Position decides it: the model cannot tell {own} from {rival}, and goes by their order."
            ),
            format!(
                "Say in each description when to use the other; `order` only hides the tie. {TRY_FIX}"
            ),
        ),
        Cause::RivalWording => (
            format!("The wording of the rival, {rival}, draws this request{sentence}"),
            format!(
                "Narrow the description of {rival}, and have it name {own} for this. {TRY_FIX}"
            ),
        ),
        Cause::OwnWording => (
            format!("A sentence of {own} keeps the model from it{sentence}"),
            format!("Reword that sentence. {TRY_FIX}"),
        ),
        Cause::Name => (
            format!(
                "A name misleads the model, which picks {rival} whatever the descriptions say."
            ),
            "Give the renamed skill a name that says what it does, and no more.".into(),
        ),
        Cause::MissingWording => (
            format!(
                "Something is missing from the description of {own}: it does not say that it is for this kind of request."
            ),
            format!("Add when to use it, in general words. {TRY_FIX}"),
        ),
        Cause::RequiredArgument => (
            format!(
                "{own} has a required argument that the request cannot supply, so the model does not call it."
            ),
            "Make that argument optional, or say in its description how to find it.".into(),
        ),
        Cause::SystemPrompt => (
            format!("The system prompt keeps the model from {own}."),
            "Find the instruction that does it, and narrow it.".into(),
        ),
        Cause::NeverOffered | Cause::CallAsText => Default::default(),
    };
    let mut evidence = evidence_of(flips, found);
    evidence.extend(
        (found.spread().len() > 1)
            .then(|| "the pick also varies by itself, so this may be chance".into()),
    );
    concluded(cause, summary, evidence, next)
}

/// There is none where a request failed, since that experiment might have been the one.
pub fn when_none_flipped(found: &Explanation, scene: &Scene) -> Option<Conclusion> {
    let winner = found.winner.as_ref().filter(|_| found.first_error().is_none())?;
    let evidence = evidence_of(found.variations().filter(|trial| trial.flipped), found);
    let (summary, next_step) = match &found.expected {
        None => (format!("The model picks {winner}."), Some("Name the right skill with --expect, to find what keeps the model from it.".into())),
        Some(own) if own == winner => (format!("The model picks {own}, as expected."), None),
        Some(own) => match scene.expected.filter(|own| own.looks_cut() && scene.uncut.is_none()) {
            Some(cut) => {
                let summary = format!("The description of {own} was cut, and no other cause showed. Pass --skills to try it whole.");
                return Some(concluded(Cause::DescriptionUnseen, summary, evidence, cut.advice().unwrap_or_default()));
            }
            None => (
                format!("The experiments found no cause: no single change to a wording, a name, the order or the prompt makes the model pick {own}."),
                Some("`skilldeck fix` changes several descriptions at once. Or check the expectation, and try a stronger model.".into()),
            ),
        },
    };
    Some(Conclusion { cause: None, summary, evidence, next_step })
}
