import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bisector.comparing.numbers import Tolerance, compare, poison_of

NAN, INF, ULP = float("nan"), float("inf"), 2.0**-23


@pytest.mark.parametrize(
    ("got", "expected", "tolerance", "matches"),
    [
        (NAN, -NAN, {}, True),
        (NAN, 1, {"abs": 1e30}, False),
        (1, NAN, {"ulps": 1e30}, False),
        (INF, INF, {}, True),
        (-INF, INF, {"rel": 9}, False),
        (3e38, INF, {"rel": 9, "ulps": 1e9}, False),
        (INF, 1e300, {}, True),
        (-0.0, 0.0, {}, False),
        (-0.0, 0.0, {"signed_zeros": False}, True),
        (-0.0, 0.0, {"ulps": 1}, True),
        (-0.0, 0.0, {"ulps": 1, "signed_zeros": True}, False),
        (0, 1e-40, {"ulps": 4}, False),
        (0, 1e-40, {"flush_denormals": True}, True),
        (0, 2e-38, {"flush_denormals": True}, False),
        (1 + 2 * ULP, 1, {"ulps": 2}, True),
        (1 + 3 * ULP, 1, {"ulps": 2}, False),
        (1 + 3 * ULP, 1 + ULP / 2, {"ulps": 2.5}, True),
        (101, 100, {"rel": 0.011}, True),
        (101, 100, {"rel": 0.009, "abs": 0.9}, False),
    ],
)
def test_floats(got, expected, tolerance, matches):
    mismatch = compare(np.float32([got]), np.float64([expected]), Tolerance(**tolerance))
    assert (mismatch is None) == matches


def test_large_integers_are_compared_exactly():
    assert compare(np.uint64([2**63 + 1]), np.uint64([2**63]), Tolerance())


@given(st.lists(st.floats(width=32), min_size=1, max_size=20))
def test_anything_matches_itself(values):
    assert compare(np.float32(values), np.float64(values), Tolerance()) is None


@pytest.mark.parametrize(
    ("where", "value", "category", "words"),
    [
        (slice(3, None), 0, "wrong value", "every element from 3 on is 0"),
        (slice(1, None, 4), 0, "wrong value", "one element in every 4 from 1 to 2999997 is 0"),
        (slice(None), poison_of(np.dtype("i4")), "never ran", "3000000 of 3000000"),
        (slice(2_000_000, None), poison_of(np.dtype("i4")), "partly ran", "first [2000000]"),
        ([5, 2_500_000], [7, 9], "wrong value", "first [5] is 7, expected 6; worst [2500000] is 9"),
    ],
)
def test_a_mismatch_is_described_across_pieces(where, value, category, words):
    expected = np.arange(1, 3_000_001, dtype="i4")
    actual = expected.copy()
    actual[where] = value
    mismatch = compare(actual, expected, Tolerance())
    assert mismatch.category == category
    assert words in mismatch.detail


def test_no_tolerance_takes_poison_for_zero():
    unwritten = np.full(4, poison_of(np.dtype("f4")))
    assert compare(unwritten, np.zeros(4), Tolerance(abs=1e-6)).category == "never ran"


def test_a_pixel_that_happens_to_equal_the_poison_gets_its_tolerance():
    pixels = np.arange(1, 256, dtype="u1")
    assert compare(pixels, pixels - 1, Tolerance(abs=1)) is None
    assert compare(np.uint8([0xA5, 7]), np.uint8([0, 7]), Tolerance(abs=1)).category == "partly ran"
