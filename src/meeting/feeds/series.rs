//! Finds the occurrences of events in a span of time.
//!
//! calcard expands each `RRULE`, on a clock with no zone. Zones and exceptions are applied here, since
//! the crate matches a `RECURRENCE-ID` by `SEQUENCE` and not by `UID`, and reads a UTC `UNTIL` as local.

use std::collections::HashMap;

use anyhow::{Result, bail};
use calcard::common::PartialDateTime;
use calcard::common::timezone::Tz;
use calcard::icalendar::{
    ICalendar, ICalendarComponent, ICalendarComponentType, ICalendarFrequency, ICalendarProperty,
    ICalendarRecurrenceRule, ICalendarValue,
};
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::events::{CalendarEvent, EPOCH, Moment, civil};

/// No clock is this far from UTC.
const ANY_OFFSET: SignedDuration = SignedDuration::from_hours(24);
const MOST_REPEATS: usize = 100_000;

pub struct Occurrence<'a> {
    pub event: &'a CalendarEvent,
    pub start: Timestamp,
    pub end: Timestamp,
}

pub struct EventSet {
    all: Vec<CalendarEvent>,
    /// For each UID, the events that replace one of its occurrences.
    exceptions: HashMap<String, Vec<usize>>,
}

impl EventSet {
    /// Of several versions of one event, the one with the highest `SEQUENCE` counts.
    pub fn new(mut all: Vec<CalendarEvent>) -> Self {
        let key =
            |event: &CalendarEvent| (event.uid.clone(), event.replaces.as_ref().map(|old| old.at));
        let (mut newest, mut exceptions) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for event in &all {
            let sequence = newest.entry(key(event)).or_insert(event.sequence);
            *sequence = event.sequence.max(*sequence);
        }
        all.retain(|event| {
            event.uid.is_empty() || newest.get(&key(event)) == Some(&event.sequence)
        });
        for (index, event) in all.iter().enumerate().filter(|(_, event)| event.replaces.is_some()) {
            exceptions.entry(event.uid.clone()).or_default().push(index);
        }
        Self { all, exceptions }
    }

    /// The busy occurrences that overlap the span. `home` is the zone of the calendar's owner.
    pub fn between(
        &self,
        from: Timestamp,
        to: Timestamp,
        home: &TimeZone,
    ) -> Result<Vec<Occurrence<'_>>> {
        let earliest = civil(from.as_second()).saturating_sub(ANY_OFFSET);
        let latest = civil(to.as_second()).saturating_add(ANY_OFFSET);
        let mut found = Vec::new();
        for event in &self.all {
            let repeats = event.replaces.is_none() && (event.rules.len() + event.added.len() > 0);
            let (start, end) = (event.start.at, event.end.at);
            if repeats || start.min(end) < latest && earliest < start.max(end) {
                self.expand(event, [earliest, latest], home, &mut found)?;
            }
        }
        found.retain(|one| {
            one.event.is_busy && one.start < to && from < one.end && one.start < one.end
        });
        Ok(found)
    }

    fn expand<'a>(
        &'a self,
        event: &'a CalendarEvent,
        [earliest, latest]: [DateTime; 2],
        home: &TimeZone,
        found: &mut Vec<Occurrence<'a>>,
    ) -> Result<()> {
        if event.replaces.is_some() {
            found.push(event.moved_by(SignedDuration::ZERO, home));
            return Ok(());
        }
        let zone = event.start.zone.as_ref().unwrap_or(home);
        let indices = self.exceptions.get(&event.uid).into_iter().flatten();
        let exceptions =
            indices.filter_map(|at| Some((&self.all[*at], self.all[*at].replaces.as_ref()?)));
        let onward = exceptions.clone().filter(|(new, _)| new.replaces_later_ones);
        let onward = Vec::from_iter(onward.map(|(new, old)| (old.on_clock(zone), new)));
        // What starts this far outside the span can still reach into it, or be moved there.
        let reach = |(old, new): (DateTime, &CalendarEvent)| {
            new.end.at.duration_since(old).abs() + new.start.at.duration_since(old).abs()
        };
        let reach = onward
            .iter()
            .copied()
            .chain([(event.start.at, event)])
            .map(reach)
            .max()
            .unwrap_or_default();
        let (earliest, latest) = (earliest.saturating_sub(reach), latest.saturating_add(reach));

        let mut starts = Vec::from_iter(
            event.added.iter().map(|(start, end)| (start.on_clock(zone), end.as_ref())),
        );
        for rule in &event.rules {
            starts.extend(
                repeats(event, rule, zone, earliest, latest)?.into_iter().map(|at| (at, None)),
            );
        }
        starts.extend(event.rules.is_empty().then_some((event.start.at, None)));
        starts.retain(|(at, end)| end.is_some() || (earliest..=latest).contains(at));
        starts.sort_by_key(|(at, _)| *at);
        starts.dedup_by_key(|(at, _)| *at);
        for (at, own_end) in starts {
            let is_it = |gone: &Moment| match gone.is_date || event.start.is_date {
                true => gone.at.date() == at.date(),
                false => gone.instant(zone) == instant(at, zone),
            };
            if event.skipped.iter().chain(exceptions.clone().map(|(_, old)| old)).any(is_it) {
                continue;
            }
            let changed =
                onward.iter().filter(|(since, _)| *since < at).max_by_key(|(since, _)| *since);
            let (since, current) = changed.copied().unwrap_or((event.start.at, event));
            let usual = current.moved_by(at.duration_since(since), home);
            found.push(Occurrence {
                end: own_end.map_or(usual.end, |end| end.instant(zone)),
                ..usual
            });
        }
        Ok(())
    }
}

/// The starts that a rule gives up to `latest`. Some of those before `earliest` are left out.
fn repeats(
    event: &CalendarEvent,
    rule: &ICalendarRecurrenceRule,
    zone: &TimeZone,
    earliest: DateTime,
    latest: DateTime,
) -> Result<Vec<DateTime>> {
    let until = rule.until.as_ref().and_then(|until| Moment::new(until, None));
    let until = until.map_or(latest, |until| match until.is_date {
        true => until.at.date().to_datetime(Time::MAX),
        false if event.start.is_date => until.at,
        false => until.on_clock(zone),
    });
    let (mut first, last) = (event.start.at, until.min(latest));
    if last < first.max(earliest) {
        return Ok(Vec::new());
    }
    // A daily or weekly rule looks the same after `interval` weeks, so its past need not be walked.
    if rule.count.is_none()
        && matches!(rule.freq, ICalendarFrequency::Daily | ICalendarFrequency::Weekly)
    {
        let cycle = i64::from(rule.interval.unwrap_or(1).max(1)) * 7 * 24;
        let cycles = (earliest.duration_since(first).as_hours() / cycle - 1).max(0);
        first = first.saturating_add(SignedDuration::from_hours(cycles * cycle));
    }
    let floating =
        |at: DateTime| PartialDateTime::from_naive_timestamp(at.duration_since(EPOCH).as_secs());
    let rule = ICalendarRecurrenceRule { until: Some(floating(last)), ..rule.clone() };
    let mut alone = ICalendarComponent::new(ICalendarComponentType::VEvent);
    alone.add_property(ICalendarProperty::Dtstart, floating(first));
    alone.add_property(ICalendarProperty::Rrule, ICalendarValue::RecurrenceRule(Box::new(rule)));
    let expanded = ICalendar { components: vec![alone] }.expand_dates(Tz::Floating, MOST_REPEATS);
    if !expanded.errors.is_empty() || expanded.events.len() == MOST_REPEATS {
        bail!("the event “{}”: its rule of repetition cannot be followed", event.title);
    }
    let starts = expanded.events.iter().map(|one| civil(one.start.timestamp()));
    // The first start counts even where it does not fit the rule.
    Ok(starts.chain([event.start.at]).collect())
}

impl CalendarEvent {
    /// Both ends move on their own clocks, so that a weekly meeting keeps its hours when the clocks change.
    fn moved_by(&self, shift: SignedDuration, home: &TimeZone) -> Occurrence<'_> {
        let [start, end] = [&self.start, &self.end]
            .map(|edge| instant(edge.at.saturating_add(shift), edge.zone.as_ref().unwrap_or(home)));
        // Some programs write the two ends the wrong way round.
        Occurrence { event: self, start: start.min(end), end: start.max(end) }
    }
}

impl Moment {
    fn instant(&self, default_zone: &TimeZone) -> Timestamp {
        instant(self.at, self.zone.as_ref().unwrap_or(default_zone))
    }

    fn on_clock(&self, zone: &TimeZone) -> DateTime {
        zone.to_datetime(self.instant(zone))
    }
}

/// Only a time at the very end of the calendar's range has no instant.
fn instant(at: DateTime, zone: &TimeZone) -> Timestamp {
    zone.to_timestamp(at).unwrap_or(if at < EPOCH { Timestamp::MIN } else { Timestamp::MAX })
}
