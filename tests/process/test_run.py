import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from bisector.model import HangClass
from bisector.process import (
    OWNER,
    Confinement,
    Limits,
    System,
    bubblewrap,
    reap_strays,
    run_process,
)
from tests.helpers import PYTHON, running, wait_for

HANGS = r"""
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
void *busy_thread(void *unused) { for (;;); }
int main(int argc, char **argv) {
    pthread_t thread;
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    puts("started"), fflush(stdout);
    switch (argv[1][0]) {
    case 's': pthread_create(&thread, 0, busy_thread, 0);
              pthread_create(&thread, 0, (void *)pause, 0); pthread_join(thread, 0);
    case 'd': pthread_mutex_lock(&lock); pthread_mutex_lock(&lock);
    case 'u': if (!vfork()) pause();
    case 'p': for (;;) puts("working"), fflush(stdout), usleep(200000);
    }
}
"""


@pytest.fixture(scope="module")
def hangs(tmp_path_factory):
    program = tmp_path_factory.mktemp("hangs") / "hangs"
    subprocess.run(["cc", "-g", "-xc", "-", "-pthread", "-o", program], input=HANGS.encode())
    return program


def confine(argv, folder):
    return System().command(argv, {}, folder, folder, Confinement([folder], []))[0]


def run(tmp_path, command, seconds=60.0, log_bytes=10**6, patterns=(), **limits):
    return run_process(
        ["sh", "-c", command],
        cwd=tmp_path,
        env=os.environ,
        log=tmp_path / "log",
        limits=Limits(seconds, log_bytes, **limits),
        patterns=patterns,
    )


@contextmanager
def busy_machine(loops):
    spin = ["timeout", "60", "sh", "-c", "while :; do :; done"]
    processes = [subprocess.Popen(spin, start_new_session=True) for _ in range(loops)]
    try:
        yield
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.mark.parametrize("load", [0, 3], ids=["idle", "busy"])
@pytest.mark.parametrize("expected", HangClass)
def test_each_class_of_hang(tmp_path, hangs, expected, load):
    with busy_machine(load * os.cpu_count()):
        finished = run(tmp_path, f"{hangs} {expected}; true", seconds=2, backtrace=not load)
    assert finished.hang.hang_class is expected
    assert not running(str(hangs))
    if expected is HangClass.SPINNING and not load:
        assert "busy_thread" in finished.hang.backtrace.splitlines()[1]
    if expected is HangClass.UNINTERRUPTIBLE:
        assert finished.hang.backtrace is None


def test_only_a_derived_timeout_is_extended(tmp_path):
    slow = "for n in $(seq 25); do echo $n; sleep 0.1; done"
    assert run(tmp_path, slow, seconds=2).hang.hang_class is HangClass.PROGRESSING
    assert run(tmp_path, slow, seconds=2, extendable=True).status == 0


@pytest.mark.parametrize("ending", ["true", "sleep 60"])
def test_nothing_outlives_a_run(tmp_path, ending):
    mark = f"{os.getpid()}.{len(ending)}1"
    run(tmp_path, f"(env -i setsid sleep {mark} &); sleep 0.2; {ending}", seconds=1)
    assert not running(f"sleep {mark}")


@pytest.mark.parametrize("confined", [False, True])
def test_nothing_outlives_a_killed_harness(tmp_path, confined):
    mark = f"sleep {os.getpid()}.{int(confined)}2"
    argv = ["sh", "-c", f"(setsid {mark} &); touch {tmp_path}/up; {mark}"]
    argv = confine(argv, tmp_path) if confined else argv
    script = tmp_path / "harness.py"
    script.write_text(
        "import os, pathlib; from bisector.process import *\n"
        f"run_process({argv}, cwd=pathlib.Path(), env=os.environ, "
        "log=pathlib.Path(os.devnull), limits=Limits(60, 100))"
    )
    harness = subprocess.Popen([sys.executable, script], start_new_session=True)
    wait_for((tmp_path / "up").exists)
    assert running(mark)
    os.killpg(harness.pid, signal.SIGKILL)
    harness.wait()
    wait_for(lambda: not running(mark))


def test_strays_are_found_by_their_mark(tmp_path):
    stray = subprocess.Popen(["sleep", "60"], env={**os.environ, OWNER: str(tmp_path)})
    bystander = subprocess.Popen(["sleep", "60"], env={**os.environ, OWNER: f"{tmp_path}2"})
    reap_strays(str(tmp_path))
    assert (stray.wait(), bystander.poll()) == (-9, None)
    bystander.kill()
    bystander.wait()


def test_memory_has_a_cap(tmp_path):
    hog = f"{PYTHON} -c 'import time; x = b\"x\" * (300 << 20); time.sleep(60)'"
    assert run(tmp_path, hog, memory_bytes=100 << 20).memory_used > 100 << 20


def test_a_log_keeps_its_head_its_tail_and_what_patterns_match(tmp_path):
    flood = "yes | head -c 5000000"
    command = f"echo first; {flood}; echo the needle; {flood}; echo last"
    finished = run(tmp_path, command, log_bytes=2000, patterns=[re.compile("needle")])
    log = (tmp_path / "log").read_text()
    assert log == finished.output
    assert len(log) < 2100
    assert (log[:6], log[-5:], "\nthe needle\n" in log) == ("first\n", "last\n", True)


def test_exit_codes_and_signals_are_told_apart(tmp_path):
    assert run(tmp_path, "exit 139").status == 139
    assert run(tmp_path, "kill -SEGV $$").status == -11
    assert run(tmp_path, "kill 0").status == -15


def test_a_missing_command_is_127_in_the_sandbox_too(tmp_path):
    assert bubblewrap()
    argv = confine(["/bin/sh", "-c", "no-such-tool"], tmp_path)
    assert subprocess.run(argv, capture_output=True).returncode == 127
