"""Write the command that shows a result's failure again."""

import shlex
from math import ceil
from pathlib import Path

from bisector.building.builds import Builds
from bisector.building.stack import SearchAxis
from bisector.building.target import OWN
from bisector.model import Kind
from bisector.recipe import Recipe
from bisector.result import Result, Step
from bisector.text import without_credentials
from bisector.workspace.workspace import Workspace

_EXPECTED_FAILURES = 5
"""A flaky fault gets enough runs to show this often, so that missing it is unlikely."""
_METRIC_RUNS = 5


def repeat_command(
    space: Workspace, recipe: Recipe, builds: Builds, result: Result, bad: Step
) -> str:
    overrides, axis = recipe.overrides, builds.axis
    commit = bad.commit.hash
    good = result.good if recipe.probe.expect.good else None
    toolchain = overrides.toolchain or _chosen_toolchain(builds, commit)
    pins = []
    if overrides.pins or axis != SearchAxis():
        revisions = space.builder.stack.revisions(commit, axis)
        pins = [f"{name}={at}" for name, at in revisions.items() if name != OWN]
        commit = revisions[OWN]
        good = axis.pins.get(OWN, good) if good else None
    flags = {
        "--good": good,
        "--repo": without_credentials(str(recipe.origin)) if overrides.repo else None,
        "--probe": _probe(recipe),
        "--run": overrides.run,
        "--test": overrides.test,
        **{f"--{key}": value for key, value in overrides.probe_keys.items()},
        "--toolchain": toolchain if not good or overrides.toolchain else None,
        "--work-dir": space.work if space.options.work_dir else None,
        "--host": space.options.host,
        "--repeat": _repeats(result, bad),
    }
    words = ["bisect-driver", "test", str(recipe.path), commit]
    for flag, value in flags.items():
        if value:
            words += [flag, str(value)]
    if overrides.whole_suite:
        words.append("--whole-suite")
    if bad.example.symptom.kind is Kind.BUILD_FAILED:
        words.append("--no-repair")
    for name, text in overrides.variables.items():
        words += ["--set", f"{name}={text}"]
    for pin in pins:
        words += ["--pin", pin]
    if overrides.run:  # A typed command runs where it was typed.
        return f"cd {shlex.quote(str(recipe.probe.directory))} && {shlex.join(words)}"
    return shlex.join(words)


def _chosen_toolchain(builds: Builds, commit: str) -> str | None:
    """Name the toolchain if there were several, since one commit alone may get another."""
    parts = builds.targets.parts(commit)
    own = parts[OWN]
    if len(parts) == 1 and own.project.planner.has_a_choice(own.commit):
        return own.toolchain.name
    return None


def _probe(recipe: Recipe) -> str | Path | None:
    name = recipe.overrides.probe
    if name is None or name in recipe.spec.probes:
        return name
    file = (recipe.overrides.directory or Path.cwd()) / name
    return file.resolve() if file.exists() else name


def _repeats(result: Result, bad: Step) -> int | None:
    if 0 < bad.failures < bad.runs:
        return ceil(_EXPECTED_FAILURES * bad.runs / bad.failures)
    return _METRIC_RUNS if result.change else None
