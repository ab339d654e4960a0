"""Turns figures and their targets into a Markdown table."""

import os
import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Unit = Callable[[float], str]


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.1f} MB"


def times(ratio: float) -> str:
    return f"1/{1 / ratio:.3g}" if 0 < ratio <= 0.5 else f"{ratio:.3g}×"


@dataclass(frozen=True)
class Row:
    what: str
    figure: str
    beside: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


# Rows of the table, and notes to go under it.
Findings = list[Row | str]


def compared(
    what: str, unit: Unit, figures: list[float], other: str, limit: float | None
) -> Row:
    """`figures` holds ours, then the other's unless that was skipped."""
    target = "" if limit is None else f"≤ {times(limit)}"
    if len(figures) == 1:
        return Row(what, unit(figures[0]), f"{other}: skipped", target=target)
    ours, theirs = figures
    met = None if limit is None else ours <= theirs * limit
    beside = f"{other}: {unit(theirs)}"
    return Row(what, unit(ours), beside, times(ours / theirs), target, met)


def bounded(what: str, unit: Unit, figure: float, limit: float) -> Row:
    return Row(what, unit(figure), target=f"≤ {unit(limit)}", met=figure <= limit)


def has_miss(findings: Findings) -> bool:
    return any(isinstance(row, Row) and row.met is False for row in findings)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} cores, Linux {platform.release()}; "
        f"load {os.getloadavg()[0]:.1f} at the start."
    )


def render(findings: Findings) -> str:
    table = [["What", "Skilldeck", "Beside", "Ratio", "Target", "Result"], ["---"] * 6]
    table += [
        [row.what, row.figure, row.beside, row.ratio, row.target, verdict(row)]
        for row in findings
        if isinstance(row, Row)
    ]
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    notes = [f"- {note}" for note in findings if isinstance(note, str)]
    return "\n".join([*lines, "", *notes]).rstrip()


def verdict(row: Row) -> str:
    if row.met is None:
        return "not compared" if row.target else ""
    return "met" if row.met else "**missed**"
