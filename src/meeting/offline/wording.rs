//! Puts results into sentences, in the language of the request.

use std::collections::BTreeSet;

use jiff::ToSpan;
use jiff::civil::{Date, DateTime, Time};
use serde_json::Value;

use super::details::{Details, Hour, THE_USER, WantedDay};
use super::grammar::unknown_names;
use super::sentence::Sentence;
use crate::meeting::BUILTINS;
use crate::meeting::agenda::UNREADABLE;
use crate::meeting::lookup::hours_on;
use crate::meeting::office::{Office, Person};
use crate::support::clock::{self, Clock};
use crate::support::text::{self, Language, plain};

macro_rules! say {
    ($voice:expr, $english:literal, $chinese:literal) => {
        if $voice.chinese { format!($chinese) } else { format!($english) }
    };
}
pub(super) use say;

#[derive(Clone, Copy)]
pub struct Voice<'a> {
    pub chinese: bool,
    pub office: &'a Office,
    pub clock: &'a Clock,
    /// The meeting skills that are not loaded.
    pub absent: &'a [&'a str],
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Voice<'_> {
    pub fn moment(self, time: &Value) -> DateTime {
        self.clock.read(&plain(time)).map(|time| time.datetime()).unwrap_or_default()
    }

    pub fn place(self, slot: &Value) -> Details {
        let start = self.moment(&slot["start_time"]);
        let (day, hour) = (WantedDay::Dates(start.date(), start.date()), Hour::Start(start.time()));
        Details {
            day: Some(day),
            hour: Some(hour),
            room: Some(plain(&slot["room_id"])),
            ..Details::default()
        }
    }

    pub fn addresses(self, people: &[String]) -> BTreeSet<String> {
        people
            .iter()
            .map(|who| self.office.address_of(who).unwrap_or_else(|_| who.clone()))
            .collect()
    }

    pub fn names(self, people: &Value) -> String {
        let name = |who: &Value| match plain(who) {
            who if [THE_USER, "myself"].contains(&who.as_str())
                || self.office.is_organizer(&who) =>
            {
                say!(self, "you", "你")
            }
            who => self.office.name_of(&self.office.address_of(&who).unwrap_or(who)).to_owned(),
        };
        Vec::from_iter(list(people).iter().map(name)).join(&say!(self, ", ", "、"))
    }

    fn days(self, (first, last): (Date, Date)) -> String {
        let language = if self.chinese { Language::Chinese } else { Language::English };
        let name = |date| clock::name_day_in(date, self.clock.now().date(), language);
        let (from, to) = (name(first), name(last));
        if first == last { from } else { say!(self, "{from} to {to}", "{from}至{to}") }
    }

    /// "Tue 4 Jun 14:00–15:00", for the part of it that falls on `day`, or on its first.
    fn when(self, item: &Value, day: Option<Date>) -> String {
        let [start, end] =
            ["start_time", "end_time"].map(|field| self.clock.read(&plain(&item[field])).ok());
        let Some(start) = start else { return plain(&item["start_time"]) };
        let day = day.unwrap_or(start.date());
        let hours =
            end.and_then(|end| hours_on(day, start.timestamp(), end.timestamp(), self.clock));
        format!(
            "{} {}",
            self.days((day, day)),
            hours.unwrap_or(start.strftime("%H:%M").to_string())
        )
    }

    fn row(self, item: &Value, day: Option<Date>) -> String {
        let [title, room, id] =
            ["title", "room_id", "meeting_id"].map(|field| item[field].as_str().map(text::squeeze));
        let place = room
            .zip(id.filter(|id| !id.starts_with("planned-")))
            .map(|(room, id)| format!(" ({room}, `{id}`)"));
        format!(
            "\n- {} {}{}",
            self.when(item, day),
            title.unwrap_or_default(),
            place.unwrap_or_default()
        )
    }

    pub fn has_skills(self) -> bool {
        self.absent.len() < BUILTINS.len()
    }

    pub fn abilities(self) -> String {
        if !self.absent.is_empty() {
            let names = self.absent.join("`, `");
            let absent = match self.has_skills() {
                true => {
                    say!(self, "and some are not loaded (`{names}`)", "其中 `{names}` 没有加载")
                }
                false => say!(self, "which are not loaded", "而它们没有加载"),
            };
            return say!(
                self,
                "I am a set of rules, not an LLM. I know only the meeting skills, {absent}. Choose a model with `/model`, or run a skill yourself with `/call`.",
                "我是一组规则，不是大模型。我只懂会议技能，{absent}。请用 `/model` 选择模型，或用 `/call` 自己调用技能。"
            );
        }
        say!(
            self,
            "I am a set of rules, not an LLM. I can find free rooms, show someone's calendar, and book, move, cancel or announce one meeting. For anything else, choose a model with `/model`.",
            "我是一组规则，不是大模型。我可以查空闲会议室、查日程，以及预订、改期、取消或通知单次会议。其他需求请用 `/model` 选择模型。"
        )
    }

    pub fn not_understood(self, words: &Sentence, whole: &Sentence) -> String {
        if !self.has_skills() {
            return say!(self, "I did nothing. ", "我什么都没有做。") + &self.abilities();
        }
        let (phrases, names) = (words.phrases(), unknown_names(whole));
        let quoted = text::clip(&phrases.join(&say!(self, "”, “", "”、“")), 200);
        // Beside other unknown words, a name may be anything, as in "book a flight to Paris".
        let are_names = phrases.iter().all(|phrase| names.contains(phrase));
        let why = match (words.has("Series"), words.has("Zone")) {
            (true, _) => say!(self, " I do not book a series.", "我不能预订重复会议。"),
            (_, true) => say!(self, " Give times on your own clock.", "请用你所在时区的时间。"),
            _ if are_names => say!(
                self,
                " The office has no such person or room. `/calendar` shows its people and rooms, and `skilldeck calendar office` names the file that lists them.",
                "办公室里没有这个人或这间会议室。`/calendar` 会列出人员和会议室，`skilldeck calendar office` 会给出名单所在的文件。"
            ),
            _ if words.has("NOUN") && whole.has("Book|Meet & About|NOUN (Kind|Meeting)") => {
                say!(
                    self,
                    " If that is the title, put it in quotation marks.",
                    "如果是会议主题，请加上引号。"
                )
            }
            _ => String::new(),
        };
        say!(
            self,
            "I did not understand “{quoted}”, so I did nothing.{why}\n\n",
            "我没有理解“{quoted}”，所以什么都没有做。{why}\n\n"
        ) + &self.abilities()
    }

    pub fn ask_for(self, wanted: &Details, has: [bool; 3]) -> Option<String> {
        let day = if wanted.day.is_some() {
            say!(self, "the exact date (such as 4 June)", "确切的日期（如6月4日）")
        } else {
            say!(self, "the day", "日期")
        };
        let hour = if wanted.hour.is_some() {
            say!(self, "the exact time (such as 14:00)", "确切的时间（如 14:00）")
        } else {
            say!(self, "the time", "开始时间")
        };
        let all = [day, hour, say!(self, "who is coming", "参会人")];
        let missing =
            Vec::from_iter(all.into_iter().zip(has).filter(|(_, has)| !has).map(|(part, _)| part));
        let (last, most) = missing.split_last()?;
        let (chinese, most) =
            (missing.join("、"), most.join(", ") + if most.is_empty() { "" } else { " and " });
        Some(say!(self, "Could you tell me {most}{last}?", "能告诉我{chinese}吗？"))
    }

    pub fn no_such_meeting(self, owner: &str, words: &[String], days: (Date, Date)) -> String {
        let (days, name, words) =
            (self.days(days), self.names(&Value::from([owner])), words.join(" "));
        let whose = if owner == THE_USER { "your own".to_owned() } else { format!("{name}'s") };
        let titled = match words.is_empty() {
            true => String::new(),
            false => say!(self, " with “{words}” in its title", "（标题含“{words}”）"),
        };
        say!(
            self,
            "I found no such meeting{titled}, so I did nothing. I looked only in {whose} calendar ({days}). For someone else's meeting, say whose it is and on which day.",
            "没有找到这样的会议{titled}，所以什么都没有做。我只查了{name}的日程（{days}）。如果是别人的会议，请说明是谁的、在哪天。"
        )
    }

    pub fn which_meeting(self, fitting: &[Value]) -> String {
        let lead = match fitting {
            [only] if only["meeting_id"].is_null() => say!(
                self,
                "That is in a calendar that I can only read:\n",
                "它在一个只读的日历里，我无法改动：\n"
            ),
            _ => say!(self, "Which meeting do you mean?\n", "你指的是哪个会议？\n"),
        };
        lead + &String::from_iter(fitting.iter().map(|item| self.row(item, None)))
    }

    pub fn failure(self, envelope: &Value, message: &str) -> String {
        let problems =
            String::from_iter(list(&envelope["problems"]).iter().map(|one| self.problem(one)));
        let others = String::from_iter((1..).zip(list(&envelope["details"]["alternatives"])).map(
            |(place, slot)| {
                format!("\n{place}. **{}** {}", plain(&slot["room_id"]), self.when(slot, None))
            },
        ));
        let owner =
            message.strip_prefix(UNREADABLE[0]).and_then(|rest| rest.split_once(UNREADABLE[1]));
        let cause = match (owner, plain(&envelope["error_code"]).as_str()) {
            (Some((owner, _)), _) => format!("读不到{owner}的日历，无法确定是否空闲"),
            (_, "NOT_FOUND") => "找不到这个会议".into(),
            (_, "CONFLICT") => "会议室已被占用，或会议已经取消".into(),
            (_, code) => format!("`{code}`，原因见上面的调用结果"),
        };
        if !problems.is_empty() {
            say!(
                self,
                "That was refused. What should I use instead?{problems}",
                "请求被拒绝了，要改成什么？{problems}"
            )
        } else if !others.is_empty() {
            say!(
                self,
                "That room is taken then. Which of these would do?\n{others}",
                "那间会议室届时已被占用。下面哪个可以？\n{others}"
            )
        } else if envelope["outcome_unknown"] == true {
            say!(
                self,
                "No reply came back, so I cannot tell whether that happened. I have not sent it again.",
                "没有收到回复，无法确定是否已经完成。我没有重发。"
            )
        } else if message.starts_with("The user declined") {
            say!(
                self,
                "You declined that call, so it did not run.",
                "你拒绝了这次调用，它没有执行。"
            )
        } else {
            say!(self, "That did not work. {message}", "没有成功：{cause}。")
        }
    }

    fn problem(self, problem: &Value) -> String {
        let [field, message, expected] =
            ["field", "message", "expected"].map(|key| plain(&problem[key]));
        let rule = match field.as_str() {
            "duration_minutes" => "时长须在15到240分钟之间",
            "date" | "start_time" => "这个时间已经过去，或者不存在",
            _ if field.contains("attendee") => "每个人须是办公室里唯一的一位，且不能重复",
            _ => "这个值不可用",
        };
        say!(self, "\n- `{field}`: {message} (expected {expected})", "\n- `{field}`：{rule}")
    }

    pub fn slots(self, data: &Value, wanted: &Details) -> String {
        let (day, minutes) =
            (self.days(wanted.days().unwrap_or_default()), wanted.minutes.unwrap_or(60));
        let (known, outside): (Vec<_>, Vec<_>) =
            wanted.people.iter().map(|who| Value::from(who.as_str())).partition(|who| {
                self.office
                    .address_of(&plain(who))
                    .ok()
                    .is_none_or(|address| self.office.has_calendar_of(&address))
            });
        let [known, outside] = [known, outside].map(|people| self.names(&people.into()));
        let mut notes = String::new();
        if !known.is_empty() {
            notes += &say!(
                self,
                " Times when {known} cannot come are left out.",
                "已排除{known}没空的时间。"
            );
        }
        if !outside.is_empty() {
            notes +=
                &say!(self, " The calendar of {outside} is unknown.", "看不到{outside}的日历。");
        }
        if let Some(seats) = wanted.seats {
            notes += &say!(
                self,
                " Rooms with fewer than {seats} seats are left out.",
                "已排除坐不下{seats}人的会议室。"
            );
        }
        if wanted.date().is_some_and(|date| !self.office.is_working_day(date)) {
            notes += &say!(self, " It is not a working day.", "这天不是工作日。");
        }
        let rooms = data["free_by_room"].as_object().into_iter().flatten();
        let rows = String::from_iter(
            rooms.map(|(room, times)| format!("\n- **{room}** {}", plain(times))),
        );
        match data["total_count"].as_u64().unwrap_or_default() {
            0 => say!(
                self,
                "I found no slot of {minutes} minutes that fits, on {day}.{notes} Which other room or time would do?",
                "{day}没有找到符合条件的{minutes}分钟时段。{notes}要换会议室还是换时间？"
            ),
            1 => say!(
                self,
                "Free on {day}.{notes}\n{rows}\n\nShall I book it?",
                "{day}空闲。{notes}\n{rows}\n\n要预订吗？"
            ),
            _ => say!(
                self,
                "Free for {minutes} minutes or more on {day}.{notes}\n{rows}\n\nName a room or a time to narrow the list, or ask me to book one.",
                "{day}能用{minutes}分钟以上的会议室。{notes}\n{rows}\n\n可以指定会议室或时间来缩小范围，或者让我预订其中一个。"
            ),
        }
    }

    /// The answer, and the meetings that it lists.
    pub fn schedule(
        self,
        who: &str,
        items: &[Value],
        days: (Date, Date),
        wanted: &Details,
    ) -> (String, Vec<Value>) {
        let (from, to) = wanted.window(1);
        let bounds = |day: Date| {
            (day.to_datetime(from.unwrap_or(Time::MIN)), day.to_datetime(to.unwrap_or(Time::MAX)))
        };
        let (mut rows, mut shown) = (String::new(), Vec::new());
        for day in days.0.series(1.day()).take_while(|day| *day <= days.1) {
            let (start, end) = bounds(day);
            for item in items.iter().filter(|item| {
                self.moment(&item["start_time"]) < end && start < self.moment(&item["end_time"])
            }) {
                rows += &self.row(item, Some(day));
                shown.push(item.clone());
            }
        }
        let [from, to] = [from, to].map(|time| time.map(|time| time.strftime("%H:%M").to_string()));
        let hours = match (from, to) {
            (Some(at), _) if wanted.start().is_some() && wanted.minutes.is_none() => {
                say!(self, " at {at}", " {at} ")
            }
            (None, None) => String::new(),
            (from, to) => {
                format!(" {}–{} ", from.unwrap_or("00:00".into()), to.unwrap_or("24:00".into()))
            }
        };
        let (name, period) = (self.names(&Value::from([who])), self.days(days));
        let subject = if who == THE_USER { "You are".to_owned() } else { format!("{who} is") };
        let address = self.office.address_of(who).unwrap_or(self.office.organizer.clone());
        let start = self
            .clock
            .zone()
            .to_timestamp(bounds(days.0).0)
            .ok()
            .filter(|_| wanted.start().is_some());
        let is_off = start.is_some_and(|start| {
            !self.office.is_in_hours(&address, start, start + 1.minute(), self.clock)
        });
        let note = if is_off {
            say!(self, " That is outside working hours for {name}.", "这不在{name}的工作时间内。")
        } else {
            String::new()
        };
        let (english, count) = (hours.trim_end(), shown.len());
        let lead = if shown.is_empty() {
            say!(
                self,
                "{subject} **free**{english} ({period}).",
                "{name}在{period}{hours}**没有安排**。"
            )
        } else if wanted.start().is_some() && days.0 == days.1 {
            say!(
                self,
                "{subject} **busy**{english} ({period}).",
                "{name}在{period}{hours}**没空**。"
            )
        } else {
            say!(
                self,
                "{subject} busy at these times ({period}{english}):",
                "{name}在{period}{hours}有{count}项安排："
            )
        };
        (format!("{lead}{note}\n{rows}").trim_end().to_owned(), shown)
    }

    pub fn booked(self, booking: &Value, data: &Value) -> String {
        let [title, room] = ["title", "room_id"].map(|field| plain(&booking[field]));
        let (id, when, people) = (
            plain(&data["meeting_id"]),
            self.when(booking, None),
            self.names(&booking["attendees"]),
        );
        let text = say!(
            self,
            "Booked **{room}** on {when} for “{title}” with {people} (`{id}`).",
            "已预订 **{room}**，{when}，“{title}”，参会人：{people}（`{id}`）。"
        );
        self.outcome(data, text + &self.remarks(data))
    }

    pub fn meeting(self, data: &Value) -> String {
        let [id, title, room] = ["meeting_id", "title", "room_id"].map(|field| plain(&data[field]));
        let (when, people) = (self.when(data, None), self.names(&data["attendees"]));
        say!(
            self,
            "“{title}” (`{id}`): **{room}**, {when}, with {people}.",
            "“{title}”（`{id}`）：**{room}**，{when}，参会人：{people}。"
        ) + &self.remarks(data)
    }

    fn remarks(self, data: &Value) -> String {
        match (data["warning"].as_str(), data["status"].as_str()) {
            (_, Some("CANCELLED")) => say!(self, " It is cancelled.", "该会议已取消。"),
            (Some(warning), _) if self.chinese => self.warning_in_chinese(warning),
            (Some(warning), _) => format!(" Note: {warning}"),
            (_, Some("PENDING")) => say!(self, " The room needs approval.", "该会议室还需要审批。"),
            _ => String::new(),
        }
    }

    /// Translates each sentence that `booking::warnings` can write.
    fn warning_in_chinese(self, warning: &str) -> String {
        let general = [
            ("You are busy", "你在这个时间另有安排"),
            (" seat", "会议室的座位不够"),
            ("outside working hours", "这不在工作时间内"),
            ("needs approval", "该会议室还需要审批"),
        ];
        let personal = self.office.people.iter().flat_map(|Person { name, .. }| {
            [
                (format!("{name} is busy"), format!("{name}在这个时间另有安排")),
                (format!("outside {name}'s"), format!("这不在{name}的工作时间内")),
            ]
        });
        let all =
            personal.chain(general.map(|(english, chinese)| (english.into(), chinese.into())));
        let found = all.filter(|(english, _)| warning.contains(english));
        format!("注意：{}。", Vec::from_iter(found.map(|(_, chinese)| chinese)).join("；"))
    }

    pub fn notified(self, data: &Value) -> String {
        let with = |status: &str| {
            self.names(
                &list(&data["recipients"])
                    .iter()
                    .filter(|one| one["status"] == status && one["earlier"] != true)
                    .map(|one| one["to"].clone())
                    .collect(),
            )
        };
        let chinese = match (with("sent"), with("stored")) {
            (mailed, _) if !mailed.is_empty() => format!("已发邮件通知{mailed}。"),
            (_, stored) if !stored.is_empty() => {
                format!("给{stored}的通知已写入本地发件箱；没有配置邮件服务器，所以没有真正发出。")
            }
            _ => "大家都已收到过通知，没有再发。".to_owned(),
        };
        self.outcome(data, if self.chinese { chinese } else { plain(&data["summary"]) })
    }

    /// What was `done` or, in a dry run, only planned.
    pub fn outcome(self, data: &Value, done: String) -> String {
        let planned =
            |effect| say!(self, "Planned, not done: {effect}.", "这一步已列入计划，尚未执行。");
        data["effect"].as_str().map_or(done, planned)
    }

    pub fn fields(self, skill: &str, data: &Value) -> String {
        let row = |(name, value): (&String, &Value)| {
            format!("\n- {name}: {}", text::clip(&text::squeeze(&plain(value)), 300))
        };
        let rows = data
            .as_object()
            .map_or(format!(" {}", plain(data)), |all| all.iter().map(row).collect());
        self.outcome(data, say!(self, "`{skill}` returned:{rows}", "`{skill}` 返回：{rows}"))
    }
}
