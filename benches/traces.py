"""How a stored conversation grows from 20 turns to 200."""

from bench import Bench
from process import BenchError, Command, peak_memory
from report import Findings, compared, megabytes

SHORT, LONG = 20, 200
PROMPT = "Which rooms are free tomorrow for 60 minutes?"


def measure(bench: Bench) -> Findings:
    sizes, resumptions = zip(*(converse(bench, n) for n in (LONG, SHORT)), strict=True)
    memory = peak_memory(list(resumptions), bench.runs)
    other = f"{SHORT} turns"
    return [
        compared(f"A trace of {LONG} turns", megabytes, list(sizes), other),
        compared("… peak memory to resume it", megabytes, memory, other),
    ]


def converse(bench: Bench, turns: int) -> tuple[float, Command]:
    """The trace's size, and the command for one more turn. Each turn calls a skill."""
    data = bench.folder / f"turns-{turns}"
    line = ("run", PROMPT, "--skills=builtin", "--now=2030-06-03T09:00", "--data-dir")
    bench.skilldeck(*line, data).run()
    resume = bench.skilldeck(*line, data, "--resume")
    for _ in range(turns - 1):
        resume.run()
    [trace] = data.glob("traces/*.jsonl")
    if trace.read_bytes().count(b'"type":"call_finished"') != turns:
        raise BenchError(f"{PROMPT!r} did not call one skill a turn")
    return trace.stat().st_size, resume
