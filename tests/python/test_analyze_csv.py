"""Runs analyze_csv as the workbench does: a subprocess with JSON on stdin."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

SKILL = Path(__file__).parents[2] / "skills/data/analyze_csv"
DEFAULTS = {"operations": ["sum"], "decimal_mark": "auto"}
CLEAN = "region,item,amount\nNorth,Desk,1280.50\nSouth,Lamp,-20.25\nNorth,Lamp,19.50\n"
SEMICOLONS = CLEAN.replace(",", ";")
BY_REGION = [
    {"group": "North", "column": "amount", "sum": 1300},
    {"group": "South", "column": "amount", "sum": -20.25},
]


def call(folder: Path, **arguments: object) -> Any:
    done = subprocess.run(
        [sys.executable, "scripts/main.py"],
        input=json.dumps(DEFAULTS | arguments, ensure_ascii=False).encode(),
        cwd=SKILL,
        env=os.environ | {"SKILLDECK_CWD": str(folder)},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)


def analyze(folder: Path, text: str, **arguments: object) -> Any:
    (folder / "data.csv").write_bytes(text.encode())
    return call(folder, path="data.csv", **arguments)


def test_every_operation_on_the_sample() -> None:
    expected = {"count": 10, "sum": 20582, "mean": 2058.2, "median": 918.2}
    expected |= {"min": -79.8, "max": 12800, "distinct": 10}
    reply = call(
        SKILL, path="assets/sales.csv", columns=["amount"], operations=[*expected]
    )
    assert reply == {
        "summary": "10 rows. Columns: date, region, product, units, amount.",
        "items": [{"column": "amount"} | expected],
    }


def test_numeric_columns_are_the_default_and_blanks_are_not_zero() -> None:
    assert call(SKILL, path="assets/sales.csv", operations=["count", "median"])[
        "items"
    ] == [
        {"column": "units", "count": 9, "median": 6},
        {"column": "amount", "count": 10, "median": 918.2},
    ]


def test_text_can_be_counted(tmp_path: Path) -> None:
    reply = analyze(tmp_path, CLEAN, columns=["ITEM"], operations=["count", "distinct"])
    assert reply["items"] == [{"column": "item", "count": 3, "distinct": 2}]


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Sales in May\n\n" + CLEAN,
    "padded title": "Sales in May,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands commas": CLEAN.replace("1280.50", '"1,280.50"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1280", "1.280"),
    "thousands spaces": CLEAN.replace("1280", "1\u202f280"),
    "accounting": CLEAN.replace("-20.25", "($20.25)").replace("19.50", "$19.50"),
    "total": CLEAN + "Total,,1279.75\n",
    "labelled total": CLEAN + "合计,全部,1279.75\n",
    "total with a unit": CLEAN + "Total (EUR),,1279.75\n",
    "German total": CLEAN + "Gesamtergebnis,,1279.75\n",
    "total in any language": CLEAN + "Yhteensä,kaikki,1279.75\n",
    "unlabelled total": CLEAN + ",,1279.75\n",
    "rounded total": CLEAN + ",,1279.76\n",
    "total on top": CLEAN.replace("amount\n", "amount\nAll regions,,1279.75\n"),
    "unlabelled subtotal": CLEAN.replace("North,Lamp", ",,1260.25\nNorth,Lamp")
    + ",,1279.75\n",
    "subtotal": CLEAN + "North,Subtotal,1300\n",
    "note": CLEAN + "Figures are provisional\n",
    "repeated header": CLEAN.replace("South", "region,item,amount\nSouth"),
    "missing value": CLEAN + "South,Desk,n/a\n",
    "group spelling": CLEAN.replace("North,Lamp", "NORTH.,Lamp"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_untidy_files_give_the_same_answer(tmp_path: Path, form: str) -> None:
    assert analyze(tmp_path, SAME_TABLE[form], group_by="region")["items"] == BY_REGION


def test_lines_left_out_are_reported(tmp_path: Path) -> None:
    reply = analyze(tmp_path, f"Sales\n{CLEAN}Total,,1279.75\n")
    assert "line 1 (Sales), line 6 (Total)" in reply["summary"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("region,amount\n", "no data"),
        ("North,5\nSouth,6\n", "Add a header row"),
        ("region,item\nNorth,Desk\n", "No column holds plain numbers"),
        ("region;amount\nNorth;1.234\n", "could be 1.234 or 1234"),
        (CLEAN + "South,Desk,about 5\n", "Line 5, column 'amount': 'about 5'"),
        (CLEAN + 'South,Desk,"5,5"\n', "Line 5, column 'amount': '5,5'"),
        (CLEAN + "South,Desk,1,280.50\n", "Line 5 has 4 cells"),
        (CLEAN + "South,Desk\n", "Line 5 has 2 cells"),
        (CLEAN + 'South,"Desk,5\n', "quotes"),
        (CLEAN + "South,Desk,$5\nSouth,Desk,€5\n", "mixes $ and €"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(
    tmp_path: Path, text: str, cause: str
) -> None:
    reply = analyze(tmp_path, text)
    assert reply["error_code"] == "PARAM_ERROR"
    assert cause in reply["message"]


@pytest.mark.parametrize(("mark", "total"), [("point", 1.234), ("comma", 1234)])
def test_decimal_mark_settles_the_doubt(
    tmp_path: Path, mark: str, total: float
) -> None:
    assert (
        analyze(tmp_path, "amount\n1.234\n", decimal_mark=mark)["items"][0]["sum"]
        == total
    )


def test_a_total_is_named_and_a_coincidence_is_kept(tmp_path: Path) -> None:
    assert "line 5 (1279.75)" in analyze(tmp_path, CLEAN + ",,1279.75\n")["summary"]
    reply = analyze(tmp_path, "who,n\nAda,10\nBo,20\nCy,30\n")
    assert reply["items"][0]["sum"] == 60
    assert "Line 4 equals the sum" in reply["summary"]
    reply = analyze(tmp_path, "id,n\n1,1\n2,2\n3,3\n4,6\n", columns=["n"])
    assert reply["items"][0]["sum"] == 12


def test_one_column_of_decimal_commas(tmp_path: Path) -> None:
    assert analyze(tmp_path, "Betrag\n1,5\n1.002,25\n3\n")["items"][0]["sum"] == 1006.75


def test_case_tells_units_apart_but_not_words(tmp_path: Path) -> None:
    text = "unit,n\nmW,1\nMW,20\n5 Mb,300\n5 MB,4000\nMass,7\nMASS,8\n"
    reply = analyze(tmp_path, text, group_by="unit")
    assert [item["sum"] for item in reply["items"]] == [4000, 300, 20, 15, 1]
    assert "Counted MASS as Mass" in reply["summary"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_only_unicode_is_read(tmp_path: Path, encoding: str) -> None:
    file, text = tmp_path / "销售.csv", "地区,金额\n华北,5\n"
    file.write_text(text, "gb18030")
    reply = call(tmp_path, path=file.name)
    assert reply["error_code"] == "PARAM_ERROR"
    assert 'not UTF-8 text. Save it as "CSV UTF-8"' in reply["message"]
    file.write_text("\ufeff" * (encoding == "utf-16-be") + text, encoding)
    reply = call(tmp_path, path=file.name)
    assert reply["items"] == [{"column": "金额", "sum": 5}]


def test_names_and_paths_are_only_text(tmp_path: Path) -> None:
    name = 'a"); SELECT 1; --'
    (tmp_path / "it's [1].csv").write_text('region,"a""); SELECT 1; --"\nx,2\ny,3\n')
    reply = call(tmp_path, path="it's [1].csv", columns=[name])
    assert reply["items"] == [{"column": name, "sum": 5}]


def test_tilde_is_expanded(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "data.csv").write_text(CLEAN)
    assert call(SKILL, path="~/data.csv", group_by="region")["items"] == BY_REGION


def test_an_unknown_column_lists_the_real_ones(tmp_path: Path) -> None:
    assert (
        "['region', 'item', 'amount']"
        in analyze(tmp_path, CLEAN, columns=["cost"])["message"]
    )


def test_a_missing_file(tmp_path: Path) -> None:
    assert call(tmp_path, path="missing.csv")["error_code"] == "NOT_FOUND"
