//! Rooms, people, working hours and standing meetings, from a file that the user can edit.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use jiff::civil::{Date, Time, Weekday};
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::feeds::CalendarSource;
use crate::support::clock::{self, Clock};
use crate::support::{files, formats, text};

pub const DEFAULT: &str = include_str!("../../assets/office.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Office {
    #[serde(default, rename = "version")]
    _version: Option<u32>,
    pub organizer: String,
    pub rooms: Vec<Room>,
    pub people: Vec<Person>,
    pub hours: Hours,
    #[serde(default)]
    pub standing: Vec<Spanned<StandingMeeting>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Room {
    pub id: String,
    pub seats: u32,
    #[serde(default)]
    pub needs_approval: bool,
    calendar: Option<CalendarSource>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub name: String,
    pub email: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    #[serde(default, deserialize_with = "zone")]
    timezone: Option<TimeZone>,
    calendar: Option<CalendarSource>,
}

/// The real calendar of a person or a room.
pub struct OwnCalendar<'a> {
    /// The person's address, or the room's id.
    pub owner: &'a str,
    pub is_room: bool,
    pub source: &'a CalendarSource,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hours {
    #[serde(deserialize_with = "time_of_day")]
    pub open: Time,
    #[serde(deserialize_with = "time_of_day")]
    pub close: Time,
    days: Vec<DayName>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandingMeeting {
    pub title: String,
    pub room: String,
    days: Option<Vec<DayName>>,
    #[serde(deserialize_with = "time_of_day")]
    pub start: Time,
    pub minutes: u16,
    pub attendees: Vec<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct DayName(Weekday);

impl TryFrom<String> for DayName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_named = |day: &Weekday| {
            name.len() >= 3 && format!("{day:?}").to_lowercase().starts_with(&name.to_lowercase())
        };
        Weekday::Monday
            .cycle_forward()
            .take(7)
            .find(is_named)
            .map(Self)
            .ok_or_else(|| format!("`{name}` is not a day such as mon"))
    }
}

fn time_of_day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    // Without quotes, TOML reads 09:00 as a time of its own.
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Datetime(time) => time.to_string(),
        other => other.to_string(),
    };
    clock::read_time(&text)
        .ok_or_else(|| serde::de::Error::custom(format!("`{text}` is not a time such as 09:30")))
}

fn zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<TimeZone>, D::Error> {
    let name = String::deserialize(deserializer)?;
    TimeZone::get(name.trim()).map(Some).map_err(|_| {
        serde::de::Error::custom(format!("`{name}` is not a time zone such as Europe/Berlin"))
    })
}

pub fn is_address(text: &str) -> bool {
    text.parse::<lettre::Address>().is_ok()
        && !text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '"')
}

impl Person {
    /// Everything that they may be called: each name whole, its words, and their mailbox.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let whole = self.aliases.iter().chain([&self.name]).map(String::as_str);
        let all = whole.chain(self.name.split_whitespace()).chain(self.email.split('@').next());
        all.map(str::trim).filter(|name| !name.is_empty())
    }
}

impl Office {
    /// Loads the office file, or the bundled office if there is no file.
    pub fn load(path: &Path) -> Result<Self> {
        let mut office =
            if path.exists() { files::load(path, Self::parse) } else { Self::parse(DEFAULT) }?;
        let rooms = office.rooms.iter_mut().map(|room| &mut room.calendar);
        let sources = rooms.chain(office.people.iter_mut().map(|person| &mut person.calendar));
        sources.flatten().for_each(|source| source.anchor(files::folder_of(path)));
        Ok(office)
    }

    fn parse(source: &str) -> Result<Self> {
        let mut office: Self = formats::versioned_toml(source, 1)?;
        let line_of = |text: &str| {
            formats::line_at(source, source.rfind(&format!("\"{text}\"")).unwrap_or_default())
        };
        if let Some(address) = office
            .people
            .iter()
            .map(|person| &person.email)
            .chain([&office.organizer])
            .find(|address| !is_address(address))
        {
            bail!("line {}: `{address}` is not an email address", line_of(address));
        }
        if let Some(room) = office
            .rooms
            .iter()
            .find(|room| office.room(&room.id).is_some_and(|first| !std::ptr::eq(first, *room)))
        {
            bail!("line {}: the room `{}` is listed twice", line_of(&room.id), room.id);
        }
        if office.rooms.iter().any(|room| room.id.trim().is_empty()) {
            bail!("a room has a blank `id`");
        }
        if office.hours.close <= office.hours.open {
            bail!(
                "line {}: `close` must be after `open`",
                formats::line_at(source, source.find("close").unwrap_or_default())
            );
        }
        office.people.iter_mut().for_each(|person| person.email.make_ascii_lowercase());
        office.rooms.iter_mut().for_each(|room| room.id = room.id.trim().to_owned());
        let mut standing = std::mem::take(&mut office.standing);
        for meeting in &mut standing {
            let (line, meeting) =
                (formats::line_at(source, meeting.span().start), meeting.get_mut());
            meeting.room = office
                .room(&meeting.room)
                .ok_or_else(|| anyhow!("line {line}: there is no room `{}`", meeting.room))?
                .id
                .clone();
            for attendee in &mut meeting.attendees {
                *attendee = office.address_of(attendee).map_err(|_| {
                    anyhow!("line {line}: `{attendee}` is not exactly one of the people")
                })?;
            }
        }
        for (index, later) in standing.iter().enumerate() {
            let clashes = |first: &&Spanned<StandingMeeting>| {
                office.overlap(first.get_ref(), later.get_ref())
            };
            if let Some(first) = standing[..index].iter().find(clashes).map(Spanned::get_ref) {
                let line = formats::line_at(source, later.span().start);
                bail!("line {line}: `{}` already has {} at that time", first.title, first.room);
            }
        }
        Ok(Self { standing, ..office })
    }

    fn overlap(&self, a: &StandingMeeting, b: &StandingMeeting) -> bool {
        let [days_a, days_b] =
            [a, b].map(|meeting| meeting.days.as_ref().unwrap_or(&self.hours.days));
        let lead = b.start.duration_since(a.start).as_mins();
        a.room == b.room
            && days_a.iter().any(|day| days_b.contains(day))
            && -i64::from(b.minutes) < lead
            && lead < i64::from(a.minutes)
    }

    pub fn calendars(&self) -> impl Iterator<Item = OwnCalendar<'_>> {
        let rooms = self.rooms.iter().map(|room| (&room.id, true, &room.calendar));
        let people = self.people.iter().map(|person| (&person.email, false, &person.calendar));
        rooms.chain(people).filter_map(|(owner, is_room, source)| {
            Some(OwnCalendar { owner, is_room, source: source.as_ref()? })
        })
    }

    /// Requests to try, in which the names are this office's.
    pub fn examples(&self) -> Vec<String> {
        let short_name = |person: &Person| {
            let first = person.name.split_whitespace().next();
            let mut names = first.into_iter().chain([person.name.as_str(), &person.email]);
            names.find(|name| self.address_of(name).is_ok()).map(str::to_owned)
        };
        let colleagues = self.people.iter().filter(|person| !self.is_organizer(&person.email));
        let mut names = colleagues.filter_map(short_name);
        let first = names.clone().next();
        let chinese = names.find(|name| name.contains(text::is_han)).or(first.clone());
        let booking = self.rooms.first().zip(first).map(|(room, name)| {
            format!(
                "Book {} tomorrow at 2pm for a design review with {name} and notify them",
                room.id
            )
        });
        let question = chinese.map(|name| format!("{name}明天有空吗？"));
        ["Which rooms are free tomorrow afternoon?".to_owned()]
            .into_iter()
            .chain(booking)
            .chain(question)
            .collect()
    }

    pub fn room(&self, id: &str) -> Option<&Room> {
        self.rooms.iter().find(|room| room.id.trim().to_lowercase() == id.trim().to_lowercase())
    }

    /// Turns a name into an address, and leaves an address as it is. If the name does not fit exactly
    /// one person, `Err` lists the people that it fits.
    pub fn address_of(&self, who: &str) -> Result<String, Vec<&Person>> {
        let who = who.trim().to_lowercase();
        if is_address(&who) {
            return Ok(who);
        }
        let fitting: Vec<_> = self
            .people
            .iter()
            .filter(|person| person.names().any(|name| name.to_lowercase() == who))
            .collect();
        match fitting[..] {
            [only] => Ok(only.email.clone()),
            _ => Err(fitting),
        }
    }

    pub fn person(&self, address: &str) -> Option<&Person> {
        self.people.iter().find(|person| person.email.eq_ignore_ascii_case(address))
    }

    pub fn is_organizer(&self, address: &str) -> bool {
        address.eq_ignore_ascii_case(&self.organizer)
    }

    pub fn has_calendar_of(&self, address: &str) -> bool {
        self.is_organizer(address) || self.person(address).is_some()
    }

    pub fn name_of<'a>(&'a self, address: &'a str) -> &'a str {
        self.person(address).map_or(address, |person| &person.name)
    }

    pub fn is_working_day(&self, date: Date) -> bool {
        self.hours.days.contains(&DayName(date.weekday()))
    }

    /// The clock on this person's wall. It is the user's, unless they have a `timezone`.
    pub fn clock_of(&self, address: &str, clock: &Clock) -> Clock {
        match self.person(address).and_then(|person| person.timezone.clone()) {
            Some(zone) => clock.in_zone(zone),
            None => clock.clone(),
        }
    }

    /// Whether all of this span lies in one of the person's working days, on their own clock.
    pub fn is_in_hours(
        &self,
        address: &str,
        start: Timestamp,
        end: Timestamp,
        clock: &Clock,
    ) -> bool {
        let clock = self.clock_of(address, clock);
        let (start, end) = (clock.local(start), clock.local(end));
        self.is_working_day(start.date())
            && start.time() >= self.hours.open
            && end.datetime() <= start.date().to_datetime(self.hours.close)
    }

    pub fn standing_on(&self, date: Date) -> impl Iterator<Item = &StandingMeeting> {
        self.standing.iter().map(Spanned::get_ref).filter(move |meeting| {
            meeting.days.as_ref().unwrap_or(&self.hours.days).contains(&DayName(date.weekday()))
        })
    }
}
