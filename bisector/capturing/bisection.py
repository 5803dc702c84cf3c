"""`--capture`: record on the two ends, bisect with the replay, and confirm with the application."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bisector.bisecting.question import Question
from bisector.building.builds import Builds
from bisector.capturing.built_sides import BuiltSides
from bisector.capturing.recorder import Recorder
from bisector.capturing.search import LaunchSearch
from bisector.errors import InputError
from bisector.model import Progress, Status, Symptom
from bisector.recipe import Recipe
from bisector.result import Result
from bisector.search.matching import similar
from bisector.session import Options, bisect
from bisector.session.answering import answer
from bisector.span import Span
from bisector.storage import empty, read_versioned, remove, write_whole
from bisector.testing.conditions import Conditions
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.revisions import resolve_ends
from bisector.testing.set_up_faults import require_gpu
from bisector.text import short
from bisector.workspace.ending import keep_ending
from bisector.workspace.workspace import open_workspace

FORMAT = 1


def bisect_by_capture(
    recipe: Recipe, options: Options | None = None, progress: Progress | None = None
) -> Result:
    """Bisect with the one launch that goes wrong, in place of the recipe's probe."""
    if options and options.host:
        raise InputError(
            "--capture records on this machine; run it on the test host, without --host"
        )
    if recipe.probe.in_worker and not recipe.probe.is_application:
        raise InputError("--capture needs an application as the probe; give one with --run")
    require_gpu(recipe, options)
    with open_workspace(recipe, options, progress) as space:
        older, newer = resolve_ends(recipe, space.history, find_fix=space.options.find_fix)
        if older is None or space.builder.stack.moved:
            raise InputError("--capture compares two commits of one project; give --good and --bad")
        built = BuiltSides(space, Span(older, newer, space.options.find_fix))
        try:
            record = _capture(built)
            result, notes = _with_the_replay(built, record)
        finally:
            remove(built.scratch)
        if result:
            return replace(result, notes=(*notes, *result.notes), capture=record)
        space.note(notes[0])
        spent = space.builder.made, space.runs, space.clock.seconds
        left = space.clock.left if space.options.budget else None
    result = bisect(recipe, replace(space.options, budget=left and max(left, 1)), progress)
    return replace(
        result,
        notes=(*notes, *result.notes),
        capture=record,
        builds=result.builds + spent[0],
        runs=result.runs + spent[1],
        seconds=result.seconds + spent[2],
    )


def _capture(built: BuiltSides) -> dict[str, Any] | None:
    """Give the capture's JSON: a stored one if the application and the ends are as they were."""
    space, span = built.space, built.span
    key = built.key()
    if key is None:
        return None
    folder = space.work / "captured"
    stored = read_versioned(folder / "capture.json", FORMAT)
    if stored and stored["key"] == key and Path(stored["capture"]["probe"]).exists():
        return dict(stored["capture"])
    sides = built.sides(built.builds, span.good, span.bad)
    search = LaunchSearch(space.recipe.probe, sides, built.scratch, space.progress)
    capture = search.run(empty(folder))
    if capture.found:
        record = {"format": FORMAT, "key": key, "capture": capture.to_json()}
        write_whole(folder / "capture.json", json.dumps(record, indent=1))
    return capture.to_json()


def _with_the_replay(
    built: BuiltSides, record: dict[str, Any] | None
) -> tuple[Result | None, list[str]]:
    """Give the result if the application confirms it, and the notes for it in either case."""
    space = built.space
    instead = "The application itself is the probe"
    if record is None:
        return None, [f"{instead}, since an end does not build."]
    if record["status"] != "found":
        differences = [f"{line[0].upper()}{line[1:]}." for line in record["divergence"]]
        return None, [f"{instead}, since {record['reason']}.", *differences, *record["notes"]]
    space.note(f"{record['reason']}; bisecting with the replay")
    recipe = space.recipe.with_probe_file(Path(record["probe"]))
    conditions = Conditions(ProbeRunner(space, recipe), space.builds)
    application = _Application(built, record)
    result = answer(conditions.for_span(built.span), Question(built.span), application.differs)
    found = f"In the application, {record['reason']}. The probe is {record['probe']}."
    if result.status is Status.INCONCLUSIVE and space.clock.out_of_time:
        return result, [found]
    if not result.status.names_commits:
        why = result.reason or f"the replay's bisection ended {result.status}"
        return None, [f"{instead}, since {why}.", found]
    notes = [found, *record["notes"]]
    keep_ending(replace(space, recipe=recipe), replace(result, notes=(*notes, *result.notes)))
    return result, notes


class _Application:
    """Runs the application on either side of the replay's answer. Each build gets one run."""

    def __init__(self, built: BuiltSides, record: dict[str, Any]) -> None:
        self._built = built
        self._record = record
        self._endings: dict[str, Symptom] = {}
        self._was_recorded = False

    def differs(self, builds: Builds, good: str, bad: str) -> tuple[bool, str]:
        built, record = self._built, self._record
        sides = built.sides(builds, good, bad)
        recorder = Recorder(built.space.recipe.probe, sides, built.scratch, built.space.progress)
        at_ends = {side: Symptom.from_json(each) for side, each in record["application"].items()}
        if at_ends["good"].passed and not at_ends["bad"].passed:
            for commit, side in ((good, sides.good), (bad, sides.bad)):
                if builds.key(commit) not in self._endings:
                    self._endings[builds.key(commit)] = recorder.run_plainly(side).symptom
            before, after = (self._endings[builds.key(commit)] for commit in (good, bad))
            agrees = before.passed and similar(at_ends["bad"].signature, after.signature)
            return agrees, f"it ends in {before} at {short(good)}, and in {after} at {short(bad)}"

        # The application's own verdict says nothing, so the differing launch is the symptom. The
        # replay has shown that on the later commits already.
        if record["launch"] is None or record["symptom"]["kind"] == "slow" or self._was_recorded:
            return True, "its own verdict is the same at both ends, so it was not run again"
        self._was_recorded = True
        kernel = record["launch"]["kernel"]
        first, second = recorder.record(sides.good), recorder.record(sides.bad)
        new = ~np.isin(second.launches["outputs"], first.launches["outputs"])
        changed = {second.name(int(name)) for name in np.unique(second.launches["name"][new])}
        outputs = "other" if kernel in changed else "the same"
        seen = f"its {kernel} gives {outputs} outputs at {short(bad)} and at {short(good)}"
        return kernel in changed, seen
