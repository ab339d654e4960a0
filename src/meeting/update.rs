//! Changes a meeting, which keeps its id.

use serde_json::Value;

use super::agenda::Agenda;
use super::arguments::MeetingUpdate;
use super::booking;
use super::calendar::{self, Meeting, MeetingStatus};
use crate::skill::{ErrorCode, Failure};
use crate::support::text;

/// The meeting before and after the update. It fails if the update is not allowed.
pub fn before_and_after(agenda: &Agenda, update: &MeetingUpdate) -> Result<[Meeting; 2], Failure> {
    let before = agenda.find(&update.meeting_id)?;
    booking::require_changeable(agenda, &before, "change")?;
    let refuse = |message: String| Err(Failure::new(ErrorCode::ParamError, message));
    if let Some(stranger) = update.remove_attendees.iter().find(|who| !before.involves(who)) {
        let attendees = before.attendees.join(", ");
        return refuse(format!("{stranger} is not in {}, which has {attendees}.", before.id));
    }
    let mut after = update.applied_to(&before);
    if after.attendees.is_empty() {
        return refuse("That would leave nobody in the meeting. Cancel it instead.".into());
    }
    if after.room != before.room {
        after.status = MeetingStatus::on_booking(agenda.office, &after.room);
    }
    if !after.has_place_of(&before) {
        booking::require_free_room(agenda, &after)?;
    }
    Ok([before, after])
}

/// The change in plain words, with its warnings.
pub fn check(agenda: &Agenda, update: &MeetingUpdate) -> Result<String, Failure> {
    let [before, after] = before_and_after(agenda, update)?;
    let effect = describe(agenda, &before, &after);
    Ok(if changes_nothing(&effect) { effect } else { effect + &booking::remarks(agenda, &after)? })
}

const UNCHANGED: &str = "Leaves";

pub fn changes_nothing(effect: &str) -> bool {
    effect.starts_with(UNCHANGED)
}

pub fn describe(agenda: &Agenda, before: &Meeting, after: &Meeting) -> String {
    let only_in = |meeting: &Meeting, other: &Meeting| {
        let people = meeting.attendees.iter().filter(|who| !other.involves(who));
        Vec::from_iter(people.map(|who| agenda.office.name_of(who))).join(", ")
    };
    let listed = |verb, people: String| (!people.is_empty()).then(|| format!("{verb} {people}"));
    let changes = [
        (!after.has_place_of(before))
            .then(|| format!("moves it to {}", after.place_and_time(agenda.clock))),
        (after.title != before.title)
            .then(|| format!("calls it \"{}\"", text::squeeze(&after.title))),
        listed("adds", only_in(after, before)),
        listed("removes", only_in(before, after)),
    ];
    let place = before.place_and_time(agenda.clock);
    match Vec::from_iter(changes.into_iter().flatten()).join("; ") {
        changes if changes.is_empty() => format!("{UNCHANGED} {place} as it is"),
        changes => format!("Changes {place}: {changes}"),
    }
}

pub fn change(agenda: &Agenda, update: &MeetingUpdate, key: &str) -> Result<Value, Failure> {
    // If the reply to a change was lost, the retry has the same key and must not apply it twice.
    if calendar::is_first_use(agenda.connection, key)? {
        let [_, after] = before_and_after(agenda, update)?;
        calendar::save(agenda.connection, &after)?;
    }
    let meeting = agenda.find(&update.meeting_id)?;
    booking::with_warning(meeting.to_json(agenda.clock), agenda, &meeting)
}
