//! What a request says: who, where, when, and which verbs it uses.

use jiff::civil::{Date, Time};
use serde::{Deserialize, Serialize};

use super::mood::{self, Clauses};
use super::when::{Unread, regex};
use crate::meeting::office::Office;
use crate::support::text;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub chinese: bool,
    pub date: Option<Date>,
    pub start: Option<Time>,
    pub earliest: Option<Time>,
    pub latest: Option<Time>,
    pub minutes: Option<i64>,
    pub room: Option<String>,
    pub people: Vec<String>,
    pub title: Option<String>,
    pub meeting_id: Option<String>,
    pub notify: bool,
    /// The skill whose question this conversation is waiting on.
    pub waiting: Option<String>,
    /// The rooms and start times last shown, for "the first one".
    pub shown: Vec<(String, String)>,
    /// The meetings last listed to choose from.
    pub listed: Vec<String>,
    /// No room was free, and it offered to try another time.
    pub found_nothing: bool,
    #[serde(skip)]
    pub cues: Cues,
}

#[derive(Clone, Default)]
pub struct Cues {
    pub book: bool,
    pub cancel: bool,
    pub change: bool,
    /// A change by some amount, as in "half an hour later", which the rules cannot work out.
    pub is_relative: bool,
    pub agree: bool,
    pub drop_it: bool,
    pub forbids: bool,
    /// It denies, reports or asks something.
    pub is_aside: bool,
    pub own_calendar: bool,
    /// It speaks of rooms or slots.
    pub rooms: bool,
    /// It asks what is free, which could be a room or a person.
    pub free: bool,
    /// It asks for a free room or a time that suits all, and so for nobody's calendar.
    pub wants_a_slot: bool,
    pub reminder: bool,
    pub unclear_date: bool,
    pub ordinal: Option<usize>,
}

const BOOK: &str = r"\b(book|reserve|arrange|organi[sz]e|grab|hold|block|create|lock|snag|secure|make a (booking|reservation))\b|\bset\b.*\bup\b|\b(schedule|plan|add|put|pencil)\b.*\b(a|an|me|us|in|on|with|meeting)\b|\b(get|take|use|want|need) (me |us )?(room )?[a-z]\d{3}|\b(need|want|like|have|get) (to have |me )?an? ([a-z-]+ )*(meeting|call)\b( [^r]|$|[.,!?])|\bnew meeting|订|定[个一下]|预[约定]|约|安排[个一场下]|帮我安排|开[个一场]|占|建[个一]|创建|留";
const CANCEL: &str = r"\b(cancel|call (it |that )?off|scrap|delete|drop (it|that|this|the|my|our|meeting|m-\d+|[a-z]+'s)|remove|unbook)\b|取消|删|不开了|退";
const CHANGE: &str = r"\b(move|reschedule|shift|push|postpone|change|switch|make (it|that))\b|\binstead\b|改[到成为在期]|换[到成]|挪|推迟|提前到";
const QUESTION: &str = r"^\W*(which|what|when|where|who|is|are|any|anything|does|do (we|i|you)|how|show|list|check|see|tell me|let me (know|see)|find out)\b|\b(which|what|what's) |哪|什么|有没有|有空|几点|能订|可以?预?[订约]的|[没未]有?[被人]";
const NOTIFY: &str = r"\b(notif[a-z]*|tell|told|inform(ed)?|invit[a-z]*|e-?mail(ed)?|ping|message|send|shoot|heads[ -]up|loop|alert|drop [a-z]+ a (line|note))\b|\blet\b.*\bknow|\bknows?\b|通知|告诉|告知|知会|邀请|叫上|喊|发给|发[个一条封]|邮件|消息|提醒[他她大]|说1?一?[声下]";
const NOT_NOTIFY: &str = r"(don't|do not|no need to|without|not) (notify|tell|invit|e-?mail|send)|(不用|不要|别|无需|不必|不)(通知|告诉|发)|tell me|(let me|to) know|告诉我";

impl Facts {
    /// `last_day` is the one that the turn before spoke of.
    pub fn read(said: &str, office: &Office, today: Date, last_day: Option<Date>) -> Self {
        let said = &text::clip(said, 2000);
        let mut text = Unread::new(said);
        let asks = text.has(QUESTION);
        let clauses = Clauses::of(&text, office);
        let change = clauses.request(CHANGE) && !asks && !text.has(r"\b(book|reserve)\b|订");
        let mut cues = Cues {
            book: clauses.request(BOOK) && !asks,
            cancel: clauses.request(CANCEL) && !asks,
            drop_it: text.has(r"^\W*(never ?mind|forget it|no\b|stop|算了|不用了)"),
            rooms: text.has(r"\b(rooms?|slots?|space|vacant|empty|meet|book[a-z]*|unbooked)\b|会议室|房间|时段|地方"),
            free: text.has(r"\b(free|availab[a-z]*|open)\b|空"),
            wants_a_slot: text.has(r"\b(what('s| is)|(rooms?|slots?)( is| are)?|both|all) (free|available|open)\b|\b(free|available|open) rooms?\b|都有空"),
            reminder: text.has(r"remind|提醒|闹钟"),
            change,
            is_relative: text.has(r"\b(by|back|later|earlier|forward|longer|shorter)\b|推迟|提前|延"),
            agree: text.has(r"^\W*(yes|yeah|yep|y|sure|ok(ay)?|go ahead|please do|do it|好的?|好啊|要的?|可以|行|是的?)(\W+(please|thanks|do))?\W*$"),
            forbids: [BOOK, CANCEL, CHANGE, NOTIFY].iter().any(|verb| clauses.only_forbid(verb)),
            is_aside: clauses.is_aside(),
            own_calendar: text.has(r"\bmy (calendar|schedule|day|agenda|meetings|bookings)\b|\b(do|have) i (have|got|booked)\b|\bam i (free|busy)|我.{0,6}(的日程|的日历|有[什哪].会|有会|有.{0,2}安排|订了[什哪])"),
            ordinal: ["first|earliest|第一", "second|第二", "third|第三", "fourth|第四", "fifth|last one|第五|最后"].iter().position(|source| text.has(source)),
            unclear_date: false,
        };
        let notify = clauses.request(NOTIFY) && !text.has(NOT_NOTIFY);
        let meeting_id = regex(r"(?i)\b(?:M-\d+|S-\d{8}-\S+-\d{4})|planned-\d+-meeting_id")
            .find(said)
            .map(|id| id.as_str().to_owned());
        meeting_id.iter().for_each(|id| text.0 = text.0.replace(&id.to_lowercase(), " "));
        let people = people(said, &mut text, office);
        let known_room = office.rooms.iter().find_map(|room| {
            text.take(&format!("(?:^|[^a-z0-9]){}", regex::escape(&room.id.to_lowercase())), |_| {
                Some(room.id.clone())
            })
        });
        let room = known_room.or_else(|| {
            text.take(r"\b([a-z])[ -]?(\d{3})\b", |found| {
                Some(format!("{}{}", found[1].to_uppercase(), &found[2]))
            })
        });
        text.take(r"\d+ ?(people|persons|of us|个?人)|1:1", |_| Some(()));
        let date = match text.date(today) {
            Ok(None) if text.has(r"\b(that|same) day\b|那天|当天|同一天") => {
                last_day.map(Some).ok_or(())
            }
            date => date,
        };
        let date = date.inspect_err(|()| cues.unclear_date = true).unwrap_or_default();
        let mut minutes = text.minutes();
        let (mut earliest, mut latest) = text.part_of_day();
        let (after, before) = (
            text.has(r"after \d|from \d+(:\d+)? ?(pm|am)? on|点[以之]?后"),
            text.has(r"before \d|点[以之]?前"),
        );
        let start = match text.times() {
            Some((time, None)) if after || before => {
                (earliest, latest) =
                    if after { (Some(time), None) } else { (earliest, Some(time)) };
                None
            }
            Some((start, Some(end)))
                if cues.book
                    && minutes
                        .is_none_or(|minutes| minutes == end.duration_since(start).as_mins()) =>
            {
                minutes = Some(end.duration_since(start).as_mins());
                Some(start)
            }
            Some((start, Some(end))) => {
                (earliest, latest) = (Some(start), Some(end));
                None
            }
            times => times.map(|(start, _)| start),
        };
        // Only their calendars say whether people are free at a given time.
        cues.wants_a_slot &= start.is_none() || cues.rooms;
        // "A201 tomorrow at 2 with Mia" has no verb, but can only be a booking.
        let title = title(said);
        cues.book |= room.is_some()
            && start.is_some()
            && !people.is_empty()
            && !cues.is_aside
            && !cues.cancel
            && (notify || mood::is_only_details(&text, title.as_deref()));
        Self {
            chinese: said.contains(text::is_han),
            date,
            start,
            earliest,
            latest,
            minutes,
            room,
            people,
            title,
            meeting_id,
            notify,
            cues,
            ..Self::default()
        }
    }

    /// Whether it gives anything that a question could have asked for.
    pub fn has_details(&self) -> bool {
        self.date.is_some()
            || self.start.or(self.earliest).or(self.latest).is_some()
            || self.room.is_some()
            || !self.people.is_empty()
            || self.minutes.is_some()
            || self.meeting_id.is_some()
            || self.cues.ordinal.is_some()
    }

    /// These facts, with `earlier` ones filling the gaps.
    pub fn over(self, earlier: &Self) -> Self {
        let earlier = earlier.clone();
        let has_time = self.start.or(self.earliest).or(self.latest).is_some();
        let (start, earliest, latest) = if has_time {
            (self.start, self.earliest, self.latest)
        } else {
            (earlier.start, earlier.earliest, earlier.latest)
        };
        Self {
            chinese: self.chinese || earlier.chinese,
            date: self.date.or(earlier.date.filter(|_| !self.cues.unclear_date)),
            start,
            earliest,
            latest,
            minutes: self.minutes.or(earlier.minutes),
            room: self.room.or(earlier.room),
            people: if self.people.is_empty() { earlier.people } else { self.people },
            title: self.title.or(earlier.title),
            notify: self.notify || earlier.notify,
            ..self
        }
    }
}

/// Addresses, colleagues' names, and other capitalised names after "with", for the skill to judge.
fn people(said: &str, text: &mut Unread, office: &Office) -> Vec<String> {
    let mut people: Vec<String> = std::iter::from_fn(|| {
        text.take(r"[a-z0-9._+-]+@[a-z0-9-]+(\.[a-z0-9-]+)+", |found| Some(found[0].to_owned()))
    })
    .collect();
    let mut names: Vec<_> = office.people.iter().flat_map(|person| person.names()).collect();
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    for name in names {
        let (lower, edge) = (name.to_lowercase(), if name.is_ascii() { r"\b" } else { "" });
        while text.0.contains(&lower)
            && text.take(&format!("{edge}{}{edge}", regex::escape(&lower)), |_| Some(())).is_some()
        {
            if !people
                .iter()
                .any(|known| office.address_of(known).ok() == office.address_of(name).ok())
            {
                people.push(name.to_owned());
            }
        }
    }
    let strangers = regex(r"(?:\b[Ww]ith|^Is|[Nn]otify) ([A-Z][a-z]+)\b(?: and ([A-Z][a-z]+)\b)?");
    let strangers = strangers
        .captures_iter(said)
        .flat_map(|found| [found.get(1), found.get(2)])
        .flatten()
        .map(|name| name.as_str().to_owned());
    people.extend(strangers.filter(|name| {
        text.0.contains(&name.to_lowercase()) && !name.ends_with("day") && name != "Room"
    }));
    people
}

fn title(said: &str) -> Option<String> {
    let stop = r"(?: (?:with|w/|and|in|at|on|tomorrow|today|from|for|then)\b|[,.;?!]|$)";
    let sources = [
        r#"["“「]([^"”」]+)["”」]"#.to_owned(),
        format!(r"(?i)\b(?:about|titled|called|to discuss) (?:the |an? |our )?([a-z][a-z0-9 -]+?){stop}"),
        r"(?i)\b((?:design|code|sprint|budget|product|project|team|weekly|quarterly) )?(review|sync|retro|stand-?up|interview|planning|workshop|demo|kick-?off|brainstorm)\b".to_owned(),
        format!(r"(?i)\bfor (?:an?|the|our) ([a-z][a-z -]+?){stop}"),
        r"(?:主题[是为:：]?|讨论)\s*([^，。,；\s]+)".to_owned(),
        r"((?:设计|需求|代码|项目|产品|方案)?(?:评审|复盘|面试|周会|例会|培训))".to_owned(),
    ];
    let title = sources.iter().find_map(|source| {
        Some(
            regex(source)
                .captures(said)?
                .iter()
                .skip(1)
                .flatten()
                .map(|part| part.as_str())
                .collect::<String>(),
        )
        .filter(|title| {
            !title.contains("hour") && !["it", "this", "that"].contains(&title.as_str())
        })
    })?;
    let mut letters = title.chars();
    Some(letters.next()?.to_uppercase().chain(letters).collect())
}
