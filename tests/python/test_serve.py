"""Reaches `serve` with the MCP Inspector, the Python client and raw JSON-RPC."""

import asyncio
import json
import subprocess
from collections.abc import Iterator
from threading import Timer
from typing import Any

import pytest
from conftest import BOOKING, Deck, node_tool
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

EARLIER, CURRENT = "2025-11-25", "2026-07-28"
CLIENT = {"name": "tests", "version": "1"}
CAN_ASK: dict[str, object] = {"elicitation": {"form": {}}}
BOOK = {"name": "create_meeting", "arguments": BOOKING}
# A request carries what `initialize` used to settle.
META = {
    "io.modelcontextprotocol/protocolVersion": CURRENT,
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": CAN_ASK,
}

each_answer = pytest.mark.parametrize("action", ["accept", "decline"])


def inspect(deck: Deck, method: str, *options: str) -> Any:
    inspector = ["node", node_tool("mcp-inspector"), "--cli", "--"]
    done = deck.spawn(*inspector, *deck.command, "serve", "--method", method, *options)
    return json.loads(done.stdout)


def inspect_call(deck: Deck, name: str, arguments: dict[str, Any]) -> Any:
    options = ["--tool-name", name]
    for key, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value)
        options += ["--tool-arg", f"{key}={text}"]
    return inspect(deck, "tools/call", *options)


def assert_booking(deck: Deck, result: Any, approved: bool) -> None:
    envelope = result["structuredContent"]
    assert json.loads(result["content"][0]["text"]) == envelope
    assert result["isError"] is not approved
    if approved:
        assert envelope["data"]["status"] == "CONFIRMED"
    else:
        assert envelope["error_code"] == "DENIED"
    assert deck.booked() == (["Review"] if approved else [])


def assert_question(message: str) -> None:
    for fact in "create_meeting", "A201", "14:00–15:00", "zhangsan@example.com":
        assert fact in message


def test_the_inspector_lists_and_calls_skills(deck: Deck) -> None:
    tools = {tool["name"]: tool for tool in inspect(deck, "tools/list")["tools"]}
    skills = json.loads(deck.run("skills", "list", "--json"))["skills"]
    assert {name: tool["description"] for name, tool in tools.items()} == {
        skill["name"]: skill["description"] for skill in skills
    }
    assert tools["create_meeting"]["inputSchema"]["required"] == [*BOOKING]
    assert tools["create_meeting"]["annotations"]["readOnlyHint"] is False
    assert tools["get_free_slots"]["annotations"]["readOnlyHint"] is True

    day = {"date": "2030-06-04"}
    slots = inspect_call(deck, "get_free_slots", day)["structuredContent"]["data"]
    assert slots["items"] == deck.call("get_free_slots", day)["items"]
    assert len(slots["items"]) == 5


@pytest.mark.parametrize("flags", [[], ["--yes"]], ids=["unapproved", "yes"])
def test_a_client_that_cannot_ask_needs_yes(deck: Deck, flags: list[str]) -> None:
    deck.command += flags
    assert_booking(deck, inspect_call(deck, "create_meeting", BOOKING), bool(flags))


def test_a_profile_limits_the_tools(deck: Deck) -> None:
    deck.configure('profiles.desk.skills = ["get_free_slots", "get_meeting_details"]')
    deck.command += ["--profile", "desk", "--yes"]
    names = {tool["name"] for tool in inspect(deck, "tools/list")["tools"]}
    assert names == {"get_free_slots", "get_meeting_details"}
    result = inspect_call(deck, "create_meeting", BOOKING)
    assert result["structuredContent"]["error_code"] == "UNKNOWN_SKILL"
    assert deck.booked() == []


@each_answer
@pytest.mark.parametrize(("mode", "version"), [("legacy", EARLIER), ("auto", CURRENT)])
def test_the_python_client_is_asked(
    deck: Deck, mode: str, version: str, action: Any
) -> None:
    questions = []

    async def answer(context: Any, params: Any) -> ElicitResult:
        questions.append(params.message)
        return ElicitResult(action=action, content={} if action == "accept" else None)

    async def book() -> Any:
        program, *arguments = deck.command
        server = StdioServerParameters(
            command=program, args=[*arguments, "serve"], env=deck.env, cwd=deck.folder
        )
        async with Client(
            server, mode=mode, elicitation_callback=answer, read_timeout_seconds=60
        ) as client:
            assert client.protocol_version == version
            tools = (await client.list_tools()).tools
            assert "create_meeting" in [tool.name for tool in tools]
            result = await client.call_tool("create_meeting", BOOKING)
        return result.model_dump(by_alias=True)

    assert_booking(deck, asyncio.run(book()), action == "accept")
    [question] = questions
    assert_question(question)


class Wire:
    """JSON-RPC, a line at a time."""

    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        assert server.stdin and server.stdout
        self.input, self.output = server.stdin, server.stdout

    def send(self, **message: object) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.input.flush()

    def exchange(self, **message: object) -> Any:
        """Sends a message, and returns the next one that is not a notification."""
        self.send(**message)
        return next(reply for reply in map(json.loads, self.output) if "id" in reply)

    def call(self, number: int, **params: object) -> Any:
        params = BOOK | {"_meta": META} | params
        return self.exchange(id=number, method="tools/call", params=params)["result"]


@pytest.fixture
def wire(deck: Deck) -> Iterator[Wire]:
    with subprocess.Popen(
        [*deck.command, "serve"],
        cwd=deck.folder,
        env=deck.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as server:
        watchdog = Timer(60, server.kill)  # A hang becomes a failure.
        watchdog.start()
        wire = Wire(server)
        yield wire
        wire.input.close()
        status = server.wait()
        watchdog.cancel()
        assert status == 0


@each_answer
def test_the_earlier_protocol_asks_during_the_call(
    deck: Deck, wire: Wire, action: str
) -> None:
    hello = {"protocolVersion": EARLIER, "capabilities": CAN_ASK, "clientInfo": CLIENT}
    welcome = wire.exchange(id=1, method="initialize", params=hello)["result"]
    assert welcome["protocolVersion"] == EARLIER
    wire.send(method="notifications/initialized")

    question = wire.exchange(id=2, method="tools/call", params=BOOK)
    assert question["method"] == "elicitation/create"
    assert_question(question["params"]["message"])
    assert deck.booked() == []
    reply = wire.exchange(id=question["id"], result={"action": action})
    assert reply["id"] == 2
    assert_booking(deck, reply["result"], action == "accept")


@each_answer
def test_the_current_protocol_returns_the_question(
    deck: Deck, wire: Wire, action: str
) -> None:
    asked = wire.call(1)
    assert asked["resultType"] == "input_required"
    [(key, question)] = asked["inputRequests"].items()
    assert question["method"] == "elicitation/create"
    assert_question(question["params"]["message"])
    assert deck.booked() == []
    result = wire.call(
        2, requestState=asked["requestState"], inputResponses={key: {"action": action}}
    )
    assert result["resultType"] == "complete"
    assert_booking(deck, result, action == "accept")


def test_an_answer_counts_only_for_its_own_question(deck: Deck, wire: Wire) -> None:
    asked = wire.call(1)
    yes = {key: {"action": "accept"} for key in asked["inputRequests"]}
    assert wire.call(2, inputResponses=yes)["resultType"] == "input_required"
    changed = wire.call(
        3,
        arguments=BOOKING | {"title": "Party"},
        requestState=asked["requestState"],
        inputResponses=yes,
    )
    assert changed["resultType"] == "input_required"
    assert deck.booked() == []


@pytest.mark.parametrize("listens", [False, True])
def test_the_current_protocol_hears_of_changes_only_while_it_listens(wire, listens):
    def call(number, name, arguments):
        params = {"name": name, "arguments": arguments, "_meta": META}
        wire.send(id=number, method="tools/call", params=params)

    def listen():
        params = {"notifications": {"toolsListChanged": True}, "_meta": META}
        wire.send(id=9, method="subscriptions/listen", params=params)

    messages = map(json.loads, wire.output)
    if listens:
        listen()
        assert next(messages)["method"] == "notifications/subscriptions/acknowledged"
    # A result that is cut adds the tool `read_more`.
    call(1, "get_free_slots", {"date": "2030-06-04"})
    heard = [next(messages) for _ in range(1 + listens)]
    wire.send(id=2, method="tools/list", params={"_meta": META})
    assert next(messages).get("id") == 2
    changes = [
        m for m in heard if m.get("method") == "notifications/tools/list_changed"
    ]
    assert len(changes) == listens
