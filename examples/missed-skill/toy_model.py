"""A toy model for docs/guides/wrong-pick.md. It is not an LLM, and it cannot write text.

It picks the listed skill whose description shares the most words with the user's message.
Run it as `python3 toy_model.py COMMAND...`: it serves Anthropic's Messages protocol on loopback,
runs the command with ANTHROPIC_BASE_URL set to that address, and exits as the command does.
"""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
LISTED_SKILL = re.compile(r"^- ([\w-]+): (.*)$", re.MULTILINE)


def words(text: str) -> set[str]:
    """Leaves out short words, such as "the" and "to"."""
    return set(re.findall(r"[a-z]{4,}", text.lower()))


def texts(request: Json) -> list[str]:
    found = []
    for message in request["messages"]:
        if isinstance(message["content"], str):
            found.append(message["content"])
        else:
            found += [block["text"] for block in message["content"] if "text" in block]
    return found


def answer(request: Json) -> Json:
    skills = dict(LISTED_SKILL.findall("\n".join(texts(request))))
    typed = [text for text in texts(request) if not LISTED_SKILL.search(text)]
    asked = words("".join(typed[-1:]))
    shared = {name: len(asked & words(about)) for name, about in skills.items()}
    if not any(shared.values()):
        return {"type": "text", "text": "No skill fits."}
    best = max(shared, key=lambda name: shared[name])
    return {"type": "tool_use", "id": "call", "name": "Skill", "input": {"skill": best}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "tools" not in request:
            self.send(400, {"error": {"message": "The toy model cannot write text."}})
            return
        block = answer(request)
        stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
        self.send(200, {"type": "message", "content": [block], "stop_reason": stop})

    def send(self, status: int, reply: Json) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
    sys.exit(subprocess.call(sys.argv[1:], env=os.environ | address))
