"""A provider in all three protocols, whose model picks `brew-tea` and then says "ok".

As a program, it serves on port 21001 for as long as the command in its arguments runs.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
import isolated
import streams

READ = "cat .agents/skills/brew-tea/SKILL.md"
# Each agent's way of getting at a skill, by the tool that it offers.
PICKS = {
    "Skill": {"skill": "brew-tea"},
    "skill": {"name": "brew-tea"},
    "exec_command": {"cmd": READ},
    "brew_tea": {"kind": "green"},
}


def pick(body):
    offered = [tool.get("function", tool).get("name") for tool in body.get("tools", [])]
    name = next((name for name in PICKS if name in offered), None)
    return None if name is None or "call_1" in json.dumps(body) else (name, PICKS[name])


def messages(body):
    call = pick(body)
    content = [{"type": "text", "text": "ok"}]
    content += [streams.tool_use("call_1", *call)] if call else []
    events = list(streams.message_events(content))
    reason = events[-2]["delta"]
    return events, events[0]["message"] | {"content": content} | reason


def responses(body):
    output, sent = [streams.message("msg_1", "ok")], json.dumps(body)
    if call := pick(body):
        output.append(streams.function_call("call_1", call[0], json.dumps(call[1])))
    elif "additional_tools" in sent and "call_1" not in sent:
        script = f"text(await tools.exec_command({{cmd: '{READ}'}}))"
        custom = {"type": "custom_tool_call", "id": "ct_1", "call_id": "call_1"}
        output.append(custom | {"name": "exec", "input": script})
    events = list(streams.response_events(output))
    return events, events[-1]["response"]


def chat(body):
    said, reason = {"role": "assistant", "content": "ok"}, "stop"
    deltas = [said]
    if call := pick(body):
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        whole = {"index": 0, "id": "call_1", "type": "function", "function": function}
        start, end = streams.halves(function["arguments"])
        pieces = [whole | {"function": function | {"arguments": start}}]
        pieces.append({"index": 0, "function": {"arguments": end}})
        deltas += [{"tool_calls": [piece]} for piece in pieces]
        said, reason = said | {"tool_calls": [whole]}, "tool_calls"

    def reply(kind, **choice):
        head = {"id": "c", "object": kind, "created": 1, "model": "m"}
        return head | {"choices": [{"index": 0, "finish_reason": None} | choice]}

    events = [reply("chat.completion.chunk", delta=delta) for delta in deltas]
    events.append(reply("chat.completion.chunk", delta={}, finish_reason=reason))
    return events, reply("chat.completion", message=said, finish_reason=reason)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        protocols = {"messages": messages, "responses": responses, "completions": chat}
        answer = protocols.get(self.path.split("?")[0].rsplit("/", 1)[-1])
        if answer is None:
            return self.send_error(404)
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        events, whole = answer(body)
        kind, text = "text/event-stream", ""
        if not body.get("stream"):
            kind, text = "application/json", json.dumps(whole)
        elif answer is chat:
            lines = [*map(json.dumps, events), "[DONE]"]
            text = "".join(f"data: {line}\n\n" for line in lines)
        else:
            text = streams.sse(events)
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        return self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    isolated.main(Handler, timeout=240)
