"""Judge a branch against its merge base, and bisect within it whatever has changed."""

from dataclasses import replace

from bisector.building.builds import Builds
from bisector.errors import InputError, SetupError
from bisector.hunting.branches import copy_of, database_of
from bisector.hunting.check_result import Check
from bisector.hunting.comparison import Comparer, Comparison, Difference
from bisector.hunting.locate import locate, locate_broken_build, locate_change
from bisector.hunting.metric_tracker import measure
from bisector.hunting.news import Night
from bisector.hunting.outcome import PASS
from bisector.hunting.probes import every_probe, workspace_for
from bisector.hunting.records import BUILD, CodeChange, TipOutcome
from bisector.hunting.runs import OutOfTime, ProbeRuns
from bisector.hunting.track import Track
from bisector.model import Event, Kind, Progress, Status, Symptom
from bisector.recipe import Recipe
from bisector.recipe.lists import read_lists
from bisector.result import Result
from bisector.session import Options
from bisector.span import Span
from bisector.suites.lists import Lists
from bisector.testing.health import WedgedError
from bisector.testing.revisions import tip_of
from bisector.text import counted, short
from bisector.toolchains.provisioner import FetchError
from bisector.workspace.workspace import Workspace

_OUT_OF_TIME = "the budget ran out"


def check(
    recipe: Recipe,
    revision: str,
    options: Options | None = None,
    progress: Progress | None = None,
    *,
    base: str | None = None,
) -> Check:
    """Run every probe on `revision` and on its merge base with `base`, or with `source.branch`.

    Raises BisectError for bad input and for a fault of the set-up.
    """
    lists = read_lists(recipe.spec.hunt, recipe.document)
    probes = every_probe(recipe, lists)
    with workspace_for(recipe, probes, options, progress) as space:
        tip = space.history.resolve(revision, "REV")
        target = space.history.resolve(base, "--base") if base else tip_of(recipe, space.history)
        merge_base = _merge_base(space, tip, target)
        if merge_base == tip and not (base or recipe.spec.source.branch):
            raise InputError(
                f"{revision} has no commit that HEAD lacks, so there is nothing to compare; name "
                "the branch that it is to merge into, with --base or `source.branch`"
            )
        checking = _BranchCheck(space, merge_base, tip, lists)
        checking.run(probes, hunted_tracks(space, target, probes))
        return checking.result()


def hunted_tracks(space: Workspace, tip: str, probes: list[Recipe]) -> dict[str, dict[str, Track]]:
    """Read what the hunt of the recipe's branch knows of each probe, and change none of it."""
    with copy_of(database_of(space, tip, claim=False)) as database:
        return {each.probe.name: database.tracks(each.probe.name) for each in probes}


def runs_against(
    space: Workspace, builds: Builds, recipe: Recipe, span: Span, hunted: dict[str, Track]
) -> ProbeRuns:
    """Prepare a probe's runs, with the older end as the reference and in the hunt's epoch."""
    track = Track.starting_at(span.older, recipe.probe.name)
    track.set_up.baseline = span.older
    if "" in hunted:
        track.set_up.epoch = hunted[""].set_up.epoch
    return ProbeRuns(space, builds, recipe, track, span.newer)


def _merge_base(space: Workspace, tip: str, target: str) -> str:
    if merge_base := space.history.merge_base(tip, target):
        return merge_base
    cure = "name the branch that it is to merge into, with --base"
    if space.history.shallow:
        cure = "the clone is shallow, so run `git fetch --unshallow` there"
    raise InputError(f"{short(tip)} and {short(target)} have no merge base; {cure}")


class _BranchCheck:
    """One check. It compares every probe before it bisects, so that a budget goes a long way."""

    def __init__(self, space: Workspace, base: str, tip: str, lists: Lists) -> None:
        self._space = space
        self._span = Span(base, tip)
        self._lists = lists
        self._compared: list[tuple[ProbeRuns, Comparison]] = []
        self._slowdowns: list[ProbeRuns] = []
        self._regressions: list[CodeChange] = []
        self._fixes: list[CodeChange] = []
        self._broken: CodeChange | None = None
        self._flaky: list[TipOutcome] = []
        self._metrics: dict[str, float] = {}
        self._problems: list[str] = []
        self._notes: list[str] = []
        self._culprits: list[str] = []

    def run(self, probes: list[Recipe], hunted: dict[str, dict[str, Track]]) -> None:
        space, span = self._space, self._span
        if space.history.stale:
            self._problems.append(f"could not fetch, so this may be old: {space.history.stale}")
        if span.older == span.newer:
            self._notes.append("It is merged already, so there is nothing to compare.")
            return
        builds = space.builds.for_range(span.older, span.newer)
        for end in (span.older, span.newer):
            builds.targets.require_buildable(end)
        try:
            if self._tip_builds(builds):
                for recipe in probes:
                    tracks = hunted[recipe.probe.name]
                    self._compare(runs_against(space, builds, recipe, span, tracks), tracks)
        except OutOfTime:
            self._problems.append(f"{_OUT_OF_TIME} before every probe was compared")
        for runs, comparison in self._compared:
            for difference in comparison.differences:
                self._bisect(runs, difference)
        for runs in self._slowdowns:
            self._bisect_slowdown(runs)

    def result(self) -> Check:
        space, span = self._space, self._span
        comparisons = [comparison for _, comparison in self._compared]
        outcomes = [outcome for each in comparisons for outcome in each.outcomes]
        problems = [
            *self._problems,
            *(problem for each in comparisons for problem in each.problems),
        ]
        if not problems and span.older != span.newer and all(o.summary == "skip" for o in outcomes):
            problems.append("every probe was skipped")
        flaky = [*(outcome for each in comparisons for outcome in each.flaky), *self._flaky]
        by_name = {outcome.name: outcome for outcome in flaky}
        findings = Night(
            0,
            span.newer,
            regressions=tuple(change.to_json() for change in self._regressions),
            fixes=tuple(change.to_json() for change in self._fixes),
            broken=self._broken.to_json() if self._broken else None,
            problems=tuple(problems),
            outcomes=tuple(by_name.get(outcome.name, outcome).to_json() for outcome in outcomes),
            metrics=self._metrics,
            notes=tuple(self._notes),
            builds=space.builder.made,
            runs=space.runs,
            seconds=space.clock.seconds,
        )
        known = tuple(outcome.to_json() for each in comparisons for outcome in each.known)
        return Check(span.older, findings, known, tuple(outcome.to_json() for outcome in flaky))

    def _tip_builds(self, builds: Builds) -> bool:
        space, span = self._space, self._span
        space.retry_failed_good_end(builds, span.older, {span.older, span.newer})
        base, tip = (space.built(builds, end, clean=True) for end in (span.older, span.newer))
        if base.failure:
            self._notes.append(f"The base does not build: {base.failure.detail} (log: {base.log})")
        if tip.failure is None:
            return True
        failure = f"{short(span.newer)} does not build: {tip.failure.detail} (log: {tip.log})"
        self._problems.append(failure)
        if not base.failure:
            self._broken = CodeChange(BUILD, None, locate_broken_build(space, builds, span))
        return False

    def _compare(self, runs: ProbeRuns, tracks: dict[str, Track]) -> None:
        comparer = Comparer(runs, self._span.older, self._lists, tracks)
        self._compared.append((runs, comparer.found))
        try:
            comparer.compare()
            self._compare_metric(runs)
        except (WedgedError, FetchError):
            raise
        except SetupError as error:  # The other probes may still work.
            self._problems.append(str(error))
        changes = counted(len(comparer.found.differences), "change")
        self._space.progress(Event("done", f"compared {runs.recipe.probe.name}: {changes}"))

    def _compare_metric(self, runs: ProbeRuns) -> None:
        probe, span, whole = runs.recipe.probe, self._span, runs.whole
        if shortfall := whole.tester.conditions.shortfall:
            self._notes.append(f"{probe.name}: {shortfall}.")
        if not probe.spec.metric or not whole.take(span.newer, 1)[0].symptom.passed:
            return
        if measurement := measure(whole.tester, span.older, span.newer, baseline=span.older):
            self._metrics[probe.name] = measurement.ratio
            if measurement.moved == "worse" and not self._lists.flaky(probe.name, ""):
                self._slowdowns.append(runs)

    def _bisect(self, runs: ProbeRuns, difference: Difference) -> None:
        change, test = difference.change, difference.test
        is_fix = change.outcome == PASS
        try:
            result = locate_change(runs, test, change, difference.earlier, self._culprits)
        except OutOfTime:
            result = replace(self._unfinished(find_fix=is_fix), symptom=change.symptom)
        name = runs.recipe.probe.name
        if result.status.ends_agree:
            self._flaky.append(TipOutcome.of(name, test, "flaky", runs.whole.take(change.new, 1)))
            return
        if result.culprit and not result.project:
            self._culprits.append(result.culprit)
        (self._fixes if is_fix else self._regressions).append(
            CodeChange(name, test or None, result)
        )

    def _bisect_slowdown(self, runs: ProbeRuns) -> None:
        try:
            result = locate(runs.whole.tester, self._span, None, [])
        except OutOfTime:
            result = self._unfinished(find_fix=False)
        if not result.status.ends_agree:
            name = runs.recipe.probe.name
            slow = Symptom(Kind.SLOW, f"its metric is {self._metrics[name]:.3f} of the base's")
            result = replace(result, symptom=result.symptom or slow)
            self._regressions.append(CodeChange(name, None, result))

    def _unfinished(self, *, find_fix: bool) -> Result:
        span = replace(self._span, find_fix=find_fix)
        reason = f"{_OUT_OF_TIME} before the commit was found"
        return Result(Status.INCONCLUSIVE, span.good, span.bad, span.find, reason=reason)
