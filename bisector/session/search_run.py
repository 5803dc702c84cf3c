"""The one loop: ask the search for a test, make that test, and go round again."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import log2
from textwrap import shorten

from bisector.history import Releases
from bisector.model import BuildRuns, Event, Observation, Status
from bisector.search import Conclusion, Costs, Graph, Picker, Search, Settings, Test
from bisector.session.closing import BudgetSpent, Closing
from bisector.session.merged_histories import without_foreign_histories
from bisector.session.repairing import Repairing, check_repairs
from bisector.testing.build_scheduler import BuildScheduler
from bisector.testing.conditions import GoodEnd, Question
from bisector.testing.health import OutdatedRuns
from bisector.testing.observer import Observer
from bisector.testing.printed_output import OutputComparison
from bisector.testing.priors import Priors
from bisector.testing.revisions import graph_between
from bisector.testing.same_fault import SameFault
from bisector.text import counted, duration, short
from bisector.workspace.workspace import Workspace

_RUNS_FOR_A_BUILD = 3
"""For the estimate of the time left, which also counts two builds to confirm the answer."""


class SearchRun:
    """One search for the answer to one question."""

    def __init__(self, space: Workspace, question: Question) -> None:
        self.space = space
        self.question = question
        self.builds = question.conditions.builds
        span = question.span
        if question.parents:
            self.graph = Graph(span.older, [[span.newer, *question.parents]])
        else:
            self.graph = graph_between(self.builds.history, span)
        trusted = question.good_end is GoodEnd.TRUSTED
        self.tester = Observer(
            space,
            question.conditions,
            good=span.good if trusted else None,
            ends=(span.older, span.newer) if trusted else (span.newer,),
            among=self.graph.index,
        )
        probe = question.conditions.recipe.probe.spec
        self._settings = Settings(
            find_fix=span.find_fix,
            confidence=space.options.confidence,
            repeat=space.options.repeat,
            better=probe.metric.better if probe.metric and not question.classify else None,
            declared=probe.bad_if is not None or question.classify is not None,
            guess=question.good_end is GoodEnd.GUESSED,
            any_failure=space.options.any_failure,
        )
        lists = question.conditions.recipe.probe.selection.lists
        self._faces = SameFault(self.builds.history, span.good, span.bad, lists)
        self._closing = Closing(self.tester, self._classified, self._settings.better)

    def evidence(self) -> list[BuildRuns]:
        return self.tester.reader.evidence(self.graph, self.question.classify)

    def leave_out_foreign_histories(self) -> None:
        """Test each root commit in the range, and drop its history unless it can be judged."""

        def is_like_older_end(root: str) -> bool:
            build = self.tester.built(root, clean=False)
            if build.failure:
                return False
            stored = self.tester.reader.runs(root, build)
            run = self._classified(stored[-1] if stored else self.tester.observe(root))
            return run.symptom.passed != self.question.span.find_fix

        self.graph = without_foreign_histories(self.graph, is_like_older_end)

    def conclude(
        self, picker: Picker | None = None, watch: Callable[[Conclusion], None] | None = None
    ) -> Conclusion:
        """Test until the search has a conclusion that stands, or until the budget is spent.

        `watch` is told how things stand whenever one more build has been probed.
        """
        space = self.space
        search = self._new_search(picker)
        scheduler = BuildScheduler(self.tester, search) if space.options.parallel else None
        if self.question.good_end is GoodEnd.TRUSTED:
            space.retry_failed_good_end(self.builds, self.question.span.good, self.graph.index)
        printing = OutputComparison(self.question.conditions.recipe, self.question.span, space)
        priors = Priors(space, self.question, self.graph)
        repairing = Repairing(space, self.question)
        watched = 0
        while True:
            evidence, costs = self._read_journal()
            probed = sum(bool(build.observations) for build in evidence)
            if watch and probed != watched:
                watch(search.stop(evidence, costs, "it is not finished"))
                watched = probed
            if weights := priors.weights(evidence):
                search.weigh(weights)
            if ending := self._closing.giving_up():
                break
            step = printing.next(evidence) or search.next(evidence, costs)
            forecast = partial(search.forecast, evidence, costs)
            if repairing.repairs_something(step, evidence, forecast):
                continue
            try:
                if isinstance(step, Conclusion):
                    if (
                        repairing.needs_no_guess(step)
                        and self._closing.holds_now(step, evidence, costs)
                        and self._stands(step)
                    ):
                        ending = step
                        break
                elif space.clock.out_of_time:
                    raise BudgetSpent
                elif test := scheduler.instead_of(step, evidence, costs) if scheduler else step:
                    self._make(test, costs, step.remaining or self.size)
            except OutdatedRuns as outdated:
                self._closing.distrust(str(outdated))
            except BudgetSpent:
                budget = duration(space.options.budget or 0)
                reason = f"the budget of {budget} ran out; run the same command again to go on"
                ending = search.stop(*self._read_journal(), reason)
                break
        if scheduler:
            scheduler.stop()
        ending = check_repairs(self.builds, self.graph, ending)
        faces = self._faces.notes(ending.shows)
        notes = (*ending.notes, *faces, *self._closing.notes, *priors.notes(ending.candidates))
        return replace(ending, notes=notes)

    def so_far(self, reason: str, may_stand: Callable[[Conclusion], bool]) -> Conclusion:
        """Say what the stored runs establish, with no new run."""
        search = self._new_search(None)
        evidence, costs = self._read_journal()
        step = search.next(evidence, costs)
        if isinstance(step, Conclusion) and may_stand(step):
            return check_repairs(self.builds, self.graph, step)
        if isinstance(step, Conclusion):
            return replace(step, status=Status.INCONCLUSIVE, reason=reason)
        return search.stop(evidence, costs, reason)

    @property
    def size(self) -> int:
        return len(self.graph) - self.graph.first

    def announce(self) -> None:
        builds = self.builds
        has_releases = isinstance(builds.history, Releases) and not builds.axis.combinations
        unit = "release" if has_releases else "commit"
        text = f"{counted(self.size, unit)} to search"
        self.space.progress(Event("note", text, self.size, unit=unit))

    def _new_search(self, picker: Picker | None) -> Search:
        search = Search(self.graph, self._settings, picker)
        search.count_as_one(self._faces.alike)
        return search

    def _read_journal(self) -> tuple[list[BuildRuns], Costs]:
        evidence = self.evidence()
        if not self._settings.declared:
            self._faces.learn(evidence)
        return evidence, self.tester.reader.costs(self.graph, evidence)

    def _classified(self, run: Observation) -> Observation:
        return self.question.classify(run) if self.question.classify else run

    def _stands(self, conclusion: Conclusion) -> bool:
        """Return False if it rested on a wedged device's failures, which are dropped now."""
        tester = self.tester
        if conclusion.status.names_commits:
            # The closing check ends in a failure of the bad side, which had failed before a pass.
            doubted = self.space.journal.unconfirmed_failures(self.space.options.host or "")
            if len(doubted) == 1 and doubted[0].commit in conclusion.bounds:
                return True
            return tester.health.confirm_failures(tester.known_good())
        if conclusion.status is not Status.NO_GOOD or conclusion.look_further:
            return True
        good = self.question.span.good
        build = self.builds.find(good, clean=False)
        if build is None or build.failure:
            return True
        if known_good := tester.known_good():
            return tester.health.confirm_failures(known_good)
        return tester.health.confirm_that_nothing_passes(tester.as_known_good(good, build))

    def _make(self, test: Test, costs: Costs, remaining: int) -> None:
        space = self.space
        left = (log2(remaining) + 2) * (costs.build + _RUNS_FOR_A_BUILD * costs.run)
        space.progress(Event("doing", test.why, remaining, left if space.builder.made else None))
        outcomes: Counter[str] = Counter()
        for place, commit in enumerate(test.commits):
            run = self.tester.observe(commit, clean=test.clean and place == 0)
            run = self._classified(run)
            if commit == test.commits[0]:
                metric = "" if run.metric is None else f" {run.metric:.4g}"
                outcomes[shorten(f"{run.symptom}{metric}", 160, placeholder=" ...")] += 1
            if (test.until_failure and not run.symptom.passed) or space.clock.out_of_time:
                break
        seen = ", ".join(f"{text} x{n}" if n > 1 else text for text, n in outcomes.items())
        if not seen.startswith("build-failed"):
            space.progress(Event("done", f"{short(test.commits[0])} {seen}", remaining))
