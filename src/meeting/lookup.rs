//! The skills that read: free slots, a person's day, and one meeting.

use anyhow::Result;
use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Span, Timestamp};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::agenda::Agenda;
use super::arguments::{MeetingRef, default_minutes};
use super::{Meeting, feeds, outbox};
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
    #[serde(default)]
    pub seats: u32,
}

#[derive(Clone, PartialEq)]
pub struct RoomSlot {
    pub room: String,
    pub start: Timestamp,
    pub end: Timestamp,
}

impl RoomSlot {
    pub fn is_free(&self, meetings: &[Meeting]) -> bool {
        !meetings.iter().any(|meeting| {
            meeting.is_live() && meeting.room == self.room && meeting.overlaps(self.start, self.end)
        })
    }

    pub fn to_json(&self, clock: &Clock) -> Value {
        json!({"room_id": self.room, "start_time": clock.iso(self.start), "end_time": clock.iso(self.end)})
    }
}

/// Every free slot that starts on a half hour of the window, in order of time.
pub fn slots(agenda: &Agenda, query: &SlotQuery) -> Result<Vec<RoomSlot>> {
    let Agenda { office, clock, .. } = agenda;
    let bound = |given: &Option<String>, default| {
        agenda.at(query.date, given.as_deref().and_then(clock::read_time).unwrap_or(default))
    };
    let opens = bound(&query.earliest, office.hours.open)?;
    let closes = bound(&query.latest, office.hours.close)?;
    let rooms = Vec::from_iter(office.rooms.iter().filter(|room| {
        room.seats >= query.seats && query.room_id.as_ref().is_none_or(|id| *id == room.id)
    }));
    let taken = agenda.in_rooms(
        &Vec::from_iter(rooms.iter().map(|room| room.id.as_str())),
        opens,
        closes,
    )?;
    let theirs =
        office.calendars().filter(|one| query.attendees.iter().any(|who| who == one.owner));
    feeds::preload(theirs.map(|calendar| calendar.source));
    let mut busy = Vec::new();
    for who in &query.attendees {
        busy.extend(agenda.busy(who, opens, closes)?);
    }
    let (now, abroad) = (clock.now().timestamp(), abroad(agenda, &query.attendees));
    let length = SignedDuration::from_mins(query.duration_minutes.into());
    let suits_all = |start: Timestamp| {
        !busy.iter().any(|meeting| meeting.overlaps(start, start + length))
            && abroad.iter().all(|who| office.is_in_hours(who, start, start + length, clock))
    };
    let starts = std::iter::successors(Some(opens), |start| Some(*start + GRID))
        .take_while(|start| *start + length <= closes)
        .filter(|start| *start >= now && suits_all(*start));
    let all = starts.flat_map(|start| {
        rooms.iter().map(move |room| RoomSlot { room: room.id.clone(), start, end: start + length })
    });
    Ok(all.filter(|slot| slot.is_free(&taken)).collect())
}

/// Those who live in another time zone than the user. The user's window says nothing of their hours.
pub fn abroad<'a>(agenda: &Agenda, people: &'a [String]) -> Vec<&'a String> {
    let is_abroad = |who: &&String| {
        agenda.office.clock_of(who, agenda.clock).zone_name() != agenda.clock.zone_name()
    };
    people.iter().filter(is_abroad).collect()
}

pub fn free_slots(agenda: &Agenda, query: &SlotQuery) -> Result<Value, Failure> {
    let Agenda { office, clock, .. } = agenda;
    let slots = slots(agenda, query)?;
    let free_by_room: Map<_, _> = (office.rooms.iter())
        .filter_map(|room| Some((room.id.clone(), free_times(&room.id, &slots, clock)?.into())))
        .collect();
    let (day, minutes) = (query.date.strftime("%a %-d %b"), query.duration_minutes);
    let slots_in = |room: &String| slots.iter().filter(|slot| slot.room == *room).count();
    let freest = free_by_room.iter().rev().max_by_key(|(room, _)| slots_in(room));
    let mut summary = match (slots.first(), slots.last(), freest) {
        (Some(first), Some(last), Some((room, times))) => format!(
            "{} of {minutes} minutes on {day}, {}. {room} is free {}.",
            text::count(slots.len(), "free slot"),
            clock.hours(first.start, last.end),
            text::plain(times),
        ),
        _ => format!("No slot of {minutes} minutes is free on {day} in that window."),
    };
    if office.rooms.iter().all(|room| room.seats < query.seats) {
        summary += &format!(" No room has {} seats.", query.seats);
    } else if query.seats > 0 {
        summary += &format!(" Rooms with fewer than {} seats are left out.", query.seats);
    }
    let (known, outside): (Vec<_>, Vec<_>) =
        query.attendees.iter().partition(|who| office.has_calendar_of(who));
    let names = |people: Vec<&String>| {
        Vec::from_iter(people.iter().map(|who| office.name_of(who))).join(", ")
    };
    if !known.is_empty() {
        summary += &format!(" Times when {} cannot come are left out.", names(known));
    }
    for who in abroad(agenda, &query.attendees) {
        summary += &own_hours(agenda, who);
    }
    if !outside.is_empty() {
        summary += &format!(" The calendar of {} is unknown.", names(outside));
    }
    if !office.is_working_day(query.date) {
        summary += " It is not a working day.";
    }
    let items: Vec<_> = slots.iter().map(|slot| slot.to_json(clock)).collect();
    Ok(
        json!({"total_count": items.len(), "summary": summary, "items": items, "free_by_room": free_by_room}),
    )
}

/// " Mia Chen works 09:00–18:00 in Europe/Berlin."
fn own_hours(agenda: &Agenda, who: &str) -> String {
    let Agenda { office, clock, .. } = agenda;
    let [open, close] = [office.hours.open, office.hours.close].map(|time| time.strftime("%H:%M"));
    let zone = office.clock_of(who, clock).zone_name();
    format!(" {} works {open}–{close} in {zone}.", office.name_of(who))
}

/// "09:00–11:00, 13:00–18:00"
fn free_times(room: &str, slots: &[RoomSlot], clock: &Clock) -> Option<String> {
    let own = Vec::from_iter(slots.iter().filter(|slot| slot.room == room));
    let stretches = own.chunk_by(|a, b| b.start <= a.end);
    let hours = stretches.map(|run| clock.hours(run[0].start, run[run.len() - 1].end));
    hours.reduce(|all, next| format!("{all}, {next}"))
}

#[derive(Deserialize)]
pub struct ScheduleQuery {
    attendee: String,
    date: Date,
    days: Option<u8>,
}

pub fn schedule(agenda: &Agenda, query: &ScheduleQuery) -> Result<Value, Failure> {
    let Agenda { office, clock, .. } = agenda;
    let (who, count) = (&query.attendee, query.days.unwrap_or(1).max(1));
    let days = Vec::from_iter(query.date.series(Span::new().days(1)).take(count.into()));
    let last = days.last().copied().unwrap_or(query.date);
    let end = agenda.at(last.tomorrow().unwrap_or(last), Time::MIN)?;
    let busy = agenda.busy(who, agenda.at(query.date, Time::MIN)?, end)?;
    let name_day = |day: Date| day.strftime("%a %-d %b").to_string();
    let on_day = |day: &Date| {
        let spans =
            busy.iter().filter_map(|meeting| hours_on(*day, meeting.start, meeting.end, clock));
        let spans = Vec::from_iter(spans).join(", ");
        (!spans.is_empty()).then(|| format!("on {} at {spans}", name_day(*day)))
    };
    let spans = Vec::from_iter(days.iter().filter_map(on_day)).join("; ");
    let period = match count {
        1 => format!("on {}", name_day(last)),
        _ => format!("from {} to {}", name_day(query.date), name_day(last)),
    };
    let mut summary = match (office.is_organizer(who), busy.is_empty()) {
        (true, true) => format!("You have no meetings {period}."),
        (true, false) => format!("You have meetings {spans}."),
        (false, true) => format!("{} has no meetings {period}.", office.name_of(who)),
        (false, false) => format!("{} is busy {spans}.", office.name_of(who)),
    };
    if count > 1 && !busy.is_empty() {
        summary += &format!(" That is all {period}.");
    }
    if !abroad(agenda, std::slice::from_ref(who)).is_empty() {
        summary +=
            &format!("{} The times here are in {}.", own_hours(agenda, who), clock.zone_name());
    }
    let item = |meeting: &Meeting| {
        let (start, end) = (clock.iso(meeting.start), clock.iso(meeting.end));
        match meeting.is_external() {
            true => json!({"title": meeting.title, "start_time": start, "end_time": end}),
            false => json!({
                "meeting_id": meeting.id, "title": meeting.title, "room_id": meeting.room,
                "start_time": start, "end_time": end, "attendees": meeting.attendees,
            }),
        }
    };
    Ok(
        json!({"total_count": busy.len(), "summary": summary, "items": Vec::from_iter(busy.iter().map(item))}),
    )
}

/// The part of a span that falls on one day, such as "14:00–15:00" or "00:00–24:00".
pub fn hours_on(day: Date, start: Timestamp, end: Timestamp, clock: &Clock) -> Option<String> {
    let (start, end) = (clock.local(start).datetime(), clock.local(end).datetime());
    let from = if start.date() < day { Time::MIN } else { start.time() };
    let to = if end.date() > day { "24:00".to_owned() } else { end.strftime("%H:%M").to_string() };
    (start.date() <= day && end > day.to_datetime(Time::MIN))
        .then(|| format!("{}–{to}", from.strftime("%H:%M")))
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
