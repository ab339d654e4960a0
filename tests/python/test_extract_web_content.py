"""Runs extract_web_content as the workbench does, against a server on 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

import pytest

SKILL = Path(__file__).parents[2] / "skills/web/extract_web_content"
FRENCH = "Le café coûte 5 € à Noël."
POLISH = "Zażółć gęślą jaźń w środę."
CHINESE = "会议室预订系统将于下周一升级，请提前保存。"
FLOORS = [
    f"Floor {n} moves in week {n}, so pack your desk and label each box."
    for n in range(30)
]


def page(*paragraphs: str, head: str = "") -> str:
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return (
        f"<!doctype html><html><head>{head}<title>Office move</title></head><body>"
        f"<nav><a href='/'>Site menu</a></nav><article>{body}</article>"
        "<footer>Cookie settings</footer></body></html>"
    )


HTML = {"Content-Type": "text/html"}
PAGES: dict[str, tuple[int, dict[str, str], bytes]] = {
    "/article": (
        200,
        HTML,
        page("See <b>the</b> <a href='/plan'>plan</a>.", *FLOORS).encode(),
    ),
    "/moved": (302, {"Location": "/article"}, b""),
    "/loop": (302, {"Location": "/loop"}, b""),
    "/french": (
        200,
        {"Content-Type": "text/html; charset=cp1252"},
        page(FRENCH).encode("cp1252"),
    ),
    "/polish": (
        200,
        HTML,
        page(POLISH, head="<meta charset=iso-8859-2>").encode("iso-8859-2"),
    ),
    "/chinese": (200, HTML, page(CHINESE, head="<meta charset=gbk>").encode("gbk")),
    "/undeclared": (200, HTML, page(CHINESE).encode()),
    "/report.pdf": (200, {"Content-Type": "application/pdf"}, b"%PDF-1.7"),
    "/empty": (200, HTML, b""),
    "/app": (
        200,
        HTML,
        b"<html><body><div></div><script>start()</script></body></html>",
    ),
    "/huge": (200, HTML, b" " * 10_000_001),
    "/private": (403, HTML, b""),
    "/down": (503, HTML, b""),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        status, headers, body = PAGES.get(self.path, (404, HTML, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)


@pytest.fixture(scope="module")
def site() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def call(url: str, max_length: int = 5000, mode: str = "full") -> Any:
    done = subprocess.run(
        [sys.executable, "scripts/main.py"],
        input=json.dumps({"url": url, "max_length": max_length, "mode": mode}).encode(),
        cwd=SKILL,
        env=os.environ | {"no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)


def test_the_article_is_kept_and_its_surroundings_are_not(site: str) -> None:
    reply = call(f"{site}/moved")
    assert reply["title"] == "Office move"
    assert reply["markdown"] == "\n\n".join(
        [f"See **the** [plan]({site}/plan).", *FLOORS]
    )
    assert reply["source"] == f"{site}/article"
    assert not reply["truncated"]
    age = datetime.now(UTC) - datetime.fromisoformat(reply["fetched_at"])
    assert timedelta(0) <= age < timedelta(minutes=1)


@pytest.mark.parametrize(
    ("max_length", "mode", "limit"),
    [(300, "full", 300), (5000, "summary", 600), (200, "summary", 200)],
)
def test_long_text_ends_at_a_paragraph(
    site: str, max_length: int, mode: str, limit: int
) -> None:
    reply = call(f"{site}/article", max_length, mode)
    assert limit / 2 < len(reply["markdown"]) <= limit
    assert reply["markdown"].endswith("each box.")
    assert reply["truncated"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("/french", FRENCH),
        ("/polish", POLISH),
        ("/chinese", CHINESE),
        ("/undeclared", CHINESE),
    ],
)
def test_encodings(site: str, path: str, text: str) -> None:
    assert text in call(site + path)["markdown"]


@pytest.mark.parametrize(
    ("path", "code", "cause", "retryable"),
    [
        ("/missing", "NOT_FOUND", "404", False),
        ("/empty", "NOT_FOUND", "no readable text", False),
        ("/app", "NOT_FOUND", "JavaScript", False),
        ("/report.pdf", "PARAM_ERROR", "application/pdf, not HTML", False),
        ("/huge", "PARAM_ERROR", "10 MB", False),
        ("/private", "API_ERROR", "403", False),
        ("/loop", "API_ERROR", "redirects", False),
        ("/down", "API_ERROR", "503", True),
    ],
)
def test_errors(site: str, path: str, code: str, cause: str, retryable: bool) -> None:
    reply = call(site + path)
    assert (reply["status"], reply["error_code"], reply["retryable"]) == (
        "error",
        code,
        retryable,
    )
    assert cause in reply["message"]


@pytest.mark.parametrize(
    "url", ["file:///no-such-folder/page.html", "page.html", "http://"]
)
def test_only_web_addresses_are_read(url: str) -> None:
    assert call(url)["error_code"] == "PARAM_ERROR"


def test_a_refused_connection_can_be_retried() -> None:
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        reply = call(f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert (reply["error_code"], reply["retryable"]) == ("API_ERROR", True)
