"""The command `capture`: compare an application on two installed drivers."""

import os
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from bisector.capturing.recorder import Side, Sides
from bisector.capturing.result import Capture
from bisector.capturing.search import LaunchSearch
from bisector.errors import BisectError, InputError, SetupError
from bisector.layout import InWork
from bisector.model import Progress
from bisector.probing.isolation import Driver
from bisector.probing.keys import machine, probe_key
from bisector.probing.prober import Attempt, Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import OWNER
from bisector.recipe import LimitsSpec, Probe
from bisector.storage import remove, stamps
from bisector.testing.limits import limits_for
from bisector.text import fingerprint
from bisector.workspace.options import Clock
from bisector.workspace.workdir import claimed, is_busy


def capture(
    application: Probe,
    icd: str | Path,
    against: str,
    output: Path,
    *,
    device: str | None = None,
    progress: Progress | None = None,
    budget: float | None = None,
) -> Capture:
    """Find the launch that goes wrong on `icd`, and write it as a probe into `output`.

    `against` is a driver that works, or build options that start with `-`. After an interrupt or
    a spent `budget` of seconds, the same call goes on with the recordings that were made.
    """
    output = output.expanduser().absolute()
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"--output: {output} is not an empty directory; name a new one")
    env = {"RECIPE_DIR": str(application.directory)}
    bad = installed_driver(icd, env, device)
    options = against if against.startswith("-") else None
    good = bad if options else installed_driver(against, env, None)
    for driver in (good, bad):
        if driver.missing:
            raise InputError(f"{driver.missing}; name a driver that is installed")
    limits = limits_for(application, LimitsSpec(), None, backtrace=False)

    def side(name: str, driver: Driver, added: str | None) -> Side:
        return Side(name, partial(Attempt, driver, limits, Path(os.devnull), options=added))

    libraries = stamps(str(driver.library) for driver in (good, bad))
    key = fingerprint(probe_key(application, env, [], machine()), libraries, against, device)
    clock = Clock(budget)
    with claimed(unfinished_captures() / key[:16]) as work:
        forget_unfinished_captures()
        runner = partial(Prober, scratch=work / InWork.RUN, owner_env={OWNER: str(work)})
        sides = Sides(side("the good side", good, options), side("the bad side", bad, None), runner)
        scratch, progress = work / InWork.CAPTURED, progress or (lambda _: None)
        try:
            search = LaunchSearch(application, sides, scratch, progress, clock)
            if search.problem:
                raise SetupError(f"the bad side cannot run the application: {search.problem}")
            found = search.run(output)
        except BisectError:
            remove(scratch)
            raise
    if found.probe or not clock.out_of_time:
        remove(work)
    return found


def unfinished_captures() -> Path:
    """Give the folder in which recordings wait for a capture that was cut off to go on."""
    return user_cache_path("bisect-driver") / "captures"


def forget_unfinished_captures() -> None:
    """Remove the recordings of all captures that are not running."""
    for folder in unfinished_captures().glob("*"):
        if not is_busy(folder):
            remove(folder)
