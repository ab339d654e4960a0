"""The workbench in a pseudo-terminal: key to frame, drawing under a stream, and idling."""

import contextlib
import itertools
import json
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import mock_model
import terminal
from bench import Bench
from mock_model import Json
from process import BenchError, medians
from report import Findings, Row, compared, duration, measured
from terminal import Terminal

EVENTS = 10_000
PROMPT = "Which rooms are free tomorrow?"
# Nothing else draws these letters, so the first frame that has one answers its key.
KEYS = "àáâãäåæçèéêëìíîïðñòóôõöøùúûüýþ"
KEY_GAP_SECONDS = 0.06
SETTLE_SECONDS = 1
IDLE_SECONDS = 10
MAX_FRAME_RATE = 60
STREAM_WORDS = ["lorem", "ipsum", "dolor", "sit", "amet", "consectetur", "elit"]
DELTAS_PER_SECOND = 2_000


def measure(bench: Bench) -> Findings:
    trace = long_trace(bench)
    long, empty = medians(lambda t: typing_into(bench, t), [trace, None], bench.runs)
    what = f"Key to frame after {EVENTS:,} events"
    return [
        compared(what, duration, [long, empty], "empty"),
        *streaming(bench, quiet_latency=empty),
        *idling(bench),
    ]


@contextlib.contextmanager
def workbench(bench: Bench, *flags: str | Path) -> Iterator[Terminal]:
    with terminal.launch(bench.skilldeck("--skills=builtin", *flags)) as screen:
        screen.frame_with("Chat")
        screen.watch(SETTLE_SECONDS)
        yield screen


def long_trace(bench: Bench) -> Path:
    """One real turn of the offline model, with its skill call, over and over."""
    data = bench.folder / "one-turn"
    bench.skilldeck("run", PROMPT, "--skills=builtin", "--data-dir", data).run()
    [stored] = data.glob("traces/*.jsonl")
    header, *turn = map(json.loads, stored.read_bytes().splitlines())
    calls = sum(event["type"] == "call_started" for event in turn)
    if calls == 0:
        raise BenchError(f"{PROMPT!r} called no skill")
    events = [header]
    for repeat in range(-(-EVENTS // len(turn))):
        for event in turn:
            fresh = {**event, "seq": len(events) + 1}
            for counter, step in (("call", calls), ("turn", 1)):
                if event.get(counter) is not None:
                    fresh[counter] += repeat * step
            events.append(fresh)
    return bench.write("long.jsonl", "".join(f"{json.dumps(e)}\n" for e in events))


def press_keys(screen: Terminal) -> list[float]:
    latencies = []
    for at, key in enumerate(KEYS):
        latencies.append(screen.key_to_frame(key))
        # An even gap would keep step with the frames, and always meet the same wait.
        screen.watch(KEY_GAP_SECONDS + at / len(KEYS) / MAX_FRAME_RATE)
    return latencies


def typing_into(bench: Bench, trace: Path | None) -> float:
    with workbench(bench, *(["--resume", str(trace)] if trace else [])) as screen:
        if trace:
            screen.frame_with("get_free_slots")
        return median(press_keys(screen))


def ask(screen: Terminal) -> None:
    """Enter comes apart from the text, or the two could be taken for a paste."""
    screen.send(PROMPT)
    screen.watch(0.3)
    screen.send("\r")


def frame_rate(screen: Terminal, since: float) -> float:
    ends = [frame.ended for frame in screen.frames if frame.ended >= since]
    if len(ends) < 2:
        raise BenchError("the screen did not draw the stream")
    return (len(ends) - 1) / (ends[-1] - ends[0])


def streaming(bench: Bench, quiet_latency: float) -> Findings:
    enough = threading.Event()

    def endless_reply(_request: Json) -> Iterator[Json]:
        started = time.perf_counter()
        for sent, word in enumerate(itertools.cycle(STREAM_WORDS), start=1):
            yield {"content": word + (" " if sent % 100 else ".\n\n")}
            if enough.wait(started + sent / DELTAS_PER_SECOND - time.perf_counter()):
                return

    with (
        mock_model.serve(endless_reply) as server,
        workbench(bench, *server.flags) as screen,
    ):
        ask(screen)
        began = screen.frame_with(STREAM_WORDS[0]).ended
        screen.watch(2)
        untouched = frame_rate(screen, began)
        typing_began = time.perf_counter()
        latencies = press_keys(screen)
        typing = frame_rate(screen, typing_began)
        # Had the stream ended early, the keys would have met a quiet screen.
        screen.frame_with(STREAM_WORDS[0][:2], first=len(screen.frames))
        enough.set()
        screen.watch(SETTLE_SECONDS)

    what = f"Stream of {DELTAS_PER_SECOND:,} words a second"
    rate = "{:.1f} frames/s".format
    return [
        measured(f"{what}, drawing", rate, untouched),
        measured(f"{what}, drawing while typing", rate, typing),
        Row(
            f"{what}, key to frame",
            f"{duration(median(latencies))}, at worst {duration(max(latencies))}",
            beside=f"no stream: {duration(quiet_latency)}",
        ),
    ]


def idling(bench: Bench) -> Findings:
    """Idles after a turn, so that a timer which the turn left running would show."""
    reply = [{"content": STREAM_WORDS[0]}]
    with (
        mock_model.serve(lambda _request: reply) as server,
        workbench(bench, *server.flags) as screen,
    ):
        ask(screen)
        screen.frame_with(STREAM_WORDS[0])
        screen.watch(SETTLE_SECONDS)
        bytes_before, cpu_before = screen.bytes_read, screen.cpu_seconds()
        screen.watch(IDLE_SECONDS)
        written = screen.bytes_read - bytes_before
        cpu = screen.cpu_seconds() - cpu_before
    what = f"Idle for {IDLE_SECONDS} s"
    return [
        measured(f"{what}, output", "{:.0f} bytes".format, written),
        measured(f"{what}, CPU time", duration, cpu),
    ]
