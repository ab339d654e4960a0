//! Booking and cancelling.

use serde_json::{Value, json};

use super::agenda::Agenda;
use super::arguments::{Booking, MeetingRef};
use super::calendar::{self, Meeting, Status};
use super::lookup::{self, Slot, SlotQuery};
use crate::skill::{ErrorCode, Failure};
use crate::support::text;

/// The booking in plain words, if the room is free.
pub fn check_booking(agenda: &Agenda, booking: &Booking) -> Result<String, Failure> {
    let wanted =
        booking.meeting(String::new(), Status::on_booking(agenda.office, &booking.room_id));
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
    let at_that_time = agenda.beside(wanted)?;
    let Some(taken) = at_that_time.iter().find(|meeting| meeting.room == wanted.room) else {
        return Ok(());
    };
    let nearest = alternatives(agenda, wanted, &at_that_time)?;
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
        format!("{} is taken {}. {offer}", wanted.room, taken.hours(clock)),
    );
    let nearest: Vec<_> = nearest.iter().map(|slot| slot.to_json(clock)).collect();
    Err(failure.with_details(json!({"alternatives": nearest})))
}

/// What is allowed but worth knowing, each in brackets.
pub fn remarks(agenda: &Agenda, wanted: &Meeting) -> anyhow::Result<String> {
    let (start, hours) = (agenda.clock.local(wanted.start), &agenda.office.hours);
    let in_hours = agenda.office.is_working_day(start.date())
        && start.time() >= hours.open
        && wanted.end <= agenda.at(start.date(), hours.close)?;
    let remarks = [
        (!in_hours).then(|| "outside working hours".to_owned()),
        (wanted.status == Status::Pending).then(|| "the room needs approval".to_owned()),
        who_is_busy(agenda, wanted)?,
    ];
    Ok(remarks.into_iter().flatten().map(|remark| format!(" ({remark})")).collect())
}

/// "Bob Novak is busy 11:00–13:00", for each attendee who has another meeting then.
fn who_is_busy(agenda: &Agenda, wanted: &Meeting) -> anyhow::Result<Option<String>> {
    let others = agenda.beside(wanted)?;
    let clash = |who: &String| {
        let theirs = others.iter().filter(|other| lookup::attends(agenda, who, other));
        let hours = Vec::from_iter(theirs.map(|other| other.hours(agenda.clock))).join(" and ");
        (!hours.is_empty()).then(|| format!("{} is busy {hours}", agenda.office.name_of(who)))
    };
    Ok(wanted.attendees.iter().filter_map(clash).reduce(|a, b| format!("{a}; {b}")))
}

pub fn with_warning(
    mut result: Value,
    agenda: &Agenda,
    meeting: &Meeting,
) -> anyhow::Result<Value> {
    if let Some(busy) = who_is_busy(agenda, meeting)? {
        result["warning"] = format!("{busy}.").into();
    }
    Ok(result)
}

/// Other rooms at the same time, then the same room at the nearest times, then anything near.
fn alternatives(
    agenda: &Agenda,
    wanted: &Meeting,
    at_that_time: &[Meeting],
) -> anyhow::Result<Vec<Slot>> {
    let rooms =
        agenda.office.rooms.iter().filter(|room| room.seats as usize >= wanted.attendees.len());
    let same_time = rooms
        .map(|room| Slot { room: room.id.clone(), start: wanted.start, end: wanted.end })
        .filter(|slot| slot.is_free(at_that_time));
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
        },
    )?;
    that_day.retain(|slot| slot.start != wanted.start);
    that_day.sort_by_key(|slot| {
        (slot.room != wanted.room, slot.start.duration_since(wanted.start).abs())
    });
    Ok(same_time.take(2).chain(that_day).take(4).collect())
}

pub fn book(agenda: &Agenda, booking: &Booking, key: &str) -> Result<Value, Failure> {
    // A booking whose reply was lost comes again under its key.
    let meeting = match calendar::select(agenda.connection, "booking_key = ?", [key])?.pop() {
        Some(first) => first,
        None => {
            check_booking(agenda, booking)?;
            let status = Status::on_booking(agenda.office, &booking.room_id);
            let meeting = booking.meeting(calendar::next_id(agenda.connection)?, status);
            calendar::add(agenda.connection, &meeting, key)?;
            meeting
        }
    };
    let result = json!({"meeting_id": meeting.id, "status": meeting.status, "cancel_deadline": agenda.clock.iso(meeting.start)});
    Ok(with_warning(result, agenda, &meeting)?)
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
    Ok(json!({"meeting_id": meeting.id, "status": Status::Cancelled}))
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
