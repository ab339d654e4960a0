"""Whole conversations against the strict mock, which refuses none of their requests."""

import json

import pytest
from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming
from conftest import BOOKING
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

PROTOCOLS = ["messages", "responses"]
FIND = ("call", "get_free_slots", {"date": "2030-06-04"})
NOTIFY = ("call", "notify_attendees", {"meeting_id": "M-1001", "message": "Come."})
STEPS = [
    [("think", "First the rooms."), ("say", "Looking."), ("think", "Tuesday."), FIND],
    [("think", "A201 is free."), ("call", "create_meeting", BOOKING)],
    [NOTIFY, ("call", "list_reminders", {})],
    [("think", "All done."), ("say", "Booked.")],
]


@pytest.fixture
def ask(deck, provider):
    deck.env |= {"ANTHROPIC_API_KEY": "key-of-claude", "OPENAI_API_KEY": "key-of-gpt"}

    def run(protocol, *arguments):
        flags = ["--base-url", f"{provider.url}/v1", "--protocol", protocol]
        printed = deck.run(*arguments, *flags, "--model", "m", "--yes")
        assert provider.refused == []
        return printed

    return run


def exhaust(value):
    """pydantic checks an Iterable's entries only as they are read."""
    if hasattr(value, "__iter__") and not isinstance(value, str):
        for entry in value.values() if isinstance(value, dict) else value:
            exhaust(entry)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_booking_keeps_its_thinking(deck, provider, ask, protocol):
    provider.script = list(STEPS)
    assert ask(protocol, "run", "Book it").strip() == "Booked."
    ask(protocol, "run", "Thanks", "--resume")
    assert deck.booked() == ["Review"]
    assert not any(provider.dropped)
    last = provider.requests[-1]
    if protocol == "messages":
        kinds = [block["type"] for block in last["messages"][1]["content"]]
        assert kinds == ["thinking", "text", "thinking", "tool_use"]
        assert "thinking" not in last
        adapter = TypeAdapter(MessageCreateParamsStreaming)
    else:
        kinds = [item["type"] for item in last["input"][1:5]]
        assert kinds == ["reasoning", "message", "reasoning", "function_call"]
        assert last["input"][2]["phase"] == "commentary"
        assert last["store"] is False
        assert {tool["strict"] for tool in last["tools"]} == {False}
        adapter = TypeAdapter(ResponseCreateParamsStreaming)
    exhaust(adapter.validate_python(last))


def test_the_clock_does_not_move_the_prefix(deck, provider, ask):
    deck.configure("system_prompt = 'It is {date} {time}.'")
    provider.script = [STEPS[3]]
    ask("messages", "run", "Hello")
    ask("messages", "run", "And now?", "--resume", "--now", "2030-06-04T10:30")
    ask("messages", "run", "Again", "--resume", "--now", "2030-06-04T10:30")
    last = provider.requests[-1]
    assert (last["system"], provider.dropped) == ("It is 2030-06-03 09:00.", [0, 0, 0])
    assert [message["content"][0]["text"] for message in last["messages"][::2]] == [
        "Hello",
        "And now?\n\n(It is now Tuesday, 2030-06-04, 10:30.)",
        "Again",
    ]


def test_the_router_drops_the_thinking_in_every_later_request(deck, provider, ask):
    provider.script = [STEPS[3]] * 3
    narrow = ["--recall", "lexical", "--top-k", "1"]
    ask("messages", "run", "Which rooms are free for a meeting on Tuesday", *narrow)
    notices = []
    for _ in range(2):
        request = "Sum the revenue column of this CSV file"
        ask("messages", "run", request, "--resume", *narrow)
        notices.append("thinking that was signed" in deck.last.stderr)
    assert (provider.dropped, notices) == ([0, 1, 1], [True, False])


def test_thinking_goes_only_to_its_maker(provider, ask):
    provider.script = [STEPS[0], STEPS[3], STEPS[0], STEPS[3]]
    ask("messages", "run", "One")
    ask("responses", "run", "Two", "--resume")
    ask("messages", "run", "Three", "--resume")
    to_gpt, to_claude = map(json.dumps, (provider.requests[2], provider.requests[4]))
    assert "First the rooms" not in to_gpt and "Looking." in to_gpt
    assert to_claude.count("First the rooms") == 1 and "encrypted" not in to_claude
    assert not any(provider.dropped)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_other_commands(deck, provider, ask, protocol):
    provider.script = [[("call", "get_weather", {"city": "Lisbon"})]]
    assert f"calls tools, over {protocol}" in ask(protocol, "doctor")

    provider.script = [STEPS[0]]
    deck.write("cases.jsonl", '{"query": "Rooms?", "expect": "get_free_slots"}')
    summary = json.loads(ask(protocol, "eval", "cases.jsonl", "--json"))["summary"]
    assert (summary["passed"], summary["tokens"]) == (1, 120)

    provider.script = [STEPS[0]]
    deck.write(
        "s.yaml", "turns: [{user: Hi, expect: {calls: [{skill: get_free_slots}]}}]"
    )
    assert "1 passed" in ask(protocol, "test", "s.yaml")

    provider.script = [STEPS[0]] * 60
    report = ask(protocol, "why", "Is Bob free?", "--expect", "get_attendee_schedule")
    assert f"The {protocol} protocol gives no log-probabilities" in report
    assert "8 of 8  get_free_slots" in report and "same pick: reversed" in report

    provider.script = [STEPS[0]]
    ask(protocol, "run", "Rooms?")
    export = json.loads(deck.run("trace", "export", "--format", "openai"))
    roles = [message["role"] for message in export["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant"]
    assert export["tools"][0]["function"]["name"] == "get_free_slots"
