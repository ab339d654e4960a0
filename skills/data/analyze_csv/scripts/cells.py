"""Reads cells as numbers and as labels."""

import re
import unicodedata
from collections import Counter, defaultdict

Cells = dict[int, str]  # One column, by line number, for errors to quote.
Rows = dict[int, list[str]]
Amounts = dict[int, float | None]

MISSING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null"}
NUMERIC = re.compile(
    r"(?!\d+\.\d\d?\.)"  # Not a date such as 31.05.2030.
    r"[-−+(\s$€£¥￥]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-)\s$€£¥￥%]*"
)
UNIT = re.compile(r"[$€£¥￥%]")
# In these, case is meaning: mW is not MW, nor Mb MB.
SYMBOL = re.compile(
    r"(?<![^\W\d])[pnμumkMGTP]i?(?:Wh?|V|Ah?|J|Hz|Pa|[bB](?:ps|it)?|eV|mol|[gmsSlLNΩFHTM])\b"
)


class SkillError(Exception):
    def __init__(self, message: str, code: str = "PARAM_ERROR") -> None:
        self.reply = {
            "status": "error",
            "error_code": code,
            "message": message,
            "retryable": False,
        }


def is_numeric(cells: Cells) -> bool:
    votes = [
        bool(NUMERIC.fullmatch(c)) for c in cells.values() if c.lower() not in MISSING
    ]
    return sum(votes) > len(votes) / 2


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
    alike = defaultdict(list)
    for cell, _ in Counter(cells.values()).most_common():
        alike[fold(cell)].append(cell)
    spelling = {}
    for variants in alike.values():
        symbols = {cell: "".join(SYMBOL.findall(cell)) for cell in variants}
        are_units = len(set(symbols.values()) - {""}) > 1
        for cell in variants:
            same = (v for v in variants if not are_units or symbols[v] == symbols[cell])
            spelling[cell] = next(same)
    return {line: spelling[cell] for line, cell in cells.items()}
