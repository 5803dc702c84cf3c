"""A submodule or a manifest pins a project that the outer search does not see."""

from collections import Counter
from dataclasses import replace
from random import Random

from bisector.bisecting import gate
from bisector.bisecting.checks.one_project import one_project_moved
from bisector.bisecting.pins import answer_behind_a_pin
from bisector.model import Status
from tests.simulation.disturbances import DISTURBANCES, fault_in_a_needed_project
from tests.simulation.entrances import SHORTCUTS
from tests.simulation.play import play_with, without
from tests.simulation.tester import NEEDED, OWN


def behind_a_pin(tester, rng):
    with without(one_project_moved):
        outer = gate.answer(tester)
    if outer.conclusion.status is not Status.FOUND:
        return outer
    (culprit,), world = outer.conclusion.candidates, tester.world
    parent = world.history.parents[culprit][0]
    span = replace(world.span, older=world.needed_by(parent), newer=world.needed_by(culprit))
    bases = (parent, culprit) if span.older != span.newer else ()
    ways = (tester.set_up.within(NEEDED, {OWN: base}, span) for base in bases)
    return answer_behind_a_pin(outer, ways) or outer


def pin_moves_and_is_innocent(world, rng):
    world.pace = 2


def inner_outcomes(kind):
    """Count how the searches end that have gone on into the pinned project."""
    outcomes = Counter()
    for number, disturbance in enumerate(DISTURBANCES * 2):
        both = sorted({kind, disturbance}, key=[*DISTURBANCES, pin_moves_and_is_innocent].index)
        played = play_with(behind_a_pin, SHORTCUTS[number % 4], both, Random(number))
        outcomes[played.outcome if played.answer.tester.project == NEEDED else "outer"] += 1
    return outcomes


def test_a_fault_behind_a_pin_is_traced_to_the_inner_commit():
    outcomes = inner_outcomes(fault_in_a_needed_project)
    assert outcomes["wrong"] == 0
    assert outcomes["right"] > outcomes.total() / 2


def test_an_innocent_pin_is_not_blamed():
    assert inner_outcomes(pin_moves_and_is_innocent)["wrong"] == 0
