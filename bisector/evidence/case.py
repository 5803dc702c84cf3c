"""Open what the evidence is about: the work directory's last bisection, or installed drivers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from bisector.building.stack import Focus
from bisector.building.target import OWN
from bisector.errors import InputError
from bisector.evidence.pair import CannotError, Pair
from bisector.evidence.sides import Builds, Installed
from bisector.model import Commit, Kind, Progress, Status, Verdict
from bisector.probing.keys import machine, probe_key
from bisector.probing.reference_runner import installed_driver
from bisector.recipe import Overrides, Probe, Recipe, load_recipe
from bisector.result import Outcome, Result, Step
from bisector.session import Options
from bisector.session.bench import Bench
from bisector.session.bisection import START
from bisector.session.ending import question, read_ending
from bisector.session.loop import Loop
from bisector.session.options import Clock
from bisector.session.span import graph_between, resolve_ends
from bisector.session.workdir import claimed, default_work_dir
from bisector.session.workspace import Workspace, open_workspace
from bisector.storage import empty, read_versioned, stamps, write_whole
from bisector.text import fingerprint

FORMAT = 1
_PROBE = ("probe", "run")


@dataclass(frozen=True)
class Case:
    """Without a `space` there is no history, and the result's two steps are the two drivers."""

    result: Result
    probe: Probe
    directory: Path
    key: str
    """Changes with the result, so that older evidence is not shown beside it."""
    space: Workspace | None
    _pair: Pair | CannotError

    @property
    def pair(self) -> Pair:
        if isinstance(self._pair, CannotError):
            raise self._pair
        return self._pair

    def kept(self) -> dict[str, Any]:
        """What `explain` and `reduce` have found."""
        record = read_versioned(self.directory / "explanation.json", FORMAT) or {}
        return dict(record["parts"]) if record.get("key") == self.key else {}

    def keep(self, parts: dict[str, Any]) -> None:
        record = {"format": FORMAT, "key": self.key, "parts": self.kept() | parts}
        write_whole(self.directory / "explanation.json", json.dumps(record))


def recalled(name: str, given: Overrides, options: Options) -> tuple[Recipe, Options]:
    """The recipe with the flags of its last bisection, so that they need not be typed again."""
    bare = load_recipe(name, replace(given, run="true", probe=None))
    ending = read_ending(options.work_dir or default_work_dir(bare))
    if ending is None or ending.recipe != str(bare.path):
        return load_recipe(name, given), options
    typed = {f.name: getattr(given, f.name) for f in fields(given) if getattr(given, f.name)}
    before = ending.overrides
    typed["variables"] = {**before.variables, **given.variables}
    if given.repo or before.repo:
        typed["repo"] = str(bare.origin) if given.repo else before.repo
    if any(key in typed for key in _PROBE):
        same = all(getattr(given, key) == getattr(before, key) for key in _PROBE)
        if not same:
            return load_recipe(name, given), options
    find: Any = ending.find
    options = replace(options, find=find, host=options.host or ending.host)
    return load_recipe(name, replace(before, **typed)), options


@contextmanager
def bisected(
    recipe: Recipe, options: Options, progress: Progress, *, running: bool = True
) -> Iterator[Case]:
    """Without `running`, the host is not contacted for a bisection that is finished."""
    work = options.work_dir or default_work_dir(recipe)
    if not (work.expanduser() / "journal.sqlite").exists():
        raise InputError(
            f"{work} holds no bisection; run one first, or give its --repo or --work-dir"
        )
    ending = read_ending(work)
    result = ending.result if ending and ending.question == question(recipe) else None
    options = options if running or not result else replace(options, host=None)
    with open_workspace(recipe, options, progress) as space:
        bench = Bench(space, recipe)
        result = result or _so_far(bench)
        pins = {OWN if name == "self" else name: commit for name, commit in result.pins.items()}
        if pins:
            space.builder.turn_to(Focus(result.project or OWN, pins))
        pair: Pair | CannotError
        try:
            if START in (result.good, result.bad):
                raise CannotError("the search ended before it knew which project is guilty")
            pair = Builds(bench, result)
        except CannotError as error:
            pair = error
        key = fingerprint(result.status, result.bounds, question(recipe))
        yield Case(result, recipe.probe, space.work, key, space, pair)


def _so_far(bench: Bench) -> Result:
    space, find_fix = bench.space, bench.space.options.find == "fix"
    old, new = resolve_ends(space.recipe, space.history, find_fix=find_fix)
    reason = "the bisection is not finished; run its command again to go on"
    if old is None or space.builder.stack.moved:
        return Result(Status.INCONCLUSIVE, old or "", new, space.options.find, reason=reason)
    good = new if find_fix else old
    if space.builder.find(good, clean=True):
        bench.compare_with(good)
    graph = graph_between(space.history, old, new, find_fix=find_fix)
    return Loop(bench, find_fix=find_fix).so_far(graph, reason)


@contextmanager
def installed(
    probe: Probe,
    icd: str,
    against: str | None,
    device: str | None,
    options: Options,
    progress: Progress,
) -> Iterator[Case]:
    """What is found is kept for the next command on the same probe and drivers."""
    libraries = [
        installed_driver(each, {}, None).library
        for each in (icd, against)
        if each and each[0] != "-"
    ]
    key = fingerprint(
        probe_key(probe, {}, [], machine()), stamps(map(str, libraries)), against, device
    )
    with claimed(
        options.work_dir or user_cache_path("bisect-driver") / f"installed-{key[:8]}"
    ) as work:
        pair = Installed(
            probe, icd, against, device, empty(work / "evidence"), Clock(options.budget), progress
        )
        pair.observe(options.repeat)
        steps = [_step(side, Outcome(tuple(runs))) for side, runs in pair.runs.items()]
        works = against is not None and steps[0].verdict == "good"
        status, reason = Status.INCONCLUSIVE, f"it fails on {icd}, and no history is searched"
        if pair.symptom.passed:
            status, reason = Status.NOT_REPRODUCED, f"it passes on {icd}"
        elif pair.symptom.kind in (Kind.CANNOT_TELL, Kind.NO_DEVICE):
            reason = f"it gives no verdict on {icd}: {pair.symptom}"
        elif works:
            how = "with" if str(against).startswith("-") else "on"
            reason = f"it fails on {icd}, and passes {how} {against}"
        pair.good = against if works else None
        bounds = tuple(pair.runs)
        result = Result(
            status,
            against or "",
            icd,
            "regression",
            symptom=pair.symptom,
            reason=reason,
            steps=tuple(steps),
            bounds=bounds,
        )
        usable = (
            pair
            if pair.symptom.kind not in (Kind.PASS, Kind.CANNOT_TELL, Kind.NO_DEVICE)
            else CannotError(reason)
        )
        yield Case(result, probe, work, key, None, usable)


def _step(side: str, outcome: Outcome) -> Step:
    example, failures = outcome.example, outcome.failures
    verdict: Verdict = "bad" if failures else "good" if example.symptom.passed else "skip"
    return Step(
        Commit(side, example.device or "", "", ""),
        verdict,
        True,
        len(outcome.runs),
        failures,
        example,
    )
