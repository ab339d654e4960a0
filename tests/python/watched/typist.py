"""Types into an interactive agent: typist.py STEPS COMMAND...

STEPS is a JSON list of pairs: a word to wait for on the screen, and the line to type then.
"""

import json
import os
import pty
import re
import select
import sys
import termios
import time

ESCAPES = re.compile(rb"\x1b\[[0-9;?<>=]*[ -/]*[@-~]")
# What a terminal answers when it is asked where its cursor is, and what it can do.
REPLIES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


def read(terminal, seconds):
    """What the agent draws within that time, or None once it has ended."""
    drawn, end = b"", time.monotonic() + seconds
    while select.select([terminal], [], [], max(0, end - time.monotonic()))[0]:
        try:
            drawn += (new := os.read(terminal, 65536))
        except OSError:
            return None
        for question, reply in REPLIES.items():
            if question in new:
                os.write(terminal, reply)
        if time.monotonic() > end:
            break
    return drawn


def wait_for(terminal, word):
    """With no word, it waits for the agent to end."""
    screen, end = b"", time.monotonic() + 60
    while word is None or word.encode() not in ESCAPES.sub(b"", screen):
        drawn = read(terminal, 0.1)
        if drawn is None and word is None:
            return
        if drawn is None or time.monotonic() > end:
            shown = ESCAPES.sub(b" ", screen)[-3000:].decode(errors="replace")
            sys.exit(f"{word} never came: {shown}")
        screen += drawn


child, terminal = pty.fork()
if child == 0:
    termios.tcsetwinsize(0, (40, 120))
    os.execvp(sys.argv[2], sys.argv[2:])
for word, line in json.loads(sys.argv[1]):
    wait_for(terminal, word)
    # Keys that come at once are taken for a paste, in which Enter sends nothing.
    for keys in (line, "\r"):
        read(terminal, 1)
        os.write(terminal, keys.encode())
wait_for(terminal, None)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
