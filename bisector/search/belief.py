"""A probability for each commit, and how much a test would change it."""

from functools import cached_property

import numpy as np

from bisector.search.graph import TINY, Floats, Graph, Ints, Mask, Partition

_MARKS = 1024
"""Chances are rounded to this many equal marks, since the graph can count marks quickly."""
_NEVER_CERTAIN = 1e-15
"""A chance is kept this far from 0 and 1, where its entropy would need the logarithm of zero."""


class Belief:
    """The chance of being the culprit, for each class of the partition and for each commit.

    It is the prior times the likelihood, which is the same throughout a class.
    """

    def __init__(self, partition: Partition, prior: Floats, likelihood: Floats) -> None:
        self._label = partition.label
        self._prior = prior
        self.class_prior: Floats = np.bincount(self._label, prior, partition.size).astype(float)
        mass = self.class_prior * (likelihood + TINY)
        self.classes: Floats = mass / mass.sum()

    @cached_property
    def commits(self) -> Floats:
        density = self.classes / np.maximum(self.class_prior, TINY)
        chances: Floats = density[self._label] * self._prior
        return chances

    def plausible(self, level: float) -> Mask:
        """Mark the commits of the likeliest classes that together reach `level`."""
        order = np.argsort(-self.classes, kind="stable")
        chosen = np.zeros(len(order), dtype=bool)
        chosen[order[: np.searchsorted(np.cumsum(self.classes[order]), level) + 1]] = True
        mask: Mask = chosen[self._label] & (self._prior > 0)
        return mask

    def chance_behind(self, graph: Graph) -> Floats:
        """Give each commit's chance that it contains the culprit."""
        total = np.cumsum(self.commits)
        marks = np.searchsorted(total, (np.arange(_MARKS) + 0.5) / _MARKS * total[-1])
        return graph.count_behind(marks) / _MARKS


def splitters(graph: Graph, members: Ints) -> Mask:
    """Mark the commits that contain only some of `members`, and so could tell them apart."""
    marks = members[np.linspace(0, len(members) - 1, min(len(members), _MARKS)).astype(int)]
    counts = graph.count_behind(marks)
    return (counts > 0) & (counts < len(marks))


def information(chance_bad: Floats, channel: Floats) -> Floats:
    """Give the bits that a test yields about a build, for each chance that the build is bad.

    `channel` has the chance of each outcome of the test: one row if good, and one if bad.
    """
    weights = np.stack((1 - chance_bad, chance_bad), axis=1)
    return np.maximum(_entropy(weights @ channel) - weights @ _entropy(channel), 0.0)


def information_of_a_run(classes: Floats, failing: Floats) -> Floats:
    """Give the bits that one run of each build yields about the culprit's class.

    `failing` is a table of classes by builds, with the chance that the run fails.
    """

    def entropy(chance: Floats) -> Floats:
        chance = np.clip(chance, _NEVER_CERTAIN, 1 - _NEVER_CERTAIN)
        bits: Floats = -chance * np.log2(chance) - (1 - chance) * np.log2(1 - chance)
        return bits

    return np.maximum(entropy(classes @ failing) - classes @ entropy(failing), 0.0)


def support_from_a_run(if_right: Floats, if_wrong: Floats) -> Floats:
    """Give the bits by which one run of each build should raise the odds of a right guess.

    The arguments are the chances that the run fails. Following this measure confirms a guess in the
    fewest runs (Chernoff, 1959). The information about the guess is a worse guide, since it makes
    little of a run that will probably turn out as expected.
    """
    right, wrong = np.clip((if_right, if_wrong), _NEVER_CERTAIN, 1 - _NEVER_CERTAIN)
    from_a_failure = right * np.log2(right / wrong)
    from_a_pass = (1 - right) * np.log2((1 - right) / (1 - wrong))
    bits: Floats = from_a_failure + from_a_pass
    return bits


def _entropy(rows: Floats) -> Floats:
    bits: Floats = -(rows * np.log2(np.maximum(rows, TINY))).sum(axis=1)
    return bits
