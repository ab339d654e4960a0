//! Puts results into sentences, in the language of the request.

use jiff::civil::Date;
use serde_json::Value;

use super::facts::Facts;
use crate::support::clock;
use crate::support::text::{self, plain};

pub const THE_USER: &str = "me";

pub struct Voice {
    pub chinese: bool,
    pub today: Date,
}

/// "14:00" from a full ISO time.
pub fn clock_time(time: &Value) -> String {
    time.as_str().and_then(|time| time.get(11..16)).unwrap_or_default().to_owned()
}

fn span(item: &Value) -> String {
    format!("{}–{}", clock_time(&item["start_time"]), clock_time(&item["end_time"]))
}

fn items(data: &Value) -> &[Value] {
    data["items"].as_array().map_or(&[], Vec::as_slice)
}

fn block(item: &Value) -> String {
    format!(
        "\n- {} {} ({}, `{}`)",
        span(item),
        plain(&item["title"]),
        plain(&item["room_id"]),
        plain(&item["meeting_id"])
    )
}

impl Voice {
    pub fn pick(&self, english: &str, chinese: &str) -> String {
        if self.chinese { chinese } else { english }.to_owned()
    }

    pub fn not_understood(&self) -> String {
        self.pick(
            "I did not understand that. I am a rule-based stand-in, not an LLM: with the bundled skills I can find free rooms, check someone's day, and book, move, notify and cancel when you ask me to. For anything else, use `/call`, or name a real model with `--model`.",
            "我没有理解这句话。我只是基于规则的替身，不是大模型：用内置技能可以查空闲会议室、查日程、预订、改期、通知和取消。其他需求请用 `/call`，或用 `--model` 指定真正的模型。",
        )
    }

    pub fn cannot_fill_in(&self, skill: &str) -> String {
        self.pick(
            &format!("`{skill}` ranks first for that, but a rule-based model cannot fill in its arguments. Use `/call {skill}`, or name a real model with `--model`."),
            &format!("`{skill}` 排在第一，但基于规则的模型填不了它的参数。请用 `/call {skill}`，或用 `--model` 指定真正的模型。"),
        )
    }

    pub fn not_offered(&self, skill: &str) -> String {
        self.pick(
            &format!("I need `{skill}` for that, and it is not on offer."),
            &format!("这需要 `{skill}`，但它不在可用技能中。"),
        )
    }

    pub fn ask_for(&self, missing: &[String]) -> String {
        let english = match missing {
            [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
            _ => missing.concat(),
        };
        self.pick(
            &format!("Could you tell me {english}?"),
            &format!("能告诉我{}吗？", missing.join("、")),
        )
    }

    pub fn which_meeting(&self, fitting: &[&Value]) -> String {
        let question = self.pick(
            "Which meeting do you mean? Give its id, or an attendee with the day and time.",
            "你指的是哪个会议？请给出会议编号，或者一位参会人加上日期和时间。",
        );
        question + &fitting.iter().map(|item| block(item)).collect::<String>()
    }

    pub fn failure(&self, envelope: &Value) -> String {
        let problem = |problem: &Value| {
            format!(
                "\n- `{}`: {} (expected {})",
                plain(&problem["field"]),
                plain(&problem["message"]),
                plain(&problem["expected"])
            )
        };
        let message = plain(&envelope["message"]);
        match envelope["problems"].as_array() {
            Some(problems) => self.pick("That was refused. What should I use instead?", "请求被拒绝了，要改成什么？") + &problems.iter().map(problem).collect::<String>(),
            None if envelope["outcome_unknown"] == true => self.pick("No reply came back, so I cannot tell whether that happened. I have not sent it again.", "没有收到回复，无法确定是否已经完成。我没有重发。"),
            None if message.starts_with("The user declined") => self.pick("You declined that call, so it did not run.", "你拒绝了这次调用，它没有执行。"),
            None => self.pick("That did not work. ", "没有成功：") + &message,
        }
    }

    pub fn slots(&self, data: &Value) -> String {
        let summary = data["summary"].as_str().unwrap_or_default();
        if items(data).is_empty() {
            return self.pick(
                &format!("{summary} Shall I try another time?"),
                "这个时间没有空闲的会议室。要换个时间吗？",
            );
        }
        let rows: String = items(data)
            .iter()
            .map(|slot| format!("\n- **{}** {}", plain(&slot["room_id"]), span(slot)))
            .collect();
        let offer = match data["total_count"].as_u64() > Some(items(data).len() as u64) {
            true => self.pick(
                "Name a room or a time to narrow the list, or ask me to book one.",
                "可以指定会议室或时间来缩小范围，或者让我预订其中一个。",
            ),
            false => self.pick("Shall I book one?", "要预订吗？"),
        };
        format!(
            "{}\n{rows}\n\n{offer}",
            self.pick(summary, &format!("共有 {} 个空闲时段：", data["total_count"]))
        )
    }

    pub fn schedule(&self, person: &str, data: &Value, facts: &Facts) -> String {
        let summary = plain(&data["summary"]);
        // The summary names every span, where the items may be only the first five.
        let spans: Vec<_> =
            summary.split([' ', ',', '.']).filter_map(|word| word.split_once('–')).collect();
        let is_user = person == THE_USER;
        let person = if is_user { "你" } else { person };
        let verdict = facts.start.filter(|_| !is_user).map(|start| {
            let at = start.strftime("%H:%M").to_string();
            match spans.iter().any(|(from, to)| (*from..*to).contains(&at.as_str())) {
                true => self.pick(
                    &format!("{person} is **busy** at {at}. "),
                    &format!("{person} {at} **没空**。"),
                ),
                false => self.pick(
                    &format!("{person} is **free** at {at}. "),
                    &format!("{person} {at} **有空**。"),
                ),
            }
        });
        let lead = self.pick(&summary, &format!("{person}当天有 {} 个会议。", data["total_count"]));
        format!(
            "{}{lead}\n{}",
            verdict.unwrap_or_default(),
            items(data).iter().map(block).collect::<String>()
        )
    }

    pub fn taken(&self, booking: &Value) -> String {
        let (room, time) = (plain(&booking["room_id"]), clock_time(&booking["start_time"]));
        self.pick(
            &format!("{room} is taken at {time}, so I tried the nearest alternative."),
            &format!("{room} 在 {time} 已被占用，我改用了最接近的选择。"),
        )
    }

    pub fn booked(&self, booking: &Value, data: &Value) -> String {
        let [title, room, people] =
            ["title", "room_id", "attendees"].map(|field| plain(&booking[field]));
        let (id, when) = (plain(&data["meeting_id"]), self.moment(&booking["start_time"]));
        let remarks = self.remarks(data);
        let english =
            format!("Booked **{room}** on {when} for “{title}” with {people} (`{id}`).{remarks}");
        self.outcome(
            data,
            &english,
            &format!("已预订 **{room}**，{when}，“{title}”，参会人：{people}（`{id}`）。{remarks}"),
        )
    }

    pub fn changed(&self, data: &Value) -> String {
        let [id, room] = ["meeting_id", "room_id"].map(|field| plain(&data[field]));
        let when =
            format!("{}–{}", self.moment(&data["start_time"]), clock_time(&data["end_time"]));
        let remarks = self.remarks(data);
        self.outcome(
            data,
            &format!("`{id}` is now in **{room}** on {when}.{remarks}"),
            &format!("`{id}` 已改到 **{room}**，{when}。{remarks}"),
        )
    }

    fn moment(&self, time: &Value) -> String {
        let written = plain(time);
        let chinese = written
            .parse::<jiff::civil::DateTime>()
            .map(|time| time.strftime("%-m月%-d日 %H:%M").to_string());
        let english = clock::name_moment(&written, self.today);
        if self.chinese { chinese.ok() } else { english }.unwrap_or(written)
    }

    fn remarks(&self, data: &Value) -> String {
        let pending = (data["status"] == "PENDING")
            .then(|| self.pick(" The room still needs approval.", "该会议室还需要审批。"));
        let busy = data["warning"].as_str().map(|warning| self.pick(" Note: ", "注意：") + warning);
        pending.into_iter().chain(busy).collect()
    }

    pub fn notified(&self, data: &Value) -> String {
        let recipients = data["recipients"].as_array().map_or(&[][..], Vec::as_slice);
        let people =
            Vec::from_iter(recipients.iter().map(|recipient| plain(&recipient["to"]))).join("、");
        let mailed = recipients.iter().all(|recipient| recipient["status"] == "sent");
        let chinese = if mailed {
            format!("已发邮件通知 {people}。")
        } else {
            format!("给 {people} 的通知已写入本地发件箱；没有配置邮件服务器，所以没有真正发出。")
        };
        self.outcome(data, &plain(&data["summary"]), &chinese)
    }

    /// What was done or, in a dry run, only planned.
    pub fn outcome(&self, data: &Value, english: &str, chinese: &str) -> String {
        match data["effect"].as_str() {
            Some(effect) => {
                format!("{}{effect}.", self.pick("Planned, not done: ", "已列入计划，尚未执行："))
            }
            None => self.pick(english, chinese),
        }
    }

    pub fn fields(&self, skill: &str, data: &Value) -> String {
        let row = |(name, value): (&String, &Value)| {
            format!("\n- {name}: {}", text::clip(&text::squeeze(&plain(value)), 300))
        };
        let rows = data
            .as_object()
            .map_or_else(|| format!(" {}", plain(data)), |fields| fields.iter().map(row).collect());
        self.pick(&format!("`{skill}` returned:"), &format!("`{skill}` 返回：")) + &rows
    }
}
