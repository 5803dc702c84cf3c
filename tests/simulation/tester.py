"""The tester of a simulated world. `bisecting.tester` says what each member is for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random

from bisector.bisecting.question import GoodEnd, Question
from bisector.bisecting.tester import Alike, Difference, Loan
from bisector.model import BuildRuns, Observation, Status, Symptom
from bisector.search import Costs, Graph, Settings
from tests.simulation.world import (
    BROKEN,
    DOES_NOTHING,
    FAULT,
    OFFLINE,
    Changes,
    World,
)

OWN, NEEDED = "", "library"
_MOST_STEPS = 20_000


class Interrupted(Exception):
    """The user has pressed Ctrl-C."""


class Endless(Exception):
    """The search has taken far more steps than any should."""


@dataclass
class Build:
    changes: Changes
    """What really went into it, which need not be what was asked for."""
    failure: Symptom | None = None
    sitting: str = ""
    imported: bool = False
    number: int = 0
    origin: str = ""
    runs: tuple[Observation, ...] = ()


@dataclass
class Machine:
    """The store and the journal, which outlast an invocation, and the world as it is now."""

    world: World
    rng: Random
    costs: Costs
    store: dict[tuple, Build] = field(default_factory=dict)
    marks: list[BuildRuns] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)
    git_picks: bool = False
    repaired: dict[object, Loan] = field(default_factory=dict)
    """The repair that has been learnt for each defect that breaks the build."""
    commits: dict[str, None] = field(default_factory=dict)
    unconfirmed: list[Build] = field(default_factory=list)
    """The build of each failure since the last pass."""
    last_steps: dict[Changes, int] = field(default_factory=dict)
    """When each build was last run."""
    events: list[str] = field(default_factory=list)
    last_built: Changes | None = None
    last_clean: int = 0
    is_wedged: bool = False
    sitting: int = 0
    step: int = 0
    time: int = 0
    builds: int = 0

    def start(self, world):
        self.world, self.step, self.is_wedged = world, 0, False
        self.sitting += 1

    def tick(self):
        self.step += 1
        self.time += 1
        if self.step == _MOST_STEPS:
            raise Endless
        self.is_wedged |= self.step == self.world.wedges_at
        if self.step == self.world.interrupted_at:
            raise Interrupted

    def build(self, changes, *, clean):
        self.tick()
        self.builds += 1
        if clean:
            self.last_clean = self.time
        else:
            missed = self.world.build_system_misses
            changes = (changes - missed) | (self.last_built & missed)
        self.last_built = changes
        defect = self.world.defect_in(changes, BROKEN)
        failure = defect.symptom if defect else None
        if self.step in self.world.build_outage:
            failure = OFFLINE
        return Build(
            changes, failure, str(self.sitting), number=self.time, origin=str(self.last_clean)
        )

    def run(self, build):
        self.tick()
        symptom, metric = self.world.run(build.changes, self.rng)
        if self.is_wedged or self.step in self.world.run_outage:
            symptom, metric = FAULT, None
        run = Observation(symptom, self.costs.run, metric, self.time, str(self.sitting))
        build.runs += (run,)
        self.last_steps[build.changes] = self.step
        self.unconfirmed = [] if symptom.passed else [*self.unconfirmed, build]
        return run

    def drop_runs(self, build, kept=0):
        self.time += 1
        build.runs, build.number = build.runs[:kept], self.time
        self.unconfirmed = [other for other in self.unconfirmed if other is not build]


@dataclass(frozen=True)
class SimulatedTester:
    machine: Machine
    question: Question
    has_an_application: bool = False
    project: str = OWN
    pins: Mapping[str, str] = field(default_factory=dict)
    steps: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    forced_settings: Mapping[str, bool] = field(default_factory=dict)
    forced_loans: Mapping[str, tuple[Loan, ...]] = field(default_factory=dict)
    carried: tuple[Loan, ...] = ()
    may_repair: bool = True

    @property
    def world(self):
        return self.machine.world

    @property
    def sitting(self):
        return str(self.machine.sitting)

    @property
    def out_of_time(self):
        return self.world.budget is not None and self.machine.step >= self.world.budget

    @cached_property
    def graph(self):
        span, history = self.question.span, self.world.history
        if self.question.parents:
            return Graph(span.older, [[span.newer, *self.question.parents]])
        if self.steps:
            names = list(self.steps)
            return Graph(span.older, zip(names[1:], names, strict=False))
        if self.world.hides_merges and {span.older, span.newer} <= set(history.line):
            line = history.line[history.place(span.older) : history.place(span.newer) + 1]
            return Graph(span.older, zip(line[1:], line, strict=False))
        return history.graph(span.older, span.newer)

    @cached_property
    def settings(self):
        question = self.question
        return Settings(
            find_fix=question.span.find_fix,
            better="lower" if self.world.noise and not question.classify else None,
            declared=question.classify is not None,
            guess=question.good_end is GoodEnd.GUESSED,
        )

    @cached_property
    def history(self):
        return SimulatedHistory(self)

    @cached_property
    def set_up(self):
        return SimulatedSetUp(self)

    @cached_property
    def repairs(self):
        return SimulatedRepairs(self)

    def guide(self, graph):
        return SimulatedGuide(self, graph)

    def asking(self, question):
        return replace(self, question=question)

    def tell(self, event):
        self.machine.events.append(event.text)

    def run(self, commit, *, clean=False):
        build = self._built(commit, clean=clean)
        if build.failure:
            return Observation(build.failure)
        run = self.machine.run(build)
        return self.question.classify(run) if self.question.classify else run

    def works(self, commit):
        build = self._built(commit, clean=False)
        return not (build.failure or self.world.defect_in(build.changes, DOES_NOTHING))

    def evidence(self):
        span, index = self.question.span, self.graph.index
        marks = {
            mark.commit: mark
            for mark in self.machine.marks
            if mark.commit in index
            and mark.commit not in (span.older, span.newer)
            and (self.question.follows_old_marks or not mark.mark_is_old)
        }
        tested = [
            self._build_runs(commit, clean, build)
            for commit in self.machine.commits
            if commit in index and commit not in marks
            for clean, build in self._stored(commit)
        ]
        return [*tested, *marks.values()]

    def costs(self, evidence):
        return self.machine.costs

    def forget_runs(self):
        for commit in self.graph.names:
            for _, build in self._stored(commit):
                self.machine.drop_runs(build)

    def forget_builds(self, commits):
        for commit in commits:
            for clean, _ in self._stored(commit):
                del self.machine.store[self.key(commit, clean)]

    def device_worked(self, conclusion):
        """As with a recipe's `recover` command, the device works again afterwards."""
        machine = self.machine
        is_asked = conclusion.status.names_commits or conclusion.status is Status.NO_GOOD
        if not (is_asked and machine.is_wedged and machine.unconfirmed):
            return True
        machine.is_wedged = False
        for build in list(machine.unconfirmed):
            passes = [n for n, run in enumerate(build.runs, 1) if run.symptom.passed]
            machine.drop_runs(build, kept=max(passes, default=0))
        return False

    def ask_the_application(self, good, bad):
        if not self.has_an_application:
            return None
        at_good, at_bad = (self.world.has_fault(self.changes(commit)) for commit in (good, bad))
        return at_bad and not at_good, "its output was compared"

    def unrepaired_changes(self, commit):
        if commit not in self._unrepaired:
            revisions = self.set_up.revisions(commit).values()
            self._unrepaired[commit] = self.world.changes_of(revisions, self.forced_settings)
        return self._unrepaired[commit]

    @cached_property
    def _unrepaired(self):
        return {}

    def changes(self, commit):
        changes = self.unrepaired_changes(commit)
        for loan in self.repairs.of(commit):
            changes = changes - {loan.lender} if loan.reverts else changes | {loan.lender}
        return changes

    def key(self, commit, clean):
        return (
            self.unrepaired_changes(commit),
            self.repairs.of(commit),
            self.world.build_script,
            clean,
        )

    def _stored(self, commit):
        *key, _ = self.key(commit, True)
        builds = [(clean, self.machine.store.get((*key, clean))) for clean in (True, False)]
        return [(clean, build) for clean, build in builds if build]

    def _built(self, commit, *, clean):
        machine = self.machine
        machine.commits[commit] = None
        for is_clean, build in self._stored(commit):
            if is_clean or not clean:
                return build
        clean = clean or machine.last_built is None
        build = machine.build(self.changes(commit), clean=clean)
        if build.failure and not clean:
            return self._built(commit, clean=True)
        machine.store[self.key(commit, clean)] = build
        return build

    def _build_runs(self, commit, clean, build):
        runs, classify = build.runs, self.question.classify
        if build.failure:
            runs = (Observation(build.failure, sitting=build.sitting),)
        elif classify:
            runs = tuple(map(classify, runs))
        return BuildRuns(
            commit, clean, str(build.number), runs, imported=build.imported, origin=build.origin
        )


class SimulatedGuide:
    def __init__(self, tester, graph):
        self._weights = {
            c: weight for c, weight in tester.machine.weights.items() if c in graph.index
        }
        git_picks = tester.machine.git_picks and not (tester.question.parents or tester.steps)
        self.picker = tester.history.pick if git_picks else None

    def same_faults(self, evidence):
        return ()

    def begin(self):
        pass

    def next(self, search, evidence, costs):
        if self._weights:
            search.weigh(self._weights)
            self._weights = {}
        return search.next(evidence, costs)

    def instead_of(self, test, search, evidence, costs):
        return test

    def finish(self, conclusion):
        return []


class SimulatedHistory:
    def __init__(self, tester):
        self._tester = tester
        self._history = tester.world.history

    def may_undo(self, commit):
        later = self._tester.world.announced.get(commit)
        return [later] if later else []

    def ask_git(self, verdicts):
        if self._tester.steps:
            return None
        left = self._left(verdicts)
        return left[0] if len(left) == 1 else "no commit"

    def pick(self, verdicts):
        untested = [commit for commit in self._left(verdicts) if commit not in verdicts]
        return untested[len(untested) // 2] if untested else None

    def _left(self, verdicts):
        span, changes = self._tester.question.span, self._history.changes
        left = changes[span.newer]
        for commit, verdict in verdicts.items():
            if verdict != "skip":
                has_the_change = (verdict == "bad") != span.find_fix
                left = left & changes[commit] if has_the_change else left - changes[commit]
        return [commit for commit in self._history.parents if commit in left]


class SimulatedSetUp:
    own_name = "driver"
    is_built_here = True

    def __init__(self, tester):
        self._tester = tester
        self.steps = tester.steps

    def differences(self, older, newer):
        tester = self._tester
        before, after = tester.unrepaired_changes(older), tester.unrepaired_changes(newer)
        found = []
        for setting in tester.world.settings:
            name = setting.name
            if (name in before) != (name in after):
                ways = [
                    Alike(
                        replace(
                            tester, forced_settings={**tester.forced_settings, name: is_newers}
                        ),
                        "the newer one" if is_newers else "the older one",
                        is_newers,
                    )
                    for is_newers in (True, False)
                    if setting.can_be_swapped
                ]
                found.append(
                    Difference(name, "from old to new", ways, setting.belongs_to_the_commit)
                )
        return found

    def revisions(self, commit):
        tester = self._tester
        if tester.steps:
            return tester.steps[commit]
        if tester.project == NEEDED:
            return {NEEDED: commit, OWN: tester.pins[OWN]}
        return {NEEDED: tester.pins.get(NEEDED) or tester.world.needed_by(commit), OWN: commit}

    def over_steps(self, steps, span):
        return self._along(span, steps=steps)

    def within(self, project, pins, span):
        return self._along(span, project=project, pins=pins)

    def _along(self, span, **axis):
        tester = self._tester
        question = Question(span, classify=tester.question.classify)
        return SimulatedTester(tester.machine, question, tester.has_an_application, **axis)


class SimulatedRepairs:
    """A repair lends the whole of a commit's change, and so whatever fault that has."""

    def __init__(self, tester):
        self._tester = tester
        self._world = tester.world
        self.allowed = tester.may_repair and not tester.steps and tester.project == OWN

    def of(self, commit):
        tester = self._tester
        if commit in tester.forced_loans:
            return tester.forced_loans[commit]
        if not (self.allowed and (tester.carried or tester.machine.repaired)):
            return ()
        changes = tester.unrepaired_changes(commit)
        learnt = [loan for defect, loan in tester.machine.repaired.items() if defect.is_in(changes)]
        carried = [loan for loan in tester.carried if (loan.lender in changes) == loan.reverts]
        return tuple(dict.fromkeys([*learnt, *carried]))

    def has(self, commit, loan):
        return (loan.lender in self._tester.changes(commit)) != loan.reverts

    def repair(self, commit, older_end, edges=()):
        tester, repaired = self._tester, self._tester.machine.repaired
        defect = self._world.defect_in(tester.changes(commit), BROKEN)
        if defect is None or defect in repaired or commit in tester.forced_loans:
            return False
        if self._world.repairs == "fix" and defect.off:
            repaired[defect] = Loan(defect.off, False, defect.off)
        elif self._world.repairs == "revert" and older_end:
            repaired[defect] = Loan(defect.on, True, f"revert of {defect.on}")
        return defect in repaired

    def drop_needless(self, commit):
        return False

    def left_out(self):
        return replace(self._tester, may_repair=False, carried=())

    def shared(self, older, newer):
        for commit in (older, newer):
            if self.of(commit) and self._world.patches_apply:
                yield self._with_exactly(self.of(commit), older, newer)

    def replaced(self, loan, older, newer):
        others = [other for other in self.of(newer) if other != loan]
        for defect in self._world.defects:
            if defect.symptom == BROKEN and defect.off == loan.lender and self._world.patches_apply:
                revert = Loan(defect.on, True, f"revert of {defect.on}")
                yield Alike(self._with_exactly((*others, revert), older, newer), defect.on, False)

    def carrying(self, commit, *, reverts):
        tester, loan = self._tester, Loan(commit, reverts, f"carried {commit}")
        if not (self.allowed and self._world.patches_apply) or loan in tester.carried:
            return None
        return replace(tester, carried=(*tester.carried, loan))

    def _with_exactly(self, loans, *commits):
        return replace(self._tester, forced_loans=dict.fromkeys(commits, loans), carried=())
