//! One view of everything that keeps a room or a person busy: booked meetings, standing meetings,
//! the meetings that a dry run has planned, and the events of real calendars.

use anyhow::{Context, Result};
use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;
use serde::Deserialize;

use super::arguments::{Booking, MeetingUpdate};
use super::calendar::{self, Meeting, MeetingStatus, STANDING_PREFIX};
use super::feeds::{self, Occurrence};
use super::office::{Office, OwnCalendar};
use super::outbox::{self, Notice};
use crate::skill::{ErrorCode, Failure};
use crate::support::clock::Clock;
use crate::support::{fingerprint, text};
use crate::trace::{PlanStep, StandIn};

pub struct Agenda<'a> {
    pub(super) connection: &'a Connection,
    pub office: &'a Office,
    pub clock: &'a Clock,
    planned: Vec<Meeting>,
    planned_updates: Vec<MeetingUpdate>,
    planned_cancellations: Vec<String>,
}

/// All that a view of one day shows.
pub struct Day {
    pub rooms: Vec<String>,
    /// Each person's name and address. The user is the first.
    pub people: Vec<(String, String)>,
    pub opens: Timestamp,
    pub closes: Timestamp,
    pub meetings: Vec<Meeting>,
    /// The events of people's and rooms' own calendars.
    pub events: Vec<Meeting>,
    /// The address or room of each calendar that cannot be read, and why.
    pub unreadable: Vec<(String, String)>,
    pub outbox: Vec<Notice>,
}

/// The error for a calendar that cannot be read. The owner's name goes between the two parts.
pub const UNREADABLE: [&str; 2] =
    ["The calendar of ", " cannot be read, so their free time is unknown"];

impl Meeting {
    /// Whether it is an event of someone's own calendar, which has no id and cannot be changed here.
    pub fn is_external(&self) -> bool {
        self.id.is_empty()
    }

    /// Whether the user booked it, and so is in it.
    pub fn is_booked(&self) -> bool {
        !self.is_standing() && !self.is_external()
    }
}

impl<'a> Agenda<'a> {
    pub(super) fn new(
        connection: &'a Connection,
        office: &'a Office,
        clock: &'a Clock,
        steps: &[PlanStep],
    ) -> Self {
        let of = |skill: &'static str| {
            steps.iter().filter(move |step| step.skill().rsplit('.').next() == Some(skill))
        };
        let planned = of("create_meeting").filter_map(|step| {
            Some(
                Booking::deserialize(&step.arguments)
                    .ok()?
                    .meeting(StandIn::text(step.number, "meeting_id"), MeetingStatus::Planned),
            )
        });
        let planned_cancellations =
            of("cancel_meeting").map(|step| text::plain(&step.arguments["meeting_id"])).collect();
        let planned_updates = of("update_meeting")
            .filter_map(|step| MeetingUpdate::deserialize(&step.arguments).ok())
            .collect();
        Self {
            connection,
            office,
            clock,
            planned: planned.collect(),
            planned_updates,
            planned_cancellations,
        }
    }

    /// A time of day in the user's zone. One that daylight saving skips moves forward.
    pub fn at(&self, date: Date, time: Time) -> Result<Timestamp> {
        Ok(self.clock.zone().to_timestamp(date.to_datetime(time))?)
    }

    /// The meetings in this span in order of time, including cancelled ones.
    pub fn between(&self, start: Timestamp, end: Timestamp) -> Result<Vec<Meeting>> {
        let mut meetings = calendar::select(
            self.connection,
            "ends > ? AND starts < ?",
            [start.as_second(), end.as_second()],
        )?;
        let (first, last) =
            (self.clock.local(start).date().yesterday()?, self.clock.local(end).date());
        // A standing meeting with a row of its own may have moved out of this span.
        let changed =
            calendar::select(self.connection, "id GLOB ?", [format!("{STANDING_PREFIX}*")])?;
        for date in first.series(jiff::Span::new().days(1)).take_while(|date| *date <= last) {
            let standing = self.standing_on(date)?.into_iter();
            meetings
                .extend(standing.filter(|meeting| changed.iter().all(|row| row.id != meeting.id)));
        }
        meetings.extend(self.planned.iter().cloned());
        for id in self.planned_updates.iter().map(|update| &update.meeting_id) {
            if !meetings.iter().any(|meeting| meeting.id.eq_ignore_ascii_case(id)) {
                meetings.extend(self.before_changes(id)?);
            }
        }
        let mut meetings: Vec<_> =
            meetings.into_iter().map(|meeting| self.as_planned(meeting)).collect();
        meetings.retain(|meeting| meeting.overlaps(start, end));
        meetings.sort_by(|a, b| (a.start, &a.room).cmp(&(b.start, &b.room)));
        Ok(meetings)
    }

    /// The meetings and events that occupy these rooms in this span.
    pub(super) fn in_rooms(
        &self,
        rooms: &[&str],
        start: Timestamp,
        end: Timestamp,
    ) -> Result<Vec<Meeting>> {
        let mut meetings = self.between(start, end)?;
        meetings.retain(|meeting| meeting.is_live() && rooms.contains(&meeting.room.as_str()));
        let calendars =
            || self.office.calendars().filter(|one| one.is_room && rooms.contains(&one.owner));
        feeds::preload(calendars().map(|calendar| calendar.source));
        for calendar in calendars() {
            meetings.extend(self.events(&calendar, start, end)?);
        }
        Ok(meetings)
    }

    /// The events of a real calendar, without its copies of our own meetings.
    fn events(
        &self,
        calendar: &OwnCalendar,
        start: Timestamp,
        end: Timestamp,
    ) -> Result<Vec<Meeting>> {
        let OwnCalendar { owner, is_room, source } = *calendar;
        let unreadable = || UNREADABLE.join(self.office.name_of(owner));
        let (all, clock) =
            (source.events().with_context(unreadable)?, self.office.clock_of(owner, self.clock));
        let mut ours = self.between(start, end)?;
        let mut events = Vec::new();
        for Occurrence { event, start, end } in
            all.between(start, end, clock.zone()).with_context(unreadable)?
        {
            // The copy may be out of date, so find our own meeting even if it has moved out of this span.
            if event.uid.ends_with("@skilldeck") {
                ours.extend(calendar::select(self.connection, "uid = ?", [&event.uid])?);
            }
            let is_copy = |meeting: &Meeting| {
                let has_owner = self.attends(owner, meeting) || meeting.room == owner;
                // Some providers give an event a UID of their own.
                let is_alike =
                    (meeting.start, meeting.end, &meeting.title) == (start, end, &event.title);
                meeting.uid == event.uid
                    && (has_owner
                        || is_room
                        || !meeting.is_live()
                        || meeting.removed.contains_key(owner))
                    || is_alike && has_owner && meeting.is_live()
            };
            if ours.iter().any(is_copy) || event.declined_by.iter().any(|who| who == owner) {
                continue;
            }
            events.push(Meeting {
                id: String::new(),
                uid: event.uid.clone(),
                title: event.title.clone(),
                room: if is_room { owner.to_owned() } else { String::new() },
                start,
                end,
                attendees: Vec::from_iter((!is_room).then(|| owner.to_owned())),
                status: MeetingStatus::Confirmed,
                revision: 0,
                removed: Default::default(),
            });
        }
        Ok(events)
    }

    /// The user is in every meeting that they booked.
    pub fn attends(&self, who: &str, meeting: &Meeting) -> bool {
        meeting.involves(&who.to_ascii_lowercase())
            || meeting.is_booked() && self.office.is_organizer(who)
    }

    /// All that keeps one person busy in this span, in order of time.
    pub fn busy(&self, who: &str, start: Timestamp, end: Timestamp) -> Result<Vec<Meeting>> {
        let mut meetings = self.between(start, end)?;
        meetings.retain(|meeting| meeting.is_live() && self.attends(who, meeting));
        for calendar in self
            .office
            .calendars()
            .filter(|one| !one.is_room && one.owner.eq_ignore_ascii_case(who))
        {
            meetings.extend(self.events(&calendar, start, end)?);
        }
        meetings.sort_by_key(|meeting| meeting.start);
        Ok(meetings)
    }

    /// The live meetings of one day.
    pub fn on(&self, date: Date) -> Result<Vec<Meeting>> {
        let mut meetings =
            self.between(self.at(date, Time::MIN)?, self.at(date.tomorrow()?, Time::MIN)?)?;
        meetings.retain(Meeting::is_live);
        Ok(meetings)
    }

    pub(super) fn day(&self, date: Date) -> Result<Day> {
        let (start, end) = (self.at(date, Time::MIN)?, self.at(date.tomorrow()?, Time::MIN)?);
        let (mut events, mut unreadable) = (Vec::new(), Vec::new());
        for calendar in self.office.calendars() {
            match self.events(&calendar, start, end) {
                Ok(found) => events.extend(found),
                Err(error) => unreadable.push((calendar.owner.to_owned(), format!("{error:#}"))),
            }
        }
        let user = ("You".to_owned(), self.office.organizer.to_ascii_lowercase());
        let others = self.office.people.iter().filter(|person| person.email != user.1);
        let others =
            Vec::from_iter(others.map(|person| (person.name.clone(), person.email.clone())));
        Ok(Day {
            rooms: self.office.rooms.iter().map(|room| room.id.clone()).collect(),
            people: [user].into_iter().chain(others).collect(),
            events,
            unreadable,
            opens: self.at(date, self.office.hours.open)?,
            closes: self.at(date, self.office.hours.close)?,
            meetings: self.on(date)?,
            outbox: self.outbox()?,
        })
    }

    pub fn outbox(&self) -> Result<Vec<Notice>> {
        outbox::select(self.connection, "status != 'waiting'", [])
    }

    /// A meeting without what a dry run plans to do to it.
    fn before_changes(&self, id: &str) -> Result<Option<Meeting>> {
        let day = id
            .strip_prefix(STANDING_PREFIX)
            .and_then(|rest| Date::strptime("%Y%m%d", rest.get(..8)?).ok());
        let standing = day.map(|day| self.standing_on(day)).transpose()?.unwrap_or_default();
        let mut all = calendar::select(self.connection, "id = ? COLLATE NOCASE", [id])?
            .into_iter()
            .chain(standing)
            .chain(self.planned.iter().cloned());
        Ok(all.find(|meeting| meeting.id.eq_ignore_ascii_case(id)))
    }

    pub(super) fn find(&self, id: &str) -> Result<Meeting, Failure> {
        self.before_changes(id)?.map(|meeting| self.as_planned(meeting)).ok_or_else(|| {
            Failure::new(
                ErrorCode::NotFound,
                format!("There is no meeting `{}`.", text::clip(id, 80)),
            )
        })
    }

    pub(super) fn last_booked(&self) -> Result<Option<Meeting>> {
        let newest = "booking_key IS NOT NULL ORDER BY rowid DESC LIMIT 1";
        let stored = calendar::select(self.connection, newest, [])?;
        Ok(self.planned.last().or(stored.first()).cloned())
    }

    fn as_planned(&self, mut meeting: Meeting) -> Meeting {
        for update in &self.planned_updates {
            if update.meeting_id.eq_ignore_ascii_case(&meeting.id) {
                meeting = Meeting { status: MeetingStatus::Planned, ..update.applied_to(&meeting) };
            }
        }
        let cancelled =
            self.planned_cancellations.iter().any(|id| id.eq_ignore_ascii_case(&meeting.id));
        Meeting {
            status: if cancelled { MeetingStatus::Cancelled } else { meeting.status },
            ..meeting
        }
    }

    /// The standing meetings of one day. Their ids come from the day, the room and the time, so other
    /// edits of the office file do not change them.
    fn standing_on(&self, date: Date) -> Result<Vec<Meeting>> {
        let occurrence = |standing: &super::office::StandingMeeting| {
            let id = format!(
                "{STANDING_PREFIX}{}-{}-{}",
                date.strftime("%Y%m%d"),
                standing.room,
                standing.start.strftime("%H%M")
            );
            let start = self.at(date, standing.start)?;
            Ok(Meeting {
                uid: format!("{}@skilldeck", fingerprint(format!("{id}{}", self.office.organizer))),
                id,
                title: standing.title.clone(),
                room: standing.room.clone(),
                start,
                end: start.checked_add(SignedDuration::from_mins(standing.minutes.into()))?,
                attendees: standing.attendees.clone(),
                status: MeetingStatus::Confirmed,
                revision: 0,
                removed: Default::default(),
            })
        };
        self.office.standing_on(date).map(occurrence).collect()
    }
}
