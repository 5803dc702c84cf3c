"""Guess which untested commits would hide the answer, from the stretches met so far."""

from collections.abc import Mapping

import numpy as np

from bisector.model import Signature
from bisector.search.graph import Floats
from bisector.search.tally import Tally, distinct

_SHARES = (0.03, 0.1, 0.3)
"""How much of a history one unrelated failure may cover."""


def chance_visible(size: int, tallies: Mapping[int, Tally]) -> Floats:
    """For each commit, the chance that it builds and that no other failure masks it."""
    visible = np.ones(size)
    seen = {n: tally for n, tally in sorted(tallies.items()) if tally.runs or tally.masked}
    causes: dict[int, Signature] = {
        n: tally.evidence.observations[-1].symptom.signature
        for n, tally in seen.items()
        if tally.hidden
    }
    for cause in dict.fromkeys(causes.values()):
        # Under one failure there is no seeing whether another is there too.
        known = [n for n in seen if causes.get(n, cause) == cause]
        states = np.array([n in causes for n in known], dtype=float)
        visible *= 1 - _stretches(size, np.array(known), states)
    return np.maximum(visible, 1e-3)


def _stretches(size: int, known: Floats, states: Floats) -> Floats:
    """Interpolate with a two-state Markov chain, averaged over lengths of stretch."""
    at = np.arange(size)
    right = np.minimum(np.searchsorted(known, at), len(known) - 1)
    left = np.maximum(right - 1, 0)
    lengths = np.geomspace(2, max(size / 3, 4), 5)[:, None]
    share = np.array(_SHARES)[:, None, None]
    decay = np.exp(-np.diff(known) / (lengths * (1 - share)))
    onward = share + (states[:-1] - share) * decay
    fit = np.where(states[1:], onward, 1 - onward).prod(axis=2) + 1e-300
    shares = fit.sum(axis=1) / fit.sum()
    mean = float(shares @ np.array(_SHARES))
    chance = np.zeros(size)
    for length, weight in zip(lengths[:, 0], fit.sum(axis=0) / fit.sum(), strict=True):
        sides = [
            mean + (states[side] - mean) * np.exp(-abs(at - known[side]) / (length * (1 - mean)))
            for side in (left, right)
        ]
        hidden = sides[0] * sides[1] / mean
        shown = (1 - sides[0]) * (1 - sides[1]) / (1 - mean)
        chance += weight * hidden / (hidden + shown + 1e-12)
    return chance


def chance_stray(tallies: Mapping[int, Tally]) -> dict[int, float]:
    """For commits whose every run was masked, the chance that this was only bad luck."""
    shown = distinct(tally for tally in tallies.values() if tally.runs)
    masked = sum(tally.masked for tally in shown)
    rate = (masked + 0.5) / (sum(tally.runs for tally in shown) + masked + 2)
    odds = {
        n: 3 * max(rate, 0.05) ** tally.masked if tally.evidence.built else 0.0
        for n, tally in tallies.items()
        if tally.hidden
    }
    return {n: value / (1 + value) for n, value in odds.items()}
