//! Meetings as iCalendar: invitations (RFC 5546) and exports.

use icalendar::{Calendar, Component, Event, Property};
use jiff::Timestamp;

use super::{Meeting, Status};
use crate::support::text;

pub fn method(meeting: &Meeting) -> &'static str {
    if meeting.is_live() { "REQUEST" } else { "CANCEL" }
}

pub fn invitation(meeting: &Meeting, organizer: &str, note: Option<&str>) -> String {
    let mut event = event(meeting, organizer);
    if let Some(note) = note {
        event.description(&text::visible(note));
    }
    calendar().append_property(("METHOD", method(meeting))).push(event).to_string()
}

pub fn export(meetings: &[Meeting], organizer: &str) -> String {
    let mut calendar = calendar();
    calendar.extend(meetings.iter().map(|meeting| event(meeting, organizer)));
    calendar.to_string()
}

fn calendar() -> Calendar {
    Calendar::empty()
        .append_property(("VERSION", "2.0"))
        .append_property(("PRODID", "-//Skilldeck//Meeting assistant//EN"))
        .done()
}

fn event(meeting: &Meeting, organizer: &str) -> Event {
    let utc = |time: Timestamp| time.strftime("%Y%m%dT%H%M%SZ").to_string();
    let status = match meeting.status {
        Status::Confirmed => "CONFIRMED",
        Status::Pending | Status::Planned => "TENTATIVE",
        Status::Cancelled => "CANCELLED",
    };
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
    // A meeting changes only once: when it is cancelled.
    event
        .sequence(u32::from(!meeting.is_live()))
        .add_property("STATUS", status)
        .add_property("ORGANIZER", format!("mailto:{organizer}"));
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
