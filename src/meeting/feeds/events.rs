//! Reads the events of an iCalendar text. One that cannot be placed in time fails the whole calendar,
//! since leaving it out could make a busy person look free.

use std::collections::HashMap;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use calcard::common::PartialDateTime;
use calcard::common::timezone::Tz;
use calcard::icalendar::{
    ICalendar, ICalendarClassification, ICalendarComponent as Component,
    ICalendarComponentType as Kind, ICalendarEntry, ICalendarParameterName as Parameter,
    ICalendarPeriod, ICalendarProperty as Property, ICalendarRecurrenceRule, ICalendarStatus,
    ICalendarTransparency, ICalendarValue as Value,
};
use calcard::{Entry, Parser};
use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use crate::support::text;

/// A time on some clock. With no zone, that is the clock of the calendar's owner.
#[derive(Clone)]
pub struct Moment {
    pub at: DateTime,
    pub zone: Option<TimeZone>,
    pub is_date: bool,
}

pub struct CalendarEvent {
    pub uid: String,
    pub sequence: i64,
    pub title: String,
    /// It is neither cancelled nor marked as free.
    pub is_busy: bool,
    pub declined_by: Vec<String>,
    pub start: Moment,
    pub end: Moment,
    pub rules: Vec<ICalendarRecurrenceRule>,
    /// Further starts, each with its own end if it has one.
    pub added: Vec<(Moment, Option<Moment>)>,
    pub skipped: Vec<Moment>,
    /// The start of the occurrence that this event replaces (`RECURRENCE-ID`).
    pub replaces: Option<Moment>,
    pub replaces_later_ones: bool,
}

pub fn parse(source: &str) -> Result<Vec<CalendarEvent>> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    // A space at a line's end counts only where the line is folded.
    let mut lines = source.lines().peekable();
    let mut source = String::new();
    while let Some(line) = lines.next() {
        let is_folded = lines.peek().is_some_and(|next| next.starts_with([' ', '\t']));
        source.extend([if is_folded { line } else { line.trim_end() }, "\n"]);
    }
    let (mut parser, mut events) = (Parser::new(source.trim_start()), Vec::new());
    let mut entry = parser.entry();
    if !matches!(entry, Entry::ICalendar(_)) {
        bail!("it is not iCalendar, which starts with BEGIN:VCALENDAR");
    }
    let last_line = source.trim_end().lines().next_back().unwrap_or_default();
    if !last_line.trim().eq_ignore_ascii_case("END:VCALENDAR") {
        bail!("it does not end with END:VCALENDAR, so it may be cut short");
    }
    loop {
        match entry {
            Entry::ICalendar(calendar) => events.extend(events_of(&calendar)?),
            Entry::Eof => return Ok(events),
            _ => bail!("its BEGIN and END lines do not pair up"),
        }
        entry = parser.entry();
    }
}

fn events_of(calendar: &ICalendar) -> Result<Vec<CalendarEvent>> {
    let mut reader = EventReader { calendar, zones: HashMap::new() };
    let mut events = Vec::new();
    for component in &calendar.components {
        let title = || text::clip(&title(component), 40);
        match component.component_type {
            Kind::VEvent => events.extend(
                reader.event(component).with_context(|| format!("the event “{}”", title()))?,
            ),
            Kind::VFreebusy => bail!("it has VFREEBUSY times, and only events are read"),
            Kind::Other(_) if component.has_property(&Property::Dtstart) => {
                bail!("a BEGIN line is damaged")
            }
            _ => {}
        }
    }
    Ok(events)
}

fn first<'a>(component: &'a Component, property: &Property) -> Option<&'a Value> {
    component.property(property)?.values.first()
}

fn title(event: &Component) -> String {
    let is_private = first(event, &Property::Class)
        .is_some_and(|class| *class != Value::Classification(ICalendarClassification::Public));
    let summary = first(event, &Property::Summary).and_then(Value::as_text).filter(|_| !is_private);
    text::clip(&text::squeeze(summary.unwrap_or("Busy")), 100)
}

struct EventReader<'a> {
    calendar: &'a ICalendar,
    zones: HashMap<&'a str, TimeZone>,
}

impl<'a> EventReader<'a> {
    fn event(&mut self, event: &'a Component) -> Result<Option<CalendarEvent>> {
        let is_outlook_s_free = |entry: &ICalendarEntry| {
            matches!(&entry.name, Property::Other(name) if name.eq_ignore_ascii_case("X-MICROSOFT-CDO-BUSYSTATUS"))
                && entry.values.first().and_then(Value::as_text) == Some("FREE")
        };
        let is_busy = event.status() != Some(&ICalendarStatus::Cancelled)
            && event.transparency() != Some(&ICalendarTransparency::Transparent)
            && !event.entries.iter().any(is_outlook_s_free);
        if !is_busy && !event.has_property(&Property::Uid) {
            return Ok(None);
        }
        let replaces = self.moments(event, &Property::RecurrenceId)?.pop();
        let mut starts = self.moments(event, &Property::Dtstart)?;
        if starts.len() > 1 {
            bail!("it has two DTSTART lines");
        }
        let start = match starts.pop().or(replaces.clone()) {
            None if !is_busy => return Ok(None),
            start => start.context("it has no DTSTART")?,
        };
        let end =
            match (self.moments(event, &Property::Dtend)?.pop(), first(event, &Property::Duration))
            {
                (Some(end), _) if !start.is_date || end.at > start.at => {
                    Moment { zone: end.zone.or(start.zone.clone()), ..end }
                }
                (_, Some(Value::Duration(length))) => start.after(length.as_seconds()),
                (_, Some(_)) => bail!("its DURATION cannot be read"),
                _ => start.after(if start.is_date { 24 * 3600 } else { 0 }),
            };
        let rule = |entry: &ICalendarEntry| match entry.values.first() {
            Some(Value::RecurrenceRule(rule))
                if rule.rscale.is_none() && entry.name == Property::Rrule =>
            {
                Ok((**rule).clone())
            }
            _ => bail!("its rule of repetition cannot be read"),
        };
        let rules = event.properties(&Property::Rrule).chain(event.properties(&Property::Exrule));
        let has_declined = |attendee: &&ICalendarEntry| {
            attendee.parameter(&Parameter::Partstat).and_then(|answer| answer.as_text())
                == Some("DECLINED")
        };
        let declined = event.properties(&Property::Attendee).filter(has_declined);
        Ok(Some(CalendarEvent {
            uid: event.uid().unwrap_or_default().trim().to_owned(),
            sequence: first(event, &Property::Sequence).and_then(Value::as_integer).unwrap_or(0),
            title: title(event),
            is_busy,
            declined_by: declined
                .filter_map(|one| Some(one.calendar_address()?.to_lowercase()))
                .collect(),
            rules: rules.map(rule).collect::<Result<_>>()?,
            added: self.periods(event, &Property::Rdate)?,
            skipped: self.moments(event, &Property::Exdate)?,
            replaces_later_ones: event
                .property(&Property::RecurrenceId)
                .is_some_and(|id| id.has_parameter(&Parameter::Range)),
            start,
            end,
            replaces,
        }))
    }

    fn moments(&mut self, event: &'a Component, property: &Property) -> Result<Vec<Moment>> {
        Ok(self.periods(event, property)?.into_iter().map(|(start, _)| start).collect())
    }

    fn periods(
        &mut self,
        event: &'a Component,
        property: &Property,
    ) -> Result<Vec<(Moment, Option<Moment>)>> {
        let mut periods = Vec::new();
        for entry in event.entries.iter().filter(|entry| entry.name == *property) {
            let zone = entry.tz_id().map(|name| self.zone(name)).transpose()?;
            let read = |time: &PartialDateTime| Moment::new(time, zone.as_ref());
            let period = |value: &Value| match value {
                Value::PartialDateTime(start) => Some((read(start)?, None)),
                Value::Period(ICalendarPeriod::Range { start, end }) => {
                    Some((read(start)?, Some(read(end)?)))
                }
                Value::Period(ICalendarPeriod::Duration { start, duration }) => {
                    Some((read(start)?, Some(read(start)?.after(duration.as_seconds()))))
                }
                _ => None,
            };
            for value in &entry.values {
                periods.push(
                    period(value)
                        .with_context(|| format!("its {} cannot be read", property.as_str()))?,
                );
            }
        }
        Ok(periods)
    }

    /// Finds a zone by its IANA or Windows name, or else builds it from the calendar's `VTIMEZONE`.
    fn zone(&mut self, name: &'a str) -> Result<TimeZone> {
        if let Some(zone) = self.zones.get(name) {
            return Ok(zone.clone());
        }
        // An `Etc` zone is the crate's guess from an offset in the name, and has no daylight saving.
        let known = Tz::from_str(name).ok().and_then(|zone| zone.name()).unwrap_or_default();
        let zone = TimeZone::get(name)
            .ok()
            .or_else(|| TimeZone::get(&known).ok().filter(|_| !known.starts_with("Etc/")))
            .or_else(|| self.described_zone(name))
            .or_else(|| TimeZone::get(&known).ok())
            .with_context(|| format!("its time zone `{}` is unknown", text::clip(name, 60)))?;
        Ok(self.zones.entry(name).or_insert(zone).clone())
    }

    /// Outlook writes such zones as "Customized Time Zone". Their latest rules make a POSIX zone.
    fn described_zone(&self, name: &str) -> Option<TimeZone> {
        let is_named =
            |zone: &&Component| first(zone, &Property::Tzid).and_then(Value::as_text) == Some(name);
        let zone = self.calendar.timezones().find(is_named)?;
        let time = |part, property| first(part, property)?.as_partial_date_time();
        let latest = |kind: Kind| {
            let parts =
                zone.component_ids.iter().filter_map(|id| self.calendar.component_by_id(*id));
            parts
                .filter(|part| part.component_type == kind)
                .max_by_key(|part| Some(time(part, &Property::Dtstart)?.year))
        };
        let offset = |part| {
            let to = time(part, &Property::Tzoffsetto)?;
            Some(format!(
                "{}{}:{:02}",
                if to.tz_minus { '+' } else { '-' },
                to.tz_hour?,
                to.tz_minute.unwrap_or(0)
            ))
        };
        let change = |part| {
            let Value::RecurrenceRule(rule) = first(part, &Property::Rrule)? else { return None };
            let (day, at) = (
                rule.byday.first().filter(|_| rule.until.is_none())?,
                time(part, &Property::Dtstart)?,
            );
            let (month, week) = (
                rule.bymonth.first()?.month(),
                day.ordwk.map(|week| if week == -1 { 5 } else { week })?,
            );
            Some(format!("M{month}.{week}.{}/{}:{:02}", day.weekday as u8, at.hour?, at.minute?))
        };
        let standard = latest(Kind::Standard)?;
        let summer =
            match latest(Kind::Daylight).filter(|daylight| offset(daylight) != offset(standard)) {
                Some(daylight) => {
                    format!("DST{},{},{}", offset(daylight)?, change(daylight)?, change(standard)?)
                }
                None => String::new(),
            };
        TimeZone::posix(&format!("STD{}{summer}", offset(standard)?)).ok()
    }
}

impl Moment {
    pub fn new(time: &PartialDateTime, zone: Option<&TimeZone>) -> Option<Self> {
        let (written, is_date) = (time.to_date_time()?, time.hour.is_none());
        let offset =
            written.offset.and_then(|offset| Offset::from_seconds(offset.local_minus_utc()).ok());
        let zone = offset.map(TimeZone::fixed).or(zone.cloned()).filter(|_| !is_date);
        Some(Self { at: civil(written.date_time.and_utc().timestamp()), zone, is_date })
    }

    fn after(&self, seconds: i64) -> Self {
        Self { at: self.at.saturating_add(SignedDuration::from_secs(seconds)), ..self.clone() }
    }
}

/// The crate gives a time with no zone as seconds from this.
pub const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub fn civil(seconds: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_secs(seconds))
}
