"""Serves a mock provider beside a command, in a network namespace of its own."""

import fcntl
import socket
import struct
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer


def serve(handler, port=0):
    server = ThreadingHTTPServer(("127.0.0.1", port), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main(handler, timeout):
    """Serves on port 21001 while the command in this program's arguments runs."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "it is not isolated"
    with socket.socket() as handle:
        set_flags, up = 0x8914, 1
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
    serve(handler, 21001)
    sys.exit(subprocess.call(sys.argv[1:], timeout=timeout))
