//! Decides the next call, or the answer, from the request and the results so far.

use std::sync::Arc;

use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, ToSpan};
use serde_json::{Value, json};

use super::details::{Details, Hour, THE_USER, WantedDay};
use super::grammar::{self, Dialogue, Goal, ParsedRequest};
use super::sentence::Sentence;
use super::wording::{Voice, list, say};
use crate::meeting::BUILTINS;
use crate::skill::Skill;
use crate::support::text::{is_han, plain, squeeze};
use crate::trace::Routing;
use crate::wire::{Message, ToolCall};

/// How far ahead to look for a meeting whose day is not named.
const DAYS_AHEAD: i32 = 31;

pub enum NextMove {
    Call(String, Value),
    Say(String),
}

/// Each task is straight-line code that runs again from its start for every reply, and reuses the
/// results so far. `Err` stops it at a call that has no result yet, or at something that it must say.
type Flow<T> = Result<T, NextMove>;

pub struct Responder<'a> {
    pub context: Dialogue,
    pub voice: Voice<'a>,
    pub offered: Vec<Arc<Skill>>,
    pub routing: &'a Routing,
    /// The turn's messages that this pass has not used yet.
    pub messages: &'a [Message],
    pub said: Vec<String>,
}

impl Responder<'_> {
    pub fn next_move(&mut self, sentence: &Sentence) -> NextMove {
        let outcome =
            match grammar::parse(sentence, self.voice.clock.now().datetime(), &self.context) {
                Ok(request) if request.goal == Goal::Help => Ok(self.voice.abilities()),
                Ok(request) if self.voice.has_skills() => self.work(request),
                Ok(_) => self.other_skill(sentence, sentence),
                Err(unknown) => self.other_skill(sentence, &unknown),
            };
        match outcome {
            Ok(last) | Err(NextMove::Say(last)) => self.said.push(last),
            Err(call) => return call,
        }
        NextMove::Say(self.said.join("\n\n").trim().to_owned())
    }

    fn work(&mut self, mut request: ParsedRequest) -> Flow<String> {
        let voice = self.voice;
        if request.goal == Goal::SlotsOrSchedule {
            let first =
                self.routing.offered().find(|one| BUILTINS[..2].contains(&one.name.as_str()));
            let is_slots = first.is_some_and(|first| first.name == "get_free_slots");
            request.goal = if is_slots { Goal::Slots } else { Goal::Schedule };
        }
        if request.goal == Goal::Undo {
            return Ok(say!(
                voice,
                "I cannot undo, so I did nothing. I can cancel or move a booked meeting: say “cancel it”, or “move it to Friday at 10”.",
                "我不能撤销操作，所以什么都没有做。已订的会议可以取消或改期：请说“取消它”或“改到周五十点”。"
            ));
        }
        // Ask about a name that fits several people. The answer replaces the whole list of names.
        let namesakes =
            |name: &String| voice.office.address_of(name).err().filter(|all| all.len() > 1);
        let unclear = request.wanted.people.iter().chain(&request.which.people).find_map(namesakes);
        let is_settled =
            request.wanted.people.len() + request.which.people.len() == 1 || unclear.is_none();
        self.context.date = request.wanted.date().or(self.context.date);
        self.context.asked_which = unclear.is_some() && !request.which.people.is_empty();
        (self.context.open, self.context.choices) = (Some(request.clone()), Vec::new());
        if let Some(people) = unclear {
            let names = Vec::from_iter(people.iter().map(|person| person.name.as_str()));
            let (english, chinese) = (names.join(" or "), names.join("还是"));
            let rest = if is_settled {
                String::new()
            } else {
                say!(voice, " Please name everyone again.", "请把所有人再说一遍。")
            };
            return Ok(say!(voice, "Do you mean {english}?{rest}", "你指的是{chinese}？{rest}"));
        }
        match request.goal {
            Goal::Slots => self.list_slots(&request.wanted),
            Goal::Schedule => self.show_schedules(&request.wanted),
            Goal::Book => self.book(request),
            Goal::Describe | Goal::Change | Goal::Cancel | Goal::Notify => {
                self.act_on_meeting(&request)
            }
            _ => {
                self.context.open = None;
                Ok(say!(voice, "All right, I will not do that.", "好的，不处理了。"))
            }
        }
    }

    /// Another skill is called only if it needs no arguments, and its own text has all that was said.
    fn other_skill(&mut self, sentence: &Sentence, unknown: &Sentence) -> Flow<String> {
        // What was not understood may have changed the subject, unless it is one slip in an answer.
        if !sentence.has("^(Unknown|Topic)$") {
            self.context = Dialogue { chinese: self.context.chinese, ..Dialogue::default() };
        }
        let refusal = self.voice.not_understood(unknown, sentence);
        let first =
            self.routing.offered().next().filter(|first| !BUILTINS.contains(&first.name.as_str()));
        let skill = first
            .and_then(|first| self.offered.iter().find(|skill| skill.name == first.name.as_str()));
        let Some((first, skill)) =
            first.zip(skill.cloned()).filter(|(first, _)| !first.matched.is_empty())
        else {
            return Ok(refusal);
        };
        let mut rest = sentence.clone();
        rest.take_all("Polite|Filler|Article|Break|Me|My|Own|All|Event");
        if !skill.is_write() {
            rest.take_all("Ask|Query|Look|Have");
        }
        let is_matched = |(at, c): (usize, char), phrase: &str| {
            !c.is_alphanumeric()
                || first.matched.iter().any(|word| {
                    phrase
                        .match_indices(word)
                        .any(|(start, _)| (start..start + word.len()).contains(&at))
                })
        };
        let is_covered = rest
            .phrases()
            .iter()
            .map(|phrase| phrase.to_lowercase())
            .all(|phrase| phrase.char_indices().all(|letter| is_matched(letter, &phrase)));
        let name = &skill.name;
        if !is_covered
            || rest.has("Not|If")
            || skill.properties().any(|(name, _)| skill.is_required(name))
        {
            return Ok(refusal
                + &say!(
                    self.voice,
                    " `{name}` ranks first: try `/call {name}`.",
                    "`{name}` 排在第一，可以试试 `/call {name}`。"
                ));
        }
        let data = self.call(name, json!({}))?;
        Ok(self.voice.fields(name, &data))
    }

    /// The arguments and the envelope of the next call, which is made if it has not been.
    fn attempt(&mut self, skill: &str, mut arguments: Value) -> Flow<(Value, Value)> {
        if let [_, Message::Assistant(reply), Message::Tool { result, .. }, ..] = self.messages {
            self.messages = &self.messages[2..];
            let sent = reply.calls.first().map(ToolCall::arguments_value).unwrap_or_default();
            return Ok((
                result.get("edited_arguments").cloned().unwrap_or(sent),
                Value::clone(result),
            ));
        }
        let offered = self.offered.iter().find(|offered| offered.name == skill);
        let name = offered
            .map(|skill| skill.wire_name.as_str())
            .or((skill == "read_more").then_some(skill));
        let absent = say!(
            self.voice,
            "I need `{skill}` for that, and it is not on offer.",
            "这需要 `{skill}`，但它不在可用技能中。"
        );
        let is_given = |_: &String, value: &mut Value| !value.is_null() && *value != json!([]);
        arguments.as_object_mut().into_iter().for_each(|fields| fields.retain(is_given));
        Err(name.map_or(NextMove::Say(absent), |name| NextMove::Call(name.into(), arguments)))
    }

    fn succeed(&mut self, envelope: &Value) -> Flow<Value> {
        if envelope["status"] != "error" {
            return Ok(envelope["data"].clone());
        }
        let others = list(&envelope["details"]["alternatives"]);
        let choice = |slot: &Value| self.voice.place(slot);
        self.context.choices = others.iter().map(choice).collect();
        // Only a fault in what the user said is worth waiting for a correction.
        self.context.open.take_if(|_| envelope.get("problems").is_none() && others.is_empty());
        // A skill's advice on its errors is for a model, and not to be read out.
        let message = envelope["message"].as_str().unwrap_or_default();
        let mut advice = self.offered.iter().flat_map(|skill| skill.on_error.values());
        let cause = advice.find_map(|advice| message.strip_suffix(advice)).unwrap_or(message);
        Err(NextMove::Say(self.voice.failure(envelope, cause.trim_end())))
    }

    fn call(&mut self, skill: &str, arguments: Value) -> Flow<Value> {
        let (_, envelope) = self.attempt(skill, arguments)?;
        self.succeed(&envelope)
    }

    /// All of a person's meetings. If the result was shortened, `read_more` fetches the rest.
    fn schedule(&mut self, who: &str, (first, last): (Date, Date)) -> Flow<Vec<Value>> {
        let days = Some((last - first).get_days() + 1).filter(|days| *days > 1);
        let query = json!({"attendee": who, "date": first, "days": days});
        let (_, envelope) = self.attempt("get_attendee_schedule", query)?;
        let mut items = list(&self.succeed(&envelope)?["items"]).to_vec();
        while envelope["data"]["total_count"].as_u64() > Some(items.len() as u64) {
            let more =
                json!({"result_id": envelope["result_id"], "offset": items.len(), "limit": 200});
            items.extend_from_slice(list(&self.call("read_more", more)?["items"]));
        }
        Ok(items)
    }

    /// Asks for what is missing of the day, the time and the people, in that order.
    fn require(&self, wanted: &Details, has: [bool; 3]) -> Flow<()> {
        let has_hour = has[1] && wanted.hour != Some(Hour::Unclear);
        self.voice
            .ask_for(wanted, [has[0], has_hour, has[2]])
            .map_or(Ok(()), |question| Err(NextMove::Say(question)))
    }

    fn find_slots(&mut self, wanted: &Details) -> Flow<Value> {
        let start = wanted.date().map(|date| date.to_datetime(wanted.start().unwrap_or(Time::MAX)));
        if start < Some(self.voice.clock.now().datetime()) {
            return Err(NextMove::Say(say!(
                self.voice,
                "That has passed. Which day and time do you mean?",
                "这个时间已经过了。要哪天几点？"
            )));
        }
        let (earliest, latest) = wanted.window(60);
        // The skill stops at closing time, unless it is given an end.
        let is_late = earliest >= Some(self.voice.office.hours.close);
        let latest = latest.or(is_late.then_some(Time::MAX));
        let [earliest, latest] =
            [earliest, latest].map(|time| time.map(|time| time.strftime("%H:%M").to_string()));
        let Details { minutes, room, people, seats, .. } = wanted;
        self.call(
            "get_free_slots",
            json!({
                "date": wanted.date(), "duration_minutes": minutes, "room_id": room,
                "earliest": earliest, "latest": latest, "attendees": people, "seats": seats,
            }),
        )
    }

    fn list_slots(&mut self, wanted: &Details) -> Flow<String> {
        self.require(wanted, [wanted.date().is_some(), true, true])?;
        let earlier = self.context.meeting_id.take();
        let free = self.find_slots(wanted)?;
        let choice = |(room, times): (&String, &Value)| Details {
            room: Some(room.clone()),
            hour: plain(times).get(..5).and_then(|start| start.parse().ok()).map(Hour::Start),
            ..Details::default()
        };
        self.context.meeting_id = earlier;
        self.context.choices =
            free["free_by_room"].as_object().into_iter().flatten().map(choice).collect();
        Ok(self.voice.slots(&free, wanted))
    }

    fn show_schedules(&mut self, wanted: &Details) -> Flow<String> {
        let today = Some(self.voice.clock.now().date())
            .filter(|_| wanted.day.is_none() && wanted.people == [THE_USER]);
        let days = wanted.days().or(today.zip(today));
        self.require(wanted, [days.is_some(), true, !wanted.people.is_empty()])?;
        for who in &wanted.people {
            let items = self.schedule(who, days.unwrap_or_default())?;
            let (text, shown) = self.voice.schedule(who, &items, days.unwrap_or_default(), wanted);
            self.said.push(text);
            // "It" now means the user's own meeting if that was the only one listed, and otherwise none.
            if !shown.is_empty() {
                let own = if wanted.people == [THE_USER] { &shown[..] } else { &[] };
                self.offer(own);
                let only = self.context.choices.first().filter(|_| own.len() == 1);
                self.context.meeting_id = only.and_then(|only| only.id.clone());
            }
        }
        let voice = self.voice;
        Ok(match today {
            Some(_) => say!(
                voice,
                "That is only today. For more, name a day or say “this week”.",
                "以上只是今天的。要看更多，请说日期或“这周”。"
            ),
            None => String::new(),
        })
    }

    fn offer(&mut self, meetings: &[Value]) {
        let choice = |item: &Value| {
            Some(Details { id: Some(item["meeting_id"].as_str()?.into()), ..Details::default() })
        };
        self.context.choices =
            meetings.iter().map(choice).collect::<Option<_>>().unwrap_or_default();
    }

    fn book(&mut self, mut request: ParsedRequest) -> Flow<String> {
        self.context.meeting_id = None;
        request.wanted.people.retain(|name| name != THE_USER);
        if request.wanted.people.is_empty() {
            request.wanted.people = request.told.clone().unwrap_or_default();
        }
        let (voice, wanted) = (self.voice, &request.wanted);
        self.require(
            wanted,
            [wanted.date().is_some(), wanted.hour.is_some(), !wanted.people.is_empty()],
        )?;
        self.check_audience(&request, &wanted.people)?;
        // If the user named the time, book it even if someone is busy. Otherwise it must suit everyone.
        let mut query = wanted.clone();
        query.people.push(THE_USER.into());
        query.seats =
            wanted.seats.or(Some(query.people.len() as u32).filter(|_| wanted.room.is_none()));
        query.people.retain(|name| wanted.start().is_none() && name != "myself");
        let free = self.find_slots(&query)?;
        let slot = match (wanted.date().zip(wanted.start()), &wanted.room, wanted.seats) {
            (Some((date, start)), Some(room), None) => {
                json!({"room_id": room, "start_time": stamp(date.to_datetime(start))})
            }
            _ => free["items"]
                .get(0)
                .cloned()
                .ok_or_else(|| NextMove::Say(voice.slots(&free, &query)))?,
        };
        let mut title = wanted.title.clone().unwrap_or_else(|| say!(voice, "Meeting", "会议"));
        title.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        let (booking, envelope) = self.attempt(
            "create_meeting",
            json!({
                "title": title, "start_time": slot["start_time"], "room_id": slot["room_id"],
                "attendees": wanted.people, "duration_minutes": wanted.minutes,
            }),
        )?;
        let booked = self.succeed(&envelope)?;
        self.said.push(voice.booked(&booking, &booked));
        self.then_notify(&request, &plain(&booked["meeting_id"]))
    }

    fn act_on_meeting(&mut self, request: &ParsedRequest) -> Flow<String> {
        let (voice, wanted, id) = (self.voice, &request.wanted, self.locate(request)?);
        self.context.meeting_id = Some(id.clone());
        self.context.open.iter_mut().for_each(|open| open.which.id = Some(id.clone()));
        let moves =
            wanted.day.is_some() || wanted.hour.is_some() || request.shift_minutes.is_some();
        let tells_some =
            request.tells_one || request.told.as_ref().is_some_and(|told| !told.is_empty());
        let mut meeting = Value::Null;
        if moves || tells_some || request.goal == Goal::Describe {
            meeting = self.call("get_meeting_details", json!({"meeting_id": id}))?;
            let people =
                list(&meeting["attendees"]).iter().map(plain).chain(request.joining.clone());
            self.check_audience(request, &Vec::from_iter(people))?;
        }
        match request.goal {
            Goal::Describe => self.said.push(voice.meeting(&meeting)),
            Goal::Cancel => {
                let cancelled = self.call("cancel_meeting", json!({"meeting_id": id}))?;
                self.said.push(
                    voice.outcome(&cancelled, say!(voice, "Cancelled {id}.", "已取消 {id}。")),
                );
            }
            Goal::Change => {
                let is_blank = *wanted == Details::default()
                    && !moves
                    && request.joining.len() + request.leaving.len() == 0;
                if is_blank || wanted.seats.is_some() {
                    self.context.open.iter_mut().for_each(|open| open.wanted.seats = None);
                    return Ok(say!(
                        voice,
                        "What day, start, length or room should `{id}` have?",
                        "`{id}` 要改成哪天、几点、多长时间或哪间会议室？"
                    ));
                }
                let start = moves
                    .then(|| self.new_start(request, voice.moment(&meeting["start_time"])))
                    .transpose()?;
                let changed = self.call("update_meeting", json!({
                    "meeting_id": id, "start_time": start, "duration_minutes": wanted.minutes, "room_id": wanted.room,
                    "title": wanted.title, "add_attendees": request.joining, "remove_attendees": request.leaving,
                }))?;
                self.said.push(voice.outcome(
                    &changed,
                    say!(voice, "Changed. ", "已修改。") + &voice.meeting(&changed),
                ));
            }
            _ => {}
        }
        self.then_notify(request, &id)
    }

    fn new_start(&self, request: &ParsedRequest, old: DateTime) -> Flow<String> {
        let (wanted, old_monday) =
            (&request.wanted, old.date() - old.weekday().to_monday_zero_offset().days());
        let date = match wanted.day {
            None => Some(old.date()),
            Some(WantedDay::Named(date)) if date < old_monday => None,
            _ => wanted.date(),
        };
        let start = if wanted.hour.is_some() { wanted.start() } else { Some(old.time()) };
        self.require(wanted, [date.is_some(), start.is_some(), true])?;
        let shift = SignedDuration::from_mins(request.shift_minutes.unwrap_or_default());
        Ok(stamp(
            date.unwrap_or_default().to_datetime(start.unwrap_or_default()).saturating_add(shift),
        ))
    }

    /// A notice goes to every attendee, so one that is meant for some of them is not sent.
    fn check_audience(&mut self, request: &ParsedRequest, attendees: &[String]) -> Flow<()> {
        let told = request.told.clone().unwrap_or_default();
        let [told, all] = [&told, attendees].map(|people| self.voice.addresses(people));
        if told.is_empty() && (!request.tells_one || all.len() == 1) || told == all {
            return Ok(());
        }
        let (voice, names) = (self.voice, self.voice.names(&json!(attendees)));
        self.context.open = None;
        Err(NextMove::Say(say!(
            voice,
            "I can only notify all the attendees ({names}), so I did nothing. Ask again with “notify everyone”, or without a notice.",
            "通知只能发给全部参会人（{names}），所以我什么都没有做。请改用“通知大家”再说一遍，或者不发通知。"
        )))
    }

    fn then_notify(&mut self, request: &ParsedRequest, id: &str) -> Flow<String> {
        (self.context.meeting_id, self.context.open) = (Some(id.to_owned()), None);
        let sent = request
            .told
            .is_some()
            .then(|| self.call("notify_attendees", json!({"meeting_id": id})));
        Ok(sent.transpose()?.map(|sent| self.voice.notified(&sent)).unwrap_or_default())
    }

    /// The meeting that is meant: the one last spoken of, or the only one that fits all that was said.
    fn locate(&mut self, request: &ParsedRequest) -> Flow<String> {
        let (voice, which) = (self.voice, &request.which);
        let is_bare = Details { id: None, ..which.clone() } == Details::default()
            && request.title_words.is_empty();
        let last = self.context.meeting_id.clone().filter(|_| is_bare && !request.is_mine);
        if let Some(id) = which.id.clone().filter(|_| request.title_words.is_empty()).or(last) {
            return Ok(id);
        }
        (self.context.meeting_id, self.context.asked_which) = (None, true);
        self.require(which, [which.day != Some(WantedDay::Unclear), true, true])?;
        let today = voice.clock.now().date();
        let days = which.days().unwrap_or((today, today.saturating_add((DAYS_AHEAD - 1).days())));
        let owner = which.people.first().filter(|_| request.is_theirs && which.day.is_some());
        let owner = owner.map_or(THE_USER, String::as_str);
        let mut fitting = self.schedule(owner, days)?;
        let words = Vec::from_iter(
            request.title_words.iter().chain(&which.title).map(|word| word.to_lowercase()),
        );
        fitting.retain(|item| {
            let (start, end) = (voice.moment(&item["start_time"]), voice.moment(&item["end_time"]));
            let (title, (earliest, latest)) =
                (plain(&item["title"]).to_lowercase(), which.window(1));
            let attendees =
                voice.addresses(&Vec::from_iter(list(&item["attendees"]).iter().map(plain)));
            (which.day.is_some() || end > voice.clock.now().datetime())
                && (earliest.unwrap_or(Time::MIN)..latest.unwrap_or(Time::MAX))
                    .contains(&start.time())
                && which.start().is_none_or(|named| named == start.time())
                && which
                    .minutes
                    .is_none_or(|minutes| end.duration_since(start).as_mins() == minutes)
                && which.room.as_ref().is_none_or(|room| item["room_id"] == *room)
                && which
                    .id
                    .as_ref()
                    .is_none_or(|id| plain(&item["meeting_id"]).eq_ignore_ascii_case(id))
                && voice.addresses(&which.people).is_subset(&attendees)
                && words.iter().all(|word| spaced(&title).contains(&spaced(word)))
        });
        if let [only] = &fitting[..]
            && let Some(id) = only["meeting_id"].as_str().filter(|_| !is_bare || request.is_mine)
        {
            self.context.asked_which = false;
            return Ok(id.to_owned());
        }
        self.offer(&fitting);
        if fitting.is_empty() {
            (self.context.open, self.context.asked_which) = (None, false);
            return Err(NextMove::Say(voice.no_such_meeting(owner, &words, days)));
        }
        Err(NextMove::Say(voice.which_meeting(&fitting)))
    }
}

/// With a space around each word, so that "view" is not found in "review".
fn spaced(text: &str) -> String {
    let letter = |c: char| match c {
        _ if is_han(c) => format!(" {c} "),
        _ => if c.is_alphanumeric() { c } else { ' ' }.to_string(),
    };
    format!(" {} ", squeeze(&String::from_iter(text.chars().map(letter))))
}

fn stamp(time: DateTime) -> String {
    time.strftime("%Y-%m-%dT%H:%M").to_string()
}
