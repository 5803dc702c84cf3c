"""`--capture`: record on the two ends, bisect with the replay, and confirm with the application."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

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
from bisector.testing.conditions import Conditions, question_for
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
    sides = built.sides(span.good, span.bad)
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
    result = answer(space, question_for(conditions, built.span))
    found = f"In the application, {record['reason']}. The probe is {record['probe']}."
    good, bad = result.edge("good"), result.edge("bad")
    if result.status is Status.INCONCLUSIVE and space.clock.out_of_time:
        return result, [found]
    if not (result.status.names_commits and good and bad):
        return None, [f"{instead}, since the replay's bisection ended {result.status}.", found]
    confirmed, remark = _confirm(built, record, good.commit.hash, bad.commit.hash)
    if not confirmed:
        named = short(bad.commit.hash)
        return None, [f"{instead}, since the replay leads to {named}, and {remark}.", found]
    result = replace(result, runs=space.runs, seconds=space.clock.seconds)
    notes = [found, f"The application confirms it: {remark}.", *record["notes"]]
    keep_ending(replace(space, recipe=recipe), replace(result, notes=(*notes, *result.notes)))
    return result, notes


def _confirm(built: BuiltSides, record: dict[str, Any], good: str, bad: str) -> tuple[bool, str]:
    """Run the application on either side of the replay's answer. Say what was seen."""
    space = built.space
    sides = built.sides(good, bad)
    recorder = Recorder(space.recipe.probe, sides, built.scratch, space.progress)
    at_ends = {side: Symptom.from_json(each) for side, each in record["application"].items()}
    if at_ends["good"].passed and not at_ends["bad"].passed:
        before = recorder.run_plainly(sides.good).symptom
        after = recorder.run_plainly(sides.bad).symptom
        agrees = before.passed and similar(at_ends["bad"].signature, after.signature)
        return agrees, f"it ends in {before} at {short(good)}, and in {after} at {short(bad)}"

    # The application's own verdict says nothing, so the differing launch is the symptom.
    if record["launch"] is None or record["symptom"]["kind"] == "slow":
        return True, "its own verdict is the same at both ends, so it was not run again"
    kernel = record["launch"]["kernel"]
    first, second = recorder.record(sides.good), recorder.record(sides.bad)
    new = ~np.isin(second.launches["outputs"], first.launches["outputs"])
    agrees = kernel in {second.name(int(name)) for name in np.unique(second.launches["name"][new])}
    outputs = "other" if agrees else "the same"
    return agrees, f"its {kernel} gives {outputs} outputs at {short(bad)} and at {short(good)}"
