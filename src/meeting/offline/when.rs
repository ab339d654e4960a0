//! The words that hold a value: days, times, lengths, counts, ids, addresses and quoted titles.

use std::sync::LazyLock;

use jiff::Span;
use jiff::civil::{Date, Time, Weekday};
use regex::{Captures, Match, Regex};

use super::lexicon::Word::{self, Days, Minutes, UnclearDay};
use crate::support::{clock, text};

const NUMBERS: &str = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve";
const MONTHS: &str = "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|\
    sep(?:tember|t)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?";
const WEEKDAYS: &str = "mon(?:day)?|tue(?:sday|s)?|wed(?:nesday)?|thu(?:rsday|rs|r)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?";

type WordReader = fn(&Captures, Date) -> Option<Word>;

/// `N` stands for a number, `M` for a month and `W` for a weekday, and each is a group.
const PATTERNS: &[(&str, WordReader)] = &[
    (r"\d{4}[-/.年]\d\d?[-/.月]\d\d?[日号]?", |m, _| day(clock::read_date(&m[0])?)),
    (r"N月N[日号]?", |m, today| coming(number(m, 1)?, number(m, 2)?, None, today)),
    (r"M\.? (?:the )?(\d\d?)(?:st|nd|rd|th)?(?:,? (20\d\d))?", |m, today| {
        coming(month(&m[1])?, number(m, 2)?, number(m, 3), today)
    }),
    (r"(?:the )?(\d\d?)(?:st|nd|rd|th)? (?:of )?M(?:,? (20\d\d))?", |m, today| {
        coming(month(&m[2])?, number(m, 1)?, number(m, 3), today)
    }),
    (r"the (\d\d?)(?:st|nd|rd|th)|N[号日]", |m, today| {
        let wanted = either(m)?;
        day((0..62)
            .filter_map(|days| ahead(today, days))
            .find(|date| i64::from(date.day()) == wanted)?)
    }),
    (
        r"(?:five|ten) to N|N号(?:会议室|房间|楼)|the \d+(?:st|nd|rd|th) (?:meeting|room|slot|one)",
        |_, _| Some(Word::Unknown),
    ),
    (r"in N days|N天[以之]?后", |m, today| day(ahead(today, either(m)?)?)),
    (r"(?:the )?day after tomorrow|(大)?后天", |m, today| {
        day(ahead(today, 2 + i64::from(m.get(1).is_some()))?)
    }),
    (r"(?:the )?next N days|(?:未来|接下来)N天", |m, today| {
        Some(Days(today, ahead(today, (either(m)? - 1).max(0))?))
    }),
    (r"\d\d?/\d\d?(?:/\d+)?", |_, _| Some(UnclearDay)),
    (r"W|(?:周|星期|礼拜)([一二三四五六日天])", |m, _| {
        Some(Word::Weekday(weekday(m.get(1).or(m.get(2))?.as_str())?))
    }),
    (r"(this|next) week(?:,? (?:on )?W)?", |m, today| in_week(&m[1], m.get(2), today)),
    (r"W,? (this|next) week", |m, today| in_week(&m[2], m.get(1), today)),
    (r"(这|本|下下|下)个?(?:周|星期|礼拜)([一二三四五六日天])?", |m, today| {
        in_week(&m[1], m.get(2), today)
    }),
    (r"(this|next) W", |m, today| {
        // "Next Friday" is either of two days, until this week's has come.
        let (wanted, is_next) = (weekday(&m[2])?, m[1].eq_ignore_ascii_case("next"));
        match wanted.to_monday_zero_offset() > today.weekday().to_monday_zero_offset() {
            true if is_next => Some(UnclearDay),
            _ => day(ahead(today, if is_next { 0 } else { -1 })?.nth_weekday(1, wanted).ok()?),
        }
    }),
    (r"N(?:[:.](\d\d))?(?: ?([ap])(?:\.m\.?|m)| ?(o'?clock))?", |m, _| {
        let is_bare = (2..=4).all(|group| m.get(group).is_none());
        let half = m.get(3).map(|half| half.as_str());
        time(&m[1], number(m, 2).unwrap_or(0), half, is_bare)
            .filter(|_| m[1].is_ascii() || !is_bare)
    }),
    (r"half past N", |m, _| time(&m[1], 30, None, false)),
    (r"noon|midday", |_, _| time("12", 0, None, false)),
    (r"N[点时](?:钟|整|(半)|N刻|N分?)?", |m, _| {
        let minute = m.get(2).map(|_| 30).or(number(m, 3).map(|quarters| quarters * 15));
        // "一点" alone also means "a little".
        time(&m[1], minute.or(number(m, 4)).unwrap_or(0), None, &m[0] == "一点")
    }),
    (r"half[ -](?:an[ -])?hour|半个?(?:小时|钟头)", |_, _| Some(Minutes(30))),
    (
        r"(?:N|an)(\.5| and a half|个半)?[ 个-]?(?:hours?|hrs?|h|小时|钟头)( and a half)?(?:[ -]long)?",
        |m, _| {
            let half = m.get(2).or(m.get(3)).map_or(0, |_| 30);
            Some(Minutes(m.get(1).map_or(Some(1), |_| number(m, 1))? * 60 + half))
        },
    ),
    (r"N[ -]?(?:minutes?|mins?|分钟)", |m, _| Some(Minutes(number(m, 1)?))),
    (
        r"(?:能坐|能容纳|容纳)?N[ -]?(?:people|persons?|of us|seats?|个?人)|(?:that seats|seating) N",
        |m, _| Some(Word::Seats(either(m)?.try_into().ok()?)),
    ),
    (r"(?:the )?first(?: one)?", |_, _| Some(Word::Ordinal(1))),
    (r"(?:the )?second(?: one)?", |_, _| Some(Word::Ordinal(2))),
    (r"(?:the )?third(?: one)?", |_, _| Some(Word::Ordinal(3))),
    (r"第N[个间场]|(?:number|option) N", |m, _| Some(Word::Ordinal(either(m)? as usize))),
    (r"`?(m-\d+|s-\d{8}-.+?-\d{4}|planned-\d+-meeting_id)`?", |m, _| {
        Some(Word::Id(m[1].to_owned()))
    }),
    (r"[a-z0-9._+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+", |m, _| Some(Word::Person(m[0].to_owned()))),
    (r#"["“「《]([^"”」》]+)["”」》]"#, |m, _| Some(Word::Title(m[1].to_owned()))),
];

/// Each word that `rest` could start with, and its length.
pub fn patterns(rest: &str, today: Date) -> impl Iterator<Item = (usize, Word)> {
    static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let compile = |(source, _): &(&str, WordReader)| {
            let source =
                source.replace('N', &format!(r"(\d{{1,5}}|[零一二两三四五六七八九十]+|{NUMBERS})"));
            let source =
                source.replace('M', &format!("({MONTHS})")).replace('W', &format!("({WEEKDAYS})"));
            text::pattern(&format!("^(?i:{})", source.replace(r"\d", "[0-9]")))
        };
        PATTERNS.iter().map(compile).collect()
    });
    COMPILED.iter().zip(PATTERNS).filter_map(move |(pattern, (_, read))| {
        let found = pattern.captures(rest)?;
        Some((found[0].len(), read(&found, today)?))
    })
}

fn number(found: &Captures, group: usize) -> Option<i64> {
    value(found.get(group)?.as_str())
}

/// The number of a pattern that has one for each language.
fn either(found: &Captures) -> Option<i64> {
    number(found, 1).or(number(found, 2))
}

fn value(written: &str) -> Option<i64> {
    let digit = |text: &str, blank| match text.trim_start_matches('零') {
        "" => Some(blank),
        "两" => Some(2),
        digit => "零一二三四五六七八九".chars().position(|known| known.to_string() == digit),
    };
    let english = NUMBERS.split('|').position(|name| name.eq_ignore_ascii_case(written));
    let spelt = match written.split_once('十') {
        Some((tens, ones)) => Some(digit(tens, 1)? * 10 + digit(ones, 0)?),
        None => english.map(|index| index + 1).or(digit(written, 0)),
    };
    written.parse().ok().or(spelt.map(|number| number as i64))
}

fn time(written_hour: &str, minute: i64, half: Option<&str>, is_bare: bool) -> Option<Word> {
    let hour = value(written_hour)?;
    let hours = match half {
        Some(_) if hour > 12 => return None,
        Some(half) => vec![hour % 12 + if half.eq_ignore_ascii_case("p") { 12 } else { 0 }],
        None if hour >= 12 || written_hour.starts_with('0') => vec![hour],
        None => vec![hour, hour + 12],
    };
    let at = |hour: i64| Time::new(hour.try_into().ok()?, minute.try_into().ok()?, 0, 0).ok();
    hours.into_iter().map(at).collect::<Option<_>>().map(if is_bare {
        Word::Number
    } else {
        Word::Clock
    })
}

fn day(date: Date) -> Option<Word> {
    Some(Days(date, date))
}

fn ahead(date: Date, days: i64) -> Option<Date> {
    date.checked_add(Span::new().try_days(days).ok()?).ok()
}

fn month(name: &str) -> Option<i64> {
    Some(Date::strptime("%Y %b %d", format!("2000 {} 1", name.get(..3)?)).ok()?.month().into())
}

fn weekday(name: &str) -> Option<Weekday> {
    let name = name.to_lowercase().replace('天', "日");
    let mut names = "mon tue wed thu fri sat sun 一 二 三 四 五 六 日".split(' ');
    Some(Weekday::Monday.wrapping_add(names.position(|start| name.starts_with(start))? as i64))
}

/// Without a year, a date that has lately passed could be meant as it is, or next year.
fn coming(month: i64, of_month: i64, year: Option<i64>, today: Date) -> Option<Word> {
    let in_year = |year: i64| {
        Date::new(year.try_into().ok()?, month.try_into().ok()?, of_month.try_into().ok()?).ok()
    };
    let date = in_year(year.unwrap_or(today.year().into()))?;
    match year {
        None if date < ahead(today, -90)? => day(in_year(i64::from(today.year()) + 1)?),
        None if date < today => Some(UnclearDay),
        _ => day(date),
    }
}

/// One day of a week, or all that is left of it.
fn in_week(which: &str, name: Option<Match>, today: Date) -> Option<Word> {
    let weeks =
        if which.eq_ignore_ascii_case("next") { 1 } else { which.matches('下').count() as i64 };
    let monday = ahead(today, weeks * 7 - i64::from(today.weekday().to_monday_zero_offset()))?;
    match name {
        Some(name) => day(ahead(monday, weekday(name.as_str())?.to_monday_zero_offset().into())?),
        None => Some(Days(monday.max(today), ahead(monday, 6)?)),
    }
}
