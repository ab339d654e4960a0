"""A provider whose model picks the listed skill that shares most words with the message.

As a program, it serves on port 21001 for as long as the command in its arguments runs,
and appends each request's credential to the file that READER_LOG names.
"""

import json
import os
import re
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
import isolated
import streams

# Only these words count, so that the agent's own skills stay out of it.
WORDS = {"brew", "tea", "steep", "order", "crane", "green"}
ENTRY = re.compile(r"^- ([\w:-]+): (.+?)(?: \(file: (.+)\))?$", re.MULTILINE)
WRITTEN = "Explains how to brew or steep tea. Use when the user asks how to make it."


def texts(message):
    content = message.get("content") or []
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content if "text" in part]


def words(text):
    return WORDS & set(re.findall(r"\w+", text.lower()))


def choose(messages):
    """The name and file of the skill to load, if any."""
    said = [(item.get("role"), text) for item in messages for text in texts(item)]
    typed = [text for role, text in said if role == "user" and text[0] not in "<#"]
    if not typed or re.search("tool_result|_call_output", json.dumps(messages[-2:])):
        return None
    entries = [entry for _, text in said for entry in ENTRY.findall(text)]
    scores = [len(words(about) & words(typed[-1])) for _, about, _ in entries]
    if not any(scores):
        return None
    name, _, file = entries[scores.index(max(scores))]
    return name, file


def answer(body, items):
    """A turn ends with its number, as one sign that a test can wait for on a screen."""
    turns = sum(text.startswith("How ") for item in items for text in texts(item))
    if body.get("tools"):
        return f"Done {chr(ord('①') + turns - 1)}"
    return WRITTEN if "skill `brew-tea`" in json.dumps(items) else "Places an order."


def messages(body):
    items = body["messages"]
    content = [{"type": "text", "text": answer(body, items)}]
    if body.get("tools") and (skill := choose(items)):
        content = [streams.tool_use(f"call_{len(items)}", "Skill", {"skill": skill[0]})]
    events = list(streams.message_events(content))
    events[0]["message"]["id"] = f"msg_{len(items)}"
    return events, events[0]["message"] | {"content": content} | events[-2]["delta"]


def responses(body):
    items = body["input"]
    output = [streams.message(f"msg_{len(items)}", answer(body, items))]
    if body.get("tools") and (skill := choose(items)):
        command = json.dumps({"cmd": f"echo {skill[1]}"})
        output = [streams.function_call(f"call_{len(items)}", "exec_command", command)]
    events = list(streams.response_events(output))
    return events, events[-1]["response"]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        protocols = {"messages": messages, "responses": responses}
        reply = protocols.get(self.path.split("?")[0].rsplit("/", 1)[-1])
        if reply is None:
            return self.send_error(404)
        with open(os.getenv("READER_LOG", os.devnull), "a") as log:
            print(self.headers["x-api-key"] or self.headers["authorization"], file=log)
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        events, whole = reply(body)
        kind, text = "application/json", json.dumps(whole)
        if body.get("stream"):
            kind, text = "text/event-stream", streams.sse(events)
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        return self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    isolated.main(Handler, timeout=540)
