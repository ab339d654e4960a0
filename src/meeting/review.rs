//! Checks the meeting skills' arguments against the office and the clock, and resolves names.

use serde_json::Value;

use super::office::Office;
use crate::skill::{ErrorCode, Problem};
use crate::support::clock::{self, Clock};
use crate::support::text;

const LONGEST_MESSAGE: usize = 2000;
const CHANGES: [&str; 6] =
    ["start_time", "duration_minutes", "room_id", "title", "add_attendees", "remove_attendees"];

pub fn review(
    builtin: &str,
    arguments: &mut Value,
    office: &Office,
    clock: &Clock,
) -> Vec<Problem> {
    // Models send "" for "any room".
    if builtin == "get_free_slots"
        && arguments["room_id"].as_str().is_some_and(|room| room.trim().is_empty())
        && let Some(fields) = arguments.as_object_mut()
    {
        fields.shift_remove("room_id");
    }
    let mut problems = Vec::from_iter(
        ["earliest", "latest"].into_iter().filter_map(|field| localise(field, arguments, clock)),
    );
    let time_of = |field: &str| arguments[field].as_str().and_then(clock::read_time);
    if time_of("earliest")
        .zip(time_of("latest"))
        .is_some_and(|(earliest, latest)| latest <= earliest)
    {
        problems.push(Problem::new(
            ErrorCode::RangeError,
            "latest",
            arguments.get("latest"),
            "is not after `earliest`",
            "the time by which the meeting must end",
        ));
    }
    if builtin == "update_meeting" && CHANGES.iter().all(|field| arguments.get(field).is_none()) {
        let expected = format!("one of {} beside it", CHANGES.join(", "));
        let (code, sent) = (ErrorCode::MissingRequiredParameter, arguments.get("meeting_id"));
        problems.push(Problem::new(
            code,
            "meeting_id",
            sent,
            "comes with nothing to change",
            &expected,
        ));
    }
    for (field, value) in arguments.as_object_mut().into_iter().flatten() {
        let sent = value.clone();
        let mut fault = |code, message: &str, expected: &str| {
            problems.push(Problem::new(code, field, Some(&sent), message, expected))
        };
        let today = clock.now().date();
        match (field.as_str(), &mut *value) {
            ("title", Value::String(title)) if title.trim().is_empty() => {
                fault(ErrorCode::ParamError, "is blank", "what the meeting is about")
            }
            ("message", Value::String(note)) if note.chars().count() > LONGEST_MESSAGE => fault(
                ErrorCode::RangeError,
                &format!("is too long, at {} characters", note.chars().count()),
                &format!("at most {LONGEST_MESSAGE} characters"),
            ),
            ("meeting_id", Value::String(id)) => *id = id.trim().to_owned(),
            ("room_id", Value::String(id)) => match office.room(id) {
                Some(room) => id.clone_from(&room.id),
                None => fault(
                    ErrorCode::NotFound,
                    "is not a room",
                    &format!(
                        "one of {}",
                        Vec::from_iter(office.rooms.iter().map(|room| room.id.as_str())).join(", ")
                    ),
                ),
            },
            ("date", Value::String(date)) => match clock::read_date(date) {
                Some(date) if date < today && builtin == "get_free_slots" => {
                    fault(ErrorCode::RangeError, "is in the past", &format!("{today} or later"))
                }
                Some(date) if date.year() > 9000 => {
                    fault(ErrorCode::RangeError, "is too far ahead", "a year up to 9000")
                }
                _ => {}
            },
            ("start_time", Value::String(written)) => {
                if let Ok(start) = clock.read(written) {
                    *written = clock.iso(start.timestamp());
                    if start < clock.now() {
                        fault(
                            ErrorCode::RangeError,
                            "is in the past",
                            &format!("{} or later", clock.iso(clock.now().timestamp())),
                        );
                    } else if start.year() > 9000 {
                        fault(ErrorCode::RangeError, "is too far ahead", "a year up to 9000");
                    }
                }
            }
            ("attendee", Value::String(who)) => {
                let is_address = resolve(who, office, &mut fault);
                if is_address && !office.has_calendar_of(who) {
                    fault(
                        ErrorCode::NotFound,
                        "is not in the office, so their calendar is unknown",
                        "someone in the office",
                    );
                }
            }
            ("attendees" | "add_attendees" | "remove_attendees", Value::Array(people)) => {
                for person in people.iter_mut() {
                    if let Value::String(who) = person {
                        resolve(who, office, &mut fault);
                    }
                }
                let mut seen = std::collections::HashSet::new();
                if let Some(twice) = people.iter().find(|person| !seen.insert(*person)) {
                    fault(
                        ErrorCode::ParamError,
                        &format!("has {} twice", text::plain(twice)),
                        "each person once",
                    );
                }
            }
            _ => {}
        }
    }
    let listed = |field: &str| arguments[field].as_array().into_iter().flatten();
    if let Some(both) =
        listed("add_attendees").find(|who| listed("remove_attendees").any(|other| other == *who))
    {
        let (message, sent) =
            (format!("also adds {}", text::plain(both)), arguments.get("remove_attendees"));
        problems.push(Problem::new(
            ErrorCode::ParamError,
            "remove_attendees",
            sent,
            &message,
            "each person in one list",
        ));
    }
    problems
}

/// Moves a time of day that has an offset onto the user's clock, if it stays on its day.
fn localise(field: &str, arguments: &mut Value, clock: &Clock) -> Option<Problem> {
    let date = clock::read_date(arguments["date"].as_str()?)?;
    let local = clock.local(format!("{date}T{}", arguments[field].as_str()?).parse().ok()?);
    if local.date() == date {
        arguments[field] = local.strftime("%H:%M").to_string().into();
        return None;
    }
    let message = format!("falls on {} in {}", local.date(), clock.zone_name());
    let expected = format!("a time on {date}, as HH:MM");
    Some(Problem::new(ErrorCode::RangeError, field, arguments.get(field), &message, &expected))
}

/// The user is the office's organizer, unless a colleague has that name. A model may say "you".
fn is_the_user(who: &str, office: &Office) -> bool {
    let who = who.trim().to_lowercase();
    office.is_organizer(&who)
        || ["me", "myself", "i", "you", "user", "我"].contains(&who.as_str())
            && office.address_of(&who).is_err_and(|namesakes| namesakes.is_empty())
}

/// Replaces a name with its address, and says whether that worked.
fn resolve(
    who: &mut String,
    office: &Office,
    fault: &mut impl FnMut(ErrorCode, &str, &str),
) -> bool {
    if is_the_user(who, office) {
        *who = office.organizer.to_ascii_lowercase();
        return true;
    }
    let shown = text::clip(who, 60);
    match office.address_of(who) {
        Ok(address) => *who = address,
        Err(_) if who.contains('@') => fault(
            ErrorCode::ParamError,
            &format!("`{shown}` is not one email address"),
            "a name or an address for each person",
        ),
        Err(nobody) if nobody.is_empty() => fault(
            ErrorCode::NotFound,
            &format!("nobody in the office is called {shown}"),
            "a colleague's name, or an email address",
        ),
        Err(several) => {
            let names: Vec<_> = several
                .iter()
                .map(|person| format!("{} ({})", person.name, person.email))
                .collect();
            fault(
                ErrorCode::ParamError,
                &format!("{shown} could be several people"),
                &names.join(" or "),
            );
        }
    }
    super::office::is_address(who)
}
