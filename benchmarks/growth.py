"""Time and memory of five jobs, at their usual size and at ten times that."""

import argparse
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from bisector.hunting.database import HuntDatabase
from tests.helpers import Project, commit, in_a_browser


def measured(*args: object, status: int = 0) -> str:
    """Run the command, and describe its cost. CPU time is the figure to trust on a busy machine."""
    started = time.monotonic()
    process = subprocess.Popen(
        ["bisect-driver", *map(str, args)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, ending, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ending)
    assert process.returncode == status, args
    cpu = usage.ru_utime + usage.ru_stime
    return f"{time.monotonic() - started:.1f} s ({cpu:.1f} s of CPU), {usage.ru_maxrss >> 10} MiB"


def journal(p: Project, size: int) -> str:
    """Resume a finished bisection whose builds have this many observations."""
    p.bisect()
    with closing(sqlite3.connect(p.work / "journal.sqlite")) as database, database:
        rows = database.execute("SELECT key, hash, record FROM observations").fetchall()
        more = (rows[n % len(rows)] for n in range(size - len(rows)))
        database.executemany("INSERT INTO observations (key, hash, record) VALUES (?, ?, ?)", more)
    return measured(*p.arguments())


def prefix(p: Project, size: int) -> str:
    """Time a whole bisection, with this many files in every install."""
    p.recipe["build"]["steps"].append(f'cd "$PREFIX" && seq {size} | split -l 1 -a 5')
    return measured(*p.arguments())


def use_a_suite(p: Project, size: int) -> None:
    """One test in a hundred always fails, and one fails once the state is `worse`."""
    case = '<testcase classname="piglit.program.execute.builtin" name="test-{}">{}</testcase>\n'
    cases = "".join(case.format(n, "<failure/>" * (n % 100 == 99)) for n in range(size))
    passing = f"<testsuite>{cases}</testsuite>"
    (p.root / "bad.xml").write_text(passing)
    (p.root / "worse.xml").write_text(passing.replace('"test-7">', '"test-7"><failure/>'))
    command = 'cp "$(cat "$PREFIX/state").xml" "$OUTPUT_DIR/results.xml"'
    p.recipe["probes"] = {"suite": {"command": command, "junit": "results.xml"}}


def nights(p: Project, size: int) -> str:
    """Time a night and its page, after this many nights with a suite of 1,000 tests."""
    use_a_suite(p, 1000)
    measured("hunt", *p.arguments())
    rng = Random(0)
    with closing(HuntDatabase(p.work / "hunt.sqlite")) as database, database.transaction():
        (group,) = database.groups("suite")
        names = group.tests[::10]  # One test in ten is flaky.
        flaky = [database.copy_track(group.track, name) for name in names]
        database.remove_members(group, set(names))
        for _ in range(size - 1):
            database.begin_night(p.commits[-1])
            database.end_night("quiet")
            database.set_cell(group.track, "pass")
            for track in flaky:
                database.set_cell(track, rng.choice(["pass", "fail"]))
    commit(p.repo, "One more", number="0")
    night = measured("hunt", *p.arguments())
    page = p.work / "dashboard.html"
    with in_a_browser(page) as browser:
        started = time.monotonic()
        browser.reload()
        browser.screenshot()
        opening = time.monotonic() - started
    return f"{night}; its page has {page.stat().st_size / 1e6:.1f} MB and opens in {opening:.1f} s"


def suite(p: Project, size: int) -> str:
    """Time a quiet night with this many tests, and weigh what a regression adds."""

    def stored() -> int:
        return sum(file.stat().st_size for file in p.work.rglob("*") if file.is_file())

    use_a_suite(p, size)
    measured("hunt", *p.arguments())
    commit(p.repo, "One more", number="0")
    quiet, before = measured("hunt", *p.arguments()), stored()
    for n in range(16):
        commit(p.repo, "One more", number=str(n), state="worse" if n > 10 else "bad")
    news = measured("hunt", *p.arguments(), status=1)
    page = (p.work / "dashboard.html").stat().st_size
    return (
        f"a quiet night {quiet}; one with a regression {news}, which adds "
        f"{(stored() - before) / 1e6:.1f} MB; the page has {page / 1e6:.1f} MB"
    )


def report(p: Project, size: int) -> str:
    """Read a pasted report of this many bytes: a log full of numbers, and the claim at its end."""
    line = "[{0}.5] queue {0:016x}: buffer failed at 0x{0:x}, r{0} (version 1.2.{0})\n"
    text = "".join(map(line.format, range(size // 50)))[:size] + f"\nBisected to {p.commits[5]}\n"
    (p.root / "report").write_text(text)
    return measured("reproduce", *p.arguments("--dry-run", "--report", p.root / "report"))


def main() -> None:
    sizes = {
        journal: (2000, 20_000),
        prefix: (1000, 10_000),
        nights: (36, 365),
        suite: (10_000, 100_000),
        report: (1_000_000, 10_000_000),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[case.__name__ for case in sizes])
    only = parser.parse_args().only
    assert shutil.which("bisect-driver"), "install the package first"
    for case, usual_and_large in sizes.items():
        if only not in (None, case.__name__):
            continue
        for size in usual_and_large:
            with TemporaryDirectory() as scratch:
                p = Project(Path(scratch), "ok ok ok ok ok bad bad bad")
                print(f"{case.__name__} of {size}: {case(p, size)}", flush=True)


if __name__ == "__main__":
    main()
