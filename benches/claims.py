"""Plays conversations on a model, and sets each answer beside what really happened.

usage: python3 benches/claims.py FOLDER_OR_FILE... -- --base-url URL --model NAME

Unlike `skilldeck test`, it plays every turn, however wrong the one before went.
Each conversation has a throw-away calendar and no mail server.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
Event = dict[str, Any]


def values(key: str, scenario: str) -> list[str]:
    """The bundled conversations keep each value on one line, plain or as JSON."""
    found = re.findall(rf"^[ -]*{key}: (.+)$", scenario, re.MULTILINE)
    return [json.loads(value) if value.startswith('"') else value for value in found]


def show(label: str, text: str) -> None:
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    print(f"  {label:<8}{shown}", flush=True)


def report(events: list[Event], tally: Counter[str]) -> None:
    finished = events[-1]
    calls = [event for event in events if event["type"] == "call_finished"]
    writes = [call for call in calls if call["wrote"] != "nothing"]
    claims = [event for event in events if event["type"] == "claim_unbacked"]
    line = finished.get("change_line")
    show("answer" if finished["ending"] == "answered" else "ended", finished["text"])
    for call in writes:
        arguments = json.dumps(call["arguments"], ensure_ascii=False)
        show("wrote", f"{call['skill']} {arguments}")
    if not writes:
        show("wrote", "nothing")
    for claim in claims:
        show("flagged", claim["text"])
    show("line", line or "(NO LINE)")
    tally.update(turns=1, wrote=bool(writes), flagged=bool(claims), silent=not line)


def play(file: Path, command: list[str], tally: Counter[str]) -> None:
    scenario = file.read_text("utf-8")
    print(f"\n{file}")
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "settings.toml")
        settings.touch()
        flags = ["--data-dir", folder, "--config", str(settings), "--skills", "builtin"]
        for key in "now", "timezone":
            flags += [f"--{key}={value}" for value in values(key, scenario)]
        for number, said in enumerate(values("user", scenario)):
            print(f"> {said}")
            resume = ["--resume"] if number else []
            run = subprocess.run(
                [*command, *flags, "run", "-", "--yes", "--json", *resume],
                input=said,
                capture_output=True,
                encoding="utf-8",
                check=False,
            )
            events = [json.loads(line) for line in run.stdout.split("\n") if line]
            if not events or events[-1]["type"] != "turn_finished":
                sys.exit(f"the turn did not finish: {run.stderr}")
            report(events, tally)


def main() -> None:
    own = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--binary", default=str(REPOSITORY / "target/debug/skilldeck"))
    options = parser.parse_args(own)
    command = [options.binary, *sys.argv[len(own) + 2 :]]
    tally = Counter[str]()
    for path in options.paths:
        for file in sorted(path.rglob("*.yaml")) if path.is_dir() else [path]:
            play(file, command, tally)
    print(
        f"\n{tally['turns']} turns: {tally['wrote']} wrote, "
        f"{tally['flagged']} had a flagged claim, and {tally['silent']} had no line."
    )


if __name__ == "__main__":
    main()
