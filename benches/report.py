"""Turns figures into a Markdown table."""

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


# Rows of the table, and notes to go under it.
Findings = list[Row | str]


def compared(what: str, unit: Unit, figures: list[float], other: str) -> Row:
    """`figures` holds ours, then the other's unless that was skipped."""
    if len(figures) == 1:
        return Row(what, unit(figures[0]), f"{other}: skipped")
    ours, theirs = figures
    return Row(what, unit(ours), f"{other}: {unit(theirs)}", times(ours / theirs))


def measured(what: str, unit: Unit, figure: float) -> Row:
    return Row(what, unit(figure))


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} cores, Linux {platform.release()}; "
        f"load {os.getloadavg()[0]:.1f} at the start."
    )


def render(findings: Findings) -> str:
    table = [["What", "Skilldeck", "Beside", "Ratio"], ["---"] * 4]
    table += [
        [row.what, row.figure, row.beside, row.ratio]
        for row in findings
        if isinstance(row, Row)
    ]
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    notes = [f"- {note}" for note in findings if isinstance(note, str)]
    return "\n".join([*lines, "", *notes]).rstrip()
