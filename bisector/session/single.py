"""Probe one commit, or one installed driver, with no search."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector.errors import InputError
from bisector.model import Event, Kind, Observation, Outcome, Progress, Verdict
from bisector.probing.prober import Attempt, Prober
from bisector.probing.referee import Referee, installed_driver
from bisector.recipe import LimitsSpec, Probe, Recipe
from bisector.session.bench import open_bench
from bisector.session.limits import limits_for
from bisector.session.options import Options
from bisector.session.span import resolve


def test(
    recipe: Recipe, revision: str, options: Options | None = None, progress: Progress | None = None
) -> Outcome:
    """Probe a clean build of one commit afresh, `options.repeat` times."""
    options = options or Options()
    with open_bench(recipe, options, progress or (lambda event: None)) as bench:
        commit = bench.history.resolve(revision, "REV")
        if recipe.probe.expect.good and (good := resolve(recipe, bench.history, "good")):
            bench.trust(good)
        if (stored := bench.builder.find(commit, clean=True)) and stored.failure:
            bench.builder.forget(stored)
        runs = [bench.observe(commit, clean=True)]
        if runs[0].symptom.kind is not Kind.BUILD_FAILED:
            runs += [bench.observe(commit, clean=True) for _ in range(options.repeat - 1)]
        notes = (bench.shortfall,) if bench.shortfall else ()
        return Outcome(tuple(runs), bench.history.describe([commit])[commit], notes)


def mark(
    recipe: Recipe, revision: str, verdict: Verdict | None, options: Options, progress: Progress
) -> str:
    """Record a person's verdict for this recipe's probe, or with None take it back."""
    with open_bench(recipe, options, progress) as bench:
        commit = bench.history.resolve(revision, "REV")
        bench.mark(commit, verdict)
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
