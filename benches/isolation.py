"""Runs a part in a new network namespace that has only loopback."""

import fcntl
import os
import pickle
import socket
import struct
import subprocess
import sys
from collections.abc import Callable

from bench import Bench
from process import BenchError
from report import Findings

SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1


def is_isolated() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def unshare() -> list[str]:
    return ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]


def obstacle() -> str | None:
    """Why no namespace can be made here, if none can."""
    try:
        tried = subprocess.run(
            [*unshare(), "true"], capture_output=True, text=True, check=False
        )
    except OSError as error:
        return str(error)
    return (tried.stderr.strip() or "unshare failed") if tried.returncode else None


def call(part: Callable[[Bench], Findings], bench: Bench) -> Findings:
    child = subprocess.run(
        [*unshare(), sys.executable, __file__],
        input=pickle.dumps((part, bench)),
        stdout=subprocess.PIPE,
        check=False,
    )
    if child.returncode != 0:
        raise BenchError(f"its network namespace ended with {child.returncode}")
    result: Findings | BenchError = pickle.loads(child.stdout)
    if isinstance(result, BenchError):
        raise result
    return result


def inside() -> None:
    """The other end of `call`. Loopback starts down in a new namespace."""
    part, bench = pickle.load(sys.stdin.buffer)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    try:
        result = part(bench)
    except BenchError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    inside()
