"""How lint, plans and a large result grow, and what confining a command costs."""

import json
import random
from collections.abc import Callable

from bench import Bench
from process import Command, medians
from report import Findings, compared, duration, measured, megabytes
from scaling import descriptions, write_skills

CONFINED_CALLS = 200
RESULT_ROWS = 900_000


def script(bench: Bench, name: str, front: str, command: list[str]) -> None:
    run = json.dumps({"command": command})
    bench.write(
        f"own/{name}/SKILL.md", f"---\ndescription: A.\n{front}\nrun: {run}\n---\n"
    )


def plan(bench: Bench, name: str, workflow: object, *flags: str) -> Command:
    file = bench.write(f"{name}.yaml", json.dumps(workflow))
    return bench.skilldeck("plan", file, "--skills=own", "--yes", *flags)


def chain(skill: str, steps: int) -> object:
    def step(at: int) -> object:
        earlier = [f"s{at - 1}"] if at else []
        return {
            "id": f"s{at}",
            "skill": skill,
            "with": {"n": at},
            "depends_on": earlier,
        }

    return {"steps": [step(at) for at in range(steps)]}


def measure(bench: Bench) -> Findings:
    script(bench, "put", "effect: write", ["cat"])
    skills = descriptions(random.Random(0))

    def lint(size: int) -> Command:
        folder = write_skills(bench, skills[:size])
        return bench.skilldeck("skills", "lint", "--skills", folder)

    def for_each(size: int) -> Command:
        step = {"id": "s", "skill": "put", "for_each": "$.inputs.all"}
        steps = [step | {"input_mapping": {"n": "$.item"}}]
        workflow = {"inputs": {"all": list(range(size))}, "steps": steps}
        return plan(bench, f"each-{size}", workflow, "--dry-run")

    def writes(*flags: str) -> Callable[[int], Command]:
        return lambda size: plan(bench, f"chain-{size}", chain("put", size), *flags)

    findings: Findings = []
    for what, make, size in [
        ("Lint of {:,} skills", lint, 1_000),
        ("A dry run's `for_each` over {:,} items", for_each, 300),
        ("A dry run of a chain of {:,} writes", writes("--dry-run"), 100),
        ("A chain of {:,} writes", writes(), 100),
    ]:
        both = medians(Command.seconds, [make(size * 10), make(size)], bench.runs)
        findings.append(compared(what.format(size * 10), duration, both, f"{size:,}"))

    rows = [{"id": at, "name": f"r{at}"} for at in range(RESULT_ROWS)]
    size = bench.write("own/big/rows.json", json.dumps(rows)).stat().st_size
    script(bench, "big", "effect: read\ntimeout_seconds: 120", ["cat", "rows.json"])
    peak = bench.skilldeck("call", "big", "{}", "--skills=own").peak_bytes()
    what = f"Peak memory for a result of {RESULT_ROWS:,} rows"
    return [*findings, compared(what, megabytes, [peak, size], "Its size")]


def confinement(bench: Bench) -> Findings:
    script(bench, "get", "effect: read", ["cat"])
    workflow = chain("get", CONFINED_CALLS)
    sides = [plan(bench, "reads", workflow, *flags) for flags in (["--sandbox"], [])]
    confined, loose = medians(Command.seconds, sides, bench.runs)
    added = (confined - loose) / CONFINED_CALLS
    return [measured("Confining, added to a call", duration, added)]
