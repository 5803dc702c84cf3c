"""Run commands one at a time, and kill all that each one started when it or the harness ends.

The reaper is a program of its own, in a session of its own, and `command.py` is the harness's side
of it. It is the subreaper of the command's tree, so even a child that double-forks and calls
`setsid` comes back to it. With each command it gets a lifeline: a pipe from the harness, which
closes however the harness dies.
"""

import ctypes
import marshal
import os
import resource
import select
import signal
import socket
from contextlib import suppress

# From <linux/prctl.h>.
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_PTRACER = 0x59616D61

_CANNOT_START = 127
"""The exit code that a shell gives for a command that it cannot run."""
_PAUSE_SECONDS = 0.002
"""Killed processes get this long to die before /proc is read again."""

_libc = ctypes.CDLL(None)

Request = tuple[list[str], dict[str, str], str, int]
"""The command's arguments, variables and directory, and the harness's process id."""


def _execute(request: Request, out: int, err: int) -> None:
    """Replace this forked child with the command."""
    argv, env, cwd, harness = request
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(out, 1)
        os.dup2(err, 2)
        # Where only ancestors may trace a process, this lets the harness's gdb in.
        _libc.prctl(_PR_SET_PTRACER, ctypes.c_ulong(harness), 0, 0, 0)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.chdir(cwd)
        os.execvpe(argv[0], argv, env)
    except (OSError, ValueError) as error:
        os.write(2, f"{argv[0]}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(_CANNOT_START)


def _parent_of(pid: int) -> int:
    with open(f"/proc/{pid}/stat", "rb") as stat:
        # The line reads `pid (name) state parent ...`, and the name may hold any character.
        after_name = stat.read().rpartition(b")")[2]
    return int(after_name.split()[1])


def _kill_descendants() -> None:
    """Kill our children until there are none. Each one that dies leaves its own children to us."""
    with suppress(ChildProcessError):  # `waitpid` raises it when no child is left.
        while True:
            reaped, _ = os.waitpid(-1, os.WNOHANG)
            if reaped:
                continue
            for pid in [int(name) for name in os.listdir("/proc") if name.isdigit()]:
                with suppress(OSError, IndexError):
                    if _parent_of(pid) == os.getpid():
                        os.kill(pid, signal.SIGKILL)
                        os.killpg(pid, signal.SIGKILL)
            select.select([], [], [], _PAUSE_SECONDS)


def _run_command(lifeline: int, report: int, out: int, err: int, signals: int) -> None:
    """Run the command that arrives on the lifeline, until it ends or the lifeline closes."""
    with open(lifeline, "rb", closefd=False) as pipe:
        request = marshal.load(pipe)
    command = os.fork()
    if command == 0:
        _execute(request, out, err)
    while True:
        ready, _, _ = select.select([lifeline, signals], [], [])
        if lifeline in ready:
            return
        if signal.SIGTERM in os.read(signals, 4096):
            raise SystemExit
        exit_code = _reap(command)
        if exit_code is not None:
            os.write(report, b"%d" % exit_code)
            return


def _reap(command: int) -> int | None:
    """Collect the children that have ended. Give the command's exit code if it is one of them."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        if pid == command:
            return os.waitstatus_to_exitcode(status)


def main() -> None:
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Each signal that has a handler writes its number to this pipe, where `select` can see it.
    signals, signals_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(signals_writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    harness = socket.socket(fileno=0)
    while files := socket.recv_fds(harness, bufsize=1, maxfds=4)[1]:
        try:
            for file in files:
                os.set_inheritable(file, False)
            lifeline, report, out, err = files
            _run_command(lifeline, report, out, err, signals)
        finally:
            _kill_descendants()
        for file in files:
            os.close(file)


if __name__ == "__main__":
    main()
