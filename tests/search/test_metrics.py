from itertools import count
from random import Random

import pytest

from bisector.model import Kind, Observation, Symptom
from bisector.search.metrics import measure_change, place_between


def builds(*levels):
    """For each level, a function that gives a run with 1% of noise. None gives no metric."""
    rng, clock = Random(0), count()

    def run(level):
        metric = None if level is None else level * rng.gauss(1, 0.01)
        return Observation(Symptom(Kind.PASS), metric=metric, time=next(clock))

    return [lambda level=level: run(level) for level in levels]


@pytest.mark.parametrize(("level", "slow"), [(100, False), (120, False), (50, True), (None, None)])
def test_a_build_is_placed_at_the_nearer_level(level, slow):
    placement = place_between(*builds(100, level, 50), "higher")
    assert placement.slow is slow
    assert (placement.unmeasured is None) == (level is not None)


@pytest.mark.parametrize(
    ("level", "better", "moved"),
    [
        (100, "higher", None),
        (99, "higher", None),
        (80, "higher", "worse"),
        (80, "lower", "better"),
        (125, "lower", "worse"),
    ],
)
def test_only_a_change_beyond_the_threshold_counts(level, better, moved):
    found = measure_change(
        builds(200, 100, level), baseline=0, old=1, new=2, better=better, threshold=0.03
    )
    assert found.moved == moved
    assert found.ratio == pytest.approx(level / 200, rel=0.03)


def test_a_build_without_a_metric_cannot_be_measured():
    pair = builds(100, None)
    assert measure_change(pair, baseline=0, old=0, new=1, better="higher", threshold=0.03) is None
