"""Take a first look at single revisions. What it shows only chooses a bisection's ends."""

from functools import partial

from bisector.building.builds import Builds
from bisector.errors import InputError
from bisector.model import Event, Kind, Symptom, Verdict
from bisector.repairs.repairer import Repairer
from bisector.search.retest import verdict_of, wait_for_failure
from bisector.testing.conditions import Conditions
from bisector.testing.observer import Observer
from bisector.testing.probe_runner import ProbeRunner
from bisector.text import short
from bisector.workspace.workspace import Workspace


def obstacle(builds: Builds, commit: str) -> str | None:
    """Say why the recipe cannot build a revision. A report may name any, so that is no error."""
    try:
        builds.targets.require_buildable(commit)
    except InputError as error:
        return str(error)
    return None


class Trials:
    """Runs the probe on one revision at a time, and remembers how each ended."""

    def __init__(self, space: Workspace, runner: ProbeRunner, older: str, newer: str) -> None:
        """The toolchains are chosen for the likeliest ends, so that a bisection reuses builds."""
        self._space = space
        self._runner = runner
        self._ends = older, newer
        self._has_bad_if = space.recipe.probe.spec.bad_if is not None
        self.symptoms: dict[str, Symptom] = {}
        """How each revision that was tried ended: its failure, if it had one."""

    def verdict(self, commit: str, runs: int = 1) -> Verdict:
        """Run the probe until it fails or has passed `runs` times. Stored runs count."""
        if commit not in self.symptoms:
            if self._space.clock.out_of_time:
                return "skip"
            self.symptoms[commit] = self._try(commit, max(runs, self._space.options.repeat))
            self._space.progress(Event("done", f"{short(commit)} {self.symptoms[commit]}"))
        return self._judge(self.symptoms[commit])

    def failing_like(self, commit: str) -> list[str]:
        """List the revisions that were tried and failed as this one did."""
        if commit not in self.symptoms:
            return []
        signature = self.symptoms[commit].signature
        return [other for other, seen in self.symptoms.items() if seen.signature == signature]

    def _try(self, commit: str, runs: int) -> Symptom:
        space = self._space
        builds = space.builds.for_range(*self._ends)
        if refusal := obstacle(builds, commit):
            return Symptom(Kind.CANNOT_TELL, refusal)
        build = space.built(builds, commit, clean=False)
        if build.failure and Repairer(space, builds).repair(commit):
            build = space.built(builds, commit, clean=False)
        if build.failure:
            return build.failure
        tester = Observer(space, Conditions(self._runner, builds), among=self.symptoms)
        stored = tester.reader.runs(commit, build)
        observe = partial(tester.observe, commit)
        seen = wait_for_failure(observe, stored, runs, has_bad_if=self._has_bad_if)
        order = {"bad": 0, "good": 1, "skip": 2}
        return min((run.symptom for run in seen), key=lambda symptom: order[self._judge(symptom)])

    def _judge(self, symptom: Symptom) -> Verdict:
        return verdict_of(symptom, has_bad_if=self._has_bad_if)
