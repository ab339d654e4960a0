//! Reads days, times and lengths from English and Chinese.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use jiff::civil::{Date, Time, time};
use jiff::{SignedDuration, Span};
use regex::{Captures, Regex};

use crate::support::text::pattern;
use crate::support::{clock, lock};

const MONTHS: &str = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec";
const CLOCK: &str =
    r"(\d{1,2})(?:[:.](\d\d))?\s*([ap])?(?:\.?m\b\.?|o'?clock|[点时](?:(\d{1,2})分?)?钟?)?";

/// Lower-case text from which each thing is removed once it is read, so that no number is read twice.
pub struct Unread(pub String);

impl Unread {
    pub fn new(said: &str) -> Self {
        let narrow = |c: char| {
            if ('！'..='～').contains(&c) {
                char::from_u32(c as u32 - 0xfee0).unwrap_or(c)
            } else {
                c
            }
        };
        let mut text =
            Self(said.chars().map(narrow).collect::<String>().to_lowercase().replace('’', "'"));
        text.rewrite(
            "([零一二两三四五六七八九十]+)(点|个半|个?小时|个?钟|分|月|[日号])",
            |found| format!("{}{}", chinese_number(&found[1]), &found[2]),
        );
        text.0 = text
            .0
            .replace("点半", "点30")
            .replace("点一刻", "点15")
            .replace("周1", "周一")
            .replace("周2", "周二");
        let numbers = [
            "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
            "eleven", "twelve",
        ];
        let after = r"[ -]?(?:[ap]\.?m\b|o'?clock|hours?|thirty|in the|tomorrow|to\b|and\b)";
        for (index, word) in numbers.iter().enumerate() {
            if text.0.contains(word) {
                text.rewrite(
                    &format!(r"\b(at|from|to|until|till|past) {word}\b|\b{word}({after})"),
                    |found| match found.get(1) {
                        Some(before) => format!("{} {}", before.as_str(), index + 1),
                        None => format!("{}{}", index + 1, &found[2]),
                    },
                );
            }
        }
        text.rewrite(r"half past (\d+)|(\d+)[ -]thirty", |found| {
            format!("{}:30", found.get(1).or(found.get(2)).map_or("", |hour| hour.as_str()))
        });
        text
    }

    fn rewrite(&mut self, source: &str, replace: impl Fn(&Captures) -> String) {
        self.0 = regex(source).replace_all(&self.0, |found: &Captures| replace(found)).into_owned();
    }

    pub fn has(&self, source: &str) -> bool {
        regex(source).is_match(&self.0)
    }

    /// Removes and returns the first match that `read` accepts.
    pub fn take<T>(&mut self, source: &str, read: impl Fn(&Captures) -> Option<T>) -> Option<T> {
        let (range, value) = regex(source)
            .captures_iter(&self.0)
            .find_map(|found| Some((found.get_match().range(), read(&found)?)))?;
        self.0.replace_range(range, " ; ");
        Some(value)
    }

    /// `Err` for a day that could be read in two ways.
    pub fn date(&mut self, today: Date) -> Result<Option<Date>, ()> {
        let ahead = |days: i64| today.checked_add(Span::new().try_days(days).ok()?).ok();
        let coming = |month: i8, day: i8| {
            [0, 1].iter().find_map(|years| {
                Date::new(today.year() + years, month, day).ok().filter(|date| *date >= today)
            })
        };
        let month = |name: &str| {
            MONTHS.split('|').position(|month| month == name).map(|index| index as i8 + 1)
        };
        let in_year = |date: Date, year: Option<i16>| {
            year.map_or(Some(date), |year| date.with().year(year).build().ok())
        };
        let exact = [
            self.take(r"\d{4}[-/.年]\d{1,2}[-/.月]\d{1,2}[日号]?", |found| {
                clock::read_date(&found[0])
            }),
            self.take(r"(\d{1,2})月(\d{1,2})[日号]?", |found| {
                coming(number(found, 1)?, number(found, 2)?)
            }),
            self.take(
                &format!(
                    r"\b({MONTHS})[a-z]*\.? (?:the )?(\d{{1,2}})(?:st|nd|rd|th)?\b(?:,? (20\d\d))?"
                ),
                |found| in_year(coming(month(&found[1])?, number(found, 2)?)?, number(found, 3)),
            ),
            self.take(
                &format!(r"\b(\d{{1,2}})(?:st|nd|rd|th)? (?:of )?({MONTHS})[a-z]*(?:,? (20\d\d))?"),
                |found| in_year(coming(month(&found[2])?, number(found, 1)?)?, number(found, 3)),
            ),
            self.take(r"the (\d{1,2})(?:st|nd|rd|th)\b|(\d{1,2})号", |found| {
                (0..62)
                    .filter_map(ahead)
                    .find(|date| Some(date.day()) == number(found, 1).or(number(found, 2)))
            }),
            self.take(r"\bin (\d+) days|(\d+)天后", |found| {
                ahead(number(found, 1).or(number(found, 2))?)
            }),
        ];
        let unclear = self.take(r"\d{1,2}/\d{1,2}(/\d+)?", |_| Some(())).is_some()
            | self.has(r"\bnext (mon|tue|wed|thu|fri|sat|sun|week)");
        let relative = [
            ("大后天", 3),
            ("day after tomorrow|后天", 2),
            (r"\b(tom+or+ow|tmrw?|tmw|tomo|2mor+ow?)|明[天日早晚儿]", 1),
            ("yesterday|昨天", -1),
            ("today|tonight|this (morning|afternoon|evening)|今[天日早晚]", 0),
        ];
        let relative = relative
            .into_iter()
            .find(|(source, _)| self.has(source))
            .and_then(|(_, days)| ahead(days));
        let days = [
            "mon(day)?",
            "tue(s|sday)?",
            "wed(nesday)?",
            "thu(rs?|rsday)?",
            "fri(day)?",
            "saturday",
            "sunday",
        ]
        .into_iter()
        .zip(["一", "二", "三", "四", "五", "六", "[日天]"]);
        let weekday = days
            .enumerate()
            .find(|(_, (english, chinese))| {
                self.has(&format!(r"\b{english}\b|(周|星期|礼拜){chinese}"))
            })
            .and_then(|(day, _)| {
                let days = day as i64 - i64::from(today.weekday().to_monday_zero_offset());
                ahead(if self.has("下个?(周|星期|礼拜)") {
                    days + 7
                } else {
                    days.rem_euclid(7)
                })
            });
        match exact.into_iter().flatten().next().or(relative) {
            None if unclear => Err(()),
            date => Ok(date.or(weekday)),
        }
    }

    pub fn minutes(&mut self) -> Option<i64> {
        let half = self.take(r"and a half|个半", |_| Some(30)).unwrap_or_default();
        self.0 = self.0.replace(" ; 小时", "小时").replace("  ;  hour", " hour");
        let hours = self.take(r"half[ -](?:an[ -])?hour|半个?(?:小时|钟头?)", |_| Some(30)).or_else(|| {
            let counted = self.take(r"(\d(?:\.\d+)?|\d\d)[ -]?(?:hours?\b|hrs?\b|个?小时|个钟头?)|\b(\d(?:\.\d+)?) ?h\b", |found| Some((number::<f64>(found, 1).or(number(found, 2))? * 60.0) as i64));
            counted.or_else(|| self.take(r"\ban? hour|hour[ -]long", |_| Some(60)))
        });
        let minutes =
            self.take(r"(\d{1,5})[ -]?(?:min[a-z]*|分钟)", |found| number::<i64>(found, 1));
        hours.or(minutes).map(|_| hours.unwrap_or_default() + minutes.unwrap_or_default() + half)
    }

    /// A start, and an end if a range was given.
    pub fn times(&mut self) -> Option<(Time, Option<Time>)> {
        self.rewrite(r"\b(1\d|0\d)([0-5]\d) ?(h|hrs)?\b|\b(\d\d)h(\d\d)?\b", |found| {
            format!(
                "{}:{}",
                found.get(1).or(found.get(4)).map_or("", |hour| hour.as_str()),
                found.get(2).or(found.get(5)).map_or("00", |minute| minute.as_str())
            )
        });
        self.rewrite(r"\b(noon|midday)\b", |_| "12:00".into());
        let (late, early) =
            (self.has("afternoon|evening|tonight|下午|晚"), self.has("morning|上午|早"));
        let read = |found: &Captures, first: usize| {
            let hour: i8 = number(found, first)?;
            let is_pm = found
                .get(first + 2)
                .map_or(!early && (late || hour < 8) && !found[first].starts_with('0'), |half| {
                    half.as_str() == "p"
                });
            Time::new(
                if is_pm && hour < 12 { hour + 12 } else { hour },
                number(found, first + 1).or(number(found, first + 3)).unwrap_or(0),
                0,
                0,
            )
            .ok()
        };
        let is_marked = |found: &Captures| found[0].trim().contains(|c: char| !c.is_ascii_digit());
        let range = self.take(
            &format!(r"{CLOCK}\s*(?:-|–|~|to|until|till|til|and|到|至)\s*(?:[上下]午)?{CLOCK}"),
            |found| {
                let (start, end) = (read(found, 1)?, read(found, 5)?);
                // "11 to 1 this afternoon" starts in the morning.
                Some((
                    if start > end {
                        start.wrapping_sub(SignedDuration::from_hours(12))
                    } else {
                        start
                    },
                    Some(end),
                ))
            },
        );
        let single = |text: &mut Self| {
            text.take(&format!(r"(?:\bat |@ ?|\bto |\bmake it |\bfor |\bafter |\bbefore |\baround |(?:tomorrow|day|afternoon) )?{CLOCK}"), |found| read(found, 1).filter(|_| is_marked(found)))
        };
        range.or_else(|| Some((single(self)?, None)))
    }

    pub fn part_of_day(&self) -> (Option<Time>, Option<Time>) {
        let hour = |hour| Some(time(hour, 0, 0, 0));
        match () {
            () if self.has(r"afternoon|after lunch|\bp\.?m\b|\baft\b|arvo|下午|午后|午饭后") => {
                (hour(12), None)
            }
            () if self.has(r"morning|before lunch|上午|早") => (None, hour(12)),
            () if self.has("evening|tonight|晚") => (hour(17), hour(21)),
            () => (None, None),
        }
    }
}

/// `\b` here means the edge of a Latin word, which Han text touches without a space.
pub fn regex(source: &str) -> Arc<Regex> {
    // Compiling takes far longer than matching, and each clause meets the same patterns.
    static COMPILED: Mutex<BTreeMap<String, Arc<Regex>>> = Mutex::new(BTreeMap::new());
    let compile = || pattern(&source.replace(r"\b", r"(?-u:\b)").replace(r"\d", "[0-9]")).into();
    lock(&COMPILED).entry(source.to_owned()).or_insert_with(compile).clone()
}

fn number<T: std::str::FromStr>(found: &Captures, group: usize) -> Option<T> {
    found.get(group)?.as_str().parse().ok()
}

fn chinese_number(written: &str) -> usize {
    let digit = |text: &str| {
        text.chars().last().and_then(|c| {
            "零一二三四五六七八九".chars().position(|digit| digit == c).or((c == '两').then_some(2))
        })
    };
    match written.split_once('十') {
        Some((tens, ones)) => digit(tens).unwrap_or(1) * 10 + digit(ones).unwrap_or(0),
        None => digit(written).unwrap_or(0),
    }
}
