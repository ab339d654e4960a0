//! The user's time and zone, and exact readings of dates and times as people type them.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};

use super::text::Language;

static SYSTEM_ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

#[derive(Clone, Debug)]
pub struct Clock {
    named_zone: Option<TimeZone>,
    pinned: Option<Timestamp>,
}

impl Clock {
    pub const UTC: Self = Self { named_zone: Some(TimeZone::UTC), pinned: None };

    pub fn new(now: Option<&str>, zone: Option<&str>) -> anyhow::Result<Self> {
        let find = |name| {
            TimeZone::get(name).map_err(|_| {
                anyhow::anyhow!(
                    "unknown time zone `{name}`: set `timezone` to a name such as UTC or Asia/Shanghai"
                )
            })
        };
        let mut clock = Self { named_zone: zone.map(find).transpose()?, pinned: None };
        if clock.named_zone.is_none() {
            // Finding it lists the system's zone files, which takes as long as loading the skills.
            std::thread::spawn(|| LazyLock::force(&SYSTEM_ZONE));
        }
        if let Some(text) = now {
            let time = clock
                .read(text)
                .map_err(|why| anyhow::anyhow!("cannot pin the clock to `{text}`: {why}"))?;
            clock.pinned = Some(time.timestamp());
        }
        Ok(clock)
    }

    pub fn now(&self) -> ZonedDateTime {
        self.local(self.pinned.unwrap_or_else(Timestamp::now))
    }

    pub fn is_pinned(&self) -> bool {
        self.pinned.is_some()
    }

    pub fn zone(&self) -> &TimeZone {
        self.named_zone.as_ref().unwrap_or_else(|| &SYSTEM_ZONE)
    }

    pub fn in_zone(&self, zone: TimeZone) -> Self {
        Self { named_zone: Some(zone), ..*self }
    }

    pub fn zone_name(&self) -> String {
        self.zone()
            .iana_name()
            .map_or_else(|| self.now().strftime("UTC%:z").to_string(), str::to_owned)
    }

    pub fn local(&self, time: Timestamp) -> ZonedDateTime {
        time.to_zoned_datetime(self.zone().clone())
    }

    /// "14:00–15:00"
    pub fn hours(&self, start: Timestamp, end: Timestamp) -> String {
        format!("{}–{}", self.local(start).strftime("%H:%M"), self.local(end).strftime("%H:%M"))
    }

    /// ISO 8601, with the user's offset.
    pub fn iso(&self, time: Timestamp) -> String {
        self.local(time).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string()
    }

    /// Reads a date and time. Without an offset it is the user's wall-clock time, and is refused
    /// where daylight saving skips or repeats it.
    pub fn read(&self, text: &str) -> Result<ZonedDateTime, String> {
        if let Ok(time) = text.trim().parse::<Timestamp>() {
            return Ok(self.local(time));
        }
        let civil =
            read_civil(text).ok_or("it is not an exact date and time, such as 2030-06-04T14:00")?;
        let zoned = self.zone().to_ambiguous_zoned_datetime(civil);
        match zoned.offset() {
            AmbiguousOffset::Unambiguous { .. } => {
                zoned.unambiguous().map_err(|error| error.to_string())
            }
            AmbiguousOffset::Gap { .. } => Err(format!(
                "that time does not exist in {}: the clocks skip it for daylight saving",
                self.zone_name()
            )),
            AmbiguousOffset::Fold { before, after } => Err(format!(
                "that time comes twice in {} as daylight saving ends: add the offset {before} or {after}",
                self.zone_name()
            )),
        }
    }
}

pub fn is_rfc3339(text: &str) -> bool {
    text.as_bytes().get(10) == Some(&b'T')
        && text.as_bytes().get(16) == Some(&b':')
        && !text.ends_with(']')
        && text.parse::<jiff::Timestamp>().is_ok()
}

fn read_civil(text: &str) -> Option<DateTime> {
    let text = text.trim().replace('日', " ");
    let (date, time) = text.split_once(['T', 't', ' '])?;
    Some(read_date(date)?.to_datetime(read_time(time)?))
}

/// Reads a date only when the year comes first: `04/06/2030` could be April or June.
pub fn read_date(text: &str) -> Option<Date> {
    let parts: Vec<_> =
        text.trim().trim_end_matches(['日', '号']).split(['-', '/', '.', '年', '月']).collect();
    let [year, month, day] = parts[..] else { return None };
    if year.len() != 4 {
        return None;
    }
    Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()
}

/// Reads `14:00`, `9:05:30` or `2pm`, but not a bare `2`.
pub fn read_time(text: &str) -> Option<Time> {
    let text = text.trim().to_uppercase().replace(' ', "").replace('：', ":");
    ["%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I%p"]
        .iter()
        .find_map(|format| Time::strptime(format, &text).ok())
}

/// "Tue 4 Jun", with the year if that is not this one.
pub fn name_day(date: Date, today: Date) -> String {
    date.strftime(if date.year() == today.year() { "%a %-d %b" } else { "%a %-d %b %Y" })
        .to_string()
}

/// "Tuesday 4 June (tomorrow)"
pub fn spell_day(date: Date, today: Date) -> String {
    let day = date.strftime(if date.year() == today.year() { "%A %-d %B" } else { "%A %-d %B %Y" });
    match (date - today).get_days() {
        0 => format!("{day} (today)"),
        1 => format!("{day} (tomorrow)"),
        _ => day.to_string(),
    }
}

/// "Tue 4 Jun" or "6月4日（周二）"
pub fn name_day_in(date: Date, today: Date, language: Language) -> String {
    let format = if date.year() == today.year() { "%-m月%-d日" } else { "%Y年%-m月%-d日" };
    let weekday =
        ["一", "二", "三", "四", "五", "六", "日"][date.weekday().to_monday_zero_offset() as usize];
    language.pick(name_day(date, today), format!("{}（周{weekday}）", date.strftime(format)))
}

/// "Tue 4 Jun 14:00" or "6月4日（周二）14:00"
pub fn name_time(time: Timestamp, clock: &Clock, language: Language) -> String {
    let time = clock.local(time);
    let day = name_day_in(time.date(), clock.now().date(), language);
    format!("{day}{}{}", language.pick(" ", ""), time.strftime("%H:%M"))
}

/// An ISO date or time as people read it: "Tue 4 Jun 14:00". It stays on its own clock.
pub fn name_moment(written: &str, today: Date) -> Option<String> {
    let day = name_day(Date::strptime("%Y-%m-%d", written.get(..10)?).ok()?, today);
    match written.len() {
        10 => Some(day),
        _ => Some(format!(
            "{day} {}",
            written.parse::<jiff::civil::DateTime>().ok()?.strftime("%H:%M")
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_only_what_is_certain() {
        let clock = Clock::new(None, Some("America/New_York")).unwrap();
        let read = |text| clock.read(text).map(|time| clock.iso(time.timestamp()));
        for text in
            ["2030-6-4 14:00", "2030/06/04 2:00 pm", "2030年6月4日 14:00", "2030-06-04T18:00:00Z"]
        {
            assert_eq!(read(text).as_deref(), Ok("2030-06-04T14:00:00-04:00"), "{text}");
        }
        for text in
            ["04/06/2030 14:00", "next Tuesday", "2030-06-04", "2030-06-04 2", "2030-02-30 10:00"]
        {
            assert!(read(text).unwrap_err().contains("exact date"), "{text}");
        }
        assert!(read("2030-03-10 02:30").unwrap_err().contains("does not exist"));
        assert!(read("2030-11-03 01:30").unwrap_err().contains("comes twice"));
    }
}
