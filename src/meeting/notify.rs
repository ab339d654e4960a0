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

pub fn describe(
    agenda: &Agenda,
    request: &Notification,
    smtp: Option<&Smtp>,
) -> Result<String, Failure> {
    let meeting = agenda.find(&request.meeting_id)?;
    let notices = batch(agenda, request, &meeting, "")?;
    let people: Vec<_> = notices
        .iter()
        .filter(|notice| is_owed(notice, ""))
        .map(|notice| notice.to.as_str())
        .collect();
    let what = format!(
        "the {} {}",
        if meeting.is_live() { "invitation to" } else { "cancellation of" },
        meeting.place_and_time(agenda.clock)
    );
    Ok(match request.server(smtp) {
        Some(smtp) => format!("Emails {} {what}, through {}", people.join(", "), smtp.host),
        None => format!("Writes {what} for {} to the local outbox", people.join(", ")),
    })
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
    let method = invitation::method(meeting);
    let mut earlier = outbox::select(
        agenda.connection,
        "meeting_id = ? AND channel = ? AND method = ?",
        [&meeting.id, &request.channel, method],
    )?;
    let latest = earlier
        .iter()
        .rfind(|notice| notice.key == key)
        .or(earlier.last())
        .map(|notice| notice.batch.clone());
    earlier.retain(|notice| Some(&notice.batch) == latest.as_ref());
    let place = format!("{} ({})", meeting.place_and_time(agenda.clock), agenda.clock.zone_name());
    let subject = format!(
        "{}: {}",
        if meeting.is_live() { "Invitation" } else { "Cancelled" },
        text::squeeze(&text::visible(&meeting.title))
    );
    let body = [Some(&subject), Some(&place), request.message.as_ref()]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<_>>()
        .join("\n\n");
    if earlier.iter().any(|notice| notice.key == key || is_owed(notice, key)) {
        earlier
            .iter_mut()
            .filter(|notice| is_owed(notice, key))
            .for_each(|notice| notice.body.clone_from(&body));
        return Ok(earlier);
    }
    let notice = |to: &String| Notice {
        id: 0,
        batch: key.to_owned(),
        meeting_id: meeting.id.clone(),
        to: to.clone(),
        channel: request.channel.clone(),
        method: method.to_owned(),
        subject: subject.clone(),
        body: body.clone(),
        status: Delivery::Waiting,
        error: None,
        key: key.to_owned(),
    };
    Ok(meeting.attendees.iter().map(notice).collect())
}

pub async fn notify(
    meetings: &Meetings,
    request: &Notification,
    key: &str,
    log: Log<'_>,
) -> Result<Value, Failure> {
    let mailer = request.server(meetings.smtp.as_ref()).map(Smtp::mailer).transpose()?;
    let (meeting, mut notices) = meetings.write(|agenda| {
        let meeting = agenda.find(&request.meeting_id)?;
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
        let calendar = invitation::invitation(&meeting, &organizer, request.message.as_deref());
        let record = |notice: &mut Notice, status, error| {
            (notice.status, notice.error) = (status, error);
            meetings.write(|agenda| Ok(outbox::save(agenda.connection, notice)?))
        };
        for notice in notices.iter_mut().filter(|notice| notice.status == Delivery::Waiting) {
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
    let what = if meeting.is_live() { "invitation" } else { "cancellation" };
    let why_local = if request.channel == email() {
        " No mail server is set up, so no email was sent."
    } else {
        ""
    };
    let sentences = [
        (Delivery::Sent, format!("The {what} was emailed to {}.", with(Delivery::Sent))),
        (
            Delivery::Stored,
            format!("The {what} for {} is in the local outbox.{why_local}", with(Delivery::Stored)),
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
