"""The command `triage`, for a program that an upgrade broke."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

import bisector
from bisector.cli.flags import JUDGING, Flags, Text, option, taking
from bisector.errors import InputError
from bisector.model import Kind
from bisector.outputs.progress import watching
from bisector.outputs.terminal import describe_outcome

_CANNOT_TELL = 125
_SHARED = f"probe {JUDGING} repeat confidence any_failure repo variables offline"


@taking(f"{_SHARED} budget work_dir wait as_json")
def triage(
    flags: Flags,
    since: Annotated[Text, option("DATE", "Go back no further than this, as 2026-11-30.")] = None,
    log: Annotated[Path | None, option("FILE", "The package manager's log.")] = None,
    packages: Annotated[list[Path] | None, option("FOLDER", "Old packages, tried first.")] = None,
    archive: Annotated[Text, option("URL", "A mirror of the distribution's archive.")] = None,
    driver: Annotated[
        Path | None, option("FILE", "The .icd file of the driver that a kernel runs on.", "--icd")
    ] = None,
    to_commit: Annotated[
        bool, option(None, "Go on to the commit, if a recipe builds the package.", "--to-commit")
    ] = False,
    only_test: Annotated[
        bool, option(None, "Only run it as installed, and exit as git bisect wants.", "--only-test")
    ] = False,
) -> None:
    """Find the package whose upgrade broke a program. It needs no recipe and no root.

    With no --run or --probe, it looks for a device that has gone, then tries the shipped probes.

    Example: bisect-driver triage --run 'darktable-cli in.raw out.jpg'
    """
    overrides, options = flags.to_overrides(), flags.to_options()
    if only_test:
        from bisector.triaging.only_test import only_test as test_as_installed

        outcome = test_as_installed(overrides, driver, options.repeat)
        flags.show(outcome.to_json(), describe_outcome(outcome))
        codes = {Kind.PASS: 0, Kind.CANNOT_TELL: _CANNOT_TELL}
        raise typer.Exit(codes.get(outcome.example.symptom.kind, 1))
    try:
        start = None if since is None else datetime.fromisoformat(since.strip())
    except ValueError:
        raise InputError(f"--since: {since!r} is not a date; write it like 2026-11-30") from None
    with watching() as progress:
        found = bisector.triage(
            overrides,
            options,
            progress,
            log=log,
            since=start,
            packages=packages or (),
            archive=archive,
            icd=driver,
            to_commit=to_commit,
        )
    flags.finish(found.to_json(), str(found), success=found.status == "found")
