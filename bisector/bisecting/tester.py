"""All that the deciding code may ask of the world. There is a real tester, and a simulated one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from bisector.bisecting.question import Question
from bisector.errors import SetupError
from bisector.model import BuildRuns, Event, Observation, Signature, Verdict
from bisector.search import Conclusion, Costs, Graph, Picker, Search, Settings, Test
from bisector.span import Span

Revisions = Mapping[str, str]
"""A commit for each project of a stack, in the order of building. The recipe's own has no name."""


class OutdatedRuns(SetupError):
    """A build that passed in an earlier invocation fails, and nothing says that the device does."""


class Tester(Protocol):
    """Builds the commits of one question, runs its probe on them, and remembers what it saw."""

    @property
    def question(self) -> Question: ...

    @property
    def graph(self) -> Graph: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def sitting(self) -> str:
        """The name that this invocation gives its runs and its failed builds."""

    @property
    def out_of_time(self) -> bool: ...

    @property
    def history(self) -> History: ...

    @property
    def set_up(self) -> SetUp: ...

    @property
    def repairs(self) -> Repairs: ...

    def asking(self, question: Question) -> Tester:
        """Give a tester for another question about the same builds and the same probe."""

    def tell(self, event: Event) -> None: ...

    def run(self, commit: str, *, clean: bool = False) -> Observation:
        """Run the probe once more, and build first if need be. Raises OutdatedRuns."""

    def works(self, commit: str) -> bool | None:
        """Run the sanity probe on the commit's build. Gives None if there is no such probe."""

    def evidence(self) -> list[BuildRuns]:
        """List the stored builds that still hold, with their runs, and the marks."""

    def costs(self, evidence: list[BuildRuns]) -> Costs: ...

    def forget_runs(self) -> None: ...

    def forget_builds(self, commits: Collection[str]) -> None: ...

    def device_worked(self, conclusion: Conclusion) -> bool:
        """Return False if the last failures were a wedged device's. They are dropped then."""

    def ask_the_application(self, good: str, bad: str) -> tuple[bool, str] | None:
        """If the probe replays an application, say whether that differs here too, and how."""

    def guide(self, graph: Graph) -> Guide: ...


class Guide(Protocol):
    """The shortcuts of one search. They choose what is tried next, and decide nothing."""

    @property
    def picker(self) -> Picker | None: ...

    def same_faults(self, evidence: Sequence[BuildRuns]) -> Collection[tuple[Signature, Signature]]:
        """Pair failures of the bad end with other failures that are the same fault."""

    def begin(self) -> None:
        """Get ready for the first test. Raises InputError if an end cannot be built here."""

    def next(self, search: Search, evidence: list[BuildRuns], costs: Costs) -> Test | Conclusion:
        """Give the search what is known beforehand, and ask it for its next step."""

    def instead_of(
        self, test: Test, search: Search, evidence: list[BuildRuns], costs: Costs
    ) -> Test | None:
        """Where several builds run at once, give a test that is ready, or None to look again."""

    def finish(self, conclusion: Conclusion) -> list[str]:
        """Stop what is still under way, and give notes for the result."""


class History(Protocol):
    """What git knows beyond the graph."""

    def may_undo(self, commit: str) -> list[str]:
        """List the later commits of the range that look as if they take this one back."""

    def ask_git(self, verdicts: Mapping[str, Verdict]) -> str | None:
        """Give the commit that `git bisect` names, or what it said. With no git, give None."""


class Alike(NamedTuple):
    """A way to build two commits with one setting."""

    tester: Tester
    setting: str
    is_the_newers: bool


class Difference(NamedTuple):
    """A setting that is not the same for the builds of two commits."""

    name: str
    change: str
    ways: Sequence[Alike]
    belongs_to_the_commit: bool = False
    """If neither commit builds with the other's, the newer one needs it, and answers for it."""


class SetUp(Protocol):
    """What goes into a build besides the commit."""

    @property
    def is_built_here(self) -> bool:
        """It is false for releases, which are only unpacked."""

    @property
    def own_name(self) -> str:
        """The name of the recipe's own project."""

    @property
    def steps(self) -> Mapping[str, Revisions]:
        """If the search is over mixes of a stack's projects: the mix that each name stands for."""

    def differences(self, older: str, newer: str) -> list[Difference]: ...

    def revisions(self, commit: str) -> Revisions: ...

    def over_steps(self, steps: Mapping[str, Revisions], span: Span) -> Tester: ...

    def within(self, project: str, pins: Revisions, span: Span) -> Tester:
        """Give a tester for one project's commits, with the others pinned."""


class Loan(NamedTuple):
    """Part of another commit, or of its revert, that a commit is built with."""

    lender: str
    reverts: bool
    name: str


class Repairs(Protocol):
    """Patches from the project's own history that make a commit build, or work."""

    @property
    def allowed(self) -> bool: ...

    def of(self, commit: str) -> tuple[Loan, ...]: ...

    def has(self, commit: str, loan: Loan) -> bool:
        """Say whether the commit is built with this change, as a repair or as its own."""

    def repair(self, commit: str, older_end: str | None, edges: Sequence[str] = ()) -> bool:
        """Try to make a failed commit build, and say whether it does now."""

    def drop_needless(self, commit: str) -> bool:
        """If the commit builds without the repairs that were guessed for it, drop them."""

    def left_out(self) -> Tester: ...

    def shared(self, older: str, newer: str) -> Iterator[Tester]:
        """Yield the ways to build both commits with the repairs of one."""

    def replaced(self, loan: Loan, older: str, newer: str) -> Iterator[Alike]:
        """Yield ways to build both without the loan. Each setting is a commit that is reverted."""

    def carrying(self, commit: str, *, reverts: bool) -> Tester | None:
        """Give this commit's change to the older commits, or its revert to the newer ones."""
