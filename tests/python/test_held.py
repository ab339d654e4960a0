"""The makers' own SDKs read a reply that was held and changed, in each protocol."""

import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import isolated
import openai
import pytest
from conftest import free_port
from watched import provider

SCHEMA = {"type": "object", "properties": {"kind": {"type": "string"}}}
TOOL = {"name": "brew_tea", "parameters": SCHEMA}
ASKED = [{"role": "user", "content": "Tea?"}]


def chat(url, streamed):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="made-up", max_retries=0)
    tools = [{"type": "function", "function": TOOL}]
    request = {"model": "m", "messages": ASKED, "tools": tools}
    if streamed:
        with client.chat.completions.stream(**request) as stream:
            [choice] = stream.get_final_completion().choices
    else:
        [choice] = client.chat.completions.create(**request).choices
    calls = [json.loads(c.function.arguments) for c in choice.message.tool_calls or []]
    assert choice.finish_reason == ("tool_calls" if calls else "stop")
    return choice.message.content, calls


def responses(url, streamed):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="made-up", max_retries=0)
    request = {"model": "m", "input": ASKED, "tools": [{"type": "function", **TOOL}]}
    if streamed:
        with client.responses.stream(**request) as stream:
            events, reply = list(stream), stream.get_final_response()
        assert [event.sequence_number for event in events] == list(range(len(events)))
        deltas = "".join(
            event.delta for event in events if event.type.endswith(".delta")
        )
        arguments = "".join(getattr(item, "arguments", "") for item in reply.output)
        assert deltas == reply.output_text + arguments
    else:
        reply = client.responses.create(**request)
    calls = [item for item in reply.output if item.type == "function_call"]
    return reply.output_text, [json.loads(call.arguments) for call in calls]


def messages(url, streamed):
    client = anthropic.Anthropic(base_url=url, api_key="made-up", max_retries=0)
    tools = [{"name": "brew_tea", "input_schema": SCHEMA}]
    request = {"model": "m", "max_tokens": 9, "messages": ASKED, "tools": tools}
    if streamed:
        with client.messages.stream(**request) as stream:
            reply = stream.get_final_message()
    else:
        reply = client.messages.create(**request)
    calls = [block.input for block in reply.content if block.type == "tool_use"]
    assert reply.stop_reason == ("tool_use" if calls else "end_turn")
    return "".join(b.text for b in reply.content if b.type == "text"), calls


class Workbench:
    def __init__(self, deck, upstream):
        self.terminal, inside = pty.openpty()
        fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("4H", 40, 160, 0, 0))
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.process = subprocess.Popen(
            [*deck.command, "watch", "--upstream", upstream, "--port", str(port)],
            cwd=deck.folder,
            env=deck.env | {"TERM": "xterm-256color"},
            stdin=inside,
            stdout=inside,
            start_new_session=True,
        )
        os.close(inside)

    def press(self, keys, after):
        drawn, deadline = b"", time.monotonic() + 45
        while after.encode() not in drawn:
            assert time.monotonic() < deadline, drawn
            if select.select([self.terminal], [], [], 1)[0]:
                drawn += os.read(self.terminal, 65536)
        os.write(self.terminal, keys.encode())


@pytest.fixture
def workbench(deck):
    with isolated.serve(provider.Handler) as server:
        bench = Workbench(deck, f"http://127.0.0.1:{server.server_port}")
        yield bench
        bench.process.kill()
        bench.process.wait()
        os.close(bench.terminal)
        server.shutdown()


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("ask", [chat, responses, messages])
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ('e\x15{"kind": "白茶"}\r', ("ok", [{"kind": "白茶"}])),
        ("xNo tea.\r", ("okNo tea.", [])),
    ],
)
def test_a_changed_reply_is_well_formed(workbench, ask, streamed, keys, expected):
    workbench.press("/break brew_tea\r", after="OPENAI_BASE_URL")
    workbench.press("", after="BREAK")
    with ThreadPoolExecutor() as agent:
        try:
            reply = agent.submit(ask, workbench.url, streamed)
            workbench.press("", after="Held:")
            # Long enough for a heartbeat to be part of what the SDK reads.
            time.sleep(1.2)
            workbench.press(keys, after="")
            assert reply.result(45) == expected
        finally:
            workbench.process.kill()
