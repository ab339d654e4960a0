"""Sends invitations to aiosmtpd on 127.0.0.1, and reads them with independent parsers."""

import base64
import email.policy
import json
import ssl
from collections.abc import Iterator
from datetime import UTC, datetime
from email.message import EmailMessage
from typing import Any

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult, Envelope, LoginPassword
from conftest import BOOKING, Deck, free_port
from icalendar import Calendar

MIA, ZHANG = "mia@example.com", "zhangsan@example.com"
PASSWORD = "correct-horse-battery"
START = datetime(2030, 6, 4, 6, tzinfo=UTC)  # 14:00 in Shanghai.
# Long enough that headers and properties must be folded between characters.
CHINESE = "第三季度项目评审；预算, 人员; 以及下一阶段的产品路线图和发布计划讨论会"

both_securities = pytest.mark.parametrize("server", ["starttls", "tls"], indirect=True)
# aiosmtpd does not count implicit TLS as TLS, and trips its own deprecation on AUTH.
pytestmark = pytest.mark.filterwarnings(
    "ignore:Requiring AUTH while not requiring TLS", "ignore:Session.login_data"
)


class Server:
    """An aiosmtpd handler that keeps what it accepts."""

    def __init__(self, security: str) -> None:
        self.security = security
        self.port = free_port()
        self.refused: set[str] = set()
        self.envelopes: list[Envelope] = []

    def settings(self, port: int | None = None) -> str:
        return f"""
            [smtp]
            host = "127.0.0.1"
            port = {port or self.port}
            security = "{self.security}"
            from = "会议助手 <desk@example.com>"
            ca_file = "ca.pem"
        """

    def authenticate(self, *context: Any) -> AuthResult:
        known = context[-1] == LoginPassword(b"desk", PASSWORD.encode())
        return AuthResult(success=known, handled=False)

    async def handle_RCPT(
        self, _smtp: Any, _session: Any, envelope: Envelope, address: str, _options: Any
    ) -> str:
        if address in self.refused:
            return "550 5.2.2 Mailbox full"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _smtp: Any, session: Any, envelope: Envelope) -> str:
        if session.host_name != "example.com":
            return "550 5.7.1 Greet with a domain name"
        self.envelopes.append(envelope)
        return "250 OK"

    def recipients(self) -> list[list[str]]:
        return [envelope.rcpt_tos for envelope in self.envelopes]

    def read(self, index: int) -> tuple[EmailMessage, Any, Any]:
        """Returns a mail, its calendar and the one event. A malformed mail raises."""
        content = self.envelopes[index].original_content
        assert content
        mail = email.message_from_bytes(content, policy=email.policy.strict)
        text, invitation = mail.iter_parts()
        assert text.get_content_type() == "text/plain"
        assert invitation.get_content_type() == "text/calendar"
        calendar = Calendar.from_ical(invitation.get_content())
        assert invitation.get_param("method") == calendar["METHOD"]
        [event] = calendar.subcomponents
        assert not event.errors
        return mail, calendar, event


@pytest.fixture
def server(deck: Deck, request: pytest.FixtureRequest) -> Iterator[Server]:
    server = Server(getattr(request, "param", "starttls"))
    authority = trustme.CA()
    authority.cert_pem.write_to_path(deck.folder / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    tls: dict[str, Any] = (
        {"ssl_context": context, "auth_require_tls": False}
        if server.security == "tls"
        else {"tls_context": context, "require_starttls": True}
    )
    controller = Controller(
        server,
        hostname="127.0.0.1",
        port=server.port,
        server_hostname="localhost",
        ready_timeout=60,
        authenticator=server.authenticate,
        auth_required=True,
        **tls,
    )
    deck.configure(server.settings())
    deck.env["SKILLDECK_SMTP_USERNAME"] = "desk"
    deck.env["SKILLDECK_SMTP_PASSWORD"] = PASSWORD
    controller.start()
    yield server
    controller.stop()


def book(deck: Deck, **changes: object) -> dict[str, str]:
    booked = deck.call("create_meeting", BOOKING | changes, "--yes")
    return {"meeting_id": booked["meeting_id"]}


def statuses(report: Any) -> dict[str, str]:
    return {person["to"]: person["status"] for person in report["recipients"]}


@both_securities
def test_an_invitation_and_then_its_cancellation(deck: Deck, server: Server) -> None:
    meeting = book(deck, title=CHINESE, duration_minutes=45)
    report = deck.call("notify_attendees", meeting | {"message": "请带电脑"}, "--yes")
    assert statuses(report) == {MIA: "sent", ZHANG: "sent"}
    deck.call("cancel_meeting", meeting, "--yes")
    deck.call("notify_attendees", meeting, "--yes")
    assert server.recipients() == [[MIA], [ZHANG], [MIA], [ZHANG]]

    mail, calendar, invited = server.read(0)
    assert (mail["From"], mail["To"]) == ("会议助手 <desk@example.com>", MIA)
    assert mail["Subject"] == f"Invitation: {CHINESE}"
    assert mail["Date"] and mail["Message-ID"]
    assert "请带电脑" in next(mail.iter_parts()).get_content()
    assert (calendar["METHOD"], invited["STATUS"]) == ("REQUEST", "CONFIRMED")
    assert invited["DESCRIPTION"] == "请带电脑"

    mail, calendar, cancelled = server.read(2)
    assert mail["Subject"] == f"Cancelled: {CHINESE}"
    assert (calendar["METHOD"], cancelled["STATUS"]) == ("CANCEL", "CANCELLED")
    assert cancelled["UID"] == invited["UID"]
    assert cancelled["SEQUENCE"] > invited["SEQUENCE"]

    for event in invited, cancelled:
        assert (event["SUMMARY"], event["LOCATION"]) == (CHINESE, "A201")
        assert (event.start, event.end) == (START, START.replace(minute=45))
        assert event["ORGANIZER"] == "mailto:desk@example.com"
        assert event["ATTENDEE"] == [f"mailto:{MIA}", f"mailto:{ZHANG}"]


def test_an_update_and_a_cancellation_for_whoever_was_removed(
    deck: Deck, server: Server
) -> None:
    meeting = book(deck)
    deck.call("notify_attendees", meeting, "--yes")
    deck.call(
        "update_meeting",
        meeting | {"room_id": "A202", "remove_attendees": [ZHANG]},
        "--yes",
    )
    deck.call("notify_attendees", meeting, "--yes")
    assert server.recipients() == [[MIA], [ZHANG], [MIA], [ZHANG]]

    invited = server.read(0)[2]
    for index, method, person in (2, "REQUEST", MIA), (3, "CANCEL", ZHANG):
        _, calendar, event = server.read(index)
        assert (calendar["METHOD"], event["ATTENDEE"]) == (method, f"mailto:{person}")
        assert (event["UID"], event["SEQUENCE"]) == (
            invited["UID"],
            invited["SEQUENCE"] + 1,
        )
    assert server.read(2)[2]["LOCATION"] == "A202"


def test_a_retry_goes_only_to_whoever_was_refused(deck: Deck, server: Server) -> None:
    meeting = book(deck)
    server.refused = {MIA}
    reply = deck.fail("API_ERROR", "notify_attendees", meeting, "--yes")
    assert reply["retryable"]
    assert statuses(reply["details"]) == {MIA: "failed", ZHANG: "sent"}
    assert "Mailbox full" in reply["details"]["recipients"][0]["error"]
    assert server.recipients() == [[ZHANG]]

    server.refused = set()
    report = deck.call("notify_attendees", meeting, "--yes")
    assert statuses(report) == {MIA: "sent", ZHANG: "sent"}
    assert server.recipients() == [[ZHANG], [MIA]]


@both_securities
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("password", "Authentication credentials invalid"),
        ("certificate", "invalid peer certificate"),
        ("down", "Connection refused"),
    ],
)
def test_a_failure_names_its_cause_and_not_the_password(
    deck: Deck, server: Server, fault: str, cause: str
) -> None:
    if fault == "password":
        deck.env["SKILLDECK_SMTP_PASSWORD"] = "wrong-horse-battery"
    elif fault == "certificate":
        trustme.CA().cert_pem.write_to_path(deck.folder / "ca.pem")
    else:
        deck.configure(server.settings(port=free_port()))
    reply = deck.fail("API_ERROR", "notify_attendees", book(deck), "--yes")
    assert statuses(reply["details"]) == {MIA: "failed", ZHANG: "failed"}
    assert server.recipients() == []

    password = deck.env["SKILLDECK_SMTP_PASSWORD"].encode()
    stored = [path.read_bytes() for path in deck.data.rglob("*") if path.is_file()]
    written = b"".join([deck.last.stdout.encode(), deck.last.stderr.encode(), *stored])
    assert password not in written
    assert base64.b64encode(b"\0desk\0" + password) not in written
    assert reply["message"].count(cause) == 1, reply["message"]


@pytest.mark.parametrize("newline", ["\r\n", "\n", "\r"])
def test_a_line_break_adds_no_header_or_property(
    deck: Deck, server: Server, newline: str
) -> None:
    lines = ["Hi", "Bcc: eve@example.com", "ATTENDEE:mailto:eve@example.com"]
    message = newline.join([*lines, "END:VEVENT", ".", "BEGIN:VEVENT"])
    meeting = book(deck, title=newline.join(lines))
    deck.call("notify_attendees", meeting | {"message": message}, "--yes")
    assert server.recipients() == [[MIA], [ZHANG]]

    mail, _, event = server.read(0)
    headers = "Content-Type Date From MIME-Version Message-ID Subject To"
    assert " ".join(sorted(mail.keys())) == headers
    assert event["ATTENDEE"] == [f"mailto:{MIA}", f"mailto:{ZHANG}"]
    assert "BCC" not in event
    for text in mail["Subject"], event["SUMMARY"], event["DESCRIPTION"]:
        assert all(line in text for line in lines)


def test_nothing_is_sent_in_a_dry_run_or_unapproved(deck: Deck, server: Server) -> None:
    meeting = book(deck)
    call = ["call", "notify_attendees", json.dumps(meeting)]
    reply = json.loads(deck.run(*call, "--yes", "--dry-run"))
    assert reply["status"] == "planned"
    assert reply["data"]["effect"].startswith(f"Emails {MIA}, {ZHANG} the invitation")
    deck.fail("DENIED", "notify_attendees", meeting)
    assert server.recipients() == []
    assert json.loads(deck.run("calendar", "list", "--json"))["outbox"] == []


def test_the_export_holds_every_listed_meeting(deck: Deck) -> None:
    book(deck, title=CHINESE)
    deck.run("calendar", "export", "--output", "office.ics")
    exported = (deck.folder / "office.ics").read_bytes()
    assert max(map(len, exported.split(b"\r\n"))) <= 75
    events = Calendar.from_ical(exported).events
    listed = json.loads(deck.run("calendar", "list", "--json"))["meetings"]
    assert [(event["SUMMARY"], event.start) for event in events] == [
        (meeting["title"], datetime.fromisoformat(meeting["start_time"]))
        for meeting in listed
    ]
    assert len({event["UID"] for event in events}) == len(events)
    assert [event.start for event in events if event["SUMMARY"] == CHINESE] == [START]
