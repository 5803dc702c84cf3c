"""Let the gate search a line of views, as it searches commits."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import mean
from typing import NamedTuple, NoReturn

from bisector.bisecting import gate
from bisector.bisecting.question import GoodEnd, Question
from bisector.bisecting.search_run import BudgetSpent
from bisector.bisecting.tester import Alike, Difference, Loan, Revisions, Tester
from bisector.bisecting.upgrades.lab import Lab, View, describe
from bisector.model import BuildRuns, Event, Observation, Signature, Status, Verdict
from bisector.search import Conclusion, Costs, Graph, Search, Settings, Test
from bisector.span import Span

_STEADY_RUN_SECONDS = 200.0
"""While every view has always behaved alike, the search is told that runs are this dear."""


class Searched(NamedTuple):
    """How the search of a line ended."""

    answer: gate.Answer
    good: int | None
    bad: int | None
    """The places in the line between which the symptom comes, if it was seen to come."""


def search_line(lab: Lab, views: Sequence[View]) -> Searched:
    """Find where the symptom comes, from the first view to the last. Raises BudgetSpent."""
    named: dict[str, View] = {}
    for view in views:
        name = describe(view)
        named[f"{name} ({len(named)})" if name in named else name] = view
    names = list(named)
    question = Question(Span(names[0], names[-1]), GoodEnd.UNPROVEN)
    answer = gate.answer(ViewTester(lab, named, question))
    conclusion = answer.conclusion
    if conclusion.status is Status.INCONCLUSIVE and lab.out_of_time:
        raise BudgetSpent
    if conclusion.status.names_commits:
        good = names.index(conclusion.candidates[0]) - 1
        bad = names.index(conclusion.candidates[-1])
        # It must work, not just differ.
        if any(run.symptom.passed for run in lab.runs(views[good])):
            return Searched(answer, good, bad)
    return Searched(answer, None, None)


@dataclass(frozen=True)
class ViewTester:
    """`bisecting.tester.Tester` says what each member is for."""

    lab: Lab
    views: Mapping[str, View]
    question: Question

    @cached_property
    def graph(self) -> Graph:
        span, names = self.question.span, list(self.views)
        line = names[names.index(span.older) : names.index(span.newer) + 1]
        if self.question.parents:
            line = [span.older, span.newer]
        return Graph(span.older, zip(line[1:], line, strict=False))

    @property
    def settings(self) -> Settings:
        settings = self.lab.settings
        return replace(settings, better=None, declared=True) if self.question.classify else settings

    @property
    def sitting(self) -> str:
        return self.lab.sitting

    @property
    def out_of_time(self) -> bool:
        return self.lab.out_of_time

    @property
    def history(self) -> _NothingIsBuilt:
        return _NothingIsBuilt(self)

    set_up = repairs = history

    def guide(self, graph: Graph) -> _Guide:
        return _Guide(self)

    def asking(self, question: Question) -> ViewTester:
        return replace(self, question=question)

    def tell(self, event: Event) -> None:
        if event.kind == "note":  # The lab tells of each run itself.
            self.lab.tell(event)

    def run(self, commit: str, *, clean: bool = False) -> Observation:
        return self._restated(self.lab.run(self.views[commit]))

    def works(self, commit: str) -> bool | None:
        """The lab voids a pass for which a device was missing."""
        return None

    def evidence(self) -> list[BuildRuns]:
        return [
            BuildRuns(name, True, self.lab.key(view), tuple(map(self._restated, runs)))
            for name, view in self.views.items()
            if name in self.graph.index and (runs := self.lab.runs(view))
        ]

    def costs(self, evidence: list[BuildRuns]) -> Costs:
        """A user's program may open windows or need a hand, so a steady one is run sparingly."""
        runs = [run for each in evidence for run in each.observations]
        outcomes = [{run.symptom.passed for run in each.observations} for each in evidence]
        if {False} in outcomes and {False, True} not in outcomes:
            return Costs(1.0, _STEADY_RUN_SECONDS)
        return Costs(1.0, 0.1 + mean([run.seconds for run in runs] or [1.0]))

    def forget_runs(self) -> None:
        self.lab.forget(self.views.values())

    def forget_builds(self, commits: Collection[str]) -> None:
        self.lab.forget(self.views[commit] for commit in commits)

    def device_worked(self, conclusion: Conclusion) -> bool:
        """A wedged device fails in every view, which names no package."""
        return True

    def ask_the_application(self, good: str, bad: str) -> None:
        return None

    def _restated(self, run: Observation) -> Observation:
        return self.question.classify(run) if self.question.classify else run


@dataclass(frozen=True)
class _Guide:
    """Takes no shortcuts, since the line is in the order of suspicion already."""

    tester: ViewTester
    picker = None

    def same_faults(self, evidence: Sequence[BuildRuns]) -> Collection[tuple[Signature, Signature]]:
        return ()

    def begin(self) -> None:
        pass

    def next(self, search: Search, evidence: list[BuildRuns], costs: Costs) -> Test | Conclusion:
        step = self.tester.lab.compare_output(self.tester.question.span, evidence)
        return step or search.next(evidence, costs)

    def instead_of(
        self, test: Test, search: Search, evidence: list[BuildRuns], costs: Costs
    ) -> Test:
        return test

    def finish(self, conclusion: Conclusion) -> list[str]:
        return []


@dataclass(frozen=True)
class _NothingIsBuilt:
    """The history, set-up and repairs of views: there is no git, toolchain, stack or patch."""

    tester: Tester
    own_name = "the packages"
    allowed = is_built_here = False

    @property
    def steps(self) -> Mapping[str, Revisions]:
        return {}

    def may_undo(self, commit: str) -> list[str]:
        return []

    def ask_git(self, verdicts: Mapping[str, Verdict]) -> None:
        return None

    def differences(self, older: str, newer: str) -> list[Difference]:
        return []

    def revisions(self, commit: str) -> Revisions:
        return {"": commit}

    def over_steps(self, steps: Mapping[str, Revisions], span: Span) -> NoReturn:
        raise AssertionError("views have only one project")

    def within(self, project: str, pins: Revisions, span: Span) -> NoReturn:
        raise AssertionError("views have only one project")

    def of(self, commit: str) -> tuple[Loan, ...]:
        return ()

    def has(self, commit: str, loan: Loan) -> bool:
        return False

    def repair(self, commit: str, older_end: str | None, edges: Sequence[str] = ()) -> bool:
        return False

    def drop_needless(self, commit: str) -> bool:
        return False

    def left_out(self) -> Tester:
        return self.tester

    def shared(self, older: str, newer: str) -> Iterator[Tester]:
        return iter(())

    def replaced(self, loan: Loan, older: str, newer: str) -> Iterator[Alike]:
        return iter(())

    def carrying(self, commit: str, *, reverts: bool) -> None:
        return None
