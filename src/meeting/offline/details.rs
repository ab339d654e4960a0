//! The day, time, length, room, people and title that some words give.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, time};
use serde::{Deserialize, Serialize};

use super::lexicon::Word;
use super::sentence::Sentence;

pub const THE_USER: &str = "me";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum WantedDay {
    /// The first day and the last.
    Dates(Date, Date),
    /// The coming day of that name. Said of a meeting in a later week, it could be in that week.
    Named(Date),
    Unclear,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Hour {
    Start(Time),
    /// The earliest start and the latest end.
    Window(Option<Time>, Option<Time>),
    Unclear,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub day: Option<WantedDay>,
    pub hour: Option<Hour>,
    pub minutes: Option<i64>,
    pub seats: Option<u32>,
    pub room: Option<String>,
    pub id: Option<String>,
    pub title: Option<String>,
    pub people: Vec<String>,
}

impl Details {
    /// Takes one value of each kind out of `words`. A second one stays there, and so is reported as
    /// not understood. `last_day` is what "that day" means.
    pub fn take(words: &mut Sentence, now: DateTime, last_day: Option<Date>) -> Self {
        let mut own = Self { people: people(words), ..Self::default() };
        if let Some(delay) = words.take("In Minutes|Minutes Onward|Now") {
            let minutes = minutes(&delay).unwrap_or(5 - i64::from(now.minute()) % 5);
            let start = now.saturating_add(SignedDuration::from_mins(minutes));
            own.day = Some(WantedDay::Dates(start.date(), start.date()));
            own.hour = Some(Hour::Start(time(start.hour(), start.minute(), 0, 0)));
        }
        let seats = words.take("Rooms For Number");
        own.seats = seats.and_then(|seats| Some(times(&seats).first()?.hour() as u32));
        own.minutes = words.take("Minutes").as_ref().and_then(minutes);
        own.day = own.day.or_else(|| take_day(words, now.date(), last_day));
        own.hour = own.hour.or_else(|| take_hour(words, &mut own.minutes));
        words.tokens.retain(|token| match token.word.clone() {
            Word::Seats(seats) => own.seats.replace(seats).is_some(),
            Word::Room(id) => own.room.replace(id).is_some(),
            Word::Id(id) => own.id.replace(id).is_some(),
            Word::Title(title) => own.title.replace(title).is_some(),
            _ => true,
        });
        own
    }

    pub fn days(&self) -> Option<(Date, Date)> {
        match self.day? {
            WantedDay::Dates(first, last) => Some((first, last)),
            WantedDay::Named(date) => Some((date, date)),
            WantedDay::Unclear => None,
        }
    }

    pub fn date(&self) -> Option<Date> {
        self.days().and_then(|(first, last)| (first == last).then_some(first))
    }

    pub fn start(&self) -> Option<Time> {
        if let Some(Hour::Start(start)) = self.hour { Some(start) } else { None }
    }

    /// The bounds of the time asked for. A start with no length takes `usual_minutes`.
    pub fn window(&self, usual_minutes: i64) -> (Option<Time>, Option<Time>) {
        let length = SignedDuration::from_mins(self.minutes.unwrap_or(usual_minutes));
        match self.hour {
            Some(Hour::Start(start)) => (Some(start), Some(start.saturating_add(length))),
            Some(Hour::Window(earliest, latest)) => (earliest, latest),
            _ => (None, None),
        }
    }

    /// These details, with `earlier` ones filling the gaps.
    pub fn over(self, earlier: Self) -> Self {
        Self {
            day: self.day.or(earlier.day),
            hour: self.hour.or(earlier.hour),
            minutes: self.minutes.or(earlier.minutes),
            seats: self.seats.or(earlier.seats),
            room: self.room.or(earlier.room),
            id: self.id.or(earlier.id),
            title: self.title.or(earlier.title),
            people: if self.people.is_empty() { earlier.people } else { self.people },
        }
    }
}

pub fn people(words: &Sentence) -> Vec<String> {
    let name = |word: &Word| match word {
        Word::Person(name) => Some(name.clone()),
        _ => (*word == Word::Me).then(|| THE_USER.to_owned()),
    };
    words.words().filter_map(name).collect()
}

pub fn minutes(words: &Sentence) -> Option<i64> {
    words.words().find_map(|word| if let Word::Minutes(count) = word { Some(*count) } else { None })
}

/// Each time that "3" or "下午3点" could be.
pub fn times(words: &Sentence) -> Vec<Time> {
    let hours = words.words().find_map(part_of_day).map_or(0..24, |(from, to)| from..to);
    let readings = words.words().flat_map(|word| match word {
        Word::Clock(times) | Word::Number(times) => times.clone(),
        _ => Vec::new(),
    });
    readings.filter(|time| hours.contains(&time.hour())).collect()
}

fn part_of_day(word: &Word) -> Option<(i8, i8)> {
    let parts = [
        (Word::Morning, 5, 12),
        (Word::Midday, 11, 14),
        (Word::Afternoon, 12, 19),
        (Word::Evening, 17, 23),
    ];
    parts.into_iter().find(|part| part.0 == *word).map(|(_, from, to)| (from, to))
}

fn take_day(words: &mut Sentence, today: Date, last_day: Option<Date>) -> Option<WantedDay> {
    let days = |word: &Word, from: Date| match word {
        Word::Days(first, last) => Some((*first, *last)),
        Word::Today => Some((today, today)),
        Word::Tomorrow => today.tomorrow().ok().map(|date| (date, date)),
        Word::SameDay => last_day.zip(last_day),
        Word::Weekday(name) => {
            from.yesterday().ok()?.nth_weekday(1, *name).ok().map(|day| (day, day))
        }
        _ => None,
    };
    let found = words
        .take("From? DAY (To|Until|Dash) DAY")
        .or_else(|| words.take("Weekday (Break|Article)* DAY|DAY (Break? Weekday)?|UnclearDay"))?;
    let read = |word: &Word| days(word, today).filter(|_| !matches!(word, Word::Weekday(_)));
    let first = found.words().find_map(|word| days(word, today));
    let day = match (first, found.words().find_map(read)) {
        (Some((first, _)), _) if found.has("To|Until|Dash") => {
            let last = found.words().rev().find_map(|word| days(word, first));
            last.filter(|(_, last)| first <= *last).map(|(_, last)| WantedDay::Dates(first, last))
        }
        // In "Tuesday 11 June", the weekday has to agree.
        (_, Some((first, last))) => Some(WantedDay::Dates(first, last)).filter(|_| {
            !found.has("Weekday")
                || first == last
                    && found.words().any(|word| *word == Word::Weekday(first.weekday()))
        }),
        // "Monday", on a Monday, is today or in a week.
        (first, None) => first
            .filter(|(date, _)| *date != today && found.tokens.len() == 1)
            .map(|(date, _)| WantedDay::Named(date)),
    };
    Some(day.unwrap_or(WantedDay::Unclear))
}

fn take_hour(words: &mut Sentence, minutes: &mut Option<i64>) -> Option<Hour> {
    let range = "(From|Between)? PART? HOUR (To|Until|Dash) PART? HOUR|Between HOUR And HOUR";
    let single = "(At|From|After|Before|Until) PART? HOUR|PART HOUR (Onward|Prior)?|Clock (Onward|Prior)?|^(?<it>Number) (At|Instead|$)";
    let Some(mut found) = words.take(range).or_else(|| words.take(single)) else {
        let (from, to) = words.take("PART")?.words().find_map(part_of_day)?;
        // The office's own hours bound the morning and the afternoon.
        let bound = |hour: i8| (![5, 19].contains(&hour)).then(|| time(hour, 0, 0, 0));
        return Some(Hour::Window(bound(from), bound(to)));
    };
    let ends = found
        .take("(To|Until|Dash|And) (?<it>PART? HOUR)$ & HOUR (To|Until|Dash|And)")
        .map(|end| times(&end));
    if !found.has("PART") {
        found.tokens.extend(words.take("PART").into_iter().flat_map(|part| part.tokens));
    }
    let mut starts = times(&found);
    match ends.as_deref() {
        _ if starts.len() == 1 => {}
        Some([end]) => starts = Vec::from_iter(starts.into_iter().rfind(|start| start < end)),
        // "At 3" is in office hours. "At 8" could be either, and gets a question.
        _ => starts.retain(|start| (9..19).contains(&start.hour())),
    }
    let [start] = starts[..] else { return Some(Hour::Unclear) };
    let Some(ends) = ends else {
        return Some(match (found.has("After|Onward"), found.has("Before|Prior|Until")) {
            (true, _) => Hour::Window(Some(start), found.has("Morning").then(|| time(12, 0, 0, 0))),
            (_, true) => {
                Hour::Window(found.has("Afternoon").then(|| time(12, 0, 0, 0)), Some(start))
            }
            _ => Hour::Start(start),
        });
    };
    let Some(end) = ends.into_iter().find(|end| *end > start) else { return Some(Hour::Unclear) };
    let length = end.duration_since(start).as_mins();
    let is_window = found.has("Between") || *minutes.get_or_insert(length) != length;
    Some(if is_window { Hour::Window(Some(start), Some(end)) } else { Hour::Start(start) })
}
