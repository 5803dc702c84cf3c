"""Play one simulated search from a number, and judge its ending by what is true."""

from contextlib import suppress
from dataclasses import dataclass
from random import Random
from unittest import mock

from bisector.bisecting import gate
from bisector.bisecting.gate import Answer
from bisector.bisecting.question import Question
from bisector.model import Status
from bisector.search import Costs
from tests.simulation.disturbances import (
    DISTURBANCES,
    budget_runs_out,
    flaky_fault,
    flaky_on_both_sides,
    nothing,
    slowdown,
    stray_crashes,
)
from tests.simulation.entrances import ENTRANCES, SHORTCUTS, report_after_an_interrupt
from tests.simulation.tester import Interrupted, Machine, SimulatedTester
from tests.simulation.world import BROKEN, CRASH, World, new_world

CROSSINGS = len(ENTRANCES) * len(SHORTCUTS) * len(DISTURBANCES)
"""So many numbers in a row cross every entrance and every shortcut with every disturbance."""
_NOT_AMONG_THREE = (
    nothing,
    budget_runs_out,
    flaky_fault,
    flaky_on_both_sides,
    stray_crashes,
    slowdown,
)


@dataclass(frozen=True)
class Played:
    names: tuple[str, ...]
    """The entrance, the shortcut and the disturbances."""
    machine: Machine
    answer: Answer

    @property
    def world(self) -> World:
        return self.machine.world

    @property
    def outcome(self):
        """`right` names the guilty, `wrong` excludes them, and `silent` does neither."""
        conclusion, world = self.answer.conclusion, self.world
        tester, span = self.answer.tester, self.answer.tester.question.span
        older, newer = map(tester.unrepaired_changes, (span.older, span.newer))
        if world.hides_merges and conclusion.status is Status.RANGE:
            return "silent"  # That fault is only there for git, which confirms single commits.
        if conclusion.status.names_commits:
            # The answer may be about a part of the range, and still has to hold at the newer end.
            at_the_end = newer | world.history.changes[world.span.newer]
            guilty = world.guilty(conclusion.symptom, older, at_the_end)
            if self.names[0] == "reproduce":  # A report may well be about a fault that is mended.
                guilty |= world.guilty(conclusion.symptom, older, newer)
            guilty |= world.undone_out_of_sight()
            if conclusion.status is Status.RANGE:  # It may have the commit where a setting changes.
                guilty |= {setting.since for setting in world.settings if setting.name in guilty}
            if any(loan.lender in guilty for loan in tester.repairs.of(span.older)):
                guilty |= world.cause.needs  # No build can have these without the lender.
            return "right" if guilty.intersection(conclusion.candidates) else "wrong"
        good, bad = (newer, older) if span.find_fix else (older, newer)
        is_hidden = world.defect_in(good, BROKEN, CRASH) or world.defect_in(bad, BROKEN, CRASH)
        faults = [world.has_fault(end, in_replay=True) for end in (good, bad)]
        # Nobody can tell a fault at the good end from an outage that covers its last build or run.
        last = [self.machine.last_steps.get(tester.changes(span.good)), self.machine.step]
        outages = {*world.run_outage, *world.build_outage}
        is_excused = is_hidden or outages.intersection(last)
        if conclusion.status.ends_agree and faults == [False, True] and not is_excused:
            return "wrong"
        return "silent"

    def __str__(self):
        world, conclusion = self.world, self.answer.conclusion
        facts = {name: value for name, value in vars(world).items() if value and name != "history"}
        return "\n".join(
            [
                *self.machine.events,
                " ".join(self.names),
                f"line: {' '.join(world.history.line)}",
                *(f"{name}: {value}" for name, value in facts.items()),
                f"{conclusion.status} {conclusion.candidates} {conclusion.symptom}",
                str(conclusion.reason),
                *self.answer.checks,
            ]
        )


def play(number, seed=0):
    """After the first round of crossings, each search has a second disturbance."""
    rng = Random(f"{seed}:{number}")
    rest, entrance = divmod(number, len(ENTRANCES))
    rest, shortcut = divmod(rest, len(SHORTCUTS))
    lap, first = divmod(rest, len(DISTURBANCES))
    second = rng.randrange(len(DISTURBANCES)) if lap else first
    disturbances = [DISTURBANCES[n] for n in sorted({first, second})]
    return play_with(ENTRANCES[entrance], SHORTCUTS[shortcut], disturbances, rng)


def play_three(number):
    """Give a steady probe three disturbances. Those that only cut a search short are left out."""
    rng = Random(f"t{number}")
    steady = [each for each in DISTURBANCES if each not in _NOT_AMONG_THREE]
    disturbances = sorted(rng.sample(steady, 3), key=DISTURBANCES.index)
    entrances = [each for each in ENTRANCES if each is not report_after_an_interrupt]
    return play_with(rng.choice(entrances), rng.choice(SHORTCUTS), disturbances, rng)


def play_with(entrance, shortcut, disturbances, rng):
    world = new_world(rng, find_fix=rng.random() < 0.2)
    for disturb in disturbances:
        disturb(world, rng)
    machine = Machine(world, rng, Costs(60, rng.choice([10, 40])))
    shortcut(SimulatedTester(machine, Question(world.span)), rng)
    for earlier_state in world.earlier_states:
        machine.start(earlier_state(world))
        with suppress(Interrupted):
            ENTRANCES[0](SimulatedTester(machine, Question(world.span)), rng)
        machine.events.append("--- a new invocation")
    machine.start(world)
    answer = entrance(SimulatedTester(machine, Question(world.span)), rng)
    names = tuple(each.__name__ for each in (entrance, shortcut, *disturbances))
    return Played(names, machine, answer)


def without(check):
    """Take one check out of the gate, for the length of a `with` block."""
    lists = {
        name: tuple(other for other in getattr(gate, name) if other is not check)
        for name in ("CHECKS", "CHECKS_OF_A_COMPARISON")
    }
    return mock.patch.multiple(gate, **lists)
