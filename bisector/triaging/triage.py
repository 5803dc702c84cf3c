"""One triage, as the command and the Python API both run it."""

import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from platformdirs import user_cache_path

from bisector.bisecting.search_run import BudgetSpent
from bisector.errors import InputError, SetupError
from bisector.installed.managers import manager_of
from bisector.installed.upgrade_log import read_log
from bisector.layout import InWork
from bisector.model import Event, Progress, Symptom
from bisector.probing.device import kernel_log
from bisector.process import bubblewrap
from bisector.recipe import Overrides
from bisector.storage import write_record, write_whole
from bisector.text import counted, fingerprint
from bisector.triaging.archives import archive_for
from bisector.triaging.ending import GuiltyPackage, Triage
from bisector.triaging.going_back import PrintsSomethingElse, go_back
from bisector.triaging.machine import Machine
from bisector.triaging.questions import Asked, questions
from bisector.triaging.real_lab import RealLab, Sitting
from bisector.triaging.shelf import Shelf
from bisector.triaging.to_commit import with_the_source
from bisector.triaging.trees import FORMAT
from bisector.triaging.writing import write_report
from bisector.workspace.command_line import command_line
from bisector.workspace.journal import Journal
from bisector.workspace.options import Clock, Options
from bisector.workspace.workdir import claimed

_MOST_TELLING_FIRST = ("found", "outside", "inconclusive", "not-reproduced")
_RUNS_OF_A_FLAKY_TEST = 10
_NOT_FOUND = re.compile(r"(\S+): (?:command )?not found")


def triage(
    flags: Overrides | None = None,
    options: Options | None = None,
    progress: Progress | None = None,
    *,
    log: Path | None = None,
    since: datetime | None = None,
    packages: Sequence[Path] = (),
    archive: str | None = None,
    icd: Path | None = None,
    to_commit: bool = False,
) -> Triage:
    """Find the packages whose change broke `flags.run` or `flags.probe`.

    Calling it again resumes. Raises BisectError for bad input and for a fault of the set-up.
    """
    flags, options = flags or Overrides(), options or Options()
    flags = replace(flags, directory=flags.directory or Path.cwd())
    progress = progress or (lambda event: None)
    family, transactions = read_log(log)
    manager = manager_of(family)
    if manager is None:
        raise InputError(
            f"the log is of {family}, which this machine lacks; run this where it is from"
        )
    if not bubblewrap():
        raise SetupError(
            "old packages are put back with bubblewrap, which is missing or does not work"
        )
    transactions = [each for each in transactions if not since or each.time >= since.astimezone()]
    name = fingerprint(flags.run, flags.probe, flags.directory)[:8]
    work_dir = options.work_dir or user_cache_path("bisect-driver") / f"triage-{name}"
    with claimed(work_dir, options.wait, progress) as work:
        home = work / InWork.TRIAGE
        home.mkdir(exist_ok=True)
        progress(Event("doing", "reading the packages"))
        source = None if options.offline else archive_for(manager, archive)
        machine = Machine(manager, transactions, Shelf(manager, packages, source, home, progress))
        changed = counted(len(machine.changed), "package")
        hint = "" if since else "; if you know when it last worked, --since DATE leaves fewer"
        progress(Event("note", f"the log has changes of {changed}{hint}"))
        with closing(Journal(work / InWork.JOURNAL)) as journal:
            sitting = Sitting(machine, work, journal, options, progress, Clock(options.budget))
            found, asked = _first_answer(sitting, flags, icd)
        found = replace(found, runs=sitting.runs, seconds=sitting.clock.seconds)
        if found.status == "found":
            own = replace(options, work_dir=home / "bisection")
            found = with_the_source(found, machine, asked.flags, own, progress, to_commit=to_commit)
            write_report(found, home / "report.md")
            found = replace(found, report=str(home / "report.md"))
        return found


def _first_answer(sitting: Sitting, flags: Overrides, icd: Path | None) -> tuple[Triage, Asked]:
    answers = []
    for asked in questions(flags, icd, sitting.progress):
        answers.append(_answer(sitting, asked))
        if answers[-1][0].status == "found" or sitting.clock.out_of_time:
            break
    return min(answers, key=lambda answer: _MOST_TELLING_FIRST.index(answer[0].status))


def _answer(sitting: Sitting, asked: Asked) -> tuple[Triage, Asked]:
    lab = RealLab(sitting, asked.probe, asked.icd)
    try:
        first = lab.run_as_it_is()
        _require_the_program(first.symptom, asked.flags.run or "")
        found = go_back(lab, first)
    except BudgetSpent:
        found = Triage("inconclusive", "the budget ran out; run it again to go on")
    except PrintsSomethingElse as difference:
        lost, new = difference.patterns.get("must-print"), difference.patterns.get("bad-if")
        if asked.is_the_device_list and not lost:  # A new device is no fault.
            return Triage("not-reproduced", "no device has gone"), asked
        sitting.progress(Event("note", f"{difference.reason}; taking that as the symptom"))
        flags = replace(
            asked.flags, must_print=lost, bad_if=None if asked.is_the_device_list else new
        )
        found, asked = _answer(sitting, replace(asked, flags=flags))
        note = f"What it prints is the symptom: {difference.reason}."
        return replace(found, notes=(note, *found.notes)), asked
    found = replace(found, command=str(asked))
    if found.status == "found":
        found = replace(found, launcher=_launcher(found, lab))
    elif found.status != "not-reproduced" and not sitting.clock.out_of_time:
        found = _with_what_else_changed(found, lab, asked)
    return found, asked


def _require_the_program(symptom: Symptom, command: str) -> None:
    """Refuse a command whose own program is missing. A lost library or helper is worth a search."""
    missing = _NOT_FOUND.search(symptom.detail) if symptom.code == "exit 127" else None
    if missing and missing[1] in command.split():
        raise InputError(
            f"--run: there is no program {missing[1]}; correct its name, or install it"
        )


def _launcher(found: Triage, lab: RealLab) -> str:
    view = {package.name: package.good for package in found.packages}
    plan = lab.home / "good-packages.json"
    write_record(plan, lab.machine.plan(view, lab.usage), FORMAT)
    command = [sys.executable, "-P", "-m", "bisector.triaging.launch", str(plan)]
    about = "Run a command with the good packages in place of the installed ones, in private."
    return _script(lab.home / "with-good-packages", about, f'exec {shlex.join(command)} "$@"')


def _with_what_else_changed(found: Triage, lab: RealLab, asked: Asked) -> Triage:
    changes = tuple(GuiltyPackage(*change) for change in lab.machine.not_swapped())
    with kernel_log(since_boot=True) as read:
        found = replace(found, not_swapped=changes, kernel_log=read())
    if found.status != "outside":
        return found
    used = [name for name in lab.machine.changed if lab.machine.is_used(name, lab.usage)]
    altered = sorted(
        p for name in used for p in lab.machine.altered(name) if lab.usage.touches([p])
    )
    notes = [f"{path} was changed by hand, so it stayed as it is." for path in altered]
    notes.append(
        "Boot the older kernel, which is usually still installed, and run the test below."
        if changes
        else "The log shows no change of the kernel or of firmware. The cause may be older than "
        "the log, or lie in a setting, in the program's data or in the hardware."
    )
    is_flaky = any(run.symptom.passed for run in lab.runs({}))
    options = Options(repeat=_RUNS_OF_A_FLAKY_TEST if is_flaky else 1)
    words = ["triage", "--only-test", *(["--icd", str(asked.icd)] if asked.icd else [])]
    command = command_line(words, replace(asked.flags, repo=None, variables={}), options)
    body = f'bisect_driver() {{ {shlex.quote(sys.executable)} -P -m bisector "$@"; }}\n'
    body += f"cd {shlex.quote(str(asked.flags.directory))} || exit 125\n"
    body += command.replace("bisect-driver triage", "bisect_driver triage", 1)
    body += '\nstatus=$?\n[ "$status" -le 1 ] || status=125\nexit "$status"'
    about = "Exit with 0 if it works, with 1 if it fails, and with 125 if that cannot be told."
    script = _script(lab.home / "test-for-git-bisect", about, body)
    return replace(found, notes=(*found.notes, *notes), test_script=script)


def _script(path: Path, about: str, body: str) -> str:
    write_whole(path, f"#!/bin/sh\n# {about}\n{body}\n")
    path.chmod(0o755)
    return str(path)
