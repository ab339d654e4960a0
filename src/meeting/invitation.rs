//! Meetings as iCalendar: invitations (RFC 5546) and exports.

use calcard::common::PartialDateTime;
use calcard::icalendar::{
    ICalendar, ICalendarComponent as Component, ICalendarComponentType,
    ICalendarParameter as Parameter, ICalendarParticipationRole, ICalendarParticipationStatus,
    ICalendarProperty as Property, ICalendarValue, Uri,
};
use jiff::Timestamp;

use super::{Meeting, MeetingStatus};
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
        event.add_property(Property::Description, text::visible(note).into_owned());
    }
    calendar(Some(method(meeting, to)), vec![event])
}

pub fn export(meetings: &[Meeting], organizer: &str) -> String {
    calendar(None, meetings.iter().map(|meeting| event_with_status(meeting, organizer)).collect())
}

fn calendar(method: Option<&str>, events: Vec<Component>) -> String {
    let mut root = Component::new(ICalendarComponentType::VCalendar);
    root.add_property(Property::Version, "2.0".to_owned());
    root.add_property(Property::Prodid, "-//Skilldeck//Meeting assistant//EN".to_owned());
    if let Some(method) = method {
        root.add_property(Property::Method, method.to_owned());
    }
    root.component_ids = (1..).take(events.len()).collect();
    ICalendar { components: [root].into_iter().chain(events).collect() }.to_string()
}

fn event_with_status(meeting: &Meeting, organizer: &str) -> Component {
    let status = match meeting.status {
        MeetingStatus::Confirmed => "CONFIRMED",
        MeetingStatus::Pending | MeetingStatus::Planned => "TENTATIVE",
        MeetingStatus::Cancelled => "CANCELLED",
    };
    let mut event = event(meeting, organizer);
    event.add_property(Property::Status, status.to_owned());
    event
}

fn event(meeting: &Meeting, organizer: &str) -> Component {
    let utc = |time: Timestamp| PartialDateTime::from_utc_timestamp(time.as_second());
    let mailto = |address: &str| ICalendarValue::Uri(Uri::Location(format!("mailto:{address}")));
    let organizer = organizer
        .parse::<lettre::message::Mailbox>()
        .map_or_else(|_| organizer.to_owned(), |mailbox| mailbox.email.to_string());
    let mut event = Component::new(ICalendarComponentType::VEvent);
    event.add_uid(&meeting.uid);
    // The crate escapes line breaks and separators; `visible` takes care of other control characters.
    event.add_property(Property::Summary, text::visible(&meeting.title).into_owned());
    event.add_property(Property::Location, text::visible(&meeting.room).into_owned());
    event.add_dtstamp(utc(Timestamp::now()));
    event.add_property(Property::Dtstart, utc(meeting.start));
    event.add_property(Property::Dtend, utc(meeting.end));
    event.add_sequence(meeting.sequence().into());
    event.add_property(Property::Organizer, mailto(&organizer));
    for attendee in &meeting.attendees {
        let parameters = [
            Parameter::role(ICalendarParticipationRole::ReqParticipant),
            Parameter::partstat(ICalendarParticipationStatus::NeedsAction),
            Parameter::rsvp(true),
        ];
        event.add_property_with_params(Property::Attendee, parameters, mailto(attendee));
    }
    event
}
