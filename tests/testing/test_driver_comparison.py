"""Among several installed drivers, evidence is about the first that fails."""

import pytest

import bisector
from bisector import InputError, Kind, Observation, Outcome, Symptom
from bisector.testing.driver_comparison import DriverComparison, compare_drivers, two_sides
from tests.helpers import OCLGRIND, POCL


@pytest.mark.parametrize(
    ("kinds", "worst", "nearest"),
    [
        ("pass pass crash pass", "2", "1"),
        ("crash crash pass pass", "0", "2"),
        ("pass cannot-tell crash", "2", "0"),
        ("crash cannot-tell", "0", None),
    ],
)
def test_the_failing_driver_is_compared_with_the_nearest_that_passes(kinds, worst, nearest):
    runs = [Observation(Symptom(Kind(kind))) for kind in kinds.split()]
    compared = DriverComparison({str(n): Outcome((run,)) for n, run in enumerate(runs)}, None)
    assert (compared.worst, compared.nearest_passing) == (worst, nearest)


def test_two_real_drivers_become_the_two_sides():
    probe = bisector.typed_probe("! clinfo -l | grep Oclgrind", {})
    events = []
    sides = two_sides(probe, [OCLGRIND, str(POCL)], None, None, bisector.Options(), events.append)
    assert sides == (OCLGRIND, str(POCL))
    assert f"{POCL}: pass" in [event.text for event in events]


def test_a_driver_that_is_named_twice_or_run_no_times_is_refused():
    probe = bisector.typed_probe("true", {})
    with pytest.raises(InputError, match="is given twice"):
        compare_drivers(probe, [str(POCL), str(POCL)])
    with pytest.raises(InputError, match="--repeat takes a whole number"):
        bisector.probe(probe, POCL, repeat=0)
