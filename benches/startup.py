"""From the start of `skilldeck run` to its first request. Homes and caches are warm."""

import json
from pathlib import Path

import mock_model
from bench import Bench
from process import BenchError, Command, medians, peak_memory
from report import Findings, compared, duration, megabytes

PROMPT = "Which rooms are free tomorrow?"
# A start takes milliseconds, so it needs more runs than the rest and can afford them.
RUNS_FACTOR = 10


def beside_aichat(bench: Bench) -> Findings:
    with mock_model.serve() as server:
        commands = [bench.skilldeck("run", PROMPT, "--skills=builtin", *server.flags)]
        if bench.aichat:
            commands.append(aichat(bench, bench.aichat, server.url))
            version = bench.command(bench.aichat, "--version").run().stdout.strip()
            note = f"{version} sends no tools; Skilldeck sends the bundled ones."
        else:
            note = "Skipped aichat: put it on PATH or pass --aichat."
        seconds, memory = starts(bench, server, commands)
    return [
        compared("`run`, start to first request", duration, seconds, "aichat"),
        compared("`run`, peak memory", megabytes, memory, "aichat"),
        note,
    ]


def with_corpus(bench: Bench) -> Findings:
    if bench.corpus is None:
        return ["Skipped the start with a corpus: pass --corpus."]
    listed = bench.skilldeck("skills", "list", "--json", "--skills", bench.corpus)
    what = f"`run` with {len(listed.run().json()['skills'])} skills"
    with mock_model.serve() as server:
        run = ("run", PROMPT, *server.flags)
        commands = [
            bench.skilldeck(*run, "--skills", bench.corpus, "--recall=lexical"),
            bench.skilldeck(*run, "--skills=builtin"),
        ]
        seconds, memory = starts(bench, server, commands)
    return [
        compared(f"{what}, start to first request", duration, seconds, "bundled"),
        compared(f"{what}, peak memory", megabytes, memory, "bundled"),
    ]


def aichat(bench: Bench, program: Path, url: str) -> Command:
    """The mock is its only client. It fetches nothing else unless asked to."""
    client = {
        "type": "openai-compatible",
        "name": "local",
        "api_base": url,
        "models": [{"name": "mock"}],
    }
    settings = json.dumps({"model": "local:mock", "clients": [client]})
    config = bench.write("aichat/config.yaml", settings)
    return bench.command(program, PROMPT, AICHAT_CONFIG_DIR=str(config.parent))


def starts(
    bench: Bench, server: mock_model.Server, commands: list[Command]
) -> tuple[list[float], list[float]]:
    def to_first_request(command: Command) -> float:
        server.arrivals.clear()
        run = command.run()
        if not server.arrivals:
            raise BenchError(f"{command.argv[0]} sent the mock no request")
        return server.arrivals[0] - run.started

    for command in commands:
        command.run()
    seconds = medians(to_first_request, commands, bench.runs * RUNS_FACTOR)
    return seconds, peak_memory(commands, bench.runs)
