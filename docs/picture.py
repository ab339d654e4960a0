"""Draws docs/screen.svg from the real workbench. Needs tmux and `pip install rich`.

usage: python3 docs/picture.py [BINARY]
"""

import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text

COLUMNS, ROWS = 132, 40
# The keys to press, and what then shows.
STEPS = [
    ("Which rooms are free tomorrow for 1440 minutes?\r", "refused"),
    ("Book A201 tomorrow at 2pm for a design review with Mia\r", "y approve"),
    ("y", "Changed:"),
    ("Which rooms are free tomorrow afternoon?\r", "narrow the list"),
]


def tmux(*arguments: str) -> str:
    command = ["tmux", "-u", "-L", "skilldeck-picture", *arguments]
    return subprocess.check_output(command, text=True)


def wait_for(text: str) -> None:
    for _ in range(100):
        time.sleep(0.2)
        if text in tmux("capture-pane", "-p"):
            return
    raise SystemExit(f"the screen never showed {text!r}")


def capture(binary: str, data_dir: str) -> str:
    size = ["-x", str(COLUMNS), "-y", str(ROWS)]
    clock = ["--now", "2030-06-03T09:00:00", "--timezone", "UTC"]
    flags = ["--skills", "builtin", "--theme", "dark", "--data-dir", data_dir]
    tmux("new-session", "-d", *size, binary, *clock, *flags)
    try:
        wait_for("Chat")
        for keys, sight in STEPS:
            time.sleep(1)
            tmux("send-keys", "-l", keys)
            wait_for(sight)
        wait_for("commands  ? help")
        return tmux("capture-pane", "-p", "-e", "-N")
    finally:
        tmux("kill-server")


def main() -> None:
    binary = sys.argv[1] if len(sys.argv) > 1 else "target/debug/skilldeck"
    with tempfile.TemporaryDirectory() as data_dir:
        screen = capture(str(Path(binary).resolve()), data_dir)
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(screen.rstrip("\n")), no_wrap=True)
    svg = console.export_svg(title="skilldeck")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    # The default template loads a font from the web; any monospace font will do.
    start, end = svg.index("@font-face"), svg.index(".terminal-")
    Path(__file__).with_name("screen.svg").write_text(svg[:start] + svg[end:])


if __name__ == "__main__":
    main()
