//! What a person is shown before they approve a write to the calendar.

use serde_json::Value;

use super::agenda::Agenda;
use super::arguments::{Booking, MeetingRef};
use super::offline::Named;
use super::{Meeting, MeetingStatus, Smtp, booking, notify, update};
use crate::executor::{Explanation, typed};
use crate::skill::Failure;
use crate::support::{clock, text};
use crate::trace::Fact;

/// `said` is the person's request, if a model made the call from it.
pub fn explain(
    agenda: &Agenda,
    builtin: &str,
    arguments: &Value,
    said: Option<&str>,
    smtp: Option<&Smtp>,
) -> Result<Explanation, Failure> {
    let untold = || Fact::new("Sends", "Nothing to the attendees. You can notify them afterwards");
    let (meeting, mut explanation) = match builtin {
        "create_meeting" => {
            let booking: Booking = typed(arguments)?;
            let status = MeetingStatus::on_booking(agenda.office, &booking.room_id);
            let meeting = booking.meeting(String::new(), status);
            let explanation = Explanation {
                effect: Some(format!("Books {}", meeting.place_and_time(agenda.clock))),
                facts: [facts(agenda, &meeting), vec![untold()]].concat(),
                warnings: booking::warnings(agenda, &meeting)?,
            };
            (meeting, explanation)
        }
        "update_meeting" => {
            let [before, after] = update::before_and_after(agenda, &typed(arguments)?)?;
            let explanation = Explanation {
                effect: Some(update::describe(agenda, &before, &after)),
                facts: [changed_facts(agenda, &before, &after), vec![untold()]].concat(),
                warnings: booking::warnings(agenda, &after)?,
            };
            (after, explanation)
        }
        "cancel_meeting" => {
            let meeting = agenda.find(&typed::<MeetingRef>(arguments)?.meeting_id)?;
            let facts = [facts(agenda, &meeting), vec![untold()]].concat();
            (meeting, Explanation { facts, ..Explanation::default() })
        }
        "notify_attendees" => {
            let meeting = agenda.find(&typed::<MeetingRef>(arguments)?.meeting_id)?;
            let notices = notify::facts(agenda, &typed(arguments)?, smtp)?;
            let facts = [facts(agenda, &meeting), notices].concat();
            (meeting, Explanation { facts, ..Explanation::default() })
        }
        _ => return Ok(Explanation::default()),
    };
    if let Some(said) = said {
        explanation.warnings.splice(..0, differences(agenda, &meeting, said, builtin));
    }
    Ok(explanation)
}

/// Each fact that changes reads "old → new", but those who join or leave get rows of their own.
fn changed_facts(agenda: &Agenda, before: &Meeting, after: &Meeting) -> Vec<Fact> {
    let changed = |(old, new): (Fact, Fact)| match old.value == new.value {
        true => new,
        false => Fact { value: format!("{} → {}", old.value, new.value), ..new },
    };
    let old = facts(agenda, &Meeting { attendees: after.attendees.clone(), ..before.clone() });
    let mut all = Vec::from_iter(old.into_iter().zip(facts(agenda, after)).map(changed));
    for (label, with, without) in [("Adds", after, before), ("Removes", before, after)] {
        let people = with.attendees.iter().filter(|who| !without.involves(who));
        let people = names(agenda, people);
        all.extend((!people.is_empty()).then(|| Fact::new(label, people)));
    }
    all
}

fn names<'a>(agenda: &Agenda, addresses: impl Iterator<Item = &'a String>) -> String {
    let office = agenda.office;
    let person = |address: &String| {
        let name = office.name_of(address);
        let has_namesake = office.people.iter().filter(|person| person.name == name).count() > 1;
        match address {
            _ if office.is_organizer(address) => "you".to_owned(),
            _ if has_namesake => format!("{name} ({address})"),
            _ => name.to_owned(),
        }
    };
    Vec::from_iter(addresses.map(person)).join(", ")
}

fn facts(agenda: &Agenda, meeting: &Meeting) -> Vec<Fact> {
    let clock = agenda.clock;
    let title = match meeting.id.as_str() {
        "" => text::squeeze(&meeting.title),
        id => format!("{} ({id})", text::squeeze(&meeting.title)),
    };
    let day = clock::spell_day(clock.local(meeting.start).date(), clock.now().date());
    vec![
        Fact::new("Title", title),
        Fact::new("Day", day),
        Fact::new("Time", meeting.hours(clock)),
        Fact::new("Room", &meeting.room),
        Fact::new("With", names(agenda, meeting.attendees.iter())),
    ]
}

/// A sentence for each of the day, time and room that `said` plainly names and the meeting does not have.
pub fn differences(agenda: &Agenda, meeting: &Meeting, said: &str, builtin: &str) -> Vec<String> {
    let clock = agenda.clock;
    let named = Named::read(said, agenda.office, clock);
    let (start, end, today) =
        (clock.local(meeting.start), clock.local(meeting.end), clock.now().date());
    let mut differences = Vec::new();
    if let Some(day) = named.day.filter(|day| *day != start.date()) {
        let [named, real] = [day, start.date()].map(|day| clock::name_day(day, today));
        differences.push(format!("You said {named}, but this is on {real}."));
    }
    // "Extend it to 4pm" names the end.
    let is_end = |time| builtin == "update_meeting" && time == end.time() && is_about_length(said);
    if let Some(time) = named.start.filter(|time| *time != start.time() && !is_end(*time)) {
        let [named, real] = [time, start.time()].map(|time| time.strftime("%H:%M"));
        differences.push(format!("You said {named}, but this starts at {real}."));
    }
    if let Some(room) = named.room.filter(|room| *room != meeting.room) {
        differences.push(format!("You said {room}, but this is in {}.", meeting.room));
    }
    differences
}

fn is_about_length(said: &str) -> bool {
    let said = said.to_lowercase();
    ["extend", "shorten", "until", " end", "finish", "延长", "缩短", "结束"]
        .iter()
        .any(|word| said.contains(word))
}

/// Whether one booking may be meant to replace the other. `is_same_turn` says that both answer the
/// same message, or an edited version of it.
pub fn are_related(agenda: &Agenda, first: &Booking, second: &Booking, is_same_turn: bool) -> bool {
    let [first, second] =
        [first, second].map(|booking| booking.meeting(String::new(), MeetingStatus::Planned));
    let day = |meeting: &Meeting| agenda.clock.local(meeting.start).date();
    let shares_people = first.attendees.iter().any(|who| second.involves(who));
    first.overlaps(second.start, second.end)
        || shares_people && (is_same_turn || day(&first) == day(&second))
}
