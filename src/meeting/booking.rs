//! Booking and cancelling.

use serde_json::{Value, json};

use super::agenda::Agenda;
use super::arguments::{Booking, MeetingRef};
use super::calendar::{self, Meeting, MeetingStatus};
use super::lookup::{self, RoomSlot, SlotQuery};
use crate::skill::{ErrorCode, Failure};
use crate::support::text;

/// The booking in plain words, if the room is free.
pub fn check_booking(agenda: &Agenda, booking: &Booking) -> Result<String, Failure> {
    let wanted =
        booking.meeting(String::new(), MeetingStatus::on_booking(agenda.office, &booking.room_id));
    require_free_room(agenda, &wanted)?;
    Ok(format!("Books {}{}", wanted.place_and_time(agenda.clock), remarks(agenda, &wanted)?))
}

pub fn require_free_room(agenda: &Agenda, wanted: &Meeting) -> Result<(), Failure> {
    let clock = agenda.clock;
    if wanted.start < clock.now().timestamp() {
        return Err(Failure::new(
            ErrorCode::RangeError,
            "That start time has passed. Choose a later one.",
        ));
    }
    let in_the_room = agenda.in_rooms(&[&wanted.room], wanted.start, wanted.end)?;
    let Some(taken) = in_the_room.iter().find(|other| other.is_external() || other.id != wanted.id)
    else {
        return Ok(());
    };
    let nearest = alternatives(agenda, wanted)?;
    let offers: Vec<_> = nearest
        .iter()
        .map(|slot| format!("{} at {}", slot.room, clock.local(slot.start).strftime("%H:%M")))
        .collect();
    let offer = if offers.is_empty() {
        "Nothing else is free that day.".to_owned()
    } else {
        format!("Free instead: {}.", offers.join(", "))
    };
    let failure = Failure::new(
        ErrorCode::Conflict,
        format!("{} is taken {}. {offer}", wanted.room, hours_beside(taken, wanted, agenda)),
    );
    let nearest: Vec<_> = nearest.iter().map(|slot| slot.to_json(clock)).collect();
    Err(failure.with_details(json!({"alternatives": nearest})))
}

/// The warnings, each in brackets.
pub fn remarks(agenda: &Agenda, wanted: &Meeting) -> Result<String, Failure> {
    let bracketed = |warning: &String| format!(" ({})", warning.trim_end_matches('.'));
    Ok(warnings(agenda, wanted)?.iter().map(bracketed).collect())
}

/// One sentence for each problem that does not stop the booking, such as a clash.
pub fn warnings(agenda: &Agenda, wanted: &Meeting) -> Result<Vec<String>, Failure> {
    let Agenda { office, clock, .. } = agenda;
    let mut warnings = clashes(agenda, wanted)?;
    let (listed, needed) = (wanted.attendees.len(), seats_needed(agenda, wanted));
    if let Some(room) = office.room(&wanted.room).filter(|room| (room.seats as usize) < needed) {
        let seats = text::count(room.seats as usize, "seat");
        let people = if listed == 1 { "person" } else { "people" };
        let user = if needed > listed { " and you" } else { "" };
        warnings.push(format!("{} has {seats}, for {listed} {people}{user}.", room.id));
    }
    let is_in_hours = |who: &str| office.is_in_hours(who, wanted.start, wanted.end, clock);
    if !is_in_hours(&office.organizer) {
        warnings.push("It is outside working hours.".into());
    }
    for who in lookup::abroad(agenda, &wanted.attendees).into_iter().filter(|who| !is_in_hours(who))
    {
        let (name, theirs) = (office.name_of(who), office.clock_of(who, clock));
        let (day, hours) = (theirs.local(wanted.start).strftime("%a"), wanted.hours(&theirs));
        let zone = theirs.zone_name();
        warnings.push(format!("It is outside {name}'s working hours: {day} {hours} in {zone}."));
    }
    if wanted.status == MeetingStatus::Pending {
        warnings.push("The room needs approval.".into());
    }
    Ok(warnings)
}

/// The user needs a seat in a meeting that they book, even if they are not listed as an attendee.
fn seats_needed(agenda: &Agenda, meeting: &Meeting) -> usize {
    let is_listed = meeting.attendees.iter().any(|who| agenda.office.is_organizer(who));
    meeting.attendees.len() + usize::from(!is_listed && !meeting.is_standing())
}

/// "Bob Novak is busy 11:00–13:00.", for the user and each attendee who has something else then.
fn clashes(agenda: &Agenda, wanted: &Meeting) -> anyhow::Result<Vec<String>> {
    let office = agenda.office;
    let user = Some(&office.organizer)
        .filter(|user| agenda.attends(user, wanted) || !wanted.is_standing());
    let others = wanted.attendees.iter().filter(|who| !office.is_organizer(who));
    let mut clashes = Vec::new();
    for who in user.into_iter().chain(others) {
        let mut busy = agenda.busy(who, wanted.start, wanted.end)?;
        // A meeting with the same room and time is this booking itself, from an earlier attempt.
        busy.retain(|other| {
            other.is_external() || other.id != wanted.id && !other.has_place_of(wanted)
        });
        let hours = Vec::from_iter(busy.iter().map(|other| hours_beside(other, wanted, agenda)));
        if !hours.is_empty() {
            let subject = match office.is_organizer(who) {
                true => "You are".to_owned(),
                false => format!("{} is", office.name_of(who)),
            };
            clashes.push(format!("{subject} busy {}.", hours.join(" and ")));
        }
    }
    Ok(clashes)
}

/// The hours that `other` takes on the day of `wanted`, since it may last for days.
fn hours_beside(other: &Meeting, wanted: &Meeting, agenda: &Agenda) -> String {
    let day = agenda.clock.local(wanted.start.max(other.start)).date();
    lookup::hours_on(day, other.start, other.end, agenda.clock).unwrap_or_default()
}

pub fn with_warning(
    mut result: Value,
    agenda: &Agenda,
    meeting: &Meeting,
) -> Result<Value, Failure> {
    let warnings = warnings(agenda, meeting)?;
    if !warnings.is_empty() {
        result["warning"] = warnings.join(" ").into();
    }
    Ok(result)
}

/// Other rooms at the same time, then the same room at the nearest times, then anything near.
fn alternatives(agenda: &Agenda, wanted: &Meeting) -> anyhow::Result<Vec<RoomSlot>> {
    let seats = seats_needed(agenda, wanted);
    let rooms = agenda.office.rooms.iter().filter(|room| room.seats as usize >= seats);
    let rooms = Vec::from_iter(rooms.map(|room| room.id.as_str()));
    let mut taken = agenda.in_rooms(&rooms, wanted.start, wanted.end)?;
    taken.retain(|other| other.is_external() || other.id != wanted.id);
    let same_time = rooms
        .iter()
        .map(|room| RoomSlot { room: (*room).to_owned(), start: wanted.start, end: wanted.end })
        .filter(|slot| slot.is_free(&taken));
    let date = agenda.clock.local(wanted.start).date();
    let mut that_day = lookup::slots(
        agenda,
        &SlotQuery {
            date,
            duration_minutes: wanted.end.duration_since(wanted.start).as_mins().try_into()?,
            room_id: None,
            earliest: None,
            latest: None,
            attendees: Vec::new(),
            seats: seats.try_into()?,
        },
    )?;
    that_day.retain(|slot| slot.start != wanted.start);
    that_day.sort_by_key(|slot| {
        (slot.room != wanted.room, slot.start.duration_since(wanted.start).abs())
    });
    Ok(same_time.take(2).chain(that_day).take(4).collect())
}

pub fn book(agenda: &Agenda, booking: &Booking, key: &str) -> Result<Value, Failure> {
    // If the reply to a booking was lost, the retry has the same key and gets the same meeting.
    let meeting = match calendar::select(agenda.connection, "booking_key = ?", [key])?.pop() {
        Some(first) => first,
        None => {
            check_booking(agenda, booking)?;
            let status = MeetingStatus::on_booking(agenda.office, &booking.room_id);
            let meeting = booking.meeting(calendar::next_id(agenda.connection)?, status);
            calendar::add(agenda.connection, &meeting, key)?;
            meeting
        }
    };
    let result = json!({"meeting_id": meeting.id, "status": meeting.status, "cancel_deadline": agenda.clock.iso(meeting.start)});
    with_warning(result, agenda, &meeting)
}

pub fn require_changeable(agenda: &Agenda, meeting: &Meeting, verb: &str) -> Result<(), Failure> {
    if !meeting.is_live() {
        return Err(Failure::new(
            ErrorCode::Conflict,
            format!("{} is already cancelled.", meeting.id),
        ));
    }
    if meeting.start < agenda.clock.now().timestamp() {
        return Err(Failure::new(
            ErrorCode::PreconditionFailed,
            format!("{} has already started, so the deadline to {verb} it has passed.", meeting.id),
        ));
    }
    Ok(())
}

pub fn check_cancellation(agenda: &Agenda, which: &MeetingRef) -> Result<String, Failure> {
    let meeting = agenda.find(&which.meeting_id)?;
    require_changeable(agenda, &meeting, "cancel")?;
    Ok(format!(
        "Cancels {}: \"{}\"",
        meeting.place_and_time(agenda.clock),
        text::squeeze(&meeting.title)
    ))
}

pub fn cancel(agenda: &Agenda, which: &MeetingRef, key: &str) -> Result<Value, Failure> {
    let meeting = agenda.find(&which.meeting_id)?;
    if calendar::select(agenda.connection, "id = ? AND cancellation_key = ?", [&meeting.id, key])?
        .is_empty()
    {
        check_cancellation(agenda, which)?;
        calendar::mark_cancelled(agenda.connection, &meeting, key)?;
    }
    Ok(json!({"meeting_id": meeting.id, "status": MeetingStatus::Cancelled}))
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use proptest::prelude::*;

    use super::*;
    use crate::meeting::Meetings;
    use crate::support::clock::Clock;
    use crate::testing;

    proptest! {
        #![proptest_config(testing::seeded(12))]
        #[test]
        fn no_sequence_of_bookings_overlaps(actions in prop::collection::vec((0..3usize, 0..24i64, 15..240u16, prop::bool::weighted(0.2)), 10..30)) {
            let folder = tempfile::tempdir().unwrap();
            let clock = Clock::new(Some("2030-06-03T09:00:00"), Some("UTC")).unwrap();
            let meetings = Meetings::new(folder.path(), folder.path().join("office.toml"), None, clock.clone());
            let morning = clock.read("2030-06-04T09:00").unwrap().timestamp();
            let mut booked = Vec::new();
            for (key, (room, quarter, duration_minutes, cancels)) in actions.into_iter().enumerate() {
                let (start_time, room_id) = (morning + SignedDuration::from_mins(quarter * 15), ["A201", "A203", "B105"][room].to_owned());
                let booking = Booking { title: "T".into(), start_time, room_id, attendees: vec!["mia@example.com".into()], duration_minutes };
                match meetings.write(|agenda| book(agenda, &booking, &key.to_string())) {
                    Ok(data) if cancels => {
                        let which = MeetingRef { meeting_id: text::plain(&data["meeting_id"]) };
                        meetings.write(|agenda| cancel(agenda, &which, "")).unwrap();
                    }
                    Ok(data) => booked.push(data),
                    Err(failure) => prop_assert_eq!(failure.error_code, ErrorCode::Conflict),
                }
            }
            let live = meetings.read(&[], |agenda| agenda.on(jiff::civil::date(2030, 6, 4))).unwrap().unwrap();
            prop_assert_eq!(live.iter().filter(|meeting| !meeting.is_standing()).count(), booked.len());
            for (a, b) in live.iter().flat_map(|a| live.iter().map(move |b| (a, b))) {
                prop_assert!(a.id == b.id || a.room != b.room || !a.overlaps(b.start, b.end), "{:?} overlaps {:?}", a, b);
            }
        }
    }
}
