"""Computes statistics over a CSV file: arguments on stdin, one JSON value on stdout."""

import json
import os
import sys
from pathlib import Path

import duckdb
from cells import (
    MISSING,
    Amounts,
    Cells,
    SkillError,
    fold,
    is_numeric,
    to_numbers,
    unify,
)
from sums import find_sums
from table import find_table, read_rows

# The only text that is ever formatted into SQL. The file's contents are bound as parameters.
AGGREGATES = {
    "count": "count(cell)",
    "distinct": "count(DISTINCT cell)",
    "sum": "fsum(amount)",
    "mean": "favg(amount)",
    "median": "median(amount)",
    "min": "min(amount)",
    "max": "max(amount)",
}


def find_column(name: str, header: list[str]) -> int:
    found = [i for i, title in enumerate(header) if title == name]
    found = found or [i for i, title in enumerate(header) if fold(title) == fold(name)]
    if len(found) != 1:
        raise SkillError(
            f"{len(found) or 'No'} columns are named {name!r}. The file has {header}."
        )
    return found[0]


def aggregate(
    operations: list[str], groups: Cells, cells: Cells, amounts: Amounts
) -> dict[str, dict[str, float]]:
    """Returns each group's results, largest first by the first operation."""
    rows = [
        {"label": label, "cell": cells.get(line), "amount": amounts.get(line)}
        for line, label in groups.items()
    ]
    query = f"""
        SELECT label, {", ".join(AGGREGATES[operation] for operation in operations)}
        FROM (SELECT unnest(from_json(?, ?), recursive := true))
        GROUP BY label ORDER BY 2 DESC, label
    """
    types = [{"label": "VARCHAR", "cell": "VARCHAR", "amount": "DOUBLE"}]
    results = duckdb.execute(query, [json.dumps(rows), json.dumps(types)]).fetchall()
    return {
        label: dict(zip(operations, map(tidy, values), strict=True))
        for label, *values in results
    }


def tidy(value: float) -> float:
    """Drops binary noise: 0.30000000000000004 becomes 0.3."""
    return float(f"{value:.15g}") if isinstance(value, float) else value


def analyze(
    path: str,
    operations: list[str],
    decimal_mark: str,
    columns: list[str] | None = None,
    group_by: str | None = None,
) -> dict[str, object]:
    rows = read_rows(Path(os.environ["SKILLDECK_CWD"], os.path.expanduser(path)))
    header, data = find_table(rows)
    totals, doubtful = find_sums(data, decimal_mark)
    for line in totals:
        del data[line]
    table = [{line: row[i] for line, row in data.items()} for i in range(len(header))]
    key = find_column(group_by, header) if group_by else None
    chosen = [find_column(name, header) for name in columns or []]
    chosen = chosen or [
        i for i, cells in enumerate(table) if i != key and is_numeric(cells)
    ]
    if not chosen:
        raise SkillError(
            f"No column holds plain numbers. Set columns to some of {header}."
        )

    groups = dict.fromkeys(data, "") if key is None else unify(table[key])
    only_counts = set(operations) <= {"count", "distinct"}
    items = []
    for i in chosen:
        blanks = MISSING if is_numeric(table[i]) else {""}
        cells = {
            line: cell for line, cell in table[i].items() if cell.lower() not in blanks
        }
        amounts = {} if only_counts else to_numbers(header[i], cells, decimal_mark)
        for label, results in aggregate(
            operations, groups, unify(cells), amounts
        ).items():
            items.append(
                ({"group": label} if group_by else {}) | {"column": header[i]} | results
            )

    summary = f"{len(data)} rows. Columns: {', '.join(filter(None, header))}."
    skipped = [line for line, row in rows.items() if line not in data and row != header]
    if skipped:
        quotes = [
            f"line {line} ({next(filter(None, rows[line]))})" for line in skipped[:10]
        ]
        summary += (
            f" Left out {len(skipped)} as titles, notes or totals: {', '.join(quotes)}."
        )
    for line in doubtful:
        summary += f" Line {line} equals the sum of the rows above it, but was counted."
    merged = {
        f"{table[key][line]} as {groups[line]}"
        for line in data
        if key is not None and table[key][line] != groups[line]
    }
    if merged:
        summary += f" Counted {', '.join(sorted(merged)[:10])}."
    return {"summary": summary, "items": items}


if __name__ == "__main__":
    try:
        print(json.dumps(analyze(**json.load(sys.stdin.buffer))))
    except SkillError as error:
        print(json.dumps(error.reply))
