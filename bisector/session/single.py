"""Probe one commit, or one installed driver, with no search."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector.errors import InputError
from bisector.model import Event, Kind, Observation, Progress, Verdict
from bisector.probing.prober import Attempt, Prober
from bisector.probing.referee import Referee, installed_driver
from bisector.recipe import LimitsSpec, Probe, Recipe
from bisector.result import Outcome
from bisector.session.bench import Bench, marks_key
from bisector.session.limits import limits_for
from bisector.session.options import Options
from bisector.session.span import resolve
from bisector.session.workspace import Workspace, open_workspace


def test(
    recipe: Recipe, revision: str, options: Options | None = None, progress: Progress | None = None
) -> Outcome:
    """Probe a clean build of one commit afresh, `options.repeat` times."""
    with open_workspace(recipe, options, progress) as space:
        return outcome_of(bench_for_tests(space), space.history.resolve(revision, "REV"))


def bench_for_tests(space: Workspace) -> Bench:
    """The good end is built only if the probe compares with it."""
    bench, recipe = Bench(space, space.recipe), space.recipe
    if recipe.probe.expect.good and (good := resolve(recipe, space.history, "good")):
        bench.trust(good)
    return bench


def outcome_of(bench: Bench, commit: str) -> Outcome:
    space = bench.space
    if (stored := space.builder.find(commit, clean=True)) and stored.failure:
        space.builder.forget(stored)
    runs = [bench.observe(commit, clean=True)]
    if runs[0].symptom.kind is not Kind.BUILD_FAILED:
        runs += [bench.observe(commit, clean=True) for _ in range(space.options.repeat - 1)]
    notes = (bench.shortfall,) if bench.shortfall else ()
    return Outcome(tuple(runs), space.history.describe([commit])[commit], notes)


def mark(
    recipe: Recipe, revision: str, verdict: Verdict | None, options: Options, progress: Progress
) -> str:
    """Record a person's verdict for this recipe's probe, or with None take it back."""
    with open_workspace(recipe, options, progress) as space:
        commit = space.history.resolve(revision, "REV")
        space.journal.mark(marks_key(recipe), commit, verdict)
        return commit


def probe(
    probe: Probe,
    icd: str | Path,
    *,
    against: str | None = None,
    device: str | None = None,
    repeat: int = 1,
    progress: Progress | None = None,
) -> Outcome:
    """Run a probe on an installed driver, and keep nothing.

    `against` is another driver, or build options that start with `-`, to compare the outputs with.
    """
    if repeat < 1:
        raise InputError("--repeat takes a whole number of 1 or more")
    if against is not None and against.startswith("-") and not probe.in_worker:
        raise InputError("--against: build options need a kernel or a Python probe; name a driver")
    driver = installed_driver(icd, {"RECIPE_DIR": str(probe.directory)}, device)
    runs: list[Observation] = []
    with TemporaryDirectory(prefix="bisect-driver-") as name:
        scratch = Path(name).resolve()
        referee = Referee(
            Prober(probe, scratch / "run", {}),
            scratch / "references",
            LimitsSpec().first_timeout,
            against,
        )
        for number in range(1, repeat + 1):
            if progress:
                progress(Event("doing", f"run {number} of {repeat}"))
            slowest = max((run.seconds for run in runs if run.symptom.passed), default=None)
            first_hang = all(run.symptom.kind is not Kind.HANG for run in runs)
            limits = limits_for(probe, LimitsSpec(), slowest, backtrace=first_hang)
            runs.append(replace(referee.run(Attempt(driver, limits, Path(os.devnull))), log=None))
    ours, theirs = runs[0].facts, referee.last.facts if referee.last else {}
    notes = [
        f"{key} is {ours[key]} here and {theirs[key]} on the reference"
        for key in sorted(ours.keys() & theirs.keys())
        if ours[key] != theirs[key]
    ]
    return Outcome(tuple(runs), notes=tuple(notes))
