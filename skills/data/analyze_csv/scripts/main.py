"""Computes statistics over a CSV file: arguments on stdin, one JSON value on stdout."""

import csv
import io
import json
import os
import re
import sys
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path

import duckdb

Cells = dict[int, str]  # One column, by line number, for errors to quote.
Amounts = dict[int, float | None]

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
MISSING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null"}
NUMERIC = re.compile(
    r"(?!\d+\.\d\d?\.)"  # Not a date such as 31.05.2030.
    r"[-−+(\s$€£¥￥]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-)\s$€£¥￥%]*"
)
TOTAL = re.compile(r"(grand |sub-?)?totals?:?|[合总小]计:?")
LEADING_TOTAL = re.compile(r"(.* total|sum|summe|gesamt|.*[合总小]计):?")
UNIT = re.compile(r"[$€£¥￥%]")


class SkillError(Exception):
    def __init__(self, message: str, code: str = "PARAM_ERROR") -> None:
        self.reply = {
            "status": "error",
            "error_code": code,
            "message": message,
            "retryable": False,
        }


def find_delimiter(text: str) -> str:
    """Picks the delimiter that splits the most rows evenly. Commas lose ties: numbers hold them."""

    def even_rows(delimiter: str) -> int:
        rows = islice(csv.reader(io.StringIO(text), delimiter=delimiter), 100)
        return max(
            Counter(len(row) for row in rows if len(row) > 1).values(), default=0
        )

    return max("\t;|,", key=even_rows)


def read_rows(path: Path) -> dict[int, list[str]]:
    """Returns the rows that are not empty, numbered as a spreadsheet would."""
    try:
        text = path.read_text("utf-8-sig")
        delimiter = find_delimiter(text)
        rows = list(csv.reader(io.StringIO(text), delimiter=delimiter, strict=True))
    except OSError as error:
        raise SkillError(
            f"{path}: {error.strerror}. Ask for the path.", "NOT_FOUND"
        ) from error
    except UnicodeError as error:
        advice = 'Save it as "CSV UTF-8" from a spreadsheet, or convert it with iconv.'
        raise SkillError(f"The file is not UTF-8 text. {advice}") from error
    except csv.Error as error:
        raise SkillError(
            f"The file is not valid CSV: {error}. Check its quotes."
        ) from error
    trimmed = ([cell.strip() for cell in row] for row in rows)
    return {line: row for line, row in enumerate(trimmed, 1) if any(row)}


def is_total(row: list[str]) -> bool:
    """Labels that could also be data count only at the start of a row."""
    labels = [fold(cell) for cell in row]
    if LEADING_TOTAL.fullmatch(labels[0]) or (labels[0] == "average" and "" in row):
        return True
    return any(map(TOTAL.fullmatch, labels))


def is_note(row: list[str], width: int) -> bool:
    """A note is text alone on its line. Of two columns, "North," is a row with a gap instead."""
    alone = not any(row[1:]) and (len(row) < width or width > 2)
    return alone and not NUMERIC.fullmatch(row[0])


def find_table(rows: dict[int, list[str]]) -> tuple[list[str], dict[int, list[str]]]:
    """Separates the header and the data from titles, notes, totals and repeated headers."""
    filled = {line: [cell for cell in row if cell] for line, row in rows.items()}
    width = max(map(len, filled.values()), default=0)
    start = next((line for line in rows if len(filled[line]) > width / 2), 0)
    header = rows.get(start, [])
    if not header:
        raise SkillError("The file is empty. Ask for another.")
    if any(
        NUMERIC.fullmatch(name) and not re.fullmatch(r"(19|20)\d\d", name)
        for name in header
    ):
        raise SkillError(
            f"Line {start} holds numbers, not column names. Add a header row."
        )

    data = {}
    for line, row in rows.items():
        if line <= start or row == header or is_total(row) or is_note(row, width):
            continue
        if len(row) < len(filled[start]) or any(row[len(header) :]):
            raise SkillError(
                f"Line {line} has {len(row)} cells, but the header on line {start} has "
                f"{len(header)}. Complete the row, or quote the cells that hold the delimiter."
            )
        data[line] = row + [""] * (len(header) - len(row))
    if not data:
        raise SkillError("The file has a header but no data. Ask for another.")
    return header, data


def to_number(cell: str, mark: str) -> float | None:
    """Reads 1,234.50 or, if the decimal mark is a comma, 1.234,50. (5) and 5- are negative."""
    text = UNIT.sub("", cell).strip().replace("−", "-").lower()
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)
    if mark == "comma":
        text = text.translate(str.maketrans(",.", ".,"))
    whole = r"\d*|[1-9]\d{0,2}([,'’\s]\d{2,3})*[,'’\s]\d{3}"
    if re.fullmatch(rf"[-+]?(?=\.?\d)({whole})(\.\d*)?(e[-+]?\d\d?)?", text):
        return float(re.sub(r"[,'’\s]", "", text))
    return None


def to_numbers(name: str, cells: Cells, decimal_mark: str) -> Amounts:
    """Reads a whole column one way, and refuses it if no way fits, or if two ways disagree."""
    if len(units := set(UNIT.findall("".join(cells.values())))) > 1:
        raise SkillError(
            f"Column {name!r} mixes {' and '.join(sorted(units))}. Use one unit."
        )
    marks = ["point", "comma"] if decimal_mark == "auto" else [decimal_mark]
    readings = [
        {line: to_number(cell, mark) for line, cell in cells.items()} for mark in marks
    ]
    readings.sort(key=lambda reading: list(reading.values()).count(None))
    best, other = readings[0], readings[-1]
    rival_fits = None not in other.values()
    for line, number in best.items():
        if number is None:
            problem = "is not a number, or not written like the rest. Correct it, or only count."
        elif rival_fits and number != other[line]:
            problem = f"could be {number:g} or {other[line]:g}. Set decimal_mark."
        else:
            continue
        raise SkillError(f"Line {line}, column {name!r}: {cells[line]!r} {problem}")
    return best


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip().rstrip(".")


def unify(cells: Cells) -> Cells:
    """Gives "North", "NORTH" and "north." whichever spelling is the most common."""
    spellings = {
        fold(cell): cell for cell, _ in reversed(Counter(cells.values()).most_common())
    }
    return {line: spellings[fold(cell)] for line, cell in cells.items()}


def find_column(name: str, header: list[str]) -> int:
    found = [i for i, title in enumerate(header) if fold(title) == fold(name)]
    if len(found) != 1:
        raise SkillError(
            f"{len(found) or 'No'} columns are named {name!r}. The file has {header}."
        )
    return found[0]


def is_numeric(cells: Cells) -> bool:
    votes = [
        bool(NUMERIC.fullmatch(c)) for c in cells.values() if c.lower() not in MISSING
    ]
    return sum(votes) > len(votes) / 2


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
    return {"summary": summary, "items": items}


if __name__ == "__main__":
    try:
        print(json.dumps(analyze(**json.load(sys.stdin.buffer))))
    except SkillError as error:
        print(json.dumps(error.reply))
