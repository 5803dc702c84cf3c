"""`--capture`: record on the two ends, bisect with the replay, and confirm with the application."""

from dataclasses import dataclass, replace

import numpy as np

from bisector.bisecting.question import Question
from bisector.building.builds import Builds
from bisector.capturing.built_sides import BuiltSides
from bisector.capturing.recorder import Recorder
from bisector.capturing.result import Capture
from bisector.capturing.search import LaunchSearch
from bisector.errors import InputError
from bisector.layout import InWork
from bisector.model import Kind, Progress, Status, Symptom
from bisector.recipe import Recipe
from bisector.result import Result
from bisector.search.matching import similar
from bisector.session.answering import answer
from bisector.session.bisection import bisect_in
from bisector.span import Span
from bisector.storage import empty, read_record, remove, write_record
from bisector.testing.conditions import Conditions
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.revisions import resolve_ends
from bisector.testing.set_up_faults import require_gpu
from bisector.text import sentence, short
from bisector.workspace.ending import keep_ending
from bisector.workspace.options import Options
from bisector.workspace.workspace import Workspace, open_workspace

FORMAT = 1


@dataclass(frozen=True)
class StoredCapture:
    """The file `capture.json`. The key identifies the application and the builds of both ends."""

    key: str
    capture: Capture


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
        capture = _capture(built)
        if capture is None:
            return _with_the_application(space, "an end does not build")
        try:
            return replace(_with_the_replay(built, capture), capture=capture.to_json())
        finally:
            if not space.clock.out_of_time:
                remove(built.scratch)


def _capture(built: BuiltSides) -> Capture | None:
    """Make a capture, or give the stored one if the application and the ends are as they were."""
    space, span = built.space, built.span
    key = built.key()
    if key is None:
        return None
    folder = space.work / InWork.CAPTURED
    stored = read_record(folder / "capture.json", StoredCapture, FORMAT, renewable=True)
    if stored and stored.key == key and stored.capture.probe and stored.capture.probe.exists():
        return stored.capture
    sides = built.sides(built.builds, span.good, span.bad)
    scratch = built.scratch / key[:16]  # It holds the recordings of a capture that was cut off.
    if not scratch.exists():
        remove(built.scratch)
    search = LaunchSearch(space.recipe.probe, sides, scratch, space.progress, space.clock)
    capture = search.run(empty(folder))
    if capture.probe:
        write_record(folder / "capture.json", StoredCapture(key, capture), FORMAT)
    return capture


def _with_the_replay(built: BuiltSides, capture: Capture) -> Result:
    space = built.space
    if capture.probe is None:
        differences = [sentence(line) for line in capture.divergence]
        return _with_the_application(space, capture.reason, *differences, *capture.notes)
    space.note(f"{capture.reason}; bisecting with the replay")
    recipe = space.recipe.with_probe_file(capture.probe)
    conditions = Conditions(ProbeRunner(space, recipe), space.builds).for_span(built.span)
    result = answer(conditions, Question(built.span), _Application(built, capture).differs)
    found = f"In the application, {capture.reason}. The probe is {capture.probe}."
    if result.status is Status.INCONCLUSIVE and space.clock.out_of_time:
        return replace(result, notes=(found, *result.notes))
    if not result.status.names_commits:
        why = result.reason or f"the replay's bisection ended {result.status}"
        return _with_the_application(space, why, found)
    result = replace(result, notes=(found, *capture.notes, *result.notes))
    keep_ending(replace(space, recipe=recipe), result)
    return result


def _with_the_application(space: Workspace, why: str, *notes: str) -> Result:
    instead = f"The application itself is the probe, since {why}."
    space.note(instead)
    result = bisect_in(space)
    return replace(result, notes=(instead, *notes, *result.notes))


class _Application:
    """Runs the application on either side of the replay's answer. Each build gets one run."""

    def __init__(self, built: BuiltSides, capture: Capture) -> None:
        self._built = built
        self._capture = capture
        self._endings: dict[str, Symptom] = {}
        self._was_recorded = False

    def differs(self, builds: Builds, good: str, bad: str) -> tuple[bool, str]:
        built, launch, at_ends = self._built, self._capture.launch, self._capture.application
        sides = built.sides(builds, good, bad)
        recorder = Recorder(
            built.space.recipe.probe, sides, empty(built.scratch / "sides"), built.space.progress
        )
        if at_ends["good"].passed and not at_ends["bad"].passed:
            for commit, side in ((good, sides.good), (bad, sides.bad)):
                if builds.key(commit) not in self._endings:
                    self._endings[builds.key(commit)] = recorder.run_plainly(side).symptom
            before, after = (self._endings[builds.key(commit)] for commit in (good, bad))
            agrees = before.passed and similar(at_ends["bad"].signature, after.signature)
            return agrees, f"it ends in {before} at {short(good)}, and in {after} at {short(bad)}"

        # The application's own verdict says nothing, so the differing launch is the symptom. The
        # replay has shown that on the later commits already.
        if launch is None or launch.symptom.kind is Kind.SLOW or self._was_recorded:
            return True, "its own verdict is the same at both ends, so it was not run again"
        self._was_recorded = True
        first, second = recorder.record(sides.good), recorder.record(sides.bad)
        # Other inputs give other outputs anywhere, so those launches say nothing against it.
        new = ~np.isin(second.launches["outputs"], first.launches["outputs"])
        changed = {second.name(int(name)) for name in np.unique(second.launches["name"][new])}
        outputs = "other" if launch.kernel in changed else "the same"
        seen = f"its {launch.kernel} gives {outputs} outputs at {short(bad)} and at {short(good)}"
        return launch.kernel in changed, seen
