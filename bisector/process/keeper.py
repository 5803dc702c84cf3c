"""Run one command, and kill all that it started when it ends or when the harness does.

This is a program of its own, started once for every run, so it imports next to nothing. It is
the subreaper of the command's tree: a child that double-forks and calls `setsid` still comes
back to it. Its standard input is a pipe from the harness that closes however the harness dies.
"""

import contextlib
import ctypes
import marshal
import os
import resource
import select
import sys

_PR_SET_CHILD_SUBREAPER, _PR_SET_PTRACER = 36, 0x59616D61
_SIGKILL, _SIGPIPE, _SIGCHLD, _SIGXFSZ = 9, 13, 17, 25
_libc = ctypes.CDLL(None)


def _become(argv: list[str], env: dict[str, str], harness: int) -> None:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # Where only ancestors may trace a process, this lets the harness's gdb in.
    _libc.prctl(_PR_SET_PTRACER, ctypes.c_ulong(harness), 0, 0, 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for ignored_by_python in (_SIGPIPE, _SIGXFSZ):
        _libc.signal(ignored_by_python, None)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(2, f"{argv[0]}: {error.strerror}\n".encode(errors="replace"))
        os._exit(127)


def _children() -> list[int]:
    found, me = [], os.getpid()
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == me:
                found.append(int(name))
    return found


def _kill_everything() -> None:
    """Each death hands that process's children to us, until there are none."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for child in _children():
                with contextlib.suppress(OSError):
                    os.kill(child, _SIGKILL)
                    os.killpg(child, _SIGKILL)
            select.select([], [], [], 0.002)


def main() -> None:
    import _signal  # type: ignore[import-not-found]  # `signal` would double the start-up time

    report = int(sys.argv[1])
    os.set_inheritable(report, False)
    argv, env, harness = marshal.load(sys.stdin.buffer)
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (_SIGCHLD, _signal.SIGTERM):
        _signal.signal(number, lambda *_: None)
    command = os.fork()
    if command == 0:
        _become(argv, env, harness)
    try:
        while 0 not in select.select([0, woken], [], [])[0]:
            if _signal.SIGTERM in os.read(woken, 4096):
                return
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == command:
                    os.write(report, b"%d" % os.waitstatus_to_exitcode(ended[1]))
                    return
    finally:
        _kill_everything()
        os._exit(0)


if __name__ == "__main__":
    main()
