//! What a write to the calendar did, in the past tense and in the person's language.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::agenda::Agenda;
use super::arguments::Booking;
use super::outbox::NoticeStatus;
use super::{Meeting, MeetingStatus, update};
use crate::support::clock;
use crate::support::text::{self, Language};
use crate::trace::CallRecord;

/// `None` if the record is not one that the skill wrote, as when its result was replaced.
pub fn of(
    agenda: &Agenda,
    builtin: &str,
    call: &CallRecord,
    language: Language,
) -> Option<Vec<String>> {
    let words = ChangeWording { agenda, language };
    if builtin == "notify_attendees" {
        return words.notices(call);
    }
    let meeting = meeting_of(agenda, builtin, call)?;
    let (room, start) = (&meeting.room, words.moment(meeting.start));
    let (title, people) = (text::squeeze(&meeting.title), words.names(&meeting.attendees));
    let end = agenda.clock.local(meeting.end).strftime("%H:%M");
    let change = match builtin {
        "create_meeting" => language.pick(
            format!("booked {room}, {start}, with {people}"),
            format!("预订了 {room}，{start}，参会人 {people}"),
        ),
        "update_meeting" if call.preview.as_deref().is_some_and(update::changes_nothing) => {
            return Some(Vec::new());
        }
        "update_meeting" => language.pick(
            format!("updated “{title}” to {room}, {start}–{end}, with {people}"),
            format!("“{title}”改为 {room}，{start}–{end}，参会人 {people}"),
        ),
        "cancel_meeting" => language.pick(
            format!("cancelled “{title}” in {room}, {start}, with {people}"),
            format!("取消了“{title}”，{room}，{start}，参会人 {people}"),
        ),
        _ => return None,
    };
    let remark = match meeting.status {
        MeetingStatus::Pending => {
            language.pick(" (the room still needs approval)", "（会议室还需审批）")
        }
        _ => "",
    };
    Some(vec![change + remark])
}

/// The meeting as a write left it.
pub fn meeting_of(agenda: &Agenda, builtin: &str, call: &CallRecord) -> Option<Meeting> {
    #[derive(Deserialize)]
    struct Updated {
        #[serde(flatten)]
        booking: Booking,
        end_time: Timestamp,
    }
    let data = call.raw_data().filter(|_| call.is_in_effect())?;
    let status = || MeetingStatus::deserialize(&data["status"]).ok();
    match builtin {
        "create_meeting" => {
            Some(Booking::deserialize(&call.arguments).ok()?.meeting(String::new(), status()?))
        }
        "update_meeting" => {
            let Updated { booking, end_time } = Updated::deserialize(data).ok()?;
            Some(Meeting { end: end_time, ..booking.meeting(String::new(), status()?) })
        }
        _ => agenda.find(call.arguments["meeting_id"].as_str()?).ok(),
    }
}

struct ChangeWording<'a> {
    agenda: &'a Agenda<'a>,
    language: Language,
}

impl ChangeWording<'_> {
    fn moment(&self, time: Timestamp) -> String {
        clock::name_time(time, self.agenda.clock, self.language)
    }

    fn names(&self, addresses: &[String]) -> String {
        let office = self.agenda.office;
        let names = addresses.iter().map(|address| match office.is_organizer(address) {
            true => self.language.pick("you", "你"),
            false => office.name_of(address),
        });
        Vec::from_iter(names).join(self.language.pick(", ", "、"))
    }

    /// A call that failed may still have reached some people.
    fn notices(&self, call: &CallRecord) -> Option<Vec<String>> {
        let report = match call.result.failure() {
            Some(failure) => failure.details.as_deref()?,
            None => call.raw_data().filter(|_| call.is_in_effect())?,
        };
        let recipients = report["recipients"].as_array()?;
        let reached = |status: NoticeStatus| {
            let is_reached = |person: &&Value| {
                person["status"] == status.to_string() && person["earlier"] != true
            };
            let reached = recipients.iter().filter(is_reached);
            let addresses = Vec::from_iter(reached.map(|person| text::plain(&person["to"])));
            (!addresses.is_empty()).then(|| self.names(&addresses))
        };
        let mailed = reached(NoticeStatus::Sent).map(|people| {
            self.language.pick(format!("emailed {people}"), format!("已发邮件给 {people}"))
        });
        let stored = reached(NoticeStatus::Stored).map(|people| {
            self.language.pick(
                format!("put a notice for {people} in the local outbox (not emailed)"),
                format!("给 {people} 的通知已存入本地发件箱（未发邮件）"),
            )
        });
        Some(mailed.into_iter().chain(stored).collect())
    }
}
