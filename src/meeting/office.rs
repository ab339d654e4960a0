//! Rooms, people, working hours and standing meetings, from a file that the user can edit.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use jiff::civil::{Date, Time, Weekday};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::support::{clock, files, formats};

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
    pub standing: Vec<Spanned<Standing>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Room {
    pub id: String,
    pub seats: u32,
    #[serde(default)]
    pub needs_approval: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub name: String,
    pub email: String,
    #[serde(default)]
    pub aliases: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hours {
    #[serde(deserialize_with = "time_of_day")]
    pub open: Time,
    #[serde(deserialize_with = "time_of_day")]
    pub close: Time,
    days: Vec<Day>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Standing {
    pub title: String,
    pub room: String,
    days: Option<Vec<Day>>,
    #[serde(deserialize_with = "time_of_day")]
    pub start: Time,
    pub minutes: u16,
    pub attendees: Vec<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Day(Weekday);

impl TryFrom<String> for Day {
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

pub fn is_address(text: &str) -> bool {
    text.parse::<lettre::Address>().is_ok()
        && !text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '"')
}

impl Person {
    /// Everything that they may be called: each name whole, its words, and their mailbox.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let whole = self.aliases.iter().chain([&self.name]).map(String::as_str);
        whole.chain(self.name.split_whitespace()).chain(self.email.split('@').next())
    }
}

impl Office {
    /// With no file, the bundled office.
    pub fn load(path: &Path) -> Result<Self> {
        if path.exists() { files::load(path, Self::parse) } else { Self::parse(DEFAULT) }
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
        if office.hours.close <= office.hours.open {
            bail!(
                "line {}: `close` must be after `open`",
                formats::line_at(source, source.find("close").unwrap_or_default())
            );
        }
        office.people.iter_mut().for_each(|person| person.email.make_ascii_lowercase());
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
            let clashes =
                |first: &&Spanned<Standing>| office.overlap(first.get_ref(), later.get_ref());
            if let Some(first) = standing[..index].iter().find(clashes).map(Spanned::get_ref) {
                let line = formats::line_at(source, later.span().start);
                bail!("line {line}: `{}` already has {} at that time", first.title, first.room);
            }
        }
        Ok(Self { standing, ..office })
    }

    fn overlap(&self, a: &Standing, b: &Standing) -> bool {
        let [days_a, days_b] =
            [a, b].map(|meeting| meeting.days.as_ref().unwrap_or(&self.hours.days));
        let lead = b.start.duration_since(a.start).as_mins();
        a.room == b.room
            && days_a.iter().any(|day| days_b.contains(day))
            && -i64::from(b.minutes) < lead
            && lead < i64::from(a.minutes)
    }

    pub fn room(&self, id: &str) -> Option<&Room> {
        self.rooms.iter().find(|room| room.id.to_lowercase() == id.trim().to_lowercase())
    }

    /// An address as it is, or that of the one person with this name. `Err` lists all who have it.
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
        self.people.iter().find(|person| person.email == address)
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
        self.hours.days.contains(&Day(date.weekday()))
    }

    pub fn standing_on(&self, date: Date) -> impl Iterator<Item = &Standing> {
        self.standing.iter().map(Spanned::get_ref).filter(move |meeting| {
            meeting.days.as_ref().unwrap_or(&self.hours.days).contains(&Day(date.weekday()))
        })
    }
}
