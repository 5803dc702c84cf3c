"""The command `capture`: compare an application on two installed drivers."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector.capturing.recorder import Side, Sides
from bisector.capturing.result import Capture
from bisector.capturing.search import LaunchSearch
from bisector.errors import InputError
from bisector.model import Progress
from bisector.probing.isolation import Driver
from bisector.probing.prober import Attempt, Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import OWNER
from bisector.recipe import LimitsSpec, Probe
from bisector.testing.limits import limits_for


def capture(
    application: Probe,
    icd: str | Path,
    against: str,
    output: Path,
    *,
    device: str | None = None,
    progress: Progress | None = None,
) -> Capture:
    """Find the launch that goes wrong on `icd`, and write it as a probe into `output`.

    `against` is a driver that works, or build options that start with `-`.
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

    # The recordings may be large, and /tmp is often in memory.
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{output.name}-", dir=output.parent) as name:
        scratch = Path(name).resolve()
        runner = partial(Prober, scratch=scratch / "run", owner_env={OWNER: name})
        sides = Sides(side("the good side", good, options), side("the bad side", bad, None), runner)
        search = LaunchSearch(application, sides, scratch / "capture", progress or (lambda _: None))
        return search.run(output)
