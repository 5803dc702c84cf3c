"""What a probe's outcome depends on besides the commit, and what of that has changed."""

from collections.abc import Mapping, Sequence

from bisector.building.toolchain import toolchain
from bisector.hunting.recipe_fingerprint import recipe_fingerprint
from bisector.model import Observation
from bisector.probing.keys import inherited, machine, named_files
from bisector.recipe.named import digests
from bisector.session.bench import Bench
from bisector.storage import stamps
from bisector.text import fingerprint

RECIPE = "the recipe or the probe"


def set_up(bench: Bench, tip: str, runs: Sequence[Observation]) -> dict[str, str]:
    space, recipe, host = bench.space, bench.recipe, bench.space.host
    target = space.builder.own_target(tip)
    kernel, _, *devices = host.machine[1:] if host else machine()
    found = {
        RECIPE: recipe_fingerprint(recipe.spec, recipe.probe, recipe.variables),
        "the kernel": kernel,
        "the devices": fingerprint(devices),
    }
    found["the root"] = target.system.identity
    found["the driver's variables"] = fingerprint(inherited(recipe.probe))
    libraries = space.built(tip, clean=True).libraries
    files = [*filter(None, host.stamps(libraries))] if host else stamps(libraries)
    files += toolchain(target.required, target.env) if target.system.own else []
    named = named_files(recipe.probe, recipe.variables, [space.work])
    files += stamps(str(file) for file in named if not file.is_relative_to(recipe.probe.directory))
    found[RECIPE] += fingerprint(
        digests(f for f in named if f.is_relative_to(recipe.probe.directory))
    )
    found |= {path: f"{size} {time}" for path, size, time in files}
    return found | {path: stamp for run in runs for path, stamp in run.loaded.items()}


def changes(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """A run that fails early loads less, so what is no longer loaded is not a change.

    Nor is what a changed probe loads for the first time.
    """
    changed = {name for name, value in now.items() if before and before.get(name) != value}
    return sorted(changed & before.keys() if RECIPE in changed else changed)
