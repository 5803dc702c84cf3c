"""The command `capture`: compare an application on two installed drivers."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from bisector.capturing.recorder import Side, Sides
from bisector.capturing.result import Capture
from bisector.capturing.search import LaunchSearch
from bisector.errors import BisectError, InputError, SetupError
from bisector.history.versions import upstream_version
from bisector.installed.package import version_key
from bisector.layout import InWork
from bisector.masking import masked
from bisector.model import DeviceFacts, Progress
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Driver
from bisector.probing.keys import is_a_driver_setting, machine, probe_key
from bisector.probing.prober import Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import OWNER
from bisector.recipe import LimitsSpec, Overrides, Probe
from bisector.recipe.known_drivers import printed_version, shipped_releases_of, shipped_source_of
from bisector.storage import read_record, remove, stamps, write_record
from bisector.testing.limits import limits_for
from bisector.text import fingerprint
from bisector.workspace.command_line import command_line
from bisector.workspace.options import Clock
from bisector.workspace.workdir import claimed, is_busy

FORMAT = 1
_DRIVERS = "drivers.json"


@dataclass(frozen=True)
class CapturedOn:
    """The flags of a capture, which are kept beside its probe for the commands that follow."""

    icd: str
    against: str
    device: str | None
    variables: dict[str, str] = field(default_factory=dict)
    """The user's settings of the drivers, such as `RUSTICL_ENABLE`."""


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
    if found.probe is None:
        return _without_a_probe(found, application, icd, out_of_time=clock.out_of_time)
    settings = _portable_settings(os.environ)
    sides_used = CapturedOn(_from_anywhere(str(icd)), _from_anywhere(against), device, settings)
    write_record(output / _DRIVERS, sides_used, FORMAT)
    words = _search_of_releases(good, bad, search.devices)
    probe = ["--probe", str(found.probe)] if words else []
    words = words or ["bundle", str(found.probe), "--output", "bug.tar.gz"]
    return replace(found, next_command=command_line([*words, *probe], Overrides()))


def captured_on(probe: Path) -> CapturedOn | None:
    """Give the drivers on which this probe file, or the one in this folder, was captured."""
    folder = probe if probe.is_dir() else probe.parent
    stored = read_record(folder / _DRIVERS, CapturedOn, FORMAT)
    # The folder may be somebody else's, so it gets no say over other variables.
    return stored and replace(stored, variables=_portable_settings(stored.variables))


def _portable_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """Keep the drivers' settings, less those with a secret, a path or a library to load."""
    return {
        name: value
        for name, value in variables.items()
        if is_a_driver_setting(name) and not name.startswith("LD_")
        if "/" not in value and masked(value) == value
    }


def _from_anywhere(driver: str) -> str:
    return os.path.abspath(driver) if os.path.exists(driver) else driver


def _search_of_releases(good: Driver, bad: Driver, devices: Sequence[DeviceFacts]) -> list[str]:
    """If the sides are two releases of one driver, give the words that search its releases."""
    known = shipped_source_of(bad.library)
    if known is None or known != shipped_source_of(good.library):
        return []
    recipe = shipped_releases_of(known[0])
    printed = [printed_version(known[1], device.names) or "" for device in devices]
    works, fails = (upstream_version(version) for version in printed)
    if not (recipe and works and fails) or works == fails:
        return []
    is_a_fix = version_key(fails) < version_key(works)
    return [recipe, "--good", works, "--bad", fails, *(["--find", "fix"] if is_a_fix else [])]


def _without_a_probe(
    found: Capture, application: Probe, icd: str | Path, *, out_of_time: bool
) -> Capture:
    """The next step is more time, or else to find the upgrade that changed the application."""
    if out_of_time:
        note = "The budget ran out. The same command goes on from here, without recording again."
        return replace(found, notes=(*found.notes, note))
    if found.status == "same" or not application.spec.command:
        return found
    words = ["triage", "--run", application.spec.command, "--icd", _from_anywhere(str(icd))]
    return replace(found, next_command=command_line(words, Overrides()))


def unfinished_captures() -> Path:
    """Give the folder in which recordings wait for a capture that was cut off to go on."""
    return user_cache_path("bisect-driver") / "captures"


def forget_unfinished_captures() -> None:
    """Remove the recordings of all captures that are not running."""
    for folder in unfinished_captures().glob("*"):
        if not is_busy(folder):
            remove(folder)
