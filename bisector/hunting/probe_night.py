"""One probe's night: run it on the tip, and pick out whatever is not as it was."""

from bisector.building.builds import Builds
from bisector.hunting.cause import suspect_outcome
from bisector.hunting.changes import repeated_changes
from bisector.hunting.database import HuntDatabase
from bisector.hunting.groups import Groups
from bisector.hunting.metric_tracker import MetricTracker
from bisector.hunting.news import Night
from bisector.hunting.outcome import PASS, RunOutcome, count_outcomes, is_excused, summarise
from bisector.hunting.records import TipOutcome
from bisector.hunting.runs import ProbeRuns
from bisector.hunting.set_up import changed_parts, set_up_parts
from bisector.hunting.track import Track
from bisector.hunting.triage import ChangeTriage
from bisector.model import Observation
from bisector.recipe import Recipe
from bisector.suites.lists import Lists
from bisector.workspace.workspace import Workspace

_NEW_PROBE_RUNS = 3
"""A probe's first night has this many runs, so that a very flaky one is known as such."""
_FLAKY_PROBE_RUNS = 10
"""A flaky probe has this many runs a night, so that a change in its rate can show."""


class ProbeNight:
    """A night's work on one probe. It stores each step at once, so a kill loses nothing."""

    def __init__(
        self,
        space: Workspace,
        builds: Builds,
        recipe: Recipe,
        database: HuntDatabase,
        lists: Lists,
        night: Night,
    ) -> None:
        self._database = database
        self._lists = lists
        self._night = night
        name = recipe.probe.name
        self._tracks = database.tracks(name)
        self._probe_track = self._tracks.setdefault("", Track.starting_at(night.tip, name))
        self.runs = ProbeRuns(space, builds, recipe, self._probe_track, night.tip)
        self._groups = Groups(database, name, lists, night.tip)
        self._triage = ChangeTriage(self.runs, database, night)

    @property
    def priority(self) -> tuple[bool, int]:
        """A sort key that puts unfinished work first, and then what has waited longest."""
        unfinished = any(track.pending or track.to_search for track in self._tracks.values())
        return not unfinished, self._probe_track.last_night

    def run(self) -> None:
        """Finish earlier nights' bisections, and then test the tip. Raises OutOfTime."""
        self._triage.bisect_pending(self._tracks.values())

        runs = self._run_the_tip()
        tester, own = self.runs.whole.tester, self._probe_track
        tracks = self._tracks_to_follow(runs)
        parts = set_up_parts(tester, self._night.tip, runs)
        self._triage.triage(self._pick_suspects(tracks, runs), changed_parts(own.set_up, parts))

        if self.runs.recipe.probe.spec.metric and any(run.symptom.passed for run in runs):
            summary = summarise(count_outcomes(runs, "", own.seen) or [PASS])
            MetricTracker(tester, own, self._database, self._night).run(summary)

        if any(run.symptom.passed or run.tests for run in runs):
            own.set_up = parts
        else:
            own.set_up |= parts  # a run that fails early loads only some of its libraries
        self._database.save(own)
        self._list_outcomes(tracks, runs)

    def _run_the_tip(self) -> list[Observation]:
        """Run the probe on the tip. A new or a flaky one gets several runs, if those are quick."""
        wanted, tip = 1, self._night.tip
        if any(len(track.seen) != 1 for track in self._tracks.values()):
            wanted = _FLAKY_PROBE_RUNS if self._probe_track.seen else _NEW_PROBE_RUNS
        runs = self.runs.whole.take(tip, self.runs.count_for(tip, wanted))
        if problem := self.runs.why_not_in_full(runs):
            self._night.problems.append(problem)
        return runs

    def _tracks_to_follow(self, runs: list[Observation]) -> list[Track]:
        """Start a track for each new test, and return those that the lists do not skip."""
        if results := [run.tests for run in runs if run.tests]:
            started = self._groups.follow(results, self._tracks.keys())
            self._tracks |= {track.test: track for track in started}
        return [
            track
            for track in self._tracks.values()
            if not track.test or not self._lists.skipped(track.test)
        ]

    def _pick_suspects(
        self, tracks: list[Track], runs: list[Observation]
    ) -> list[tuple[Track, RunOutcome | None]]:
        """Advance the tracks that are as they were. Return the others, with what is suspect."""
        counts = {track.test: count_outcomes(runs, track.test, track.seen) for track in tracks}
        tracks = [track for track in tracks if counts[track.test]]
        new_outcomes = {
            track.test: suspect_outcome(track.seen, counts[track.test])
            for track in tracks
            if track.seen
        }
        repeated = repeated_changes(
            {test: {*self._tracks[test].seen, new} for test, new in new_outcomes.items() if new}
        )
        suspects = []
        with self._database.transaction():
            for track in tracks:
                track.last_night = self._database.night
                tonight, outcome = counts[track.test], new_outcomes.get(track.test)
                is_open = outcome == PASS and self._database.has_open(track, "regression")
                is_repeated = track.test in repeated and not is_open
                if is_repeated or is_excused(self._lists, track.probe, track.test, outcome):
                    track.restart(tonight, self._night.tip)
                elif outcome or track.before_set_up_changed:
                    suspects.append((track, outcome))
                else:
                    track.advance(tonight, self._night.tip)
                self._database.save(track)
                self._database.set_cell(track, summarise(tonight))
        return suspects

    def _list_outcomes(self, tracks: list[Track], runs: list[Observation]) -> None:
        probe, outcomes = self.runs.name, self._night.outcomes
        for track in tracks:
            if runs[0].tests and not track.test:
                continue  # a suite is reported test by test
            if counts := count_outcomes(runs, track.test, track.seen):
                summary = "flaky" if len(track.seen) > 1 else summarise(counts)
                outcomes.append(TipOutcome.of(probe, track.test, summary, runs))
        for group in self._groups.groups:
            if group.track.last_night == self._database.night:
                summary = summarise(group.track.seen)
                outcomes += [TipOutcome.of(probe, test, summary, runs) for test in group.tests]
