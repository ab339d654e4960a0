//! Meetings as iCalendar: invitations (RFC 5546) and exports.

use icalendar::{Calendar, Component, Event, Property};
use jiff::Timestamp;

use super::{Meeting, Status};
use crate::support::text;

pub const REQUEST: &str = "REQUEST";
pub const CANCEL: &str = "CANCEL";

pub fn method(meeting: &Meeting, to: &str) -> &'static str {
    if meeting.is_live() && meeting.involves(to) { REQUEST } else { CANCEL }
}

pub fn invitation(meeting: &Meeting, organizer: &str, to: &str, note: Option<&str>) -> String {
    let mut event = match meeting.is_live() && !meeting.involves(to) {
        // A cancellation that names one attendee and has no status takes only that person out.
        true => event(&Meeting { attendees: vec![to.to_owned()], ..meeting.clone() }, organizer),
        false => event_with_status(meeting, organizer),
    };
    if let Some(note) = note {
        event.description(&text::visible(note));
    }
    calendar().append_property(("METHOD", method(meeting, to))).push(event).to_string()
}

pub fn export(meetings: &[Meeting], organizer: &str) -> String {
    let mut calendar = calendar();
    calendar.extend(meetings.iter().map(|meeting| event_with_status(meeting, organizer)));
    calendar.to_string()
}

fn calendar() -> Calendar {
    Calendar::empty()
        .append_property(("VERSION", "2.0"))
        .append_property(("PRODID", "-//Skilldeck//Meeting assistant//EN"))
        .done()
}

fn event_with_status(meeting: &Meeting, organizer: &str) -> Event {
    let status = match meeting.status {
        Status::Confirmed => "CONFIRMED",
        Status::Pending | Status::Planned => "TENTATIVE",
        Status::Cancelled => "CANCELLED",
    };
    event(meeting, organizer).add_property("STATUS", status).done()
}

fn event(meeting: &Meeting, organizer: &str) -> Event {
    let utc = |time: Timestamp| time.strftime("%Y%m%dT%H%M%SZ").to_string();
    let organizer = organizer
        .parse::<lettre::message::Mailbox>()
        .map_or_else(|_| organizer.to_owned(), |mailbox| mailbox.email.to_string());
    let mut event = Event::new();
    // The crate escapes line breaks and separators; `visible` takes care of other control characters.
    event
        .uid(&meeting.uid)
        .summary(&text::visible(&meeting.title))
        .add_property("LOCATION", text::visible(&meeting.room));
    event
        .add_property("DTSTAMP", utc(Timestamp::now()))
        .add_property("DTSTART", utc(meeting.start))
        .add_property("DTEND", utc(meeting.end));
    event.sequence(meeting.sequence()).add_property("ORGANIZER", format!("mailto:{organizer}"));
    for attendee in &meeting.attendees {
        let mut property = Property::new("ATTENDEE", format!("mailto:{attendee}"));
        event.append_multi_property(
            property
                .add_parameter("ROLE", "REQ-PARTICIPANT")
                .add_parameter("PARTSTAT", "NEEDS-ACTION")
                .add_parameter("RSVP", "TRUE")
                .done(),
        );
    }
    event
}
