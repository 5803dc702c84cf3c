"""Open what the evidence is about: the work directory's last bisection, or installed drivers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from bisector.building.builds import Builds
from bisector.errors import CannotError, InputError
from bisector.evidence.pair import BuiltSides, Pair
from bisector.evidence.parts import Parts
from bisector.layout import InWork
from bisector.model import Commit, Event, Observation, Progress, Status, Symptom
from bisector.probing.against import Against, OtherDriver, parse_against
from bisector.probing.keys import machine, probe_key
from bisector.probing.reference_runner import installed_driver
from bisector.process import OWNER
from bisector.recipe import Overrides, Probe, Recipe, load_recipe
from bisector.recipe.known_drivers import driver_of, shipped_source_of
from bisector.recipe.schema import DriverSpec
from bisector.result import Outcome, Result, Step
from bisector.search.matching import NO_VERDICT
from bisector.search.retest import verdict_of, wait_for_failure
from bisector.session.stored_bisection import builds_of, result_so_far
from bisector.storage import empty, read_record, stamps, write_record
from bisector.testing.conditions import Conditions
from bisector.testing.installed_probe import InstalledSides
from bisector.testing.probe_runner import ProbeRunner
from bisector.text import fingerprint
from bisector.workspace.ending import question_key, read_ending
from bisector.workspace.options import Clock, Options
from bisector.workspace.workdir import claimed, work_dir_of
from bisector.workspace.workspace import Workspace, open_workspace

FORMAT = 1
# An installed driver that passes is run again up to these limits, so that a flaky fault can show
# itself and a driver with no fault does not keep the user waiting.
_MOST_RUNS_FOR_A_FAILURE = 10
_MOST_SECONDS_FOR_A_FAILURE = 20


@dataclass(frozen=True)
class _Stored:
    key: str
    parts: Parts


@dataclass(frozen=True)
class Case:
    """What `explain`, `reduce`, `report` and `bundle` work on: a result, and its two sides."""

    result: Result
    probe: Probe
    directory: Path
    key: str
    """A hash of the result, so that evidence about an earlier result is not shown with this one."""
    space: Workspace | None
    """None for installed drivers. They have no history, and the result's steps are the drivers."""
    _pair: Pair | CannotError
    builds: Builds | None = None
    """The builds of the result's commits. None if it names no project's commits."""

    @property
    def pair(self) -> Pair:
        """The good and the bad side. Raises CannotError if there is no failing side to run."""
        if isinstance(self._pair, CannotError):
            raise self._pair
        return self._pair

    def stored_parts(self) -> Parts:
        """Read what `explain` and `reduce` have stored about this result."""
        stored = read_record(self.directory / InWork.EXPLANATION, _Stored, FORMAT, renewable=True)
        return stored.parts if stored and stored.key == self.key else Parts()

    def store(self, parts: Parts) -> None:
        write_record(self.directory / InWork.EXPLANATION, _Stored(self.key, parts), FORMAT)


def recipe_as_last_used(
    name: str, given: Overrides, options: Options, *, needs_a_probe: bool = True
) -> tuple[Recipe, Options]:
    """Load the recipe with the flags of its last bisection, so that they need not be retyped."""
    bare = bare_recipe(name, given)
    ending = read_ending(work_dir_of(bare, options))
    if ending is None and not needs_a_probe:
        return bare, options
    if ending is None or ending.recipe != str(bare.path):
        return load_recipe(name, given), options
    before = ending.overrides
    names_a_probe = bool(given.probe or given.run)
    if names_a_probe and (given.probe, given.run) != (before.probe, before.run):
        return load_recipe(name, given), options
    find: Any = ending.find
    options = replace(options, find=find, host=options.host or ending.host)
    options = replace(options, any_failure=ending.any_failure, repair=ending.repair)
    return load_recipe(name, given.over(before)), options


def bare_recipe(name: str, given: Overrides) -> Recipe:
    """Load the recipe before it is known which probe is meant."""
    no_probe = replace(given, run="true", probe=None, test=None, whole_suite=False, settings={})
    return load_recipe(name, no_probe)


@contextmanager
def bisected(
    recipe: Recipe, options: Options, progress: Progress, *, running: bool = True
) -> Iterator[Case]:
    """Open the work directory's last bisection, whether or not it is finished.

    `running` is False if no probe will be run. A finished bisection's host is then not contacted.
    """
    work = work_dir_of(recipe, options)
    if not (work.expanduser() / InWork.JOURNAL).exists():
        raise InputError(
            f"{work} holds no bisection; run one first, or give its --repo or --work-dir"
        )
    ending = read_ending(work)
    result = ending.result if ending and ending.is_about(recipe) else None
    if result and not running:
        options = replace(options, host=None)
    with open_workspace(recipe, options, progress) as space:
        if result is None:
            recipe.require_secrets()
            result = result_so_far(space)
            if ending and ending.recipe != str(recipe.path) and result.edge("bad") is None:
                reason = f"the last bisection here had the recipe {ending.recipe}; name that one"
                result = replace(result, reason=reason)
        question = ending.question if ending and ending.is_about(recipe) else question_key(recipe)
        key = fingerprint(result.status, result.bounds, question)
        yield case_of(space, result, space.work, key)


def case_of(space: Workspace, result: Result, directory: Path, key: str) -> Case:
    """Make the case of a result that the workspace's probe gave. `directory` gets its evidence."""
    builds = builds_of(space, result)
    pair = _pair_of_builds(space, builds, result)
    own = None if result.outer else builds  # A pinned project's commits are not in the clone.
    return Case(result, space.recipe.probe, directory, key, space, pair, own)


def _pair_of_builds(space: Workspace, builds: Builds | None, result: Result) -> Pair | CannotError:
    """Give the result's two sides, or the error for any part that needs them."""
    if builds is None:
        return CannotError("the search ended before it knew which project is guilty")
    good, bad = result.edge("good"), result.edge("bad")
    if bad is None or result.symptom is None or result.symptom.passed:
        why = f" ({result.reason})" if result.reason else ""
        return CannotError(f"the bisection ended {result.status}, with no commit that fails{why}")
    conditions = Conditions(ProbeRunner(space, space.recipe), builds)

    def built(commit: str) -> str:
        return result.built_as.get(commit, commit)

    return Pair(
        BuiltSides(conditions.compared_with(built(result.good)) if good else conditions),
        space.recipe.probe,
        built(good.commit.hash) if good else None,
        built(bad.commit.hash),
        result.symptom,
        space.work / InWork.EVIDENCE,
        space.clock,
        space.progress,
        space.options.confidence,
        driver_of(space.recipe),
        unrelated=tuple(other.symptom for other in result.other_failures),
    )


@contextmanager
def installed(
    probe: Probe,
    icd: str,
    against_flag: str | None,
    device: str | None,
    options: Options,
    progress: Progress,
) -> Iterator[Case]:
    """Run a probe on an installed driver and on what it is compared with, and open that as a case.

    What is found is stored for the next command on the same probe and drivers.
    """
    against = parse_against(against_flag, probe)
    drivers = [icd]
    if isinstance(against, OtherDriver):
        drivers.append(against.text)
    libraries = [str(installed_driver(driver, {}, None).library) for driver in drivers]
    key = fingerprint(probe_key(probe, {}, [], machine()), stamps(libraries), against_flag, device)
    directory = options.work_dir or user_cache_path("bisect-driver") / f"installed-{key[:8]}"
    with claimed(directory, options.wait, progress) as work:
        scratch = empty(work / InWork.EVIDENCE)
        clock = Clock(options.budget)
        sides = InstalledSides(probe, icd, against, device, scratch, {OWNER: str(scratch)})
        steps = {
            side: _probe_side(sides, side, options.repeat, progress, should_fail=side == icd)
            for side in filter(None, [against_flag, icd])
        }
        symptom = steps[icd].example.symptom
        good = against_flag if against_flag and steps[against_flag].verdict == "good" else None
        reason = _describe_installed(symptom, icd, against if good else None)
        result = Result(
            Status.NOT_REPRODUCED if symptom.passed else Status.INCONCLUSIVE,
            good=against_flag or "",
            bad=icd,
            find="regression",
            symptom=symptom,
            reason=reason,
            steps=tuple(steps.values()),
            bounds=tuple(steps),
        )
        pair = Pair(sides, probe, good, icd, symptom, scratch, clock, progress, options.confidence)
        if known := shipped_source_of(libraries[0]):
            pair = replace(pair, driver=DriverSpec(workarounds=known[1].workarounds))
        fails = symptom.kind not in NO_VERDICT
        yield Case(result, probe, work, key, None, pair if fails else CannotError(reason))


def _probe_side(
    sides: InstalledSides, side: str, repeat: int, progress: Progress, *, should_fail: bool
) -> Step:
    """Present one side's runs as a step of a bisection, so that reports need no second form."""

    def run() -> Observation:
        progress(Event("doing", f"probing {side}"))
        return sides.run(sides.attempt(side))

    runs = [run() for _ in range(repeat)]
    if should_fail and runs[-1].symptom.passed:
        runs = wait_for_failure(
            run, runs, _MOST_RUNS_FOR_A_FAILURE, most_seconds=_MOST_SECONDS_FOR_A_FAILURE
        )
    outcome = Outcome(tuple(runs))
    example = outcome.example
    name = Commit(side, subject=example.device or "", author="", date="")
    return Step(name, verdict_of(example.symptom), True, len(runs), outcome.failures, example)


def _describe_installed(symptom: Symptom, icd: str, working: Against | None) -> str:
    """Say how the probe did on the driver, and on the other side if that works."""
    if symptom.passed:
        return f"it passes on {icd}"
    if symptom.kind in NO_VERDICT:
        return f"it gives no verdict on {icd}: {symptom}"
    if working is None:
        return f"it fails on {icd}, and no history is searched"
    preposition = "on" if isinstance(working, OtherDriver) else "with"
    return f"it fails on {icd}, and passes {preposition} {working.text}"
