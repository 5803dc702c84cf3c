"""A person's own verdicts, and whether they were made for the probe and the range at hand.

A mark is tied to the probe's files when it is made, and to the probe's flags and the bad end when a
search first uses it.
"""

from dataclasses import replace
from functools import cached_property

from bisector.bisecting.question import Question
from bisector.model import BuildRuns, Verdict
from bisector.probing.keys import given_settings, named_files
from bisector.recipe import Recipe
from bisector.recipe.named import digests
from bisector.search import Graph
from bisector.suites.names import normalised_name
from bisector.text import fingerprint
from bisector.workspace.journal import Mark
from bisector.workspace.workspace import Workspace


class Marks:
    """The marks that are filed under one probe's name and command."""

    def __init__(self, space: Workspace, recipe: Recipe) -> None:
        self._space = space
        self._recipe = recipe
        probe = recipe.probe
        test = [normalised_name(probe.selection.test)] if probe.selection.test else []
        self._key = fingerprint(probe.name, probe.spec.command, *test)

    def record(self, commit: str, verdict: Verdict | None) -> None:
        """Store a verdict, or with None take it back."""
        self._space.journal.mark(self._key, Mark(commit, verdict, self._files, None))

    def evidence(self, graph: Graph, question: Question) -> list[BuildRuns]:
        """List the marks between the ends."""
        journal, span = self._space.journal, question.span
        found = []
        for mark in journal.marks(self._key):
            is_between = mark.commit in graph.index and mark.commit not in (span.older, span.newer)
            if not (mark.verdict and is_between):
                continue
            now = mark._replace(files=self._files, search=fingerprint(self._settings, span.bad))
            # A mark of an earlier release does not say for which files it was made.
            if mark.search is None and mark.files in (None, now.files):
                journal.mark(self._key, now)
            elif mark != now:
                if question.follows_old_marks:
                    old = BuildRuns.marked(mark.commit, mark.verdict)
                    found.append(replace(old, mark_is_old=True))
                continue
            found.append(BuildRuns.marked(mark.commit, mark.verdict))
        return found

    @cached_property
    def _files(self) -> str:
        probe = self._recipe.probe
        named = named_files(probe, self._recipe.variables, [self._space.work])
        return fingerprint(digests([*probe.files, *named]))

    @cached_property
    def _settings(self) -> str:
        """A longer timeout or a new description does not change what a mark is about."""
        settings = given_settings(self._recipe.probe.spec)
        asked = {name: settings[name] for name in settings.keys() - {"about", "timeout"}}
        return fingerprint(asked, dict(self._recipe.overrides.variables))
