"""Write the command that shows a result's failure again."""

from dataclasses import replace
from math import ceil
from pathlib import Path

from bisector.building.builds import Builds
from bisector.building.stack import SearchAxis
from bisector.building.target import OWN
from bisector.model import Kind
from bisector.recipe import Overrides, Recipe
from bisector.result import Result, Step
from bisector.shipped_files import shipped_recipes
from bisector.workspace.command_line import command_line, from_anywhere
from bisector.workspace.options import Options
from bisector.workspace.workspace import Workspace

_EXPECTED_FAILURES = 5
"""A flaky fault gets enough runs to show this often, so that missing it is unlikely."""
_METRIC_RUNS = 5


def repeat_command(
    space: Workspace,
    recipe: Recipe,
    builds: Builds,
    result: Result,
    bad: Step,
    *,
    elsewhere: bool = False,
) -> str:
    """For use `elsewhere`, it names the files as a bundle has them, and nothing of this machine."""
    overrides, axis = from_anywhere(recipe), builds.axis
    commit = bad.commit.hash
    good = (result.good or None) if recipe.probe.expect.good else None
    toolchain = overrides.toolchain or (None if good else _chosen_toolchain(builds, commit))
    carried = [repair.commit for repair in builds.repairs_of(commit) if repair.carried]
    carry = [word for each in carried for word in ("--carry", each)]
    pins = {}
    if overrides.pins or axis != SearchAxis():
        pins = dict(space.builder.stack.revisions(commit, axis))
        commit = pins.pop(OWN)
        good = axis.pins.get(OWN, good) if good else None
    options = Options(
        work_dir=space.work if space.options.work_dir else None,
        host=space.options.host,
        repeat=_repeats(result, bad),
        repair=bad.example.symptom.kind is not Kind.BUILD_FAILED,
    )
    overrides = replace(overrides, good=good, bad=None, toolchain=toolchain, pins=pins)
    name = recipe.typed_name
    if elsewhere:
        options = replace(options, work_dir=None, host=None)
        name = name if name in shipped_recipes() else f"recipe/{recipe.path.name}"
        overrides = _as_in_a_bundle(overrides)
    return command_line(["test", name, commit, *carry], overrides, options)


def evidence_command(space: Workspace) -> str:
    """Give the command that packs the work directory's last bisection for a bug report."""
    words = ["bundle", "--output", "bug.tar.gz"]
    return command_line(words, Overrides(), Options(work_dir=space.work))


def _as_in_a_bundle(overrides: Overrides) -> Overrides:
    probe = Path(overrides.probe or "")
    if probe.is_absolute():
        packed = "probe/probe.yaml" if probe.is_dir() else f"probe/{probe.name}"
        overrides = replace(overrides, probe=packed)
    is_a_folder = overrides.repo and Path(overrides.repo).is_absolute()
    return replace(overrides, repo="CLONE" if is_a_folder else overrides.repo, directory=None)


def _chosen_toolchain(builds: Builds, commit: str) -> str | None:
    """Name the toolchain if there were several, since one commit alone may get another."""
    parts = builds.targets.parts(commit)
    own = parts[OWN]
    if len(parts) == 1 and own.project.planner.has_a_choice(own.commit):
        return own.toolchain.name
    return None


def _repeats(result: Result, bad: Step) -> int:
    if 0 < bad.failures < bad.runs:
        return ceil(_EXPECTED_FAILURES * bad.runs / bad.failures)
    return _METRIC_RUNS if result.change else 1
