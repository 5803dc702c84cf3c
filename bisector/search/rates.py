"""The likelihood of pass and fail counts, when each side fails at a rate that is not known."""

from collections.abc import Sequence
from functools import cache
from math import comb

import numpy as np

from bisector.search.graph import Floats, Mask
from bisector.search.tally import Tally

# Wrong answers come from taking a rare fault for a frequent one, after a few early failures.
# So the prior leans towards rare faults; a frequent one outweighs that in a few runs.
_BAD = {1.0: 0.2, 0.9: 0.02, 0.75: 0.02, 0.6: 0.03, 0.45: 0.04, 0.33: 0.06, 0.24: 0.08}
_BAD |= {0.17: 0.12, 0.12: 0.15, 0.085: 0.14, 0.055: 0.09, 0.03: 0.05}
_GOOD = {0.0: 0.9} | dict.fromkeys((0.005, 0.015, 0.04, 0.08, 0.15, 0.3, 0.5), 0.1 / 7)
_GRID = np.array(
    [(p, q, wp * wq) for p, wp in _BAD.items() for q, wq in _GOOD.items() if p >= 1.8 * q]
)
_RATES = np.clip(_GRID[:, 1::-1].T, 1e-12, 1 - 1e-12)  # row 0: good side; row 1: bad side
_LOG_FAIL, _LOG_PASS, _LOG_PRIOR = np.log(_RATES), np.log1p(-_RATES), np.log(_GRID[:, 2])

_SAME_FILES_DIFFER = np.log(1e-6)
"""For a culprit that would make one of two identical installs good and the other bad."""
_CERTAIN = 30
"""How many runs a verdict is worth that does not vary, such as a failed build."""
_STALE = 0.2
"""The chance that an incremental build lies, once one has been caught lying."""


@cache
def _binomials(runs: int) -> Floats:
    k = np.arange(runs + 1)
    ways = np.array([float(comb(runs, n)) for n in range(runs + 1)])
    table: Floats = ways * np.exp(_LOG_FAIL[..., None] * k + _LOG_PASS[..., None] * (runs - k))
    return table


class Rates:
    """Weighs every class of culprit against every pair of failure rates."""

    def __init__(self, tallies: Sequence[Tally], bad: Mask, *, distrust: bool) -> None:
        """`bad` is a table of classes by tallies: would the build be bad under that culprit?"""
        keys = [tally.evidence.key for tally in tallies]
        first = list({key: n for n, key in enumerate(keys)}.values())
        member = np.array([[key == keys[n] for n in first] for key in keys], dtype=float)
        share = bad @ member / member.sum(axis=0)
        counts = np.array([(tallies[n].failures, tallies[n].passes) for n in first])
        counts *= np.array([[_CERTAIN if tallies[n].certain else 1] for n in first])
        good, failing = (counts @ np.stack((_LOG_FAIL[s], _LOG_PASS[s])) for s in (0, 1))
        split = np.maximum(good, failing) + _SAME_FILES_DIFFER
        if distrust:
            trusted = {tally.evidence.key for tally in tallies if tally.evidence.clean}
            hint = np.array([[keys[n] not in trusted] for n in first])
            stale = np.logaddexp(good, failing) + np.log(_STALE)
            good = np.where(hint, np.logaddexp(good, stale), good)
            failing = np.where(hint, np.logaddexp(failing, stale), failing)
            split = stale
        mixed = (share > 0) & (share < 1)
        joint = (share == 0) @ good + (share == 1) @ failing + mixed @ split + _LOG_PRIOR
        self._joint = np.exp(joint - joint.max())
        self.likelihood: Floats = self._joint.sum(axis=1)

    def _rates(self, prior: Floats) -> Floats:
        weights: Floats = prior @ self._joint
        return weights / float(weights.sum())

    def channel(self, prior: Floats, runs: int) -> Floats:
        """The chance of each outcome of so many runs: one row if good, one if bad."""
        table: Floats = self._rates(prior) @ _binomials(runs)
        return table

    def chance_of_failure(self, bad: Mask) -> Floats:
        """For a table of classes by builds: the chance that the next run fails, in that class."""
        joint = self._joint + 1e-300
        means = joint @ _RATES.T / joint.sum(axis=1, keepdims=True)
        chances: Floats = np.where(bad, means[:, 1:], means[:, :1])
        return chances

    def bad_rate(self, prior: Floats) -> float:
        return float(self._rates(prior) @ _RATES[1])
