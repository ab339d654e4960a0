//! Decides the next call, or the answer, from the facts and the results so far.

use jiff::civil::Date;
use serde_json::{Value, json};

use super::facts::Facts;
use super::wording::{THE_USER, Voice, clock_time};
use crate::meeting::BUILTINS;
use crate::skill::Skill;
use crate::support::text;
use crate::trace::Routing;

pub struct PastCall {
    pub skill: String,
    pub arguments: Value,
    pub envelope: Value,
}

pub enum Move {
    Call(String, Value),
    Say(String),
}

pub struct Policy<'a> {
    pub facts: Facts,
    earlier: Facts,
    offered: Vec<&'a Skill>,
    routing: &'a Routing,
    past_calls: Vec<PastCall>,
    /// How many of the past_calls this pass over the turn has used.
    used: usize,
    voice: Voice,
    said: Vec<String>,
}

/// A task reads like straight-line code, and is run from its top for every reply. `Err` is where it
/// stops this time: at a call that has no result yet, or at something that it must say.
type Flow<T> = Result<T, Move>;

impl<'a> Policy<'a> {
    pub fn new(
        mut facts: Facts,
        earlier: Facts,
        offered: Vec<&'a Skill>,
        routing: &'a Routing,
        past_calls: Vec<PastCall>,
        today: Date,
    ) -> Self {
        // "Shall I book one?" "Yes."
        if facts.cues.agree && !earlier.shown.is_empty() {
            facts.cues.ordinal = Some(0);
        }
        Self {
            voice: Voice { chinese: facts.chinese, today },
            facts,
            earlier,
            offered,
            routing,
            past_calls,
            used: 0,
            said: Vec::new(),
        }
    }

    pub fn next_move(&mut self) -> Move {
        let outcome = self.work();
        self.facts.meeting_id = self.facts.meeting_id.take().or(self.earlier.meeting_id.take());
        match outcome {
            Err(Move::Say(last)) => self.said.push(last),
            Err(call) => return call,
            Ok(()) => self.facts.waiting = None,
        }
        Move::Say(self.said.join("\n\n"))
    }

    fn work(&mut self) -> Flow<()> {
        if self.facts.cues.drop_it && self.earlier.waiting.is_some() && !self.facts.has_details() {
            self.said.push(self.voice.pick("All right, I have left it.", "好的，不处理了。"));
            return Ok(());
        }
        if self.facts.cues.forbids {
            self.said.push(
                self.voice.pick("All right. I have changed nothing.", "好的，我没有做任何改动。"),
            );
            return Ok(());
        }
        if self.facts.cues.agree && self.earlier.found_nothing {
            self.facts = Facts {
                start: None,
                earliest: None,
                latest: None,
                found_nothing: false,
                ..self.earlier.clone()
            };
            self.voice.chinese = self.facts.chinese;
            return self.list_slots();
        }
        let Some(goal) = self.goal() else { return Err(Move::Say(self.voice.not_understood())) };
        if self.earlier.waiting.as_ref() == Some(&goal)
            || goal == "create_meeting" && !self.earlier.shown.is_empty()
        {
            self.facts = self.facts.clone().over(&self.earlier);
            self.voice.chinese = self.facts.chinese;
        }
        self.facts.waiting = Some(goal.clone());
        match goal.as_str() {
            "get_free_slots" => self.list_slots(),
            "get_attendee_schedule" => self.show_schedules(),
            "create_meeting" => self.book(),
            "update_meeting" => self.update(),
            "cancel_meeting" => self.cancel(),
            "notify_attendees" => self.locate().and_then(|id| self.notify(&id)),
            "get_meeting_details" => self
                .locate()
                .and_then(|id| self.report("get_meeting_details", json!({"meeting_id": id}))),
            other => {
                self.facts.waiting = None;
                match self
                    .skill(other)
                    .filter(|skill| skill.properties().any(|(name, _)| skill.is_required(name)))
                {
                    Some(skill) => Err(Move::Say(self.voice.cannot_fill_in(&skill.name))),
                    None => self.report(other, json!({})),
                }
            }
        }
    }

    fn skill(&self, name: &str) -> Option<&'a Skill> {
        self.offered.iter().copied().find(|skill| skill.name == name)
    }

    /// The best-ranked skill that the request could mean. A write needs its verb: rank alone never books.
    fn goal(&self) -> Option<String> {
        let Facts { cues, people, notify, date, .. } = &self.facts;
        let acts = cues.book || cues.cancel || *notify;
        let answers = self.facts.has_details()
            && !(cues.book || cues.cancel || cues.rooms || cues.free || cues.own_calendar);
        let may_answer = |waiting: &&String| {
            answers && !(cues.is_aside && self.skill(waiting).is_some_and(Skill::is_write))
        };
        if let Some(waiting) = self.earlier.waiting.as_ref().filter(may_answer) {
            return Some(waiting.clone());
        }
        let picks_a_slot =
            cues.ordinal.is_some() && !self.earlier.shown.is_empty() && !cues.is_aside;
        if picks_a_slot && !cues.cancel {
            return Some("create_meeting".into());
        }
        if cues.change && !cues.cancel && !cues.reminder && (!cues.book || people.is_empty()) {
            return Some("update_meeting".into());
        }
        if cues.own_calendar && !acts && !cues.reminder && people.is_empty() {
            return Some("get_attendee_schedule".into());
        }
        let knows_meeting =
            self.facts.meeting_id.is_some() || self.earlier.meeting_id.is_some() && date.is_none();
        let mut ranked = self.routing.offered().enumerate().filter(|(rank, candidate)| {
            let has_words = !candidate.matched.is_empty();
            match candidate.name.as_str() {
                name if BUILTINS.contains(&name) && cues.reminder && !cues.book => false,
                "create_meeting" => cues.book && !cues.cancel,
                "update_meeting" => false,
                "cancel_meeting" => cues.cancel,
                "notify_attendees" => *notify && !cues.book && !cues.cancel,
                "get_free_slots" => {
                    !acts
                        && (cues.rooms
                            || cues.wants_a_slot
                            || people.is_empty() && (cues.free || has_words && date.is_some()))
                }
                "get_attendee_schedule" => {
                    !acts
                        && !cues.wants_a_slot
                        && if people.is_empty() {
                            has_words
                                && *rank == 0
                                && !cues.rooms
                                && !cues.free
                                && cues.ordinal.is_none()
                        } else {
                            has_words || date.is_some()
                        }
                }
                "get_meeting_details" => {
                    !acts && knows_meeting && (has_words || self.facts.meeting_id.is_some())
                }
                _ => {
                    has_words
                        && *rank == 0
                        && !(cues.is_aside
                            && self.skill(&candidate.name).is_some_and(Skill::is_write))
                        && !(cues.book
                            && self.skill("create_meeting").is_some()
                            && self.facts.start.is_some())
                }
            }
        });
        ranked.next().map(|(_, candidate)| candidate.name.to_string())
    }

    /// The result of the next call, making the call if it has not been made.
    fn attempt(&mut self, skill: &str, mut arguments: Value) -> Flow<(Value, Value)> {
        let Some(offered) = self.skill(skill) else {
            return Err(Move::Say(self.voice.not_offered(skill)));
        };
        let done =
            self.past_calls.get(self.used).filter(|past_call| past_call.skill == offered.wire_name);
        let Some(PastCall { arguments, envelope, .. }) = done else {
            arguments
                .as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|_, value| !value.is_null()));
            return Err(Move::Call(offered.wire_name.clone(), arguments));
        };
        self.used += 1;
        Ok((arguments.clone(), envelope.clone()))
    }

    fn succeed(&mut self, envelope: &Value) -> Flow<Value> {
        if envelope["status"] != "error" {
            return Ok(envelope["data"].clone());
        }
        // Only a fault in what the user said is worth waiting for a correction.
        if envelope.get("problems").is_none() {
            self.facts.waiting = None;
        }
        Err(Move::Say(self.voice.failure(envelope)))
    }

    fn call(&mut self, skill: &str, arguments: Value) -> Flow<Value> {
        let (_, envelope) = self.attempt(skill, arguments)?;
        self.succeed(&envelope)
    }

    fn report(&mut self, skill: &str, arguments: Value) -> Flow<()> {
        let data = self.call(skill, arguments)?;
        self.said.push(self.voice.fields(skill, &data));
        Ok(())
    }

    fn require(&self, needs: &[(bool, &str, &str)]) -> Flow<()> {
        let day = if self.facts.cues.unclear_date {
            ("the exact date (such as 2030-06-04)", "确切的日期（如 2030-06-04）")
        } else {
            ("the day", "日期")
        };
        let day = [(self.facts.date.is_some(), day.0, day.1)];
        let missing: Vec<_> = day
            .iter()
            .chain(needs)
            .filter(|(known, ..)| !known)
            .map(|(_, english, chinese)| self.voice.pick(english, chinese))
            .collect();
        if missing.is_empty() { Ok(()) } else { Err(Move::Say(self.voice.ask_for(&missing))) }
    }

    fn find_slots(&mut self, exact: bool) -> Flow<Value> {
        let Facts { date, start, earliest, latest, minutes, room, people, .. } = &self.facts;
        // A time that the user has named is theirs to judge.
        let attendees = Some(people).filter(|people| !people.is_empty() && start.is_none());
        let end = start.and_then(|start| {
            start.checked_add(jiff::SignedDuration::from_mins(minutes.unwrap_or(60))).ok()
        });
        let (earliest, latest) = if start.is_none() {
            (*earliest, *latest)
        } else if exact {
            (*start, end)
        } else {
            (None, None)
        };
        let hour = |time: jiff::civil::Time| time.strftime("%H:%M").to_string();
        self.call("get_free_slots", json!({"date": date, "duration_minutes": minutes, "room_id": room, "earliest": earliest.map(hour), "latest": latest.map(hour), "attendees": attendees}))
    }

    fn list_slots(&mut self) -> Flow<()> {
        self.require(&[])?;
        let slots = self.find_slots(true)?;
        let items = slots["items"].as_array().into_iter().flatten();
        self.facts.shown = items
            .map(|slot| (text::plain(&slot["room_id"]), clock_time(&slot["start_time"])))
            .collect();
        self.facts.found_nothing = self.facts.shown.is_empty();
        self.said.push(self.voice.slots(&slots));
        Ok(())
    }

    fn show_schedules(&mut self) -> Flow<()> {
        if self.facts.cues.own_calendar && self.facts.people.is_empty() {
            self.facts.people.push(THE_USER.into());
            let today = Some(self.voice.today).filter(|_| !self.facts.cues.unclear_date);
            self.facts.date = self.facts.date.or(today);
        }
        self.require(&[(
            !self.facts.people.is_empty(),
            "whose calendar to check",
            "要查谁的日程",
        )])?;
        for person in self.facts.people.clone() {
            let day = self.call(
                "get_attendee_schedule",
                json!({"attendee": person, "date": self.facts.date}),
            )?;
            self.said.push(self.voice.schedule(&person, &day, &self.facts));
        }
        Ok(())
    }

    fn book(&mut self) -> Flow<()> {
        if let Some((room, start)) =
            self.facts.cues.ordinal.and_then(|index| self.earlier.shown.get(index))
        {
            (self.facts.room, self.facts.start) = (Some(room.clone()), start.parse().ok());
        }
        let Facts { start, earliest, latest, people, .. } = &self.facts;
        self.require(&[
            (start.or(*earliest).or(*latest).is_some(), "the time", "开始时间"),
            (!people.is_empty(), "who is coming", "参会人"),
        ])?;
        let free = self.find_slots(self.facts.room.is_none())?;
        let Facts { date, start, room, people, minutes, title, .. } = &self.facts;
        let slot = match (date, start, room) {
            (Some(date), Some(start), Some(room)) => {
                json!({"room_id": room, "start_time": format!("{date}T{}", start.strftime("%H:%M"))})
            }
            _ => free["items"].get(0).cloned().ok_or_else(|| Move::Say(self.voice.slots(&free)))?,
        };
        let title = title.clone().unwrap_or_else(|| self.voice.pick("Meeting", "会议"));
        let booking = json!({"title": title, "start_time": slot["start_time"], "room_id": slot["room_id"], "attendees": people, "duration_minutes": minutes});
        let (mut booking, mut envelope) = self.attempt("create_meeting", booking)?;
        if let Some(other) = envelope["details"]["alternatives"].get(0) {
            self.said.push(self.voice.taken(&booking));
            (booking["room_id"], booking["start_time"]) =
                (other["room_id"].clone(), other["start_time"].clone());
            (booking, envelope) = self.attempt("create_meeting", booking)?;
        }
        let booked = self.succeed(&envelope)?;
        self.said.push(self.voice.booked(&booking, &booked));
        self.then_notify(&text::plain(&booked["meeting_id"]))
    }

    /// The day, time and room in the request are the new ones, so they cannot say which meeting it is.
    fn update(&mut self) -> Flow<()> {
        let Facts {
            meeting_id, date, start, earliest, latest, minutes, room, people, cues, ..
        } = self.facts.clone();
        let last = self.earlier.meeting_id.clone().filter(|_| people.is_empty());
        let id = meeting_id.or(last).ok_or_else(|| {
            Move::Say(self.voice.pick(
                "Which meeting? Give its id, such as M-1001.",
                "是哪个会议？请给出编号，如 M-1001。",
            ))
        })?;
        self.facts.meeting_id = Some(id.clone());
        let minutes = minutes.filter(|_| !cues.is_relative);
        self.facts.minutes = minutes;
        let is_vague = start.is_none() && (earliest.or(latest).is_some() || cues.is_relative);
        if is_vague
            || cues.unclear_date
            || (date, start, minutes, &room) == (None, None, None, &None)
        {
            return Err(Move::Say(self.voice.pick(
                "I can change its day, start, length or room. What exactly should it be?",
                "我可以修改日期、开始时间、时长或会议室。具体要改成什么？",
            )));
        }
        let mut start_time = None;
        if date.is_some() || start.is_some() {
            let present = self.call("get_meeting_details", json!({"meeting_id": id}))?;
            let old = text::plain(&present["start_time"]);
            let day = date.map_or(old.chars().take(10).collect(), |date| date.to_string());
            let time = start.map_or(clock_time(&present["start_time"]), |start| {
                start.strftime("%H:%M").to_string()
            });
            start_time = Some(format!("{day}T{time}"));
        }
        let change = json!({"meeting_id": id, "start_time": start_time, "duration_minutes": minutes, "room_id": room});
        let changed = self.call("update_meeting", change)?;
        self.said.push(self.voice.changed(&changed));
        self.then_notify(&id)
    }

    fn cancel(&mut self) -> Flow<()> {
        let id = self.locate()?;
        let cancelled = self.call("cancel_meeting", json!({"meeting_id": id}))?;
        self.said.push(self.voice.outcome(
            &cancelled,
            &format!("Cancelled {id}."),
            &format!("已取消 {id}。"),
        ));
        self.then_notify(&id)
    }

    fn then_notify(&mut self, id: &str) -> Flow<()> {
        (self.facts.meeting_id, self.facts.waiting) = (Some(id.to_owned()), None);
        if self.facts.notify { self.notify(id) } else { Ok(()) }
    }

    fn notify(&mut self, id: &str) -> Flow<()> {
        let sent = self.call("notify_attendees", json!({"meeting_id": id}))?;
        self.said.push(self.voice.notified(&sent));
        Ok(())
    }

    /// The meeting that is meant: by its id, from someone's day, or the one last spoken of.
    fn locate(&mut self) -> Flow<String> {
        let Facts { meeting_id, date, start, room, title, people, .. } = self.facts.clone();
        let last = self.earlier.meeting_id.clone().filter(|_| {
            date.is_none()
                || date == self.earlier.date
                    && people.is_empty()
                    && start.is_none_or(|start| Some(start) == self.earlier.start)
        });
        let chosen =
            self.facts.cues.ordinal.and_then(|index| self.earlier.listed.get(index).cloned());
        if let Some(id) = meeting_id.or(chosen).or(last) {
            return Ok(self.facts.meeting_id.insert(id).clone());
        }
        let (Some(person), Some(date)) = (people.first(), date) else {
            return Err(Move::Say(self.voice.which_meeting(&[])));
        };
        let day = self.call("get_attendee_schedule", json!({"attendee": person, "date": date}))?;
        let mut fitting: Vec<_> = day["items"].as_array().into_iter().flatten().collect();
        fitting.retain(|block| {
            start.is_none_or(|start| clock_time(&block["start_time"]).parse().ok() == Some(start))
                && room.as_ref().is_none_or(|room| block["room_id"] == *room)
        });
        fitting.retain(|block| {
            title.as_ref().is_none_or(|title| {
                text::plain(&block["title"]).to_lowercase().contains(&title.to_lowercase())
            })
        });
        match fitting[..] {
            [only] => Ok(self.facts.meeting_id.insert(text::plain(&only["meeting_id"])).clone()),
            _ => {
                self.facts.listed =
                    fitting.iter().map(|block| text::plain(&block["meeting_id"])).collect();
                Err(Move::Say(self.voice.which_meeting(&fitting)))
            }
        }
    }
}
