"""Estimate which commits give no verdict, because they do not build or another failure hides it."""

from collections.abc import Mapping

import numpy as np

from bisector.model import Signature
from bisector.search.graph import TINY, Floats
from bisector.search.tally import Tally, distinct

_SHARES = (0.03, 0.1, 0.3)
"""How much of a history one unrelated failure may cover. All are tried, and weighed by fit."""

# A hidden stretch may be a slip that is mended at once, or last for much of the range. So this
# many typical lengths are tried, from the shortest up to a third of the range.
_LENGTHS_TRIED = 5
_SHORTEST_STRETCH = 2

_LEAST_VISIBLE = 1e-3
"""No commit is ruled out, so one can still be chosen when all the rest look hidden too."""

# A failure that hid every run of a build may be a stray one, which more runs would get past.
# The prior leans that way, and the stray rate has a floor, since one more run costs little.
_STRAY_ODDS = 3
_LEAST_STRAY_RATE = 0.05


def chance_visible(size: int, tallies: Mapping[int, Tally]) -> Floats:
    """Give each commit's chance that it builds and that no other failure masks it."""
    visible = np.ones(size)
    seen = {n: tally for n, tally in sorted(tallies.items()) if tally.runs or tally.masked}
    causes: dict[int, Signature] = {
        n: tally.evidence.observations[-1].symptom.signature
        for n, tally in seen.items()
        if tally.hidden
    }
    for cause in dict.fromkeys(causes.values()):
        # A commit that another failure hides says nothing about this one.
        known = [n for n in seen if n not in causes or causes[n] == cause]
        is_hidden = np.array([n in causes for n in known], dtype=float)
        visible *= 1 - _chance_hidden(size, np.array(known), is_hidden)
    return np.maximum(visible, _LEAST_VISIBLE)


def _chance_hidden(size: int, known: Floats, is_hidden: Floats) -> Floats:
    """Give each commit's chance of being hidden, from the `known` commits on either side of it.

    The model is a Markov chain along the history, with the two states hidden and visible. A known
    commit's influence fades with distance, at a speed that depends on the length of a stretch.
    """
    longest = max(size / 3, 2 * _SHORTEST_STRETCH)
    lengths = np.geomspace(_SHORTEST_STRETCH, longest, _LENGTHS_TRIED)
    fit = _fit(known, is_hidden, lengths)
    share = float((fit.sum(axis=1) / fit.sum()) @ np.array(_SHARES))
    commits = np.arange(size)
    right = np.minimum(np.searchsorted(known, commits), len(known) - 1)
    left = np.maximum(right - 1, 0)
    chance = np.zeros(size)
    for length, weight in zip(lengths, fit.sum(axis=0) / fit.sum(), strict=True):
        reach = length * (1 - share)
        from_left, from_right = (
            share + (is_hidden[side] - share) * np.exp(-abs(commits - known[side]) / reach)
            for side in (left, right)
        )
        hidden = from_left * from_right / share
        shown = (1 - from_left) * (1 - from_right) / (1 - share)
        chance += weight * hidden / (hidden + shown + 1e-12)  # Both can be zero.
    return chance


def _fit(known: Floats, is_hidden: Floats, lengths: Floats) -> Floats:
    """Give the likelihood of the known commits, in a table of shares by lengths of stretch."""
    share = np.array(_SHARES)[:, None, None]
    decay = np.exp(-np.diff(known) / (lengths[:, None] * (1 - share)))
    next_is_hidden = share + (is_hidden[:-1] - share) * decay
    fit: Floats = np.where(is_hidden[1:], next_is_hidden, 1 - next_is_hidden).prod(axis=2) + TINY
    return fit


def chance_stray(tallies: Mapping[int, Tally]) -> dict[int, float]:
    """For each commit whose every run was masked, give the chance that this was only bad luck."""
    shown = distinct(tally for tally in tallies.values() if tally.runs)
    masked = sum(tally.masked for tally in shown)
    runs = sum(tally.runs for tally in shown) + masked
    # Half a masked run in two is added, so that the rate is sensible before there are many runs.
    rate = max((masked + 0.5) / (runs + 2), _LEAST_STRAY_RATE)
    odds = {
        n: _STRAY_ODDS * rate**tally.masked if tally.evidence.built else 0.0
        for n, tally in tallies.items()
        if tally.hidden
    }
    return {n: value / (1 + value) for n, value in odds.items()}
