"""Runs a program for its time or for its memory, never both: weighing it slows it."""

import contextlib
import json
import os
import resource
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

PATIENCE_SECONDS = 600
SAMPLE_SECONDS = 0.05

Subject = TypeVar("Subject")


class BenchError(Exception):
    """A part did not do the work that it claims to measure."""


@dataclass(frozen=True)
class Run:
    started: float
    seconds: float
    stdout: str

    def json(self) -> Any:
        return json.loads(self.stdout)


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    env: dict[str, str]
    cwd: Path

    def run(self, watch: Callable[[int], None] = lambda _pid: None) -> Run:
        """Runs to a successful end, and shows `watch` the process now and then."""
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            started = time.perf_counter()
            child = subprocess.Popen(
                self.argv,
                env=self.env,
                cwd=self.cwd,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
            # Popen.wait with a time-out polls, which would round the time up.
            ended = os.pidfd_open(child.pid)
            try:
                while not select.select([ended], [], [], SAMPLE_SECONDS)[0]:
                    if time.perf_counter() - started > PATIENCE_SECONDS:
                        raise BenchError(f"`{shlex.join(self.argv)}` did not end")
                    watch(child.pid)
                seconds = time.perf_counter() - started
            finally:
                os.close(ended)
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
            stdout.seek(0)
            stderr.seek(0)
            output = stdout.read().decode(errors="replace")
            if child.returncode != 0:
                said = stderr.read().decode(errors="replace").strip() or output
                raise BenchError(
                    f"`{shlex.join(self.argv)}` exited with {child.returncode}: {said[-600:]}"
                )
        return Run(started, seconds, output)

    def seconds(self) -> float:
        return self.run().seconds

    def cpu_seconds(self) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.run()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def peak_bytes(self) -> float:
        """Peak resident memory: of the largest process, or of all at once if more.

        A child's ru_maxrss starts at the size of the process that forked it, so the
        program is started by GNU time, which is small, and not by Python.
        """
        gnu_time = shutil.which("time")
        if gnu_time is None:
            raise BenchError("measuring memory needs GNU time on PATH")
        samples = [0]
        with tempfile.NamedTemporaryFile("r") as result:
            argv = (gnu_time, "--format=%M", f"--output={result.name}", *self.argv)
            replace(self, argv=argv).run(
                lambda pid: samples.append(resident_kib(descendants(pid)))
            )
            return 1024 * max(int(result.read()), *samples)


def descendants(root: int) -> list[int]:
    parents: dict[int, int] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            after_name = stat.read_bytes().rpartition(b")")[2].split()
            parents[int(stat.parent.name)] = int(after_name[1])
    family = [root]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return family[1:]


def resident_kib(pids: Iterable[int]) -> int:
    """Pages backed by files count once, as processes of one program share them."""
    private = shared = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            statm = Path(f"/proc/{pid}/statm").read_text()
            _, resident, backed, *_ = map(int, statm.split())
            private += resident - backed
            shared = max(shared, backed)
    return (private + shared) * os.sysconf("SC_PAGE_SIZE") // 1024


def medians(
    measure: Callable[[Subject], float], subjects: list[Subject], runs: int
) -> list[float]:
    """Each subject's median. They take turns, so that a busy spell hits all alike."""
    rounds = [[measure(subject) for subject in subjects] for _ in range(runs)]
    return [median(samples) for samples in zip(*rounds, strict=True)]


def peak_memory(commands: list[Command], runs: int) -> list[float]:
    """Memory varies little, so three runs are enough."""
    return medians(Command.peak_bytes, commands, min(runs, 3))
