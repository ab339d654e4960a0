"""An OpenAI-compatible chat server on loopback that answers at once."""

import contextlib
import json
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Json = dict[str, Any]
# From a request's body to the deltas of its reply. A list is sent in one write;
# anything else is sent piece by piece as it comes.
Script = Callable[[Json], Iterable[Json]]

USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


def say_ok(_request: Json) -> list[Json]:
    return [{"role": "assistant", "content": "ok"}]


def call(name: str) -> list[Json]:
    function = {"name": name, "arguments": "{}"}
    tool_call = {"index": 0, "id": "call_1", "type": "function", "function": function}
    return [{"role": "assistant", "content": None, "tool_calls": [tool_call]}]


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.flags = ("--model", "mock", "--base-url", self.url)
        # When each chat request had arrived whole, by time.perf_counter.
        self.arrivals: list[float] = []


class Connection(socketserver.StreamRequestHandler):
    """Speaks just enough HTTP/1.1: http.server's parsing would show in the figures."""

    server: Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            while request_line := self.rfile.readline():
                body = self.read_body()
                if b"/chat/completions " in request_line:
                    self.server.arrivals.append(time.perf_counter())
                    self.answer(json.loads(body))
                else:
                    self.send_json("404 Not Found", {})

    def read_body(self) -> bytes:
        length = 0
        while header := self.rfile.readline().strip():
            name, _, value = header.partition(b":")
            if name.lower() == b"content-length":
                length = int(value)
        # A client that sends the head and the body apart must not wait for a late ACK.
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return self.rfile.read(length)

    def answer(self, request: Json) -> None:
        deltas = self.server.script(request)
        if not request.get("stream"):
            [message] = deltas
            choice = {"message": message, "finish_reason": finish_reason(message)}
            self.send_json("200 OK", completion("chat.completion", choice, USAGE))
        elif isinstance(deltas, list):
            self.wfile.write(b"".join(event_stream(deltas)))
        else:
            self.wfile.writelines(event_stream(deltas))

    def send_json(self, status: str, value: Json) -> None:
        body = json.dumps(value)
        self.wfile.write(
            f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )


def finish_reason(message: Json) -> str:
    return "tool_calls" if "tool_calls" in message else "stop"


def completion(kind: str, choice: Json, usage: dict[str, int] | None) -> Json:
    head = {"id": "mock", "object": kind, "created": 0, "model": "mock"}
    return {**head, "choices": [{"index": 0, **choice}], "usage": usage}


def event_stream(deltas: Iterable[Json]) -> Iterator[bytes]:
    def event(data: str) -> bytes:
        payload = f"data: {data}\n\n".encode()
        return b"%x\r\n%s\r\n" % (len(payload), payload)

    def chunk(delta: Json, reason: str | None) -> bytes:
        choice = {"delta": delta, "finish_reason": reason}
        usage = USAGE if reason else None
        return event(json.dumps(completion("chat.completion.chunk", choice, usage)))

    yield (
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
        b"Transfer-Encoding: chunked\r\n\r\n"
    )
    delta: Json = {}
    for delta in deltas:
        yield chunk(delta, None)
    yield chunk({}, finish_reason(delta)) + event("[DONE]") + b"0\r\n\r\n"


@contextlib.contextmanager
def serve(script: Script = say_ok) -> Iterator[Server]:
    with Server(script) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
