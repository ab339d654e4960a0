//! Tells a meeting's attendees, each of them once.

use serde::Deserialize;
use serde_json::{Value, json};

use super::agenda::Agenda;
use super::mail::{Refusal, Smtp};
use super::outbox::{self, Delivery, Notice};
use super::{Meeting, Meetings, invitation};
use crate::executor::Log;
use crate::skill::{ErrorCode, Failure};
use crate::support::text;

#[derive(Deserialize)]
pub struct Notification {
    meeting_id: String,
    #[serde(default = "email")]
    channel: String,
    message: Option<String>,
}

fn email() -> String {
    "email".into()
}

impl Notification {
    fn server<'a>(&self, smtp: Option<&'a Smtp>) -> Option<&'a Smtp> {
        smtp.filter(|_| self.channel == email())
    }
}

/// A model that sends a booking and its notice in one reply has to guess the id. A small one can
/// mend that only if it is told the id and the next call.
fn meeting_of(agenda: &Agenda, request: &Notification) -> Result<Meeting, Failure> {
    let unknown = match agenda.find(&request.meeting_id) {
        Err(failure) if failure.error_code == ErrorCode::NotFound => failure.message,
        found => return found,
    };
    let advice = match agenda.last_booked()? {
        Some(last) => format!(
            "The last one booked is {}. If you meant that, you MUST call `notify_attendees` again now, with its id. Output only the tool call, with no words before it.",
            last.id
        ),
        None => "Nothing is booked yet. If the user asked to book, retry now with create_meeting and notify_attendees. Output only the tool calls, with no words before them.".to_owned(),
    };
    Err(Failure::new(ErrorCode::NotFound, format!("{unknown} {advice}")))
}

pub fn describe(
    agenda: &Agenda,
    request: &Notification,
    smtp: Option<&Smtp>,
) -> Result<String, Failure> {
    let meeting = meeting_of(agenda, request)?;
    let notices = batch(agenda, request, &meeting, "")?;
    let owed = |notice: &Notice| is_owed(notice, "");
    let groups = by_news(&notices, owed);
    let Some(((news, people), others)) = groups.split_first() else {
        return Ok("Sends nothing: everyone has been told".into());
    };
    let preposition = if *news == INVITATION { "to" } else { "of" };
    let what = format!("the {news} {preposition} {}", meeting.place_and_time(agenda.clock));
    let others: String =
        others.iter().map(|(news, people)| format!(", and the {news} for {people}")).collect();
    Ok(match request.server(smtp) {
        Some(smtp) => format!("Emails {people} {what}{others}, through {}", smtp.host),
        None => format!("Writes {what} for {people}{others} to the local outbox"),
    })
}

const INVITATION: &str = "invitation";
/// What a notice can bring, and how its subject starts.
const NEWS: [(&str, &str); 3] =
    [(INVITATION, "Invitation"), ("update", "Updated"), ("cancellation", "Cancelled")];

/// Each kind of news that some of these notices bring, with who gets it.
fn by_news(notices: &[Notice], counts: impl Fn(&Notice) -> bool) -> Vec<(&'static str, String)> {
    let group = |(news, heading): (&'static str, &str)| {
        let fitting =
            notices.iter().filter(|notice| counts(notice) && notice.subject.starts_with(heading));
        let people = Vec::from_iter(fitting.map(|notice| notice.to.as_str())).join(", ");
        (!people.is_empty()).then_some((news, people))
    };
    NEWS.into_iter().filter_map(group).collect()
}

/// One that is in doubt goes again only under its own key, which takes the user's approval.
fn is_owed(notice: &Notice, key: &str) -> bool {
    matches!(notice.status, Delivery::Waiting | Delivery::Failed)
        || notice.status == Delivery::Unknown && notice.key == key
}

/// The notices that an earlier call left unfinished, or else new ones.
fn batch(
    agenda: &Agenda,
    request: &Notification,
    meeting: &Meeting,
    key: &str,
) -> anyhow::Result<Vec<Notice>> {
    let ever = outbox::select(agenda.connection, "meeting_id = ?", [&meeting.id])?;
    let is_current = |notice: &&Notice| {
        notice.channel == request.channel && notice.sequence == meeting.sequence()
    };
    let current = || ever.iter().filter(is_current);
    let latest = current().rfind(|notice| notice.key == key).or(current().next_back());
    let mut earlier: Vec<_> = current()
        .filter(|notice| latest.is_some_and(|latest| latest.batch == notice.batch))
        .cloned()
        .collect();
    let place = format!("{} ({})", meeting.place_and_time(agenda.clock), agenda.clock.zone_name());
    let body = |subject: &String| {
        let parts = [Some(subject), Some(&place), request.message.as_ref()];
        Vec::from_iter(parts.into_iter().flatten().map(String::as_str)).join("\n\n")
    };
    if earlier.iter().any(|notice| notice.key == key || is_owed(notice, key)) {
        for notice in earlier.iter_mut().filter(|notice| is_owed(notice, key)) {
            notice.body = body(&notice.subject);
        }
        return Ok(earlier);
    }
    let delivered_to = |to: &String| {
        Vec::from_iter(ever.iter().filter(|notice| notice.to == *to && !is_owed(notice, "")))
    };
    let notice = |to: &String| {
        let method = invitation::method(meeting, to);
        let knows_older =
            delivered_to(to).last().is_some_and(|last| last.method == invitation::REQUEST)
                && delivered_to(to).iter().any(|notice| notice.sequence < meeting.sequence());
        let [(_, invited), (_, updated), (_, cancelled)] = NEWS;
        let heading = match method {
            invitation::CANCEL => cancelled,
            _ if knows_older => updated,
            _ => invited,
        };
        let subject = format!("{heading}: {}", text::squeeze(&text::visible(&meeting.title)));
        Notice {
            id: 0,
            batch: key.to_owned(),
            meeting_id: meeting.id.clone(),
            to: to.clone(),
            channel: request.channel.clone(),
            method: method.to_owned(),
            sequence: meeting.sequence(),
            body: body(&subject),
            subject,
            status: Delivery::Waiting,
            error: None,
            key: key.to_owned(),
        }
    };
    let untold = meeting.removed.iter().filter(|(who, revision)| {
        let tells =
            |notice: &&Notice| notice.channel == request.channel && notice.sequence >= **revision;
        !delivered_to(who).iter().any(tells)
    });
    Ok(meeting.attendees.iter().chain(untold.map(|(who, _)| who)).map(notice).collect())
}

pub async fn notify(
    meetings: &Meetings,
    request: &Notification,
    key: &str,
    log: Log<'_>,
) -> Result<Value, Failure> {
    let mailer = request.server(meetings.smtp.as_ref()).map(Smtp::mailer).transpose()?;
    let (meeting, mut notices) = meetings.write(|agenda| {
        let meeting = meeting_of(agenda, request)?;
        let mut notices = batch(agenda, request, &meeting, key)?;
        for notice in notices.iter_mut().filter(|notice| is_owed(notice, key)) {
            (notice.status, notice.key) = (
                if mailer.is_some() { Delivery::Waiting } else { Delivery::Stored },
                key.to_owned(),
            );
            outbox::save(agenda.connection, notice)?;
        }
        Ok((meeting, notices))
    })?;
    if let Some(mailer) = &mailer {
        let organizer = mailer.sender(&meetings.office()?);
        let record = |notice: &mut Notice, status, error| {
            (notice.status, notice.error) = (status, error);
            meetings.write(|agenda| Ok(outbox::save(agenda.connection, notice)?))
        };
        for notice in notices.iter_mut().filter(|notice| notice.status == Delivery::Waiting) {
            let calendar = invitation::invitation(
                &meeting,
                &organizer,
                &notice.to,
                request.message.as_deref(),
            );
            // Recorded first: a crash from here on leaves it in doubt, never forgotten.
            record(notice, Delivery::Unknown, None)?;
            let (status, error) = match mailer.send(&organizer, notice, &calendar).await {
                Ok(()) => (Delivery::Sent, None),
                Err(Refusal { cause, in_doubt }) => {
                    (if in_doubt { Delivery::Unknown } else { Delivery::Failed }, Some(cause))
                }
            };
            log(&format!("{}: {status}", notice.to));
            record(notice, status, error).map_err(Failure::uncertain)?;
        }
    }
    report(&meeting, &notices, request)
}

fn report(meeting: &Meeting, notices: &[Notice], request: &Notification) -> Result<Value, Failure> {
    let with = |status| {
        Vec::from_iter(
            notices
                .iter()
                .filter(|notice| notice.status == status)
                .map(|notice| notice.to.as_str()),
        )
        .join(", ")
    };
    let each = |status, sentence: fn(&str, &str) -> String| {
        let groups = by_news(notices, |notice| notice.status == status);
        Vec::from_iter(groups.iter().map(|(news, people)| sentence(news, people))).join(" ")
    };
    let why_local = if request.channel == email() {
        " No mail server is set up, so no email was sent."
    } else {
        ""
    };
    let sentences = [
        (
            Delivery::Sent,
            each(Delivery::Sent, |news, people| format!("The {news} was emailed to {people}.")),
        ),
        (
            Delivery::Stored,
            each(Delivery::Stored, |news, people| {
                format!("The {news} for {people} is in the local outbox.")
            }) + why_local,
        ),
        (
            Delivery::Unknown,
            format!(
                "The mail server did not say whether it took the mail for {}.",
                with(Delivery::Unknown)
            ),
        ),
        (
            Delivery::Failed,
            format!("Not reached: {}. Calling again sends only to them.", with(Delivery::Failed)),
        ),
    ];
    let summary = sentences
        .into_iter()
        .filter(|(status, _)| !with(*status).is_empty())
        .map(|(_, sentence)| sentence)
        .collect::<Vec<_>>()
        .join(" ");
    let recipient = |notice: &Notice| match &notice.error {
        Some(error) => json!({"to": notice.to, "status": notice.status, "error": error}),
        None => json!({"to": notice.to, "status": notice.status}),
    };
    let recipients: Vec<_> = notices.iter().map(recipient).collect();
    let Some(cause) = notices.iter().find_map(|notice| notice.error.as_ref()) else {
        return Ok(json!({"meeting_id": meeting.id, "summary": summary, "recipients": recipients}));
    };
    let failure = Failure::new(ErrorCode::ApiError, format!("{summary} Cause: {cause}"))
        .with_details(json!({"recipients": recipients}));
    Err(if with(Delivery::Unknown).is_empty() { failure.retryable() } else { failure.uncertain() })
}
