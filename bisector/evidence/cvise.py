"""Let C-Vise propose smaller sources, and judge each of them in this process.

The two builds take turns at one prefix, which this process manages. So C-Vise's test script only
sends the candidate here through a socket, and waits for the answer.
"""

import json
import os
import re
import select
import shlex
import shutil
import socket
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector.errors import CannotError
from bisector.model import Progress
from bisector.process import System
from bisector.process.command import RunningCommand
from bisector.storage import empty
from bisector.text import plain
from bisector.toolchains.lock import Request
from bisector.toolchains.provisioner import Provisioner

_TEST_SCRIPT = """
import socket, sys
harness = socket.socket(socket.AF_UNIX)
harness.connect(sys.argv[1])
harness.sendall(open("kernel.cl", "rb").read())
harness.shutdown(socket.SHUT_WR)
sys.exit(0 if harness.recv(1) == b"y" else 1)
"""
_TEST_SECONDS = 100_000
"""C-Vise is not to time a test out. The probe has a timeout of its own."""
_UNCALLED_TO_RESTART = 3
"""With fewer newly uncalled functions, a restart would cost more tests than it saves."""
_READ_BYTES = 1 << 16
# The end of C-Vise's output is kept, and the end of that is shown if it fails.
_OUTPUT_KEPT = 2000
_OUTPUT_SHOWN = 300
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


@contextmanager
def system_with_cvise(work: Path, progress: Progress, *, offline: bool) -> Iterator[System]:
    """Give this machine if it has C-Vise, and else a Debian root, which is fetched once."""
    if shutil.which("cvise"):
        yield System()
        return
    with closing(Provisioner(work, progress, offline=offline)) as provisioner:
        root = provisioner.provide(Request(("cvise",), "bookworm"), "reduce needs C-Vise")
        yield System(root=root)


def shrink_with_cvise(
    source: bytes, accept: Callable[[bytes], bool], scratch: Path, system: System
) -> None:
    """Offer C-Vise's candidates to `accept`. If that raises an exception, C-Vise is ended.

    A pass that removes calls would go on to remove their functions line by line. So C-Vise starts
    again when several have lost their callers, and takes them out in one test.
    """
    restart_from: bytes | None = source
    while restart_from is not None:
        restart_from = _run_cvise(restart_from, accept, scratch, system)


def _uncalled_functions(source: bytes) -> int:
    """Count the functions whose name appears only once."""
    functions = re.findall(rb"\b(\w+)\s*\([^;{}()]*\)\s*\{", source)
    uses = Counter(re.findall(rb"\w+", source))
    return len([name for name in functions if uses[name] == 1])


def _run_cvise(
    source: bytes, accept: Callable[[bytes], bool], scratch: Path, system: System
) -> bytes | None:
    """Return the source to start again from, or None when C-Vise has finished."""
    fewest_uncalled = _uncalled_functions(source)
    output = b""
    # A socket's path has to be short.
    with TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        address = f"{folder}/judge"
        server.bind(address)
        server.listen()
        argv = _prepare(source, address, scratch, sys.executable if system.own else "python3")
        system = replace(system, shared=(scratch, Path(folder)))
        command, env = system.command(argv, {**system.environ, "TMPDIR": folder}, scratch, scratch)
        cvise = RunningCommand(command, env, scratch)
        watched = [server.fileno(), cvise.out, cvise.err, cvise.report]
        try:
            while True:
                ready, _, _ = select.select(watched, [], [])
                if cvise.report in ready:
                    break
                for stream in (cvise.out, cvise.err):
                    if stream in ready:
                        output = (output + os.read(stream, _READ_BYTES))[-_OUTPUT_KEPT:]
                if server.fileno() not in ready:
                    continue
                connection, _ = server.accept()
                with connection, connection.makefile("rb") as file:
                    candidate = file.read()
                    accepted = accept(candidate)
                    if accepted:
                        uncalled = _uncalled_functions(candidate)
                        many_more = uncalled >= fewest_uncalled + _UNCALLED_TO_RESTART
                        if many_more and len(candidate) < len(source):
                            return candidate
                        fewest_uncalled = min(fewest_uncalled, uncalled)
                    with suppress(OSError):  # C-Vise may have ended the test meanwhile.
                        connection.sendall(b"y" if accepted else b"n")
        finally:
            status = cvise.end()
            os.close(cvise.out)
            os.close(cvise.err)
    if status:
        said = plain(output.decode(errors="replace")).strip()
        raise CannotError(f"C-Vise failed: {said[-_OUTPUT_SHOWN:]}")
    return None


def _prepare(source: bytes, address: str, scratch: Path, python: str) -> list[str]:
    """Write the files that C-Vise needs, and return its command."""
    empty(scratch)
    (scratch / "kernel.cl").write_bytes(source)
    (scratch / "passes.json").write_text(json.dumps(_PASSES))
    test = scratch / "test.sh"
    ask = shlex.join([python, "-ISc", _TEST_SCRIPT, address])
    test.write_text(f"#!/bin/sh\nexec {ask}\n")
    test.chmod(0o755)
    options = ["--n=1", f"--timeout={_TEST_SECONDS}", "--tidy", "--skip-key-off"]
    return ["cvise", *options, "--pass-group-file=passes.json", str(test), "kernel.cl"]
