"""Estimate each build's level of a noisy metric, on a machine whose own speed drifts.

A run's log metric is its build's level, plus the machine's level, plus noise. The machine's
level is a random walk that starts anew in each sitting. Differences between consecutive runs
are free of the starting point and have a tridiagonal covariance, so the fit is linear in time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.special import log_ndtr, ndtr, ndtri, stdtr, stdtrit

from bisector.model import Observation
from bisector.search.graph import Floats, Ints, Mask

_DRIFTS = {0.0: 0.5, 0.003: 0.15, 0.03: 0.15, 0.3: 0.1, 3.0: 0.1}
"""The variance that the walk gains in one run, over the variance of the noise; and its prior."""
_FINEST = 1e-4
"""Noise is never taken to be less than this, even where every run prints the same number."""
_OUTLIER = 4.0
"""A run is dropped if it lies this many deviations from the runs around it."""
_NEIGHBOURS = 2
"""The runs on each side that an outlier is judged against."""
_FEWEST_FOR_OUTLIERS = 8
"""With fewer runs than this, an outlier cannot be told from noise."""
_MEDIAN_JUMP = 0.95
"""For normal noise, the median difference of consecutive runs is this many deviations."""
_LONGEST_PAUSE = 10
"""A pause counts as at most this many usual ones, so that the runs around it still compare."""
_STEP_PRIOR = 0.05
"""The precision of the prior on a step's size, in runs. It is small, so that the data decide."""
_WIDEST_SEPARATION = 12.0
"""Two means this many deviations apart are never confused, so more makes no difference."""
_BIN_EDGES = 15
"""Enough edges for binned readings to carry nearly all that exact ones do."""


@dataclass(frozen=True)
class Estimate:
    """A difference of levels. Above zero is worse."""

    value: float
    error: float
    freedom: int

    @property
    def z(self) -> float:
        """How far from zero it is, in the standard deviations of a normal distribution."""
        tail = max(float(stdtr(self.freedom, -abs(self.value) / self.error)), 1e-300)
        return float(-ndtri(tail) * np.sign(self.value))

    @property
    def margin(self) -> float:
        """Half of the 95% interval."""
        return self.error * float(stdtrit(self.freedom, 0.975))


class Levels:
    """The fit of all metric runs. Builds are numbered by their place in `runs`."""

    def __init__(self, runs: Sequence[Sequence[Observation]], better: str) -> None:
        rows = sorted(
            (run.time, build, run.metric, run.sitting)
            for build, observations in enumerate(runs)
            for run in observations
            if run.metric is not None and run.symptom.passed
        )
        times, builds, values, sittings = (np.array(column) for column in zip(*rows, strict=True))
        self.logarithmic = bool((values > 0).all())
        scaled = np.log(values) if self.logarithmic else values / (abs(values).max() or 1.0)
        worse = -scaled if better == "higher" else scaled
        self._builds = builds
        self._worse = worse
        self._joined = sittings[1:] == sittings[:-1]
        keep = ~_outliers(builds, worse)
        self.runs = np.bincount(builds[keep], minlength=len(runs))
        joined = sittings[keep][1:] == sittings[keep][:-1]
        table = np.column_stack((np.eye(len(runs))[builds[keep]], worse[keep]))
        # A difference between two sittings says nothing, so its row is zero.
        steps = np.where(joined[:, None], np.diff(table, axis=0), 0.0)
        pauses = np.diff(times[keep])
        self._steps = int(joined.sum())
        usual = max(float(np.median(pauses)), 1e-9) if len(pauses) else 1.0
        elapsed = np.clip(pauses / usual, 1, _LONGEST_PAUSE)
        fits = [_whiten(steps, drift * elapsed, joined) for drift in _DRIFTS]
        self._products = np.array([products for products, _ in fits])
        self._products[:, -1, -1] += self._steps * _FINEST**2
        self._weights = np.log(list(_DRIFTS.values())) - np.array([size for _, size in fits])
        self._fit_free_levels()

    def _fit_free_levels(self) -> None:
        """Give each build a level of its own, under the drift that explains the runs best."""
        gram = self._products[:, :-1, :-1]
        moment = self._products[:, :-1, -1]
        ridged = gram + 1e-9 * np.eye(gram.shape[1])
        inverse = np.linalg.inv(ridged)
        levels = np.einsum("dij,dj->di", inverse, moment)
        left = np.maximum(self._products[:, -1, -1] - (levels * moment).sum(axis=1), _FINEST**2)
        self._freedom = max(self._steps - int(np.count_nonzero(self.runs)) + 1, 1)
        score = self._weights - np.linalg.slogdet(ridged)[1] / 2 - self._freedom * np.log(left) / 2
        best = int(score.argmax())
        self._levels = levels[best]
        self._inverse = inverse[best]
        self._variance = float(left[best]) / self._freedom
        self.noise = float(np.sqrt(self._variance * (1 + list(_DRIFTS)[best])))

    def difference(self, base: int, other: int) -> Estimate:
        """Estimate how much worse `other` is than `base`."""
        spread = self._inverse[base, base] + self._inverse[other, other]
        spread -= 2 * self._inverse[base, other]
        error = float(np.sqrt(max(spread, 1e-9) * self._variance))
        return Estimate(float(self._levels[other] - self._levels[base]), error, self._freedom)

    def paired(self, base: int, other: int) -> tuple[int, Estimate]:
        """Count the back-to-back runs of the two, and estimate the difference from those alone.

        No model of drift can bias this estimate.
        """
        differences = []
        n = 0
        while n < len(self._joined):
            if self._joined[n] and {self._builds[n], self._builds[n + 1]} == {base, other}:
                step = self._worse[n + 1] - self._worse[n]
                differences.append(step if self._builds[n] == base else -step)
                n += 1
            n += 1
        if not differences:
            return 0, Estimate(0.0, 1.0, 1)
        spread = self.noise * np.sqrt(2)
        middle = np.median(differences)
        mean = np.clip(differences, middle - 2 * spread, middle + 2 * spread).mean()
        error = float(spread / np.sqrt(len(differences)))
        return len(differences), Estimate(float(mean), error, self._freedom)

    def one_step(self, bad: Mask) -> Floats:
        """Return the likelihood of each row of `bad`, which marks the builds that are slower."""
        design = bad.astype(float)
        size = np.einsum("ci,dij,cj->dc", design, self._products[:, :-1, :-1], design) + _STEP_PRIOR
        lean = self._products[:, :-1, -1] @ design.T
        left = np.maximum(self._products[:, -1:, -1] - lean**2 / size, 1e-12)
        direction = log_ndtr(lean / np.sqrt(size * left / self._steps))
        joint = self._weights[:, None] - (np.log(size) + self._steps * np.log(left)) / 2 + direction
        likelihood: Floats = np.exp(joint - joint.max()).sum(axis=0)
        return likelihood


def gaussian_channel(separation: float) -> Floats:
    """Return the chance of each binned reading, for two means so many deviations apart."""
    half = min(separation, _WIDEST_SEPARATION) / 2
    edges = np.concatenate(([-np.inf], np.linspace(-half - 2, half + 2, _BIN_EDGES), [np.inf]))
    chances: Floats = np.diff(ndtr(np.array([edges + half, edges - half])))
    return chances


def _whiten(steps: Floats, walk: Floats, joined: Mask) -> tuple[Floats, float]:
    """Return the steps' cross-products under their covariance, and half its log determinant."""
    if not len(steps):
        return steps.T @ steps, 0.0
    coupling = np.concatenate(([0.0], np.where(joined[1:] & joined[:-1], -1.0, 0.0)))
    factor = cholesky_banded(np.array([coupling, np.where(joined, 2 + walk, 1.0)]))
    return steps.T @ cho_solve_banded((factor, False), steps), float(np.log(factor[1]).sum())


def _outliers(builds: Ints, worse: Floats) -> Mask:
    """Mark the runs that are far from their build's median, when the runs around them are not."""
    residual = worse.copy()
    for build in np.unique(builds):
        residual[builds == build] -= np.median(worse[builds == build])
    if len(worse) < _FEWEST_FOR_OUTLIERS:
        return np.zeros(len(worse), dtype=bool)
    padded = np.pad(residual, _NEIGHBOURS, mode="reflect")
    around = np.median(sliding_window_view(padded, 2 * _NEIGHBOURS + 1), axis=1)
    jumps = abs(np.diff(residual))
    # A coarse metric often does not jump at all, and then its median says nothing.
    scale = float(np.median(jumps)) / _MEDIAN_JUMP or float(jumps.mean())
    far: Mask = abs(residual - around) > _OUTLIER * max(scale, _FINEST)
    return far
