"""Find the fewest packages that have to be put back for the program to work.

Single runs propose a set. The gate then has to find that the program works with that set put back,
and fails as installed and with any one of its packages left new. If it does not, as with a fault
that comes and goes, every step is made again through the gate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bisector.bisecting.gate import Answer
from bisector.bisecting.search_run import BudgetSpent
from bisector.bisecting.upgrades.lab import Lab, View
from bisector.bisecting.upgrades.tester import search_line
from bisector.model import Status

PutBack = Callable[[Sequence[str]], View]
"""Gives the view in which these packages are put back, with whatever has to move with them."""


@dataclass(frozen=True)
class Cure:
    """A view in which the program works, and the gate's answer that shows it."""

    view: View
    guilty: tuple[tuple[str, ...], ...]
    """Each is packages that only move together. The view's others are what these need."""
    answer: Answer


@dataclass(frozen=True)
class GuiltySet:
    """One search among some suspects. Its methods raise BudgetSpent."""

    lab: Lab
    put_back: PutBack
    quick: bool
    """One run of a view is enough to steer by."""

    def cures(self, view: View) -> bool:
        if not view:
            return False
        if not self.quick:
            return search_line(self.lab, [view, {}]).good is not None
        if not self.lab.runs(view) and self.lab.out_of_time:
            raise BudgetSpent
        runs = self.lab.runs(view) or [self.lab.run(view)]
        return runs[-1].symptom.passed

    def find(self, suspects: Sequence[str]) -> Cure | None:
        """Search the suspects, which together cure it. The likeliest come first."""
        needed: list[str] = []
        suspects = self._needs_first(suspects)
        while not self.cures(self.put_back(needed)):
            found = self._last_needed(needed, suspects)
            if not found:
                return None
            needed += found
            suspects = suspects[: suspects.index(found[0])]
        return self._confirmed(needed)

    def _needs_first(self, suspects: Sequence[str]) -> list[str]:
        """Put what a package brings along before it, so that this is first tried alone."""
        ordered: dict[str, None] = {}
        for name in suspects:
            if name not in ordered:
                moved = sorted(self.put_back([name]), key=lambda other: len(self.put_back([other])))
                ordered |= dict.fromkeys(moved)
        return list(ordered)

    def _last_needed(self, needed: list[str], suspects: list[str]) -> list[str]:
        """Put back ever more suspects, and give the one with which the program comes to work.

        There are several if the views between them fail in another way.
        """
        added: list[str] = []
        views = [self.put_back(needed)]
        for name in suspects:
            if name not in views[-1] and (view := self.put_back([*needed, *added, name])):
                added.append(name)
                views.append(view)
        if not added:
            return []
        fails, works = 0, len(added)
        if not self.quick:
            _, good, bad = search_line(self.lab, views[::-1])
            return [] if good is None or bad is None else added[works - bad : works - good]
        while works - fails > 1:
            middle = fails + max((works - fails) // 3, 1) if not fails else (fails + works) // 2
            fails, works = (fails, middle) if self.cures(views[middle]) else (middle, works)
        return [added[works - 1]]

    def _confirmed(self, needed: list[str]) -> Cure | None:
        view = self.put_back(needed)
        groups = {name: self._moving_with(name) for name in needed}
        bare = {name: view[name] for group in groups.values() for name in group}
        if bare != view and self.cures(bare):
            view = bare
        answer, good, _ = search_line(self.lab, [view, {}])
        if good is None:
            return None
        guilty = []
        for name, group in groups.items() if len(groups) > 1 else ():
            without = {other: version for other, version in view.items() if other not in group}
            trial = search_line(self.lab, [view, without])
            symptom = trial.answer.conclusion.symptom
            if trial.answer.conclusion.status is Status.NOT_REPRODUCED:
                return self._confirmed([other for other in needed if other != name])
            if trial.good is None or symptom is None:
                return None
            if answer.conclusion.shows(symptom) or self.lab.settings.better:
                guilty.append(group)
        return Cure(view, tuple(guilty or groups.values()), answer)

    def _moving_with(self, name: str) -> tuple[str, ...]:
        return tuple(other for other in self.put_back([name]) if name in self.put_back([other]))
