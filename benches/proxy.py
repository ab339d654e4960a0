"""What `watch` adds to a request, beside a direct connection and mitmproxy's reverse mode."""

import contextlib
import json
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

import isolation
import mock_model
from bench import Bench
from mock_model import Json
from process import BenchError, Command, resident_kib
from report import Findings, Row, compared, duration, measured, megabytes

KEY = {"Authorization": "Bearer made-up-key-000"}
OURS, THEIRS = 21001, 21002
REQUESTS_A_RUN, STREAMS, WORDS, MANY = 100, 50, 100, 1000
# An agent never asks again at once. This lets each proxy finish with the last request.
PAUSE_SECONDS = 0.02


def request(number: int) -> bytes:
    """100 kB, as a coding agent's is: a long prompt and forty tools. Each is a new conversation."""
    about = "Reads a file of the project, and says what is in it. " * 20
    text = {"type": "string", "description": about[:160]}
    schema = {"type": "object", "properties": dict.fromkeys("abcd", text)}
    tools = [
        {"name": f"tool_{at}", "description": about, "parameters": schema}
        for at in range(40)
    ]
    body: Json = {"model": "mock", "stream": True}
    body["tools"] = [{"type": "function", "function": tool} for tool in tools]
    body["messages"] = [{"role": "system", "content": ""}]
    body["messages"].append({"role": "user", "content": f"Request {number}"})
    room = 100_000 - len(json.dumps(body))
    body["messages"][0]["content"] = (f"{number} {about}" * 100)[:room]
    return json.dumps(body).encode()


def ask(connection: HTTPConnection, body: bytes) -> tuple[float, bytes]:
    """The time to the first byte of the reply's body, and all of that."""
    started = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, KEY)
    response = connection.getresponse()
    first = response.read(1)
    seconds = time.perf_counter() - started
    whole = first + response.read()
    if not whole.endswith(b"[DONE]\n\n"):
        raise BenchError(f"port {connection.port} answered {whole[-200:]!r}")
    return seconds, whole


@contextlib.contextmanager
def running(command: Command, port: int) -> Iterator[int]:
    with subprocess.Popen(
        command.argv,
        env=command.env,
        cwd=command.cwd,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            deadline = time.monotonic() + 60
            while not is_open(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise BenchError(f"{command.argv[0]} did not start")
                time.sleep(0.05)
            yield process.pid
        finally:
            process.terminate()


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def watching(
    bench: Bench, server: mock_model.Server, data: str
) -> contextlib.AbstractContextManager[int]:
    line = ("watch", "--json", f"--port={OURS}", f"--data-dir={data}", "--upstream")
    return running(bench.skilldeck(*line, server.url), OURS)


def replies_in(data: Path) -> list[str]:
    traces = (trace.read_text().splitlines() for trace in data.glob("traces/*.jsonl"))
    lines = (line for trace in traces for line in trace if '"model_replied"' in line)
    return [json.loads(line)["reply"]["text"] for line in lines]


def first_byte(bench: Bench) -> Findings:
    with mock_model.serve() as server, contextlib.ExitStack() as proxies:
        proxies.enter_context(watching(bench, server, "timed"))
        ports = [server.server_address[1], OURS]
        note = "Skipped mitmproxy: put mitmdump on PATH or pass --mitmdump."
        if bench.mitmdump:
            mode = f"--mode=reverse:{server.url.removesuffix('/v1')}"
            line = (
                mode,
                f"--listen-port={THEIRS}",
                "--listen-host=127.0.0.1",
                "--quiet",
            )
            peer = bench.command(bench.mitmdump, *line)
            environment = {"HOME": str(bench.folder)}
            proxies.enter_context(
                running(Command(peer.argv, environment, peer.cwd), THEIRS)
            )
            ports.append(THEIRS)
            version = (
                bench.command(bench.mitmdump, "--version").run().stdout.split("\n")[0]
            )
            note = f"{version} stores and prints nothing; Skilldeck does both."
        connections = [HTTPConnection("127.0.0.1", port) for port in ports]
        times: list[list[float]] = [[] for _ in ports]
        for body in map(request, range(bench.runs * REQUESTS_A_RUN)):
            for connection, samples in zip(connections, times, strict=True):
                samples.append(ask(connection, body)[0])
                time.sleep(PAUSE_SECONDS)
    direct, *proxied = map(median, times)
    added = [seconds - direct for seconds in proxied]
    what = "`watch`, added to the first byte of a 100 kB request"
    return [
        measured(f"{what} ({duration(direct)} direct)", duration, added[0]),
        compared("… beside mitmproxy's reverse mode", duration, added, "mitmproxy"),
        note,
    ]


def streams_at_once(bench: Bench) -> Row:
    all_in = threading.Barrier(STREAMS, timeout=60)

    def words(query: str) -> list[str]:
        return [f"{query} word {at}. " for at in range(WORDS)]

    def script(body: Json) -> Iterator[Json]:
        all_in.wait()
        for word in words(body["messages"][1]["content"]):
            time.sleep(0.002)
            yield {"content": word}

    def heard(number: int) -> str:
        _, stream = ask(HTTPConnection("127.0.0.1", OURS), request(number))
        events = [json.loads(line[6:]) for line in stream.splitlines() if b"{" in line]
        return "".join(e["choices"][0]["delta"].get("content", "") for e in events)

    with (
        mock_model.serve(script) as server,
        watching(bench, server, "streams"),
        ThreadPoolExecutor(STREAMS) as agents,
    ):
        got = list(agents.map(heard, range(STREAMS)))
    stored = replies_in(bench.folder / "streams")
    sent = ["".join(words(f"Request {number}")) for number in range(STREAMS)]
    whole = sum(
        text == own and text in stored for text, own in zip(got, sent, strict=True)
    )
    if whole != STREAMS:
        raise BenchError(f"only {whole} of {STREAMS} streams arrived whole")
    return Row(f"… {STREAMS} streams at once", "whole, at the agent and in the trace")


def memory(bench: Bench) -> Row:
    sizes: list[float] = []
    with mock_model.serve() as server, watching(bench, server, "many") as pid:
        connection = HTTPConnection("127.0.0.1", OURS)
        for number in range(1, MANY + 1):
            ask(connection, request(number))
            if number in (MANY // 10, MANY):
                time.sleep(0.5)
                sizes.insert(0, 1024.0 * resident_kib([pid]))
    if len(replies_in(bench.folder / "many")) != MANY:
        raise BenchError("not every request was stored")
    what = f"… memory after {MANY:,} requests, back to back"
    return compared(what, megabytes, sizes, f"after {MANY // 10}")


def isolated(bench: Bench) -> Findings:
    return [*first_byte(bench), streams_at_once(bench), memory(bench)]


def measure(bench: Bench) -> Findings:
    if obstacle := isolation.obstacle():
        return [f"Skipped `watch`, which runs in a network namespace: {obstacle}"]
    return isolation.call(isolated, bench)
