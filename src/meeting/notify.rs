//! Tells a meeting's attendees, each of them once.

use std::fs::{File, TryLockError};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::agenda::Agenda;
use super::mail::{MailFailure, Smtp};
use super::outbox::{self, Notice, NoticeStatus};
use super::{Meeting, Meetings, invitation};
use crate::executor::SkillLog;
use crate::skill::{ErrorCode, Failure};
use crate::support::{files, fingerprint, text};
use crate::trace::Fact;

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

    fn note(&self) -> Option<&str> {
        self.message.as_deref().map(str::trim).filter(|note| !note.is_empty())
    }
}

/// A model that sends a booking and its notice in one reply has to guess the id, so a wrong one is
/// answered with the id of the latest booking.
fn meeting_of(agenda: &Agenda, request: &Notification) -> Result<Meeting, Failure> {
    let mut failure = match agenda.find(&request.meeting_id) {
        Err(failure) if failure.error_code == ErrorCode::NotFound => failure,
        found => return found,
    };
    if let Some(last) = agenda.last_booked()? {
        failure.message += &format!(" The last one booked is {}.", last.id);
    }
    Err(failure)
}

pub fn describe(
    agenda: &Agenda,
    request: &Notification,
    smtp: Option<&Smtp>,
) -> Result<String, Failure> {
    let meeting = meeting_of(agenda, request)?;
    let notices = notices(agenda, request, &meeting, request.server(smtp).is_some(), "")?;
    let owed = |notice: &Notice| is_owed(notice, "");
    let groups = by_news(&notices, owed);
    let Some(((news, people), others)) = groups.split_first() else {
        return Ok("Sends nothing: nobody has any news to get".into());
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

/// Who will be told what, and how.
pub fn facts(
    agenda: &Agenda,
    request: &Notification,
    smtp: Option<&Smtp>,
) -> Result<Vec<Fact>, Failure> {
    let (meeting, server) = (meeting_of(agenda, request)?, request.server(smtp));
    let mut notices = notices(agenda, request, &meeting, server.is_some(), "")?;
    for notice in &mut notices {
        if let Some(person) = agenda.office.person(&notice.to) {
            notice.to = format!("{} <{}>", person.name, person.email);
        }
    }
    let tells = |(news, people)| Fact::new("Sends", format!("The {news} to {people}"));
    let mut facts =
        Vec::from_iter(by_news(&notices, |notice| is_owed(notice, "")).into_iter().map(tells));
    // When a mail that is in doubt is approved again, it goes to these people.
    for (news, people) in by_news(&notices, |notice| notice.status == NoticeStatus::Unknown) {
        facts.push(Fact::new("In doubt", format!("{people}: the {news} may have arrived")));
    }
    if facts.is_empty() {
        return Ok(vec![Fact::new("Sends", "Nothing. Everyone has already been notified")]);
    }
    facts.push(match server {
        Some(server) => Fact::new("By", format!("Email, through {}", server.host)),
        None => Fact::new("By", "The local outbox. No email is sent"),
    });
    facts.extend(request.note().map(|note| Fact::new("Message", note)));
    Ok(facts)
}

const INVITATION: &str = "invitation";
/// Each kind of notice, and how its subject starts.
const NEWS: [(&str, &str); 3] =
    [(INVITATION, "Invitation"), ("update", "Updated"), ("cancellation", "Cancelled")];

/// Groups the notices that `counts` accepts by kind, and names the recipients of each kind.
fn by_news(notices: &[Notice], counts: impl Fn(&Notice) -> bool) -> Vec<(&'static str, String)> {
    let group = |(news, heading): (&'static str, &str)| {
        let fitting =
            notices.iter().filter(|notice| counts(notice) && notice.subject.starts_with(heading));
        let people = Vec::from_iter(fitting.map(|notice| notice.to.as_str())).join(", ");
        (!people.is_empty()).then_some((news, people))
    };
    NEWS.into_iter().filter_map(group).collect()
}

/// Whether a notice still has to be sent. One that may have arrived is sent again only by a call
/// with the same key, which the user has to approve.
fn is_owed(notice: &Notice, key: &str) -> bool {
    matches!(notice.status, NoticeStatus::Waiting | NoticeStatus::Failed)
        || notice.status == NoticeStatus::Unknown && notice.key == key
}

/// For each person, the notice that they have already had about this, or else a new one to send.
fn notices(
    agenda: &Agenda,
    request: &Notification,
    meeting: &Meeting,
    is_mailed: bool,
    key: &str,
) -> anyhow::Result<Vec<Notice>> {
    let mut ever = outbox::select(agenda.connection, "meeting_id = ?", [&meeting.id])?;
    // If mail works now, a notice that only reached the local outbox does not count as sent.
    ever.retain(|notice| {
        notice.channel == request.channel && !(is_mailed && notice.status == NoticeStatus::Stored)
    });
    let has_gone = |notice: &Notice| !is_owed(notice, "");
    // Someone who was removed hears of that once, and of nothing after it.
    let untold = meeting.removed.iter().filter(|(who, revision)| {
        let tells = |notice: &Notice| notice.to == **who && notice.sequence >= **revision;
        !ever.iter().any(|notice| tells(notice) && has_gone(notice) && notice.key != key)
    });
    let notice_for = |to: &String| {
        let theirs = Vec::from_iter(ever.iter().filter(|notice| notice.to == *to));
        let current = || theirs.iter().filter(|notice| notice.sequence == meeting.sequence());
        let says_it = |notice: &Notice| request.note().is_none() || notice.note() == request.note();
        let unsent = current().next_back().filter(|notice| !has_gone(notice));
        let told = current().rfind(|notice| has_gone(notice) && says_it(notice));
        if let Some(same) = unsent.filter(|notice| says_it(notice)).or(told) {
            return (*same).clone();
        }
        let delivered = Vec::from_iter(theirs.iter().filter(|notice| has_gone(notice)));
        let method = invitation::method(meeting, to);
        let [(_, invited), (_, updated), (_, cancelled)] = NEWS;
        let heading = match delivered.last() {
            _ if method == invitation::CANCEL => cancelled,
            Some(last) if last.method == invitation::REQUEST => updated,
            _ => invited,
        };
        let subject = format!("{heading}: {}", text::squeeze(&text::visible(&meeting.title)));
        let (place, zone) = (meeting.place_and_time(agenda.clock), agenda.clock.zone_name());
        let note = request.note().map(|note| format!("\n\n{note}")).unwrap_or_default();
        Notice {
            // The new notice replaces one that was never sent.
            id: unsent.map_or(0, |unsent| unsent.id),
            batch: key.to_owned(),
            meeting_id: meeting.id.clone(),
            to: to.clone(),
            channel: request.channel.clone(),
            method: method.to_owned(),
            sequence: meeting.sequence(),
            body: format!("{subject}\n\n{place} ({zone}){note}"),
            subject,
            status: NoticeStatus::Waiting,
            error: None,
            key: key.to_owned(),
        }
    };
    Ok(meeting.attendees.iter().chain(untold.map(|(who, _)| who)).map(notice_for).collect())
}

/// Calls for one meeting take turns, so that each sees what the one before it sent. The lock ends
/// with its file or its process.
async fn wait_for_turn(meetings: &Meetings, meeting_id: &str) -> anyhow::Result<File> {
    let name = fingerprint(meeting_id.to_ascii_lowercase());
    let lock = files::open_private(&meetings.mail_locks.join(name))?;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(25)).await,
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}

pub async fn notify(
    meetings: &Meetings,
    request: &Notification,
    key: &str,
    log: SkillLog<'_>,
) -> Result<Value, Failure> {
    let mailer = request.server(meetings.smtp.as_ref()).map(Smtp::mailer).transpose()?;
    let _turn = match mailer {
        Some(_) => Some(wait_for_turn(meetings, &request.meeting_id).await?),
        None => None,
    };
    let (meeting, mut notices) = meetings.write(|agenda| {
        let meeting = meeting_of(agenda, request)?;
        let mut notices = notices(agenda, request, &meeting, mailer.is_some(), key)?;
        for notice in notices.iter_mut().filter(|notice| is_owed(notice, key)) {
            (notice.status, notice.key) = (
                if mailer.is_some() { NoticeStatus::Waiting } else { NoticeStatus::Stored },
                key.to_owned(),
            );
            notice.error = None;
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
        for notice in notices.iter_mut().filter(|notice| notice.status == NoticeStatus::Waiting) {
            let calendar = invitation::invitation(&meeting, &organizer, &notice.to, notice.note());
            // Record the attempt first, so that after a crash the notice shows as possibly sent.
            record(notice, NoticeStatus::Unknown, None)?;
            let (status, error) = match mailer.send(&organizer, notice, &calendar).await {
                Ok(()) => (NoticeStatus::Sent, None),
                Err(MailFailure { cause, in_doubt }) => (
                    if in_doubt { NoticeStatus::Unknown } else { NoticeStatus::Failed },
                    Some(cause),
                ),
            };
            log(&format!("{}: {status}", notice.to));
            record(notice, status, error).map_err(Failure::uncertain)?;
        }
    }
    report(&meeting, &notices, request, key)
}

/// Reports on each recipient. `key` separates this call's notices from those of earlier calls.
fn report(
    meeting: &Meeting,
    notices: &[Notice],
    request: &Notification,
    key: &str,
) -> Result<Value, Failure> {
    let is_own = |notice: &Notice, status| notice.key == key && notice.status == status;
    let who = |counts: &dyn Fn(&Notice) -> bool| {
        let people = notices.iter().filter(|notice| counts(notice)).map(|notice| &*notice.to);
        Some(Vec::from_iter(people).join(", ")).filter(|people| !people.is_empty())
    };
    let mut sentences = Vec::new();
    for (news, people) in by_news(notices, |notice| is_own(notice, NoticeStatus::Sent)) {
        sentences.push(format!("The {news} was emailed to {people}."));
    }
    for (news, people) in by_news(notices, |notice| is_own(notice, NoticeStatus::Stored)) {
        sentences.push(format!("The {news} for {people} is in the local outbox."));
    }
    if let Some(people) = who(&|notice| notice.key != key && notice.status != NoticeStatus::Unknown)
    {
        sentences.push(format!("Nothing new was sent to {people}: an earlier call covered this."));
    }
    if request.channel == email() && who(&|notice| notice.status == NoticeStatus::Stored).is_some()
    {
        sentences.push("No mail server is set up, so no email was sent.".to_owned());
    }
    if let Some(people) = who(&|notice| notice.key != key && notice.status == NoticeStatus::Unknown)
    {
        sentences.push(format!(
            "An earlier mail to {people} may or may not have arrived, and was not sent again. A call with a new `message` would reach them."
        ));
    }
    let in_doubt = who(&|notice| is_own(notice, NoticeStatus::Unknown));
    if let Some(people) = &in_doubt {
        sentences
            .push(format!("The mail server did not say whether it took the mail for {people}."));
    }
    if let Some(people) = who(&|notice| is_own(notice, NoticeStatus::Failed)) {
        sentences.push(format!("Not reached: {people}. Calling again sends only to them."));
    }
    let summary = sentences.join(" ");
    let recipient = |notice: &Notice| {
        let mut recipient = json!({"to": notice.to, "status": notice.status});
        if let Some(error) = &notice.error {
            recipient["error"] = json!(error);
        }
        if notice.key != key {
            recipient["earlier"] = true.into();
        }
        recipient
    };
    let recipients: Vec<_> = notices.iter().map(recipient).collect();
    let mut own = notices.iter().filter(|notice| notice.key == key);
    let Some(cause) = own.find_map(|notice| notice.error.as_ref()) else {
        return Ok(json!({"meeting_id": meeting.id, "summary": summary, "recipients": recipients}));
    };
    let failure = Failure::new(ErrorCode::ApiError, format!("{summary} Cause: {cause}"))
        .with_details(json!({"recipients": recipients}));
    Err(if in_doubt.is_none() { failure.retryable() } else { failure.uncertain() })
}
