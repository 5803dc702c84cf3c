"""One probe's night: run it on the tip, and pick out whatever is not as it was."""

from bisector.hunting.account import Account
from bisector.hunting.contrast import suspect
from bisector.hunting.lists import Lists
from bisector.hunting.news import Tonight
from bisector.hunting.outcome import PASS, brief, counts_of
from bisector.hunting.pace import Pace
from bisector.hunting.runs import Runs, with_env
from bisector.hunting.set_up import changes, set_up
from bisector.hunting.state import State, Track
from bisector.model import Observation
from bisector.recipe import Recipe
from bisector.session.bench import looks_like_set_up
from bisector.session.workspace import Workspace

_FIRST_RUNS, _FLAKY_RUNS, _SECONDS = 3, 10, 30.0
_MANY = 10
"""When more of a suite's tests than this have changed, runs of the whole suite are cheaper."""


class Follower:
    """Whatever it establishes is stored at once, so a kill or a spent budget loses nothing."""

    def __init__(
        self, space: Workspace, recipe: Recipe, state: State, lists: Lists, tonight: Tonight
    ) -> None:
        self._state, self._lists, self._tonight = state, lists, tonight
        tip, name = tonight.tip, recipe.probe.name
        if lists.skips and recipe.probe.is_suite:
            recipe = with_env(recipe, SKIP_TESTS="|".join(p.pattern for p in lists.skips))
        self._tracks = state.tracks(name)
        self._own = self._tracks.setdefault("", Track(name, "", tip, tip, base=tip))
        self._runs = Runs(space, recipe, self._own, tip)
        self._account = Account(self._runs, state, tonight)

    @property
    def priority(self) -> tuple[bool, int]:
        """Unfinished work goes first, and then what has waited longest."""
        unfinished = any(track.pending or track.ranges for track in self._tracks.values())
        return not unfinished, self._own.night

    def run(self) -> None:
        """Raises OutOfTime."""
        own, tonight = self._own, self._tonight
        for track in self._tracks.values():
            self._account.finish(track)
        runs, bench = self._at_the_tip(), self._runs.whole.bench
        for test in {test for run in runs for test in run.tests} - self._tracks.keys():
            self._tracks[test] = Track(own.probe, test, tonight.tip, tonight.tip)
        tracks = [t for t in self._tracks.values() if not (t.test and self._lists.skipped(t.test))]
        now, suspects = set_up(bench, tonight.tip, runs), self._sort_out(tracks, runs)
        for track, word in suspects:
            changed, together = changes(own.set_up, now), len(suspects) > _MANY
            self._account.settle(track, word, changed, together=together)
        if bench.recipe.probe.spec.metric and any(run.symptom.passed for run in runs):
            Pace(bench, own, self._state, tonight).follow(brief(counts_of(runs, own) or [PASS]))
        passed = any(run.symptom.passed or run.tests for run in runs)
        own.set_up = now if passed else own.set_up | now
        self._state.keep(own)
        for track in tracks:
            if (counts := counts_of(runs, track)) and (track.test or not runs[0].tests):
                tonight.saw(track, counts, runs)

    def _at_the_tip(self) -> list[Observation]:
        """A new probe and a flaky one get several runs, where those are quick."""
        whole, tonight, name = self._runs.whole, self._tonight, self._own.name
        runs = whole.take(tonight.tip, self._runs.space.options.repeat)
        if any(len(track.seen) != 1 for track in self._tracks.values()):
            most = _FLAKY_RUNS if self._own.seen else _FIRST_RUNS
            affordable = int(_SECONDS / (runs[0].seconds + 0.01))
            runs = whole.take(tonight.tip, max(len(runs), min(affordable, most)))
        results = any(run.tests or run.symptom.message == "skipped" for run in runs)
        silent = whole.bench.recipe.probe.is_suite and not results
        if silent or all(looks_like_set_up(run.symptom) for run in runs):
            tonight.problems.append(f"{name} could not run: {runs[0].symptom}")
        if shortfall := whole.bench.shortfall:
            tonight.notes.append(f"{name}: {shortfall}.")
        return runs

    def _sort_out(
        self, tracks: list[Track], runs: list[Observation]
    ) -> list[tuple[Track, str | None]]:
        """Advance the tracks that are as they were. The others come back, with what is new."""
        suspects, lists, tip = [], self._lists, self._tonight.tip
        with self._state.together():
            for track in tracks:
                if not (counts := counts_of(runs, track)):
                    continue
                name, track.night = track.test or track.probe, self._state.night
                word = suspect(track, counts) if track.seen else None
                if lists.flaky(name, whole=not track.test) or (word and lists.expects(name, word)):
                    track.restart(counts, tip)
                elif word or track.before:
                    suspects.append((track, word))
                else:
                    track.advance(counts, tip)
                self._state.keep(track)
                self._state.cell(track, brief(counts))
        return suspects
