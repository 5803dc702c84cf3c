"""Probe the revisions that a report names, until two of them are fit to be a bisection's ends."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bisector.bisecting.question import Question
from bisector.errors import InputError
from bisector.model import Status
from bisector.reproducing.claim import Claim
from bisector.reproducing.trial import Trials
from bisector.result import Result
from bisector.session.answering import answer, answer_without_a_good_end
from bisector.session.stored_bisection import builds_of
from bisector.span import Span
from bisector.testing.conditions import Conditions
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.revisions import resolve
from bisector.text import short
from bisector.workspace.workspace import Workspace

# Each revision that is tried costs a build.
_MOST_TRIED_AS_BAD = 8
_MOST_TRIED_AS_GOOD = 5
_MOST_RUN_AT_LENGTH = 2
"""Where every revision has passed, so many get the runs that a bisection gives its bad end."""
_RUNS_WHERE_CALLED_BAD = 8
"""One pass does not outweigh a report, since the fault may not show on every run."""


class Survey:
    """The wording chooses what is tried first. The bisection checks its ends again, as any does."""

    def __init__(self, space: Workspace, runner: ProbeRunner, claim: Claim, tip: str) -> None:
        self._space = space
        self._runner = runner
        self._claim = claim
        self._history = space.history
        self._guesses = {hint.commit: hint.guess for hint in claim.hints}
        for commit, verdict in claim.log:
            self._guesses[commit] = None if verdict == "skip" else verdict
        self._named = self._history.newest_first(self._guesses)
        self._flagged_good = claim.good if space.recipe.overrides.good is not None else None
        self._flagged_bad = claim.bad if space.recipe.overrides.bad is not None else None
        self._last_resorts = list(dict.fromkeys(filter(None, [self.from_recipe("bad"), tip])))
        newest = claim.bad or next(iter(self._named), tip)
        self.trials = Trials(space, runner, next(iter(self.older_than(newest)), newest), newest)
        self.conditions: Conditions | None = None
        """Those of the result that was returned last."""

    def search(self) -> Result | None:
        """Find a revision that fails, and bisect. Return None if none gave a verdict."""
        claimed = self._claim.claimed
        if self._flagged_bad:
            return None if self._flagged_bad == claimed else self._search_from(self._flagged_bad)
        likely = self._likely_bad()
        rest = [commit for commit in self._last_resorts if commit not in (*likely, claimed)]
        if self._claim.bad and not self._named:  # That is the recipe's own bad end.
            rest = []
        quiet = None
        for group in (likely, rest):
            result = self._search_among(group)
            if result and result.status is not Status.NOT_REPRODUCED:
                return result
            quiet = quiet or result
        # A pass elsewhere does not show that a revision which could not be tested is sound.
        bad = self._claim.bad
        return None if bad and self.trials.verdict(bad) == "skip" else quiet

    def other_start(self, search: Result) -> str | None:
        """Give a revision before the good end that fails alike, unless the wording rules it out."""
        if self._flagged_bad or not search.status.names_commits or search.find == "fix":
            return None
        if search.project or self._guesses.get(search.bad, "bad") == "bad":
            return None
        open_ones = [c for c in self._named if self._guesses[c] != "good" and c != search.good]
        older = [c for c in open_ones if self._history.contains(search.good, c)]
        for commit in older[:_MOST_RUN_AT_LENGTH]:
            self.trials.verdict(commit)
        return next((c for c in self.trials.failing_like(search.bad) if c in older), None)

    def search_below(self, bad: str) -> Result | None:
        """Bisect between `bad` and an older revision that passes. With none, look for a fix."""
        flagged = self._flagged_good
        if flagged and not self._claim.claimed and not self._history.contains(flagged, bad):
            return self._bisect(Span(flagged, bad))
        for good in self.older_than(bad):
            if self.trials.verdict(good) == "good":
                result = self._bisect(Span(good, bad))
                if result.status is not Status.NO_GOOD:
                    return result
        alike = [
            commit
            for commit in self.trials.failing_like(bad)
            if self._history.contains(bad, commit)
        ]
        starts = [c for c in self._history.newest_first([bad, *alike]) if self._history.parents(c)]
        widened = self._look_back_from(starts[-1]) if starts else None
        if widened and widened.status is not Status.NO_GOOD:
            return widened
        return self._search_for_a_fix(bad) or widened

    def older_than(self, bad: str) -> list[str]:
        """List what may serve as the good end, the likeliest first and then the nearest."""
        history, claim = self._history, self._claim
        suspects = [hint.commit for hint in claim.hints if hint.is_suspect]
        parents = [parent for commit in suspects for parent in history.parents(commit)[:1]]
        named = history.newest_first([*self._named, *parents])
        order = {"good": 0, None: 1, "bad": 2}
        named.sort(key=lambda commit: order[self._guesses.get(commit)])
        bases: dict[str, None] = {}
        for commit in filter(None, [claim.claimed, *named]):
            if len(bases) < _MOST_TRIED_AS_GOOD and (base := self._ancestor_for(commit, bad)):
                bases[base] = None
        for commit in filter(None, [self._flagged_good, self.from_recipe("good")]):
            if base := self._ancestor_for(commit, bad):
                bases[base] = None
        return list(bases)

    def _search_from(self, bad: str) -> Result | None:
        """Bisect from the `--bad` revision. If nothing comes before it, it is tried by itself."""
        result = self.search_below(bad)
        if result is None:
            self.trials.verdict(bad, _RUNS_WHERE_CALLED_BAD)
        return result

    def _ancestor_for(self, commit: str, bad: str) -> str | None:
        """A release on a branch of its own says most about where that branch left the other."""
        base = self._history.merge_base(commit, bad)
        return None if base == bad else base

    def _likely_bad(self) -> list[str]:
        """List what may serve as the bad end. A fix is likely to have a parent that fails."""
        claim = self._claim
        called_bad = [c for c in reversed(self._named) if self._guesses[c] == "bad"]
        unworded = [c for c in self._named if not self._guesses[c] and c not in claim.fixes]
        fixes = [commit for commit in self._named if commit in claim.fixes]
        before_fixes = [parent for fix in fixes for parent in self._history.parents(fix)[:1]]
        likely = dict.fromkeys([claim.bad, *called_bad, *unworded, *before_fixes, *self._named])
        return [commit for commit in likely if commit and commit != claim.claimed][
            :_MOST_TRIED_AS_BAD
        ]

    def _search_among(self, commits: Sequence[str]) -> Result | None:
        """Try each briefly. If all pass, the fault may be rare, so try the likeliest at length."""
        probe = self._space.recipe.probe
        needs_two_sides = bool(probe.expect.good or probe.spec.metric)
        passing = []
        for commit in commits:
            is_called_bad = self._guesses.get(commit) == "bad" and not needs_two_sides
            verdict = self.trials.verdict(commit, _RUNS_WHERE_CALLED_BAD if is_called_bad else 1)
            if verdict == "bad":
                return self.search_below(commit)
            if verdict == "good":
                passing.append(commit)
                if needs_two_sides and (result := self._compare_with_older(commit)):
                    return result
        quiet = None
        doubted = [commit for commit in passing if self._guesses.get(commit) != "good"]
        for commit in doubted[:_MOST_RUN_AT_LENGTH]:
            result = self._run_at_length(commit, may_look_back=quiet is None)
            if result and result.status is not Status.NOT_REPRODUCED:
                return result
            quiet = quiet or result
        return quiet

    def _run_at_length(self, commit: str, *, may_look_back: bool) -> Result | None:
        for good in self.older_than(commit):
            if self.trials.verdict(good) == "good":
                return self._bisect(Span(good, commit))
        if may_look_back and self._history.parents(commit) and not self._space.clock.out_of_time:
            return self._look_back_from(commit)
        return None

    def _compare_with_older(self, newer: str) -> Result | None:
        """Bisect if the outputs or the metric differ from those of an older revision."""
        by_outputs = bool(self._space.recipe.probe.expect.good)
        for older in self.older_than(newer):
            if self.trials.verdict(older) != "good":
                continue
            # The probe only sees that outputs differ. Which are right is for the report to say.
            guesses = self._guesses.get(older), self._guesses.get(newer)
            span = Span(older, newer, find_fix=by_outputs and guesses == ("bad", "good"))
            result = self._bisect(span)
            if result.status is Status.NOT_REPRODUCED:
                continue
            if not by_outputs:
                return result
            note = f"The outputs of {short(span.good)} were taken to be the right ones."
            return replace(result, notes=(*result.notes, note))
        return None

    def _search_for_a_fix(self, bad: str) -> Result | None:
        later = [c for c in reversed(self._named) if c != bad and self._history.contains(c, bad)]
        for commit in later[:_MOST_TRIED_AS_GOOD]:
            if self.trials.verdict(commit) == "good":
                result = self._bisect(Span(bad, commit, find_fix=True))
                note = f"Nothing older than {short(bad)} passes, so the search was for the fix."
                return replace(result, notes=(*result.notes, note))
        return None

    def _bisect(self, span: Span) -> Result:
        self.conditions = Conditions(self._runner, self._space.builds).for_span(span)
        return answer(self.conditions, Question(span))

    def _look_back_from(self, bad: str) -> Result:
        builds = self._space.builds
        result = answer_without_a_good_end(Conditions(self._runner, builds), bad)
        self.conditions = Conditions(self._runner, builds_of(self._space, result) or builds)
        return result

    def from_recipe(self, end: str) -> str | None:
        """Resolve the `good` or `bad` of a flag or of the recipe."""
        with suppress(InputError):  # A shipped recipe's default may not be in this clone.
            return resolve(self._space.recipe, self._history, end)
        return None
