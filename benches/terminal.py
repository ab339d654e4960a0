"""A pseudo-terminal that tells when each frame ends, by its synchronized-update marks."""

import contextlib
import os
import select
import subprocess
import termios
import time
from collections.abc import Iterator
from dataclasses import dataclass

from process import BenchError, Command

COLUMNS, ROWS = 160, 45
FRAME_END = b"\x1b[?2026l"
QUIT = "\x11"
PATIENCE_SECONDS = 60
# What a program may ask a terminal and then wait for: what it is, and where the cursor is.
REPLIES = {b"\x1b[c": b"\x1b[?62c", b"\x1b[6n": b"\x1b[1;1R"}


@dataclass(frozen=True)
class Frame:
    ended: float
    output: bytes


class Terminal:
    def __init__(self, master: int, pid: int) -> None:
        self.master = master
        self.pid = pid
        self.frames: list[Frame] = []
        self.bytes_read = 0
        self.unfinished = b""

    def send(self, text: str) -> None:
        os.write(self.master, text.encode())

    def read(self, seconds: float) -> None:
        """Takes in the next output, if any comes in time."""
        if not select.select([self.master], [], [], seconds)[0]:
            return
        try:
            output = os.read(self.master, 1 << 16)
        except OSError:
            said = self.unfinished[-300:].decode(errors="replace").strip()
            drawn = f"{len(self.frames)} frames"
            raise BenchError(f"the screen closed after {drawn}: {said!r}") from None
        now = time.perf_counter()
        self.bytes_read += len(output)
        self.unfinished += output
        for question, reply in REPLIES.items():
            if question in self.unfinished:
                self.unfinished = self.unfinished.replace(question, b"")
                os.write(self.master, reply)
        *finished, self.unfinished = self.unfinished.split(FRAME_END)
        self.frames += [Frame(now, frame) for frame in finished]

    def watch(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self.read(left)

    def frame_with(self, text: str, first: int = 0) -> Frame:
        """Waits for a frame that draws `text`, from frame number `first` on."""
        end = time.perf_counter() + PATIENCE_SECONDS
        while (left := end - time.perf_counter()) > 0:
            for frame in self.frames[first:]:
                if text.encode() in frame.output:
                    return frame
            first = len(self.frames)
            self.read(left)
        raise BenchError(f"no frame showed {text!r}")

    def key_to_frame(self, key: str) -> float:
        """`key` must not be on the screen yet, so that no other frame is taken for its."""
        first, pressed = len(self.frames), time.perf_counter()
        self.send(key)
        return self.frame_with(key, first).ended - pressed

    def cpu_seconds(self) -> float:
        """All threads, to the nanosecond. This is Linux's clock_getcpuclockid(3)."""
        return time.clock_gettime(~self.pid << 3 | 2)


@contextlib.contextmanager
def launch(command: Command) -> Iterator[Terminal]:
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, (ROWS, COLUMNS))
    child = subprocess.Popen(
        ("setsid", "--ctty", *command.argv),
        env=command.env,
        cwd=command.cwd,
        stdin=slave,
        stdout=slave,
        stderr=slave,
    )
    os.close(slave)
    try:
        terminal = Terminal(master, child.pid)
        yield terminal
        terminal.send(QUIT)
        with contextlib.suppress(BenchError):
            terminal.watch(5)
    finally:
        child.kill()
        child.wait()
        os.close(master)
