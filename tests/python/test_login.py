"""Signs in to a server that the official Python SDK guards."""

import json
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from conftest import free_port


@pytest.fixture
def guarded(deck):
    port, script = free_port(), Path(__file__).with_name("oauth_server.py")
    entry = {"url": f"http://127.0.0.1:{port}/mcp"}
    deck.write("mcp.json", json.dumps({"mcpServers": {"notes": entry}}))
    deck.command += ["--skills", "mcp.json", "--yes"]
    with (
        open(deck.folder / "server.log", "w") as log,
        subprocess.Popen(
            [sys.executable, script, str(port)],
            stdout=log,
            stderr=subprocess.PIPE,
            text=True,
        ) as server,
    ):
        try:
            assert any("running on" in line for line in server.stderr)
            yield deck
        finally:
            server.kill()


def sign_in(deck, browse):
    command = [*deck.command, "login", "notes", "--no-browser"]
    with subprocess.Popen(
        command, cwd=deck.folder, env=deck.env, stdout=subprocess.PIPE, text=True
    ) as login:
        try:
            browse(
                next(line for line in login.stdout if line.startswith("http")).strip()
            )
            return login.wait(60)
        finally:
            login.kill()


def approve(address):
    with urllib.request.urlopen(address, timeout=60) as page:
        assert b"close this page" in page.read()


def test_a_token_is_private_refreshed_and_forgotten(guarded):
    assert "skilldeck login notes" in guarded.run("skills", "list")
    assert sign_in(guarded, approve) == 0
    (stored,) = guarded.data.glob("logins/*.json")
    assert stored.stat().st_mode & 0o077 == 0

    for _ in range(2):
        before = stored.read_text()
        guarded.call("expire", {})
        assert guarded.call("leak", {}) == {"result": "[secret] [secret]"}
        assert stored.read_text() != before
    others = [p for p in guarded.data.rglob("*") if p.is_file() and p != stored]
    assert others and not any(b"access-" in path.read_bytes() for path in others)

    guarded.run("login", "notes", "--forget")
    assert "skilldeck login notes" in guarded.run("skills", "list")


def test_only_the_awaited_answer_counts_and_a_refusal_stores_nothing(guarded):
    def refuse(address):
        query = urllib.parse.parse_qs(urllib.parse.urlsplit(address).query)
        back = query["redirect_uri"][0]
        with urllib.request.urlopen(f"{back}?code=x&state=other", timeout=60) as page:
            assert b"not the answer" in page.read()
        approve(f"{back}?error=access_denied&state={query['state'][0]}")

    assert sign_in(guarded, refuse) == 1
    assert not list(guarded.data.glob("logins/*.json"))
