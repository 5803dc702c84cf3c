"""Let C-Vise propose smaller sources, and judge each of them in this process.

Both builds have to be at one prefix in turn, so its test script only asks, through a socket.
"""

import json
import os
import re
import select
import shlex
import socket
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector.evidence.pair import CannotError
from bisector.process.kept import Kept
from bisector.storage import empty
from bisector.text import plain

_ASK = (
    "import socket,sys;s=socket.socket(socket.AF_UNIX);s.connect(sys.argv[1]);"
    "s.sendall(open('kernel.cl','rb').read());s.shutdown(1);sys.exit(s.recv(1)!=b'y')"
)
_UNUSED = {"pass": "clangbinarysearch", "arg": "remove-unused-function"}
_LINES = {"pass": "lines", "arg": "None"}
# Each test runs two drivers and Oclgrind. So only the passes that take out much at a time are
# used, and none that renames or rewrites.
_PASSES = {
    "first": [{"pass": "blank"}, {"pass": "comments"}, _UNUSED, _LINES],
    "main": [
        _UNUSED,
        {"pass": "lines", "arg": "0"},
        _LINES,
        {"pass": "lines", "arg": "10"},
        {"pass": "balanced", "arg": "curly-inside"},
        {"pass": "clang", "arg": "remove-unused-var"},
    ],
    "last": [{"pass": "indent", "arg": "final"}],
}


def shrink_with_cvise(source: bytes, accept: Callable[[bytes], bool], scratch: Path) -> None:
    """What `accept` raises ends the reduction, and C-Vise with it.

    A pass that removes calls would go on to remove their functions line by line. So C-Vise starts
    again when several have lost their callers, and takes them out in one test.
    """
    rest: bytes | None = source
    while rest is not None:
        rest = _until_orphans(rest, accept, scratch)


def _orphans(source: bytes) -> int:
    names = re.findall(rb"\b(\w+)\s*\([^;{}()]*\)\s*\{", source)
    words = Counter(re.findall(rb"\w+", source))
    return sum(words[name] == 1 for name in names)


def _until_orphans(source: bytes, accept: Callable[[bytes], bool], scratch: Path) -> bytes | None:
    """The source to start again from, or None when C-Vise has finished."""
    orphans = _orphans(source)
    empty(scratch)
    (scratch / "kernel.cl").write_bytes(source)
    (scratch / "passes.json").write_text(json.dumps(_PASSES))
    # A socket's path has to be short.
    with TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(address := f"{folder}/judge")
        server.listen()
        test = scratch / "test.sh"
        test.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, '-ISc', _ASK, address])}\n")
        test.chmod(0o755)
        command = ["cvise", "--n=1", "--timeout=100000", "--tidy", "--skip-key-off"]
        command += ["--pass-group-file=passes.json", str(test), "kernel.cl"]
        kept, said = Kept(command, {**os.environ, "TMPDIR": folder}, scratch), b""
        try:
            while kept.report not in (
                ready := select.select([server.fileno(), kept.out, kept.err, kept.report], [], [])[
                    0
                ]
            ):
                for stream in {kept.out, kept.err}.intersection(ready):
                    said = (said + os.read(stream, 1 << 16))[-2000:]
                if server.fileno() in ready:
                    with server.accept()[0] as asker, asker.makefile("rb") as file:
                        answer = b"y" if accept(candidate := file.read()) else b"n"
                        if answer == b"y":
                            if _orphans(candidate) > orphans + 2 and len(candidate) < len(source):
                                return candidate
                            orphans = min(orphans, _orphans(candidate))
                        with suppress(OSError):
                            asker.sendall(answer)
        finally:
            status = kept.end()
            os.close(kept.out)
            os.close(kept.err)
    if status:
        raise CannotError(f"C-Vise failed: {plain(said.decode(errors='replace')).strip()[-300:]}")
    return None
