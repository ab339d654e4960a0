"""Measures Skilldeck's speed beside its peers, and prints a Markdown table.

Needs Linux, GNU time and util-linux. A peer or a data set that is not there is skipped.
Exit status: 0, or 2 when a part broke.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import auditing
import evaluation
import growth
import hybrid
import proxy
import report
import scaling
import screen
import startup
import traces
from bench import REPOSITORY, Bench
from process import BenchError

PARTS: dict[str, Callable[[Bench], report.Findings]] = {
    "start": startup.beside_aichat,
    "corpus": startup.with_corpus,
    "eval": evaluation.measure,
    "growth": growth.measure,
    "sandbox": growth.confinement,
    "hybrid": hybrid.measure,
    "scaling": scaling.measure,
    "screen": screen.measure,
    "traces": traces.measure,
    "watch": proxy.measure,
    "audit": auditing.measure,
}


def existing(text: str) -> Path:
    if not os.path.exists(text):
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def program(text: str) -> Path:
    """Links are kept: a virtual environment's Python is one."""
    found = shutil.which(text)
    if found is None:
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return Path(found).absolute()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "--binary",
        type=program,
        default=str(REPOSITORY / "target/release/skilldeck"),
        help="default: target/release/skilldeck",
    )
    add(
        "--only",
        nargs="+",
        choices=PARTS,
        default=list(PARTS),
        metavar="NAME",
        help=f"some of: {', '.join(PARTS)}",
    )
    add("--corpus", type=existing, metavar="DIR", help="a large folder of skills")
    add("--tools", type=existing, metavar="FILE", help="a JSON list of OpenAI tools")
    add(
        "--runs",
        type=positive,
        default=5,
        help="runs behind each median; start-up takes ten times as many (default: 5)",
    )
    add(
        "--audit-mb",
        type=positive,
        default=1000,
        metavar="MB",
        help="the sessions that `audit` reads, 1 MB each; the long ones shrink with it (default: 1000)",
    )
    for peer in ("aichat", "promptfoo", "node", "mitmdump", "jq"):
        add(f"--{peer}", type=program, default=shutil.which(peer), help="default: PATH")
    add(
        "--st-python",
        type=program,
        default=sys.executable,
        metavar="PYTHON",
        help="a Python that has sentence-transformers (default: this one)",
    )
    return parser.parse_args()


def main() -> int:
    settings = vars(options())
    only = settings.pop("only")
    print(report.machine(), end="\n\n", flush=True)
    findings: report.Findings = []
    broke = False
    for name, measure in PARTS.items():
        if name not in only:
            continue
        print(f"{name}...", end=" ", file=sys.stderr, flush=True)
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="skilldeck-bench-") as folder:
            try:
                findings += measure(Bench(folder=Path(folder), **settings))
            except BenchError as error:
                findings.append(f"FAILED {name}: {error}")
                broke = True
        print(f"{time.monotonic() - started:.0f} s", file=sys.stderr)
    print(report.render(findings))
    return 2 if broke else 0


if __name__ == "__main__":
    sys.exit(main())
