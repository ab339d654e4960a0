//! The canonical spellings of dates and times.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};

use crate::support::clock::{self, Clock};

/// The zone of a time that has no offset.
#[derive(PartialEq)]
pub enum Zone {
    Users,
    /// The call names it, beside the time.
    Named(TimeZone),
    /// The call names several, or one that we cannot find.
    Unclear,
}

impl Zone {
    pub fn named_in(fields: &Map<String, Value>) -> Option<Self> {
        let mut zones = fields.iter().filter_map(|(key, value)| match value {
            Value::Object(inner) => Self::named_in(inner),
            _ => Self::of_field(&key.to_lowercase().replace(['_', '-'], ""), value),
        });
        let first = zones.next()?;
        Some(if zones.all(|other| other == first) { first } else { Self::Unclear })
    }

    fn of_field(key: &str, value: &Value) -> Option<Self> {
        let is_certain =
            ["timezone", "utcoffset", "tzid"].iter().any(|word| key.contains(word)) || key == "tz";
        // A `zone` may also be a data centre's.
        if !is_certain && !key.ends_with("zone") && !key.ends_with("tz") && key != "zoneid" {
            return None;
        }
        let name = value.as_str().map(str::trim);
        let parser = jiff::fmt::temporal::DateTimeParser::new();
        match name.and_then(|name| parser.parse_time_zone(name).ok()) {
            Some(zone) => Some(Self::Named(zone)),
            None if value.is_null() || name == Some("") => None,
            None => is_certain.then_some(Self::Unclear),
        }
    }
}

/// The ways to write `text` that mean the same, best first. None if its meaning is not certain.
pub fn spellings(format: &str, text: &str, zone: &Zone, clock: &Clock) -> Vec<String> {
    match format {
        "date" => Vec::from_iter(clock::read_date(text).map(|date| date.to_string())),
        "time" => match clock::read_time(text) {
            Some(time) if text.matches(':').count() < 2 => {
                vec![time.strftime("%H:%M").to_string(), time.to_string()]
            }
            Some(time) if !text.contains('.') => vec![time.to_string()],
            _ => Vec::new(),
        },
        "date-time" => moments(text, zone, clock).unwrap_or_default(),
        _ => Vec::new(),
    }
}

fn moments(text: &str, zone: &Zone, clock: &Clock) -> Option<Vec<String>> {
    let time = match zone {
        Zone::Users => clock.read(text).ok()?,
        Zone::Named(zone) => clock.in_zone(zone.clone()).read(text).ok()?,
        Zone::Unclear => clock.local(text.trim().parse::<Timestamp>().ok()?),
    };
    let as_sent = clock::is_rfc3339(text).then(|| text.to_owned());
    // zod's pattern takes only `Z`.
    let others =
        [time.strftime("%Y-%m-%dT%H:%M:%S%.f%:z").to_string(), time.timestamp().to_string()];
    Some(as_sent.into_iter().chain(others).collect())
}
