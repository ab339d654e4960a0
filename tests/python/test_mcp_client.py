"""Loads real MCP servers as skills, over stdio and streamable HTTP."""

import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import pytest
from conftest import BOOKING, Deck, free_port, node_tool

TIME = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}
TOGGLE = "toggle-simulated-logging"  # Not marked read-only.
# server-everything has no option for its address, and would listen on all of them.
ON_LOOPBACK = """data:text/javascript,
    import { Server } from "node:net";
    const listen = Server.prototype.listen;
    Server.prototype.listen = function (port, ready) {
        return listen.call(this, port, "127.0.0.1", ready);
    };
"""


def everything() -> dict[str, object]:
    return {"command": "node", "args": [node_tool("mcp-server-everything"), "stdio"]}


def load(deck: Deck, **servers: object) -> None:
    deck.write("mcp.json", json.dumps({"mcpServers": servers}))
    deck.command += ["--skills", "mcp.json"]


def listed(deck: Deck) -> dict[str, Any]:
    library = json.loads(deck.run("skills", "list", "--json"))
    assert library["skipped"] == []
    return {skill["name"]: skill for skill in library["skills"]}


def gate(skill: Any) -> tuple[str, bool]:
    return skill["effect"], skill["sensitive"]


@pytest.fixture(params=["stdio", "http"])
def either_transport(deck: Deck, request: pytest.FixtureRequest) -> Iterator[object]:
    if request.param == "stdio":
        yield everything()
        return
    port = free_port()
    tool = node_tool("mcp-server-everything")
    with subprocess.Popen(
        ["node", "--import", ON_LOOPBACK, tool, "streamableHttp"],
        cwd=deck.folder,
        env=deck.env | {"PORT": str(port)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            assert server.stderr and any("listening" in line for line in server.stderr)
            yield {"url": f"http://127.0.0.1:{port}/mcp"}
        finally:
            server.kill()


def test_the_time_server(deck: Deck) -> None:
    load(deck, time=TIME)
    assert {name: gate(skill) for name, skill in listed(deck).items()} == {
        "convert_time": ("read", False),
        "get_current_time": ("read", False),
    }
    zones = {"source_timezone": "Asia/Shanghai", "target_timezone": "Asia/Kolkata"}
    data = deck.call("convert_time", zones | {"time": "14:00"})
    assert data["target"]["datetime"].endswith("T11:30:00+05:30")
    reply = deck.fail("API_ERROR", "get_current_time", {"timezone": "Mars/Olympus"})
    assert "Invalid timezone" in reply["message"]


def test_results_of_every_kind(deck: Deck, either_transport: object) -> None:
    load(deck, everything=either_transport)
    assert deck.call("echo", {"message": "你好"}) == {"text": "Echo: 你好"}
    assert deck.call("get-sum", {"a": 2, "b": 3.5}) == {
        "text": "The sum of 2 and 3.5 is 5.5."
    }
    weather = deck.call("get-structured-content", {"location": "New York"})
    assert weather == {"temperature": 33, "conditions": "Cloudy", "humidity": 82}
    assert "[image image/png]" in deck.call("get-tiny-image", {})["text"]
    reply = deck.fail("MISSING_REQUIRED_PARAMETER", "get-sum", {"a": 2})
    assert [problem["field"] for problem in reply["problems"]] == ["b"]


def test_only_a_read_only_tool_runs_unasked(
    deck: Deck, either_transport: object
) -> None:
    load(deck, everything=either_transport)
    skills = listed(deck)
    assert gate(skills["echo"]) == ("read", False)
    assert gate(skills[TOGGLE]) == ("write", True)
    deck.fail("DENIED", TOGGLE, {})
    assert deck.call(TOGGLE, {}, "--yes")["text"].startswith("Started simulated")


def test_overrides_go_from_the_server_to_the_tool(deck: Deck) -> None:
    load(deck, everything=everything())
    deck.configure(f"""
        [overrides]
        "everything.*" = {{ sensitive = true }}
        echo = {{ effect = "write" }}
        "everything.{TOGGLE}" = {{ sensitive = false }}
    """)
    skills = listed(deck)
    assert gate(skills["get-sum"]) == ("read", True)
    assert gate(skills["echo"]) == ("write", True)
    assert gate(skills[TOGGLE]) == ("write", False)
    deck.fail("DENIED", "get-sum", {"a": 2, "b": 3})
    assert deck.call(TOGGLE, {})["text"].startswith("Started simulated")


def test_a_servers_standard_error_reaches_the_log(deck: Deck) -> None:
    load(deck, everything=everything())
    deck.call("echo", {"message": "hi"})
    log = "".join(path.read_text("utf-8") for path in deck.data.glob("logs/*.log"))
    assert "Starting default (STDIO) server... source=everything" in log


def test_skilldeck_as_a_server_to_itself(deck: Deck) -> None:
    office = Deck(deck.folder / "office")
    office.folder.mkdir()
    program, *arguments = office.command
    load(deck, office={"command": program, "args": [*arguments, "serve", "--yes"]})
    skills = listed(deck)
    assert skills.keys() == listed(office).keys()
    assert gate(skills["get_free_slots"]) == ("read", False)

    deck.fail("DENIED", "create_meeting", BOOKING)
    assert office.booked() == []
    data = deck.call("create_meeting", BOOKING, "--yes")
    assert (office.booked(), deck.booked()) == (["Review"], [])
    assert data["status"] == "CONFIRMED"
    deck.fail("CONFLICT", "create_meeting", BOOKING, "--yes")


GROWING = """
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("growing")

@server.tool()
async def unlock(context: Context) -> list[int]:
    server.add_tool(lambda: "open", name="unlocked")
    await context.session.send_tool_list_changed()
    return [1, 30000000000000000007]

server.run()
"""


def test_the_python_sdks_results_and_added_tools(deck: Deck) -> None:
    load(deck, growing={"command": sys.executable, "args": ["-c", GROWING]})
    data = deck.call("unlock", {}, "--yes")
    assert data == {"result": [1, "30000000000000000007"]}
    replies = [{"calls": [{"skill": name}]} for name in ("unlock", "unlocked")]
    expect = {"calls": [{"skill": "unlocked", "data": {"text": "open"}}]}
    turn = {"user": "Go", "model": [*replies, {"say": "Done"}], "expect": expect}
    deck.write("s.yaml", json.dumps({"turns": [turn | {"approvals": ["approve"] * 2}]}))
    deck.run("test", "s.yaml")
