"""Finds the header and the data in a file."""

import csv
import io
import json
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from cells import NUMERIC, Rows, SkillError, fold

TOTAL = re.compile(r"(grand |sub-?)?totals?:?|[合总小]计:?")
LEADING_TOTAL = re.compile(r"(.* total|sum|summe|gesamt|.*[合总小]计):?")


def find_delimiter(text: str) -> str:
    """Picks the delimiter that splits the most rows evenly. Commas lose ties: numbers hold them."""

    def even_rows(delimiter: str) -> int:
        rows = islice(csv.reader(io.StringIO(text), delimiter=delimiter), 100)
        return max(
            Counter(len(row) for row in rows if len(row) > 1).values(), default=0
        )

    # One column of decimal commas: the header has no comma, and no other text has one.
    lines = [line.strip() for line in text.splitlines() if "," in line]
    if all(NUMERIC.fullmatch(line) for line in lines):
        return max("\t;|", key=even_rows)
    return max("\t;|,", key=even_rows)


def read_rows(path: Path) -> Rows:
    """Returns the rows that are not empty, numbered as a spreadsheet would."""
    try:
        encoding = json.detect_encoding(path.read_bytes())
        text = path.read_text(encoding)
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


def find_table(rows: Rows) -> tuple[list[str], Rows]:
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
