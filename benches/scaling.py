"""How the cost of a lexical query grows from 1,000 generated skills to 10,000."""

import itertools
import json
import random
from dataclasses import dataclass
from pathlib import Path

from bench import Bench
from process import BenchError, Command, medians
from report import Findings, compared, duration

SMALL, LARGE = 1_000, 10_000
QUERIES = 3_000
VOCABULARY = 20_000
DESCRIPTION_WORDS = 30
QUERY_WORDS = 8


@dataclass(frozen=True)
class Library:
    route: Command
    one_case: Command
    all_cases: Command

    def seconds_per_query(self) -> float:
        """Both evaluations build the index once, so their difference is queries alone."""
        one, every = (
            float(command.run().json()["summary"]["duration_ms"]) / 1000
            for command in (self.one_case, self.all_cases)
        )
        if every <= one:
            raise BenchError("building the index drowned the queries: is the CPU busy?")
        return (every - one) / (QUERIES - 1)


def measure(bench: Bench) -> Findings:
    chance = random.Random(0)
    skills = descriptions(chance)
    # Both libraries get the same queries, each a few words from a skill that both hold.
    cases = [
        {"query": " ".join(chance.sample(words, QUERY_WORDS)), "expect": [name]}
        for name, words in chance.choices(skills[:SMALL], k=QUERIES)
    ]
    lines = [json.dumps(case) for case in cases]
    one = bench.write("one.jsonl", lines[0])
    every = bench.write("all.jsonl", "\n".join(lines))

    def library(size: int) -> Library:
        folder = write_skills(bench, skills[:size])
        flags = ("--skills", folder, "--recall=lexical", "--json")
        loaded = bench.skilldeck("skills", "list", *flags).run().json()["skills"]
        if len(loaded) != size:
            raise BenchError(f"{len(loaded)} of {size} generated skills were loaded")
        scoring = (*flags, "--no-model", "--concurrency=1", "--threshold=0")
        return Library(
            route=bench.skilldeck("route", str(cases[0]["query"]), *flags),
            one_case=bench.skilldeck("eval", one, *scoring),
            all_cases=bench.skilldeck("eval", every, *scoring),
        )

    libraries = [library(LARGE), library(SMALL)]
    query = medians(Library.seconds_per_query, libraries, bench.runs)
    whole = medians(Command.seconds, [each.route for each in libraries], bench.runs)
    over, other = f"over {LARGE:,} skills", f"{SMALL:,} skills"
    return [
        compared(f"One lexical query {over}", duration, query, other),
        compared(f"Lexical `route` {over}, whole process", duration, whole, other),
    ]


def descriptions(chance: random.Random) -> list[tuple[str, list[str]]]:
    """Made-up words with Zipf's frequencies: as in prose, a few are in most skills."""
    syllables = [a + b for a in "bdfghklmnprstvz" for b in "aeiou"]
    words = [
        "".join(chance.choices(syllables, k=chance.randint(2, 4)))
        for _ in range(VOCABULARY)
    ]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    return [
        (f"skill-{at}", chance.choices(words, cum_weights=weights, k=DESCRIPTION_WORDS))
        for at in range(LARGE)
    ]


def write_skills(bench: Bench, skills: list[tuple[str, list[str]]]) -> Path:
    folder = f"skills-{len(skills)}"
    for name, words in skills:
        text = f"---\nname: {name}\ndescription: {' '.join(words)}.\n---\nDo it.\n"
        bench.write(f"{folder}/{name}/SKILL.md", text)
    return bench.folder / folder
