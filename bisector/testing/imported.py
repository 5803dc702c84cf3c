"""The verdicts of a bisection that somebody else began. They only choose what is tested first."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bisector.bisecting.question import Question
from bisector.layout import InWork
from bisector.model import Verdict
from bisector.search import Graph
from bisector.storage import read_record, write_record
from bisector.testing.conditions import Conditions
from bisector.text import counted

FORMAT = 1
_CHANCE_WRONG = 0.001
"""A commit weighs this much less for each imported verdict that speaks against it."""
_MOST_COUNTED = 3
"""No commit is ruled out altogether, so the search recovers if the verdicts do not hold here."""


@dataclass(frozen=True)
class ImportedVerdicts:
    """What another machine concluded about some commits, and with which probe."""

    probe: str
    find: str
    good: str | None
    bad: str | None
    verdicts: Mapping[str, Verdict]
    tip: str | None = None
    """The branch's tip when they were imported. The ends hold only while it stays there."""


def keep_imported(work: Path, imported: ImportedVerdicts) -> None:
    read_record(
        work / InWork.IMPORTED, ImportedVerdicts, FORMAT, renewable=True
    )  # It refuses a newer one.
    write_record(work / InWork.IMPORTED, imported, FORMAT)


def read_imported(work: Path, probe: str, find: str) -> ImportedVerdicts | None:
    """Read the imported verdicts, if they are about this probe and this kind of search."""
    imported = read_record(work / InWork.IMPORTED, ImportedVerdicts, FORMAT, renewable=True)
    return imported if imported and (imported.probe, imported.find) == (probe, find) else None


def imported_weights(conditions: Conditions, question: Question, graph: Graph) -> dict[str, float]:
    """Weigh the commits by the imported verdicts. There are no weights if those say nothing."""
    space, span = conditions.runner.space, question.span
    imported = read_imported(space.work, conditions.recipe.probe.name, span.find)
    if imported is None or question.classify:
        return {}
    inside = {
        commit: verdict
        for commit, verdict in imported.verdicts.items()
        if verdict != "skip" and graph.first <= graph.index.get(commit, -1) < graph.new
    }
    if not inside:
        return {}
    against = np.zeros(len(graph))
    for commit, verdict in inside.items():
        behind = graph.ancestors(graph.index[commit])
        has_the_change = (verdict == "bad") != span.find_fix
        against += ~behind if has_the_change else behind
    space.note(f"following {counted(len(inside), 'imported verdict')}; the answer is checked here")
    weights = _CHANCE_WRONG ** np.minimum(against - against[graph.first :].min(), _MOST_COUNTED)
    return dict(zip(graph.names[graph.first :], weights[graph.first :].tolist(), strict=True))
