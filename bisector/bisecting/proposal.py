"""An answer that has yet to be checked, and what a check may say about it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from bisector.bisecting.question import GoodEnd
from bisector.bisecting.search_run import BudgetSpent, SearchRun
from bisector.bisecting.tester import Tester
from bisector.model import BuildRuns, Event, Kind, Observation, Status, Verdict, best_builds
from bisector.search import Conclusion, Graph
from bisector.search.rates import RunCount, odds_of_being_bad
from bisector.search.retest import Retest
from bisector.span import Span

# The odds at which a commit clearly has the fault, and clearly lacks it. The first is the weaker,
# since a rare fault takes many runs to show twice.
_ODDS_WITH_THE_FAULT = 30
_ODDS_WITHOUT_IT = 1 / 200
_MOST_RUNS_FOR_A_RATE = 100


@dataclass(frozen=True)
class Passed:
    """The check has no objection."""

    text: str
    """What it showed, or why it could not be made, in a sentence for the result."""
    is_news: bool = False
    """The sentence is among the result's notes too."""


@dataclass(frozen=True)
class SearchOn:
    """The check has changed the evidence, so the search has to look again."""


@dataclass(frozen=True)
class AskInstead:
    """The answer is that of another question, which goes through all the checks itself."""

    tester: Tester
    note: str | None = None
    keeps_the_ends: bool = True
    """The result still gives the ends that were asked about."""
    otherwise: Conclusion | None = None
    """What stands if the other question names no commit."""


Finding = Passed | SearchOn | AskInstead | Conclusion | None
"""A `Conclusion` is a weaker one, which replaces the proposal's. None: the check does not apply."""


@dataclass(frozen=True)
class Proposal:
    """A search's conclusion, and the means to put it to the test."""

    run: SearchRun
    conclusion: Conclusion
    settle: Callable[[Tester], Conclusion]
    """Makes another search, whose conclusion is only evidence for this one."""

    @property
    def tester(self) -> Tester:
        return self.run.tester

    @property
    def graph(self) -> Graph:
        return self.run.graph

    @property
    def span(self) -> Span:
        return self.tester.question.span

    @property
    def names_commits(self) -> bool:
        return self.conclusion.status.names_commits

    @cached_property
    def builds(self) -> dict[str, BuildRuns]:
        """Each tested commit's best build, as it was when the proposal was made."""
        return best_builds(self.run.evidence())

    def is_about(self, kind: Kind) -> bool:
        return self.conclusion.symptom is not None and self.conclusion.symptom.kind is kind

    def side(self, verdict: Verdict) -> list[str]:
        """List the commits with this verdict on which the conclusion rests."""
        conclusion = self.conclusion
        return [c for c in conclusion.bounds if conclusion.verdicts.get(c) == verdict]

    def edges(self) -> list[Span]:
        """Pair each commit just before the candidates with each commit that has their change."""
        if not self.names_commits:
            return []
        return [
            Span.between(good, bad, find_fix=self.span.find_fix)
            for good in self.side("good")
            for bad in self.side("bad")
        ]

    def contains(self, commit: str, other: str) -> bool:
        index = self.graph.index
        return bool(self.graph.ancestors(index[commit])[index[other]])

    def note(self, text: str) -> None:
        self.tester.tell(Event("note", text))

    def require_time(self) -> None:
        if self.tester.out_of_time:
            raise BudgetSpent

    def has_fault(self, commit: str) -> bool | None:
        """Run a commit until that is clear. Gives None if something else hides the answer."""
        self.require_time()
        tester, conclusion = self.tester, self.conclusion
        assert conclusion.symptom
        if commit in self.builds and self.builds[commit].imported:
            tester.forget_builds([commit])
        good, bad = self.side("good")[0], self.side("bad")[0]
        at_bad = self.builds[bad].observations
        seen = {run.symptom for build in self.builds.values() for run in build.observations}
        retest = Retest(
            conclusion.symptom,
            partial(tester.run, bad),
            tester.settings.confidence,
            good=partial(tester.run, good),
            better=tester.settings.better,
            unrelated=tuple(symptom for symptom in seen if not conclusion.shows(symptom)),
            failed_before=(sum(conclusion.shows(run.symptom) for run in at_bad), len(at_bad)),
        )
        has_fault = retest.test(partial(tester.run, commit)).has_fault
        if has_fault and not (self.is_about(Kind.SLOW) or self.is_about(Kind.BUILD_FAILED)):
            has_fault = self.fails_as_often_as_the_bad_side(commit)
        return None if has_fault is False and self.passes_are_void(commit) else has_fault

    def fails_as_often_as_the_bad_side(self, commit: str) -> bool | None:
        """Run a commit until it is clear whose rate it has. The good side may fail at times too."""
        good = {
            build.key: build.observations
            for other, build in self.builds.items()
            if self.conclusion.verdicts.get(other) == "good" and other != commit
        }
        shows = self.conclusion.shows
        at_good = RunCount.of([run for runs in good.values() for run in runs], shows)
        at_bad = RunCount.of(self.builds[self.side("bad")[0]].observations, shows)
        stored = best_builds(self.run.evidence())[commit].observations
        runs = [run for run in stored if run.sitting == self.tester.sitting]
        while True:
            odds = odds_of_being_bad(RunCount.of(runs, shows), at_good, at_bad)
            if not _ODDS_WITHOUT_IT < odds < _ODDS_WITH_THE_FAULT:
                return odds > 1
            if len(runs) >= _MOST_RUNS_FOR_A_RATE:
                return None
            self.require_time()
            runs.append(self.tester.run(commit))

    def passes_are_void(self, commit: str) -> bool:
        if self.is_about(Kind.BUILD_FAILED):
            return False
        return only_the_bad_one_works(self.tester, commit, self.span.bad)

    def compare(self, tester: Tester, span: Span) -> Conclusion:
        """Find out whether two commits differ, with nothing between them searched."""
        question = replace(
            tester.question, span=span, good_end=GoodEnd.UNPROVEN, parents=(span.older,)
        )
        if not (self.is_about(Kind.SLOW) or self.is_about(Kind.BUILD_FAILED)):
            question = replace(question, classify=self._declared)
        conclusion = self.settle(tester.asking(question))
        if conclusion.status is Status.INCONCLUSIVE:
            self.require_time()
        return conclusion

    def _declared(self, run: Observation) -> Observation:
        """Restate a run, so that a comparison cannot take another failure for the symptom."""
        if classify := self.tester.question.classify:
            run = classify(run)
        shows = self.conclusion.shows(run.symptom)
        return replace(run, symptom=replace(run.symptom, declared=shows))

    def has_the_symptom(self, other: Conclusion) -> bool:
        """Say whether another search was about the same fault."""
        if other.symptom is None:
            return False
        if self.is_about(Kind.SLOW):
            return other.symptom.kind is Kind.SLOW
        return other.symptom.declared or self.conclusion.shows(other.symptom)

    def still_differ(self, tester: Tester, span: Span) -> bool:
        """Say whether the symptom comes between two commits with another tester too."""
        return self.is_confirmed_by(self.compare(tester, span), tester, span)

    def is_confirmed_by(self, other: Conclusion, tester: Tester, span: Span) -> bool:
        """Say whether a comparison saw the symptom come, on a good side that it has not broken."""
        if other.status is not Status.FOUND or not self.has_the_symptom(other):
            return False
        is_void = only_the_bad_one_works(tester, span.good, span.bad)
        return not (is_void and self.tester.works(span.good))

    def withdrawn(self, reason: str, *, clears_the_candidates: bool = False) -> Conclusion:
        candidates = () if clears_the_candidates else self.conclusion.candidates
        return replace(
            self.conclusion, status=Status.INCONCLUSIVE, reason=reason, candidates=candidates
        )

    def widened(self, suspects: Iterable[str], reason: str) -> Conclusion:
        """Add suspects to the candidates. Those from outside the range come last."""
        index = self.graph.index
        everything = dict.fromkeys([*self.conclusion.candidates, *suspects])
        candidates = tuple(sorted(everything, key=lambda commit: index.get(commit, len(index))))
        return replace(self.conclusion, status=Status.RANGE, candidates=candidates, reason=reason)


def only_the_bad_one_works(tester: Tester, good: str, bad: str) -> bool:
    """Say whether `good` fails the sanity probe and `bad` passes it, which voids good's passes."""
    return tester.works(good) is False and bool(tester.works(bad))
