//! The skills that read: free slots, a person's day, and one meeting.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::agenda::Agenda;
use super::arguments::{MeetingRef, default_minutes};
use super::{Meeting, outbox};
use crate::skill::Failure;
use crate::support::clock::{self, Clock};
use crate::support::text;

const GRID: SignedDuration = SignedDuration::from_mins(30);

#[derive(Deserialize)]
pub struct SlotQuery {
    pub date: Date,
    #[serde(default = "default_minutes")]
    pub duration_minutes: u16,
    pub room_id: Option<String>,
    pub earliest: Option<String>,
    pub latest: Option<String>,
    #[serde(default)]
    pub attendees: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub struct Slot {
    pub room: String,
    pub start: Timestamp,
    pub end: Timestamp,
}

impl Slot {
    pub fn is_free(&self, meetings: &[Meeting]) -> bool {
        !meetings.iter().any(|meeting| {
            meeting.is_live() && meeting.room == self.room && meeting.overlaps(self.start, self.end)
        })
    }

    pub fn to_json(&self, clock: &Clock) -> Value {
        json!({"room_id": self.room, "start_time": clock.iso(self.start), "end_time": clock.iso(self.end)})
    }
}

/// The user is in every meeting that they booked.
pub fn attends(agenda: &Agenda, who: &str, meeting: &Meeting) -> bool {
    meeting.involves(who) || agenda.office.is_organizer(who) && !meeting.is_standing()
}

/// Every free slot that starts on a half hour of the window, in order of time.
pub fn slots(agenda: &Agenda, query: &SlotQuery) -> Result<Vec<Slot>> {
    let bound = |given: &Option<String>, default| {
        agenda.at(query.date, given.as_deref().and_then(clock::read_time).unwrap_or(default))
    };
    let (opens, closes) = (
        bound(&query.earliest, agenda.office.hours.open)?,
        bound(&query.latest, agenda.office.hours.close)?,
    );
    let (meetings, now) = (agenda.on(query.date)?, agenda.clock.now().timestamp());
    let length = SignedDuration::from_mins(query.duration_minutes.into());
    let starts = std::iter::successors(Some(opens), |start| Some(*start + GRID))
        .take_while(|start| *start + length <= closes)
        .filter(|start| *start >= now);
    let is_theirs =
        |meeting: &Meeting| query.attendees.iter().any(|who| attends(agenda, who, meeting));
    let starts = starts.filter(|start| {
        !meetings
            .iter()
            .any(|meeting| is_theirs(meeting) && meeting.overlaps(*start, *start + length))
    });
    let rooms = || {
        agenda
            .office
            .rooms
            .iter()
            .filter(|room| query.room_id.as_ref().is_none_or(|id| *id == room.id))
    };
    let all = starts.flat_map(|start| {
        rooms().map(move |room| Slot { room: room.id.clone(), start, end: start + length })
    });
    Ok(all.filter(|slot| slot.is_free(&meetings)).collect())
}

pub fn free_slots(agenda: &Agenda, query: &SlotQuery) -> Result<Value, Failure> {
    let slots = slots(agenda, query)?;
    let by_start: Vec<_> = slots.chunk_by(|a, b| a.start == b.start).collect();
    let day = query.date.strftime("%a %-d %b");
    let mut summary = match (
        slots.first(),
        slots.last(),
        by_start.iter().rev().max_by_key(|rooms| rooms.len()),
    ) {
        (Some(first), Some(last), Some(best)) => {
            let (found, span) =
                (text::count(slots.len(), "free slot"), agenda.clock.hours(first.start, last.end));
            let detail = match &query.room_id {
                Some(room) => free_times_of(room, &slots, agenda.clock),
                None => format!(
                    "Most rooms ({}) are free {}. {}",
                    best.len(),
                    agenda.clock.hours(best[0].start, best[0].end),
                    free_times_of(freest_room(&slots), &slots, agenda.clock)
                ),
            };
            format!("{found} of {} minutes on {day}, {span}. {detail}", query.duration_minutes)
        }
        _ => format!(
            "No slot of {} minutes is free on {day} in that window.",
            query.duration_minutes
        ),
    };
    let (known, outside): (Vec<_>, Vec<_>) =
        query.attendees.iter().partition(|who| agenda.office.has_calendar_of(who));
    let names = |people: Vec<&String>| {
        Vec::from_iter(people.iter().map(|who| agenda.office.name_of(who))).join(", ")
    };
    if !known.is_empty() {
        summary += &format!(" Only times that suit {} count.", names(known));
    }
    if !outside.is_empty() {
        summary += &format!(" The calendar of {} is unknown.", names(outside));
    }
    if !agenda.office.is_working_day(query.date) {
        summary += " It is not a working day.";
    }
    let spread = spread(&slots, &by_start, agenda.clock);
    let items: Vec<_> = spread.iter().map(|slot| slot.to_json(agenda.clock)).collect();
    Ok(json!({"total_count": items.len(), "summary": summary, "items": items}))
}

fn freest_room(slots: &[Slot]) -> &str {
    let rooms = || slots.iter().map(|slot| slot.room.as_str());
    let most_slots = |room: &&str| Reverse(rooms().filter(|other| other == room).count());
    BTreeSet::from_iter(rooms()).into_iter().min_by_key(most_slots).unwrap_or_default()
}

/// "A201 is free 09:00–11:00, 13:00–18:00."
fn free_times_of(room: &str, slots: &[Slot], clock: &Clock) -> String {
    let own = Vec::from_iter(slots.iter().filter(|slot| slot.room == room));
    let stretches = own
        .chunk_by(|a, b| b.start <= a.end)
        .map(|run| clock.hours(run[0].start, run[run.len() - 1].end));
    format!("{room} is free {}.", Vec::from_iter(stretches).join(", "))
}

/// The model sees only the first five, so those span the window, in different rooms where they can.
/// They start on the hour if enough do: shown 14:30, a small model books that for "2pm".
fn spread<'a>(slots: &'a [Slot], by_start: &[&'a [Slot]], clock: &Clock) -> Vec<&'a Slot> {
    let is_on_the_hour = |rooms: &&[Slot]| clock.local(rooms[0].start).minute() == 0;
    let hours = Vec::from_iter(by_start.iter().copied().filter(is_on_the_hour));
    let by_start = if hours.len() >= 4 { &hours } else { by_start };
    let mut first: Vec<&Slot> = Vec::new();
    for pick in 0..5 {
        let rooms =
            by_start.get(pick * by_start.len().saturating_sub(1) / 4).copied().unwrap_or_default();
        let unused = rooms
            .iter()
            .filter(|slot| !first.contains(slot))
            .min_by_key(|slot| first.iter().any(|taken| taken.room == slot.room));
        first.extend(unused);
    }
    first.iter().copied().chain(slots.iter().filter(|slot| !first.contains(slot))).collect()
}

#[derive(Deserialize)]
pub struct ScheduleQuery {
    attendee: String,
    date: Date,
}

pub fn schedule(agenda: &Agenda, query: &ScheduleQuery) -> Result<Value, Failure> {
    let is_user = agenda.office.is_organizer(&query.attendee);
    let busy: Vec<_> = agenda
        .on(query.date)?
        .into_iter()
        .filter(|meeting| attends(agenda, &query.attendee, meeting))
        .collect();
    let name = agenda.office.name_of(&query.attendee);
    let (clock, day) = (agenda.clock, query.date.strftime("%a %-d %b"));
    let summary = match busy.iter().map(|meeting| meeting.hours(clock)).collect::<Vec<_>>() {
        spans if is_user && spans.is_empty() => format!("You have no meetings on {day}."),
        spans if is_user => format!("You have meetings on {day} at {}.", spans.join(", ")),
        spans if spans.is_empty() => format!("{name} has no meetings on {day}."),
        spans => format!("{name} is busy on {day} at {}.", spans.join(", ")),
    };
    let block = |meeting: &Meeting| json!({"meeting_id": meeting.id, "title": meeting.title, "room_id": meeting.room, "start_time": clock.iso(meeting.start), "end_time": clock.iso(meeting.end)});
    Ok(
        json!({"total_count": busy.len(), "summary": summary, "items": busy.iter().map(block).collect::<Vec<_>>()}),
    )
}

pub fn details(agenda: &Agenda, query: &MeetingRef) -> Result<Value, Failure> {
    let meeting = agenda.find(&query.meeting_id)?;
    let notices = outbox::select(agenda.connection, "meeting_id = ?", [&meeting.id])?;
    let mut details = meeting.to_json(agenda.clock);
    details["room_seats"] = agenda.office.room(&meeting.room).map(|room| room.seats).into();
    details["cancel_deadline"] = agenda.clock.iso(meeting.start).into();
    details["notices"] = notices.iter().map(|notice| json!({"to": notice.to, "channel": notice.channel, "method": notice.method, "status": notice.status})).collect();
    Ok(details)
}
