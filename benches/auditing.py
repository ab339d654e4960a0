"""Reading transcripts: how the work grows with their size, and `audit` beside jq."""

import shutil
from pathlib import Path

import transcripts
from bench import Bench
from process import BenchError, Command, medians, peak_memory
from report import Findings, compared, duration, measured, megabytes

MEGABYTE = 1_000_000


def measure(bench: Bench) -> Findings:
    size = bench.audit_mb * MEGABYTE / 10
    findings: Findings = []
    for host, seed in (("Claude Code", 0), ("Codex", 3)):
        long = transcripts.write(bench.folder / "long.jsonl", size, seed)
        short = transcripts.write(bench.folder / "short.jsonl", size / 10, seed)
        findings += growth(bench, host, long, short)
        memory = peak_memory([checked_audit(bench, long, 1)], bench.runs)[0]
        what = "… peak memory of `audit`"
        findings.append(measured(what, megabytes, memory))
    return findings + beside_jq(bench)


def checked_audit(bench: Bench, path: Path, sessions: int) -> Command:
    command = bench.skilldeck("audit", path, "--json")
    report = command.run().json()
    missed = [it["name"] for it in report["findings"] if it["kind"] == "called_by_hand"]
    if report["sessions"] != sessions or missed != [transcripts.MISSED] * sessions:
        raise BenchError(f"`audit` did not find the one miss of each session in {path}")
    return command


def growth(bench: Bench, host: str, long: Path, short: Path) -> Findings:
    data = bench.folder / "data"

    def cpu(words: str) -> list[float]:
        def once(path: Path) -> float:
            # A second import would find the conversation stored.
            shutil.rmtree(data, ignore_errors=True)
            command = bench.skilldeck(*words.split(), path, "--data-dir", data)
            return command.cpu_seconds()

        return medians(once, [long, short], min(bench.runs, 3))

    size, tenth = (megabytes(path.stat().st_size) for path in (long, short))
    return [
        compared(f"CPU of `{words}`, {size} of {host}", duration, cpu(words), tenth)
        for words in ("audit", "trace import", "trace picks")
    ]


def beside_jq(bench: Bench) -> Findings:
    folder = bench.folder / "sessions"
    files = [
        transcripts.write(folder / f"{seed}.jsonl", MEGABYTE, seed)
        for seed in range(bench.audit_mb)
    ]
    commands = [checked_audit(bench, folder, len(files))]
    if bench.jq is not None:
        commands.append(bench.command(bench.jq, "-c", ".type", *files))
    seconds = medians(Command.seconds, commands, min(bench.runs, 3))
    size = megabytes(sum(file.stat().st_size for file in files))
    what = f"`audit` of {len(files)} sessions, {size}"
    return [compared(what, duration, seconds, "`jq -c .type`")]
