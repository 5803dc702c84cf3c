"""Repair the builds of one search, and give testers in which commits have other repairs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from bisector.bisecting.tester import Alike, Loan
from bisector.building.repairs import Carried, Repair, already_has, repaired_tree
from bisector.history import Clone
from bisector.repairs.repairer import Repairer

if TYPE_CHECKING:
    from bisector.testing.real_tester import RealTester


class LentPatches:
    """`bisecting.tester.Repairs` says what each member is for."""

    def __init__(self, tester: RealTester) -> None:
        self._tester = tester
        self._builds = tester.builds
        self._repairer = Repairer(tester.space, tester.builds)
        self._by_loan: dict[Loan, Repair] = {}
        self.allowed = tester.builds.may_repair and isinstance(tester.builds.history, Clone)

    @property
    def _clone(self) -> Clone:
        assert isinstance(self._builds.history, Clone)
        return self._builds.history

    def of(self, commit: str) -> tuple[Loan, ...]:
        repairs = self._builds.repairs_of(commit)
        loans = {Loan(each.commit, each.reverts, each.name): each for each in repairs}
        self._by_loan |= loans
        return tuple(loans)

    def has(self, commit: str, loan: Loan) -> bool:
        return loan in self.of(commit) or already_has(self._clone, commit, self._by_loan[loan])

    def repair(self, commit: str, older_end: str | None, edges: Sequence[str] = ()) -> bool:
        builds_now = self._repairer.repair(commit, older_end=older_end, edges=edges)
        if builds_now:
            self._forget_the_outputs_of(commit)
        return builds_now

    def drop_needless(self, commit: str) -> bool:
        if not (self._builds.build_repairs(commit) and self._repairer.builds_unrepaired(commit)):
            return False
        self._forget_the_outputs_of(commit)
        return True

    def left_out(self) -> RealTester:
        return self._tester.with_builds(self._builds.unrepaired())

    def shared(self, older: str, newer: str) -> Iterator[RealTester]:
        for one, other in ((older, newer), (newer, older)):
            repairs = self._builds.repairs_of(one)
            if repairs and repaired_tree(self._clone, other, repairs):
                yield self._with_exactly(repairs, older, newer)

    def replaced(self, loan: Loan, older: str, newer: str) -> Iterator[Alike]:
        lent = self._by_loan[loan]
        others = [repair for repair in self._builds.repairs_of(newer) if repair != lent]
        for revert in self._repairer.reverts_instead_of(lent, older):
            repairs = [*others, revert]
            if all(repaired_tree(self._clone, commit, repairs) for commit in (older, newer)):
                tester = self._with_exactly(repairs, older, newer)
                if not tester.space.built(tester.builds, newer, clean=True).failure:
                    yield Alike(tester, revert.commit, is_the_newers=False)

    def carrying(self, commit: str, *, reverts: bool) -> RealTester | None:
        carried = Carried(commit, reverts)
        if not self.allowed or carried in self._builds.carried:
            return None
        builds = replace(self._builds, carried=(*self._builds.carried, carried))
        conditions = replace(self._tester.conditions, builds=builds)
        if conditions.reference:  # Its outputs may be those of a driver that does not work.
            conditions = conditions.compared_with(conditions.reference.commit)
        return replace(self._tester, conditions=conditions)

    def _forget_the_outputs_of(self, commit: str) -> None:
        """The commit has another build now, so a reference that came from it is out of date."""
        reference = self._tester.conditions.reference
        if reference and commit == reference.commit:
            reference.forget()

    def _with_exactly(self, repairs: Sequence[Repair], *commits: str) -> RealTester:
        forced = dict.fromkeys(commits, tuple(repairs))
        return self._tester.with_builds(replace(self._builds, forced_repairs=forced, carried=()))
