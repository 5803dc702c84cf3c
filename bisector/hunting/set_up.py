"""What a probe's outcome depends on besides the commit, and what of that has changed."""

from collections.abc import Mapping, Sequence

from bisector.building.machine import tool_stamps
from bisector.building.target import OWN
from bisector.hunting.recipe_fingerprint import recipe_fingerprint
from bisector.model import Observation
from bisector.probing.keys import inherited, machine, named_files
from bisector.recipe.named import digests
from bisector.storage import stamps
from bisector.testing.observer import Observer
from bisector.text import fingerprint

RECIPE = "the recipe or the probe"
_HOW_RESULTS_ARE_READ = 2
"""Raise this when a suite's results come to be read otherwise, which is no news of the machine."""


def set_up_parts(tester: Observer, tip: str, runs: Sequence[Observation]) -> dict[str, str]:
    """Stamp each part of the set-up. The names and the stamps are stored, so they never change."""
    space, recipe, host = tester.space, tester.conditions.recipe, tester.space.host
    plan = tester.conditions.builds.targets.parts(tip)[OWN].plan
    kernel, _, *devices = host.machine[1:] if host else machine()

    # A file that the probe names belongs to the probe if it lies beside it, or else to the machine.
    named = named_files(recipe.probe, recipe.variables, [space.work])
    own_files = [file for file in named if file.is_relative_to(recipe.probe.directory)]
    other_files = [file for file in named if file not in own_files]
    recipe_hash = recipe_fingerprint(recipe.spec, recipe.probe, recipe.variables)
    if recipe.probe.is_suite:
        recipe_hash += fingerprint(_HOW_RESULTS_ARE_READ, recipe.probe.selection.variables)
    parts = {
        RECIPE: recipe_hash + fingerprint(digests(own_files)),
        "the kernel": kernel,
        "the devices": fingerprint(devices),
        "the root": "" if plan.toolchain.debian else plan.system.identity,
        "the driver's variables": fingerprint(inherited(recipe.probe)),
    }

    libraries = tester.built(tip, clean=True).libraries
    files = [stamp for stamp in host.stamps(libraries) if stamp] if host else stamps(libraries)
    if plan.locks:
        parts["the toolchain"] = " ".join(lock.name for lock in plan.locks)
    elif plan.system.own:
        files += tool_stamps(plan.required, plan.env)
    files += stamps(str(file) for file in other_files)
    parts |= {path: f"{size} {time}" for path, size, time in files}
    for run in runs:
        parts |= run.loaded
    return parts


def changed_parts(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """List the parts that differ. A library that is no longer loaded does not count.

    That is because a run that fails early loads less.
    """
    if not before:
        return []
    changed = {name for name, stamp in now.items() if before.get(name) != stamp}
    if RECIPE in changed:
        changed &= before.keys()  # a changed probe may well load libraries that it did not before
    return sorted(changed)
