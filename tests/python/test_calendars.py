"""People's busy times, against those that `recurring-ical-events` finds in the same files."""

import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import icalendar
import pytest
import recurring_ical_events
from conftest import ROOT

HOME = ZoneInfo("Europe/Lisbon")
USER = ZoneInfo("Asia/Shanghai")
OFFICE = f"""
organizer = "me@example.com"
rooms = []
hours = {{ open = "09:00", close = "18:00", days = ["mon"] }}

[[people]]
name = "Mia"
email = "mia@example.com"
timezone = "{HOME.key}"
calendar = "mia.ics"
"""
ZONES = ["Europe/Berlin", "America/New_York", "Australia/Sydney", "Asia/Kolkata"]
RULES = [
    "DAILY;INTERVAL=3",
    "DAILY;BYDAY=MO,TU,WE,TH,FR",
    "WEEKLY",
    "WEEKLY;INTERVAL=2;BYDAY=SU,TU;WKST=SU",
    "WEEKLY;INTERVAL=3;BYDAY=SU,FR",
    "MONTHLY",
    "MONTHLY;BYDAY=2WE",
    "MONTHLY;INTERVAL=2;BYMONTHDAY=-1",
    "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1",
    "YEARLY;BYMONTH=3,10;BYDAY=-1SU",
]
EDGES = ("start_time", "end_time")
MONTHS = [date(2030, 3, 8), date(2030, 9, 20), date(2030, 10, 21), date(2030, 11, 21)]


def instant(value):
    if not isinstance(value, datetime):
        value = datetime.combine(value, time())
    return (value if value.tzinfo else value.replace(tzinfo=HOME)).astimezone(UTC)


def theirs(text, first):
    start = datetime.combine(first, time(), USER)
    end, margin = start + timedelta(days=31), timedelta(days=2)
    query = recurring_ical_events.of(icalendar.Calendar.from_ical(text))
    spans = [
        (instant(event["DTSTART"].dt), instant(event["DTEND"].dt))
        for event in query.between(start - margin, end + margin)
        if event.get("STATUS") != "CANCELLED" and event.get("TRANSP") != "TRANSPARENT"
    ]
    return sorted(span for span in spans if span[0] < end and start < span[1])


def ours(deck, first):
    query = {"attendee": "Mia", "date": first.isoformat(), "days": 31}
    items = deck.call("get_attendee_schedule", query, "--raw")["items"]
    return sorted(
        tuple(instant(datetime.fromisoformat(item[edge])) for edge in EDGES)
        for item in items
    )


def compare(deck, text):
    deck.write("data/office.toml", OFFICE)
    deck.write("data/mia.ics", text)
    expected = [theirs(text, first) for first in MONTHS]
    assert sum(map(len, expected)) > 15
    assert [ours(deck, first) for first in MONTHS] == expected


def series(chance, uid):
    """One repeating event, with some occurrences skipped, moved and cancelled."""
    zone = chance.choice([*ZONES, "UTC", "floating", "date"])

    def stamp(name, at):
        if zone == "date":
            return f"{name};VALUE=DATE:{at:%Y%m%d}"
        if zone in ZONES:
            return f"{name};TZID={zone}:{at:%Y%m%dT%H%M%S}"
        return f"{name}:{at:%Y%m%dT%H%M%S}{'Z' * (zone == 'UTC')}"

    def event(at, *lines):
        length = timedelta(days=1) if zone == "date" else timedelta(minutes=45)
        edges = [stamp("DTSTART", at), stamp("DTEND", at + length)]
        return ["BEGIN:VEVENT", f"UID:{uid}", *edges, *lines, "END:VEVENT"]

    start = datetime(2030, 3, 1, chance.randrange(5, 23), tzinfo=UTC)
    start -= timedelta(days=chance.choice([0, 40, 900, 3650]) + chance.randrange(31))
    until = f";UNTIL=203010{chance.randrange(10, 31)}"
    until += {"date": "", "floating": "T120000"}.get(zone, "T120000Z")
    rule = f"RRULE:FREQ={chance.choice(RULES)}{chance.choice(['', '', until])}"
    alone = "\n".join(["BEGIN:VCALENDAR", *event(start, rule), "END:VCALENDAR"])
    query = recurring_ical_events.of(icalendar.Calendar.from_ical(alone))
    starts = [one["DTSTART"].dt for one in query.between((2030, 9, 20), (2030, 12, 1))]
    skipped, moved, cancelled = (
        chance.sample(starts, min(3, len(starts))) + [None] * 3
    )[:3]
    lines = event(start, rule, *([stamp("EXDATE", skipped)] if skipped else []))
    if moved:
        elsewhere = moved + timedelta(days=chance.choice([-40, 1, 9]))
        lines += event(elsewhere, stamp("RECURRENCE-ID", moved), "SEQUENCE:2")
    if cancelled:
        lines += event(cancelled, stamp("RECURRENCE-ID", cancelled), "STATUS:CANCELLED")
    return lines


@pytest.mark.parametrize("name", ["google", "outlook"])
def test_the_samples_agree(deck, name):
    compare(deck, (ROOT / f"tests/fixtures/calendars/{name}.ics").read_text("utf-8"))


@pytest.mark.parametrize("seed", range(8))
def test_random_series_agree(deck, seed):
    chance = random.Random(seed)
    events = [line for uid in range(15) for line in series(chance, uid)]
    compare(deck, "\n".join(["BEGIN:VCALENDAR", *events, "END:VCALENDAR", ""]))
