//! People's and rooms' own calendars, and their time zones.

use crate::support::*;

const TOKEN: &str = "private-4f9c2e71b0d8";

/// Mia and the room A201 have these further keys.
fn office(mia: &str, room: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let office = format!(
        "organizer = 'me@example.com'
        hours = {{ open = '09:00', close = '18:00', days = ['mon', 'tue', 'wed', 'thu', 'fri'] }}
        [[rooms]]\nid = 'A201'\nseats = 2\n{room}
        [[rooms]]\nid = 'Hall'\nseats = 30
        [[people]]\nname = 'Mia Chen'\nemail = 'mia@example.com'\n{mia}
        [[people]]\nname = 'Bob Novak'\nemail = 'bob@example.com'"
    );
    sandbox.write("data/office.toml", office);
    sandbox
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/fixtures/calendars/{name}.ics"))).unwrap()
}

fn calendar(events: &[&str]) -> String {
    let event =
        |lines: &&str| format!("BEGIN:VEVENT\n{}\nEND:VEVENT\n", lines.replace(" | ", "\n"));
    format!("BEGIN:VCALENDAR\n{}END:VCALENDAR\n", String::from_iter(events.iter().map(event)))
}

fn free(sandbox: &Sandbox, date: &str) -> Value {
    let query = json!({"date": date, "attendees": ["Mia"], "duration_minutes": 30});
    sandbox.call("get_free_slots", query)["data"]["free_by_room"]["A201"].clone()
}

fn day(sandbox: &Sandbox, who: &str, date: &str) -> Value {
    sandbox.call("get_attendee_schedule", json!({"attendee": who, "date": date}))
}

#[test]
fn weekly_meetings_keep_their_hours_on_both_sides_of_a_change_of_clocks() {
    // The user is in UTC. Berlin's clocks go back on 27 October, and California's on 3 November.
    let sandbox = office("calendar = 'mia.ics'\ntimezone = 'Europe/Berlin'", "");
    let midday = sample("google").replace("T100000", "T120000");
    sandbox.write("data/mia.ics", midday.replace("T110000", "T130000"));
    assert_eq!(free(&sandbox, "2030-10-22"), "09:00–10:00, 11:00–16:00");
    assert_eq!(free(&sandbox, "2030-10-29"), "09:00–11:00, 12:00–17:00");
    assert_eq!(free(&sandbox, "2030-10-15"), "09:00–16:00");
    assert_eq!(free(&sandbox, "2030-10-24"), Value::Null);

    let sandbox = office("", "calendar = 'a201.ics'");
    sandbox.write("data/a201.ics", sample("outlook"));
    assert_eq!(free(&sandbox, "2030-10-17"), "09:00–15:00, 15:30–18:00");
    assert_eq!(free(&sandbox, "2030-11-15"), "09:00–16:00, 16:30–18:00");
    assert_eq!(free(&sandbox, "2030-10-23"), "09:00–12:00, 13:00–18:00");
    assert_eq!(free(&sandbox, "2030-10-30"), "09:00–13:00, 14:00–18:00");
    let taken = sandbox.call("create_meeting", booking(json!({"start_time": "2030-10-30T13:30"})));
    assert_eq!(taken["error_code"], "CONFLICT");
    assert_eq!(taken["details"]["alternatives"][0]["room_id"], "Hall");
}

#[test]
fn a_schedule_covers_several_days_and_hides_a_private_title() {
    let sandbox = office("calendar = 'mia.ics'", "");
    sandbox.write("data/mia.ics", sample("google"));
    let week = json!({"attendee": "Mia", "date": "2030-10-21", "days": 4});
    let week = sandbox.call("get_attendee_schedule", week)["data"].clone();
    assert_eq!(column(&week["items"], "title"), ["Busy", "Weekly sync", "Off-site"]);
    assert!(week["summary"].as_str().unwrap().contains("on Thu 24 Oct at 00:00–24:00."), "{week}");
    sandbox.run("run 'Is Mia free on 24 October at 3pm?'").says("Mia is **busy** at 15:00");
}

#[test]
fn a_file_gives_the_same_events_however_it_was_saved() {
    let sandbox = office("calendar = 'mia.ics'", "");
    let month = |content: &[u8]| {
        sandbox.write("data/mia.ics", content);
        let query = json!({"attendee": "Mia", "date": "2030-10-20", "days": 31});
        sandbox.call("get_attendee_schedule --raw", query)["data"].clone()
    };
    let clean = sample("google").replace("\r\n", "\n");
    let expected = month(clean.as_bytes());
    assert_eq!(expected["total_count"], 10);
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folded = clean.replace("Weekly sync", "Weekly \n sync").replace("T1", "T\n\t1");
    let texts = [clean.replace('\n', "  \r\n"), clean.replace('\n', "\r"), folded];
    for content in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(month(&content), expected);
    }
}

#[test]
fn a_booking_warns_of_an_event_of_too_few_seats_and_of_someone_s_own_hours() {
    let sandbox = office("calendar = 'mia.ics'\ntimezone = 'Asia/Tokyo'", "");
    let declined = "UID:b | DTSTART:20300604T140000Z | DURATION:PT3H | ATTENDEE;PARTSTAT=DECLINED:mailto:Mia@example.com";
    sandbox.write(
        "data/mia.ics",
        calendar(&["UID:a | DTSTART:20300604T233000 | DURATION:PT15M", declined]),
    );
    let three = booking(json!({"attendees": ["Mia", "Bob", "guest@example.org"]}));
    let planned = sandbox.run(&format!("call create_meeting --dry-run {}", quote(&three)));
    planned
        .says("Mia Chen is busy 14:30–14:45")
        .says("2 seats")
        .says("Tue 23:00–00:00 in Asia/Tokyo");
    let two = booking(json!({"attendees": ["Mia", "Bob"]}));
    sandbox
        .run(&format!("call create_meeting --dry-run {}", quote(&two)))
        .says("A201 has 2 seats, for 2 people and you");
    assert!(!sandbox.call("create_meeting", three).to_string().contains("17:00"));
    let large = sandbox.call("get_free_slots", json!({"date": "2030-06-04", "seats": 3}));
    assert_eq!(large["data"]["free_by_room"], json!({"Hall": "09:00–18:00"}));
}

#[test]
fn a_meeting_of_ours_that_comes_back_counts_once_even_after_it_has_moved() {
    let sandbox = office("calendar = 'both.ics'", "calendar = 'both.ics'");
    sandbox.write("data/both.ics", calendar(&[]));
    sandbox.call("create_meeting", booking(json!({})));
    sandbox.run("calendar export --output data/both.ics").exits(0);
    assert_eq!(
        column(&day(&sandbox, "Mia", "2030-06-04")["data"]["items"], "meeting_id"),
        ["M-1001"]
    );
    let later = json!({"meeting_id": "M-1001", "start_time": "2030-06-04T14:30"});
    let moved = sandbox.call("update_meeting", later);
    assert_eq!((&moved["status"], &moved["data"]["warning"]), (&json!("success"), &Value::Null));
    sandbox.call("cancel_meeting", json!({"meeting_id": "M-1001"}));
    assert_eq!(free(&sandbox, "2030-06-04"), "09:00–18:00");
}

#[test]
fn a_calendar_that_cannot_be_read_is_an_error_that_names_its_owner() {
    let sandbox = office("calendar = 'mia.ics'", "");
    let whole = sample("google");
    let start = "UID:a | SUMMARY:Lunch | DTSTART";
    for (content, cause) in [
        (None, "cannot be opened"),
        (Some(String::new()), "not iCalendar"),
        (Some("<html>Sign in</html>".into()), "not iCalendar"),
        (Some(whole[..whole.rfind("BEGIN:VEVENT").unwrap()].into()), "cut short"),
        (Some(calendar(&[&format!("{start}:soon")])), "“Lunch”: its DTSTART"),
        (Some(calendar(&[&format!("{start};TZID=Mars:20300604T120000")])), "`Mars` is unknown"),
        (Some(calendar(&[&format!("{start}:20300604T120000 | RRULE:FREQ=OFTEN")])), "repetition"),
        (
            Some(calendar(&[&format!("{start}:20300101T120000 | RRULE:FREQ=SECONDLY")])),
            "repetition",
        ),
    ] {
        content.into_iter().for_each(|content| sandbox.write("data/mia.ics", content));
        let message = day(&sandbox, "Mia", "2030-06-04")["message"].to_string();
        assert!(message.contains("calendar of Mia Chen") && message.contains(cause), "{message}");
    }
    sandbox.write("data/mia.ics", "");
    let slots = sandbox.call("get_free_slots", json!({"date": "2030-06-04", "attendees": ["Mia"]}));
    assert_eq!(slots["status"], "error");
    assert_eq!(sandbox.call("create_meeting", booking(json!({})))["status"], "error");
    assert_eq!(day(&sandbox, "Bob", "2030-06-04")["status"], "success");
    sandbox.run("run 'Mia明天有空吗？'").says("读不到Mia Chen的日历");
    let mut terminal = sandbox.open("");
    terminal.then("with Mia and notify them").press(function_key(4));
    terminal.then("The calendar of Mia Chen cannot be read").then("You").then("Mia Chen  ????");
}

#[test]
fn an_address_is_fetched_once_for_a_turn_and_may_redirect() {
    let file = Server::answering(|_, _| status(200, sample("google")));
    let target = format!("{}/moved.ics", file.url);
    let front = Server::answering(move |_, _| status(302, "").with_header("location", &target));
    let sandbox =
        office(&format!("calendar = '{}/{TOKEN}'", front.url.replace("http", "webcal")), "");
    sandbox
        .run("run --yes 'Book A201 tomorrow at 8am with Mia'")
        .says("Mia Chen is busy 08:00–09:00");
    assert_eq!((front.requests().len(), file.requests().len()), (1, 1));
    assert!(!file.last().head.contains(TOKEN));
}

#[test]
fn an_address_stays_out_of_errors_logs_and_traces() {
    let server = Server::answering(|_, request| match request.head.split('/').nth(1).unwrap() {
        "gone" => status(404, &request.head),
        "page" => status(200, &request.head),
        "loop" => status(302, "").with_header("location", &format!("/loop/{TOKEN}.ics")),
        "cut" => Response { delivery: Delivery::Break, ..status(200, "BEGIN:VCALENDAR\n") },
        "huge" => status(200, "X".repeat(65 << 20)),
        _ => Response { delivery: Delivery::Stall, ..status(200, "BEGIN:VCALENDAR\n") },
    });
    let host = server.url.trim_start_matches("http://");
    for (start, cause) in [
        (format!("http://{host}/gone"), "404"),
        (format!("http://{host}/page"), "not iCalendar"),
        (format!("http://{host}/loop"), "redirects"),
        (format!("http://{host}/cut"), "fetching it failed"),
        (format!("http://{host}/huge"), "64 MB"),
        (format!("http://{host}/slow"), "10 seconds"),
        (format!("htp://{host}"), "starts with https"),
        (host.to_owned(), "cannot be opened"),
    ] {
        let sandbox = office(&format!("calendar = '{start}/{TOKEN}.ics'"), "");
        let output = sandbox.run("run --json 'Is Mia free tomorrow?'").says(cause);
        let stored = [sandbox.files("data"), sandbox.files("home")].concat().into_iter();
        let stored = stored.filter(|file| !file.ends_with("office.toml"));
        let stored =
            stored.map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned());
        assert!(
            stored.chain([output.stdout, output.stderr]).all(|text| !text.contains(TOKEN)),
            "{start}"
        );
    }
}

#[test]
fn an_office_that_was_merely_found_fetches_nothing_until_it_is_trusted() {
    let server = Server::answering(|_, _| status(200, sample("google")));
    let sandbox = office(&format!("calendar = '{}/{TOKEN}'", server.url), "");
    std::fs::rename(sandbox.path("data/office.toml"), sandbox.path("theirs.toml")).unwrap();
    sandbox.write("skilldeck.toml", "office = 'theirs.toml'");
    sandbox.run("run 'Is Mia free tomorrow?'").says("trust");
    assert!(server.requests().is_empty());
    sandbox.run("trust").exits(0);
    sandbox.run("run 'Is Mia free tomorrow?'").says("Weekly sync");
}
