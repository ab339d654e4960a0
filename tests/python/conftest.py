"""Drives the real binary in a throw-away folder.

SKILLDECK names the binary, and SKILLDECK_NODE_MODULES the install of .ci/package.json.
"""

import json
import os
import socket
import subprocess
from pathlib import Path
from typing import Any

import pytest
from strict import Provider

ROOT = Path(__file__).parents[2]
BINARY = Path(os.getenv("SKILLDECK", ROOT / "target/debug/skilldeck")).absolute()
NODE_MODULES = Path(
    os.getenv("SKILLDECK_NODE_MODULES", ROOT / "target/ci/node_modules")
).absolute()
BOOKING = {
    "title": "Review",
    "start_time": "2030-06-04T14:00",
    "room_id": "A201",
    "attendees": ["mia@example.com", "张三"],
}


class Deck:
    """One user's folder, settings and data, on a Monday morning in Shanghai."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.command = [str(BINARY), "--data-dir", str(self.data)]
        self.command += ["--now", "2030-06-03T09:00:00", "--timezone", "Asia/Shanghai"]
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(
                ("SKILLDECK", "OPENAI", "ANTHROPIC", "HF_HOME", "HF_HUB_CACHE")
            )
        }
        self.env["XDG_CONFIG_HOME"] = str(folder / "config")
        self.env["XDG_CACHE_HOME"] = str(folder / "cache")

    def write(self, name: str, text: str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")

    def configure(self, settings: str) -> None:
        self.write("settings.toml", settings)
        if "--config" not in self.command:
            self.command += ["--config", "settings.toml"]

    def spawn(self, *command: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        self.last = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
            check=False,
        )
        assert self.last.returncode == status, self.last.stdout + self.last.stderr
        return self.last

    def run(self, *arguments: str, status: int = 0) -> str:
        return self.spawn(*self.command, *arguments, status=status).stdout

    def call(self, skill: str, arguments: object, *flags: str) -> Any:
        """Returns the data of a call that must succeed."""
        reply = json.loads(self.run("call", skill, json.dumps(arguments), *flags))
        assert reply["status"] == "success"
        return reply["data"]

    def fail(self, code: str, skill: str, arguments: object, *flags: str) -> Any:
        """Returns the envelope of a call that must fail with this code."""
        output = self.run("call", skill, json.dumps(arguments), *flags, status=1)
        reply = json.loads(output)
        assert reply["error_code"] == code, reply
        return reply

    def booked(self) -> list[str]:
        """The titles of the meetings that calls have made."""
        meetings = json.loads(self.run("calendar", "list", "--json"))["meetings"]
        return [meeting["title"] for meeting in meetings if not meeting["standing"]]


@pytest.fixture
def deck(tmp_path: Path) -> Deck:
    assert BINARY.is_file(), f"{BINARY} is missing: run `cargo build`, or set SKILLDECK"
    return Deck(tmp_path)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server
        server.shutdown()


def node_tool(name: str) -> str:
    path = NODE_MODULES / ".bin" / name
    assert path.is_file(), f"{path} is missing: install .ci/package.json"
    return str(path)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
