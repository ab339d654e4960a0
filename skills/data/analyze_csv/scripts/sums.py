"""Finds the rows that are totals of others, by their arithmetic."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from cells import Amounts, Rows, fold, is_numeric, to_number

HINTS_AT_TOTAL = re.compile(
    r"tota|\bsu?[ou]m|gesamt|ergebnis|\ball\b|итог|всего|[计計]|합계"
)


def amounts_of(data: Rows, column: int, decimal_mark: str) -> Amounts:
    """Reads a column in the way that fits most of it, and refuses nothing."""
    marks = ["point", "comma"] if decimal_mark == "auto" else [decimal_mark]
    readings = (
        {line: to_number(row[column], mark) for line, row in data.items()}
        for mark in marks
    )
    return min(readings, key=lambda reading: list(reading.values()).count(None))


@dataclass
class Run:
    """The sums of some rows, by column."""

    sums: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    terms: Counter[int] = field(default_factory=Counter)

    def add(self, amounts: dict[int, float]) -> None:
        for i, amount in amounts.items():
            self.sums[i] += amount
            self.terms[i] += bool(amount)

    def matches(self, amounts: dict[int, float], rounding: float) -> list[int]:
        """How many terms there are in each column that `amounts` is the sum of."""
        return [
            self.terms[i]
            for i, amount in amounts.items()
            if amount
            and self.terms[i]
            and math.isclose(amount, self.sums[i], abs_tol=rounding * (amount % 1 > 0))
        ]


def find_sums(data: Rows, decimal_mark: str) -> tuple[list[int], list[int]]:
    """Returns the lines that add up others, and those that may do so only by chance."""
    width = len(next(iter(data.values())))
    table = [{line: row[i] for line, row in data.items()} for i in range(width)]
    numbers = {
        i: amounts_of(data, i, decimal_mark)
        for i in range(width)
        if is_numeric(table[i])
    }
    amounts = {
        line: {i: n for i in numbers if (n := numbers[i][line]) is not None}
        for line in data
    }
    usual = [
        i for i in range(width) if sum(map(bool, table[i].values())) >= len(data) * 0.6
    ]

    def stands_out(line: int) -> bool:
        row = data[line]
        is_bare = any(not row[i] and (i == 0 or i not in numbers) for i in usual)
        return is_bare or bool(HINTS_AT_TOTAL.search(fold(" ".join(row))))

    def judge(line: int, runs: list[Run], is_outermost: bool) -> list[int] | None:
        """Returns the list that the line belongs in. 1, 2, 3 alone proves nothing."""
        for run in runs:
            if (
                stands_out(line)
                and max(run.matches(amounts[line], 0.021), default=0) > 1
            ):
                return certain
            terms = [count for count in run.matches(amounts[line], 0) if count > 1]
            if is_outermost and len(terms) * 2 > len(amounts[line]):
                digits = max(
                    len(f"{n:.10g}".strip("-0.")) for n in amounts[line].values()
                )
                return certain if sum(terms) > 2 or digits > 3 else doubtful
        return None

    certain: list[int] = []
    doubtful: list[int] = []
    first, last = min(data), max(data)
    everything, section, below_first = Run(), Run(), Run()
    for before, line in pairwise([first - 1, *data]):
        if line > before + 1:  # A blank line, a heading or a labelled total.
            section, earlier = Run(), section
        else:
            earlier = section
        verdict = judge(line, [everything, earlier], line == last)
        if verdict is not None:
            verdict.append(line)
        if verdict is certain:
            section = Run()
            continue
        for run in [everything, section] + [below_first] * (line != first):
            run.add(amounts[line])
    if (
        not certain
        and stands_out(first)
        and judge(first, [below_first], False) is certain
    ):
        certain.append(first)
    return certain, doubtful
