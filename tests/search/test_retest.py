from itertools import count, cycle
from random import Random

import pytest

from bisector.errors import CannotError
from bisector.model import Kind, Observation, Symptom
from bisector.search.retest import Retest, verdict_of, wait_for_failure

PASS = Symptom(Kind.PASS)
FAULT = Symptom(Kind.FAILED, message="wrong sum")
OTHER_MESSAGE = Symptom(Kind.FAILED, message="no such file")
CRASH = Symptom(Kind.CRASH, code="SIGILL")
BROKEN = Symptom(Kind.BUILD_FAILED, message="undeclared name")


def side(*symptoms, seconds=0.0):
    """Give a side whose runs end in these ways, round and round."""
    endings = cycle(symptoms)
    return lambda: Observation(next(endings), seconds)


@pytest.mark.parametrize(
    ("ending", "has_fault", "runs"),
    [
        (FAULT, True, 1),
        (PASS, False, 3),
        (CRASH, None, 1),
        (OTHER_MESSAGE, None, 1),
        (BROKEN, None, 1),
    ],
)
def test_a_steady_fault_takes_few_runs(ending, has_fault, runs):
    tested = Retest(FAULT, side(FAULT), 0.995).test(side(ending))
    assert (tested.has_fault, len(tested.runs), tested.example.symptom) == (has_fault, runs, ending)


def test_a_flaky_fault_is_missed_no_more_often_than_the_confidence_allows():
    rng = Random(0)

    def flaky():
        return Observation(FAULT if rng.random() < 0.2 else PASS)

    answers = [Retest(FAULT, flaky, 0.99).test(flaky).has_fault for _ in range(500)]
    assert answers.count(False) <= 5


def test_a_known_rate_spares_the_bad_side_its_runs():
    retest = Retest(FAULT, lambda: pytest.fail("the bad side ran"), 0.995, failed_before=(2, 10))
    tested = retest.test(side(PASS))
    assert (tested.has_fault, len(tested.runs)) == (False, 36)


def test_a_pass_means_nothing_once_the_bad_side_passes_too():
    with pytest.raises(CannotError, match="no longer shows the symptom, in 60 runs"):
        Retest(FAULT, side(PASS), 0.995).test(side(PASS))


@pytest.mark.parametrize("passes_between", [0, 9])
def test_another_message_is_the_fault_if_the_bad_sides_messages_vary(passes_between):
    failures = [Symptom(Kind.FAILED, message=word) for word in ("a", "b", FAULT.message)]
    endings = [each for failure in failures for each in [failure, *[PASS] * passes_between]]
    assert Retest(FAULT, side(*endings), 0.995).test(side(OTHER_MESSAGE)).has_fault is True
    retest = Retest(FAULT, side(*endings), 0.995, unrelated=(OTHER_MESSAGE,), failed_before=(1, 9))
    assert retest.test(side(OTHER_MESSAGE)).has_fault is None


def test_only_a_known_unrelated_failure_may_come_between_the_passes():
    assert Retest(FAULT, side(FAULT), 0.995).test(side(PASS, CRASH)).has_fault is None
    retest = Retest(FAULT, side(FAULT), 0.995, unrelated=(CRASH,))
    assert retest.test(side(PASS, CRASH)).has_fault is False
    tested = retest.test(side(CRASH, CRASH, PASS))
    assert (tested.has_fault, tested.example.symptom) == (None, CRASH)


@pytest.mark.parametrize(
    ("ending", "has_fault"),
    [(BROKEN, True), (CRASH, False), (Symptom(Kind.BUILD_FAILED, message="no header"), None)],
)
def test_one_build_settles_a_broken_build(ending, has_fault):
    tested = Retest(BROKEN, side(BROKEN), 0.995).test(side(ending))
    assert (tested.has_fault, len(tested.runs)) == (has_fault, 1)


@pytest.mark.parametrize(("level", "has_fault"), [(99, False), (51, True), (None, None)])
def test_a_slowdown_is_where_the_metric_has_the_bad_sides_level(level, has_fault):
    rng, clock = Random(0), count()

    def at(level):
        return lambda: Observation(
            PASS, metric=level and level * rng.gauss(1, 0.01), time=next(clock)
        )

    retest = Retest(Symptom(Kind.SLOW), at(50), 0.995, good=at(100), better="higher")
    assert retest.test(at(level)).has_fault is has_fault


def test_a_quick_look_waits_only_for_a_flaky_fault():
    assert not Retest(FAULT, side(FAULT), 0.995).shows_soon(side(PASS, FAULT))
    flaky = Retest(FAULT, side(PASS, FAULT), 0.995)
    assert flaky.shows_soon(side(PASS, PASS, FAULT))
    assert not flaky.shows_soon(side(PASS, CRASH, FAULT))


def test_waiting_for_a_failure_ends_at_the_first_one_or_at_a_limit():
    assert len(wait_for_failure(side(PASS, PASS, CRASH), [], 10)) == 3
    assert len(wait_for_failure(side(PASS), [Observation(CRASH)], 10)) == 1
    assert len(wait_for_failure(side(PASS, seconds=8), [], 10, most_seconds=20)) == 3
    assert len(wait_for_failure(side(CRASH), [], 10, has_bad_if=True)) == 10


def test_with_a_bad_if_no_other_failure_is_bad():
    endings = [PASS, Symptom(Kind.FAILED, declared=True), CRASH, BROKEN]
    assert [verdict_of(each) for each in endings] == ["good", "bad", "bad", "skip"]
    assert [verdict_of(each, has_bad_if=True) for each in endings] == [
        "good",
        "bad",
        "skip",
        "skip",
    ]
