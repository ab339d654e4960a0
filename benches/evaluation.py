"""Tool-selection cases against the mock, beside promptfoo, with both reply caches off.

The mock gives each case its right answer, so a run succeeds only if it scored them all.
"""

import json
import os
from dataclasses import replace
from pathlib import Path

import isolation
import mock_model
from bench import REPOSITORY, Bench
from mock_model import Json
from process import BenchError, Command, medians, peak_memory
from report import Findings, compared, duration, megabytes

CASES = 200
CONCURRENCY = 4
# Skilldeck's rule: the reply calls an expected tool, or none where none is expected.
ASSERTION = """
const expected = JSON.parse(context.vars.expect);
const calls = Array.isArray(output) ? output : output.tool_calls ?? [];
return expected.length
  ? calls.some((call) => expected.includes(call.function.name))
  : calls.length === 0;
"""


def measure(bench: Bench) -> Findings:
    if bench.promptfoo is None:
        note = "Skipped promptfoo: put it on PATH or pass --promptfoo."
    elif bench.node is None:
        note = "Skipped promptfoo: put Node on PATH or pass --node."
    elif obstacle := isolation.obstacle():
        note = f"Refused to run promptfoo without a network namespace: {obstacle}."
    else:
        return isolation.call(compare, bench)
    return [*compare(replace(bench, promptfoo=None)), note]


def compare(bench: Bench) -> Findings:
    cases = single_turn_cases()
    answers = {case["query"]: case["expect"] for case in cases}

    def answer(request: Json) -> list[Json]:
        expected = answers[request["messages"][-1]["content"]]
        return mock_model.call(expected[0]) if expected else mock_model.say_ok(request)

    def whole_run(command: Command) -> float:
        server.arrivals.clear()
        seconds = command.seconds()
        if len(server.arrivals) != CASES:
            made = len(server.arrivals)
            raise BenchError(f"{command.argv[0]} made {made} requests, not {CASES}")
        return seconds

    notes: Findings = []
    with mock_model.serve(answer) as server:
        path = bench.write("cases.jsonl", "\n".join(map(json.dumps, cases)))
        flags = ("--skills=builtin", "--no-cache", f"--concurrency={CONCURRENCY}")
        commands = [bench.skilldeck("eval", path, *flags, *server.flags)]
        if bench.promptfoo:
            config = promptfoo_config(bench, cases, server.url)
            quiet = ("--no-write", "--no-share", "--no-table", "--no-progress-bar")
            flags = ("--no-cache", f"--max-concurrency={CONCURRENCY}", f"-c{config}")
            commands.append(promptfoo(bench, "eval", *flags, *quiet))
            version = promptfoo(bench, "--version").run().stdout.split()[-1]
            notes.append(
                f"promptfoo {version} stores no results and prints no table. "
                f"Both keep {CONCURRENCY} requests in flight."
            )
        for command in commands:
            whole_run(command)
        seconds = medians(whole_run, commands, bench.runs)
        memory = peak_memory(commands, bench.runs)
    what = f"`eval` of {CASES} cases"
    return [
        compared(f"{what}, time", duration, seconds, "promptfoo"),
        compared(f"{what}, peak memory", megabytes, memory, "promptfoo"),
        *notes,
    ]


def single_turn_cases() -> list[Json]:
    """Only the choice of tool is scored, so expected arguments are left out."""
    lines = (REPOSITORY / "skills/cases.jsonl").read_text("utf-8").splitlines()
    cases = [
        {"query": case["query"], "expect": case["expect"]}
        for case in map(json.loads, lines)
        if "history" not in case
    ]
    if len(cases) < CASES:
        raise BenchError(f"skills/cases.jsonl has under {CASES} single-turn cases")
    return cases[:CASES]


def bundled_tools(bench: Bench) -> list[Json]:
    def skills(*arguments: str) -> Command:
        return bench.skilldeck("skills", *arguments, "--json", "--skills=builtin")

    listed = skills("list").run().json()["skills"]
    return [skills("show", skill["name"]).run().json()["tool"] for skill in listed]


def promptfoo_config(bench: Bench, cases: list[Json], url: str) -> Path:
    endpoint = {"apiBaseUrl": url, "apiKey": "unused", "tools": bundled_tools(bench)}
    config = {
        "prompts": ["{{query}}"],
        "providers": [{"id": "openai:chat:mock", "config": endpoint}],
        "defaultTest": {"assert": [{"type": "javascript", "value": ASSERTION}]},
        # A list as a variable would multiply the case, so `expect` goes as text.
        "tests": [
            {"vars": {"query": case["query"], "expect": json.dumps(case["expect"])}}
            for case in cases
        ],
    }
    return bench.write("promptfooconfig.json", json.dumps(config))


def promptfoo(bench: Bench, *arguments: str) -> Command:
    """promptfoo calls its maker's server even with telemetry off."""
    if not isolation.is_isolated():
        raise BenchError("refused to run promptfoo: there is more than loopback here")
    assert bench.promptfoo and bench.node
    return bench.command(
        bench.promptfoo,
        *arguments,
        PATH=os.pathsep.join([str(bench.node.parent), *os.get_exec_path()]),
        PROMPTFOO_DISABLE_TELEMETRY="1",
        PROMPTFOO_DISABLE_UPDATE="1",
        PROMPTFOO_DISABLE_REMOTE_GENERATION="1",
    )
