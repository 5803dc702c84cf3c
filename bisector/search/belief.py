"""A probability for each commit, and how much a test would change it."""

from functools import cached_property

import numpy as np

from bisector.search.graph import Floats, Graph, Ints, Mask, Partition

_MARKS = 1024
"""The belief is spread over this many marks, which the graph can count behind every commit."""


class Belief:
    """Prior times likelihood. The likelihood is the same throughout a class of the partition."""

    def __init__(self, partition: Partition, prior: Floats, likelihood: Floats) -> None:
        self._label, self._prior = partition.label, prior
        self.class_prior: Floats = np.bincount(self._label, prior, partition.size).astype(float)
        mass = self.class_prior * (likelihood + 1e-300)
        self.classes: Floats = mass / mass.sum()

    @cached_property
    def commits(self) -> Floats:
        density = self.classes / np.maximum(self.class_prior, 1e-300)
        chances: Floats = density[self._label] * self._prior
        return chances

    def plausible(self, level: float) -> Mask:
        """The commits of the likeliest classes that together reach `level`."""
        order = np.argsort(-self.classes, kind="stable")
        chosen = np.zeros(len(order), dtype=bool)
        chosen[order[: np.searchsorted(np.cumsum(self.classes[order]), level) + 1]] = True
        mask: Mask = chosen[self._label] & (self._prior > 0)
        return mask

    def chance_behind(self, graph: Graph) -> Floats:
        """For each commit, the chance that it contains the culprit."""
        total = np.cumsum(self.commits)
        marks = np.searchsorted(total, (np.arange(_MARKS) + 0.5) / _MARKS * total[-1])
        return graph.count_behind(marks) / _MARKS


def splitters(graph: Graph, members: Ints) -> Mask:
    """The commits that contain some of `members` and not all, and so could tell them apart."""
    marks = members[np.linspace(0, len(members) - 1, min(len(members), _MARKS)).astype(int)]
    counts = graph.count_behind(marks)
    return (counts > 0) & (counts < len(marks))


def information(chance_bad: Floats, channel: Floats) -> Floats:
    """The bits that a test yields about a build, given its outcomes' chances if good and if bad."""
    weights = np.stack((1 - chance_bad, chance_bad), axis=1)
    return np.maximum(_entropy(weights @ channel) - weights @ _entropy(channel), 0.0)


def information_of_a_run(classes: Floats, failing: Floats) -> Floats:
    """The bits about the class in one run of each build, given each class's chance of failure."""

    def entropy(chance: Floats) -> Floats:
        chance = np.clip(chance, 1e-15, 1 - 1e-15)
        bits: Floats = -chance * np.log2(chance) - (1 - chance) * np.log2(1 - chance)
        return bits

    return np.maximum(entropy(classes @ failing) - classes @ entropy(failing), 0.0)


def _entropy(rows: Floats) -> Floats:
    bits: Floats = -(rows * np.log2(np.maximum(rows, 1e-300))).sum(axis=1)
    return bits
