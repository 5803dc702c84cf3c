"""Run `bisect-driver` in a real process that is forked from one which has loaded it already.

Loading the command takes longer than most tests' work, and the tests start it hundreds of times.
"""

import atexit
import json
import os
import subprocess
import sys
import traceback
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory


@cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, "-P", __file__], text=True, bufsize=1, **pipes)
    atexit.register(server.communicate)
    return server


@cache
def _streams():
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    return [Path(folder.name, name) for name in ("in", "out", "err")]


def run_forked(args, env=None, cwd=None, input=""):
    streams = _streams()
    for stream, text in zip(streams, (input, "", ""), strict=True):
        stream.unlink(missing_ok=True)
        stream.write_text(text)
    request = [args, dict(env or os.environ), str(cwd or Path.cwd()), list(map(str, streams))]
    print(json.dumps(request), file=_server().stdin)
    code = int(_server().stdout.readline())
    return subprocess.CompletedProcess(args, code, *(path.read_text() for path in streams[1:]))


def _become_the_command(args, env, cwd, streams):
    from bisector.cli import main

    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), number)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = ["bisect-driver", *args]
    code = 0
    try:
        main()
    except SystemExit as ending:
        code = ending.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(code)


def _serve():
    import gc
    from importlib import import_module

    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # A fork would not have its threads.
    commands = ("bisection", "session.single", "hunting", "reproducing", "evidence", "doctor")
    for name in ("cli.app", "demo", *commands):
        import_module(f"bisector.{name}")
    for name in ("jinja2", "rich.progress", "bisector.search.slowdown"):
        import_module(name)
    gc.freeze()
    with open(os.dup(0)) as requests:
        for line in requests:
            if (child := os.fork()) == 0:
                _become_the_command(*json.loads(line))
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
