"""Run commands one at a time, and kill all that each started when it ends or the harness does.

This is a program of its own, in a session of its own. It is the subreaper of the command's tree:
a child that double-forks and calls `setsid` still comes back to it. With each command it gets a
lifeline, a pipe from the harness that closes however the harness dies.
"""

import ctypes
import marshal
import os
import resource
import select
import signal
import socket
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER, _PR_SET_PTRACER = 36, 0x59616D61
_libc = ctypes.CDLL(None)


def _become(request: tuple[list[str], dict[str, str], str, int], out: int, err: int) -> None:
    argv, env, cwd, harness = request
    try:
        os.setsid()
        for number, file in enumerate((os.open(os.devnull, os.O_RDONLY), out, err)):
            os.dup2(file, number)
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
        os._exit(127)


def _kill_everything() -> None:
    """Each death hands that process's children to us, until there are none."""
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for name in filter(str.isdigit, os.listdir("/proc")):
                with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
                    if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(name), signal.SIGKILL)
                        os.killpg(int(name), signal.SIGKILL)
            select.select([], [], [], 0.002)


def _keep(lifeline: int, report: int, out: int, err: int, woken: int) -> None:
    with open(lifeline, "rb", closefd=False) as pipe:
        request = marshal.load(pipe)
    if (command := os.fork()) == 0:
        _become(request, out, err)
    while lifeline not in select.select([lifeline, woken], [], [])[0]:
        if signal.SIGTERM in os.read(woken, 4096):
            raise SystemExit
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                os.write(report, b"%d" % os.waitstatus_to_exitcode(ended[1]))
                return


def main() -> None:
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    harness = socket.socket(fileno=0)
    while files := socket.recv_fds(harness, 1, 4)[1]:
        try:
            for file in files:
                os.set_inheritable(file, False)
            _keep(files[0], files[1], files[2], files[3], woken)
        finally:
            _kill_everything()
        for file in files:
            os.close(file)


if __name__ == "__main__":
    main()
