"""The likelihood of pass and fail counts, when each side fails at a rate that is not known."""

from collections.abc import Callable, Sequence
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from bisector.model import Observation, Symptom
from bisector.search.graph import TINY, Floats, Mask
from bisector.search.tally import Tally

# The rates at which a bad build may fail, each with its prior chance. Wrong answers come from
# taking a rare fault for a frequent one, after a few early failures. So the prior leans towards
# rare faults; a frequent one outweighs that in a few runs.
_BAD_RATES = {
    1.0: 0.2,
    0.9: 0.02,
    0.75: 0.02,
    0.6: 0.03,
    0.45: 0.04,
    0.33: 0.06,
    0.24: 0.08,
    0.17: 0.12,
    0.12: 0.15,
    0.085: 0.14,
    0.055: 0.09,
    0.03: 0.05,
}
# The same for a good build, which most likely never fails.
_GOOD_RATES = {
    0.0: 0.8,
    0.005: 0.02,
    0.015: 0.04,
    0.04: 0.06,
    0.08: 0.04,
    0.15: 0.02,
    0.3: 0.01,
    0.5: 0.01,
}
_LEAST_RATIO = 1.8
"""A bad build fails at least this many times as often. Closer rates take too many runs to tell."""
_NEVER_CERTAIN = 1e-12
"""Rates are kept this far from 0 and 1, so that their logarithms are finite."""

_PAIRS = [(good, bad) for bad in _BAD_RATES for good in _GOOD_RATES if bad >= _LEAST_RATIO * good]
_GOOD, _BAD = 0, 1
_RATES = np.clip(np.array(_PAIRS).T, _NEVER_CERTAIN, 1 - _NEVER_CERTAIN)
"""A column for each pair of rates, and the rows `_GOOD` and `_BAD`."""
_LOG_FAIL = np.log(_RATES)
_LOG_PASS = np.log1p(-_RATES)
_LOG_PRIOR = np.log([_BAD_RATES[bad] * _GOOD_RATES[good] for good, bad in _PAIRS])
_RUNS_OF_A_DEAR_PROBE = 2
_LOG_NOTICED = np.log(1 - (1 - _RATES[_BAD]) ** _RUNS_OF_A_DEAR_PROBE)
"""A fault is bisected once somebody has seen it, and nobody runs a dear probe often for that."""

_SAME_FILES_DIFFER = np.log(1e-6)
"""The penalty for a culprit that makes one of two identical installs good, and the other bad."""
_RUNS_IF_CERTAIN = 30
"""A verdict that cannot vary, such as a failed build, counts as enough runs to outweigh luck."""
_STALE = 0.2
"""The chance that an incremental build is stale, once one has been found to be."""
_LARGEST_EXPONENT = 100


@cache
def _binomials(runs: int) -> Floats:
    """Give the chance of each number of failures, by side and by pair of rates."""
    k = np.arange(runs + 1)
    ways = np.array([float(comb(runs, n)) for n in range(runs + 1)])
    table: Floats = ways * np.exp(_LOG_FAIL[..., None] * k + _LOG_PASS[..., None] * (runs - k))
    return table


def _failures_and_passes(tally: Tally) -> tuple[int, int]:
    weight = _RUNS_IF_CERTAIN if tally.certain else 1
    return weight * tally.failures, weight * tally.passes


class RunCount(NamedTuple):
    """How many of how many runs showed the symptom."""

    failures: int
    runs: int

    @classmethod
    def of(cls, runs: Sequence[Observation], shows: Callable[[Symptom], bool]) -> "RunCount":
        """Leave out the runs that another failure hid."""
        failures = sum(shows(run.symptom) for run in runs)
        return cls(failures, failures + sum(run.symptom.passed for run in runs))


def odds_of_being_bad(build: RunCount, good: RunCount, bad: RunCount) -> float:
    """Say how much better a build's runs fit the bad side's rate than the good side's."""

    def log_chance(side: int, counts: RunCount) -> Floats:
        failures, runs = counts
        chances: Floats = failures * _LOG_FAIL[side] + (runs - failures) * _LOG_PASS[side]
        return chances

    known = _LOG_PRIOR + log_chance(_GOOD, good) + log_chance(_BAD, bad)
    if_good = np.logaddexp.reduce(known + log_chance(_GOOD, build))
    if_bad = np.logaddexp.reduce(known + log_chance(_BAD, build))
    return float(np.exp(np.clip(if_bad - if_good, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)))


class Rates:
    """The likelihood of the runs, for every class of culprit and every pair of failure rates."""

    def __init__(self, tallies: Sequence[Tally], bad: Mask, *, distrust: bool, dear: bool) -> None:
        """`bad` is a table of classes by tallies, true where that culprit makes the build bad."""
        keys = [tally.evidence.key for tally in tallies]
        # Commits that install the same files share their runs, so each install counts once.
        installs = {tally.evidence.key: tally for tally in tallies}
        member = np.array([[key == install for install in installs] for key in keys], dtype=float)
        share_bad = bad @ member / member.sum(axis=0)
        counts = np.array([_failures_and_passes(tally) for tally in installs.values()])
        # These are log likelihoods, in tables of installs by pairs of rates.
        if_good = counts @ np.stack((_LOG_FAIL[_GOOD], _LOG_PASS[_GOOD]))
        if_bad = counts @ np.stack((_LOG_FAIL[_BAD], _LOG_PASS[_BAD]))
        if_both = np.maximum(if_good, if_bad) + _SAME_FILES_DIFFER
        if distrust:
            clean = {tally.evidence.key for tally in tallies if tally.evidence.clean}
            incremental = np.array([[install not in clean] for install in installs])
            if_stale = np.logaddexp(if_good, if_bad) + np.log(_STALE)
            if_good = np.where(incremental, np.logaddexp(if_good, if_stale), if_good)
            if_bad = np.where(incremental, np.logaddexp(if_bad, if_stale), if_bad)
            if_both = if_stale
        is_good = share_bad == 0
        is_bad = share_bad == 1
        is_both = ~is_good & ~is_bad
        joint = is_good @ if_good + is_bad @ if_bad + is_both @ if_both + _LOG_PRIOR
        if dear:
            joint += _LOG_NOTICED
        self._joint = np.exp(joint - joint.max())
        self.likelihood: Floats = self._joint.sum(axis=1)

    def _rates(self, prior: Floats) -> Floats:
        """Give the chance of each pair of rates."""
        weights: Floats = prior @ self._joint
        return weights / float(weights.sum())

    def channel(self, prior: Floats, runs: int) -> Floats:
        """Give the chance of each outcome of so many runs: one row if good, and one if bad."""
        table: Floats = self._rates(prior) @ _binomials(runs)
        return table

    def chance_of_failure(self, bad: Mask) -> Floats:
        """Give the chance that the next run fails, in a table of classes by builds like `bad`."""
        joint = self._joint + TINY
        means = joint @ _RATES.T / joint.sum(axis=1, keepdims=True)
        chances: Floats = np.where(bad, means[:, [_BAD]], means[:, [_GOOD]])
        return chances

    def bad_rate(self, prior: Floats) -> float:
        """Estimate how often a bad build fails."""
        return float(self._rates(prior) @ _RATES[_BAD])
