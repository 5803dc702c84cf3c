"""What is true of a simulated driver. The deciding code never sees this, but only a tester.

A build is a set of *changes*: the commits that went into it, and the names of its settings.
A defect is in every build that has certain changes, until it gets the one that mends it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from bisector.model import Kind, Symptom
from bisector.search import Graph
from bisector.span import Span

PASS = Symptom(Kind.PASS)
FAULT = Symptom(Kind.FAILED, message="wrong result")
CRASH = Symptom(Kind.CRASH, code="SIGSEGV")
BROKEN = Symptom(Kind.BUILD_FAILED, message="does not compile")
UNLINKED = Symptom(Kind.BUILD_FAILED, message="does not link")
OFFLINE = Symptom(Kind.BUILD_FAILED, message="download failed")
DOES_NOTHING = Symptom(Kind.WRONG_RESULT, message="only the sanity probe sees this")

Changes = frozenset[str]
ROOT = "c0"


@dataclass(frozen=True)
class Defect:
    on: str
    off: str | None = None
    symptom: Symptom = FAULT
    rate: float = 1.0
    needs: Changes = frozenset()
    """Earlier changes, which are harmless until `on` comes."""

    def is_in(self, build):
        return self.on in build and self.needs <= build and self.off not in build


@dataclass(frozen=True)
class Setting:
    """Builds have this setting from one commit on."""

    name: str
    since: str
    belongs_to_the_commit: bool = False
    can_be_swapped: bool = True


class History:
    """Commits `c0`, `c1` and so on, and those of a project that they need: `d0`, `d1`."""

    def __init__(self, rng: Random, length: int, merges: bool):
        self.parents = {ROOT: ()}
        self.line = [ROOT]
        """The first parents, oldest first."""
        while len(self.line) < length:
            parents = [self.line[-1]]
            if merges and len(self.line) > 3 and rng.random() < 0.25:
                side = rng.choice(self.line[-3:])
                for _ in range(rng.randint(1, 3)):
                    side = self._add(side)
                parents.append(side)
            self.line.append(self._add(*parents))
        self.needed = [f"d{n}" for n in range(length)]
        for n, name in enumerate(self.needed):
            self.parents[name] = (self.needed[n - 1],) if n else ()
        self.changes = {}
        for name, parents in self.parents.items():
            self.changes[name] = frozenset([name]).union(*map(self.changes.get, parents))

    def _add(self, *parents):
        name = f"c{len(self.parents)}"
        self.parents[name] = parents
        return name

    def between(self, older, newer):
        inside = self.changes[newer] - self.changes[older]
        return [name for name in self.parents if name in inside]

    def graph(self, older, newer):
        return Graph(older, [[name, *self.parents[name]] for name in self.between(older, newer)])

    def place(self, commit):
        """Give the place on the line at which the commit came in."""
        return next(n for n, name in enumerate(self.line) if commit in self.changes[name])


@dataclass
class World:
    history: History
    span: Span
    cause: Defect
    """What the search should find. In a search for a fix, the probe fails *without* it."""
    earlier_causes: list[Defect] = field(default_factory=list)
    """They did the same as the cause, and were undone before it came."""
    defects: list[Defect] = field(default_factory=list)
    """All else that is wrong with some builds."""
    settings: list[Setting] = field(default_factory=list)
    announced: dict[str, str] = field(default_factory=dict)
    """For a commit, the later one whose message says that it reverts it."""
    tempting: list[str] = field(default_factory=list)
    """Innocent commits that a shortcut may well point to."""
    pace: int = 0
    """If not 0, the needed project moves on by so many commits at every so many own ones."""
    rate: float = 1.0
    background: float = 0.0
    """How often a good build shows the fault."""
    noise: float = 0.0
    """If not 0, the fault is a slowdown, and runs vary by this share."""
    repairs: str | None = None
    """How broken builds can be repaired: with the `fix`, or with a `revert`."""
    patches_apply: bool = True
    build_system_misses: Changes = frozenset()
    build_script: int = 0
    """Counts the edits that the store can see."""
    build_outage: range = range(0)
    run_outage: range = range(0)
    wedges_at: int | None = None
    """These three are in steps: each build and each run is one."""
    interrupted_at: int | None = None
    budget: int | None = None
    replay_only: Defect | None = None
    """A change that a captured launch shows, and that the application does not mind."""
    hides_merges: bool = False
    earlier_states: list[Callable[[World], World]] = field(default_factory=list)
    """Each turns this world into the one in which the work directory was used before."""

    @property
    def is_steady(self):
        rates = [self.rate, *(defect.rate for defect in self.defects)]
        return min(rates) == 1 and not (self.background or self.noise)

    def needed_by(self, commit):
        place = self.history.place(commit)
        return self.history.needed[place - place % self.pace if self.pace else 0]

    def changes_of(self, revisions, forced=None):
        """Give the changes of a build of these commits, with no repairs."""
        changes = frozenset().union(*map(self.history.changes.get, revisions))
        has = {setting.name: setting.since in changes for setting in self.settings} | (forced or {})
        return changes | {name for name in has if has[name]}

    def defect_in(self, build, *symptoms):
        kinds = [symptom.kind for symptom in symptoms]
        found = (each for each in self.defects if each.symptom.kind in kinds and each.is_in(build))
        return next(found, None)

    def has_fault(self, build, *, in_replay=False):
        causes = [self.cause, *self.earlier_causes]
        if in_replay and self.replay_only:
            causes.append(self.replay_only)
        has_the_change = any(cause.is_in(build) for cause in causes)
        return has_the_change != self.span.find_fix and not self.defect_in(build, DOES_NOTHING)

    def run(self, build, rng):
        """Give the outcome of one run of the probe, and its metric."""
        for defect in self.defects:
            if defect.symptom == CRASH and defect.is_in(build) and rng.random() < defect.rate:
                return CRASH, None
        has_fault = self.has_fault(build, in_replay=True)
        if self.noise:
            return PASS, (130 if has_fault else 100) * rng.gauss(1, self.noise)
        return FAULT if rng.random() < (self.rate if has_fault else self.background) else PASS, None

    def undone_out_of_sight(self):
        """List the earlier causes that were gone only in commits which cannot be built."""
        line = self.history.line[: self.history.place(self.span.newer) + 1]
        builds = [self.changes_of([commit]) for commit in line]
        working = [build for build in builds if not self.defect_in(build, BROKEN)]
        return {
            cause.on
            for cause in self.earlier_causes
            if not any(cause.off in build for build in working)
        }

    def guilty(self, symptom, older, newer):
        """List the changes that a search for this symptom between two builds may name."""
        if symptom.kind in (FAULT.kind, Kind.SLOW):
            return {each.on for each in (self.cause, *self.earlier_causes) if each.is_in(newer)}
        alike = [defect for defect in self.defects if defect.symptom == symptom]
        if self.span.find_fix:
            # Two breaks with one message may follow each other without a gap.
            return {each.off for each in alike if each.off in newer and each.off not in older}
        guilty = {defect.on for defect in alike if defect.is_in(newer)}
        changes = self.history.changes
        for defect in sorted(alike, key=lambda each: -len(changes[each.on])):
            if defect.off and guilty & changes[defect.off]:  # The build has not worked since.
                guilty.add(defect.on)
        return guilty


def new_world(rng, *, find_fix=False):
    """Make a history with one culprit. It has two commits before the range, and two after it."""
    history = History(rng, rng.randint(14, 28), merges=rng.random() < 0.3)
    span = Span(history.line[2], history.line[-3], find_fix)
    return World(history, span, Defect(rng.choice(history.between(span.older, span.newer))))
