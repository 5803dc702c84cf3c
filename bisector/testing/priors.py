"""Say which commits of a range to try first. That only steers the search."""

from collections.abc import Sequence
from dataclasses import replace

from bisector.bisecting.question import Question
from bisector.building.reads import commit_weights
from bisector.history import Repository
from bisector.layout import InWork
from bisector.model import BuildRuns, Kind, Observation
from bisector.probing.crash_frames import crash_frames
from bisector.search import Graph
from bisector.search.matching import NO_VERDICT
from bisector.testing.clues import (
    Clue,
    built_ins_of,
    clue_factors,
    find_clues,
    weighed_by_rarity,
    words_of,
)
from bisector.testing.conditions import Conditions
from bisector.testing.imported import imported_weights
from bisector.text import short

_MOST_WEIGHED = 20_000
"""Listing the files of more commits than this takes longer than the build that it could save."""
_QUICK_RUN = 5.0
"""Seconds. A run that is this quick is worth making, however quick the builds are."""


class Priors:
    """Weighs the commits once, when both ends have shown what they have to show."""

    def __init__(self, conditions: Conditions, question: Question, graph: Graph) -> None:
        self._conditions = conditions
        self._space = conditions.runner.space
        self._question = question
        self._imported = imported_weights(conditions, question, graph)
        self._commits = graph.names[graph.first :]
        self._is_done = not 1 < len(self._commits) <= _MOST_WEIGHED
        self._clues: list[Clue] = []
        self._graph = graph
        self._announced = {question.span.older, question.span.newer}

    def weights(self, evidence: Sequence[BuildRuns]) -> dict[str, float] | None:
        """Give each commit's weight, the first time that this can be done."""
        span, builds = self._question.span, self._conditions.builds
        if self._imported:  # Verdicts say more than any clue.
            weights, self._imported, self._is_done = self._imported, {}, True
            return weights
        if self._is_done:
            return None
        at_bad = [run for each in evidence if each.commit == span.bad for run in each.observations]
        failures = [run for run in at_bad if run.symptom.kind not in NO_VERDICT]
        has_metric = any(run.metric is not None for run in at_bad)
        ends = [builds.find(end, clean=False) for end in (span.older, span.newer)]
        if None in ends or not (has_metric or any(not run.symptom.passed for run in at_bad)):
            return None
        self._is_done = True
        reads = {name for build in ends if build for name in builds.builder.files_read(build)}
        paths = builds.moving_recipe.spec.source.paths
        changes = builds.history.changed_files(self._commits)
        weights = dict.fromkeys(self._commits, 1.0)
        if reads or paths:
            weights = commit_weights(self._commits, changes, reads, paths)
        failure = max(failures, key=lambda run: run.backtrace is not None, default=None)
        if failure and failure.symptom.kind is Kind.CRASH:
            failure = replace(failure, backtrace="\n".join(self._crash_frames(failure)))
        self._clues = self._find_clues(failure, changes)
        factors = clue_factors(self._clues, len(self._commits))
        return {commit: weight * factors.get(commit, 1.0) for commit, weight in weights.items()}

    def announce(self, commit: str) -> None:
        """Name the clue behind a commit's first test, if it or one of its children has one."""
        if commit in self._announced:
            return
        self._announced.add(commit)
        graph = self._graph
        for clue in self._clues:
            parents = {graph.names[n] for c in clue.commits for n in graph.parents(graph.index[c])}
            if commit in clue.commits or commit in parents:
                self._space.note(f"trying {short(commit)} for the clue {clue}")
                return

    def notes(self, candidates: Sequence[str]) -> list[str]:
        """Name the best clue that pointed to the answer, or say that none did."""
        if not self._clues or len(candidates) != 1:
            return []
        for clue in self._clues:
            if candidates[0] in clue.commits:
                return [f"The clue {clue} led here. Clues only choose the order of the tests."]
        return [f"The clue {self._clues[0]} was tried first, and did not lead here."]

    def _crash_frames(self, crash: Observation) -> list[str]:
        """Run the bad end once more for its frames, if a build that it may save costs more."""
        space, bad = self._space, self._question.span.bad
        runner, builds = self._conditions.runner, self._conditions.builds
        build = builds.find(bad, clean=False)
        is_new = crash.sitting == space.sitting
        if space.host or not is_new or not build or crash.seconds > max(build.seconds, _QUICK_RUN):
            return []
        attempt = runner.attempt(builds, bad, runner.placed(builds, bad, clean=False))
        prober, prefix = runner.prober(runner.recipe.probe), space.builder.places["PREFIX"]
        return crash_frames(prober, attempt, prefix, space.work / InWork.CACHE / "frames")

    def _find_clues(self, failure: Observation | None, changes: dict[str, list[str]]) -> list[Clue]:
        conditions = self._conditions
        history, probe = conditions.builds.history, conditions.recipe.probe
        if not isinstance(history, Repository):
            return []
        words = words_of(failure, built_ins_of(probe), self._space.options.hint)
        if not words:
            return []
        texts = history.change_texts(self._commits, changes)
        clues = find_clues(words, changes, texts, len(self._commits))
        files_with = history.count_files_with(self._question.span.newer, [c.word for c in clues])
        return weighed_by_rarity(clues, files_with)
